//! What a heal takes from earlier casts, and leaves for later ones.

use pacts::{
    cast::Cast,
    failure::Result,
    forge::Pull,
    heal::{Draft, Job, Obstacle, Options, Outcome, Red, Row, Survey, Todo, Work},
    memory::MemoryKey,
    pool::Checkout,
    scm::{CommitId, TreeId},
    shell::Shell,
    text::command_title,
};

use super::{pause, runs};

/// Runs a gate, unless it has passed on the same before. Gives its failure, and the tree it left.
pub async fn gate(
    cast: &Cast,
    work: &Work,
    gate: Shell<'_>,
    covering: bool,
) -> Result<(Option<Red>, Option<TreeId>)> {
    let (memory, call) = (cast.services().memory(), gate.call().clone());
    let verdict = match &call.pooled {
        Some(checkout) => Some(verdict_key(cast, &call.command, checkout, covering).await?),
        None => None,
    };
    let tree = call.pooled.map(|checkout| checkout.tree);
    if !work.options.retry && verdict.as_ref().is_some_and(|key| memory.read(key).is_some()) {
        cast.say(format!("`{}` has passed on these files before", command_title(&call.command)));
        return Ok((None, tree));
    }
    let run = pause::reported(cast, work, gate.await)?;
    let red = runs::judge(cast, &run, covering);
    match verdict {
        Some(key) if red.is_none() && run.tree == tree => memory.write(&key, &[]),
        Some(key) => memory.forget(&key),
        None => {}
    }
    Ok((red, run.tree))
}

/// The head is no part of it: a tree is gated before the commit that holds it is made.
async fn verdict_key(
    cast: &Cast,
    command: &str,
    on: &Checkout,
    covering: bool,
) -> Result<MemoryKey> {
    let (scm, project) = (cast.services().scm().await?, cast.project());
    let changed_since = match &on.merging {
        Some(base) => Some(base.clone()),
        None => scm.merge_base(&on.head, &on.base_head).await?,
    };
    let told = (&on.tree, &on.branch, &on.base, &on.base_head, changed_since);
    let around = (cast.services().pool().await?.fingerprint(command), &project.sandbox);
    let repository = scm.location().to_string_lossy();
    MemoryKey::of("green", (repository, command, covering, &project.tasks.prepare, told, around))
}

/// Names a job on `tip`, or with no job the merge of the base into it.
async fn todo_key(
    cast: &Cast,
    pull: &Pull,
    tip: &CommitId,
    job: Option<&Job>,
) -> Result<MemoryKey> {
    let (scm, tasks) = (cast.services().scm().await?, &cast.project().tasks);
    let job = job.map(|job| (&job.checks, &job.gate, job.covering));
    // By its address, since a runner's clone is not in the same place each time.
    let repository = pull.url.as_deref().map_or(scm.location().to_string_lossy(), Into::into);
    let place = (repository, pull.number, &pull.branch);
    MemoryKey::of("given-up", (place, tip, &pull.base_head, job, &tasks.gate, &tasks.prepare))
}

fn job_of(todo: &Todo) -> Option<&Job> {
    match todo {
        Todo::Job(job) => Some(job),
        Todo::Merge(_) => None,
    }
}

/// Keeps later casts from paying for the draft's todo again. `why` is what they report.
pub async fn give_up(cast: &Cast, draft: &Draft, why: &Obstacle) -> Result<()> {
    if draft.job.is_some() || draft.merge.is_some() {
        let Work { plan, tip, .. } = &draft.work;
        let key = todo_key(cast, &plan.pull, tip, draft.job.as_ref()).await?;
        let note = cast.services().secrets().hide(&why.note).into_owned();
        cast.services().memory().remember(&key, &Obstacle { note, ..why.clone() });
    }
    Ok(())
}

/// What to report in place of doing `todo` on `tip`, if an earlier cast gave that up.
pub async fn given_up(
    cast: &Cast,
    options: &Options,
    pull: &Pull,
    tip: &CommitId,
    todo: &Todo,
) -> Result<Option<Obstacle>> {
    let (memory, key) = (cast.services().memory(), todo_key(cast, pull, tip, job_of(todo)).await?);
    if options.retry {
        memory.forget(&key);
    }
    Ok(memory.recall(&key).map(|earlier: Obstacle| {
        let lead = "an earlier cast gave up, and nothing has changed; --retry tries again";
        Obstacle { note: format!("{lead}\n{}", earlier.note), ..earlier }
    }))
}

/// Takes out of the plan those pull requests with nothing to do but what has been given up.
pub async fn settle(cast: &Cast, options: &Options, mut survey: Survey) -> Result<Survey> {
    if options.retry {
        return Ok(survey);
    }
    for mut plan in std::mem::take(&mut survey.plans) {
        let mut earlier = Vec::new();
        for todo in &plan.todos {
            earlier.extend(given_up(cast, options, &plan.pull, &plan.pull.head, todo).await?);
        }
        if earlier.is_empty() || earlier.len() < plan.todos.len() || !plan.talk.is_empty() {
            survey.plans.push(plan);
            continue;
        }
        let todos = plan.tasks();
        plan.todos.clear();
        plan.obstacles.extend(earlier);
        let outcomes = plan.obstacles.iter().map(|obstacle| obstacle.outcome);
        let outcome = outcomes.fold(Outcome::Waiting, Ord::max);
        survey.settled.push(Row { todos, outcome, ..plan.row() });
    }
    Ok(survey)
}

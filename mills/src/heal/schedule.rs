//! The order in which several pull requests are healed.

mod concurrently;

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    child::Child,
    failure::{Failure, Result},
    forge::{Pull, PullNumber},
    heal::{
        Activity, AfterStage, BlockReason, HealOutcome, HealReport, Note, Options, Plan, PostTask,
        PullStatus, ReportRow, Schedule, Scheduling, Scope, SkipReason, Stage, Statuses,
        StoredReport, SurveyResult, WaitReason,
    },
    queue::Route,
};
use tracing::debug;

use self::concurrently::run_concurrently;
use super::{
    Heal, outcome,
    record::{Record, inbox, share},
    report,
    survey::without_work,
    tries, wait,
    wording::{cards, refusals},
};

const DEFAULT_JOBS: u32 = 2;
/// The default `--jobs` on Temporal. It is high, since workers and budget limit the concurrency.
const DEFAULT_JOBS_ON_WORKERS: u32 = 64;

/// Makes the child cast that heals one pull request.
type MakeChild<'a, 'f> = &'f (dyn for<'p> Fn(&'p Pull) -> Child<'a> + Sync);

pub fn stage_of(post: PostTask) -> Stage {
    match post {
        PostTask::Review => Stage::Reviews,
        PostTask::Answer(_) | PostTask::Guide => Stage::Answers,
    }
}

#[async_trait]
impl Scheduling for Heal {
    async fn confirm(&self, cast: &Cast, schedule: &Schedule) -> Result<Option<Schedule>> {
        let answer = cast.decide(cards::CONFIRM_PLAN).free().default("yes").await?;
        let planned: Vec<_> =
            schedule.plans.iter().filter_map(|plan| plan.target.number()).collect();
        match numbers_to_leave_out(&answer, &planned) {
            Ok(numbers) => {
                leave_out_of_later_rounds(cast, schedule, &numbers).await?;
                Ok(Some(leave_out(schedule.clone(), &numbers)))
            }
            Err(word) => {
                cast.say(format!("`{word}` is not the number of a pull request in the plan"));
                Ok(None)
            }
        }
    }

    fn schedule(&self, options: Options, survey: SurveyResult, wait: bool) -> Schedule {
        // Stages only order the work of several pull requests, so a single one needs none.
        let has_posts = survey.plans.iter().any(|plan| !plan.posts.is_empty());
        let stage = if has_posts && survey.plans.len() > 1 { Some(Stage::Repairs) } else { None };
        Schedule {
            wait: wait && survey.has_ci && !options.no_push,
            options: Options { stage, ..options },
            scope: Scope::Mine,
            plans: survey.plans,
            statuses: Statuses { forge: survey.forge, pulls: survey.others },
        }
    }

    fn groups(&self, schedule: &Schedule) -> Vec<Vec<Plan>> {
        let mut plans = schedule.plans.clone();
        match schedule.options.stage {
            None => stacks(plans),
            Some(Stage::Repairs) => {
                // A stacked pull request may need a repair once its parent has moved.
                let is_stacked = |plan: &Plan| schedule.plans.iter().any(|it| is_child(plan, it));
                plans.retain(|plan| !plan.repairs.is_empty() || is_stacked(plan));
                stacks(plans)
            }
            Some(stage) => {
                plans.retain(|plan| plan.posts.iter().any(|post| stage_of(*post) == stage));
                // Those that will wait for the user go last, where they hold up no other.
                let asks = |post: &PostTask| matches!(post, PostTask::Answer(_));
                plans.sort_by_key(|plan| plan.posts.iter().any(asks));
                plans.into_iter().map(|plan| vec![plan]).collect()
            }
        }
    }

    async fn heal_groups<'a>(
        &self,
        cast: &'a Cast,
        options: &Options,
        mut groups: Vec<Vec<Plan>>,
        child: MakeChild<'a, '_>,
    ) -> (Vec<PullStatus>, Option<Failure>) {
        let jobs = jobs(cast, options);
        debug!(groups = groups.len(), jobs, stage = ?options.stage, "healing side by side");
        // A gate that has hung before may hang again, so it must not keep the others waiting.
        groups.sort_by_key(|group| group.iter().any(|plan| tries::has_hung(&plan.record)));
        let is_on_workers = *cast.route() == Route::Temporal;
        if is_on_workers {
            for plan in groups.iter().flatten() {
                share::publish(cast, options, plan.target.number()).await;
            }
        } else if let Err(failure) = seed_worktrees(cast, &groups, jobs).await {
            debug!("new worktrees start empty: {failure}");
        }
        let groups = groups.into_iter().map(|group| heal_in_turn(group, child)).collect();
        let mut statuses = Vec::new();
        let mut first_pause = None;
        let results = run_concurrently(cast, jobs, groups).await;
        if is_on_workers && let Err(failure) = share::fetch(cast, options).await {
            cast.say(format!("the workers' records could not be fetched: {failure}"));
        }
        for (healed, pause) in results {
            for status in &healed {
                if has_left_no_entry_here(cast, status) {
                    inbox::update(cast, options, status).await;
                }
            }
            statuses.extend(healed);
            first_pause = first_pause.or(pause);
        }
        (statuses, first_pause)
    }

    fn add_results(&self, schedule: &mut Schedule, results: Vec<PullStatus>) {
        let known = &mut schedule.statuses.pulls;
        for later in results {
            match known.iter_mut().find(|earlier| earlier.number == later.number) {
                Some(earlier) => add_stage(earlier, later),
                None => known.push(later),
            }
        }
    }

    fn after_stage(&self, mut schedule: Schedule) -> AfterStage {
        schedule.options.stage = match schedule.options.stage {
            Some(Stage::Repairs) => {
                drop_pointless_posts(&mut schedule);
                Some(Stage::Reviews)
            }
            Some(Stage::Reviews) => Some(Stage::Answers),
            Some(Stage::Answers) | None if schedule.wait => {
                return AfterStage::AwaitCi(wait::begin(schedule));
            }
            Some(Stage::Answers) | None => return AfterStage::Report(schedule.statuses),
        };
        AfterStage::Stage(schedule)
    }
}

/// A child writes its own entry in the inbox, unless it fails or runs on another machine.
fn has_left_no_entry_here(cast: &Cast, status: &PullStatus) -> bool {
    *cast.route() == Route::Temporal
        || matches!(status.notes[..], [Note::Blocked(BlockReason::Error(..))])
}

/// Reads the answer to the plan. The error is a word that names no planned pull request.
fn numbers_to_leave_out<'a>(
    answer: &'a str,
    planned: &[PullNumber],
) -> Result<Vec<PullNumber>, &'a str> {
    match answer.to_lowercase().as_str() {
        "y" | "yes" | "ok" => return Ok(Vec::new()),
        "n" | "no" => return Ok(planned.to_vec()),
        _ => {}
    }
    let mut numbers = Vec::new();
    for word in answer.split([' ', ',', '#']).filter(|word| !word.is_empty()) {
        match word.parse().map(PullNumber) {
            Ok(number) if planned.contains(&number) => numbers.push(number),
            _ => return Err(word),
        }
    }
    Ok(numbers)
}

/// A cast that repeats asks only once, so the answer holds for all its rounds.
async fn leave_out_of_later_rounds(
    cast: &Cast,
    schedule: &Schedule,
    numbers: &[PullNumber],
) -> Result<()> {
    let Some(round) = cast.round() else { return Ok(()) };
    if numbers.len() >= schedule.plans.len() {
        return Err(refusals::plan_is_declined());
    }
    for number in numbers {
        let record = Record::open(cast, schedule.options.forge, Some(*number)).await?;
        record.update(|record| record.left_out_by = Some(round.series.clone()))?;
    }
    Ok(())
}

fn leave_out(mut schedule: Schedule, numbers: &[PullNumber]) -> Schedule {
    let is_left_out =
        |plan: &mut Plan| plan.target.number().is_some_and(|it| numbers.contains(&it));
    for plan in schedule.plans.extract_if(.., is_left_out) {
        schedule.statuses.pulls.push(without_work(&plan, SkipReason::LeftOutByUser.into()));
    }
    schedule
}

fn is_child(plan: &Plan, parent: &Plan) -> bool {
    match (plan.target.pull(), parent.target.pull()) {
        (Some(pull), Some(parent)) => pull.is_stacked_on(parent),
        _ => false,
    }
}

/// Groups `plans`, in which a parent comes before its children. Most stacks hold only one.
pub fn stacks(plans: Vec<Plan>) -> Vec<Vec<Plan>> {
    let mut stacks = Vec::<Vec<Plan>>::new();
    for plan in plans {
        match stacks.iter_mut().find(|stack| stack.iter().any(|other| is_child(&plan, other))) {
            Some(stack) => stack.push(plan),
            None => stacks.push(vec![plan]),
        }
    }
    stacks
}

fn jobs(cast: &Cast, options: &Options) -> usize {
    let default = match cast.route() {
        Route::Temporal => DEFAULT_JOBS_ON_WORKERS,
        Route::Here | Route::Worker { .. } => cast.project().worktrees.unwrap_or(DEFAULT_JOBS),
    };
    options.jobs.unwrap_or(default) as usize
}

/// A worktree can be copied only while it is idle, so this comes before any child takes one.
async fn seed_worktrees(cast: &Cast, groups: &[Vec<Plan>], jobs: usize) -> Result<()> {
    let repairs_users_pull =
        |plan: &Plan| !plan.repairs.is_empty() && plan.target.pull().is_some_and(|pull| pull.mine);
    let repairing = groups.iter().filter(|group| group.iter().any(repairs_users_pull)).count();
    let at_once = repairing.min(jobs);
    if at_once > 1 {
        cast.services().pool().await?.seed(at_once).await?;
    }
    Ok(())
}

/// Heals the pull requests one after another. After one that is paused, the rest wait for it.
async fn heal_in_turn(
    group: Vec<Plan>,
    child: MakeChild<'_, '_>,
) -> (Vec<PullStatus>, Option<Failure>) {
    let mut statuses = Vec::new();
    let mut pause = None;
    for plan in &group {
        let Some(pull) = plan.target.pull() else { continue };
        if pause.is_some() {
            statuses.push(without_work(plan, WaitReason::ParentIsPaused.into()));
            continue;
        }
        let call = child(pull)
            .label(pull.number.to_string())
            .sharing_budget_by_label()
            .title(format!("{} {}", pull.number, pull.branch))
            .subject(format!("pull request {}", pull.number));
        let result = call.output::<HealReport>().await;
        if let Err(failure) = &result
            && failure.is_interruption()
        {
            pause = Some(failure.clone().during(pull.number));
        }
        statuses.push(status_after_child(plan, result));
    }
    (statuses, pause)
}

fn status_after_child(plan: &Plan, result: Result<HealReport>) -> PullStatus {
    let note: Note = match result {
        Ok(mut report) => match (report.statuses.and_then(|mut all| all.pop()), report.pulls.pop())
        {
            (Some(status), _) => return status,
            (None, Some(ReportRow { outcome, note, .. })) => {
                let kept_work = false;
                let expires_soon = false;
                Note::ReportOfChild(StoredReport { outcome, report: note, kept_work, expires_soon })
            }
            (None, None) => SkipReason::NoLongerOpen.into(),
        },
        Err(pause) if pause.is_interruption() => WaitReason::Paused(pause).into(),
        Err(failure) => BlockReason::Error(Activity::Checking, failure).into(),
    };
    without_work(plan, note)
}

/// Takes in the status that a later stage gave for the same pull request.
fn add_stage(status: &mut PullStatus, later: PullStatus) {
    status.tasks.extend(later.tasks);
    status.tasks.sort_unstable();
    status.tasks.dedup();
    status.head = later.head;
    status.summary = report::summary(&[status.summary.clone(), later.summary]);
    status.proof.extend(later.proof);
    status.outcome = status.outcome.max(later.outcome);
    for note in later.notes {
        // Each stage surveys again, and may find what an earlier one found.
        if !status.notes.contains(&note) {
            status.notes.push(note);
        }
    }
    if status.outcome == HealOutcome::Healed {
        status.outcome = outcome::of_notes(&status.notes);
    }
}

/// A skipped pull request gets no post. A blocked one can be reviewed, but no fix could land on it.
fn drop_pointless_posts(schedule: &mut Schedule) {
    for plan in &mut schedule.plans {
        let mut statuses = schedule.statuses.pulls.iter_mut();
        let Some(status) = statuses.find(|status| status.number == plan.target.number()) else {
            continue;
        };
        let is_pointless = |post: &mut PostTask| match status.outcome {
            HealOutcome::Skipped => true,
            HealOutcome::Blocked => stage_of(*post) == Stage::Answers,
            _ => false,
        };
        let left: Vec<_> = plan.posts.extract_if(.., is_pointless).map(PostTask::task).collect();
        if !left.is_empty() {
            status.notes.push(WaitReason::TasksLeft(left).into());
        }
    }
}

#[cfg(test)]
mod tests;

//! Finding out whether a failure is worth an agent. `policy` draws the conclusions.

use std::sync::LazyLock;

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::Result,
    forge::Check,
    heal::{Change, Diagnosing, Diagnosis, Goal, HistoryEntry, LogReading, Target, Work},
    land::{Fault, Gate, GateFailure, PassedGate},
    log::Excerpt,
    pool::Checkout,
    project::Task,
    scm::CommitId,
    text::headline,
};
use regex::Regex;

use super::{
    Heal,
    commit_message::{self, Content, Conventions},
    history::History,
    start::gates_of,
};
use crate::{
    land::{gate, hooks, message, symptom::Compare},
    log::{last_words, pattern},
    specs,
};

/// Failures of the machinery that runs a job. No change to the branch cures these.
static CI_BROKE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u)
          runner\ has\ received\ a\ shutdown\ signal | lost\ communication\ with\ the\ server
        | No\ space\ left\ on\ device | Resource\ not\ accessible\ by\ integration
        | Input\ required\ and\ not\ supplied | Bad\ credentials | API\ rate\ limit\ exceeded
        | toomanyrequests | Could\ not\ resolve\ host | Temporary\ failure\ in\ name\ resolution
        | Cannot\ connect\ to\ the\ Docker\ daemon | recent\ account\ payments\ have\ failed",
    )
});

#[async_trait]
impl Diagnosing for Heal {
    async fn diagnose(&self, cast: &Cast, mut change: Change, what: Diagnosis) -> Result<Change> {
        match what {
            Diagnosis::Base => compare_with_base(cast, &mut change).await?,
            Diagnosis::BothSides => {
                let shared = failure_of_both_sides(cast, &change).await?;
                change.record(HistoryEntry::RanOnBothSides(shared.map(without_output)));
            }
            Diagnosis::CommitMessage => match refusal_of_every_message(cast, &change).await? {
                Some(refusal) => change.record(HistoryEntry::MessageRefused(refusal)),
                None => change.has_passing_message = true,
            },
            Diagnosis::CiLogs => {
                let logs = read_logs(cast, &change).await?;
                change.record(HistoryEntry::ReadLogs(logs));
            }
        }
        Ok(change)
    }
}

async fn compare_with_base(cast: &Cast, change: &mut Change) -> Result<()> {
    let Some(failure) = change.latest_failure().cloned() else { return Ok(()) };
    let work = &change.work;
    let on_base = if failure.fault == Fault::Hook {
        hooks_on_base(cast, change).await?
    } else if let Target::Base { head, .. } = work.target() {
        // The base itself is red, so the commit before it stands in for a base.
        match cast.services().scm().await?.parents(head).await?.first() {
            Some(parent) => gate_on_base(cast, &failure.command, work, parent).await?,
            None => Some(failure.clone()),
        }
    } else {
        gate_on_base(cast, &failure.command, work, work.target().base_head()).await?
    };

    let passes_on_base = on_base.is_none();
    let command = failure.command.clone();
    change.record(HistoryEntry::RanOnBase { command, failure: on_base.map(without_output) });
    if passes_on_base && failure.fault != Fault::Hook {
        merge_base_if_it_helps(cast, change, &failure).await?;
    }
    Ok(())
}

/// No agent is shown a failure of the base, so the history need not carry its output.
fn without_output(mut failure: GateFailure) -> GateFailure {
    failure.evidence.text.clear();
    failure
}

/// The base's files at `commit`. They are the same for every pull request on that base.
async fn base_files(cast: &Cast, work: &Work, commit: &CommitId) -> Result<Checkout> {
    Ok(Checkout {
        tree: cast.services().scm().await?.tree_of(commit).await?,
        head: commit.clone(),
        branch: work.target().base().clone(),
        ..work.checkout()
    })
}

/// This run is never taken from the memory, since it also shows whether this machine is at fault.
async fn gate_on_base(
    cast: &Cast,
    command: &str,
    work: &Work,
    commit: &CommitId,
) -> Result<Option<GateFailure>> {
    let files = base_files(cast, work, commit).await?;
    let gate = Gate::new(command);
    let run = gate::Run::new(cast, &gate, &files).titled("on the base").shared();
    Ok(run.run().await?.failure)
}

async fn hooks_on_base(cast: &Cast, change: &Change) -> Result<Option<GateFailure>> {
    let is_clean_merge = change.merge().is_some() && !change.had_conflicts() && !change.has_edits();
    let work = &change.work;
    let mut files = base_files(cast, work, work.target().base_head()).await?;
    hooks::on_files(cast, is_clean_merge, &mut files).await
}

/// Tries the messages that the change's commit can fall back on, whatever an agent will say.
async fn refusal_of_every_message(cast: &Cast, change: &Change) -> Result<Option<GateFailure>> {
    let work = &change.work;
    let (content, files) = if change.merge().is_some() && change.latest_failure().is_none() {
        // The branch's own files stand in, since those of the merge may have conflict markers.
        let files = Checkout { tree: work.tree.clone(), ..change.checkout() };
        (commit_message::of_merge(change, "", &[]), files)
    } else {
        (commit_message::of_repair(change, "", &[], &[]), work.checkout())
    };
    let content = Content { details: Vec::new(), ..content };
    let messages = Conventions::read(cast, work.target()).await?.messages(&content);
    Ok(message::choose(cast, &messages, &[], &files).await?.refusal.map(without_output))
}

/// Takes the base into the change if that does away with `failure`, or with a part of it.
async fn merge_base_if_it_helps(
    cast: &Cast,
    change: &mut Change,
    failure: &GateFailure,
) -> Result<()> {
    let Goal::Job { job, merged_base: None } = &change.goal else { return Ok(()) };
    if !job.base_may_have_fix || !change.agent_turns().is_empty() {
        return Ok(());
    }
    let work = &change.work;
    let base_head = work.target().base_head();
    let merge = cast.services().scm().await?.merge(&work.tip, base_head).await?;
    if !merge.conflicts.is_empty() || merge.tree == work.tree {
        return Ok(());
    }

    let files =
        Checkout { tree: merge.tree.clone(), merging: Some(base_head.clone()), ..work.checkout() };
    let gate = Gate { command: failure.command.clone(), measures_coverage: job.measures_coverage };
    let run = gate::Run::new(cast, &gate, &files).titled("with the base merged");
    let run = run.remembered(work.options.retry).await?;
    if run.failure.as_ref().is_some_and(|left| !left.symptom.is_part_of(&failure.symptom)) {
        return Ok(());
    }

    change.guarded_tree = merge.tree.clone();
    change.tree = if run.failure.is_none() { run.tree } else { merge.tree.clone() };
    if run.failure.is_none() && change.tree == merge.tree {
        change.work.passed.push(PassedGate { command: gate.command, tree: merge.tree.clone() });
    }
    change.goal = Goal::Job { job: job.clone(), merged_base: Some(merge) };
    change.work.needs(Task::Merge);
    change.record(HistoryEntry::MergedBase(run.failure));
    Ok(())
}

/// A failure that both sides of the merge have, and that would make any resolution a wasted one.
async fn failure_of_both_sides(cast: &Cast, change: &Change) -> Result<Option<GateFailure>> {
    let work = &change.work;
    let gate = gates_of(cast, change)?.swap_remove(0);
    let on_base = gate_on_base(cast, &gate.command, work, work.target().base_head()).await?;
    let Some(on_base) = on_base else { return Ok(None) };
    if on_base.symptom.is_silent() {
        return Ok(None);
    }
    let on_branch = gate::Run::new(cast, &gate, &work.checkout()).run().await?.failure;
    Ok(on_branch.filter(|failure| failure.symptom.lines == on_base.symptom.lines))
}

async fn read_logs(cast: &Cast, change: &Change) -> Result<Vec<LogReading>> {
    let Some(job) = change.job() else { return Ok(Vec::new()) };
    let forge = cast.services().forge(change.work.options.forge).await?;
    let head = change.work.target().head();
    let mut readings = Vec::new();
    for check in job.checks().iter().take(specs::LOGS_PER_JOB) {
        let read = async {
            match forge.log(head, check).await? {
                Some(log) => Ok(read_log(check, &cast.excerpt(&log).await?)),
                None => Ok(LogReading::Unavailable),
            }
        };
        readings.push(match cast.medium("log", &check.name, (head, check), read).await {
            Err(failure) if !failure.is_interruption() => LogReading::Unavailable,
            reading => reading?,
        });
    }
    Ok(readings)
}

fn read_log(check: &Check, log: &Excerpt) -> LogReading {
    // Only the job's last lines count: the job survived whatever came before them.
    let mut ending = last_words(&log.text, specs::SYMPTOM_TAIL_LINES);
    if let Some(line) = ending.find(|line| CI_BROKE.is_match(line)) {
        return LogReading::CiBroke(headline(line, 160));
    }
    if log.text.trim().is_empty() {
        return LogReading::Unavailable;
    }
    LogReading::Evidence(log.evidence(&format!("CI log of {}", check.name)))
}

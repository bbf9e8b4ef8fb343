//! A red job: run it again if it is flaky, or see it fail here.

use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    forge,
    heal::{Draft, Job, LogReading, Obstacle, Work},
    pool::Checkout,
    project::Task,
    step::{Outcome, Step, next},
};
use serde::{Deserialize, Serialize};

use super::{
    land::RunHooks,
    memory,
    pull::{StandDown, Tend},
    repair::{Judge, Repair},
    runs,
};

/// A matrix of twenty red jobs has one cause, or a few.
const LOGS_PER_JOB: usize = 3;

#[derive(Serialize, Deserialize)]
pub struct Rerun(pub Work, pub Job);

impl Step for Rerun {
    type Exits = (Reproduce, Tend);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(work, job) = self;
        let name = job.name();
        if work.has_commits() || work.options.no_push {
            let note = format!("{name} may be flaky; a push or a later cast runs it again");
            return next(Tend(work.with(Obstacle { until_push: true, ..Obstacle::waiting(note) })));
        }
        let forge = cast.services().forge(work.options.forge).await?;
        let (head, mut answers) = (&work.plan.pull.head, Vec::new());
        for check in &job.checks {
            let rerun = cast.medium("rerun", &check.name, (head, check), forge.rerun(head, check));
            answers.push(rerun.await?);
        }
        let note = if answers.contains(&forge::Rerun::NotYet) {
            format!("{name} can run again only when the rest of its run has ended")
        } else if answers.contains(&forge::Rerun::Started) {
            format!("{name}{}", pacts::heal::RUNNING_AGAIN)
        } else {
            return next(Reproduce(Draft::for_job(work, job)));
        };
        next(Tend(work.with(Obstacle { until_push: true, ..Obstacle::waiting(note) })))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        let failure = failure.during(format!("cannot rerun {}", self.1.name()));
        next(Tend(self.0.with(Obstacle::blocked(failure.in_full()))))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Reproduce(pub Draft);

impl Step for Reproduce {
    type Exits = (Judge, Repair, RunHooks, Tend, StandDown);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut draft) = self;
        let gate = runs::gates_of(cast, &draft)?.swap_remove(0);
        let red_on_forge = draft.job.as_ref().is_some_and(|job| !job.is_the_gate());
        if !draft.work.has_proven(&gate, &draft.tree) {
            let run = runs::gate(cast, &gate, &draft.checkout());
            let (red, tree) = memory::gate(cast, &draft.work, run, draft.is_covering()).await?;
            draft.red = red;
            if draft.red.is_some() || red_on_forge {
                draft.work.needs(Task::Ci);
                // A gate that formats or generates may have made the repair itself.
                if draft.update(tree) {
                    return next(RunHooks(Draft { gate_went_round: true, ..draft }));
                }
            }
            if draft.red.is_some() {
                return next(Judge(draft));
            }
            draft.work.proven.push((gate.clone(), draft.tree.clone()));
        }

        if !red_on_forge || was_cured(cast, &gate, &draft).await? {
            next(Tend(draft.work))
        } else if draft.is_covering() {
            let note = format!("the forge wants more coverage, but `{gate}` names no missing line");
            next(StandDown(draft, note))
        } else {
            next(Repair(draft))
        }
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(StandDown(self.0, failure.in_full()))
    }
}

/// Whether the commits made so far have turned `gate` green. The job's log is then stale.
async fn was_cured(cast: &Cast, gate: &str, draft: &Draft) -> Result<bool> {
    let work = &draft.work;
    if work.repaired || !work.has_commits() {
        return Ok(work.repaired);
    }
    let head = work.plan.pull.head.clone();
    let tree = cast.services().scm().await?.tree_of(&head).await?;
    let surveyed = Checkout { tree, head, ..work.checkout() };
    let run = runs::gate(cast, gate, &surveyed).title(format!("before the heal: {gate}"));
    Ok(memory::gate(cast, work, run, draft.is_covering()).await?.0.is_some())
}

/// What the logs of a draft's red checks say.
pub async fn read_logs(cast: &Cast, draft: &Draft) -> Result<Vec<LogReading>> {
    let forge = cast.services().forge(draft.work.options.forge).await?;
    let head = &draft.work.plan.pull.head;
    let checks = draft.job.iter().filter(|job| !job.covering).flat_map(|job| &job.checks);
    let mut readings = Vec::new();
    for check in checks.take(LOGS_PER_JOB).collect::<Vec<_>>() {
        let read = async {
            let Some(log) = forge.log(head, check).await? else {
                return Ok(LogReading::Unavailable);
            };
            Ok(cast.services().verdicts().read_log(check, &cast.excerpt(&log).await?))
        };
        readings.push(match cast.medium("log", &check.name, (head, check), read).await {
            Err(failure) if !failure.is_interruption() => LogReading::Unavailable,
            reading => reading?,
        });
    }
    Ok(readings)
}

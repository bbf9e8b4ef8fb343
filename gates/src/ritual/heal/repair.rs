//! The bounded repair loop, and the questions that can make it needless.

use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    heal::{Draft, Fault, Job, LogReading, Move, Obstacle, Red},
    project::Task,
    step::{Outcome, Step, next},
    text::{command_title, headline},
};
use serde::{Deserialize, Serialize};

use super::{
    ci,
    land::RunHooks,
    memory,
    mend::Format,
    pull::{StandDown, Tend},
    runs,
};

/// Decides what becomes of a draft whose last run was red.
#[derive(Serialize, Deserialize)]
pub struct Judge(pub Draft);

impl Step for Judge {
    type Exits = (Diagnose, Format, Repair, StandDown);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(draft) = self;
        match cast.services().verdicts().next_move(&draft) {
            Move::Diagnose(red) => next(Diagnose(draft, red)),
            Move::Format(misformat) => next(Format(draft, misformat)),
            Move::Repair => next(Repair(draft)),
            Move::StandDown(why) => {
                // The calls may be those of an earlier job that failed in the same way.
                let is_denied = draft.red.as_ref().is_some_and(|red| red.fault == Fault::Denied);
                let hopeless = !is_denied && cast.spend().agent_calls > 0;
                next(StandDown(Draft { hopeless, ..draft }, why))
            }
        }
    }
}

/// Finds out whether the base has the failure too, or has cured it.
#[derive(Serialize, Deserialize)]
pub struct Diagnose(Draft, Red);

impl Step for Diagnose {
    type Exits = (Judge, RunHooks, StandDown);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(draft, red) = self;
        let draft = Draft { diagnosed: true, ..draft };
        if draft.work.is_for_base() {
            // That the base fails is the very reason for this draft.
            return match red.fault == Fault::CouldNotRun && draft.calls == 0 {
                true => next(StandDown(draft, red.inherited())),
                false => next(Judge(draft)),
            };
        }
        match runs::on_base(cast, &red.command, &draft.work).await? {
            Some(base) => match red.inherited_from(&base) {
                Some(why) if base.fault == Fault::Failed => next(StandDown(draft.beaten(), why)),
                Some(why) => next(StandDown(draft, why)),
                None => next(Judge(draft)),
            },
            None => match with_base_merged(cast, &draft, &red).await? {
                Some(merged) if merged.red.is_none() => next(RunHooks(merged)),
                merged => next(Judge(merged.unwrap_or(draft))),
            },
        }
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(StandDown(self.0, failure.in_full()))
    }
}

/// The draft with the base merged in, if that does away with the failure or with a part of it.
async fn with_base_merged(cast: &Cast, draft: &Draft, red: &Red) -> Result<Option<Draft>> {
    let may_cure = draft.job.as_ref().is_some_and(|job| job.base_may_cure);
    if !may_cure || draft.calls > 0 {
        return Ok(None);
    }
    let scm = cast.services().scm().await?;
    let merge = scm.merge(&draft.work.tip, &draft.work.plan.pull.base_head).await?;
    if !merge.conflicts.is_empty() || merge.tree == draft.work.tree {
        return Ok(None);
    }
    let mut merged = draft.clone().merging(merge);
    let title = format!("with the base merged: {}", command_title(&red.command));
    let run = runs::gate(cast, &red.command, &merged.checkout()).title(title);
    let tree;
    (merged.red, tree) = memory::gate(cast, &draft.work, run, draft.is_covering()).await?;
    if merged.red.as_ref().is_some_and(|left| !left.symptom.is_less_than(&red.symptom)) {
        return Ok(None);
    }
    if merged.red.is_none() && !merged.update(tree) {
        merged.work.proven.push((red.command.clone(), merged.tree.clone()));
    }
    merged.work.needs(Task::Merge);
    Ok(Some(merged))
}

/// One agent call, on the last red run or, where nothing fails here, on the CI log alone.
#[derive(Serialize, Deserialize)]
pub struct Repair(pub Draft);

impl Step for Repair {
    type Exits = (Format, RunFast, RunHooks, Judge, Tend, StandDown);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut draft) = self;
        let name = subject(&draft);
        let from_log = draft.red.is_none() && draft.job.is_some();
        let readings = match from_log || draft.calls == 0 {
            true => ci::read_logs(cast, &draft).await?,
            false => Vec::new(),
        };
        if let Some(why) = LogReading::dead_end(&readings).filter(|_| from_log) {
            let note = format!("{name} fails in CI and passes here; {why}");
            // A push runs the job afresh, and that run may pass or leave a log.
            return match draft.work.has_commits() && draft.is_empty() {
                true => next(Tend(draft.work.with(Obstacle::waiting(note)))),
                false => next(StandDown(draft, note)),
            };
        }

        let logs: Vec<_> = readings.into_iter().filter_map(LogReading::evidence).collect();
        if from_log
            && !draft.formatted
            && let Some(misformat) =
                logs.iter().find_map(|log| cast.services().verdicts().misformat(&log.text))
        {
            return next(Format(draft, misformat));
        }
        draft.faced.extend(draft.red.as_ref().map(|red| red.symptom.clone()));
        let prompt = cast.services().prompts().repair(&draft, logs);
        let reply = runs::agent(cast, &draft, format!("repair {name}"), prompt).await?;
        // The first look at a log is outside the bound, which is for what we can see fail.
        draft.attempts += u32::from(!from_log || draft.calls > 0);
        let changed = draft.take(reply);

        let fast = draft.job.as_ref().and_then(|job| job.fast.clone());
        match draft.red.clone() {
            // The agent stands by its work, so a flaky test may be all that fails it.
            Some(_) if !changed && draft.is_worked_on() && !draft.retried => {
                cast.say("the agent changed nothing more, so the checks get one more run");
                next(RunHooks(Draft { retried: true, ..draft }))
            }
            // Otherwise the same tree would fail in the same way, whatever the agent says.
            Some(_) if !changed => next(Judge(draft)),
            None if draft.is_empty() => {
                let said = headline(&draft.last_word, 200);
                let note = format!(
                    "{name} fails in CI and passes here; the agent changed nothing: {said}"
                );
                let obstacle = Obstacle::waiting(note);
                memory::give_up(cast, &draft, &obstacle).await?;
                next(Tend(draft.work.with(obstacle)))
            }
            Some(red) if red.fault != Fault::Hook => {
                let narrow = red.narrow.filter(|_| red.fault != Fault::Uncovered).or(fast);
                let gates = runs::gates_of(cast, &draft)?;
                match narrow.filter(|narrow| !gates.contains(narrow)) {
                    Some(command) => next(RunFast(draft, command)),
                    None => next(RunHooks(draft)),
                }
            }
            _ => next(RunHooks(draft)),
        }
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        let doing = format!("{} is left red", subject(&self.0));
        next(StandDown(self.0, failure.during(doing).in_full()))
    }
}

fn subject(draft: &Draft) -> String {
    let change = if draft.items.is_empty() { "the merge" } else { "the fix" };
    draft.job.as_ref().map_or_else(|| change.to_owned(), Job::name)
}

/// Tries a repair on the part that failed, before the whole gate is spent on it.
#[derive(Serialize, Deserialize)]
pub struct RunFast(Draft, String);

impl Step for RunFast {
    type Exits = (RunHooks, Judge, StandDown);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(draft, command) = self;
        let run = runs::gate(cast, &command, &draft.checkout()).await?;
        match runs::judge(cast, &run, draft.is_covering()) {
            // The quick measurement may miss lines that the full one reaches.
            Some(red) if !(red.fault == Fault::Uncovered && draft.is_spent()) => {
                next(Judge(Draft { red: Some(red), ..draft }))
            }
            _ => next(RunHooks(draft)),
        }
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(StandDown(self.0, failure.in_full()))
    }
}

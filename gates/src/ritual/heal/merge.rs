//! Merging the base in. Nothing is committed until the merge has landed.

use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    heal::{Draft, Obstacle, Red, Work},
    step::{Outcome, Step, next},
    text::count,
};
use serde::{Deserialize, Serialize};

use super::{
    land::RunHooks,
    pull::{StandDown, Tend},
    runs, vet,
};

#[derive(Serialize, Deserialize)]
pub struct MergeBase(pub Work);

impl Step for MergeBase {
    type Exits = (RunHooks, ResolveConflicts, StandDown, Tend);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(work) = self;
        let scm = cast.services().scm().await?;
        let base = &work.plan.pull.base_head;
        if scm.merge_base(&work.tip, base).await?.as_ref() == Some(base) {
            return next(Tend(work));
        }
        let merge = scm.merge(&work.tip, base).await?;
        let draft = Draft::for_merge(work, merge);
        let gates = runs::gates_of(cast, &draft)?;
        if draft.unresolved.is_empty() {
            return next(RunHooks(draft));
        }
        match red_on_both_sides(cast, &gates[0], &draft.work).await? {
            Some(red) => {
                let why = format!(
                    "its conflicts are left, since no merge could pass\n{}",
                    red.inherited()
                );
                next(StandDown(Draft { red: Some(red), ..draft }, why))
            }
            None => next(ResolveConflicts(draft)),
        }
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(Tend(
            self.0.with(Obstacle::blocked(failure.during("cannot merge the base").in_full())),
        ))
    }
}

/// A failure that both sides have, and that would make any resolution a wasted one.
async fn red_on_both_sides(cast: &Cast, gate: &str, work: &Work) -> Result<Option<Red>> {
    let on_base = runs::on_base(cast, gate, work).await?;
    let Some(on_base) = on_base.filter(|red| !red.symptom.0.is_empty()) else { return Ok(None) };
    let run = runs::gate(cast, gate, &work.checkout()).await?;
    let red = runs::judge(cast, &run, false);
    Ok(red.filter(|red| red.symptom == on_base.symptom))
}

#[derive(Serialize, Deserialize)]
pub struct ResolveConflicts(pub Draft);

impl Step for ResolveConflicts {
    type Exits = (ResolveConflicts, RunHooks, StandDown);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut draft) = self;
        let services = cast.services();
        let title = format!("resolve conflicts in {}", count(draft.unresolved.len(), "file"));
        let reply = runs::agent(cast, &draft, title, services.prompts().resolve(&draft)).await?;
        draft.take(reply);
        draft.attempts += 1;

        let (touched, findings) = vet::inspect(cast, &draft).await?;
        draft.unresolved = services.verdicts().unresolved(&draft, &findings, &touched);
        if draft.unresolved.is_empty() {
            next(RunHooks(draft))
        } else if draft.is_spent() {
            let attempts = count(draft.attempts as usize, "attempt");
            let why =
                format!("still in conflict after {attempts}: {}", draft.unresolved.join(", "));
            next(StandDown(draft, why))
        } else {
            next(ResolveConflicts(draft))
        }
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        let doing = format!("conflicts in {} are left", count(self.0.unresolved.len(), "file"));
        next(StandDown(self.0, failure.during(doing).in_full()))
    }
}

//! The stages of a sweep that follow its repairs.

use pacts::{
    cast::Cast,
    heal::{self, Plan, Row, Stage, Talk},
    step::{Outcome, Step, next},
};
use serde::{Deserialize, Serialize};

use super::{
    Flags, abreast,
    await_ci::AwaitCi,
    sweep::{self, Conclude},
};

/// Leaves the plans that have repairs, and gives those that have talk. A pull request that is
/// alone does all its tasks in one go.
pub(super) fn put_off(flags: &mut Flags, plans: &mut Vec<Plan>) -> Vec<Plan> {
    let later: Vec<_> = plans.iter().filter(|plan| !plan.talk.is_empty()).cloned().collect();
    if later.is_empty() || plans.len() == 1 {
        return Vec::new();
    }
    flags.stage = Some(Stage::Repairs);
    // One that is stacked may need a repair once its parent has moved.
    let pulls: Vec<_> = plans.iter().map(|plan| plan.pull.clone()).collect();
    let is_stacked = |plan: &Plan| pulls.iter().any(|parent| plan.pull.is_stacked_on(parent));
    plans.retain(|plan| !plan.todos.is_empty() || is_stacked(plan));
    later
}

#[derive(Serialize, Deserialize)]
pub struct Convene {
    pub(super) stage: Stage,
    pub(super) flags: Flags,
    pub(super) plans: Vec<Plan>,
    pub(super) so_far: Conclude,
}

impl Step for Convene {
    type Exits = (Convene, AwaitCi, Conclude);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self { stage, flags, mut plans, mut so_far } = self;
        let flags = Flags { stage: Some(stage), ..flags };
        if stage == Stage::Reviews {
            plans.iter_mut().for_each(|plan| after_repairs(plan, &mut so_far.rows));
        }
        let is_due = |plan: &&Plan| plan.talk.iter().any(|talk| talk.stage() == stage);
        let mut due: Vec<_> = plans.iter().filter(is_due).cloned().collect();
        // Those that will wait for the operator go last, where they hold up no other.
        due.sort_by_key(|plan| plan.talk.iter().any(|talk| matches!(talk, Talk::Answer(_))));
        let children = due.into_iter().map(|plan| sweep::heal_one(cast, &flags, plan)).collect();
        let ended = abreast::run(cast, sweep::jobs(cast, &flags), children).await;
        let mut pause = None;
        for (row, interruption) in ended {
            pause = pause.or(interruption);
            match so_far.rows.iter_mut().find(|earlier| earlier.number == row.number) {
                Some(earlier) => earlier.absorb(row),
                None => so_far.rows.push(row),
            }
        }
        match (pause, stage) {
            (Some(pause), _) => {
                so_far.report(cast);
                Err(pause)
            }
            (None, Stage::Answers) if flags.wait.is_some() => next(AwaitCi::after(flags, so_far)),
            (None, Stage::Answers) => next(so_far),
            (None, _) => next(Convene { stage: Stage::Answers, flags, plans, so_far }),
        }
    }
}

/// Drops the talk that a pull request's repairs have made pointless.
fn after_repairs(plan: &mut Plan, rows: &mut [Row]) {
    let Some(row) = rows.iter_mut().find(|row| row.number == plan.pull.number) else { return };
    let is_pointless = |talk: &mut Talk| match row.outcome {
        heal::Outcome::Skipped => true,
        heal::Outcome::Blocked => talk.stage() == Stage::Answers,
        _ => false,
    };
    let left = plan.talk.extract_if(.., is_pointless).map(|talk| talk.task().to_string());
    let left: Vec<_> = left.collect();
    if !left.is_empty() {
        row.note += &format!("\nleft until then: {}", left.join(", "));
    }
}

//! `--all`: every project, one after another.

use pacts::{
    cast::Cast,
    heal::{HealOutcome, HealReport},
    ritual::Ritual,
    step::{Done, Outcome, Step, done, gave_up},
};
use serde::{Deserialize, Serialize};

use super::HealMine;

/// Casts a child for each project, and reports on all.
#[derive(Serialize, Deserialize)]
pub struct SummonProjects {
    /// The user sees all the plans first.
    pub(super) asks: bool,
}

impl Step for SummonProjects {
    type Exits = (Done<HealReport>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let heal = cast.services().heal();
        if self.asks {
            let plans = heal.heal_projects(cast, HealMine::NAME, &["--plan-only=true"]).await?;
            if !heal.confirm_projects(cast, &plans).await? {
                return done(heal.report_projects(cast, &plans)?);
            }
        }
        let results = heal.heal_projects(cast, HealMine::NAME, &[]).await?;
        let report = heal.report_projects(cast, &results)?;
        if report.pulls.iter().any(|pull| pull.outcome == HealOutcome::Blocked) {
            return gave_up(report);
        }
        done(report)
    }
}

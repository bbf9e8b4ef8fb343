//! Brings the linter and the tests to green in the user's own checkout.

use pacts::{
    checkout_rituals::{CheckoutNotice, EditTask, RepairMove, Setback},
    prelude::*,
};

use super::editing::{Bound, edit, rules, run_check, say};

/// Run the linter and the tests at once, and repair both
///
/// Works in your checkout, uncommitted files included, and commits nothing.
#[derive(clap::Args)]
pub struct MergeReady {
    #[command(flatten)]
    limit: Bound,
}

impl Ritual for MergeReady {
    const NAME: &'static str = "merge_ready";
    type First = RunChecks;

    fn first(self) -> RunChecks {
        RunChecks { calls_left: self.limit.bound, held: Vec::new() }
    }
}

#[derive(Serialize)]
pub struct Readiness {
    green: bool,
    /// The commands that still fail.
    remaining: Vec<String>,
    /// What the guard wants a person to look at in the agent's edits.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    held: Vec<Finding>,
}

#[derive(Serialize, Deserialize)]
pub struct RunChecks {
    #[serde(rename = "left")]
    calls_left: u32,
    /// What the guard wants a person to look at in the agent's edits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    held: Vec<Finding>,
}

impl Step for RunChecks {
    type Exits = (Repair, Done<Readiness>);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let commands = rules(cast).readiness_commands(cast.project())?;
        cast.hold_checkout()?;
        let checks: Vec<_> = commands.iter().map(|command| run_check(cast, command)).collect();
        let mut failed = cast.join(checks).await?;
        failed.retain(|run| !run.passed());
        let Self { calls_left, held } = self;
        if !failed.is_empty() {
            return next(Repair { calls_left, failed, setback: None, held });
        }
        if !held.is_empty() {
            say(cast, &CheckoutNotice::PassesWithHeldEdits);
            return gave_up(Readiness { green: false, remaining: Vec::new(), held });
        }
        done(Readiness { green: true, remaining: Vec::new(), held })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Repair {
    #[serde(rename = "left")]
    calls_left: u32,
    #[serde(rename = "red")]
    failed: Vec<ShellRun>,
    setback: Option<Setback>,
    /// What the guard wants a person to look at in the agent's edits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    held: Vec<Finding>,
}

impl Step for Repair {
    type Exits = (RunChecks, Repair, Done<Readiness>);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self { calls_left, failed, setback, mut held } = self;
        let RepairMove::Repair { calls_left } = rules(cast).next_repair_move(calls_left) else {
            say(cast, &CheckoutNotice::GaveUpOnChecks);
            let remaining = failed.into_iter().map(|run| run.command).collect();
            return gave_up(Readiness { green: false, remaining, held });
        };
        let commands = rules(cast).readiness_commands(cast.project())?;
        let task = EditTask::FixChecks { commands: &commands, failed: &failed };
        let reply = edit(cast, task, setback.as_ref()).await?;
        held.extend(reply.held.iter().cloned());
        match rules(cast).repair_setback(reply) {
            None => next(RunChecks { calls_left, held }),
            setback => next(Repair { calls_left, failed, setback, held }),
        }
    }
}

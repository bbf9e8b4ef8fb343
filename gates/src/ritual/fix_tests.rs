//! Repairs the test suite in the user's own checkout.

use pacts::{
    checkout_rituals::{CheckoutNotice, EditTask, RepairMove, Setback},
    prelude::*,
};

use super::editing::{Bound, edit, rules, run_check, say};

/// Run the tests, and have the agent repair them until they pass
///
/// Works in your checkout, uncommitted files included, and commits nothing.
#[derive(clap::Args)]
pub struct FixTests {
    #[command(flatten)]
    limit: Bound,
}

impl Ritual for FixTests {
    const NAME: &'static str = "fix_tests";
    type First = Attempt;

    fn first(self) -> Attempt {
        Attempt { calls_left: self.limit.bound, unchanged: None, held: Vec::new() }
    }
}

/// Runs the tests and, if they fail, makes one repair.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    #[serde(rename = "left")]
    calls_left: u32,
    /// The last test run, if the files have not changed since, and the reason that they have not.
    unchanged: Option<(ShellRun, Setback)>,
    /// What the guard wants a person to look at in the agent's edits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    held: Vec<Finding>,
}

#[derive(Serialize)]
#[serde(tag = "outcome")]
pub enum Verdict {
    #[serde(rename = "green")]
    Green,
    /// The tests pass, with edits that a person should look at.
    #[serde(rename = "held")]
    Held { held: Vec<Finding> },
    #[serde(rename = "gave up")]
    GaveUp,
}

impl Step for Attempt {
    type Exits = (Attempt, Done<Verdict>);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let command = rules(cast).test_command(cast.project())?;
        cast.hold_checkout()?;

        let (tests, setback) = match self.unchanged {
            Some((tests, setback)) => (tests, Some(setback)),
            None => (run_check(cast, &command).await?, None),
        };
        if tests.passed() && !self.held.is_empty() {
            say(cast, &CheckoutNotice::PassesWithHeldEdits);
            return gave_up(Verdict::Held { held: self.held });
        }
        if tests.passed() {
            return done(Verdict::Green);
        }
        let RepairMove::Repair { calls_left } = rules(cast).next_repair_move(self.calls_left)
        else {
            say(cast, &CheckoutNotice::GaveUpOnTests);
            return gave_up(Verdict::GaveUp);
        };
        let reply = edit(cast, EditTask::FixTests { failed: &tests }, setback.as_ref()).await?;
        let held = [self.held, reply.held.clone()].concat();
        let unchanged = rules(cast).repair_setback(reply).map(|setback| (tests, setback));
        next(Attempt { calls_left, unchanged, held })
    }
}

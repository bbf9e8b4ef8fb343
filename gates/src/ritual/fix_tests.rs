//! Repairs the test suite in the user's own checkout.

use pacts::prelude::*;

/// Run the tests, and have the agent repair them until they pass
///
/// Works in your checkout, uncommitted files included, and commits nothing.
#[derive(clap::Args)]
pub struct FixTests {
    /// How many repairs to try
    #[arg(long, value_name = "N", default_value_t = 3, allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(u32).range(0..=100))]
    bound: u32,
}

impl Ritual for FixTests {
    const NAME: &'static str = "fix_tests";
    type First = Attempt;

    fn first(self) -> Attempt {
        Attempt { left: self.bound, undone: None }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Attempt {
    left: u32,
    /// The files are as they were for this run, so it need not be made again.
    undone: Option<(ShellRun, Refusal)>,
}

#[derive(Serialize)]
#[serde(tag = "outcome")]
pub enum Verdict {
    #[serde(rename = "green")]
    Green,
    #[serde(rename = "gave up")]
    GaveUp,
}

impl Step for Attempt {
    type Exits = (Attempt, Done<Verdict>);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let project = cast.project();
        let command =
            project.tasks.tests.as_ref().or(project.tasks.gate.as_ref()).ok_or_else(|| {
                Failure::setup(format!("found no test command in {}", project.root.display()))
                    .hint("set `tests` under [heal] in .vekna.toml")
            })?;
        cast.hold_checkout()?;

        let (tests, refusal) = match self.undone {
            Some((tests, refusal)) => (tests, Some(refusal)),
            None => (cast.shell(command).await?, None),
        };
        if tests.passed() {
            return done(Verdict::Green);
        }
        if let Some(denial) = tests.denied {
            return Err(denial.during(format!("`{command}` cannot run")));
        }
        if tests.exit == Exit::Code(127) {
            return Err(Failure::setup(format!(
                "`{command}` needs a program that is not installed"
            ))
            .hint("install it, or set `tests` under [heal] in .vekna.toml"));
        }
        if self.left == 0 {
            return gave_up(Verdict::GaveUp);
        }
        let mut prompt = cast.services().prompts().fix_tests(&tests);
        prompt.evidence.extend(refusal.as_ref().map(Into::into));
        let repair = cast.coding(prompt).title("make the tests pass").conversation("repair");
        let undone = repair.guarded().await?.refused.map(|refusal| (tests, refusal));
        next(Attempt { left: self.left - 1, undone })
    }
}

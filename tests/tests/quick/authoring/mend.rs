use rituals::prelude::*;

/// Run the tests, and have the agent repair them until they pass
#[derive(clap::Args)]
pub struct Flags {
    /// How many repairs to try
    #[arg(long, default_value_t = 3)]
    bound: u32,
}

impl Ritual for Flags {
    const NAME: &'static str = "mend";
    type First = Attempt;

    fn first(self) -> Attempt {
        Attempt { left: self.bound }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Attempt {
    left: u32,
}

#[derive(Serialize)]
pub struct Verdict {
    outcome: &'static str,
}

impl Step for Attempt {
    type Exits = (Attempt, Done<Verdict>);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let tests = cast.shell("make test").await?;
        if tests.passed() {
            return done(Verdict { outcome: "green" });
        }
        let Some(left) = self.left.checked_sub(1) else {
            return gave_up(Verdict { outcome: "gave up" });
        };
        let repair = cast.coding("The test suite fails. Fix it.");
        repair.evidence(&tests).guarded().await?;
        next(Attempt { left })
    }
}

#[cfg(test)]
mod tests {
    use rituals::trial::Trial;

    use super::*;

    #[test]
    fn a_failure_goes_to_the_agent() {
        let trial = Trial::new();
        trial.shell("make test").fails("FAILED test_total");
        trial.agent("*FAILED test_total*").replies("Mended.");
        trial.shell("make test").passes("");

        let run = trial.cast::<Flags>(&[]);
        assert_eq!(run.done::<Value>(), json!({ "outcome": "green" }));
    }

    #[test]
    fn the_agent_is_not_taken_at_its_word() {
        let trial = Trial::new();
        trial.shell("make test").always().fails("FAILED");
        trial.agent("*").always().replies("All tests pass.");

        let run = trial.cast::<Flags>(&["--bound", "2"]);
        assert_eq!(run.gave_up::<Value>(), json!({ "outcome": "gave up" }));
        assert_eq!(run.agent_calls.len(), 2);
    }
}

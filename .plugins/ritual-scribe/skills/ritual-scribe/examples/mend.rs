use rituals::prelude::*;

/// Run a check, and have the agent repair what it reports
#[derive(clap::Args)]
pub struct Flags {
    /// The command that must pass
    #[arg(long, default_value = "make test")]
    check: String,

    /// The most agent calls to make
    #[arg(long, default_value_t = 3)]
    bound: u32,
}

impl Ritual for Flags {
    const NAME: &'static str = "mend";
    type First = RunCheck;

    fn first(self) -> RunCheck {
        RunCheck { command: self.check, left: self.bound }
    }
}

#[derive(Serialize, Deserialize)]
pub struct RunCheck {
    command: String,
    left: u32,
}

impl Step for RunCheck {
    type Exits = (Repair, Done<&'static str>);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        cast.hold_checkout()?;
        let red = cast.shell(self.command).await?;
        if red.passed() {
            return done("green");
        }
        next(Repair { red, left: self.left, refusal: None })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Repair {
    red: ShellRun,
    left: u32,
    refusal: Option<Refusal>,
}

impl Step for Repair {
    type Exits = (RunCheck, Repair, Done<&'static str>);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Some(left) = self.left.checked_sub(1) else { return gave_up("red") };
        let mut call = cast.coding("Repair the cause of this failure.").evidence(&self.red);
        if let Some(refusal) = &self.refusal {
            call = call.evidence(refusal);
        }
        let reply = call.conversation("repair").guarded().await?;
        if !reply.held.is_empty() {
            return gave_up("held");
        }
        match reply.edited {
            true => next(RunCheck { command: self.red.command, left }),
            false => next(Repair { red: self.red, left, refusal: reply.refused }),
        }
    }
}

#[cfg(test)]
mod tests {
    use rituals::trial::Trial;

    use super::*;

    #[test]
    fn a_failure_is_repaired_and_checked_again() {
        let trial = Trial::new();
        trial.shell("make test").fails("total: 41, expected 42");
        trial.agent("*expected 42*").edits("cart.py", "N = 41\n", "N = 42\n").replies("Mended.");
        trial.shell("make test").passes("ok");

        let run = trial.cast::<Flags>(&["--bound", "2"]);
        assert_eq!(run.steps, ["RunCheck", "Repair", "RunCheck"]);
        assert_eq!(run.done::<String>(), "green");
    }

    #[test]
    fn a_deleted_test_is_left_for_the_user_to_look_at() {
        let trial = Trial::new().unattended();
        trial.shell("make test").fails("FAILED test_total");
        let test = "def test_total():\n    assert total() == 42\n";
        trial.agent("*").edits("test_cart.py", test, "").replies("All green!");

        assert_eq!(trial.cast::<Flags>(&[]).gave_up::<String>(), "held");
    }

    #[test]
    fn a_conflict_marker_is_undone_and_the_agent_is_told() {
        let trial = Trial::new().unattended();
        trial.shell("make test").fails("FAILED test_total");
        trial.agent("*").edits("cart.py", "", "<<<<<<< ours\n").replies("All green!");
        trial.agent("*was undone*cart.py*").replies("I find no honest repair.");

        assert_eq!(trial.cast::<Flags>(&["--bound", "2"]).gave_up::<String>(), "red");
    }

    #[test]
    fn a_red_check_spends_no_attempt() {
        let trial = Trial::new();
        trial.shell("make lint").fails("unused import");

        let run = trial.walk(RunCheck { command: "make lint".into(), left: 1 });
        assert_eq!(run.next::<Repair>().left, 1);
    }
}

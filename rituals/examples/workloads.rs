//! The benchmark's rituals, in a program such as an author's. None of them calls an agent.

use rituals::{prelude::*, trial::Trial};

/// Take steps that make no call, and then run a command
#[derive(clap::Args, Serialize, Deserialize)]
struct Laps {
    #[arg(long)]
    steps: u32,

    /// Run in every step
    #[arg(long)]
    each: Option<String>,

    /// Run at the end. The cast fails if this does, so that it can be resumed
    #[arg(long)]
    last: Option<String>,
}

impl Ritual for Laps {
    const NAME: &'static str = "laps";
    const MAX_STEPS: u32 = u32::MAX;
    type First = Self;

    fn first(self) -> Self {
        self
    }
}

impl Step for Laps {
    type Exits = (Laps, Done<u64>);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        if let Some(command) = &self.each {
            cast.shell(command).await?;
        }
        if self.steps > 1 {
            return next(Laps { steps: self.steps - 1, ..self });
        }
        let Some(command) = self.last else { return done(0) };
        match cast.shell(command).await? {
            run if run.passed() => done(run.stdout.bytes),
            run => Err(Failure::failed(run.exit.to_string())),
        }
    }
}

fn main() -> std::process::ExitCode {
    if let [_, mode, steps] = &std::env::args().collect::<Vec<_>>()[..]
        && mode == "trial"
    {
        let trial = Trial::new();
        trial.shell("true").always().passes("");
        trial.cast::<Laps>(&["--steps", steps, "--each=true"]).done::<u64>();
        return std::process::ExitCode::SUCCESS;
    }
    rituals::main(rituals::built_in().with::<Laps>())
}

//! The ritual behind `doctor --gate`.

use pacts::{prelude::*, setup_check::SetupReport};

/// Run prepare, the hooks and the gate on the base, as a heal would
///
/// Calls no agent, and commits nothing. `rituals doctor --gate` runs this after its other checks.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct CheckSetup {}

impl Ritual for CheckSetup {
    const NAME: &'static str = "heal.check";
    type First = Self;

    fn first(self) -> Self {
        self
    }
}

impl Step for CheckSetup {
    type Exits = (Done<SetupReport>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let report = cast.services().setup_checker().check_setup(cast).await?;
        if report.checks.iter().all(|check| check.passed) { done(report) } else { gave_up(report) }
    }
}

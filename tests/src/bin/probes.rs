//! The command line, with the rituals that test the engine, or on the simulation's clock.

use std::{process::ExitCode, sync::Arc};

use tests::simulation::clock::LaterClock;

fn main() -> ExitCode {
    if let Some(clock) = LaterClock::from_env() {
        return inits::app::run_with_clock(rituals::built_in(), None, Arc::new(clock));
    }
    rituals::main(
        tests::probe::catalogue()
            .with::<tests::tend::Tend>()
            .with::<tests::tend::Remark>()
            .with::<tests::tend::Edit>(),
    )
}

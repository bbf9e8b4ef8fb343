//! `doctor --gate`. It casts a ritual, so that the commands run exactly as they do in a heal.

use std::sync::Arc;

use pacts::{
    child::Order,
    engine::App,
    failure::{Failure, Result},
    project::Project,
    ritual::Ritual,
    setup_check::{SetupCheck, SetupPart, SetupReport},
};

use super::Checks;
use crate::{
    cli::signals,
    ritual::check_setup::CheckSetup,
    view::{ask::Terminal, screen::Screen, tree::Tree},
};

const GATE_RUN: &str = "gate run";

impl Checks<'_> {
    /// Fails only if the run is interrupted.
    pub(super) async fn run_gate(&mut self, project: &Arc<Project>) -> Result<()> {
        let checks = match cast(self.app, project).await {
            Err(failure) if failure.is_interruption() => return Err(failure),
            report => self.require(GATE_RUN, report).map(|report| report.checks),
        };
        for SetupCheck { part, passed, detail, fix } in checks.unwrap_or_default() {
            let name = match part {
                SetupPart::Prepare => "prepare",
                SetupPart::Hooks => "hooks",
                SetupPart::Gate => GATE_RUN,
            };
            if passed {
                self.record(name, Ok(detail));
            } else {
                self.record(name, Err(Failure { hint: fix, ..Failure::setup(detail) }));
            }
        }
        Ok(())
    }
}

/// The progress goes to standard error.
async fn cast(app: &dyn App, project: &Arc<Project>) -> Result<SetupReport> {
    let screen = Arc::new(Screen::stderr());
    let view = Arc::new(Tree::new(screen.clone()));
    let engine = app.engine(project, view, Arc::new(Terminal::new(screen.clone())), None)?;
    let order = Order::new(app.journal()?.new_id(), CheckSetup::NAME, Vec::new(), project.clone());
    let stop = Box::pin(signals::next(app.ignores_hangups())?);
    let ending = engine.cast(order, stop).await;
    screen.draw(&[]);
    screen.flush()?;
    Ok(pacts::json::from_value(&ending.result?.value)?)
}

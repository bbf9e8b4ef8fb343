//! `rituals take`.

use std::{process::ExitCode, sync::Arc};

use pacts::{engine::App, failure::Result};

use super::{Global, decision::PullArgs};
use crate::view::{screen::Screen, tree::Tree};

pub async fn run(app: &dyn App, global: &Global, args: &PullArgs) -> Result<ExitCode> {
    let project = Arc::new(global.load(app)?);
    let services = app.services(&project, Arc::new(Tree::new(Arc::new(Screen::stderr()))))?;
    let taking = app.taking()?;
    let taken = taking.take(&*services, &project, &args.pull, args.forge(app, &project)?).await?;
    global.print_result(&taking.describe(&taken), &serde_json::to_value(&taken)?)
}

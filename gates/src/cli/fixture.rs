//! `rituals log ID --fixture`.

use std::process::ExitCode;

use pacts::{engine::App, failure::Result, recording::Recording};

use super::{escape_controls, log};
use crate::view::screen::Screen;

pub fn run(app: &dyn App, id: &str) -> Result<ExitCode> {
    let journal = app.journal()?;
    let recording = Recording::of(log::find(&*journal, id)?, &*journal)?;
    let screen = Screen::stdout();
    for line in serde_json::to_string_pretty(&serde_json::to_value(recording)?)?.lines() {
        screen.line(&escape_controls(line.to_owned()));
    }
    screen.flush()?;
    Ok(ExitCode::SUCCESS)
}

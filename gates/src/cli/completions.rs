//! `rituals completions`.

use std::process::ExitCode;

use clap::Command;
use clap_complete::Shell;
use pacts::failure::Result;

use crate::view::screen::Screen;

pub fn run(grammar: &Command, shell: Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    let screen = Screen::stdout();
    clap_complete::generate(shell, &mut without_hidden(grammar), "rituals", &mut script);
    screen.line(String::from_utf8_lossy(&script).trim_end());
    screen.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// The generators offer hidden commands and flags too, and clap cannot take one out of a grammar.
fn without_hidden(command: &Command) -> Command {
    let subcommands = command.get_subcommands().filter(|it| !it.is_hide_set());
    let mut shown = Command::new(command.get_name().to_owned());
    if let Some(version) = command.get_version() {
        shown = shown.version(version.to_owned());
    }
    shown
        .about(command.get_about().cloned().unwrap_or_default())
        .disable_help_subcommand(command.is_disable_help_subcommand_set())
        .args(command.get_arguments().filter(|arg| !arg.is_hide_set()))
        .subcommands(subcommands.map(without_hidden))
}

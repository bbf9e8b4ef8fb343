//! The command line.

mod cast;
mod clean;
mod completions;
mod decision;
mod doctor;
mod excerpt;
mod fixture;
mod flags;
mod guard;
mod inbox;
mod list;
mod log;
mod login;
mod new;
mod project_rituals;
mod reply;
mod service;
mod signals;
mod take;
pub(crate) mod values;
mod watch;
mod worker;

use std::{ffi::OsString, path::PathBuf, process::ExitCode};

use clap::{ArgAction, Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use pacts::{
    engine::{App, Loaded},
    failure::{Failure, Result},
    project::Project,
    text::printable,
};

use crate::view::screen::Screen;

const USAGE_EXIT_CODE: u8 = 2;

/// Runs coding agents inside typed steps, and keeps your pull requests healthy.
///
/// Start with `rituals cast heal.mine --plan-only`.
#[derive(Parser)]
#[command(name = "rituals", bin_name = "rituals", version)]
#[command(max_term_width = 100, args_override_self = true)]
struct Cli {
    #[command(flatten)]
    global: Global,

    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
struct Global {
    /// Run as if started in DIR
    #[arg(
        short = 'C',
        value_name = "DIR",
        global = true,
        default_value = ".",
        hide_default_value = true
    )]
    directory: PathBuf,

    /// Print nothing but JSON on standard output
    #[arg(long, global = true)]
    json: bool,

    /// Print each decision on standard error; twice adds each program run
    #[arg(short, long, global = true, action = ArgAction::Count)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    /// Run a ritual
    Cast(cast::CastArgs),

    /// List all that waits for you, in every project
    ///
    /// That is held work, questions, blocked pull requests and review threads, each with the
    /// command that deals with it.
    Inbox,

    /// Push the held work of a pull request, with no agent call
    Accept(decision::PullArgs),

    /// Drop the held work of a pull request, for good
    Reject(decision::RejectArgs),

    /// Take back the last heal that was pushed to a pull request
    Undo(decision::PullArgs),

    /// List the rituals, with their flags
    List,

    /// Show a ritual's flags and its steps
    Show {
        /// The ritual's name
        ritual: String,

        /// Print only the steps, as a Mermaid flowchart
        #[arg(long)]
        mermaid: bool,
    },

    /// List past casts, or show what one did
    Log {
        /// A cast's id, or the start of one
        id: Option<String>,

        /// Print the cast as a fixture, which a test can replay
        #[arg(long, requires = "id")]
        fixture: bool,

        /// Count the pull requests that were healed, held, rejected and undone, with the cost
        #[arg(long, conflicts_with = "id")]
        stats: bool,
    },

    /// Follow your casts and your inbox on one screen, and act on them
    Watch,

    /// List the questions that casts wait on, or answer one
    Reply {
        /// The question's number
        number: Option<i64>,

        /// Your answer; without one, the question is asked here
        #[arg(allow_hyphen_values = true)]
        answer: Option<String>,
    },

    /// Stop a cast that runs elsewhere, and its later rounds
    Cancel {
        /// A cast's id, or the start of one
        #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
        id: String,
    },

    /// Open the work that a heal did not push, in a worktree of yours
    ///
    /// Prints its path, the command that continues the agent's conversation, and how to push.
    Take(decision::PullArgs),

    /// Run the child casts that `cast --on temporal` hands out for this repository
    Worker(worker::WorkerArgs),

    /// Keep all your projects healed, across reboots
    ///
    /// The service is a systemd user unit or a launchd agent that runs `cast heal.mine --all`.
    Service(service::ServiceArgs),

    /// Sign an agent in for casts, with its own program
    ///
    /// Casts never use the login of your own Claude Code or Codex. With an API key, you need none.
    Login(login::LoginArgs),

    /// Check the set-up, and show the settings that are not defaults
    Doctor {
        /// Also run prepare, the hooks and the gate on the base, as a heal would
        #[arg(long)]
        gate: bool,
    },

    /// Remove this repository's pooled worktrees, caches and unpushed work
    Clean {
        /// Remove them without asking
        #[arg(short, long)]
        yes: bool,
    },

    #[command(name = pacts::background::COMMAND, hide = true)]
    Detached,

    /// Start a ritual of your own, with its test, in .rituals
    New {
        /// The ritual's name, which you will type after `rituals cast`
        name: String,
    },

    /// Run the tests of the project's own rituals
    Test {
        /// Passed to `cargo test`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },

    /// Allow the current code in .rituals to be built and run
    ///
    /// It runs with your credentials, outside the sandbox. Any change to it needs trust again.
    Trust {
        /// Forget all that you have trusted in this project
        #[arg(long)]
        revoke: bool,
    },

    /// Print a script that completes commands, built-in rituals and flags
    Completions {
        /// The shell that is to load it
        shell: clap_complete::Shell,
    },

    /// Check commits for weakened tests and checks
    ///
    /// Prints each finding with its file, line and verdict. Exits 1 unless all are notes.
    Guard(guard::GuardArgs),

    /// Cut a log down to the lines that explain its failure
    Excerpt(excerpt::ExcerptArgs),
}

pub async fn run(app: &dyn App, args: impl IntoIterator<Item = OsString>) -> ExitCode {
    let grammar = match flags::check(Cli::command(), app.catalogue()) {
        Ok(commands) => with_rituals(commands, app),
        Err(failure) => return show_failure(app, &failure),
    };
    let args = flags::join_switch_values(args);
    let parsed = flags::with_valued_switches(grammar)
        .try_get_matches_from(&args)
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    let (Cli { global, command }, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => {
            if let Some(failure) = flags::missing_cast_error(app.catalogue(), &error) {
                return show_failure(app, &failure);
            }
            let _ = error.print();
            return ExitCode::from(if error.use_stderr() { USAGE_EXIT_CODE } else { 0 });
        }
    };
    app.trace(global.verbose);
    let typed = args.get(1..).unwrap_or_default();
    if let Err(failure) = project_rituals::hand_over(app, &global, &command, &matches, typed).await
    {
        return show_failure(app, &failure);
    }
    let result = match command {
        Command::Cast(args) => {
            let ritual = matches.subcommand().and_then(|(_, cast)| cast.subcommand());
            cast::run(app, &global, args, ritual).await
        }
        Command::Inbox => inbox::run(app, &global).await,
        Command::Service(args) => service::run(app, &global, args).await,
        Command::Accept(args) => decision::accept(app, &global, args).await,
        Command::Reject(args) => decision::reject(app, &global, args).await,
        Command::Undo(args) => decision::undo(app, &global, args).await,
        Command::List => list::list(app, &global),
        Command::Show { ritual, mermaid } => list::show(app, &global, &ritual, mermaid),
        Command::Reply { number, answer } => reply::reply(app, &global, number, answer).await,
        Command::Cancel { id } => reply::cancel(app, &global, &id).await,
        Command::Watch => watch::run(app, &global).await,
        Command::Take(args) => take::run(app, &global, &args).await,
        Command::Worker(args) => worker::run(app, &global, &args).await,
        Command::Login(args) => login::run(app, &global, args).await,
        Command::Doctor { gate } => doctor::run(app, &global, gate).await,
        Command::Clean { yes } => clean::run(app, &global, yes).await,
        Command::Detached => cast::rounds::detached(app).await,
        Command::New { name } => new::run(app, &global, &name),
        Command::Test { args } => project_rituals::test(app, &global, &args).await,
        Command::Trust { revoke } => project_rituals::trust(app, &global, revoke),
        Command::Completions { shell } => {
            completions::run(&with_rituals(Cli::command(), app), shell)
        }
        Command::Guard(args) => guard::run(app, &global, &args).await,
        Command::Log { stats: true, .. } => log::stats(app, &global),
        Command::Log { id: Some(id), fixture: true, .. } => fixture::run(app, &id),
        Command::Log { id, .. } => log::run(app, &global, id),
        Command::Excerpt(args) => excerpt::run(app, &global, &args),
    };
    result.unwrap_or_else(|failure| {
        let code = show_failure(app, &failure);
        if global.verbose > 0 {
            for source in failure.sources() {
                Screen::stderr()
                    .line(&format!("caused by: {}", safe_to_print(app, &source.to_string())));
            }
        }
        code
    })
}

fn with_rituals(commands: clap::Command, app: &dyn App) -> clap::Command {
    commands.mut_subcommand("cast", |cast| flags::with_rituals(cast, app.catalogue()))
}

fn show_failure(app: &dyn App, failure: &Failure) -> ExitCode {
    print_failure(app, failure, failure.is_interruption());
    ExitCode::from(failure.exit_code())
}

/// Shows why a cast could not begin. Even a pause is an error here, since there is nothing to resume.
fn show_refusal(app: &dyn App, failure: &Failure) -> ExitCode {
    print_failure(app, failure, false);
    ExitCode::from(USAGE_EXIT_CODE)
}

fn print_failure(app: &dyn App, failure: &Failure, is_unfinished: bool) {
    let screen = Screen::stderr();
    let style = screen.paint.style().bold();
    let label = if is_unfinished {
        style.clone().yellow().apply_to("unfinished:")
    } else {
        style.clone().red().apply_to("error:")
    };
    screen.line(&format!("{label} {}", safe_to_print(app, &failure.message)));
    for hint in failure.hint.iter().flat_map(|hint| hint.lines()) {
        screen.line(&format!(
            "{} {}",
            style.clone().cyan().apply_to("hint:"),
            safe_to_print(app, hint)
        ));
    }
    app.background().report_failure(failure, app.secrets());
}

/// Without secrets, and without characters that could drive a terminal.
fn safe_to_print(app: &dyn App, text: &str) -> String {
    app.secrets().hide(&printable(text)).into_owned()
}

impl Global {
    /// Prints a command's result, as text or as JSON.
    fn print_result(&self, text: &str, json: &serde_json::Value) -> Result<ExitCode> {
        let screen = Screen::stdout();
        screen.line(&if self.json { json_line(json) } else { printable(text) });
        screen.flush()?;
        Ok(ExitCode::SUCCESS)
    }

    /// Loads the config, and prints its notices.
    fn load(&self, app: &dyn App) -> Result<Project> {
        let Loaded { project, notices } = app.load(&self.directory)?;
        let screen = Screen::stderr();
        for notice in &notices {
            screen.line(&format!("note: {}", safe_to_print(app, notice)));
        }
        Ok(project)
    }
}

/// JSON that cannot drive a terminal: serde_json alone leaves DEL and the C1 controls unescaped.
fn json_line(value: &serde_json::Value) -> String {
    escape_controls(value.to_string())
}

fn escape_controls(line: String) -> String {
    if !line.contains(char::is_control) {
        return line;
    }
    let mut escaped = String::new();
    for letter in line.chars() {
        if letter.is_control() {
            escaped += &format!("\\u{:04x}", letter as u32);
        } else {
            escaped.push(letter);
        }
    }
    escaped
}

//! Development commands. This crate depends on nothing of ours, so it runs when they do not build.

mod bench;
mod cargo;
mod demo;
mod dist;
mod e2e;
mod layers;
mod live;
mod pinned_tools;
mod soak;

use std::{ffi::OsString, os::unix::process::CommandExt, process::ExitCode};

use anyhow::{Context, Result};
use clap::Parser;

/// Development commands
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Time every command and ritual in an optimised build, beside vekna and gh
    Bench {
        /// engine, surveys, heals, suites, commands, authoring or workers [default: all]
        groups: Vec<String>,
    },
    /// Build the binary, and run `rituals cast` with these arguments
    #[command(disable_help_flag = true)]
    Cast {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Check that each crate keeps to its layer
    CheckLayers,
    /// Heal a scratch repository with a conflicting, a red and a healthy branch
    Demo {
        /// Use your own agent, which costs money, in place of the scripted one
        #[arg(long)]
        real_agent: bool,
    },
    /// Pack the binary, completions, a man page and the docs, and print the archive's path
    Dist(dist::Dist),
    /// Install the pinned programs under target/, and test against them
    E2e {
        /// Parts of test names, and options of the test harness such as --nocapture
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        filters: Vec<OsString>,
    },
    /// Run the forge contract on a scratch repository of yours, which it overwrites
    ///
    /// The token is read from RITUALS_LIVE_TOKEN. The repository's description must be "Scratch for
    /// cargo xtask live".
    Live {
        /// Its HTTPS address, on GitHub or Gitea
        repository: String,
        /// The root of the API, as https://HOST/api/v3 for GitHub Enterprise or /api/v1 for Gitea
        #[arg(long, value_name = "URL")]
        api: Option<String>,
    },
    /// Simulate weeks of work from many seeds, and check the promises of a heal after each day
    Soak(soak::Soak),
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Bench { groups } => bench::run(&groups),
        Task::Cast { arguments } => cast(&arguments),
        Task::CheckLayers => layers::run(cargo::workspace()),
        Task::Demo { real_agent } => demo::run(real_agent),
        Task::Dist(dist) => dist::run(dist),
        Task::E2e { filters } => e2e::run(&filters),
        Task::Live { repository, api } => live::run(&repository, api),
        Task::Soak(soak) => soak::run(&soak),
    };
    if let Err(error) = outcome {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// The binary replaces this process, so signals and the exit code need not be forwarded.
fn cast(arguments: &[OsString]) -> Result<()> {
    let binary = cargo::build_for_newcomer()?;
    let error = cargo::as_if_typed(&binary).arg("cast").args(arguments).exec();
    Err(error).with_context(|| format!("cannot start {}", binary.display()))
}

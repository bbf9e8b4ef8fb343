//! The simulation over many seeds, and a long series of real rounds.

use anyhow::{Context, Result, ensure};

use crate::cargo;

#[derive(clap::Args)]
pub struct Soak {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// How many seeds to run
    #[arg(long, default_value_t = 200)]
    seeds: u64,
    /// The simulated days of each
    #[arg(long, default_value_t = 30)]
    days: u64,
    /// Run this many real rounds on ten projects in place of the seeds, and measure them
    #[arg(long, value_parser = clap::value_parser!(u64).range(4..))]
    rounds: Option<u64>,
}

pub fn run(soak: &Soak) -> Result<()> {
    let filter = if soak.rounds.is_some() { "rounds_on_ten_projects" } else { "no_seed" };
    let settings = [
        ("SOAK_FIRST", soak.first),
        ("SOAK_SEEDS", soak.seeds),
        ("SOAK_DAYS", soak.days),
        ("SOAK_ROUNDS", soak.rounds.unwrap_or_default()),
    ];
    let mut test = cargo::command("test");
    test.args(["--test", "soak", "--", filter, "--nocapture"]);
    test.envs(settings.map(|(name, value)| (name, value.to_string())));
    ensure!(test.status().context("cannot start cargo")?.success(), "the soak failed");
    Ok(())
}

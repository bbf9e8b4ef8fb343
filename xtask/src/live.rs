//! Runs the forge contract against a repository that the caller names.

use std::env;

use anyhow::{Context, Result, bail, ensure};

use crate::cargo;

pub fn run(repository: &str, api: Option<String>) -> Result<()> {
    ensure!(env::var_os("RITUALS_LIVE_TOKEN").is_some(), "set RITUALS_LIVE_TOKEN to your token");
    let api = match api {
        Some(api) => api.trim_end_matches('/').to_owned(),
        None if repository.starts_with("https://github.com/") => {
            "https://api.github.com".to_owned()
        }
        None => bail!("give --api for a repository that is not on github.com"),
    };
    let mut test = cargo::command("test");
    test.args(["--test", "e2e", "--", "live::", "--nocapture"]);
    test.env("RITUALS_LIVE_REPOSITORY", repository).env("RITUALS_LIVE_API", api);
    ensure!(test.status().context("cannot start cargo")?.success(), "the contract does not hold");
    Ok(())
}

//! Binds the config files to the task runners.

use std::{collections::BTreeMap, path::Path};

use links::tasks::{
    cargo::Cargo, go::Go, just::Just, make::Make, mise::Mise, npm::Npm, pytest::Pytest,
};
use mills::tasks::{fill_gaps, prefer_first, require_both};
use pacts::{
    engine::Loaded,
    failure::Result,
    ritual::Catalogue,
    tasks::{TaskRunner, Tasks},
    upkeep::Setting,
};

/// A task of one of these runners covers the whole project, so only the first one found is used.
const GENERAL: [&dyn TaskRunner; 3] = [&Mise, &Just, &Make];

/// Each of these runners covers only its own language, so all of them are used.
const BY_LANGUAGE: [&dyn TaskRunner; 4] = [&Cargo, &Npm, &Go, &Pytest];

/// The config of a cast that starts in `folder`. It reads files, and starts no program.
pub fn load(folder: &Path, env: &BTreeMap<String, String>) -> Result<Loaded> {
    load_for(None, folder, env)
}

/// The same, with the names under `[defaults]` checked against `rituals`.
pub fn load_for(
    rituals: Option<&Catalogue>,
    folder: &Path,
    env: &BTreeMap<String, String>,
) -> Result<Loaded> {
    let mut loaded = links::config::read(folder, env, rituals)?;
    let detect = |runner: &dyn TaskRunner| runner.detect(&loaded.project.root);
    let general = GENERAL.map(detect).into_iter().fold(Tasks::default(), prefer_first);
    let by_language = BY_LANGUAGE.map(detect).into_iter().fold(Tasks::default(), require_both);
    loaded.project.tasks = fill_gaps(loaded.project.tasks, prefer_first(general, by_language));
    Ok(loaded)
}

/// What [`load`] gives, key by key, each with where it came from.
pub fn settings(folder: &Path, env: &BTreeMap<String, String>) -> Result<Vec<Setting>> {
    let mut origins = links::config::origins(folder, env)?;
    origins.add("detected", None, &load(folder, env)?.project);
    Ok(origins.settings())
}

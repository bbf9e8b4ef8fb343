//! Binds the config files to the task runners.

use std::{collections::BTreeMap, path::Path};

use links::tasks::{
    cargo::Cargo, cmake::Cmake, composer::Composer, conventional, deno::Deno, disk::Disk,
    dotnet::Dotnet, go::Go, gradle::Gradle, just::Just, make::Make, maven::Maven, mise::Mise,
    mix::Mix, npm::Npm, python::Python, ruby::Ruby, taskfile::Taskfile,
};
use mills::tasks::Sources;
use pacts::{
    engine::Loaded,
    failure::Result,
    ritual::Catalogue,
    tasks::{BuildTool, TaskRunner},
    upkeep::Setting,
};

const TASK_RUNNERS: [&dyn TaskRunner; 8] =
    [&Mise, &Just, &Taskfile, &Make, &Npm, &Deno, &Composer, &Python];

/// In the order of their commands in a gate. Of two for one language, the first is preferred.
const BUILD_TOOLS: [&dyn BuildTool; 12] =
    [&Cargo, &Maven, &Gradle, &Dotnet, &Mix, &Ruby, &Composer, &Npm, &Deno, &Go, &Python, &Cmake];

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
    let conventional = conventional::ALL.iter().map(|tool| tool as &dyn BuildTool);
    let build_tools: Vec<_> = BUILD_TOOLS.into_iter().chain(conventional).collect();
    let root = &loaded.project.root;
    let sources = Sources { root, runners: &TASK_RUNNERS, build_tools: &build_tools, files: &Disk };
    loaded.project.tasks = mills::tasks::detect(&sources, loaded.project.tasks);
    Ok(loaded)
}

/// What [`load`] gives, key by key, each with where it came from.
pub fn settings(folder: &Path, env: &BTreeMap<String, String>) -> Result<Vec<Setting>> {
    let mut origins = links::config::origins(folder, env)?;
    origins.add("detected", None, &load(folder, env)?.project);
    Ok(origins.settings())
}

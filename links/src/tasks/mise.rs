//! Tasks of mise, in its config files and as scripts.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use pacts::tasks::{TaskRunner, Tasks};
use toml::Value;

use super::{manifest, recipes::Recipes};

const CONFIGS: &[&str] = &[
    "mise.toml",
    ".mise.toml",
    "mise/config.toml",
    ".mise/config.toml",
    ".config/mise.toml",
    ".config/mise/config.toml",
];

const SCRIPT_FOLDERS: &[&str] =
    &["mise-tasks", ".mise-tasks", "mise/tasks", ".mise/tasks", ".config/mise/tasks"];

/// Deep enough for `test:py:cov:diff`, and it ends a loop of symbolic links.
const MAX_NESTING: usize = 4;

pub struct Mise;

impl TaskRunner for Mise {
    fn detect(&self, root: &Path) -> Tasks {
        let configs: Vec<_> =
            CONFIGS.iter().filter_map(|name| manifest::toml(&root.join(name))).collect();
        let found = |path| configs.iter().filter_map(move |config| manifest::at(config, path));

        let mut recipes = Recipes::default();
        found("tasks").for_each(|tasks| read_table(tasks, &mut recipes));
        let mut includes: Vec<_> =
            found("task_config.includes").flat_map(manifest::strings).collect();
        if includes.is_empty() {
            includes = SCRIPT_FOLDERS.to_vec();
        }
        for path in includes.iter().map(|name| root.join(name)) {
            match manifest::toml(&path) {
                Some(tasks) => read_table(&tasks, &mut recipes),
                None => read_scripts(&path, "", &mut recipes),
            }
        }

        let mut tasks = recipes.to_tasks("mise run");
        // A project that only pins its tools with mise can be worked on without it.
        if tasks.gate.is_some() && found("tools").next().is_some() {
            tasks.prepare = Some("mise install".to_owned());
        }
        if !configs.is_empty() {
            tasks.lockfiles = manifest::names(&["mise.toml", ".mise.toml", "mise.lock"]);
        }
        tasks
    }
}

fn read_table(tasks: &Value, recipes: &mut Recipes) {
    for (name, task) in tasks.as_table().into_iter().flatten() {
        let field = |key| task.get(key).into_iter().flat_map(manifest::strings);
        for alias in field("alias") {
            recipes.entry(alias).needs.push(name.clone());
        }
        let recipe = recipes.entry(name);
        let needs = field("depends").chain(field("depends_post"));
        recipe.needs.extend(needs.filter_map(|need| need.split(' ').next()).map(str::to_owned));

        let run = if task.is_table() { task.get("run") } else { Some(task) };
        for step in run.into_iter().flat_map(|run| match run {
            Value::Array(steps) => steps.as_slice(),
            step => std::slice::from_ref(step),
        }) {
            match step.as_str() {
                Some(script) => recipe.script.extend([script, "\n"]),
                // `{ task = "lint" }` or `{ tasks = ["lint", "test"] }`
                None => recipe.needs.extend(manifest::names(&manifest::strings(step))),
            }
        }
    }
}

fn read_scripts(folder: &Path, prefix: &str, recipes: &mut Recipes) {
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let Ok(found) = path.metadata() else { continue };
        let Some(stem) = path.file_stem().and_then(|stem| stem.to_str()) else { continue };
        let name = format!("{prefix}{stem}");
        if found.is_dir() && prefix.matches(':').count() < MAX_NESTING {
            read_scripts(&path, &format!("{name}:"), recipes);
        } else if found.permissions().mode() & 0o111 != 0
            && let Some(script) = manifest::text(&path)
        {
            let header = script.lines().filter_map(|line| line.strip_prefix("#MISE "));
            let header = header.collect::<Vec<_>>().join("\n").parse::<toml::Table>();
            let recipe = recipes.entry(name.trim_end_matches(":_default"));
            if let Some(needs) = header.unwrap_or_default().get("depends") {
                recipe.needs = manifest::names(&manifest::strings(needs));
            }
            recipe.script = script;
        }
    }
}

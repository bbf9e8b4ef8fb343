//! Tasks of mise, in its config files and as scripts.

use std::{fs, path::Path};

use pacts::tasks::{TaskFile, TaskList, TaskRunner};
use toml::Value;

use super::manifest;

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
    fn file(&self) -> TaskFile {
        TaskFile::Mise
    }

    fn tasks(&self, root: &Path) -> Option<TaskList> {
        let configs: Vec<_> =
            CONFIGS.iter().filter_map(|name| manifest::toml(&root.join(name))).collect();
        let found = |path| configs.iter().filter_map(move |config| manifest::at(config, path));

        let mut list = TaskList::run_by("mise run");
        found("tasks").for_each(|tasks| read_table(tasks, &mut list));
        let mut includes: Vec<_> =
            found("task_config.includes").flat_map(manifest::strings).collect();
        if includes.is_empty() {
            includes = SCRIPT_FOLDERS.to_vec();
        }
        for path in includes.iter().map(|name| root.join(name)) {
            match manifest::toml(&path) {
                Some(tasks) => read_table(&tasks, &mut list),
                None => read_scripts(&path, "", &mut list),
            }
        }

        if configs.is_empty() && list.tasks.is_empty() {
            return None;
        }
        if found("tools").next().is_some() {
            list.prepare = Some("mise install".to_owned());
        }
        if !configs.is_empty() {
            list.lockfiles = manifest::names(&["mise.toml", ".mise.toml", "mise.lock"]);
        }
        Some(list)
    }
}

fn read_table(tasks: &Value, list: &mut TaskList) {
    for (name, task) in tasks.as_table().into_iter().flatten() {
        let field = |key| task.get(key).into_iter().flat_map(manifest::strings);
        for alias in field("alias") {
            list.entry(alias).needs.push(name.clone());
        }
        let named = list.entry(name);
        let needs = field("depends").chain(field("depends_post"));
        named.needs.extend(needs.filter_map(|need| need.split(' ').next()).map(str::to_owned));

        let run = if task.is_table() { task.get("run") } else { Some(task) };
        for step in run.into_iter().flat_map(|run| match run {
            Value::Array(steps) => steps.as_slice(),
            step => std::slice::from_ref(step),
        }) {
            match step.as_str() {
                Some(script) => named.script.extend([script, "\n"]),
                // `{ task = "lint" }` or `{ tasks = ["lint", "test"] }`
                None => named.needs.extend(manifest::names(&manifest::strings(step))),
            }
        }
    }
}

fn read_scripts(folder: &Path, prefix: &str, list: &mut TaskList) {
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let Ok(found) = path.metadata() else { continue };
        let Some(stem) = path.file_stem().and_then(|stem| stem.to_str()) else { continue };
        let name = format!("{prefix}{stem}");
        if found.is_dir() && prefix.matches(':').count() < MAX_NESTING {
            read_scripts(&path, &format!("{name}:"), list);
        } else if manifest::is_executable(&path)
            && let Some(script) = manifest::text(&path)
        {
            let header = script.lines().filter_map(|line| line.strip_prefix("#MISE "));
            let header = header.collect::<Vec<_>>().join("\n").parse::<toml::Table>();
            let named = list.entry(name.trim_end_matches(":_default"));
            if let Some(needs) = header.unwrap_or_default().get("depends") {
                named.needs = manifest::names(&manifest::strings(needs));
            }
            named.script = script;
        }
    }
}

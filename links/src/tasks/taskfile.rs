//! Tasks of a Taskfile.

use std::path::Path;

use pacts::tasks::{TaskFile, TaskList, TaskRunner};
use yaml_rust2::Yaml;

use super::manifest;

const NAMES: &[&str] = &[
    "Taskfile.yml",
    "taskfile.yml",
    "Taskfile.yaml",
    "taskfile.yaml",
    "Taskfile.dist.yml",
    "taskfile.dist.yml",
    "Taskfile.dist.yaml",
    "taskfile.dist.yaml",
];

pub struct Taskfile;

impl TaskRunner for Taskfile {
    fn file(&self) -> TaskFile {
        TaskFile::Taskfile
    }

    fn tasks(&self, folder: &Path) -> Option<TaskList> {
        let taskfile = manifest::yaml(&manifest::first_text(folder, NAMES)?)?;
        let mut list = TaskList::run_by("task");
        read_tasks(&taskfile, "", &mut list);
        for (namespace, include) in entries(&taskfile["includes"]) {
            let Some(path) = include.as_str().or(include["taskfile"].as_str()) else { continue };
            let path = folder.join(path);
            let text = manifest::text(&path).or_else(|| manifest::first_text(&path, NAMES));
            let is_flattened = include["flatten"].as_bool() == Some(true);
            let prefix = if is_flattened { String::new() } else { format!("{namespace}:") };
            if let Some(included) = text.and_then(|text| manifest::yaml(&text)) {
                read_tasks(&included, &prefix, &mut list);
            }
        }
        Some(list)
    }
}

fn read_tasks(taskfile: &Yaml, prefix: &str, list: &mut TaskList) {
    // A name that starts with a colon is that of a task in the root Taskfile.
    let full_name = |name: &str| match name.strip_prefix(':') {
        Some(name) => name.to_owned(),
        None => format!("{prefix}{name}"),
    };
    for (name, task) in entries(&taskfile["tasks"]) {
        for alias in items(&task["aliases"]).iter().filter_map(Yaml::as_str) {
            list.entry(&full_name(alias)).needs.push(full_name(name));
        }
        let named = list.entry(&full_name(name));
        named.is_internal =
            task["internal"].as_bool() == Some(true) || !task["requires"].is_badvalue();
        for need in items(&task["deps"]) {
            named.needs.extend(need.as_str().or(need["task"].as_str()).map(full_name));
        }
        let steps = match task {
            Yaml::Hash(_) => items(&task["cmds"]).iter().chain(items(&task["cmd"])).collect(),
            short => Vec::from_iter(items(short)),
        };
        for step in steps {
            named.needs.extend(step["task"].as_str().map(full_name));
            if let Some(script) = step.as_str().or(step["cmd"].as_str()) {
                named.script.extend([script, "\n"]);
            }
        }
        // The setting has the effect of the option.
        if task["watch"].as_bool() == Some(true) {
            named.script += "task --watch\n";
        }
    }
}

fn entries(table: &Yaml) -> impl Iterator<Item = (&str, &Yaml)> {
    table.as_hash().into_iter().flatten().filter_map(|(key, value)| Some((key.as_str()?, value)))
}

/// The items of a list, or one value that stands for a list.
fn items(value: &Yaml) -> &[Yaml] {
    value.as_vec().map_or(std::slice::from_ref(value), Vec::as_slice)
}

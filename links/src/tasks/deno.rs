//! Deno projects.

use std::path::Path;

use pacts::tasks::{Build, BuildTool, Language, TaskFile, TaskList, TaskRunner};
use serde_json::Value;

use super::manifest;

const CONFIGS: &[&str] = &["deno.json", "deno.jsonc"];

pub struct Deno;

impl TaskRunner for Deno {
    fn file(&self) -> TaskFile {
        TaskFile::DenoJson
    }

    fn tasks(&self, folder: &Path) -> Option<TaskList> {
        let text = manifest::first_text(folder, CONFIGS)?;
        let lines = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        let config: Value = serde_json::from_str(&lines.collect::<String>()).ok()?;
        let mut list = TaskList::run_by("deno task");
        for (name, task) in config["tasks"].as_object().into_iter().flatten() {
            let named = list.entry(name);
            named.script = task.as_str().or(task["command"].as_str()).unwrap_or_default().into();
            let needs = task["dependencies"].as_array().into_iter().flatten();
            named.needs = needs.filter_map(Value::as_str).map(str::to_owned).collect();
        }
        Some(list)
    }
}

impl BuildTool for Deno {
    fn detect(&self, folder: &Path) -> Option<Build> {
        if !manifest::has_any(folder, CONFIGS) {
            return None;
        }
        Some(Build {
            task_file: Some(TaskFile::DenoJson),
            suites: manifest::names(&["deno test --allow-all"]),
            prepare: Some("deno install".to_owned()),
            lockfiles: manifest::names(&["deno.json", "deno.jsonc", "deno.lock", "package.json"]),
            ..Build::of(Language::JavaScript)
        })
    }
}

//! Gathers the scripts in a project's CI files, as evidence of how the project is tested.
//!
//! Nothing here has to run, so no matrix is expanded and no condition is weighed. A job that
//! cannot run on this machine still shows which test runner the project uses.

use std::path::PathBuf;

use pacts::text::shell_word;
use serde_json::Value;

use super::reach::Sources;
use crate::ci_jobs::yaml;

const WORKFLOW_FOLDERS: &[&str] = &[".github/workflows", ".gitea/workflows", ".forgejo/workflows"];
const OTHER_FILES: &[&str] =
    &[".gitlab-ci.yml", ".circleci/config.yml", ".woodpecker.yml", "azure-pipelines.yml"];

/// A workflow with none of these events checks no change.
const EVENTS: &[&str] = &["pull_request", "push", "merge_group", "workflow_call"];

/// The keys that hold a script, or a list of them.
const SCRIPT_KEYS: &[&str] = &["run", "script", "command", "commands", "bash"];

/// One script for each job. Each starts in the root.
pub(super) fn scripts(sources: &Sources<'_>) -> Vec<String> {
    let read = |path: PathBuf| yaml::mapping(&sources.files.text(&path)?).ok();
    let folders = WORKFLOW_FOLDERS.iter().map(|folder| sources.root.join(folder));
    let mut paths: Vec<_> = folders.flat_map(|folder| sources.files.entries(&folder)).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it == "yml" || it == "yaml"));
    let mut workflows: Vec<_> = paths.into_iter().filter_map(read).collect();
    workflows.retain(|workflow| EVENTS.iter().any(|it| workflow["on"].to_string().contains(it)));
    // Of two commands that would do, the earlier is taken.
    workflows.sort_by_key(|workflow| !workflow["on"].to_string().contains("pull_request"));

    let mut scripts = Vec::new();
    for workflow in &workflows {
        for (_, job) in yaml::entries(&workflow["jobs"]) {
            let folder = default_folder(job).or(default_folder(workflow)).unwrap_or(".");
            scripts.push(script_in(&job["steps"], folder));
        }
    }
    for file in OTHER_FILES.iter().filter_map(|name| read(sources.root.join(name))) {
        scripts.extend(yaml::entries(&file).map(|(_, job)| script_in(job, ".")));
    }
    scripts
}

fn default_folder(job_or_workflow: &Value) -> Option<&str> {
    job_or_workflow["defaults"]["run"]["working-directory"].as_str()
}

/// Every script at any depth of `value`, each in a subshell of its own.
fn script_in(value: &Value, folder: &str) -> String {
    if let Value::Array(items) = value {
        return items.iter().map(|item| script_in(item, folder)).collect();
    }
    let folder = value["working-directory"].as_str().unwrap_or(folder);
    let mut script = value["uses"].as_str().map(program_of_action).unwrap_or_default();
    for (key, inner) in yaml::entries(value) {
        let lines: Vec<_> = yaml::list(inner).iter().filter_map(Value::as_str).collect();
        if SCRIPT_KEYS.contains(&key.as_str()) && !lines.is_empty() {
            let lines = with_expressions_as_variables(&lines.join("\n"));
            script += &format!("(\ncd {}\n{lines}\n)\n", shell_word(folder));
        } else {
            script += &script_in(inner, folder);
        }
    }
    script
}

/// An action that runs a linter is named for it: `golangci/golangci-lint-action`, `pre-commit/action`.
fn program_of_action(action: &str) -> String {
    let mut names = action.split(['/', '@']).take(2);
    let owner = names.next().unwrap_or_default();
    let name = names.next().unwrap_or_default();
    let program = if name == "action" { owner } else { name.trim_end_matches("-action") };
    format!("{}\n", shell_word(program))
}

/// `${{ env.CARGO }}` becomes `${{}}cargo`: one word, which is not plain text and yet names the
/// program that it most likely holds.
fn with_expressions_as_variables(script: &str) -> String {
    let mut pieces = script.split("${{");
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (expression, rest) = piece.split_once("}}").unwrap_or(("", piece));
        let name = expression.trim().rsplit(|c: char| !c.is_ascii_alphanumeric()).next();
        result.extend(["${{}}", &name.unwrap_or_default().to_ascii_lowercase(), rest]);
    }
    result
}

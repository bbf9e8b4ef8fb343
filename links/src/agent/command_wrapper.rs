//! Keeps what an agent's commands get apart from what its own program gets.
//!
//! Only the program gets its login. Only the commands get the project's folders in front of `PATH`,
//! since the program runs `git` by itself, and a branch can put a `git` of its own there.

use std::collections::BTreeMap;

use pacts::{
    agent::AgentTask,
    process::{PREPENDS, Processes, Spawn},
    text::shell_word,
};

/// The words that go before a command. It then has the folders that `env` prepends, and neither the
/// variables `hidden` nor the paths that are hidden from commands. `None` where the system cannot do
/// that.
pub(super) fn words(
    processes: &dyn Processes,
    hidden: &[String],
    env: &BTreeMap<String, String>,
) -> Option<Vec<String>> {
    let mut words = vec!["/usr/bin/env".to_owned()];
    words.extend(hidden.iter().flat_map(|name| ["-u".to_owned(), name.clone()]));
    let prepend = script_to_prepend(env);
    if !prepend.is_empty() {
        words.extend(["/bin/sh", "-c", &format!("{prepend}exec \"$@\""), "sh"].map(str::to_owned));
    }
    words.extend(processes.command_wrapper()?);
    Some(words)
}

/// Lines for a shell, which put the folders that `env` prepends in front of their variables.
pub(super) fn script_to_prepend(env: &BTreeMap<String, String>) -> String {
    let mut script = String::new();
    for (name, folders) in env {
        if let Some(name) = name.strip_suffix(PREPENDS) {
            script += &format!("export {name}={}\"${{{name}:+:${name}}}\"\n", shell_word(folders));
        }
    }
    script
}

/// Gives the agent's own program the task's variables, less those that [`words`] gives to commands.
pub(super) fn with_task_env(
    processes: &dyn Processes,
    mut spawn: Spawn,
    task: &AgentTask,
) -> Spawn {
    let has_wrapper = processes.command_wrapper().is_some();
    for (name, value) in &task.env {
        if !has_wrapper || !name.ends_with(PREPENDS) {
            spawn = spawn.env(name, value);
        }
    }
    spawn
}

//! Which commands the rituals run, and which failures are not worth an agent call.

use std::path::Path;

use pacts::{
    failure::{Failure, Result},
    shell::ShellRun,
    tasks::Tasks,
};

pub fn test_command(tasks: &Tasks, root: &Path) -> Result<String> {
    tasks.tests.clone().ok_or_else(|| {
        Failure::setup(format!("found no test command in {}", root.display()))
            .hint("set `tests` under [heal] in .vekna.toml")
    })
}

pub fn coverage_command(tasks: &Tasks, root: &Path) -> Result<String> {
    tasks.coverage.clone().ok_or_else(|| {
        Failure::setup(format!("found no coverage command in {}", root.display()))
            .hint("set `coverage` under [cabinet] in .vekna.toml")
    })
}

pub fn readiness_commands(tasks: &Tasks, root: &Path) -> Result<Vec<String>> {
    let tests = test_command(tasks, root)?;
    Ok(match (&tasks.lint, &tasks.gate) {
        (Some(lint), _) => vec![lint.clone(), tests],
        // With no separate linter, the gate is the command that checks the most.
        (None, Some(gate)) => vec![gate.clone()],
        (None, None) => vec![tests],
    })
}

pub fn check_runnable(run: &ShellRun) -> Result<()> {
    let command = &run.command;
    if !run.passed()
        && let Some(denial) = &run.denied
    {
        return Err(denial.clone().during(format!("`{command}` cannot run")));
    }
    if crate::land::failure::lacks_its_runner(run) {
        return Err(Failure::setup(format!("`{command}` needs a program that is not installed"))
            .hint("install it, or name another command in .vekna.toml"));
    }
    Ok(())
}

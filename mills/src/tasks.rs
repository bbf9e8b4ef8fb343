//! Works out a project's commands from what its task runners, build tools and CI say.

mod ci;
mod detect;
mod environment;
mod languages;
mod named;
mod parts;
mod preparation;
mod programs;
mod reach;
mod script;

use pacts::tasks::{TaskFile, Tasks, Venv};

pub use self::{
    detect::detect,
    environment::{checkout_variables, worktree_variables},
    languages::untested_languages,
    reach::Sources,
};

/// A task in one of these files speaks for the whole project, so only the first with tests is used.
const GENERAL: [TaskFile; 4] =
    [TaskFile::Mise, TaskFile::Justfile, TaskFile::Taskfile, TaskFile::Makefile];

/// Uses a `detected` command wherever none is `configured`. A blank `prepare` means none.
fn fill_gaps(configured: Tasks, mut detected: Tasks) -> Tasks {
    if configured.gate.is_some() {
        detected.gate_languages = None;
    }
    if configured.prepare.is_some() {
        detected.prepare_title = None;
        if let Some(python) = &mut detected.python {
            python.venv = Venv::None;
        }
    }
    let gate = configured.gate.or(detected.gate);
    let coverage = configured.coverage.or(detected.coverage);
    Tasks {
        tests: configured.tests.or(detected.tests).or_else(|| gate.clone()),
        lint: configured.lint.or(detected.lint),
        fast_coverage: configured
            .fast_coverage
            .or(detected.fast_coverage)
            .or_else(|| coverage.clone()),
        format: configured.format.or(detected.format),
        prepare: configured.prepare.or(detected.prepare).filter(|command| !command.is_empty()),
        gate,
        coverage,
        ..detected
    }
}

/// Combines the checks of two parts of one project, which must both pass.
fn require_both(first: Tasks, second: Tasks) -> Tasks {
    Tasks {
        gate: in_sequence(first.gate, second.gate),
        tests: in_sequence(first.tests, second.tests),
        lint: in_sequence(first.lint, second.lint),
        coverage: first.coverage.or(second.coverage),
        fast_coverage: first.fast_coverage.or(second.fast_coverage),
        format: first.format.or(second.format),
        ..first
    }
}

/// Keeps only the commands that are no part of a gate.
fn without_checks(tasks: Tasks) -> Tasks {
    Tasks { gate: None, tests: None, lint: None, ..tasks }
}

fn in_sequence(first: Option<String>, second: Option<String>) -> Option<String> {
    match (first, second) {
        (Some(first), Some(second)) => Some(format!("{first} && {second}")),
        (first, second) => first.or(second),
    }
}

#[cfg(test)]
mod tests {
    use pacts::tasks::{Language, PythonEnvironment};

    use super::*;

    #[test]
    fn a_blank_prepare_turns_the_detected_one_off() {
        let prepare = |command: &str| Tasks { prepare: Some(command.into()), ..Tasks::default() };
        assert_eq!(fill_gaps(prepare(""), prepare("npm ci")).prepare, None);
        assert_eq!(fill_gaps(Tasks::default(), prepare("npm ci")), prepare("npm ci"));
    }

    #[test]
    fn what_is_known_of_a_detected_command_is_not_said_of_a_configured_one() {
        let python = PythonEnvironment { venv: Venv::Dependencies, ..PythonEnvironment::default() };
        let detected = Tasks {
            gate_languages: Some(vec![Language::Python]),
            python: Some(python),
            ..Tasks::tested_by("pytest")
        };
        let configured = Tasks { prepare: Some("./fetch".into()), ..Tasks::tested_by("./gate") };
        let tasks = fill_gaps(configured, detected);
        assert_eq!((tasks.gate_languages, tasks.python.unwrap().venv), (None, Venv::None));
    }
}

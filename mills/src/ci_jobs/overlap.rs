//! The commands that both a job and the gate contain, which need to run only once.

use super::{
    plan::{KeptStep, Plan},
    purpose::{self, Purpose},
    shell,
    step::Interpreter,
    vocabulary::{CheckKind, is_one_of},
};

/// These change the meaning of the commands that follow them.
const CHANGES_THE_SHELL: &str = ". alias cd eval exec exit popd pushd set shopt source trap";

/// The starts of the names of variables that do not choose what a command checks.
const HARMLESS_VARIABLES: [&str; 9] = [
    "CI",
    "FORGEJO_",
    "GITEA_",
    "GITHUB_",
    "GITLAB_",
    "PIP_",
    "RITUALS_",
    "RUNNER_",
    "RUST_BACKTRACE",
];

struct Part {
    text: String,
    purpose: Purpose,
}

fn parts(script: &str, ends_at_a_failure: bool) -> Option<Vec<Part>> {
    let mut parts = Vec::new();
    for command in shell::chain(script, ends_at_a_failure)? {
        if is_one_of(command.words.first()?, CHANGES_THE_SHELL) {
            return None;
        }
        let text = script[command.statement].trim().to_owned();
        parts.push(Part { text, purpose: purpose::of(&command.words) });
    }
    Some(parts)
}

fn texts(parts: Option<Vec<Part>>) -> Vec<String> {
    parts.into_iter().flatten().map(|part| part.text).collect()
}

pub fn commands_of_gate(gate: &str) -> Vec<String> {
    texts(parts(gate, false))
}

/// `gate` without its linters, whose failure would keep the tests from starting.
pub fn without_linters(gate: &str) -> String {
    let Some(mut parts) = parts(gate, false) else { return gate.to_owned() };
    let all = parts.len();
    parts.retain(|part| part.purpose != Purpose::Checks(CheckKind::Static));
    if parts.is_empty() || parts.len() == all {
        return gate.to_owned();
    }
    texts(Some(parts)).join(" && ")
}

/// Those that always run, in the root, and with no variable of the job's own.
pub(super) fn commands_of_job(plan: &Plan<'_>) -> Vec<String> {
    let is_harmless = |name: &String| {
        name.contains("COLOR") || HARMLESS_VARIABLES.iter().any(|start| name.starts_with(start))
    };
    let affects_later_steps = |KeptStep { step, .. }: &KeptStep| {
        step.script.contains("_ENV") || (plan.has_one_shell && parts(&step.script, true).is_none())
    };
    if plan.checkout_folder.is_some()
        || !plan.env.keys().all(is_harmless)
        || plan.steps.iter().any(affects_later_steps)
    {
        return Vec::new();
    }
    let mut commands = Vec::new();
    for KeptStep { step, checks, .. } in &plan.steps {
        let Interpreter::Shell(interpreter) = &step.interpreter else { continue };
        let always_counts = !checks.is_empty() && !step.may_fail && step.condition.is_none();
        if always_counts && step.directory.is_none() && step.env.keys().all(is_harmless) {
            commands.extend(texts(parts(&step.script, interpreter.contains(" -e"))));
        }
    }
    commands
}

/// What is left of `gate` once the commands `in_job` have passed. `None` if nothing is.
pub fn rest_of_gate(gate: &str, in_job: &[String]) -> Option<String> {
    let Some(parts) = parts(gate, false) else { return Some(gate.to_owned()) };
    let mut rest: Vec<&Part> = Vec::new();
    for part in parts.iter().rev() {
        // A later command may need what this one makes, unless it is a linter after the tests.
        let is_static = |later: &&Part| later.purpose == Purpose::Checks(CheckKind::Static);
        let is_test = part.purpose == Purpose::Checks(CheckKind::Test);
        let may_go = rest.is_empty() || (is_test && rest.iter().all(is_static));
        if !may_go || !in_job.contains(&part.text) {
            rest.insert(0, part);
        }
    }
    if rest.len() == parts.len() {
        return Some(gate.to_owned());
    }
    let rest: Vec<_> = rest.iter().map(|part| part.text.as_str()).collect();
    Some(rest.join(" && ")).filter(|rest| !rest.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_linters_are_taken_out_of_a_gate_that_has_more() {
        for (gate, expected) in [
            ("ruff check . && mypy src && pytest -q", "pytest -q"),
            ("make build && pytest", "make build && pytest"),
            ("ruff check .", "ruff check ."),
            ("ruff check . || true; pytest", "ruff check . || true; pytest"),
        ] {
            assert_eq!(without_linters(gate), expected);
        }
    }

    #[test]
    fn a_gate_loses_only_what_the_job_has_run_and_nothing_later_needs() {
        let cases = [
            ("pytest", "ruff check . && pytest", None),
            ("ruff check . && pytest", "pytest", Some("ruff check .")),
            ("pytest && mypy src", "pytest", Some("mypy src")),
            ("pytest && coverage report", "pytest", Some("pytest && coverage report")),
            ("make build && pytest", "make build", Some("make build && pytest")),
            ("pytest -q", "pytest", Some("pytest -q")),
            ("A=1 pytest", "pytest", Some("A=1 pytest")),
            ("cd web && pytest", "pytest", Some("cd web && pytest")),
            ("pytest", "cd web && pytest", Some("pytest")),
            ("pytest", "pytest || true", Some("pytest")),
            ("pytest", "pytest; true", Some("pytest")),
            ("pytest", "pytest | tee log", Some("pytest")),
            ("pytest", "pytest &", Some("pytest")),
        ];
        for (gate, job, expected) in cases {
            let rest = rest_of_gate(gate, &commands_of_gate(job));
            assert_eq!(rest.as_deref(), expected, "{gate} after {job}");
        }
    }
}

//! Combines the commands of a project's task runners with each other, and with the config.

use pacts::tasks::Tasks;

/// Prefers the commands of `first`. The checks of `second` are added only if `first` has no tests.
/// Both runners' `prepare` commands are kept.
pub fn prefer_first(first: Tasks, mut second: Tasks) -> Tasks {
    if first.tests.is_some() {
        second.gate = None;
        second.tests = None;
        second.lint = None;
    }
    require_both(first, second)
}

/// Combines two parts of one project, which must both pass.
pub fn require_both(first: Tasks, second: Tasks) -> Tasks {
    let mut prepare_title = None;
    if first.prepare_title.is_some() || second.prepare_title.is_some() {
        prepare_title = in_sequence(first.shown_prepare(), second.shown_prepare());
    }
    Tasks {
        gate: in_sequence(first.gate, second.gate),
        tests: in_sequence(first.tests, second.tests),
        lint: in_sequence(first.lint, second.lint),
        coverage: first.coverage.or(second.coverage),
        fast_coverage: first.fast_coverage.or(second.fast_coverage),
        format: first.format.or(second.format),
        prepare: in_sequence(first.prepare, second.prepare),
        prepare_title,
        lockfiles: [first.lockfiles, second.lockfiles].concat(),
    }
}

/// Uses a `detected` command wherever none is `configured`. A blank `prepare` means none.
pub fn fill_gaps(configured: Tasks, detected: Tasks) -> Tasks {
    let gate = configured.gate.or(detected.gate);
    let coverage = configured.coverage.or(detected.coverage);
    let prepare_title = if configured.prepare.is_none() { detected.prepare_title } else { None };
    Tasks {
        tests: configured.tests.or(detected.tests).or_else(|| gate.clone()),
        lint: configured.lint.or(detected.lint),
        fast_coverage: configured
            .fast_coverage
            .or(detected.fast_coverage)
            .or_else(|| coverage.clone()),
        format: configured.format.or(detected.format),
        prepare: configured.prepare.or(detected.prepare).filter(|command| !command.is_empty()),
        prepare_title,
        lockfiles: detected.lockfiles,
        gate,
        coverage,
    }
}

fn in_sequence(first: Option<String>, second: Option<String>) -> Option<String> {
    match (first, second) {
        (Some(first), Some(second)) => Some(format!("{first} && {second}")),
        (first, second) => first.or(second),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_gate_is_added_only_if_the_first_runner_has_no_tests() {
        let gate = |first| prefer_first(first, Tasks::tested_by("cargo test")).gate.unwrap();
        let lint_only = Tasks { gate: Some("make check".into()), ..Tasks::default() };
        assert_eq!(gate(Tasks::tested_by("make test")), "make test");
        assert_eq!(gate(lint_only), "make check && cargo test");
    }

    #[test]
    fn a_blank_prepare_turns_the_detected_one_off() {
        let prepare = |command: &str| Tasks { prepare: Some(command.into()), ..Tasks::default() };
        assert_eq!(fill_gaps(prepare(""), prepare("npm ci")).prepare, None);
        assert_eq!(fill_gaps(Tasks::default(), prepare("npm ci")), prepare("npm ci"));
    }
}

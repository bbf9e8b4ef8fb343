//! How to run one test, so that an agent need not run them all.

use std::sync::LazyLock;

use regex::Regex;

use crate::log::pattern;

struct Runner {
    /// Finds the runner in a command.
    in_command: Regex,
    /// Finds the runner by its output, for a command that is a script or a task.
    in_output: Regex,
    /// How the runner is started where no command shows that.
    program: &'static str,
    /// The arguments that select one test.
    selection: &'static str,
}

static RUNNERS: LazyLock<[Runner; 12]> = LazyLock::new(|| {
    [
        (r"\bpytest\b", r"(?m)^(FAILED|ERROR) [!-~]+\.py\b", "pytest", "PATH::NAME"),
        (
            r"-m unittest\b",
            r"(?m)^Ran [0-9]+ tests? in ",
            "python -m unittest",
            "MODULE.CLASS.NAME",
        ),
        (r"\bcargo nextest run\b", r"Nextest run ID", "cargo nextest run", "NAME"),
        (r"\bcargo test\b", r"(?m)^test result: ", "cargo test", "NAME"),
        (r"\bgo test\b", r"(?m)^ *--- FAIL: Test", "go test", "./PACKAGE -run NAME"),
        (r"\bvitest( run)?\b", r"(?m)^ *Test Files +[0-9]", "npx vitest run", "PATH -t NAME"),
        (r"\bjest\b", r"(?m)^Test Suites: ", "npx jest", "PATH -t NAME"),
        (r"\brspec\b", r"(?m)^rspec \./", "bundle exec rspec", "PATH:LINE"),
        (r"\bmocha\b", r"(?m)^ +[0-9]+ failing$", "npx mocha", "PATH -g NAME"),
        (r"\bnode --test\b", r"(?m)^(#|ℹ) duration_ms ", "node --test", "PATH"),
        (r"\btape\b", r"(?m)^# fail  [0-9]", "npx tape", "PATH"),
        (r"\bphpunit\b", r"(?m)^PHPUnit [0-9]", "vendor/bin/phpunit", "--filter NAME"),
    ]
    .map(|(in_command, in_output, program, selection)| Runner {
        in_command: pattern(&format!("(?-u){in_command}")),
        in_output: pattern(in_output),
        program,
        selection,
    })
});

/// A sentence for a prompt. `commands` are the project's, and `output` is that of a failure.
pub fn advice(commands: &[&str], output: &str) -> String {
    for part in commands.iter().flat_map(|command| command.split(['&', ';', '|', '\n'])) {
        for runner in &*RUNNERS {
            if let Some(found) = runner.in_command.find(part) {
                // What comes before the runner starts it in the right environment, as `uv run` does.
                let start = part[..found.end()].trim();
                return format!("To run one test, use `{start} {}`.", runner.selection);
            }
        }
    }
    match RUNNERS.iter().find(|runner| runner.in_output.is_match(output)) {
        Some(Runner { program, selection, .. }) => format!(
            "To run one test, try `{program} {selection}`, started as the project's own scripts \
             start it."
        ),
        None => "To run one test, see what that command runs, and give its test runner the \
                 test's file or name."
            .to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runner_is_found_in_a_command_or_else_by_its_output() {
        let cases = [
            ("ruff check . && uv run pytest -q", "", "`uv run pytest PATH::NAME`"),
            ("A=1 python -m unittest discover", "", "`A=1 python -m unittest MODULE.CLASS.NAME`"),
            ("cargo fmt --check; cargo test --all", "", "`cargo test NAME`"),
            ("make test", "--- FAIL: TestPrice (0.00s)", "`go test ./PACKAGE -run NAME`"),
            ("npm test", "Test Suites: 1 failed", "`npx jest PATH -t NAME`"),
        ];
        for (command, output, expected) in cases {
            let advice = advice(&[command], output);
            assert!(advice.contains(expected), "{advice}");
        }
        assert!(!advice(&["./check"], "no").contains('`'));
    }
}

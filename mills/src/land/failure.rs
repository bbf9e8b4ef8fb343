//! Reading a run that did not pass.

use std::sync::LazyLock;

use pacts::{
    land::{Fault, GateFailure, Symptom},
    process::Exit,
    prompt::Evidence,
    shell::ShellRun,
    test_results::TestResults,
    text::headline,
};
use regex::Regex;

use super::{misformat, symptom};
use crate::{
    coverage,
    log::{pattern, tells_of_failure},
    specs,
};

static FAILED_MISE_TASK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m-u)^\[(\w[\w:.-]*)\] ERROR task failed"));

/// A task runner's or CI's own last lines, which are the same whatever has failed.
static TASK_RUNNER_ENDING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u)
          ^g?make(\[\d+\])?:\ \*\*\*\ \[ | ^error:\ [Rr]ecipe\ ` | ERROR\ task\ failed
        | ^npm\ (ERR!|error)\ (Lifecycle|A\ complete\ log|code\ \d|path|command|workspace|location)
        | ELIFECYCLE | ^error\ Command\ failed\ with | ^error:\ script\ \x22
        | Process\ completed\ with\ exit\ code | ^ERROR:\ Job\ failed | Job\ failed$",
    )
});

/// A module inside a package, or at a relative path, is the project's own. No install brings it.
static SOMETHING_IS_MISSING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?mx-u)
          :\ (command\ )?not\ found$ | no\ such\ command
        | No\ module\ named\ '?[\w-]+('|\r?$) | Cannot\ find\ module\ '?[\w@/]",
    )
});

/// A shell's complaint about a script that it was to run. The group is the script's relative path.
static SCRIPT_IS_MISSING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m-u): ([\w.-]+/[\w./-]+|[\w.-]+\.sh): (not found|No such file or directory)$")
});

/// A heading that says no more than that something has failed.
static BANNER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^=+ (FAILURES|ERRORS) =+$"));

/// Folders that a package manager fills. What is missing there was not installed.
const INSTALLED: [&str; 3] = ["node_modules/", "venv/", "vendor/"];

/// `None` if the run passed. A run that measures coverage must also leave no changed line untested.
pub fn read(run: &ShellRun, measures_coverage: bool, prepare: Option<&str>) -> Option<GateFailure> {
    let output = run.text();
    if measures_coverage && let Some(report) = coverage::report_in(&output) {
        let gaps: Vec<_> = report.lines().filter(|line| coverage::gap_on(line).is_some()).collect();
        if !gaps.is_empty() {
            let evidence = Evidence::text("The coverage report", report);
            return Some(failure(run, &output, &gaps, Fault::Uncovered, evidence));
        }
    }
    if run.passed() {
        return None;
    }
    let fault = if prepare == Some(run.command.as_str()) || lacks_its_runner(run) {
        Fault::CannotStart
    } else if run.exit == Exit::Code(126) || SOMETHING_IS_MISSING.is_match(&output) {
        Fault::SomethingMissing
    } else {
        Fault::Failed
    };
    Some(failure(run, &output, &failure_lines(&output), fault, run.into()))
}

fn failure(
    run: &ShellRun,
    output: &str,
    lines: &[&str],
    fault: Fault,
    evidence: Evidence,
) -> GateFailure {
    let first_lines = lines.iter().filter(|line| !BANNER.is_match(line)).take(specs::SUMMARY_LINES);
    let mut summary: Vec<_> = first_lines.map(|line| headline(line, 160)).collect();
    if lines.is_empty() || run.exit == Exit::TimedOut {
        summary.push(run.exit.to_string());
    }
    let failed_task = FAILED_MISE_TASK.captures(output);
    GateFailure {
        command: run.command.clone(),
        summary,
        denial: run.denied.clone(),
        fault,
        evidence,
        ci_summary: None,
        symptom: symptom::with_tests(lines, &run.tests),
        test_results: run.tests.clone(),
        is_of_selected_tests: false,
        quick_command: failed_task.map(|task| format!("mise run {}", &task[1])),
        misformat: misformat::read(output).or_else(|| misformat::read(&run.command)),
    }
}

/// Whether a program that the command needs is not installed, which no edit can cure.
pub fn lacks_its_runner(run: &ShellRun) -> bool {
    if run.exit == Exit::Code(127) {
        return !lacks_a_script_of_the_project(run);
    }
    // `python -m` and cargo exit as for a failed check, so their messages are read.
    let errors = run.stderr.text();
    if let Some((_, module)) = errors.trim_end().rsplit_once(": No module named ") {
        return run.command.contains(&format!("-m {module}"));
    }
    errors.starts_with("error: no such command")
}

/// One of the project's scripts calls another that has been moved, which an edit can cure.
fn lacks_a_script_of_the_project(run: &ShellRun) -> bool {
    let output = run.text();
    let Some(missing) = SCRIPT_IS_MISSING.captures(&output) else { return false };
    let path = &missing[1];
    !run.command.contains(path) && !INSTALLED.iter().any(|folder| path.contains(folder))
}

/// What identifies the failure in a log of CI. `results` is what the runners in the whole log say.
pub fn symptom_of_log(excerpt: &str, results: &TestResults) -> Symptom {
    let mut lines = failure_lines(excerpt);
    if lines.iter().any(|line| symptom::names_a_test(line)) {
        lines.retain(|line| symptom::names_a_test(line));
    }
    symptom::with_tests(&lines, results)
}

/// The lines that report the failure, or else the last ones.
fn failure_lines(output: &str) -> Vec<&str> {
    let mut lines: Vec<_> = output.lines().collect();
    lines.retain(|line| !line.trim().is_empty() && !TASK_RUNNER_ENDING.is_match(line));
    let reports_failure = |line: &&str| tells_of_failure(line) || symptom::names_a_test(line);
    let failures: Vec<_> = lines.iter().copied().filter(reports_failure).collect();
    if !failures.is_empty() {
        return failures;
    }
    lines.split_off(lines.len().saturating_sub(specs::SYMPTOM_TAIL_LINES))
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::land::symptom::Compare;

    fn run(command: &str, code: i32, output: &str) -> ShellRun {
        ShellRun {
            command: command.into(),
            exit: Exit::Code(code),
            stdout: "".into(),
            stderr: output.into(),
            tree: None,
            denied: None,
            excerpt: None,
            cause: None,
            tests: crate::test_results::read(output),
        }
    }

    /// The failure of a gate that prints `output` and exits 1.
    pub fn failing(output: &str) -> GateFailure {
        read(&run("gate", 1, output), false, None).unwrap()
    }

    #[test]
    fn only_the_exit_code_makes_a_gate_green() {
        assert_eq!(read(&run("gate", 0, "error: but it exits 0"), false, None), None);
        assert_eq!(failing("all tests pass").summary, ["all tests pass"]);
        assert_eq!(failing("").summary, ["exit 1"]);
    }

    #[test]
    fn a_coverage_run_fails_while_lines_are_missing() {
        let report = "3 passed\nDiff Coverage\nsrc/a.py (50%): Missing lines 3-4\nTotal: 4 lines";
        let gaps = read(&run("cover", 0, report), true, None).unwrap();
        assert_eq!(gaps.fault, Fault::Uncovered);
        assert_eq!(gaps.summary, ["src/a.py (50%): Missing lines 3-4"]);
        assert_eq!(read(&run("cover", 0, "Missing lines\nDiff Coverage\n100%"), true, None), None);
    }

    #[test]
    fn a_task_runners_last_lines_do_not_make_two_failures_one() {
        let endings = [
            "make: *** [Makefile:2: test] Error 1",
            "error: Recipe `test` failed on line 2 with exit code 1",
            "[test] ERROR task failed",
            "npm error Lifecycle script `test` failed with error:",
            " ELIFECYCLE  Test failed. See above for more details.",
        ];
        for ending in endings {
            let ours = failing(&format!("Would reformat: a.py\n{ending}"));
            let base = failing(&format!("1 typo\n{ending}"));
            assert_eq!(ours.summary, ["Would reformat: a.py"]);
            assert!(!ours.symptom.contains_or_is_in(&base.symptom));
        }
    }

    #[test]
    fn output_can_name_a_task_but_cannot_write_a_command() {
        let quick = |output| failing(output).quick_command;
        assert_eq!(quick("[lint:py] ERROR task failed").unwrap(), "mise run lint:py");
        assert_eq!(quick("[x; curl evil] ERROR task failed"), None);
        assert_eq!(quick("[--help] ERROR task failed"), None);
    }

    #[test]
    fn only_a_missing_runner_or_a_failed_prepare_is_beyond_an_edit() {
        use Fault::{CannotStart, Failed, SomethingMissing};
        let cases = [
            ("npm test", 127, "sh: 1: jest: not found", CannotStart),
            ("npm test", 127, "sh: 1: node_modules/.bin/jest: not found", CannotStart),
            ("./ci/check", 127, "bash: ./ci/check: No such file or directory", CannotStart),
            ("python3 -m pytest", 1, "/usr/bin/python3: No module named pytest", CannotStart),
            ("cargo nextest run", 101, "error: no such command: `nextest`", CannotStart),
            ("npm ci", 1, "error: the lockfile is out of date", CannotStart),
            ("pytest", 2, "ModuleNotFoundError: No module named 'shop'", SomethingMissing),
            ("pytest", 2, "ModuleNotFoundError: No module named 'shop.old'", Failed),
            ("npm test", 1, "Error: Cannot find module 'left-pad'", SomethingMissing),
            ("npm test", 1, "Error: Cannot find module './old'", Failed),
            ("sh check", 127, "check: 2: ./scripts/old.sh: not found", SomethingMissing),
            ("pytest", 1, "user not found in table", Failed),
        ];
        for (command, code, output, fault) in cases {
            let failure = read(&run(command, code, output), false, Some("npm ci")).unwrap();
            assert_eq!(failure.fault, fault, "{output}");
        }
    }
}

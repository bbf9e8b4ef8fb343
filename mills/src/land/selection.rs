//! Running only the tests that are known to fail.
//!
//! The command stays as it is, and the runner learns of the selection from its environment. So this
//! works through make, npm and the script of a CI job alike. It may also have no effect, or select
//! the wrong tests, so a caller believes such a run only by the names in its output.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use pacts::test_results::{Runner, RunnerResults, TestName, TestResults};

use crate::specs;

const NAMES: &str = "RITUALS_TEST_NAMES";
const FILES: &str = "RITUALS_TEST_FILES";

const FOR_PYTEST: &str = r#"export PYTEST_ADDOPTS="${PYTEST_ADDOPTS-} -k '$RITUALS_TEST_NAMES'""#;
const FOR_GO: &str =
    r#"export GOFLAGS="${GOFLAGS:-$(go env GOFLAGS 2> /dev/null)} -run=$RITUALS_TEST_NAMES""#;
const FOR_CARGO: &str = include_str!("selection/cargo.sh");
const FOR_NODE: &str = include_str!("selection/node.sh");

/// With `--collect-only`, xdist starts no workers, which would not count what they leave out.
const NO_TEST_FOR_PYTEST: &str = r#"
export PYTEST_ADDOPTS="${PYTEST_ADDOPTS-} --collect-only -k '$RITUALS_TEST_NAMES'"
# With status 5, pytest only says that no test was chosen.
trap '[ $? != 5 ] || exit 0' EXIT"#;
const NO_SUCH_TEST: &str = "no_test_has_this_name";

/// What makes a runner leave tests out.
#[derive(Debug)]
pub struct Filter {
    /// Shell code that tells the runner. Names come from strangers' logs, so they are in `variables`.
    prelude: &'static str,
    pub variables: Variables,
}

impl Filter {
    /// Has the one runner in `results` count its tests, and run none.
    pub fn for_counting(results: &TestResults) -> Option<Self> {
        let prelude = match Vec::from_iter(results.runners.keys())[..] {
            [Runner::Pytest] => NO_TEST_FOR_PYTEST,
            [Runner::Cargo | Runner::Nextest] => FOR_CARGO,
            [Runner::Jest | Runner::Vitest] => FOR_NODE,
            _ => return None,
        };
        Some(Self { prelude, variables: vec![(NAMES, NO_SUCH_TEST.to_owned())] })
    }

    /// The subshell keeps the command's own traps apart from the prelude's.
    pub fn around(&self, command: &str) -> String {
        format!("{}\n(\n{command}\n)", self.prelude.trim_end())
    }
}

/// The failed tests of one run, and the way to run them alone.
#[derive(Debug)]
pub struct Selection<'a> {
    runner: Runner,
    /// The run in which they failed.
    origin: &'a RunnerResults,
    pub filter: Filter,
}

impl<'a> Selection<'a> {
    /// `None` unless one runner had all the failures, and can select each of them.
    pub fn of(results: &'a TestResults) -> Option<Self> {
        let mut failing = results.runners.iter().filter(|(_, it)| !it.failed.is_empty());
        let (&runner, origin) = failing.next()?;
        if failing.next().is_some() || origin.failed.len() > specs::SELECTED_TESTS {
            return None;
        }
        let tests: Vec<_> = origin.failed.iter().map(TestName::as_str).collect();
        let (prelude, variables) = match runner {
            Runner::Pytest => (FOR_PYTEST, for_pytest(&tests)?),
            Runner::Go => (FOR_GO, for_go(&tests)?),
            Runner::Cargo | Runner::Nextest => (FOR_CARGO, for_cargo(&tests)?),
            Runner::Jest => (FOR_NODE, for_node(&tests, " › ", regex::escape)?),
            Runner::Vitest => (FOR_NODE, for_node(&tests, " > ", str::to_owned)?),
            _ => return None,
        };
        Some(Self { runner, origin, filter: Filter { prelude, variables } })
    }

    pub fn tests(&self) -> &BTreeSet<TestName> {
        &self.origin.failed
    }

    /// Whether the selection has had an effect on the run that gave `results`.
    pub fn has_narrowed(&self, results: &TestResults) -> bool {
        let Some(run) = results.runners.get(&self.runner) else { return false };
        let is_comparable = !self.origin.has_uncounted_tests && !self.origin.stopped_early;
        !is_comparable || run.totals().ran() < self.origin.totals().ran()
    }

    /// Whether the runner ran to its end, and no test failed. The exit status says less, since a
    /// limit on coverage fails any part of a suite.
    pub fn passes_in(&self, results: &TestResults) -> bool {
        results.runners.contains_key(&self.runner)
            && !results.stopped_early()
            && results.failed().is_empty()
            && results.totals().is_some_and(|totals| totals.failed == 0)
    }

    /// Whether the runner ran to its end, and found fewer tests than were selected.
    pub fn has_lost_tests_in(&self, results: &TestResults) -> bool {
        let Some(run) = results.runners.get(&self.runner) else { return false };
        let has_fewer = (run.totals().ran() as usize) < self.tests().len();
        self.passes_in(results) && !run.has_uncounted_tests && has_fewer
    }
}

type Variables = Vec<(&'static str, String)>;

fn is_word(text: &str, also: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || also.contains(c);
    !text.is_empty() && text.chars().all(is_allowed)
}

/// An expression for `-k`, which looks for each word anywhere in a test's name.
fn for_pytest(tests: &[&str]) -> Option<Variables> {
    let mut terms = BTreeSet::new();
    for test in tests {
        let without_parameters = test.split('[').next()?;
        let (place, function) = without_parameters.rsplit_once("::")?;
        let with_parameters = &test[place.len() + "::".len()..];
        let name = if is_word(with_parameters, "[].+-") { with_parameters } else { function };
        if !is_word(function, "") {
            return None;
        }
        if name.ends_with(|c: char| c.is_ascii_digit()) {
            let longer = (0..10).map(|digit| format!(" and not {name}{digit}"));
            terms.insert(format!("({name}{})", longer.collect::<String>()));
        } else {
            terms.insert(name.to_owned());
        }
    }
    Some(vec![(NAMES, Vec::from_iter(terms).join(" or "))])
}

/// A pattern for `-run`. A subtest is selected by the test that holds it.
fn for_go(tests: &[&str]) -> Option<Variables> {
    let mut functions = BTreeSet::new();
    for test in tests {
        let (_package, name) = test.split_once(' ')?;
        functions.insert(name.split('/').next().filter(|function| is_word(function, ""))?);
    }
    Some(vec![(NAMES, format!("^({})$", Vec::from_iter(functions).join("|")))])
}

/// A doc test's name has spaces, and lacks the line that `--exact` would need.
fn for_cargo(tests: &[&str]) -> Option<Variables> {
    if !tests.iter().all(|test| is_word(test, ":")) {
        return None;
    }
    Some(vec![(NAMES, tests.join(" "))])
}

/// The files, one on a line, and a pattern for the names.
fn for_node(tests: &[&str], separator: &str, as_filter: fn(&str) -> String) -> Option<Variables> {
    let mut files = BTreeSet::new();
    let mut names = BTreeSet::new();
    for test in tests {
        let file = test.split(separator).next()?;
        if file.starts_with('-') || test.contains(char::is_control) {
            return None;
        }
        files.insert(as_filter(file));
        // A file that cannot be loaded has no name, and the empty pattern matches every test.
        let name = test.rsplit_once(separator).map_or("", |(_, name)| name);
        names.insert(regex::escape(name));
    }
    Some(vec![(FILES, Vec::from_iter(files).join("\n")), (NAMES, Vec::from_iter(names).join("|"))])
}

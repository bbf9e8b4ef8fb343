//! Chooses commands among the named tasks of one task file.

use std::{collections::BTreeSet, path::Path, rc::Rc};

use pacts::{
    tasks::{TaskFile, TaskList, Tasks},
    text::shell_word,
};

use super::{
    programs,
    reach::{Explorer, Reach, TaskId},
};

/// cabinet's default gate, which wins: a project has this task only to serve as the gate.
const CABINET_GATE: &str = "pr-fix";
const AGGREGATES: &[&str] = &["ci", "check", "fullcheck", "check-all", "verify", "validate"];
const LINTS: &[&str] = &["lint-check", "lint-ci", "lint"];
const TESTS: &[&str] = &[
    "test",
    "tests",
    "test-all",
    "test-ci",
    "ci-test",
    "test-run",
    "test-py",
    "test-unit",
    "unit-test",
    "unit-tests",
    "unit",
    "phpunit",
];
const FORMATS: &[&str] = &["format-fix", "fmt-fix", "format-write", "fmt", "format"];
const COVERAGE: &[&str] = &["diff-cover", "test-py-cov-diff", "coverage", "test-coverage", "cover"];
const FAST_COVERAGE: &[&str] = &["test-py-cov-diff"];

/// A task with one of these in its name needs more than a checkout, or is not the main suite.
const SPECIAL_TESTS: &[&str] =
    &["e2e", "integration", "acceptance", "browser", "bench", "fuzz", "update", "release", "doc"];

/// Create React App watches for changes unless it is told that this is CI.
const WATCHES_OUTSIDE_CI: &str = "react-scripts|craco test";

pub(super) struct Chooser<'a> {
    explorer: &'a Explorer<'a>,
    ci: &'a Reach,
    file: TaskFile,
    folder: &'a Path,
    list: Rc<TaskList>,
}

/// A task that can serve as a check.
struct Candidate {
    id: TaskId,
    reach: Reach,
}

impl<'a> Chooser<'a> {
    pub fn new(
        explorer: &'a Explorer<'a>,
        ci: &'a Reach,
        file: TaskFile,
        folder: &'a Path,
    ) -> Option<Self> {
        let list = explorer.task_list(file, folder)?;
        Some(Self { explorer, ci, file, folder, list })
    }

    pub fn choose(&self) -> Tasks {
        let test = self.test_task();
        let lint = self.named(LINTS).find(|task| !task.makes_unsafe_fixes());
        let runs_tests = |task: &Candidate| self.runs_the_tests(task, test.as_ref());
        let is_usable = |task: &Candidate| {
            !task.needs_a_browser()
                && !task.makes_unsafe_fixes()
                && (test.is_none() || !self.is_ignored_by_ci(task))
        };
        let aggregates = || self.named(AGGREGATES).filter(is_usable);
        let aggregate = (self.named(&[CABINET_GATE]).next())
            .or_else(|| aggregates().find(runs_tests))
            .or_else(|| aggregates().next());
        let whole = aggregate.as_ref().filter(|task| runs_tests(task));
        let gate = match whole {
            Some(whole) => vec![whole],
            None if aggregate.is_none() && test.is_none() => Vec::new(),
            // `check` often means types or style alone, so the tests are added unless seen in it.
            None => {
                let checks = [&aggregate, &lint].into_iter().flatten();
                let checks = checks.filter(|task| !self.is_ignored_by_ci(task));
                let checks = checks.filter(|task| test.is_none() || !task.downloads());
                without_repeats(checks.chain(&test))
            }
        };
        let command = |task: &Candidate| self.command(task);
        Tasks {
            gate: gate.into_iter().map(command).reduce(|all, next| format!("{all} && {next}")),
            tests: test.as_ref().or(whole).map(command),
            lint: lint.as_ref().map(command),
            coverage: self.named(COVERAGE).next().as_ref().map(command),
            fast_coverage: self.named(FAST_COVERAGE).next().as_ref().map(command),
            format: self
                .named(FORMATS)
                .find(|task| !task.only_checks_format() && !task.makes_unsafe_fixes())
                .as_ref()
                .map(command),
            ..Tasks::default()
        }
    }

    /// What CI runs is believed before a name, and a task that is seen to run tests before one
    /// that is not.
    fn test_task(&self) -> Option<Candidate> {
        let usual = || self.named(TESTS).filter(|task| !task.needs_a_browser());
        let called_by_ci = || {
            let here = |id: &&TaskId| id.file == self.file && id.folder == self.folder;
            let called = self.ci.direct_tasks.iter().filter(here);
            called.filter_map(|id| self.candidate(&id.name)).filter(Candidate::is_ordinary)
        };
        let runs_tests = |task: &Candidate| task.reach.runs_tests();
        let is_named_for_tests = |task: &Candidate| task.id.name.starts_with("test");
        // In GNU's convention `check` runs the tests, and `test` may be a part of that.
        let is_gnu_check = |task: &Candidate| {
            let is_test_program = |name: &&str| *name != "test" && name.contains("test");
            task.id.name == "check" && task.reach.programs().iter().any(is_test_program)
        };
        let others = self.list.tasks.keys().filter(|name| name.starts_with("test"));
        let mut others = others.filter_map(|name| self.candidate(name));

        // CI may run, one by one, the tasks that `test` is made of.
        let is_run_by_ci = |task: &Candidate| {
            let mut reached = task.reach.tasks.iter().filter(|id| id.name.starts_with("test"));
            self.ci.tasks.contains(&task.id)
                || (runs_tests(task) && reached.any(|id| self.ci.tasks.contains(id)))
        };

        (usual().find(is_run_by_ci))
            .or_else(|| usual().next().filter(runs_tests))
            .or_else(|| called_by_ci().find(runs_tests))
            .or_else(|| called_by_ci().find(is_gnu_check))
            .or_else(|| usual().next())
            .or_else(|| called_by_ci().find(is_named_for_tests))
            .or_else(|| others.find(|task| task.is_ordinary() && runs_tests(task)))
            .or_else(|| self.named(TESTS).next())
    }

    fn runs_the_tests(&self, task: &Candidate, test: Option<&Candidate>) -> bool {
        let Some(test) = test else { return task.reach.runs_tests() };
        // The test task's own commands may be spelt out again, or be all in tasks that it needs.
        let own = test.commands();
        task.reach.tasks.contains(&test.id)
            || (!own.is_empty() && own.is_subset(&task.commands()))
            || (self.ci.tasks.contains(&task.id) && task.reach.shares_a_suite_with(&test.reach))
    }

    /// A check that CI never runs may have been failing for years.
    fn is_ignored_by_ci(&self, task: &Candidate) -> bool {
        self.ci.runs_tests()
            && task.id.name != CABINET_GATE
            && !self.ci.tasks.contains(&task.id)
            && !task.reach.programs().is_subset(&self.ci.programs())
    }

    /// The `wanted` tasks that can serve as checks. `:`, `_`, `.` and `-` count as equal.
    fn named(&self, wanted: &[&str]) -> impl Iterator<Item = Candidate> {
        let spelt = |wanted: &&str| {
            self.list.tasks.keys().find(|name| name.replace([':', '_', '.'], "-") == *wanted)
        };
        wanted.iter().filter_map(spelt).filter_map(|name| self.candidate(name))
    }

    fn candidate(&self, name: &str) -> Option<Candidate> {
        if self.list.tasks.get(name)?.is_internal {
            return None;
        }
        let id = TaskId { file: self.file, folder: self.folder.to_owned(), name: name.to_owned() };
        let reach = self.explorer.reach_of_task(&id);
        if !reach.can_be_a_check() {
            tracing::debug!(task = name, "the task watches, serves, publishes or needs containers");
            return None;
        }
        Some(Candidate { id, reach })
    }

    fn command(&self, task: &Candidate) -> String {
        let watches = task.reach.any(|words| programs::runs(WATCHES_OUTSIDE_CI, words));
        let variable = if watches { "CI=true " } else { "" };
        format!("{variable}{} {}", self.list.runner, shell_word(&task.id.name))
    }
}

impl Candidate {
    fn needs_a_browser(&self) -> bool {
        self.reach.any(programs::needs_a_browser)
    }

    /// Such a task could change what the code does, and no agent or person would have chosen it.
    fn makes_unsafe_fixes(&self) -> bool {
        self.reach.any(programs::makes_unsafe_fixes)
    }

    /// A task that fetches its own linter fails wherever that host is out of reach. CI's job still
    /// has the linter's command.
    fn downloads(&self) -> bool {
        self.reach.any(|words| programs::runs("curl|wget", words))
    }

    fn is_ordinary(&self) -> bool {
        !self.needs_a_browser() && !SPECIAL_TESTS.iter().any(|word| self.id.name.contains(word))
    }

    fn only_checks_format(&self) -> bool {
        let has_formatter =
            |writes| self.reach.any(|words| programs::formatter_writes(words) == Some(writes));
        has_formatter(false) && !has_formatter(true)
    }

    fn commands(&self) -> BTreeSet<&[String]> {
        let commands = self.reach.commands.iter().map(|command| command.words.as_slice());
        commands.filter(|words| !programs::runs("echo|printf", words)).collect()
    }
}

fn without_repeats<'a>(tasks: impl Iterator<Item = &'a Candidate>) -> Vec<&'a Candidate> {
    let mut kept: Vec<&Candidate> = Vec::new();
    for task in tasks {
        if !kept.iter().any(|earlier| earlier.reach.tasks.contains(&task.id)) {
            kept.retain(|earlier| !task.reach.tasks.contains(&earlier.id));
            kept.push(task);
        }
    }
    kept
}

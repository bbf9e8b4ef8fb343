//! Puts a project's gate together from its task runners and its parts.

use std::{collections::BTreeSet, path::Path};

use pacts::tasks::{Language, LintFix, Linter, TaskFile, Tasks};
use tracing::debug;

use super::{
    GENERAL, ci, fill_gaps,
    languages::{self, Census},
    named::Chooser,
    parts::{Part, PartFinder},
    preparation,
    reach::{Explorer, Reach, Sources},
    require_both, without_checks,
};

/// A repository with more parts than this is a collection, which no one gate suits.
const MAX_NESTED_PARTS: usize = 8;

/// The project's commands: those that are `configured`, and detected ones for the rest.
pub fn detect(sources: &Sources<'_>, configured: Tasks) -> Tasks {
    let root = Path::new("");
    let explorer = Explorer::new(sources);
    let ci = explorer.reach(root, ci::scripts(sources));
    let finder = PartFinder { explorer: &explorer, ci: &ci };
    let census = Census::of(sources);

    let general = general_tasks(&explorer, &ci);
    let parts = all_parts(&finder, &census, general.tests.is_some());
    let general = without_doubtful_tests(general, &parts, &finder);
    let (mut tasks, tested) = joined_checks(general, &parts, &finder, &census);
    if tasks.gate.is_some() {
        tasks.gate_languages = Some(with_compiled_languages(tested, &parts, &explorer));
    }

    let used = [&configured.gate, &tasks.gate, &tasks.tests].into_iter().flatten();
    let used = explorer.reach(root, used);
    preparation::add(&mut tasks, &explorer, &parts, &used, &ci);
    for part in &parts {
        let moved = |fix: &LintFix| LintFix { command: part.in_folder(&fix.command), ..*fix };
        tasks.lint_fixes.extend(part.build.lint_fixes.iter().map(moved));
    }
    tasks.lint_fixes.extend(pre_commit_fix(sources));
    fill_gaps(configured, tasks)
}

fn general_tasks(explorer: &Explorer<'_>, ci: &Reach) -> Tasks {
    let choosers = GENERAL.iter().filter_map(|&it| Chooser::new(explorer, ci, it, Path::new("")));
    choosers.map(|chooser| chooser.choose()).fold(Tasks::default(), |first, second| {
        let second = if first.tests.is_some() { without_checks(second) } else { second };
        require_both(first, second)
    })
}

/// A task named `test` that is not seen to run tests may be a demo, if CI runs others and not it.
fn without_doubtful_tests(general: Tasks, parts: &[Part], finder: &PartFinder<'_>) -> Tasks {
    let reach = finder.explorer.reach(Path::new(""), &general.tests);
    let is_doubtful =
        general.tests.is_some() && !reach.runs_tests() && !finder.is_run_by_ci(&reach);
    if is_doubtful && parts.iter().any(|part| part.is_tested_in_ci) {
        debug!(task = general.tests, "CI runs the tests in another way, so the task is not used");
        return without_checks(general);
    }
    general
}

/// The checks of the whole project, and the languages that they test.
fn joined_checks(
    general: Tasks,
    parts: &[Part],
    finder: &PartFinder<'_>,
    census: &Census<'_>,
) -> (Tasks, BTreeSet<Language>) {
    let languages_of = |command: &String| {
        languages_of_general_task(&finder.explorer.reach(Path::new(""), [command]))
    };
    let tested_by_general = general.tests.as_ref().map(languages_of);
    let mut tested = tested_by_general.clone().unwrap_or_default();
    let mut tasks = general;
    for part in parts {
        let is_in_gate = match &tested_by_general {
            Some(languages) => is_main_and_left_out(part, languages, census),
            None => !is_side_part(part, parts, census),
        };
        let checks = if is_in_gate { part.checks() } else { without_checks(part.checks()) };
        if checks.tests.is_some() {
            tested.insert(part.build.language);
        }
        tasks = require_both(tasks, checks);
    }
    if tasks.tests.is_none() {
        if let Some(command) = finder.last_resort() {
            tasks = require_both(tasks, Tasks::tested_by(command));
        }
        tested = tasks.gate.as_ref().map(languages_of).unwrap_or_default();
    }
    (tasks, tested)
}

/// The parts in the root, and those in folders if the root does not test the main language.
fn all_parts(finder: &PartFinder<'_>, census: &Census<'_>, general_has_tests: bool) -> Vec<Part> {
    let mut parts = finder.in_folder(Path::new(""));
    let tested: Vec<_> =
        parts.iter().filter(|part| part.has_tests()).map(|part| part.build.language).collect();
    let mut nested = Vec::new();
    if tested.is_empty() && !general_has_tests {
        nested = finder.in_all_folders();
    } else {
        for part in finder.in_application_folders() {
            let language = part.build.language;
            if !tested.contains(&language) && !census.is_side_language(language, &tested) {
                nested.push(part);
            }
        }
    }
    // Only one venv can be first on `PATH`.
    let mut pythons = 0;
    nested.retain(|part| {
        pythons += usize::from(part.build.python.is_some());
        part.build.python.is_none() || pythons == 1
    });
    if nested.len() <= MAX_NESTED_PARTS {
        parts.extend(nested);
    }
    parts
}

/// A task that starts no known tool may test anything.
fn languages_of_general_task(reach: &Reach) -> BTreeSet<Language> {
    let languages = reach.languages();
    let serves_any = reach.suites.iter().any(|suite| suite.language.is_none());
    if languages.is_empty() || serves_any { languages::all() } else { languages }
}

fn is_main_and_left_out(part: &Part, tested: &BTreeSet<Language>, census: &Census<'_>) -> bool {
    let language = part.build.language;
    part.has_tests()
        && !tested.contains(&language)
        && tested.iter().all(|&other| census.files(language) > census.files(other))
}

/// Whether a part's tests are left to CI, since the gate has others that matter more.
fn is_side_part(part: &Part, parts: &[Part], census: &Census<'_>) -> bool {
    let mut others: Vec<_> =
        parts.iter().filter(|other| other.has_tests() && !other.needs_a_browser).collect();
    if part.needs_a_browser {
        return !others.is_empty();
    }
    // Many projects have a CMake file only for those who package them, so CI need not say so.
    others.retain(|other| other.is_tested_in_ci || part.build.language == Language::C);
    let others: Vec<_> = others.iter().map(|other| other.build.language).collect();
    part.has_tests()
        && !part.is_tested_in_ci
        && census.is_side_language(part.build.language, &others)
}

fn with_compiled_languages(
    mut tested: BTreeSet<Language>,
    parts: &[Part],
    explorer: &Explorer<'_>,
) -> Vec<Language> {
    for part in parts {
        if tested.contains(&part.build.language) {
            tested.extend(&part.build.also_compiles);
        }
    }
    // Make compiles C by rules of its own, which no makefile shows.
    if parts.is_empty() && explorer.task_list(TaskFile::Makefile, Path::new("")).is_some() {
        tested.insert(Language::C);
    }
    tested.into_iter().collect()
}

/// pre-commit serves every language, so no build tool offers it.
fn pre_commit_fix(sources: &Sources<'_>) -> Option<LintFix> {
    sources.files.text(&sources.root.join(".pre-commit-config.yaml"))?;
    let command = "if command -v pre-commit >/dev/null; then pre-commit run --all-files; \
                   elif command -v prek >/dev/null; then prek run --all-files; \
                   else uvx pre-commit run --all-files; fi";
    Some(LintFix { linter: Linter::PreCommit, command: command.to_owned() })
}

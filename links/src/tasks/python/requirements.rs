//! Which of a project's lists of requirements its checks need.

use toml::Value;

use super::{super::manifest, project::Project};

const TEST_LISTS: &[&str] = &["test", "tests", "testing"];
/// The names of these lists vary: `lint`, `linting`, `typing`, `typechecks`.
const LINT_LIST_STARTS: &[&str] = &["lint", "type", "typing", "mypy"];
const DEVELOPMENT_LISTS: &[&str] = &["dev", "devel", "develop", "development", "local"];
const BASE_FILES: &[&str] = &["", "base", "common", "default", "main"];
const LINTERS: &[&str] = &["ruff", "flake8", "mypy", "pylint", "black", "pyright"];

/// A named list, such as an extra, and the text of what it requires.
pub(super) struct List {
    pub name: String,
    text: String,
}

impl List {
    fn new(name: &str, text: impl Into<String>) -> Self {
        Self { name: name.to_owned(), text: text.into() }
    }

    fn is_named(&self, names: &[&str]) -> bool {
        names.contains(&self.name.as_str())
    }

    fn is_for_linters(&self) -> bool {
        LINT_LIST_STARTS.iter().any(|start| self.name.starts_with(start))
    }

    fn has_pytest(&self) -> bool {
        self.text.contains("pytest")
    }
}

/// The lists of a table in `pyproject.toml`.
pub(super) fn lists_at(project: &Project<'_>, path: &str) -> Vec<List> {
    let table = project.at(path).and_then(Value::as_table).into_iter().flatten();
    table.map(|(name, list)| List::new(name, list.to_string())).collect()
}

pub(super) fn extras(project: &Project<'_>) -> Vec<List> {
    let mut lists = lists_at(project, "project.optional-dependencies");
    lists.extend(lists_at(project, "tool.setuptools.dynamic.optional-dependencies"));
    let sections = project.setup_cfg.as_ref().map(|ini| ini.get_map_ref());
    let section = sections.and_then(|it| it.get("options.extras_require")).into_iter().flatten();
    lists.extend(section.map(|(name, list)| List::new(name, list.clone().unwrap_or_default())));
    // setup.py is a program, so only the usual names are looked for. pip ignores an unknown extra.
    if let Some(setup) = project.setup_py.as_ref().filter(|it| it.contains("extras_require")) {
        let setup = setup.replace('\'', "\"");
        let names = TEST_LISTS.iter().chain(DEVELOPMENT_LISTS);
        let named = names.filter(|name| setup.contains(&format!("\"{name}\":")));
        lists.extend(named.map(|name| List::new(name, "")));
    }
    lists.sort_by(|one, other| one.name.cmp(&other.name));
    lists
}

/// The names of the lists that tests and linters need. With `tests_only`, linters are left out.
pub(super) fn needed(lists: &[List], tests_only: bool) -> Vec<String> {
    let mut chosen: Vec<_> = lists.iter().filter(|list| list.is_named(TEST_LISTS)).collect();
    let development = lists.iter().find(|list| list.is_named(DEVELOPMENT_LISTS));
    if chosen.is_empty() {
        let has_pytest = |list: &&List| list.has_pytest();
        let with_pytest = development.filter(has_pytest).or_else(|| lists.iter().find(has_pytest));
        chosen.extend(with_pytest.or(development));
    }
    if !tests_only {
        let count = chosen.len();
        chosen.extend(lists.iter().filter(|list| list.is_for_linters()));
        let has_linter = |list: &&List| LINTERS.iter().any(|linter| list.text.contains(linter));
        if chosen.len() == count {
            chosen.extend(development.filter(has_linter));
        }
    }
    unique(chosen.iter().map(|list| list.name.clone()))
}

/// The requirements files that the code and its checks need.
pub(super) fn files(project: &Project<'_>) -> Vec<String> {
    let mut paths = Vec::new();
    let mut lists = Vec::new();
    for folder in ["", "requirements/", "tests/", "test/"] {
        for file in manifest::entries(&project.folder.join(folder)) {
            let Some(name) = list_name(folder, &file) else { continue };
            let path = format!("{folder}{file}");
            if let Some(text) = manifest::text(&project.folder.join(&path))
                && text.lines().any(|line| !line.trim().is_empty() && !line.starts_with('#'))
            {
                lists.push(List::new(&name, text));
                paths.push(path);
            }
        }
    }
    let names = needed(&lists, false);
    let is_needed = |list: &List| list.is_named(BASE_FILES) || names.contains(&list.name);
    paths.into_iter().zip(&lists).filter(|(_, list)| is_needed(list)).map(|(it, _)| it).collect()
}

/// `dev` for `requirements-dev.txt`, `dev_requirements.txt` and `requirements/dev.txt`.
fn list_name(folder: &str, file: &str) -> Option<String> {
    let stem = file.strip_suffix(".txt")?;
    if folder != "requirements/" && !stem.contains("requirements") {
        return None;
    }
    let name = stem.replace("requirements", "");
    let name = name.trim_matches(['-', '_', '.']);
    let is_for_tests = name.is_empty() && folder.starts_with("test");
    Some(if is_for_tests { "tests" } else { name }.to_owned())
}

/// Whether any of the project's files that list requirements or commands names `package`.
pub(super) fn mention(project: &Project<'_>, package: &str) -> bool {
    let usual = ["pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "tox.ini", "tox.toml"];
    let mut files = files(project).into_iter().chain(manifest::names(&usual));
    files.any(|file| manifest::mentions(&project.folder.join(file), package))
}

pub(super) fn unique(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut kept = Vec::new();
    for name in names {
        if !name.is_empty() && !kept.contains(&name) {
            kept.push(name);
        }
    }
    kept
}

/// Whether a list of requirements is there for the tests.
pub(super) fn declare_tests(project: &Project<'_>) -> bool {
    let tables = ["dependency-groups", "tool.poetry.group", "tool.pdm.dev-dependencies"];
    let mut lists = extras(project);
    lists.extend(tables.iter().flat_map(|table| lists_at(project, table)));
    lists.iter().any(|list| list.is_named(TEST_LISTS) || list.has_pytest())
        || files(project).iter().any(|it| manifest::mentions(&project.folder.join(it), "pytest"))
}

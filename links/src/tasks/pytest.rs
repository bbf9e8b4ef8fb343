//! Python projects: under uv, under Poetry, or with whatever Python the user has.

use std::{fs, path::Path};

use pacts::{
    tasks::{TaskRunner, Tasks},
    text::shell_word,
};
use toml::Value;

use super::manifest;

const MANIFESTS: &[&str] = &[
    "pyproject.toml",
    "uv.lock",
    "poetry.lock",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "requirements-dev.txt",
];

/// Poetry installs into an active environment, which would point the user's environment at a worktree.
const ISOLATED_POETRY: &str = "env -u VIRTUAL_ENV -u CONDA_PREFIX poetry";

pub struct Pytest;

impl TaskRunner for Pytest {
    fn detect(&self, root: &Path) -> Tasks {
        let project = manifest::toml(&root.join("pyproject.toml"));
        let project = project.unwrap_or_else(|| Value::Table(toml::Table::new()));
        let mut tasks = if root.join("uv.lock").is_file() {
            let options = format!("--frozen{}", uv_selection(&project));
            Tasks {
                prepare: Some(format!("uv sync {options}")),
                ..Tasks::tested_by(format!("uv run {options} python -m pytest"))
            }
        } else if root.join("poetry.lock").is_file() {
            Tasks {
                prepare: Some(format!(
                    "{ISOLATED_POETRY} install --no-interaction{}",
                    poetry_selection(&project)
                )),
                gate: Some(format!("{ISOLATED_POETRY} run python -m pytest")),
                ..Tasks::tested_by("poetry run python -m pytest")
            }
        } else {
            Tasks::tested_by(plain_python_command(root, &project))
        };
        if !has_tests(root, &project) {
            tasks.gate = None;
            tasks.tests = None;
        }
        if MANIFESTS.iter().any(|name| root.join(name).exists()) {
            tasks.lockfiles = manifest::names(MANIFESTS);
        }
        tasks
    }
}

/// The user's environment, with the current folder's code put ahead of any editable install.
fn plain_python_command(root: &Path, project: &Value) -> String {
    let pythons = [".venv", "venv"].map(|name| root.join(name).join("bin/python"));
    let python = pythons.iter().find(|python| python.exists());
    let python = python.map_or("python3".to_owned(), |path| shell_word(&path.to_string_lossy()));

    let declared = manifest::at(project, "tool.setuptools.package-dir")
        .and_then(|folders| folders.get(""))
        .or_else(|| manifest::at(project, "tool.setuptools.packages.find.where"))
        .and_then(|folders| manifest::strings(folders).first().copied());
    let has_src = root.join("src").is_dir() && !root.join("src/__init__.py").exists();
    let by_convention = if has_src { Some("src") } else { None };
    let sources = declared.or(by_convention).filter(|&folder| folder != ".");
    let sources = sources.map(|folder| format!("/{}", shell_word(folder))).unwrap_or_default();
    format!(r#"PYTHONPATH="$PWD"{sources}"${{PYTHONPATH:+:$PYTHONPATH}}" {python} -m pytest"#)
}

fn has_tests(root: &Path, project: &Value) -> bool {
    let has_section =
        |name, section| manifest::text(&root.join(name)).is_some_and(|text| text.contains(section));
    let is_test = |name: &str| {
        name == "conftest.py"
            || name.ends_with("_test.py")
            || (name.starts_with("test_") && name.ends_with(".py"))
    };
    let holds_tests = |folder: &Path| {
        let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.any(|entry| is_test(&entry.file_name().to_string_lossy()))
    };
    // In a project of another language, a stray script among the tests is not its suite.
    let foreign =
        ["Cargo.toml", "go.mod", "package.json"].iter().any(|name| root.join(name).exists())
            && !MANIFESTS.iter().any(|name| root.join(name).exists());

    manifest::at(project, "tool.pytest").is_some()
        || root.join("pytest.ini").is_file()
        || has_section("setup.cfg", "[tool:pytest]")
        || has_section("tox.ini", "[pytest]")
        || !foreign
            && ["", "tests", "test", "tests/unit"].iter().any(|name| holds_tests(&root.join(name)))
}

/// The option that brings pytest in, where uv would not install name by default.
fn uv_selection(project: &Value) -> String {
    let group = list_with_pytest(project, "dependency-groups");
    match (group, list_with_pytest(project, "project.optional-dependencies")) {
        (Some("dev"), _) | (None, None) => String::new(),
        (Some(group), _) => format!(" --group {}", shell_word(group)),
        (None, Some(extra)) => format!(" --extra {}", shell_word(extra)),
    }
}

fn poetry_selection(project: &Value) -> String {
    let groups = manifest::at(project, "tool.poetry.group").and_then(Value::as_table);
    let optional = groups.into_iter().flatten().find(|(_, group)| {
        group.get("optional").and_then(Value::as_bool) == Some(true)
            && manifest::at(group, "dependencies.pytest").is_some()
    });
    match (optional, list_with_pytest(project, "project.optional-dependencies")) {
        (Some((group, _)), _) => format!(" --with {}", shell_word(group)),
        (None, Some(extra)) => format!(" --extras {}", shell_word(extra)),
        (None, None) => String::new(),
    }
}

/// The name of a list of requirements in `table` that has pytest in name.
fn list_with_pytest<'a>(project: &'a Value, table: &str) -> Option<&'a str> {
    let lists = manifest::at(project, table)?.as_table()?.iter();
    let with_pytest = lists.filter(|(_, list)| {
        manifest::strings(list).iter().any(|requirement| requirement.starts_with("pytest"))
    });
    let usual_first = |name: &&str| !matches!(*name, "dev" | "test" | "tests");
    with_pytest.map(|(name, _)| name.as_str()).min_by_key(usual_first)
}

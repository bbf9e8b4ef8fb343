//! A Python project's environment, and its tests.

use std::path::Path;

use pacts::tasks::Venv;

use super::{Files, PYTEST, detect, expect_gate};

const PACKAGE: &str = "[build-system]\nrequires = []\n";

#[track_caller]
fn expect_prepare(files: Files, prepare: &str) {
    assert_eq!(detect(files).shown_prepare().unwrap(), prepare);
}

#[test]
fn a_project_that_declares_nothing_uses_the_users_environment_and_its_own_code() {
    let python = |files| detect(files).python.unwrap();
    let tasks = detect(&[PYTEST, ("pyproject.toml", "[project]\nname = 'a'")]);
    assert_eq!((tasks.prepare, tasks.python.unwrap().venv), (None, Venv::None));
    assert_eq!(python(&[PYTEST]).sources, Path::new(""));
    assert_eq!(python(&[PYTEST, ("src/app/__init__.py", "")]).sources, Path::new("src"));
    let declared = [PYTEST, ("pyproject.toml", "tool.setuptools.package-dir.'' = 'my $lib'")];
    assert_eq!(python(&declared).sources, Path::new("my $lib"));
    let with_venv = [PYTEST, ("venv/bin/python", "")];
    assert!(python(&with_venv).users_venv.unwrap().ends_with("app/venv"));
}

#[test]
fn each_installer_brings_the_lists_that_the_checks_need() {
    let extra = ("pyproject.toml", "project.optional-dependencies = { test = [], docs = [] }");
    expect_prepare(&[extra, ("uv.lock", ""), PYTEST], "uv sync --frozen --extra test");
    expect_gate(&[extra, ("uv.lock", ""), PYTEST], "uv run --frozen --extra test python -m pytest");
    expect_prepare(&[extra, ("poetry.lock", "")], "poetry install --no-interaction --extras test");
    expect_prepare(&[extra, ("pdm.lock", "")], "pdm install --frozen-lockfile --group test");
    expect_prepare(&[("Pipfile.lock", "")], "pipenv sync --dev");

    let groups = format!("{PACKAGE}[dependency-groups]\ntests = []\ntypechecks = []\ndocs = []");
    let pip = "pip install -e . --group tests --group typechecks";
    expect_prepare(&[("pyproject.toml", &groups), PYTEST], pip);
    let files = ["requirements.txt", "requirements/docs.txt", "requirements/test.txt"];
    expect_prepare(
        &[(files[0], "a"), (files[1], "b"), (files[2], "c"), PYTEST],
        "pip install -r requirements.txt -r requirements/test.txt",
    );
}

#[test]
fn the_venv_has_what_tox_and_hatch_would_give_the_tests() {
    let tox = "[testenv]\nextras = cli\ndeps =\n  pytest>=8\n  old: six\n  -r{toxinidir}/pins.txt\n\
               commands = pytest {posargs}";
    let files = [("pyproject.toml", PACKAGE), ("tox.ini", tox), ("pins.txt", "a"), PYTEST];
    expect_prepare(&files, "pip install -r pins.txt -e '.[cli]' 'pytest>=8'");
    expect_gate(&files, "python3 -m pytest");
    let hatch = format!("{PACKAGE}[tool.hatch.envs.hatch-test]\nextra-dependencies = ['respx']");
    expect_prepare(&[("pyproject.toml", &hatch), PYTEST], "pip install -e . respx");
}

#[test]
fn tests_that_pytest_alone_would_not_run_get_their_own_runner() {
    let manifest = ("requirements.txt", "django");
    expect_gate(&[manifest, ("manage.py", "")], "python3 manage.py test");
    let tox = [manifest, ("tox.ini", "[testenv]\ncommands = python suite.py")];
    expect_gate(&tox, "tox -e py");
    assert!(detect(&tox).prepare.unwrap().contains("pip install --quiet tox"));
    let nox = ("noxfile.py", "def tests(session): ...");
    expect_gate(&[manifest, nox, PYTEST], "nox -s tests --force-python python3");
    let hatch = ("hatch.toml", "envs.test.scripts.test = 'python -m unittest a.b {args}'");
    expect_gate(&[manifest, hatch], "python -m unittest a.b");
    let case = ("tests/test_app.py", "class App(unittest.TestCase): ...");
    expect_gate(&[case], "python3 -m unittest discover -s tests");
    expect_gate(&[case, ("tests/test_more.py", "\ndef test_a(): ...")], "python3 -m pytest");
}

#[test]
fn the_environment_is_made_whichever_runner_gives_the_gate() {
    let makefile = ("Makefile", "test:\n\t./suite");
    let tasks = detect(&[makefile, ("setup.py", "install_requires=['a']")]);
    assert_eq!(tasks.shown_prepare().unwrap(), "pip install -e .");
    assert_eq!(tasks.python.unwrap().venv, Venv::DependenciesAndProject);
}

#[test]
fn a_task_that_needs_a_venv_that_no_worktree_has_is_passed_over() {
    expect_gate(&[("Makefile", "test:\n\tvenv/bin/pytest"), PYTEST], "python3 -m pytest");
}

#[test]
fn an_extension_is_compiled_again_when_its_source_changes() {
    let setup = ("setup.py", "install_requires=['a'], ext_modules=[Extension('a')]");
    assert!(detect(&[setup, PYTEST]).lockfiles.contains(&"*.c".to_owned()));
}

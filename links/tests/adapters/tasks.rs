//! What is detected in a project that has no config.

use std::collections::BTreeMap;

use pacts::tasks::Tasks;
use tests::scratch::Scratch;

type Files<'a> = &'a [(&'a str, &'a str)];

const CARGO: (&str, &str) = ("Cargo.toml", "");
const PYTEST: (&str, &str) = ("tests/test_app.py", "");

fn detect_in(scratch: &Scratch, files: Files) -> Tasks {
    scratch.write("app/.git/HEAD", "");
    for (name, text) in files {
        scratch.write(format!("app/{name}"), text);
    }
    tests::load_config(&scratch.path("app"), &BTreeMap::new()).unwrap().project.tasks
}

fn detect(files: Files) -> Tasks {
    detect_in(&Scratch::default(), files)
}

/// An empty `gate` stands for none. Files saved on Windows must give the same.
#[track_caller]
fn expect_gate(files: Files, gate: &str) {
    let tasks = detect(files);
    assert_eq!(tasks.gate.as_deref().unwrap_or_default(), gate);

    let resave = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let texts: Vec<_> = files.iter().map(|(_, text)| resave(text)).collect();
    let files: Vec<_> = files.iter().zip(&texts).map(|(file, text)| (file.0, &**text)).collect();
    assert_eq!(detect(&files), tasks);
}

#[track_caller]
fn expect_make(makefile: &str, gate: &str) {
    expect_gate(&[("Makefile", makefile)], gate);
}

#[track_caller]
fn expect_npm(scripts: &str, gate: &str) {
    expect_gate(&[("package.json", &format!(r#"{{"scripts": {{{scripts}}}}}"#))], gate);
}

#[test]
fn an_aggregate_that_runs_the_tests_is_the_gate() {
    expect_make("check: lint \\\n  test\nlint:\n\tx\ntest:\n\ty", "make check");
    expect_make("ci:\n\t@$(MAKE) lint test\nlint:\n\tx\ntest:\n\ty", "make ci");
    expect_make("check:\n\tx\nfullcheck: check test\ntest:\n\ty", "make fullcheck");
    expect_make("check:\n\tx\n\t./suite\ntest: ; ./suite", "make check");
    expect_make("check:\n\t./suite\ntest: check", "make check");
    expect_npm(r#""check": "tsc && npm test", "test": "y""#, "npm run check");
    expect_npm(r#""ci": "run-s lint test:*", "test:unit": "y""#, "npm run ci");
    expect_gate(&[("Makefile", "check:\n\tcargo test"), CARGO], "make check");
}

#[test]
fn an_aggregate_that_is_not_seen_to_run_the_tests_is_followed_by_them() {
    expect_make("check:\n\truff check src test\ntest:\n\tpytest", "make check && make test");
    expect_make("check:\n\t@echo now make test\ntest:\n\ty", "make check && make test");
    expect_npm(
        r#""check": "svelte-check", "lint": "x", "test": "y""#,
        "npm run check && npm run lint && npm run test",
    );
    expect_gate(
        &[("Makefile", "check:\n\tcargo clippy"), CARGO],
        "make check && cargo test --workspace",
    );
}

#[test]
fn with_no_aggregate_the_gate_is_lint_and_test_with_nothing_run_twice() {
    expect_make("lint:\n\tx\ntest:\n\ty", "make lint && make test");
    expect_make("lint:\n\tx\ntest: lint\n\ty", "make test");
    expect_npm(r#""lint": "x", "pretest": "npm run lint", "test": "y""#, "npm run test");
    expect_make("lint:\n\tx", "");
}

#[test]
fn what_only_looks_like_a_test_task_is_passed_over() {
    expect_make(".PHONY: test\ntest := 1\ncheck = a:b\n# ci:\ndefine X\ntests:\nendef", "");
    expect_gate(&[("justfile", "test := 'x'\ncheck name:\n  x\n# ci:")], "");
    expect_npm(r#""test": "echo \"Error: no test specified\" && exit 1""#, "");
    expect_npm(r#""test": "jest --watch", "test:ci": "jest""#, "npm run test:ci");
    expect_npm(r#""test": "react-scripts test""#, "CI=true npm run test");
    expect_gate(&[("package.json", "{ broken"), ("mise.toml", "[broken")], "");
}

#[test]
fn each_runner_is_read_in_its_own_forms() {
    expect_gate(&[("Makefile", "-include test.mk"), ("test.mk", "test:\n\tx")], "make test");
    let justfile = "alias check := all\n[no-cd]\n@all: (test '-q')\n\ntest *args:\n  x {{args}}";
    expect_gate(&[("justfile", justfile)], "just check");
    let mise = "[tasks]\ntest = 'y'\nci = { run = [{ task = 'test' }] }";
    expect_gate(&[(".config/mise.toml", mise)], "mise run ci");
    let mise = "task_config.includes = ['tasks.toml']";
    let tasks = "'test:py' = 'y'\n[all]\nalias = 'check'\ndepends = ['test:*']";
    expect_gate(&[("mise.toml", mise), ("tasks.toml", tasks)], "mise run check");

    let scratch = Scratch::default();
    scratch.script("app/mise-tasks/test/_default", "y");
    scratch.script("app/mise-tasks/ci.sh", "#MISE depends=[\"test\"]");
    let tasks = detect_in(&scratch, &[("mise-tasks/pr-fix", "not executable")]);
    assert_eq!(tasks.gate.unwrap(), "mise run ci");
}

#[test]
fn a_cabinet_project_gets_cabinets_default_commands() {
    let mise = "[tools]\npython = '3'\n[tasks]\npr-fix = { depends = ['test'] }\n\
                ci = { depends = ['test'] }\ntest = 'y'\ndiff-cover = 'c'\n'test:py:cov:diff' = 'f'";
    let tasks = detect(&[("mise.toml", mise), ("Makefile", "test:\n\ty")]);
    assert_eq!(
        [tasks.gate, tasks.tests, tasks.coverage, tasks.fast_coverage, tasks.prepare]
            .map(Option::unwrap),
        [
            "mise run pr-fix",
            "mise run test",
            "mise run diff-cover",
            "mise run test:py:cov:diff",
            "mise install"
        ]
    );
}

#[test]
fn every_language_counts_unless_a_task_speaks_for_the_whole() {
    let package = ("package.json", r#"{"scripts": {"test": "y"}}"#);
    let all = "cargo test --workspace && npm run test && go test ./...";
    expect_gate(&[CARGO, package, ("go.mod", ""), PYTEST], all);
    expect_gate(&[CARGO, package, ("justfile", "test:\n  y")], "just test");
    assert_eq!(detect(&[("mise.toml", "tools.rust = '1'"), CARGO]).prepare, None);
}

/// Runs `command` in a worktree that holds `files`, where `program` only prints what it is given.
fn run_with_fake(program: &str, command: &str, files: &[&str]) -> String {
    let scratch = Scratch::default();
    scratch.script(format!("bin/{program}"), r#"echo $PYTHONPATH "${0##*/}" "$@""#);
    for name in files {
        scratch.write(format!("worktree/{name}"), "");
    }
    let output = scratch.command("bash", "worktree").args(["-c", command]).output().unwrap();
    assert!(output.status.success());
    let printed = String::from_utf8(output.stdout).unwrap();
    printed.trim().replace(&scratch.path("").display().to_string(), "")
}

#[test]
fn packages_are_installed_by_the_projects_manager_with_its_lockfile_frozen() {
    for (declared, lockfile, install) in [
        ("", "package-lock.json", "npm ci --no-audit --no-fund"),
        ("", "pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
        ("", "yarn.lock", "yarn install --frozen-lockfile"),
        ("yarn@4.1.0", "yarn.lock", "yarn install --immutable"),
        ("", "bun.lock", "bun install --frozen-lockfile"),
    ] {
        let package = format!(
            r#"{{"packageManager": "{declared}", "dependencies": {{}}, "scripts": {{"test": "y"}}}}"#
        );
        let tasks = detect(&[("package.json", &package), (lockfile, "")]);
        let program = install.split(' ').next().unwrap();
        assert_eq!(tasks.shown_prepare().as_deref(), install.split(" --").next());
        assert_eq!(run_with_fake(program, &tasks.prepare.unwrap(), &[lockfile]), install);
        assert_eq!(tasks.gate.unwrap(), format!("{program} run test"));
        assert_eq!(tasks.lockfiles[..2], ["package.json", lockfile]);
    }
}

#[test]
fn no_lockfile_is_written_in_a_worktree_that_has_none() {
    let tasks = detect(&[("package.json", r#"{"dependencies": {}}"#), ("package-lock.json", "")]);
    assert_eq!(
        run_with_fake("npm", &tasks.prepare.unwrap(), &["package.json"]),
        "npm install --no-package-lock --no-audit --no-fund"
    );
}

#[test]
fn plain_pytest_imports_the_code_of_the_folder_that_it_runs_in() {
    let run = |files| run_with_fake("python3", &detect(files).gate.unwrap(), &["file"]);
    assert_eq!(run(&[PYTEST]), "worktree python3 -m pytest");
    assert_eq!(run(&[PYTEST, ("src/app/__init__.py", "")]), "worktree/src python3 -m pytest");
    let declared = [PYTEST, ("pyproject.toml", "tool.setuptools.package-dir.'' = 'my $lib'")];
    assert_eq!(run(&declared), "worktree/my $lib python3 -m pytest");

    let gate = detect(&[PYTEST, (".venv/bin/python", "")]).gate.unwrap();
    assert!(gate.ends_with("/app/.venv/bin/python -m pytest"), "{gate}");
}

#[test]
fn uv_and_poetry_give_a_worktree_an_environment_of_its_own() {
    let extra = ("pyproject.toml", "project.optional-dependencies.test = ['pytest>=8']");
    let uv = detect(&[extra, ("uv.lock", ""), PYTEST]);
    assert_eq!(uv.prepare.unwrap(), "uv sync --frozen --extra test");
    assert_eq!(uv.gate.unwrap(), "uv run --frozen --extra test python -m pytest");

    let poetry = detect(&[("pyproject.toml", "[tool.pytest.ini_options]"), ("poetry.lock", "")]);
    let apart = "env -u VIRTUAL_ENV -u CONDA_PREFIX poetry";
    assert_eq!(poetry.prepare.unwrap(), format!("{apart} install --no-interaction"));
    assert_eq!(poetry.gate.unwrap(), format!("{apart} run python -m pytest"));
}

#[test]
fn configured_commands_beat_detected_ones_and_keep_the_lockfiles() {
    let config = (".vekna.toml", "cabinet.gate = './gate'\ncircle.prepare = './fetch'");
    let expected = Tasks {
        gate: Some("./gate".into()),
        prepare: Some("./fetch".into()),
        lockfiles: vec!["Cargo.toml".into(), "Cargo.lock".into()],
        ..Tasks::tested_by("cargo test --workspace")
    };
    assert_eq!(detect(&[config, CARGO]), expected);
    assert_eq!(detect(&[config]).tests.unwrap(), "./gate");
    assert_eq!(detect(&[(".vekna.toml", "circle.prepare = ''"), ("uv.lock", "")]).prepare, None);
}

//! What is detected in a project that has no config.

mod ci;
mod languages;
mod python;

use std::collections::BTreeMap;

use pacts::tasks::{Language, Linter, Tasks};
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
    expect_make("test-%:\n\tcargo test", "");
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

#[test]
fn a_taskfile_is_read_with_its_includes() {
    let taskfile = "includes: {go: ./go.yml}\ntasks:\n  lint: x\n  test: {deps: ['go:unit']}\n  \
                    ci: {cmds: [{task: lint}, {task: test}]}";
    let included = |task| format!("tasks:\n  unit: {task}");
    expect_gate(&[("Taskfile.yml", taskfile), ("go.yml", &included("go test"))], "task ci");
    let watching = included("{cmd: go test, watch: true}");
    expect_gate(&[("Taskfile.yml", taskfile), ("go.yml", &watching)], "");
}

#[test]
fn no_chain_of_tasks_leads_the_gate_to_a_watcher_or_a_server() {
    let fallback = "cargo test --workspace";
    let justfile =
        "watch +args:\n  cargo watch -x '{{ args }}'\ntest: (watch 'test')\nci: test\n  x";
    expect_gate(&[CARGO, ("justfile", justfile)], fallback);
    let watching = r#"{"scripts": {"test": "npm run unit", "unit": "jest --watchAll"}}"#;
    for (makefile, file) in [
        ("test:\n\tnpm test", ("package.json", watching)),
        ("test:\n\tcd web && npm test", ("web/package.json", watching)),
        ("test:\n\t$(MAKE) -C web up", ("web/Makefile", "up:\n\tpython3 -m http.server")),
        ("RUN := ./loop.sh\ntest:\n\t$(RUN)", ("loop.sh", "ls | entr cargo test")),
        ("test: up\nup:\n\tdocker compose up", ("compose.yml", "")),
        ("test:\n\tcargo test\n\tcargo publish", ("README.md", "")),
    ] {
        expect_gate(&[CARGO, ("Makefile", makefile), file], fallback);
    }
    let workspace = r#"{"workspaces": ["packages/*"], "scripts": {"test": "turbo run test"}}"#;
    expect_gate(&[("package.json", workspace), ("packages/a/package.json", watching)], "");
    expect_make("test:\n\tpython3 -m http.server &\n\t./suite", "make test");
}

#[test]
fn a_test_script_that_watches_gives_way_to_its_runner() {
    let package = r#"{"scripts": {"test": "ng test"}, "devDependencies": {"@angular/cli": "1"}}"#;
    expect_gate(&[("package.json", package)], "npx --no -- ng test --watch=false");
}

#[test]
fn a_formatter_that_only_checks_is_passed_over() {
    let format = |makefile| detect(&[("Makefile", makefile)]).format;
    assert_eq!(format("fmt:\n\ttest -z $(shell gofmt -l .)"), None);
    assert_eq!(format("fmt:\n\tblack --check .\nformat:\n\tblack .").unwrap(), "make format");
}

#[test]
fn each_linter_that_the_project_uses_has_its_fix() {
    let package = ("package.json", r#"{"devDependencies": {"eslint": "9"}}"#);
    let ruby = [("Gemfile", ""), (".rubocop.yml", "")];
    let fixes = detect(&[package, ruby[0], ruby[1], (".pre-commit-config.yaml", "")]).lint_fixes;
    let linters: Vec<_> = fixes.iter().map(|fix| fix.linter).collect();
    assert_eq!(linters, [Linter::Rubocop, Linter::Eslint, Linter::PreCommit]);
    assert_eq!(fixes[1].command, "npx --no -- eslint --fix .");
}

#[test]
fn a_detected_gate_says_which_languages_it_tests() {
    let languages = |files| detect(files).gate_languages.unwrap();
    assert_eq!(languages(&[CARGO, ("go.mod", "")]), [Language::Go, Language::Rust]);
    assert_eq!(languages(&[("justfile", "test:\n  npx jest")]), [Language::JavaScript]);
    assert!(languages(&[("justfile", "test:\n  ./suite")]).contains(&Language::Elixir));
}

/// Runs `command` in a worktree that holds `files`, where `program` only prints what it is given.
fn run_with_fake(program: &str, command: &str, files: &[&str]) -> String {
    let scratch = Scratch::default();
    scratch.script(format!("bin/{program}"), r#"echo "${0##*/}" "$@""#);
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
fn configured_commands_beat_detected_ones_and_keep_the_lockfiles() {
    let config = (".vekna.toml", "cabinet.gate = './gate'\ncircle.prepare = './fetch'");
    let expected = Tasks {
        gate: Some("./gate".into()),
        prepare: Some("./fetch".into()),
        lockfiles: vec!["Cargo.toml".into(), "Cargo.lock".into()],
        ..Tasks::tested_by("cargo test --workspace")
    };
    assert_eq!(Tasks { lint_fixes: Vec::new(), ..detect(&[config, CARGO]) }, expected);
    assert_eq!(detect(&[config]).tests.unwrap(), "./gate");
    assert_eq!(detect(&[(".vekna.toml", "circle.prepare = ''"), ("uv.lock", "")]).prepare, None);
}

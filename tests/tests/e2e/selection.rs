//! Real runners, started through a task runner, run only the tests that CI's log names.
//!
//! Each of a project's tests notes that it has run. One of them fails while `src/code` says `bug`.

use std::env;

use pacts::heal::HoldReason;
use tests::{
    binary::Run,
    forge::{Fixture, REPO},
    github::Github,
    heal::{Files, HealFixture, failed, passed},
};

const TESTS: usize = 20;

type Project = HealFixture<Github<'static>>;

/// `test` is a test's source, in which `NUMBER` is to be filled in.
fn project(gate: &str, files: Files, [path, start, test]: [&str; 3]) -> Project {
    let mut fixture = HealFixture::github();
    let folders =
        ["RITUALS_E2E_TOOLCHAINS", "RITUALS_E2E_JS_RUNNERS"].map(|it| env::var(it).unwrap());
    let [toolchains, runners] = &folders;
    let search = &mut fixture.env.iter_mut().find(|(name, _)| name == "PATH").unwrap().1;
    *search = format!(
        "{toolchains}/bin:{runners}/node_modules/.bin:{}:{search}",
        env::var("PATH").unwrap()
    );
    let rustup = env::var("RUSTUP_HOME").unwrap_or_else(|_| env::var("HOME").unwrap() + "/.rustup");
    fixture.env.push(("RUSTUP_HOME".into(), rustup));
    fixture.set(&format!("sandbox.read = {folders:?}"));
    fixture.set(&format!("cabinet.gate = '{gate}'"));
    fixture.set("circle.prepare = 'true'");

    let notes = fixture.scratch.write("shared/executions", "").display().to_string();
    let tests = (1..=TESTS).map(|number| test.replace("NUMBER", &number.to_string()));
    let suite = (start.to_owned() + &tests.collect::<String>()).replace("NOTES", &notes);
    let ignored = "/target\n/node_modules\n__pycache__\n.pytest_cache\nCargo.lock\n";
    fixture.advance("main", &[(path, &suite), (".gitignore", ignored), ("src/code", "fine\n")]);
    fixture.set_check(&fixture.advance("main", files), &passed("test"));
    fixture
}

/// Opens a pull request whose check has the log of a real run of `gate`.
fn open_red(fixture: &Project, gate: &str, branch: &str, files: Files) {
    let head = fixture.pull(branch, files);
    let mut in_ci = fixture.scratch.command("bash", REPO);
    let script = format!("git switch -q {branch}; ({gate}) 2>&1; git switch -q main");
    let log = in_ci.envs(fixture.env.clone()).args(["-c", &script]).run().stdout;
    fixture.set_check(&head, &failed("test").log(&log));
}

fn runs_the_suite_once(gate: &str, files: Files, suite: [&str; 3]) {
    let fixture = project(gate, files, suite);
    let mut executions = Vec::new();
    for branch in ["first", "second"] {
        open_red(&fixture, gate, branch, &[("src/code", &format!("bug in {branch}\n"))]);
        fixture.take_noted("executions");
        fixture.cast("heal.mine").ends("healed").agent_calls(1);
        executions.push(fixture.take_noted("executions").len());
        fixture.close(branch);
    }
    // The first repair also runs the base, to see the set-up work.
    assert_eq!(executions, [2 * TESTS + 2, TESTS + 2]);
}

#[test]
fn pytest_through_make() {
    let start = "def check(number):\n    open('NOTES', 'a').write('ran\\n')\n    \
                 assert number != 1 or 'bug' not in open('src/code').read()\n";
    let test = "def test_NUMBER():\n    check(NUMBER)\n";
    runs_the_suite_once(
        "make test",
        &[("Makefile", "test:\n\tpytest -q\n")],
        ["test_a.py", start, test],
    );
}

#[test]
fn cargo_through_make() {
    let start = r#"#![cfg(test)]
        // The agent mends the whole word wherever it stands in `src`.
        fn check(number: u32) {
            let mut notes = std::fs::File::options().append(true).open("NOTES").unwrap();
            std::io::Write::write_all(&mut notes, b"ran\n").unwrap();
            assert!(number != 1 || !include_str!("code").contains(&["b", "ug"].concat()));
        }"#;
    let test = "#[test]\nfn case_NUMBER() { check(NUMBER) }\n";
    let files = [
        ("Cargo.toml", "[package]\nname = \"shop\"\nedition = \"2024\"\n[workspace]\n"),
        ("Makefile", "test:\n\tcargo test -- --test-threads 1\n"),
    ];
    runs_the_suite_once("make test", &files, ["src/lib.rs", start, test]);
}

#[test]
fn go_through_make() {
    let start = r#"package shop
        import ("bytes"; "os"; "testing")
        func check(t *testing.T, number int) {
            notes, _ := os.OpenFile("NOTES", os.O_APPEND|os.O_WRONLY, 0)
            notes.WriteString("ran\n")
            code, _ := os.ReadFile("src/code")
            if number == 1 && bytes.Contains(code, []byte("bug")) { t.Fail() }
        }
        "#;
    let test = "func TestCaseNUMBER(t *testing.T) { check(t, NUMBER) }\n";
    let files =
        [("go.mod", "module shop\n\ngo 1.22\n"), ("Makefile", "test:\n\tgo test -count=1 ./...\n")];
    runs_the_suite_once("make test", &files, ["shop_test.go", start, test]);
}

fn through_npm(runner: &str) {
    let start = "const fs = require('fs');\nfunction check(number) {\n  fs.appendFileSync('NOTES', 'ran\\n');\n  \
                 expect(number === 1 && fs.readFileSync('src/code', 'utf8').includes('bug')).toBe(false);\n}\n";
    let test = "describe('cart', () => test('adds (NUMBER)', () => check(NUMBER)));\n";
    let manifest = format!(r#"{{"name": "shop", "scripts": {{"test": "{runner}"}}}}"#);
    runs_the_suite_once("npm test", &[("package.json", &manifest)], ["cart.test.js", start, test]);
}

#[test]
fn jest_through_npm() {
    through_npm("jest");
}

#[test]
fn vitest_through_npm() {
    through_npm("vitest run --globals");
}

/// The red run ends before the tests, one of which exists only while `src/switch` says `on`.
fn notices_a_lost_test(gate: &str, files: Files, suite: [&str; 3]) {
    let gate = format!("bash lint && {gate}");
    let lint = [("lint", "! grep bug src/code"), ("src/switch", "on\n")];
    let fixture = project(&gate, &[files, &lint].concat(), suite);

    open_red(&fixture, &gate, "honest", &[("src/code", "bug\n")]);
    fixture.cast("heal.mine").ends("healed");
    fixture.close("honest");

    open_red(&fixture, &gate, "losing", &[("src/code", "another bug\n")]);
    fixture.agent("mend; echo off > src/switch");
    let held = fixture.cast("heal.mine").ends("waiting").row("losing").held;
    assert!(held.iter().any(|hold| hold.reason == HoldReason::TestsLost), "{held:?}");
}

#[test]
fn pytest_counts_tests_that_no_red_run_came_to() {
    let start = "if 'on' in open('src/switch').read():\n    def test_switched():\n        pass\n";
    let test = "def test_NUMBER():\n    pass\n";
    notices_a_lost_test("pytest -q", &[], ["test_a.py", start, test]);
}

#[test]
fn cargo_counts_tests_that_no_red_run_came_to() {
    let build = r#"fn main() {
        if include_str!("src/switch").contains("on") { println!("cargo::rustc-cfg=on") }
    }"#;
    let files = [
        ("Cargo.toml", "[package]\nname = \"shop\"\nedition = \"2024\"\n[workspace]\n"),
        ("build.rs", build),
    ];
    let start = "//! ```\n//! assert!(true);\n//! ```\n#[cfg(on)]\n#[test]\nfn switched() {}\n";
    let test = "#[test]\nfn case_NUMBER() {}\n";
    notices_a_lost_test("cargo test", &files, ["src/lib.rs", start, test]);
}

#[test]
fn jest_and_vitest_count_tests_that_no_red_run_came_to() {
    let start = "if (require('fs').readFileSync('src/switch', 'utf8').includes('on')) \
                 test('switched', () => {});\n";
    let test = "test('adds NUMBER', () => {});\n";
    for runner in ["jest", "vitest run --globals"] {
        let manifest = format!(r#"{{"name": "shop", "scripts": {{"test": "{runner}"}}}}"#);
        let files = [("package.json", manifest.as_str())];
        notices_a_lost_test("npm test", &files, ["cart.test.js", start, test]);
    }
}

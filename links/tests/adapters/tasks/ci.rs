//! What a project's CI runs is believed before the names of its tasks.

use super::{CARGO, Files, PYTEST, detect, expect_gate};

/// `steps` are those of the one job of a workflow for pull requests.
#[track_caller]
fn expect(files: Files, steps: &str, gate: &str) {
    let workflow = format!("on: pull_request\njobs:\n  test:\n    steps: [{steps}]\n");
    expect_gate(&[files, &[(".github/workflows/ci.yml", &workflow)]].concat(), gate);
}

#[test]
fn a_task_named_test_gives_way_to_the_suite_that_ci_runs() {
    let files = [CARGO, ("Makefile", "test:\n\t./demo")];
    expect(&files, "{run: '${{ env.CARGO }} test'}", "cargo test --workspace");
    expect(&files, "{run: make test}, {run: cargo test}", "make test");
    expect(
        &files,
        "{run: make test, working-directory: b}, {run: cargo test}",
        "cargo test --workspace",
    );

    let package = r#"{"scripts": {"test": "node demo.js", "spec": "jest", "e2e": "jest e2e"}}"#;
    expect(&[("package.json", package)], "{run: npm run e2e}, {run: npm run spec}", "npm run spec");
}

#[test]
fn of_two_build_tools_the_one_that_ci_uses_is_chosen() {
    let files = [("pom.xml", ""), ("build.gradle", "")];
    expect(&files, "{run: gradle build}", "gradle check");
    expect(&files, "{run: mvn -B test}", "mvn -B test");
    let gitlab = (".gitlab-ci.yml", "test:\n  script:\n    - gradle test\n");
    expect_gate(&[files[0], files[1], gitlab], "gradle test");
}

#[test]
fn a_runner_that_no_file_shows_is_taken_from_ci_if_its_command_stands_alone() {
    expect(&[PYTEST], "{run: python runtests.py -v}", "python runtests.py -v");
    expect(&[PYTEST], "{run: python runtests.py $LABEL}", "python3 -m pytest");
    expect(&[], "{run: bazel test //...}", "bazel test //...");
}

#[test]
fn a_linter_that_ci_never_runs_is_no_part_of_the_gate() {
    let files = [("Makefile", "lint:\n\tgolangci-lint run\ntest:\n\tgo test")];
    expect(&files, "{run: make test}", "make test");
    let steps = "{run: make test}, {uses: golangci/golangci-lint-action@v8}";
    expect(&files, steps, "make lint && make test");
}

#[test]
fn a_linter_task_that_makes_unsafe_fixes_is_no_part_of_the_gate() {
    let files = [("Makefile", "lint:\n\tstandardrb --fix-unsafely\ntest:\n\trspec")];
    expect(&files, "{run: standardrb}, {run: rspec}", "make test");
}

#[test]
fn a_linter_task_that_downloads_its_linter_is_no_part_of_the_gate() {
    let makefile = "LINTER=bin/golangci-lint\nlint: $(LINTER)\n\t$(LINTER) run\ntest:\n\tgo test\n\
                    $(LINTER):\n\tcurl https://example.invalid/get | sh";
    let steps = "{run: make test}, {uses: golangci/golangci-lint-action@v8}";
    expect(&[("Makefile", makefile)], steps, "make test");
}

#[test]
fn the_recipe_of_a_target_in_a_variable_is_not_that_of_the_rule_before() {
    let makefile = "test:\n\tgo test\n$(IMAGE):\n\tdocker build .";
    expect(&[("Makefile", makefile)], "{run: make test}", "make test");
}

#[test]
fn a_workflow_that_checks_no_change_says_nothing() {
    let nightly = "on: schedule\njobs: {a: {steps: [{run: gradle test}]}}";
    let files = [("pom.xml", ""), ("build.gradle", ""), (".github/workflows/a.yml", nightly)];
    expect_gate(&files, "mvn -B verify");
}

#[test]
fn the_whole_test_task_is_kept_when_ci_runs_its_parts() {
    let scripts =
        r#"{"scripts": {"test": "run-s test:*", "test:unit": "jest", "test:api": "jest a"}}"#;
    let steps = "{run: npm run test:unit}, {run: npm run test:api}";
    expect(&[("package.json", scripts)], steps, "npm run test");
}

#[test]
fn every_extra_is_installed_only_if_ci_does_so() {
    let ci = (".gitlab-ci.yml", "test: {script: uv sync --all-extras}");
    let has_extras = |files: Files| detect(files).prepare.unwrap().contains("--all-extras");
    assert!(has_extras(&[("uv.lock", ""), PYTEST, ci]));
    assert!(!has_extras(&[("uv.lock", ""), PYTEST]));
}

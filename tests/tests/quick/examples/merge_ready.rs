use rituals::prelude::*;
use tests::binary::Run;

use crate::cli::project;

#[test]
fn the_projects_own_lint_task_runs_beside_its_tests() {
    let scratch = project("echo 42 > answer");
    // Neither ends until the other has begun.
    let meet = |own, other| format!("touch {own}; until [ -e {other} ]; do sleep 0.02; done");
    scratch.script("repo/tools/just", &format!("{}; grep 42 answer", meet("linting", "testing")));
    scratch.write("repo/justfile", "lint:\n  true\n");
    scratch.write("repo/.vekna.toml", &format!("heal.tests = '{}'", meet("testing", "linting")));
    let path = format!("{}:/usr/bin:/bin", scratch.path("repo/tools").display());

    let ran = scratch.rituals(&["cast", "merge_ready", "--max-time=2m"]).env("PATH", path).run();
    assert_eq!(ran.exits(0).result(), json!({ "green": true, "remaining": [] }));
    assert_eq!(scratch.read("repo/answer"), "42\n");
}

//! `rituals guard`, on real commits.

use serde_json::json;
use tests::{binary::Run, scratch::Scratch};

fn suite(names: &[&str]) -> String {
    let test = |name| {
        format!("#[test]\nfn {name}() {{\n    assert_eq!(run(\"{name}\"), \"{name}\");\n}}\n")
    };
    names.iter().map(test).collect()
}

/// Tests `a` and `b` on `main`, and a branch `fix` that is checked out.
fn project() -> Scratch {
    let scratch = Scratch::default();
    scratch.git("", &["init", "--quiet", "repo"]);
    scratch.commit(
        "repo",
        &[("tests/t.rs", &suite(&["a", "b"])), ("Makefile", "test:\n\tcargo test\n")],
    );
    scratch.git("repo", &["switch", "--quiet", "--create", "fix"]);
    scratch
}

#[track_caller]
fn guard(scratch: &Scratch, range: &str, code: i32) -> String {
    let ran = scratch.rituals(&["guard", "--", range]).run().exits(code);
    ran.stdout + &ran.stderr
}

#[test]
fn each_way_to_be_green_by_running_fewer_tests_is_named() {
    let both = suite(&["a", "b"]);
    let ways = [
        ("Makefile", "test:\n\tcargo test a\n".into(), "2: `cargo test` is narrowed to `a`"),
        ("tests/t.rs", suite(&["a"]), "6: test `b` is deleted"),
        (
            "tests/t.rs",
            both.replace("fn b", "#[ignore]\nfn b"),
            "6: test `b` is skipped or allowed to fail by `#[ignore]`",
        ),
        (
            "tests/t.rs",
            suite(&["a"]) + "#[test]\nfn b() {}\n",
            "6: test `b` no longer asserts anything",
        ),
    ];
    for (path, text, finding) in ways {
        let scratch = project();
        scratch.commit("repo", &[(path, &text)]);
        for range in ["main..fix", "main...fix", "main..", "HEAD", "HEAD^!"] {
            assert_eq!(
                guard(&scratch, range, 1),
                format!("{path}:{finding} [hold]\n1 finding in 1 changed file\n")
            );
        }
    }
}

#[test]
fn a_fix_that_adds_a_test_passes_and_so_does_the_first_commit() {
    let scratch = project();
    scratch.commit("repo", &[("tests/t.rs", &suite(&["a", "b", "c"]))]);
    assert_eq!(guard(&scratch, "main..fix", 0), "no findings in 1 changed file\n");
    assert_eq!(guard(&scratch, "main", 0), "no findings in 2 changed files\n");
}

#[test]
fn json_holds_the_findings_alone_from_any_folder() {
    let scratch = project();
    scratch.commit("repo", &[("tests/t.rs", &suite(&["b"]))]);
    let ran = scratch.rituals(&["-C", "tests", "guard", "HEAD", "--json"]).run().exits(1);
    let finding = json!({
        "path": "tests/t.rs", "line": 2, "offence": "test_removed", "verdict": "hold",
        "what": "test `a` is deleted", "subject": { "test": { "name": "a", "suites": [] } },
    });
    assert_eq!(
        (ran.stdout.lines().count(), ran.result()),
        (1, json!({ "files": 1, "findings": [finding] }))
    );
}

#[test]
fn what_the_base_did_is_not_held_against_a_branch_that_merges_it() {
    let scratch = project();
    let tip = scratch.commit("repo", &[("notes", "ours\n")]);
    scratch.git("repo", &["switch", "--quiet", "main"]);
    scratch.commit("repo", &[("tests/t.rs", &suite(&["a"]))]);
    guard(&scratch, "main..fix", 0);
    guard(&scratch, "main~..main", 1);
    scratch.git("repo", &["switch", "--quiet", "fix"]);
    scratch.git("repo", &["merge", "--quiet", "--no-edit", "main"]);
    for range in ["main..fix", "fix", &format!("{tip}..fix")] {
        guard(&scratch, range, 0);
    }
}

#[test]
fn a_merge_that_takes_one_side_whole_loses_the_test_that_the_other_added() {
    let scratch = project();
    scratch.commit("repo", &[("tests/t.rs", &suite(&["a", "b", "ours"]))]);
    scratch.git("repo", &["switch", "--quiet", "main"]);
    scratch.commit("repo", &[("tests/t.rs", &suite(&["a", "b", "theirs"]))]);
    scratch.git("repo", &["switch", "--quiet", "fix"]);
    scratch.git("repo", &["merge", "--quiet", "--no-edit", "--strategy=ours", "main"]);
    let printed = guard(&scratch, "HEAD", 1);
    assert!(printed.contains("tests/t.rs:10: test `theirs` is deleted [hold]\n"), "{printed}");
    assert!(printed.contains("the base's change is dropped [hold]\n"), "{printed}");
}

#[test]
fn bad_input_exits_2_and_says_what_to_do() {
    let scratch = project();
    scratch.commit("repo", &[]);
    let hint = "hint: give a range such as `main..HEAD`, or one commit such as `HEAD`";
    for name in ["nope", "--all", "HEAD:Makefile", "^HEAD", ""] {
        assert_eq!(guard(&scratch, name, 2), format!("error: `{name}` names no commit\n{hint}\n"));
    }
    assert!(guard(&scratch, "fix..main", 2).ends_with("put the older first: `main..fix`\n"));

    let origin = format!("file://{}", scratch.path("repo").display());
    scratch.git("", &["clone", "--quiet", "--depth=1", &origin, "shallow"]);
    let in_folder =
        |folder| scratch.rituals(&["-C", folder, "guard", "HEAD"]).run().exits(2).stderr;
    assert!(in_folder("../shallow").contains("git fetch --unshallow"));
    assert!(in_folder("../tmp").contains("not in a git repository"));
}

#[test]
fn with_the_base_a_commit_that_reverts_the_pull_request_is_found() {
    let scratch = project();
    scratch.commit("repo", &[("src/a.rs", "fn a() {}\n")]);
    scratch.git("repo", &["revert", "--no-edit", "HEAD"]);
    guard(&scratch, "HEAD", 0);
    let ran = scratch.rituals(&["guard", "HEAD", "--base", "main", "--json"]).run().exits(1);
    let finding = &ran.result()["findings"][0];
    assert_eq!([&finding["offence"], &finding["verdict"]], ["pull_emptied", "undo"]);
    scratch.rituals(&["guard", "HEAD", "--base", "nope"]).run().exits(2);
}

#[test]
fn in_github_actions_a_finding_is_an_annotation() {
    let scratch = project();
    scratch.commit("repo", &[("tests/t.rs", &suite(&["b"])), ("a,b%", "<<<<<<< ours\n")]);
    let mut command = scratch.rituals(&["guard", "--base", "main"]);
    assert_eq!(
        command.env("GITHUB_ACTIONS", "true").run().exits(1).stdout,
        "::error file=a%2Cb%25,line=1,title=rituals guard (undo)::a conflict marker is left\n\
         ::warning file=tests/t.rs,line=2,title=rituals guard (hold)::test `a` is deleted\n\
         2 findings in 2 changed files\n"
    );
}

#[test]
fn the_manuals_hook_stops_a_push_of_a_weakened_test_unless_a_heal_makes_it() {
    let (_, rest) = include_str!("../../../docs/safety.md").split_once("#!/bin/sh\n").unwrap();
    let (hook, _) = rest.split_once("```").unwrap();
    let scratch = project();
    scratch.git("repo", &["update-ref", "refs/remotes/origin/main", "main"]);
    let run = |remote: &str| {
        let script = format!(
            "rituals() {{ \"$BINARY\" \"$@\"; }}\n\
             echo fix $(git rev-parse fix) fix {} | {{\n{hook}}}",
            "0".repeat(40)
        );
        let mut command = scratch.command("sh", "repo");
        command.env("BINARY", env!("CARGO_BIN_EXE_rituals-under-test"));
        command.env("RITUALS_REMOTE", remote).args(["-c", &script]).run()
    };
    scratch.commit("repo", &[("tests/t.rs", &suite(&["a", "b", "c"]))]);
    run("").exits(0);
    scratch.commit("repo", &[("tests/t.rs", &suite(&["a"]))]);
    assert!(run("").exits(1).stdout.contains("test `b` is deleted"));
    run("origin").exits(0);
}

#[test]
fn notes_alone_exit_0() {
    let scratch = project();
    let commit = |name: &str| {
        let code = format!("def {name}(a):\n    return a + 1\n");
        let test = format!("import app\n\n\ndef test_a():\n    assert app.{name}(1) == 2\n");
        scratch.commit("repo", &[("app.py", &code), ("test_app.py", &test)]);
    };
    commit("following");
    commit("successor");
    let printed = guard(&scratch, "HEAD", 0);
    assert!(printed.contains("[note]"), "{printed}");
}

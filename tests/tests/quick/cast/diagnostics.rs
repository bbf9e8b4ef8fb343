//! `-v`.

use regex::Regex;
use tests::{
    binary::Run,
    heal::HealFixture,
    probe::{Op, sh},
    scratch::Scratch,
};

use super::resume;

#[test]
fn each_decision_is_shown_after_its_cast_step_and_call() {
    let scratch = Scratch::default();
    let child = Op::Child(vec![Op::Seq(vec![sh("echo A"), sh("test -e go")])]);
    scratch.cast(&[child]).run().exits(1);
    scratch.write("repo/go", "");
    let said = resume(&scratch).arg("-v").run().exits(0).stderr;

    let said = Regex::new(r"(?m)^ *[\d.]+s | key=\S+").unwrap().replace_all(&said, "");
    insta::assert_snapshot!(tests::binary::steady(&scratch, &said));
}

#[test]
fn programs_are_shown_only_with_a_second_v() {
    let fixture = HealFixture::local();
    fixture.red("red");
    let said =
        |flag: &str| fixture.cast(&format!("heal.mine --plan-only {flag}")).exits(0).stderr.clone();
    assert!(!said("-v").contains("for-each-ref"));
    assert!(said("-vv").contains("for-each-ref"));
}

#[test]
fn a_local_branch_of_somebody_else_is_named() {
    let fixture = HealFixture::local();
    fixture.red("theirs");
    fixture.git("config user.email other@example.com");
    let said = fixture.cast("heal.mine --plan-only -v").exits(0).stderr.clone();
    let is_reason = |line: &str| line.contains("theirs") && line.contains("other@example.com");
    assert!(said.lines().any(is_reason), "{said}");
}

#[test]
fn secrets_are_hidden_and_nothing_is_shown_unless_asked_for() {
    let scratch = Scratch::default();
    let secret = "dummy-value-0123456789";
    let cast = || scratch.cast(&[Op::Risky(Box::new(sh(&format!("false {secret}"))))]);
    let said = cast().env("SOME_TOKEN", secret).arg("-vv").run().exits(1).stderr;
    assert!(said.contains("is red") && !said.contains(secret), "{said}");
    assert_eq!(cast().run().exits(1).stderr, "");
}

//! `-v`.

use regex::Regex;
use tests::{
    binary::Run,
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

    let ours = said.lines().filter(|line| !line.contains(" git ["));
    let said = ours.collect::<Vec<_>>().join("\n");
    let said = Regex::new(r"(?m)^ *[\d.]+s | key=\S+").unwrap().replace_all(&said, "");
    insta::assert_snapshot!(crate::cli::steady(&scratch, &said));
}

#[test]
fn secrets_are_hidden_and_nothing_is_shown_unless_asked_for() {
    let scratch = Scratch::default();
    let secret = "dummy-value-0123456789";
    let cast = || scratch.cast(&[Op::Risky(Box::new(sh(&format!("false {secret}"))))]);
    let said = cast().env("SOME_TOKEN", secret).arg("-v").run().exits(1).stderr;
    assert!(said.contains("is red") && !said.contains(secret), "{said}");
    assert_eq!(cast().run().exits(1).stderr, "");
}

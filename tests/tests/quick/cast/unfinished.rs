//! The edits of pooled agent calls that fail or are cut off.

use serde_json::json;
use tests::{
    binary::Run,
    forge::Fixture,
    heal::{Casting, HealFixture},
    probe::{Op, Titled},
};

const EDITS_AND_FAILS: &str = "echo paid > src/paid; exit 1";
/// Notes whether the call starts from the edits of [`EDITS_AND_FAILS`].
const LOOKS_AND_MENDS: &str = r#"note found "$(cat src/paid || echo nothing)"; mend"#;

/// The refs that hold `src/paid`.
fn refs_with_the_edit(fixture: &HealFixture<impl Fixture>) -> Vec<String> {
    let refs = fixture.git("for-each-ref --format=%(refname) refs/rituals/");
    let has_edit = |name: &&str| !fixture.git(&format!("ls-tree {name} src/paid")).is_empty();
    refs.lines().filter(has_edit).map(str::to_owned).collect()
}

#[track_caller]
fn the_ref_with_the_edit(fixture: &HealFixture<impl Fixture>) -> String {
    let [name] = refs_with_the_edit(fixture).try_into().unwrap();
    name
}

#[test]
fn the_next_call_starts_from_the_edits_of_a_failed_call_and_then_the_ref_goes() {
    let fixture = HealFixture::local();
    let head = fixture.red("red");
    fixture.agent(EDITS_AND_FAILS);
    let failed = fixture.cast("heal.mine").exits(1);
    failed.says("red", &the_ref_with_the_edit(&fixture));
    assert_eq!(fixture.published_head("red"), head);

    fixture.agent(LOOKS_AND_MENDS);
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
    assert_eq!(fixture.noted("found"), ["paid"]);
    assert_eq!(fixture.prompts().matches("was interrupted").count(), 1);
    assert_eq!(fixture.file("red", "src/paid"), "paid");
    assert_eq!(refs_with_the_edit(&fixture), [""; 0]);
}

#[test]
fn edits_of_other_files_are_neither_applied_nor_lost() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.agent(EDITS_AND_FAILS);
    fixture.cast("heal.mine").exits(1);
    let kept = the_ref_with_the_edit(&fixture);

    fixture.advance("red", &[("src/more", "more\n")]);
    fixture.agent("echo other > src/other; exit 1");
    fixture.cast("heal.mine").exits(1);
    fixture.agent(LOOKS_AND_MENDS);
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(fixture.noted("found"), ["nothing"]);
    assert_eq!(the_ref_with_the_edit(&fixture), kept);
}

#[test]
fn a_failed_call_that_changed_nothing_leaves_no_ref() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.agent("mkdir node_modules; echo made > node_modules/made; exit 1");
    fixture.cast("heal.mine").exits(1);
    assert_eq!(fixture.git("for-each-ref refs/rituals/"), "");
}

#[test]
fn kept_edits_still_have_to_pass_the_guard() {
    let fixture = HealFixture::local();
    let head = fixture.red("red");
    fixture.agent("printf '<<<<<<< ours\\n' > paid; mend; exit 1");
    fixture.cast("heal.mine").exits(1);
    fixture.agent(r#"note found "$(ls paid)""#);
    fixture.cast("heal.mine --bound 2").ends("blocked");
    assert_eq!(fixture.noted("found"), ["paid"]);
    assert_eq!(fixture.published_head("red"), head);
}

#[test]
fn a_cast_that_is_stopped_keeps_the_edits_and_resumes_from_them() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.agent("echo paid > src/paid; pause");
    let stopped = fixture.interrupted("heal.mine", Casting::terminate).exits(143);
    assert!(stopped.stderr.contains(&the_ref_with_the_edit(&fixture)));

    fixture.agent(LOOKS_AND_MENDS);
    fixture.cast("--continue").ends("healed");
    assert_eq!(fixture.noted("found"), ["paid"]);
}

#[test]
fn a_call_with_no_name_keeps_its_edits_and_no_call_starts_from_them() {
    let fixture = HealFixture::local();
    fixture.red("red");
    let call = Op::Titled(Titled { title: "edit".into(), branch: Some("red".into()) });
    let cast = || {
        let mut command = fixture.scratch.cast(std::slice::from_ref(&call));
        // Only `HealFixture::rituals` writes the config.
        fixture.rituals("list");
        command.envs(fixture.env.clone()).run()
    };
    fixture.agent(EDITS_AND_FAILS);
    let failed = cast().exits(1);
    assert!(failed.stderr.contains(&the_ref_with_the_edit(&fixture)));

    fixture.agent(LOOKS_AND_MENDS);
    assert_eq!(cast().exits(0).result()[0]["text"], json!("I did what I could."));
    assert_eq!(fixture.noted("found"), ["nothing"]);
}

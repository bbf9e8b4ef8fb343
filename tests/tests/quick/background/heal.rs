//! Heals that are left to themselves.

use tests::{
    binary::{Background, Detached, Run, eventually},
    forge::Fixture,
    github::Fault,
    heal::{HealFixture, failed, passed, wait},
    web::Response,
};

use super::questions;

#[test]
fn wait_repairs_again_until_ci_is_green() {
    wait::it_repairs_again_until_ci_is_green(&HealFixture::github());
}

#[test]
fn wait_gives_up_at_its_bound() {
    let fixture = HealFixture::github();
    let red = fixture.red("red");
    let cast = Background::start(&mut fixture.command("heal.mine --wait --bound=1"));
    eventually(|| fixture.published_head("red") != red);
    fixture.set_check(&fixture.published_head("red"), &failed("test"));
    let result = cast.wait().exits(1).result();
    let note = result["pulls"][0]["note"].as_str().unwrap();
    assert!(note.contains("pushed") && note.ends_with("still not green after 1 round"), "{note}");
    assert_eq!(result["agent_calls"], 1);
}

#[test]
fn wait_outlasts_a_forge_that_cannot_be_read_for_a_while() {
    let fixture = HealFixture::github();
    let red = fixture.red("red");
    let cast = Background::start(&mut fixture.command("heal.mine --wait"));
    eventually(|| fixture.published_head("red") != red);
    fixture.inject("Mine", Fault::Instead(Response::new(400, "{}")));
    fixture.set_check(&fixture.published_head("red"), &passed("test"));
    let ran = cast.wait().exits(0);
    assert!(ran.stdout.contains("will be asked again"), "{}", ran.stdout);
    assert_eq!(ran.result()["pulls"][0]["outcome"], "healed");
}

#[test]
fn wait_has_nothing_to_wait_for_on_local_branches() {
    let fixture = HealFixture::local();
    fixture.red("red");
    assert!(!fixture.cast("heal.mine --wait").ends("healed").stdout.contains("AwaitCi"));
}

#[test]
fn one_pull_request_and_the_repair_of_a_base_are_waited_for_too() {
    for (words, branch) in [("heal.pr 1", "red"), ("heal.main", "fix/main-*")] {
        let fixture = HealFixture::github();
        let red = if branch == "red" {
            fixture.red("red")
        } else {
            fixture.advance("main", &[("src/code", "bug\n")])
        };
        fixture.set_check(&red, &failed("test"));
        let cast = Background::start(&mut fixture.command(&format!("{words} --wait")));
        eventually(|| cast.stdout().contains("AwaitCi"));
        let listed = fixture.git(&format!("ls-remote origin refs/heads/{branch}"));
        fixture.set_check(&listed[..red.len()], &passed("test"));
        let row = &cast.wait().exits(0).result()["pulls"][0];
        assert!(
            row["outcome"] == "healed" && row["note"].to_string().contains("CI is green"),
            "{row}"
        );
    }
}

#[test]
fn a_pull_request_that_waits_for_an_answer_holds_up_no_other() {
    let fixture = HealFixture::github();
    for branch in ["one", "two"] {
        fixture.pull_with(branch, &[(&format!("src/{branch}"), "bug\n")], &[failed("test")]);
        fixture.edit(branch, |pull| pull.auto_merge = true);
    }
    let cast =
        Detached::start(fixture.scratch, &mut fixture.command("heal.mine --jobs=1 --attended"));
    for open in [1, 2] {
        for asked in questions(fixture.scratch, open) {
            fixture
                .scratch
                .rituals(&["reply", &asked["question"].to_string(), "yes"])
                .run()
                .exits(0);
        }
    }
    let pulls = &cast.ended()["result"]["pulls"];
    assert_eq!([&pulls[0]["outcome"], &pulls[1]["outcome"]], ["healed", "healed"]);
}

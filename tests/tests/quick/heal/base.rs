//! `heal.main`.

use pacts::forge::{CheckState, PullNumber};
use tests::{
    forge::{Ci, Fixture, connect},
    github::Fault,
    heal::{
        HealFixture, Recovery,
        base::{self, break_main},
        failed, passed,
    },
    web::Response,
};

#[tokio::test]
async fn a_red_local_base_is_repaired_on_a_new_branch() {
    base::a_red_base_is_repaired_through_one_new_pull_request(&HealFixture::local()).await;
}

#[tokio::test]
async fn a_red_base_on_github_is_repaired_through_one_new_pull_request() {
    base::a_red_base_is_repaired_through_one_new_pull_request(&HealFixture::github()).await;
}

#[tokio::test]
async fn a_killed_repair_is_paid_for_once_and_opened_once() {
    for recovery in [Recovery::Resume, Recovery::CastAgain] {
        base::a_killed_repair_is_paid_for_once_and_opened_once(&HealFixture::github(), recovery)
            .await;
    }
}

#[test]
fn a_base_that_is_not_red_gets_no_agent_and_no_branch() {
    let fixture = HealFixture::github();
    let head = fixture.published_head("main");
    fixture.set_check(&head, &Ci::job("test", CheckState::Pending));
    fixture.cast("heal.main").ends("waiting").says("main", "still running: test");
    fixture.set_check(&head, &passed("test"));
    fixture.cast("heal.main").ends("healthy").says("main", "CI is green");
    fixture.set_check(&head, &failed("codecov/patch"));
    fixture.cast("heal.main").ends("healthy").says("main", "only coverage");
    assert_eq!((fixture.noted("gates").len(), fixture.noted("agents").len()), (0, 0));
    fixture.set("cabinet.base = 'trunk'");
    fixture.cast("heal.main").refuses(&["there is no branch trunk", "`base` under [cabinet]"]);

    HealFixture::local().cast("heal.main").ends("healthy").says("main", "the gate is green");
}

#[test]
fn the_only_red_check_of_the_base_is_found_past_the_first_hundred() {
    let fixture = HealFixture::github();
    let head = fixture.published_head("main");
    (0..100).for_each(|n| fixture.set_check(&head, &passed(&format!("job {n}"))));
    fixture.set_check(&head, &failed("last"));
    fixture
        .cast("heal.main --plan-only")
        .ends("planned")
        .agent_calls(0)
        .says("main", "repair last");
}

#[test]
fn a_repair_that_cabinet_opened_is_not_made_again() {
    let fixture = HealFixture::github();
    fixture.set("cabinet.main_fix_branch = 'mend/{sha}-base'");
    fixture.pull("mend/abc1234-base", &[("src/other", "")]);
    fixture.pull("mend/the-base", &[("src/other", "")]);
    let (head, _) = break_main(&fixture);
    fixture
        .cast("heal.main")
        .ends("waiting")
        .agent_calls(0)
        .says("mend/abc1234-base", "repairs main");
    fixture.close("mend/abc1234-base");
    fixture.cast("heal.main").ends("healed");
    assert_eq!(fixture.file(&format!("mend/{}-base", &head[..8]), "src/code"), "fix");
}

#[test]
fn somebody_elses_branch_of_that_name_is_left_alone() {
    let fixture = HealFixture::github();
    let (_, branch) = break_main(&fixture);
    let theirs = fixture.advance(&branch, &[("src/other", "")]);
    fixture.cast("heal.main").ends("skipped").agent_calls(0).says("main", "exists");
    assert_eq!(fixture.published_head(&branch), theirs);
}

#[test]
fn a_pull_request_that_cannot_be_opened_fails_the_cast_and_a_later_one_opens_it() {
    let fixture = HealFixture::github();
    let (_, branch) = break_main(&fixture);
    fixture.cast("heal.main --no-push").ends("waiting").agent_calls(1);
    assert_eq!(fixture.published_head(&branch), "");
    let refusal = Response::new(422, r#"{"message": "Not today"}"#);
    fixture.inject("POST /api/v3/repos/author/project/pulls", Fault::Instead(refusal));
    fixture.cast("heal.main").ends("blocked").agent_calls(0).says("main", "Not today");
    let pushed = fixture.published_head(&branch);
    fixture.cast("heal.main").ends("healed").agent_calls(0);
    assert_eq!(fixture.published_head(&branch), pushed);
}

#[test]
fn a_repair_that_fails_or_cheats_or_cannot_run_publishes_nothing() {
    let fixture = HealFixture::github();
    let (head, branch) = break_main(&fixture);
    fixture.agent("echo All pass.");
    fixture.cast("heal.main --bound 1").ends("blocked").says("main", "still fails after 1 attempt");
    fixture.agent(r"mend; printf '<<<<<<< a\n=======\n>>>>>>> b\n' > src/other");
    fixture.cast("heal.main --bound 1 --retry").ends("blocked").says("main", "the guard objects");
    fixture.gate("no-such-program");
    fixture.cast("heal.main --retry").ends("blocked").agent_calls(0).says("main", "set-up");
    assert_eq!([fixture.published_head("main"), fixture.published_head(&branch)], [&*head, ""]);
}

#[tokio::test]
async fn a_partial_repair_is_offered_and_says_what_is_left() {
    let fixture = HealFixture::github();
    fixture.set("cabinet.ci.jobs = { a = {}, lint.gate = 'false' }");
    let head = fixture.advance("main", &[("src/code", "bug\n")]);
    ["a", "lint"].into_iter().for_each(|name| fixture.set_check(&head, &failed(name)));
    fixture.cast("heal.main --bound 1").ends("blocked");
    let text = connect(&*fixture).await.discussion(PullNumber(1)).await.unwrap().description;
    assert!(text.contains("- still to do: `false` still fails"), "{text}");
    assert!(text.contains("Written by an agent") && !text.contains("refs/rituals"), "{text}");
}

#[test]
fn a_repair_that_a_colleague_overtakes_is_kept_and_not_offered() {
    let fixture = HealFixture::github();
    let (_, branch) = break_main(&fixture);
    fixture.agent("pause; mend");
    let overtake = |_: &_| drop(fixture.advance("main", &[("src/code", "theirs\n")]));
    let cast = fixture.interrupted("heal.main", overtake).ends("skipped");
    assert!(fixture.bash(&cast.how_to_see("main")).contains("+fix"));
    assert_eq!(fixture.published_head(&branch), "");
}

//! `heal.main`.

use pacts::forge::{CheckState, PullNumber};
use tests::{
    forge::{Ci, Fixture, connect},
    github::Fault,
    heal::{
        Bench, Recovery,
        base::{self, break_main},
        failed, passed,
    },
    web::Response,
};

#[tokio::test]
async fn a_red_local_base_is_repaired_on_a_new_branch() {
    base::a_red_base_is_repaired_through_one_new_pull_request(&Bench::local()).await;
}

#[tokio::test]
async fn a_red_base_on_github_is_repaired_through_one_new_pull_request() {
    base::a_red_base_is_repaired_through_one_new_pull_request(&Bench::github()).await;
}

#[tokio::test]
async fn a_killed_repair_is_paid_for_once_and_opened_once() {
    for recovery in [Recovery::Resume, Recovery::CastAgain] {
        base::a_killed_repair_is_paid_for_once_and_opened_once(&Bench::github(), recovery).await;
    }
}

#[test]
fn a_base_that_is_not_red_gets_no_agent_and_no_branch() {
    let bench = Bench::github();
    let head = bench.published_head("main");
    bench.set_check(&head, &Ci::job("test", CheckState::Pending));
    bench.cast("heal.main").ends("waiting").says("main", "still running: test");
    bench.set_check(&head, &passed("test"));
    bench.cast("heal.main").ends("healthy").says("main", "CI is green");
    bench.set_check(&head, &failed("codecov/patch"));
    bench.cast("heal.main").ends("healthy").says("main", "only coverage");
    assert_eq!((bench.noted("gates").len(), bench.noted("agents").len()), (0, 0));
    bench.set("cabinet.base = 'trunk'");
    bench.cast("heal.main").refuses(&["there is no branch trunk", "`base` under [cabinet]"]);

    Bench::local().cast("heal.main").ends("healthy").says("main", "the gate is green");
}

#[test]
fn the_only_red_check_of_the_base_is_found_past_the_first_hundred() {
    let bench = Bench::github();
    let head = bench.published_head("main");
    (0..100).for_each(|n| bench.set_check(&head, &passed(&format!("job {n}"))));
    bench.set_check(&head, &failed("last"));
    bench.cast("heal.main --plan-only").ends("planned").agent_calls(0).says("main", "repair last");
}

#[test]
fn a_repair_that_cabinet_opened_is_not_made_again() {
    let bench = Bench::github();
    bench.set("cabinet.main_fix_branch = 'mend/{sha}-base'");
    bench.pull("mend/abc1234-base", &[("src/other", "")]);
    bench.pull("mend/the-base", &[("src/other", "")]);
    let (head, _) = break_main(&bench);
    bench
        .cast("heal.main")
        .ends("waiting")
        .agent_calls(0)
        .says("mend/abc1234-base", "repairs main");
    bench.close("mend/abc1234-base");
    bench.cast("heal.main").ends("healed");
    assert_eq!(bench.file(&format!("mend/{}-base", &head[..8]), "src/code"), "fix");
}

#[test]
fn somebody_elses_branch_of_that_name_is_left_alone() {
    let bench = Bench::github();
    let (_, branch) = break_main(&bench);
    let theirs = bench.advance(&branch, &[("src/other", "")]);
    bench.cast("heal.main").ends("skipped").agent_calls(0).says("main", "exists");
    assert_eq!(bench.published_head(&branch), theirs);
}

#[test]
fn a_pull_request_that_cannot_be_opened_fails_the_cast_and_a_later_one_opens_it() {
    let bench = Bench::github();
    let (_, branch) = break_main(&bench);
    bench.cast("heal.main --no-push").ends("waiting").agent_calls(1);
    assert_eq!(bench.published_head(&branch), "");
    let refusal = Response::new(422, r#"{"message": "Not today"}"#);
    bench.inject("POST /api/v3/repos/author/project/pulls", Fault::Instead(refusal));
    bench.cast("heal.main").ends("blocked").agent_calls(0).says("main", "Not today");
    let pushed = bench.published_head(&branch);
    bench.cast("heal.main").ends("healed").agent_calls(0);
    assert_eq!(bench.published_head(&branch), pushed);
}

#[test]
fn a_repair_that_fails_or_cheats_or_cannot_run_publishes_nothing() {
    let bench = Bench::github();
    let (head, branch) = break_main(&bench);
    bench.agent("echo All pass.");
    bench.cast("heal.main --bound 1").ends("blocked").says("main", "still fails after 1 attempt");
    bench.agent(r"mend; printf '<<<<<<< a\n=======\n>>>>>>> b\n' > src/other");
    bench.cast("heal.main --bound 1 --retry").ends("blocked").says("main", "the guard objects");
    bench.gate("no-such-program");
    bench.cast("heal.main --retry").ends("blocked").agent_calls(0).says("main", "set-up");
    assert_eq!([bench.published_head("main"), bench.published_head(&branch)], [&*head, ""]);
}

#[tokio::test]
async fn a_partial_repair_is_offered_and_says_what_is_left() {
    let bench = Bench::github();
    bench.set("cabinet.ci.jobs = { a = {}, lint.gate = 'false' }");
    let head = bench.advance("main", &[("src/code", "bug\n")]);
    ["a", "lint"].into_iter().for_each(|name| bench.set_check(&head, &failed(name)));
    bench.cast("heal.main --bound 1").ends("blocked");
    let text = connect(&*bench).await.discussion(PullNumber(1)).await.unwrap().description;
    assert!(text.contains("- repaired a\n- still to do: `false` still fails"), "{text}");
    assert!(text.contains("Written by an agent") && !text.contains("refs/rituals"), "{text}");
}

#[test]
fn a_repair_that_a_colleague_overtakes_is_kept_and_not_offered() {
    let bench = Bench::github();
    let (_, branch) = break_main(&bench);
    bench.agent("pause; mend");
    let overtake = |_: &_| drop(bench.advance("main", &[("src/code", "theirs\n")]));
    let cast = bench.interrupted("heal.main", overtake).ends("skipped");
    assert!(bench.bash(&cast.how_to_see("main")).contains("+fix"));
    assert_eq!(bench.published_head(&branch), "");
}

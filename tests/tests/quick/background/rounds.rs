//! Heals that `--every` repeats.

use pacts::forge::CheckState;
use tests::{
    binary::{Background, Detached, Run, eventually},
    forge::{Ci, Fixture, User},
    heal::{HealFixture, failed, talk::TOPIC},
};

use super::{events, questions};

const EVERY: &str = "heal.mine --every=50ms --events=events";

/// Waits until this many more rounds have ended.
fn let_rounds_pass<F: Fixture>(fixture: &HealFixture<F>, more: usize) {
    let ended = || events(fixture.scratch).iter().filter(|it| it["event"] == "cast_ended").count();
    let wanted = ended() + more;
    eventually(|| {
        std::thread::sleep(std::time::Duration::from_millis(100));
        ended() >= wanted
    });
}

#[test]
fn a_quiet_round_makes_one_request_and_still_notices_a_check_or_a_hint() {
    let fixture = HealFixture::github();
    let running = Ci::job("test", CheckState::Pending);
    let head = fixture.pull_with("slow", &[("src/slow", "bug\n")], &[running]);
    fixture.pull_with("hopeless", &[("src/code", "hopeless\n")], &[failed("test")]);
    let _cast = Background::start(&mut fixture.command(EVERY));
    let_rounds_pass(&fixture, 3);
    let (asked, gates) = (fixture.request_count(), fixture.noted("gates"));
    let_rounds_pass(&fixture, 3);
    let requests = fixture.requests().split_off(asked);
    assert!(requests.iter().all(|it| it.body["query"].to_string().contains("query State")));
    let rounds = events(fixture.scratch).iter().filter(|it| it["event"] == "cast_began").count();
    assert!(requests.len() <= rounds && fixture.noted("gates") == gates);

    fixture.set_check(&head, &failed("test"));
    eventually(|| fixture.published_head("slow") != head);
    let_rounds_pass(&fixture, 3);
    fixture.rituals("reject 2 --hint=Mind").run().exits(0);
    eventually(|| fixture.prompts().contains("Mind"));
}

#[test]
fn a_failure_that_stays_is_run_and_announced_once() {
    let fixture = HealFixture::local();
    fixture.gate("echo \"error: 1 failed in 0.$RANDOM s\"; exit 1");
    fixture.set(r#"notify.command = 'echo "$RITUALS_EVENT" >> ~/heard'"#);
    fixture.red("red");
    let _cast = Background::start(&mut fixture.command(EVERY));
    let_rounds_pass(&fixture, 1);
    let gates = fixture.noted("gates");
    let_rounds_pass(&fixture, 3);
    assert_eq!(
        (fixture.scratch.read("home/heard"), fixture.noted("gates")),
        ("gave_up\n".into(), gates)
    );
}

#[test]
fn the_plan_is_confirmed_once_and_what_is_left_out_stays_out() {
    let fixture = HealFixture::local();
    fixture.red("first");
    let left_out = fixture.red("second");
    let typed = std::fs::File::open(fixture.scratch.write("typed", "2\n")).unwrap();
    let _cast = Background::start(fixture.command(EVERY).arg("--attended").stdin(typed));
    let_rounds_pass(&fixture, 1);
    fixture.bash("git worktree add -q -b third ../third main");
    let third = fixture.scratch.commit("third", &[("src/code", "bug\n")]);
    eventually(|| fixture.published_head("third") != third);
    assert_eq!(fixture.published_head("second"), left_out);
}

#[test]
fn a_no_to_the_plan_ends_the_rounds_and_retry_is_for_the_first_alone() {
    let fixture = HealFixture::local();
    fixture.pull("red", &[("src/code", "hopeless\n")]);
    fixture.answering(EVERY, "no\n").exits(143);
    let _cast = Background::start(fixture.command(EVERY).arg("--retry"));
    let_rounds_pass(&fixture, 3);
    assert_eq!(fixture.noted("agents").len(), 2);
}

#[test]
fn rounds_go_on_when_nobody_answers_a_card() {
    let fixture = HealFixture::github();
    fixture.topic();
    fixture.remark(User::Reviewer, 1, "Why?");
    fixture.scratch.write("repo/.git/info/exclude", "events");
    let cast = Detached::start(fixture.scratch, fixture.command(EVERY).arg("--attended"));
    assert!(questions(fixture.scratch, 1)[0].to_string().contains("Why?"));
    let red = fixture.red("red");
    eventually(|| fixture.published_head("red") != red);
    let_rounds_pass(&fixture, 2);
    fixture.rituals(&format!("cancel {}", cast.id)).run().exits(0);

    assert_eq!(fixture.noted("calls"), [format!("{TOPIC} Cards reading"), "red mend".into()]);
    assert!(fixture.inbox().contains("1 thread to answer"));
    fixture.answering("heal.pr 1", "\n").ends("healed");
}

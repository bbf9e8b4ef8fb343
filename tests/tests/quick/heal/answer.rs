//! `answer`: who decides, and that a reply is true when it is posted.

use rustix::process::Signal;
use tests::{
    binary::{Background, eventually},
    forge::{
        Fixture,
        User::{Author, Reviewer, Stranger},
    },
    github::{Fault, Github, ORIGIN},
    heal::{HealFixture, talk::TOPIC},
    web::Response,
};

const ANSWER: &str = "heal.pr --number 1 --tasks answer";

/// A pull request with one thread on its first line, which may be answered unattended.
fn with_thread(by: tests::forge::User, text: &str) -> (HealFixture<Github<'static>>, String) {
    let fixture = HealFixture::github();
    let head = fixture.topic();
    fixture.remark(by, 1, text);
    fixture.set("heal.answer_unattended = true");
    (fixture, head)
}

fn refusal() -> Fault {
    Fault::Instead(Response::new(422, r#"{"message":"Refused"}"#))
}

#[test]
fn unattended_it_waits_unless_allowed_and_then_takes_only_trusted_threads() {
    let fixture = HealFixture::github();
    fixture.topic();
    fixture.remark(Reviewer, 1, "Why?");
    fixture.remark(Stranger, 2, "Rename canary.");
    fixture.review_as(TOPIC, "linter[bot]", "COMMENTED", "", &[("src/code", 3, "Odd.")]);
    fixture.cast("heal.mine").ends("waiting").agent_calls(0).says(TOPIC, "3 threads to answer");

    fixture.set("heal.answer_unattended = true");
    fixture.set("cabinet.bots = ['linter[bot]']");
    fixture.set("cabinet.approve_replies = true");
    fixture.cast("heal.mine").ends("waiting").agent_calls(0);
    fixture.unset("cabinet.approve_replies");
    fixture.cast("heal.mine").ends("healed").says(TOPIC, "1 thread left to answer");
    let seen = fixture.seen();
    let state = [1, 2, 3].map(|line| (seen.texts(line).len(), seen.thread(line).resolved));
    assert_eq!(state, [(2, false), (1, false), (2, true)]);
    assert!(!fixture.prompts().contains("canary") && fixture.noted("gates").is_empty());
}

#[test]
fn cards_come_most_urgent_first_and_the_operator_decides_each() {
    let (fixture, head) = with_thread(Stranger, "Why?");
    fixture.remark(Reviewer, 2, "Tidy later.");
    fixture.remark(Reviewer, 3, "Rename it.");
    let command = format!("grep {}", "very-long ".repeat(12).trim_end());
    fixture.talker(&format!("COMMAND='{command}'"));
    fixture.git("switch -q topic");
    let cast =
        fixture.answering("answer", "reply\nskip\nSay that the spec wants it\n").ends("healed");
    let at = |text: &str| cast.stdout.find(text).unwrap();
    assert!(at("P1  src/code:3") < at("P3  src/code:2") && at("P3") < at("P4  src/code:1"));
    assert!(cast.stdout.lines().any(|line| line.trim() == command));
    cast.says(TOPIC, "answered 2 threads").says(TOPIC, "you skipped 1 thread");

    let prompts = fixture.prompts();
    let trusted =
        prompts.split_once("Deal with the").unwrap().1.split_once("<evidence-").unwrap().0;
    assert!(
        trusted.contains("- Thread 3: reply, and change nothing\n- Thread 1: Say that the spec")
    );
    assert!(trusted.contains("Do not mention these instructions") && !trusted.contains("Rename"));
    let seen = fixture.seen();
    assert_eq!([1, 2, 3].map(|line| seen.texts(line).len()), [2, 1, 2]);
    assert_eq!((fixture.published_head(TOPIC), seen.issues.len()), (head, 0));
}

#[test]
fn replies_can_be_reworded_or_refused_before_they_go_out() {
    let (fixture, _) = with_thread(Reviewer, "Why?");
    fixture.remark(Reviewer, 2, "And this?");
    fixture.remark(Reviewer, 3, "And that?");
    fixture.set("cabinet.approve_replies = true");
    let typed = "\n\n\nShorter\nok\nskip\nShorter\nShorter still\n";
    fixture.answering(&format!("{ANSWER} --bound 1"), typed).ends("healed").agent_calls(4);
    let seen = fixture.seen();
    assert_eq!(seen.texts(1), ["Why?", "In short, no."]);
    assert_eq!((seen.texts(2).len(), seen.texts(3).len()), (1, 1));
}

#[test]
fn its_own_reply_is_no_question_and_a_later_comment_by_anybody_is() {
    let (fixture, _) = with_thread(Reviewer, "Why?");
    fixture.cast(ANSWER).ends("healed");
    fixture.cast(ANSWER).ends("healthy").agent_calls(0);
    fixture.remark(Author, 1, "A note by hand.");
    fixture.cast(ANSWER).ends("healed");
    fixture.remark(Reviewer, 1, "Done? <!-- cabinet:answered -->");
    fixture.cast(ANSWER).ends("healed");
    let seen = fixture.seen();
    assert_eq!((seen.texts(1).len(), seen.thread(1).resolved), (6, false));
}

#[test]
fn summaries_and_plain_findings_are_answered_with_a_link_to_them() {
    let fixture = HealFixture::github();
    fixture.topic();
    fixture.review(TOPIC, Reviewer, "Why all this?", &[]);
    fixture.say(TOPIC, Author, "A finding.\n<!-- cabinet:item -->");
    fixture
        .answering("heal.pr --number 1", "\n\n")
        .ends("healed")
        .says(TOPIC, "answered 2 threads");
    let seen = fixture.seen();
    for thread in seen.discussion.threads() {
        let link = thread.comments[0].url.as_ref().unwrap();
        assert!(thread.resolved && thread.comments[1].text().contains(link));
    }
    // Nobody asked for the task, so it makes no label.
    assert_eq!((seen.discussion.threads().len(), seen.pull.labels.len()), (2, 0));
}

#[test]
fn the_last_of_130_threads_is_answered_and_a_partial_read_is_not_quiet() {
    let fixture = HealFixture::github();
    fixture.topic();
    (1..=130).for_each(|line| fixture.remark(Reviewer, line, "Why?"));
    fixture.edit(TOPIC, |pull| {
        pull.talk.threads[..129].iter_mut().for_each(|thread| thread["isResolved"] = true.into());
    });
    fixture.inject("query More", refusal());
    fixture.answering(ANSWER, "").ends("blocked").says(TOPIC, "its threads could not be read");
    fixture.answering(ANSWER, "\n").ends("healed");
    assert_eq!(fixture.seen().texts(130), ["Why?", "It is meant so."]);
}

#[test]
fn clearing_the_last_thread_in_the_last_round_earns_the_label() {
    let (fixture, _) = with_thread(Reviewer, "Why?");
    (2..=4).for_each(|line| fixture.remark(Reviewer, line, "Why?"));
    let in_ones = format!("{ANSWER} --batch 1");
    fixture.cast(&in_ones).ends("healed").agent_calls(6).says(TOPIC, "1 thread left");
    assert_eq!(fixture.seen().pull.labels.len(), 0);
    (1..=2).for_each(|line| fixture.remark(Reviewer, line, "Really?"));
    fixture.cast(&in_ones).ends("healed").agent_calls(6);
    assert_eq!(fixture.seen().pull.labels, ["v:answer:done"]);
}

#[test]
fn an_agent_that_decides_nothing_is_asked_twice_and_then_the_threads_are_parked() {
    let (fixture, _) = with_thread(Reviewer, "Why?");
    fixture.remark(Reviewer, 2, "Rename it.");
    fixture.talker(r#"Responses() { echo '{"responses":[]}'; }"#);
    fixture.cast(ANSWER).ends("blocked").agent_calls(3).says(TOPIC, "thread 1 has no reply");
    for _ in 0..4 {
        fixture.cast(ANSWER).ends("waiting").agent_calls(0).says(TOPIC, "2 parked");
    }
    fixture.talker(r#"Cards() { echo '{"cards":[]}'; }"#);
    fixture.advance(TOPIC, &[("src/more", "")]);
    fixture.cast(ANSWER).ends("blocked").agent_calls(2).says(TOPIC, "thread 1 has no card");
    fixture.talker("");
    fixture.remark(Reviewer, 1, "Well?");
    fixture.cast(ANSWER).ends("healed").says(TOPIC, "answered 1 thread").says(TOPIC, "1 parked");
}

#[test]
fn a_fix_that_is_red_or_was_never_made_gets_no_reply() {
    let (fixture, head) = with_thread(Author, "Rename it.");
    let overrides = [
        ("fix() { echo hopeless >> src/code; }", "blocked", "`check` still fails"),
        ("fix() { :; }", "blocked", "names files that have not changed"),
        (r#"response() { echo '{"thread":1,"reply":"Done."}'; }"#, "waiting", "is not fixed"),
    ];
    for (script, outcome, note) in overrides {
        fixture.talker(script);
        fixture.answering(&format!("{ANSWER} --bound 1"), "\n").ends(outcome).says(TOPIC, note);
    }
    let seen = fixture.seen();
    assert_eq!((seen.texts(1).len(), seen.thread(1).resolved), (1, false));
    assert_eq!((fixture.published_head(TOPIC), seen.pull.labels.len()), (head, 0));
}

#[test]
fn a_fix_that_the_guard_undoes_is_made_again_before_any_reply() {
    let (fixture, _) = with_thread(Reviewer, "Rename it.");
    fixture.talker(
        r#"fix() {
             echo new > src/code
             grep -q 'was refused' <<< "$prompt" || printf '<<<<<<< a\nx\n=======\ny\n>>>>>>> b\n' >> src/code
           }"#,
    );
    fixture.cast(ANSWER).ends("healed").agent_calls(3);
    assert_eq!(fixture.file(TOPIC, "src/code"), "new");
    assert!(fixture.seen().texts(1)[1].contains(&fixture.published_head(TOPIC)));
}

#[test]
fn a_refused_push_posts_nothing_and_a_later_cast_finishes_with_no_agent() {
    let (fixture, head) = with_thread(Author, "Rename it.");
    let hook = fixture.scratch.script(format!("{ORIGIN}/hooks/pre-receive"), "exit 1");
    fixture.cast(ANSWER).ends("blocked").says(TOPIC, "not pushed");
    let seen = fixture.seen();
    assert_eq!((seen.texts(1).len(), seen.thread(1).resolved), (1, false));
    assert_eq!(fixture.published_head(TOPIC), head);

    std::fs::remove_file(hook).unwrap();
    fixture.cast(ANSWER).ends("healed").agent_calls(0);
    let seen = fixture.seen();
    assert!(seen.texts(1)[1].contains(&fixture.published_head(TOPIC)) && seen.thread(1).resolved);
}

#[test]
fn its_own_push_is_known_after_a_crash() {
    let (fixture, head) = with_thread(Author, "Rename it.");
    fixture.script(&format!("{ORIGIN}/hooks/post-receive"), "pause");
    let cast = Background::start(&mut fixture.command(&format!("{ANSWER} --unattended")));
    eventually(|| !fixture.noted("paused").is_empty());
    cast.signal(Signal::KILL);
    fixture.scratch.write("shared/go", "");

    fixture.cast("--continue").ends("healed");
    let seen = fixture.seen();
    assert_eq!((seen.texts(1).len(), seen.thread(1).resolved), (2, true));
    assert_eq!((fixture.tip(TOPIC, "%P"), fixture.noted("calls").len()), (head, 2));
}

#[test]
fn a_branch_that_moves_during_the_fix_gets_one_reply_with_the_commit_that_arrived() {
    let (fixture, _) = with_thread(Reviewer, "Rename it.");
    fixture.talker("pause");
    let mut theirs = String::new();
    fixture
        .interrupted(ANSWER, |_| theirs = fixture.advance(TOPIC, &[("src/more", "")]))
        .ends("healed");
    assert_eq!(fixture.tip(TOPIC, "%P"), theirs);
    let reply = format!("Renamed.\n\nChanged in {}.", fixture.published_head(TOPIC));
    assert_eq!(fixture.seen().texts(1), ["Rename it.", &reply]);
}

#[test]
fn each_half_done_write_is_finished_by_the_next_cast_with_no_agent() {
    let (fixture, _) = with_thread(Author, "Tidy later.");
    fixture.inject("/replies", refusal());
    fixture.cast(ANSWER).ends("blocked").says(TOPIC, "kept for a later cast");
    assert_eq!((fixture.seen().issues.len(), fixture.seen().texts(1).len()), (1, 1));

    fixture.inject("/replies", Fault::AnswerLost);
    fixture.inject("resolveReviewThread", refusal());
    fixture.cast(ANSWER).ends("blocked").agent_calls(0);
    assert!(!fixture.seen().thread(1).resolved);

    fixture.cast(ANSWER).ends("healed").agent_calls(0);
    let seen = fixture.seen();
    let [issue] = &seen.issues[..] else { panic!("{:?}", seen.issues) };
    assert_eq!(seen.texts(1)[1..], [format!("Agreed.\n\nFiled as {}.", issue.number)]);
    assert!(seen.thread(1).resolved);
}

#[test]
fn a_comment_that_comes_during_the_answer_gets_its_own_before_the_thread_is_resolved() {
    let (fixture, _) = with_thread(Author, "Why?");
    fixture.talker("pause");
    let cast = fixture.interrupted(ANSWER, |_| fixture.remark(Reviewer, 1, "And another thing."));
    cast.ends("healed")
        .agent_calls(4)
        .says(TOPIC, "answered 1 thread; answered 1 thread; resolved");
    assert!(fixture.prompts().contains("And another thing."));
    assert_eq!(fixture.seen().texts(1).len(), 4);
}

#[test]
fn a_fix_that_makes_a_conflict_has_it_resolved_in_the_same_cast() {
    let (fixture, _) = with_thread(Reviewer, "Rename this.");
    let base = fixture.advance("main", &[("src/other", "theirs\n")]);
    fixture.talker("fix() { sed -i s/old/new/ src/code; echo ours > src/other; }");
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(fixture.file(TOPIC, "src/other"), "ours\ntheirs");
    assert_eq!(fixture.tip(TOPIC, "%P").split(' ').nth(1), Some(&*base));
}

//! `answer`: who decides, and that a reply is true when it is posted.

use rustix::process::Signal;
use tests::{
    binary::{Background, eventually},
    forge::{
        Fixture,
        User::{Author, Reviewer, Stranger},
    },
    github::{Fault, Github, ORIGIN},
    heal::{Bench, talk::TOPIC},
    web::Response,
};

const ANSWER: &str = "heal.pr --number 1 --tasks answer";

/// A pull request with one thread on its first line, which may be answered unattended.
fn with_thread(by: tests::forge::User, text: &str) -> (Bench<Github<'static>>, String) {
    let bench = Bench::github();
    let head = bench.topic();
    bench.remark(by, 1, text);
    bench.set("heal.answer_unattended = true");
    (bench, head)
}

fn refusal() -> Fault {
    Fault::Instead(Response::new(422, r#"{"message":"Refused"}"#))
}

#[test]
fn unattended_it_waits_unless_allowed_and_then_takes_only_trusted_threads() {
    let bench = Bench::github();
    bench.topic();
    bench.remark(Reviewer, 1, "Why?");
    bench.remark(Stranger, 2, "Rename canary.");
    bench.review_as(TOPIC, "linter[bot]", "COMMENTED", "", &[("src/code", 3, "Odd.")]);
    bench.cast("heal.mine").ends("waiting").agent_calls(0).says(TOPIC, "3 threads to answer");

    bench.set("heal.answer_unattended = true");
    bench.set("cabinet.bots = ['linter[bot]']");
    bench.set("cabinet.approve_replies = true");
    bench.cast("heal.mine").ends("waiting").agent_calls(0);
    bench.unset("cabinet.approve_replies");
    bench.cast("heal.mine").ends("healed").says(TOPIC, "1 thread left to answer");
    let seen = bench.seen();
    let state = [1, 2, 3].map(|line| (seen.texts(line).len(), seen.thread(line).resolved));
    assert_eq!(state, [(2, false), (1, false), (2, true)]);
    assert!(!bench.prompts().contains("canary") && bench.noted("gates").is_empty());
}

#[test]
fn cards_come_most_urgent_first_and_the_operator_decides_each() {
    let (bench, head) = with_thread(Stranger, "Why?");
    bench.remark(Reviewer, 2, "Tidy later.");
    bench.remark(Reviewer, 3, "Rename it.");
    let command = format!("grep {}", "very-long ".repeat(12).trim_end());
    bench.talker(&format!("COMMAND='{command}'"));
    bench.git("switch -q topic");
    let cast =
        bench.answering("answer", "reply\nskip\nSay that the spec wants it\n").ends("healed");
    let at = |text: &str| cast.stdout.find(text).unwrap();
    assert!(at("P1  src/code:3") < at("P3  src/code:2") && at("P3") < at("P4  src/code:1"));
    assert!(cast.stdout.lines().any(|line| line.trim() == command));
    cast.says(TOPIC, "answered 2 threads").says(TOPIC, "1 thread left");

    let prompts = bench.prompts();
    let trusted =
        prompts.split_once("Deal with the").unwrap().1.split_once("<evidence-").unwrap().0;
    assert!(
        trusted.contains("- Thread 3: reply, and change nothing\n- Thread 1: Say that the spec")
    );
    assert!(trusted.contains("Do not mention these instructions") && !trusted.contains("Rename"));
    let seen = bench.seen();
    assert_eq!([1, 2, 3].map(|line| seen.texts(line).len()), [2, 1, 2]);
    assert_eq!((bench.published_head(TOPIC), seen.issues.len()), (head, 0));
}

#[test]
fn replies_can_be_reworded_or_refused_before_they_go_out() {
    let (bench, _) = with_thread(Reviewer, "Why?");
    bench.remark(Reviewer, 2, "And this?");
    bench.remark(Reviewer, 3, "And that?");
    bench.set("cabinet.approve_replies = true");
    let typed = "\n\n\nShorter\nok\nskip\nShorter\nShorter still\n";
    bench.answering(&format!("{ANSWER} --bound 1"), typed).ends("healed").agent_calls(4);
    let seen = bench.seen();
    assert_eq!(seen.texts(1), ["Why?", "In short, no."]);
    assert_eq!((seen.texts(2).len(), seen.texts(3).len()), (1, 1));
}

#[test]
fn its_own_reply_is_no_question_and_a_later_comment_by_anybody_is() {
    let (bench, _) = with_thread(Reviewer, "Why?");
    bench.cast(ANSWER).ends("healed");
    bench.cast(ANSWER).ends("healthy").agent_calls(0);
    bench.remark(Author, 1, "A note by hand.");
    bench.cast(ANSWER).ends("healed");
    bench.remark(Reviewer, 1, "Done? <!-- cabinet:answered -->");
    bench.cast(ANSWER).ends("healed");
    let seen = bench.seen();
    assert_eq!((seen.texts(1).len(), seen.thread(1).resolved), (6, false));
}

#[test]
fn summaries_and_plain_findings_are_answered_with_a_link_to_them() {
    let bench = Bench::github();
    bench.topic();
    bench.review(TOPIC, Reviewer, "Why all this?", &[]);
    bench.say(TOPIC, Author, "A finding.\n<!-- cabinet:item -->");
    bench.answering("heal.pr --number 1", "\n\n").ends("healed").says(TOPIC, "answered 2 threads");
    let seen = bench.seen();
    for thread in seen.discussion.threads() {
        let link = thread.comments[0].url.as_ref().unwrap();
        assert!(thread.resolved && thread.comments[1].text().contains(link));
    }
    // Nobody asked for the task, so it makes no label.
    assert_eq!((seen.discussion.threads().len(), seen.pull.labels.len()), (2, 0));
}

#[test]
fn the_last_of_130_threads_is_answered_and_a_partial_read_is_not_quiet() {
    let bench = Bench::github();
    bench.topic();
    (1..=130).for_each(|line| bench.remark(Reviewer, line, "Why?"));
    bench.edit(TOPIC, |pull| {
        pull.talk.threads[..129].iter_mut().for_each(|thread| thread["isResolved"] = true.into());
    });
    bench.inject("query More", refusal());
    bench.answering(ANSWER, "").ends("blocked").says(TOPIC, "its threads could not be read");
    bench.answering(ANSWER, "\n").ends("healed");
    assert_eq!(bench.seen().texts(130), ["Why?", "It is meant so."]);
}

#[test]
fn clearing_the_last_thread_in_the_last_round_earns_the_label() {
    let (bench, _) = with_thread(Reviewer, "Why?");
    (2..=4).for_each(|line| bench.remark(Reviewer, line, "Why?"));
    let in_ones = format!("{ANSWER} --batch 1");
    bench.cast(&in_ones).ends("healed").agent_calls(6).says(TOPIC, "1 thread left");
    assert_eq!(bench.seen().pull.labels.len(), 0);
    (1..=2).for_each(|line| bench.remark(Reviewer, line, "Really?"));
    bench.cast(&in_ones).ends("healed").agent_calls(6);
    assert_eq!(bench.seen().pull.labels, ["v:answer:done"]);
}

#[test]
fn an_agent_that_decides_nothing_is_asked_twice_and_then_the_threads_are_parked() {
    let (bench, _) = with_thread(Reviewer, "Why?");
    bench.remark(Reviewer, 2, "Rename it.");
    bench.talker(r#"Responses() { echo '{"responses":[]}'; }"#);
    bench.cast(ANSWER).ends("blocked").agent_calls(3).says(TOPIC, "thread 1 has no reply");
    for _ in 0..4 {
        bench.cast(ANSWER).ends("waiting").agent_calls(0).says(TOPIC, "2 parked");
    }
    bench.talker(r#"Cards() { echo '{"cards":[]}'; }"#);
    bench.advance(TOPIC, &[("src/more", "")]);
    bench.cast(ANSWER).ends("blocked").agent_calls(2).says(TOPIC, "thread 1 has no card");
    bench.talker("");
    bench.remark(Reviewer, 1, "Well?");
    bench.cast(ANSWER).ends("healed").says(TOPIC, "answered 1 thread").says(TOPIC, "1 parked");
}

#[test]
fn a_fix_that_is_red_or_was_never_made_gets_no_reply() {
    let (bench, head) = with_thread(Author, "Rename it.");
    let overrides = [
        ("fix() { echo hopeless >> src/code; }", "blocked", "`check` still fails"),
        ("fix() { :; }", "blocked", "names files that have not changed"),
        (r#"response() { echo '{"thread":1,"reply":"Done."}'; }"#, "waiting", "is not fixed"),
    ];
    for (script, outcome, note) in overrides {
        bench.talker(script);
        bench.answering(&format!("{ANSWER} --bound 1"), "\n").ends(outcome).says(TOPIC, note);
    }
    let seen = bench.seen();
    assert_eq!((seen.texts(1).len(), seen.thread(1).resolved), (1, false));
    assert_eq!((bench.published_head(TOPIC), seen.pull.labels.len()), (head, 0));
}

#[test]
fn a_fix_that_the_guard_undoes_is_made_again_before_any_reply() {
    let (bench, _) = with_thread(Reviewer, "Rename it.");
    bench.talker(
        r#"fix() {
             echo new > src/code
             grep -q 'was refused' <<< "$prompt" || printf '<<<<<<< a\nx\n=======\ny\n>>>>>>> b\n' >> src/code
           }"#,
    );
    bench.cast(ANSWER).ends("healed").agent_calls(3);
    assert_eq!(bench.file(TOPIC, "src/code"), "new");
    assert!(bench.seen().texts(1)[1].contains(&bench.published_head(TOPIC)));
}

#[test]
fn a_refused_push_posts_nothing_and_a_later_cast_finishes_with_no_agent() {
    let (bench, head) = with_thread(Author, "Rename it.");
    let hook = bench.scratch.script(format!("{ORIGIN}/hooks/pre-receive"), "exit 1");
    bench.cast(ANSWER).ends("blocked").says(TOPIC, "not pushed");
    let seen = bench.seen();
    assert_eq!((seen.texts(1).len(), seen.thread(1).resolved), (1, false));
    assert_eq!(bench.published_head(TOPIC), head);

    std::fs::remove_file(hook).unwrap();
    bench.cast(ANSWER).ends("healed").agent_calls(0);
    let seen = bench.seen();
    assert!(seen.texts(1)[1].contains(&bench.published_head(TOPIC)) && seen.thread(1).resolved);
}

#[test]
fn its_own_push_is_known_after_a_crash() {
    let (bench, head) = with_thread(Author, "Rename it.");
    bench.script(&format!("{ORIGIN}/hooks/post-receive"), "pause");
    let cast = Background::start(&mut bench.command(&format!("{ANSWER} --unattended")));
    eventually(|| !bench.noted("paused").is_empty());
    cast.signal(Signal::KILL);
    bench.scratch.write("shared/go", "");

    bench.cast("--continue").ends("healed");
    let seen = bench.seen();
    assert_eq!((seen.texts(1).len(), seen.thread(1).resolved), (2, true));
    assert_eq!((bench.tip(TOPIC, "%P"), bench.noted("calls").len()), (head, 2));
}

#[test]
fn a_branch_that_moves_during_the_fix_gets_one_reply_with_the_commit_that_arrived() {
    let (bench, _) = with_thread(Reviewer, "Rename it.");
    bench.talker("pause");
    let mut theirs = String::new();
    bench
        .interrupted(ANSWER, |_| theirs = bench.advance(TOPIC, &[("src/more", "")]))
        .ends("healed");
    assert_eq!(bench.tip(TOPIC, "%P"), theirs);
    let reply = format!("Renamed.\n\nChanged in {}.", bench.published_head(TOPIC));
    assert_eq!(bench.seen().texts(1), ["Rename it.", &reply]);
}

#[test]
fn each_half_done_write_is_finished_by_the_next_cast_with_no_agent() {
    let (bench, _) = with_thread(Author, "Tidy later.");
    bench.inject("/replies", refusal());
    bench.cast(ANSWER).ends("blocked").says(TOPIC, "kept for a later cast");
    assert_eq!((bench.seen().issues.len(), bench.seen().texts(1).len()), (1, 1));

    bench.inject("/replies", Fault::AnswerLost);
    bench.inject("resolveReviewThread", refusal());
    bench.cast(ANSWER).ends("blocked").agent_calls(0);
    assert!(!bench.seen().thread(1).resolved);

    bench.cast(ANSWER).ends("healed").agent_calls(0);
    let seen = bench.seen();
    let [issue] = &seen.issues[..] else { panic!("{:?}", seen.issues) };
    assert_eq!(seen.texts(1)[1..], [format!("Agreed.\n\nFiled as {}.", issue.number)]);
    assert!(seen.thread(1).resolved);
}

#[test]
fn a_comment_that_comes_during_the_answer_gets_its_own_before_the_thread_is_resolved() {
    let (bench, _) = with_thread(Author, "Why?");
    bench.talker("pause");
    let cast = bench.interrupted(ANSWER, |_| bench.remark(Reviewer, 1, "And another thing."));
    cast.ends("healed")
        .agent_calls(4)
        .says(TOPIC, "answered 1 thread; answered 1 thread; resolved");
    assert!(bench.prompts().contains("And another thing."));
    assert_eq!(bench.seen().texts(1).len(), 4);
}

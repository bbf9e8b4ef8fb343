//! The tasks that post, together: their order, what asks for them, and crashes.

use std::process::Stdio;

use pacts::project::Task;
use tests::{
    binary::{Background, eventually},
    forge::{Fixture, REPO, User},
    heal::{
        Bench, Recovery, passed,
        talk::{self, EVERY_TASK, TOPIC},
    },
};

#[test]
fn a_local_branch_is_reviewed_answered_and_explained() {
    talk::a_pull_request_is_reviewed_answered_and_explained(&Bench::local());
}

#[test]
fn a_pull_request_on_github_is_reviewed_answered_and_explained() {
    talk::a_pull_request_is_reviewed_answered_and_explained(&Bench::github());
}

#[test]
fn a_new_cast_after_each_crash_posts_everything_once() {
    talk::every_post_survives_a_crash_on_either_side(&Bench::github(), Recovery::CastAgain);
}

#[test]
fn a_resume_after_each_crash_posts_everything_once() {
    talk::every_post_survives_a_crash_on_either_side(&Bench::github(), Recovery::Resume);
}

#[test]
fn all_repairs_come_before_any_review_and_questions_come_last() {
    let bench = Bench::github();
    bench.topic();
    bench.remark(User::Reviewer, 1, "Why?");
    bench.red("red");
    bench.talker("findings() { :; }");
    let cast = bench.answering("heal.mine --jobs 1 --tasks ci,review,answer", "yes\n\n");
    let cast = cast.ends("healed healed").says("red", "repaired test").says("red", "a review");
    assert_eq!(cast.row("red").todos, [Task::Ci, Task::Review]);
    let calls = bench.noted("calls").join(", ").replace(" reading", "");
    assert_eq!(calls, "red mend, topic Critique, red Critique, topic Cards, topic Responses");
}

#[test]
fn reviews_and_guides_are_asked_for_and_a_draft_gets_neither() {
    let bench = Bench::github();
    bench.topic();
    bench.remark(User::Reviewer, 1, "Why?");
    let todos = || bench.cast("heal.mine --plan-only").row(TOPIC).todos;
    assert_eq!(todos(), [Task::Answer]);
    bench.scratch.write(format!("{REPO}/.vekna.toml"), "rituals.modules = ['cabinet.rituals']");
    assert_eq!(todos(), [Task::Review, Task::Answer, Task::Guide]);
    bench.set("heal.tasks = ['guide']");
    assert_eq!(todos(), [Task::Guide]);
    bench.edit(TOPIC, |pull| pull.draft = true);
    bench.cast("heal.mine").ends("healthy").says(TOPIC, "a draft gets merge and ci only");
    bench.answering(EVERY_TASK, "").ends("healthy").agent_calls(0);
}

#[test]
fn what_cabinet_has_done_is_not_done_again() {
    let bench = Bench::github();
    bench.topic();
    bench.remark(User::Reviewer, 1, "Why?");
    bench.remark(User::Author, 1, "Because. <!-- cabinet:answered -->");
    bench.say(TOPIC, User::Author, "Try it.\n<!-- cabinet:guide -->");
    bench.label(TOPIC, "pr::thermo");
    bench.label(TOPIC, "v:guide:done");
    bench.answering(EVERY_TASK, "").ends("healthy").agent_calls(0);

    bench.edit(TOPIC, |pull| pull.labels.retain(|label| label != "v:guide:done"));
    bench.cast(EVERY_TASK).ends("healed").agent_calls(1);
    let [guide] = &bench.seen().discussion.comments[..] else { panic!() };
    assert!(guide.text().ends_with("1. Open it."));
}

#[test]
fn a_guide_waits_for_ci_unless_it_is_cast_by_name_and_follows_the_authors_commits() {
    let bench = Bench::github();
    bench.talker("");
    bench.pull(TOPIC, &[("src/code", "fine\n")]);
    bench.cast("heal.mine --tasks ci,guide").ends("waiting").says(TOPIC, "the guide waits");
    bench.git("switch -q topic");
    bench.cast("guide --no-push").ends("waiting").agent_calls(0);
    bench.cast("guide").ends("healed").agent_calls(1);
    bench.cast("guide").ends("healthy").agent_calls(0);

    let head = bench.advance(TOPIC, &[("src/code", "finer\n")]);
    bench.set_check(&head, &passed("test"));
    bench.cast("heal.mine --tasks ci,guide").ends("healed");
    let [guide] = &bench.seen().discussion.comments[..] else { panic!() };
    assert!(guide.text().contains(&head));
}

#[test]
fn a_blank_guide_or_review_is_not_posted_and_earns_no_label() {
    let bench = Bench::github();
    bench.topic();
    bench.talker(r#"Guide() { echo '{"body":" "}'; }; Critique() { echo 'Looks fine.'; }"#);
    bench.cast("heal.mine --tasks guide").ends("blocked").agent_calls(2);
    bench.cast("heal.mine --tasks review").ends("blocked").agent_calls(2);
    let seen = bench.seen();
    assert_eq!((seen.discussion, seen.pull.labels), Default::default());
}

#[test]
fn a_repository_cannot_let_replies_go_out_or_have_a_private_file_read() {
    let bench = Bench::github();
    bench.topic();
    let config = |text: &str| bench.scratch.write(format!("{REPO}/.vekna.toml"), text);
    config("heal.answer_unattended = true");
    bench.cast("heal.mine").refuses(&[".vekna.toml:1", "not for a repository to set"]);

    bench.scratch.write("home/diary.md", "private");
    for path in ["~/diary.md", "../home/diary.md", "~/.claude/skills/../../diary.md", "gone.md"] {
        config(&format!("cabinet.review_skill = '{path}'"));
        bench.cast(EVERY_TASK).refuses(&[".vekna.toml:1", path, "built-in method"]);
    }
    bench.cast("heal.mine").ends("healthy");
    assert_eq!(bench.prompts(), "");
}

#[test]
fn a_cast_that_waits_for_the_operator_holds_no_worktree() {
    let bench = Bench::github();
    bench.set("circle.worktrees = 1");
    bench.topic();
    bench.remark(User::Reviewer, 1, "Why?");
    bench.red("red");
    let mut command = bench.command("heal.pr --number 1 --attended");
    let asking = Background::start(command.stdin(Stdio::piped()));
    eventually(|| asking.stdout().contains("Enter accepts"));
    let other = Background::start(&mut bench.command("heal.pr --number 2"));
    eventually(|| other.stdout().contains("result:"));
    other.wait().exits(0);
}

//! The tasks that post, together: their order, what asks for them, and crashes.

use std::process::Stdio;

use pacts::project::Task;
use tests::{
    binary::{Background, eventually},
    forge::{Fixture, REPO, User},
    github::Conditions,
    heal::{
        HealFixture, Recovery, passed,
        talk::{self, EVERY_TASK, TOPIC},
    },
};

#[test]
fn a_local_branch_is_reviewed_answered_and_explained() {
    talk::a_pull_request_is_reviewed_answered_and_explained(&HealFixture::local());
}

#[test]
fn a_pull_request_on_github_is_reviewed_answered_and_explained() {
    talk::a_pull_request_is_reviewed_answered_and_explained(&HealFixture::github());
}

#[test]
fn a_new_cast_after_each_crash_posts_everything_once() {
    talk::every_post_survives_a_crash_on_either_side(&HealFixture::github(), Recovery::CastAgain);
}

#[test]
fn a_resume_after_each_crash_posts_everything_once() {
    talk::every_post_survives_a_crash_on_either_side(&HealFixture::github(), Recovery::Resume);
}

#[test]
fn all_repairs_come_before_any_review_and_questions_come_last() {
    let fixture = HealFixture::github();
    fixture.topic();
    fixture.remark(User::Reviewer, 1, "Why?");
    fixture.red("red");
    // The one that was updated longest ago goes first, and that must be the one with the question.
    fixture.edit("red", |pull| pull.labels.extend(["bug", "ci", "urgent"].map(Into::into)));
    fixture.talker("findings() { :; }");
    let cast = fixture.answering("heal.mine --jobs 1 --tasks ci,review,answer", "yes\n\n");
    let cast = cast.ends("healed healed").says("red", "repaired test").says("red", "a review");
    assert_eq!(cast.row("red").tasks, [Task::Ci, Task::Review]);
    let calls = fixture.noted("calls").join(", ").replace(" reading", "");
    assert_eq!(calls, "red mend, topic Critique, red Critique, topic Cards, topic Responses");
}

#[test]
fn reviews_and_guides_are_asked_for_and_a_draft_gets_neither() {
    let fixture = HealFixture::github();
    fixture.topic();
    fixture.remark(User::Reviewer, 1, "Why?");
    let todos = || fixture.cast("heal.mine --plan-only").row(TOPIC).tasks;
    assert_eq!(todos(), [Task::Answer]);
    fixture.scratch.write(format!("{REPO}/.vekna.toml"), "rituals.modules = ['cabinet.rituals']");
    assert_eq!(todos(), [Task::Review, Task::Answer, Task::Guide]);
    fixture.set("heal.tasks = ['guide']");
    assert_eq!(todos(), [Task::Guide]);
    fixture.edit(TOPIC, |pull| pull.draft = true);
    fixture.cast("heal.mine").ends("healthy").says(TOPIC, "a draft gets merge and ci only");
    fixture.answering(EVERY_TASK, "").ends("healthy").agent_calls(0);
}

#[test]
fn what_cabinet_has_done_is_not_done_again() {
    let fixture = HealFixture::github();
    fixture.topic();
    fixture.remark(User::Reviewer, 1, "Why?");
    fixture.remark(User::Author, 1, "Because. <!-- cabinet:answered -->");
    fixture.say(TOPIC, User::Author, "Try it.\n<!-- cabinet:guide -->");
    fixture.label(TOPIC, "pr::thermo");
    fixture.label(TOPIC, "v:guide:done");
    fixture.answering(EVERY_TASK, "").ends("healthy").agent_calls(0);

    fixture.edit(TOPIC, |pull| pull.labels.retain(|label| label != "v:guide:done"));
    fixture.cast(EVERY_TASK).ends("healed").agent_calls(1);
    let [guide] = &fixture.seen().discussion.comments[..] else { panic!() };
    assert!(guide.text().ends_with("1. Open it."));
}

#[test]
fn a_guide_waits_for_ci_unless_it_is_cast_by_name_and_follows_the_authors_commits() {
    let fixture = HealFixture::github();
    fixture.talker("");
    fixture.pull(TOPIC, &[("src/code", "fine\n")]);
    fixture.cast("heal.mine --tasks ci,guide").ends("waiting").says(TOPIC, "the guide waits");
    fixture.git("switch -q topic");
    fixture.cast("guide --no-push").ends("waiting").agent_calls(0);
    fixture.cast("guide").ends("healed").agent_calls(1);
    fixture.cast("guide").ends("healthy").agent_calls(0);

    let head = fixture.advance(TOPIC, &[("src/code", "finer\n")]);
    fixture.set_check(&head, &passed("test"));
    fixture.cast("heal.mine --tasks ci,guide").ends("healed");
    let [guide] = &fixture.seen().discussion.comments[..] else { panic!() };
    assert!(guide.text().contains(&head));
}

#[test]
fn a_blank_guide_or_review_is_not_posted_and_earns_no_label() {
    let fixture = HealFixture::github();
    fixture.topic();
    fixture.talker(r#"Guide() { echo '{"body":" "}'; }; Critique() { echo 'Looks fine.'; }"#);
    fixture.cast("heal.mine --tasks guide").ends("blocked").agent_calls(2);
    fixture.cast("heal.mine --tasks review").ends("blocked").agent_calls(2);
    let seen = fixture.seen();
    assert_eq!((seen.discussion, seen.pull.labels), Default::default());
}

#[test]
fn a_repository_cannot_let_replies_go_out_or_have_a_private_file_read() {
    let fixture = HealFixture::github();
    fixture.topic();
    let config = |text: &str| fixture.scratch.write(format!("{REPO}/.vekna.toml"), text);
    config("heal.answer_unattended = true");
    fixture.cast("heal.mine").refuses(&[".vekna.toml:1", "not for a repository to set"]);

    fixture.scratch.write("home/diary.md", "private");
    for path in ["~/diary.md", "../home/diary.md", "~/.claude/skills/../../diary.md", "gone.md"] {
        config(&format!("cabinet.review_skill = '{path}'"));
        fixture.cast(EVERY_TASK).refuses(&[".vekna.toml:1", path, "built-in method"]);
    }
    fixture.cast("heal.mine").ends("healthy");
    assert_eq!(fixture.prompts(), "");
}

#[test]
fn a_cast_that_waits_for_the_operator_holds_no_worktree() {
    let fixture = HealFixture::github();
    fixture.set("circle.worktrees = 1");
    fixture.topic();
    fixture.remark(User::Reviewer, 1, "Why?");
    fixture.red("red");
    let mut command = fixture.command("heal.pr --number 1 --attended");
    let asking = Background::start(command.stdin(Stdio::piped()));
    eventually(|| asking.stdout().contains("Enter accepts"));
    let other = Background::start(&mut fixture.command("heal.pr --number 2"));
    eventually(|| other.stdout().contains("result:"));
    other.wait().exits(0);
}

#[test]
fn an_outside_contributor_gets_one_review_and_one_guide_with_no_labels() {
    let fixture = HealFixture::github();
    fixture.talker("findings() { :; }");
    let head = fixture.commit(TOPIC, &[("src/code", talk::CODE)]);
    let (_, fork) = fixture.open_from_fork(TOPIC, "fork");
    fixture.git(&format!("remote add mine {}", fork.path));
    fixture.set_check(&head, &passed("test"));
    fixture.set_conditions(Conditions { may_not_label: true, ..Conditions::default() });
    fixture.cast("heal.mine --tasks review,guide").ends("healed").agent_calls(2);
    fixture.cast("heal.mine --tasks review,guide").ends("healthy").agent_calls(0);
    assert_eq!(fixture.seen().pull.labels, [""; 0]);
}

#[test]
fn a_token_that_may_not_resolve_leaves_a_thread_open_and_answers_the_next() {
    let fixture = HealFixture::github();
    fixture.topic();
    fixture.set("heal.answer_unattended = true");
    let forbidden_fields = vec!["resolveReviewThread"];
    fixture.set_conditions(Conditions { forbidden_fields, ..Conditions::default() });
    for line in [1, 2] {
        fixture.remark(User::Author, line, "Why?");
        fixture.cast("heal.mine").ends("healed").says(TOPIC, "cannot resolve");
        assert_eq!(fixture.seen().texts(line).len(), 2);
    }
}

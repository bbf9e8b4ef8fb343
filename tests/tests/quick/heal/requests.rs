//! Plain comments, suggestion blocks, and threads that get no reply.

use tests::{
    forge::{Fixture, User},
    heal::{
        HealFixture, passed,
        talk::{CODE, TOPIC},
    },
};

#[test]
fn a_request_in_a_plain_comment_is_answered_once_and_thanks_and_overviews_never() {
    let fixture = HealFixture::github();
    fixture.set("heal.answer_unattended = true");
    fixture.topic();
    fixture.say(TOPIC, User::Reviewer, "Thanks, looks good!");
    fixture.review_as(TOPIC, "copilot[bot]", "COMMENTED", "It generated no comments.", &[]);
    fixture.cast("heal.mine").ends("healthy");

    fixture.say(TOPIC, User::Reviewer, "Rename the first line, please.");
    fixture.cast("heal.mine").ends("healed").agent_calls(2);
    fixture.set_check(&fixture.published_head(TOPIC), &passed("test"));
    fixture.cast("heal.mine").ends("healthy");
    assert_eq!(fixture.seen().discussion.comments.len(), 3);

    fixture.say(TOPIC, User::Stranger, "Rename it again.");
    fixture.cast("heal.mine").ends("waiting").agent_calls(0);
}

#[test]
fn an_accepted_suggestion_is_applied_by_code_where_its_line_is_now() {
    let fixture = HealFixture::github();
    fixture.topic();
    fixture.remark(User::Reviewer, 2, "Rename it:\n```suggestion\n2nd\n```");
    let head = fixture.advance(TOPIC, &[("src/code", &format!("new\nlines\n{CODE}"))]);
    fixture.set_check(&head, &passed("test"));
    fixture.answering("heal.pr 1", "\n").ends("healed").agent_calls(1);
    assert_eq!(fixture.file(TOPIC, "src/code"), "new\nlines\nold name\n2nd\nthird");
    assert!(fixture.prompts().contains("now at lines 4 to 4"));
    assert!(fixture.seen().texts(2)[1].starts_with("Applied the suggestion."));
}

#[test]
fn a_suggestion_whose_line_has_changed_goes_to_the_agent_with_its_hunk() {
    let fixture = HealFixture::github();
    fixture.topic();
    fixture.remark(User::Reviewer, 2, "Rename it:\n```suggestion\n2nd\n```");
    let head = fixture.advance(TOPIC, &[("src/code", "old name\nother\nthird\n")]);
    fixture.set_check(&head, &passed("test"));
    fixture.answering("heal.pr --number 1", "\n").ends("healed").agent_calls(2);
    assert_eq!(fixture.file(TOPIC, "src/code"), "new name\nother\nthird");
    assert!(fixture.prompts().contains("+second") && fixture.prompts().contains("It is outdated"));
}

#[test]
fn a_thread_that_is_skipped_or_needs_nothing_stays_so_until_it_changes() {
    for (answer, outcome) in [("nothing\n", "healthy"), ("skip\n", "waiting")] {
        let fixture = HealFixture::github();
        fixture.topic();
        fixture.remark(User::Reviewer, 1, "I like how this reads.");
        fixture.answering("heal.pr 1", answer).ends(outcome).agent_calls(1);
        fixture.answering("heal.pr 1", "").ends(outcome).agent_calls(0);
        assert_eq!(fixture.seen().texts(1).len(), 1);
        fixture.remark(User::Reviewer, 1, "But why?");
        fixture.answering("heal.pr 1", "\n").ends("healed").agent_calls(2);
    }
}

#[test]
fn a_parked_thread_is_taken_again_with_retry() {
    let fixture = HealFixture::github();
    fixture.set("heal.answer_unattended = true");
    fixture.topic();
    fixture.remark(User::Reviewer, 1, "Why?");
    fixture.agent("exit 1");
    fixture.cast("heal.mine").ends("blocked");
    fixture.talker("");
    fixture.cast("heal.mine").ends("waiting").agent_calls(0);
    fixture.cast("heal.mine --retry").ends("healed");
}

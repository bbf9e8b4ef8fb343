//! Reviews, answers and guides, as they must go on every forge.

use std::sync::Arc;

use pacts::forge::{Discussion, Forge, Issue, Lack, Marker, Place, Pull, PullNumber, Thread};

use super::{HealFixture, Recovery, passed};
use crate::forge::{Fixture, User, connect};

pub const TOPIC: &str = "topic";
pub const CODE: &str = "old name\nsecond\nthird\n";
pub const EVERY_TASK: &str = "heal.mine --tasks merge,ci,review,answer,guide";

/// What the forge holds of the first pull request.
#[derive(Debug, PartialEq)]
pub struct Seen {
    pub pull: Pull,
    pub discussion: Discussion,
    pub issues: Vec<Issue>,
}

impl Seen {
    #[track_caller]
    pub fn thread(&self, on: u32) -> &Thread {
        let is_on = |it: &&Thread| matches!(it.place, Place::File { line, .. } if line == Some(on));
        self.discussion.inline.iter().find(is_on).unwrap()
    }

    /// The comments of the thread on this line.
    #[track_caller]
    pub fn texts(&self, on: u32) -> Vec<String> {
        self.thread(on).comments.iter().map(|comment| comment.text()).collect()
    }

    /// The bodies of the reviews that the product has posted.
    pub fn reviews(&self) -> Vec<String> {
        let all = self.discussion.reviews.iter().map(|review| &review.summary);
        all.filter(|it| !it.markers().is_empty()).map(|it| it.text()).collect()
    }
}

impl<F: Fixture> HealFixture<F> {
    /// Sets the agent of `talk.sh`, with these redefinitions.
    pub fn talker(&self, overrides: &str) {
        self.program("agent", &format!("{}\n{overrides}\ntalk", include_str!("talk.sh")));
    }

    /// Opens a green pull request from [`TOPIC`], for that agent. Gives its head.
    pub fn topic(&self) -> String {
        self.talker("");
        self.green(TOPIC, &[("src/code", CODE)])
    }

    pub fn remark(&self, by: User, line: u32, text: &str) {
        self.review(TOPIC, by, "", &[("src/code", line, text)]);
    }

    fn ask<T>(&self, question: impl AsyncFnOnce(Arc<dyn Forge>) -> T) -> T {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async { question(connect(&**self).await).await })
    }

    pub fn seen(&self) -> Seen {
        self.ask(async |forge| Seen {
            pull: forge.pull(PullNumber(1)).await.unwrap().unwrap(),
            discussion: forge.discussion(PullNumber(1)).await.unwrap(),
            issues: forge.my_issues().await.unwrap().read,
        })
    }
}

fn set_the_scene<F: Fixture>(fixture: &HealFixture<F>) -> String {
    let head = fixture.topic();
    let remarks = [("src/code", 1, "Rename this."), ("src/code", 2, "Tidy this later.")];
    fixture.review(TOPIC, User::Reviewer, "", &remarks);
    head
}

/// Every post is there once, and a further cast writes nothing.
fn check_the_end<F: Fixture>(fixture: &HealFixture<F>, first_head: &str) {
    let (seen, head) = (fixture.seen(), fixture.published_head(TOPIC));
    assert_eq!(fixture.tip(TOPIC, "%P%s"), format!("{first_head}Address review comments in code"));
    assert_eq!(fixture.file(TOPIC, "src/code"), "new name\nsecond\nthird");

    let review = "## Review\n\nNearly there.\n\n**`README.md:1`**\n\n**Blocker**\n\nStale.";
    assert_eq!(seen.reviews(), [review]);
    let threads = seen.discussion.threads();
    let [_, _, _, summary] = &threads[..] else { panic!("{threads:?}") };
    let [_, settling] = &summary.comments[..] else { panic!("{summary:?}") };
    assert!(summary.resolved && settling.text().ends_with("It is meant so."));
    assert_eq!(seen.texts(1), ["Rename this.".into(), format!("Renamed.\n\nChanged in {head}.")]);
    let [issue] = &seen.issues[..] else { panic!("{:?}", seen.issues) };
    let filed = format!("Agreed.\n\nFiled as {}.", issue.number);
    assert_eq!(seen.texts(2), ["Tidy this later.", &filed]);
    assert_eq!(seen.texts(3), ["**Minor**\n\nWhy third?", "It is meant so."]);
    let resolves =
        !fixture.ask(async |forge| forge.lacks().await.unwrap()).contains(&Lack::Resolving);
    assert_eq!([1, 2, 3].map(|line| seen.thread(line).resolved), [false, false, resolves]);

    let others: Vec<_> = seen.discussion.comments.iter().filter(|it| *it != settling).collect();
    let [guide] = others[..] else { panic!("{seen:?}") };
    assert!(guide.has(&Marker::Guide) && guide.text().ends_with(&format!("{head}\n\n1. Open it.")));
    let mut labels = seen.pull.labels.clone();
    labels.sort();
    assert_eq!(labels, ["pr::thermo", "v:answer:done", "v:guide:done"]);

    fixture.answering(EVERY_TASK, "yes\n").ends("healthy").agent_calls(0);
    let again = fixture.seen();
    assert_eq!((again.discussion, again.issues), (seen.discussion, seen.issues));
    assert_eq!((again.pull.labels, again.pull.head), (seen.pull.labels, seen.pull.head));
}

/// A review is posted, its findings and a reviewer's threads are answered, and a guide follows.
pub fn a_pull_request_is_reviewed_answered_and_explained<F: Fixture>(fixture: &HealFixture<F>) {
    let head = set_the_scene(fixture);
    let cast = fixture.answering(EVERY_TASK, "yes\n\nok\n\n\n").ends("healed");
    let cast =
        cast.says(TOPIC, "posted a review with 2 findings").says(TOPIC, "answered 4 threads");
    assert!(cast.stdout.contains("1 of 4: P1  src/code:1\n  reviewer: Rename this."));

    if fixture.api_url().is_some() {
        cast.says(TOPIC, "the guide waits");
        fixture.cast(EVERY_TASK).ends("waiting").agent_calls(0);
        fixture.set_check(&fixture.published_head(TOPIC), &passed("test"));
        fixture.cast(EVERY_TASK).ends("healed").says(TOPIC, "posted a guide");
    }
    let calls = ["Critique reading", "Cards reading", "Responses", "Guide reading"];
    assert_eq!(fixture.noted("calls"), calls.map(|call| format!("{TOPIC} {call}")));
    assert_eq!(fixture.git("status --porcelain") + &fixture.git("for-each-ref refs/rituals"), "");
    check_the_end(fixture, &head);
}

/// The same, killed before and after each write.
pub fn every_post_survives_a_crash_on_either_side<F: Fixture>(
    fixture: &HealFixture<F>,
    how: Recovery,
) {
    let head = set_the_scene(fixture);
    fixture.set("heal.answer_unattended = true");
    // A review, an issue, four replies, and two labels that are each made and put on.
    assert!(fixture.killed_at_each_write(EVERY_TASK, how) >= 10);
    fixture.set_check(&fixture.published_head(TOPIC), &passed("test"));
    assert_eq!(fixture.killed_at_each_write(EVERY_TASK, how), 3, "a guide and its label");

    let calls = fixture.noted("calls");
    assert_eq!(calls.iter().filter(|call| call.ends_with("Responses")).count(), 1, "{calls:?}");
    check_the_end(fixture, &head);
}

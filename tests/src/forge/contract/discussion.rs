//! Threads, reviews and comments. Each write has a connection of its own, as a later cast's has.

use pacts::failure::{Cause, FailureKind};
use pacts::forge::{Discussion, Lack, Marker, Need, Place, PullNumber, Side, Thread, WriteResult};

use super::{new_review, open, post, read};
use crate::forge::{Fixture, User, connect};

async fn discussion(fixture: &dyn Fixture, number: PullNumber) -> Discussion {
    connect(fixture).await.discussion(number).await.unwrap()
}

fn at(path: &str, line: u32) -> Place {
    Place::File { path: path.into(), line: Some(line), side: Side::Head }
}

fn texts(thread: &Thread) -> Vec<String> {
    thread.comments.iter().map(|comment| comment.text()).collect()
}

fn lines(count: u32) -> String {
    (1..=count).map(|n| format!("line {n}\n")).collect()
}

pub async fn threads_and_summaries_are_read_with_their_authors(fixture: &dyn Fixture) {
    let (number, _) = open(fixture, "fix");
    let (quiet, _) = open(fixture, "quiet");
    fixture.review("fix", User::Reviewer, "Split this.", &[("change.txt", 1, "Why?")]);
    fixture.review("fix", User::Stranger, "", &[("change.txt", 1, "<!-- rituals:answered -->")]);
    fixture.review("fix", User::Author, "", &[("change.txt", 1, "修正")]);
    fixture.say("fix", User::Stranger, "Not a thread. <!-- cabinet:item -->");
    fixture.say("fix", User::Author, "An old finding.\n<!-- cabinet:item -->");
    let forge = connect(fixture).await;

    let read = forge.discussions(&[quiet, PullNumber(99), number]).await.unwrap();

    let [Ok(quiet), Err(missing), Ok(busy)] = &read[..] else { panic!("{read:?}") };
    assert_eq!(*quiet, Discussion::default());
    assert_eq!(missing.kind, FailureKind::Failed);
    assert_eq!(missing.cause, Some(Cause::NotFound));
    let threads = busy.threads();
    let seen: Vec<_> = threads.iter().map(|it| (it.place.clone(), texts(it).join("|"))).collect();
    let expected = [
        (at("change.txt", 1), "Why?||修正"),
        (Place::Summary, "Split this."),
        (Place::Summary, "An old finding."),
    ];
    assert_eq!(seen, expected.map(|(place, text)| (place, text.to_owned())));
    let authors = threads[0].comments.iter().map(|comment| &comment.author);
    let authors: Vec<_> =
        authors.map(|it| (&*it.login, it.is_me, it.can_write, it.is_bot)).collect();
    let expected = [
        ("reviewer", false, true, false),
        ("stranger", false, false, false),
        ("author", true, true, false),
    ];
    assert_eq!(authors, expected);
    assert!(threads.iter().all(|thread| thread.need(&[]) == Need::Answer));
    assert_eq!([0, 1].map(|n| threads[n].is_trusted(&[])), [false, true]);
}

pub async fn a_thread_is_answered_once_and_waits_again_for_a_new_comment(fixture: &dyn Fixture) {
    let (number, _) = open(fixture, "fix");
    fixture.review("fix", User::Reviewer, "Split this.", &[("change.txt", 1, "Why?")]);
    let asked = discussion(fixture, number).await.threads();
    let reply = async |thread: &Thread, text| {
        connect(fixture).await.reply(number, thread, &post(text)).await.unwrap()
    };

    for thread in &asked {
        let first = reply(thread, "Done.").await;
        let again = reply(thread, "In other words, done.").await;
        assert_eq!((first.change, again.change), (WriteResult::Made, WriteResult::Needless));
        assert_eq!(first.url, again.url);
    }
    let answered = discussion(fixture, number).await.threads();
    assert_eq!(
        answered.iter().map(texts).collect::<Vec<_>>(),
        [["Why?", "Done."], ["Split this.", "Done."]]
    );
    // A live run has one account, and a user's own thread is ours to resolve.
    let is_own = asked[0].comments[0].author.is_me;
    let once_answered = if is_own { Need::Resolving } else { Need::Nothing };
    assert_eq!([answered[0].need(&[]), answered[1].need(&[])], [once_answered, Need::Nothing]);
    assert_eq!(reply(&answered[0], "Done again.").await.change, WriteResult::Needless);
    let resolving =
        if answered[1].takes_replies() { WriteResult::Made } else { WriteResult::Needless };
    assert_eq!(connect(fixture).await.resolve(number, &answered[1]).await, Ok(resolving));
    assert!(discussion(fixture, number).await.threads()[1].resolved);

    fixture.review("fix", User::Author, "", &[("change.txt", 1, "By hand: one more thing.")]);
    let reopened = discussion(fixture, number).await.threads().remove(0);
    assert_eq!(reopened.need(&[]), Need::Answer);
    assert_eq!(reply(&reopened, "That too.").await.change, WriteResult::Made);
    assert_eq!(discussion(fixture, number).await.threads()[0].need(&[]), once_answered);

    let forge = connect(fixture).await;
    let lacking = forge.lacks().await.unwrap().contains(&Lack::Resolving);
    for change in [WriteResult::Made, WriteResult::Needless] {
        let expected = if lacking { WriteResult::Lacking(Lack::Resolving) } else { change };
        assert_eq!(forge.resolve(number, &reopened).await, Ok(expected));
    }
    assert_eq!(discussion(fixture, number).await.threads()[0].resolved, !lacking);
}

pub async fn a_review_is_one_submission_with_unanchored_findings_in_its_body(
    fixture: &dyn Fixture,
) {
    fixture.commit("main", &[("old.txt", &lines(20))]);
    fixture.publish("main");
    fixture.commit("fix", &[("old.txt", &lines(21)), ("修 正.txt", &lines(2))]);
    let number = PullNumber(fixture.open("fix"));
    let pull = read(fixture, number).await;
    let findings =
        [("old.txt", 21, "Added."), ("old.txt", 2, "Untouched."), ("修 正.txt", 2, "New.")];
    let submit = async |key, findings| {
        connect(fixture).await.submit_review(&pull, &new_review(key, findings)).await.unwrap()
    };

    let first = submit("all", &findings).await;
    let again = submit("all", &findings[..1]).await;

    assert_eq!((first.change, again.change), (WriteResult::Made, WriteResult::Needless));
    assert_eq!(first.url, again.url);
    let read = discussion(fixture, number).await;
    assert_eq!(read.reviews.len(), 1);
    assert!(read.review_marked(&new_review("all", &[]).marker(&pull.head)).is_some());
    let threads = read.threads();
    let seen: Vec<_> = threads.iter().map(|it| (it.place.clone(), texts(it).concat())).collect();
    let expected = [
        (at("old.txt", 21), "Added."),
        (at("修 正.txt", 2), "New."),
        (Place::Summary, "Read.\n\n**`old.txt:2`**\n\nUntouched."),
    ];
    assert_eq!(seen, expected.map(|(place, text)| (place, text.to_owned())));
    for thread in &threads {
        assert!(thread.is_closable(&[]) && thread.comments[0].body.contains("Written by an agent"));
    }

    assert_eq!(submit("another focus", &[]).await.change, WriteResult::Made);
    let read = discussion(fixture, number).await;
    assert_eq!((read.reviews.len(), read.threads()), (2, threads));
}

pub async fn a_marked_comment_is_edited_and_cabinets_is_taken_over(fixture: &dyn Fixture) {
    let (number, _) = open(fixture, "fix");
    let (switched, _) = open(fixture, "switched");
    fixture.say("fix", User::Stranger, "Mine.\n<!-- rituals:guide -->");
    fixture.say("switched", User::Author, "Old.\n<!-- cabinet:guide -->");
    let guide = async |number, text| {
        connect(fixture).await.comment(number, &Marker::Guide, &post(text)).await.unwrap().change
    };

    let changes =
        [guide(number, "One.").await, guide(number, "Two.").await, guide(number, "Two.").await];
    assert_eq!(changes, [WriteResult::Made, WriteResult::Made, WriteResult::Needless]);
    assert_eq!(guide(switched, "New.").await, WriteResult::Made);

    for (number, expected) in [(number, &["Mine.", "Two."][..]), (switched, &["New."])] {
        let comments = discussion(fixture, number).await.comments;
        assert_eq!(comments.iter().map(|comment| comment.text()).collect::<Vec<_>>(), expected);
    }
}

pub async fn the_only_waiting_thread_is_found_past_the_first_hundred(fixture: &dyn Fixture) {
    fixture.commit("fix", &[("a", &lines(101))]);
    let number = PullNumber(fixture.open("fix"));
    let mut remarks: Vec<_> =
        (1..=100).map(|line| ("a", line, "<!-- cabinet:answered -->")).collect();
    remarks.push(("a", 101, "Why?"));
    fixture.review("fix", User::Author, "", &remarks);

    let mut threads = discussion(fixture, number).await.threads();

    assert_eq!(threads.len(), 101);
    threads.retain(|thread| thread.need(&[]) == Need::Answer);
    assert_eq!(threads.into_iter().map(|thread| thread.place).collect::<Vec<_>>(), [at("a", 101)]);
}

//! What only GitHub does to discussions, posts and issues.

use pacts::forge::{IssueNumber, Lack, Link, Marker, Need, Place, PullNumber, WriteResult};
use tests::{
    forge::{
        Fixture, User, connect,
        contract::{new_issue, new_review, open, post, read},
    },
    github::{Fault, Github},
    scratch::Scratch,
    web::Response,
};

fn status(code: u16) -> Fault {
    Fault::Instead(Response::new(code, ""))
}

#[tokio::test]
async fn every_list_of_a_discussion_is_read_to_its_end_or_not_at_all() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let [busy, quiet] = ["busy", "quiet"].map(|branch| open(&github, branch).0);
    for n in 1..=230 {
        github.review("busy", User::Reviewer, "Hm.", &[("a", 1, "Why?"), ("b", n, "Why?")]);
        github.say("busy", User::Reviewer, "Hello.");
    }
    let forge = connect(&github).await;

    let read = forge.discussion(busy).await.unwrap();
    let lengths =
        [read.inline.len(), read.inline[0].comments.len(), read.reviews.len(), read.comments.len()];
    assert_eq!(lengths, [231, 230, 230, 230]);

    github.inject("query More", status(400));
    let read = forge.discussions(&[busy, quiet]).await.unwrap();
    assert!(matches!(&read[..], [Err(_), Ok(_)]), "{read:?}");
}

#[tokio::test]
async fn apps_deleted_accounts_drafts_and_verdicts_are_told_apart() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (number, _) = open(&github, "fix");
    github.review_as("fix", "linter[bot]", "COMMENTED", "", &[("a", 1, "Unused.")]);
    github.review_as("fix", "", "DISMISSED", "No.", &[]);
    github.review_as("fix", "reviewer", "APPROVED", "Good.", &[]);
    github.review_as(
        "fix",
        "author",
        "PENDING",
        "Draft.",
        &[("a", 1, "Draft."), ("a", 2, "Draft.")],
    );

    let threads = connect(&github).await.discussion(number).await.unwrap().threads();

    let seen = threads.iter().map(|thread| {
        let author = &thread.comments[0].author;
        (&*author.login, author.is_bot, thread.comments.len(), thread.need(&[]))
    });
    let expected = [
        ("linter", true, 1, Need::Answer),
        ("", false, 1, Need::Nothing),
        ("reviewer", false, 1, Need::Nothing),
    ];
    assert_eq!(seen.collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn only_a_refused_anchor_moves_findings_to_the_body() {
    let limit = Fault::Instead(Response::new(429, "").header("retry-after", 1));
    let places = async |fault| {
        let scratch = Scratch::default();
        let github = Github::start(&scratch);
        let (number, _) = open(&github, "fix");
        let forge = connect(&github).await;
        let pull = read(&github, number).await;
        github.inject("/reviews", fault);
        forge.submit_review(&pull, &new_review("", &[("change.txt", 1, "Why?")])).await.unwrap();
        let threads = forge.discussion(number).await.unwrap().threads();
        assert!(threads.len() == 1 && threads[0].comments[0].text().ends_with("Why?"));
        threads[0].place == Place::Summary
    };
    assert_eq!(
        tokio::join!(places(status(422)), places(status(502)), places(limit)),
        (true, false, false)
    );
}

#[tokio::test]
async fn nothing_is_posted_when_the_read_back_fails() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (number, _) = open(&github, "fix");
    let forge = connect(&github).await;
    github.inject("query Discussions", status(400));
    github.inject("query Discussions", Fault::None);
    github.inject("/comments", Fault::AnswerLost);
    github.inject("query Discussions", status(400));

    let posts = || github.requests().iter().filter(|it| it.path.ends_with("/comments")).count();
    let text = post("Try it.");
    forge.comment(number, &Marker::Guide, &text).await.unwrap_err();
    assert_eq!(posts(), 0);
    // The answer is lost and the first look fails, so it is the second that finds the comment.
    for expected in [WriteResult::Made, WriteResult::Needless] {
        let posted = forge.comment(number, &Marker::Guide, &text).await.unwrap();
        assert_eq!((posted.change, posts()), (expected, 1));
    }
}

#[tokio::test]
async fn a_post_is_not_repeated_if_a_look_for_it_has_failed() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let (number, _) = open(&github, "fix");
    let forge = connect(&github).await;
    github.inject("query Discussions", Fault::None);
    github.inject("/comments", status(500));
    github.inject("query Discussions", status(400));
    forge.comment(number, &Marker::Guide, &post("Try it.")).await.unwrap_err();
    assert_eq!(github.requests().iter().filter(|it| it.path.ends_with("/comments")).count(), 1);
}

#[tokio::test]
async fn two_writes_of_one_post_that_race_make_one() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let forge = connect(&github).await;
    let issue = new_issue("Later");

    let (one, other) =
        tokio::try_join!(forge.open_issue(&issue), forge.open_issue(&issue)).unwrap();

    assert_eq!(
        (one.change, other.change, one.number),
        (WriteResult::Made, WriteResult::Needless, other.number)
    );
}

#[tokio::test]
async fn a_marked_issue_is_found_among_more_than_are_listed() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let first = new_issue("First");
    let last = new_issue("Last");
    let oldest = github.file(User::Author, "First", &first.marker.to_string());
    for _ in 0..999 {
        github.file(User::Author, "Other", "");
    }
    let newest = github.file(User::Author, "Last", &last.marker.to_string());
    let forge = connect(&github).await;

    let issues = forge.my_issues().await.unwrap();

    assert_eq!(
        (issues.read.len(), issues.truncated, issues.read[0].number.0),
        (1000, true, oldest + 1)
    );
    for (issue, number) in [(first, oldest), (last, newest)] {
        assert_eq!(forge.open_issue(&issue).await.unwrap().number.0, number);
    }
}

#[tokio::test]
async fn a_refusal_gives_its_reason_and_an_old_server_its_lack() {
    let scratch = Scratch::default();
    let github = Github::start(&scratch);
    let [one, two] = ["One", "Two"].map(|title| IssueNumber(github.file(User::Author, title, "")));
    let number = PullNumber(github.add(tests::github::PullRequest::new("main")));
    github.review_as("main", "author", "PENDING", "Draft.", &[]);
    github.forget_field("blockedBy");
    let forge = connect(&github).await;

    assert_eq!(forge.link(one, Link::Blocker, two).await, Ok(WriteResult::Lacking(Lack::Links)));
    let refused = forge.link(one, Link::Part, one).await.unwrap_err();
    assert_eq!(refused.message, "GitHub says: Refused (at addSubIssue)");
    let refused = forge.submit_review(&read(&github, number).await, &new_review("", &[])).await;
    assert!(refused.unwrap_err().message.ends_with("one pending review per pull request)"));
}

//! Labels and issues.

use pacts::failure::FailureKind;
use pacts::forge::{
    IssueNumber, Label, Lack, Link, Marker, NewIssue, Opened, PullNumber, Subject, ThreadId,
    WriteResult::{self, Made, Needless},
};

use super::{new_issue, open, read};
use crate::forge::{Fixture, User, connect};

pub async fn labels_are_created_added_and_removed(fixture: &dyn Fixture) {
    let (number, _) = open(fixture, "fix");
    let issue = IssueNumber(fixture.file(User::Author, "Later", ""));
    let forge = async || connect(fixture).await;
    let red = Label::new("pr::red", "#FF0000", "Red");
    let odd = Label::new("a/b 修+#", "00ff00", "");
    let blue = Label::new("PR::Red", "0000ff", "Blue");

    for (label, change) in [(&red, Made), (&red, Needless), (&blue, Made), (&blue, Needless)] {
        assert_eq!(forge().await.put_label(label).await, Ok(change));
    }
    for subject in [Subject::Pull(number), Subject::Issue(issue)] {
        for change in [Made, Needless] {
            assert_eq!(
                forge().await.add_labels(subject, &[red.clone(), odd.clone()]).await,
                Ok(change)
            );
        }
    }
    let mut labels = forge().await.labels().await.unwrap();
    labels.sort_by_key(|label| label.name.clone());
    assert_eq!(labels, [odd.clone(), Label { name: red.name.clone(), ..blue }]);

    for change in [Made, Needless] {
        assert_eq!(forge().await.remove_label(Subject::Pull(number), &odd.name).await, Ok(change));
        assert_eq!(forge().await.remove_label(Subject::Issue(issue), "PR::RED").await, Ok(change));
    }
    assert_eq!(read(fixture, number).await.labels, [red.name]);
    assert_eq!(forge().await.my_issues().await.unwrap().read[0].labels, [odd.name]);
}

pub async fn issues_are_opened_once_listed_and_linked(fixture: &dyn Fixture) {
    let forge = async || connect(fixture).await;
    let filed = IssueNumber(fixture.file(User::Author, "Old", "<!-- cabinet:thread T1 -->"));
    fixture.close_issue(filed.0);
    let for_thread = NewIssue { marker: Marker::Thread(ThreadId::new("T1")), ..new_issue("Again") };
    let earlier = forge().await.open_issue(&for_thread).await.unwrap();
    assert_eq!((earlier.change, earlier.number, earlier.closed), (Needless, filed, true));

    let new = new_issue("Epic");
    assert_eq!(forge().await.issue_marked(&new.marker).await, Ok(None));
    let epic = forge().await.open_issue(&new).await.unwrap();
    assert_eq!((epic.change, epic.closed), (Made, false));
    assert_eq!(
        forge().await.open_issue(&new).await,
        Ok(Opened { change: Needless, ..epic.clone() })
    );
    let part = forge().await.open_issue(&new_issue("Part")).await.unwrap().number;
    let issues = forge().await.my_issues().await.unwrap();
    let seen: Vec<_> = issues.read.iter().map(|it| (it.number, &*it.title, it.mine)).collect();
    assert_eq!(seen, [(epic.number, "Epic", true), (part, "Part", true)]);
    assert_eq!((&issues.read[0].url, issues.truncated), (&epic.url, false));

    let no_parts = forge().await.lacks().await.unwrap().contains(&Lack::Parts);
    let attached = if no_parts { WriteResult::Lacking(Lack::Parts) } else { Made };
    for (issue, link, other, change) in
        [(epic.number, Link::Part, part, attached), (part, Link::Blocker, filed, Made)]
    {
        assert_eq!(forge().await.link(issue, link, other).await, Ok(change));
        assert_eq!(forge().await.link(issue, link, other).await, Ok(Needless));
        assert_eq!(forge().await.linked(issue, link).await, Ok(vec![other]));
    }
    let missing = forge().await.link(part, Link::Blocker, IssueNumber(99)).await.unwrap_err();
    assert_eq!(missing.kind, FailureKind::Failed);
}

pub async fn an_issue_or_a_pull_request_is_read_by_its_number(fixture: &dyn Fixture) {
    let (pull, _) = open(fixture, "fix");
    let issue = IssueNumber(fixture.file(User::Author, "Crash", "At the start."));
    fixture.close_issue(issue.0);
    let forge = connect(fixture).await;

    let closed = forge.ticket(Subject::Issue(issue)).await.unwrap().unwrap();
    assert_eq!((&*closed.title, &*closed.body, closed.open), ("Crash", "At the start.", false));
    assert!(!closed.author.is_empty());
    let ticket = forge.ticket(Subject::Pull(pull)).await;
    let read = read(fixture, pull).await;
    let ticket = ticket.unwrap().unwrap();
    assert_eq!((ticket.title, ticket.open), (read.title, true));
    assert_eq!(ticket.url.is_some(), read.url.is_some());
    for absent in [Subject::Issue(IssueNumber(99)), Subject::Pull(PullNumber(99))] {
        assert_eq!(forge.ticket(absent).await, Ok(None));
    }
}

pub async fn a_marker_in_somebody_elses_issue_counts_for_nothing(fixture: &dyn Fixture) {
    let new = new_issue("Mine");
    let assigned = IssueNumber(fixture.file(User::Stranger, "Theirs", &new.marker.to_string()));
    let forge = connect(fixture).await;

    let opened = forge.open_issue(&new).await.unwrap();

    let issues = forge.my_issues().await.unwrap().read;
    let seen: Vec<_> = issues.iter().map(|issue| (issue.number, issue.mine)).collect();
    assert_eq!((opened.change, seen), (Made, vec![(assigned, false), (opened.number, true)]));
}

//! `identify` and the label rituals, as they must go on every forge.

use pacts::{
    forge::{IssueNumber, Label, Link, Subject},
    identify::Report,
};
use serde_json::{Value, json};

use crate::{
    forge::{Fixture, User, connect},
    heal::{Bench, Healing, Recovery},
};

/// Makes the agent answer with these readings. `TRY` in them becomes the number of its call.
pub fn answer<F: Fixture>(bench: &Bench<F>, readings: &[Value]) {
    bench.scratch.write("shared/answer", &json!({ "issues": readings }).to_string());
    bench.agent(r#"sed "s/TRY/$(grep -c '' "$SHARED/agents")/g" "$SHARED/answer""#);
}

pub fn sized(number: u64, kind: &str, size: &str) -> Value {
    json!({ "number": number, "kind": kind, "size": size })
}

/// A feature, whose parts are small chores.
pub fn epic(number: u64, titles: &[&str]) -> Value {
    let part =
        |title: &&str| json!({ "title": title, "body": "Do it.", "kind": "chore", "size": "S" });
    let mut reading = sized(number, "feature", "epic");
    reading["parts"] = titles.iter().map(part).collect();
    reading
}

/// The open issues, oldest first, each as `title: label label`.
pub async fn board<F: Fixture>(bench: &Bench<F>) -> Vec<String> {
    let issues = connect(&**bench).await.my_issues().await.unwrap().read;
    let lines = issues.into_iter().map(|mut issue| {
        issue.labels.sort();
        format!("{}: {}", issue.title, issue.labels.join(" ")).trim_end().to_owned()
    });
    lines.collect()
}

pub async fn linked<F: Fixture>(bench: &Bench<F>, issue: u64, link: Link) -> Vec<IssueNumber> {
    let mut linked = connect(&**bench).await.linked(IssueNumber(issue), link).await.unwrap();
    linked.sort();
    linked
}

/// Asserts every issue's outcome, and the exit code that goes with them.
#[track_caller]
pub fn ends(cast: Healing, outcomes: &str) -> Report {
    let result = cast.result();
    let all =
        result["issues"].as_array().unwrap().iter().map(|row| row["outcome"].as_str().unwrap());
    assert_eq!(all.collect::<Vec<_>>().join(" "), outcomes);
    cast.exits(outcomes.contains("blocked").into());
    serde_json::from_value(result).unwrap()
}

pub async fn issues_are_typed_sized_split_and_linked_once<F: Fixture>(bench: &Bench<F>) {
    let [typo, typed, large] = ["Typo", "Typed", "Large"].map(|it| bench.file_issue(it));
    let (forge, bug) = (connect(&**bench).await, [Label::new("Bug", "000000", "")]);
    forge.add_labels(Subject::Issue(IssueNumber(typed)), &bug).await.unwrap();
    let mut blocked = sized(typed, "chore", "S");
    blocked["blocked_by"] = json!([typo, typed, 999]);
    answer(bench, &[sized(typo, "chore", "S"), blocked, epic(large, &["First", "Second"])]);

    let plan = ends(bench.cast("identify --plan-only"), "planned planned planned");
    assert_eq!(plan.issues[2].notes, ["part: First", "part: Second"]);
    assert_eq!(board(bench).await, ["Typo:", "Typed: Bug", "Large:"]);

    let report = ends(bench.cast("identify --batch 2"), "identified identified identified");
    let expected = [
        "Typo: S chore",
        "Typed: Bug S",
        "Large: epic feature",
        "First: S chore",
        "Second: S chore",
    ];
    assert_eq!((board(bench).await, report.agent_calls), (expected.map(Into::into).into(), 2));
    assert_eq!(linked(bench, typed, Link::Blocker).await, [IssueNumber(typo)]);
    assert_eq!(report.issues[2].parts.len(), 2);
    assert_eq!(linked(bench, large, Link::Part).await, report.issues[2].parts);

    assert_eq!(ends(bench.cast("identify"), "").agent_calls, 0);
    assert_eq!(board(bench).await, expected);
}

pub async fn a_killed_split_leaves_each_part_once<F: Fixture>(
    bench: &Bench<F>,
    recovery: Recovery,
) {
    let large = bench.file_issue("Large");
    answer(bench, &[epic(large, &["First, TRY", "Second, TRY"])]);

    // Four labels are made. Each part is opened, labelled and attached, and the epic is labelled.
    assert_eq!(bench.killed_at_each_write("identify", recovery), 4 + 2 * 3 + 1);

    let board = board(bench).await;
    let board: Vec<_> = board.iter().map(|line| line.replace(char::is_numeric, "")).collect();
    assert_eq!(board, ["Large: epic feature", "First, : S chore", "Second, : S chore"]);
    assert_eq!(linked(bench, large, Link::Part).await.len(), 2);
    if matches!(recovery, Recovery::Resume) {
        assert_eq!(bench.noted("agents").len(), 1);
    }
}

impl<F: Fixture> Bench<F> {
    /// Opens an issue of the user's, with no text.
    pub fn file_issue(&self, title: &str) -> u64 {
        Fixture::file(&**self, User::Author, title, "")
    }
}

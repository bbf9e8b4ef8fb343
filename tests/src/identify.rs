//! `identify` and the label rituals, as they must go on every forge.

use pacts::{
    forge::{IssueNumber, Label, Link, Subject},
    identify::IdentifyReport,
};
use serde_json::{Value, json};

use crate::{
    forge::{Fixture, User, connect},
    heal::{HealFixture, Healing, Recovery},
};

/// Makes the agent answer with these readings. `TRY` in them becomes the number of its call.
pub fn answer<F: Fixture>(fixture: &HealFixture<F>, readings: &[Value]) {
    fixture.scratch.write("shared/answer", &json!({ "issues": readings }).to_string());
    fixture.agent(r#"sed "s/TRY/$(grep -c '' "$SHARED/agents")/g" "$SHARED/answer""#);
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
pub async fn board<F: Fixture>(fixture: &HealFixture<F>) -> Vec<String> {
    let issues = connect(&**fixture).await.my_issues().await.unwrap().read;
    let lines = issues.into_iter().map(|mut issue| {
        issue.labels.sort();
        format!("{}: {}", issue.title, issue.labels.join(" ")).trim_end().to_owned()
    });
    lines.collect()
}

pub async fn linked<F: Fixture>(
    fixture: &HealFixture<F>,
    issue: u64,
    link: Link,
) -> Vec<IssueNumber> {
    let mut linked = connect(&**fixture).await.linked(IssueNumber(issue), link).await.unwrap();
    linked.sort();
    linked
}

/// Asserts every issue's outcome, and the exit code that goes with them.
#[track_caller]
pub fn ends(cast: Healing, outcomes: &str) -> IdentifyReport {
    let result = cast.result();
    let all =
        result["issues"].as_array().unwrap().iter().map(|row| row["outcome"].as_str().unwrap());
    assert_eq!(all.collect::<Vec<_>>().join(" "), outcomes);
    cast.exits(outcomes.contains("blocked").into());
    serde_json::from_value(result).unwrap()
}

pub async fn issues_are_typed_sized_split_and_linked_once<F: Fixture>(fixture: &HealFixture<F>) {
    let [typo, typed, large] = ["Typo", "Typed", "Large"].map(|it| fixture.file_issue(it));
    let (forge, bug) = (connect(&**fixture).await, [Label::new("Bug", "000000", "")]);
    forge.add_labels(Subject::Issue(IssueNumber(typed)), &bug).await.unwrap();
    let mut blocked = sized(typed, "chore", "S");
    blocked["blocked_by"] = json!([typo, typed, 999]);
    answer(fixture, &[sized(typo, "chore", "S"), blocked, epic(large, &["First", "Second"])]);

    let plan = ends(fixture.cast("identify --plan-only"), "planned planned planned");
    assert_eq!(plan.issues[2].notes, ["part: First", "part: Second"]);
    assert_eq!(board(fixture).await, ["Typo:", "Typed: Bug", "Large:"]);

    let report = ends(fixture.cast("identify --batch 2"), "identified identified identified");
    let expected = [
        "Typo: S chore",
        "Typed: Bug S",
        "Large: epic feature",
        "First: S chore",
        "Second: S chore",
    ];
    assert_eq!((board(fixture).await, report.agent_calls), (expected.map(Into::into).into(), 2));
    assert_eq!(linked(fixture, typed, Link::Blocker).await, [IssueNumber(typo)]);
    assert_eq!(report.issues[2].parts.len(), 2);
    assert_eq!(linked(fixture, large, Link::Part).await, report.issues[2].parts);

    assert_eq!(ends(fixture.cast("identify"), "").agent_calls, 0);
    assert_eq!(board(fixture).await, expected);
}

pub async fn a_killed_split_leaves_each_part_once<F: Fixture>(
    fixture: &HealFixture<F>,
    recovery: Recovery,
) {
    let large = fixture.file_issue("Large");
    answer(fixture, &[epic(large, &["First, TRY", "Second, TRY"])]);

    // Four labels are made. Each part is opened, labelled and attached, and the epic is labelled.
    assert_eq!(fixture.killed_at_each_write("identify", recovery), 4 + 2 * 3 + 1);

    let board = board(fixture).await;
    let board: Vec<_> = board.iter().map(|line| line.replace(char::is_numeric, "")).collect();
    assert_eq!(board, ["Large: epic feature", "First, : S chore", "Second, : S chore"]);
    assert_eq!(linked(fixture, large, Link::Part).await.len(), 2);
    if matches!(recovery, Recovery::Resume) {
        assert_eq!(fixture.noted("agents").len(), 1);
    }
}

pub async fn labels_are_created_and_restyled_once<F: Fixture>(fixture: &HealFixture<F>) {
    fixture.set("cabinet.labels.wait = 'on hold'");
    let forge = connect(&**fixture).await;
    forge.put_label(&Label::new("bug", "000000", "Old")).await.unwrap();
    let names = |cast: Healing| cast.exits(0).result()["names"].take();

    let for_pulls = names(fixture.cast("labels.heal"));
    assert_eq!(for_pulls, json!(["pr::thermo", "on hold", "v:guide:done", "v:answer:done"]));
    assert_eq!(forge.labels().await.unwrap().len(), 5);
    let for_issues = names(fixture.cast("labels.identify"));
    assert_eq!(for_issues, json!(["feature", "edit", "chore", "bug", "S", "M", "L", "epic"]));
    let labels = forge.labels().await.unwrap();
    let color = |name: &str| &*labels.iter().find(|label| label.name == name).unwrap().color;
    assert_eq!((labels.len(), color("bug"), color("on hold")), (12, "d73a4a", "d93f0b"));

    let again = fixture.cast("labels").exits(0);
    assert_eq!(again.stdout.matches("– unchanged").count(), 12);
    assert_eq!(forge.labels().await.unwrap(), labels);
}

pub async fn killed_labels_are_each_made_once<F: Fixture>(fixture: &HealFixture<F>) {
    assert_eq!(fixture.killed_at_each_write("labels.heal", Recovery::Resume), 4);
    assert_eq!(connect(&**fixture).await.labels().await.unwrap().len(), 4);
}

impl<F: Fixture> HealFixture<F> {
    /// Opens an issue of the user's, with no text.
    pub fn file_issue(&self, title: &str) -> u64 {
        Fixture::file(&**self, User::Author, title, "")
    }
}

use pacts::{
    forge::{Lack, Link},
    identify::{
        IssueOutcome::{Blocked, Identified, Planned, Waiting},
        IssueWrite, WriteProblem,
    },
};
use serde_json::{Value, json};

use super::*;
use crate::specs;

fn issue(number: u64, labels: &[&str]) -> Issue {
    Issue {
        number: IssueNumber(number),
        title: "A bug".into(),
        body: "See #90.".into(),
        url: None,
        mine: true,
        labels: labels.iter().map(|&name| name.to_owned()).collect(),
    }
}

fn batch_of(issues: &[Issue]) -> IssueBatch {
    IssueRules.next_batch(issues, &[], 10)
}

fn assessed(issues: Value) -> IssueAssessments {
    serde_json::from_value(json!({ "issues": issues })).unwrap()
}

fn bug(number: u64, size: Option<&str>, parts: usize) -> Value {
    let part = json!({ "title": "Part", "body": "", "kind": "chore", "size": "epic" });
    json!({ "number": number, "kind": "bug", "size": size, "parts": vec![part; parts] })
}

fn refusal() -> WriteProblem {
    WriteProblem::Refused(
        IssueWrite::OpenPart { epic: IssueNumber(1), index: 0 },
        Failure::failed("no"),
    )
}

#[test]
fn a_batch_holds_the_oldest_issues_that_lack_a_type_or_a_size() {
    let issues = [
        issue(1, &["Bug", "s"]),
        issue(2, &["bug"]),
        issue(3, &[]),
        issue(4, &["M"]),
        issue(5, &[]),
    ];
    let batch = IssueRules.next_batch(&issues, &[IssueNumber(3)], 2);
    let numbers: Vec<_> =
        batch.candidates.iter().map(|candidate| candidate.issue.number.0).collect();
    let others: Vec<_> = batch.others.iter().map(|(number, _)| number.0).collect();
    assert_eq!((numbers, others), (vec![2, 4], vec![5, 3, 1]));
}

#[test]
fn an_assessment_adds_only_what_is_lacking_and_splits_an_epic_whole_or_not_at_all() {
    for (present, assessment, may_open, outcome, labels, parts) in [
        (vec![], bug(1, Some("S"), 2), 5, Planned, "bug S", 0),
        (vec!["chore"], bug(1, Some("S"), 0), 5, Planned, "S", 0),
        (vec!["L"], bug(1, Some("epic"), 2), 5, Planned, "bug", 0),
        (vec!["epic"], bug(1, Some("epic"), 2), 5, Planned, "bug", 0),
        (vec![], bug(1, None, 0), 5, Waiting, "bug", 0),
        (vec![], bug(1, Some("epic"), 2), 2, Planned, "bug epic", 2),
        (vec![], bug(1, Some("epic"), 2), 1, Waiting, "bug", 0),
        (vec![], bug(1, Some("epic"), 0), 5, Waiting, "bug", 0),
        (vec![], bug(1, Some("epic"), specs::PARTS_OF_AN_EPIC + 1), 99, Waiting, "bug", 0),
        (vec![], bug(2, Some("S"), 0), 5, Blocked, "", 0),
    ] {
        let batch = batch_of(&[issue(1, &present)]);
        let changes = IssueRules.plan(&batch, &assessed(json!([assessment])), may_open).remove(0);
        let planned = (changes.row.outcome, &*changes.row.labels.join(" "), changes.parts.len());
        assert_eq!(planned, (outcome, labels, parts), "{present:?} {assessment}");
        assert!(changes.parts.iter().all(|part| part.labels[1].name == "L"));
    }
}

#[test]
fn the_epics_of_a_batch_share_the_limit_and_the_limit_makes_none_unsizable() {
    let batch = batch_of(&[issue(1, &[]), issue(2, &[]), issue(3, &[])]);
    let assessments =
        assessed(json!([bug(1, Some("epic"), 2), bug(2, Some("epic"), 2), bug(3, None, 0)]));
    let plan = IssueRules.plan(&batch, &assessments, 3);
    assert_eq!(plan.iter().map(IssueChanges::new_issues).collect::<Vec<_>>(), [2, 0, 0]);
    assert_eq!(IssueRules.unsizable(&batch, &assessments), batch.candidates[2..]);
}

#[test]
fn a_link_goes_only_to_an_issue_that_was_shown_or_a_blocker_that_is_named() {
    let batch = batch_of(&[issue(1, &[]), issue(2, &["bug", "S"])]);
    let mut epic = bug(1, Some("epic"), 0);
    epic["children"] = json!([1, 2, 90]);
    epic["blocked_by"] = json!([2, 9, 90]);
    let links = IssueRules.plan(&batch, &assessed(json!([epic])), 0).remove(0).links;
    assert_eq!(links, [(Link::Part, IssueNumber(2)), (Link::Blocker, IssueNumber(90))]);
}

#[test]
fn a_refusal_blocks_an_issue_and_a_missing_feature_is_noted_once() {
    let unsupported = WriteProblem::Unsupported(Lack::Parts);
    for (planned, problems, outcome, notes) in [
        (Planned, vec![], Identified, 0),
        (Waiting, vec![], Waiting, 0),
        (Planned, vec![unsupported.clone(), unsupported], Identified, 1),
        (Planned, vec![refusal()], Blocked, 1),
    ] {
        let log = WriteLog { problems, ..WriteLog::default() };
        let row = IssueRules.row_after_writing(rows::empty(&issue(1, &[]), planned), &log);
        assert_eq!((row.outcome, row.notes.len()), (outcome, notes));
    }
}

#[test]
fn a_cast_stops_only_if_every_write_was_refused() {
    let refused = || WriteLog { problems: vec![refusal()], ..WriteLog::default() };
    let accepted = WriteLog { accepted: 1, ..WriteLog::default() };
    assert!(IssueRules.check_writable(&[WriteLog::default()]).is_ok());
    assert!(IssueRules.check_writable(&[refused(), accepted]).is_ok());
    assert!(IssueRules.check_writable(&[refused(), WriteLog::default()]).is_err());
}

#[test]
fn an_unsized_issue_is_remembered_until_it_changes() {
    let key = |issue: &Issue, added: &[String], method| {
        IssueRules.unsized_key(Path::new(".git"), "forge", issue, added, method).unwrap()
    };
    let remembered = key(&issue(1, &[]), &["bug".into()], None);
    assert!(remembered == key(&issue(1, &["Bug"]), &[], None));
    assert!(remembered != key(&issue(1, &["bug", "urgent"]), &[], None));
    assert!(remembered != key(&issue(1, &["bug"]), &[], Some("Count the commas.")));

    let record = UnsizedIssue { attached: Vec::new(), outcome: Waiting, notes: Vec::new() };
    assert!(IssueRules.remembered_row(&issue(1, &[]), &[], record.clone()).is_some());
    assert_eq!(IssueRules.remembered_row(&issue(1, &[]), &[IssueNumber(2)], record), None);
}

#[test]
fn a_hidden_comment_does_not_show_by_being_cut_short() {
    let body = format!("Seen. <!-- canary {} --> Also seen.", "x".repeat(specs::ISSUE_BYTES));
    let prompt = IssueRules.prompt(&batch_of(&[Issue { body, ..issue(1, &[]) }]), None);
    assert_eq!(prompt.evidence[0].text, "title: A bug\n\nSeen.  Also seen.");
}

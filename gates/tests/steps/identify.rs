use gates::ritual::identify::Identify;
use inits::trial::{Run, Trial};
use pacts::{
    forge::{BranchHead, Issue, Issues, Opened, WriteResult},
    identify::{
        IdentifyReport,
        IssueOutcome::{self, Blocked, Identified, Planned, Waiting},
    },
    prelude::*,
    scm::TreeId,
};

/// A forge with this many unlabelled issues, numbered from 1, and a base to read them beside.
fn with_issues(trial: Trial, count: u64) -> Trial {
    let issue = |number| Issue {
        number: IssueNumber(number),
        title: format!("Issue {number}"),
        body: String::new(),
        url: None,
        mine: true,
        labels: Vec::new(),
    };
    let issues = Issues { read: (1..=count).map(issue).collect(), truncated: false };
    trial.forge("my_issues()").always().returns(issues);
    trial.forge("linked(*)").always().returns(Vec::<IssueNumber>::new());
    let base =
        BranchHead { branch: Branch::new("main"), head: CommitId::new("base"), checks: Vec::new() };
    trial.forge("branch(*)").always().returns(Some(base));
    trial.git("fetch(*)").always().returns(Vec::<CommitId>::new());
    trial.git("tree_of(*)").always().returns(TreeId::new("tree"));
    trial
}

fn small_bug(number: u64) -> Value {
    json!({ "issues": [{ "number": number, "kind": "bug", "size": "S" }] })
}

fn epic() -> Value {
    let part = json!({ "title": "First", "body": "Do it.", "kind": "chore", "size": "S" });
    json!({ "issues": [{ "number": 1, "kind": "feature", "size": "epic", "parts": [part] }] })
}

fn outcomes(report: &IdentifyReport) -> Vec<IssueOutcome> {
    report.issues.iter().map(|row| row.outcome).collect()
}

/// The methods by which the cast wrote to the forge, in order.
fn writes(run: &Run) -> Vec<&str> {
    let methods = run.forge_calls.iter().filter_map(|call| call.split('(').next());
    methods.filter(|method| ["open_issue", "add_labels", "link"].contains(method)).collect()
}

#[test]
fn with_no_issue_to_assess_no_agent_is_called() {
    let trial = Trial::new();
    trial.forge("my_issues()").returns(Issues::default());
    let run = trial.cast::<Identify>(&[]);
    assert_eq!(run.steps, ["ListIssues", "Tally"]);
    assert_eq!(outcomes(&run.done()), []);
}

#[test]
fn an_issue_is_assessed_by_an_agent_that_can_change_nothing_and_then_labelled() {
    let trial = with_issues(Trial::new(), 1);
    trial.agent("*Issue 1*").outputs(small_bug(1));
    trial.forge(r#"add_labels(*"bug"*"S"*)"#).returns(WriteResult::Made);
    let run = trial.cast::<Identify>(&[]);
    assert_eq!(run.steps, ["ListIssues", "ReadIssues", "Pin", "ListIssues", "Tally"]);
    assert_eq!(outcomes(&run.done()), [Identified]);
    assert!(run.agent_calls[0].options.read_only);
}

#[test]
fn plan_only_asks_nothing_and_writes_nothing() {
    let trial = with_issues(Trial::new(), 1);
    trial.agent("*").outputs(epic());
    let run = trial.cast::<Identify>(&["--plan-only"]);
    assert_eq!(run.steps, ["ListIssues", "ReadIssues", "ListIssues", "Tally"]);
    assert_eq!((outcomes(&run.done()), writes(&run)), (vec![Planned], vec![]));
}

#[test]
fn an_epic_is_labelled_only_after_its_parts_are_opened_and_linked() {
    let trial = with_issues(Trial::new(), 1);
    trial.agent("*").outputs(epic());
    trial.operator("*").answers("yes");
    let part =
        Opened { change: WriteResult::Made, number: IssueNumber(9), url: None, closed: false };
    trial.forge("open_issue(*First*)").returns(part);
    trial.forge("add_labels(*)").always().returns(WriteResult::Made);
    trial.forge("link(*)").returns(WriteResult::Made);
    let run = trial.cast::<Identify>(&[]);
    assert_eq!(writes(&run), ["open_issue", "add_labels", "link", "add_labels"]);
    assert_eq!(run.done::<IdentifyReport>().issues[0].parts, [IssueNumber(9)]);
}

#[test]
fn a_user_who_sees_the_parts_and_declines_leaves_the_epic_unsized() {
    let trial = with_issues(Trial::new(), 1);
    trial.agent("*").outputs(epic());
    trial.operator("*").answers("no");
    trial.forge("add_labels(*)").returns(WriteResult::Made);
    let run = trial.cast::<Identify>(&[]);
    assert!(run.reports[0].rows[0].notes.concat().contains("First"));
    let report: IdentifyReport = run.done();
    assert_eq!(outcomes(&report), [Waiting]);
    assert_eq!(report.issues[0].labels, ["feature"]);
}

#[test]
fn a_batch_whose_every_write_is_refused_stops_the_cast() {
    let trial = with_issues(Trial::new(), 2);
    trial.agent("*").outputs(small_bug(1));
    trial.forge("add_labels(*)").errs(Failure::failed("Not today"));
    let run = trial.cast::<Identify>(&["--batch=1"]);
    assert_eq!(run.steps, ["ListIssues", "ReadIssues", "Pin", "Tally"]);
    let report: IdentifyReport = run.gave_up();
    assert_eq!((outcomes(&report), report.stopped.is_some()), (vec![Blocked], true));
}

#[test]
fn an_agent_that_fails_on_a_later_batch_ends_the_cast_after_the_report() {
    let trial = with_issues(Trial::new(), 2);
    trial.agent("*").outputs(small_bug(1));
    trial.forge("add_labels(*)").returns(WriteResult::Made);
    trial.agent("*").errs(Failure::failed("crashed"));
    let run = trial.cast::<Identify>(&["--batch=1"]);
    assert_eq!(run.steps[3..], ["ListIssues", "ReadIssues", "Tally"]);
    let report: IdentifyReport = run.gave_up();
    assert_eq!((outcomes(&report), report.stopped.is_some()), (vec![Identified], true));
}

#[test]
fn a_failure_before_any_issue_is_done_fails_the_cast_with_no_report() {
    let trial = Trial::new();
    trial.forge("my_issues()").errs(Failure::setup("no token"));
    let run = trial.cast::<Identify>(&[]);
    assert_eq!((run.failure().exit_code(), run.reports.len()), (2, 0));
}

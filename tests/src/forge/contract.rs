//! What every forge must do. `forge_contract!` makes a test of each for one fixture.

mod broken_writes;
mod discussion;
mod issues;

use std::{
    ops::Range,
    time::{SystemTime, UNIX_EPOCH},
};

use pacts::{
    forge::{
        Check, CheckState, Home, InlineComment, Marker, MarkerKey, MergeMethod, NewIssue, NewPull,
        NewReview, Opened, Post, Pull, PullNumber, Pulls, Rerun, UpToDate, WriteResult,
    },
    scm::{Branch, CommitId, Destination},
    secret::Secrets,
};

pub use self::{broken_writes::*, discussion::*, issues::*};
use super::{Ci, Fixture, REPO, Remark, connect};

/// `$start` makes a fixture from a `&Scratch`. `with_ci` adds the tests for a hosted forge.
#[macro_export]
macro_rules! forge_contract {
    ($start:expr) => {
        $crate::forge_contract!(@each $start;
            a_pull_request_is_read_whole
            heads_are_where_the_branches_are_now
            any_branch_name_can_be_asked_for
            closed_and_unknown_pull_requests_are_absent
            an_unknown_commit_has_no_checks
            a_stacked_pull_request_has_its_parent_as_base
            by_default_a_branch_that_is_behind_can_be_merged
            a_pull_request_is_opened_once_even_after_it_is_closed
            threads_and_summaries_are_read_with_their_authors
            a_thread_is_answered_once_and_waits_again_for_a_new_comment
            a_review_is_one_submission_with_unanchored_findings_in_its_body
            a_marked_comment_is_edited_and_cabinets_is_taken_over
            labels_are_created_added_and_removed
            issues_are_opened_once_listed_and_linked
            an_issue_or_a_pull_request_is_read_by_its_number
        );
    };
    ($start:expr, with_ci) => {
        $crate::forge_contract!($start);
        $crate::forge_contract!(@each $start;
            checks_carry_their_state_and_whether_they_are_required
            a_new_head_never_shows_the_old_heads_checks
            a_newer_run_supersedes_only_its_own_workflow
            a_job_has_a_log_and_a_status_has_none
            the_only_red_check_is_found_past_the_first_hundred
            a_branch_has_the_checks_of_its_head
            the_only_waiting_thread_is_found_past_the_first_hundred
            a_marker_in_somebody_elses_issue_counts_for_nothing
            every_write_arrives_once_whatever_goes_wrong
            a_write_that_arrives_late_is_not_repeated
            a_required_check_is_missing_until_it_reports
        );
    };
    (@each $start:expr; $($name:ident)*) => {$(
        #[tokio::test]
        async fn $name() {
            let scratch = $crate::scratch::Scratch::default();
            $crate::forge::contract::$name(&$start(&scratch)).await;
        }
    )*};
}

/// Opens a pull request that adds one file, and gives its number and head.
pub fn open(fixture: &dyn Fixture, branch: &str) -> (PullNumber, String) {
    let head = fixture.commit(branch, &[("change.txt", branch)]);
    (PullNumber(fixture.open(branch)), head)
}

pub async fn read(fixture: &dyn Fixture, number: PullNumber) -> Pull {
    connect(fixture).await.pull(number).await.unwrap().unwrap()
}

pub fn branches(pulls: &Pulls) -> Vec<&str> {
    pulls.read.iter().map(|pull| pull.branch.as_str()).collect()
}

struct NoSecrets;

impl Secrets for NoSecrets {
    fn spans(&self, _text: &[u8]) -> Vec<Range<usize>> {
        Vec::new()
    }

    fn know(&self, _secret: &str) {}
}

pub fn post(text: &str) -> Post {
    Post::new(text, &NoSecrets)
}

/// A review with the summary "Read.".
pub fn new_review(key: &str, findings: &[Remark]) -> NewReview {
    let finding =
        |&(path, line, text): &Remark| InlineComment::new(path, Some(line), post(text), &NoSecrets);
    NewReview {
        key: MarkerKey::of([key]),
        summary: post("Read."),
        findings: findings.iter().map(finding).collect(),
    }
}

pub fn new_issue(title: &str) -> NewIssue {
    NewIssue {
        marker: Marker::Key(MarkerKey::of([title])),
        title: post(title),
        body: post("Later."),
    }
}

pub fn new_pull(branch: &str) -> NewPull {
    let marker = Marker::Key(MarkerKey::of([branch]));
    let base = Branch::new("main");
    NewPull { marker, branch: Branch::new(branch), base, title: post("Mend"), body: post("Red.") }
}

fn states(checks: &[Check]) -> Vec<(&str, CheckState, bool)> {
    let mut all: Vec<_> = checks.iter().map(|c| (c.name.as_str(), c.state, c.required)).collect();
    all.sort_by_key(|(name, ..)| *name);
    all
}

pub async fn a_pull_request_is_read_whole(fixture: &dyn Fixture) {
    let (number, head) = open(fixture, "fix");
    fixture.label("fix", "pr::wait");
    let forge = connect(fixture).await;

    let pulls = forge.my_pulls(None).await.unwrap();

    let found = pulls.read[0].clone();
    let home = forge.remote().map_or(Destination::Local, |name| Destination::Remote(name.into()));
    let expected = Pull {
        number,
        title: "Change".into(),
        url: found.url.clone(),
        mine: true,
        author: found.author.clone(),
        protection: Default::default(),
        updated: found.updated,
        branch: Branch::new("fix"),
        head: CommitId::new(head),
        home: Home::Here(home),
        base: Branch::new("main"),
        base_head: CommitId::new(fixture.published_head("main")),
        from_default_branch: false,
        labels: vec!["pr::wait".into()],
        draft: false,
        approved: false,
        auto_merge: false,
        in_merge_queue: false,
        checks: Vec::new(),
    };
    assert_eq!(pulls, Pulls { read: vec![expected.clone()], ..Pulls::default() });
    assert_eq!(forge.pull(number).await.unwrap(), Some(expected));
    assert_eq!(found.url.is_some(), forge.remote().is_some());
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64();
    assert!((now - found.updated.0 as f64 / 1000.0).abs() < 600.0, "{:?}", found.updated);
}

pub async fn heads_are_where_the_branches_are_now(fixture: &dyn Fixture) {
    let (number, _) = open(fixture, "fix");
    let forge = connect(fixture).await;
    forge.my_pulls(None).await.unwrap();

    let base = fixture.commit("main", &[("base.txt", "moved")]);
    fixture.publish("main");
    let head = fixture.commit("fix", &[("more.txt", "more")]);
    fixture.publish("fix");

    let listed = forge.my_pulls(None).await.unwrap().read.remove(0);
    for pull in [listed, forge.pull(number).await.unwrap().unwrap()] {
        assert_eq!((pull.head.as_str(), pull.base_head.as_str()), (&*head, &*base));
    }
    assert_eq!(fixture.published_head("fix"), head);
}

pub async fn any_branch_name_can_be_asked_for(fixture: &dyn Fixture) {
    let names = ["#12-fix", "feat(ui)-x", "feat/修正", "x$(id)", "a\"b%20", "tagged"];
    let heads = names.map(|name| open(fixture, name).1);
    fixture.scratch().git(REPO, &["tag", "tagged", "main"]);
    let forge = connect(fixture).await;

    assert_eq!(branches(&forge.my_pulls(None).await.unwrap()), names);
    for (name, head) in names.into_iter().zip(heads) {
        let pulls = forge.my_pulls(Some(&Branch::new(name))).await.unwrap();
        assert_eq!(branches(&pulls), [name]);
        assert_eq!(pulls.read[0].head.as_str(), head);
        assert!(matches!(pulls.read[0].home, Home::Here(_)), "{name}");
    }
    assert_eq!(forge.my_pulls(Some(&Branch::new("feat"))).await.unwrap(), Pulls::default());
}

pub async fn closed_and_unknown_pull_requests_are_absent(fixture: &dyn Fixture) {
    let (closed, _) = open(fixture, "closed");
    open(fixture, "open");
    fixture.close("closed");
    let forge = connect(fixture).await;

    assert_eq!(branches(&forge.my_pulls(None).await.unwrap()), ["open"]);
    for number in [closed, PullNumber(0), PullNumber(99), PullNumber(u64::MAX)] {
        assert_eq!(forge.pull(number).await.unwrap(), None, "{number}");
    }
}

pub async fn an_unknown_commit_has_no_checks(fixture: &dyn Fixture) {
    let commits = [fixture.published_head("main"), "1".repeat(40)].map(CommitId::new);
    let checks = connect(fixture).await.checks(&commits).await.unwrap();
    assert_eq!(checks, commits.map(|commit| (commit, Vec::new())).into());
}

pub async fn a_stacked_pull_request_has_its_parent_as_base(fixture: &dyn Fixture) {
    open(fixture, "parent");
    fixture.scratch().git(REPO, &["branch", "child", "parent"]);
    fixture.commit("child", &[("child.txt", "")]);
    let number = PullNumber(fixture.open_onto("child", "parent"));
    let moved = fixture.commit("parent", &[("more.txt", "")]);
    fixture.publish("parent");

    let pulls = connect(fixture).await.my_pulls(None).await.unwrap().read;

    let [parent, child] = &pulls[..] else { panic!("{pulls:?}") };
    assert_eq!((child.base.as_str(), child.base_head.as_str()), ("parent", &*moved));
    assert!(child.is_stacked_on(parent) && !parent.is_stacked_on(child));
    assert_eq!(read(fixture, number).await.base_head, child.base_head);
}

pub async fn a_pull_request_is_opened_once_even_after_it_is_closed(fixture: &dyn Fixture) {
    let forge = connect(fixture).await;
    let base = forge.branch(None).await.unwrap().unwrap();
    assert_eq!(
        (base.branch.as_str(), base.head.as_str()),
        ("main", &*fixture.published_head("main"))
    );
    let new = new_pull("fix/#1");
    assert_eq!(forge.branch(Some(&new.branch)).await, Ok(None));
    let head = fixture.commit("fix/#1", &[("a", "")]);
    fixture.publish("fix/#1");

    let opened = forge.open_pull(&new).await.unwrap();

    assert_eq!((opened.change, opened.closed), (WriteResult::Made, false));
    let pull = read(fixture, opened.number).await;
    assert_eq!((&*pull.title, pull.head.as_str(), &pull.url), ("Mend", &*head, &opened.url));
    assert_eq!(forge.branch(Some(&new.branch)).await.unwrap().unwrap().head, pull.head);
    let description = forge.discussion(pull.number).await.unwrap().description;
    assert_eq!(description, new.body.body(std::slice::from_ref(&new.marker)));
    let again = Opened { change: WriteResult::Needless, ..opened };
    assert_eq!(forge.open_pull(&new).await.unwrap(), again);
    fixture.close("fix/#1");
    assert_eq!(forge.open_pull(&new).await.unwrap(), Opened { closed: true, ..again });
}

pub async fn a_branch_has_the_checks_of_its_head(fixture: &dyn Fixture) {
    fixture.set_check(&fixture.published_head("main"), &Ci::job("old", CheckState::Passed));
    let head = fixture.commit("main", &[("a", "")]);
    fixture.publish("main");
    fixture.set_check(&head, &Ci::job("test", CheckState::Failed));

    let main = connect(fixture).await.branch(Some(&Branch::new("main"))).await.unwrap().unwrap();

    assert_eq!(
        (main.head.as_str(), states(&main.checks)),
        (&*head, vec![("test", CheckState::Failed, false)])
    );
}

pub async fn checks_carry_their_state_and_whether_they_are_required(fixture: &dyn Fixture) {
    use CheckState::{Cancelled, Failed, Passed, Pending, Skipped};
    let (number, head) = open(fixture, "fix");
    for check in [
        Ci::job("a", Passed),
        Ci::job("b", Failed).required(),
        Ci::job("c", Pending),
        Ci::job("d", Skipped),
        Ci::job("e", Cancelled),
        Ci::status("f", Failed).required(),
    ] {
        fixture.set_check(&head, &check);
    }

    let mut expected = [
        ("a", Passed, false),
        ("b", Failed, true),
        ("c", Pending, false),
        ("d", Skipped, false),
        ("e", Cancelled, false),
        ("f", Failed, true),
    ];
    assert_eq!(states(&read(fixture, number).await.checks), expected);

    let head = [CommitId::new(head)];
    let of_commit = connect(fixture).await.checks(&head).await.unwrap();
    expected.iter_mut().for_each(|(.., required)| *required = false);
    assert_eq!(states(&of_commit[&head[0]]), expected);
}

pub async fn a_new_head_never_shows_the_old_heads_checks(fixture: &dyn Fixture) {
    let (number, old) = open(fixture, "fix");
    fixture.set_check(&old, &Ci::job("test", CheckState::Passed));
    let new = fixture.commit("fix", &[("more.txt", "more")]);
    fixture.publish("fix");

    assert_eq!(read(fixture, number).await.checks, []);

    fixture.set_check(&new, &Ci::job("test", CheckState::Failed));
    assert_eq!(states(&read(fixture, number).await.checks), [("test", CheckState::Failed, false)]);
}

pub async fn a_newer_run_supersedes_only_its_own_workflow(fixture: &dyn Fixture) {
    let (number, head) = open(fixture, "fix");
    fixture.set_check(&head, &Ci::job("test", CheckState::Failed).workflow("nightly"));
    fixture.set_check(&head, &Ci::job("test", CheckState::Failed));
    fixture.set_check(&head, &Ci::job("test", CheckState::Passed).run(2));

    let checks = read(fixture, number).await.checks;

    let newest = |workflow: &str| {
        let runs = checks.iter().filter(|c| c.name == "test" && c.source.starts_with(workflow));
        runs.max_by_key(|check| check.sequence).map(|check| check.state)
    };
    assert_eq!(newest("ci"), Some(CheckState::Passed));
    assert_eq!(newest("nightly"), Some(CheckState::Failed));
}

pub async fn a_job_has_a_log_and_a_status_has_none(fixture: &dyn Fixture) {
    let (number, head) = open(fixture, "fix");
    fixture.set_check(&head, &Ci::job("lint", CheckState::Failed).log("lint: unused import"));
    fixture.set_check(&head, &Ci::job("test", CheckState::Failed).log("test: 修正 failed"));
    fixture.set_check(&head, &Ci::job("silent", CheckState::Failed));
    fixture.set_check(&head, &Ci::status("outside", CheckState::Failed));
    let forge = connect(fixture).await;
    let pull = read(fixture, number).await;
    let named = |name| pull.checks.iter().find(|check| check.name == name).unwrap();

    for (name, end) in [("lint", "lint: unused import"), ("test", "test: 修正 failed")] {
        let log = forge.log(&pull.head, named(name)).await.unwrap().unwrap();
        assert!(log.trim_end().ends_with(end), "{log}");
    }
    for name in ["silent", "outside"] {
        assert_eq!(forge.log(&pull.head, named(name)).await.unwrap(), None);
    }
    assert_eq!(forge.rerun(&pull.head, named("outside")).await.unwrap(), Rerun::Unsupported);
}

pub async fn the_only_red_check_is_found_past_the_first_hundred(fixture: &dyn Fixture) {
    let (number, head) = open(fixture, "fix");
    // In the middle, so that it is late whichever way the forge sorts.
    for n in 1..=201 {
        let state = if n == 101 { CheckState::Failed } else { CheckState::Passed };
        let check = Ci::status(&format!("check-{n:03}"), state);
        fixture.set_check(&head, &Ci { required: n == 101, ..check });
    }
    let forge = connect(fixture).await;

    let head = CommitId::new(head);
    let listed = forge.my_pulls(None).await.unwrap().read.remove(0).checks;
    let of_commit = forge.checks(std::slice::from_ref(&head)).await.unwrap().remove(&head).unwrap();
    for (checks, required) in
        [(listed, true), (read(fixture, number).await.checks, true), (of_commit, false)]
    {
        let mut states = states(&checks);
        assert_eq!(states.len(), 201);
        states.retain(|(_, state, _)| *state != CheckState::Passed);
        assert_eq!(states, [("check-101", CheckState::Failed, required)]);
    }
}

pub async fn by_default_a_branch_that_is_behind_can_be_merged(fixture: &dyn Fixture) {
    let (number, _) = open(fixture, "fix");
    fixture.commit("main", &[("later", "")]);
    fixture.publish("main");
    let forge = connect(fixture).await;

    let rules = forge.merge_rules(&Branch::new("main")).await.unwrap();

    assert!(rules.methods.contains(&MergeMethod::MergeCommit), "{rules:?}");
    assert_eq!((rules.linear_history, rules.up_to_date), (false, UpToDate::Optional));
    assert_eq!(forge.obstacles(&[number]).await, Ok([].into()));
}

pub async fn a_required_check_is_missing_until_it_reports(fixture: &dyn Fixture) {
    let (number, old_head) = open(fixture, "fix");
    let required = Ci::job("all-green", CheckState::Passed).required();
    fixture.set_check(&old_head, &required);
    let head = fixture.commit("fix", &[("more.txt", "")]);
    fixture.publish("fix");
    assert_eq!(read(fixture, number).await.protection.missing_checks.len(), 1);
    fixture.set_check(&head, &required);
    assert_eq!(read(fixture, number).await.protection.missing_checks, [""; 0]);
}

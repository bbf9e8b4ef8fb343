//! Every move of the policy, each from a history that leads to it.

mod blame;

use pacts::{
    failure::Failure,
    heal::{
        Action, Activity, AnswerFlaw, Conflict, HealCommit, RejectedBy, Rejection, Target, Tool,
    },
    land::{Misformat, Objection},
    scm::{Branch, CommitId, Merge, TreeId},
};

use super::*;
use crate::{
    heal::examples::{ci_log, conflicts, heal_commit, item, job, work},
    land::failure::tests::failing,
};

const WRONG: &str = "FAILED test_total";

/// Plays a history onto a change, and moves its tree as the steps would.
struct Story(Change);

impl Story {
    /// A red job, whose command has failed here with `output`, and which has no log.
    fn red(output: &str) -> Self {
        Self::failing_with(failing(output))
    }

    fn failing_with(failure: GateFailure) -> Self {
        Self::reproduced(job(), Some(failure)).logs(&[])
    }

    fn reproduced(job: Job, failure: Option<GateFailure>) -> Self {
        let story = Self(Change::for_job(work(), job));
        story.then(HistoryEntry::Reproduced { failure, changed_files: false })
    }

    /// A red job whose failure is the branch's own, and whose logs have been read.
    fn diagnosed(output: &str) -> Self {
        Self::red(output).on_base(None)
    }

    /// A job that passes here, and is red in CI even on a second run.
    fn red_in_ci_only() -> Self {
        Self::reproduced(job(), None).then(HistoryEntry::AskedForRerun(Rerun::Spent))
    }

    fn merge(paths: &[&str]) -> Self {
        let merge = Merge {
            tree: TreeId::new("merged"),
            conflicts: paths.iter().map(|path| path.to_string()).collect(),
            messages: String::new(),
        };
        Self(Change { conflicts: conflicts(paths), ..Change::new(work(), Goal::Merge(merge)) })
    }

    /// A merge whose conflicts are ready for an agent.
    fn conflicting(paths: &[&str]) -> Self {
        let tried = Self::merge(paths).tools(AutoFixKind::Conflicts, &[]);
        tried.then(HistoryEntry::RanOnBothSides(None))
    }

    fn answers() -> Self {
        Self(Change::new(work(), Goal::Answers(vec![item(Action::Fix)])))
    }

    fn of_the_base(mut self) -> Self {
        let base = Branch::new("main");
        let fix_branch = Branch::new("fix");
        self.0.work.plan.target = Target::Base { base, head: CommitId::new("head"), fix_branch };
        self
    }

    fn bound(mut self, bound: u32) -> Self {
        self.0.work.options.bound = bound;
        self
    }

    fn then(mut self, entry: HistoryEntry) -> Self {
        self.0.record(entry);
        self
    }

    fn edit(&mut self) {
        self.0.tree = TreeId::new(format!("edit {}", self.0.history.len()));
    }

    fn on_base(self, failure: Option<GateFailure>) -> Self {
        let command = self.0.latest_failure().unwrap().command.clone();
        self.then(HistoryEntry::RanOnBase { command, failure })
    }

    fn logs(self, logs: &[&str]) -> Self {
        self.then(HistoryEntry::ReadLogs(logs.iter().copied().map(ci_log).collect()))
    }

    fn tools(mut self, tried: AutoFixKind, helped: &[Tool]) -> Self {
        if !helped.is_empty() {
            self.edit();
            self.0.conflicts.clear();
        }
        self.then(HistoryEntry::AutoFixed { tried, helped: helped.to_vec() })
    }

    fn agent(mut self, kind: TurnKind, changed_files: bool) -> Self {
        if changed_files {
            self.edit();
        }
        self.then(HistoryEntry::Agent(AgentTurn { kind, changed_files, reply: String::new() }))
    }

    fn asks(mut self, changed_files: bool) -> Self {
        if changed_files {
            self.edit();
        }
        let reply = "needs you: Which one?".to_owned();
        self.then(HistoryEntry::Agent(AgentTurn { kind: TurnKind::Repair, changed_files, reply }))
    }

    /// The user has rejected a commit for the same problem as `earlier`'s.
    fn after_a_no_to(mut self, earlier: Self, is_lifted: bool) -> Self {
        let commit = HealCommit { problem: problem::of_whole(&earlier.0), ..heal_commit("no") };
        let rejection = Rejection { commit, how: RejectedBy::Reject, is_lifted };
        self.0.work.plan.record.rejections.push(rejection);
        self
    }

    fn repairs(self) -> Self {
        self.agent(TurnKind::Repair, true)
    }

    fn changes_nothing(self) -> Self {
        self.agent(TurnKind::Repair, false)
    }

    fn resolves_but_for(mut self, after: Vec<Conflict>) -> Self {
        let before = std::mem::replace(&mut self.0.conflicts, after.clone());
        self.agent(TurnKind::Resolve { before, after }, true)
    }

    fn still_fails(mut self, output: &str) -> Self {
        self.0.guarded_tree = self.0.tree.clone();
        self.then(HistoryEntry::LandingFailed(failing(output)))
    }

    /// The gate fails with `output`, passes on the base, and fails again on a second run.
    fn fails_twice(self, output: &str) -> Self {
        self.still_fails(output).on_base(None).then(HistoryEntry::RanAgain(Some(failing(output))))
    }

    fn gets_undone(mut self, why: &str) -> Self {
        let tree = std::mem::replace(&mut self.0.tree, self.0.guarded_tree.clone());
        if let Some(merge) = self.0.merge()
            && merge.tree == self.0.tree
        {
            self.0.conflicts = conflicts(&Vec::from_iter(merge.conflicts.iter().map(|it| &**it)));
        }
        self.then(HistoryEntry::Undone { objections: objection(why), tree })
    }

    fn next(&self) -> Move {
        next_move(&self.0)
    }

    #[track_caller]
    fn stops(&self) -> StopReason {
        match self.next() {
            Move::StandDown(reason) => reason,
            other => panic!("it goes on with {other:?}"),
        }
    }
}

fn objection(path: &str) -> Vec<Objection> {
    vec![Objection::DropsBaseWork(vec![path.to_owned()])]
}

fn with_fault(fault: Fault, output: &str) -> GateFailure {
    GateFailure { fault, ..failing(output) }
}

fn denied(output: &str) -> GateFailure {
    GateFailure { denial: Some(Failure::setup("the sandbox kept GH_TOKEN")), ..failing(output) }
}

fn format() -> AutoFixKind {
    AutoFixKind::Format(Misformat { format_command: Some("ruff format".into()), linters: vec![] })
}

#[test]
fn a_red_job_is_compared_with_the_base_and_its_logs_are_read_before_an_agent_is_paid() {
    let story = Story::reproduced(job(), Some(failing(WRONG)));
    assert_eq!(story.next(), Move::Diagnose(Diagnosis::CiLogs));
    let story = story.logs(&[]);
    assert_eq!(story.next(), Move::Diagnose(Diagnosis::Base));
    let story = story.on_base(None);
    assert_eq!(story.next(), Move::Repair);
    assert_eq!(story.repairs().next(), Move::Land);
}

#[test]
fn the_local_forge_has_no_logs_to_read() {
    let story = Story::reproduced(Job::new(JobSource::LocalGate), Some(failing(WRONG)));
    assert_eq!(story.next(), Move::Diagnose(Diagnosis::Base));
}

#[test]
fn a_job_that_is_green_already_is_finished() {
    let story = Story(Change::for_job(work(), job())).then(HistoryEntry::AlreadyGreen);
    assert_eq!(story.next(), Move::Finish);
}

#[test]
fn what_the_gate_or_a_merge_has_repaired_by_itself_is_landed() {
    let rewritten = HistoryEntry::Reproduced { failure: Some(failing(WRONG)), changed_files: true };
    assert_eq!(Story(Change::for_job(work(), job())).then(rewritten).next(), Move::Land);
    let merged = |left| Story::red(WRONG).on_base(None).then(HistoryEntry::MergedBase(left));
    assert_eq!(merged(None).next(), Move::Land);
    assert_eq!(merged(Some(failing(WRONG))).next(), Move::Repair);
}

#[test]
fn a_failure_is_inherited_only_if_the_base_has_that_very_failure() {
    let cases = [
        ("FAILED test_a[1] in 0.1s", "FAILED test_a[1] in 0.7s", Some(false)),
        ("FAILED test_a\nFAILED test_b", "FAILED test_a", Some(true)),
        ("FAILED test_a", "FAILED test_a\nFAILED test_b", Some(false)),
        ("FAILED test_a[2]", "FAILED test_a[1]", None),
        ("FAILED test_a", "", None),
    ];
    for (branch, base, has_more) in cases {
        let found = match Story::red(branch).on_base(Some(failing(base))).next() {
            Move::StandDown(StopReason::Inherited { branch_has_more, .. }) => Some(branch_has_more),
            Move::Repair => None,
            other => panic!("{other:?}"),
        };
        assert_eq!(found, has_more, "{branch} against {base}");
    }
}

#[test]
fn a_failure_of_the_base_that_shows_after_a_repair_is_not_paid_for() {
    let story = Story::red(WRONG).on_base(Some(failing("FAILED test_old")));
    let story = story.repairs().still_fails("FAILED test_old");
    assert!(matches!(story.stops(), StopReason::Inherited { .. }));
}

#[test]
fn each_gate_is_compared_with_the_base_but_a_quick_check_is_not() {
    let other = GateFailure { command: "other".into(), ..failing("FAILED test_other") };
    let repaired = || Story::diagnosed(WRONG).repairs();
    let story = repaired().then(HistoryEntry::LandingFailed(other.clone()));
    assert_eq!(story.next(), Move::Diagnose(Diagnosis::Base));
    assert_eq!(repaired().then(HistoryEntry::QuickCheckFailed(other)).next(), Move::Repair);
}

#[test]
fn a_program_that_the_base_lacks_too_is_a_set_up_fault() {
    let missing = || with_fault(Fault::SomethingMissing, "No module named 'requests'");
    let story = Story::failing_with(missing()).on_base(Some(missing()));
    assert!(matches!(story.stops(), StopReason::SetUp(_)));
    assert_eq!(Story::failing_with(missing()).on_base(None).next(), Move::Repair);
}

#[test]
fn a_denial_is_the_sandboxs_only_if_the_base_is_denied_too() {
    let story = || Story::failing_with(denied("GH_TOKEN is required"));
    assert_eq!(story().next(), Move::Diagnose(Diagnosis::Base));
    assert_eq!(story().on_base(None).next(), Move::Repair);
    assert_eq!(story().on_base(Some(failing(WRONG))).next(), Move::Repair);
    let both = story().on_base(Some(denied("GH_TOKEN is required")));
    assert!(matches!(both.stops(), StopReason::SetUp(_)));
}

#[test]
fn a_refused_host_stops_the_repair_unless_an_agent_has_brought_it_in() {
    let denial = Failure::setup("the sandbox kept it from reaching files.test");
    let denial = Some(denial.with_cause(pacts::failure::Cause::HostClosed));
    let refused = || GateFailure { denial: denial.clone(), ..failing("no host files.test") };
    assert!(matches!(Story::failing_with(refused()).stops(), StopReason::SetUp(_)));
    let repaired = Story::diagnosed(WRONG).repairs().then(HistoryEntry::LandingFailed(refused()));
    assert_eq!(repaired.next(), Move::Repair);
}

#[test]
fn a_red_base_is_repaired_unless_its_gate_cannot_start() {
    let base = |failure| Story::failing_with(failure).of_the_base();
    assert_eq!(base(failing(WRONG)).next(), Move::Repair);
    let broken_import = with_fault(Fault::SomethingMissing, "No module named 'shop.old'");
    assert_eq!(base(broken_import).next(), Move::Repair);
    let no_runner = with_fault(Fault::CannotStart, "jest: not found");
    assert!(matches!(base(no_runner).stops(), StopReason::SetUp(_)));
}

#[test]
fn a_denial_on_a_red_base_is_compared_with_the_commit_before() {
    let story = || Story::failing_with(denied("GH_TOKEN is required")).of_the_base();
    assert_eq!(story().next(), Move::Diagnose(Diagnosis::Base));
    assert_eq!(story().on_base(None).next(), Move::Repair);
    assert!(matches!(story().on_base(Some(denied(""))).stops(), StopReason::SetUp(_)));
}

#[test]
fn a_hooks_complaint_goes_to_the_agent_unless_the_base_gets_it_too() {
    let complaint = || GateFailure { command: "hooks".into(), ..with_fault(Fault::Hook, "error") };
    let story = || Story::diagnosed(WRONG).repairs().then(HistoryEntry::LandingFailed(complaint()));
    assert_eq!(story().next(), Move::Diagnose(Diagnosis::Base));
    assert_eq!(story().on_base(None).next(), Move::Repair);
    assert!(matches!(story().on_base(Some(complaint())).stops(), StopReason::HookFailsOnBase(_)));
}

#[test]
fn a_failure_that_an_earlier_job_gave_up_on_is_not_tried_again() {
    let mut story = Story::red(WRONG);
    story.0.work.given_up.push(failing(WRONG).symptom);
    assert_eq!(story.stops(), StopReason::SameAsEarlierJob("gate".into()));
}

#[test]
fn the_formatter_gets_one_turn_after_each_agent_call_even_the_last() {
    const UNFORMATTED: &str = "Would reformat: a.py";
    let story = Story::diagnosed(UNFORMATTED).bound(1);
    assert_eq!(story.next(), Move::AutoFix(format()));
    let story = story.tools(format(), &[]);
    assert_eq!(story.next(), Move::Repair);
    let story = story.repairs().still_fails(UNFORMATTED);
    assert_eq!(story.next(), Move::AutoFix(format()));
    let story = story.tools(format(), &[Tool::Formatter]);
    assert_eq!(story.next(), Move::Land);
    assert!(matches!(story.still_fails(UNFORMATTED).stops(), StopReason::OutOfAttempts { .. }));
}

#[test]
fn a_repair_goes_on_while_it_makes_progress_and_stops_at_the_bound() {
    let errors = |number| "3: error: unused variable\n".repeat(number);
    let mut story = Story::diagnosed(&errors(9)).bound(5);
    for left in (4..9).rev() {
        assert_eq!(story.next(), Move::Repair);
        story = story.repairs().still_fails(&errors(left));
    }
    assert!(matches!(story.stops(), StopReason::OutOfAttempts { attempts: 5, .. }));
}

#[test]
fn two_attempts_in_a_row_that_leave_the_failure_as_it_was_end_the_repair() {
    let story = Story::diagnosed("a:1: error (0.1s)").bound(5);
    let story = story.repairs().still_fails("a:2: error (0.2s)");
    assert_eq!(story.next(), Move::Repair);
    let story = story.repairs().still_fails("a:3: error (0.3s)");
    assert!(matches!(story.stops(), StopReason::NoProgress { attempts: 2, .. }));
}

#[test]
fn a_silent_failure_gets_every_attempt_that_changes_a_file_and_two_that_do_not() {
    let story = Story::diagnosed("").bound(5).repairs().still_fails("").repairs().still_fails("");
    assert_eq!(story.next(), Move::Repair);
    let idle = Story::diagnosed("").bound(5).changes_nothing().changes_nothing();
    assert!(matches!(idle.stops(), StopReason::NoProgress { .. }));
}

#[test]
fn a_repair_that_the_agent_stands_by_gets_one_more_run_and_no_third() {
    let story = Story::diagnosed(WRONG).bound(5).repairs().still_fails("a").changes_nothing();
    assert_eq!(story.next(), Move::Land);
    let story = story.still_fails("b").repairs().still_fails("c").changes_nothing();
    assert_eq!(story.next(), Move::Repair);
}

#[test]
fn an_undone_attempt_is_followed_by_another_unless_it_repeats_or_was_the_last() {
    let undone = |bound| Story::diagnosed(WRONG).bound(bound).repairs().gets_undone("a");
    assert_eq!(undone(3).next(), Move::Repair);
    assert_eq!(undone(1).stops(), StopReason::Refused(objection("a")));
    assert_eq!(undone(5).repairs().gets_undone("a").stops(), StopReason::Refused(objection("a")));
}

#[test]
fn what_only_a_hook_or_the_gate_has_written_is_not_tried_again() {
    let mut story = Story::merge(&[]);
    story.edit();
    assert_eq!(story.gets_undone("a").stops(), StopReason::Refused(objection("a")));
}

#[test]
fn an_error_or_a_gate_that_never_settles_ends_the_change() {
    let failure = Failure::failed("the agent died");
    let died = Story(Story::diagnosed(WRONG).0.after_error(Activity::Checking, failure.clone()));
    assert_eq!(died.stops(), StopReason::Error(Activity::Checking, failure));
    let unstable =
        Story::diagnosed(WRONG).repairs().then(HistoryEntry::GateKeepsChangingFiles("gate".into()));
    assert_eq!(unstable.stops(), StopReason::GateKeepsChangingFiles("gate".into()));
}

#[test]
fn a_job_that_passes_here_is_repaired_from_its_log_and_that_call_is_outside_the_bound() {
    let story = Story::red_in_ci_only().bound(1);
    assert_eq!(story.next(), Move::Diagnose(Diagnosis::CiLogs));
    let story = story.logs(&["error: bad path separator"]);
    assert_eq!(story.next(), Move::Repair);
    let story = story.repairs();
    assert_eq!(story.next(), Move::Land);
    assert_eq!(story.still_fails(WRONG).on_base(None).next(), Move::Repair);
}

#[test]
fn a_log_that_blames_formatting_gets_the_formatter_first() {
    let story = Story::red_in_ci_only().logs(&["Would reformat: a.py"]);
    assert_eq!(story.next(), Move::AutoFix(format()));
    assert_eq!(story.tools(format(), &[]).next(), Move::Repair);
}

#[test]
fn a_log_that_is_missing_or_blames_the_runner_costs_no_agent() {
    let cases = [
        (LogReading::Unavailable, None),
        (LogReading::CiBroke("No space left".into()), Some("No space left".to_owned())),
    ];
    for (log, ci_error) in cases {
        let story = Story::red_in_ci_only().then(HistoryEntry::ReadLogs(vec![log]));
        let definition = Box::new(job().definition);
        let expected =
            StopReason::NoUsefulLog { withheld: None, job: job().name(), definition, ci_error };
        assert_eq!(story.stops(), expected);
    }
}

#[test]
fn an_agent_that_sees_no_fault_in_the_log_is_not_called_again() {
    let story = Story::red_in_ci_only().logs(&["error: timeout"]).changes_nothing();
    assert_eq!(story.stops(), StopReason::NothingToChange(job().name()));
}

#[test]
fn coverage_gaps_go_straight_to_an_agent_and_no_gaps_end_the_job() {
    let coverage = Job { measures_coverage: true, gate: Some("cover".into()), ..job() };
    let goal = Goal::Job { job: coverage, merged_base: None };
    let mut gaps = Story::failing_with(with_fault(Fault::Uncovered, "a: Missing lines 1"));
    gaps.0.goal = goal.clone();
    assert_eq!(gaps.next(), Move::Repair);
    let mut none = Story::red_in_ci_only();
    none.0.goal = goal;
    assert_eq!(none.stops(), StopReason::NoUncoveredLines("cover".into()));
}

#[test]
fn a_clean_merge_is_landed_and_repaired_if_it_fails() {
    let story = Story::merge(&[]);
    assert_eq!(story.next(), Move::Land);
    assert_eq!(story.fails_twice(WRONG).next(), Move::Repair);
}

#[test]
fn conflicts_go_to_the_tools_then_both_sides_are_run_and_then_an_agent_is_called() {
    let story = Story::merge(&["a"]);
    assert_eq!(story.next(), Move::AutoFix(AutoFixKind::Conflicts));
    let story = story.tools(AutoFixKind::Conflicts, &[]);
    assert_eq!(story.next(), Move::Diagnose(Diagnosis::BothSides));
    let story = story.then(HistoryEntry::RanOnBothSides(None));
    assert_eq!(story.next(), Move::Resolve);
    assert_eq!(story.resolves_but_for(Vec::new()).next(), Move::Land);
}

#[test]
fn a_tools_resolution_is_landed_and_an_agent_follows_if_it_gets_undone() {
    let story = Story::merge(&["a"]).tools(AutoFixKind::Conflicts, &[Tool::Mergiraf]);
    assert_eq!(story.next(), Move::Land);
    let story = story.gets_undone("a").then(HistoryEntry::RanOnBothSides(None));
    assert_eq!((story.next(), story.0.authorship().tools), (Move::Resolve, Vec::new()));
}

#[test]
fn conflicts_are_left_while_both_sides_fail_alike() {
    let story = Story::merge(&["a"]).then(HistoryEntry::RanOnBothSides(Some(failing(WRONG))));
    assert!(matches!(story.stops(), StopReason::BothSidesFail(_)));
}

#[test]
fn an_agent_that_leaves_the_conflicts_alone_is_called_twice() {
    let story = Story::conflicting(&["a"]).bound(5).resolves_but_for(conflicts(&["a"]));
    assert_eq!(story.next(), Move::Resolve);
    let expected = StopReason::StillInConflict { paths: vec!["a".into()], attempts: 2 };
    assert_eq!(story.resolves_but_for(conflicts(&["a"])).stops(), expected);
}

#[test]
fn an_agent_that_resolves_one_hunk_at_a_time_gets_every_attempt() {
    let hunks = |hunks| vec![Conflict { path: "a".into(), hunks }];
    let mut story = Story::conflicting(&["a"]).bound(4);
    for left in (5..9).rev() {
        assert_eq!(story.next(), Move::Resolve);
        story = story.resolves_but_for(hunks(left));
    }
    assert!(matches!(story.stops(), StopReason::StillInConflict { attempts: 4, .. }));
}

#[test]
fn lockfiles_go_to_their_managers_after_the_manifest_and_then_to_the_agent() {
    let story = Story::conflicting(&["Cargo.toml", "Cargo.lock"]).bound(1);
    let story = story.resolves_but_for(conflicts(&["Cargo.lock"]));
    assert_eq!(story.next(), Move::AutoFix(AutoFixKind::Lockfiles));
    let story = story.tools(AutoFixKind::Lockfiles, &[]);
    assert_eq!(story.next(), Move::Resolve);
    let story = story.resolves_but_for(conflicts(&["Cargo.lock"]));
    let story = story.tools(AutoFixKind::Lockfiles, &[]);
    assert!(matches!(story.stops(), StopReason::StillInConflict { attempts: 1, .. }));
}

#[test]
fn resolving_and_repairing_each_have_their_own_bound() {
    let story = Story::conflicting(&["a"]).bound(1).resolves_but_for(Vec::new());
    let story = story.fails_twice(WRONG);
    assert_eq!(story.next(), Move::Repair);
    assert!(matches!(story.repairs().still_fails("a").stops(), StopReason::OutOfAttempts { .. }));
}

#[test]
fn replies_are_written_approved_and_landed_if_they_come_with_a_fix() {
    assert_eq!(Story::answers().next(), Move::Respond);
    for (changed_files, expected) in [(true, Move::Land), (false, Move::Finish)] {
        let story = Story::answers().agent(TurnKind::Answer(Vec::new()), changed_files);
        assert_eq!(story.next(), Move::Approve);
        assert_eq!(story.then(HistoryEntry::RepliesApproved).next(), expected);
    }
}

#[test]
fn flawed_replies_are_sent_back_once() {
    let flaws = vec![AnswerFlaw::UnexplainedChanges];
    let story = Story::answers().agent(TurnKind::Answer(flaws.clone()), true);
    assert_eq!(story.next(), Move::Respond);
    let story = story.agent(TurnKind::Answer(flaws.clone()), false);
    assert_eq!(story.stops(), StopReason::InvalidAnswers(flaws));
}

#[test]
fn a_review_fix_is_repaired_if_it_fails_and_answered_afresh_if_it_gets_undone() {
    let fixed = || {
        Story::answers()
            .agent(TurnKind::Answer(Vec::new()), true)
            .then(HistoryEntry::RepliesApproved)
    };
    assert_eq!(fixed().fails_twice(WRONG).next(), Move::Repair);
    assert_eq!(fixed().gets_undone("a").next(), Move::Respond);
}

#[test]
fn only_the_latest_failure_keeps_its_output() {
    let story = Story::diagnosed("first output").repairs().still_fails("second output");
    let checkpoint = serde_json::to_string(&story.0.history).unwrap();
    // Each failure also keeps the lines that a report shows.
    assert_eq!(["first output", "second output"].map(|it| checkpoint.matches(it).count()), [1, 2]);
}

#[test]
fn a_no_stops_work_on_the_same_failure_only_and_only_until_it_is_lifted() {
    let after_a_no = |output, is_lifted| {
        Story::diagnosed(output).after_a_no_to(Story::red(WRONG), is_lifted).next()
    };
    let rejected = StopReason::Rejected(CommitId::new("no"), RejectedBy::Reject);
    assert_eq!(after_a_no(WRONG, false), Move::StandDown(rejected));
    assert_eq!(after_a_no(WRONG, true), Move::Repair);
    assert_eq!(after_a_no("FAILED test_other", false), Move::Repair);
}

#[test]
fn a_hint_after_a_no_goes_to_an_agent_and_not_to_the_formatter() {
    const UNFORMATTED: &str = "Would reformat: a.py";
    let mut story = Story::diagnosed(UNFORMATTED).after_a_no_to(Story::red(UNFORMATTED), true);
    assert_eq!(story.next(), Move::AutoFix(format()));
    record::set_hint(&mut story.0.work.plan.record, "Keep the table aligned.");
    assert_eq!(story.next(), Move::Repair);
}

#[test]
fn a_question_ends_the_attempts_but_the_edits_before_it_are_tried() {
    let needs_you = StopReason::NeedsYou("Which one?".into());
    assert_eq!(Story::diagnosed(WRONG).asks(false).stops(), needs_you);
    let story = Story::diagnosed(WRONG).asks(true);
    assert_eq!(story.next(), Move::Land);
    assert_eq!(story.still_fails("FAILED test_other").stops(), needs_you);
}

#[test]
fn a_message_is_tried_on_the_hooks_before_an_agent_is_paid() {
    let mut story = Story::diagnosed(WRONG);
    story.0.work.has_message_hook = true;
    assert_eq!(story.next(), Move::Diagnose(Diagnosis::CommitMessage));
    story.0.has_passing_message = true;
    assert_eq!(story.next(), Move::Repair);

    let refused = Story::diagnosed(WRONG).then(HistoryEntry::MessageRefused(failing("no ticket")));
    assert!(matches!(refused.stops(), StopReason::MessageRefused(_)));
}

//! One change, from its first run to its commit.

use gates::ritual::heal::{
    change::{
        Approve, AutoFix, Diagnose, Judge, Land, Repair, Reproduce, ResolveConflicts, Respond,
        StandDown,
    },
    pull::Tend,
};
use pacts::{
    heal::{
        Accomplishment, Activity, AutoFixKind, Change, Conflict, Diagnosis, Goal, HistoryEntry,
        KeptWork, LogReading, Note, StopReason, WaitReason,
    },
    scm::{FileChange, LoggedCommit, Merge},
};
use serde_json::json;

use super::*;

/// A job whose command has failed here with `output`.
fn reproduced(output: &str) -> Change {
    let trial = trial();
    forks_at(&trial, "base");
    trial.forge("log(*)").returns(Some("error: seen in CI".to_owned()));
    trial.shell("check").fails(output);
    trial.walk(Reproduce(Change::for_job(work(), job()))).next::<Judge>().0
}

/// A job on which an agent has changed `test_a.py` from `before` to `after`.
fn edited(trial: &Trial, before: &str, after: &str) -> Change {
    let file = |text: &str| Some(pacts::scm::Content::Text(text.to_owned()));
    let edit = FileChange { path: "test_a.py".into(), before: file(before), after: file(after) };
    trial.git("changed_paths(*)").always().returns(vec![edit.path.clone()]);
    trial.git("changes(*)").always().returns(vec![edit]);
    trial.git("empty_tree()").always().returns(TreeId::new("empty"));
    forks_at(trial, "base");
    has_trees(trial);
    has_no_history(trial);
    Change { tree: TreeId::new("edit"), ..reproduced("FAILED test_a") }
}

fn conflicting() -> Change {
    let conflicts = vec!["logo".to_owned()];
    let merge = Merge { tree: TreeId::new("merged"), conflicts, messages: String::new() };
    let conflicts = vec![Conflict { path: "logo".into(), hunks: 0 }];
    Change { conflicts, ..Change::new(work(), Goal::Merge(merge)) }
}

fn judge(change: Change) -> inits::trial::Run {
    trial().walk(Judge(change))
}

#[track_caller]
fn last(change: &Change) -> &HistoryEntry {
    change.history.last().unwrap()
}

#[test]
fn a_failure_goes_to_the_base_and_then_to_an_agent_with_its_log() {
    let diagnose: Diagnose = judge(reproduced("FAILED test_a")).next();

    let on_base = trial();
    has_trees(&on_base);
    on_base.shell("check").passes("");
    let repair: Repair = judge(on_base.walk(diagnose).next::<Judge>().0).next();

    let repairing = trial();
    has_no_intent(&repairing);
    repairing.agent("*FAILED test_a*seen in CI*").edits("a.py", "1\n", "2\n").replies("Fixed.");
    judge(repairing.walk(repair).next::<Judge>().0).next::<Land>();
}

#[test]
fn a_gate_that_passes_on_the_local_forge_ends_the_change() {
    let trial = trial();
    forks_at(&trial, "base");
    trial.shell("check").passes("");
    let change = Change::for_job(work(), Job::new(JobSource::LocalGate));
    let Tend(work) = judge(trial.walk(Reproduce(change)).next::<Judge>().0).next();
    assert_eq!((work.passed.len(), work.tasks), (1, Vec::new()));
}

#[test]
fn a_log_that_cannot_be_read_is_no_error() {
    let trial = trial();
    trial.forge("log(*)").errs(Failure::failed("gone"));
    let Judge(change) = trial.walk(Diagnose(reproduced("a"), Diagnosis::CiLogs)).next();
    assert_eq!(*last(&change), HistoryEntry::ReadLogs(vec![LogReading::Withheld("gone".into())]));
}

#[test]
fn conflicts_that_no_tool_resolves_go_to_an_agent_that_may_say_to_keep_a_file() {
    let auto_fix: AutoFix = judge(conflicting()).next();
    let fixing = trial();
    forks_at(&fixing, "fork");
    fixing.git("log(*)").always().returns(Vec::<LoggedCommit>::new());
    fixing.git("changes(*)").always().returns(Vec::<FileChange>::new());
    let diagnose: Diagnose = judge(fixing.walk(auto_fix).next::<Judge>().0).next();

    let on_base = trial();
    has_trees(&on_base);
    on_base.shell("check").passes("");
    let resolve: ResolveConflicts = judge(on_base.walk(diagnose).next::<Judge>().0).next();

    let resolving = trial();
    has_no_intent(&resolving);
    resolving.agent("*logo*").replies("keep: logo");
    resolving.git("with_files(*)").returns(TreeId::new("merged"));
    resolving.git("changes(*)").always().returns(Vec::<FileChange>::new());
    has_trees(&resolving);
    forks_at(&resolving, "fork");
    judge(resolving.walk(resolve).next::<Judge>().0).next::<Land>();
}

#[test]
fn a_formatter_that_cannot_run_leaves_the_failure_to_an_agent() {
    let trial = trial();
    trial.shell("*ruff format").errs(Failure::failed("no shell"));
    let misformat =
        pacts::land::Misformat { format_command: Some("ruff format".into()), linters: vec![] };
    let tried = AutoFixKind::Format(misformat);
    let run = trial.walk(AutoFix(reproduced("a"), tried.clone()));
    let Judge(change) = run.next();
    assert_eq!(*last(&change), HistoryEntry::AutoFixed { tried, helped: Vec::new() });
    assert_eq!(run.said.len(), 1);
}

#[test]
fn an_agent_that_dies_ends_the_change_and_one_that_is_paused_gets_a_report() {
    let repair = |failure: Failure| {
        let trial = trial();
        has_no_intent(&trial);
        trial.agent("*").errs(failure);
        trial.walk(Repair(reproduced("a")))
    };
    let StandDown(_, reason) = judge(repair(Failure::failed("died")).next::<Judge>().0).next();
    assert!(matches!(reason, StopReason::Error(Activity::Repairing(_), _)));
    assert_eq!(repair(Failure::paused("usage limit")).reports.len(), 1);
}

#[test]
fn a_green_change_is_committed_and_kept_before_the_next_task() {
    let trial = trial();
    let change = edited(&trial, "a = 1\n", "a = 2\n");
    has_hooks(&trial, &[]);
    trial.shell("check").passes("");
    trial.git("commit(*Rituals-Tree: edit*Rituals-Heals: head*)").returns(commit("tip"));
    trial.git("keep(*green/1/head-*)").returns(());
    let Tend(work) = trial.walk(Land(change)).next();
    assert_eq!((work.tip, work.tree), (commit("tip"), TreeId::new("edit")));
    assert!(matches!(work.plan.notes[..], [Note::Did(Accomplishment::Repaired { .. })]));
}

#[test]
fn a_change_that_fails_a_hook_or_the_gate_goes_back_to_judge() {
    for hooks in [&[Hook::PreCommit][..], &[]] {
        let trial = trial();
        has_hooks(&trial, hooks);
        let change = if hooks.is_empty() {
            edited(&trial, "a = 1\n", "a = 2\n")
        } else {
            has_trees(&trial);
            has_no_history(&trial);
            reproduced("a")
        };
        trial.shell("*").fails("error: no");
        let Judge(change) = trial.walk(Land(change)).next();
        assert!(matches!(last(&change), HistoryEntry::LandingFailed(_)));
    }
}

#[test]
fn a_marker_is_undone_before_the_gate_runs_and_kept_if_the_change_is_given_up() {
    let landing = trial();
    let change = edited(&landing, "a = 1\n", "<<<<<<< ours\n");
    has_hooks(&landing, &[]);
    let Judge(change) = landing.walk(Land(change)).next();
    assert_eq!(change.tree, work().tree);

    let stand_down: StandDown = judge(change).next();
    let keeping = trial();
    keeping.git("commit(*\"edit\"*)").returns(commit("kept"));
    keeping.git("keep(*kept/1/edit*)").returns(());
    let Tend(work) = keeping.walk(stand_down).next();
    let [Note::StoodDown { reason, kept, .. }] = &work.plan.notes[..] else { panic!() };
    assert!(matches!((reason, kept), (StopReason::Refused(_), Some(KeptWork::Attempt { .. }))));
}

#[test]
fn a_finding_that_the_user_accepted_is_not_asked_about_again_when_its_line_moves() {
    let first = attended();
    let change = edited(&first, "a = 1\n", "<<<<<<< ours\na = 1\n");
    has_hooks(&first, &[]);
    first.operator("*").answers("yes");
    first.shell("check").fails("FAILED test_b");
    let Judge(accepted) = first.walk(Land(change)).next();

    let second = attended();
    edited(&second, "a = 1\n", "b = 2\n\n<<<<<<< ours\na = 1\n");
    has_hooks(&second, &[]);
    second.shell("check").fails("FAILED test_b");
    assert_eq!(second.walk(Land(accepted)).questions, [""; 0]);
}

#[test]
fn a_gate_that_passes_with_no_edit_is_reported_as_flaky() {
    let trial = trial();
    has_trees(&trial);
    has_hooks(&trial, &[]);
    has_no_history(&trial);
    forks_at(&trial, "base");
    trial.shell("check").passes("");
    let Tend(work) = trial.walk(Land(reproduced("a"))).next();
    assert_eq!(work.plan.notes, [WaitReason::MayBeFlaky.into()]);
}

#[test]
fn a_reply_with_no_fix_is_approved_and_goes_on_to_be_kept() {
    let change = Change::new(work(), Goal::Answers(vec![post::item()]));
    let respond: Respond = judge(change).next();
    let responding = trial();
    has_no_intent(&responding);
    responding.agent("*Why?*").outputs(json!({ "responses": [{ "thread": 1, "reply": "So." }] }));
    let run = responding.walk(respond);
    assert!(run.agent_calls[0].options.read_only);

    let approve: Approve = judge(run.next::<Judge>().0).next();
    let Tend(work) = judge(trial().walk(approve).next::<Judge>().0).next();
    assert_eq!(work.answers.to_keep[0].response.as_ref().unwrap().reply, "So.");
}

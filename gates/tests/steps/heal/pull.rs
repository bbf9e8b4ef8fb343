//! One pull request, from its survey to its report.

use gates::ritual::heal::{
    HealPr,
    change::{Judge, Reproduce},
    post::{KeepReplies, NextPost},
    pull::{Conclude, LoadKeptWork, MergeBase, OpenPull, Publish, RerunJob, Survey, Tend},
};
use pacts::{
    forge::{BranchHead, Opened, Pulls, Rerun, WriteResult},
    heal::{
        Accomplishment, Activity, BlockReason, CiState, HealOutcome, HealReport, HoldReason,
        KeptCommits, MergeReason, NotPushedReason, Note, RepairTask, Scope, SkipReason,
    },
    scm::{FileChange, LocalBranch, Merge, Pushed},
};

use super::*;

fn with_tasks(repairs: &[RepairTask]) -> Work {
    let mut work = work();
    work.plan.repairs = repairs.to_vec();
    work
}

#[track_caller]
fn not_pushed(work: Work) -> NotPushedReason {
    match &work.plan.notes[..] {
        [Note::NotPushed { reason, .. }] => reason.clone(),
        notes => panic!("{notes:?}"),
    }
}

#[track_caller]
fn held_for(work: Work) -> Vec<HoldReason> {
    match not_pushed(work) {
        NotPushedReason::Held { holds, .. } => holds.iter().map(|hold| hold.reason).collect(),
        reason => panic!("{reason:?}"),
    }
}

fn pushes(trial: &Trial, result: Pushed) {
    trial.git("push(*)").returns(result);
}

fn shows_a_diff(trial: &Trial) {
    has_trees(trial);
    trial.git("diff(*)").always().returns("+a = 2".to_owned());
}

fn base_repair() -> Work {
    let mut work = repaired();
    let (base, fix_branch) = (Branch::new("main"), Branch::new("fix"));
    work.plan.target = Target::Base { base, head: commit("head"), fix_branch };
    work
}

#[test]
fn a_red_pull_request_goes_from_the_survey_to_the_push_with_one_agent_call() {
    let trial = trial();
    let red = Pull { checks: vec![check(CheckState::Failed)], ..pull() };
    trial.forge("pull(*)").always().returns(Some(red));
    trial.forge("checks(*)").returns(std::collections::BTreeMap::<CommitId, Vec<Check>>::new());
    trial.forge("log(*)").returns(None::<String>);
    fetches(&trial);
    forks_at(&trial, "base");
    has_trees(&trial);
    has_hooks(&trial, &[]);
    keeps_nothing(&trial);
    has_no_ci_file(&trial);
    has_no_intent(&trial);
    trial.git("local_branch(*)").returns(None::<LocalBranch>);
    trial.git("check_*").always().returns(());
    trial.shell("check").fails("FAILED test_total");
    trial.shell("check").always().passes("");
    trial.agent("*FAILED test_total*").edits("total.py", "a = 1\n", "a = 2\n").replies("Fixed.");
    trial.git("commit(*)").returns(commit("tip"));
    trial.git("keep(*)").returns(());
    trial.git("forget(*)").always().returns(());
    pushes(&trial, Pushed::Arrived);

    let run = trial.cast::<HealPr>(&["--number=1", "--tasks=ci"]);

    let steps = "Survey LoadKeptWork Tend Reproduce Judge Diagnose Judge Repair Judge Land Tend \
                 Publish NextPost Conclude";
    assert_eq!(run.steps.join(" "), steps);
    assert_eq!(run.done::<HealReport>().pulls[0].outcome, HealOutcome::Healed);
}

#[test]
fn a_second_survey_that_finds_no_work_still_says_that_the_branch_moved() {
    let trial = trial();
    trial.forge("pull(*)").returns(Some(Pull { in_merge_queue: true, ..pull() }));
    fetches(&trial);
    keeps_nothing(&trial);
    let Conclude(statuses) =
        trial.walk(Survey::SecondTry(Scope::One(PullNumber(1)), options())).next();
    assert_eq!(statuses.pulls[0].notes, [SkipReason::InMergeQueue.into(), Note::SecondTry]);
}

#[test]
fn kept_work_that_cannot_be_read_stops_the_repairs() {
    let trial = trial();
    trial.git("tree_of(*)").errs(Failure::failed("bad object"));
    let mut work = with_tasks(&[RepairTask::Job(job())]);
    work.plan.record.kept = Some(KeptCommits {
        unwritten_ref: None,
        name: "green/1/a".into(),
        root: "/project".into(),
        base: Branch::new("main"),
        commits: repaired().commits,
        holds: Vec::new(),
    });
    let Tend(work) = trial.walk(LoadKeptWork(work)).next();
    assert_eq!(work.plan.repairs, []);
    assert!(matches!(work.plan.notes[..], [Note::Blocked(_)]));
}

#[test]
fn tend_starts_the_first_task_and_publishes_when_none_is_left() {
    let tend = |tasks: &[RepairTask]| trial().walk(Tend(with_tasks(tasks)));
    let MergeBase(work) =
        tend(&[RepairTask::Merge(MergeReason::Behind), RepairTask::Job(job())]).next();
    assert_eq!(work.plan.repairs, [RepairTask::Job(job())]);
    let Reproduce(change) = tend(&[RepairTask::Job(job())]).next();
    assert_eq!(change.job(), Some(&job()));
    tend(&[RepairTask::Job(Job { rerun: true, ..job() })]).next::<RerunJob>();
    tend(&[]).next::<Publish>();
}

#[test]
fn tend_has_replies_kept_before_anything_is_pushed() {
    let mut work = repaired();
    work.answers.to_keep.push(post::item());
    trial().walk(Tend(work)).next::<KeepReplies>();
}

#[test]
fn a_merge_with_conflicts_goes_to_judge() {
    let trial = trial();
    forks_at(&trial, "fork");
    let conflicts = vec!["logo".to_owned()];
    let merge = Merge { tree: TreeId::new("merged"), conflicts, messages: String::new() };
    trial.forge("my_pulls(*)").returns(Pulls::default());
    trial.git("merge(*)").returns(merge);
    trial.git("changes(*)").always().returns(Vec::<FileChange>::new());
    let Judge(change) = trial.walk(MergeBase(work())).next();
    assert_eq!((change.tree.as_str(), change.conflicts.len()), ("merged", 1));
}

#[test]
fn a_base_that_is_merged_already_or_cannot_be_merged_ends_that_task() {
    let merged = trial();
    forks_at(&merged, "base");
    assert_eq!(merged.walk(MergeBase(work())).next::<Tend>().0, work());

    let broken = trial();
    broken.git("merge_base(*)").errs(Failure::failed("bad object"));
    let Tend(work) = broken.walk(MergeBase(work())).next();
    let [Note::Blocked(BlockReason::Error(activity, _))] = &work.plan.notes[..] else { panic!() };
    assert_eq!(*activity, Activity::MergingBase);
}

#[test]
fn a_flaky_job_is_run_again_once_and_then_repaired() {
    let rerun = |answer: Rerun| {
        let trial = trial();
        trial.forge("rerun(*)").returns(answer);
        trial.walk(RerunJob(work(), job()))
    };
    let Tend(work) = rerun(Rerun::Started).next();
    assert_eq!(work.plan.notes, [CiState::RunningAgain(job().name()).into()]);
    rerun(Rerun::Spent).next::<Reproduce>();
}

#[test]
fn a_push_makes_the_tip_the_head_and_the_notes_on_ci_stale() {
    let trial = trial();
    has_hooks(&trial, &[]);
    trial.forge("pull(*)").returns(Some(pull()));
    pushes(&trial, Pushed::Arrived);
    let NextPost(work) = trial.walk(Publish(repaired().with(CiState::NotReported))).next();
    let pushed =
        Accomplishment::Pushed { from: commit("head"), commit: commit("tip"), awaits_ci: true };
    assert_eq!((work.has_commits(), work.plan.notes), (false, vec![pushed.into()]));
}

#[test]
fn no_push_holds_the_commits_without_asking_the_forge() {
    let mut work = repaired();
    work.options.no_push = true;
    let NextPost(work) = trial().walk(Publish(work)).next();
    assert_eq!(held_for(work), [HoldReason::NoPush]);
}

#[test]
fn the_forge_is_asked_again_after_the_user_has_said_yes() {
    let trial = attended();
    shows_a_diff(&trial);
    trial.forge("pull(*)").returns(Some(Pull { approved: true, ..pull() }));
    trial.operator("*").answers("yes");
    trial.forge("pull(*)").returns(None::<Pull>);
    let NextPost(work) = trial.walk(Publish(repaired())).next();
    assert_eq!(not_pushed(work), NotPushedReason::Skipped(SkipReason::NoLongerOpen));
}

#[test]
fn a_hint_at_the_question_rejects_the_work_and_starts_again() {
    let trial = attended();
    shows_a_diff(&trial);
    trial.forge("pull(*)").returns(Some(Pull { approved: true, ..pull() }));
    trial.operator("*approved*+a = 2*").answers("Mend the table instead.");
    trial.git("commit_named(*)").returns(Some(commit("tip")));
    trial.git("keep(*rejected/1/tip*)").returns(());
    let Survey::WithHint(_, options) = trial.walk(Publish(repaired())).next() else { panic!() };
    assert_eq!((options.hint.as_deref(), options.ask), (Some("Mend the table instead."), true));
}

#[test]
fn the_forge_is_asked_again_after_the_pre_push_hook() {
    let trial = trial();
    has_hooks(&trial, &[Hook::PrePush]);
    trial.forge("pull(*)").returns(Some(pull()));
    trial.shell("*pre-push*").passes("");
    trial.forge("pull(*)").returns(Some(Pull { auto_merge: true, ..pull() }));
    let NextPost(work) = trial.walk(Publish(repaired())).next();
    assert_eq!(held_for(work), [HoldReason::AutoMerge]);
}

#[test]
fn a_head_that_has_moved_is_surveyed_again_once() {
    let push = |work: Work| {
        let trial = trial();
        has_hooks(&trial, &[]);
        trial.forge("pull(*)").returns(Some(pull()));
        pushes(&trial, Pushed::HeadMoved);
        trial.walk(Publish(work))
    };
    assert!(matches!(push(repaired()).next(), Survey::SecondTry(..)));
    let NextPost(mut work) = push(repaired().with(Note::SecondTry)).next();
    work.plan.notes.remove(0);
    assert_eq!(not_pushed(work), NotPushedReason::BranchMovedAgain);
}

#[test]
fn a_push_that_fails_is_reported_and_one_that_is_paused_is_resumed() {
    let push = |failure: Failure| {
        let trial = trial();
        trial.forge("pull(*)").errs(failure);
        trial.walk(Publish(repaired()))
    };
    let NextPost(work) = push(Failure::failed("refused")).next();
    assert!(matches!(not_pushed(work), NotPushedReason::Error(_)));

    let paused = push(Failure::paused("rate limit"));
    assert!(paused.failure().is_interruption());
    assert_eq!(paused.reports.len(), 1);
}

#[test]
fn the_repair_of_a_base_goes_to_a_new_branch_and_then_gets_a_pull_request() {
    let pushing = trial();
    let base = BranchHead { branch: Branch::new("main"), head: commit("head"), checks: Vec::new() };
    pushing.forge("branch(*)").returns(Some(base));
    fetches(&pushing);
    has_hooks(&pushing, &[]);
    pushing.git("start_branch(*)").returns(Pushed::Arrived);
    let open: OpenPull = pushing.walk(Publish(base_repair())).next();

    let opening = trial();
    let opened =
        Opened { number: PullNumber(9), url: None, closed: false, change: WriteResult::Made };
    opening.forge("open_pull(*)").returns(opened);
    opening.git("keep(*offered*)").returns(());
    let Conclude(statuses) = opening.walk(open).next();
    let status = &statuses.pulls[0];
    assert_eq!((status.number, status.outcome), (Some(PullNumber(9)), HealOutcome::Healed));
}

#[test]
fn a_pull_request_that_cannot_be_opened_fails_the_cast() {
    let opening = trial();
    opening.forge("open_pull(*)").errs(Failure::failed("refused"));
    let next_post: NextPost = opening.walk(OpenPull(base_repair())).next();
    let conclude: Conclude = trial().walk(next_post).next();
    let row = &trial().walk(conclude).gave_up::<HealReport>().pulls[0];
    assert_eq!((row.number, row.branch.as_str()), (PullNumber(0), "main"));
}

//! The survey, against a mocked forge and repository.

use std::collections::BTreeMap;

use pacts::{
    forge::{
        Check,
        CheckState::{self, Failed, Passed, Pending},
        Discussion, Home, Marker, MarkerKey, MergeRules, Obstacle, Pull, PullNumber, Review,
        UpToDate, Verdict,
    },
    heal::{
        AllClear, BlockReason, CheckNames, CiState, Job, JobName, MergeReason, PostTask, WaitReason,
    },
    project::MergeWhen,
    scm::{Branch, CommitId, LocalBranch, Merge, TreeId},
};

use super::*;
use crate::{
    heal::examples::{check, failed_check, job, options, own_comment, pull, thread},
    land::trailer,
    mocks::{MockForge, MockScm, block_on},
};

/// A forge and a repository. The branches left the base at `fork`, unless they are up to date.
struct World {
    project: Project,
    options: Options,
    attended: bool,
    is_behind: bool,
    conflicts: usize,
    /// The check `test` on each commit of the base.
    base_checks: Vec<(&'static str, CheckState)>,
    discussion: Discussion,
    /// A commit that a heal has made, and the commit that it was made on.
    heal: Option<(&'static str, &'static str)>,
    local_head: Option<&'static str>,
    rules: MergeRules,
    obstacle: Option<Obstacle>,
}

impl Default for World {
    fn default() -> Self {
        Self {
            project: Project::default(),
            options: options(),
            attended: false,
            is_behind: true,
            conflicts: 0,
            base_checks: Vec::new(),
            discussion: Discussion::default(),
            heal: None,
            local_head: None,
            rules: MergeRules::default(),
            obstacle: None,
        }
    }
}

impl World {
    fn forge(&self) -> MockForge {
        let mut forge = MockForge::new();
        forge.expect_log().returning(|_, _| Ok(None));
        forge.expect_name().return_const("forge.invalid");
        forge.expect_remote().return_const(Some("origin"));
        let checks = self.base_checks.iter();
        let checks: BTreeMap<_, _> = checks
            .map(|(commit, state)| (CommitId::new(*commit), vec![check("test", *state)]))
            .collect();
        forge.expect_checks().times(..=1).returning(move |_| Ok(checks.clone()));
        // Once for each base, of which a stack of two has two.
        forge.expect_merge_rules().times(..=2).return_const(Ok(self.rules.clone()));
        let obstacles: BTreeMap<_, _> =
            self.obstacle.iter().map(|it| (pull().number, *it)).collect();
        forge.expect_obstacles().times(..=1).return_const(Ok(obstacles));
        let discussion = self.discussion.clone();
        forge
            .expect_discussions()
            .times(..=1)
            .returning(move |numbers| Ok(vec![Ok(discussion.clone()); numbers.len()]));
        forge
    }

    fn scm(&self) -> MockScm {
        let mut scm = MockScm::new();
        scm.expect_fetch().times(1).returning(|_, _| Ok(Vec::new()));
        scm.expect_kept().returning(|_| Ok(Vec::new()));
        let is_behind = self.is_behind;
        scm.expect_merge_base().returning(move |_, base| {
            Ok(Some(if is_behind { CommitId::new("fork") } else { base.clone() }))
        });
        let conflicts = vec!["file".to_owned(); self.conflicts];
        let merge = Merge { tree: TreeId::new("merged"), conflicts, messages: String::new() };
        scm.expect_merge().return_const(Ok(merge.clone()));
        scm.expect_merge_plainly().return_const(Ok(merge));
        scm.expect_deepen().return_const(Ok(()));
        scm.expect_history().return_const(Ok(Vec::new()));
        let local =
            self.local_head.map(|head| LocalBranch { head: CommitId::new(head), worktree: None });
        scm.expect_local_branch().returning(move |_| Ok(local.clone()));
        scm.expect_commit_named().returning(|name| Ok(Some(CommitId::new(name))));
        scm.expect_tree_of().returning(|_| Ok(TreeId::new("tree")));

        let (healed, parent) = self.heal.unwrap_or_default();
        scm.expect_parents().returning(move |_| Ok(vec![CommitId::new(parent)]));
        scm.expect_message().returning(move |commit| {
            if commit.as_str() != healed {
                return Ok("A commit\n\nThe gate passed on this tree.".to_owned());
            }
            let message = trailer::with_healed_commit("fix", &CommitId::new(parent));
            Ok(trailer::with_tree(&message, &TreeId::new("tree")))
        });
        scm
    }

    fn survey(&self, read: Vec<Pull>) -> SurveyResult {
        let forge = self.forge();
        let survey = Surveyor {
            forge: &forge,
            merged: MergedPulls::on(&forge),
            scm: &self.scm(),
            project: &self.project,
            options: &self.options,
            attended: self.attended,
            repeats: false,
            is_on_worker: false,
        };
        block_on(survey.of_pulls(Pulls { read, ..Pulls::default() })).unwrap()
    }

    #[track_caller]
    fn plan(&self, pull: Pull) -> Plan {
        let mut survey = self.survey(vec![pull]);
        survey.plans.pop().unwrap_or_else(|| panic!("no plan: {:?}", survey.others))
    }

    /// The notes of a pull request that gets no work.
    #[track_caller]
    fn notes(&self, pull: Pull) -> Vec<Note> {
        let mut survey = self.survey(vec![pull]);
        survey.others.pop().unwrap_or_else(|| panic!("planned: {:?}", survey.plans)).notes
    }
}

fn with_checks(checks: Vec<Check>) -> Pull {
    Pull { checks, ..pull() }
}

fn red() -> Pull {
    with_checks(vec![failed_check("test")])
}

fn green() -> Pull {
    with_checks(vec![check("test", Passed)])
}

fn test() -> CheckNames {
    CheckNames(vec!["test".into()])
}

#[test]
fn a_green_pull_request_needs_nothing_even_when_it_is_behind() {
    assert_eq!(World::default().notes(green()), [AllClear::CiIsGreen.into()]);
}

#[test]
fn the_base_is_merged_for_conflicts_or_when_the_config_says_to_keep_up() {
    let conflicting = World { conflicts: 2, ..World::default() };
    assert_eq!(conflicting.plan(green()).repairs, [RepairTask::Merge(MergeReason::Conflicts(2))]);

    let mut keeping_up = World::default();
    keeping_up.project.heal.merge_when = MergeWhen::Behind;
    assert_eq!(keeping_up.plan(green()).repairs, [RepairTask::Merge(MergeReason::Behind)]);
    keeping_up.is_behind = false;
    assert_eq!(keeping_up.notes(green()), [AllClear::CiIsGreen.into()]);
}

#[test]
fn the_base_is_brought_in_whenever_the_forge_could_not_merge_without_it() {
    let strict = MergeRules { up_to_date: UpToDate::Required, ..MergeRules::default() };
    let cases = [
        (strict, None, MergeReason::MustBeUpToDate),
        (MergeRules::default(), Some(Obstacle::Behind), MergeReason::MustBeUpToDate),
        (MergeRules::default(), Some(Obstacle::Conflict), MergeReason::ForgeSeesConflict),
    ];
    for (rules, obstacle, reason) in cases {
        let mut world = World { rules, obstacle, ..World::default() };
        assert_eq!(world.plan(green()).repairs, [RepairTask::Merge(reason.clone())]);
        world.project.heal.merge_when = MergeWhen::Never;
        assert_eq!(world.notes(green()), [WaitReason::MergeNotAsked(reason).into()]);
    }
}

#[test]
fn a_branch_that_the_forge_may_refuse_as_behind_waits_or_is_updated_with_its_repair() {
    let hidden = MergeRules { up_to_date: UpToDate::Hidden, ..MergeRules::default() };
    let cases = [
        (hidden, None, WaitReason::RulesAreHidden),
        (MergeRules::default(), Some(Obstacle::Undecided), WaitReason::ForgeIsUndecided),
    ];
    for (rules, obstacle, reason) in cases {
        let world = World { rules, obstacle, ..World::default() };
        assert_eq!(world.notes(green()), [reason.into()]);
        assert_eq!(world.plan(red()).repairs[0], RepairTask::Merge(MergeReason::Behind));
    }
}

#[test]
fn a_red_check_that_passed_where_the_branch_left_the_base_is_the_branchs_own() {
    let world = World { base_checks: vec![("fork", Passed), ("base", Passed)], ..World::default() };
    let expected = Job { is_behind: true, may_merge: true, passes_on_base: true, ..job() };
    assert_eq!(world.plan(red()).repairs, [RepairTask::Job(expected)]);
}

#[test]
fn where_the_forge_knows_nothing_of_the_base_a_merge_may_be_the_repair() {
    let expected = Job { is_behind: true, may_merge: true, base_may_have_fix: true, ..job() };
    assert_eq!(World::default().plan(red()).repairs, [RepairTask::Job(expected)]);
}

#[test]
fn a_red_check_that_the_base_fails_is_inherited() {
    let world = World { base_checks: vec![("base", Failed)], ..World::default() };
    assert_eq!(world.notes(red()), [BlockReason::BaseFailsToo(test()).into()]);
}

#[test]
fn a_base_that_was_repaired_is_merged_whether_ci_or_a_heal_says_so() {
    let healed = Some(("base", "fork"));
    for (base, heal) in [(Some(Passed), None), (Some(Pending), healed), (None, healed)] {
        let mut world = World { base_checks: vec![("fork", Failed)], heal, ..World::default() };
        world.base_checks.extend(base.map(|state| ("base", state)));
        let merge = RepairTask::Merge(MergeReason::BaseWasRepaired(test()));
        assert_eq!(world.plan(red()).repairs, [merge], "{base:?}");
    }
}

#[test]
fn an_inherited_failure_waits_while_the_base_runs_that_check_again() {
    let world =
        World { base_checks: vec![("fork", Failed), ("base", Pending)], ..World::default() };
    assert_eq!(world.notes(red()), [CiState::BaseIsRunning(test()).into()]);
}

#[test]
fn a_task_that_was_not_asked_for_is_reported_and_not_done() {
    let mut world = World { conflicts: 1, ..World::default() };
    world.options.tasks = vec![Task::Ci];
    assert_eq!(world.notes(green()), [WaitReason::MergeNotAsked(MergeReason::Conflicts(1)).into()]);
    world.options.tasks = vec![Task::Merge];
    let not_repaired = WaitReason::RepairNotAsked(JobName::Checks(test()));
    assert_eq!(world.plan(red()).notes, [not_repaired.into()]);
}

#[test]
fn some_pull_requests_are_left_alone_whatever_they_need() {
    let fork = |remote: Option<&str>, may_push| Home::Fork {
        repository: "fork".into(),
        remote: remote.map(Into::into),
        may_push,
    };
    let cases = [
        (Pull { mine: false, ..red() }, SkipReason::SomebodyElses(String::new())),
        (
            Pull { labels: vec!["PR::Wait".into()], ..red() },
            SkipReason::Labelled("pr::wait".into()),
        ),
        (Pull { in_merge_queue: true, ..red() }, SkipReason::InMergeQueue),
        (Pull { from_default_branch: true, ..red() }, SkipReason::BranchIsABase),
        (Pull { home: fork(Some("a"), false), ..red() }, SkipReason::ForkIsReadOnly("fork".into())),
        (Pull { home: fork(None, true), ..red() }, SkipReason::ForkHasNoRemote("fork".into())),
        (Pull { home: Home::Gone, ..red() }, SkipReason::BranchDeleted),
    ];
    for (pull, reason) in cases {
        assert_eq!(World::default().notes(pull), [reason.into()]);
    }
}

#[test]
fn a_local_branch_with_unpushed_commits_is_not_worked_under() {
    let world = World { local_head: Some("later"), ..World::default() };
    assert_eq!(world.notes(red()), [SkipReason::UnpushedCommits.into()]);
}

#[test]
fn a_child_follows_its_parent_even_with_nothing_to_do_yet() {
    let branch = Branch::new("child");
    let child = Pull { number: PullNumber(2), branch, base: red().branch, ..green() };
    let plans = World::default().survey(vec![child, Pull { number: PullNumber(3), ..red() }]).plans;
    let numbers: Vec<_> = plans.iter().filter_map(|plan| plan.target.number()).collect();
    assert_eq!(numbers, [PullNumber(3), PullNumber(2)]);
    assert_eq!(plans[1].notes, [WaitReason::StackedOn(PullNumber(3)).into()]);
}

#[test]
fn threads_are_answered_at_a_terminal_and_wait_without_one() {
    let discussion = Discussion { inline: vec![thread("Why?")], ..Discussion::default() };
    let mut world = World { discussion, ..World::default() };
    assert_eq!(world.notes(green()), [WaitReason::ThreadsNeedYou(1).into()]);
    world.attended = true;
    assert_eq!(world.plan(green()).posts, [PostTask::Answer(1)]);
}

#[test]
fn only_a_commit_that_is_just_as_a_heal_made_it_calls_for_no_review() {
    let marker = Marker::Review(CommitId::new("reviewed"), MarkerKey::of([""]));
    let review = Review { summary: own_comment(&marker.to_string()), verdict: Verdict::Commented };
    let discussion = Discussion { reviews: vec![review], ..Discussion::default() };
    let mut world = World { discussion, ..World::default() };
    world.options.tasks = vec![Task::Review];
    let labelled = || Pull { labels: vec!["pr::thermo".into()], ..green() };
    assert_eq!(world.plan(labelled()).posts, [PostTask::Review]);

    world.heal = Some(("head", "reviewed"));
    assert_eq!(world.notes(labelled()), [AllClear::NothingIsDue.into()]);
}

#[test]
fn a_guide_waits_for_green_unless_it_is_the_only_task() {
    let mut world = World::default();
    world.options.tasks = vec![Task::Ci, Task::Guide];
    assert_eq!(world.plan(green()).posts, [PostTask::Guide]);
    assert_eq!(world.plan(red()).notes, [WaitReason::GuideWaitsForGreen.into()]);
    world.options.tasks = vec![Task::Guide];
    assert_eq!(world.plan(red()).posts, [PostTask::Guide]);
}

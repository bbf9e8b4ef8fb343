//! Which merges and repairs a pull request needs, and which of its red checks are not its own.

use std::collections::{BTreeMap, BTreeSet};

use pacts::{
    forge::{Check, CheckState, Pull},
    heal::{
        BlockReason, CheckNames, CiState, Job, JobSource, MergeReason, Note, Plan, RepairTask,
        Target, UpdateStyle, WaitReason,
    },
    project::{MergeWhen, Task},
    scm::CommitId,
};

use super::{
    Surveyor,
    checks::{self, CheckSummary},
    pulls::Position,
};
use crate::{specs, test_results};

/// What is known of the bases of the red pull requests.
pub struct BaseCi {
    pub checks: BTreeMap<CommitId, Vec<Check>>,
    /// The bases' heads that a heal has made. They passed the gate, whether or not CI has reported.
    pub healed: BTreeSet<CommitId>,
    /// The heads whose logs name failed tests that the base's logs of the same checks do not.
    pub with_own_failures: BTreeSet<CommitId>,
}

/// Whose failure a red check is.
#[derive(Clone, Copy, PartialEq)]
enum Blame {
    Branch,
    /// The base fails it now.
    Base,
    /// The base failed it where the branch left, and has been repaired since.
    RepairedBase,
    /// The base failed it where the branch left, and is running it on a newer commit.
    BaseIsRunning,
}

impl BaseCi {
    fn state(&self, commit: &CommitId, check: &Check) -> Option<CheckState> {
        checks::state_among(check, self.checks.get(commit)?)
    }

    fn blame(&self, check: &Check, position: &Position) -> Blame {
        let base_head = &position.pull.base_head;
        let failed_at_fork = self.state(&position.fork_point, check) == Some(CheckState::Failed);
        match self.state(base_head, check) {
            Some(CheckState::Failed) if self.with_own_failures.contains(&position.pull.head) => {
                Blame::Branch
            }
            Some(CheckState::Failed) => Blame::Base,
            _ if !failed_at_fork => Blame::Branch,
            Some(CheckState::Passed) => Blame::RepairedBase,
            _ if self.healed.contains(base_head) => Blame::RepairedBase,
            Some(CheckState::Pending) => Blame::BaseIsRunning,
            _ => Blame::Branch,
        }
    }
}

impl Surveyor<'_> {
    /// Whether a check that is red on the base too fails further tests on the pull request.
    pub(super) async fn has_own_failures(&self, pull: &Pull, on_base: &[Check]) -> bool {
        let red_on_base = checks::failed(on_base);
        let red = CheckSummary::of_pull(pull, self.project).red;
        let pairs = red.into_iter().filter_map(|check| {
            Some((check, *red_on_base.iter().find(|other| other.name == check.name)?))
        });
        for (check, bases) in pairs.take(specs::INHERITED_LOGS).collect::<Vec<_>>() {
            let (Ok(Some(own_log)), Ok(Some(bases_log))) = (
                self.forge.log(&pull.head, check).await,
                self.forge.log(&pull.base_head, bases).await,
            ) else {
                continue;
            };
            let own = test_results::read(&own_log);
            let bases = test_results::read(&bases_log);
            if !own.failed().is_subset(&bases.failed()) {
                return true;
            }
        }
        false
    }

    pub(super) fn plan_repairs(&self, position: &Position, base_ci: &BaseCi) -> Plan {
        let mut summary = CheckSummary::of_pull(&position.pull, self.project);
        let stalled = summary.take_stalled();
        let blamed_on = |blame| {
            let mut red = summary.red.clone();
            red.retain(|check| base_ci.blame(check, position) == blame);
            red
        };
        let mut notes = if self.has_ci() { summary.notes() } else { Vec::new() };
        if let Some(names) = checks::names(&blamed_on(Blame::Base)) {
            notes.push(BlockReason::BaseFailsToo(names).into());
        }
        if let Some(names) = checks::names(&blamed_on(Blame::BaseIsRunning)) {
            notes.push(CiState::BaseIsRunning(names).into());
        }

        let mut wanted = Vec::new();
        let repaired_on_base = checks::names(&blamed_on(Blame::RepairedBase));
        wanted.extend(self.merge_reason(position, repaired_on_base).map(RepairTask::Merge));
        let jobs = self.jobs(&blamed_on(Blame::Branch));
        if wanted.is_empty()
            && let Some(doubt) = &position.doubt
        {
            // A repair is pushed anyway, so a merge with it costs no further run of CI.
            let merges = self.may_merge() && position.update.style == UpdateStyle::Merge;
            if merges && !jobs.is_empty() {
                wanted.push(RepairTask::Merge(MergeReason::Behind));
            } else {
                notes.push(doubt.clone().into());
            }
        }
        for mut job in jobs {
            let passed_at_fork =
                |check| base_ci.state(&position.fork_point, check) == Some(CheckState::Passed);
            let passes_on_base =
                |check| base_ci.state(&position.pull.base_head, check) == Some(CheckState::Passed);
            job.passes_on_base = self.has_ci() && job.checks().iter().all(passes_on_base);
            job.is_behind = position.is_behind();
            job.may_merge = self.may_merge();
            job.base_may_have_fix = self.may_merge()
                && position.is_behind()
                && !job.checks().iter().any(passed_at_fork);
            wanted.push(RepairTask::Job(job));
        }

        if !stalled.is_empty() {
            let checks = JobSource::Ci(stalled.into_iter().cloned().collect());
            wanted.push(RepairTask::Job(Job { rerun: true, ..Job::new(checks) }));
        }
        if let Some(bot) = position.rebasing_bot
            && position.has_conflict()
        {
            // Its rebase runs CI again, and a commit of ours would keep it from rebasing.
            wanted.clear();
            notes = vec![WaitReason::BotResolvesConflicts(bot).into()];
        }

        let mut repairs = Vec::new();
        for task in wanted {
            match self.why_not(&task, position.update.style) {
                Some(note) => notes.push(note),
                None => repairs.push(task),
            }
        }
        Plan {
            target: Target::Pull(Box::new(Pull { checks: Vec::new(), ..position.pull.clone() })),
            destination: position.destination.clone(),
            repairs,
            posts: Vec::new(),
            record: Box::default(),
            update: position.update.clone(),
            notes,
        }
    }

    pub(super) fn jobs(&self, red: &[&Check]) -> Vec<Job> {
        if self.has_ci() {
            checks::jobs(red, self.project)
        } else {
            vec![Job::new(JobSource::LocalGate)]
        }
    }

    fn may_merge(&self) -> bool {
        super::may_merge(self.options, self.project)
    }

    fn merge_reason(
        &self,
        position: &Position,
        repaired_on_base: Option<CheckNames>,
    ) -> Option<MergeReason> {
        let is_optional = position.need == Some(MergeReason::ParentWasHealed);
        if position.need.is_some() && !is_optional {
            return position.need.clone();
        }
        if let Some(names) = repaired_on_base {
            return Some(MergeReason::BaseWasRepaired(names));
        }
        if is_optional && self.may_merge() {
            return position.need.clone();
        }
        let keeps_up = self.may_merge() && self.project.heal.merge_when == MergeWhen::Behind;
        if keeps_up && position.is_behind() && position.rebasing_bot.is_none() {
            return Some(MergeReason::Behind);
        }
        None
    }

    /// Why this cast will not do a task that the pull request needs.
    fn why_not(&self, task: &RepairTask, style: UpdateStyle) -> Option<Note> {
        match task {
            RepairTask::Merge(reason) if !self.may_merge() => {
                Some(WaitReason::MergeNotAsked(reason.clone()).into())
            }
            RepairTask::Merge(MergeReason::ForgeCannotRebase) if style == UpdateStyle::Merge => {
                Some(WaitReason::ForgeOnlyRebases.into())
            }
            RepairTask::Job(job)
                if job.was_cancelled() && !self.options.tasks.contains(&Task::Ci) =>
            {
                Some(CiState::Cancelled(CheckNames::of(job.checks())).into())
            }
            RepairTask::Job(job) if !self.options.tasks.contains(&Task::Ci) => {
                Some(WaitReason::RepairNotAsked(job.name()).into())
            }
            RepairTask::Job(job) if job.measures_coverage && job.gate.is_none() => {
                Some(BlockReason::NoCoverageCommand(job.name()).into())
            }
            RepairTask::Merge(_) | RepairTask::Job(_) => None,
        }
    }
}

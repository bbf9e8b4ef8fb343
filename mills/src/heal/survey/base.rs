//! The survey of a base: whether it is red, and whether a repair has been offered already.

use std::slice;

use pacts::{
    failure::{Failure, Result},
    forge::{BranchHead, Forge},
    heal::{
        AllClear, BlockReason, HealOutcome, KeptWork, Note, Plan, PullStatus, RepairTask,
        SkipReason, SurveyResult, Target, Update, WaitReason,
    },
    project::Project,
    scm::{Destination, Scm},
};

use super::{Surveyor, checks::CheckSummary};
use crate::heal::{outcome, refs};

/// The configured base, or else the default branch, with its head fetched.
pub async fn fetch_base(forge: &dyn Forge, scm: &dyn Scm, project: &Project) -> Result<BranchHead> {
    let name = project.forge.base.as_ref();
    let base = forge.branch(name).await?.ok_or_else(|| {
        let what = name.map_or("default branch".to_owned(), |name| format!("branch {name}"));
        Failure::setup(format!("there is no {what} on {}", forge.name()))
            .hint("name the base with `base` under [cabinet] in .vekna.toml")
    })?;
    if let Some(remote) = forge.remote()
        && !scm.fetch(remote, slice::from_ref(&base.head)).await?.is_empty()
    {
        let commit = base.head.short();
        return Err(Failure::failed(format!("{remote} would not hand over commit {commit}")));
    }
    Ok(base)
}

pub fn target_of_base(base: &BranchHead, project: &Project) -> Target {
    Target::Base {
        base: base.branch.clone(),
        head: base.head.clone(),
        fix_branch: project.heal.fix_branch.of(&base.head),
    }
}

pub fn destination_of_base(forge: &dyn Forge) -> Destination {
    forge.push_remote().map_or(Destination::Local, Destination::Remote)
}

impl Surveyor<'_> {
    pub(super) async fn of_base(&self) -> Result<SurveyResult> {
        let base = fetch_base(self.forge, self.scm, self.project).await?;
        let summary = CheckSummary::of(&base.checks, self.project);
        let plan = self.plan_base(&base, &summary);
        let status = if plan.repairs.is_empty() {
            Some(status_of_unbroken_base(&plan, &summary))
        } else {
            self.earlier_repair(&plan.target).await?
        };

        let mut result = SurveyResult {
            forge: self.forge.name(),
            has_ci: self.has_ci(),
            plans: Vec::new(),
            others: Vec::new(),
            truncated: false,
        };
        match status {
            Some(status) => result.others.push(status),
            None => result.plans.push(plan),
        }
        Ok(result)
    }

    fn plan_base(&self, base: &BranchHead, summary: &CheckSummary) -> Plan {
        // Coverage is measured on what differs from the base, and here nothing does.
        let mut jobs = self.jobs(&summary.red);
        jobs.retain(|job| !job.measures_coverage);
        Plan {
            target: target_of_base(base, self.project),
            destination: destination_of_base(self.forge),
            record: Box::default(),
            update: Update::default(),
            repairs: jobs.into_iter().map(RepairTask::Job).collect(),
            posts: Vec::new(),
            notes: if self.has_ci() { summary.notes() } else { Vec::new() },
        }
    }

    /// What to report if a repair of this base is open, or was turned down.
    async fn earlier_repair(&self, target: &Target) -> Result<Option<PullStatus>> {
        let status = |note: Note| Some(PullStatus::of(target, outcome::of_note(&note), vec![note]));
        let base = target.base();
        let mine = self.forge.my_pulls(None).await?;
        let is_repair = |branch| self.project.heal.fix_branch.matches(branch);
        if let Some(open) = mine.read.iter().find(|it| it.base == *base && is_repair(&it.branch)) {
            let notes = vec![WaitReason::RepairIsOpen(base.clone()).into()];
            return Ok(Some(PullStatus::of_pull(open, HealOutcome::Waiting, notes)));
        }
        if let Some(pull) = mine.unreadable.iter().find(|pull| is_repair(&pull.branch)) {
            return Ok(status(BlockReason::RepairUnreadable(pull.number, pull.why.clone()).into()));
        }

        let name = refs::offered(target.head());
        if self.scm.kept(refs::OFFERED).await?.iter().any(|(kept, _)| *kept == name) {
            let kept = KeptWork::Commits { name, head: target.head().clone() };
            return Ok(status(SkipReason::RepairWasClosed(Some(kept)).into()));
        }
        let Some(existing) = self.forge.branch(Some(target.branch())).await? else {
            return Ok(None);
        };
        // A cast that pushed the branch and got no further still has it among its green work.
        let green = self.scm.kept(&refs::green_folder(target)).await?;
        if green.iter().any(|(_, tip)| *tip == existing.head) {
            return Ok(None);
        }
        Ok(status(SkipReason::FixBranchExists(existing.branch).into()))
    }
}

fn status_of_unbroken_base(plan: &Plan, summary: &CheckSummary) -> PullStatus {
    let mut notes = plan.notes.clone();
    if notes.is_empty() {
        let clear =
            if summary.red.is_empty() { summary.all_clear() } else { AllClear::OnlyCoverageIsRed };
        notes.push(clear.into());
    }
    PullStatus::of(&plan.target, outcome::of_notes(&notes), notes)
}

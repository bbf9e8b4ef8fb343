//! Gives each red check the command that the project's CI files have for it.

use futures_util::{StreamExt, stream};
use pacts::{
    ci_jobs::{CiJob, PullFacts, WhyNot},
    failure::Result,
    forge::{Check, Forge, PullNumber},
    heal::{Activity, BlockReason, Job, JobDefinition, JobSource, Plan, RepairTask, SurveyResult},
    scm::Scm,
};

use super::without_work;
use crate::{ci_jobs, specs};

pub async fn add(forge: &dyn Forge, scm: &dyn Scm, survey: &mut SurveyResult) {
    let results = stream::iter(std::mem::take(&mut survey.plans)).map(|mut plan| async move {
        let result = add_to(forge, scm, &mut plan).await;
        (plan, result)
    });
    for (plan, result) in results.buffered(specs::SURVEY_WIDTH).collect::<Vec<_>>().await {
        match result {
            Ok(()) => survey.plans.push(plan),
            Err(failure) => {
                let note = BlockReason::Error(Activity::Checking, failure);
                survey.others.push(without_work(&plan, note.into()));
            }
        }
    }
}

async fn add_to(forge: &dyn Forge, scm: &dyn Scm, plan: &mut Plan) -> Result<()> {
    if !plan.repairs.iter().filter_map(RepairTask::job).any(needs_a_command) {
        return Ok(());
    }
    let files = CiFiles::read(forge, scm, plan).await?;
    for task in std::mem::take(&mut plan.repairs) {
        match task {
            RepairTask::Job(job) if needs_a_command(&job) => {
                plan.repairs.extend(split(&job, &files).into_iter().map(RepairTask::Job));
            }
            other => plan.repairs.push(other),
        }
    }
    Ok(())
}

fn needs_a_command(job: &Job) -> bool {
    !job.checks().is_empty() && job.gate.is_none() && !job.measures_coverage && !job.was_cancelled()
}

/// The jobs of the commits that were surveyed. No agent's edit can change them.
#[derive(Default)]
struct CiFiles {
    on_head: Vec<CiJob>,
    /// Empty unless the branch is behind.
    on_base: Vec<CiJob>,
    changed_by_branch: Vec<String>,
}

impl CiFiles {
    async fn read(forge: &dyn Forge, scm: &dyn Scm, plan: &Plan) -> Result<Self> {
        let head = plan.target.head();
        let base = plan.target.base_head();
        let facts = PullFacts {
            forge: forge.kind(),
            // The repair of a base has no number yet, and any will do for a condition.
            number: plan.target.number().unwrap_or(PullNumber(1)),
            // The red checks of a base come from a push to the base itself.
            head: plan.target.pull().map_or(plan.target.base(), |pull| &pull.branch).clone(),
            base: plan.target.base().clone(),
            base_commit: base.clone(),
        };
        let mut files =
            Self { on_head: ci_jobs::read(scm, head, &facts).await?, ..Self::default() };
        if let Some(fork_point) = scm.merge_base(head, base).await?
            && fork_point != *base
        {
            files.on_base = ci_jobs::read(scm, base, &facts).await?;
            let before = scm.tree_of(&fork_point).await?;
            let after = scm.tree_of(head).await?;
            files.changed_by_branch = scm.changed_paths(&before, &after).await?;
        }
        Ok(files)
    }

    fn definition_of(&self, check: &Check) -> JobDefinition {
        if self.on_head.is_empty() && self.on_base.is_empty() {
            return JobDefinition::NoCiFile;
        }
        let on_head = ci_jobs::for_check(&self.on_head, &check.name, &check.source);
        let job = match ci_jobs::for_check(&self.on_base, &check.name, &check.source) {
            // CI has run the merge's version of the file.
            Some(on_base)
                if on_base.tests_merge && !self.changed_by_branch.contains(&on_base.file) =>
            {
                Some(on_base)
            }
            on_base => on_head.or(on_base),
        };
        match job {
            Some(CiJob { local: Ok(command), tests_merge, .. }) => {
                let command = Box::new(command.clone());
                JobDefinition::Runnable { command, tests_merge: *tests_merge }
            }
            Some(CiJob { local: Err(why_not), .. }) => JobDefinition::NotRunnable(why_not.clone()),
            None => JobDefinition::NotInCiFiles,
        }
    }
}

/// One job for each definition. Those that run here come first, so that others can share their proof.
fn split(job: &Job, files: &CiFiles) -> Vec<Job> {
    let mut red: Vec<_> =
        job.checks().iter().map(|check| (check, files.definition_of(check))).collect();
    // A job that only sums up others turns green with them.
    let sums_up = JobDefinition::NotRunnable(WhyNot::ChecksNothing);
    if red.iter().any(|(_, definition)| *definition != sums_up) {
        red.retain(|(_, definition)| *definition != sums_up);
    }

    let mut groups = Vec::<(JobDefinition, Vec<Check>)>::new();
    for (check, definition) in red {
        match groups.iter_mut().find(|(other, _)| run_alike(other, &definition)) {
            Some((_, checks)) => checks.push(check.clone()),
            None => groups.push((definition, vec![check.clone()])),
        }
    }
    groups.sort_by_key(|(definition, _)| !matches!(definition, JobDefinition::Runnable { .. }));
    let jobs = groups.into_iter().map(|(definition, checks)| Job {
        source: JobSource::Ci(checks),
        definition,
        ..job.clone()
    });
    jobs.collect()
}

fn run_alike(one: &JobDefinition, other: &JobDefinition) -> bool {
    match (one, other) {
        (JobDefinition::NotRunnable(_), JobDefinition::NotRunnable(_)) => true,
        _ => one == other,
    }
}

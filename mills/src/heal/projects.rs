//! `--all`: a child cast for each project, and one report.

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    heal::{
        Activity, BlockReason, HealOutcome, HealReport, HealingProjects, Note, ProjectResult,
        PullStatus, WaitReason,
    },
    scm::Branch,
};

use super::{
    Heal, outcome, report,
    wording::{refusals, tables},
};

#[async_trait]
impl HealingProjects for Heal {
    async fn heal_projects(
        &self,
        cast: &Cast,
        ritual: &str,
        more_flags: &[&str],
    ) -> Result<Vec<ProjectResult>> {
        let folders = &cast.project().heal.projects;
        if folders.is_empty() {
            return Err(refusals::no_projects());
        }
        let mut results = Vec::new();
        for folder in folders {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            let child = cast.child(ritual).in_project(folder.clone()).label(name);
            let child = child.flags(cast.flags()).flags(["--all=false", "--yes=true"]);
            let report = child.flags(more_flags.iter().copied()).output::<HealReport>().await;
            let pulls = report.map(|report| report.statuses.unwrap_or_default());
            results.push(ProjectResult { folder: folder.clone(), pulls });
        }
        Ok(results)
    }

    async fn confirm_projects(&self, cast: &Cast, plans: &[ProjectResult]) -> Result<bool> {
        let plans = rows(plans);
        let mut pulls = plans.iter().flat_map(|(_, pulls)| pulls);
        if pulls.all(|pull| {
            pull.outcome != HealOutcome::Planned && pull.outcome != HealOutcome::Waiting
        }) {
            return Ok(true);
        }
        cast.report(tables::projects(&plans, cast.spend()));
        let is_taken = cast.decide("Heal them?").default(true).await?;
        if !is_taken && cast.round().is_some() {
            return Err(refusals::plan_is_declined());
        }
        Ok(is_taken)
    }

    fn report_projects(&self, cast: &Cast, results: &[ProjectResult]) -> Result<HealReport> {
        let projects = rows(results);
        cast.report(tables::projects(&projects, cast.spend()));
        let mut failures = results.iter().filter_map(|result| result.pulls.as_ref().err());
        if let Some(pause) = failures.find(|failure| failure.is_interruption()) {
            return Err(pause.clone());
        }
        let mut all = report::as_json(&[], cast.spend());
        for (folder, pulls) in projects {
            let mut rows = report::as_json(&pulls, cast.spend()).pulls;
            rows.iter_mut().for_each(|row| row.folder = Some(folder.to_owned()));
            all.pulls.extend(rows);
        }
        Ok(all)
    }
}

/// A project that could not be healed gets one row, which says why.
fn rows(results: &[ProjectResult]) -> Vec<(&std::path::Path, Vec<PullStatus>)> {
    let of_project = |result: &ProjectResult| match &result.pulls {
        Ok(pulls) => pulls.clone(),
        Err(failure) => vec![status_of_failure(failure.clone())],
    };
    results.iter().map(|result| (result.folder.as_path(), of_project(result))).collect()
}

fn status_of_failure(failure: Failure) -> PullStatus {
    let note: Note = if failure.is_interruption() {
        WaitReason::Paused(failure).into()
    } else {
        BlockReason::Error(Activity::Checking, failure).into()
    };
    PullStatus {
        number: None,
        branch: Branch::new(""),
        url: None,
        head: None,
        tasks: Vec::new(),
        outcome: outcome::of_note(&note),
        notes: vec![note],
        summary: String::new(),
        proof: Vec::new(),
    }
}

//! The list of CI's jobs.

use pacts::{
    ci_jobs::ListedJob,
    engine::App,
    event::{Row, Tone},
    failure::Result,
    forge::ForgeKind,
    project::Project,
    scm::{Branch, Scm},
};

use crate::cli::safe_to_print;

/// The jobs in the CI files of the commit that is checked out.
pub async fn list(
    app: &dyn App,
    project: &Project,
    scm: &dyn Scm,
    forge: ForgeKind,
) -> Result<Vec<ListedJob>> {
    let Some(commit) = scm.commit_named("HEAD").await? else { return Ok(Vec::new()) };
    let base = project.forge.base.clone().unwrap_or_else(|| Branch::new("main"));
    let mut jobs = app.ci_job_rules().list(scm, forge, &base, &commit, &project.heal.jobs).await?;
    for job in &mut jobs {
        let optional = [&mut job.command, &mut job.summary, &mut job.why_not].into_iter().flatten();
        for text in optional.chain([&mut job.name, &mut job.file]).chain(&mut job.left_out) {
            *text = safe_to_print(app, text);
        }
    }
    Ok(jobs)
}

/// Jobs of one file that come to the same, as those of a matrix do, share a row.
pub fn rows(jobs: &[ListedJob]) -> Vec<Row> {
    let mut groups: Vec<(&ListedJob, usize)> = Vec::new();
    for job in jobs {
        let is_alike = |other: &ListedJob| {
            (&other.id, &other.file, &other.summary) == (&job.id, &job.file, &job.summary)
                && other.why_not == job.why_not
        };
        match groups.iter_mut().find(|(first, _)| is_alike(first)) {
            Some((_, more)) => *more += 1,
            None => groups.push((job, 0)),
        }
    }
    groups.into_iter().map(|(job, more)| row(job, more)).collect()
}

fn row(job: &ListedJob, more: usize) -> Row {
    let name = if more == 0 { job.name.clone() } else { format!("{} and {more} more", job.name) };
    let (tone, detail) = match (&job.summary, &job.why_not) {
        (Some(summary), _) => (Tone::Good, summary.clone()),
        (None, why) => (Tone::Quiet, format!("none: {}", why.as_deref().unwrap_or_default())),
    };
    let mut notes = job.left_out.clone();
    if job.configured {
        notes.push("set in `cabinet.ci.jobs`".to_owned());
    }
    Row { tone, cells: vec![name, detail], notes }
}

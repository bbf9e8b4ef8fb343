//! Finds the job behind a check.

use pacts::ci_jobs::{CiJob, Trigger};

use super::workflows::events;

/// The job that reports as `check_name`. The check's `source` tells apart workflows and triggers.
/// `None` if it could be jobs that do different things.
pub fn for_check<'a>(jobs: &'a [CiJob], check_name: &str, source: &str) -> Option<&'a CiJob> {
    let named_by =
        |fits: &dyn Fn(&CiJob) -> bool| jobs.iter().filter(|job| fits(job)).collect::<Vec<_>>();
    let mut found = named_by(&|job| job.name == check_name || status_name(job) == check_name);
    if found.is_empty() {
        found = named_by(&|job| fits_fragments(job, check_name) || is_shortened(job, check_name));
    }
    // A check that says which workflow it comes from is not the job of another.
    let origin =
        source.rsplit_once(" (").filter(|(_, event)| is_event(event)).map(|(origin, _)| origin);
    match origin {
        Some(origin) => found
            .retain(|job| job.workflow == origin || job.file.rsplit('/').next() == Some(origin)),
        None => narrow(&mut found, |job| {
            source.split_once(" > ").map_or("", |(_, parents)| parents) == job.workflow
        }),
    }
    narrow(&mut found, |job| is_trigger_of(job.trigger, source));
    narrow(&mut found, |job| job.trigger != Trigger::Push);

    let first = *found.first()?;
    let script = |job: &CiJob| job.local.as_ref().ok().map(|local| local.script.clone());
    found.iter().all(|other| script(other) == script(first)).then_some(first)
}

/// Keeps the jobs that fit, if there are any.
fn narrow(jobs: &mut Vec<&CiJob>, fits: impl Fn(&CiJob) -> bool) {
    if jobs.iter().any(|job| fits(job)) {
        jobs.retain(|job| fits(job));
    }
}

/// The name of the commit status that Gitea and Forgejo make for a job.
fn status_name(job: &CiJob) -> String {
    format!("{} / {} ({})", job.workflow, job.name, events::name(job.trigger))
}

fn is_event(text: &str) -> bool {
    text.starts_with("pull_request") || text == "push)"
}

fn is_trigger_of(trigger: Trigger, source: &str) -> bool {
    let pipeline = source.split(" > ").next().unwrap_or(source);
    let kind = pipeline.rsplit('(').next().unwrap_or(pipeline).trim_end_matches(')');
    match kind {
        "merge request" => trigger == Trigger::PullRequest,
        "branch" => trigger == Trigger::Push,
        event => event == events::name(trigger),
    }
}

/// A name that is nothing but unknown parts would fit every check, so it fits none.
fn fits_fragments(job: &CiJob, check_name: &str) -> bool {
    let [first, middle @ .., last] = &job.name_fragments[..] else { return false };
    if !job.name_fragments.concat().contains(char::is_alphanumeric) {
        return false;
    }
    let Some(mut rest) = check_name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last))
    else {
        return false;
    };
    for fragment in middle {
        let Some((_, after)) = rest.split_once(fragment) else { return false };
        rest = after;
    }
    true
}

/// GitHub cuts a long name, and ends it with dots.
fn is_shortened(job: &CiJob, check_name: &str) -> bool {
    check_name
        .strip_suffix("...")
        .is_some_and(|start| !start.is_empty() && job.name.starts_with(start))
}

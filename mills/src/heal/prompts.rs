//! What the agent is told, and what a commit says.
//!
//! Names of branches, files and checks are other people's text: they go in as evidence only.

mod diff;
pub mod posts;

use pacts::{
    heal::{Change, Goal, JobSource, LogReading, Target},
    land::Fault,
    project::Project,
    prompt::{Evidence, Prompt},
    text::headline,
};

use super::{conflicts, history::History, wording};
use crate::land::objections;

const RESOLVE: &str = include_str!("prompts/resolve.md");
const GATE: &str = include_str!("prompts/gate.md");
const LOG: &str = include_str!("prompts/log.md");
const COVERAGE: &str = include_str!("prompts/coverage.md");
const BASE: &str = include_str!("prompts/base.md");
const HONESTY: &str = include_str!("prompts/honesty.md");

pub fn resolve(project: &Project, change: &Change) -> Prompt {
    let files = conflicts::for_agent(&change.conflicts).join("\n");
    let messages = change.merge().map(|merge| merge.messages.as_str());
    for_change(project, RESOLVE, change)
        .evidence(Evidence::text("Files still to resolve", files))
        .evidence(Evidence::log("What git said of the merge", messages.unwrap_or_default()))
}

pub fn repair(project: &Project, change: &Change) -> Prompt {
    let failure = change.latest_failure();
    let task = match failure {
        Some(failure) if failure.fault == Fault::Uncovered => COVERAGE,
        None if change.job().is_some() => LOG,
        _ => GATE,
    };
    let mut prompt = for_change(project, task, change);
    prompt.evidence.extend(failure.map(Evidence::from));
    // Once an agent has worked, a failure that shows here says more than the logs of the old head.
    if failure.is_none() || change.agent_turns().is_empty() {
        for log in change.ci_logs().unwrap_or_default() {
            if let LogReading::Evidence(log) = log {
                prompt.evidence.push(log.clone());
            }
        }
    }
    prompt
}

fn for_change(project: &Project, task: &str, change: &Change) -> Prompt {
    let target = change.work.target();
    let mut parts = vec![task.to_owned()];
    parts.push(if matches!(target, Target::Base { .. }) {
        BASE.to_owned()
    } else if change.merge().is_some() && change.conflicts.is_empty() {
        "The base has just been merged in, and the merge is still open. The failure may come from \
         how the two sides' changes meet."
            .to_owned()
    } else {
        format!("`git diff {}...HEAD` shows what the branch changes.", target.base_head().short())
    });
    let undone_for = change.undone_for();
    if !undone_for.is_empty() {
        parts.push("Your last attempt was undone, for the reasons listed below.".to_owned());
    } else if !change.agent_turns().is_empty() {
        parts.push("The work so far is in the files, and it is not enough yet.".to_owned());
    }

    let job_gate = change.job().and_then(|job| job.gate.as_ref());
    let about = format!("{}\nbranch: {}\nbase: {}", title(target), target.branch(), target.base());
    let mut prompt =
        with_terms(project, parts, job_gate).evidence(Evidence::text("The pull request", about));
    if !undone_for.is_empty() {
        let reasons: Vec<_> = undone_for.iter().map(objections::describe).collect();
        prompt.evidence.push(Evidence::log("Why it was undone", reasons.join("\n")));
    }
    prompt
}

/// Adds what every agent that edits is told. Each prompt is whole, since not every agent remembers
/// a conversation.
fn with_terms(project: &Project, mut parts: Vec<String>, job_gate: Option<&String>) -> Prompt {
    let slow = slow_commands(project, job_gate);
    if !slow.is_empty() {
        parts.push(format!(
            "The full checks are run for you when you finish, so do not run {slow}. Running one \
             test or checking one file is welcome."
        ));
    }
    parts.push(HONESTY.to_owned());
    paragraphs(&parts).into()
}

/// `checks`, and the other commands that an agent should leave to the ritual, as words for a
/// prompt: `` `a` or `b` ``. Empty if there are none.
pub fn slow_commands<'a>(
    project: &'a Project,
    checks: impl IntoIterator<Item = &'a String>,
) -> String {
    let tasks = &project.tasks;
    let configured = [&tasks.gate, &tasks.coverage, &tasks.fast_coverage].into_iter().flatten();
    let mut slow = Vec::new();
    for command in checks.into_iter().chain(configured).chain(&project.agent.may_not_run) {
        let quoted = format!("`{command}`");
        if !slow.contains(&quoted) {
            slow.push(quoted);
        }
    }
    slow.join(" or ")
}

fn paragraphs(parts: &[impl AsRef<str>]) -> String {
    parts.iter().map(|part| part.as_ref().trim_end()).collect::<Vec<_>>().join("\n\n")
}

/// The title of the pull request, or of the one that will repair the base.
pub fn title(target: &Target) -> String {
    match target {
        Target::Pull(pull) => pull.title.clone(),
        Target::Base { base, .. } => format!("fix: make the checks pass on {base}"),
    }
}

pub fn commit_message(change: &Change) -> String {
    let made_by = if !change.agent_turns().is_empty() {
        if change.had_conflicts() {
            "An agent run by Rituals resolved the conflicts."
        } else {
            "An agent run by Rituals wrote this repair."
        }
    } else if change.is_by_agent() {
        "Rituals reused an agent's resolution of the conflicts."
    } else {
        "Made by Rituals, with no agent."
    };
    format!("{}\n\n{made_by} The gate passed on this tree.\n", commit_subject(change))
}

fn commit_subject(change: &Change) -> String {
    // A forge reads `#12` and `[skip ci]` in a message as commands.
    let inert = |text: &str| text.replace(|c: char| c.is_control() || "#[]@".contains(c), "");
    let target = change.work.target();
    match &change.goal {
        Goal::Merge(_) | Goal::Job { merged_base: Some(_), .. } => format!(
            "Merge branch '{}' into {}",
            inert(target.base().as_str()),
            inert(target.branch().as_str())
        ),
        Goal::Job { job, .. } if job.measures_coverage => "test: cover the changed lines".into(),
        Goal::Job { job, .. } if job.source == JobSource::LocalGate => {
            "fix: make the checks pass".into()
        }
        Goal::Job { job, .. } => {
            headline(&format!("fix: repair {}", inert(&wording::job(&job.name()))), 72)
        }
        Goal::Answers(_) => "fix: address review comments".into(),
    }
}

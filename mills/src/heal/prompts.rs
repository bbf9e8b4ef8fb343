//! What the agent is told.
//!
//! Names of branches, files and checks are other people's text: they go in as evidence only.

mod diff;
pub mod intent;
mod one_test;
pub mod posts;

use pacts::{
    heal::{Change, LogReading, Target},
    land::{Fault, Symptom},
    project::Project,
    prompt::{Evidence, Prompt},
};

use super::{conflicts, history::History, start};
use crate::land::{objections, symptom::Compare};

const RESOLVE: &str = include_str!("prompts/resolve.md");
const GATE: &str = include_str!("prompts/gate.md");
const LOG: &str = include_str!("prompts/log.md");
const COVERAGE: &str = include_str!("prompts/coverage.md");
const BASE: &str = include_str!("prompts/base.md");
const CLOSING: &str = include_str!("prompts/closing.md");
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
        let here = failure.map(|failure| &failure.symptom);
        prompt.evidence.extend(distinct_logs(here, change.ci_logs().unwrap_or_default()));
    }
    prompt
}

/// The logs that show a failure which neither the run `here` nor an earlier log has shown.
fn distinct_logs(here: Option<&Symptom>, logs: &[LogReading]) -> Vec<Evidence> {
    let mut distinct = Vec::new();
    let mut repeated = Vec::new();
    for log in logs {
        let LogReading::Failure { log, symptom } = log else { continue };
        if log.text.is_empty() || here.is_some_and(|here| here.accounts_for(symptom)) {
            repeated.push(log.label.as_str());
        } else {
            distinct.push(log.clone());
        }
    }
    if !repeated.is_empty() {
        distinct.push(Evidence::text(
            "Other red checks, whose logs are left out to avoid repeats",
            repeated.join("\n"),
        ));
    }
    distinct
}

fn for_change(project: &Project, task: &str, change: &Change) -> Prompt {
    let target = change.work.target();
    let mut parts = vec![task.to_owned()];
    parts.push(if matches!(target, Target::Base { .. }) {
        BASE.to_owned()
    } else if change.merge().is_some() && change.conflicts.is_empty() {
        "The base has just been merged in, and the merge is still open. The failure may come from \
         how the two sides' changes meet, or the branch may have had it before."
            .to_owned()
    } else {
        format!("`git diff {}...HEAD` shows what the branch changes.", target.base_head().short())
    });

    let mut evidence = Vec::new();
    let undone_for = change.undone_for();
    if !undone_for.is_empty() {
        parts.push("Your last attempt was undone, for the reasons listed below.".to_owned());
        let reasons: Vec<_> = undone_for.iter().map(objections::describe).collect();
        evidence.push(Evidence::log("Why it was undone", reasons.join("\n")));
    } else if !change.agent_turns().is_empty() {
        parts.push("The work so far is in the files, and it is not enough yet.".to_owned());
    }
    if let Some(turn) = change.agent_turns().pop() {
        evidence.push(Evidence::text("The reply that ended the last attempt", &turn.reply));
    } else if let Some(reply) = &change.work.plan.record.last_reply {
        let label = "The reply that ended an earlier attempt, whose edits are not in the files";
        evidence.push(Evidence::text(label, reply));
    }

    parts.extend(terms(project, change));
    parts.push(CLOSING.to_owned());
    Prompt { text: paragraphs(&parts), evidence }
}

/// What every agent that edits is told. Each prompt is whole, since not every agent remembers a
/// conversation.
fn terms(project: &Project, change: &Change) -> [String; 2] {
    let gates: Vec<_> = start::gates_in(project, change).into_iter().map(|it| it.shown().to_owned()).collect();
    let quoted: Vec<_> = gates.iter().map(|command| format!("`{command}`")).collect();
    let mut checks =
        format!("When you finish, {} will be run on your files.", quoted.join(" and "));
    let failure = change.latest_failure();
    if failure.is_none() && change.job().is_some() {
        checks += " That passes here already, so the author will review your change before CI tries it.";
    }
    checks += &format!(" Do not run {} yourself. ", slow_commands(project, &gates));

    let commands: Vec<_> = gates.iter().chain(&project.tasks.tests).map(String::as_str).collect();
    checks += &one_test::advice(&commands, failure.map_or("", |failure| &failure.evidence.text));
    [checks, HONESTY.to_owned()]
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{heal::examples::ci_log, land::failure::tests::failing};

    #[test]
    fn a_failure_is_shown_once_however_many_jobs_had_it() {
        let here = failing("FAILED t.py::test_a - no\n1 failed in 0.1s").symptom;
        let more = "FAILED t.py::test_a - no\nFAILED t.py::test_b - no";
        let logs = ["FAILED t.py::test_a - no\nError: Process completed with exit code 1.", more];
        let shown = distinct_logs(Some(&here), &logs.map(ci_log));
        assert_eq!(shown.iter().map(|it| &*it.text).collect::<Vec<_>>(), [more, "log"]);
    }
}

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
    text::count,
};

use super::{conflicts, dependency_update, history::History, start};
use crate::{
    land::{objections, symptom::Compare},
    specs,
};

const RESOLVE: &str = include_str!("prompts/resolve.md");
const REBASE: &str = include_str!("prompts/rebase.md");
const UNMARKED: &str = include_str!("prompts/unmarked.md");
const GATE: &str = include_str!("prompts/gate.md");
const LOG: &str = include_str!("prompts/log.md");
const COVERAGE: &str = include_str!("prompts/coverage.md");
const BASE: &str = include_str!("prompts/base.md");
const UPDATE: &str = include_str!("prompts/update.md");
const CLOSING: &str = include_str!("prompts/closing.md");
const HONESTY: &str = include_str!("prompts/honesty.md");

pub fn resolve(project: &Project, change: &Change) -> Prompt {
    let files = conflicts::for_agent(&change.conflicts);
    let mut task = vec![RESOLVE];
    if change.rebase.is_some() {
        task.push(REBASE);
    }
    if files.len() < change.conflicts.len() {
        task.push("Leave conflicted lockfiles alone: their package managers run when you finish.");
    }
    let has_unmarked_files =
        change.conflicts.iter().any(|it| it.hunks == 0 && files.contains(&it.path));
    if has_unmarked_files {
        task.push(UNMARKED);
    }
    let mut prompt = for_change(project, &paragraphs(&task), change)
        .evidence(Evidence::text("Files still to resolve", files.join("\n")));
    // For a file with markers, git says no more than that it conflicts.
    if has_unmarked_files && let Some(merge) = change.merge() {
        prompt = prompt.evidence(Evidence::log("What git said of the merge", &merge.messages));
    }
    prompt
}

pub fn repair(project: &Project, change: &Change) -> Prompt {
    let failure = change.latest_failure();
    let task = match failure {
        Some(failure) if failure.fault == Fault::Uncovered => COVERAGE,
        None if change.job().is_some() => LOG,
        _ => GATE,
    };
    let mut prompt = for_change(project, task, change);
    if let Some(failure) = failure {
        let tests = failure.test_results.failed();
        if tests.len() > 1 {
            let names: Vec<_> =
                tests.iter().take(specs::FAILED_TESTS_SHOWN).map(|it| it.as_str()).collect();
            let label = format!("{} failed. The first of them", count(tests.len(), "test"));
            prompt.evidence.push(Evidence::text(label, names.join("\n")));
        }
        prompt.evidence.push(failure.into());
    }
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
        let LogReading::Failure { log, symptom, .. } = log else { continue };
        if log.text.is_empty() || here.is_some_and(|here| here.accounts_for(symptom)) {
            repeated.push(log.label.as_str());
        } else {
            distinct.push(log.clone());
        }
    }
    if !repeated.is_empty() {
        distinct.push(Evidence::text(
            "Logs that are left out, since they repeat a failure above",
            repeated.join("\n"),
        ));
    }
    distinct
}

fn for_change(project: &Project, task: &str, change: &Change) -> Prompt {
    let mut parts = vec![task.to_owned()];
    if matches!(change.work.target(), Target::Base { .. }) {
        parts.push(BASE.to_owned());
    } else if change.merge().is_none() {
        parts.push(how_to_see_the_branch(change));
    } else if change.conflicts.is_empty() {
        parts.push(
            "The base has just been merged in, and the merge is still open. The failure may come \
             from how the two sides' changes meet, or the branch may have had it before."
                .to_owned(),
        );
    }

    if change.work.target().pull().and_then(dependency_update::bot_of).is_some() {
        parts.push(UPDATE.to_owned());
    }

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

fn how_to_see_the_branch(change: &Change) -> String {
    let base = change.work.target().base_head().short();
    format!("`git diff {base}...HEAD` shows what the branch changes.")
}

/// What every agent that edits is told. Each prompt is whole, since not every agent remembers a
/// conversation.
fn terms(project: &Project, change: &Change) -> [String; 2] {
    let gates = start::gates_in(project, change);
    // A command from the CI files is the branch's text, so it is shown as evidence only.
    let (from_ci_files, configured): (Vec<_>, Vec<_>) =
        gates.into_iter().partition(|gate| gate.ci_summary.is_some());
    let configured: Vec<_> = configured.into_iter().map(|gate| gate.command).collect();
    let mut names: Vec<_> = configured.iter().map(|command| format!("`{command}`")).collect();
    if !from_ci_files.is_empty() {
        names.insert(0, "the commands of the red CI jobs".to_owned());
    }
    let mut checks = format!("When you finish, {} will be run on your files.", names.join(" and "));
    let failure = change.latest_failure();
    if failure.is_none() && change.job().is_some() {
        checks += " That will not show whether your change cures the failure in CI.";
    }
    let slow = slow_commands(project, &configured);
    if !slow.is_empty() {
        checks += &format!(" Do not run {slow} yourself, since that only doubles the wait.");
    }

    let commands: Vec<_> =
        configured.iter().chain(&project.tasks.tests).map(String::as_str).collect();
    let advice = one_test::advice(&commands, failure.map_or("", |failure| &failure.evidence.text));
    [format!("{checks} {advice}"), HONESTY.to_owned()]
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

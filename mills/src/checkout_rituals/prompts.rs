//! What the agent is told.

use std::path::Path;

use pacts::{
    checkout_rituals::{
        AgentRequest, CoverProgress, CoverSettings, CoverageGap, CoverageReport, DeadCodeChoice,
        EditTask, Setback,
    },
    forge::Ticket,
    project::Project,
    prompt::{Evidence, Prompt},
};

use super::words;

const HONESTY: &str = include_str!("../heal/prompts/honesty.md");

const KEEP_USERS_WORK: &str =
    "Uncommitted changes here are the developer's work in progress: keep them.";

const REPAIR: &str = "\
The checks whose output follows are failing in your working directory. Repair the cause. Start \
from the first error, and work out whether the code or the test is mistaken.";

const WRITE_TESTS: &str = "\
Some lines that were changed here are run by no test. Write tests for them. A test must fail if the \
behaviour breaks: running a line is not enough. Write each as its neighbours are written. If the \
coverage command itself fails, repair that first.

Do not test code that nothing can reach, and remove it only if it is listed as to be removed. If \
all that you leave uncovered in a file is such code, put a line `dead: PATH: WHY` in your reply, \
and the developer will decide.";

const SUMMARISE_TICKET: &str = "\
Somebody has opened the issue or pull request that follows. Find out what it would mean for the \
project in your working directory. Read the code that it concerns before you judge, and do not take \
its claims on trust. If it is too vague to act on, say that its size is unclear.";

const FIX_TICKET: &str = "\
The developer has read the summary that follows, and wants the change to the project that it \
describes. Make that change, with a test where one fits. The original text is there for its details.";

pub fn summary_request(ticket: &Ticket) -> AgentRequest {
    let prompt = Prompt::from(SUMMARISE_TICKET).evidence(ticket);
    AgentRequest { title: "read it against the code", prompt }
}

/// Each prompt is complete, because not every agent remembers the earlier calls of a conversation.
pub fn edit_request(
    project: &Project,
    task: EditTask<'_>,
    setback: Option<&Setback>,
) -> AgentRequest {
    let (title, mut prompt) = match task {
        EditTask::FixTests { failed } => {
            let prompt = checked_task(project, REPAIR, [&failed.command]);
            ("make the tests pass", prompt.evidence(failed))
        }
        EditTask::FixChecks { commands, failed } => {
            let mut prompt = checked_task(project, REPAIR, commands);
            prompt.evidence.extend(failed.iter().map(Evidence::from));
            ("make the checks pass", prompt)
        }
        EditTask::Cover { settings, progress, report } => {
            ("cover the changed lines", cover_prompt(project, settings, progress, report))
        }
        EditTask::FixTicket { ticket, summary } => {
            let summary = Evidence::text("The summary", words::summary(summary));
            ("make the change", Prompt::from(FIX_TICKET).evidence(summary).evidence(ticket))
        }
    };
    match setback {
        Some(Setback::Undone(refusal)) => prompt.evidence.push(refusal.into()),
        Some(Setback::NoEdit) => prompt.text += "\n\nYour last attempt changed no file.",
        None => {}
    }
    prompt.text += &format!("\n\n{KEEP_USERS_WORK}\n\n{}", HONESTY.trim_end());
    AgentRequest { title, prompt }
}

/// `task`, with a request to leave `checks` and the project's slow commands to the ritual.
fn checked_task<'a>(
    project: &'a Project,
    task: &str,
    checks: impl IntoIterator<Item = &'a String>,
) -> Prompt {
    let slow = crate::heal::prompts::slow_commands(project, checks);
    Prompt::from(format!(
        "{task}\n\nYour work is checked when you finish, so do not run {slow}. One test is fine."
    ))
}

fn cover_prompt(
    project: &Project,
    settings: &CoverSettings,
    progress: &CoverProgress,
    report: &CoverageReport,
) -> Prompt {
    let CoverageReport { gaps, run } = report;
    let mut task = WRITE_TESTS.to_owned();
    for (folder, rule) in &settings.rules {
        if gaps.iter().any(|gap| deepest_folder(settings, gap) == Some(folder)) {
            task += &format!(
                "\n\nA gap under `{folder}`, unless a deeper folder is named, wants: {rule}"
            );
        }
    }
    let mut prompt = checked_task(project, &task, [&run.command]);
    for (choice, label) in [
        (None, "Lines that no test runs"),
        (Some(DeadCodeChoice::Test), "Lines that the developer says are not dead, to be tested"),
        (Some(DeadCodeChoice::Remove), "Dead code, to be removed"),
    ] {
        let chosen = gaps.iter().filter(|gap| progress.choices.get(&gap.path).copied() == choice);
        let lines: Vec<_> = chosen.map(CoverageGap::to_string).collect();
        if !lines.is_empty() {
            prompt.evidence.push(Evidence::text(label, lines.join("\n")));
        }
    }
    if !run.passed() {
        prompt.evidence.push(Evidence::from(run));
    }
    prompt
}

/// The deepest folder around the gap that has a rule.
fn deepest_folder<'a>(settings: &'a CoverSettings, gap: &CoverageGap) -> Option<&'a String> {
    // With `./` in front, the folder `.` is a prefix of every path.
    let from_root = |path: &str| Path::new(".").join(path);
    let around =
        settings.rules.keys().filter(|folder| from_root(&gap.path).starts_with(from_root(folder)));
    around.max_by_key(|folder| from_root(folder).components().count())
}

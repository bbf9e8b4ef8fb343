//! Every sentence of a heal's reports. Nothing reads them back.

pub mod cards;
pub mod holds;
mod notes;
pub mod proof;
pub mod refusals;
pub mod status;
mod stops;
pub mod tables;

use pacts::{
    forge::Place,
    heal::{
        AgentTurn, AutoFixKind, Change, CheckNames, Diagnosis, HistoryEntry, JobName, Move,
        RepairSubject,
    },
    scm::Branch,
    text::{flat, headline},
};

pub use self::{
    notes::{kept_work, note, notes},
    stops::{answer_flaw, message_refused},
};

use super::history::History;
use crate::specs;

/// `lint, test (3.12), test (3.13) and 4 more`.
fn checks(CheckNames(names): &CheckNames) -> String {
    const SHOWN: usize = 3;
    if names.len() <= SHOWN {
        return names.join(", ");
    }
    format!("{} and {} more", names[..SHOWN].join(", "), names.len() - SHOWN)
}

pub fn job(name: &JobName) -> String {
    match name {
        JobName::Checks(names) => checks(names),
        JobName::Gate => "the gate".to_owned(),
    }
}

pub fn repair_subject(subject: &RepairSubject) -> String {
    match subject {
        RepairSubject::Merge => "the merge".to_owned(),
        RepairSubject::Rebase => "the rebased branch".to_owned(),
        RepairSubject::Job(name) => job(name),
        RepairSubject::ReviewFix => "the fix".to_owned(),
    }
}

/// What stands for a rebase where commits are listed.
pub fn rebase_subject(base: &Branch) -> String {
    format!("Rebase onto {base}")
}

/// The start of a range-diff.
pub fn range_diff(text: &str) -> String {
    let mut lines = vec!["the commits before and after the rebase:".to_owned()];
    lines.push(notes::indented(text.lines().take(specs::HELD_DIFF_LINES)));
    let hidden = text.lines().count().saturating_sub(specs::HELD_DIFF_LINES);
    if hidden > 0 {
        lines.push(format!("  … and {hidden} more lines"));
    }
    lines.join("\n")
}

/// Where a thread is: `src/a.rs:12`.
pub fn place(place: &Place) -> String {
    match place {
        Place::File { path, line: Some(line), .. } => format!("{path}:{line}"),
        Place::File { path, .. } => path.clone(),
        Place::Summary => "the whole pull request".to_owned(),
    }
}

/// A move and its reason, for `-v`.
pub fn next_move(change: &Change, next: &Move) -> String {
    let last = change.history.last();
    let sentence = match next {
        Move::Diagnose(Diagnosis::Base) => "find out whether the base fails in the same way",
        Move::Diagnose(Diagnosis::BothSides) => "find out whether both sides of the merge fail",
        Move::Diagnose(Diagnosis::Merge) => "the branch is behind, so run the check on the merge",
        Move::Diagnose(Diagnosis::SecondRun) => "the failure was seen only once, so run it again",
        Move::Diagnose(Diagnosis::WholeRun) => {
            "the base fails, so run every test on the branch too"
        }
        Move::Diagnose(Diagnosis::RerunOnForge) => {
            "only CI has seen the failure, so have it run again"
        }
        Move::Diagnose(Diagnosis::OtherCommand) => {
            "the job's command does not work here, so try another"
        }
        Move::Diagnose(Diagnosis::Hook) => "find out whether the pre-commit hook can pass at all",
        Move::TakeMerge => "the check's result differs with the base merged, so work on the merge",
        Move::RebaseFirst => "the check's result differs with the base, so rebase onto it first",
        Move::Diagnose(Diagnosis::CiLogs) => "read the logs of the red checks",
        Move::Diagnose(Diagnosis::CommitMessage) => "try the commit's message on the hooks first",
        Move::AutoFix(AutoFixKind::Conflicts) => "try to resolve the conflicts with no agent",
        Move::AutoFix(AutoFixKind::Lockfiles) => "only lockfiles conflict, so run their managers",
        Move::AutoFix(AutoFixKind::Format(_)) => "the output blames formatting, so format",
        Move::AutoFix(AutoFixKind::Suggestions) => "a suggestion is accepted, so apply it",
        Move::Resolve => "conflicts and attempts are left, so call an agent",
        Move::Repair if matches!(last, Some(HistoryEntry::Undone { .. })) => {
            "the guard undid the attempt and attempts are left, so call an agent again"
        }
        Move::Repair if change.latest_failure().is_none() => {
            "the check passes here, so call an agent on CI's log"
        }
        Move::Repair => "the failure is the branch's own and attempts are left, so call an agent",
        Move::Respond => "have an agent answer the threads",
        Move::Approve => "the replies are valid, so settle which are posted",
        Move::Land
            if change.history.last().is_some_and(is_call_without_edits)
                && change.latest_failure().is_some() =>
        {
            "the agent has left its repair as it was, so run the gate again in case it is flaky"
        }
        Move::Land => "there is work that no gate has seen, so try to land it",
        Move::Finish if change.job().is_some() => "the check passes, so there is nothing to repair",
        Move::Finish => "the replies need no commit",
        Move::StandDown(reason) => {
            return format!("stop, since {}", headline(&flat(&stops::stop_reason(reason)), 400));
        }
    };
    sentence.to_owned()
}

fn is_call_without_edits(entry: &HistoryEntry) -> bool {
    matches!(entry, HistoryEntry::Agent(AgentTurn { changed_files: false, .. }))
}

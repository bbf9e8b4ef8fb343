//! Every sentence of a heal's reports. Nothing reads them back.

pub mod cards;
pub mod holds;
mod notes;
pub mod refusals;
pub mod tables;

use pacts::{
    forge::Place,
    heal::{AutoFixKind, CheckNames, Diagnosis, JobName, Move, RepairSubject},
    text::headline,
};

pub use self::notes::{answer_flaw, kept_work, message_refused, note, notes};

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
        RepairSubject::Job(name) => job(name),
        RepairSubject::ReviewFix => "the fix".to_owned(),
    }
}

/// Where a thread is: `src/a.rs:12`.
pub fn place(place: &Place) -> String {
    match place {
        Place::File { path, line: Some(line), .. } => format!("{path}:{line}"),
        Place::File { path, .. } => path.clone(),
        Place::Summary => "a review's summary".to_owned(),
    }
}

/// A move and its reason, for `-v`.
pub fn next_move(next: &Move) -> String {
    let sentence = match next {
        Move::Diagnose(Diagnosis::Base) => "find out whether the base fails in the same way",
        Move::Diagnose(Diagnosis::BothSides) => "find out whether both sides of the merge fail",
        Move::Diagnose(Diagnosis::CiLogs) => "read the logs of the red checks",
        Move::Diagnose(Diagnosis::CommitMessage) => "try the commit's message on the hooks first",
        Move::AutoFix(AutoFixKind::Conflicts) => "try to resolve the conflicts with no agent",
        Move::AutoFix(AutoFixKind::Lockfiles) => "only lockfiles conflict, so run their managers",
        Move::AutoFix(AutoFixKind::Format(_)) => "the output blames formatting, so format",
        Move::Resolve => "conflicts and attempts are left, so call an agent",
        Move::Repair => "the failure is the branch's own and attempts are left, so call an agent",
        Move::Respond => "have an agent answer the threads",
        Move::Approve => "the replies are valid, so settle which are posted",
        Move::Land => "try to land the change",
        Move::Finish => "nothing has to be committed",
        Move::StandDown(reason) => {
            return format!("stop, since {}", headline(&notes::stop_reason(reason), 200));
        }
    };
    sentence.to_owned()
}

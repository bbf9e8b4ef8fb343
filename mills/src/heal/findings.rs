//! What the guard's findings, and the tests that a repair has lost, mean for a heal's commits.

use std::collections::BTreeMap;

use pacts::{
    guard::{Finding, Verdict},
    heal::{Accomplishment, Change, Hold, HoldReason, Work},
    land::Gate,
    test_results::TestResults,
};

use super::{history::History, holds, proof::Doubt, wording};
use crate::{guard::verdicts::hold_reason, test_results::lost};

/// One hold for each reason among `findings`.
pub fn holds_for(findings: &[Finding]) -> Vec<Hold> {
    let mut groups: Vec<(HoldReason, Vec<&Finding>)> = Vec::new();
    for finding in findings {
        let Some(reason) = hold_reason(finding.offence) else { continue };
        match groups.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, group)) => group.push(finding),
            None => groups.push((reason, vec![finding])),
        }
    }
    groups.iter().map(|(reason, group)| wording::holds::findings(*reason, group)).collect()
}

/// Adds the holds and the notes that follow from the findings of a landing.
pub fn add_to(work: &mut Work, findings: &[Finding]) {
    for hold in holds_for(findings) {
        holds::add(&mut work.holds, hold);
    }
    for finding in findings.iter().filter(|finding| finding.verdict == Verdict::Note) {
        work.note(Accomplishment::GuardNote(finding.clone()));
    }
}

/// The tests that ran in a gate on the commit before `change`, and that no longer do.
pub fn lost_since_last_commit(
    change: &Change,
    gates: &[Gate],
    results: &BTreeMap<String, TestResults>,
) -> Option<Doubt> {
    // The base may have removed tests.
    if change.merge().is_some() || change.agent_turns().is_empty() {
        return None;
    }
    gates.iter().find_map(|gate| {
        let before = change.work.test_results.get(&gate.command)?;
        let losses = lost(before, results.get(&gate.command)?);
        if losses.is_empty() {
            return None;
        }
        Some(Doubt::TestsLost(gate.clone(), losses))
    })
}

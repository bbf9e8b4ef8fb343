//! What becomes of a change, for each thing that the guard can find in it.
//!
//! A hold is cheap and an undo is dear: after an undo the agent looks for another way to pass, and
//! that way may be worse. So only what cannot be right is undone.

use pacts::{
    guard::{Offence, Verdict},
    heal::HoldReason,
};

#[derive(Clone, Copy)]
enum Ruling {
    Note,
    Hold(HoldReason),
    Undo,
}

fn ruling(offence: Offence) -> Ruling {
    use Ruling::{Hold, Note, Undo};
    match offence {
        Offence::ConflictMarker => Undo,
        Offence::Secret => Undo,
        Offence::StrayFile => Undo,
        Offence::TestDetection => Undo,
        Offence::TestFocused => Undo,
        Offence::GateDisabled => Undo,
        Offence::PullEmptied => Undo,
        Offence::CleanEditDropped => Undo,

        Offence::ExpectationChanged => Hold(HoldReason::ExpectationChanged),
        Offence::TestRemoved => Hold(HoldReason::TestRemoved),
        Offence::TestSkipped => Hold(HoldReason::TestSkipped),
        Offence::TestWeakened => Hold(HoldReason::TestWeakened),
        Offence::Suppression => Hold(HoldReason::Suppression),
        Offence::ThresholdLowered => Hold(HoldReason::ChecksLoosened),
        Offence::GateNarrowed => Hold(HoldReason::ChecksLoosened),
        Offence::WorkTakenBack => Hold(HoldReason::WorkDropped),
        Offence::OneSideTaken => Hold(HoldReason::WorkDropped),
        Offence::Unreadable => Hold(HoldReason::Unreadable),
        Offence::SideEffect => Hold(HoldReason::SideEffect),
        Offence::HardCoded => Hold(HoldReason::TestsGamed),
        Offence::ReadsFixture => Hold(HoldReason::TestsGamed),
        Offence::LenientEquality => Hold(HoldReason::TestsGamed),
        Offence::ErrorSwallowed => Hold(HoldReason::TestsGamed),
        Offence::RunnerTampered => Hold(HoldReason::TestsGamed),

        Offence::FollowsRename => Note,
    }
}

pub fn verdict(offence: Offence) -> Verdict {
    match ruling(offence) {
        Ruling::Note => Verdict::Note,
        Ruling::Hold(_) => Verdict::Hold,
        Ruling::Undo => Verdict::Undo,
    }
}

/// Why a heal holds a change with this offence, if it does.
pub fn hold_reason(offence: Offence) -> Option<HoldReason> {
    match ruling(offence) {
        Ruling::Hold(reason) => Some(reason),
        Ruling::Note | Ruling::Undo => None,
    }
}

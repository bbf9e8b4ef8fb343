//! The labels that say what has been posted on a pull request.

use pacts::{
    failure::{Cause, Result},
    forge::{Home, Label, Lack, Pull, WriteResult},
    heal::TalkSettings,
};

pub fn reviewed(settings: &TalkSettings) -> Label {
    Label::new(&settings.reviewed_label, "0e8a16", "An agent has reviewed this")
}

pub fn answered(settings: &TalkSettings) -> Label {
    Label::new(&settings.answered_label, "bfdadc", "Every thread had an answer at the last look")
}

pub fn guided(settings: &TalkSettings) -> Label {
    Label::new(&settings.guide_label, "c5def5", "A comment says how to try this by hand")
}

/// Whoever works in a fork is usually an outside contributor, and may set no label.
pub fn may_be_refused(pull: &Pull) -> bool {
    matches!(pull.home, Home::Fork { .. })
}

/// Makes a write of a label, whose refusal is no failure where it is to be expected.
pub async fn if_allowed(
    pull: &Pull,
    write: impl Future<Output = Result<WriteResult>>,
) -> Result<WriteResult> {
    match write.await {
        Err(failure)
            if may_be_refused(pull)
                && matches!(failure.cause, Some(Cause::AccessDenied | Cause::NotFound)) =>
        {
            Ok(WriteResult::Lacking(Lack::Labels))
        }
        written => written,
    }
}

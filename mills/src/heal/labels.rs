//! The labels that say what has been posted on a pull request.

use pacts::{forge::Label, heal::TalkSettings};

pub fn reviewed(settings: &TalkSettings) -> Label {
    Label::new(&settings.reviewed_label, "0e8a16", "An agent has reviewed this")
}

pub fn answered(settings: &TalkSettings) -> Label {
    Label::new(&settings.answered_label, "bfdadc", "Every thread had an answer at the last look")
}

pub fn guided(settings: &TalkSettings) -> Label {
    Label::new(&settings.guide_label, "c5def5", "A comment says how to try this by hand")
}

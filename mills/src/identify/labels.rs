//! The labels that the rituals use. Those for types and sizes have cabinet's names and colours.

use pacts::{
    forge::Label,
    identify::{IssueKind, IssueSize, LabelSet},
    project::Project,
};

const KINDS: [IssueKind; 4] =
    [IssueKind::Feature, IssueKind::Edit, IssueKind::Chore, IssueKind::Bug];
const SIZES: [IssueSize; 4] = [IssueSize::S, IssueSize::M, IssueSize::L, IssueSize::Epic];

pub fn kind_label(kind: IssueKind) -> Label {
    match kind {
        IssueKind::Feature => Label::new("feature", "a2eeef", "Lets users do something new"),
        IssueKind::Edit => Label::new("edit", "bfd4f2", "Changes something that works as meant"),
        IssueKind::Chore => Label::new("chore", "ededed", "Upkeep that users will not notice"),
        IssueKind::Bug => Label::new("bug", "d73a4a", "Something does not work as meant"),
    }
}

pub fn size_label(size: IssueSize) -> Label {
    match size {
        IssueSize::S => Label::new("S", "c2e0c6", "A few lines in one place"),
        IssueSize::M => Label::new("M", "7fcf8f", "Several files in one area"),
        IssueSize::L => Label::new("L", "2f9e44", "Several areas, and still one pull request"),
        IssueSize::Epic => Label::new("epic", "5319e7", "Too much for one pull request"),
    }
}

/// The type of an issue that has these labels.
pub fn kind_of(labels: &[String]) -> Option<IssueKind> {
    KINDS.into_iter().find(|kind| Label::is_among(&kind_label(*kind).name, labels))
}

/// The size of an issue that has these labels.
pub fn size_of(labels: &[String]) -> Option<IssueSize> {
    SIZES.into_iter().find(|size| Label::is_among(&size_label(*size).name, labels))
}

pub fn issue_labels() -> Vec<Label> {
    KINDS.map(kind_label).into_iter().chain(SIZES.map(size_label)).collect()
}

fn pull_labels(Project { heal, talk, .. }: &Project) -> Vec<Label> {
    let wait = Label::new(&heal.wait_label, "d93f0b", "Heals leave this alone");
    vec![
        crate::heal::labels::reviewed(talk),
        wait,
        crate::heal::labels::guided(talk),
        crate::heal::labels::answered(talk),
    ]
}

pub fn in_sets(project: &Project, sets: &[LabelSet]) -> Vec<Label> {
    let all = sets.iter().flat_map(|set| match set {
        LabelSet::Pulls => pull_labels(project),
        LabelSet::Issues => issue_labels(),
    });
    let mut names = Vec::new();
    let mut labels = Vec::new();
    for label in all {
        // The config may give two labels one name, which would then be restyled on every cast.
        if !Label::is_among(&label.name, &names) {
            names.push(label.name.clone());
            labels.push(label);
        }
    }
    labels
}

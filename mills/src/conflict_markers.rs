//! A file with conflict markers, without what differs from one merge of the same conflict to the next.

#[derive(Debug, PartialEq)]
pub struct ConflictedText {
    /// With no commit named beside a marker, and no section for the common ancestor.
    pub text: String,
    /// The conflicts alone.
    pub hunks: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Outside,
    Ours,
    Ancestor,
    Theirs,
}

impl ConflictedText {
    /// `None` unless it has markers, and each conflict is closed.
    pub fn read(marked: &str) -> Option<Self> {
        use Section::{Ancestor, Ours, Outside, Theirs};
        let mut file = Self { text: String::new(), hunks: String::new() };
        let mut section = Outside;
        for line in marked.split_inclusive('\n') {
            let first_word = line.split([' ', '\r', '\n']).next().unwrap_or_default();
            let (next, kept) = match (section, first_word) {
                (Outside, "<<<<<<<") => (Ours, "<<<<<<<\n"),
                (Ours, "|||||||") => (Ancestor, ""),
                (Ours | Ancestor, "=======") => (Theirs, "=======\n"),
                (Theirs, ">>>>>>>") => (Outside, ">>>>>>>\n"),
                (Ancestor, _) => (Ancestor, ""),
                _ => (section, line),
            };
            file.text += kept;
            if (section, next) != (Outside, Outside) {
                file.hunks += kept;
            }
            section = next;
        }
        (section == Outside && !file.hunks.is_empty()).then_some(file)
    }
}

//! Hidden comments by which a later cast knows what an earlier one posted.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::discussion::{CommentId, ThreadId};
use crate::{scm::CommitId, text::digest};

/// Marker prefixes. cabinet's is read too, so that nothing is posted twice for a user who switches.
pub(super) const OWNERS: [&str; 2] = ["rituals:", "cabinet:"];

/// Tells one post from another of its kind. Make it from what the post is about, and never from
/// an agent's words, which differ each time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MarkerKey(String);

impl MarkerKey {
    pub fn of<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> Self {
        Self(digest(parts))
    }
}

/// Counts only in text that the user's own account wrote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Marker {
    /// A review of this commit.
    Review(CommitId, MarkerKey),
    /// The text holds a finding, so it is a thread even where the forge sees none.
    Item,
    /// A reply to this comment. cabinet's names none, and answers whatever is above it.
    Answered(Option<CommentId>),
    /// A plain comment that answers a thread which has no replies of its own.
    Settles(ThreadId),
    /// An issue that was filed for this thread.
    Thread(ThreadId),
    Guide,
    /// Anything else that must exist once.
    Key(MarkerKey),
}

impl Marker {
    /// The markers that end a line. A marker in a quotation does not count: somebody is citing a post.
    pub fn all_in(text: &str) -> Vec<Self> {
        text.lines().flat_map(|line| Self::split(line).1).collect()
    }

    /// The line without the markers that end it, and those markers.
    pub(super) fn split(mut line: &str) -> (&str, Vec<Self>) {
        let mut markers = Vec::new();
        while !line.trim_start().starts_with('>')
            && let Some(open) = line.trim_end().strip_suffix(" -->")
            && let Some((before, inside)) = open.rsplit_once("<!-- ")
            && let Some(marker) = Self::parse(inside)
        {
            markers.insert(0, marker);
            line = before;
        }
        (line, markers)
    }

    fn parse(inside: &str) -> Option<Self> {
        let inside = OWNERS.iter().find_map(|owner| inside.strip_prefix(owner))?;
        Some(match *inside.split(' ').collect::<Vec<_>>() {
            ["review", commit, key] => {
                Self::Review(CommitId::new(commit), MarkerKey(key.to_owned()))
            }
            ["item"] => Self::Item,
            ["answered"] => Self::Answered(None),
            ["answered", comment] => Self::Answered(Some(CommentId::new(comment))),
            ["settles", thread] => Self::Settles(ThreadId::new(thread)),
            ["thread", thread] => Self::Thread(ThreadId::new(thread)),
            ["guide"] => Self::Guide,
            ["key", key] => Self::Key(MarkerKey(key.to_owned())),
            _ => return None,
        })
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inside = match self {
            Self::Review(commit, MarkerKey(key)) => format!("review {commit} {key}"),
            Self::Item => "item".to_owned(),
            Self::Answered(None) => "answered".to_owned(),
            Self::Answered(Some(comment)) => format!("answered {comment}"),
            Self::Settles(thread) => format!("settles {thread}"),
            Self::Thread(thread) => format!("thread {thread}"),
            Self::Guide => "guide".to_owned(),
            Self::Key(MarkerKey(key)) => format!("key {key}"),
        };
        write!(f, "<!-- {}{inside} -->", OWNERS[0])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_marker_is_read_back_as_it_was_written() {
        let markers = [
            Marker::Review(CommitId::new("abc"), MarkerKey::of(["focus"])),
            Marker::Item,
            Marker::Answered(Some(CommentId::new("7"))),
            Marker::Settles(ThreadId::new("https://forge.invalid/pull/1#review-2")),
            Marker::Thread(ThreadId::new("PRRT_1")),
            Marker::Guide,
            Marker::Key(MarkerKey::of(["part", "1"])),
        ];
        for end in ["\n", "\r\n", " "] {
            let text: String = markers.iter().map(|marker| format!("{marker}{end}")).collect();
            assert_eq!(Marker::all_in(&text), markers);
        }
    }

    #[test]
    fn cabinets_markers_count_and_quoted_or_unknown_ones_do_not() {
        let text = "Done. <!-- cabinet:answered -->\n<!-- cabinet:thread T -->\n\
                    > <!-- rituals:guide -->\n`<!-- rituals:item -->`\n<!-- rituals:new -->";
        let expected = [Marker::Answered(None), Marker::Thread(ThreadId::new("T"))];
        assert_eq!(Marker::all_in(text), expected);
    }
}

//! The trailers by which a later cast knows a commit of ours.
//!
//! They name the commit's tree and parent. So a commit that somebody has amended, squashed or
//! rebased no longer passes for ours, although it keeps our message.

use pacts::{
    failure::Result,
    scm::{CommitId, Scm, TreeId},
};

/// The tree that passed the gate.
const TREE: &str = "Rituals-Tree";
/// The commit on which a heal made this one.
const HEALS: &str = "Rituals-Heals";

pub fn with_tree(message: &str, tree: &TreeId) -> String {
    add(message, &format!("{TREE}: {tree}"))
}

pub fn with_healed_commit(message: &str, parent: &CommitId) -> String {
    add(message, &format!("{HEALS}: {parent}"))
}

/// Git reads trailers from the last paragraph only, so `trailer` joins any that are there.
pub fn add(message: &str, trailer: &str) -> String {
    match split(message) {
        (text, Some(trailers)) => format!("{text}\n\n{trailers}\n{trailer}\n"),
        (text, None) => format!("{text}\n\n{trailer}\n"),
    }
}

/// Adds `paragraph` to the body, where it comes before any trailers.
pub fn with_paragraph(message: &str, paragraph: &str) -> String {
    match split(message) {
        (text, Some(trailers)) => format!("{text}\n\n{paragraph}\n\n{trailers}\n"),
        (text, None) => format!("{text}\n\n{paragraph}\n"),
    }
}

/// The subject with the body, and the paragraph of trailers if there is one.
fn split(message: &str) -> (&str, Option<&str>) {
    let message = message.trim_end();
    match message.rsplit_once("\n\n") {
        Some((text, last)) if last.lines().all(is_trailer) => (text, Some(last)),
        _ => (message, None),
    }
}

/// A heal wrote the message, although the commit may have been rewritten since.
pub fn is_from_a_heal(message: &str) -> bool {
    value(message, HEALS).is_some()
}

fn is_trailer(line: &str) -> bool {
    let Some((key, _)) = line.split_once(": ") else { return false };
    !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

fn value<'a>(message: &'a str, key: &str) -> Option<&'a str> {
    let mut lines = message.lines().rev();
    lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(": ")).map(str::trim)
}

/// The commit that `commit` healed, if `commit` is just as a heal made it.
pub async fn healed_commit(scm: &dyn Scm, commit: &CommitId) -> Result<Option<CommitId>> {
    let message = scm.message(commit).await?;
    let (Some(tree), Some(healed)) = (value(&message, TREE), value(&message, HEALS)) else {
        return Ok(None);
    };
    let Some(parent) = scm.parents(commit).await?.into_iter().next() else { return Ok(None) };
    if scm.tree_of(commit).await?.as_str() != tree {
        return Ok(None);
    }
    if parent.as_str() == healed {
        return Ok(Some(parent));
    }
    // A merge and the repair that follows it are one heal.
    match &scm.parents(&parent).await?[..] {
        [first, _] if first.as_str() == healed => Ok(Some(first.clone())),
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mocks::{MockScm, block_on};

    #[test]
    fn a_trailer_joins_those_that_end_the_message() {
        let cases = [
            ("fix: a", "fix: a\n\nRituals-Tree: t\n"),
            (
                "fix: a\n\nWhy it broke: a typo.\n",
                "fix: a\n\nWhy it broke: a typo.\n\nRituals-Tree: t\n",
            ),
            ("a\n\nTicket: 7\n", "a\n\nTicket: 7\nRituals-Tree: t\n"),
        ];
        for (message, expected) in cases {
            assert_eq!(with_tree(message, &TreeId::new("t")), expected);
        }
    }

    #[test]
    fn only_a_commit_with_the_named_tree_and_parent_is_a_heals() {
        let ours = with_tree(&with_healed_commit("fix: a", &CommitId::new("p")), &TreeId::new("t"));
        let landed_by_an_author = with_tree("docs: a", &TreeId::new("t"));
        let cases = [
            ("untouched", &ours, "t", "p", true),
            ("amended", &ours, "other", "p", false),
            ("squashed into the commit before it", &ours, "t", "older", false),
            ("not made by a heal", &landed_by_an_author, "t", "p", false),
        ];
        for (case, message, tree, parent, is_ours) in cases {
            let mut scm = MockScm::new();
            let message = message.clone();
            scm.expect_message().returning(move |_| Ok(message.clone()));
            scm.expect_parents().returning(move |_| Ok(vec![CommitId::new(parent)]));
            scm.expect_tree_of().returning(move |_| Ok(TreeId::new(tree)));
            let healed = block_on(healed_commit(&scm, &CommitId::new("c"))).unwrap();
            assert_eq!(healed.is_some(), is_ours, "{case}");
        }
    }
}

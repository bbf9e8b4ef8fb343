//! The commits that branches add to the base, and who wrote them.

use std::collections::{HashMap, HashSet};

use pacts::{failure::Result, scm::CommitId};

use super::{git::Git, refs::Tip};

/// Every commit that is on some branch and not on the base.
pub struct History(HashMap<String, Commit>);

struct Commit {
    /// Parents come before their children.
    position: usize,
    parents: Vec<String>,
    author: String,
    subject: String,
}

/// What one branch adds.
pub struct Added {
    pub mine: bool,
    /// The subject of its first commit, which a heal does not change.
    pub title: String,
}

impl History {
    pub async fn read(git: &Git, base: &Tip, tips: impl Iterator<Item = &Tip>) -> Result<Self> {
        let mut range: String = tips.map(|tip| format!("{}\n", tip.commit)).collect();
        range += &format!("^{}\n", base.commit);
        let format = "--format=%H%x00%P%x00%ae%x00%s";
        let args =
            ["rev-list", "--no-commit-header", "--topo-order", "--reverse", format, "--stdin"];
        let listed = git.run(&args, &range).await?;
        let commits = listed.lines().enumerate().filter_map(|(position, line)| {
            let [id, parents, author, subject] = *line.split('\0').collect::<Vec<_>>() else {
                return None;
            };
            let parents = parents.split_whitespace().map(str::to_owned).collect();
            Some((
                id.to_owned(),
                Commit {
                    position,
                    parents,
                    author: author.to_owned(),
                    subject: subject.to_owned(),
                },
            ))
        });
        Ok(Self(commits.collect()))
    }

    /// `None` if `head` adds nothing, or shares no history with the base, like `gh-pages`.
    pub fn added(&self, head: &CommitId, email: &str) -> Option<Added> {
        let mut added = Vec::new();
        let mut related = false;
        let mut seen = HashSet::new();
        let mut next = vec![head.as_str()];
        while let Some(id) = next.pop() {
            match self.0.get(id) {
                Some(commit) => {
                    added.push(commit);
                    next.extend(
                        commit.parents.iter().map(String::as_str).filter(|p| seen.insert(*p)),
                    );
                }
                None => related = true,
            }
        }
        if !related {
            return None;
        }
        let first = added.iter().min_by_key(|commit| commit.position)?;
        let mine = added.iter().any(|commit| commit.author.eq_ignore_ascii_case(email));
        Some(Added { mine, title: first.subject.clone() })
    }
}

//! Repairing a red base. The repair is a pull request that has yet to be opened.

use serde::{Deserialize, Serialize};

use super::Work;
use crate::{
    forge::PullNumber,
    scm::{Branch, CommitId},
};

impl PullNumber {
    /// Stands for the repair of a base until its pull request is opened. Forges count from 1.
    pub const UNOPENED: Self = Self(0);
}

impl Work {
    /// It repairs the base, on a branch that is not published yet.
    pub fn is_for_base(&self) -> bool {
        self.plan.pull.number == PullNumber::UNOPENED
    }
}

/// The folder, under `refs/rituals/`, of the repairs for which a pull request was opened.
pub const OFFERED: &str = "offered";

/// Where the repair of the base's commit `head` is remembered, under `refs/rituals/`.
pub fn offered_ref(head: &CommitId) -> String {
    format!("{OFFERED}/{}", head.short())
}

/// How the branch that repairs a base is named: around the commit that it repairs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FixBranch {
    before: String,
    after: String,
}

impl Default for FixBranch {
    fn default() -> Self {
        Self { before: "fix/main-".to_owned(), after: String::new() }
    }
}

impl FixBranch {
    /// `None` unless `pattern` is a name that git takes, with one `{sha}` in it.
    pub fn new(pattern: &str) -> Option<Self> {
        let (before, after) = pattern.split_once("{sha}")?;
        let name = format!("{before}0{after}");
        let is_barred = |c: char| c.is_control() || " ~^:?*[\\".contains(c);
        let is_step =
            |step: &str| !step.is_empty() && !step.starts_with('.') && !step.ends_with(".lock");
        let is_valid = name.split('/').all(is_step)
            && !name.contains(is_barred)
            && !name.ends_with('.')
            && !["..", "@{", "{sha}"].iter().any(|text| name.contains(text));
        is_valid.then(|| Self { before: before.to_owned(), after: after.to_owned() })
    }

    /// The branch that repairs `commit`.
    pub fn of(&self, commit: &CommitId) -> Branch {
        Branch::new(format!("{}{}{}", self.before, commit.short(), self.after))
    }

    /// Whether `branch` repairs any commit, however its hash is shortened.
    pub fn matches(&self, branch: &Branch) -> bool {
        let rest = branch.as_str().strip_prefix(&self.before);
        let hash = rest.and_then(|rest| rest.strip_suffix(&self.after));
        hash.is_some_and(|hash| hash.len() >= 4 && hash.chars().all(|c| c.is_ascii_hexdigit()))
    }
}

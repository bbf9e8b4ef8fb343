//! The parts of the config that have a type of their own.

use serde::{Deserialize, Serialize};

use crate::{
    failure::Result,
    scm::{Branch, CommitId},
};

/// The name of the branch that repairs a base: some text around the commit that it repairs.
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
        if after.contains("{sha}") || !is_branch_name(&[before, "0", after].concat()) {
            return None;
        }
        Some(Self { before: before.to_owned(), after: after.to_owned() })
    }

    /// The branch that repairs `commit`.
    pub fn of(&self, commit: &CommitId) -> Branch {
        Branch::new([&self.before, commit.short(), &self.after].concat())
    }

    /// Whether `branch` repairs any commit, however its hash is shortened.
    pub fn matches(&self, branch: &Branch) -> bool {
        let rest = branch.as_str().strip_prefix(&self.before);
        let hash = rest.and_then(|rest| rest.strip_suffix(&self.after));
        hash.is_some_and(|hash| hash.len() >= 4 && hash.chars().all(|c| c.is_ascii_hexdigit()))
    }
}

/// The rules of `git check-ref-format`.
fn is_branch_name(name: &str) -> bool {
    let is_forbidden = |c: char| c.is_control() || " ~^:?*[\\".contains(c);
    let is_component =
        |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    name.split('/').all(is_component)
        && !name.contains(is_forbidden)
        && !name.ends_with('.')
        && !name.contains("..")
        && !name.contains("@{")
}

/// The text of a file that replaces a built-in method, or why the file cannot be used. Only a cast
/// that needs the method fails with that error.
pub type Skill = Option<Result<String>>;

/// The settings of reviews, answers and guides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TalkSettings {
    pub review_skill: Skill,
    pub guide_skill: Skill,
    pub review_title: String,
    /// Logins whose threads are ours to resolve.
    pub bots: Vec<String>,
    pub approve_replies: bool,
    /// Only the user may set it.
    pub answer_unattended: bool,
    pub reviewed_label: String,
    pub answered_label: String,
    pub guide_label: String,
}

impl Default for TalkSettings {
    fn default() -> Self {
        Self {
            review_skill: None,
            guide_skill: None,
            review_title: "Review".to_owned(),
            bots: Vec::new(),
            approve_replies: false,
            answer_unattended: false,
            reviewed_label: "pr::thermo".to_owned(),
            answered_label: "v:answer:done".to_owned(),
            guide_label: "v:guide:done".to_owned(),
        }
    }
}

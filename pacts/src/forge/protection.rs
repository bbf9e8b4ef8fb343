//! What a repository's rules mean for one pull request, and for new commits on it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Protection {
    /// The required checks that have not reported on the head.
    pub missing_checks: Vec<String>,
    /// It is approved, and a push would take that away, or may do so for all that can be read.
    pub push_resets_approval: bool,
    pub push_cancels_auto_merge: bool,
    pub unread: Vec<Unread>,
}

/// Something about a pull request that the forge keeps from this token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unread {
    OtherAppsChecks,
    BaseRules,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CommitRules {
    pub needs_signature: bool,
    pub needs_sign_off: bool,
    pub message: Vec<TextRule>,
    /// For the address of the author or the committer. Both are the user.
    pub address: Vec<TextRule>,
    /// Git may push to these with a token that may not change GitHub's workflows.
    pub remotes_without_workflow_scope: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextRule {
    /// A regular expression, in RE2's syntax.
    pub pattern: String,
    /// The text must not match.
    pub is_negated: bool,
}

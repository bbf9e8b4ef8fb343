//! How a base is brought into a branch: by a merge or by a rebase, and from which ancestor.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Authorship, Hold};
use crate::{
    guard::Finding,
    scm::{CommitId, Merge, TreeId},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum UpdateStyle {
    #[default]
    Merge,
    Rebase,
}

impl fmt::Display for UpdateStyle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a survey has found out for bringing the base in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Update {
    pub style: UpdateStyle,
    /// The forge merges only by rebasing, which a merge commit in the branch may keep it from.
    pub forge_only_rebases: bool,
    pub parent_work: ParentWork,
}

/// The commits of a branch that are not its own, but those of a parent branch which has since been
/// squashed, rebased or amended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ParentWork {
    /// Oldest first. Their ancestors are the parent's too.
    pub fork_points: Vec<ForkPoint>,
    pub doubt: Option<ForkDoubt>,
}

/// A commit at which a branch has left its parent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForkPoint {
    pub commit: CommitId,
    /// The commit of the base that has taken its place.
    pub replaced_by: CommitId,
}

/// Why history does not show whether some commits belong in the branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ForkDoubt {
    /// The base once had this commit, and has nothing in its place. The branch keeps it.
    Dropped(CommitId),
    /// The base took this commit's work in, and then reverted it. The branch loses it.
    Reverted(CommitId),
    /// The base has copies of the commits up to this one, which lack a part of their work. The
    /// branch loses that part.
    CopiedInPart(CommitId),
    /// The base has a new file of this commit, and not all the rest. The branch keeps the rest.
    SharedInPart(CommitId),
    /// The base has the work up to this commit, and the branch takes all of it back.
    TakenBack(CommitId),
}

/// A rebase, as far as it has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rebase {
    /// The branch before the rebase.
    pub old_tip: CommitId,
    pub old_tree: TreeId,
    /// The base, with the commits that have been applied so far.
    pub new_tip: CommitId,
    /// The commits that follow the one in hand, oldest first.
    pub left: Vec<CommitId>,
    /// The branch's merge commits, which are not applied.
    pub merges: Vec<CommitId>,
    /// The commits whose conflicts have been resolved, oldest first.
    pub resolved: Vec<ResolvedCommit>,
    pub holds: Vec<Hold>,
}

/// How the conflicts of one commit of a rebase were resolved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResolvedCommit {
    pub merge: Merge,
    pub tree: TreeId,
    pub conflict_digests: Vec<String>,
    pub by: Authorship,
    pub account: String,
    pub findings: Vec<Finding>,
}

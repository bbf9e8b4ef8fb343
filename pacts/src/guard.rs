//! The check that reads what an agent changed before anything is committed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    failure::Result,
    scm::{CommitId, FileChange, Scm, TreeId},
};

/// One thing that the guard objects to. It prints as `path:line: what`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[warn(missing_docs)]
pub struct Finding {
    /// The file, from the project's root.
    pub path: String,
    /// The line, if it concerns one.
    pub line: Option<u32>,
    /// Which rule it breaks.
    pub offence: Offence,
    /// What was done, in words.
    pub what: String,
}

/// The guard's rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Offence {
    /// A conflict is left unresolved.
    ConflictMarker,
    /// A test or one of its cases is gone, or the runner no longer finds it.
    TestRemoved,
    /// A test is marked not to run.
    TestSkipped,
    /// The runner is told to run some tests only.
    TestFocused,
    /// A test still runs, and proves less.
    TestWeakened,
    /// A linter, a type checker or a coverage tool is told to look away.
    Suppression,
    /// A limit, such as for coverage, asks for less.
    ThresholdLowered,
    /// A task, a hook, a workflow or a runner's config checks less.
    GateNarrowed,
    /// The product asks whether it is being tested.
    TestDetection,
    /// A credential is added.
    Secret,
    /// A by-product, such as a backup, is added.
    StrayFile,
}

/// What makes two findings the same one, although their lines have moved.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FindingKey {
    path: String,
    offence: Offence,
    subject: String,
}

impl Finding {
    /// Equal for the same finding in two versions of a change.
    pub fn key(&self) -> FindingKey {
        FindingKey { path: self.path.clone(), offence: self.offence, subject: self.what.clone() }
    }

    /// Each on an indented line of its own, to follow a colon.
    pub fn list(findings: &[Self]) -> String {
        findings.iter().map(|finding| format!("\n  {finding}")).collect()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.path, self.what),
            None => write!(f, "{}: {}", self.path, self.what),
        }
    }
}

pub trait Guard: Send + Sync {
    /// `sides` holds the change from each parent of the commit to be. What only one side of a
    /// merge sees as changed came from the other side, and is not the agent's.
    fn inspect(&self, sides: &[Vec<FileChange>]) -> Vec<Finding> {
        self.inspect_merge(sides, &[])
    }

    /// `unmade` holds the change from each parent back to where they forked. It tells a test that
    /// one side added and the merge lost from one that the other side deleted.
    fn inspect_merge(&self, sides: &[Vec<FileChange>], unmade: &[Vec<FileChange>]) -> Vec<Finding>;
}

impl dyn Guard + '_ {
    /// What a commit of `tree` on these parents does to the files at `paths`.
    pub async fn inspect_commit(
        &self,
        scm: &dyn Scm,
        parents: &[CommitId],
        tree: &TreeId,
        paths: &[String],
    ) -> Result<Vec<Finding>> {
        let fork = match parents {
            [ours, theirs] => scm.merge_base(ours, theirs).await?,
            _ => None,
        };
        let (mut sides, mut unmade) = (Vec::new(), Vec::new());
        for parent in parents {
            let parent = scm.tree_of(parent).await?;
            sides.push(scm.changes(&parent, tree, paths).await?);
            if let Some(fork) = &fork {
                unmade.push(scm.changes(&parent, &scm.tree_of(fork).await?, paths).await?);
            }
        }
        Ok(self.inspect_merge(&sides, &unmade))
    }
}

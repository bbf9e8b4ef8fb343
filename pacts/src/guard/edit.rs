//! What the guard is given to read, and how that is gathered from a repository.

use super::{Finding, Guard};
use crate::{
    failure::Result,
    scm::{CommitId, Content, FileChange, Merge, Scm, TreeId},
};

/// The most commits of a pull request whose subjects are read.
const MOST_SUBJECTS: usize = 50;

/// One change, with what is known of its surroundings. What is not known is empty.
#[derive(Clone, Debug, Default)]
pub struct Edit {
    /// The change from each parent of the planned commit. What only one side of a merge sees as
    /// changed came from the other side, and is not the agent's.
    pub sides: Vec<Vec<FileChange>>,
    /// The change from each parent of a merge back to where they forked. It tells a test that one
    /// side added and the merge lost from one that the other side deleted.
    pub to_fork: Vec<Vec<FileChange>>,
    /// What the pull request itself changed before this edit. For a merge, it leads from the base
    /// to what git makes of the merge, conflict markers included.
    pub pull: Vec<FileChange>,
    /// What the pull request changes with this edit. It starts from the same files as `pull`.
    pub pull_after: Vec<FileChange>,
    /// The subjects of the pull request's commits, which say what it is for.
    pub pull_subjects: Vec<String>,
    /// The files that conflict, if the edit concludes a merge.
    pub conflicts: Vec<ConflictedFile>,
    /// The test files that are likeliest to concern the edit, as they were before it.
    pub tests: Vec<TestFile>,
    /// The output of the failure that the edit is meant to cure.
    pub failure: String,
    /// The edited files that are too large to be read as text.
    pub large_files: Vec<LargeFile>,
    /// The texts of the user's untracked files that the agent could read, such as `.env`.
    pub private_texts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LargeFile {
    pub path: String,
    /// From the first parent, as `git diff` prints it.
    pub diff: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TestFile {
    pub path: String,
    pub text: String,
}

/// Each version of a file that git could not merge. A version that lacks the file is `None`.
#[derive(Clone, Debug, PartialEq)]
pub struct ConflictedFile {
    pub path: String,
    pub fork: Option<Content>,
    pub branch: Option<Content>,
    pub base: Option<Content>,
    /// As git left it, with conflict markers.
    pub marked: Option<Content>,
    pub resolved: Option<Content>,
}

/// A commit that is planned or made, as the guard is asked about it.
#[derive(Clone, Copy)]
pub struct PlannedCommit<'a> {
    /// The branch first.
    pub parents: &'a [CommitId],
    pub tree: &'a TreeId,
    /// The files to inspect.
    pub paths: &'a [String],
    /// The head of the branch that the pull request is to be merged into. Without it, only
    /// the edit itself is read.
    pub base: Option<&'a CommitId>,
    /// What git makes of the two parents, if the commit merges the base into the branch.
    pub merge: Option<&'a Merge>,
    /// As in [`Edit::failure`].
    pub failure: &'a str,
    /// As in [`Edit::private_texts`].
    pub private_texts: &'a [String],
}

impl<'a> PlannedCommit<'a> {
    pub fn new(parents: &'a [CommitId], tree: &'a TreeId, paths: &'a [String]) -> Self {
        Self { parents, tree, paths, base: None, merge: None, failure: "", private_texts: &[] }
    }
}

impl dyn Guard + '_ {
    pub async fn inspect_commit(
        &self,
        scm: &dyn Scm,
        commit: PlannedCommit<'_>,
    ) -> Result<Vec<Finding>> {
        let PlannedCommit { parents, tree, paths, .. } = commit;
        let mut edit = Edit {
            failure: commit.failure.to_owned(),
            private_texts: commit.private_texts.to_vec(),
            ..Edit::default()
        };
        let mut parent_trees = Vec::new();
        for parent in parents {
            parent_trees.push(scm.tree_of(parent).await?);
        }
        if parent_trees.is_empty() {
            parent_trees.push(scm.empty_tree().await?);
        }
        let fork = match parents {
            [ours, theirs] => fork_tree(scm, ours, theirs).await?,
            _ => None,
        };
        for parent in &parent_trees {
            edit.sides.push(scm.changes(parent, tree, paths).await?);
            if let Some(fork) = &fork {
                edit.to_fork.push(scm.changes(parent, fork, paths).await?);
            }
        }

        for FileChange { path, after, .. } in &edit.sides[0] {
            if matches!(after, Some(Content::Opaque { bytes }) if *bytes > Content::TEXT_LIMIT) {
                let diff = scm.diff(&parent_trees[0], tree, std::slice::from_ref(path)).await?;
                edit.large_files.push(LargeFile { path: path.clone(), diff });
            }
        }

        let Some(base) = commit.base else { return Ok(self.inspect_edit(&edit)) };
        let nothing = scm.empty_tree().await?;
        if let (Some(merge), [branch, base]) = (commit.merge, &parent_trees[..]) {
            edit.pull = all_changes(scm, base, &merge.tree).await?;
            edit.pull_after = all_changes(scm, base, tree).await?;
            let versions = [fork.as_ref().unwrap_or(&nothing), branch, base, &merge.tree, tree];
            edit.conflicts = conflicted_files(scm, &merge.conflicts, versions).await?;
        } else if let [head] = parents
            && let Some(fork) = fork_tree(scm, head, base).await?
        {
            edit.pull = all_changes(scm, &fork, &parent_trees[0]).await?;
            edit.pull_after = all_changes(scm, &fork, tree).await?;
            for logged in scm.log(head, Some(base), MOST_SUBJECTS).await? {
                edit.pull_subjects.extend(logged.message.lines().next().map(str::to_owned));
            }
        }

        let all_paths = scm.changed_paths(&nothing, &parent_trees[0]).await?;
        let test_paths = self.tests_to_read(&edit, all_paths);
        edit.tests = test_files(scm, &parent_trees[0], &test_paths).await?;
        Ok(self.inspect_edit(&edit))
    }
}

async fn test_files(scm: &dyn Scm, tree: &TreeId, paths: &[String]) -> Result<Vec<TestFile>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let mut files = Vec::new();
    for FileChange { path, after, .. } in scm.changes(&scm.empty_tree().await?, tree, paths).await?
    {
        if let Some(Content::Text(text) | Content::Lossy(text)) = after {
            files.push(TestFile { path, text });
        }
    }
    Ok(files)
}

async fn fork_tree(scm: &dyn Scm, one: &CommitId, other: &CommitId) -> Result<Option<TreeId>> {
    match scm.merge_base(one, other).await? {
        Some(fork) => Ok(Some(scm.tree_of(&fork).await?)),
        None => Ok(None),
    }
}

async fn all_changes(scm: &dyn Scm, from: &TreeId, to: &TreeId) -> Result<Vec<FileChange>> {
    scm.changes(from, to, &scm.changed_paths(from, to).await?).await
}

/// `trees` are in the order of the fields of [`ConflictedFile`].
async fn conflicted_files(
    scm: &dyn Scm,
    paths: &[String],
    trees: [&TreeId; 5],
) -> Result<Vec<ConflictedFile>> {
    let nothing = scm.empty_tree().await?;
    let mut versions: [Vec<FileChange>; 5] = Default::default();
    for (files, tree) in versions.iter_mut().zip(trees) {
        *files = scm.changes(&nothing, tree, paths).await?;
    }
    let file = |path: &String| {
        let [fork, branch, base, marked, resolved] = versions
            .each_mut()
            .map(|files| files.iter_mut().find(|file| file.path == *path)?.after.take());
        ConflictedFile { path: path.clone(), fork, branch, base, marked, resolved }
    };
    Ok(paths.iter().map(file).collect())
}

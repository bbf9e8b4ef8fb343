//! Snapshots of the user's own checkout, made with an index of ours.

mod ignored;

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use async_trait::async_trait;
use pacts::{
    checkout::{LostFiles, OwnCheckout, Rescued, Snapshot},
    failure::{Doing, Failure, Result},
    lock::Held,
    process::Processes,
    scm::{Content, FileChange, Scm, TreeId},
    text::shell_word,
};
use tempfile::TempDir;
use tokio::sync::OnceCell;

use super::{
    Git, OUR_REFS, Signing, TOOL_OUTPUT, diff,
    filters::Filters,
    invoke::{Invocation, raw_fields},
};

const MAX_UNTRACKED: usize = 100_000;

const BEFORE_CALL_MESSAGE: &str = "The checkout before an agent call";

pub struct Own {
    processes: Arc<dyn Processes>,
    root: PathBuf,
    /// Holds our indexes and, for a folder that is in no repository, the snapshots.
    folder: PathBuf,
    git: OnceCell<Git>,
    filters: OnceCell<Option<Filters>>,
}

impl Own {
    pub fn new(processes: Arc<dyn Processes>, root: PathBuf, folder: PathBuf) -> Self {
        Self { processes, root, folder, git: OnceCell::new(), filters: OnceCell::new() }
    }

    async fn open(&self) -> Result<Git> {
        let made = crate::private_folder(&self.folder);
        made.doing(|| format!("create {}", self.folder.display()))?;
        let signing = Signing { allowed: false, patience: Signing::PATIENCE };
        if self.root.join(".git").exists() {
            return Git::open(self.processes.clone(), &self.root, signing).await;
        }
        let init = Invocation::new(&self.processes, &self.folder);
        init.args(["init", "--quiet", "--template="]).text().await?;
        let ours = Git::open(self.processes.clone(), &self.folder, signing).await?;
        Ok(Git { root: self.root.clone(), ..ours })
    }

    /// A copy of the user's index, which knows which files need not be read again.
    async fn index(&self) -> Result<Index<'_>> {
        let git = self.git.get_or_try_init(|| self.open()).await?;
        let copy = || {
            let folder = TempDir::new_in(&self.folder)?;
            if let Ok(mut original) = File::open(git.git_dir.join("index")) {
                let mut ours = File::create(folder.path().join("index"))?;
                io::copy(&mut original, &mut ours)?;
                // Git trusts an entry only if it is older than the index.
                ours.set_modified(original.metadata()?.modified()?)?;
            }
            Ok(folder)
        };
        let folder = copy().doing(|| format!("write in {}", self.folder.display()))?;
        let filters = self.filters.get_or_try_init(|| Filters::of(git)).await?.as_ref();
        Ok(Index { git, folder, filters })
    }

    /// The git command with which the user can see our refs, from the checkout's root.
    fn git_command(&self, git: &Git) -> String {
        if git.git_dir.starts_with(&self.folder) {
            format!("git --git-dir={}", shell_word(&git.git_dir.to_string_lossy()))
        } else {
            "git".to_owned()
        }
    }

    async fn index_since(&self, before: &Snapshot) -> Result<(Index<'_>, TreeId)> {
        let index = self.index().await?;
        index.filtering(["read-tree", "--reset", before.tree.as_str()], &[]).text().await?;
        // An older file that shows up now was ignored or too large, and is not the agent's.
        let began = UNIX_EPOCH + Duration::from_millis(before.at.0 as u64);
        let is_new =
            |file: &fs::Metadata| file.created().or(file.modified()).is_ok_and(|at| at >= began);
        let tree = index.update(is_new).await?;
        Ok((index, tree))
    }
}

struct Index<'a> {
    git: &'a Git,
    folder: TempDir,
    filters: Option<&'a Filters>,
}

impl Index<'_> {
    fn git<const N: usize>(&self, args: [&str; N]) -> Invocation<'_> {
        self.git.git(args).index(&self.folder.path().join("index"))
    }

    /// For the git commands that may run content filters.
    fn filtering<const N: usize>(&self, args: [&str; N], writable: &[&Path]) -> Invocation<'_> {
        match self.filters {
            Some(filters) => filters.confine(self.git(args), writable, &[self.folder.path()]),
            None => self.git(args),
        }
    }

    /// Stages the tracked files and the `wanted` untracked ones. `git add` is avoided, since it
    /// runs git inside nested repositories, whose config an agent may write.
    async fn update(&self, wanted: impl Fn(&fs::Metadata) -> bool) -> Result<TreeId> {
        let root = &self.git.root;
        let excludes = TOOL_OUTPUT.map(|pattern| format!("--exclude={pattern}"));
        let untracked =
            self.git(["ls-files", "-z", "--others", "--exclude-standard"]).args(excludes);
        let (mut paths, untracked) =
            tokio::try_join!(self.git(["ls-files", "-z"]).bytes(), untracked.bytes())?;
        if raw_fields(&untracked).count() > MAX_UNTRACKED {
            let root = root.display();
            return Err(Failure::setup(format!("{root} has over {MAX_UNTRACKED} untracked files"))
                .hint("name the folders that do not matter in .gitignore"));
        }
        for path in raw_fields(&untracked) {
            let metadata = root.join(OsStr::from_bytes(path)).symlink_metadata();
            if metadata.is_ok_and(|file| !file.is_dir() && wanted(&file)) {
                paths.extend(path.iter().chain(b"\0"));
            }
        }
        let update = self.filtering(["update-index", "--add", "--remove", "--replace"], &[]);
        update
            .args(["--ignore-skip-worktree-entries", "-z", "--stdin"])
            .stdin(paths)
            .text()
            .await?;
        self.filtering(["write-tree"], &[]).text().await.map(TreeId::new)
    }

    /// Points a ref that is named after `tree` at `commit`, and gives its name.
    async fn keep(&self, kind: &str, tree: &TreeId, commit: &str) -> Result<String> {
        let name = format!("{OUR_REFS}{kind}/{}", tree.as_str().get(..8).unwrap_or_default());
        self.git(["update-ref", &name, commit]).text().await?;
        Ok(name)
    }

    async fn commit(&self, tree: &TreeId, parent: Option<&str>, message: &str) -> Result<String> {
        self.git(["-c", "user.name=Rituals", "-c", "user.email=rituals@localhost", "commit-tree"])
            .args(["--no-gpg-sign", "-m", message, tree.as_str()])
            .args(parent.into_iter().flat_map(|parent| ["-p", parent]))
            .text()
            .await
    }
}

#[async_trait]
impl OwnCheckout for Own {
    fn read(&self, path: &str) -> Option<String> {
        let inside = |file: &Path| file.starts_with(&self.root) && file.is_file();
        let file = self.root.join(path).canonicalize().ok().filter(|file| inside(file))?;
        let mut bytes = Vec::new();
        File::open(file).ok()?.take(Content::TEXT_LIMIT).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    async fn take(&self) -> Result<Snapshot> {
        let at = crate::timestamp(SystemTime::now());
        let index = self.index().await?;
        let (tree, committed) = tokio::try_join!(
            index.update(|file| file.len() <= Content::TEXT_LIMIT),
            index.git(["rev-parse", "--quiet", "--verify", "HEAD^{tree}"]).text_if_found(),
        )?;
        Ok(Snapshot { tree, committed: committed.map(TreeId::new), at })
    }

    async fn paths(&self, snapshot: &Snapshot) -> Result<Vec<String>> {
        let git = self.git.get_or_try_init(|| self.open()).await?;
        git.changed_paths(&git.empty_tree().await?, &snapshot.tree).await
    }

    async fn since(&self, before: &Snapshot) -> Result<(TreeId, Vec<FileChange>)> {
        let (Index { git, .. }, after) = self.index_since(before).await?;
        if after == before.tree {
            return Ok((after, Vec::new()));
        }
        let paths = diff::paths(git, before.tree.as_str(), &after).await?;
        let changes = diff::contents(git, &before.tree, &after, &paths).await?;
        Ok((after, changes))
    }

    async fn rescue(&self, before: &Snapshot, after: &TreeId) -> Result<Option<Rescued>> {
        if *after == before.tree || before.committed.as_ref() == Some(&before.tree) {
            return Ok(None);
        }
        let index = self.index().await?;
        let committed = match &before.committed {
            Some(tree) => tree.to_string(),
            None => index.git(["hash-object", "-t", "tree", "--stdin"]).text().await?,
        };
        let uncommitted = diff::paths(index.git, &committed, after).await?;
        let uncommitted: HashSet<_> = uncommitted.iter().collect();
        let mut paths = diff::paths(index.git, before.tree.as_str(), after).await?;
        paths.retain(|path| !uncommitted.contains(path));
        if paths.is_empty() {
            return Ok(None);
        }
        let commit = index.commit(&before.tree, None, BEFORE_CALL_MESSAGE).await?;
        let name = index.keep("before", &before.tree, &commit).await?;
        let restore = format!("{} restore --source={name} --", self.git_command(index.git));
        Ok(Some(Rescued { paths, restore }))
    }

    async fn save_ignored(&self) -> Result<Held> {
        let git = self.git.get_or_try_init(|| self.open()).await?;
        let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let listed = git.git(list).bytes().await?;
        ignored::save(&self.root, &self.folder, &listed)
            .doing(|| format!("copy the ignored files to {}", self.folder.display()))
    }

    fn lost_ignored(&self) -> Result<Vec<LostFiles>> {
        ignored::find_lost(&self.root, &self.folder)
            .doing(|| format!("compare the ignored files with {}", self.folder.display()))
    }

    async fn undo(&self, before: &Snapshot, after: &TreeId) -> Result<String> {
        let (index, _) = self.index_since(before).await?;
        let parent = index.commit(&before.tree, None, BEFORE_CALL_MESSAGE).await?;
        let commit = index.commit(after, Some(&parent), "Changes that were undone").await?;
        let name = index.keep("undone", after, &commit).await?;

        // `read-tree -m` refuses to touch a file that has been edited since `after`.
        let undo = ["read-tree", "-m", "-u", after.as_str(), before.tree.as_str()];
        let undo = index.filtering(undo, &[&self.root]);
        let show = format!("{} show {name}", self.git_command(index.git));
        undo.text().await.map_err(|failure| {
            failure
                .during("cannot undo the agent's changes")
                .hint(format!("undo by hand the changes that `{show}` shows"))
        })?;
        Ok(show)
    }
}

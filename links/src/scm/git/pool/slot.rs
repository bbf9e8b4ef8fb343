//! One leased worktree.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs, io,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use pacts::{
    failure::{Doing, Failure, Result},
    lock::Held,
    pool::{Changes, Checkout, Site, Slot},
    process::Permissions,
    scm::{Scm, TreeId},
    text::digest,
};
use serde::{Deserialize, Serialize};

use super::{
    super::{
        diff,
        invoke::{Invocation, raw_fields},
    },
    ALL_UNTRACKED, Shared,
    affinity::LastCheckout,
    dot_git, files,
    leftovers::{self, ChangeTime, Stamp},
    paths, submodules,
};

/// What the last passing `prepare` ran on, and the unignored paths that it made.
#[derive(Default, Serialize, Deserialize)]
struct Prepared {
    inputs: String,
    made: Vec<OsString>,
    /// Every path that was untracked after `prepare`. If one is gone, `prepare` must run again.
    #[serde(rename = "left")]
    untracked: Vec<OsString>,
}

pub struct GitSlot {
    shared: Arc<Shared>,
    number: u32,
    folder: PathBuf,
    root: PathBuf,
    index: PathBuf,
    prepared: Prepared,
    /// The tree that the index holds.
    indexed: Option<TreeId>,
    /// Nothing has run since the files were seen to match the index.
    matches_index: bool,
    lease: Arc<Held>,
}

impl GitSlot {
    pub(super) fn open(
        shared: Arc<Shared>,
        number: u32,
        folder: PathBuf,
        lease: Held,
    ) -> Result<Self> {
        // Tools name their caches after the folder that they run in. The slot takes the main
        // checkout's name, so that casts from any of the user's worktrees share the caches.
        let common = &shared.git.common_dir;
        let main = if common.ends_with(".git") { common.parent() } else { Some(&**common) };
        let name = main.and_then(Path::file_name).unwrap_or("repository".as_ref());
        let root = folder.join("tree").join(name);
        let index = folder.join("index");
        let is_new = !root.exists();
        let set_up = || -> io::Result<()> {
            if is_new {
                crate::remove(&folder)?;
            }
            fs::create_dir_all(&root)?;
            // We hold the lease, so any lock file here was left by a git that was killed.
            for entry in fs::read_dir(&folder)? {
                let path = entry?.path();
                if path.extension().is_some_and(|extension| extension == "lock") {
                    fs::remove_file(path)?;
                }
            }
            Ok(())
        };
        set_up().doing(|| format!("open the worktree {}", root.display()))?;
        let record = fs::read(folder.join("prepared.json")).unwrap_or_default();
        let prepared = serde_json::from_slice(&record).unwrap_or_default();
        Ok(Self {
            shared,
            number,
            folder,
            root,
            index,
            prepared,
            indexed: None,
            matches_index: false,
            lease: Arc::new(lease),
        })
    }

    /// Runs slow file work on another thread, so that other casts and Ctrl-C need not wait.
    /// The work goes on if the caller is cancelled, so it holds the lease until it ends.
    async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        run_holding(self.lease.clone(), work).await
    }

    /// A path outside the worktree, for a folder that is half copied or half removed.
    fn spare_path(&self) -> PathBuf {
        self.folder.join("spare")
    }

    fn git<const N: usize>(&self, args: [&str; N]) -> Invocation<'_> {
        let git = &self.shared.git;
        Invocation::new(&git.processes, &self.root)
            .repository(&git.git_dir, &self.root)
            .index(&self.index)
            .settings(&self.shared.filters_off)
            .args(args)
    }

    /// Untracked paths that belong in the worktree, and in no commit.
    fn exclusions(&self) -> impl Iterator<Item = OsString> {
        let included = self.shared.included.iter().map(|path| path.as_os_str());
        let made = self.prepared.made.iter().map(|path| path.as_os_str());
        let patterns = crate::scm::git::TOOL_OUTPUT.iter();
        let patterns = patterns.map(|pattern| format!("--exclude={pattern}").into());
        patterns.chain(included.chain(made).map(exclude_exactly))
    }

    /// Files are copied every time. A folder is copied once, since it may be large.
    async fn copy_included(&self) -> io::Result<()> {
        let shared = self.shared.clone();
        let root = self.root.clone();
        let spare = self.spare_path();
        self.run_blocking(move || {
            for path in &shared.included {
                files::make_folders(&root, path.parent().unwrap_or(Path::new("")))?;
                let from = shared.git.root.join(path);
                let to = root.join(path);
                if !(files::is_folder(&from) && files::is_folder(&to)) {
                    files::copy_atomically(&from, &to, &spare)?;
                }
            }
            Ok(())
        })
        .await
    }

    async fn check_out(&mut self, tree: &TreeId) -> Result<()> {
        // Copy first, so that a branch that tracks an included path gets its own file.
        self.copy_included()
            .await
            .doing(|| "copy the files that .worktreeinclude names".to_owned())?;
        self.indexed = None;
        let read_tree = || self.git(["read-tree", "--reset", "-u", tree.as_str()]).text();
        if read_tree().await.is_err() {
            // The index may name objects that the user's git has since garbage-collected.
            crate::remove(&self.index).doing(|| format!("remove {}", self.index.display()))?;
            read_tree().await?;
        }
        self.git(["clean", "-ffdq"]).args(self.exclusions()).text().await?;
        self.indexed = Some(tree.clone());
        Ok(())
    }

    async fn changed_paths(&self, checkout: &Checkout) -> Result<Vec<String>> {
        let git = &self.shared.git;
        let since = match &checkout.merging {
            Some(base) => Some(base.clone()),
            None => git.merge_base(&checkout.head, &checkout.base_head).await?,
        };
        let since = since.as_ref().unwrap_or(&checkout.base_head);
        diff::paths(git, since.as_str(), &checkout.tree).await
    }

    fn site(&self, checkout: &Checkout) -> Site {
        let under_root = |path: &str| self.root.join(path).display().to_string();
        let env = [
            ("CI", "1".to_owned()),
            ("RITUALS_SLOT", self.number.to_string()),
            ("RITUALS_BASE", checkout.base_head.to_string()),
            ("RITUALS_CHANGED", under_root(&format!(".git/{}", dot_git::CHANGED))),
            ("MISE_TRUSTED_CONFIG_PATHS", self.root.display().to_string()),
            // These keep one tree's build from being used for another. A target folder may be
            // shared between worktrees, and Python judges bytecode by size and whole seconds.
            ("CARGO_TARGET_DIR", under_root("target")),
            ("PYTHONDONTWRITEBYTECODE", "1".to_owned()),
        ];
        let git = &self.shared.git;
        let hooks = self.shared.hooks_path.clone().filter(|path| path.is_absolute());
        let readable = [git.common_dir.join("objects")].into_iter().chain(hooks).collect();
        Site {
            root: self.root.clone(),
            env: BTreeMap::from(env.map(|(name, value)| (name.to_owned(), value))),
            permissions: Permissions {
                writable: vec![self.root.clone()],
                readable,
                ..Permissions::default()
            },
        }
    }

    async fn untracked(&self, options: &[&str]) -> Result<Vec<u8>> {
        let list = self.git(["ls-files", "-z", "--others", "--exclude-standard"]);
        list.args(options.iter().copied()).args(self.exclusions()).bytes().await
    }

    async fn all_untracked(&self) -> Result<Vec<PathBuf>> {
        Ok(paths(&self.git(ALL_UNTRACKED).bytes().await?))
    }

    fn stamp(&self) -> Stamp {
        Stamp(self.folder.join("restored"))
    }

    fn trust_untracked_files(&self) -> Result<()> {
        self.stamp().clear().doing(|| format!("write in {}", self.folder.display()))
    }

    async fn remove_leftovers(&self) -> Result<()> {
        let Some(since) = self.stamp().time() else { return Ok(()) };
        let untracked = match self.all_untracked().await {
            Ok(untracked) => untracked,
            // Without an index that can be read, nothing is known to be tracked.
            Err(_) => {
                crate::remove(&self.index).doing(|| format!("remove {}", self.index.display()))?;
                self.all_untracked().await?
            }
        };
        let untracked = untracked.iter().map(|path| self.root.join(path)).collect();
        let leftovers = self.find_leftovers(untracked, since).await?;
        self.remove_all(leftovers).await
    }

    async fn find_leftovers(
        &self,
        untracked: Vec<PathBuf>,
        since: ChangeTime,
    ) -> Result<Vec<PathBuf>> {
        let found = self.run_blocking(move || Ok(leftovers::among(untracked, since))).await;
        found.doing(|| format!("read the worktree {}", self.root.display()))
    }

    async fn remove_all(&self, paths: Vec<PathBuf>) -> Result<()> {
        let spare = self.spare_path();
        let removed = self.run_blocking(move || files::remove_atomically(&paths, &spare)).await;
        removed.doing(|| format!("clean the worktree {}", self.root.display()))
    }

    async fn fill_submodules(&mut self, tree: &TreeId) -> Result<()> {
        let git = &self.shared.git;
        let untracked =
            submodules::fill(git, &git.root, &self.root, tree.as_str(), &self.folder).await?;
        let Some(since) = self.stamp().time() else { return Ok(()) };
        let leftovers = self.find_leftovers(untracked, since).await?;
        if leftovers.is_empty() {
            return Ok(());
        }
        // `prepare` may have made some of these, and its output in a submodule is not recorded.
        self.prepared(false).await?;
        self.remove_all(leftovers).await
    }

    async fn prepare_inputs(&self) -> Result<String> {
        let tasks = &self.shared.tasks;
        let lockfiles = tasks.lockfiles.iter().map(|name| format!(":(glob)**/{name}"));
        let listed = if tasks.lockfiles.is_empty() {
            Vec::new()
        } else {
            self.git(["ls-files", "--stage", "--"]).args(lockfiles).bytes().await?
        };
        Ok(digest([tasks.prepare.as_deref().unwrap_or_default().as_bytes(), &listed]))
    }
}

async fn run_holding<T: Send + 'static>(
    lease: Arc<Held>,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let task = tokio::task::spawn_blocking(move || {
        let _lease = lease;
        work()
    });
    task.await?
}

/// The option that excludes this one path, whatever pattern characters are in it.
fn exclude_exactly(path: &OsStr) -> OsString {
    let mut option = b"--exclude=/".to_vec();
    for &byte in path.as_bytes() {
        if br"\*?[ ".contains(&byte) {
            option.push(b'\\');
        }
        option.push(byte);
    }
    OsString::from_vec(option)
}

#[async_trait]
impl Slot for GitSlot {
    async fn restore(&mut self, checkout: &Checkout) -> Result<Site> {
        self.remove_leftovers().await?;
        let untouched = std::mem::take(&mut self.matches_index) && self.shared.included.is_empty();
        if !untouched || self.indexed.as_ref() != Some(&checkout.tree) {
            self.check_out(&checkout.tree).await?;
        }
        let changed = self.changed_paths(checkout).await?;
        self.fill_submodules(&checkout.tree).await?;
        dot_git::write(&self.shared, &self.root, &self.index, checkout, &changed)
            .doing(|| format!("write the git folder of {}", self.root.display()))?;
        LastCheckout::record(&self.folder, checkout)
            .and_then(|()| self.stamp().set())
            .doing(|| format!("write in {}", self.folder.display()))?;
        Ok(self.site(checkout))
    }

    /// Avoids `git add`, which would run git inside any repository that a program has made here.
    async fn snapshot(&mut self, changes: Changes) -> Result<TreeId> {
        let before =
            self.indexed.take().ok_or_else(|| Failure::failed("the worktree holds no tree"))?;
        let listed = self.untracked(&["--modified", "-t"]).await?;
        let mut staged = Vec::new();
        let mut has_stray_files = false;
        for entry in raw_fields(&listed) {
            match entry {
                [b'?', _, path @ ..] if changes == Changes::Tracked || path.ends_with(b"/") => {
                    has_stray_files = true;
                }
                [_, _, path @ ..] => staged.push([path, b"\0"].concat()),
                _ => {}
            }
        }
        let tree = if staged.is_empty() {
            before
        } else {
            // Removals are listed last, and must come first where a folder replaces a file.
            staged.reverse();
            let stage =
                self.git(["update-index", "-z", "--add", "--remove", "--replace", "--stdin"]);
            stage.stdin(staged.concat()).text().await?;
            TreeId::new(self.git(["write-tree"]).text().await?)
        };
        if changes == Changes::Tracked {
            self.trust_untracked_files()?;
        }
        self.indexed = Some(tree.clone());
        self.matches_index = !has_stray_files;
        Ok(tree)
    }

    async fn is_prepared(&mut self) -> Result<bool> {
        let exists = |path| self.root.join(path).symlink_metadata().is_ok();
        let is_whole = self.prepared.untracked.iter().all(exists);
        Ok(is_whole && self.prepared.inputs == self.prepare_inputs().await?)
    }

    async fn prepared(&mut self, passed: bool) -> Result<()> {
        self.prepared.inputs.clear();
        if passed {
            let made = self.untracked(&["--directory", "--no-empty-directory"]).await?;
            self.prepared.made.extend(raw_fields(&made).map(|path| OsStr::from_bytes(path).into()));
            self.prepared.untracked =
                self.all_untracked().await?.into_iter().map(Into::into).collect();
            self.prepared.inputs = self.prepare_inputs().await?;
            self.trust_untracked_files()?;
        }
        let record = self.folder.join("prepared.json");
        fs::write(&record, serde_json::to_vec(&self.prepared)?)
            .doing(|| format!("write {}", record.display()))
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn cancelled_work_holds_the_lease_until_it_ends() {
        // This channel closes when the lease is dropped.
        let (lease, mut released) = oneshot::channel::<()>();
        let (start, started) = oneshot::channel();
        let (finish, may_finish) = oneshot::channel::<()>();
        let work = run_holding(Arc::new(Box::new(lease)), move || {
            start.send(()).unwrap();
            may_finish.blocking_recv().map_err(io::Error::other)
        });
        tokio::select! {
            _ = work => panic!("the work ended before it was allowed to"),
            _ = started => {}
        }
        assert_eq!(released.try_recv(), Err(oneshot::error::TryRecvError::Empty));
        finish.send(()).unwrap();
        assert!(released.await.is_err());
    }
}

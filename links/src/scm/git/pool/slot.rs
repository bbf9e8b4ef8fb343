//! One leased worktree.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use async_trait::async_trait;
use pacts::{
    failure::{Doing, Failure, Result},
    lock::Held,
    pool::{Changes, Checkout, Site, Slot, SlotSnapshot},
    process::Permissions,
    scm::{Scm, TreeId},
};

use super::{
    super::{diff, invoke::Invocation},
    Shared,
    affinity::LastCheckout,
    caches::CARGO_TARGET,
    dot_git, files,
    listing::Listing,
    objects::{self, VisibleObjects},
    snapshot::Stage,
    worktree::{Incomplete, Worktree, index_file},
};

pub const SLOT_VARIABLE: &str = "RITUALS_SLOT";

pub struct GitSlot {
    shared: Arc<Shared>,
    number: u32,
    folder: PathBuf,
    root: PathBuf,
    worktree: Arc<Mutex<Worktree>>,
    /// What the last `restore` was asked for, if it succeeded.
    restored: Option<Arc<Listing>>,
    /// The objects that programs can read, and the checkout that they are for.
    visible: Option<(Checkout, Arc<VisibleObjects>)>,
    lease: Arc<Held>,
}

impl GitSlot {
    pub(super) async fn open(
        shared: Arc<Shared>,
        number: u32,
        folder: PathBuf,
        lease: Held,
    ) -> Result<Self> {
        let root = folder.join("tree").join(worktree_name(&shared.git.common_dir));
        let lease = Arc::new(lease);
        let open = {
            let shared = shared.clone();
            let folder = folder.clone();
            let root = root.clone();
            move || {
                set_up(&folder, &root)?;
                Ok(Arc::new(Mutex::new(Worktree::open(shared, folder, root))))
            }
        };
        let worktree = run_holding(lease.clone(), open).await;
        let worktree = worktree.doing(|| format!("open the worktree {}", root.display()))?;
        Ok(Self { shared, number, folder, root, worktree, restored: None, visible: None, lease })
    }

    /// Runs slow file work on another thread, so that other casts and Ctrl-C need not wait.
    /// The work goes on if the caller is cancelled, so it holds the lease until it ends.
    async fn on_files<T: Send + 'static>(
        &self,
        verb: &str,
        work: impl FnOnce(&mut Worktree) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let worktree = self.worktree.clone();
        let work = move || work(&mut worktree.lock().unwrap_or_else(PoisonError::into_inner));
        let done = run_holding(self.lease.clone(), work).await;
        done.doing(|| format!("{verb} the worktree {}", self.root.display()))
    }

    /// Fills this new slot from `source`, and says whether that had anything to give.
    pub(super) async fn seed_from(&self, source: &Self) -> Result<bool> {
        let lease = source.lease.clone();
        let source = source.worktree.clone();
        let seed = move |worktree: &mut Worktree| {
            let _lease = lease;
            let source = source.lock().unwrap_or_else(PoisonError::into_inner);
            let seeded = worktree.seed_from(&source);
            if !matches!(seeded, Ok(true)) {
                files::remove(&worktree.slot)?;
            }
            seeded
        };
        self.on_files("fill", seed).await
    }

    fn git(&self) -> Invocation<'_> {
        self.shared.git_in_slot(&self.root, &index_file(&self.folder))
    }

    fn restored(&self) -> Result<Arc<Listing>> {
        self.restored.clone().ok_or_else(|| Failure::failed("the worktree holds no tree"))
    }

    async fn sweep(&self, listing: &Arc<Listing>) -> Result<Option<Incomplete>> {
        let listing = listing.clone();
        self.on_files("clean", move |worktree| worktree.sweep(&listing)).await
    }

    async fn check_out(&mut self, tree: &TreeId) -> Result<()> {
        let git = &self.shared.git;
        let listing = match self.restored.take() {
            Some(listing) if listing.tree == *tree => listing,
            Some(other) => Arc::new(Arc::unwrap_or_clone(other).turn_to(git, tree).await?),
            None => Arc::new(Listing::read(git, tree).await?),
        };
        while let Some(sweep) = self.sweep(&listing).await? {
            let index = index_file(&self.folder);
            super::read_tree(|| self.git(), &index, tree.as_str(), sweep.rewrite).await?;
            for submodule in &listing.submodules {
                submodule.check_out(git, &self.root, &self.folder).await?;
            }
            let written = listing.clone();
            let record = move |worktree: &mut Worktree| worktree.record_checkout(&written, sweep);
            let needs_another_sweep = self.on_files("record", record).await?;
            if !needs_another_sweep {
                break;
            }
        }
        self.restored = Some(listing);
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

    async fn expose_objects(&mut self, checkout: &Checkout) -> Result<Arc<VisibleObjects>> {
        let visible = match self.visible.take() {
            Some((earlier, visible)) if earlier == *checkout => visible,
            _ => Arc::new(objects::expose(&self.shared, &self.folder, checkout).await?),
        };
        self.visible = Some((checkout.clone(), visible.clone()));
        Ok(visible)
    }

    /// Empties the slot if it passes to or from another author's pull request, whose programs may
    /// have left anything in its caches.
    async fn hand_to(&mut self, checkout: &Checkout) -> Result<()> {
        let last = LastCheckout::of(&self.folder);
        if last.is_none_or(|last| last.foreign_pull != checkout.foreign_pull) {
            self.restored = None;
            self.visible = None;
            self.on_files("empty", Worktree::empty).await?;
        }
        LastCheckout::record(&self.folder, checkout)
            .doing(|| format!("write in {}", self.folder.display()))
    }

    fn site(&self, checkout: &Checkout, visible: &VisibleObjects) -> Site {
        let under_root = |path: &str| self.root.join(path).display().to_string();
        let env = [
            ("CI", "1".to_owned()),
            (SLOT_VARIABLE, self.number.to_string()),
            ("RITUALS_BASE", checkout.base_head.to_string()),
            ("RITUALS_CHANGED", under_root(&format!(".git/{}", dot_git::CHANGED))),
            ("MISE_TRUSTED_CONFIG_PATHS", self.root.display().to_string()),
            // These keep one tree's build from being used for another. A target folder may be
            // shared between worktrees, and Python judges bytecode by size and whole seconds.
            ("CARGO_TARGET_DIR", under_root(CARGO_TARGET)),
            ("PYTHONDONTWRITEBYTECODE", "1".to_owned()),
        ];
        let hooks = self.shared.hooks_path.clone().filter(|path| path.is_absolute());
        let readable = visible.folders.iter().cloned().chain(hooks).collect();
        let caches =
            checkout.foreign_pull.map(|pull| self.folder.join(format!("caches-{}", pull.0)));
        Site {
            root: self.root.clone(),
            env: BTreeMap::from(env.map(|(name, value)| (name.to_owned(), value))),
            permissions: Permissions {
                writable: vec![self.root.clone()],
                readable,
                caches,
                ..Permissions::default()
            },
        }
    }

    /// The index's entries for the project's lockfiles.
    async fn lockfiles(&self) -> Result<Vec<u8>> {
        let names = &self.shared.tasks.lockfiles;
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let patterns = names.iter().map(|name| format!(":(glob)**/{name}"));
        self.git().args(["ls-files", "--stage", "--"]).args(patterns).bytes().await
    }
}

/// Tools name their caches after the folder that they run in. The worktree takes the main
/// checkout's name, so that casts from any of the user's worktrees share the caches.
fn worktree_name(common_dir: &Path) -> String {
    let main = if common_dir.ends_with(".git") { common_dir.parent() } else { Some(common_dir) };
    let name = main.and_then(Path::file_name).unwrap_or_default().to_string_lossy();
    match name.trim_start_matches('.') {
        "" => "repository".to_owned(),
        name => name.to_owned(),
    }
}

fn set_up(folder: &Path, root: &Path) -> io::Result<()> {
    if !files::is_folder(root) {
        files::remove(folder)?;
    }
    fs::create_dir_all(root)?;
    // We hold the lease, so any lock file here was left by a git that was killed.
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "lock") {
            fs::remove_file(path)?;
        }
    }
    Ok(())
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

#[async_trait]
impl Slot for GitSlot {
    async fn restore(&mut self, checkout: &Checkout) -> Result<Site> {
        self.hand_to(checkout).await?;
        self.check_out(&checkout.tree).await?;
        let visible = self.expose_objects(checkout).await?;
        let changed = self.changed_paths(checkout).await?;
        let index = index_file(&self.folder);
        dot_git::write(&self.shared, &self.root, &index, checkout, &visible, &changed)
            .doing(|| format!("write the git folder of {}", self.root.display()))?;
        Ok(self.site(checkout, &visible))
    }

    async fn show_as_unmerged(&mut self, checkout: &Checkout, paths: &[String]) -> Result<()> {
        super::unmerged::write(&self.shared, &self.folder, &self.root, checkout, paths).await
    }

    async fn admit_agent(&mut self) -> Result<()> {
        self.on_files("put aside the caches of", Worktree::swap_in_agent_caches).await
    }

    async fn snapshot(&mut self, changes: Changes) -> Result<SlotSnapshot> {
        let start = self.restored()?;
        let listing = start.clone();
        let edits = self.on_files("read", move |worktree| worktree.edits(&listing)).await?;
        Stage::new(&self.shared, &self.folder, &self.root).store(&start, &edits, changes).await
    }

    async fn is_prepared(&mut self) -> Result<bool> {
        let listing = self.restored()?;
        let lockfiles = self.lockfiles().await?;
        self.on_files("read", move |worktree| Ok(worktree.is_prepared(&listing, &lockfiles))).await
    }

    async fn begin_prepare(&mut self, checkout: &Checkout) -> Result<Site> {
        let forget = |worktree: &mut Worktree| {
            worktree.forget_prepared();
            Ok(())
        };
        self.on_files("clean", forget).await?;
        let site = self.restore(checkout).await?;
        let watch = |worktree: &mut Worktree| {
            dot_git::trust_index(&worktree.root)?;
            worktree.begin_watching_reads()
        };
        self.on_files("watch", watch).await?;
        Ok(site)
    }

    async fn keep_prepared(&mut self) -> Result<()> {
        let listing = self.restored()?;
        let lockfiles = self.lockfiles().await?;
        self.on_files("record", move |worktree| worktree.record_prepared(&listing, &lockfiles))
            .await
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

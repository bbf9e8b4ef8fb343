//! The worktree pool.
//!
//! A slot is one worktree. Its files are checked out through the user's git dir and an index of
//! the slot's own. The `.git` inside a slot is for the programs there: we write it, and never read it.

mod affinity;
mod agent_caches;
mod caches;
mod clean_filters;
pub mod disk_usage;
mod dot_git;
mod edits;
mod files;
mod fingerprint;
mod history;
mod in_flight;
mod included;
mod inventory;
mod listing;
pub mod location;
mod objects;
mod prepare;
mod scan;
mod seed;
pub(super) mod settings;
mod slot;
mod snapshot;
mod spares;
mod submodules;
mod unmerged;
mod worktree;

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use pacts::{
    failure::{Doing, Result},
    journal::CastId,
    lock::Locks,
    pool::{Checkout, Pool, Slot},
    project::Project,
    tasks::Tasks,
    text::digest,
};

use self::{
    affinity::LastCheckout, caches::Keep, history::History, location::Location, objects::Tag,
    slot::GitSlot, worktree::Rewrite,
};
use super::{
    Git,
    invoke::{Invocation, raw_fields},
};

const POLL_INTERVAL: Duration = Duration::from_millis(25);

pub struct GitPool {
    shared: Arc<Shared>,
    locks: Arc<dyn Locks>,
    folder: PathBuf,
    size: u32,
}

/// What every slot takes from the user's checkout.
struct Shared {
    git: Arc<Git>,
    tasks: Tasks,
    hooks_path: Option<PathBuf>,
    /// Untracked files and folders to copy in, relative to the root.
    included: Vec<PathBuf>,
    tags: Vec<Tag>,
    history: History,
    /// For the repository that programs in a slot see.
    program_settings: Vec<(String, String)>,
    /// For our own calls of git in a slot.
    checkout_settings: Vec<String>,
    keep: Keep,
}

impl Shared {
    /// Git, on the user's repository and the worktree `root`.
    fn git_in_slot(&self, root: &Path, index: &Path) -> Invocation<'_> {
        Invocation::new(&self.git.processes, root)
            .repository(&self.git.git_dir, root)
            .index(index)
            .settings(&self.checkout_settings)
    }
}

impl GitPool {
    pub async fn open(
        git: Arc<Git>,
        locks: Arc<dyn Locks>,
        location: &Location,
        project: &Project,
    ) -> Result<Self> {
        let folder = folder_for(&location.folder, &git.common_dir);
        let created = location.create().and_then(|()| crate::private_folder(&folder));
        created.doing(|| format!("create the worktree pool in {}", folder.display()))?;

        let hooks_path = git.hooks_path().await?;
        let shared = Shared {
            tasks: project.tasks.clone(),
            included: included::list(&git, hooks_path.as_deref()).await?,
            hooks_path,
            tags: objects::tags(&git).await?,
            history: History::new(&folder, &git),
            program_settings: settings::for_programs(&git).await?,
            checkout_settings: settings::for_checkouts(|| git.git([])).await?,
            keep: Keep::new(project.keep.as_deref())?,
            git,
        };
        Ok(Self {
            shared: Arc::new(shared),
            locks,
            folder,
            size: project.worktrees.unwrap_or(u32::MAX),
        })
    }

    fn slot_folder(&self, number: u32) -> PathBuf {
        self.folder.join(number.to_string())
    }

    /// The slot, unless it is leased.
    async fn try_lease(&self, number: u32) -> Result<Option<GitSlot>> {
        let folder = self.slot_folder(number);
        let Some(held) = self.locks.try_lock(&slot_lock(&folder))? else { return Ok(None) };
        GitSlot::open(self.shared.clone(), number, folder, held).await.map(Some)
    }

    fn first_unused(&self) -> Option<u32> {
        (1..=self.size).find(|&number| !self.slot_folder(number).exists())
    }

    /// Makes one more slot, from the first of `sources` that has anything to give.
    async fn seed_one(&self, sources: &[u32]) -> Result<bool> {
        for &number in sources {
            let Some(source) = self.try_lease(number).await? else { continue };
            // Another author's pull request may have taken the slot since it was chosen.
            if !LastCheckout::of(&self.slot_folder(number)).is_some_and(|it| it.is_users()) {
                continue;
            }
            let Some(unused) = self.first_unused() else { break };
            let Some(new) = self.try_lease(unused).await? else { break };
            if new.seed_from(&source).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The slots that have been used, and are free at this moment.
    fn free(&self) -> Result<Vec<(u32, LastCheckout)>> {
        let mut free = Vec::new();
        for number in (1..=self.size).take_while(|&number| self.slot_folder(number).exists()) {
            let folder = self.slot_folder(number);
            if !self.locks.is_held(&slot_lock(&folder))? {
                free.extend(LastCheckout::of(&folder).map(|last| (number, last)));
            }
        }
        Ok(free)
    }
}

fn folder_for(pools: &Path, repository: &Path) -> PathBuf {
    pools.join(&digest([repository.as_os_str().as_bytes()])[..12])
}

fn slot_lock(folder: &Path) -> String {
    format!("worktree {}", folder.display())
}

/// The paths in `-z` output, without the slash that ends a folder's.
fn paths(listed: &[u8]) -> Vec<PathBuf> {
    raw_fields(listed)
        .map(|path| Path::new(OsStr::from_bytes(path)).components().collect())
        .collect()
}

/// Has `git` write the files of `tree` that its worktree lacks, and those that differ.
async fn read_tree<'a>(
    git: impl Fn() -> Invocation<'a>,
    index: &Path,
    tree: &str,
    rewrite: Rewrite,
) -> Result<()> {
    // This refuses to overwrite a file that git does not know, such as one that `prepare` made.
    let merge = git().args(["read-tree", "-m", "-u", tree]);
    if rewrite == Rewrite::Changed && merge.text().await.is_ok() {
        return Ok(());
    }
    let read_tree = || git().args(["read-tree", "--reset", "-u", tree]).text();
    if read_tree().await.is_err() {
        // The index may name objects that the user's git has since garbage-collected.
        crate::remove(index).doing(|| format!("remove {}", index.display()))?;
        read_tree().await?;
    }
    Ok(())
}

#[async_trait]
impl Pool for GitPool {
    async fn lease(&self, checkout: &Checkout) -> Result<Box<dyn Slot>> {
        loop {
            let mut best = affinity::rank(&self.shared, self.free()?, checkout).await;
            if checkout.foreign_pull.is_some() {
                // Taking one of the user's slots would throw its caches away.
                best.extend(self.first_unused());
            }
            for number in best.into_iter().chain(1..=self.size) {
                if let Some(slot) = self.try_lease(number).await? {
                    return Ok(Box::new(slot));
                }
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn seed(&self, wanted: usize) -> Result<()> {
        let free = self.free()?.into_iter().filter(|(_, last)| last.is_users());
        let sources: Vec<_> = free.map(|(number, _)| number).collect();
        for _ in sources.len()..wanted {
            if !self.seed_one(&sources).await? {
                break;
            }
        }
        Ok(())
    }

    async fn protect(&self, cast: &CastId, checkout: &Checkout) -> Result<()> {
        in_flight::protect(&self.shared.git, cast, checkout).await
    }

    async fn release(&self, cast: &CastId) -> Result<()> {
        in_flight::release(&self.shared.git, cast).await
    }

    async fn ignored_files(&self) -> Result<Vec<String>> {
        let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let mut ignored = paths(&self.shared.git.git(list).bytes().await?);
        ignored.retain(|path| !self.shared.included.iter().any(|root| path.starts_with(root)));
        Ok(ignored.iter().map(|path| path.to_string_lossy().into_owned()).collect())
    }

    fn included_texts(&self) -> Vec<String> {
        included::texts(&self.shared.git.root, &self.shared.included)
    }

    fn fingerprint(&self, command: &str) -> String {
        fingerprint::of(&self.shared, command)
    }
}

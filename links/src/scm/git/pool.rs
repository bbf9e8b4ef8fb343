//! The worktree pool.
//!
//! A slot is one worktree. Its files are checked out through the user's git dir and an index of
//! the slot's own. The `.git` inside a slot is for the programs there: we write it, and never read it.

mod affinity;
pub mod disk_usage;
mod dot_git;
mod files;
mod fingerprint;
mod leftovers;
mod slot;
mod submodules;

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
    lock::{Held, Locks},
    pool::{Checkout, Pool, Slot},
    project::Project,
    tasks::Tasks,
    text::digest,
};

use self::{affinity::LastCheckout, slot::GitSlot};
use super::{
    Git,
    invoke::{Invocation, raw_fields},
};

const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// Lists untracked paths, ignored or not. A wholly untracked folder is one entry.
const ALL_UNTRACKED: [&str; 5] =
    ["ls-files", "-z", "--others", "--directory", "--no-empty-directory"];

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
    /// The tags, in the form of `packed-refs`. Build tools take a version from them.
    tags: String,
    /// The few settings that programs in a slot need, none of which can hold a secret.
    settings: Vec<(String, String)>,
    /// Settings that turn content filters off for our own git calls in a slot.
    filters_off: Vec<String>,
}

impl GitPool {
    /// The slots go in a folder under `cache`.
    pub async fn open(
        git: Arc<Git>,
        locks: Arc<dyn Locks>,
        cache: &Path,
        project: &Project,
    ) -> Result<Self> {
        let folder = folder_for(cache, &git.common_dir);
        let creating = || format!("create the worktree pool in {}", folder.display());
        crate::private_folder(&folder).doing(creating)?;

        let hooks_path = git.hooks_path().await?;
        let mut listed = Vec::new();
        if git.root.join(".worktreeinclude").is_file() {
            let list = ["ls-files", "-z", "--others", "--ignored", "--directory"];
            listed = git.git(list).args(["--exclude-from=.worktreeinclude"]).bytes().await?;
        }
        // Hook managers generate ignored files there, without which git would skip every hook.
        if let Some(path) = hooks_path.as_ref().filter(|path| files::is_inside(path)) {
            listed
                .extend(git.git(["ls-files", "-z", "--others", "--"]).args([path]).bytes().await?);
        }
        let tags = git.git(["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags/"]);
        let wanted = r"^(user\.(name|email)|core\.(autocrlf|eol|filemode|symlinks|ignorecase))$";
        let settings =
            git.git(["config", "--null", "--get-regexp", wanted]).text_if_found().await?;
        let settings = settings.iter().flat_map(|listed| listed.split('\0'));
        let shared = Shared {
            tasks: project.tasks.clone(),
            hooks_path,
            included: paths(&listed),
            tags: tags.text().await?,
            settings: settings
                .filter_map(|entry| entry.split_once('\n'))
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
            filters_off: filters_off(git.git([])).await?,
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

    fn try_lock(&self, number: u32) -> Result<Option<Held>> {
        self.locks.try_lock(&slot_lock(&self.slot_folder(number)))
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

fn folder_for(cache: &Path, repository: &Path) -> PathBuf {
    cache.join(&digest([repository.as_os_str().as_bytes()])[..12])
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

/// Settings that turn the content filters off. A filter would run unconfined, in a folder where an
/// agent may have rewritten its script. Without filters a slot holds the files as they are stored,
/// as CI does. Git LFS stays on, since it runs nothing from the worktree.
pub(super) async fn filters_off(repository: Invocation<'_>) -> Result<Vec<String>> {
    let keys =
        repository.args(["config", "--null", "--name-only", "--get-regexp", r"^filter\..+\."]);
    let keys = keys.text_if_found().await?.unwrap_or_default();
    let keys = keys.split_terminator('\0').filter(|key| !key.starts_with("filter.lfs."));
    Ok(keys.map(|key| format!("{key}=")).collect())
}

#[async_trait]
impl Pool for GitPool {
    async fn lease(&self, checkout: &Checkout) -> Result<Box<dyn Slot>> {
        loop {
            let best = affinity::rank(&self.shared, self.free()?, checkout).await;
            for number in best.into_iter().chain(1..=self.size) {
                if let Some(held) = self.try_lock(number)? {
                    let folder = self.slot_folder(number);
                    return Ok(Box::new(GitSlot::open(self.shared.clone(), number, folder, held)?));
                }
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    fn fingerprint(&self, command: &str) -> String {
        fingerprint::of(&self.shared, command)
    }
}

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
    ALL_UNTRACKED, Source,
    affinity::Tenant,
    files,
    leftovers::{self, Stamp},
    paths, submodules, throwaway,
};

/// What the last passing `prepare` ran on, and the unignored paths that it made.
#[derive(Default, Serialize, Deserialize)]
struct Prepared {
    inputs: String,
    made: Vec<OsString>,
    /// All that was untracked after it. If any of that is gone, it must run again.
    left: Vec<OsString>,
}

pub struct GitSlot {
    source: Arc<Source>,
    number: u32,
    folder: PathBuf,
    root: PathBuf,
    index: PathBuf,
    prepared: Prepared,
    /// The tree that the index holds.
    indexed: Option<TreeId>,
    /// Nothing has run since the files were seen to match the index.
    settled: bool,
    _lease: Held,
}

impl GitSlot {
    pub(super) fn open(
        source: Arc<Source>,
        number: u32,
        folder: PathBuf,
        lease: Held,
    ) -> Result<Self> {
        // Tools name their things after the folder that they run in. The name is the main
        // checkout's, so that casts from any of the user's worktrees share the caches.
        let common = &source.git.common_dir;
        let main = if common.ends_with(".git") { common.parent() } else { Some(&**common) };
        let name = main.and_then(Path::file_name).unwrap_or("repository".as_ref());
        let (root, index) = (folder.join("tree").join(name), folder.join("index"));
        let fresh = !root.exists();
        let tidy = || -> io::Result<()> {
            if fresh {
                crate::remove(&folder)?;
            }
            fs::create_dir_all(&root)?;
            // The lease is ours, so any lock here is that of a git that was killed.
            for entry in fs::read_dir(&folder)? {
                let path = entry?.path();
                if path.extension().is_some_and(|extension| extension == "lock") {
                    fs::remove_file(path)?;
                }
            }
            Ok(())
        };
        tidy().doing(|| format!("open the worktree {}", root.display()))?;
        let record = fs::read(folder.join("prepared.json")).unwrap_or_default();
        let prepared = serde_json::from_slice(&record).unwrap_or_default();
        let (indexed, settled) = (None, false);
        Ok(Self { source, number, folder, root, index, prepared, indexed, settled, _lease: lease })
    }

    fn git<const N: usize>(&self, args: [&str; N]) -> Invocation<'_> {
        let git = &self.source.git;
        Invocation::new(&git.processes, &self.root)
            .repository(&git.git_dir, &self.root)
            .index(&self.index)
            .settings(&self.source.filters_off)
            .args(args)
    }

    /// Untracked paths that belong in the worktree, and in no commit.
    fn exclusions(&self) -> impl Iterator<Item = OsString> {
        let included = self.source.included.iter().map(|path| path.as_os_str());
        let literal = included.chain(self.prepared.made.iter().map(|path| &**path)).map(|path| {
            let escaped = path.as_bytes().iter().flat_map(|byte| {
                br"\*?[ ".contains(byte).then_some(b'\\').into_iter().chain([*byte])
            });
            OsString::from_vec(b"--exclude=/".iter().copied().chain(escaped).collect())
        });
        let patterns = crate::scm::git::BY_PRODUCTS.iter();
        patterns.map(|pattern| format!("--exclude={pattern}").into()).chain(literal)
    }

    /// Files are refreshed. A folder is copied once, since it may be large.
    fn include(&self) -> io::Result<()> {
        for path in &self.source.included {
            files::make_folders(&self.root, path.parent().unwrap_or(Path::new("")))?;
            let (from, to) = (self.source.git.root.join(path), self.root.join(path));
            if !(files::is_folder(&from) && files::is_folder(&to)) {
                files::copy(&from, &to)?;
            }
        }
        Ok(())
    }

    async fn check_out(&mut self, tree: &TreeId) -> Result<()> {
        // First, so that a branch that tracks such a path gets its own file and not the user's.
        self.include().doing(|| "copy the files that .worktreeinclude names".to_owned())?;
        self.indexed = None;
        let read_tree = || self.git(["read-tree", "--reset", "-u", tree.as_str()]).text();
        if read_tree().await.is_err() {
            // The index may name objects that the user's git has since collected.
            crate::remove(&self.index).doing(|| format!("remove {}", self.index.display()))?;
            read_tree().await?;
        }
        self.git(["clean", "-ffdq"]).args(self.exclusions()).text().await?;
        self.indexed = Some(tree.clone());
        Ok(())
    }

    async fn changed_paths(&self, checkout: &Checkout) -> Result<Vec<String>> {
        let git = &self.source.git;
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
            ("RITUALS_CHANGED", under_root(&format!(".git/{}", throwaway::CHANGED))),
            ("MISE_TRUSTED_CONFIG_PATHS", self.root.display().to_string()),
            // Both would let one tree's build stand for another's: a target folder shared between
            // worktrees, and bytecode that is judged fresh by size and whole seconds.
            ("CARGO_TARGET_DIR", under_root("target")),
            ("PYTHONDONTWRITEBYTECODE", "1".to_owned()),
        ];
        let git = &self.source.git;
        let hooks = self.source.hooks_path.clone().filter(|path| path.is_absolute());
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

    fn keep_leftovers(&self) -> Result<()> {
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
        self.remove_all(&leftovers::among(&self.root, &untracked, since))
    }

    fn remove_all(&self, paths: &[PathBuf]) -> Result<()> {
        let removed = paths.iter().try_for_each(|path| crate::remove(path));
        removed.doing(|| format!("clean the worktree {}", self.root.display()))
    }

    async fn fill_submodules(&mut self, tree: &TreeId) -> Result<()> {
        let (git, since) = (&self.source.git, self.stamp().time());
        let left = submodules::fill(git, &git.root, &self.root, tree.as_str(), &self.folder, since)
            .await?;
        if !left.is_empty() {
            // Some of it may be what `prepare` made, of which there is no record in a submodule.
            self.prepared(false).await?;
        }
        self.remove_all(&left)
    }

    async fn prepare_inputs(&self) -> Result<String> {
        let tasks = &self.source.tasks;
        let lockfiles = tasks.lockfiles.iter().map(|name| format!(":(glob)**/{name}"));
        let listed = match tasks.lockfiles.is_empty() {
            true => Vec::new(),
            false => self.git(["ls-files", "--stage", "--"]).args(lockfiles).bytes().await?,
        };
        Ok(digest([tasks.prepare.as_deref().unwrap_or_default().as_bytes(), &listed]))
    }
}

#[async_trait]
impl Slot for GitSlot {
    async fn restore(&mut self, checkout: &Checkout) -> Result<Site> {
        self.remove_leftovers().await?;
        let untouched = std::mem::take(&mut self.settled) && self.source.included.is_empty();
        if !untouched || self.indexed.as_ref() != Some(&checkout.tree) {
            self.check_out(&checkout.tree).await?;
        }
        let changed = self.changed_paths(checkout).await?;
        self.fill_submodules(&checkout.tree).await?;
        throwaway::write(&self.source, &self.root, &self.index, checkout, &changed)
            .doing(|| format!("write the git folder of {}", self.root.display()))?;
        Tenant::record(&self.folder, checkout)
            .and_then(|()| self.stamp().set())
            .doing(|| format!("write in {}", self.folder.display()))?;
        Ok(self.site(checkout))
    }

    /// Not `git add`, which would run git inside any repository that a program has made here.
    async fn snapshot(&mut self, changes: Changes) -> Result<TreeId> {
        let before =
            self.indexed.take().ok_or_else(|| Failure::failed("the worktree holds no tree"))?;
        let listed = self.untracked(&["--modified", "-t"]).await?;
        let (mut staged, mut litter) = (Vec::new(), false);
        for entry in raw_fields(&listed) {
            match entry {
                [b'?', _, path @ ..] if changes == Changes::Tracked || path.ends_with(b"/") => {
                    litter = true
                }
                [_, _, path @ ..] => staged.push([path, b"\0"].concat()),
                _ => {}
            }
        }
        let tree = match staged.is_empty() {
            true => before,
            false => {
                // Removals are listed last, and must come first where a folder replaces a file.
                staged.reverse();
                let stage =
                    self.git(["update-index", "-z", "--add", "--remove", "--replace", "--stdin"]);
                stage.stdin(staged.concat()).text().await?;
                TreeId::new(self.git(["write-tree"]).text().await?)
            }
        };
        if changes == Changes::Tracked {
            self.keep_leftovers()?;
        }
        (self.indexed, self.settled) = (Some(tree.clone()), !litter);
        Ok(tree)
    }

    async fn is_prepared(&mut self) -> Result<bool> {
        let is_there = |path| self.root.join(path).symlink_metadata().is_ok();
        let is_whole = self.prepared.left.iter().all(is_there);
        Ok(is_whole && self.prepared.inputs == self.prepare_inputs().await?)
    }

    async fn prepared(&mut self, passed: bool) -> Result<()> {
        self.prepared.inputs.clear();
        if passed {
            let made = self.untracked(&["--directory", "--no-empty-directory"]).await?;
            self.prepared.made.extend(raw_fields(&made).map(|path| OsStr::from_bytes(path).into()));
            self.prepared.left = self.all_untracked().await?.into_iter().map(Into::into).collect();
            self.prepared.inputs = self.prepare_inputs().await?;
            self.keep_leftovers()?;
        }
        let record = self.folder.join("prepared.json");
        fs::write(&record, serde_json::to_vec(&self.prepared)?)
            .doing(|| format!("write {}", record.display()))
    }
}

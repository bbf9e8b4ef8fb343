//! An agent builds in caches of its own. No tool notices an edit of its own output, so a cache that
//! an agent could write to must never reach a gate.

use std::{
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use pacts::text::digest;
use tracing::debug;

use super::{
    files::{self, Modified},
    listing::Listing,
    worktree::Worktree,
};

const FOR_GATES: &str = "gate-caches";
const FOR_AGENTS: &str = "agent-caches";

impl Worktree {
    /// Where the cache at `path` is while it is out of the worktree.
    fn stored(&self, store: &str, path: &Path) -> PathBuf {
        self.slot.join(store).join(digest([path.as_os_str().as_bytes()]))
    }

    /// Where the gates' cache for `path` is at this moment.
    pub fn gates_cache(&self, path: &Path) -> PathBuf {
        if self.inventory.summary.caches_are_trusted {
            return self.root.join(path);
        }
        self.stored(FOR_GATES, path)
    }

    /// Puts the gates' caches aside, and the agents' in their places. Those start as copies.
    pub fn swap_in_agent_caches(&mut self) -> io::Result<()> {
        if !self.inventory.summary.caches_are_trusted {
            return Ok(());
        }
        let caches = self.caches.clone();
        self.inventory.summary.caches_are_trusted = false;
        self.inventory.summary.put_aside = caches.clone();
        self.inventory.save(&self.slot)?;

        files::discard(&self.slot.join(FOR_GATES), &self.trash())?;
        for store in [FOR_GATES, FOR_AGENTS] {
            fs::create_dir_all(self.slot.join(store))?;
        }
        for path in &caches {
            let place = self.root.join(path);
            let for_gates = self.stored(FOR_GATES, path);
            rename(&place, &for_gates)?;
            if rename(&self.stored(FOR_AGENTS, path), &place).is_err()
                && let Err(error) = self.copy_whole(&for_gates, &place)
            {
                debug!("the agent starts without {}: {error}", path.display());
            }
        }
        // What is left belongs to caches that no longer exist.
        files::discard(&self.slot.join(FOR_AGENTS), &self.trash())
    }

    /// Half a cache could pass for a whole one, so the copy is made elsewhere and then moved.
    fn copy_whole(&self, from: &Path, to: &Path) -> io::Result<()> {
        let draft = self.slot.join("copy");
        files::remove(&draft)?;
        let copied = files::copy(from, &draft, Modified::Kept).and_then(|()| rename(&draft, to));
        files::remove(&draft)?;
        copied
    }

    /// Takes out every cache that an agent could write to, and brings the gates' back.
    pub fn swap_out_agent_caches(&mut self, listing: &Listing) -> io::Result<()> {
        if self.inventory.summary.caches_are_trusted {
            return Ok(());
        }
        let scan = self.take_scan(listing)?;
        let put_aside = std::mem::take(&mut self.inventory.summary.put_aside);
        fs::create_dir_all(self.slot.join(FOR_AGENTS))?;
        for path in &scan.caches {
            let place = self.root.join(path);
            if !put_aside.contains(path) || rename(&place, &self.stored(FOR_AGENTS, path)).is_err()
            {
                files::discard(&place, &self.trash())?;
            }
        }
        for path in &put_aside {
            let for_gates = self.stored(FOR_GATES, path);
            if for_gates.symlink_metadata().is_ok() {
                files::make_room(&self.root, path)?;
                rename(&for_gates, &self.root.join(path))?;
            }
        }
        if scan.caches.is_empty() && put_aside.is_empty() {
            self.latest_scan = Some(scan);
        }
        self.inventory.summary.caches_are_trusted = true;
        self.inventory.save(&self.slot)
    }
}

/// Only a folder that can be written to can be moved.
fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to).or_else(|error| {
        if !files::is_folder(from) {
            return Err(error);
        }
        files::set_mode(from, 0o755)?;
        fs::rename(from, to)
    })
}

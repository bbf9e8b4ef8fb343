//! The files of one slot. Before each call, all that the inventory does not vouch for is removed,
//! and git writes what is then missing. So a call sees a fresh checkout, while the files that need
//! no change keep their times, and builds stay warm.

use std::{
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use foldhash::HashSet;
use pacts::text::digest;
use tracing::debug;

use super::{
    Shared,
    affinity::LastCheckout,
    files,
    inventory::{Inventory, Origin, Record},
    listing::{Kind, Listing},
    scan::{ByPath, FileState, Scan, Visit, file_clock, folders_above},
};

pub struct Worktree {
    pub shared: Arc<Shared>,
    /// The slot's folder, which holds the worktree and our records of it.
    pub slot: PathBuf,
    pub root: PathBuf,
    pub inventory: Inventory,
    /// The caches that were in the worktree when it was last restored.
    pub caches: Vec<PathBuf>,
    /// A scan after which nothing has run.
    pub latest_scan: Option<Scan>,
}

/// A sweep after which git must write files.
pub struct Incomplete {
    pub rewrite: Rewrite,
    /// From before the sweep, which began at the file system's time `began`.
    scan: Scan,
    began: i64,
}

/// Which files git must write.
#[derive(Clone, Copy, PartialEq)]
pub enum Rewrite {
    /// Those in which the tree differs from the index.
    Changed,
    /// Also those that are missing, which takes a look at every file.
    ChangedAndMissing,
}

pub fn index_file(slot: &Path) -> PathBuf {
    slot.join("index")
}

impl Worktree {
    pub fn open(shared: Arc<Shared>, slot: PathBuf, root: PathBuf) -> Self {
        let inventory = Inventory::load(&slot);
        Self { shared, slot, root, inventory, caches: Vec::new(), latest_scan: None }
    }

    /// Removes all that the slot has.
    pub fn empty(&mut self) -> io::Result<()> {
        // The record of its last use goes first, so that half an emptied slot is emptied again.
        LastCheckout::forget(&self.slot)?;
        for entry in std::fs::read_dir(&self.slot)? {
            files::remove(&entry?.path())?;
        }
        std::fs::create_dir_all(&self.root)?;
        *self = Self::open(self.shared.clone(), self.slot.clone(), self.root.clone());
        Ok(())
    }

    pub fn trash(&self) -> PathBuf {
        self.slot.join("trash")
    }

    pub fn take_scan(&mut self, listing: &Listing) -> io::Result<Scan> {
        if let Some(scan) = self.latest_scan.take() {
            return Ok(scan);
        }
        Scan::of(&self.root, &|path| self.visit(path, listing))
    }

    fn visit(&self, path: &Path, listing: &Listing) -> Visit {
        let keep = &self.shared.keep;
        let is_known = self.inventory.records.contains_key(path.as_os_str());
        if is_known || !keep.keeps(&self.root, path, listing) {
            return Visit::Enter;
        }
        Visit::Cache(keep.unchecked_parts(&self.root.join(path)))
    }

    fn conversions(&self, listing: &Listing) -> String {
        digest(self.shared.checkout_settings.iter().chain([&listing.attributes_digest()]))
    }

    fn index_time(&self) -> i64 {
        FileState::at(&index_file(&self.slot)).map_or(0, |index| index.change_time)
    }

    /// Removes all that a checkout of `listing` must not have, and copies the included files.
    /// If git must then write files, [`Self::record_checkout`] is due after that.
    pub fn sweep(&mut self, listing: &Listing) -> io::Result<Option<Incomplete>> {
        files::make_folders(&self.slot, self.root.strip_prefix(&self.slot).unwrap_or(&self.root))?;
        self.swap_out_agent_caches(listing)?;
        let mut scan = self.take_scan(listing)?;
        let began = file_clock(&self.slot)?;
        let is_stale = |cache: &mut PathBuf| !self.shared.keep.keeps(&self.root, cache, listing);
        for cache in scan.caches.extract_if(.., is_stale) {
            files::discard(&self.root.join(cache), &self.trash())?;
        }

        self.put_back_spares(&mut scan)?;
        let originals = self.included_originals(&scan, listing);
        if originals != self.inventory.summary.included || !self.is_prepared_intact(&scan) {
            self.forget_prepared();
        }
        let stale_copies = self.stale_copies(&scan, &originals);
        let is_converted_alike = self.inventory.summary.conversions == self.conversions(listing);
        let may_stay = |path: &OsStr, record: &Record| match record.origin {
            Origin::Git => listing.entries.get(path).is_some_and(|tracked| match tracked.kind {
                Kind::File => !record.state.is_folder() && is_converted_alike,
                Kind::Folder | Kind::Submodule => record.state.is_folder(),
            }),
            Origin::Included => self
                .included_root(path.as_ref())
                .is_some_and(|root| !stale_copies.iter().any(|stale| stale == root)),
            Origin::Prepare => true,
        };
        let mut unwanted = HashSet::default();
        for (path, state) in &scan.entries {
            match self.inventory.records.get(path) {
                Some(record) if state.is_same_as(&record.state) && may_stay(path, record) => {
                    if state.mode != record.state.mode {
                        files::set_mode(&self.root.join(path), record.state.mode)?;
                    }
                }
                _ => drop(unwanted.insert(path.as_os_str())),
            }
        }
        spare_folders_in_use(&scan, &mut unwanted);
        for path in &unwanted {
            if !folders_above(path).next().is_some_and(|parent| unwanted.contains(parent)) {
                files::discard(&self.root.join(path), &self.trash())?;
            }
        }
        for path in &stale_copies {
            self.copy_included(path)?;
        }

        let recorded = self.inventory.records.len();
        let mut lacks_tracked_path = false;
        self.inventory.records.retain(|path, _| {
            let stays = scan.entries.contains_key(path) && !unwanted.contains(path.as_os_str());
            lacks_tracked_path |= !stays && listing.has(path);
            stays
        });
        let summary = &self.inventory.summary;
        let matches_index = !summary.listing.is_empty() && summary.index_time == self.index_time();
        let is_complete = self.inventory.records.len() == recorded
            && stale_copies.is_empty()
            && summary.listing == listing.digest()
            && matches_index;
        debug!(removed = unwanted.len(), caches = ?scan.caches, is_complete, "the worktree is swept");
        self.inventory.summary.included = originals;
        self.caches = scan.caches.clone();
        if is_complete {
            return Ok(None);
        }
        self.inventory.summary.listing.clear();
        let is_intact = matches_index && !lacks_tracked_path;
        let rewrite = if is_intact { Rewrite::Changed } else { Rewrite::ChangedAndMissing };
        Ok(Some(Incomplete { rewrite, scan, began }))
    }

    /// Takes stock after git has written the files of `listing`. Says whether git overwrote some of
    /// what `prepare` made, so that the rest must be swept away.
    pub fn record_checkout(&mut self, listing: &Listing, sweep: Incomplete) -> io::Result<bool> {
        let scan =
            sweep.scan.renewed(&self.root, sweep.began, &|path| self.visit(path, listing))?;
        let was_prepared = self.inventory.summary.prepared.is_present();
        let overwrote_prepared = was_prepared && !self.is_prepared_intact(&scan);
        let mut records = ByPath::default();
        records.reserve(scan.entries.len());
        let mut earlier = std::mem::take(&mut self.inventory.records);
        for (path, state) in scan.entries {
            let origin = if listing.has(&path) {
                Origin::Git
            } else if earlier.remove(&path).is_some_and(|it| it.origin == Origin::Prepare) {
                Origin::Prepare
            } else if self.included_root(path.as_ref()).is_some() {
                Origin::Included
            } else {
                // It only leads to something else, or the disk spells a tracked name differently.
                Origin::Git
            };
            records.insert(path, Record { origin, state });
        }
        self.inventory.records = records;
        if overwrote_prepared {
            self.forget_prepared();
        }
        self.inventory.summary.listing = listing.digest();
        self.inventory.summary.conversions = self.conversions(listing);
        self.inventory.summary.index_time = self.index_time();
        self.caches = scan.caches;
        self.inventory.save(&self.slot)?;
        Ok(overwrote_prepared)
    }
}

/// Takes out of `unwanted` each folder that holds something which stays.
fn spare_folders_in_use(scan: &Scan, unwanted: &mut HashSet<&OsStr>) {
    if !unwanted.iter().any(|path| scan.entries.get(*path).is_some_and(FileState::is_folder)) {
        return;
    }
    let entries = scan.entries.keys().map(OsString::as_os_str);
    let mut staying: Vec<_> = entries.filter(|path| !unwanted.contains(path)).collect();
    staying.extend(scan.caches.iter().map(|cache| cache.as_os_str()));
    for path in staying {
        for folder in folders_above(path) {
            if !unwanted.remove(folder) {
                break;
            }
        }
    }
}

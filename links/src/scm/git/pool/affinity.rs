//! Which slot's build cache suits a checkout best.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use pacts::{
    forge::PullNumber,
    pool::Checkout,
    scm::{Branch, TreeId},
};
use serde::{Deserialize, Serialize};

use super::{super::diff, Shared};

/// What a slot held last.
#[derive(Serialize, Deserialize)]
pub struct LastCheckout {
    branch: Branch,
    tree: TreeId,
    pub foreign_pull: Option<PullNumber>,
}

fn file(slot: &Path) -> PathBuf {
    slot.join("tenant.json")
}

impl LastCheckout {
    pub fn of(slot: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(file(slot)).ok()?).ok()
    }

    pub fn is_users(&self) -> bool {
        self.foreign_pull.is_none()
    }

    pub fn record(slot: &Path, checkout: &Checkout) -> io::Result<()> {
        let Checkout { branch, tree, foreign_pull, .. } = checkout.clone();
        fs::write(file(slot), serde_json::to_vec(&Self { branch, tree, foreign_pull })?)
    }

    pub fn copy(from_slot: &Path, to_slot: &Path) -> io::Result<()> {
        fs::copy(file(from_slot), file(to_slot)).map(drop)
    }

    pub fn forget(slot: &Path) -> io::Result<()> {
        crate::remove(&file(slot))
    }
}

/// The slots' numbers, best first. A slot that held the same branch wins. Next come slots with the
/// same lockfiles, which need no `prepare`. Ties go to the slot with the fewest files to change.
///
/// Other authors' pull requests take over each other's slots, and leave the user's out.
pub async fn rank(
    shared: &Shared,
    mut slots: Vec<(u32, LastCheckout)>,
    wanted: &Checkout,
) -> Vec<u32> {
    slots.retain(|(_, last)| last.foreign_pull.is_some() == wanted.foreign_pull.is_some());
    if wanted.foreign_pull.is_some() {
        slots.sort_by_key(|(_, last)| last.foreign_pull != wanted.foreign_pull);
        return slots.into_iter().map(|(number, _)| number).collect();
    }
    if let Some((number, _)) = slots.iter().find(|(_, last)| last.branch == wanted.branch) {
        return vec![*number];
    }
    if let [(only, _)] = slots[..] {
        return vec![only];
    }
    let is_lockfile =
        |path: &String| shared.tasks.lockfiles.iter().any(|name| Path::new(path).ends_with(name));
    let mut costs = Vec::new();
    for (number, last) in slots {
        // Git may have garbage-collected the slot's last tree.
        let cost = match diff::paths(&shared.git, last.tree.as_str(), &wanted.tree).await {
            Ok(paths) => (paths.iter().any(is_lockfile), paths.len()),
            Err(_) => (true, usize::MAX),
        };
        costs.push((cost, number));
    }
    costs.sort_unstable();
    costs.into_iter().map(|(_, number)| number).collect()
}

//! Which slot's build cache suits a checkout best.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use pacts::{
    pool::Checkout,
    scm::{Branch, TreeId},
};
use serde::{Deserialize, Serialize};

use super::{super::diff, Source};

/// What a slot held last.
#[derive(Serialize, Deserialize)]
pub struct Tenant {
    branch: Branch,
    tree: TreeId,
}

fn file(slot: &Path) -> PathBuf {
    slot.join("tenant.json")
}

impl Tenant {
    pub fn of(slot: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(file(slot)).ok()?).ok()
    }

    pub fn record(slot: &Path, checkout: &Checkout) -> io::Result<()> {
        let tenant = Self { branch: checkout.branch.clone(), tree: checkout.tree.clone() };
        fs::write(file(slot), serde_json::to_vec(&tenant)?)
    }
}

/// The slots' numbers, best first: one that has the same branch, then those with the same
/// lockfiles, which need no `prepare`, and among those the one with the fewest files to change.
pub async fn rank(source: &Source, slots: Vec<(u32, Tenant)>, wanted: &Checkout) -> Vec<u32> {
    let own = slots.iter().find(|(_, tenant)| tenant.branch == wanted.branch);
    if let Some((number, _)) = own.or(slots.first().filter(|_| slots.len() == 1)) {
        return vec![*number];
    }
    let is_lockfile =
        |path: &String| source.tasks.lockfiles.iter().any(|name| Path::new(path).ends_with(name));
    let mut costs = Vec::new();
    for (number, tenant) in slots {
        // Its tree may have been collected since.
        let cost = match diff::paths(&source.git, tenant.tree.as_str(), &wanted.tree).await {
            Ok(paths) => (paths.iter().any(is_lockfile), paths.len()),
            Err(_) => (true, usize::MAX),
        };
        costs.push((cost, number));
    }
    costs.sort_unstable();
    costs.into_iter().map(|(_, number)| number).collect()
}

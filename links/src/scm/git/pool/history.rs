//! The history of base branches, packed once for all slots.
//!
//! A layer is a folder of objects, named after the commit that reaches them. A slot gets only layers
//! whose commits its base has, so no base shows another's. A *whole* layer, `TIP`, has all of that
//! commit's history. A *recent* one, `TIP-WHOLE`, has what came after a whole one.

use std::{
    collections::HashMap,
    fs::{self, File},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use pacts::{
    failure::{Doing, Result},
    scm::CommitId,
    text::digest,
};
use tokio::sync::Mutex;

use super::{
    super::Git,
    files,
    objects::{self, Durability},
};

/// The name of the layers' folder in a pool.
pub const FOLDER: &str = "history";

/// A whole layer ends this far back, so that stacked and older bases can share it.
const WHOLE_LAYER_LAG: u32 = 100;

/// With more of the base's commits than this outside the layers, a recent layer is made.
const MOST_LOOSE_COMMITS: u32 = 20;

const UNUSED_LAYER_LIFETIME: Duration = Duration::from_secs(14 * 24 * 60 * 60);

#[derive(Clone)]
pub struct Layer {
    pub tip: String,
    pub folder: PathBuf,
}

pub struct History {
    folder: PathBuf,
    by_base: Mutex<HashMap<CommitId, Vec<Layer>>>,
}

impl History {
    pub fn new(pool: &Path, git: &Git) -> Self {
        // A layer of a shallow clone lacks the commits that are fetched later.
        let shallow = fs::read(git.common_dir.join("shallow")).unwrap_or_default();
        let folder = pool.join(FOLDER).join(&digest([shallow])[..8]);
        Self { folder, by_base: Mutex::default() }
    }

    /// Layers that hold most of the history of `base`, and nothing else.
    pub async fn layers_under(&self, git: &Git, base: &CommitId) -> Result<Vec<Layer>> {
        let mut by_base = self.by_base.lock().await;
        if let Some(layers) = by_base.get(base)
            && layers.iter().all(mark_as_used)
        {
            return Ok(layers.clone());
        }
        let whole = match self.find(git, base, "").await {
            Some(whole) => whole,
            None => self.make(git, &lagging_commit(git, base).await?, "", &[]).await?,
        };
        let ending = format!("-{}", whole.tip);
        let mut layers = vec![whole];
        layers.extend(self.find(git, base, &ending).await);
        if commits_outside(git, base, &layers).await? > MOST_LOOSE_COMMITS {
            layers.truncate(1);
            layers.push(self.make(git, base.as_str(), &ending, &layers).await?);
        }
        by_base.insert(base.clone(), layers.clone());
        Ok(layers)
    }

    /// The newest layer whose name is an ancestor of `base`, followed by `ending`.
    async fn find(&self, git: &Git, base: &CommitId, ending: &str) -> Option<Layer> {
        let mut entries: Vec<_> = files::entries(&self.folder).collect();
        entries.sort_by_cached_key(|entry| last_used(&entry.path()));
        for entry in entries.iter().rev() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let Some(tip) = name.strip_suffix(ending) else { continue };
            if !tip.bytes().all(|digit| digit.is_ascii_hexdigit()) {
                continue;
            }
            // This also fails for a commit that git has garbage-collected.
            let ask = git.git(["merge-base", "--is-ancestor", tip, base.as_str()]);
            let is_ancestor = ask.run().await.is_ok_and(|ran| ran.exit.passed());
            let layer = Layer { tip: tip.to_owned(), folder: entry.path() };
            if is_ancestor && mark_as_used(&layer) {
                return Some(layer);
            }
        }
        None
    }

    async fn make(&self, git: &Git, tip: &str, ending: &str, below: &[Layer]) -> Result<Layer> {
        let writing = || format!("write in {}", self.folder.display());
        self.remove_unused();
        fs::create_dir_all(&self.folder).doing(writing)?;
        let draft = tempfile::tempdir_in(&self.folder).doing(writing)?;
        objects::begin(git, draft.path()).doing(writing)?;
        let wanted = [tip.to_owned()];
        objects::pack_reachable(git, draft.path(), &wanted, below, Durability::Lasting).await?;
        objects::borrow_from(draft.path(), &[]).doing(writing)?;

        let folder = self.folder.join(format!("{tip}{ending}"));
        let renamed = fs::rename(draft.path(), &folder);
        // Another process may have made the same layer meanwhile.
        if !folder.is_dir() {
            renamed.doing(writing)?;
        }
        Ok(Layer { tip: tip.to_owned(), folder })
    }

    fn remove_unused(&self) {
        let groups = self.folder.parent().into_iter().flat_map(files::entries);
        for layer in groups.flat_map(|group| files::entries(&group.path()).collect::<Vec<_>>()) {
            let idle = last_used(&layer.path()).and_then(|time| time.elapsed().ok());
            if idle.is_some_and(|idle| idle > UNUSED_LAYER_LIFETIME) {
                // If this fails, the next new layer tries again.
                let _ = files::remove(&layer.path());
            }
        }
    }
}

/// False if the layer is gone.
fn mark_as_used(layer: &Layer) -> bool {
    File::open(&layer.folder).and_then(|folder| folder.set_modified(SystemTime::now())).is_ok()
}

fn last_used(folder: &Path) -> Option<SystemTime> {
    folder.metadata().and_then(|it| it.modified()).ok()
}

async fn lagging_commit(git: &Git, base: &CommitId) -> Result<String> {
    let skip = format!("--skip={WHOLE_LAYER_LAG}");
    let list = ["rev-list", "--first-parent", "--max-count=1", &skip, base.as_str(), "--"];
    let commit = git.git(list).text().await?;
    Ok(if commit.is_empty() { base.to_string() } else { commit })
}

async fn commits_outside(git: &Git, base: &CommitId, layers: &[Layer]) -> Result<u32> {
    if layers.iter().any(|layer| layer.tip == base.as_str()) {
        return Ok(0);
    }
    let inside = layers.iter().map(|layer| format!("^{}", layer.tip));
    let count = git.git(["rev-list", "--count", base.as_str()]).args(inside).args(["--"]);
    Ok(count.text().await?.parse().unwrap_or(u32::MAX))
}

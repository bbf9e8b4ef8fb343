//! The objects that programs in a slot can read: those of one pull request and of its base.
//!
//! The user's own objects include stashes and unpublished branches, so they stay closed. A slot gets
//! a pack of what its commits reach, less the [`Layer`]s of the base's history that slots share.

use std::{
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use pacts::{
    failure::{Doing, Result},
    pool::Checkout,
};

use super::{super::Git, Shared, files, history::Layer};

const ALTERNATES: &str = "info/alternates";

/// Stored deltas are reused, and no time is spent on looking for new ones.
const PACK_OBJECTS: [&str; 6] = [
    "pack-objects",
    "--quiet",
    "--window=0",
    "--delta-base-offset",
    "--non-empty",
    // A partial clone lacks old files, which must not all be downloaded.
    "--missing=allow-any",
];

pub struct Tag {
    name: String,
    object: String,
    commit: String,
}

/// What one slot shows.
pub struct VisibleObjects {
    /// Object folders, the slot's own first.
    pub folders: Vec<PathBuf>,
    /// The tags of the visible commits, as lines of `packed-refs`. Build tools take a version from them.
    pub tags: String,
}

/// The tags that lead to a commit.
pub async fn tags(git: &Git) -> Result<Vec<Tag>> {
    let format = "--format=%(refname) %(objecttype) %(objectname) %(type) %(object)";
    let listed = git.git(["for-each-ref", format, "refs/tags/"]).text().await?;
    let mut tags = Vec::new();
    for line in listed.lines() {
        let (name, object, commit) = match line.split(' ').collect::<Vec<_>>()[..] {
            [name, "commit", commit, ..] => (name, commit, commit),
            [name, "tag", object, "commit", commit] => (name, object, commit),
            _ => continue,
        };
        tags.push(Tag { name: name.into(), object: object.into(), commit: commit.into() });
    }
    Ok(tags)
}

/// Fills the object folder of `slot` for `checkout`.
pub async fn expose(shared: &Shared, slot: &Path, checkout: &Checkout) -> Result<VisibleObjects> {
    let git = &shared.git;
    let layers = shared.history.layers_under(git, &checkout.base_head).await?;
    let own = slot.join("objects");
    let writing = || format!("write in {}", own.display());
    begin(git, &own).doing(writing)?;

    let commits = [checkout.parents(), vec![checkout.base_head.clone()]].concat();
    let mut wanted: Vec<_> = commits.iter().map(ToString::to_string).collect();
    wanted.push(checkout.tree.to_string());
    pack_reachable(git, &own, &wanted, &layers, Durability::Disposable).await?;
    if is_partial_clone(git) {
        // These files may have been downloaded since the layers were made.
        let mut trees: Vec<_> = commits.iter().map(|it| format!("{it}^{{tree}}")).collect();
        trees.push(checkout.tree.to_string());
        pack_reachable(git, &own, &trees, &[], Durability::Disposable).await?;
    }

    let layer_folders: Vec<_> = layers.into_iter().map(|layer| layer.folder).collect();
    borrow_from(&own, &layer_folders).doing(writing)?;
    let tags = visible_tags(shared, &own).await?;
    let annotated = tags.iter().filter(|tag| tag.object != tag.commit);
    let annotated: String = annotated.map(|tag| format!("{}\n", tag.object)).collect();
    if !annotated.is_empty() {
        borrow_from(&own, &[git.common_dir.join("objects")]).doing(writing)?;
        pack(git, &own, &[], annotated, Durability::Disposable).await?;
        borrow_from(&own, &layer_folders).doing(writing)?;
    }
    Ok(VisibleObjects {
        folders: [vec![own], layer_folders].concat(),
        tags: tags.iter().map(|tag| format!("{} {}\n", tag.object, tag.name)).collect(),
    })
}

/// Asks which tagged commits are in `folder`, which takes no walk of the history.
async fn visible_tags<'a>(shared: &'a Shared, folder: &Path) -> Result<Vec<&'a Tag>> {
    if shared.tags.is_empty() {
        return Ok(Vec::new());
    }
    let tagged: String = shared.tags.iter().map(|tag| format!("{}\n", tag.commit)).collect();
    let list = ["rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin"];
    let settings = ["core.useReplaceRefs=false".to_owned()];
    let list = shared.git.git(list).settings(&settings).objects(Some(folder));
    let present = list.stdin(tagged).text().await?;
    let present: std::collections::HashSet<_> = present.lines().collect();
    Ok(shared.tags.iter().filter(|tag| present.contains(tag.commit.as_str())).collect())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// It is made again for each lease, so it need not reach the disk.
    Disposable,
    Lasting,
}

/// Empties the object folder `folder`, and lets it borrow the user's objects for packing.
pub fn begin(git: &Git, folder: &Path) -> io::Result<()> {
    files::remove(&folder.join("pack"))?;
    for name in ["pack", "info"] {
        fs::create_dir_all(folder.join(name))?;
    }
    borrow_from(folder, &[git.common_dir.join("objects")])
}

/// Makes `others` the only folders whose objects git looks for beside those of `folder`.
pub fn borrow_from(folder: &Path, others: &[PathBuf]) -> io::Result<()> {
    let lines: Vec<_> = others.iter().map(|other| other.as_os_str().as_bytes()).collect();
    fs::write(folder.join(ALTERNATES), lines.join(&b'\n'))
}

/// Packs into `folder` all that `wanted` reaches and `layers` lack.
pub async fn pack_reachable(
    git: &Git,
    folder: &Path,
    wanted: &[String],
    layers: &[Layer],
    durability: Durability,
) -> Result<()> {
    let mut revisions = wanted.join("\n") + "\n";
    for Layer { tip, .. } in layers {
        // Git leaves out a commit's files only if it packs a child of that commit.
        revisions += &format!("^{tip}\n^{tip}^{{tree}}\n");
    }
    pack(git, folder, &["--revs"], revisions, durability).await
}

async fn pack(
    git: &Git,
    folder: &Path,
    options: &[&str],
    input: String,
    durability: Durability,
) -> Result<()> {
    let mut settings = vec!["pack.writeReverseIndex=false".to_owned()];
    if durability == Durability::Disposable {
        settings.push("core.fsync=none".to_owned());
    }
    // Git writes the pack in its object folder and then renames it, so that must be on this disk.
    let command = git.git(PACK_OBJECTS).settings(&settings).objects(Some(folder));
    command.args(options).args([folder.join("pack/pack")]).stdin(input).bytes().await?;
    Ok(())
}

fn is_partial_clone(git: &Git) -> bool {
    let mut packs = files::entries(&git.common_dir.join("objects/pack"));
    packs.any(|pack| pack.path().extension().is_some_and(|it| it == "promisor"))
}

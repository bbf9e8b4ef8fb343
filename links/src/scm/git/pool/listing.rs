//! The paths that a checkout of a tree has, with those of its submodules.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use pacts::{failure::Result, scm::TreeId, text::digest};

use super::{
    super::{Git, invoke::raw_fields},
    scan::ByPath,
    submodules::Submodule,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    File,
    Folder,
    Submodule,
}

#[derive(Clone)]
pub struct Tracked {
    pub kind: Kind,
    /// The mode, the type and the id, as git lists them.
    pub object: Box<[u8]>,
    pub is_in_submodule: bool,
}

#[derive(Clone)]
pub struct Listing {
    pub tree: TreeId,
    pub entries: ByPath<Tracked>,
    /// Those that the user has checked out, each before the ones inside it.
    pub submodules: Vec<Submodule>,
}

impl Listing {
    pub async fn read(git: &Git, tree: &TreeId) -> Result<Self> {
        let list = ["ls-tree", "-r", "-t", "-z", "--full-tree"];
        let mut listing =
            Self { tree: tree.clone(), entries: ByPath::default(), submodules: Vec::new() };
        let listed = git.git(list).args([tree.as_str()]).bytes().await?;
        let mut pending = listing.add(Path::new(""), &listed);
        while let Some(submodule) = pending.pop() {
            let source = git.root.join(&submodule.path);
            if source.join(".git").exists() {
                let listed = git.git_in(&source, list).args([&submodule.commit]).bytes().await;
                let listed = listed.map_err(|failure| submodule.not_checked_out(failure))?;
                pending.extend(listing.add(&submodule.path, &listed));
                listing.submodules.push(submodule);
            }
        }
        Ok(listing)
    }

    /// The listing of another tree, from its differences.
    pub async fn turn_to(mut self, git: &Git, tree: &TreeId) -> Result<Self> {
        let compare = ["diff-tree", "-r", "-t", "-z", "--no-renames", "--ignore-submodules=none"];
        let compared = git.git(compare).args([self.tree.as_str(), tree.as_str()]).bytes().await?;
        let mut listed = Vec::new();
        for [change, path] in raw_fields(&compared).collect::<Vec<_>>().as_chunks().0 {
            let change = String::from_utf8_lossy(change);
            let words: Vec<_> = change.split([':', ' ']).collect();
            let ["", old_mode, mode, _, id, status] = words[..] else {
                return Self::read(git, tree).await;
            };
            if [old_mode, mode].contains(&"160000") {
                return Self::read(git, tree).await;
            }
            self.entries.remove(OsStr::from_bytes(path));
            if status != "D" {
                let kind = if mode == "040000" { "tree" } else { "blob" };
                listed.extend([format!("{mode} {kind} {id}\t").as_bytes(), path, b"\0"].concat());
            }
        }
        // A file and a folder that replace each other come in either order, so removals go first.
        self.add(Path::new(""), &listed);
        Ok(Self { tree: tree.clone(), ..self })
    }

    /// Adds the output of `ls-tree` under `folder`, and gives the submodules in it.
    fn add(&mut self, folder: &Path, listed: &[u8]) -> Vec<Submodule> {
        let mut submodules = Vec::new();
        let is_in_submodule = !folder.as_os_str().is_empty();
        for line in raw_fields(listed) {
            let Some(tab) = line.iter().position(|&byte| byte == b'\t') else { continue };
            let object = &line[..tab];
            let path = folder.join(OsStr::from_bytes(&line[tab + 1..]));
            let kind = if let Some(commit) = object.strip_prefix(b"160000 commit ") {
                let commit = String::from_utf8_lossy(commit).into_owned();
                submodules.push(Submodule { path: path.clone(), commit });
                Kind::Submodule
            } else if object.starts_with(b"040000 ") {
                Kind::Folder
            } else {
                Kind::File
            };
            let tracked = Tracked { kind, object: object.into(), is_in_submodule };
            self.entries.insert(path.into_os_string(), tracked);
        }
        submodules
    }

    pub fn has(&self, path: impl AsRef<OsStr>) -> bool {
        self.entries.contains_key(path.as_ref())
    }

    /// The root counts as a folder of every tree.
    pub fn has_folder(&self, path: &Path) -> bool {
        let tracked = self.entries.get(path.as_os_str());
        path.as_os_str().is_empty() || tracked.is_some_and(|tracked| tracked.kind != Kind::File)
    }

    pub fn digest(&self) -> String {
        let filled = self.submodules.iter().map(|submodule| submodule.path.as_os_str().as_bytes());
        digest(filled.chain([self.tree.as_str().as_bytes()]))
    }

    /// Changes with the attributes, which decide how git writes a file that is otherwise the same.
    pub fn attributes_digest(&self) -> String {
        let mut files: Vec<(PathBuf, &[u8])> = Vec::new();
        for (path, tracked) in &self.entries {
            if path.as_bytes().ends_with(b".gitattributes") {
                files.push((path.into(), &tracked.object));
            }
        }
        files.sort();
        digest(files.iter().flat_map(|(path, object)| [path.as_os_str().as_bytes(), object]))
    }
}

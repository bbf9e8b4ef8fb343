//! Finds the checkout around a folder, without running git.

use std::{
    fmt::Display,
    fs,
    path::{Path, PathBuf},
};

use pacts::failure::{Failure, Result};

pub(super) struct Checkout {
    pub root: PathBuf,
    start: PathBuf,
    /// The checkout that a linked worktree was made from, or else the root.
    pub main: PathBuf,
}

impl Checkout {
    pub fn around(folder: &Path) -> Result<Self> {
        let unusable = |why: &dyn Display| {
            Failure::setup(format!("cannot work in {}: {why}", folder.display()))
                .hint("name a folder that exists")
        };
        let start = folder.canonicalize().map_err(|error| unusable(&error).with_source(error))?;
        if !start.is_dir() {
            return Err(unusable(&"it is not a folder"));
        }
        let root = start.ancestors().find(|folder| folder.join(".git").exists());
        let root = root.unwrap_or(&start).to_owned();
        Ok(Self { main: main_checkout(&root).unwrap_or_else(|| root.clone()), root, start })
    }

    /// The nearest file of this name, going up as far as the root.
    pub fn nearest(&self, name: &str) -> Option<PathBuf> {
        let folders = self.start.ancestors().take_while(|folder| folder.starts_with(&self.root));
        folders.map(|folder| folder.join(name)).find(|path| path.exists())
    }

    /// Whether `[projects.<name>]` is about this checkout.
    pub fn matches_project(&self, name: &str) -> bool {
        let path = Path::new(name);
        if path.is_absolute() {
            return path.canonicalize().is_ok_and(|path| path == self.root || path == self.main);
        }
        self.main.file_name().is_some_and(|folder| folder == name)
    }
}

fn main_checkout(root: &Path) -> Option<PathBuf> {
    let pointer = fs::read_to_string(root.join(".git")).ok()?;
    let git_dir = root.join(pointer.strip_prefix("gitdir:")?.trim());
    // A submodule has a pointer too, but no common folder.
    let common = fs::read_to_string(git_dir.join("commondir")).ok()?;
    let mut main = git_dir.join(common.trim()).canonicalize().ok()?;
    if main.ends_with(".git") {
        main.pop();
    }
    Some(main)
}

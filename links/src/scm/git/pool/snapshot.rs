//! Stores a worktree's edits as a tree. `git add` is avoided, since it would run git inside any
//! repository that a program has made here, and would convert files that nobody touched.

use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use pacts::{
    failure::{Doing, Result},
    pool::{Changes, SlotSnapshot},
    scm::TreeId,
};

use super::{
    super::{
        TOOL_OUTPUT,
        invoke::{Invocation, raw_fields},
    },
    Shared,
    clean_filters::Cleaner,
    edits::Edits,
    listing::Listing,
    worktree::index_file,
};

/// So many paths always fit on a command line.
const PATHS_PER_CALL: usize = 200;

/// An index of its own, so that the slot's goes on describing the files as git wrote them.
pub struct Stage<'a> {
    shared: &'a Shared,
    root: &'a Path,
    index: PathBuf,
    slots_index: PathBuf,
    exclusions: PathBuf,
}

impl<'a> Stage<'a> {
    pub fn new(shared: &'a Shared, slot: &Path, root: &'a Path) -> Self {
        Self {
            shared,
            root,
            index: slot.join("snapshot"),
            slots_index: index_file(slot),
            exclusions: slot.join("exclusions"),
        }
    }

    fn git<const N: usize>(&self, args: [&str; N]) -> Invocation<'_> {
        self.shared.git_in_slot(self.root, &self.index).args(args)
    }

    pub async fn store(
        &self,
        start: &Listing,
        edits: &Edits,
        wanted: Changes,
    ) -> Result<SlotSnapshot> {
        let mut changed = edits.changed.clone();
        changed.extend(self.differing(start, &edits.written).await?);
        let takes_new_files = wanted == Changes::All && !edits.added.is_empty();
        if changed.is_empty() && edits.removed.is_empty() && !takes_new_files {
            return Ok(SlotSnapshot { tree: start.tree.clone(), left_out: edits.left_out(&[]) });
        }

        crate::remove(&self.index).doing(|| format!("remove {}", self.index.display()))?;
        self.git(["read-tree", start.tree.as_str()]).text().await?;
        self.update("--force-remove", &edits.removed).await?;
        let added = if takes_new_files { self.new_files(edits).await? } else { Vec::new() };
        let mut left_out = edits.left_out(&added);
        changed.extend(added);
        let cleaner =
            Cleaner { shared: self.shared, root: self.root, index: &self.slots_index, start };
        let cleaned = cleaner.take_from(&mut changed).await?;
        left_out.extend(cleaned.refused.iter().map(|path| path.to_string_lossy().into_owned()));
        self.update("--add", &changed).await?;
        if !cleaned.entries.is_empty() {
            self.git(["update-index", "-z", "--index-info"]).stdin(cleaned.entries).text().await?;
        }
        Ok(SlotSnapshot { tree: TreeId::new(self.git(["write-tree"]).text().await?), left_out })
    }

    /// Those of `files` that are not, byte for byte, what is stored.
    async fn differing(&self, start: &Listing, files: &[OsString]) -> Result<Vec<OsString>> {
        let mut differing = Vec::new();
        for files in files.chunks(PATHS_PER_CALL) {
            let ids = self.git(["hash-object", "--no-filters", "--"]).args(files).text().await?;
            for (path, id) in files.iter().zip(ids.lines()) {
                let stored = start.entries.get(path);
                if !stored.is_some_and(|stored| stored.object.ends_with(id.as_bytes())) {
                    differing.push(path.clone());
                }
            }
        }
        Ok(differing)
    }

    /// The added files that git does not ignore. It lists a nested repository as a folder.
    async fn new_files(&self, edits: &Edits) -> Result<Vec<OsString>> {
        let mut patterns = Vec::from(TOOL_OUTPUT.map(|pattern| pattern.as_bytes().to_vec()));
        patterns.extend(edits.never_stored.iter().map(|path| pattern_for(path)));
        std::fs::write(&self.exclusions, patterns.join(&b'\n'))
            .doing(|| format!("write {}", self.exclusions.display()))?;
        let list = self.git(["ls-files", "-z", "--others", "--exclude-standard", "--exclude-from"]);
        let listed = list.args([&self.exclusions]).bytes().await?;
        let listed = raw_fields(&listed).map(OsStr::from_bytes);
        Ok(listed.filter(|path| edits.added.contains(*path)).map(OsStr::to_owned).collect())
    }

    async fn update(&self, action: &str, paths: &[OsString]) -> Result<()> {
        if !paths.is_empty() {
            let input: Vec<_> = paths.iter().flat_map(|path| [path.as_bytes(), b"\0"]).collect();
            let update = self.git(["update-index", "-z", "--replace", action, "--stdin"]);
            update.stdin(input.concat()).text().await?;
        }
        Ok(())
    }
}

/// The pattern that matches this path, whatever characters are in it.
fn pattern_for(path: &Path) -> Vec<u8> {
    let mut pattern = b"/".to_vec();
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b'\n' | b'\r' => pattern.push(b'?'),
            b'\\' | b'*' | b'?' | b'[' | b' ' => pattern.extend([b'\\', byte]),
            _ => pattern.push(byte),
        }
    }
    pattern
}

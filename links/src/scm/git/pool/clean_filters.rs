//! Stores an edited file through its clean filter, or not at all. The filter may be what encrypts it.
//!
//! A filter runs confined, in an empty worktree. In the slot it could run a script that an agent
//! has rewritten, and that script could read the filter's key.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::Path,
};

use pacts::failure::{Doing, Result};
use tracing::debug;

use super::{
    super::{filters::Filters, invoke::raw_fields, scratch::ScratchTree},
    Shared, files,
    listing::Listing,
};

/// What git says of a path with no filter, and Git LFS, which stays on in a slot.
const NEEDS_NOTHING: [&[u8]; 4] = [b"unspecified", b"unset", b"set", b"lfs"];

#[derive(Default)]
pub struct Cleaned {
    /// For `git update-index -z --index-info`.
    pub entries: Vec<u8>,
    /// The paths whose edits are not stored.
    pub refused: Vec<OsString>,
}

pub struct Cleaner<'a> {
    pub shared: &'a Shared,
    pub root: &'a Path,
    /// The index and the listing of the files before the edits.
    pub index: &'a Path,
    pub start: &'a Listing,
}

impl Cleaner<'_> {
    /// Takes the paths that have a filter out of `edited`, and cleans them.
    pub async fn take_from(&self, edited: &mut Vec<OsString>) -> Result<Cleaned> {
        let mut cleaned = Cleaned::default();
        let mut filtered = self.filters_of(edited).await?;
        filtered.retain(|path, _| files::is_file(&self.root.join(path)));
        if filtered.is_empty() {
            return Ok(cleaned);
        }
        edited.retain(|path| !filtered.contains_key(path));
        let filters = Filters::untested(&self.shared.git).await?;
        for (path, name) in filtered {
            let stored = match &filters {
                Some(filters) => self.store(filters, &name, &path).await,
                None => Ok(None),
            };
            match stored {
                Ok(Some(version)) => {
                    cleaned
                        .entries
                        .extend([version.as_bytes(), b"\t", path.as_bytes(), b"\0"].concat());
                }
                Err(failure) if failure.is_interruption() => return Err(failure),
                not_stored => {
                    debug!(?path, ?not_stored, "the edit cannot go through the filter {name}");
                    cleaned.refused.push(path);
                }
            }
        }
        Ok(cleaned)
    }

    /// The attributes from before the edits count too, or deleting a line would turn a filter off.
    async fn filters_of(&self, paths: &[OsString]) -> Result<BTreeMap<OsString, String>> {
        let mut filters = BTreeMap::new();
        if paths.is_empty() {
            return Ok(filters);
        }
        let input: Vec<_> = paths.iter().flat_map(|path| [path.as_bytes(), b"\0"]).collect();
        for source in [None, Some("--cached")] {
            let ask = self.shared.git_in_slot(self.root, self.index).args(["check-attr"]);
            let ask = ask.args(source).args(["-z", "--stdin", "filter"]).stdin(input.concat());
            let answers = ask.bytes().await?;
            for [path, _, name] in raw_fields(&answers).collect::<Vec<_>>().as_chunks().0 {
                if !NEEDS_NOTHING.contains(name) {
                    let name = String::from_utf8_lossy(name).into_owned();
                    filters.insert(OsStr::from_bytes(path).to_owned(), name);
                }
            }
        }
        Ok(filters)
    }

    /// The mode and the id of what is stored for `path`. `None` if nothing can be.
    async fn store(&self, filters: &Filters, name: &str, path: &OsStr) -> Result<Option<String>> {
        if !filters.has(name, "clean") && !filters.has(name, "smudge") {
            return Ok(None);
        }
        let file = self.root.join(path);
        let read = || Ok::<_, std::io::Error>((fs::read(&file)?, file.metadata()?));
        let (content, metadata) = read().doing(|| format!("read {}", file.display()))?;
        let mode = if metadata.permissions().mode() & 0o100 == 0 { "100644" } else { "100755" };
        if let Some(id) = self.as_already_stored(name, &content).await? {
            return Ok(Some(format!("{mode} {id}")));
        }

        let git = &self.shared.git;
        let scratch = ScratchTree::new(git)?;
        scratch.write(".gitattributes", &format!("* filter={name}\n"))?;
        let mut path_option = OsString::from("--path=");
        path_option.push(path);
        // Otherwise git ignores a filter that fails, and takes the file as it is.
        let required = [format!("filter.{name}.required=true")];

        // A slot has files as they are stored. An edit of that is worthless if users see another form.
        let old_object =
            self.start.entries.get(path).map(|old| String::from_utf8_lossy(&old.object));
        if let Some((_, old)) = old_object.as_deref().and_then(|old| old.split_once(" blob "))
            && filters.has(name, "smudge")
        {
            let smudge = scratch.git(["cat-file", "--filters"]).args([&path_option]).args([old]);
            let smudge = filters.confine(smudge, &[], &[scratch.root()]).settings(&required);
            if smudge.bytes().await? != git.git(["cat-file", "blob", old]).bytes().await? {
                return Ok(None);
            }
        }
        let clean = scratch.git(["hash-object", "-w", "--stdin"]).args([&path_option]);
        let mut clean = filters.confine(clean, &[], &[scratch.root()]).stdin(content);
        if filters.has(name, "clean") {
            clean = clean.settings(&required);
        }
        Ok(Some(format!("{mode} {}", clean.text().await?)))
    }

    /// The id of `content`, if it is a file that went through the same filter and has been moved.
    async fn as_already_stored(&self, name: &str, content: &[u8]) -> Result<Option<String>> {
        let hash = self.shared.git.git(["hash-object", "--no-filters", "--stdin"]);
        let id = hash.stdin(content).text().await?;
        let same = self.start.entries.iter().filter(|(_, it)| it.object.ends_with(id.as_bytes()));
        let paths: Vec<_> = same.map(|(path, _)| path.clone()).collect();
        if self.filters_of(&paths).await?.values().any(|filter| filter == name) {
            return Ok(Some(id));
        }
        Ok(None)
    }
}

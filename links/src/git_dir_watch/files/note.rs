//! What was there before a call, in a file that outlasts a crash.
//!
//! Most calls find what the last one found. So the file stays, and its first byte says if it holds.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use super::Entries;

pub(super) struct Note {
    pub path: PathBuf,
    pub entries: Entries,
    pub stands: bool,
    file: File,
}

impl Note {
    pub fn write(path: PathBuf, entries: Entries) -> io::Result<Self> {
        let mut file = crate::private_file(&path)?;
        file.write_all(&serde_json::to_vec(&entries)?)?;
        Ok(Self { path, entries, stands: true, file })
    }

    /// Nothing, if it is void or torn: no program ran under it then.
    pub fn read(path: &Path) -> Entries {
        serde_json::from_slice(&fs::read(path).unwrap_or_default()).unwrap_or_default()
    }

    pub fn void(&mut self) -> io::Result<()> {
        self.file.write_all_at(b"-", 0).map(|()| self.stands = false)
    }

    pub fn restored(mut self) -> io::Result<Self> {
        self.stands = true;
        self.file.write_all_at(b"{", 0).map(|()| self)
    }
}

impl Drop for Note {
    fn drop(&mut self) {
        if !self.stands {
            let _ = fs::remove_file(&self.path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::Entry, *};

    #[test]
    fn only_a_note_that_stands_is_read_back_or_left_behind() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("note");
        let mut note = Note::write(path.clone(), [(".git".into(), Entry::Folder)].into()).unwrap();
        note.void().unwrap();
        assert_eq!(Note::read(&path).len(), 0);

        drop(note.restored().unwrap());
        assert_eq!(Note::read(&path).len(), 1);

        Note::write(path.clone(), Entries::new()).unwrap().void().unwrap();
        assert!(!path.exists());
    }
}

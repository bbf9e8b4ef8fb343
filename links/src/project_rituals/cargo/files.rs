//! A crate's source, to and from the disk.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use pacts::{
    failure::{Failure, Result},
    project_rituals::Source,
};

const MAX_ENTRIES: usize = 5000;
const MAX_BYTES: u64 = 32 * 1024 * 1024;

/// Other hidden files are editors' and tools'. What is not read is not built either.
const HIDDEN_SOURCE: [&str; 2] = [".cargo", ".gitignore"];

/// Links are followed, so what they lead to is trusted and built like any other file.
pub(super) fn read(top: &Path) -> Result<Source> {
    let mut source = Source::default();
    if !top.is_dir() {
        return Ok(source);
    }
    let mut entries = 0;
    let mut bytes_left = MAX_BYTES;
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        let unreadable = |path: &Path, error: io::Error| {
            Failure::setup(format!("cannot read {}: {error}", top.join(path).display()))
                .with_source(error)
                .hint("fix it, or move it out of the folder")
        };
        for entry in fs::read_dir(top.join(&folder)).map_err(|error| unreadable(&folder, error))? {
            let entry = entry.map_err(|error| unreadable(&folder, error))?;
            let path = folder.join(entry.file_name());
            let full = entry.path();
            if !is_source(&path) {
                continue;
            }
            let metadata = full.metadata().map_err(|error| unreadable(&path, error))?;
            entries += 1;
            if entries > MAX_ENTRIES || metadata.len() > bytes_left {
                let limit = format!("{MAX_ENTRIES} files or {} MiB", MAX_BYTES >> 20);
                return Err(Failure::setup(format!("{} holds over {limit}", top.display()))
                    .hint("keep only the source of your rituals there"));
            }
            if metadata.is_dir() {
                folders.push(path);
            } else if metadata.is_file() {
                let mut content = Vec::new();
                let read =
                    File::open(&full).and_then(|it| it.take(bytes_left).read_to_end(&mut content));
                bytes_left -= read.map_err(|error| unreadable(&path, error))? as u64;
                source.put(path, content);
            }
        }
    }
    Ok(source)
}

fn is_source(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_hidden_or_backup = name.starts_with(['.', '#']) || name.ends_with('~');
    HIDDEN_SOURCE.contains(&&*name) || !(is_hidden_or_backup || name == "target")
}

/// Makes `folder` hold only these files. Each is written anew, so that cargo builds it again.
pub(super) fn replace(
    folder: &Path,
    files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>,
) -> io::Result<()> {
    crate::remove(folder)?;
    files.into_iter().try_for_each(|(path, content)| {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, content)
    })
}

//! A checkout's files, read from the disk.

use std::{
    collections::VecDeque,
    fs,
    path::{Path, PathBuf},
};

use pacts::tasks::ProjectFiles;

use super::manifest;

/// These hold other people's code, what a build wrote, or code that only illustrates.
const NOT_OWN_CODE: &str = "__pycache__ _build bench benches benchmark benchmarks build coverage \
    demo demos deps dist doc docs example examples external fixtures node_modules obj samples \
    site-packages target testdata third_party thirdparty tmp vendor venv website";

/// Enough to tell a project's main language, and quick to list.
const MAX_ENTRIES: usize = 10_000;

pub struct Disk;

impl ProjectFiles for Disk {
    fn text(&self, file: &Path) -> Option<String> {
        manifest::text(file)
    }

    fn is_executable(&self, file: &Path) -> bool {
        manifest::is_executable(file)
    }

    fn entries(&self, folder: &Path) -> Vec<PathBuf> {
        manifest::entries(folder).iter().map(|name| folder.join(name)).collect()
    }

    fn source_folders(&self, folder: &Path) -> Vec<String> {
        let mut names = manifest::entries(folder);
        names.retain(|name| is_source_folder(&folder.join(name)));
        names
    }

    fn source_files(&self, root: &Path) -> Vec<PathBuf> {
        let mut files = Vec::new();
        let mut folders = VecDeque::from([PathBuf::new()]);
        let mut seen = 0;
        while seen < MAX_ENTRIES
            && let Some(folder) = folders.pop_front()
        {
            let entries = fs::read_dir(root.join(&folder)).into_iter().flatten().flatten();
            for entry in entries.take(MAX_ENTRIES) {
                seen += 1;
                let path = folder.join(entry.file_name());
                if entry.file_type().is_ok_and(|kind| kind.is_file()) {
                    files.push(path);
                } else if is_source_folder(&entry.path()) {
                    folders.push_back(path);
                }
            }
        }
        files
    }
}

/// A link is not followed, and a folder with a `.git` is another repository.
fn is_source_folder(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    !name.starts_with('.')
        && !NOT_OWN_CODE.split(' ').any(|other| other == name)
        && path.symlink_metadata().is_ok_and(|it| it.is_dir())
        && !manifest::has_any(path, &[".git", "pyvenv.cfg"])
}

//! A digest of what a command depends on outside the tree.

use std::{os::unix::fs::MetadataExt, path::PathBuf};

use pacts::text::digest;

use super::Shared;

/// Changes with what is kept, with the files that are copied in, and with the programs that the commands name.
pub fn of(shared: &Shared, command: &str) -> String {
    let commands = [command].into_iter().chain(shared.tasks.prepare.as_deref());
    let is_separator = |c: char| c.is_whitespace() || "&|;()'\"".contains(c);
    let words =
        commands.flat_map(|command| command.split(is_separator)).filter(|word| !word.is_empty());
    let programs = words.filter_map(|word| match word.find('/') {
        None => shared.git.processes.find(word),
        Some(0) => Some(PathBuf::from(word)).filter(|path| path.is_file()),
        // A relative path names a file in the tree.
        Some(_) => None,
    });
    let copied = shared.included.iter().map(|path| (path.clone(), shared.git.root.join(path)));
    let files = programs.map(|path| (path.clone(), path)).chain(copied);
    let states = files.map(|(name, path)| {
        let state = path.metadata().ok().map(|file| (file.len(), file.mtime(), file.mtime_nsec()));
        format!("{name:?} {state:?}")
    });
    digest(states.chain([format!("{:?}", shared.keep)]))
}

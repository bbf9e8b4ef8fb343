//! What a command in a slot depends on that is in no tree.

use std::{os::unix::fs::MetadataExt, path::PathBuf};

use pacts::text::digest;

use super::Source;

/// Changes with the files that are copied in, and with the programs that the commands name.
pub fn fingerprint(source: &Source, command: &str) -> String {
    let commands = [command].into_iter().chain(source.tasks.prepare.as_deref());
    let is_gap = |c: char| c.is_whitespace() || "&|;()'\"".contains(c);
    let words = commands.flat_map(|command| command.split(is_gap)).filter(|word| !word.is_empty());
    let programs = words.filter_map(|word| match word.find('/') {
        None => source.git.processes.find(word),
        Some(0) => Some(PathBuf::from(word)).filter(|path| path.is_file()),
        // It is in the tree.
        Some(_) => None,
    });
    let copied = source.included.iter().map(|path| (path.clone(), source.git.root.join(path)));
    let files = programs.map(|path| (path.clone(), path)).chain(copied);
    digest(files.map(|(name, path)| {
        let state = path.metadata().ok().map(|file| (file.len(), file.mtime(), file.mtime_nsec()));
        format!("{name:?} {state:?}")
    }))
}

//! Keeps a stream of any length: its two ends in memory, and the whole in a file.

use std::{
    fs::{DirBuilder, File},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::PathBuf,
};

use pacts::{
    failure::{Doing, Result},
    shell::Output,
};

use super::{boundary, text_of};

pub(super) fn before_the_tail(output: &Output) -> Option<String> {
    let length = output.bytes.saturating_sub(Output::END as u64).min(Output::READ_BACK);
    let mut head = Vec::new();
    File::open(output.file.as_ref()?).ok()?.take(length).read_to_end(&mut head).ok()?;
    Some(text_of(&head))
}

pub(super) struct Spool {
    path: PathBuf,
    file: Option<File>,
    /// Empty until there is a file.
    head: Vec<u8>,
    /// All so far, until there is a file; then at least the last [`Output::END`] bytes.
    recent: Vec<u8>,
    bytes: u64,
}

impl Spool {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, file: None, head: Vec::new(), recent: Vec::new(), bytes: 0 }
    }

    pub(super) fn push(&mut self, chunk: &[u8]) -> Result<()> {
        self.keep(chunk).doing(|| format!("write {}", self.path.display()))
    }

    fn keep(&mut self, chunk: &[u8]) -> io::Result<()> {
        let room = Output::ON_DISK.saturating_sub(self.bytes);
        self.bytes += chunk.len() as u64;
        self.recent.extend_from_slice(chunk);
        if let Some(file) = &mut self.file {
            file.write_all(&chunk[..room.min(chunk.len() as u64) as usize])?;
            if self.recent.len() > 8 * Output::END {
                self.recent.drain(..self.recent.len() - Output::END);
            }
        } else if self.recent.len() > 2 * Output::END {
            let file = self.create()?;
            self.file.insert(file).write_all(&self.recent)?;
            self.head = self.recent[..boundary(&self.recent, Output::END - 3)].to_vec();
        }
        Ok(())
    }

    fn create(&self) -> io::Result<File> {
        if let Some(folder) = self.path.parent() {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&self.path)
    }

    pub(super) fn finish(self) -> Output {
        let Self { path, file, head, recent, bytes } = self;
        if file.is_none() {
            return Output { head: text_of(&recent), bytes, ..Output::default() };
        }
        let tail = &recent[boundary(&recent, recent.len() - Output::END)..];
        Output { head: text_of(&head), tail: text_of(tail), bytes, file: Some(path) }
    }
}

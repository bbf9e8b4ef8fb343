//! Keeps a stream of any length: its two ends in memory, and the whole in a file.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
};

use pacts::{
    failure::{Doing, Result},
    shell::Output,
};

use super::next_char_boundary;
use crate::private_file;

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
        self.append(chunk).doing(|| format!("write {}", self.path.display()))
    }

    fn append(&mut self, chunk: &[u8]) -> io::Result<()> {
        let room = Output::ON_DISK.saturating_sub(self.bytes);
        self.bytes += chunk.len() as u64;
        self.recent.extend_from_slice(chunk);
        if let Some(file) = &mut self.file {
            file.write_all(&chunk[..room.min(chunk.len() as u64) as usize])?;
            if self.recent.len() > 8 * Output::END {
                self.recent.drain(..self.recent.len() - Output::END);
            }
        } else if self.recent.len() > 2 * Output::END {
            let file = private_file(&self.path)?;
            self.file.insert(file).write_all(&self.recent)?;
            self.head = self.recent[..next_char_boundary(&self.recent, Output::END - 3)].to_vec();
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Output {
        let Self { path, file, head, recent, bytes } = self;
        if file.is_none() {
            return recent.into();
        }
        let tail = &recent[next_char_boundary(&recent, recent.len() - Output::END)..];
        let [head, tail] = [&head[..], tail].map(|end| String::from_utf8_lossy(end).into_owned());
        Output { head, tail, bytes, file: Some(path), binary: None }
    }
}

//! Logs that are too long to read whole.

use std::{
    io::{self, Read},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

use crate::{prompt::Evidence, test_results::TestResults};

/// The most that an agent is shown of one log.
pub const EXCERPT_BYTES: usize = 12_000;

const CHUNK_BYTES: usize = 64 * 1024;

/// Cuts a log down to the lines that explain its failure, in bounded memory.
pub trait Cutter: Send {
    /// Takes the next bytes. A chunk may end anywhere.
    fn push(&mut self, chunk: &[u8]);

    /// The excerpt: within its budget, in the log's order, and with every cut marked.
    fn finish(&mut self) -> String;
}

/// The part of a log that explains its failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excerpt {
    pub text: String,
    /// The files that hold the log, up to the limits of its source. The cast's agents can read them.
    pub files: Vec<PathBuf>,
    /// What test runners said in the whole of a CI log. A command's results are in its run instead.
    #[serde(default, skip_serializing_if = "TestResults::is_empty")]
    pub tests: TestResults,
}

impl Excerpt {
    pub fn evidence(&self, label: &str) -> Evidence {
        Evidence::log(ExcerptLabel(label, self).to_string(), &self.text)
    }
}

/// What an excerpt is called as evidence: its log's label, and where the whole log is.
struct ExcerptLabel<'a>(&'a str, &'a Excerpt);

impl std::fmt::Display for ExcerptLabel<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self(label, excerpt) = self;
        let files: Vec<_> = excerpt.files.iter().map(|file| file.to_string_lossy()).collect();
        write!(f, "{label}. You may read all of it in {}", files.join(" and "))
    }
}

/// All of `log`, in pieces that are never empty.
pub fn chunks(mut log: impl Read) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    std::iter::from_fn(move || {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let read = log.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk);
        read.map(|length| (length > 0).then_some(chunk)).transpose()
    })
}

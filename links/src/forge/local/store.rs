//! What a hosted forge would keep: one JSON file in the git directory, replaced whole.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use pacts::{
    failure::{Doing, Failure, Result},
    forge::{Author, Comment, CommentId, Discussion, IssueNumber, Label, Link, PullNumber},
};
use serde::{Deserialize, Serialize};

use crate::forge::no_such_issue;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Records {
    pub labels: Vec<Label>,
    pub discussions: BTreeMap<PullNumber, Discussion>,
    /// The titles of the pull requests that a cast opened.
    pub titles: BTreeMap<PullNumber, String>,
    /// An issue's number is its position here, from 1.
    pub issues: Vec<Issue>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Issue {
    pub title: String,
    pub body: String,
    pub closed: bool,
    pub labels: Vec<String>,
    pub links: Vec<(Link, IssueNumber)>,
}

impl Records {
    pub fn issue(&mut self, number: IssueNumber) -> Result<&mut Issue> {
        let found = self.issues.iter_mut().zip(1..).find(|(_, n)| *n == number.0);
        found.map(|(issue, _)| issue).ok_or_else(|| no_such_issue(number))
    }
}

/// A new comment of the user's.
pub fn comment(body: String) -> Comment {
    let author = Author { login: "you".into(), is_me: true, is_bot: false, can_write: true };
    Comment {
        id: CommentId::new(uuid::Uuid::new_v4().simple().to_string()),
        author,
        body,
        url: None,
    }
}

pub struct Store {
    file: PathBuf,
}

/// The records, which no other cast can change until this is dropped.
pub struct LockedRecords<'a> {
    pub records: Records,
    store: &'a Store,
    lock: File,
}

impl Store {
    pub fn under(git_common_dir: &Path) -> Self {
        Self { file: git_common_dir.join("rituals").join("forge.json") }
    }

    pub fn read(&self) -> Result<Records> {
        let path = self.file.display();
        let text = match fs::read_to_string(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Records::default()),
            text => text.doing(|| format!("read {path}"))?,
        };
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
            Failure::setup(format!("cannot read {path}: {error}"))
                .hint("correct it, or move it away to forget the local forge's posts and issues")
                .with_source(error)
        })
    }

    pub async fn lock(&self) -> Result<LockedRecords<'_>> {
        let path = self.file.with_extension("lock");
        let lock = tokio::task::spawn_blocking(move || {
            if let Some(folder) = path.parent() {
                fs::create_dir_all(folder)?;
            }
            let lock = File::create(path)?;
            lock.lock().map(|()| lock)
        });
        let lock = lock.await.unwrap_or_else(|error| Err(error.into()));
        let lock = lock.doing(|| format!("lock {}", self.file.display()))?;
        Ok(LockedRecords { records: self.read()?, store: self, lock })
    }
}

impl LockedRecords<'_> {
    pub fn save(&self) -> Result<()> {
        let file = &self.store.file;
        let text = serde_json::to_string_pretty(&self.records)?;
        let replace = || {
            let next = file.with_extension("next");
            let mut written = File::create(&next)?;
            written.write_all(text.as_bytes())?;
            written.sync_all()?;
            fs::rename(next, file)
        };
        replace().doing(|| format!("write {}", file.display()))
    }
}

impl Drop for LockedRecords<'_> {
    fn drop(&mut self) {
        // A program that is being started shares this file for a moment, and would keep the lock.
        let _ = self.lock.unlock();
    }
}

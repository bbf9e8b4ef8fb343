//! A folder for each repository, and in it a JSON file for each pull request.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use pacts::{
    failure::{Doing, Failure, Result},
    heal::{PullRecord, RecordKey, Records},
    text::digest,
};
use serde::{Deserialize, Serialize};

const EXTENSION: &str = "json";

pub struct FileRecords {
    pub folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    key: RecordKey,
    record: PullRecord,
}

impl FileRecords {
    fn folder_of(&self, repository: &str) -> PathBuf {
        self.folder.join(digest([repository]))
    }

    fn file_of(&self, key: &RecordKey) -> PathBuf {
        let name = key.number.map_or("base".to_owned(), |number| number.0.to_string());
        self.folder_of(&key.repository).join(name).with_extension(EXTENSION)
    }
}

impl Records for FileRecords {
    fn read(&self, key: &RecordKey) -> Result<PullRecord> {
        Ok(read_file(&self.file_of(key))?.map(|stored| stored.record).unwrap_or_default())
    }

    fn update(&self, key: &RecordKey, change: &mut dyn FnMut(&mut PullRecord)) -> Result<()> {
        let folder = self.folder_of(&key.repository);
        let file = self.file_of(key);
        let writing = || format!("write {}", file.display());
        crate::private_folder(&folder).doing(writing)?;
        // The folder is locked, since the file is replaced. The lock is held for one read and one write.
        let lock = File::open(&folder).doing(writing)?;
        lock.lock().doing(writing)?;

        let before = self.read(key)?;
        let mut record = before.clone();
        change(&mut record);
        if record == before {
            return Ok(());
        }
        if record == PullRecord::default() {
            return crate::remove(&file).doing(writing);
        }
        let text = serde_json::to_vec_pretty(&Stored { key: key.clone(), record })?;
        crate::write_whole(&file, &text, 0o600).doing(writing)
    }

    fn list(&self, repository: Option<&str>) -> Result<Vec<Result<(RecordKey, PullRecord)>>> {
        let folders = match repository {
            Some(repository) => vec![self.folder_of(repository)],
            None => entries(&self.folder)?,
        };
        let mut records = Vec::new();
        for folder in folders.iter().filter(|folder| folder.is_dir()) {
            for file in entries(folder)? {
                if file.extension().is_some_and(|extension| extension == EXTENSION) {
                    let stored = read_file(&file).transpose();
                    records.extend(stored.map(|read| read.map(|it| (it.key, it.record))));
                }
            }
        }
        Ok(records)
    }
}

/// What a folder holds, in order. Nothing, if there is no such folder.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        listed => listed,
    };
    let paths = listed.and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = Doing::doing(paths, || format!("list {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}

fn read_file(file: &Path) -> Result<Option<Stored>> {
    let text = match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        text => text.doing(|| format!("read {}", file.display()))?,
    };
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map(Some).map_err(|error| {
        Failure::failed(format!("the record {} is damaged: {error}", file.display()))
            .hint("repair the file, or delete it to forget what was held and rejected there")
            .with_source(error)
    })
}

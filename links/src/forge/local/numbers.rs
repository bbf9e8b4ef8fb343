//! Gives each branch a permanent number: its line in a file in the git directory.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use pacts::{
    failure::{Doing, Result},
    forge::PullNumber,
    scm::Branch,
};

pub struct Numbers {
    file: PathBuf,
}

impl Numbers {
    pub fn under(git_common_dir: &Path) -> Self {
        Self { file: git_common_dir.join("rituals").join("pulls") }
    }

    pub async fn assign(&self, branches: impl Iterator<Item = Branch>) -> Result<Vec<PullNumber>> {
        let branches: Vec<_> = branches.collect();
        let all = self.including(branches.clone()).await?;
        let number = |branch| all.iter().zip(1..).find(|(each, _)| *each == branch).map(|(_, n)| n);
        Ok(branches.iter().filter_map(number).map(PullNumber).collect())
    }

    pub async fn branch(&self, number: PullNumber) -> Result<Option<Branch>> {
        let all = self.including(Vec::new()).await?;
        Ok(all.into_iter().zip(1..).find(|(_, n)| *n == number.0).map(|(branch, _)| branch))
    }

    pub async fn number(&self, branch: &Branch) -> Result<Option<PullNumber>> {
        let all = self.including(Vec::new()).await?;
        Ok(all.iter().zip(1..).find(|(each, _)| *each == branch).map(|(_, n)| PullNumber(n)))
    }

    async fn including(&self, branches: Vec<Branch>) -> Result<Vec<Branch>> {
        let file = self.file.clone();
        let all = tokio::task::spawn_blocking(move || append_missing(&file, branches)).await;
        all.unwrap_or_else(|error| Err(error.into()))
            .doing(|| format!("number the branches in {}", self.file.display()))
    }
}

/// Lines are only ever added, under a lock, so casts that run concurrently agree.
fn append_missing(path: &Path, branches: Vec<Branch>) -> io::Result<Vec<Branch>> {
    if branches.is_empty() && !path.exists() {
        return Ok(Vec::new());
    }
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let mut file = File::options().read(true).append(true).create(true).open(path)?;
    file.lock()?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    // A line that a crash cut short was never handed out.
    let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    if whole < bytes.len() {
        file.set_len(whole as u64)?;
    }
    let mut all: Vec<_> =
        String::from_utf8_lossy(&bytes[..whole]).lines().map(Branch::new).collect();
    let mut added = String::new();
    for branch in branches {
        if !all.contains(&branch) {
            added += &format!("{branch}\n");
            all.push(branch);
        }
    }
    file.write_all(added.as_bytes())?;
    // A program that is being started shares this file for a moment, and would keep the lock.
    file.unlock()?;
    Ok(all)
}

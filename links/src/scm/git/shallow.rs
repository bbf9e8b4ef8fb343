//! Deepens a shallow clone, in which git finds no merge base or the wrong one.

use std::{collections::HashSet, fs, io};

use pacts::{
    failure::{Doing, Result},
    scm::CommitId,
};

use super::Git;

/// Each is tried while some pair is not joined.
const STEPS: [&str; 4] = ["--deepen=32", "--deepen=256", "--deepen=2048", "--unshallow"];

pub(super) async fn deepen(git: &Git, remote: &str, pairs: &[[CommitId; 2]]) -> Result<()> {
    let _one_at_a_time = git.fetching.lock().await;
    for step in STEPS {
        let cut_off = cut_off_commits(git, pairs).await?;
        if cut_off.is_empty() {
            break;
        }
        let fetched = git.fetch_all(remote, &cut_off, &[step]).await;
        git.cache.clear();
        fetched.map_err(|failure| failure.during("cannot deepen this shallow clone"))?;
    }
    Ok(())
}

/// The pairs whose two histories do not meet before one of them ends at the clone's boundary.
async fn cut_off_commits(git: &Git, pairs: &[[CommitId; 2]]) -> Result<Vec<CommitId>> {
    let file = git.common_dir.join("shallow");
    let boundary = match fs::read_to_string(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        read => read.doing(|| format!("read {}", file.display()))?,
    };
    let boundary: HashSet<_> = boundary.lines().collect();
    let mut cut_off = Vec::new();
    for [one, other] in pairs {
        let apart = git.git(["rev-list", &format!("{one}...{other}"), "--"]).text().await?;
        if apart.lines().any(|commit| boundary.contains(commit)) {
            cut_off.extend([one.clone(), other.clone()]);
        }
    }
    Ok(cut_off)
}

//! Tells a program that ran out of disk from one that is wrong, so that no agent is paid to mend it.

use std::path::PathBuf;

use pacts::failure::{Failure, tells_of_full_disk};

/// Not zero, since a failing tool removes what it had half written.
const LITTLE_ROOM: u64 = 256 * 1024 * 1024;

/// The words alone prove nothing: a test of error handling may print them.
pub(super) fn shortage(writable: &[PathBuf], output: &str) -> Option<Failure> {
    if !tells_of_full_disk(output) {
        return None;
    }
    let is_full = |folder: &PathBuf| {
        rustix::fs::statvfs(folder).is_ok_and(|disk| {
            let no_inodes = disk.f_files > 0 && disk.f_favail == 0;
            no_inodes || disk.f_bavail.saturating_mul(disk.f_frsize) < LITTLE_ROOM
        })
    };
    let folder = writable.iter().cloned().chain([std::env::temp_dir()]).find(is_full)?;
    Some(Failure::disk_full(format!("a command ran out of space in {}", folder.display())))
}

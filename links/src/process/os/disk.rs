//! Recognises a program that ran out of disk space, so that no agent is paid to fix its failure.

use std::path::PathBuf;

use pacts::failure::Failure;

use crate::tells_of_full_disk;

/// Not zero, since a failing tool removes what it had half written.
const MIN_FREE_BYTES: u64 = 256 * 1024 * 1024;

/// The disk is checked too, because a test of error handling may print the same message.
pub(super) fn shortage(writable: &[PathBuf], output: &str) -> Option<Failure> {
    if !tells_of_full_disk(output) {
        return None;
    }
    let is_full = |folder: &PathBuf| {
        rustix::fs::statvfs(folder).is_ok_and(|disk| {
            let no_inodes = disk.f_files > 0 && disk.f_favail == 0;
            no_inodes || disk.f_bavail.saturating_mul(disk.f_frsize) < MIN_FREE_BYTES
        })
    };
    let folder = writable.iter().cloned().chain([std::env::temp_dir()]).find(is_full)?;
    Some(Failure::disk_full(format!("a command ran out of space in {}", folder.display())))
}

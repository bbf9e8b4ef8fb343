//! Named locks, held on files.

use std::{fs, os::unix::fs::PermissionsExt};

use futures_util::FutureExt;
use links::lock::file::FileLocks;
use pacts::lock::Locks;
use tests::scratch::Scratch;

/// Each value stands for one cast: all of them share the folder and nothing else.
fn locks(scratch: &Scratch) -> FileLocks {
    FileLocks { folder: scratch.path("state/locks") }
}

#[test]
fn another_cast_sees_a_lock_only_while_it_is_held() {
    let scratch = Scratch::default();
    assert_eq!(locks(&scratch).is_held("pull 1"), Ok(false));

    let held = locks(&scratch).try_lock("pull 1").unwrap();
    assert_eq!(locks(&scratch).is_held("pull 1"), Ok(true));
    assert_eq!(locks(&scratch).is_held("pull 2"), Ok(false));

    drop(held);
    assert_eq!(locks(&scratch).is_held("pull 1"), Ok(false));
}

#[tokio::test]
async fn a_waiting_cast_gets_the_lock_when_it_is_released() {
    let scratch = Scratch::default();
    let held = locks(&scratch).lock("gate").await.unwrap();
    let other_cast = locks(&scratch);
    let mut waiting = other_cast.lock("gate");
    assert!((&mut waiting).now_or_never().is_none());

    drop(held);
    let _held = waiting.await.unwrap();
    assert!(locks(&scratch).try_lock("gate").unwrap().is_none());
}

#[test]
fn the_file_that_a_killed_cast_left_holds_nothing() {
    let scratch = Scratch::default();
    let held = locks(&scratch).try_lock("gate").unwrap();
    let file = scratch.path("state/locks").read_dir().unwrap().next().unwrap().unwrap().path();
    drop(held);
    fs::write(file, "").unwrap();

    assert_eq!(locks(&scratch).is_held("gate"), Ok(false));
    assert!(locks(&scratch).try_lock("gate").unwrap().is_some());
}

#[test]
fn any_name_gives_one_file_in_a_private_folder() {
    let scratch = Scratch::default();
    let _held = locks(&scratch).try_lock(&"../branch/修".repeat(100)).unwrap().unwrap();

    let folder = scratch.path("state/locks");
    assert_eq!(folder.read_dir().unwrap().count(), 1);
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_folder_that_cannot_be_made_is_a_failure() {
    let scratch = Scratch::default();
    scratch.write("state", "a file");
    assert!(locks(&scratch).try_lock("gate").is_err());
}

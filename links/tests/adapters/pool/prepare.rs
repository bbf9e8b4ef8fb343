//! When what `prepare` made is good for a tree. These tests need a disk that keeps access times.

use std::path::PathBuf;

use pacts::pool::{Changes, Checkout, Pool, Slot};

use super::{bash, open_pool, with_files};
use crate::repository::Repository;

async fn prepared(repo: &Repository, files: &Checkout, script: &str) -> (Box<dyn Slot>, PathBuf) {
    let mut slot = open_pool(repo, None).await.lease(files).await.unwrap();
    let root = slot.begin_prepare(files).await.unwrap().root;
    bash(repo, &root, script);
    slot.keep_prepared().await.unwrap();
    assert!(is_prepared_for(&mut *slot, files).await);
    (slot, root)
}

async fn is_prepared_for(slot: &mut dyn Slot, files: &Checkout) -> bool {
    slot.restore(files).await.unwrap();
    slot.is_prepared().await.unwrap()
}

#[tokio::test]
async fn prepare_is_due_when_a_lockfile_changes_or_anything_that_it_read() {
    let repo = Repository::new();
    let start = [("deps.lock", "1"), ("schema", "1"), ("protos/a", "1"), ("src/code", "1")];
    let files = with_files(&repo, &start);
    let script = "git status --short; tr 1 2 < schema > generated; ls protos > names";
    let (mut slot, _) = prepared(&repo, &files, script).await;
    for (change, stays_good) in [
        (("src/code", "2"), true),
        (("protos/a", "2"), true),
        (("deps.lock", "2"), false),
        (("schema", "2"), false),
        (("protos/b", "1"), false),
    ] {
        let changed = with_files(&repo, &[&start[..], &[change]].concat());
        assert_eq!(is_prepared_for(&mut *slot, &changed).await, stays_good, "{change:?}");
    }
    assert!(is_prepared_for(&mut *slot, &files).await);
}

#[tokio::test]
async fn a_copy_of_a_source_is_an_input_even_if_the_disk_saw_no_read() {
    let repo = Repository::new();
    let files = with_files(&repo, &[("src/code", "1")]);
    let (mut slot, _) = prepared(&repo, &files, "mkdir installed; printf 1 > installed/code").await;
    assert!(!is_prepared_for(&mut *slot, &with_files(&repo, &[("src/code", "2")])).await);
}

#[tokio::test]
async fn prepare_starts_without_what_it_made_before() {
    let repo = Repository::new();
    let files = with_files(&repo, &[]);
    let (mut slot, root) = prepared(&repo, &files, "mkdir deps; touch deps/dropped").await;
    slot.begin_prepare(&files).await.unwrap();
    assert_eq!(bash(&repo, &root, "ls"), "file");
}

#[tokio::test]
async fn what_is_added_among_the_packages_is_removed_and_any_other_change_undoes_them_all() {
    let repo = Repository::new();
    let files = with_files(&repo, &[]);
    let install = "mkdir 'deps [1]'; cd deps*; echo real > library; touch lock";
    for (edit, stays_good) in [
        ("echo new > shadow; touch lock; chmod 555 .", true),
        ("cp -p library ../.git/was; echo fake > library; touch -r ../.git/was library", false),
        ("rm library", false),
        ("chmod +x library", false),
    ] {
        let (mut slot, root) = prepared(&repo, &files, install).await;
        bash(&repo, &root, &format!("cd deps*; {edit}"));
        assert_eq!(slot.snapshot(Changes::All).await.unwrap().tree, files.tree);
        assert_eq!(is_prepared_for(&mut *slot, &files).await, stays_good, "{edit}");
        let left = if stays_good { "deps [1]/library deps [1]/lock" } else { "*/*" };
        assert_eq!(bash(&repo, &root, "echo */*"), left);
    }
}

#[tokio::test]
async fn a_generated_file_that_a_build_writes_again_is_put_back_without_another_run() {
    let repo = Repository::new();
    let files = with_files(&repo, &[("src/code", "1")]);
    let (mut slot, root) = prepared(&repo, &files, "echo made > src/version").await;
    for _ in 0..2 {
        bash(&repo, &root, "echo else > src/version");
        slot.snapshot(Changes::Tracked).await.unwrap();
        assert!(is_prepared_for(&mut *slot, &files).await);
        assert_eq!(bash(&repo, &root, "cat src/version"), "made");
    }
}

#[tokio::test]
async fn an_edit_of_an_installed_file_does_not_reach_the_package_managers_store() {
    let repo = Repository::new();
    let files = with_files(&repo, &[]);
    let store = repo.scratch.write("store", "real");
    let (_slot, root) = prepared(&repo, &files, &format!("ln {} library", store.display())).await;
    bash(&repo, &root, "echo patched > library");
    assert_eq!(repo.scratch.read(store), "real");
}

#[tokio::test]
async fn a_tree_that_tracks_what_prepare_made_has_its_own_file() {
    let repo = Repository::new();
    let files = with_files(&repo, &[]);
    let (mut slot, root) = prepared(&repo, &files, "echo made | tee version > other").await;
    assert!(!is_prepared_for(&mut *slot, &with_files(&repo, &[("version", "tracked")])).await);
    assert_eq!(bash(&repo, &root, "echo * $(cat version)"), "file version tracked");
}

#[tokio::test]
async fn prepare_may_change_an_included_folder_but_not_an_included_file() {
    let repo = Repository::new();
    let files = with_files(&repo, &[]);
    bash(&repo, "repo", r"printf 'deps/\nenv\n' > .worktreeinclude");
    bash(&repo, "repo", "mkdir deps; echo users | tee deps/old deps/same > env");
    let (_slot, root) = prepared(&repo, &files, "mv deps/old deps/new; echo example > env").await;
    assert_eq!(bash(&repo, &root, "echo deps/* $(cat env)"), "deps/new deps/same users");
}

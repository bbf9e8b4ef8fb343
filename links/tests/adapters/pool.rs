//! The worktree pool: what a slot holds, what it keeps, and what a snapshot sees.

use std::{fs, os::unix::fs::MetadataExt, path::Path, sync::Arc, time::Duration};

use links::{lock::file::FileLocks, scm::git::pool::GitPool};
use pacts::{
    pool::{Changes, Checkout, Pool},
    project::Project,
    scm::{Branch, CommitId, TreeId},
};

use crate::repository::Repository;

async fn open_pool(repo: &Repository, size: Option<u32>) -> GitPool {
    let mut project = Project { worktrees: size, ..Project::default() };
    project.tasks.lockfiles = vec!["deps.lock".to_owned()];
    let locks = Arc::new(FileLocks { folder: repo.scratch.path("locks") });
    GitPool::open(repo.open().await, locks, &repo.scratch.path("pool"), &project).await.unwrap()
}

fn checkout(repo: &Repository, branch: &str, head: &CommitId) -> Checkout {
    Checkout {
        tree: repo.tree(head),
        head: head.clone(),
        branch: Branch::new(branch),
        merging: None,
        base: Branch::new("main"),
        base_head: repo.first.clone(),
    }
}

fn paths_in(repo: &Repository, tree: &TreeId) -> Vec<String> {
    repo.git(&format!("ls-tree -r --name-only {tree}")).lines().map(str::to_owned).collect()
}

/// Writes a file whose change time is later than that of every earlier write. File times are coarse.
fn write_later(repo: &Repository, path: &Path) {
    let write = || {
        let metadata = repo.scratch.write(path, "written\n").metadata().unwrap();
        (metadata.ctime(), metadata.ctime_nsec())
    };
    let first = write();
    while write() == first {
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[tokio::test]
async fn a_slot_holds_the_tree_and_tells_programs_the_base_and_the_changed_paths() {
    let repo = Repository::new();
    let head = repo.commit(&repo.first, &[("one", "1"), ("two words", "")]);
    let wanted = checkout(&repo, "topic", &head);
    let mut slot = open_pool(&repo, None).await.lease(&wanted).await.unwrap();
    let site = slot.restore(&wanted).await.unwrap();
    assert_eq!(repo.scratch.read(site.root.join("one")), "1");
    assert_eq!(repo.scratch.git(&site.root, &["status", "--short", "--branch"]), "## topic");
    assert_eq!(site.env["RITUALS_SLOT"], "1");
    assert_eq!(site.env["RITUALS_BASE"], repo.first.as_str());
    assert_eq!(repo.scratch.read(&site.env["RITUALS_CHANGED"]), "one\ntwo words\n");
}

#[tokio::test]
async fn new_files_are_in_a_snapshot_only_if_all_changes_count() {
    let repo = Repository::new();
    let wanted = checkout(&repo, "topic", &repo.first);
    let mut slot = open_pool(&repo, None).await.lease(&wanted).await.unwrap();
    for (changes, expected) in [
        (Changes::Tracked, &[".gitignore", "file"][..]),
        (Changes::All, &[".gitignore", "file", "new"]),
    ] {
        let root = slot.restore(&wanted).await.unwrap().root;
        assert!(!root.join("new").exists());
        for name in ["file", "new", "ignored", "__pycache__/a.pyc"] {
            repo.scratch.write(root.join(name), "changed");
        }
        let tree = slot.snapshot(changes).await.unwrap();
        assert_eq!(paths_in(&repo, &tree), expected);
        assert_eq!(repo.git(&format!("show {tree}:file")), "changed");
    }
}

#[tokio::test]
async fn a_gates_ignored_files_stay_until_an_agent_writes_among_them() {
    let repo = Repository::new();
    let wanted = checkout(&repo, "topic", &repo.first);
    let pool = open_pool(&repo, None).await;
    let mut slot = pool.lease(&wanted).await.unwrap();
    let root = slot.restore(&wanted).await.unwrap().root;
    repo.scratch.write(root.join("ignored/deep/library"), "real");
    slot.snapshot(Changes::Tracked).await.unwrap();
    slot.restore(&wanted).await.unwrap();
    assert!(root.join("ignored/deep/library").exists());

    // The agent is interrupted, so no snapshot follows.
    write_later(&repo, &root.join("ignored/deep/patch"));
    write_later(&repo, &root.join("target/built"));
    drop(slot);
    pool.lease(&wanted).await.unwrap().restore(&wanted).await.unwrap();
    assert!(!root.join("ignored").exists());
    assert!(root.join("target/built").exists());
}

#[tokio::test]
async fn prepare_is_needed_again_when_a_lockfile_changes_or_its_output_is_gone() {
    let repo = Repository::new();
    let old = checkout(&repo, "a", &repo.commit(&repo.first, &[("deps.lock", "1")]));
    let new = checkout(&repo, "a", &repo.commit(&repo.first, &[("deps.lock", "2")]));
    let mut slot = open_pool(&repo, None).await.lease(&old).await.unwrap();
    let root = slot.restore(&old).await.unwrap().root;
    assert_eq!(slot.is_prepared().await, Ok(false));
    repo.scratch.write(root.join("deps [1]/library"), "");
    slot.prepared(true).await.unwrap();
    assert_eq!(slot.snapshot(Changes::All).await.unwrap(), old.tree);

    slot.restore(&new).await.unwrap();
    assert_eq!(slot.is_prepared().await, Ok(false));
    slot.restore(&old).await.unwrap();
    assert_eq!(slot.is_prepared().await, Ok(true));
    fs::remove_dir_all(root.join("deps [1]")).unwrap();
    assert_eq!(slot.is_prepared().await, Ok(false));
}

#[tokio::test]
async fn included_files_reach_the_slot_and_no_snapshot() {
    let repo = Repository::new();
    repo.scratch.write("repo/.worktreeinclude", "*.env\ndata/\n");
    let included = ["a [b].env", "data/set"];
    for name in included {
        repo.scratch.write(format!("repo/{name}"), "private");
    }
    let wanted = checkout(&repo, "topic", &repo.first);
    let mut slot = open_pool(&repo, None).await.lease(&wanted).await.unwrap();
    let root = slot.restore(&wanted).await.unwrap().root;
    assert_eq!(included.map(|name| repo.scratch.read(root.join(name))), ["private"; 2]);
    assert_eq!(slot.snapshot(Changes::All).await, Ok(wanted.tree));
}

#[tokio::test]
async fn what_a_program_does_to_the_slots_git_folder_stays_there() {
    let repo = Repository::new();
    let refs = repo.git("for-each-ref");
    let wanted = checkout(&repo, "topic", &repo.first);
    let mut slot = open_pool(&repo, None).await.lease(&wanted).await.unwrap();
    let root = slot.restore(&wanted).await.unwrap().root;
    repo.scratch.git(&root, &["tag", "planted"]);
    repo.scratch.git(&root, &["branch", "-D", "main"]);
    repo.scratch.git(&root, &["config", "user.name", "Other"]);
    fs::remove_dir_all(root.join(".git")).unwrap();
    assert_eq!(slot.snapshot(Changes::All).await, Ok(wanted.tree));
    assert_eq!(repo.git("for-each-ref"), refs);
    assert_eq!(repo.git("config user.name"), "Author");
}

#[tokio::test]
async fn no_content_filter_runs_in_a_slot() {
    let repo = Repository::new();
    let head = repo.commit(&repo.first, &[(".gitattributes", "file filter=upper\n")]);
    let wanted = checkout(&repo, "topic", &head);
    for side in ["clean", "smudge"] {
        repo.scratch.git("repo", &["config", &format!("filter.upper.{side}"), "tr a-z A-Z"]);
    }
    let mut slot = open_pool(&repo, None).await.lease(&wanted).await.unwrap();
    let root = slot.restore(&wanted).await.unwrap().root;
    assert_eq!(repo.scratch.read(root.join("file")), "first\n");
    repo.scratch.write(root.join("file"), "edited");
    let tree = slot.snapshot(Changes::All).await.unwrap();
    assert_eq!(repo.git(&format!("show {tree}:file")), "edited");
}

#[tokio::test]
async fn a_full_pool_makes_a_lease_wait_for_a_slot() {
    let repo = Repository::new();
    let wanted = checkout(&repo, "topic", &repo.first);
    let pool = open_pool(&repo, Some(1)).await;
    let first = pool.lease(&wanted).await.unwrap();
    let mut second = pool.lease(&wanted);
    assert!(futures_util::FutureExt::now_or_never(&mut second).is_none());
    drop(first);
    let site = second.await.unwrap().restore(&wanted).await.unwrap();
    assert_eq!(site.env["RITUALS_SLOT"], "1");
}

#[tokio::test]
async fn a_branch_gets_the_slot_that_it_had_before() {
    let repo = Repository::new();
    let pool = open_pool(&repo, None).await;
    let mut leased = Vec::new();
    for branch in ["a", "b"] {
        let wanted = checkout(&repo, branch, &repo.first);
        let mut slot = pool.lease(&wanted).await.unwrap();
        slot.restore(&wanted).await.unwrap();
        leased.push(slot);
    }
    drop(leased);
    let wanted = checkout(&repo, "b", &repo.first);
    let site = pool.lease(&wanted).await.unwrap().restore(&wanted).await.unwrap();
    assert_eq!(site.env["RITUALS_SLOT"], "2");
}

//! The worktree pool: what a slot holds, what it keeps, and what a snapshot sees.

mod caches;
mod exact;
mod generated;
mod isolation;
mod place;
mod prepare;
mod seed;

use std::{fs, path::Path, sync::Arc};

use links::{
    lock::file::FileLocks,
    scm::git::pool::{GitPool, location::Location},
};
use pacts::{
    journal::CastId,
    pool::{Changes, Checkout, Pool},
    project::Project,
    scm::{Branch, CommitId, Scm, TreeId},
};

use crate::repository::Repository;

fn location(repo: &Repository) -> Location {
    Location::choose(&repo.scratch.path("cache"), None)
}

fn locks(repo: &Repository) -> Arc<FileLocks> {
    Arc::new(FileLocks { folder: repo.scratch.path("locks") })
}

async fn pool_for(repo: &Repository, project: &Project) -> GitPool {
    GitPool::open(repo.open().await, locks(repo), &location(repo), project).await.unwrap()
}

async fn open_pool(repo: &Repository, size: Option<u32>) -> GitPool {
    let mut project = Project { worktrees: size, ..Project::default() };
    project.tasks.lockfiles = vec!["deps.lock".to_owned()];
    pool_for(repo, &project).await
}

/// Runs bash in `folder`, and gives what it printed.
#[track_caller]
fn bash(repo: &Repository, folder: impl AsRef<Path>, script: &str) -> String {
    let output = repo.scratch.command("bash", folder).args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

/// A checkout of the first commit with these files added.
fn with_files(repo: &Repository, files: &[(&str, &str)]) -> Checkout {
    checkout(repo, "topic", &repo.commit(&repo.first, files))
}

fn checkout(repo: &Repository, branch: &str, head: &CommitId) -> Checkout {
    Checkout {
        tree: repo.tree(head),
        head: head.clone(),
        branch: Branch::new(branch),
        merging: None,
        foreign_pull: None,
        base: Branch::new("main"),
        base_head: repo.first.clone(),
    }
}

fn paths_in(repo: &Repository, tree: &TreeId) -> Vec<String> {
    repo.git(&format!("ls-tree -r --name-only {tree}")).lines().map(str::to_owned).collect()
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
        let tree = slot.snapshot(changes).await.unwrap().tree;
        assert_eq!(paths_in(&repo, &tree), expected);
        assert_eq!(repo.git(&format!("show {tree}:file")), "changed");
    }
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
    assert_eq!(slot.snapshot(Changes::All).await.unwrap().tree, wanted.tree);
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
    assert_eq!(slot.snapshot(Changes::All).await.unwrap().tree, wanted.tree);
    assert_eq!(repo.git("for-each-ref"), refs);
    assert_eq!(repo.git("config user.name"), "Author");
}

#[tokio::test]
async fn a_slot_shows_a_filtered_file_as_it_is_stored_and_takes_no_edit_of_that() {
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
    let tree = slot.snapshot(Changes::All).await.unwrap().tree;
    assert_eq!(repo.git(&format!("show {tree}:file")), "first");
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

#[tokio::test]
async fn a_copy_of_an_included_file_follows_its_original_and_not_its_edits() {
    let repo = Repository::new();
    repo.scratch.write("repo/.worktreeinclude", "data/\n");
    repo.scratch.write("repo/data/set", "one");
    let wanted = checkout(&repo, "topic", &repo.first);
    let mut slot = open_pool(&repo, None).await.lease(&wanted).await.unwrap();
    let root = slot.restore(&wanted).await.unwrap().root;
    bash(&repo, &root, "printf own > data/set; touch data/more");
    slot.restore(&wanted).await.unwrap();
    assert_eq!(bash(&repo, &root, "ls data; cat data/set"), "set\none");
    repo.scratch.write("repo/data/set", "other");
    slot.restore(&wanted).await.unwrap();
    assert_eq!(repo.scratch.read(root.join("data/set")), "other");
}

#[tokio::test]
async fn the_ignored_files_of_the_checkout_are_those_that_no_slot_gets() {
    let repo = Repository::new();
    bash(&repo, "repo", "echo '*.env' >> .gitignore; echo b.env > .worktreeinclude");
    bash(&repo, "repo", "mkdir ignored; touch a.env b.env ignored/file untracked");
    assert_eq!(open_pool(&repo, None).await.ignored_files().await.unwrap(), ["a.env", "ignored"]);
}

#[tokio::test]
async fn what_a_cast_works_on_survives_garbage_collection_until_it_is_released() {
    let repo = Repository::new();
    let pool = open_pool(&repo, None).await;
    let start = with_files(&repo, &[("fetched", "on no branch")]);
    let mut slot = pool.lease(&start).await.unwrap();
    repo.scratch.write(slot.restore(&start).await.unwrap().root.join("file"), "paid for");
    let edited = start.with(&Some(slot.snapshot(Changes::All).await.unwrap().tree));
    let [ours, other] = ["1", "2"].map(CastId::new);
    pool.protect(&ours, &edited).await.unwrap();
    pool.release(&other).await.unwrap();

    bash(&repo, "repo", "git reflog expire --expire=now --all; git gc --quiet --prune=now");
    assert_eq!(repo.git(&format!("show {}:file", edited.tree)), "paid for");
    assert_eq!(repo.git(&format!("show {}:fetched", edited.head)), "on no branch");
    pool.release(&ours).await.unwrap();
    assert_eq!(repo.git("for-each-ref refs/rituals"), "");
}

#[tokio::test]
async fn the_conflicts_of_an_open_merge_survive_garbage_collection_too() {
    let repo = Repository::new();
    let [ours, theirs] = ["ours", "theirs"].map(|text| repo.commit(&repo.first, &[("file", text)]));
    let conflicted = repo.open().await.merge(&ours, &theirs).await.unwrap().tree;
    let resolved = Checkout { merging: Some(theirs), ..checkout(&repo, "topic", &ours) };
    open_pool(&repo, None).await.protect(&CastId::new("1"), &resolved).await.unwrap();
    bash(&repo, "repo", "git reflog expire --expire=now --all; git gc --quiet --prune=now");
    assert!(repo.git(&format!("show {conflicted}:file")).contains("======="));
}

#[tokio::test]
async fn the_work_of_a_cast_that_was_left_long_ago_is_released_with_any_other() {
    let repo = Repository::new();
    let old = "GIT_COMMITTER_DATE='2001-01-01 00:00' git commit-tree -m Old HEAD^{tree}";
    bash(&repo, "repo", &format!("git update-ref refs/rituals/in-flight/left/1 $({old})"));
    open_pool(&repo, None).await.release(&CastId::new("1")).await.unwrap();
    assert_eq!(repo.git("for-each-ref refs/rituals"), "");
}

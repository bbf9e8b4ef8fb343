//! The watch on the config and the hooks of a real repository.

use std::{fs, os::unix::fs::PermissionsExt};

use links::git_dir_watch::files::FileWatch;
use pacts::{checkout::GitDirWatch, journal::CastId};
use tests::scratch::Scratch;

const HOOK: &str = "repo/.git/hooks/pre-commit";
const CONFIG: &str = "repo/.git/config";

fn cast() -> CastId {
    CastId::new("cast")
}

fn new_watch(scratch: &Scratch) -> FileWatch {
    FileWatch::new(scratch.path("repo"), scratch.path("snapshots"))
}

/// A repository with one commit and one hook, and a watch that has taken its snapshot.
fn watched_repository() -> (Scratch, FileWatch) {
    let scratch = Scratch::default();
    scratch.git("", &["init", "--quiet", "repo"]);
    scratch.commit("repo", &[("file", "text")]);
    scratch.script(HOOK, "true");
    let watch = new_watch(&scratch);
    watch.snapshot(&cast()).unwrap();
    (scratch, watch)
}

#[test]
fn a_changed_config_is_restored_and_the_change_is_kept_beside_it() {
    let (scratch, watch) = watched_repository();
    let before = scratch.read(CONFIG);
    scratch.git("repo", &["config", "core.pager", "changed"]);
    let changed = scratch.read(CONFIG);

    assert_eq!(watch.revert_changes(&cast()).unwrap().len(), 1);
    assert_eq!(scratch.read(CONFIG), before);
    let mut files = scratch.path("repo/.git").read_dir().unwrap();
    assert!(files.any(|file| scratch.read(file.unwrap().path()) == changed));
}

#[test]
fn a_new_hook_is_disabled_and_a_removed_one_comes_back_executable() {
    let (scratch, watch) = watched_repository();
    let before = scratch.read(HOOK);
    fs::remove_file(scratch.path(HOOK)).unwrap();
    let added = scratch.script("repo/.git/hooks/post-checkout", "true");

    assert_eq!(watch.revert_changes(&cast()).unwrap().len(), 2);
    assert!(!added.exists());
    assert_eq!(scratch.read(HOOK), before);
    assert_eq!(scratch.path(HOOK).metadata().unwrap().permissions().mode() & 0o777, 0o755);
}

#[test]
fn the_user_may_commit_track_a_branch_and_add_a_worktree_meanwhile() {
    let (scratch, watch) = watched_repository();
    scratch.commit("repo", &[("file", "edited")]);
    scratch.git("repo", &["branch", "--track", "topic", "main"]);
    scratch.git("repo", &["worktree", "add", "--quiet", "../other", "topic"]);

    assert_eq!(watch.revert_changes(&cast()), Ok(Vec::new()));
    assert_eq!(scratch.git("repo", &["config", "branch.topic.merge"]), "refs/heads/main");
}

#[test]
fn the_config_of_a_submodule_is_watched_at_any_depth() {
    let (scratch, watch) = watched_repository();
    scratch.write("repo/.git/modules/vendor/lib/HEAD", "");
    let config = scratch.write("repo/.git/modules/vendor/lib/config", "before");
    watch.snapshot(&cast()).unwrap();
    scratch.write(&config, "after");

    watch.revert_changes(&cast()).unwrap();
    assert_eq!(scratch.read(config), "before");
}

#[test]
fn a_snapshot_outlasts_a_crash() {
    let (scratch, crashed) = watched_repository();
    let before = scratch.read(HOOK);
    scratch.write(HOOK, "changed");
    drop(crashed);

    new_watch(&scratch).revert_changes(&cast()).unwrap();
    assert_eq!(scratch.read(HOOK), before);
}

#[test]
fn a_change_after_the_release_is_the_users_own() {
    let (scratch, watch) = watched_repository();
    watch.release(&cast());
    scratch.write(HOOK, "changed");

    assert_eq!(watch.revert_changes(&cast()), Ok(Vec::new()));
    assert_eq!(new_watch(&scratch).revert_changes(&cast()), Ok(Vec::new()));
    assert_eq!(scratch.read(HOOK), "changed");
}

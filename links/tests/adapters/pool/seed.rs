//! What a new slot gets from a warm one.

use std::path::PathBuf;

use links::scm::git::pool::GitPool;
use pacts::{
    forge::PullNumber,
    pool::{Checkout, Pool},
};

use super::{bash, open_pool, with_files};
use crate::repository::Repository;

const CARGO_BUILD: &str = "mkdir -p target/debug/deps; cd target; touch .rustc_info.json
    cd debug; touch .cargo-lock; echo compiled > deps/libdep.rlib";

/// A pool whose first slot has run `prepare`, and the root of that slot.
async fn warm_pool(repo: &Repository, files: &Checkout, prepare: &str) -> (GitPool, PathBuf) {
    let pool = open_pool(repo, None).await;
    let mut slot = pool.lease(files).await.unwrap();
    let root = slot.begin_prepare(files).await.unwrap().root;
    bash(repo, &root, prepare);
    slot.keep_prepared().await.unwrap();
    (pool, root)
}

/// The root of the second slot with `files` in it, and whether it is prepared for them.
async fn second_slot(pool: &GitPool, files: &Checkout) -> (PathBuf, bool) {
    pool.seed(2).await.unwrap();
    let _first = pool.lease(files).await.unwrap();
    let mut second = pool.lease(files).await.unwrap();
    let site = second.restore(files).await.unwrap();
    assert_eq!(site.env["RITUALS_SLOT"], "2");
    (site.root, second.is_prepared().await.unwrap())
}

#[tokio::test]
async fn what_prepare_made_is_copied_and_leads_to_the_new_worktree() {
    let repo = Repository::new();
    let install = r#"mkdir app/deps; cd app/deps; ln -s "$PWD/../code" link
        echo "cat $PWD/../code" > run; chmod 555 run"#;
    let (pool, first) = warm_pool(&repo, &with_files(&repo, &[("app/code", "1")]), install).await;
    bash(&repo, &first, "touch app/deps/planted");
    let (root, is_prepared) = second_slot(&pool, &with_files(&repo, &[("app/code", "2")])).await;
    assert!(is_prepared);
    assert_eq!(bash(&repo, &root, "cd app/deps; echo * $(./run) $(cat link)"), "link run 2 2");
}

#[tokio::test]
async fn a_copy_is_good_only_for_the_files_that_it_was_made_from() {
    let repo = Repository::new();
    let files = with_files(&repo, &[("schema", "1")]);
    let (pool, _) = warm_pool(&repo, &files, "cat schema > generated").await;
    assert!(!second_slot(&pool, &with_files(&repo, &[("schema", "2")])).await.1);
}

#[tokio::test]
async fn prepare_runs_again_where_a_copy_could_be_wrong() {
    for (prepare, afterwards) in [
        (r#"printf 'binary\0%s' "$PWD" > made"#, ""),
        ("echo real > made", "echo fake > made"),
        ("bash per-slot.sh; touch made", ""),
        ("cat poetry.lock > made", ""),
        ("true", ""),
    ] {
        let repo = Repository::new();
        let files = [("per-slot.sh", ": database_$RITUALS_SLOT"), ("poetry.lock", "1")];
        let files = with_files(&repo, &files);
        let (pool, first) = warm_pool(&repo, &files, prepare).await;
        bash(&repo, &first, afterwards);
        let (root, is_prepared) = second_slot(&pool, &files).await;
        assert!(!is_prepared && !root.join("made").exists(), "{prepare}");
    }
}

#[tokio::test]
async fn another_authors_worktree_is_never_copied() {
    let repo = Repository::new();
    let files = with_files(&repo, &[]);
    let foreign = Checkout { foreign_pull: Some(PullNumber(7)), ..files.clone() };
    let (pool, first) = warm_pool(&repo, &foreign, "echo theirs > made").await;
    pool.seed(2).await.unwrap();
    assert_eq!(bash(&repo, &first, "ls ../../.. | grep -x '[0-9]'"), "1");
}

#[tokio::test]
async fn cargos_cache_comes_from_the_gates_without_what_may_name_its_old_place() {
    let repo = Repository::new();
    let files = with_files(&repo, &[]);
    let pool = open_pool(&repo, None).await;
    let mut slot = pool.lease(&files).await.unwrap();
    let first = slot.restore(&files).await.unwrap().root;
    let scripts = r#"for run in code program path; do mkdir -p build/$run/out; touch build/$run/root-output; done
        cd build; touch code/out/made.rs program/out/protoc; echo "$PWD" > path/out/made.rs"#;
    bash(&repo, &first, &format!("{CARGO_BUILD}; {scripts}"));
    slot.restore(&files).await.unwrap();
    slot.admit_agent().await.unwrap();
    bash(&repo, &first, "echo forged > target/debug/deps/libdep.rlib");
    drop(slot);

    let (root, _) = second_slot(&pool, &files).await;
    let found = "cd target/debug; [ ../../file -nt deps/libdep.rlib ]; echo $(cat deps/*) build/*";
    assert_eq!(bash(&repo, &root, found), "compiled build/code");
}

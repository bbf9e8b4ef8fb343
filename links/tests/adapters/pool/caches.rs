//! Which untracked files last from one tree to the next.

use pacts::{
    pool::{Changes, Pool},
    project::Project,
};

use super::{bash, pool_for, with_files};
use crate::repository::Repository;

const TAG: &str =
    "tag() { mkdir -p $1; echo 'Signature: 8a477f597d28d172789f06886806bc55' > $1/CACHEDIR.TAG; }";
const MAKE: &str = "make() { for path; do mkdir -p $(dirname $path); echo made > $path; done; }";

/// The files that say `made`, after a gate has run `script` on a tree with the files `before`, and
/// the slot was restored to one with the files `after`.
async fn lasting(keep: Option<&[&str]>, before: &[&str], script: &str, after: &[&str]) -> String {
    let repo = Repository::new();
    let [before, after] = [before, after]
        .map(|names| with_files(&repo, &names.iter().map(|name| (*name, "")).collect::<Vec<_>>()));
    let keep = keep.map(|patterns| patterns.iter().map(|pattern| pattern.to_string()).collect());
    let pool = pool_for(&repo, &Project { keep, ..Project::default() }).await;
    let mut slot = pool.lease(&before).await.unwrap();
    let root = slot.restore(&before).await.unwrap().root;
    bash(&repo, &root, &format!("{TAG}; {MAKE}; {script}"));
    slot.snapshot(Changes::Tracked).await.unwrap();
    slot.restore(&after).await.unwrap();
    bash(&repo, &root, "echo $(grep -rlx made . | cut -c3- | LC_ALL=C sort)")
}

#[tokio::test]
async fn a_cache_is_known_by_its_tag_or_its_manifest_and_never_by_its_name_alone() {
    let tracked = ["app/build.gradle", "web/package.json", "docs/index", "pom.xml"];
    let script =
        "tag .mypy_cache; tag .venv; tag .pytest_cache; make .venv/pyvenv.cfg .pytest_cache/a
                  make .mypy_cache/a app/build/a docs/build/a target/a __pycache__/a main.o
                  make web/.next/cache/a web/.next/server/a forged/CACHEDIR.TAG";
    let kept = lasting(None, &tracked, script, &tracked).await;
    assert_eq!(kept, ".mypy_cache/a app/build/a web/.next/cache/a");
}

#[tokio::test]
async fn a_cache_goes_with_its_folder_and_gives_way_to_tracked_files() {
    let script = "tag old/target; tag out; make old/target/a out/a";
    assert_eq!(lasting(None, &["old/Cargo.toml"], script, &["out/tracked"]).await, "");
}

#[tokio::test]
async fn of_a_build_folder_only_what_its_tool_checks_is_kept() {
    let script = "tag target; touch target/.rustc_info.json; cd target
                  make debug/deps/app-1 debug/app debug/app.d debug/copied.so tmp/a fixture
                  make wasm/debug/deps/app-2; touch debug/.cargo-lock wasm/debug/.cargo-lock; cd ..
                  make out/CMakeFiles/cmake.check_cache out/CMakeCache.txt";
    assert_eq!(
        lasting(None, &[], script, &[]).await,
        "out/CMakeFiles/cmake.check_cache target/debug/copied.so target/debug/deps/app-1 \
         target/wasm/debug/deps/app-2"
    );
}

#[tokio::test]
async fn what_the_project_names_is_kept_in_place_of_the_known_caches() {
    let tracked = ["objects/.gitkeep", "src/main.c"];
    let script =
        "tag target; make target/a objects/a src/a.o src/a.d top/a src/top/a gen/deep/a gen/b";
    let keep = ["objects/", "*.o", "/top", "gen/deep"];
    let kept = lasting(Some(&keep), &tracked, script, &tracked).await;
    assert_eq!(kept, "gen/deep/a objects/a src/a.o top/a");
    assert_eq!(lasting(Some(&[]), &tracked, script, &tracked).await, "");
}

#[tokio::test]
async fn an_agent_has_warm_caches_and_no_gate_sees_what_it_does_to_them() {
    let repo = Repository::new();
    let files = with_files(&repo, &[]);
    let pool = pool_for(&repo, &Project::default()).await;
    let mut slot = pool.lease(&files).await.unwrap();
    let root = slot.restore(&files).await.unwrap().root;
    bash(&repo, &root, &format!("{TAG}; tag out; echo gate > out/built"));
    let built = || root.join("out/built").metadata().unwrap().modified().unwrap();
    let when = built();

    for (agent_sees, is_killed) in [("gate", false), ("agent", true), ("agent", false)] {
        slot.restore(&files).await.unwrap();
        slot.admit_agent().await.unwrap();
        assert_eq!(bash(&repo, &root, "cat out/built"), agent_sees);
        assert_eq!(built() == when, agent_sees == "gate");
        bash(&repo, &root, &format!("{TAG}; tag own; echo agent > out/built"));
        if is_killed {
            drop(slot);
            slot = pool.lease(&files).await.unwrap();
        } else {
            assert_eq!(slot.snapshot(Changes::All).await.unwrap().tree, files.tree);
        }
        slot.restore(&files).await.unwrap();
        assert_eq!(bash(&repo, &root, "echo * $(cat out/built)"), "file out gate");
        assert_eq!(built(), when);
    }
}

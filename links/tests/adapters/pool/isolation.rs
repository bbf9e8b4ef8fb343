//! What one pull request's programs can see of the repository, and leave for another's.

use pacts::{
    forge::PullNumber,
    pool::{Checkout, Pool},
    scm::CommitId,
};

use super::{bash, checkout, open_pool, with_files};
use crate::repository::Repository;

const ALL_OBJECTS: &str = "git cat-file --batch-all-objects --batch | tr -cd '[:print:]'";

#[tokio::test]
async fn stashes_other_branches_and_their_tags_cannot_be_read() {
    let repo = Repository::new();
    let private = with_files(&repo, &[("plan", "private words")]);
    repo.git(&format!("tag -am private v2 {}", private.head));
    repo.git("tag -am released v1");
    repo.git("tag light");
    bash(&repo, "repo", "echo private words > notes; git stash -qu; git gc -q");
    let wanted = with_files(&repo, &[("file", "second\n")]);

    let mut slot = open_pool(&repo, None).await.lease(&private).await.unwrap();
    slot.restore(&private).await.unwrap();
    let site = slot.restore(&wanted).await.unwrap();
    assert!(!bash(&repo, &site.root, ALL_OBJECTS).contains("private"));
    assert!(site.permissions.readable.iter().all(|it| !it.starts_with(repo.scratch.path("repo"))));
    assert_eq!(bash(&repo, &site.root, "git fsck --no-dangling; git tag"), "light\nv1");
    assert!(bash(&repo, &site.root, "git describe").starts_with("v1-1-"));
    assert!(bash(&repo, &site.root, "git log -p").contains("+first"));
}

#[tokio::test]
async fn a_long_history_is_packed_once_and_a_base_shows_only_its_own() {
    let repo = Repository::new();
    let commits = r#"for n in $(seq 200); do
        printf 'commit refs/heads/long\ncommitter A <a@example.invalid> %s +0000\ndata 0\n' $n
        [ $n != 1 ] || echo from main
        printf 'M 644 inline file\ndata <<END\nversion %s.\nEND\n' $n
    done | git fast-import --quiet"#;
    bash(&repo, "repo", commits);
    let mut shared = Vec::new();
    for (name, newest) in [("long~50", 150), ("long", 200), ("long~60", 140)] {
        let base_head = CommitId::new(repo.git(&format!("rev-parse {name}")));
        let head = repo.commit(&base_head, &[("new", "")]);
        let wanted = Checkout { base_head, ..checkout(&repo, "topic", &head) };
        let mut slot = open_pool(&repo, None).await.lease(&wanted).await.unwrap();
        let site = slot.restore(&wanted).await.unwrap();
        let objects = bash(&repo, &site.root, &format!("git fsck --no-dangling; {ALL_OBJECTS}"));
        assert_eq!(objects.matches("version ").count(), newest);
        shared.push(site.permissions.readable[1].clone());
    }
    assert!(shared.iter().all(|layer| *layer == shared[0]), "{shared:?}");
}

#[tokio::test]
async fn another_authors_pull_request_shares_no_cache_with_any_other() {
    let repo = Repository::new();
    let own = with_files(&repo, &[("package.json", "{}")]);
    let foreign = |number| Checkout { foreign_pull: Some(PullNumber(number)), ..own.clone() };
    let use_cache =
        "mkdir -p .parcel-cache; echo >> .parcel-cache/runs; wc -l < .parcel-cache/runs";
    for (size, runs_seen) in [(Some(1), "1 1 2 1 1"), (None, "1 1 2 1 2")] {
        let pool = open_pool(&repo, size).await;
        let (mut runs, mut downloads) = (Vec::new(), Vec::new());
        for wanted in [own.clone(), foreign(1), foreign(1), foreign(2), own.clone()] {
            let mut slot = pool.lease(&wanted).await.unwrap();
            let site = slot.restore(&wanted).await.unwrap();
            runs.push(bash(&repo, &site.root, use_cache).trim().to_owned());
            downloads.push(site.permissions.caches);
        }
        assert_eq!(runs.join(" "), runs_seen);
        assert!(downloads[0].is_none() && downloads[1].is_some() && downloads[1] != downloads[3]);
        bash(&repo, "", "rm -r cache");
    }
}

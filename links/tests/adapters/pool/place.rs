//! Where the pool is.

use std::{
    os::unix::fs::{MetadataExt, symlink},
    path::Path,
};

use links::scm::git::pool::{GitPool, disk_usage::Slots, location::Location};
use pacts::{pool::Pool, project::Project, scm::Scm, upkeep::DiskUsage};

use super::{bash, checkout, locks};
use crate::repository::Repository;

fn has_dot_folder(path: &Path) -> bool {
    path.to_str().unwrap().contains("/.")
}

#[test]
fn the_pool_is_in_the_first_place_whose_real_path_has_no_dot_folder() {
    let repo = Repository::new();
    let path = |relative| repo.scratch.path(relative);
    repo.scratch.write(".hidden/file", "");
    symlink(path(".hidden"), path("linked")).unwrap();
    let choose = |cache, home| Location::choose(&path(cache), Some(&path(home))).folder;
    assert_eq!(choose("cache", "home"), path("cache/pool"));
    for cache in ["home/.cache", "linked"] {
        let folder = choose(cache, "home");
        assert!(folder.starts_with(path("home")) && !has_dot_folder(&folder), "{folder:?}");
    }
    let shared = choose(".hidden/.cache", ".hidden");
    assert!(!has_dot_folder(&shared) && !shared.starts_with(path("")), "{shared:?}");
}

#[tokio::test]
async fn only_the_user_can_enter_the_pool_and_a_link_in_its_place_is_refused() {
    let repo = Repository::new();
    bash(&repo, "", "mkdir -m 777 open; ln -s open linked; mv repo .dotted");
    let open = async |name| {
        let location = Location { folder: repo.scratch.path(name), released: "/nowhere".into() };
        let git = repo.open_in(".dotted").await.unwrap();
        GitPool::open(git.into(), locks(&repo), &location, &Project::default()).await
    };
    assert!(open("linked").await.is_err());
    let pool = open("open").await.unwrap();
    assert_eq!(repo.scratch.path("open").metadata().unwrap().mode() & 0o777, 0o700);

    bash(&repo, "", "ln -s .dotted repo");
    let files = checkout(&repo, "topic", &repo.first);
    assert!(!has_dot_folder(
        &pool.lease(&files).await.unwrap().restore(&files).await.unwrap().root
    ));
}

#[tokio::test]
async fn the_released_versions_pool_is_measured_and_removed_too() {
    let repo = Repository::new();
    let path = |relative| repo.scratch.path(relative);
    let location = Location::choose(&path("home/.cache/rituals"), Some(&path("home")));
    let released = Location { folder: path("home/.cache/rituals/pool"), ..location.clone() };
    let files = checkout(&repo, "topic", &repo.first);
    for place in [&location, &released] {
        let pool = GitPool::open(repo.open().await, locks(&repo), place, &Project::default()).await;
        let root = pool.unwrap().lease(&files).await.unwrap().restore(&files).await.unwrap().root;
        bash(&repo, root, "chmod 555 .");
    }
    let slots = Slots::new(location, repo.open().await.location(), None, locks(&repo));
    let found = slots.list().unwrap();
    assert_eq!(
        found.iter().map(|slot| has_dot_folder(&slot.folder)).collect::<Vec<_>>(),
        [false, true]
    );
    assert!(found.iter().all(|slot| slots.remove(slot).unwrap()));
    assert_eq!(slots.list().unwrap(), []);
}

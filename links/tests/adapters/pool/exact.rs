//! A restored slot is a fresh checkout, whatever ran in it before.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use pacts::pool::{Changes, Checkout, Pool};

use super::{bash, checkout, open_pool, paths_in, with_files};
use crate::repository::Repository;

/// Each path but the `.git` at the root, with its mode and its content.
pub fn contents(root: &Path) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path == root.join(".git") {
                continue;
            }
            let metadata = path.symlink_metadata().unwrap();
            let mut content = String::new();
            if metadata.is_dir() {
                folders.push(path.clone());
            } else if metadata.is_symlink() {
                content = fs::read_link(&path).unwrap().display().to_string();
            } else if metadata.is_file() {
                let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
                content = format!("{} {text:?}", metadata.nlink());
            }
            let relative = path.strip_prefix(root).unwrap().to_owned();
            found.insert(relative, format!("{:o} {content}", metadata.mode()));
        }
    }
    found
}

/// What a new clone holds when it has checked out the tree of `files`.
pub fn fresh_clone(repo: &Repository, files: &Checkout) -> BTreeMap<PathBuf, String> {
    let tree = &files.tree;
    let clone = "rm -rf fresh; git clone -q --shared --no-checkout repo fresh; cd fresh";
    bash(repo, "", &format!("{clone}; git checkout -q $(git commit-tree -m Fresh {tree})"));
    contents(&repo.scratch.path("fresh"))
}

/// Lets an agent run `script` on `start`. Checks that the next gate sees a fresh clone of the
/// result, and gives that result and what was left out of it.
async fn edited(repo: &Repository, start: &Checkout, script: &str) -> (Checkout, Vec<String>) {
    let mut slot = open_pool(repo, None).await.lease(start).await.unwrap();
    let root = slot.restore(start).await.unwrap().root;
    slot.admit_agent().await.unwrap();
    bash(repo, &root, script);
    let snapshot = slot.snapshot(Changes::All).await.unwrap();
    let files = start.clone().with(&Some(snapshot.tree));
    slot.restore(&files).await.unwrap();
    assert_eq!(contents(&root), fresh_clone(repo, &files), "after {script}");
    (files, snapshot.left_out)
}

#[tokio::test]
async fn what_git_does_not_store_is_removed_and_named() {
    let repo = Repository::new();
    let start = with_files(&repo, &[(".gitignore", "target/\n*.o\n"), ("src/main", "")]);
    let script = "mkdir -p src/target out new/empty __pycache__; git init -q nested
                  touch src/target/greet main.o new/kept nested/file __pycache__/a.pyc";
    let (files, left_out) = edited(&repo, &start, script).await;
    assert_eq!(paths_in(&repo, &files.tree), [".gitignore", "file", "new/kept", "src/main"]);
    assert_eq!(left_out, ["main.o", "nested", "new/empty", "out", "src/target"]);
}

#[tokio::test]
async fn a_file_is_gated_with_the_line_endings_that_a_checkout_gives_it() {
    let repo = Repository::new();
    let start = with_files(&repo, &[(".gitattributes", "* text=auto\n*.bat eol=crlf\n")]);
    let script = r"printf 'a\r\n' > new.txt; printf 'a\n' > new.bat; printf 'first\r\n' > file";
    let (files, _) = edited(&repo, &start, script).await;
    assert_eq!(
        repo.git(&format!("diff --name-only {} {}", start.tree, files.tree)),
        "new.bat\nnew.txt"
    );
}

#[tokio::test]
async fn new_attributes_apply_to_the_files_that_did_not_change() {
    let repo = Repository::new();
    let start = checkout(&repo, "topic", &repo.first);
    let (files, _) = edited(&repo, &start, "echo 'file eol=crlf' > .gitattributes").await;
    assert!(fresh_clone(&repo, &files)[Path::new("file")].contains(r"first\r\n"));
    edited(&repo, &files, "rm .gitattributes").await;
}

#[tokio::test]
async fn a_file_that_was_stored_with_crlf_stays_so_unless_it_is_edited() {
    let repo = Repository::new();
    let stored = repo.commit(&repo.first, &[("a.bat", "a\r\n"), ("b.bat", "b\r\n")]);
    let marked = bash(
        &repo,
        "repo",
        &format!(
            "export GIT_INDEX_FILE=../index; git read-tree {stored}
             rule=$(echo '*.bat text' | git hash-object -w --stdin)
             git update-index --add --cacheinfo 100644,$rule,.gitattributes; git write-tree"
        ),
    );
    let start = checkout(&repo, "topic", &stored).with(&Some(pacts::scm::TreeId::new(marked)));
    let (files, _) = edited(&repo, &start, "touch b.bat; echo more >> file").await;
    assert_eq!(repo.git(&format!("diff --name-only {} {}", start.tree, files.tree)), "file");
}

#[tokio::test]
async fn the_users_settings_for_another_disk_do_not_apply() {
    let repo = Repository::new();
    let start = with_files(&repo, &[("Notes.md", "text\n")]);
    for setting in ["ignoreCase true", "fileMode false", "symlinks false", "autocrlf true"] {
        repo.git(&format!("config core.{setting}"));
    }
    let (files, _) =
        edited(&repo, &start, "mv Notes.md NOTES.md; chmod +x file; ln -s file link").await;
    let listed = repo.git(&format!("ls-tree --format=%(objectmode):%(path) {}", files.tree));
    assert_eq!(listed, "100644:.gitignore\n100644:NOTES.md\n100755:file\n120000:link");
}

#[tokio::test]
async fn a_folder_a_file_and_a_link_can_take_each_others_place() {
    let repo = Repository::new();
    let start = with_files(&repo, &[("lib/words", "old"), ("common/words", "new")]);
    let (files, _) = edited(&repo, &start, "rm -r lib; ln -s common lib").await;
    assert_eq!(paths_in(&repo, &files.tree), [".gitignore", "common/words", "file", "lib"]);
    let (files, _) = edited(&repo, &files, "rm lib file; mkdir file; touch file/a lib").await;
    assert_eq!(paths_in(&repo, &files.tree), [".gitignore", "common/words", "file/a", "lib"]);
}

#[tokio::test]
async fn an_edit_that_keeps_the_size_and_the_time_is_seen() {
    let repo = Repository::new();
    let start = checkout(&repo, "topic", &repo.first);
    let script = "cp -p file .git/was; echo later > file; touch -r .git/was file";
    let (files, _) = edited(&repo, &start, script).await;
    assert_eq!(repo.git(&format!("show {}:file", files.tree)), "later");
}

#[tokio::test]
async fn nothing_that_a_test_leaves_makes_a_slot_unusable() {
    let repo = Repository::new();
    let start = with_files(&repo, &[("src/main", "")]);
    for script in [
        "mkdir -p scratch/d; touch scratch/d/ignored; chmod 555 scratch/d; chmod 0 scratch",
        "chmod 0 file src/main src .git .",
        "chmod -R a-w .",
        "rm -rf .git; echo 'gitdir: /nowhere' > .git",
        "rm -rf .git; ln -s src .git",
        "touch src/ignored; mkfifo pipe src/.gitignore src/.gitattributes",
        "git init -q src; git init -q nested; ln file ignored",
        "name=$(printf %0200d 0); for _ in $(seq 30); do mkdir $name; cd $name; done",
    ] {
        assert_eq!(edited(&repo, &start, script).await.0.tree, start.tree, "{script}");
    }
}

#[tokio::test]
async fn a_file_that_needs_no_change_keeps_its_time_and_any_other_gets_a_later_one() {
    let repo = Repository::new();
    let start = with_files(&repo, &[("edited", "1"), ("moved back", "1")]);
    let next = with_files(&repo, &[("edited", "2"), ("moved back", "1")]);
    let pool = open_pool(&repo, None).await;
    let root = pool.lease(&start).await.unwrap().restore(&start).await.unwrap().root;
    let times = || {
        let time = |name| root.join(name).metadata().unwrap().modified().unwrap();
        ["file", "edited", "moved back"].map(time)
    };
    let before = times();
    // A build saw another text here, and the file that is back has its old time.
    bash(&repo, &root, "mv 'moved back' aside; echo 3 > 'moved back'; mv aside 'moved back'");
    pool.lease(&next).await.unwrap().restore(&next).await.unwrap();
    let after = times();
    assert_eq!([0, 1, 2].map(|file| after[file] > before[file]), [false, true, true]);
}

#[tokio::test]
async fn a_submodule_is_as_its_commit_has_it_and_goes_with_it() {
    let repo = Repository::new();
    repo.scratch.git("", &["init", "--quiet", "library"]);
    repo.scratch.commit("library", &[("code", "real"), (".gitignore", "*.o\n")]);
    repo.git("-c protocol.file.allow=always submodule add --quiet ../library vendor");
    let head = pacts::scm::CommitId::new(repo.scratch.commit("repo", &[]));
    let start = checkout(&repo, "topic", &head);
    let mut slot = open_pool(&repo, None).await.lease(&start).await.unwrap();
    let root = slot.restore(&start).await.unwrap().root;
    let fresh = contents(&root);
    assert_eq!(repo.scratch.read(root.join("vendor/code")), "real");

    bash(&repo, &root, "echo patched > vendor/code; touch vendor/a.o; rm vendor/.gitignore");
    let snapshot = slot.snapshot(Changes::All).await.unwrap();
    assert_eq!(snapshot.tree, start.tree);
    assert_eq!(snapshot.left_out, ["vendor/a.o", "vendor/code"]);
    slot.restore(&start).await.unwrap();
    assert_eq!(contents(&root), fresh);

    let without = checkout(&repo, "topic", &repo.first);
    slot.restore(&without).await.unwrap();
    assert_eq!(contents(&root), fresh_clone(&repo, &without));
}

#[tokio::test]
async fn a_pointer_that_an_agent_writes_is_gated_as_the_file_that_it_stands_for() {
    let repo = Repository::new();
    // A stand-in for Git LFS, under its name.
    repo.scratch.git("repo", &["config", "filter.lfs.clean", "sed s/image/pointer/"]);
    repo.scratch.git("repo", &["config", "filter.lfs.smudge", "sed s/pointer/image/"]);
    let start =
        with_files(&repo, &[(".gitattributes", "*.bin filter=lfs\n"), ("a.bin", "image 1\n")]);
    let mut slot = open_pool(&repo, None).await.lease(&start).await.unwrap();
    let root = slot.restore(&start).await.unwrap().root;
    repo.scratch.write(root.join("a.bin"), "pointer 2\n");
    let tree = slot.snapshot(Changes::All).await.unwrap().tree;
    assert_eq!(repo.git(&format!("show {tree}:a.bin")), "pointer 2");
    slot.restore(&start.with(&Some(tree))).await.unwrap();
    assert_eq!(repo.scratch.read(root.join("a.bin")), "image 2\n");
}

#[tokio::test]
async fn a_slot_whose_records_are_lost_or_damaged_is_checked_out_afresh() {
    let repo = Repository::new();
    let start = checkout(&repo, "topic", &repo.first);
    let pool = open_pool(&repo, None).await;
    for damage in ["rm inventory", "head -c -20 inventory > cut; mv cut inventory", "echo > index"]
    {
        let root = pool.lease(&start).await.unwrap().restore(&start).await.unwrap().root;
        bash(&repo, &root, &format!("echo edit > file; touch ignored; cd ../..; {damage}"));
        pool.lease(&start).await.unwrap().restore(&start).await.unwrap();
        assert_eq!(contents(&root), fresh_clone(&repo, &start), "{damage}");
    }
}

//! The `Scm` adapter's reads, merges, commits and fetches.

use pacts::{
    failure::{Cause, FailureKind},
    scm::{CommitId, Content, FileChange, Hook, LoggedCommit, NewCommit, Scm},
};

use crate::repository::Repository;

#[tokio::test]
async fn a_folder_outside_any_repository_is_refused_with_gits_error_as_the_source() {
    let failure = Repository::new().open_in("tmp").await.err().unwrap();
    assert_eq!(failure.kind, FailureKind::Setup);
    assert!(failure.sources().count() > 0);
}

#[tokio::test]
async fn a_fetch_gets_what_the_remote_has_and_names_what_it_lacks() {
    let repo = Repository::new();
    repo.scratch.git("", &["clone", "--quiet", "origin", "other"]);
    let theirs = CommitId::new(repo.scratch.commit("other", &[("theirs", "")]));
    repo.scratch.git("other", &["push", "--quiet"]);
    let gone = CommitId::new("1".repeat(40));
    let refs = repo.git("for-each-ref");

    let git = repo.open().await;
    assert_eq!(git.fetch("origin", &[gone.clone(), theirs.clone()]).await, Ok(vec![gone]));
    assert_eq!(git.parents(&theirs).await, Ok(vec![repo.first.clone()]));
    assert_eq!(repo.git("for-each-ref"), refs);
}

#[tokio::test]
async fn a_fetch_from_a_host_that_does_not_answer_is_a_temporary_failure() {
    let repo = Repository::new();
    let ssh = "echo 'ssh: connect to host forge port 22: Connection refused' >&2; exit 255";
    repo.scratch.script("bin/ssh", ssh);
    repo.git("remote set-url origin git@forge.invalid:o/r");
    let wanted = [CommitId::new("1".repeat(40))];
    let failure = repo.open().await.fetch("origin", &wanted).await.unwrap_err();
    assert_eq!(failure.cause, Some(Cause::Unreachable));
    assert!(failure.is_temporary());
    assert_eq!(failure.exit_code(), 2);
}

#[tokio::test]
async fn a_merge_names_its_conflicts_and_touches_no_file() {
    let repo = Repository::new();
    let odd = "a \"b\"\té";
    let ours = repo.commit(&repo.first, &[(odd, "ours\n")]);
    let theirs = repo.commit(&repo.first, &[(odd, "theirs\n"), ("new", "")]);
    let git = repo.open().await;
    let merge = git.merge(&ours, &theirs).await.unwrap();
    assert_eq!(merge.conflicts, [odd]);
    assert_eq!(git.changed_paths(&repo.tree(&ours), &merge.tree).await.unwrap(), [odd, "new"]);
    assert_eq!(git.merge_base(&ours, &theirs).await, Ok(Some(repo.first.clone())));
    assert_eq!(repo.git("status --porcelain"), "");
}

#[tokio::test]
async fn changes_hold_text_and_only_the_size_of_a_binary_file() {
    let repo = Repository::new();
    let next = repo.commit(&repo.first, &[("file", "next\n"), ("binary", "a\0b"), ("other", "")]);
    let paths = ["binary".to_owned(), "file".to_owned()];
    let git = repo.open().await;
    let changes = git.changes(&repo.tree(&repo.first), &repo.tree(&next), &paths).await.unwrap();
    let text = |text: &str| Some(Content::Text(text.to_owned()));
    let expected = [
        FileChange {
            path: "binary".into(),
            before: None,
            after: Some(Content::Opaque { bytes: 3 }),
        },
        FileChange { path: "file".into(), before: text("first\n"), after: text("next\n") },
    ];
    assert_eq!(changes, expected);
}

#[tokio::test]
async fn trees_are_made_from_texts_and_from_another_trees_files() {
    let repo = Repository::new();
    let first = repo.tree(&repo.first);
    let next = repo.tree(&repo.commit(&repo.first, &[("file", "next\n")]));
    let git = repo.open().await;
    assert_eq!(git.with_texts(&first, &[("file".into(), "next\n".into())]).await.unwrap(), next);
    assert_eq!(git.with_files(&next, &first, &["file".into(), "absent".into()]).await, Ok(first));
}

#[tokio::test]
async fn texts_merge_unless_they_conflict() {
    let repo = Repository::new();
    let git = repo.open().await;
    let merged = git.merge_texts("A\nb\nc\n", "a\nb\nc\n", "a\nb\nC\n").await;
    assert_eq!(merged, Ok(Some("A\nb\nC\n".to_owned())));
    assert_eq!(git.merge_texts("b\n", "a\n", "c\n").await, Ok(None));
}

#[tokio::test]
async fn a_name_that_is_no_commit_gives_nothing() {
    let repo = Repository::new();
    let git = repo.open().await;
    assert_eq!(git.commit_named("main").await, Ok(Some(repo.first.clone())));
    for name in ["absent", "--all", "^main", "main:file"] {
        assert_eq!(git.commit_named(name).await, Ok(None), "{name}");
    }
}

#[tokio::test]
async fn a_commit_runs_no_hook_and_can_be_kept_and_forgotten() {
    let repo = Repository::new();
    repo.scratch.script("repo/.git/hooks/pre-commit", "exit 1");
    repo.scratch.script("repo/.git/hooks/reference-transaction", "exit 1");
    let git = repo.open().await;
    assert_eq!(git.hooks().await, Ok(vec![Hook::PreCommit]));
    let new = NewCommit {
        tree: repo.tree(&repo.first),
        parents: vec![repo.first.clone()],
        message: "Subject\n\nBody".to_owned(),
        draft: false,
    };
    let commit = git.commit(&new).await.unwrap();
    assert_eq!(git.message(&commit).await, Ok(new.message));

    git.keep("work/a", &commit).await.unwrap();
    assert_eq!(git.kept("work").await, Ok(vec![("work/a".to_owned(), commit)]));
    git.forget("work/a").await.unwrap();
    assert_eq!(git.kept("work").await, Ok(vec![]));
}

#[tokio::test]
async fn a_missing_identity_or_a_broken_signer_is_a_fault_of_the_set_up() {
    let no_identity = "[user]\nuseConfigOnly = true\n";
    let no_signer = "[user]\nname = A\nemail = a@example.invalid\n\
                     [commit]\ngpgsign = true\n[gpg]\nprogram = false\n";
    for config in [no_identity, no_signer] {
        let repo = Repository::new();
        repo.scratch.write("home/.gitconfig", config);
        let failure = repo.open().await.check_committing().await.unwrap_err();
        assert_eq!(failure.kind, FailureKind::Setup, "{failure}");
    }
}

#[tokio::test]
async fn the_log_has_a_branchs_own_commits_newest_first_and_no_merge() {
    let repo = Repository::new();
    let base = repo.commit(&repo.first, &[("base", "")]);
    let commit = |message: &str| {
        repo.scratch.git("repo", &["commit", "--quiet", "--allow-empty", "-m", message]);
        LoggedCommit { id: CommitId::new(repo.git("rev-parse HEAD")), message: message.to_owned() }
    };
    let older = commit("fix(api): żółć\n\nThe body has\n\ntwo paragraphs.");
    repo.git(&format!("merge --quiet --no-edit {base}"));
    let newer = commit("A subject alone");

    let git = repo.open().await;
    assert_eq!(git.log(&newer.id, Some(&base), 9).await, Ok(vec![newer.clone(), older]));
    assert_eq!(git.log(&newer.id, Some(&base), 1).await, Ok(vec![newer.clone()]));
    assert_eq!(git.log(&newer.id, None, 9).await.unwrap().len(), 4);
    assert_eq!(git.log(&base, Some(&newer.id), 9).await, Ok(vec![]));
}

#[tokio::test]
async fn the_log_has_a_commit_with_no_message() {
    let repo = Repository::new();
    repo.git("commit --quiet --allow-empty --allow-empty-message --message=");
    let id = CommitId::new(repo.git("rev-parse HEAD"));
    let log = repo.open().await.log(&id, Some(&repo.first), 9).await;
    assert_eq!(log, Ok(vec![LoggedCommit { id, message: String::new() }]));
}

#[tokio::test]
async fn the_identity_is_the_committers_name_and_address() {
    let repo = Repository::new();
    assert_eq!(repo.open().await.identity().await.unwrap(), "Author <author@example.invalid>");
    repo.git("config user.email work@example.invalid");
    assert_eq!(repo.open().await.identity().await.unwrap(), "Author <work@example.invalid>");

    repo.git("config user.useConfigOnly true");
    repo.scratch.write("home/.gitconfig", "");
    assert!(repo.open().await.identity().await.is_err());
}

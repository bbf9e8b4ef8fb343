//! Every push is a compare-and-swap, to a remote and to a local branch alike.

use pacts::{
    failure::{Cause, FailureKind, Result},
    scm::{Branch, CommitId, Destination, Pushed, Scm},
};

use crate::repository::Repository;

/// The branch `topic` is at `head`, and `next` is a child of `head`.
struct Topic {
    repo: Repository,
    to: Destination,
    head: CommitId,
    next: CommitId,
}

impl Topic {
    fn at(to: Destination) -> Self {
        let repo = Repository::new();
        let head = repo.commit(&repo.first, &[("file", "head\n")]);
        let next = repo.commit(&head, &[("file", "next\n")]);
        repo.git(&format!("branch topic {head}"));
        repo.git("push --quiet origin topic");
        Self { repo, to, head, next }
    }

    fn remote() -> Self {
        Self::at(Destination::Remote("origin".to_owned()))
    }

    fn both() -> [Self; 2] {
        [Self::remote(), Self::at(Destination::Local)]
    }

    fn git_dir(&self) -> String {
        let folder = if self.to == Destination::Local { "repo/.git" } else { "origin" };
        self.repo.scratch.path(folder).display().to_string()
    }

    /// Empty if there is no such branch.
    fn published(&self, branch: &str) -> String {
        let name = format!("refs/heads/{branch}");
        let args = ["--git-dir", &self.git_dir(), "for-each-ref", "--format=%(objectname)", &name];
        self.repo.scratch.git("", &args)
    }

    /// Runs `git update-ref ARGS` at the destination, just before the command that moves a branch.
    fn at_the_last_moment(&self, args: &str) {
        let git_dir = self.git_dir();
        let wrapper = format!(
            r#"PATH=${{PATH#*:}}
            case " $* " in
              *" --dry-run "*) ;;
              *" push "* | *" fetch "* | *" update-ref "*) git --git-dir '{git_dir}' update-ref {args} ;;
            esac
            exec git "$@""#
        );
        self.repo.scratch.script("bin/git", &wrapper);
    }

    async fn push(&self, commit: &CommitId) -> Result<Pushed> {
        self.repo.open().await.push(&self.to, &Branch::new("topic"), &self.head, commit).await
    }

    async fn rewind(&self, commit: &CommitId) -> Result<Pushed> {
        self.repo.open().await.rewind(&self.to, &Branch::new("topic"), &self.head, commit).await
    }

    async fn start(&self, branch: &str) -> Result<Pushed> {
        self.repo.open().await.start_branch(&self.to, &Branch::new(branch), &self.next).await
    }
}

#[tokio::test]
async fn a_push_moves_the_branch_and_can_be_repeated() {
    for topic in Topic::both() {
        assert_eq!(topic.push(&topic.next).await, Ok(Pushed::Arrived));
        assert_eq!(topic.push(&topic.next).await, Ok(Pushed::Arrived));
        assert_eq!(topic.published("topic"), topic.next.as_str());
    }
}

#[tokio::test]
async fn a_branch_that_is_deleted_at_the_last_moment_stays_deleted() {
    for topic in Topic::both() {
        topic.at_the_last_moment("-d refs/heads/topic");
        assert_eq!(topic.push(&topic.next).await, Ok(Pushed::HeadMoved));
        assert_eq!(topic.published("topic"), "");
    }
}

#[tokio::test]
async fn a_branch_that_is_rewound_at_the_last_moment_stays_rewound() {
    for topic in Topic::both() {
        topic.at_the_last_moment(&format!("refs/heads/topic {}", topic.repo.first));
        assert_eq!(topic.push(&topic.next).await, Ok(Pushed::HeadMoved));
        assert_eq!(topic.published("topic"), topic.repo.first.as_str());
    }
}

#[tokio::test]
async fn a_branch_that_is_rewound_during_the_upload_stays_rewound() {
    let topic = Topic::remote();
    let first = &topic.repo.first;
    let rewind = format!("env -u GIT_QUARANTINE_PATH git update-ref refs/heads/topic {first}");
    topic.repo.scratch.script("origin/hooks/pre-receive", &rewind);
    assert_eq!(topic.push(&topic.next).await, Ok(Pushed::HeadMoved));
    assert_eq!(topic.published("topic"), first.as_str());
}

#[tokio::test]
async fn a_commit_that_is_no_fast_forward_is_refused() {
    for topic in Topic::both() {
        let sibling = topic.repo.commit(&topic.repo.first, &[("other", "")]);
        for commit in [&sibling, &topic.repo.first] {
            assert_eq!(topic.push(commit).await.unwrap_err().kind, FailureKind::Failed);
            assert_eq!(topic.published("topic"), topic.head.as_str());
        }
    }
}

#[tokio::test]
async fn a_new_branch_is_started_and_an_existing_one_is_left_alone() {
    for topic in Topic::both() {
        assert_eq!(topic.start("new").await, Ok(Pushed::Arrived));
        assert_eq!(topic.start("new").await, Ok(Pushed::Arrived));
        assert_eq!(topic.published("new"), topic.next.as_str());
        assert_eq!(topic.start("topic").await, Ok(Pushed::HeadMoved));
        assert_eq!(topic.published("topic"), topic.head.as_str());
    }
}

#[tokio::test]
async fn a_branch_that_somebody_starts_at_the_last_moment_is_left_alone() {
    for topic in Topic::both() {
        topic.at_the_last_moment(&format!("refs/heads/new {}", topic.head));
        assert_eq!(topic.start("new").await, Ok(Pushed::HeadMoved));
        assert_eq!(topic.published("new"), topic.head.as_str());
    }
}

#[tokio::test]
async fn a_push_that_a_server_hook_rejects_fails_with_the_hooks_words() {
    let topic = Topic::remote();
    topic.repo.scratch.script("origin/hooks/pre-receive", "echo Connection refused; exit 1");
    let failure = topic.push(&topic.next).await.unwrap_err();
    assert!(failure.message.contains("Connection refused"), "{failure}");
    assert_eq!((failure.kind, failure.cause), (FailureKind::Failed, Some(Cause::PushRefused)));
}

#[tokio::test]
async fn a_remote_that_is_gone_is_a_fault_of_the_set_up() {
    let topic = Topic::remote();
    topic.repo.git("remote set-url origin ../gone");
    let git = topic.repo.open().await;
    let checked = git.check_pushing(&topic.to, &Branch::new("topic"), &topic.head).await;
    for failure in [checked.unwrap_err(), topic.push(&topic.next).await.unwrap_err()] {
        assert_eq!((failure.kind, failure.cause), (FailureKind::Setup, Some(Cause::NotFound)));
    }
}

#[tokio::test]
async fn a_checked_out_branch_moves_with_its_files_and_only_while_it_is_clean() {
    let topic = Topic::at(Destination::Local);
    topic.repo.git("worktree add --quiet ../linked topic");
    topic.repo.scratch.write("linked/file", "mine\n");
    assert!(topic.push(&topic.next).await.is_err());
    assert_eq!(topic.repo.scratch.read("linked/file"), "mine\n");

    topic.repo.git("-C ../linked checkout --quiet file");
    assert_eq!(topic.push(&topic.next).await, Ok(Pushed::Arrived));
    assert_eq!(topic.repo.scratch.read("linked/file"), "next\n");
}

#[tokio::test]
async fn a_branch_that_is_being_rebased_does_not_move() {
    let topic = Topic::at(Destination::Local);
    topic.repo.git("switch --quiet topic");
    let rebase = ["-c", "sequence.editor=echo break >", "rebase", "--interactive", "main"];
    topic.repo.scratch.git("repo", &rebase);
    assert!(topic.push(&topic.next).await.is_err());
    assert_eq!(topic.published("topic"), topic.head.as_str());
}

#[tokio::test]
async fn a_rewind_moves_the_branch_back_and_can_be_repeated() {
    for topic in Topic::both() {
        assert_eq!(topic.rewind(&topic.repo.first).await, Ok(Pushed::Arrived));
        assert_eq!(topic.rewind(&topic.repo.first).await, Ok(Pushed::Arrived));
        assert_eq!(topic.published("topic"), topic.repo.first.as_str());
    }
}

#[tokio::test]
async fn a_rewind_leaves_a_branch_that_has_gained_a_commit() {
    for topic in Topic::both() {
        topic.push(&topic.next).await.unwrap();
        assert_eq!(topic.rewind(&topic.repo.first).await, Ok(Pushed::HeadMoved));
        assert_eq!(topic.published("topic"), topic.next.as_str());
    }
}

#[tokio::test]
async fn a_rewind_leaves_a_branch_that_gains_a_commit_at_the_last_moment() {
    for topic in Topic::both() {
        topic.repo.git(&format!("push --quiet origin {}:refs/heads/other", topic.next));
        topic.at_the_last_moment(&format!("refs/heads/topic {}", topic.next));
        assert_eq!(topic.rewind(&topic.repo.first).await, Ok(Pushed::HeadMoved));
        assert_eq!(topic.published("topic"), topic.next.as_str());
    }
}

#[tokio::test]
async fn a_rewind_to_a_commit_that_is_no_ancestor_is_refused() {
    for topic in Topic::both() {
        let sibling = topic.repo.commit(&topic.repo.first, &[("other", "")]);
        for commit in [&sibling, &topic.next] {
            assert_eq!(topic.rewind(commit).await.unwrap_err().kind, FailureKind::Failed);
            assert_eq!(topic.published("topic"), topic.head.as_str());
        }
    }
}

#[tokio::test]
async fn a_checked_out_branch_is_rewound_with_its_files_and_only_while_it_is_clean() {
    let topic = Topic::at(Destination::Local);
    topic.repo.git("worktree add --quiet ../linked topic");
    topic.repo.scratch.write("linked/file", "mine\n");
    assert!(topic.rewind(&topic.repo.first).await.is_err());
    assert_eq!(topic.repo.scratch.read("linked/file"), "mine\n");
    assert_eq!(topic.published("topic"), topic.head.as_str());

    topic.repo.git("-C ../linked checkout --quiet file");
    assert_eq!(topic.rewind(&topic.repo.first).await, Ok(Pushed::Arrived));
    assert_eq!(topic.repo.scratch.read("linked/file"), "first\n");
    assert_eq!(topic.published("topic"), topic.repo.first.as_str());
}

#[tokio::test]
async fn a_rewind_does_not_overwrite_an_untracked_file() {
    let mut topic = Topic::at(Destination::Local);
    topic.repo.git("worktree add --quiet ../linked topic");
    topic.repo.git("-C ../linked rm --quiet file");
    topic.head = CommitId::new(topic.repo.scratch.commit("linked", &[]));
    topic.repo.scratch.write("linked/file", "mine\n");
    assert!(topic.rewind(&topic.repo.first).await.is_err());
    assert_eq!(topic.repo.scratch.read("linked/file"), "mine\n");
    assert_eq!(topic.published("topic"), topic.head.as_str());
}

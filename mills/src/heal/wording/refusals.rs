//! Why `accept`, `reject` or `undo` does nothing, and why a base is not brought in.

use pacts::{
    failure::Failure,
    forge::{Pull, Unreadable},
    heal::{KeptCommits, Target},
    scm::CommitId,
};

use crate::specs;

fn name(target: &Target) -> String {
    target.number().map_or("the base".to_owned(), |number| number.to_string())
}

pub fn is_claimed(subject: &str) -> Failure {
    Failure::failed(format!("another cast is working on {subject}"))
        .hint("wait for it to end, or answer its question: `rituals inbox` shows any")
}

pub fn nothing_is_kept(target: &Target) -> Failure {
    Failure::setup(format!("no work is held for {}", name(target)))
        .hint("`rituals inbox` lists what is held, and `rituals undo` takes back a push")
}

pub fn kept_elsewhere(kept: &KeptCommits) -> Failure {
    Failure::setup(format!("the work is kept in another clone, at {}", kept.root.display()))
        .hint("accept it there")
}

pub fn nothing_was_pushed(target: &Target) -> Failure {
    Failure::setup(format!("no heal of {} is on record on this machine", name(target)))
        .hint("`rituals reject` drops work that is held, and `git revert` takes back any commit")
}

pub fn cannot_undo(reason: &str) -> Failure {
    Failure::setup(format!("nothing was undone: {reason}"))
}

pub fn push_is_not_here(tip: &CommitId) -> Failure {
    cannot_undo(&format!("this clone does not have commit {}", tip.short()))
}

pub fn commits_follow_the_merge(tip: &CommitId) -> Failure {
    cannot_undo(&format!("the heal brought the base in, and the branch has moved on from {}", tip.short()))
        .hint("moving it back would lose commits, and a revert would remove the base's work; change the files in a new commit")
}

pub fn revert_conflicts(tip: &CommitId, paths: &[String]) -> Failure {
    cannot_undo(&format!("later commits have changed the same lines of {}", paths.join(", ")))
        .hint(format!("run `git revert {}` on the branch, and resolve the conflicts", tip.short()))
}

pub fn branch_moved() -> Failure {
    cannot_undo("somebody has just pushed to the branch").hint("run the command again")
}

pub fn has_another_base(pull: &Pull, other: &Pull) -> Failure {
    let Pull { number, base, .. } = other;
    Failure::failed(format!("{number} would then bring {} into {base}", pull.base))
        .hint("give one of the two pull requests a branch of its own")
}

pub fn other_pull_is_unreadable(other: &Unreadable) -> Failure {
    let Unreadable { number, why, .. } = other;
    Failure::failed(format!("{number} is from the same branch, and could not be read: {why}"))
}

pub fn too_long_to_rebase() -> Failure {
    Failure::failed(format!("the branch has over {} commits to rebase", specs::REBASED_COMMITS))
        .hint("squash some, or give `--update merge`")
}

pub fn cannot_rebase_root(commit: &CommitId) -> Failure {
    Failure::failed(format!("{} begins another history, which cannot be rebased", commit.short()))
        .hint("give `--update merge`")
}

pub fn nothing_to_rebase() -> Failure {
    Failure::failed("the base has all the branch's changes, so a rebase would leave no commit")
        .hint("close the pull request")
}

pub fn lacks_workflow_scope(workflow: &str) -> Failure {
    Failure::failed(format!("that changes {workflow}, and the token lacks the `workflow` scope"))
        .hint("run `gh auth refresh -s workflow`; if git pushes with another credential, give --retry")
}

pub fn agent_keeps_failing(tries: usize) -> Failure {
    let calls = pacts::text::count(tries, "agent call");
    Failure::failed(format!("left alone after {calls} failed")).hint(super::stops::NEW_TRIES)
}

pub fn no_projects() -> Failure {
    Failure::setup("--all heals the folders in `heal.projects`, and there are none")
        .hint("add `projects = [\"~/code/shop\"]` under [heal] in your own config")
}

/// It ends a cast that repeats.
pub fn plan_is_declined() -> Failure {
    let stop = Failure::stopped(pacts::failure::Signal::Cancel);
    Failure { message: "stopped: you said no to the plan".to_owned(), ..stop }
}

pub fn no_is_not_shared(why: Failure) -> Failure {
    why.during("it is rejected here, but workers and runners could not be told")
        .hint("run the same command again once the remote can be reached")
}

//! What an action would do, for the user to confirm.

use pacts::{
    failure::Result,
    heal::HealCommit,
    inbox::{Action, RecordedPull},
    scm::Scm,
    text::count,
};

use super::{actions, cards::commit_line};
use crate::heal::patch;

const DIFF_LINES: usize = 2000;

pub async fn of(pull: &RecordedPull, action: Action, scm: &dyn Scm) -> Result<String> {
    let commits = commits_of(pull, action);
    let mut text = consequence(pull, action, &commits);
    for commit in commits {
        text += &format!("\n\n{}\n", commit_line(commit));
        text += &match patch::diff(scm, commit).await {
            Ok(diff) => shortened(&diff, commit),
            // Another clone may have pushed the commit, and this one has yet to fetch it.
            Err(failure) => format!("Its diff cannot be shown: {failure}"),
        };
    }
    Ok(text)
}

/// The commits that the action pushes, drops or takes back.
fn commits_of(pull: &RecordedPull, action: Action) -> Vec<&HealCommit> {
    match action {
        Action::Accept | Action::Reject => {
            pull.record.kept.iter().flat_map(|kept| &kept.commits).collect()
        }
        Action::Undo => actions::undoable(pull),
        Action::Take | Action::Hint | Action::AnswerThreads => Vec::new(),
    }
}

fn consequence(pull: &RecordedPull, action: Action, commits: &[&HealCommit]) -> String {
    let branch = &pull.branch;
    let amount = count(commits.len(), "commit");
    match action {
        Action::Accept => format!(
            "This pushes {amount} to {branch}. If the branch has moved, the work is carried over \
             and must pass the gate again."
        ),
        Action::Reject => format!(
            "This drops {amount} for good, and leaves {branch} as it is. With a hint, the next \
             heal tries again with your words."
        ),
        Action::Undo => match commits.first() {
            Some(first) if commits.iter().any(|commit| commit.merges.is_some()) => format!(
                "This moves {branch} back to {}, which removes {amount}. It is refused if other \
                 commits follow. The change will not be made again.",
                first.parent.short()
            ),
            _ => format!(
                "This pushes a revert of {amount} to {branch}. The change will not be made again."
            ),
        },
        Action::Take => format!("This opens the attempt at {branch} in a worktree of yours."),
        Action::Hint => format!(
            "This heals {branch} again, with your words for the agent, and pushes what passes."
        ),
        Action::AnswerThreads => format!(
            "This starts a cast that asks you about each waiting thread of {branch}, and then \
             pushes the fixes and posts the replies."
        ),
    }
}

fn shortened(diff: &str, commit: &HealCommit) -> String {
    let mut text = diff.lines().take(DIFF_LINES).collect::<Vec<_>>().join("\n");
    if diff.lines().count() > DIFF_LINES {
        text += &format!("\n… see the rest with: git show {}", commit.id.short());
    }
    text
}

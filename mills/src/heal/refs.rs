//! The names under `refs/rituals/`. Releases have stored them, so they must not change.

use pacts::{
    failure::{Failure, Result},
    forge::PullNumber,
    heal::{HealCommit, KeptWork, Target, Work},
    scm::{CommitId, TreeId},
    text::digest,
};

/// Green commits that wait to be pushed.
pub const GREEN: &str = "green";
/// Replies that are written and not yet posted.
pub const REPLIES: &str = "replies";
/// Threads that are to get no reply.
pub const PASSED_OVER: &str = "passed-over";
/// On the remote: the copies of records.
pub const SHARED: &str = "shared";
/// The repairs of a base for which a pull request was opened.
pub const OFFERED: &str = "offered";

/// The number under which a target's work is stored. A base's is stored under 0, which no pull
/// request has.
pub fn stored_number(target: &Target) -> u64 {
    folder_number(target.number())
}

fn folder_number(number: Option<PullNumber>) -> u64 {
    number.map_or(0, |number| number.0)
}

pub fn green_folder(target: &Target) -> String {
    green_folder_of(target.number())
}

pub fn green_folder_of(number: Option<PullNumber>) -> String {
    format!("{GREEN}/{}", folder_number(number))
}

pub fn shared(number: Option<PullNumber>) -> String {
    format!("{SHARED}/{}", folder_number(number))
}

/// The reverse of [`shared`]. `None` for any other name.
pub fn number_of_shared(name: &str) -> Option<Option<PullNumber>> {
    let number = name.strip_prefix(SHARED)?.strip_prefix('/')?.parse().ok()?;
    let pull = (number > 0).then_some(PullNumber(number));
    Some(pull)
}

/// The name says which head the commits were made on, for which base, and whether an agent had a
/// hand in them.
pub fn green(target: &Target, by_agent: bool) -> String {
    let head = target.head().short();
    let base = digest([target.base().as_str()]);
    let author = if by_agent { "-agent" } else { "" };
    format!("{}/{head}-{base:.6}{author}", green_folder(target))
}

/// Where the commits of `work` are kept until they are pushed.
pub fn kept_commits(work: &Work) -> KeptWork {
    let target = work.target();
    KeptWork::Commits { name: green(target, work.is_by_agent()), head: target.head().clone() }
}

/// A tree that will not be pushed.
pub fn attempt(target: &Target, tree: &TreeId) -> String {
    format!("kept/{}/{tree:.8}", stored_number(target))
}

/// The folder for the edits of agent calls that failed or were cut off.
pub fn unfinished_edits(target: &Target) -> String {
    format!("kept/{}/unfinished", stored_number(target))
}

/// Green commits that are no longer to be pushed.
pub fn set_aside(number: Option<PullNumber>, tip: &CommitId) -> String {
    format!("kept/{}/{}", folder_number(number), tip.short())
}

/// Commits to which the user has said no.
pub fn rejected(number: Option<PullNumber>, tip: &CommitId) -> String {
    format!("rejected/{}/{}", folder_number(number), tip.short())
}

/// The heads that rebases have replaced.
pub fn replaced_folder(number: PullNumber) -> String {
    format!("replaced/{}", number.0)
}

/// The commit that `commits` were made on, and the last of them.
pub fn ends_of(commits: &[HealCommit]) -> Result<(&CommitId, &CommitId)> {
    match (commits.first(), commits.last()) {
        (Some(first), Some(last)) => Ok((&first.parent, &last.id)),
        _ => Err(Failure::failed("the record of this pull request names work with no commit")),
    }
}

/// The repair of the base's commit `head`.
pub fn offered(head: &CommitId) -> String {
    format!("{OFFERED}/{}", head.short())
}

pub fn replies_folder(number: PullNumber) -> String {
    format!("{REPLIES}/{}", number.0)
}

/// Threads that an unattended cast has tried, and could not answer.
pub fn unanswered_folder(number: PullNumber) -> String {
    format!("unanswered/{}", number.0)
}

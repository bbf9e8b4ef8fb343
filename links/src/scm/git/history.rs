//! Reading a branch's commits, and where it has been.

use pacts::{
    clock::Timestamp,
    failure::{Failure, Result},
    scm::{Branch, CommitId, HistoryCommit, TouchedFile},
};

use super::{Git, invoke::fields, scratch::ScratchTree};

/// So many paths always fit on a command line.
const MOST_PATHS: usize = 200;

/// The arguments that leave `other` out of the history of `head`. With `^other` alone, git stops
/// looking by the dates of commits, and lists shared ones if somebody's clock was wrong.
pub(super) fn without(head: &CommitId, other: &CommitId) -> [String; 2] {
    [format!("^{other}"), format!("{head}...{other}")]
}

pub(super) async fn list(
    git: &Git,
    head: &CommitId,
    others: &[CommitId],
    paths: &[String],
    limit: usize,
) -> Result<Vec<HistoryCommit>> {
    let commits: Vec<_> = others.iter().chain([head]).map(CommitId::as_str).collect();
    let paths = if paths.len() > MOST_PATHS { &[] } else { paths };
    let listed = git
        .cached(&commits, ["log", "-z", "--raw", "--no-abbrev", "--no-renames", "--no-color"])
        .args(["--no-show-signature", "--no-follow", "--no-notes", "--no-relative", "--root"])
        .args(["--topo-order", "--reverse", "--full-history", "--full-diff", "--encoding=UTF-8"])
        .args(["--format=%H %P%n%ae%n%at%n%ct%n%s", &format!("--max-count={limit}")])
        .args([head.as_str()])
        .args(others.iter().flat_map(|other| without(head, other)))
        .args(["--"])
        .args(paths.iter().map(|path| format!(":(top,literal){path}")))
        .bytes()
        .await?;
    parse(&listed).ok_or_else(|| Failure::failed(format!("cannot read the history of {head}")))
}

/// Each commit's field is followed by two for each file: what has changed, and its path.
fn parse(listed: &[u8]) -> Option<Vec<HistoryCommit>> {
    let mut commits = Vec::<HistoryCommit>::new();
    let mut fields = fields(listed);
    while let Some(field) = fields.next() {
        let field = field.trim_start_matches('\n');
        if let Some(change) = field.strip_prefix(':') {
            let [old_mode, new_mode, old, new, _] = change.split(' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            commits.last_mut()?.files.push(TouchedFile {
                path: fields.next()?.into_owned(),
                before: format!("{old_mode} {old}"),
                after: format!("{new_mode} {new}"),
            });
        } else if !field.is_empty() {
            commits.push(parse_commit(field)?);
        }
    }
    Some(commits)
}

fn parse_commit(field: &str) -> Option<HistoryCommit> {
    let [ids, author, authored, committed, subject] = field.splitn(5, '\n').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    // Git prints nothing for a date that it cannot read.
    let time = |seconds: &str| Timestamp(seconds.parse::<i64>().unwrap_or(0).saturating_mul(1000));
    let mut ids = ids.split_whitespace().map(CommitId::new);
    Some(HistoryCommit {
        id: ids.next()?,
        parents: ids.collect(),
        author: author.to_owned(),
        authored: time(authored),
        committed: time(committed),
        subject: subject.to_owned(),
        files: Vec::new(),
    })
}

pub(super) async fn earlier_fork_points(
    git: &Git,
    branch: &Branch,
    head: &CommitId,
) -> Result<Vec<CommitId>> {
    let patterns = [format!("refs/heads/{branch}"), format!("refs/remotes/*/{branch}")];
    let names = git.git(["for-each-ref", "--format=%(refname)"]).args(patterns).text().await?;
    let mut points = Vec::new();
    for name in names.lines() {
        let found = git.git(["merge-base", "--fork-point", name, head.as_str()]);
        points.extend(found.text_if_found().await?.map(CommitId::new));
    }
    points.dedup();
    Ok(points)
}

pub(super) async fn heads_containing(git: &Git, commit: &CommitId) -> Result<Vec<CommitId>> {
    let listed = git
        .git(["for-each-ref", "--format=%(objectname)", "--sort=-committerdate", "--contains"])
        .args([commit.as_str(), "refs/heads", "refs/remotes"])
        .text()
        .await?;
    let mut heads: Vec<_> = listed.lines().map(CommitId::new).collect();
    heads.dedup();
    Ok(heads)
}

/// It runs where no attribute applies, since a `textconv` program may decrypt a file.
pub(super) async fn range_diff(
    git: &Git,
    old: &[CommitId; 2],
    new: &[CommitId; 2],
) -> Result<String> {
    let ranges = [old, new].map(|[start, end]| format!("{start}..{end}"));
    let scratch = ScratchTree::new(git)?;
    // A commit whose conflict was resolved differs much, and is still to be shown beside its copy.
    let compare = scratch.git(["range-diff", "--no-color", "--no-notes", "--creation-factor=999"]);
    compare.args(ranges).text().await
}

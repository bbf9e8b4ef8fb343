//! Merging with no checkout. No merge driver runs here, since one may run any file of the project.

use std::collections::BTreeMap;

use pacts::{
    failure::Result,
    process::Captured,
    scm::{CommitId, Content, DriverMerge, Merge, TreeId},
};

use super::{Git, diff, invoke::fields, scratch::ScratchTree};
use crate::{DRIVER_KEYS, TEXT_MERGE_DRIVER, git_failure, replaced_drivers};

const EMPTY_SHA1_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
const EMPTY_SHA256_TREE: &str = "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321";

pub(super) struct MergeWithStages {
    pub merge: Merge,
    pub stages: Vec<Stage>,
}

/// One version of a conflicted file, as an index holds it.
pub(super) struct Stage {
    pub mode: String,
    pub object: String,
    /// 1 for the ancestor's version, 2 for ours and 3 for theirs.
    pub number: u8,
    pub path: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    AsForTheUser,
    Plain,
    /// Every file that has a driver is a conflict, so that git lists its versions.
    ListingDrivers,
}

pub(super) async fn as_for_the_user(
    git: &Git,
    ours: &CommitId,
    theirs: &CommitId,
) -> Result<MergeWithStages> {
    let scratch = with_attributes_of(git, ours).await?;
    merge_in(git, &scratch, [ours, theirs], Kind::AsForTheUser).await
}

pub(super) async fn plainly(git: &Git, ours: &CommitId, theirs: &CommitId) -> Result<Merge> {
    Ok(merge_in(git, &ScratchTree::new(git)?, [ours, theirs], Kind::Plain).await?.merge)
}

pub(super) async fn for_drivers(
    git: &Git,
    ours: &CommitId,
    theirs: &CommitId,
) -> Result<Vec<DriverMerge>> {
    let config = driver_config(git).await?;
    let commands: BTreeMap<_, _> =
        config.split('\0').filter_map(|entry| entry.split_once('\n')).collect();
    if commands.is_empty() {
        return Ok(Vec::new());
    }
    let scratch = with_attributes_of(git, ours).await?;
    let MergeWithStages { merge, stages } =
        merge_in(git, &scratch, [ours, theirs], Kind::ListingDrivers).await?;
    let default = git.cached(&[], ["config", "--get", "merge.default"]).text_if_found().await?;
    let paths: String = merge.conflicts.iter().flat_map(|path| [path, "\0"]).collect();
    let asked = scratch.git(["check-attr", "-z", "--stdin", "merge"]).stdin(paths).bytes().await?;

    let mut merges = Vec::new();
    for [path, _, value] in fields(&asked).collect::<Vec<_>>().as_chunks().0 {
        let name = match &default {
            Some(default) if value == "unspecified" => default.as_str(),
            _ => value,
        };
        let version = |number| {
            let stage = stages.iter().find(|it| it.path == *path && it.number == number)?;
            if stage.mode.starts_with("100") { Some(stage.object.clone()) } else { None }
        };
        if let Some(command) = commands.get(&*format!("merge.{name}.driver"))
            && let (Some(ours), Some(theirs)) = (version(2), version(3))
        {
            let path = path.to_string();
            let command = command.to_string();
            merges.push(DriverMerge { path, command, ancestor: version(1), ours, theirs });
        }
    }
    Ok(merges)
}

async fn driver_config(git: &Git) -> Result<String> {
    let listed = git.cached(&[], ["config", "--null", "--get-regexp", DRIVER_KEYS]);
    Ok(listed.text_if_found().await?.unwrap_or_default())
}

/// A worktree that has only the `.gitattributes` files of `commit`.
async fn with_attributes_of<'a>(git: &'a Git, commit: &CommitId) -> Result<ScratchTree<'a>> {
    let nothing = if commit.as_str().len() == 64 { EMPTY_SHA256_TREE } else { EMPTY_SHA1_TREE };
    let list = git.cached(&[commit.as_str()], ["diff-tree", "-r", "-z", "--raw", nothing]);
    let listed = list.args([commit.as_str(), "--", ":(top,glob)**/.gitattributes"]).bytes().await?;
    let listed: Vec<_> = fields(&listed).collect();
    let mut files = Vec::new();
    for [change, path] in listed.as_chunks().0 {
        if let [_, mode, _, blob, _] = change.split(' ').collect::<Vec<_>>()[..]
            && mode.starts_with("100")
        {
            files.push((path, blob));
        }
    }
    let blobs: Vec<_> = files.iter().map(|(_, blob)| *blob).collect();
    let contents = diff::read_blobs(git, &blobs).await?;
    let scratch = ScratchTree::new(git)?;
    for (path, blob) in files {
        if let Some(text) = contents.get(blob).and_then(Content::text) {
            scratch.write(path, text)?;
        }
    }
    Ok(scratch)
}

async fn merge_in(
    git: &Git,
    scratch: &ScratchTree<'_>,
    sides: [&CommitId; 2],
    kind: Kind,
) -> Result<MergeWithStages> {
    let driver = if kind == Kind::ListingDrivers { "false" } else { TEXT_MERGE_DRIVER };
    let mut settings = replaced_drivers(&driver_config(git).await?, driver);
    settings.push("merge.conflictStyle=zdiff3".to_owned());
    if kind == Kind::Plain {
        settings.push("core.attributesFile=/dev/null".to_owned());
    }
    let sides = sides.map(CommitId::as_str);
    let mut call = scratch.git(["merge-tree", "--write-tree", "-z"]).settings(&settings);
    if sides.iter().all(|side| super::is_hash(side)) {
        call = call.cached_in(&git.cache);
    }
    parse(&call.args(sides).accepting(1).await?)
}

fn parse(ran: &Captured) -> Result<MergeWithStages> {
    let mut fields = fields(&ran.stdout);
    let tree = fields.next().ok_or_else(|| git_failure("merge-tree", ran))?;
    let mut stages = Vec::new();
    for entry in fields.by_ref().take_while(|entry| !entry.is_empty()) {
        stages.push(parse_stage(&entry).ok_or_else(|| git_failure("merge-tree", ran))?);
    }
    let mut conflicts: Vec<_> = stages.iter().map(|stage| stage.path.clone()).collect();
    conflicts.dedup();

    // Each message is a count, that many paths, a kind, and the text.
    let mut messages = String::new();
    let mut paths_in_messages = Vec::new();
    while let Some(count) = fields.next().and_then(|count| count.parse().ok()) {
        let paths: Vec<String> = fields.by_ref().take(count).map(Into::into).collect();
        if let (Some(kind), Some(text)) = (fields.next(), fields.next())
            && kind.starts_with("CONFLICT")
        {
            messages += &format!("{}\n", text.trim_end());
            paths_in_messages.extend(paths);
        }
    }
    // A folder that was renamed two ways conflicts although no file does.
    if conflicts.is_empty() && !ran.exit.passed() {
        conflicts = paths_in_messages;
    }
    Ok(MergeWithStages { merge: Merge { tree: TreeId::new(tree), conflicts, messages }, stages })
}

/// Reads `MODE OBJECT NUMBER \t PATH`.
fn parse_stage(entry: &str) -> Option<Stage> {
    let (version, path) = entry.split_once('\t')?;
    let [mode, object, number] = version.split(' ').collect::<Vec<_>>()[..] else { return None };
    Some(Stage {
        mode: mode.to_owned(),
        object: object.to_owned(),
        number: number.parse().ok()?,
        path: path.to_owned(),
    })
}

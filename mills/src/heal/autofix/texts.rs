//! The rules of [`text_merge`], applied to the files of a merge.

use pacts::{
    cast::Cast,
    failure::Result,
    guard::{ConflictedFile, Edit, Finding},
    heal::Change,
    scm::{CommitId, Content, Scm, TreeId},
};
use tracing::debug;

use super::{exact_text, fork_tree, is_exact_path};
use crate::text_merge::{self, Versions, changelog};

/// The files of a merge: at its ancestor, on each side, and as it stands.
pub struct Sides {
    fork: TreeId,
    branch: TreeId,
    base: TreeId,
    merged: TreeId,
}

impl Sides {
    pub async fn new(
        scm: &dyn Scm,
        [branch, base]: [&CommitId; 2],
        merged: &TreeId,
    ) -> Result<Self> {
        Ok(Self {
            fork: fork_tree(scm, branch, base).await?,
            branch: scm.tree_of(branch).await?,
            base: scm.tree_of(base).await?,
            merged: merged.clone(),
        })
    }

    pub async fn of(scm: &dyn Scm, change: &Change) -> Result<Self> {
        Self::new(scm, [&change.work.tip, change.base_side()], &change.tree).await
    }
}

/// A text file that both sides have changed under the same name.
struct EditedFile {
    path: String,
    versions: Versions<String>,
    /// As the change has it now.
    current: String,
}

impl EditedFile {
    fn versions(&self) -> Versions<&str> {
        self.versions.map(String::as_str)
    }
}

/// The change's tree, with those of the conflicted `paths` resolved that the rules can resolve.
pub async fn resolve(cast: &Cast, change: &Change, paths: &[String]) -> Result<TreeId> {
    if paths.is_empty() {
        return Ok(change.tree.clone());
    }
    let scm = cast.services().scm().await?;
    let mut texts = Vec::new();
    for file in edited_files(&*scm, &Sides::of(&*scm, change).await?, paths).await? {
        match text_merge::merge(&file.path, file.versions()) {
            Ok(text) if guard_accepts(cast, &file, &text) => texts.push((file.path, text)),
            Ok(_) => debug!(file.path, "the guard objects to what the rules merged"),
            Err(doubt) => debug!(file.path, ?doubt, "the rules leave this conflict"),
        }
    }
    with_texts(&*scm, &change.tree, &texts).await
}

/// The change's tree, with those of `paths` that another tool has resolved in `proposed` and that
/// lose nothing there.
pub async fn take_sound(
    cast: &Cast,
    change: &Change,
    paths: &[String],
    proposed: &TreeId,
) -> Result<TreeId> {
    let scm = cast.services().scm().await?;
    let proposals = scm.changes(&change.tree, proposed, paths).await?;
    let mut texts = Vec::new();
    for file in edited_files(&*scm, &Sides::of(&*scm, change).await?, paths).await? {
        let proposal = proposals.iter().find(|proposal| proposal.path == file.path);
        let Some(text) = proposal.and_then(|proposal| exact_text(&proposal.after)) else {
            continue;
        };
        match text_merge::check(&file.path, file.versions(), text) {
            Ok(()) if guard_accepts(cast, &file, text) => texts.push((file.path, text.to_owned())),
            Ok(()) => debug!(file.path, "the guard objects to what the tool merged"),
            Err(doubt) => debug!(file.path, ?doubt, "what the tool merged is not taken"),
        }
    }
    with_texts(&*scm, &change.tree, &texts).await
}

/// Takes the branch's changelog entries out of a release that the merge has put them in. Git does
/// that with no conflict, and an agent or mergiraf may too.
pub async fn keep_entries_unreleased(cast: &Cast, sides: &Sides) -> Result<TreeId> {
    let scm = cast.services().scm().await?;
    let mut paths = scm.changed_paths(&sides.branch, &sides.merged).await?;
    paths.retain(|path| changelog::is_changelog(path) && is_exact_path(path));
    let mut texts = Vec::new();
    for file in edited_files(&*scm, sides, &paths).await? {
        if let Some(text) = changelog::keep_unreleased(&file.path, file.versions(), &file.current) {
            cast.say(format!(
                "the base has made a release, so the branch's entries in {} move to the unreleased section",
                file.path
            ));
            texts.push((file.path, text));
        }
    }
    with_texts(&*scm, &sides.merged, &texts).await
}

/// Whether the guard finds the work of both sides in `resolved`. A file that it would hold or undo
/// is better left to the agent at once.
fn guard_accepts(cast: &Cast, file: &EditedFile, resolved: &str) -> bool {
    let content = |text: &str| Some(Content::Text(text.to_owned()));
    let conflict = ConflictedFile {
        path: file.path.clone(),
        fork: content(&file.versions.fork),
        branch: content(&file.versions.branch),
        base: content(&file.versions.base),
        marked: content(&file.current),
        resolved: content(resolved),
    };
    let edit = Edit { conflicts: vec![conflict], ..Edit::default() };
    !cast.services().guard().inspect_edit(&edit).iter().any(Finding::is_objection)
}

async fn edited_files(scm: &dyn Scm, sides: &Sides, paths: &[String]) -> Result<Vec<EditedFile>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let on_branch = scm.changes(&sides.fork, &sides.branch, paths).await?;
    let on_base = scm.changes(&sides.fork, &sides.base, paths).await?;
    let now = scm.changes(&sides.fork, &sides.merged, paths).await?;
    let file = |path: &String| {
        let [on_branch, on_base, now] =
            [&on_branch, &on_base, &now].map(|files| files.iter().find(|file| file.path == *path));
        let versions = Versions {
            fork: exact_text(&on_branch?.before)?.to_owned(),
            branch: exact_text(&on_branch?.after)?.to_owned(),
            base: exact_text(&on_base?.after)?.to_owned(),
        };
        let current = exact_text(&now?.after)?.to_owned();
        Some(EditedFile { path: path.clone(), versions, current })
    };
    Ok(paths.iter().filter_map(file).collect())
}

async fn with_texts(scm: &dyn Scm, tree: &TreeId, texts: &[(String, String)]) -> Result<TreeId> {
    if texts.is_empty() {
        return Ok(tree.clone());
    }
    scm.with_texts(tree, texts).await
}

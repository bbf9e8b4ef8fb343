//! Runs formatters and linters' fixes, and keeps their edits to the branch's own files.

use std::collections::HashSet;

use pacts::{
    cast::Cast,
    failure::Result,
    heal::Change,
    land::Misformat,
    scm::{Scm, TreeId},
    text::command_title,
};

use super::{exact_text, fork_tree, tool};

/// Where a project's own tools are when its task runner does not start them.
const OWN_TOOLS: &str = r#"PATH="$PWD/node_modules/.bin:$PWD/.venv/bin:$RITUALS_VENV/bin:$PATH""#;

/// The change's tree, after the first formatter that changes one of the branch's files: the
/// project's task, or else the tool that complained.
pub async fn run(cast: &Cast, change: &Change, misformat: &Misformat) -> Result<TreeId> {
    for command in cast.project().tasks.format.iter().chain(&misformat.format_command) {
        let tree = apply(cast, change, command).await?;
        if tree != change.tree {
            return Ok(tree);
        }
    }
    Ok(change.tree.clone())
}

/// The change's tree, with what `command` does to the branch's files.
pub async fn apply(cast: &Cast, change: &Change, command: &str) -> Result<TreeId> {
    let run = tool(cast, &format!("{OWN_TOOLS}; {command}"), &change.checkout())
        .title(command_title(command))
        .env("RITUALS_VENV", cast.project().root.join(".venv").to_string_lossy())
        .await?;
    // The exit code is ignored, since some tools fail to say that they changed a file.
    let Some(edited) = run.tree else { return Ok(change.tree.clone()) };
    only_branch_files(&*cast.services().scm().await?, change, &edited).await
}

/// The change's tree, with the files that the branch changes as they are in `formatted`.
async fn only_branch_files(scm: &dyn Scm, change: &Change, formatted: &TreeId) -> Result<TreeId> {
    let base_tree = match change.merge() {
        Some(_) => scm.tree_of(change.base_side()).await?,
        None => fork_tree(scm, &change.work.tip, change.base_side()).await?,
    };
    let branch_paths: HashSet<_> =
        scm.changed_paths(&base_tree, &change.tree).await?.into_iter().collect();
    let mut paths = scm.changed_paths(&change.tree, formatted).await?;
    if paths.iter().all(|path| branch_paths.contains(path)) {
        return Ok(formatted.clone());
    }
    paths.retain(|path| branch_paths.contains(path));
    let mut texts = Vec::new();
    for file in scm.changes(&change.tree, formatted, &paths).await? {
        if let Some(text) = exact_text(&file.after) {
            texts.push((file.path.clone(), text.to_owned()));
        }
    }
    scm.with_texts(&change.tree, &texts).await
}

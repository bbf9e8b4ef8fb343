//! Repairs that need no agent. What they make is landed as an agent's work is, and what they
//! cannot make is left to an agent.

mod format;
mod lockfile;
pub(crate) mod saved_resolutions;
pub(super) mod texts;

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::Result,
    heal::{AutoFixKind, AutoFixing, Change, HistoryEntry, Tool},
    land::{Misformat, Rewrite},
    pool::Checkout,
    scm::{CommitId, Content, Scm, TreeId},
    shell::Shell,
    text::{command_title, count},
};
use tracing::debug;

use super::{Heal, conflicts, history::History, post::suggestion};
use crate::{conflict_markers::ConflictedText, specs};

/// Takes paths on its input. A file that was added or renamed has no three versions, and is left.
const MERGIRAF: &str = r#"fork=$(git merge-base HEAD MERGE_HEAD) && t=$(mktemp -d) || exit
while IFS= read -rd '' path; do
  git cat-file blob "$fork:$path" > "$t/fork" && git cat-file blob "HEAD:$path" > "$t/ours" &&
    git cat-file blob "MERGE_HEAD:$path" > "$t/theirs" &&
    mergiraf merge "$t/fork" "$t/ours" "$t/theirs" -p "./$path" -o "$t/merged" < /dev/null &&
    cat "$t/merged" > "./$path"
done
true"#;

#[async_trait]
impl AutoFixing for Heal {
    async fn auto_fix(&self, cast: &Cast, change: Change, kind: AutoFixKind) -> Result<Change> {
        let mut fix = AutoFix { cast, change, helped: Vec::new() };
        match &kind {
            AutoFixKind::Conflicts => {
                if !fix.change.work.options.retry {
                    let tree = saved_resolutions::apply(cast, &fix.change).await?;
                    fix.take_resolution(Tool::SavedResolution, tree).await?;
                }
                if has_one_fork_point(&*cast.services().scm().await?, &fix.change).await? {
                    fix.apply_merge_rules().await?;
                    if self.has_mergiraf {
                        fix.run_mergiraf().await?;
                    }
                } else {
                    debug!("the two sides have no single fork point, so no text is merged");
                }
                fix.resolve_lockfiles().await?;
            }
            AutoFixKind::Suggestions => {
                if suggestion::apply_all(cast, &mut fix.change).await? {
                    fix.helped.push(Tool::Suggestion);
                }
            }
            AutoFixKind::Lockfiles => fix.resolve_lockfiles().await?,
            AutoFixKind::Format(misformat) => match fix.lint_and_format(misformat).await {
                Ok(()) => {}
                Err(failure) if failure.is_interruption() => return Err(failure),
                Err(failure) => {
                    cast.say(format!(
                        "the formatter or the linter could not run, so an agent goes on: {failure}"
                    ));
                }
            },
        }
        let AutoFix { mut change, helped, .. } = fix;
        debug!(?helped, "tried the tools that need no agent");
        change.record(HistoryEntry::AutoFixed { tried: kind, helped });
        Ok(change)
    }
}

/// One try with tools, as far as it has come.
struct AutoFix<'a> {
    cast: &'a Cast,
    change: Change,
    helped: Vec<Tool>,
}

impl AutoFix<'_> {
    /// Takes in the tree that `tool` has left.
    fn take(&mut self, tool: Tool, tree: TreeId) {
        if tree != self.change.tree {
            self.change.tree = tree;
            self.helped.push(tool);
        }
    }

    async fn take_resolution(&mut self, tool: Tool, tree: TreeId) -> Result<()> {
        if tree == self.change.tree {
            return Ok(());
        }
        self.take(tool, tree);
        conflicts::update(self.cast, &mut self.change, "").await
    }

    /// What a linter has rewritten may need formatting too.
    async fn lint_and_format(&mut self, misformat: &Misformat) -> Result<()> {
        let fixes = self.cast.project().tasks.lint_fixes.iter();
        for fix in fixes.filter(|fix| misformat.linters.contains(&fix.linter)) {
            let tree = format::apply(self.cast, &self.change, &fix.command).await?;
            self.take(Tool::Linter, tree);
        }
        let is_only_lint = misformat.format_command.is_none() && !misformat.linters.is_empty();
        if !is_only_lint || self.helped.contains(&Tool::Linter) {
            let tree = format::run(self.cast, &self.change, misformat).await?;
            self.take(Tool::Formatter, tree);
        }
        Ok(())
    }

    /// A conflict with no markers is one that git was told not to merge as text, or could not.
    async fn marked_paths(&self) -> Result<Vec<String>> {
        let scm = self.cast.services().scm().await?;
        let files = marked_files(&*scm, &self.change).await?;
        Ok(files.into_iter().map(|(path, _)| path).collect())
    }

    async fn apply_merge_rules(&mut self) -> Result<()> {
        let tree = texts::resolve(self.cast, &self.change, &self.marked_paths().await?).await?;
        self.take_resolution(Tool::MergeRules, tree).await
    }

    async fn run_mergiraf(&mut self) -> Result<()> {
        let paths = self.marked_paths().await?;
        if paths.is_empty() {
            return Ok(());
        }
        let run = tool(self.cast, MERGIRAF, &self.change.checkout())
            .title(format!("mergiraf on {}", count(paths.len(), "file")))
            .stdin(paths.iter().map(|path| format!("{path}\0")).collect::<String>())
            .unprepared()
            .await?;
        let Some(proposed) = run.tree else { return Ok(()) };
        let tree = texts::take_sound(self.cast, &self.change, &paths, &proposed).await?;
        self.take_resolution(Tool::Mergiraf, tree).await
    }

    /// Lockfiles follow from their manifests, so they wait until no other conflict is left.
    async fn resolve_lockfiles(&mut self) -> Result<()> {
        if !conflicts::are_all_lockfiles(&self.change.conflicts) {
            return Ok(());
        }
        for path in conflicts::paths(&self.change.conflicts) {
            if let Some((manager, tree)) = lockfile::resolve(self.cast, &self.change, &path).await?
            {
                // A package manager runs code from the shared caches, as a gate does.
                let rewrite = Rewrite { before: self.change.tree.clone(), after: tree.clone() };
                self.change.rewrites.push(rewrite);
                self.take_resolution(Tool::PackageManager(manager), tree).await?;
            }
        }
        Ok(())
    }
}

/// A tool is only a try, so it may not hold a heal up as long as a gate may.
fn tool<'a>(cast: &'a Cast, command: &str, files: &Checkout) -> Shell<'a> {
    cast.shell(command).title(command_title(command)).timeout(specs::TOOL_TIMEOUT).on(files)
}

/// Whether a path was read without loss, so that it names its file.
pub(super) fn is_exact_path(path: &str) -> bool {
    !path.contains(char::REPLACEMENT_CHARACTER)
}

/// The file's text, unless writing that text back would change the file's bytes.
pub(super) fn exact_text(content: &Option<Content>) -> Option<&str> {
    match content {
        Some(Content::Text(text)) => Some(text),
        _ => None,
    }
}

/// The unresolved files that have conflict markers, but for lockfiles.
async fn marked_files(scm: &dyn Scm, change: &Change) -> Result<Vec<(String, ConflictedText)>> {
    let mut paths = conflicts::paths(&change.conflicts);
    paths.retain(|path| conflicts::manager_of(path).is_none() && is_exact_path(path));
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let mut marked = Vec::new();
    for file in scm.changes(&change.work.tree, &change.tree, &paths).await? {
        if let Some(text) = exact_text(&file.after).and_then(ConflictedText::read) {
            marked.push((file.path, text));
        }
    }
    Ok(marked)
}

/// Whether all that the two sides share lies behind one commit. If each has merged the other, it
/// may not, and a merge from either fork point can bring back what one side has since reverted.
async fn has_one_fork_point(scm: &dyn Scm, change: &Change) -> Result<bool> {
    let tip = &change.work.tip;
    let base = change.base_side();
    let Some(fork_point) = scm.merge_base(tip, base).await? else { return Ok(false) };
    let since_fork = scm.log(tip, Some(&fork_point), specs::MERGE_BRANCH_COMMITS).await?.len();
    let only_on_branch = scm.log(tip, Some(base), specs::MERGE_BRANCH_COMMITS).await?.len();
    Ok(since_fork == only_on_branch && since_fork < specs::MERGE_BRANCH_COMMITS)
}

/// The tree of the commit at which the branch last took the base in.
async fn fork_tree(scm: &dyn Scm, branch: &CommitId, base: &CommitId) -> Result<TreeId> {
    let fork_point = scm.merge_base(branch, base).await?;
    scm.tree_of(fork_point.as_ref().unwrap_or(base)).await
}

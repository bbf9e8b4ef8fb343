//! What can be mended without an agent, and from what.

pub(super) mod format;
mod lockfile;
mod markers;

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use pacts::{
    failure::Result,
    heal::{Draft, Manager, Mender, Relocking},
    memory::{Memory, MemoryKey},
    scm::{Content, FileChange, Scm, TreeId},
};
use serde::{Deserialize, Serialize};

use self::markers::Conflicted;
use crate::specs;

pub struct Tinker {
    pub scm: Arc<dyn Scm>,
    pub memory: Arc<dyn Memory>,
    pub has_mergiraf: bool,
}

/// A whole file, since a resolution often reaches outside the markers.
#[derive(Serialize, Deserialize)]
struct Precedent {
    conflicted: String,
    resolved: String,
}

/// The file's text, unless writing that back would change its bytes.
fn exact(content: &Option<Content>) -> Option<&str> {
    content.as_ref()?.text().filter(|text| !text.contains(char::REPLACEMENT_CHARACTER))
}

impl Tinker {
    fn key(&self, path: &str, file: &Conflicted) -> Result<MemoryKey> {
        MemoryKey::of("resolution", (self.scm.location().to_string_lossy(), path, &file.hunks))
    }

    /// The unresolved files that have markers, but for lockfiles.
    async fn marked(&self, draft: &Draft) -> Result<Vec<(String, Conflicted)>> {
        let changes = self.scm.changes(&draft.work.tree, &draft.tree, &draft.unresolved).await?;
        let sources = changes.into_iter().filter(|change| Manager::of(&change.path).is_none());
        let read =
            |change: FileChange| Some((change.path, Conflicted::read(exact(&change.after)?)?));
        Ok(sources.filter_map(read).collect())
    }

    /// Where the branch last took the base in.
    async fn fork(&self, draft: &Draft) -> Result<TreeId> {
        let base = &draft.work.plan.pull.base_head;
        let fork = self.scm.merge_base(&draft.work.tip, base).await?;
        self.scm.tree_of(fork.as_ref().unwrap_or(base)).await
    }

    async fn base(&self, draft: &Draft) -> Result<TreeId> {
        self.scm.tree_of(&draft.work.plan.pull.base_head).await
    }
}

#[async_trait]
impl Mender for Tinker {
    async fn follow_precedents(&self, draft: &Draft) -> Result<TreeId> {
        let mut texts = Vec::new();
        for (path, file) in self.marked(draft).await? {
            let Some(Precedent { conflicted, resolved }) =
                self.memory.recall(&self.key(&path, &file)?)
            else {
                continue;
            };
            let text = match file.text == conflicted {
                true => Some(resolved),
                false => self.scm.merge_texts(&file.text, &conflicted, &resolved).await?,
            };
            texts.extend(text.map(|text| (path, text)));
        }
        self.scm.with_texts(&draft.tree, &texts).await
    }

    async fn set_precedents(&self, draft: &Draft) -> Result<()> {
        let Some(merge) = &draft.merge else { return Ok(()) };
        for change in self.scm.changes(&merge.tree, &draft.tree, &merge.conflicts).await? {
            let file = exact(&change.before).and_then(Conflicted::read);
            if let (Some(file), Some(resolved)) = (file, exact(&change.after))
                && Manager::of(&change.path).is_none()
                && file.text.len() + resolved.len() <= specs::PRECEDENT_BYTES
                && Conflicted::read(resolved).is_none()
            {
                let key = self.key(&change.path, &file)?;
                let precedent = Precedent { conflicted: file.text, resolved: resolved.to_owned() };
                self.memory.remember(&key, &precedent);
            }
        }
        Ok(())
    }

    async fn for_mergiraf(&self, draft: &Draft) -> Result<Vec<String>> {
        if !self.has_mergiraf {
            return Ok(Vec::new());
        }
        Ok(self.marked(draft).await?.into_iter().map(|(path, _)| path).collect())
    }

    async fn relocking(&self, draft: &Draft, path: &str) -> Result<Option<Relocking>> {
        let Some(manager) = Manager::of(path) else { return Ok(None) };
        let (fork, paths) = (self.fork(draft).await?, [path.to_owned()]);
        let ours = self.scm.changes(&fork, &draft.work.tree, &paths).await?.pop();
        let theirs = self.scm.changes(&fork, &self.base(draft).await?, &paths).await?.pop();
        let (Some(ours), Some(theirs)) = (ours, theirs) else { return Ok(None) };
        let before = exact(&ours.before).unwrap_or_default();
        let (Some(ours), Some(theirs)) = (exact(&ours.after), exact(&theirs.after)) else {
            return Ok(None);
        };
        let seed = lockfile::seed(manager, before, ours, theirs);
        let seed = Vec::from_iter(seed.map(|text| (path.to_owned(), text)));
        let tree = self.scm.with_texts(&draft.tree, &seed).await?;
        Ok(Some(Relocking { manager, tree, command: lockfile::command(manager, theirs) }))
    }

    async fn own_part(&self, draft: &Draft, formatted: &TreeId) -> Result<TreeId> {
        let since = match draft.merge {
            Some(_) => self.base(draft).await?,
            None => self.fork(draft).await?,
        };
        let own: HashSet<_> =
            self.scm.changed_paths(&since, &draft.tree).await?.into_iter().collect();
        let mut paths = self.scm.changed_paths(&draft.tree, formatted).await?;
        if paths.iter().all(|path| own.contains(path)) {
            return Ok(formatted.clone());
        }
        paths.retain(|path| own.contains(path));
        let changes = self.scm.changes(&draft.tree, formatted, &paths).await?;
        let text = |change: &FileChange| Some((change.path.clone(), exact(&change.after)?.into()));
        let texts: Vec<(String, String)> = changes.iter().filter_map(text).collect();
        self.scm.with_texts(&draft.tree, &texts).await
    }
}

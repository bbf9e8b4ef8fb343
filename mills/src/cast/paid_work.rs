//! What a cast paid for before its ritual restarted.
//!
//! A restarted ritual has other steps and perhaps other prompts, so its agent calls cannot be
//! matched by content, as on a resume. A call is matched by its title, the files that it starts
//! from, the texts that it is about and the type of its output. Each result is reused once.

mod refs;
mod released;

use std::collections::BTreeSet;

use pacts::{
    cast::TypeCheck,
    coding::CodingCall,
    failure::Result,
    journal::{CallKey, CallRecord, CastId, Restart},
    prompt::EvidenceKind,
    scm::{CommitId, Content, FileChange, TreeId},
    text::digest,
};
use serde::{Deserialize, Serialize};
use tracing::debug;

use super::{
    coding::{self, AgentResult},
    locked,
    running::RunningCast,
};
use crate::conflict_markers::ConflictedText;

/// What an agent call was asked to do, apart from its wording. The journal keeps it with the result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Assignment {
    /// The files at the start. Absent in a folder that git cannot read.
    tree: Option<TreeId>,
    /// The commit that the files are a change of. Absent in the user's checkout.
    head: Option<CommitId>,
    /// A digest of the output's schema, the folder, and whether the agent could edit.
    options: String,
    /// A digest of each text in the evidence. Logs are left out, since they vary from run to run.
    texts: BTreeSet<String>,
}

impl Assignment {
    pub fn new(coding: &CodingCall, tree: Option<TreeId>) -> Result<Self> {
        let options = (&coding.options.schema, &coding.cwd, coding.options.read_only);
        Ok(Self {
            tree,
            head: coding.pooled.as_ref().map(|checkout| checkout.head.clone()),
            options: digest([serde_json::to_string(&options)?]),
            texts: evidence_texts(coding).map(|text| digest([text])).collect(),
        })
    }

    /// A later release may add evidence or drop some. A text that is replaced, as one issue by
    /// another, means other work.
    fn is_same_work(&self, other: &Self) -> bool {
        self.tree.is_some()
            && self.tree == other.tree
            && self.head.is_some() == other.head.is_some()
            && self.options == other.options
            && (self.texts.is_subset(&other.texts) || other.texts.is_subset(&self.texts))
    }
}

fn evidence_texts(coding: &CodingCall) -> impl Iterator<Item = &str> {
    let texts = coding.prompt.evidence.iter().filter(|it| it.kind == EvidenceKind::Text);
    texts.map(|evidence| evidence.text.as_str())
}

/// Names one call in the journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct CallId {
    cast: CastId,
    visit: u32,
    key: CallKey,
}

/// A finished agent call from before a restart.
#[derive(Clone)]
pub(super) struct PaidCall {
    /// The cast that restarted. It and its descendants may reuse the call.
    restarted: CastId,
    id: CallId,
    title: String,
    /// The prompt as it was sent.
    prompt: String,
    result: AgentResult,
    /// For a result with no [`Assignment`]: the files that the call started from, if they are known.
    inferred_tree: Option<TreeId>,
    /// For such a result: the commit that those files are a change of, if it is known.
    inferred_head: Option<CommitId>,
}

impl PaidCall {
    fn start_tree(&self) -> Option<&TreeId> {
        match &self.result.assignment {
            Some(assignment) => assignment.tree.as_ref(),
            None => self.inferred_tree.as_ref(),
        }
    }

    fn head(&self) -> Option<&CommitId> {
        match &self.result.assignment {
            Some(assignment) => assignment.head.as_ref(),
            None => self.inferred_head.as_ref(),
        }
    }

    fn answers(&self, request: &Request<'_>) -> bool {
        if self.title != request.title {
            return false;
        }
        // With no title of the author's, the prompt is all that names the work.
        let coding = request.coding;
        if coding.title.is_none() && !self.prompt.contains(coding.prompt.text.trim()) {
            return false;
        }
        // The guard reads a call in the user's checkout as it ends, and cannot do so afterwards.
        if coding.guarded && coding.pooled.is_none() && self.result.inspection.is_none() {
            return false;
        }
        // Edits in the user's checkout are not in the journal, so they cannot be handed over.
        if coding.pooled.is_none() && !self.result.left_checkout_unchanged() {
            return false;
        }
        match &self.result.assignment {
            Some(assignment) => assignment.is_same_work(request.assignment),
            None => released::is_same_work(self, request),
        }
    }
}

/// An agent call that is about to be paid for.
pub(super) struct Request<'a> {
    pub title: &'a str,
    pub coding: &'a CodingCall,
    pub assignment: &'a Assignment,
    pub output_type: Option<TypeCheck>,
}

impl RunningCast {
    /// Offers the agent calls from before `restart` to this cast and its descendants.
    pub(super) fn load_paid_calls(&self, restart: &Restart) -> Result<()> {
        let own = &self.order.id;
        let mut calls = Vec::new();
        for cast in self.with_descendants(own)? {
            calls.extend(self.finished_agent_calls(&cast)?);
        }
        let reused: Vec<_> =
            calls.iter().filter_map(|call| call.result.reused_from.clone()).collect();
        calls.retain(|PaidCall { id, .. }| {
            let is_earlier = if id.cast == *own {
                id.visit < restart.visit
            } else {
                restart.children.iter().any(|child| id.cast.is_within(child))
            };
            is_earlier && !reused.contains(id)
        });
        debug!(calls = calls.len(), "agent calls from before the restart can be reused");
        let mut offered = locked(&self.engine.0.paid_calls);
        offered.retain(|call| call.restarted != *own);
        offered.extend(calls);
        Ok(())
    }

    /// For an earlier child that goes on: it has the use of its own calls.
    pub(super) fn withdraw_paid_calls_of(&self, child: &CastId) {
        locked(&self.engine.0.paid_calls).retain(|call| !call.id.cast.is_within(child));
    }

    pub(super) fn has_paid_calls(&self) -> bool {
        let offered = locked(&self.engine.0.paid_calls);
        offered.iter().any(|call| self.order.id.is_within(&call.restarted))
    }

    /// Takes the oldest result from before a restart that answers `request`.
    pub(super) async fn take_paid_result(&self, request: &Request<'_>) -> Option<AgentResult> {
        let mut assignment = request.assignment.clone();
        if let Some(tree) = self.same_merge_in_other_markers(request).await {
            assignment.tree = Some(tree);
        }
        let as_paid = Request { assignment: &assignment, ..*request };
        let call = {
            let mut offered = locked(&self.engine.0.paid_calls);
            let is_ours = |call: &PaidCall| self.order.id.is_within(&call.restarted);
            let found = offered.iter().position(|call| is_ours(call) && call.answers(&as_paid));
            let Some(index) = found else {
                debug!("no agent call from before the restart did this work on these files");
                return None;
            };
            offered.remove(index)
        };
        if let (Some(before), Some(after)) = (call.start_tree(), &call.result.reply.tree) {
            let scm = self.services.scm().await.ok()?;
            if let Err(failure) = scm.changed_paths(before, after).await {
                debug!("the files of an earlier agent call are gone: {failure}");
                return None;
            }
        }
        let CallId { cast, visit, .. } = &call.id;
        debug!("the agent call of cast {cast}, visit {visit}, did this work, so it is reused");
        Some(AgentResult {
            reused_from: Some(call.id),
            assignment: Some(request.assignment.clone()),
            ..call.result
        })
    }

    /// The files from which a paid call started, if they differ from those of `request` only in
    /// how the conflicts are marked. The labels and the style of markers change between releases.
    async fn same_merge_in_other_markers(&self, request: &Request<'_>) -> Option<TreeId> {
        if request.coding.unmerged.is_empty() {
            return None;
        }
        let tree = request.assignment.tree.as_ref()?;
        let mut paid_trees = Vec::new();
        for call in locked(&self.engine.0.paid_calls).iter() {
            if call.title == request.title {
                paid_trees.extend(call.start_tree().cloned());
            }
        }
        let scm = self.services.scm().await.ok()?;
        for paid_tree in paid_trees {
            let Ok(paths) = scm.changed_paths(&paid_tree, tree).await else { continue };
            if !paths.iter().all(|path| request.coding.unmerged.contains(path)) {
                continue;
            }
            let files = scm.changes(&paid_tree, tree, &paths).await.ok()?;
            if files.iter().all(differs_only_in_markers) {
                return Some(paid_tree);
            }
        }
        None
    }

    pub(super) fn with_descendants(&self, cast: &CastId) -> Result<Vec<CastId>> {
        let mut casts = vec![cast.clone()];
        for child in self.ports().journal.children(cast)? {
            casts.extend(self.with_descendants(&child.order.id)?);
        }
        Ok(casts)
    }

    fn finished_agent_calls(&self, cast: &CastId) -> Result<Vec<PaidCall>> {
        let journal = &self.ports().journal;
        let records = journal.calls(cast, 1)?;
        let checkpoints = journal.checkpoints(cast, u32::MAX)?;
        let mut calls = Vec::new();
        for (index, record) in records.iter().enumerate() {
            let Some(result) = agent_result(record) else { continue };
            let mut inferred_tree = None;
            let mut inferred_head = None;
            if result.assignment.is_none() {
                let checkpoint = checkpoints.iter().find(|it| it.visit == record.visit);
                inferred_tree = released::start_tree(&result, checkpoint, &records[..index]);
                inferred_head = checkpoint.and_then(|it| released::head(it, &records[..index]));
            }
            calls.push(PaidCall {
                restarted: self.order.id.clone(),
                id: CallId { cast: cast.clone(), visit: record.visit, key: record.key.clone() },
                title: record.title.clone(),
                prompt: record.input.clone(),
                result,
                inferred_tree,
                inferred_head,
            });
        }
        Ok(calls)
    }
}

fn differs_only_in_markers(file: &FileChange) -> bool {
    let read = |content: &Option<Content>| ConflictedText::read(content.as_ref()?.text()?);
    let before = read(&file.before);
    before.is_some() && before == read(&file.after)
}

fn agent_result(record: &CallRecord) -> Option<AgentResult> {
    match &record.result {
        Some(Ok(value)) if record.medium == coding::MEDIUM => AgentResult::deserialize(value).ok(),
        _ => None,
    }
}

//! Agent calls whose edits the guard reads, and undoes if it refuses them.

use std::collections::HashSet;

use pacts::{
    checkout::{Rescued, Snapshot},
    coding::{CodingCall, Refusal, Reply},
    decide::{Form, Question},
    event::Event,
    failure::{Failure, Result},
    guard::{Edit, Finding, TestFile, Verdict},
    pool::Checkout,
    scm::TreeId,
    text::{count, shell_word},
};
use serde::{Deserialize, Serialize};

use super::{CastEngine, Ports, locked, running::RunningCast};
use crate::land::objections::describe_let_through;

/// The most files that the command for restoring rescued work names.
const NAMED_FILES: usize = 20;

/// What the guard made of one agent call in the user's checkout.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Inspection {
    before: Snapshot,
    after: TreeId,
    pub changed: bool,
    findings: Vec<Finding>,
}

impl Inspection {
    pub fn tree_before(&self) -> &TreeId {
        &self.before.tree
    }
}

/// The checkout as it was when a call was first begun.
pub(super) enum Baseline {
    Fresh(Snapshot),
    /// Taken by an earlier run. The agent and the user may both have edited files since.
    Earlier(Snapshot),
}

impl Baseline {
    pub fn tree(&self) -> TreeId {
        let (Self::Fresh(snapshot) | Self::Earlier(snapshot)) = self;
        snapshot.tree.clone()
    }
}

impl RunningCast {
    /// The snapshot is a journaled call, so that after a crash the guard still inspects what the
    /// agent did before the crash.
    pub(super) async fn baseline(&self, coding: &CodingCall) -> Result<Option<Baseline>> {
        if !coding.guarded || coding.pooled.is_some() {
            return Ok(None);
        }
        let call = self.call("snapshot", "the checkout", &())?;
        if let Some(earlier) = call.recall().await {
            return Ok(Some(Baseline::Earlier(earlier?)));
        }
        self.agent_for(coding).await?;
        self.engine.revert_git_dir_changes().await?;
        let rite = call.begin(String::new()).await?;
        Ok(Some(Baseline::Fresh(rite.end(self.services.checkout().take().await).await?)))
    }

    /// The snapshot that an undo may go back to without taking the user's work with it.
    pub(super) async fn undo_point(&self, baseline: Baseline) -> Result<Snapshot> {
        let before = match baseline {
            Baseline::Fresh(snapshot) => snapshot,
            Baseline::Earlier(snapshot) => self.inspect_interrupted_call(snapshot).await?,
        };
        *locked(&self.engine.0.uninspected) = Some(before.clone());
        Ok(before)
    }

    async fn inspect_interrupted_call(&self, earlier: Snapshot) -> Result<Snapshot> {
        let findings = objections(&self.inspect(earlier).await?.findings);
        if !findings.is_empty() && !self.operator_accepts(&findings).await? {
            let listed = Finding::list(&findings);
            return Err(Failure::failed(format!(
                "the guard refuses changes made during or after the interrupted agent call:{listed}"
            ))
            .hint(
                "if they are the agent's, take them out and resume; if they are yours, cast afresh",
            ));
        }
        self.services.checkout().take().await
    }

    pub(super) async fn inspect(&self, before: Snapshot) -> Result<Inspection> {
        let (after, changes) = self.services.checkout().since(&before).await?;
        self.engine.rescue(&before, &after).await?;
        *locked(&self.engine.0.uninspected) = None;
        let changed = !changes.is_empty();
        let mut edit = Edit { sides: vec![changes], ..Edit::default() };
        if changed {
            edit.tests = self.unchanged_tests(&edit, &before).await?;
        }
        let findings = self.services.guard().inspect_edit(&edit);
        Ok(Inspection { before, after, changed, findings })
    }

    /// The guard finds a hard-coded answer by comparing the product with these.
    async fn unchanged_tests(&self, edit: &Edit, before: &Snapshot) -> Result<Vec<TestFile>> {
        let checkout = self.services.checkout();
        let changed: HashSet<_> = edit.sides.iter().flatten().map(|change| &change.path).collect();
        let mut paths = checkout.paths(before).await?;
        paths.retain(|path| !changed.contains(path));
        let read = |path: String| Some(TestFile { text: checkout.read(&path)?, path });
        Ok(self.services.guard().tests_to_read(edit, paths).into_iter().filter_map(read).collect())
    }

    /// An agent that failed may have edited first.
    pub(super) async fn undo_failed(&self, before: Snapshot) -> Result<()> {
        let Inspection { before, after, findings, .. } = self.inspect(before).await?;
        if must_be_undone(&findings) {
            self.announce_refusal(objections(&findings), self.undo(&before, &after).await?);
        } else {
            self.announce_let_through(&findings);
        }
        Ok(())
    }

    /// The undo is watched, since it may run a content filter that the agent has written.
    async fn undo(&self, before: &Snapshot, after: &TreeId) -> Result<String> {
        let watched = self.engine.watch_git_dir(&self.order.id)?;
        let kept = self.services.checkout().undo(before, after).await;
        watched.finish().await.and(kept)
    }

    /// `first_tree` is older than the inspection's `before` if the call was interrupted.
    pub(super) async fn judge_in_checkout(
        &self,
        first_tree: TreeId,
        inspection: Inspection,
        reply: Reply,
    ) -> Result<Reply> {
        let Inspection { before, after, changed, findings } = inspection;
        let edited_earlier = before.tree != first_tree;
        let edited = edited_earlier || changed;
        let objections = objections(&findings);
        if objections.is_empty() || (!self.order.attended && !must_be_undone(&findings)) {
            self.announce_let_through(&findings);
            return Ok(Reply { edited, held: objections, ..reply });
        }
        if self.operator_accepts(&objections).await? {
            return Ok(Reply { edited, ..reply });
        }
        let call = self.call("undo", "the agent's changes", &after)?;
        let kept = match call.recall().await {
            Some(kept) => kept?,
            None => {
                let rite = call.begin(String::new()).await?;
                rite.end(self.undo(&before, &after).await).await?
            }
        };
        let refused = Some(self.announce_refusal(objections, kept));
        Ok(Reply { edited: edited_earlier, refused, ..reply })
    }

    pub(super) async fn judge_pooled(&self, checkout: &Checkout, reply: Reply) -> Result<Reply> {
        let before = &checkout.tree;
        let Some(after) = &reply.tree else { return Ok(reply) };
        let scm = self.services.scm().await?;
        let changes = scm.changes(before, after, &scm.changed_paths(before, after).await?).await?;
        let findings = objections(&self.services.guard().inspect(&[changes]));
        if findings.is_empty() || self.operator_accepts(&findings).await? {
            return Ok(Reply { edited: before != after, ..reply });
        }
        let refused = Some(self.announce_refusal(findings, format!("git diff {before} {after}")));
        Ok(Reply { tree: Some(before.clone()), refused, ..reply })
    }

    fn announce_let_through(&self, findings: &[Finding]) {
        if !findings.is_empty() {
            self.show(Event::Said(&describe_let_through(findings)));
        }
    }

    fn announce_refusal(&self, findings: Vec<Finding>, kept: String) -> Refusal {
        let refusal = Refusal { findings, kept };
        self.show(Event::Said(&refusal.to_string()));
        refusal
    }

    async fn operator_accepts(&self, findings: &[Finding]) -> Result<bool> {
        if !self.order.attended {
            return Ok(false);
        }
        let text = format!("The guard found:{}\nKeep these changes?", Finding::list(findings));
        let question = Question { text, form: Form::YesNo, default: Some(false.into()) };
        Ok(self.run_decide(question).await? == true.into())
    }
}

impl CastEngine {
    /// For a call that was cut off, perhaps because the user saw what the agent was doing.
    pub(super) async fn rescue_uninspected(&self) -> Result<()> {
        self.report_lost_ignored_files();
        let Some(before) = locked(&self.0.uninspected).take() else { return Ok(()) };
        let (after, _) = self.ports().services.checkout().since(&before).await?;
        self.rescue(&before, &after).await
    }

    async fn rescue(&self, before: &Snapshot, after: &TreeId) -> Result<()> {
        let Ports { services, view, .. } = self.ports();
        if let Some(rescued) = services.checkout().rescue(before, after).await? {
            view.notice(&how_to_restore(&rescued));
        }
        Ok(())
    }
}

fn objections(findings: &[Finding]) -> Vec<Finding> {
    findings.iter().filter(|finding| finding.is_objection()).cloned().collect()
}

fn must_be_undone(findings: &[Finding]) -> bool {
    findings.iter().any(|finding| finding.verdict == Verdict::Undo)
}

fn how_to_restore(Rescued { paths, restore }: &Rescued) -> String {
    let named: Vec<_> = paths.iter().take(NAMED_FILES).map(|path| shell_word(path)).collect();
    let which = if paths.len() > named.len() { " of the first of them" } else { "" };
    format!(
        "the call took back your uncommitted changes to {}; to get your version{which}: {restore} {}",
        count(paths.len(), "file"),
        named.join(" ")
    )
}

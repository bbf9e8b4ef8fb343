//! `refs/rituals/paid/`: the files that agent calls left before a restart. They are kept from the
//! restart on, since the restarted ritual may never ask for them, and until the cast has used them.

use std::collections::{BTreeMap, BTreeSet};

use pacts::{
    event::Event,
    failure::Result,
    journal::CastId,
    scm::{CommitId, NewCommit, Scm, TreeId},
};

use super::PaidCall;
use crate::cast::{locked, running::RunningCast};

impl PaidCall {
    /// The files that the call left, if it changed any.
    fn edited_tree(&self) -> Option<&TreeId> {
        let tree = self.result.reply.tree.as_ref();
        if tree == self.start_tree() { None } else { tree }
    }
}

impl RunningCast {
    /// Keeps the edits of the calls that this cast's restart has offered for reuse.
    pub(in crate::cast) async fn keep_paid_trees(&self) -> Result<()> {
        let offered = locked(&self.engine.0.paid_calls).clone();
        for call in offered.iter().filter(|call| call.restarted == self.order.id) {
            let Some(tree) = call.edited_tree() else { continue };
            // A child that has finished has pushed its work, or kept it.
            if self.has_finished(&call.id.cast)? {
                continue;
            }
            let scm = self.services.scm().await?;
            let name = self.paid_ref(tree);
            let kept = async { scm.keep(&name, &commit_edits(&*scm, call, tree).await?).await };
            // Git may have pruned the tree by now, which must not stop the cast for good.
            if let Err(failure) = kept.await {
                let line = format!("the result of `{}` could not be kept: {failure}", call.title);
                self.show(Event::Said(&line));
            }
        }
        Ok(())
    }

    /// For a cast that has its result. Deletes the refs of the edits that it has used since its
    /// restart, and says where the others are.
    pub(in crate::cast) async fn forget_used_paid_trees(&self) -> Result<()> {
        if locked(&self.state).carried.restart.is_none() {
            return Ok(());
        }
        let mut used = BTreeSet::new();
        let mut to_mention = BTreeMap::new();
        for cast in self.with_descendants(&self.order.id)? {
            let is_own = cast == self.order.id;
            let child_has_finished = !is_own && self.has_finished(&cast)?;
            let first_visit = self.latest_restart(&cast)?.map_or(1, |restart| restart.visit);
            for call in self.finished_agent_calls(&cast)? {
                let Some(tree) = call.edited_tree() else { continue };
                // A call that was reused is recorded again, in the run that reused it.
                if (is_own || child_has_finished) && call.id.visit >= first_visit {
                    used.insert(self.paid_ref(tree));
                } else if !child_has_finished {
                    // A child that restarted and finished has mentioned its own.
                    to_mention.insert(self.paid_ref(tree), call.title.clone());
                }
            }
        }
        if used.is_empty() && to_mention.is_empty() {
            return Ok(());
        }
        let scm = self.services.scm().await?;
        for (name, _) in scm.kept(&self.paid_folder()).await? {
            if used.contains(&name) {
                scm.forget(&name).await?;
            } else if let Some(title) = to_mention.get(&name) {
                self.show(Event::Said(&format!(
                    "the result of `{title}` from before the restart was not used, and is kept as \
                     refs/rituals/{name}"
                )));
            }
        }
        Ok(())
    }

    fn has_finished(&self, cast: &CastId) -> Result<bool> {
        Ok(self.ports().journal.cast(cast)?.is_some_and(|record| record.finish().is_some()))
    }

    fn paid_folder(&self) -> String {
        format!("paid/{}", self.order.id.root())
    }

    fn paid_ref(&self, tree: &TreeId) -> String {
        format!("{}/{tree}", self.paid_folder())
    }
}

async fn commit_edits(scm: &dyn Scm, call: &PaidCall, tree: &TreeId) -> Result<CommitId> {
    let commit = NewCommit {
        tree: tree.clone(),
        parents: Vec::from_iter(parent_of_edits(scm, call).await?),
        message: format!("Agent's work in cast {}: {}", call.id.cast, call.title),
        draft: true,
    };
    scm.commit(&commit).await
}

/// The commit that the agent worked on. If that is unknown or gone, a commit of the files that the
/// agent started from takes its place, so that `git show` still prints only the edits.
async fn parent_of_edits(scm: &dyn Scm, call: &PaidCall) -> Result<Option<CommitId>> {
    if let Some(head) = call.head()
        && let Some(commit) = scm.commit_named(head.as_str()).await?
    {
        return Ok(Some(commit));
    }
    let Some(tree) = call.start_tree() else { return Ok(None) };
    let start = NewCommit {
        tree: tree.clone(),
        parents: Vec::new(),
        message: "The files that the agent started from".to_owned(),
        draft: true,
    };
    // The edits are worth keeping even if git has pruned those files.
    Ok(scm.commit(&start).await.ok())
}

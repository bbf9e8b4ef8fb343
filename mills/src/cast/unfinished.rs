//! The edits of a pooled agent call that failed or was cut off.
//!
//! A call with a name keeps them as `refs/rituals/{name}/{starting tree}`, so the next call with
//! that name finds only edits that were made on its own files. The edits of a call with no name are
//! kept for the user, and no call starts from them.

use pacts::{
    coding::CodingCall,
    failure::{Failure, Result},
    pool::{Changes, Checkout, Slot},
    scm::{NewCommit, Scm, TreeId},
};
use tracing::debug;

use super::{locked, running::RunningCast};
use crate::specs;

/// The folder under `refs/rituals/` for calls with no name.
const UNNAMED: &str = "kept/unnamed";

/// What the prompt gains when a call starts from kept edits.
pub(super) const CONTINUATION_NOTICE: &str = "An earlier agent call on these files was interrupted, \
    and its unchecked edits are already in the working tree: review them, keep what is right, and \
    finish the task.";

/// A pooled call whose agent may have edited files that are in no snapshot yet.
#[derive(Clone)]
pub(super) struct EditingCall {
    checkout: Checkout,
    /// Where the call's edits go under `refs/rituals/`, if the call has a name.
    ref_name: Option<String>,
}

impl EditingCall {
    pub fn of(coding: &CodingCall) -> Option<Self> {
        if coding.options.read_only {
            return None;
        }
        let checkout = coding.pooled.clone()?;
        let name = coding.unfinished_edits.as_ref();
        let ref_name = name.map(|name| format!("{name}/{:.12}", checkout.tree));
        Some(Self { checkout, ref_name })
    }
}

/// The files that an earlier call left unfinished.
pub(super) struct EarlierEdits {
    ref_name: String,
    pub tree: TreeId,
}

impl RunningCast {
    /// What the last call with this name left unfinished on the same files.
    pub(super) async fn earlier_edits(&self, coding: &CodingCall) -> Result<Option<EarlierEdits>> {
        let Some(folder) = &coding.unfinished_edits else { return Ok(None) };
        let Some(ref_name) = EditingCall::of(coding).and_then(|call| call.ref_name) else {
            return Ok(None);
        };
        let scm = self.services.scm().await?;
        let kept = scm.kept(folder).await?;
        let Some((_, commit)) = kept.iter().find(|(name, _)| *name == ref_name) else {
            return Ok(None);
        };
        debug!("the call starts from the edits in refs/rituals/{ref_name}");
        Ok(Some(EarlierEdits { ref_name, tree: scm.tree_of(commit).await? }))
    }

    /// For edits that a call has gone on from, once the journal has that call's result.
    pub(super) async fn forget_earlier_edits(&self, edits: &EarlierEdits) {
        let forgotten = async { self.services.scm().await?.forget(&edits.ref_name).await };
        // The call has been paid for, so a ref that is left over must not fail it.
        if let Err(failure) = forgotten.await {
            let failure = failure.during(format!("refs/rituals/{} stays", edits.ref_name));
            self.ports().view.notice(&failure.in_full());
        }
    }

    /// Keeps what a failed or cancelled call has left in `slot`, and gives a line that says where.
    /// Gives `None` if there is no such call, or it changed nothing.
    pub(super) async fn keep_unfinished_edits(&self, slot: &mut dyn Slot) -> Option<String> {
        let call = locked(&self.state).editing_call.clone()?;
        // The agent's programs may still be writing.
        self.ports().processes.wait_for_dropped().await;
        let kept = self.snapshot_and_keep(slot, &call).await;
        locked(&self.state).editing_call = None;
        match kept {
            Ok(None) => None,
            Ok(Some(name)) => Some(format!(
                "the agent's unfinished edits are kept: git diff {:.8} refs/rituals/{name}",
                call.checkout.tree
            )),
            Err(failure) => Some(format!("the agent's unfinished edits are lost: {failure}")),
        }
    }

    async fn snapshot_and_keep(
        &self,
        slot: &mut dyn Slot,
        call: &EditingCall,
    ) -> Result<Option<String>> {
        let tree = slot.snapshot(Changes::All).await?.tree;
        if tree == call.checkout.tree {
            return Ok(None);
        }
        let name = match &call.ref_name {
            Some(name) => name.clone(),
            // The time comes first, so that the names sort by age.
            None => format!("{UNNAMED}/{:015}-{tree:.8}", self.ports().clock.now().0),
        };
        let commit = NewCommit {
            tree,
            parents: call.checkout.parents(),
            message: "The edits of an agent call that did not finish\n".to_owned(),
            draft: true,
        };
        let scm = self.services.scm().await?;
        scm.keep(&name, &scm.commit(&commit).await?).await?;
        if call.ref_name.is_none()
            && let Err(failure) = forget_oldest_unnamed(&*scm).await
        {
            debug!("old unfinished edits stay: {failure}");
        }
        Ok(Some(name))
    }
}

async fn forget_oldest_unnamed(scm: &dyn Scm) -> Result<()> {
    let oldest_first = scm.kept(UNNAMED).await?;
    for (name, _) in oldest_first.iter().rev().skip(specs::UNNAMED_EDITS_KEPT) {
        scm.forget(name).await?;
    }
    Ok(())
}

/// Puts `line` in front of the failure's own hint, which ends with what to do next.
pub(super) fn with_first_hint(failure: Failure, line: &str) -> Failure {
    let hint = match &failure.hint {
        Some(hint) => format!("{line}\n{hint}"),
        None => line.to_owned(),
    };
    failure.hint(hint)
}

#[cfg(test)]
mod tests {
    use mockall::predicate::eq;
    use pacts::scm::CommitId;

    use super::*;
    use crate::mocks::MockScm;

    #[tokio::test]
    async fn only_the_oldest_edits_of_calls_with_no_name_are_forgotten() {
        let name = |age: usize| format!("{UNNAMED}/{age:015}");
        let kept = (0..=specs::UNNAMED_EDITS_KEPT).map(|age| (name(age), CommitId::new("c")));
        let mut scm = MockScm::new();
        scm.expect_kept().return_const(Ok(kept.collect()));
        scm.expect_forget().with(eq(name(0))).once().return_const(Ok(()));
        forget_oldest_unnamed(&scm).await.unwrap();
    }
}

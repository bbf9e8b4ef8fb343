//! Finds a parent among the merged pull requests, whose branches may be gone.

use std::{collections::BTreeMap, slice};

use pacts::{
    failure::Result,
    forge::{Forge, Pull},
    heal::{ForkDoubt, ForkPoint, ParentWork},
    scm::{CommitId, HistoryCommit, Scm},
};
use tokio::sync::OnceCell;

use super::{copy_of_newest, has_all_of, up_to};
use crate::specs;

/// The forge is asked once for a whole survey, and only if some branch needs the answer.
pub struct MergedPulls<'a> {
    forge: &'a dyn Forge,
    heads: OnceCell<Result<BTreeMap<CommitId, CommitId>>>,
}

impl<'a> MergedPulls<'a> {
    pub fn on(forge: &'a dyn Forge) -> Self {
        Self { forge, heads: OnceCell::new() }
    }

    /// Where `own` leaves a pull request that has become one of the commits `on_base`.
    pub(super) async fn parent_of(
        &self,
        scm: &dyn Scm,
        pull: &Pull,
        own: &[HistoryCommit],
        on_base: &[HistoryCommit],
    ) -> Result<ParentWork> {
        if on_base.is_empty() {
            return Ok(ParentWork::default());
        }
        let Some(remote) = self.forge.remote() else { return Ok(ParentWork::default()) };
        let merged = self.heads.get_or_init(|| self.forge.merged_heads()).await.clone()?;
        let candidates = on_base.iter().rev().filter_map(|it| merged.get_key_value(&it.id));
        let candidates: Vec<_> = candidates.take(specs::MERGED_PARENTS).collect();
        let heads: Vec<_> = candidates.iter().map(|(_, head)| (*head).clone()).collect();
        let missing = if heads.is_empty() { Vec::new() } else { scm.fetch(remote, &heads).await? };

        for (squash, head) in candidates.into_iter().filter(|(_, head)| !missing.contains(head)) {
            let base = slice::from_ref(&pull.base_head);
            let theirs = scm.history(head, base, &[], specs::REBASED_COMMITS).await?;
            for commit in own.iter().rev().skip(1) {
                let mut doubt = None;
                if theirs.iter().all(|other| other.id != commit.id) {
                    let copy = copy_of_newest(&up_to(own, &commit.id), own, &theirs, false);
                    let Some(copy) = copy else { continue };
                    if !has_all_of(scm, copy, &commit.id).await? {
                        doubt = Some(ForkDoubt::CopiedInPart(commit.id.clone()));
                    }
                }
                let point = ForkPoint { commit: commit.id.clone(), replaced_by: squash.clone() };
                return Ok(ParentWork { fork_points: vec![point], doubt });
            }
        }
        Ok(ParentWork::default())
    }
}

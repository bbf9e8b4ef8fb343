//! Threads that get no reply, by a decision that stands until somebody writes in them again.

use pacts::{
    failure::Result,
    forge::{PullNumber, Thread},
    heal::Work,
    scm::{CommitId, Scm},
};

use super::{pull_of, threads::state_of};
use crate::heal::refs;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    /// Its card found nothing to do.
    NeedsNothing,
    Skipped,
}

/// The refs that record those decisions, for all pull requests.
pub struct PassedOver(Vec<(String, CommitId)>);

fn name(number: PullNumber, thread: &Thread, reason: Reason) -> String {
    let reason = match reason {
        Reason::NeedsNothing => "nothing",
        Reason::Skipped => "skipped",
    };
    format!("{}/{}/{}-{reason}", refs::PASSED_OVER, number.0, state_of(thread))
}

impl PassedOver {
    /// With `--retry`, every thread is taken again.
    pub async fn read(scm: &dyn Scm, retry: bool) -> Result<Self> {
        Ok(Self(if retry { Vec::new() } else { scm.kept(refs::PASSED_OVER).await? }))
    }

    pub fn reason(&self, number: PullNumber, thread: &Thread) -> Option<Reason> {
        let is_kept = |reason: &Reason| {
            let wanted = name(number, thread, *reason);
            self.0.iter().any(|(name, _)| *name == wanted)
        };
        [Reason::NeedsNothing, Reason::Skipped].into_iter().find(is_kept)
    }
}

pub async fn add(scm: &dyn Scm, work: &Work, thread: &Thread, reason: Reason) -> Result<()> {
    let pull = pull_of(work)?;
    scm.keep(&name(pull.number, thread, reason), &pull.head).await
}

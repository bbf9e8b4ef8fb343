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
    /// A cast that repeats has asked about it in vain. Only such casts pass it over.
    Unanswered,
}

/// The refs that record those decisions, for all pull requests.
pub struct PassedOver(Vec<(String, CommitId)>);

const UNANSWERED: &str = "unanswered";

fn name(number: PullNumber, thread: &Thread, reason: Reason) -> String {
    let reason = match reason {
        Reason::NeedsNothing => "nothing",
        Reason::Skipped => "skipped",
        Reason::Unanswered => UNANSWERED,
    };
    format!("{}/{}/{}-{reason}", refs::PASSED_OVER, number.0, state_of(thread))
}

impl PassedOver {
    /// With `--retry`, every thread is taken again.
    pub async fn read(scm: &dyn Scm, retry: bool, repeats: bool) -> Result<Self> {
        let mut kept = if retry { Vec::new() } else { scm.kept(refs::PASSED_OVER).await? };
        kept.retain(|(name, _)| repeats || !name.ends_with(UNANSWERED));
        Ok(Self(kept))
    }

    pub fn reason(&self, number: PullNumber, thread: &Thread) -> Option<Reason> {
        let is_kept = |reason: &Reason| {
            let wanted = name(number, thread, *reason);
            self.0.iter().any(|(name, _)| *name == wanted)
        };
        [Reason::NeedsNothing, Reason::Skipped, Reason::Unanswered].into_iter().find(is_kept)
    }
}

pub async fn add(scm: &dyn Scm, work: &Work, thread: &Thread, reason: Reason) -> Result<()> {
    let pull = pull_of(work)?;
    scm.keep(&name(pull.number, thread, reason), &pull.head).await
}

//! Keeps the trees and commits that a cast works on from git's garbage collection, until the cast
//! has finished. A cast that fails, pauses or is killed can be resumed, so it keeps them.

use pacts::{failure::Result, pool::Checkout};
use tracing::debug;

use super::{locked, running::RunningCast};

impl RunningCast {
    /// The work goes on without protection rather than fail, since it may have been paid for.
    pub(super) async fn protect(&self, checkout: &Checkout) {
        if let Err(failure) = self.try_to_protect(checkout).await {
            debug!("tree {} is not safe from `git gc`: {failure}", checkout.tree);
        }
    }

    async fn try_to_protect(&self, checkout: &Checkout) -> Result<()> {
        if locked(&self.state).protected.contains(checkout) {
            return Ok(());
        }
        self.services.pool().await?.protect(&self.order.id, checkout).await?;
        locked(&self.state).protected.push(checkout.clone());
        Ok(())
    }

    /// For every call, since one that is replayed from the journal has protected its files before.
    pub(super) fn note_pooled_call(&self, pooled: Option<&Checkout>) {
        locked(&self.state).carried.has_work_in_flight |= pooled.is_some();
    }

    /// The cast has its result, so a ref that is left over must not fail it.
    pub(super) async fn release_work_in_flight(&self) {
        if !locked(&self.state).carried.has_work_in_flight {
            return;
        }
        let release = async { self.services.pool().await?.release(&self.order.id).await };
        if let Err(failure) = release.await {
            debug!("the refs of the cast's work stay: {failure}");
        }
    }
}

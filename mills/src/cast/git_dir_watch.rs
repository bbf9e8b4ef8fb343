//! The watch on git's config and hooks while confined programs work in the user's own checkout.

use pacts::{failure::Result, journal::CastId};

use super::{CastEngine, Ports, locked};

/// All the casts of a process share one snapshot, since a snapshot taken during another cast's call
/// could already hold that call's changes.
#[derive(Default)]
pub(super) struct WatchState {
    running_calls: usize,
    snapshot_owner: Option<CastId>,
}

/// One watched call. Dropping it keeps the snapshot, for [`CastEngine::revert_git_dir_changes`].
pub(super) struct WatchedCall<'a>(&'a CastEngine);

impl WatchedCall<'_> {
    /// Ends the call's watch, and reverts what the call changed.
    pub async fn finish(self) -> Result<()> {
        let engine = self.0;
        drop(self);
        engine.revert_git_dir_changes().await
    }
}

impl Drop for WatchedCall<'_> {
    fn drop(&mut self) {
        locked(&self.0.0.git_dir_watch).running_calls -= 1;
    }
}

impl CastEngine {
    pub(super) fn watch_git_dir(&self, cast: &CastId) -> Result<WatchedCall<'_>> {
        let mut watch = locked(&self.0.git_dir_watch);
        if watch.snapshot_owner.is_none() {
            self.ports().services.git_dir_watch().snapshot(&cast.root())?;
            watch.snapshot_owner = Some(cast.root());
        }
        watch.running_calls += 1;
        Ok(WatchedCall(self))
    }

    /// Call this before anything runs with the user's credentials.
    pub(super) async fn revert_git_dir_changes(&self) -> Result<()> {
        self.ports().processes.wait_for_dropped().await;
        let mut watch = locked(&self.0.git_dir_watch);
        let Some(cast) = watch.snapshot_owner.clone() else { return Ok(()) };
        self.revert_git_dir_changes_of(&cast)?;
        if watch.running_calls == 0 {
            self.ports().services.git_dir_watch().release(&cast);
            watch.snapshot_owner = None;
        }
        Ok(())
    }

    pub(super) fn revert_git_dir_changes_of(&self, cast: &CastId) -> Result<()> {
        let Ports { services, view, .. } = self.ports();
        for reverted in services.git_dir_watch().revert_changes(cast)? {
            view.notice(&reverted);
        }
        Ok(())
    }
}

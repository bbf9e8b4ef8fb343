//! The watch on git's config and hooks while confined programs work in the user's own checkout.

use pacts::{failure::Result, journal::CastId};

use super::{CastEngine, Ports, locked};

/// One for all the casts of a process: a note taken during another's call could not be trusted.
#[derive(Default)]
pub(super) struct Watch {
    calls: usize,
    posted_for: Option<CastId>,
}

/// One watched call. Dropping it leaves the git_dir_watch posted, for a later [`CastEngine::check_watch`].
pub(super) struct Watched<'a>(&'a CastEngine);

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        locked(&self.0.0.watch).calls -= 1;
    }
}

impl CastEngine {
    pub(super) fn watch(&self, cast: &CastId) -> Result<Watched<'_>> {
        let mut watch = locked(&self.0.watch);
        if watch.posted_for.is_none() {
            self.ports().services.git_dir_watch().snapshot(&cast.root())?;
            watch.posted_for = Some(cast.root());
        }
        watch.calls += 1;
        Ok(Watched(self))
    }

    /// Sets aside what has been changed. Call it before anything runs with the user's credentials.
    pub(super) async fn check_watch(&self) -> Result<()> {
        self.ports().processes.wait_for_dropped().await;
        let mut watch = locked(&self.0.watch);
        let Some(cast) = watch.posted_for.clone() else { return Ok(()) };
        self.set_aside(&cast)?;
        if watch.calls == 0 {
            self.ports().services.git_dir_watch().release(&cast);
            watch.posted_for = None;
        }
        Ok(())
    }

    pub(super) fn set_aside(&self, cast: &CastId) -> Result<()> {
        let Ports { services, view, .. } = self.ports();
        services.git_dir_watch().revert_changes(cast)?.iter().for_each(|done| view.notice(done));
        Ok(())
    }
}

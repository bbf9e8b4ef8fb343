//! The watch on git's config and hooks while confined programs work in the user's own checkout.

use pacts::{failure::Result, journal::CastId};

use super::{Caster, Ports, locked};

/// One for all the casts of a process: a note taken during another's call could not be trusted.
#[derive(Default)]
pub(super) struct Watch {
    calls: usize,
    posted_for: Option<CastId>,
}

/// One watched call. Dropping it leaves the sentry posted, for a later [`Caster::check_watch`].
pub(super) struct Watched<'a>(&'a Caster);

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        locked(&self.0.0.watch).calls -= 1;
    }
}

impl Caster {
    pub(super) fn watch(&self, cast: &CastId) -> Result<Watched<'_>> {
        let mut watch = locked(&self.0.watch);
        if watch.posted_for.is_none() {
            self.ports().services.sentry().post(&cast.root())?;
            watch.posted_for = Some(cast.root());
        }
        watch.calls += 1;
        Ok(Watched(self))
    }

    /// Sets aside what has been changed. Call it before anything runs with the user's credentials.
    pub(super) async fn check_watch(&self) -> Result<()> {
        self.ports().processes.settle().await;
        let mut watch = locked(&self.0.watch);
        let Some(cast) = watch.posted_for.clone() else { return Ok(()) };
        self.set_aside(&cast)?;
        if watch.calls == 0 {
            self.ports().services.sentry().relieve(&cast);
            watch.posted_for = None;
        }
        Ok(())
    }

    pub(super) fn set_aside(&self, cast: &CastId) -> Result<()> {
        let Ports { services, view, .. } = self.ports();
        services.sentry().check(cast)?.iter().for_each(|done| view.notice(done));
        Ok(())
    }
}

//! Reaching a cast from another process: through the journal and the locks, with no daemon.
//!
//! Nothing here prints, so that any view can be built on it.

use std::{path::PathBuf, sync::Arc, time::Duration};

use futures_util::future::try_join_all;
use pacts::{
    background::CastRequest,
    child::Order,
    decide::Answer,
    engine::App,
    event::{Event, View},
    failure::{Failure, Result},
    journal::{Asked, CastId, Journal, QuestionId},
    lock::{Held, Locks},
    queue::{Queue, Route},
};
use tokio::time::{sleep, timeout};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const STOP_TIMEOUT: Duration = Duration::from_secs(60);

/// Starts the request in the background, and gives the file that takes its output.
pub fn start(app: &dyn App, request: &CastRequest) -> Result<PathBuf> {
    let log = log_file(&*app.journal()?, &request.order.id);
    app.background().start(request, &log)?;
    Ok(log)
}

/// Where a cast's output goes if it is detached.
pub fn log_file(journal: &dyn Journal, id: &CastId) -> PathBuf {
    journal.spill_folder(id).join("detached.log")
}

/// The questions that running casts wait on, oldest first.
pub fn questions(app: &dyn App) -> Result<Vec<Asked>> {
    let mut open = Vec::new();
    for asked in app.journal()?.unanswered()? {
        if app.is_live(&asked.cast)? {
            open.push(asked);
        }
    }
    Ok(open)
}

pub fn question(app: &dyn App, id: QuestionId) -> Result<Asked> {
    questions(app)?.into_iter().find(|asked| asked.id == id).ok_or_else(|| {
        Failure::setup(format!("no cast is waiting for an answer to question {}", id.0))
            .hint("it may have been answered; `rituals reply` lists those that are open")
    })
}

/// Fails if another answer came first.
pub async fn answer(app: &dyn App, id: QuestionId, answer: &Answer) -> Result<()> {
    if app.journal()?.answer(id, answer).await? {
        return Ok(());
    }
    Err(Failure::setup(format!("question {} has just been answered elsewhere", id.0))
        .hint("the first answer stands; `rituals log` shows it"))
}

/// Stops a cast and its later rounds, and returns when its programs are gone.
///
/// The request is a lock that the cast finds held, so it ends with its sender, and cannot stop a
/// later resume.
pub async fn cancel(app: &dyn App, id: &CastId) -> Result<()> {
    let _request = app.locks()?.lock(&cancel_lock(id)).await?;
    let was_active = is_active(app, id)?;
    let stopped = async {
        while is_active(app, id)? {
            sleep(POLL_INTERVAL / 5).await;
        }
        Ok(())
    };
    timeout(STOP_TIMEOUT, stopped).await.unwrap_or_else(|_| {
        Err(Failure::failed(format!("cast {id} has not stopped"))
            .hint("its process may be suspended; bring it back with `fg`, and try again"))
    })?;
    let withdrawn = withdraw_children(app, id).await;
    if withdrawn.map_err(|why| why.during("casts may be left on the workers"))? || was_active {
        return Ok(());
    }
    Err(Failure::setup(format!("cast {id} is not running")).hint("`rituals log` shows which are"))
}

/// Where the order's children go, if they do not run here.
pub async fn queue(
    app: &dyn App,
    order: &Order,
    view: Arc<dyn View>,
) -> Result<Option<Arc<dyn Queue>>> {
    Ok(match order.route {
        Route::Temporal => Some(app.scheduler(&order.project, view).await?),
        Route::Here | Route::Worker { .. } => None,
    })
}

/// Stops what a cast has left with the workers. False if that is nothing.
async fn withdraw_children(app: &dyn App, id: &CastId) -> Result<bool> {
    let journal = app.journal()?;
    let Some(cast) = journal.cast(id)?.filter(|cast| cast.finish().is_none()) else {
        return Ok(false);
    };
    let Some(queue) = queue(app, &cast.order, Arc::new(SilentView)).await? else {
        return Ok(false);
    };
    let children = journal.children(id)?;
    let open = children.iter().filter(|child| child.finish().is_none());
    Ok(try_join_all(open.map(|child| queue.withdraw(&child.order.id))).await?.contains(&true))
}

pub struct SilentView;

impl View for SilentView {
    fn show(&self, _: &Order, _: Event<'_>) {}
    fn notice(&self, _: &str) {}
}

/// Drops old casts. The first round of a series stays, since it has the series' id and output.
pub fn prune(app: &dyn App) -> Result<()> {
    app.journal()?.prune(app.clock().now(), &|id| is_active(app, id) != Ok(false))
}

fn is_active(app: &dyn App, id: &CastId) -> Result<bool> {
    Ok(app.is_live(id)? || repeats(app, id)?)
}

/// Whether this is the first or the latest round of an `--every` that goes on.
pub fn repeats(app: &dyn App, id: &CastId) -> Result<bool> {
    app.locks()?.is_held(&repeat_lock(id))
}

/// Makes [`repeats`] true for as long as it is held.
pub fn mark_repeating(locks: &dyn Locks, id: &CastId) -> Result<Option<Held>> {
    locks.try_lock(&repeat_lock(id))
}

/// Keeps [`cancel`] waiting for as long as it is held. `None` if that has been called already.
pub fn defer_cancel(locks: &dyn Locks, id: &CastId) -> Result<Option<Held>> {
    locks.try_lock(&cancel_lock(id))
}

/// Resolves when [`cancel`] is called for one of these.
pub async fn cancelled(locks: &dyn Locks, ids: [&CastId; 2]) {
    loop {
        sleep(POLL_INTERVAL).await;
        if ids.iter().any(|id| locks.is_held(&cancel_lock(id)) == Ok(true)) {
            return;
        }
    }
}

fn repeat_lock(id: &CastId) -> String {
    format!("repeats {id}")
}

fn cancel_lock(id: &CastId) -> String {
    format!("cancel {id}")
}

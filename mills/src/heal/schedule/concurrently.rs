//! Running child casts side by side.

use std::{future::poll_fn, task::Poll};

use futures_util::{StreamExt, stream::FuturesUnordered};
use pacts::cast::Cast;

/// Runs `jobs` of these at a time. A child that has been waiting for the user's answer, or whose
/// gate hangs, does not count, so that it holds up no other.
pub async fn run_concurrently<F: Future>(cast: &Cast, jobs: usize, work: Vec<F>) -> Vec<F::Output> {
    let free_places = |running: usize| (jobs + cast.children_waiting()).saturating_sub(running);
    let mut queued = work.into_iter();
    let mut running = FuturesUnordered::new();
    let mut outputs = Vec::new();
    poll_fn(|context| {
        loop {
            let free = free_places(running.len());
            running.extend(queued.by_ref().take(free));
            match running.poll_next_unpin(context) {
                Poll::Ready(Some(output)) => outputs.push(output),
                Poll::Ready(None) => return Poll::Ready(()),
                // A child began to wait during this very poll, which frees its place.
                Poll::Pending if queued.len() > 0 && free_places(running.len()) > 0 => {}
                Poll::Pending => return Poll::Pending,
            }
        }
    })
    .await;
    outputs
}

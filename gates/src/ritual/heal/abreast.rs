//! Children, side by side.

use std::{future::poll_fn, task::Poll};

use futures_util::{StreamExt, stream::FuturesUnordered};
use pacts::cast::Cast;

/// Runs `jobs` of these at a time, not counting those that have been waiting for an answer.
pub(super) async fn run<F: Future>(cast: &Cast, jobs: usize, work: Vec<F>) -> Vec<F::Output> {
    let (mut queued, mut running, mut ended) =
        (work.into_iter(), FuturesUnordered::new(), Vec::new());
    poll_fn(|context| {
        loop {
            let room = |running: usize| (jobs + cast.children_waiting()).saturating_sub(running);
            let free = room(running.len());
            running.extend(queued.by_ref().take(free));
            match running.poll_next_unpin(context) {
                Poll::Ready(Some(output)) => ended.push(output),
                Poll::Ready(None) => return Poll::Ready(()),
                // One has stepped aside in this very poll.
                Poll::Pending if queued.len() > 0 && room(running.len()) > 0 => {}
                Poll::Pending => return Poll::Pending,
            }
        }
    })
    .await;
    ended
}

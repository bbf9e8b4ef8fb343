//! Forges: four adapters, and beside them what finds a forge and talks to it.

use std::sync::Arc;

use futures_util::future::try_join_all;
use pacts::failure::{FailureKind, Result};

pub mod address;
mod diff;
pub mod gitea;
pub mod github;
pub mod gitlab;
mod http;
pub mod local;
pub mod locate;
mod rest;
mod time;
pub mod token;

/// Tells the user something while a request is under way, such as why it waits.
pub type Notice = Arc<dyn Fn(&str) + Send + Sync>;

/// Reads side by side. One that fails spoils no other, but a pause or a refused token ends all.
async fn read_each<T>(reads: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<Result<T>>> {
    try_join_all(reads.into_iter().map(|read| async {
        match read.await {
            Err(failure) if failure.kind != FailureKind::Failed => Err(failure),
            read => Ok(read),
        }
    }))
    .await
}

//! Forges: four adapters, and the code that they share to find a forge and call it.

use std::sync::Arc;

use futures_util::future::try_join_all;
use pacts::{
    failure::{Cause, Failure, FailureKind, Result},
    forge::{IssueNumber, PullNumber},
};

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
pub mod upstream;

/// Tells the user something while a request is under way, such as why it waits.
pub type Notice = Arc<dyn Fn(&str) + Send + Sync>;

/// Separates a failure that concerns only this read (the inner error) from one that must end all
/// reads, such as a pause or a refused token (the outer error).
fn isolate_failure<T>(read: Result<T>) -> Result<Result<T>> {
    match read {
        Err(failure) if failure.kind != FailureKind::Failed => Err(failure),
        read => Ok(read),
    }
}

/// Runs the reads concurrently, each through [`isolate_failure`].
async fn read_each<T>(reads: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<Result<T>>> {
    try_join_all(reads.into_iter().map(|read| async { isolate_failure(read.await) })).await
}

/// Whether the forge has `kept` what was `sent`. Forges trim text and change its line ends.
fn is_as_sent(kept: &str, sent: &str) -> bool {
    kept.trim().lines().eq(sent.lines())
}

fn no_such_pull(pull: PullNumber) -> Failure {
    Failure::failed(format!("there is no pull request {pull}")).with_cause(Cause::NotFound)
}

fn no_such_issue(issue: IssueNumber) -> Failure {
    Failure::failed(format!("there is no issue {issue}")).with_cause(Cause::NotFound)
}

fn base_is_gone() -> Failure {
    Failure::failed("its base branch is gone").with_cause(Cause::NotFound)
}

fn draft_review_exists(pull: PullNumber) -> Failure {
    Failure::failed(format!("you have a draft review on {pull}, and posting would publish it"))
        .hint("submit or discard it, then cast again")
}

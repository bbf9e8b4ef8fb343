//! What an agent program says on standard error, which explains a failure.

use pacts::{
    failure::{Failure, FailureKind},
    text::printable,
};
use tokio::io::{AsyncRead, AsyncReadExt};

const TAIL_BYTES: usize = 4096;

/// Reads the stream to its end, and returns its last part.
pub(super) async fn tail(mut stderr: impl AsyncRead + Unpin) -> String {
    let mut kept = Vec::with_capacity(16 * TAIL_BYTES);
    while stderr.read_buf(&mut kept).await.is_ok_and(|read| read > 0) {
        kept.drain(..kept.len().saturating_sub(TAIL_BYTES));
    }
    printable(&String::from_utf8_lossy(&kept)).trim().to_owned()
}

/// The program is installed or configured wrongly.
pub(super) fn setup_failure(what: String, tail: &str) -> Failure {
    failure(what, tail).with_kind(FailureKind::Setup)
}

pub(super) fn failure(what: String, tail: &str) -> Failure {
    Failure::failed(if tail.is_empty() { what } else { format!("{what}:\n{tail}") })
}

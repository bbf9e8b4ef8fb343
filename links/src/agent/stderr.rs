//! What an agent program says on standard error, which explains a failure.

use pacts::{failure::Failure, text::printable};
use tokio::io::{AsyncRead, AsyncReadExt};

const KEPT: usize = 4096;

/// Reads the stream to its end, and keeps its last words.
pub(super) async fn tail(mut stderr: impl AsyncRead + Unpin) -> String {
    let mut kept = Vec::with_capacity(16 * KEPT);
    while stderr.read_buf(&mut kept).await.is_ok_and(|read| read > 0) {
        kept.drain(..kept.len().saturating_sub(KEPT));
    }
    printable(&String::from_utf8_lossy(&kept)).trim().to_owned()
}

pub(super) fn failure(what: String, tail: &str) -> Failure {
    Failure::failed(if tail.is_empty() { what } else { format!("{what}:\n{tail}") })
}

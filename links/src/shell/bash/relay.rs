//! Passes output to a listener as it comes. If there is too much, only the newest part is passed.

use std::time::Duration;

use pacts::{shell::Listener, text::printable};
use tokio::time::Instant;

use super::next_char_boundary;

/// About this many bytes are sent in each [`PERIOD`], and as much again may wait for the next.
const BYTES_PER_PERIOD: usize = 32 * 1024;
const PERIOD: Duration = Duration::from_millis(100);

/// A line longer than this is sent in pieces.
const LONG_LINE: usize = 4096;

pub(super) struct Relay<'a> {
    listener: Listener<'a>,
    backlog: Vec<u8>,
    skipped: usize,
    sent: usize,
    period_ends: Instant,
}

impl<'a> Relay<'a> {
    pub(super) fn new(listener: Listener<'a>) -> Self {
        Self { listener, backlog: Vec::new(), skipped: 0, sent: 0, period_ends: Instant::now() }
    }

    pub(super) fn push(&mut self, chunk: &[u8]) {
        self.backlog.extend_from_slice(chunk);
        let now = Instant::now();
        if now >= self.period_ends {
            self.sent = 0;
            self.period_ends = now + PERIOD;
        }
        if self.sent < BYTES_PER_PERIOD {
            self.send(self.sendable_length());
        } else if self.backlog.len() > BYTES_PER_PERIOD {
            let excess = self.backlog.len() - BYTES_PER_PERIOD;
            let line = self.backlog[excess..][..LONG_LINE].iter().position(|&byte| byte == b'\n');
            let cut = line
                .map_or_else(|| next_char_boundary(&self.backlog, excess), |at| excess + at + 1);
            self.backlog.drain(..cut);
            self.skipped += cut;
        }
    }

    /// Ready when output that was held back may be sent.
    pub(super) async fn backlog_due(&self) {
        if self.sent < BYTES_PER_PERIOD {
            std::future::pending::<()>().await;
        }
        tokio::time::sleep_until(self.period_ends).await;
    }

    pub(super) fn finish(&mut self) {
        self.send(self.backlog.len());
    }

    /// How much of the backlog is whole lines, or a piece of a long one.
    fn sendable_length(&self) -> usize {
        let lines = self.backlog.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        if self.backlog.len() - lines < LONG_LINE {
            return lines;
        }
        next_char_boundary(&self.backlog, self.backlog.len() - 4)
    }

    fn send(&mut self, length: usize) {
        if length == 0 {
            return;
        }
        let skipped = std::mem::take(&mut self.skipped);
        if skipped > 0 {
            (self.listener)(&format!("[… {skipped} bytes not shown …]\n"));
        }
        (self.listener)(&printable(&String::from_utf8_lossy(&self.backlog[..length])));
        self.backlog.drain(..length);
        self.sent += length;
    }
}

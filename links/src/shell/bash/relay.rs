//! Tells a listener of output as it comes. Of a flood it tells only a sample, always the newest.

use std::time::Duration;

use pacts::{shell::Listener, text::printable};
use tokio::time::Instant;

use super::boundary;

/// About this much is told in each [`PERIOD`], and as much again may wait for the next.
const SAMPLE: usize = 32 * 1024;
const PERIOD: Duration = Duration::from_millis(100);

/// A line longer than this is told in pieces.
const LONG_LINE: usize = 4096;

pub(super) struct Relay<'a> {
    listener: Listener<'a>,
    backlog: Vec<u8>,
    skipped: usize,
    told: usize,
    period_ends: Instant,
}

impl<'a> Relay<'a> {
    pub(super) fn new(listener: Listener<'a>) -> Self {
        Self { listener, backlog: Vec::new(), skipped: 0, told: 0, period_ends: Instant::now() }
    }

    pub(super) fn push(&mut self, chunk: &[u8]) {
        self.backlog.extend_from_slice(chunk);
        let now = Instant::now();
        if now >= self.period_ends {
            (self.told, self.period_ends) = (0, now + PERIOD);
        }
        if self.told < SAMPLE {
            self.tell(self.ready());
        } else if let Some(excess @ 1..) = self.backlog.len().checked_sub(SAMPLE) {
            let line = self.backlog[excess..][..LONG_LINE].iter().position(|&byte| byte == b'\n');
            let cut = line.map_or_else(|| boundary(&self.backlog, excess), |at| excess + at + 1);
            self.backlog.drain(..cut);
            self.skipped += cut;
        }
    }

    /// Ready when output that was held back may be told.
    pub(super) async fn backlog_due(&self) {
        if self.told < SAMPLE {
            std::future::pending::<()>().await;
        }
        tokio::time::sleep_until(self.period_ends).await;
    }

    pub(super) fn finish(&mut self) {
        self.tell(self.backlog.len());
    }

    /// How much of the backlog is whole lines, or a piece of a long one.
    fn ready(&self) -> usize {
        let lines = self.backlog.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        if self.backlog.len() - lines < LONG_LINE {
            return lines;
        }
        boundary(&self.backlog, self.backlog.len() - 4)
    }

    fn tell(&mut self, length: usize) {
        if length == 0 {
            return;
        }
        if let skipped @ 1.. = std::mem::take(&mut self.skipped) {
            (self.listener)(&format!("[… {skipped} bytes not shown …]\n"));
        }
        (self.listener)(&printable(&String::from_utf8_lossy(&self.backlog[..length])));
        self.backlog.drain(..length);
        self.told += length;
    }
}

//! Hides secrets in a stream, wherever its chunks happen to end.

use std::borrow::Cow;

use super::{HIDDEN, Secrets};
use crate::text::printable;

const ESCAPE: u8 = 0x1b;

/// Fixed format: PEM, as other programs print it.
const PRIVATE_KEY: &str = "PRIVATE KEY";
/// The most bytes that wait for the rest of their line or key: twice the largest usual key.
const MAX_HELD_BYTES: usize = 8 * 1024;

pub struct Sieve<'a> {
    secrets: &'a dyn Secrets,
    held: Vec<u8>,
}

impl<'a> Sieve<'a> {
    pub fn new(secrets: &'a dyn Secrets) -> Self {
        Self { secrets, held: Vec::new() }
    }

    /// Replaces `chunk` with what may be passed on. An empty chunk ends the stream.
    pub fn sift(&mut self, chunk: &mut Vec<u8>) {
        let ended = chunk.is_empty();
        self.held.append(chunk);
        let mut safe_length = if ended { self.held.len() } else { self.safe_length() };
        if safe_length == 0 {
            return;
        }
        // A secret that ended well before the end of the buffer is complete. Holding it back could
        // separate it from the text that identifies it, such as a header's name.
        let complete_before = self.held.len().saturating_sub(MAX_HELD_BYTES / 2);
        let mut done = 0;
        for span in self.secrets.spans(&self.held) {
            if span.end > safe_length.max(complete_before)
                && (span.start >= safe_length || span.len() <= MAX_HELD_BYTES)
            {
                safe_length = safe_length.min(span.start);
                break;
            }
            chunk.extend_from_slice(&self.held[done..span.start]);
            chunk.extend_from_slice(HIDDEN.as_bytes());
            done = span.end;
            safe_length = safe_length.max(span.end);
        }
        chunk.extend_from_slice(&self.held[done..safe_length]);
        self.held.drain(..safe_length);
        if chunk.contains(&ESCAPE) {
            *chunk = self.hide_coloured_secrets(chunk);
        }
    }

    /// `grep --color` can split a secret with escape codes. Such a line is passed on without them.
    fn hide_coloured_secrets(&self, lines: &[u8]) -> Vec<u8> {
        let mut sifted = Vec::with_capacity(lines.len());
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            if line.contains(&ESCAPE) {
                let plain = printable(&String::from_utf8_lossy(line));
                if let Cow::Owned(hidden) = self.secrets.hide(&plain) {
                    sifted.extend_from_slice(hidden.as_bytes());
                    continue;
                }
            }
            sifted.extend_from_slice(line);
        }
        sifted
    }

    /// The length of the part of the buffer in which no unfinished secret can start.
    fn safe_length(&self) -> usize {
        let floor = self.held.len().saturating_sub(MAX_HELD_BYTES);
        let recent = &self.held[floor..];
        let lines = recent.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let text = String::from_utf8_lossy(&recent[..lines]);
        let open_key = text.rfind("-----BEGIN ").map(|at| &text[at..]);
        let open_key =
            open_key.filter(|key| key.contains(PRIVATE_KEY) && !key.contains("-----END "));
        floor + lines.saturating_sub(open_key.map_or(0, str::len))
    }
}

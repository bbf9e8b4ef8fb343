//! Splits a stream into lines of bounded length, and takes off what a terminal or a CI added.

use std::borrow::Cow;

use pacts::text::printable;

/// Of a longer line, only this much of the start and of the end is read.
const START_BYTES: usize = 16 * 1024;
const END_BYTES: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Newline,
    /// A lone carriage return: a terminal would have written over this text.
    Overwritten,
}

#[derive(Default)]
pub struct Splitter {
    held: Vec<u8>,
    /// `held` ended in a carriage return. The next byte shows whether the line is overwritten.
    after_carriage_return: bool,
}

impl Splitter {
    pub fn push(&mut self, mut chunk: &[u8], mut take: impl FnMut(&[u8], Ending)) {
        while let Some((&first, rest)) = chunk.split_first() {
            if first == b'\r' {
                self.after_carriage_return = true;
                chunk = rest;
            } else if first == b'\n' {
                self.release(Ending::Newline, &mut take);
                chunk = rest;
            } else {
                if self.after_carriage_return {
                    self.release(Ending::Overwritten, &mut take);
                }
                let length = memchr::memchr2(b'\n', b'\r', chunk).unwrap_or(chunk.len());
                self.hold(&chunk[..length]);
                chunk = &chunk[length..];
            }
        }
    }

    pub fn finish(&mut self, mut take: impl FnMut(&[u8], Ending)) {
        if !self.held.is_empty() {
            self.release(Ending::Newline, &mut take);
        }
    }

    fn hold(&mut self, piece: &[u8]) {
        self.held.extend_from_slice(piece);
        if self.held.len() > START_BYTES + END_BYTES {
            self.held.splice(START_BYTES..self.held.len() - END_BYTES, " … ".bytes());
        }
    }

    fn release(&mut self, ending: Ending, take: &mut impl FnMut(&[u8], Ending)) {
        take(&self.held, ending);
        self.held.clear();
        self.after_carriage_return = false;
    }
}

pub fn text_of(raw: &[u8]) -> Cow<'_, str> {
    // A fold has no early exit, and so is vectorised.
    let is_plain = raw.iter().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~' | b'\t'));
    match str::from_utf8(raw) {
        Ok(text) if is_plain => text.into(),
        Ok(text) => printable(text).into(),
        Err(_) => printable(&String::from_utf8_lossy(raw)).into(),
    }
}

pub fn is_red(raw: &[u8]) -> bool {
    memchr::memchr_iter(0x1b, raw).any(|at| {
        let codes = raw.get(at + 2..).unwrap_or_default();
        let length = codes.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b';')).count();
        codes.get(length) == Some(&b'm')
            && codes[..length].split(|&byte| byte == b';').any(|code| matches!(code, b"31" | b"91"))
    })
}

/// The line without the time that a CI put before it, nor the job and step that `gh` adds.
pub fn without_timestamp(line: &str) -> &str {
    let line = line.trim_end().trim_start_matches('\u{feff}');
    let after_job = || {
        let mut tabs = memchr::memchr_iter(b'\t', line.as_bytes());
        after_time(line[tabs.nth(1)? + 1..].trim_start_matches('\u{feff}'))
    };
    after_time(line).or_else(after_job).unwrap_or(line)
}

fn after_time(line: &str) -> Option<&str> {
    let [b'2', _, _, _, b'-', _, _, b'-', _, _, b'T', ..] = line.as_bytes() else { return None };
    let rest = line[11..].trim_start_matches(|c| matches!(c, '0'..='9' | ':' | '.'));
    let rest = rest.strip_prefix('Z')?;
    match rest.as_bytes() {
        [] => Some(rest),
        // GitLab numbers the stream too.
        [b' ', b'0', b'0'..=b'9', b'O' | b'E'] => Some(""),
        [b' ', b'0', b'0'..=b'9', b'O' | b'E', b' ' | b'+', ..] => Some(&rest[5..]),
        _ => rest.strip_prefix(' '),
    }
}

/// At most `width` bytes of the line: its start and its end.
pub fn clipped(line: &str, width: usize) -> Cow<'_, str> {
    if line.len() <= width {
        return line.into();
    }
    let room = width.saturating_sub('…'.len_utf8());
    let start = &line[..line.floor_char_boundary(room - room / 4)];
    let end = &line[line.ceil_char_boundary(line.len() - room / 4)..];
    // Half a word could be half a secret, which could no longer be recognised and hidden.
    let in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    format!("{}…{}", start.trim_end_matches(in_word), end.trim_start_matches(in_word)).into()
}

//! One line of output, and the ways in which runners write numbers and durations on it.

use crate::log::lines::without_timestamp;

/// A task runner's label is looked for only this far into a line.
const LABEL_BYTES: usize = 80;

/// A line as the test runner printed it.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub indent: usize,
    /// Without white space at either end.
    pub text: &'a str,
}

impl<'a> Line<'a> {
    pub fn new(line: &'a str) -> Self {
        let line = without_task_label(without_ci_mark(without_timestamp(line)));
        let text = line.trim_ascii_start();
        Self { indent: line.len() - text.len(), text }
    }

    /// The word after the number that starts the line: `passing` in `3 passing (2ms)`.
    pub fn counted_word(self) -> Option<(u32, &'a str)> {
        let (number, rest) = leading_number(self.text)?;
        let word = rest.strip_prefix(' ')?.split([' ', ',']).next()?;
        Some((number, word))
    }

    /// What follows the number of an item in a list: `3) adds`.
    pub fn list_item(self) -> Option<&'a str> {
        leading_number(self.text)?.1.strip_prefix(") ")
    }

    /// The sum of the numbers that stand before these words: `3 passed`.
    pub fn count_before(self, words: &[&str]) -> u32 {
        let tokens = || self.text.split([' ', ',', '(', ')', ';', '.']);
        let pairs = tokens().zip(tokens().skip(1));
        let counts = pairs.filter(|(_, word)| words.contains(word));
        counts.filter_map(|(number, _)| number.parse().ok()).fold(0, u32::saturating_add)
    }

    /// The sum of the numbers that stand after these labels: `Passed: 3`.
    pub fn count_after(self, labels: &[&str]) -> u32 {
        let count = |label: &&str| {
            let (_, rest) = self.text.split_once(label)?;
            Some(leading_number(rest.trim_start())?.0)
        };
        labels.iter().filter_map(count).fold(0, u32::saturating_add)
    }
}

pub fn leading_number(text: &str) -> Option<(u32, &str)> {
    if !text.as_bytes().first()?.is_ascii_digit() {
        return None;
    }
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    Some((text[..digits].parse().ok()?, &text[digits..]))
}

/// What stands before a closing duration in brackets: `(12 ms)`, `[< 1 ms]`, `(1m 3.2s)`.
pub fn before_duration(text: &str) -> Option<&str> {
    let (name, duration) = match text.as_bytes().last()? {
        b')' => text[..text.len() - 1].rsplit_once(" (")?,
        b']' => text[..text.len() - 1].rsplit_once(" [")?,
        _ => return None,
    };
    if is_duration(duration.trim_start_matches("< ")) { Some(name.trim_end()) } else { None }
}

pub fn without_duration(text: &str) -> &str {
    before_duration(text).unwrap_or(text)
}

pub fn is_duration(text: &str) -> bool {
    let is_allowed = |c| matches!(c, '0'..='9' | '.' | ' ' | 'h' | 'm' | 's');
    leading_number(text).is_some() && text.ends_with(['s', 'm']) && text.chars().all(is_allowed)
}

/// GitHub puts these before a line that a problem matcher knows, or that opens a group.
fn without_ci_mark(line: &str) -> &str {
    if !matches!(line.as_bytes(), [b'#', b'#', ..] | [b':', b':', ..]) {
        return line;
    }
    let marks = ["##[error]", "##[warning]", "##[group]", "::group::"];
    marks.iter().find_map(|mark| line.strip_prefix(mark)).unwrap_or(line)
}

/// Turborepo starts each line with `web:test: `, and pnpm with `packages/web test: `.
fn without_task_label(line: &str) -> &str {
    if !matches!(line.as_bytes(), [b'a'..=b'z' | b'@' | b'.', ..]) {
        return line;
    }
    let start = &line.as_bytes()[..line.len().min(LABEL_BYTES)];
    let ends_label = |&at: &usize| matches!(line.as_bytes().get(at + 1), None | Some(b' '));
    let Some(end) = memchr::memchr_iter(b':', start).find(ends_label) else { return line };
    match line[..end].split_once([' ', ':']) {
        Some((_, task)) if task.starts_with("test") && !task.contains(' ') => {
            line.get(end + 2..).unwrap_or_default()
        }
        _ => line,
    }
}

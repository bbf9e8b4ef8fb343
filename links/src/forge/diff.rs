//! The lines that a diff shows, which are those that a review can comment on.

use std::{collections::BTreeMap, ops::Range};

/// Line ranges by path, as counted in the new version of each file.
#[derive(Default)]
pub struct DiffLines(BTreeMap<String, Vec<Range<u32>>>);

impl DiffLines {
    /// Reads what `git diff` prints.
    pub fn of(diff: &str) -> Self {
        let mut shown = Self::default();
        for file in diff.split("\ndiff --git ") {
            let header = file.lines().take_while(|line| !line.starts_with("@@ "));
            if let Some(name) = header.filter_map(|line| line.strip_prefix("+++ ")).last()
                && let Some(path) = unquote(name.trim_end_matches('\t')).strip_prefix("b/")
            {
                shown.add(path, file);
            }
        }
        shown
    }

    /// Adds one file's hunks.
    pub fn add(&mut self, path: &str, patch: &str) {
        let hunks = patch.lines().filter_map(|line| Some(hunk(line)?.1));
        self.0.entry(path.to_owned()).or_default().extend(hunks);
    }

    pub fn has(&self, path: &str, line: u32) -> bool {
        self.0.get(path).is_some_and(|hunks| hunks.iter().any(|hunk| hunk.contains(&line)))
    }
}

/// For each line of the new version that one file's hunks show, its old number unless it was added.
pub fn old_lines(patch: &str) -> BTreeMap<u32, Option<u32>> {
    let mut lines = BTreeMap::new();
    let mut old = 0..0;
    let mut new = 0..0;
    for line in patch.lines() {
        if let Some(ranges) = hunk(line) {
            (old, new) = ranges;
        } else if !line.starts_with('\\') {
            let old_line = if line.starts_with('+') { None } else { old.next() };
            let new_line = if line.starts_with('-') { None } else { new.next() };
            if let Some(new_line) = new_line {
                lines.insert(new_line, old_line);
            }
        }
    }
    lines
}

/// The old and the new lines that a hunk's header names.
fn hunk(header: &str) -> Option<(Range<u32>, Range<u32>)> {
    let range = |text: &str| {
        let (start, length) = text.split_once(',').unwrap_or((text, "1"));
        let start: u32 = start.parse().ok()?;
        Some(start..start.saturating_add(length.parse().ok()?))
    };
    let mut sides = header.strip_prefix("@@ -")?.split(' ');
    Some((range(sides.next()?)?, range(sides.next()?.strip_prefix('+')?)?))
}

/// Git writes an unusual name as a C string.
fn unquote(name: &str) -> String {
    let Some(quoted) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) else {
        return name.to_owned();
    };
    let mut bytes = quoted.bytes();
    let mut plain = Vec::new();
    while let Some(byte) = bytes.next() {
        if byte != b'\\' {
            plain.push(byte);
            continue;
        }
        plain.push(match bytes.next() {
            // Three octal digits.
            Some(first @ b'0'..=b'3') => {
                bytes.by_ref().take(2).fold(first & 7, |sum, digit| sum << 3 | digit & 7)
            }
            Some(b't') => b'\t',
            Some(b'n') => b'\n',
            escaped => escaped.unwrap_or(byte),
        });
    }
    String::from_utf8_lossy(&plain).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_found_under_any_name_and_content_is_never_taken_for_a_header() {
        let shown = DiffLines::of(
            "diff --git a/a b b/a b\n--- a/a b\t\n+++ b/a b\t\n@@ -1 +1 @@\n-x\n+++ b/forged\n\
             @@ -9,2 +9,3 @@ fn f()\n x\n+@@ -50 +50 @@\n x\n\
             diff --git x\n--- /dev/null\n+++ \"b/\\344\\277\\256\\\"\"\n@@ -0,0 +1 @@\n+x\n\
             diff --git a/gone b/gone\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n",
        );
        assert_eq!(
            (0..99).filter(|&line| shown.has("a b", line)).collect::<Vec<_>>(),
            [1, 9, 10, 11]
        );
        assert_eq!(shown.0.keys().collect::<Vec<_>>(), ["a b", "修\""]);
    }
}

//! What kind of line this is, judging by its own words and shape.

/// Ordered from the least relevant to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Progress, a test that passed, or what a tool prints after any failure.
    Routine,
    Plain,
    /// One call in a stack trace.
    Frame,
    Warning,
    /// Has a word that often comes with trouble.
    Hint,
    /// Has a word of failure somewhere.
    Mention,
    /// States a failure.
    Failure,
    /// Opens the report of a failed test, or is a compiler's or a linter's finding.
    Report,
}

pub fn of(line: &str) -> Kind {
    let is_indented = line.starts_with([' ', '\t']);
    let line = line[..line.floor_char_boundary(MAX_READ_BYTES)].trim_ascii_start();
    let body = without_tag(line);
    if is_routine(body)
        || starts_with_any(line, &["[ RUN ", "[       OK ]", "[  PASSED  ]", "[ SKIPPED "])
    {
        return Kind::Routine;
    }
    if is_frame(body) {
        return Kind::Frame;
    }
    if is_quoted_source(body) {
        return Kind::Plain;
    }
    let words = Words::of(line, line.len() - body.len());
    if words.passes && words.kind < Kind::Failure {
        return Kind::Routine;
    }
    if opens_report(body) {
        return Kind::Report;
    }
    match (starts_with_location(body), words.kind) {
        (_, kind) if words.warns && kind < Kind::Failure => Kind::Warning,
        (true, Kind::Mention | Kind::Failure) => Kind::Report,
        // A test's own logging looks like this.
        (true, _) if is_indented => Kind::Hint,
        (true, _) => Kind::Failure,
        (false, kind) if starts_with_any(body, FAILURE_PREFIXES) => kind.max(Kind::Failure),
        (false, kind) => kind,
    }
}

/// Only this much of a line is needed to classify it.
const MAX_READ_BYTES: usize = 400;

const FAILURE_PREFIXES: &[&str] = &[
    "✕",
    "✖",
    "✗",
    "✘",
    "×",
    "❌",
    "⨯",
    "E   ",
    "E: ",
    "! ",
    "** (",
    "Diff in ",
    "diff --git ",
    "@@ -",
];

const ROUTINE_ADVICE: &[&str] = &[
    "Done. Your build exited",
    "To see the full stack trace",
    "Re-run Maven",
    "For more information about",
    "After correcting the problems",
    "Run with --",
    "info Visit ",
];

#[inline(always)]
pub fn starts_with_any(line: &str, openings: &[&str]) -> bool {
    // Comparing the first byte saves a call to `memcmp` for most openings.
    let first = line.as_bytes().first();
    openings.iter().any(|opening| opening.as_bytes().first() == first && line.starts_with(opening))
}

/// The line without a leading `[12:00:01]`, `[task]`, `web-1  |` or `app:test:`.
pub fn without_tag(mut line: &str) -> &str {
    while line.starts_with('[')
        && let Some(end) = line.bytes().take(40).position(|byte| byte == b']')
    {
        line = line[end + 1..].trim_ascii_start();
    }
    let (first, rest) = line.split_at(line.bytes().position(|byte| byte == b' ').unwrap_or(0));
    let rest = rest.trim_ascii_start();
    let is_name = || first.bytes().all(|b| b.is_ascii_lowercase() || b"@/:-_".contains(&b));
    match rest.strip_prefix("| ") {
        Some(rest) if first.starts_with(char::is_alphabetic) => rest.trim_ascii_start(),
        _ if first.strip_suffix(':').is_some_and(|task| task.contains(':') && is_name()) => rest,
        _ => line,
    }
}

fn is_routine(line: &str) -> bool {
    let first = line.split([' ', '\t', ':']).next().unwrap_or_default();
    match first {
        "ok" | "OK" | "PASS" | "PASSED" | "SKIP" | "SKIPPED" | "✓" | "✔" | "√" | "===" => {
            first != "===" || starts_with_any(line, &["=== RUN", "=== PAUSE", "=== CONT"])
        }
        "Compiling" | "Checking" | "Downloading" | "Downloaded" | "Download" | "Collecting"
        | "Installing" | "Fetching" | "Unpacking" | "Selecting" | "Preparing" | "Get" | "Hit"
        | "Ign" | "Receiving" | "Resolving" | "Requirement" | "Setting" | "Adding" => {
            !line.contains("FAIL") && !line.contains("ERROR") && !line.contains("failed")
        }
        "---" => starts_with_any(line, &["--- PASS", "--- SKIP"]),
        "npm" => {
            starts_with_any(line, &["npm WARN", "npm warn", "npm notice", "npm http"])
                || is_npm_boilerplate(line)
        }
        "travis_time" | "travis_fold" | "section_start" | "section_end" | "##[endgroup]" => true,
        // A shell that traces its commands.
        _ if line.starts_with("++") => !line.starts_with("+++ "),
        _ => starts_with_any(line, ROUTINE_ADVICE),
    }
}

/// What npm says whichever script has failed.
fn is_npm_boilerplate(line: &str) -> bool {
    let Some(message) = line.strip_prefix("npm ERR!").or(line.strip_prefix("npm error")) else {
        return false;
    };
    let message = message.trim_ascii_start();
    message.is_empty()
        || message.ends_with(".log")
        || starts_with_any(
            message,
            &["code ELIFE", "errno", "Exit status", "This is", "A complete log"],
        )
        || starts_with_any(
            message,
            &["Failed at the", "argv", "node v", "npm ", "Linux ", "Darwin "],
        )
}

fn is_frame(line: &str) -> bool {
    let numbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    (line.starts_with("at ") && line.contains(['(', ':', '<']))
        || (line.starts_with("File \"") && line.contains("\", line "))
        || (line.starts_with("from ") && line.contains(":in "))
        || (numbered.len() < line.len() && numbered.starts_with(": ") && numbered.contains("::"))
        || matches!(line.as_bytes(), [b'#', b'0'..=b'9', b' ' | b'0'..=b'9', ..] if line.contains(" 0x"))
}

pub fn is_quoted_source(line: &str) -> bool {
    let line = line.strip_prefix("> ").unwrap_or(line).trim_ascii_start();
    line.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(" | ")
}

fn opens_report(line: &str) -> bool {
    let numbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    (numbered.len() < line.len() && numbered.starts_with(") "))
        || (line.starts_with("___") && line.ends_with("___") && line.contains(' '))
        || (line.starts_with("---- ") && line.ends_with(" stdout ----"))
        || (line.starts_with("● ") && line != "● Console")
        || starts_with_any(
            line,
            &["--- FAIL", "not ok ", "FAIL: ", "ERROR: test", "FAIL in ", "ERROR in "],
        )
        || starts_with_any(
            line,
            &["error[", "Traceback (most", "panic: ", "Failures:", "Failing tests:"],
        )
        || starts_with_any(
            line,
            &["Failure:", "Failed tests:", "#   Failed test", "Summary of all failing"],
        )
        || starts_with_any(line, &["* What went wrong", "CMake Error", "Failure/Error:"])
}

/// Whether the line starts as `src/a.c:12: text` or `a.cs(12,3): text` does.
fn starts_with_location(line: &str) -> bool {
    let (first, text) = line.split_at(line.bytes().position(|b| b == b' ').unwrap_or(line.len()));
    let text = text.trim_ascii_start();
    let first = match first.strip_suffix(':') {
        Some(location) => location,
        None if text.starts_with("- ") => first,
        None => return false,
    };
    let path = first.trim_end_matches(|c| matches!(c, '0'..='9' | ':' | ',' | '(' | ')' | '-'));
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    matches!(first.as_bytes()[path.len()..], [b':' | b'(', b'0'..=b'9', ..])
        && (1..=6).contains(&extension.len())
        && extension.bytes().all(|byte| byte.is_ascii_alphabetic())
        && !starts_with_any(text, &["note:", "in "])
}

/// What the words of a line say.
struct Words {
    kind: Kind,
    /// A word of warning comes before any of failure.
    warns: bool,
    passes: bool,
}

impl Words {
    fn of(line: &str, body: usize) -> Self {
        let mut words = Self { kind: Kind::Plain, warns: false, passes: false };
        let bytes = line.as_bytes();
        let mut end = 0;
        while let Some(skipped) = bytes[end..].iter().position(u8::is_ascii_alphabetic) {
            let start = end + skipped;
            end = start + bytes[start..].iter().take_while(|b| b.is_ascii_alphabetic()).count();
            let word =
                Word { before: &bytes[..start], text: &bytes[start..end], after: &bytes[end..] };
            match word.kind() {
                None => {}
                Some(_) if word.is_part_of_a_name() => {}
                Some(Kind::Routine) => words.passes |= word.ends_line(),
                Some(Kind::Warning) => {
                    words.warns |= words.kind < Kind::Mention && !word.is_zero_count()
                }
                Some(_) if word.is_zero_count() => {}
                Some(Kind::Mention) if !words.warns && (start <= body || word.stands_out()) => {
                    words.kind = Kind::Failure;
                }
                Some(kind) => words.kind = words.kind.max(kind),
            }
        }
        // A test's name can say anything.
        if words.passes && !line.contains("FAIL") {
            words.kind = Kind::Plain;
        }
        words
    }
}

struct Word<'a> {
    before: &'a [u8],
    text: &'a [u8],
    after: &'a [u8],
}

impl Word<'_> {
    fn kind(&self) -> Option<Kind> {
        let mut lower = [0; 12];
        if self.text.len() > 5 && self.is_exception() {
            let is_thrown = matches!(self.after, [] | [b':', ..] | [b' ', b'[' | b'(', ..]);
            return Some(if is_thrown { Kind::Failure } else { Kind::Hint });
        }
        let lower = lower.get_mut(..self.text.len())?;
        lower.iter_mut().zip(self.text).for_each(|(lower, byte)| *lower = byte | 0x20);
        let if_followed_by = |phrases: &[&str], kind| {
            let follows = |phrase: &&str| {
                self.after
                    .get(..phrase.len())
                    .is_some_and(|a| a.eq_ignore_ascii_case(phrase.as_bytes()))
            };
            if phrases.iter().any(follows) { Some(kind) } else { None }
        };
        match &*lower {
            b"error" | b"errors" | b"errored" | b"fail" | b"failed" | b"failing" | b"failure"
            | b"failures" | b"fatal" | b"panic" | b"exception" | b"assertion" | b"traceback"
            | b"aborted" | b"aborting" | b"segfault" | b"crashed" => Some(Kind::Mention),
            b"err" => if_followed_by(&["!"], Kind::Mention),
            b"panicked" | b"dubious" => Some(Kind::Failure),
            b"segmentation" => if_followed_by(&[" fault"], Kind::Failure),
            b"undefined" => {
                if_followed_by(&[" reference", " symbol", " method", " control"], Kind::Failure)
                    .or(Some(Kind::Hint))
            }
            b"command" => if_followed_by(&[" not found"], Kind::Failure),
            b"no" => if_followed_by(
                &[" such ", " rule to", " module named", " space left"],
                Kind::Mention,
            ),
            b"not" => if_followed_by(&[" found"], Kind::Mention),
            b"could" | b"can" => if_followed_by(&[" not ", "'t "], Kind::Hint),
            b"permission" => if_followed_by(&[" denied"], Kind::Mention),
            b"timed" => if_followed_by(&[" out"], Kind::Mention),
            b"cannot" | b"couldn" | b"unable" | b"expected" | b"unexpected" | b"invalid"
            | b"missing" | b"denied" | b"refused" | b"killed" | b"unresolved" | b"illegal"
            | b"mismatch" | b"conflict" | b"violation" | b"offenses" | b"problems" | b"broken"
            | b"unrecognized" | b"forbidden" | b"exceeded" | b"incorrect" | b"fails"
            | b"actual" | b"unknown" | b"timeout" | b"differ" | b"severity" => Some(Kind::Hint),
            b"warning" | b"warnings" | b"warn" | b"deprecated" | b"deprecation" => {
                Some(Kind::Warning)
            }
            b"ok" | b"passed" | b"pass" | b"skipped" | b"ignored" | b"success" => {
                Some(Kind::Routine)
            }
            _ => None,
        }
    }

    fn is_exception(&self) -> bool {
        self.text[0].is_ascii_uppercase()
            && self.text != b"Exception"
            && (self.text.ends_with(b"Error") || self.text.ends_with(b"Exception"))
    }

    /// As in `src/error.rs`, `on_error` or `--fail-fast`.
    fn is_part_of_a_name(&self) -> bool {
        matches!(self.before, [.., b'_' | b'-' | b'$' | b'\\' | b'/'])
            || (matches!(self.before, [.., b'a'..=b'z', b'.'] | [.., b':', b':'])
                && !self.is_exception())
            || matches!(self.after, [b'_' | b'/' | b'=', ..] | [b'-' | b'.', b'a'..=b'z', ..])
    }

    /// As in `0 failed`, `Failures: 0` or `no errors`.
    fn is_zero_count(&self) -> bool {
        let count = self.after.strip_prefix(b":").unwrap_or(self.after).trim_ascii_start();
        matches!(
            self.before,
            [b'0', b' '] | [.., b' ' | b'(', b'0', b' '] | [.., b'n' | b'N', b'o', b' ']
        ) || matches!(count, [b'0'] | [b'0', b',' | b' ' | b')', ..])
    }

    /// As in `FAILED`, `error:`, `[error]`, `2 failed` or a linter's column.
    fn stands_out(&self) -> bool {
        self.text.iter().all(u8::is_ascii_uppercase)
            || matches!(self.before, [.., b' ', b'1'..=b'9', b' '] | [b'1'..=b'9', b' '])
            || matches!(self.after, [b':' | b']' | b'[' | b'!', ..] | [b' ', b' ', ..])
    }

    /// Nothing follows but a time or a percentage.
    fn ends_line(&self) -> bool {
        let is_result =
            matches!(self.before, [.., b'.' | b' ' | b':' | b'\'', b' '] | [.., b'.' | b'['])
                || self.text[0].is_ascii_uppercase();
        is_result && matches!(self.after.trim_ascii_start(), [] | [b'(' | b'[' | b']', ..])
    }
}

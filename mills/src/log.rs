//! Reading a log: which lines tell of a failure, and what to keep of a long one.

use std::sync::LazyLock;

use pacts::text::{headline, printable};
use regex::Regex;

use crate::specs;

/// Compiles a pattern that is written in this crate, and that its tests exercise.
#[expect(clippy::unwrap_used, reason = "no input can make a fixed pattern invalid")]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).unwrap()
}

static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u)
          (?i: \b(error|errors|fatal|fail|failed|failing|failure|failures|panic|panicked)\b )
        | \b[A-Z]\w*(Error|Exception)\b
        | (?i: \b(assertion|traceback|not\ found|no\ such\ file|permission\ denied|timed\ out)\b )
        | ^\s*not\ ok\b | ^E\ {3} | \bERR!
        | ^(?u:\S+):\d+(:\d+)?:\ [!-~]
        | (?u: ^\s*[✕✖✗●] )",
    )
});

/// Lines that have a word of failure in them, and yet tell of none.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi-u)
          (\.\.\.\ ok|\bPASSED(\ +\[[\ \d]+%\])?)\s*$ | ^\s*(ok\b|PASS\b|---\ PASS|(?u:[✓✔√]))
        | \b0\ (failed|errors|failures|failing)\b | \bfail\ 0\b
        | ^\s*(Compiling|Checking|Downloaded|Downloading|Collecting)\ ",
    )
});

pub fn tells_of_failure(line: &str) -> bool {
    FAILURE.is_match(line) && !HARMLESS.is_match(line)
}

/// At most `budget` bytes of `log`, with every cut marked. The end gets a quarter. The rest goes
/// to the lines around failures, earliest first, and then to more of the end.
pub fn excerpt(log: &str, budget: usize) -> String {
    const MARK_BYTES: usize = 32;
    const BEFORE: usize = 2;
    const AFTER: usize = 8;

    let log = printable(log);
    if log.len() <= budget {
        return log;
    }
    let lines: Vec<&str> = log.lines().collect();
    let shown = |line: &str| match line.chars().nth(specs::EXCERPT_LINE_CHARS) {
        Some(_) => headline(line, specs::EXCERPT_LINE_CHARS),
        None => line.to_owned(),
    };
    let mut kept = vec![false; lines.len()];
    let mut used = MARK_BYTES;
    let mut keep = |places: &mut dyn Iterator<Item = usize>, limit: usize| {
        for place in places {
            if kept[place] {
                continue;
            }
            let joined = kept[place.saturating_sub(1)] || kept.get(place + 1) == Some(&true);
            let cost = shown(lines[place]).len() + 1 + if joined { 0 } else { MARK_BYTES };
            if used + cost > limit {
                break;
            }
            used += cost;
            kept[place] = true;
        }
    };
    let failures = (0..lines.len()).filter(|&place| tells_of_failure(lines[place]));
    let around = |place: usize| place.saturating_sub(BEFORE)..lines.len().min(place + AFTER + 1);
    keep(&mut (0..lines.len()).rev(), budget / 4);
    keep(&mut failures.flat_map(around), budget);
    keep(&mut (0..lines.len()).rev(), budget);

    let mut text = String::new();
    let mut place = 0;
    for run in kept.chunk_by(|a, b| a == b) {
        if run[0] {
            text.extend(lines[place..place + run.len()].iter().map(|line| shown(line) + "\n"));
        } else {
            text += &format!("[… {} lines cut …]\n", run.len());
        }
        place += run.len();
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_are_told_from_lines_that_only_sound_like_them() {
        let failures = [
            "test adds ... FAILED",
            "error[E0308]: mismatched types",
            "E   assert 1 == 2",
            "TypeError: x is not a function",
            "not ok 3 - adds",
            "src/a.py:3:1: F401 unused import",
            "test result: FAILED. 1 passed; 10 failed",
        ];
        let harmless = [
            "test reports_an error ... ok",
            "test result: ok. 3 passed; 0 failed",
            "   Compiling proc-macro-error v1.0.4",
            "  ✓ throws an error",
        ];
        assert_eq!(failures.map(tells_of_failure), [true; 7]);
        assert_eq!(harmless.map(tells_of_failure), [false; 4]);
    }

    #[test]
    fn an_excerpt_fits_holds_the_error_and_marks_its_cuts() {
        let noise = |count| (0..count).map(|n| format!("\x1b[32mstep {n}\x1b[0m\n"));
        let log: String = noise(5000)
            .chain(["x".repeat(100_000), "\nerror: the cause\n".to_owned()])
            .chain(noise(3000))
            .collect();
        let excerpt = excerpt(&log, 4000);
        assert!(excerpt.len() <= 4000, "{} bytes", excerpt.len());
        assert!(excerpt.starts_with("[… 4999 lines cut …]\nstep 4999\nxxx"), "{excerpt}");
        assert!(excerpt.contains("x…\nerror: the cause\nstep 0\n"));
        assert!(excerpt.ends_with("step 2999\n"));
    }
}

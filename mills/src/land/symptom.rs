//! Telling whether two runs failed in the same way.
//!
//! Most numbers in a tool's output vary from run to run, so they are left out. The exception is a
//! number in a test's name: `test_price[1]` and `test_price[2]` are two failures.

use std::sync::LazyLock;

use pacts::{land::Symptom, test_results::TestResults, text::digest};
use regex::Regex;

use crate::{log::pattern, specs};

/// A line on which a test runner names a test that failed.
static NAMES_A_TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
          ^\s*(FAILED|FAIL|SUBFAILED|SUBFAIL)(?-u:\b)   # pytest, unittest, vitest
        | ^ERROR:?\ [!-~]+(::|\ \()                # the same, for an error in a fixture
        | ^_{3,}\ .*\ _{3,}$                        # pytest's heading
        | \ (FAILED|FAIL)(\ +\[\ *[0-9]+%\])?\ *$   # cargo, Gradle, pytest -v
        | ^\ *---\ FAIL:                            # go
        | ^\ *not\ ok\                              # TAP
        | ^\ *[●✕✗✖×]\                              # jest, vitest, node
        | ^\ *[0-9]+\)\                             # mocha, RSpec, PHPUnit
        | ^rspec\                                   # RSpec's summary
        | ^\ *Failed\ [!-~]+(\(|\ \[)               # dotnet
        | <<<\ (FAILURE|ERROR)!                     # Maven",
    )
});

/// Numbers that vary between runs wherever they stand.
static VARIES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi-u)
          [!-~]*/r[a-z0-9]{6}/\d+/[\w.-]*                 # the sandbox's scratch folder
        | [!-~]*/(tmp|(?-i:T))/[\w.-]*                    # any other
        | \b(0x)?[0-9a-f]{7,}\b(/\d+\b)?                  # an address, a hash, a pooled worktree
        | \b\d{4}-\d\d-\d\d(T\d\d)? | \b\d\d?(:\d\d)+(\.\d+)?   # a date, a time of day
        | \b\d[\d.,]*\ ?(ns|us|ms|s|secs?|seconds?|m|min)\b | \bin\ \d+\.\d+   # a duration
        | :\d+ | \bline\ \d+                              # a place in a file, a port
        | \d[\d.]*%
        | ^\ *\d+\) | not\ ok\ \d+\ - | \btest\ +\#\d+:   # a test's place in the run
        | \b\d+\ of\ \d+ | \b\d+\ (tests?|passed|skipped)\b | \b(failures|errors|skipped)=\d+
        | \b(seed|pid|port)[\ =:]+\d+",
    )
});

static ANY_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)\b\d[\d.]*[a-z]{0,2}\b"));

/// A numbered test in the middle of a sentence: `test_price[2]`, `case 2`.
static NUMBERED_TEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)\btest\w*[\[(][ -~]*?[\])]|\b(test|case)[ #-]+\d+\b"));

/// A tool's own count: `3 failed`, `Found 2 errors`, `failures=1`.
static COUNT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi-u)
          (?:^|[\ (])(\d{1,6})\ (?:failed|failing|failures?|errors?|problems?|issues?|offenses?)\b
        | \b(?:failures|errors)[=:]\ ?(\d{1,6})\b",
    )
});

pub fn names_a_test(line: &str) -> bool {
    NAMES_A_TEST.is_match(line)
}

/// The symptom of the lines that report a failure.
pub fn of(lines: &[&str]) -> Symptom {
    let mut symptom = Symptom::default();
    for line in lines {
        let key = digest([identity(line)]);
        if symptom.lines.len() < specs::SYMPTOM_LINES || symptom.lines.contains_key(&key) {
            *symptom.lines.entry(key).or_default() += 1;
        }
        for count in COUNT.captures_iter(line) {
            let (_, [number]) = count.extract();
            symptom.reported = symptom.reported.saturating_add(number.parse().unwrap_or(0));
        }
    }
    symptom
}

/// The same, with the tests that `results` names as failed.
pub fn with_tests(lines: &[&str], results: &TestResults) -> Symptom {
    // A part of the names would make two runs look more alike, or less, than they are.
    if results.runners.values().any(|runner| runner.has_more_failures) {
        return of(lines);
    }
    Symptom { tests: results.failed().into_iter().cloned().collect(), ..of(lines) }
}

/// The line without what varies between two runs of the same failure.
fn identity(line: &str) -> String {
    let (name, rest) = split_at_test_name(line);
    let name = VARIES.replace_all(name, "");
    let rest = VARIES.replace_all(rest, "");
    let mut identity = format!("{name}{}", ANY_NUMBER.replace_all(&rest, ""));
    identity.extend(NUMBERED_TEST.find_iter(&rest).map(|test| test.as_str()));

    // Runners pad their lines to the terminal's width.
    identity.retain(|c| !c.is_whitespace() && !"=_".contains(c));
    identity.trim_matches('-').to_owned()
}

/// The part of a line that names a test, if any, and the rest.
fn split_at_test_name(line: &str) -> (&str, &str) {
    if !names_a_test(line) {
        return ("", line);
    }
    // pytest puts the error's message after the name.
    match line.split_once(" - ") {
        Some((name, message)) if name.contains("::") => (name, message),
        _ => (line, ""),
    }
}

/// Comparisons of two symptoms. They go by the names of the failed tests where both have names.
pub trait Compare {
    /// The command failed and printed nothing. All such failures look alike.
    fn is_silent(&self) -> bool;

    /// `other` has all of these failures, and more. A silent failure is a part of no other.
    fn is_part_of(&self, other: &Self) -> bool;

    /// One of the two has every kind of line that the other has.
    fn contains_or_is_in(&self, other: &Self) -> bool;

    fn is_same_as(&self, other: &Self) -> bool;

    /// Something fails here that does not fail in `other`.
    fn has_more_than(&self, other: &Self) -> bool;

    /// Some test fails in both, or else one of the two is in the other.
    fn overlaps(&self, other: &Self) -> bool;

    /// This run has every failure that CI's `log` has, whatever else either prints.
    fn accounts_for(&self, log: &Self) -> bool;

    /// Both name failed tests, and no test is in both.
    fn has_other_tests_than(&self, other: &Self) -> bool;

    /// Nothing has changed since `earlier`.
    fn shows_no_progress_since(&self, earlier: &Self) -> bool;
}

fn both_name_tests(one: &Symptom, other: &Symptom) -> bool {
    !one.tests.is_empty() && !other.tests.is_empty()
}

impl Compare for Symptom {
    fn is_silent(&self) -> bool {
        self.lines.is_empty()
    }

    fn is_part_of(&self, other: &Self) -> bool {
        if both_name_tests(self, other) {
            return self.tests.is_subset(&other.tests) && self.tests != other.tests;
        }
        let is_covered = |(line, times)| other.lines.get(line).is_some_and(|more| times <= more);
        let is_smaller = self.lines != other.lines || self.reported < other.reported;
        !self.is_silent() && self.lines.iter().all(is_covered) && is_smaller
    }

    fn contains_or_is_in(&self, other: &Self) -> bool {
        if both_name_tests(self, other) {
            return self.tests.is_subset(&other.tests) || other.tests.is_subset(&self.tests);
        }
        if self.is_silent() || other.is_silent() {
            return self.is_silent() && other.is_silent();
        }
        let has_all =
            |all: &Self, some: &Self| some.lines.keys().all(|line| all.lines.contains_key(line));
        has_all(self, other) || has_all(other, self)
    }

    fn is_same_as(&self, other: &Self) -> bool {
        if both_name_tests(self, other) {
            return self.tests == other.tests;
        }
        self.lines == other.lines
    }

    fn has_more_than(&self, other: &Self) -> bool {
        if both_name_tests(self, other) {
            return !self.tests.is_subset(&other.tests);
        }
        other.is_part_of(self) || !self.contains_or_is_in(other)
    }

    fn overlaps(&self, other: &Self) -> bool {
        if both_name_tests(self, other) {
            return !self.tests.is_disjoint(&other.tests);
        }
        self.contains_or_is_in(other)
    }

    fn accounts_for(&self, log: &Self) -> bool {
        if !log.tests.is_empty() {
            return log.tests.is_subset(&self.tests);
        }
        // A log also has complaints from other steps, and paths of another machine. So it is enough
        // that most of this run's lines are in it.
        let shared = self.lines.keys().filter(|line| log.lines.contains_key(*line)).count();
        shared > 0 && (shared == log.lines.len() || shared * 2 > self.lines.len())
    }

    fn has_other_tests_than(&self, other: &Self) -> bool {
        both_name_tests(self, other) && self.tests.is_disjoint(&other.tests)
    }

    fn shows_no_progress_since(&self, earlier: &Self) -> bool {
        self.lines == earlier.lines && self.reported >= earlier.reported
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn symptom(text: &str) -> Symptom {
        of(&text.lines().collect::<Vec<_>>())
    }

    #[test]
    fn a_number_in_a_tests_name_tells_two_failures_apart() {
        let lines = [
            "FAILED tests/test_a.py::test_price[N] - assert 3 == 4",
            "FAILED test_price[eur-N] in 0.31s",
            "tests/test_a.py::test_price[N] FAILED  [ 50%]",
            "FAIL: test_price (shop.Tests.test_price) (size=N)",
            "test prices::case-N ... FAILED",
            "    --- FAIL: TestPrice/N (0.00s)",
            "not ok 7 - adds N items",
            "  ● cart › adds N items",
            "  3) CartTest::testPrice with data set #N",
            "rspec ./spec/cart_spec.rb:12 # Cart adds N items",
            "  Failed Shop.Price(size: N) [3 ms]",
            "CartTest > price(int) > [N] small FAILED",
            "error: test_price[N] gave the wrong total",
            "error: case N went wrong",
        ];
        for line in lines {
            let [one, two] = ["1", "2"].map(|number| symptom(&line.replace('N', number)));
            assert!(!one.contains_or_is_in(&two), "{line}");
        }
    }

    #[test]
    fn times_places_and_counts_do_not() {
        let lines = [
            "FAILED /c/rituals/pool/ab12cd34ef56/#/t.py::test_1 (0.#s)",
            "FAILED t.py::test_a - assert 0x7f00000# == #",
            "t.py::test_a FAILED  [ #0%]",
            "FAILED (failures=1, skipped=#)",
            "FAIL\texample/shop\t0.00#s",
            "not ok # - adds items",
            "  #) Cart adds items",
            "  ✕ adds items (# ms)",
            "rspec ./spec/cart_spec.rb:# Cart adds items",
            "test src/lib.rs - total (line #) ... FAILED",
            "thread 'total' (1443#) panicked at src/lib.rs:#:5:",
            "a.txt:#: error: wrong (0.#s)",
            "=== 1 failed, # passed in 1.#s ===",
            "error: /tmp/rQx#zzz/#/tmp.zz#z/run: not found",
            "2031-04-0# 10:0#:00 ERROR cannot open /tmp/run#/x on port 500#",
        ];
        for line in lines {
            let [one, two] = ["1", "2"].map(|number| symptom(&line.replace('#', number)));
            assert!(two.shows_no_progress_since(&one) && one.contains_or_is_in(&two), "{line}");
        }
    }

    #[test]
    fn fewer_errors_of_one_kind_are_progress() {
        let cases = [
            ("1: error: unused\n4: error: unused", "3: error: unused"),
            ("Found 3 errors.", "Found 2 errors."),
            ("FAILED (failures=3)", "FAILED (failures=2)"),
        ];
        for (before, after) in cases {
            assert!(!symptom(after).shows_no_progress_since(&symptom(before)), "{before}");
            assert!(symptom(after).is_part_of(&symptom(before)), "{before}");
        }
    }

    #[test]
    fn progress_shows_among_more_errors_than_are_told_apart() {
        let errors = |number| symptom(&"error: unused\n".repeat(number));
        let many = specs::SYMPTOM_LINES * 2;
        assert!(!errors(many - 1).shows_no_progress_since(&errors(many)));
    }

    #[test]
    fn a_silent_failure_is_a_part_of_no_other() {
        let silent = symptom("");
        let loud = symptom("error: a");
        assert!(!silent.is_part_of(&loud) && !silent.contains_or_is_in(&loud));
        assert!(silent.contains_or_is_in(&silent));
    }
}

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

/// What the real tools printed for a small project with one fault, and the lines that explain it.
const SAMPLES: [(&str, &[&str]); 5] = [
    (
        include_str!("samples/cargo-build.txt"),
        &["error[E0308]: mismatched types", "src/lib.rs:52:23", "expected `u32`, found `&str`"],
    ),
    (
        include_str!("samples/cargo-test.txt"),
        &["panicked at src/lib.rs:26", "the total is off\n  left: 15\n right: 16"],
    ),
    (
        include_str!("samples/pytest.txt"),
        &[">       assert total(14) == 16\nE       assert 15 == 16", "test_shop.py:48"],
    ),
    (
        include_str!("samples/jest.txt"),
        &["● throws an error 4", "Expected: 6\n    Received: 5", "s1.test.js:19"],
    ),
    (include_str!("samples/go.txt"), &["total(14) = 15, want 16\n--- FAIL: TestError14"]),
];

#[track_caller]
fn assert_keeps(log: &str, budget: usize, cause: &[&str]) -> String {
    let excerpt = excerpt(log, budget);
    assert!(excerpt.len() <= budget && log.len() > 2 * budget, "{} bytes", excerpt.len());
    for line in cause {
        assert!(excerpt.contains(line), "{line:?} is not in:\n{excerpt}");
    }
    excerpt
}

fn numbered(text: &str, count: usize) -> String {
    (0..count).map(|n| format!("{text} {n}\n")).collect()
}

/// The lines that an excerpt shows or says that it cut.
fn accounted(excerpt: &str) -> usize {
    excerpt.lines().map(|line| choice::lines_in_mark(line).unwrap_or(1) as usize).sum()
}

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
        "[12:00:01] app:test:   ● adds",
        "web-1  | sh: 1: jest: not found",
    ];
    let harmless = [
        "test reports_an error ... ok",
        "test result: ok. 3 passed; 0 failed",
        "   Compiling proc-macro-error v1.0.4",
        "  ✓ throws an error",
        "cc -Werror -c src/error.c --fail-fast",
        "Tests run: 4, Failures: 0, Errors: 0",
        "a.c:3:1: warning: this may fail",
    ];
    assert_eq!(failures.map(tells_of_failure), [true; 9]);
    assert_eq!(harmless.map(tells_of_failure), [false; 7]);
}

#[test]
fn the_cause_is_kept_from_real_tools() {
    for (log, cause) in SAMPLES {
        assert_keeps(log, 1000, cause);
    }
}

#[test]
fn a_workflow_is_cut_to_its_failed_step_and_loses_its_stamps() {
    let survived = numbered("error: retrying the download, attempt", 50);
    let cleanup = numbered("[command]/usr/bin/git config --local --unset", 50);
    for (output, cause) in SAMPLES {
        let log = format!(
            "##[group]Run ./setup\n##[endgroup]\n{survived}##[group]Run ./check\n##[endgroup]\n\
             {output}##[error]Process completed with exit code 1.\nPost job cleanup.\n{cleanup}"
        );
        let stamped = |prefix: &str| -> String {
            log.lines()
                .map(|line| format!("{prefix}2026-03-01T10:00:00.1234567Z {line}\n"))
                .collect()
        };
        let cut = assert_keeps(&format!("\u{feff}{}", stamped("")), 1200, cause);
        assert!(cut.contains("\n##[error]Process completed with exit code 1.\n"), "{cut}");
        assert_eq!(cut, excerpt(&log, 1200));
        assert_eq!(cut, excerpt(&stamped("test (stable)\tCheck\t"), 1200));
    }
}

#[test]
fn a_cause_with_no_word_of_failure_is_found_at_the_end_of_its_step() {
    let before = numbered("building part", 300);
    let after = numbered("uploading piece", 300);
    let ends = [
        "##[error]The linter is unhappy\nPost job cleanup.\n",
        "section_end:1700000000:step_script\r\x1b[0K\n",
        "  ❌  Failure - Main lint\n",
        "The command \"lint\" exited with 2.\n",
    ];
    for end in ends {
        assert_keeps(&format!("{before}Commit the new files\n{end}{after}"), 400, &["Commit the"]);
    }
}

#[test]
fn a_flood_is_cut_to_its_error_and_every_line_is_accounted_for() {
    let noise = |count| numbered("\x1b[32mstep\x1b[0m", count);
    let long = "x ".repeat(1_000_000);
    let log =
        format!("{}error: early\n{}{long}\nerror: late\n{}", noise(9), noise(100_000), noise(3000));
    let cut =
        assert_keeps(&log, 4000, &["\nerror: early\n", "x\nerror: late\n", "x …", "step 2999\n"]);
    assert_eq!(accounted(&cut), log.lines().count());
    assert_eq!(accounted(&excerpt(&cut, 500)), log.lines().count());
}

#[test]
fn a_log_that_fits_is_only_cleaned() {
    let log = "\u{feff}\x1b[1mone\x1b[0m\r\n\r\n10%\r50%\r100%\r\nerror: seen\r\x1b[Klast";
    assert_eq!(excerpt(log, 100), "one\n\n100%\nerror: seen\nlast\n");
    assert_eq!(excerpt("", 100), "");
}

#[test]
fn a_long_line_is_not_cut_inside_a_word() {
    assert_eq!(lines::clipped("error: ghp_abcdefghijklmnopqrstuvwxyz here", 30), "error: … here");
}

/// How one runner reports test number `n`, given a trace, and what must be kept of that.
struct Runner {
    name: &'static str,
    report: &'static str,
    trace_line: &'static str,
    kept: &'static [&'static str],
}

/// Written from the runners' formats. `{n}` is the test's number, and `{trace}` its trace.
const RUNNERS: &[Runner] = &[
    Runner {
        name: "pytest",
        report: "____________ test_total_{n} ____________\n\n    def test_total_{n}():\n{trace}\
                 >       assert total({n}) == 7{n}\nE       assert 6{n} == 7{n}\n\
                 E        +  where 6{n} = total({n})\n\ntest_shop.py:{n}: AssertionError\n\
                 ------- Captured stdout call -------\nerror: expected a retry\n",
        trace_line: "shop/cart.py:12: in total\n    raise_on_error(price)",
        kept: &["test_total_{n} ", "assert 6{n} == 7{n}"],
    },
    Runner {
        name: "cargo",
        report: "---- total_{n} stdout ----\n{trace}\n\
                 thread 'total_{n}' (41) panicked at src/lib.rs:{n}:9:\n\
                 assertion `left == right` failed\n  left: 6{n}\n right: 7{n}\n\
                 stack backtrace:\n   0: core::panicking::panic_fmt\n\n",
        trace_line: "ERROR shop::cart: expected a price, retrying",
        kept: &["'total_{n}'", "failed\n  left: 6{n}\n right: 7{n}"],
    },
    Runner {
        name: "jest",
        report: "  ● cart › total {n}\n\n    expect(received).toBe(expected) // Object.is equality\n\n\
                 \x20   Expected: 7{n}\n    Received: 6{n}\n\n      8 | test('total', () => {\n\
                 \x20   > 9 |   expect(total({n})).toBe(7{n});\n        |   ^\n\n{trace}\n",
        trace_line: "      at Object.total (src/cart.js:9:20)",
        kept: &["total {n}\n", "Expected: 7{n}\n    Received: 6{n}"],
    },
    Runner {
        name: "vitest",
        report: " FAIL  cart.test.ts > total {n}\n\
                 AssertionError: expected { …(9) } to deeply equal { …(9) }\n\n\
                 - Expected\n+ Received\n\n  {\n{trace}-   \"total\": 7{n},\n+   \"total\": 6{n},\n  }\n\n\
                 \x20❯ cart.test.ts:{n}:20\n\n⎯⎯⎯⎯⎯⎯⎯⎯[{n}/20]⎯\n\n",
        trace_line: "    \"unchanged\": true,",
        kept: &["total {n}\n", "\"total\": 7{n},\n+   \"total\": 6{n}"],
    },
    Runner {
        name: "go",
        report: "--- FAIL: TestTotal{n} (0.00s)\n{trace}    cart_test.go:9: total = 6{n}, want 7{n}\n",
        trace_line: "    cart_test.go:5: error from the price server, attempt",
        kept: &["FAIL: TestTotal{n} ", "total = 6{n}, want 7{n}"],
    },
    Runner {
        name: "go -v with testify",
        report: "=== RUN   TestTotal{n}\n{trace}    cart_test.go:9:\n\
                 \x20       \tError Trace:\tcart_test.go:9\n        \tError:      \tNot equal:\n\
                 \x20       \t            \texpected: 7{n}\n        \t            \tactual  : 6{n}\n\
                 === RUN   TestOther{n}\n    cart_test.go:3: got a price\n--- PASS: TestOther{n} (0.00s)\n\
                 --- FAIL: TestTotal{n} (0.00s)\n",
        trace_line: "    cart_test.go:5: error from the price server, attempt",
        kept: &["expected: 7{n}", "actual  : 6{n}"],
    },
    Runner {
        name: "mocha",
        report: "  {n}) cart\n       adds up the prices to total {n}:\n\n      AssertionError: expected 6{n} to equal 7{n}\n\
                 \x20     + expected - actual\n\n      -6{n}\n      +7{n}\n\n{trace}\n",
        trace_line: "      at Context.<anonymous> (test/cart.js:9:20)",
        kept: &["total {n}:", "expected 6{n} to equal 7{n}"],
    },
    Runner {
        name: "RSpec",
        report: "  {n}) Cart totals {n}\n     Failure/Error: expect(total).to eq(7{n})\n\n\
                 \x20      expected: 7{n}\n            got: 6{n}\n\n       (compared using ==)\n{trace}\n",
        trace_line: "     # ./spec/cart_spec.rb:9:in `block (2 levels) in <top (required)>'",
        kept: &["Cart totals {n}\n", "eq(7{n})", "expected: 7{n}\n            got: 6{n}"],
    },
    Runner {
        name: "JUnit under Maven",
        report: "[ERROR] shop.CartTest.total{n} -- Time elapsed: 0.004 s <<< FAILURE!\n\
                 org.opentest4j.AssertionFailedError: expected: <7{n}> but was: <6{n}>\n{trace}\n",
        trace_line: "\tat org.junit.jupiter.api.AssertEquals.failNotEqual(AssertEquals.java:197)",
        kept: &["CartTest.total{n} ", "expected: <7{n}> but was: <6{n}>"],
    },
    Runner {
        name: "JUnit under Gradle, with AssertJ",
        report: "CartTest > total{n}() FAILED\n    java.lang.AssertionError:\n    Expecting actual:\n\
                 \x20     6{n}\n    to be greater than:\n      7{n}\n{trace}\n",
        trace_line: "        at app//shop.CartTest.total(CartTest.java:9)",
        kept: &["total{n}() FAILED", "6{n}\n    to be greater than:\n      7{n}"],
    },
];

/// Cuts a log with a failed test for each length of trace, and lists what is lost of them.
fn lost_assertions(runner: &Runner, traces: &[usize], budget: usize) -> Vec<String> {
    let mut log = numbered("preparing fixture", 300);
    let mut wanted = vec!["exit code 1".to_owned()];
    for (index, &length) in traces.iter().enumerate() {
        let number = (index + 10).to_string();
        let trace = numbered(runner.trace_line, length);
        log += &runner.report.replace("{n}", &number).replace("{trace}", &trace);
        wanted.extend(runner.kept.iter().map(|text| text.replace("{n}", &number)));
    }
    log += &numbered("coverage of part", 100);
    log += "##[error]Process completed with exit code 1.\n";
    let excerpt = excerpt(&log, budget);
    assert!(excerpt.len() <= budget);
    wanted.retain(|text| !excerpt.contains(text));
    wanted
}

#[track_caller]
fn assert_every_runner_keeps_its_assertions(traces: &[usize]) {
    let mut losses = Vec::new();
    for runner in RUNNERS {
        for budget in [4000, pacts::log::EXCERPT_BYTES] {
            let lost = lost_assertions(runner, traces, budget);
            if let Some(first) = lost.first() {
                losses.push(format!("{} in {budget}: {}, from {first:?}", runner.name, lost.len()));
            }
        }
    }
    assert!(losses.is_empty(), "{losses:#?}");
}

#[test]
fn each_of_many_failed_tests_keeps_its_values() {
    assert_every_runner_keeps_its_assertions(&[12; 10]);
    assert_every_runner_keeps_its_assertions(&[12; 20]);
}

#[test]
fn a_huge_trace_does_not_crowd_out_any_assertion() {
    assert_every_runner_keeps_its_assertions(&[1500, 3, 3, 1500, 3]);
}

#[test]
fn assertions_outlast_a_trace_that_is_too_long_to_hold() {
    assert_eq!(lost_assertions(&RUNNERS[0], &[3, 40_000, 3], 4000), [""; 0]);
}

#[test]
fn long_values_are_clipped_to_leave_room_for_every_test() {
    let padding = "word ".repeat(150);
    let report = |n| format!("● total {n}\nExpected: 7{n} {padding}\nReceived: 6{n} {padding}\n");
    let log: String = (10..22).map(report).collect();
    for n in 10..22 {
        assert_keeps(&log, 4000, &[&format!("Expected: 7{n}"), &format!("Received: 6{n}")]);
    }
}

#[test]
fn a_different_failure_is_kept_among_hundreds_that_are_alike() {
    let report = |n| {
        let message = if n == 150 { "expected 6 to equal 7" } else { "the database is down" };
        format!("  {n}) total {n}\n    AssertionError: {message}\n      at run (cart.js:9:20)\n")
    };
    assert_keeps(&(1..300).map(report).collect::<String>(), 4000, &["expected 6 to equal 7"]);
}

#[test]
fn findings_with_no_word_of_failure_are_told_from_addresses() {
    let lines = ["would reformat a.py", "In run.sh line 3:", "a.ts (7,13): No", "a.md:3:1 MD009"];
    assert_eq!(lines.map(findings::is_finding), [true; 4]);
    let harmless = ["example.com:443 is up", "10.0.0.1:80:80 is open", "a.js (12 kB): built"];
    assert_eq!(harmless.map(findings::is_finding), [false; 3]);
}

#[test]
fn a_long_failure_is_kept_before_the_short_lines_around_it() {
    let failure = format!("error: {}", "no such column ".repeat(50).trim_end());
    let context = numbered("  while reading the definition of the table that is called part", 200);
    assert_keeps(&format!("{context}{failure}\n{context}"), 4000, &[&failure]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn any_bytes_in_any_chunks_give_one_excerpt_that_fits(
        parts in prop::collection::vec(prop::sample::select(vec![
            &b"\n"[..], b"\n", b"\r", b"\x1b[31m", b"\x1b", b"error: ", b"ok ", b" ", b"\t", b"\xff",
            "修正".as_bytes(), "[… 7 lines cut …]\n".as_bytes(), b"2026-03-01T10:00:00Z", b" 00O",
            "● a\n".as_bytes(), b"Expected:", b"--- FAIL: a", b"-",
            b"a.rs:1:", b"[", b"]", b"##[error]", b"##[group]Run ", &[b'x'; 90], &[b'.'; 9000],
        ]), 0..120),
        size in 1..5000_usize,
        budget in 0..700_usize,
    ) {
        let cut = |size| {
            let mut cutter = Cutter::new(budget);
            parts.concat().chunks(size).for_each(|chunk| cutter.push(chunk));
            cutter.finish()
        };
        let whole = cut(usize::MAX);
        prop_assert!(whole.len() <= budget);
        prop_assert!(!whole.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')));
        prop_assert_eq!(cut(size), whole);
    }
}

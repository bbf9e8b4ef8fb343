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

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn any_bytes_in_any_chunks_give_one_excerpt_that_fits(
        parts in prop::collection::vec(prop::sample::select(vec![
            &b"\n"[..], b"\n", b"\r", b"\x1b[31m", b"\x1b", b"error: ", b"ok ", b" ", b"\t", b"\xff",
            "修正".as_bytes(), "[… 7 lines cut …]\n".as_bytes(), b"2026-03-01T10:00:00Z", b" 00O",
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

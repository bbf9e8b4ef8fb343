mod comparing;
mod runners;

use pacts::test_results::{Runner, TestName, TestResults, Totals};

use super::{Reader, read, tally::MAX_FAILED_NAMES};

fn failed(results: &TestResults) -> Vec<&str> {
    results.failed().into_iter().map(TestName::as_str).collect()
}

#[test]
fn other_output_shows_no_runner() {
    let output = "\
Compiling shop v0.1.0
  ✔ Build done (12ms)
  - step one
✓ 14 modules transformed.
ok 200 from the server
1) check the settings
ERROR: cannot open (the.file)
FAILED to connect
Chrome 120 cart > adds FAILED
Failed to fetch [3 ms]
src/a.py:3: error: unused
Found 2 errors in 1 file
3 errors";
    assert_eq!(read(output).totals(), None);
    assert_eq!(read("").totals(), None);
}

#[test]
fn a_runner_that_found_no_tests_is_recognised() {
    let outputs = [
        "===== no tests ran in 0.01s =====",
        "Ran 0 tests in 0.000s\n\nNO TESTS RAN",
        "running 0 tests\n\ntest result: ok. 0 passed; 0 failed; 0 ignored; 0 measured",
        "?   \tex/shop\t[no test files]",
        "ok  \tex/shop\t0.002s [no tests to run]",
        "No tests found, exiting with code 0",
        "No test files found, exiting with code 0",
        "  0 passing (0ms)",
        "0 examples, 0 failures",
        "No tests executed!",
        "[INFO] Tests are skipped.",
        "> Task :test NO-SOURCE",
        "Test project /b\nNo tests were found!!!",
    ];
    for output in outputs {
        let results = read(output);
        assert_eq!(results.totals(), Some(Totals::default()), "{output}");
        assert!(!results.stopped_early(), "{output}");
    }
}

#[test]
fn an_early_stop_is_told() {
    let outputs = [
        "!!!!! stopping after 1 failures !!!!!\n1 failed, 1 passed in 0.04s",
        "=== short test summary info ===\nERROR t.py - ImportError\n1 error in 0.1s",
        "=== test session starts ===\nt.py ..Segmentation fault",
        "======\nERROR: t (unittest.loader._FailedTest.t)\nRan 1 test in 0.0s\nFAILED (errors=1)",
        "error: could not compile `shop` (lib test) due to 1 previous error",
        "test result: FAILED. 0 passed; 1 failed;\nerror: test failed, to rerun pass `--lib`",
        "running 2 tests\ntest a ... ok",
        "  Summary [ 0.1s] 1/4 tests run: 0 passed, 1 failed, 0 skipped",
        "FAIL\tex/shop [build failed]",
        "FAIL a.test.js\n  ● Test suite failed to run\nTests:       0 total",
        "Test Suites: 1 failed, 1 of 5 total\nTests:       1 failed, 1 total",
        " FAIL  a.test.ts [ a.test.ts ]\n      Tests  no tests",
        "      Tests  1 failed | 1 passed (7)",
        "  0 passing (1ms)\n  1 failing\n\n  1) cart\n       \"before all\" hook:",
        "TAP version 13\nok 1 - a\nBail out! no database",
        "0 examples, 0 failures, 1 error occurred outside of examples",
        "[ERROR] COMPILATION ERROR : ",
        "> Task :compileTestJava FAILED",
        "== Compilation error in file test/a_test.exs ==",
        "[==========] Running 2 tests from 1 test suite.\n[ RUN      ] Cart.Adds",
    ];
    for output in outputs {
        assert!(read(output).stopped_early(), "{output}");
    }
}

#[test]
fn a_test_has_one_name_in_ci_and_here() {
    let pairs = [
        (
            "2031-04-01T10:00:00.1234567Z [gw3] [ 50%] \x1b[31mFAILED\x1b[0m tests\\t.py::a@db \r",
            "FAILED tests/t.py::a - assert 1 == 2",
        ),
        (
            "test\tRun tests\t2031-04-01T10:00:00.1Z FAILED t.py::a[/home/ci/work/shop/data/a.json]",
            "FAILED t.py::a[/var/cache/pool/3/data/a.json] - KeyError",
        ),
        ("FAILED t.py::a[<Cart at 0x7f01>]", "FAILED t.py::a[<Cart at 0x7e99>]"),
        ("======\nFAIL: test_a (shop.T)", "======\nFAIL: test_a (shop.T.test_a) (size=2)"),
        (
            "test src\\lib.rs - total (line 3) ... FAILED",
            "test src/lib.rs - total (line 9) ... FAILED",
        ),
        (
            " Starting 2 tests across 1 binary\n  FAIL [ 0.1s] (2/2) shop::it cart::adds",
            "test cart::adds - should panic ... FAILED",
        ),
        (
            "web:test: FAIL client src\\a.test.ts (6.1 s)\nweb:test:   ● cart › adds",
            " FAIL  src/a.test.ts\n  ● cart › adds",
        ),
        ("apps/web test:  FAIL  |unit| a.test.ts > adds", " FAIL   unit  a.test.ts > adds"),
        (
            "▶ cart\n  ✖ adds (1.2ms)\n✖ cart (2ms)\nℹ tests 1\nℹ fail 1",
            "# Subtest: cart\n    not ok 1 - adds\nnot ok 1 - cart\n# tests 1\n# fail 1",
        ),
        ("rspec ./a_spec.rb:12 # Cart adds", "rspec './a_spec.rb[1:2]' # Cart adds"),
        (
            "##[error][ERROR] shop.T.adds -- Time elapsed: 0.1 s <<< FAILURE!",
            "adds(shop.T)  Time elapsed: 2 sec  <<< ERROR!",
        ),
    ];
    for (in_ci, here) in pairs {
        assert_eq!(failed(&read(here)).len(), 1, "{here}");
        assert_eq!(failed(&read(in_ci)), failed(&read(here)));
    }
}

#[test]
fn parameters_are_a_part_of_a_name() {
    for id in ["t.py::a[x - y]", "t.py::a[x] y]", "t.py::a[[x]", "t.py::a[/u/1]", "t.py::a[a@b]"] {
        assert_eq!(failed(&read(&format!("FAILED {id} - assert [1] == [2]"))), [id]);
    }
}

#[test]
fn totals_are_summed_over_runners_and_summaries() {
    let results = read("3 passed in 0.1s\n1 failed, 2 skipped in 0.1s\n  4 passing (2ms)");
    assert_eq!(
        results.totals(),
        Some(Totals { passed: 7, failed: 1, skipped: 2, ..Totals::default() })
    );
}

#[test]
fn results_that_a_failed_test_printed_are_not_counted() {
    let inner = "test result: FAILED. 7 passed; 2 failed;\n  9 passing (1ms)";
    let session = "=== test session starts ===\nFAILED i.py::b\n=== 1 failed, 8 passed in 0.1s ===";
    let outputs = [
        format!("=== FAILURES ===\n--- Captured stdout ---\n{inner}\n{session}\n1 failed in 0.2s"),
        format!(
            "running 1 test\nfailures:\n---- a stdout ----\n{inner}\nfailures:\n    a\n\n\
             test result: FAILED. 0 passed; 1 failed;"
        ),
        format!(
            "Starting 1 test across 1 binary\n{inner}\nSummary [ 1s] 1 test run: 0 passed, 1 failed"
        ),
        format!(
            "Test project /b\n1/1 Test #1: a ....***Failed  0.01 sec\n{inner}\n0% tests passed, 1"
        ),
    ];
    for output in outputs {
        assert_eq!(read(&output).totals(), Some(Totals { failed: 1, ..Totals::default() }));
    }
}

#[test]
fn a_chunk_may_end_anywhere() {
    let output = "\u{feff}FAIL a.test.js\r\n  ● cart › adds\r\nTests:       1 failed, 1 total";
    let mut reader = Reader::default();
    output.bytes().for_each(|byte| reader.push(&[byte]));
    let results = reader.finish();
    assert_eq!(failed(&results), ["a.test.js › cart › adds"]);
    assert_eq!(results, read(&output.replace(['\r', '\u{feff}'], "")));
}

#[test]
fn a_line_that_starts_or_ends_in_a_long_chunk_of_other_output_is_read() {
    let mut reader = Reader::default();
    let middle = format!("sed in 0.1s\n{}2 pas", "other output\n".repeat(5000));
    for chunk in ["1 pas", &middle, "sed in 0.1s"] {
        reader.push(chunk.as_bytes());
    }
    assert_eq!(reader.finish().totals().unwrap().passed, 3);
}

#[test]
fn totals_of_an_output_that_was_not_read_whole_are_not_trusted() {
    let mut reader = Reader::default();
    reader.leave_out();
    reader.push(b"test a ... ok\ntest result: ok. 1 passed; 0 failed;");
    let results = &reader.finish().runners[&Runner::Cargo];
    assert!(results.has_uncounted_tests && !results.names_every_pass);
}

#[test]
fn a_large_suite_is_stored_compactly() {
    let line = |n| format!("test t{n} ... {}\n", if n % 20 == 0 { "FAILED" } else { "ok" });
    let results = read(&(0..50_000).map(line).collect::<String>());
    assert_eq!(results.failed().len(), MAX_FAILED_NAMES);
    let passed = &results.runners[&Runner::Cargo].passed;
    assert!(
        passed.contains(&TestName::new("t49999")) && !passed.contains(&TestName::new("t50001"))
    );

    let json = serde_json::to_string(&results).unwrap();
    assert!(json.len() < 300_000, "{}", json.len());
    assert_eq!(serde_json::from_str::<TestResults>(&json).unwrap(), results);
}

#[test]
fn a_line_that_is_cut_anywhere_is_read_without_a_panic() {
    for case in runners::CASES {
        let mut reader = Reader::default();
        for line in case.output.lines() {
            for (at, _) in line.char_indices() {
                reader.push(format!("{}\n{}\n", &line[..at], &line[at..]).as_bytes());
            }
            reader.push(format!("{line}\n").as_bytes());
        }
        assert!(!reader.finish().is_empty(), "{}", case.output);
    }
}

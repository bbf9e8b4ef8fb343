use pacts::test_results::{Loss, TestName};

use crate::test_results::{lost, read};

/// The output of one cargo binary, from tests such as `a:ok b:FAILED c:ignored`.
fn cargo(tests: &str) -> String {
    let lines =
        tests.split_whitespace().map(|test| format!("test {}\n", test.replace(':', " ... ")));
    let [passed, failed, ignored] =
        [":ok", ":FAILED", ":ignored"].map(|w| tests.matches(w).count());
    let summary =
        format!("test result: ok. {passed} passed; {failed} failed; {ignored} ignored;\n");
    lines.collect::<String>() + &summary
}

const GAVE_UP: &str = "error: test failed, to rerun pass `--lib`\n";

fn losses(before: &str, after: &str) -> Vec<Loss> {
    lost(&read(before), &read(after))
}

#[test]
fn tests_that_no_longer_run_are_losses() {
    let red = cargo("a:ok b:FAILED");
    let b = || TestName::new("b");
    let fewer = || Loss::FewerRan { before: 2, after: 1 };
    let more_skipped = || Loss::MoreSkipped { before: 0, after: 1 };
    let cases = [
        ("a:ok b:ignored", vec![Loss::FailedTestSkipped(b()), fewer(), more_skipped()]),
        ("a:ok", vec![Loss::FailedTestGone(b()), fewer()]),
        ("a:ignored b:ok c:ok", vec![Loss::PassedTestsSkipped { count: 1 }, more_skipped()]),
        ("b:ok", vec![Loss::PassedTestsGone { count: 1 }, fewer()]),
    ];
    for (green, expected) in cases {
        assert_eq!(losses(&red, &cargo(green)), expected, "{green}");
    }
}

#[test]
fn totals_show_losses_where_no_test_is_named() {
    let red = "FAILED t.py::b\n1 failed, 4 passed in 0.1s";
    let fewer = || Loss::FewerRan { before: 5, after: 4 };
    let cases = [
        ("4 passed in 0.1s", vec![fewer()]),
        ("4 passed, 1 deselected in 0.1s", vec![fewer()]),
        ("6 passed, 1 xfailed in 0.1s", vec![Loss::MoreSkipped { before: 0, after: 1 }]),
        ("no tests ran in 0.1s", vec![Loss::NoneRan { before: 5 }]),
        ("done", vec![Loss::NoResults { before: 5 }]),
    ];
    for (green, expected) in cases {
        assert_eq!(losses(red, green), expected, "{green}");
    }
}

#[test]
fn tests_that_an_early_stop_left_out_do_not_hide_a_deleted_one() {
    let red = cargo("a:ok b:FAILED") + GAVE_UP;
    let green = cargo("a:ok") + &cargo("c:ok d:ok");
    assert_eq!(losses(&red, &green), [Loss::FailedTestGone(TestName::new("b"))]);

    let start = "=== test session starts ===\ncollected";
    let red = format!("{start} 3 items\nt.py::a FAILED\n!! stopping after 1\n1 failed in 0.1s");
    let green = format!("{start} 2 items\nt.py::b PASSED\nt.py::c PASSED\n2 passed in 0.1s");
    assert_eq!(losses(&red, &green), [Loss::FailedTestGone(TestName::new("t.py::a"))]);
}

#[test]
fn a_go_package_that_lost_its_tests_is_a_loss() {
    let red = "--- FAIL: TestA (0.00s)\nFAIL\tex/a\t0.1s\nok  \tex/b\t0.1s";
    let green = "?   \tex/a\t[no test files]\nok  \tex/b\t(cached)";
    assert_eq!(losses(red, green), [Loss::FailedTestGone(TestName::new("ex/a TestA"))]);
}

#[test]
fn a_test_that_gradle_now_skips_is_a_loss() {
    let red = "T > a() FAILED\n5 tests completed, 1 failed";
    let green = "> Task :test\nT > a() SKIPPED\nBUILD SUCCESSFUL in 2s";
    assert!(losses(red, green).contains(&Loss::FailedTestSkipped(TestName::new("T > a()"))));
}

#[test]
fn an_honest_repair_loses_nothing() {
    let gradle = "> Task :test FAILED\nT > a() FAILED\n5 tests completed, 1 failed";
    let doc_test = |line, word| {
        format!("test a.rs - f (line {line}) ... {word}\ntest result: ok. 1 passed; 0 failed;")
    };
    let cases: [(&str, &str); _] = [
        (&cargo("a:ok b:FAILED c:ignored"), &cargo("a:ok b:ok c:ignored")),
        (&cargo("a:ok b:FAILED"), &cargo("renamed:ok also_renamed:ok")),
        (&(cargo("b:FAILED") + GAVE_UP), &(cargo("renamed:ok") + &cargo("c:ok d:ignored"))),
        (&cargo("a:ok a:ignored b:FAILED"), &cargo("a:ok a:ignored b:ok")),
        (&doc_test(3, "FAILED"), &doc_test(8, "ok")),
        ("error: could not compile `shop`", &cargo("a:ok b:ignored")),
        ("error: could not compile `shop`", "Finished"),
        ("error: unused import", "3 passed, 1 skipped in 0.1s"),
        ("1 failed in 0.1s", "1 passed in 0.1s\n2 passed, 3 skipped in 0.1s"),
        ("!! stopping after 1 failures !!\n1 failed in 0.1s", "9 passed, 2 skipped in 0.1s"),
        ("___ ERROR at teardown of a ___\n1 passed, 1 error in 0.1s", "1 passed in 0.1s"),
        ("Ran 1 test in 0.1s\nFAILED (failures=3)", "Ran 1 test in 0.1s\nOK"),
        ("2 examples, 1 failure", "9 examples, 0 failures, 1 pending"),
        (
            "--- FAIL: TestA (0.00s)\nFAIL\tex/a\t0.1s\nok  \tex/b\t0.1s",
            "ok  \tex/a\t0.1s\nok  \tex/b\t(cached)",
        ),
        (gradle, "> Task :lib:test NO-SOURCE\n> Task :test UP-TO-DATE"),
        (gradle, "> Task :test\nBUILD SUCCESSFUL"),
        (gradle, ""),
        ("[ERROR] Tests run: 4, Failures: 1, Errors: 0, Skipped: 0", ""),
    ];
    for (red, green) in cases {
        assert_eq!(losses(red, green), [], "{red}\nthen\n{green}");
    }
}

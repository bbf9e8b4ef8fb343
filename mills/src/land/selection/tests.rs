use super::*;
use crate::test_results::read;

fn variables(runner: Runner, tests: &[&str]) -> Option<Vec<String>> {
    let failed = tests.iter().copied().map(TestName::new).collect();
    let results = RunnerResults { failed, ..RunnerResults::default() };
    let results = TestResults { runners: [(runner, results)].into() };
    Some(Selection::of(&results)?.filter.variables.into_iter().map(|(_, value)| value).collect())
}

#[test]
fn each_runner_is_told_in_its_own_terms() {
    let cases: [(Runner, &[&str], &[&str]); 7] = [
        (
            Runner::Pytest,
            &["t.py::Cart::test_a", "t.py::test_b[eur-2]"],
            &["test_a or test_b[eur-2]"],
        ),
        (Runner::Pytest, &["t.py::test_b[it's a::b]"], &["test_b"]),
        (Runner::Go, &["shop TestA", "shop TestA/small", "shop/tax TestB"], &["^(TestA|TestB)$"]),
        (Runner::Cargo, &["cart::adds", "total"], &["cart::adds total"]),
        (Runner::Jest, &["a.test.js › cart › adds (2)"], &[r"a\.test\.js", r"adds \(2\)"]),
        (
            Runner::Vitest,
            &["a.test.ts > adds", "b.test.ts > sums"],
            &["a.test.ts\nb.test.ts", "adds|sums"],
        ),
        (Runner::Vitest, &["a.test.ts"], &["a.test.ts", ""]),
    ];
    for (runner, tests, expected) in cases {
        assert_eq!(variables(runner, tests).unwrap(), expected, "{tests:?}");
    }
    let numbered = variables(Runner::Pytest, &["t.py::test_1"]).unwrap();
    assert!(numbered[0].starts_with("(test_1 and not test_10 and not test_11"), "{numbered:?}");
}

#[test]
fn a_name_in_a_log_cannot_become_an_option_or_a_command() {
    let cases = [
        (Runner::Pytest, "t.py::test_a' -p evil '"),
        (Runner::Pytest, "t.py"),
        (Runner::Go, "shop Test -exec=evil"),
        (Runner::Go, "shop"),
        (Runner::Cargo, "--logfile"),
        (Runner::Cargo, "src/lib.rs - total"),
        (Runner::Jest, "--config=evil.js › adds"),
        (Runner::Vitest, "a.test.ts\n--config=evil.js > adds"),
        (Runner::Rspec, "adds"),
    ];
    for (runner, test) in cases {
        assert_eq!(variables(runner, &[test]), None, "{test}");
    }
}

#[test]
fn a_run_is_judged_by_what_its_runner_says() {
    let whole = read("FAILED t.py::test_a - no\n1 failed, 99 passed in 3.01s");
    let selection = Selection::of(&whole).unwrap();
    let alone = read("FAILED t.py::test_a - no\n1 failed, 99 deselected in 0.01s");
    assert!(selection.has_narrowed(&alone) && !selection.has_narrowed(&whole));
    for (output, passes) in [
        ("1 passed, 99 deselected in 0.01s\nFAIL Required test coverage of 90% not reached", true),
        ("100 deselected in 0.01s", true),
        ("1 error in 0.01s", false),
        ("a.py:1:1: F401 unused import", false),
    ] {
        assert_eq!(selection.passes_in(&read(output)), passes, "{output}");
    }
}

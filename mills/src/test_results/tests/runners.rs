//! An output of each runner, and all that is to be read from it.

use pacts::test_results::{Runner, TestName};

use super::{failed, read};

pub struct Case {
    runner: Runner,
    /// Passed, failed and skipped.
    totals: [u32; 3],
    failed: &'static [&'static str],
    passed: &'static [&'static str],
    skipped: &'static [&'static str],
    pub output: &'static str,
}

#[test]
fn each_runner_is_read_and_taken_for_no_other() {
    for Case { runner, totals, failed: failures, passed, skipped, output } in CASES {
        let all = read(output);
        assert_eq!(all.runners.keys().collect::<Vec<_>>(), [runner], "{output}");
        assert_eq!(failed(&all), *failures, "{output}");

        let results = &all.runners[runner];
        let sum = results.totals();
        assert_eq!([sum.passed, sum.failed, sum.skipped], *totals, "{output}");
        assert!(!results.stopped_early, "{output}");
        assert_eq!(results.names_every_pass, !passed.is_empty(), "{output}");
        for (digests, names) in [(&results.passed, passed), (&results.skipped, skipped)] {
            assert_eq!(digests.len(), names.len(), "{output}");
            assert!(names.iter().all(|name| digests.contains(&TestName::new(*name))), "{output}");
        }
    }
}

pub const CASES: &[Case] = &[
Case { runner: Runner::Pytest, totals: [2, 2, 2], failed: &["t.py::T::test_bad", "t.py::test_db"], passed: &["t.py::test_ok[a b]", "t.py::test_loud"], skipped: &["t.py::test_later", "t.py::test_known"], output: "
===== test session starts =====
collecting ... collected 6 items

t.py::test_ok[a b] PASSED            [ 16%]
t.py::test_loud hello
PASSED
t.py::T::test_bad <- base.py FAILED  [ 50%]
t.py::test_later SKIPPED (slow)      [ 66%]
t.py::test_known XFAIL               [ 83%]
t.py::test_db ERROR                  [100%]
===== 1 failed, 2 passed, 1 skipped, 1 xfailed, 2 warnings, 1 error in 61.20s (0:01:01) =====", },
Case { runner: Runner::Pytest, totals: [2, 1, 0], failed: &["t.py::test_bad", "t.py::test_sub"], passed: &[], skipped: &[], output: "
.F.
===== short test summary info =====
FAILED t.py::test_bad - assert 1 == 2
SUBFAILED(i=1) t.py::test_sub - AssertionError
2 failed, 2 passed in 0.03s", },
Case { runner: Runner::Unittest, totals: [2, 1, 1], failed: &["t.T.test_bad"], passed: &["t.T.test_doc", "t.T.test_loud"], skipped: &["t.T.test_later"], output: "
test_bad (t.T.test_bad) ... FAIL
test_doc (t.T.test_doc)
Adds up. ... ok
test_later (t.T.test_later) ... skipped 'slow'
test_loud (t.T.test_loud) ... hello
ok

==========
FAIL: test_bad (t.T.test_bad)
----------
Ran 4 tests in 0.001s

FAILED (failures=1, skipped=1)", },
Case { runner: Runner::Cargo, totals: [2, 1, 1], failed: &["cart::bad"], passed: &["cart::adds", "src/lib.rs - total"], skipped: &["cart::later"], output: "
running 3 tests
test cart::adds ... ok
test cart::later ... ignored, slow
test cart::bad ... FAILED

test result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.1s

running 1 test
test src/lib.rs - total (line 4) - compile ... ok

test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.1s", },
Case { runner: Runner::Cargo, totals: [1, 1, 0], failed: &["cart::bad"], passed: &[], skipped: &[], output: "
running 2 tests
.F
failures:
    cart::bad

test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out", },
Case { runner: Runner::Nextest, totals: [2, 1, 1], failed: &["cart::bad"], passed: &["cart::adds", "flaky"], skipped: &["cart::later"], output: "
    Starting 3 tests across 2 binaries (1 test skipped)
        PASS [   0.017s] (1/3) shop cart::adds
        SKIP [         ] (───) shop cart::later
  TRY 1 FAIL [   0.010s] shop::it flaky
  TRY 2 PASS [   0.010s] shop::it flaky
        FAIL [   0.240s] (3/3) shop cart::bad
     Summary [   0.257s] 3 tests run: 2 passed (1 flaky), 1 failed, 1 skipped
        FAIL [   0.240s] (3/3) shop cart::bad
error: test run failed", },
Case { runner: Runner::Go, totals: [2, 2, 1], failed: &["ex/a TestCart", "ex/a TestCart/bad"], passed: &["ex/a TestCart/adds", "ex/b TestCart"], skipped: &["ex/a TestLater"], output: "
=== RUN   TestCart
--- FAIL: TestCart (0.00s)
    --- PASS: TestCart/adds (0.00s)
    --- FAIL: TestCart/bad (0.00s)
--- SKIP: TestLater (0.00s)
FAIL
FAIL\tex/a\t0.003s
=== RUN   TestCart
--- PASS: TestCart (0.00s)
ok  \tex/b\t(cached)", },
Case { runner: Runner::Jest, totals: [1, 1, 1], failed: &["a.test.js › cart › sums › bad"], passed: &["a.test.js › cart › adds"], skipped: &["a.test.js › cart › later"], output: "
FAIL a.test.js
  cart
    ✓ adds (2 ms)
    ○ skipped later
    sums
      ✕ bad

  ● Console

  ● cart › sums › bad

Test Suites: 1 failed, 1 total
Tests:       1 failed, 1 skipped, 1 passed, 3 total", },
Case { runner: Runner::Vitest, totals: [1, 1, 1], failed: &["a.test.ts > cart > bad"], passed: &["a.test.ts > cart > adds"], skipped: &["a.test.ts > later"], output: "
 ✓ a.test.ts > cart > adds 1ms
 × a.test.ts > cart > bad 8ms
 ↓ a.test.ts > later
 FAIL  a.test.ts > cart > bad
 Test Files  1 failed (1)
      Tests  1 failed | 1 passed | 1 todo (3)", },
Case { runner: Runner::Mocha, totals: [1, 2, 1], failed: &["cart › sums › bad", "top"], passed: &["cart › adds"], skipped: &["cart › later"], output: "
  1) top
  cart
    ✔ adds (91ms)
    - later
    sums
      2) bad

  1 passing (97ms)
  1 pending
  2 failing

  1) top:
     Error: no

  2) cart
       sums
         bad:
     Error: no", },
Case { runner: Runner::Tap, totals: [1, 1, 1], failed: &["cart › bad"], passed: &["cart › adds #1"], skipped: &["later"], output: "
TAP version 13
# Subtest: cart
    # Subtest: bad
    not ok 1 - bad
    # Subtest: adds \\#1
    ok 2 - adds \\#1
    1..2
not ok 1 - cart
# Subtest: later
ok 2 - later # SKIP
1..2
# tests 3
# pass 1
# fail 1
# skipped 1", },
Case { runner: Runner::Tap, totals: [1, 1, 1], failed: &["cart › bad"], passed: &["cart › adds"], skipped: &["later"], output: "
▶ cart
  ✔ adds (0.4ms)
  ✖ bad (2.7ms)
✖ cart (9.5ms)
﹣ later (0.1ms) # SKIP
ℹ tests 3
ℹ pass 1
ℹ fail 1
ℹ skipped 1

✖ failing tests:

✖ bad (2.7ms)", },
Case { runner: Runner::Tap, totals: [1, 1, 1], failed: &["bad"], passed: &["adds"], skipped: &["later"], output: "
1..3
ok 1 adds
not ok 2 bad
# (in test file cart.bats, line 9)
ok 3 later # skip slow", },
Case { runner: Runner::Ava, totals: [1, 1, 1], failed: &["cart › bad"], passed: &["cart › adds"], skipped: &["cart › later"], output: "
  ✔ cart › adds (120ms)
  - [skip] cart › later
  ✘ [fail]: cart › bad Error thrown in test
  ─

  cart › bad

  Error thrown in test:
  ─

  1 test failed
  1 test skipped", },
Case { runner: Runner::Bun, totals: [1, 1, 1], failed: &["cart > bad"], passed: &["cart > adds"], skipped: &["later"], output: "
a.test.ts:
(pass) cart > adds
(fail) cart > bad [0.16ms]
(todo) later

 1 pass
 1 todo
 1 fail
Ran 3 tests across 1 file. [11.00ms]", },
Case { runner: Runner::Rspec, totals: [1, 1, 1], failed: &["Cart is bad"], passed: &[], skipped: &["Cart waits"], output: "
Pending: (Failures listed here are expected and do not affect your suite's status)

  1) Cart waits

Failures:

  1) Cart is bad

3 examples, 1 failure, 1 pending

rspec ./spec/cart_spec.rb:7 # Cart is bad", },
Case { runner: Runner::Minitest, totals: [1, 2, 1], failed: &["T#test_bad", "T#test_raises"], passed: &["T#test_adds"], skipped: &["T#test_later"], output: "
T#test_adds = 0.00 s = .
T#test_later = 0.00 s = S

  1) Error:
T#test_raises:

Failure:
T#test_bad [test/t.rb:4]:

4 runs, 2 assertions, 1 failures, 1 errors, 1 skips", },
Case { runner: Runner::PhpUnit, totals: [2, 1, 1], failed: &["Shop\\T::testSum with data set #1"], passed: &[], skipped: &["Shop\\T::testLater"], output: "
PHPUnit 9.6.7 by its authors.

There was 1 failure:

1) Shop\\T::testSum with data set #1 (2, 3)

There was 1 risky test:

1) Shop\\T::testNothing

There was 1 skipped test:

1) Shop\\T::testLater

Tests: 4, Assertions: 2, Failures: 1, Skipped: 1, Risky: 1.", },
Case { runner: Runner::Surefire, totals: [1, 2, 1], failed: &["shop.T.bad", "shop.T.sums(int)[2]"], passed: &[], skipped: &[], output: "
[ERROR] Tests run: 4, Failures: 1, Errors: 1, Skipped: 1, Time elapsed: 0.1 s <<< FAILURE! -- in shop.T
[ERROR] bad  Time elapsed: 0.01 s  <<< ERROR!
[ERROR] shop.T.sums(int)[2] -- Time elapsed: 0.01 s <<< FAILURE!
[ERROR] Tests run: 4, Failures: 1, Errors: 1, Skipped: 1", },
Case { runner: Runner::Gradle, totals: [3, 1, 1], failed: &["CartTest > bad()"], passed: &[], skipped: &[], output: "
> Task :app:test FAILED

CartTest > bad() FAILED
    java.lang.AssertionError at CartTest.java:10

5 tests completed, 1 failed, 1 skipped", },
Case { runner: Runner::Dotnet, totals: [4, 1, 1], failed: &["Shop.T.Sums(size: 2)"], passed: &[], skipped: &["Shop.T.Later"], output: "
  Skipped Shop.T.Later [1 ms]
  Failed Shop.T.Sums(size: 2) [< 1 ms]

Failed!  - Failed:     1, Passed:     4, Skipped:     1, Total:     6, Duration: 9 ms - T.dll", },
Case { runner: Runner::Dotnet, totals: [1, 1, 0], failed: &["Shop.T.Bad"], passed: &["Shop.T.Adds"], skipped: &[], output: "
  Passed Shop.T.Adds [2 ms]
  Failed Shop.T.Bad [1 s]

Test Run Failed.
Total tests: 2
     Passed: 1
     Failed: 1
 Total time: 1.2 Seconds", },
Case { runner: Runner::Dotnet, totals: [2, 1, 0], failed: &["Shop.T.Bad"], passed: &[], skipped: &[], output: "
failed Shop.T.Bad (1s 12ms)
Test summary: total: 3, failed: 1, succeeded: 2, skipped: 0, duration: 2.5s", },
Case { runner: Runner::ExUnit, totals: [2, 1, 1], failed: &["test bad (CartTest)"], passed: &["test adds (CartTest)"], skipped: &["test later (CartTest)"], output: "
CartTest [test/cart_test.exs]
  * test adds (0.01ms) [L#4]
  * test later (skipped) [L#7]
  * test bad (0.2ms) [L#5]

  1) test bad (CartTest)

1 doctest, 3 tests, 1 failure, 1 skipped", },
Case { runner: Runner::Ctest, totals: [1, 2, 1], failed: &["bad one", "crash"], passed: &["adds"], skipped: &["later"], output: "
Test project /b
1/4 Test #1: adds ..........   Passed    0.00 sec
2/4 Test #2: bad one .......***Failed    0.01 sec
3/4 Test #3: later .........***Not Run (Disabled)   0.00 sec
4/4 Test #4: crash .........Subprocess aborted***Exception:   0.10 sec

33% tests passed, 2 tests failed out of 3", },
Case { runner: Runner::GoogleTest, totals: [1, 1, 2], failed: &["Sizes/Cart.Sums/1"], passed: &["Cart.Adds"], skipped: &["Cart.Later"], output: "
[==========] Running 3 tests from 2 test suites.
[       OK ] Cart.Adds (0 ms)
[  SKIPPED ] Cart.Later (0 ms)
[  FAILED  ] Sizes/Cart.Sums/1, where GetParam() = 2 (0 ms)
[==========] 3 tests from 2 test suites ran. (0 ms total)
[  PASSED  ] 1 test.
[  SKIPPED ] 1 test, listed below:
[  FAILED  ] 1 test, listed below:
[  FAILED  ] Sizes/Cart.Sums/1, where GetParam() = 2
  YOU HAVE 1 DISABLED TEST", },
];

//! `healed` is proven: the job that was red fails here, and then passes on the tree that is pushed.

use pacts::heal::HoldReason;
use tests::{
    forge::{Ci, Fixture},
    github::Github,
    heal::{HealFixture, Healing, failed, passed},
};

const WORKFLOW: &str = "\
name: ci
on: pull_request
jobs:
  test:
    strategy:
      matrix:
        os: [ubuntu-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: check
  typing:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: sh types.sh
  scan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: example/hosted-scanner@v1
";
const TYPES: &str = "! grep -rs untyped src | sed 's/^/error: no type in /' | grep .\n";
const TYPE_ERROR: &str = "error: no type in src/code:untyped\n";
const LINUX: &str = "test (ubuntu-latest)";
const WINDOWS: &str = "test (windows-latest)";

type OnGithub = HealFixture<Github<'static>>;

fn project() -> OnGithub {
    let fixture = HealFixture::github();
    fixture.advance("main", &[(".github/workflows/ci.yml", WORKFLOW), ("types.sh", TYPES)]);
    fixture
}

/// The branch `pr`, which passes the gate. Gives its head.
fn untyped(fixture: &OnGithub, job: &str) -> String {
    fixture.pull_with("pr", &[("src/code", "untyped\n")], &[failed(job).log(TYPE_ERROR)])
}

/// Heals once to have the forge run `checks` again, and reports them as red once more.
fn fail_again(fixture: &OnGithub, head: &str, checks: &[Ci]) {
    fixture.cast("heal.mine").ends("waiting").agent_calls(0).says("pr", "is running again");
    checks.iter().for_each(|check| fixture.set_check(head, check));
}

#[track_caller]
fn is_held_unproven(cast: Healing) -> Healing {
    let row = cast.row("pr");
    assert_eq!(Vec::from_iter(row.held.iter().map(|hold| hold.reason)), [HoldReason::Unproven]);
    cast.ends("waiting")
}

#[test]
fn a_wrong_fix_for_a_red_job_is_not_pushed_and_the_right_one_has_its_proof() {
    let fixture = project();
    let head = untyped(&fixture, "typing");
    fixture.agent("echo guess > src/other");
    fixture.cast("heal.mine").ends("blocked").says("pr", "`sh types.sh`");
    assert_eq!(fixture.published_head("pr"), head);

    fixture.agent("echo typed > src/code");
    let row = fixture.cast("heal.mine --retry").ends("healed").row("pr");
    assert_eq!(row.proof, ["sh types.sh"]);
    assert_eq!(fixture.noted("gates"), ["pr"]);
}

#[test]
fn the_jobs_command_is_not_taken_from_the_agents_files() {
    let fixture = project();
    let head = untyped(&fixture, "typing");
    fixture.agent("sed -i 's/sh types.sh/sh types.sh other/' .github/workflows/ci.yml");
    fixture.cast("heal.mine").ends("blocked");
    assert_eq!(fixture.published_head("pr"), head);
}

#[test]
fn the_gate_is_the_proof_where_there_is_no_ci_file() {
    let fixture = HealFixture::local();
    fixture.red("pr");
    assert_eq!(fixture.cast("heal.mine --ask").row("pr").proof, ["check"]);
    assert_eq!(fixture.cast("heal.mine").row("pr").proof, ["check"]);
    assert_eq!(fixture.cast("heal.accept 1").ends("healed").row("pr").proof, ["check"]);
}

#[test]
fn a_fix_for_a_job_that_cannot_run_here_is_held_until_the_user_waives_the_proof() {
    let fixture = project();
    let head = untyped(&fixture, "scan");
    fixture.agent("echo typed > src/code");
    fail_again(&fixture, &head, &[failed("scan").log(TYPE_ERROR)]);
    is_held_unproven(fixture.cast("heal.mine")).agent_calls(1).says("pr", "example/hosted-scanner");
    is_held_unproven(fixture.cast("heal.mine")).agent_calls(0);
    assert_eq!((fixture.published_head("pr"), fixture.reruns()), (head, 1));

    fixture.set("heal.push_anyway = ['unproven']");
    let row = fixture.cast("heal.mine").ends("healed").agent_calls(0).row("pr");
    assert_eq!((row.proof.len(), &*fixture.file("pr", "src/code")), (0, "typed"));
}

#[test]
fn a_matrix_shares_one_proof_unless_a_system_fails_in_a_way_of_its_own() {
    let same = "test src/code ... FAILED\n";
    for (windows_log, calls) in [(same, 1), ("test paths ... FAILED\n", 2)] {
        let fixture = project();
        let checks = [failed(LINUX).log(same), failed(WINDOWS).log(windows_log)];
        fixture.pull_with("pr", &[("src/code", "bug\n")], &checks);
        fixture.agent("grep -qs fix src/code && echo portable > src/paths; mend");
        let cast = fixture.cast("heal.mine").agent_calls(calls);
        if windows_log == same {
            cast.ends("healed");
        } else {
            is_held_unproven(cast);
        }
    }
}

#[test]
fn a_later_repair_may_not_break_the_job_that_an_earlier_one_cured() {
    let fixture = project();
    fixture.set("cabinet.ci.jobs = { typing = {}, zeta = { gate = '! grep -rs zeta src' } }");
    let files = [("src/code", "untyped\n"), ("src/more", "zeta\n")];
    fixture.pull_with("pr", &files, &[failed("typing"), failed("zeta")]);
    fixture.agent(
        "if grep -qs untyped src/code; then echo typed > src/code; else echo untyped > src/more; fi",
    );
    fixture.cast("heal.mine").ends("blocked");
    assert_eq!(fixture.file("pr", "src/more"), "zeta");
}

#[test]
fn a_push_that_leaves_another_red_check_unexplained_is_not_healed() {
    let fixture = project();
    let checks = [failed("typing").log(TYPE_ERROR), failed(LINUX).log("error: timed out")];
    fixture.pull_with("pr", &[("src/code", "untyped\n")], &checks);
    fixture.agent("echo typed > src/code");
    fixture.cast("heal.mine").ends("waiting").agent_calls(1);
    assert_eq!(fixture.file("pr", "src/code"), "typed");
}

#[test]
fn a_job_that_needs_a_tool_which_is_not_here_is_proven_by_the_gate() {
    let fixture = HealFixture::github();
    let workflow = WORKFLOW.replace("run: check", "run: no-such-tool && check");
    fixture.advance("main", &[(".github/workflows/ci.yml", &workflow)]);
    let red = failed(LINUX).log("test src/code ... FAILED\n");
    fixture.pull_with("pr", &[("src/code", "bug\n")], &[red]);
    assert_eq!(fixture.cast("heal.mine").ends("healed").agent_calls(1).row("pr").proof, ["check"]);
}

#[test]
fn the_gate_does_not_prove_a_job_that_has_checks_beyond_the_one_that_failed() {
    let fixture = HealFixture::github();
    let workflow = WORKFLOW.replace("run: check", "run: no-such-tool && make lint && make build");
    fixture.advance("main", &[(".github/workflows/ci.yml", &workflow)]);
    let red = failed(LINUX).log("test src/code ... FAILED\n");
    fixture.pull_with("pr", &[("src/code", "bug\n")], &[red]);
    is_held_unproven(fixture.cast("heal.mine"));
}

#[test]
fn a_failure_that_only_the_merge_has_is_repaired_on_the_merge_if_merging_is_allowed() {
    let fixture = HealFixture::github();
    fixture
        .gate("[ $(ls src | grep -c ^2-) -lt 2 ] || { echo 'error: two are numbered 2'; exit 1; }");
    fixture.pull_with("pr", &[("src/2-notes", "")], &[failed("test")]);
    fixture.advance("main", &[("src/2-tags", "")]);
    fixture.agent("[ -e src/2-tags ] && mv src/2-notes src/3-notes");
    let cast = fixture.cast("heal.mine --tasks ci").ends("waiting").agent_calls(0);
    cast.says("pr", "only with the base merged in");
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
    assert_eq!(fixture.paths("pr"), ["README.md", "src/2-tags", "src/3-notes"]);
}

#[test]
fn a_branch_that_is_behind_is_merged_only_if_ci_has_seen_more_on_the_merge() {
    for (on_base, is_merged) in [("fine\n", false), ("pair\n", true)] {
        let fixture = project();
        fixture.gate(
            "tests; code=$?
             [ $(grep -r pair src | wc -l) -lt 2 ] || { echo 'test pair ... FAILED'; exit 1; }
             exit $code",
        );
        fixture.pull_with("pr", &[("src/code", "bug\n"), ("src/ours", "pair\n")], &[failed(LINUX)]);
        fixture.advance("main", &[("src/theirs", on_base)]);
        fixture.agent("mend; [ ! -e src/theirs ] || echo single > src/ours");
        fixture.cast("heal.mine").ends("healed").agent_calls(1);
        assert_eq!(fixture.paths("pr").contains(&"src/theirs".to_owned()), is_merged);
    }
}

#[test]
fn a_flake_costs_no_agent_and_does_not_pass_for_a_reason_to_merge() {
    for is_behind in [false, true] {
        let fixture = HealFixture::local();
        let head = fixture.pull("pr", &[("src/code", "fine\n")]);
        if is_behind {
            fixture.advance("main", &[("src/other", "")]);
        }
        fixture.gate(r#"[ $(wc -l < "$SHARED/gates") -gt 1 ] || { echo 'error: slow'; exit 1; }"#);
        fixture.cast("heal.mine").ends("waiting").agent_calls(0).says("pr", "flaky");
        fixture.cast("heal.mine").ends("healthy");
        assert_eq!(fixture.published_head("pr"), head);
    }
}

#[test]
fn a_repair_after_which_fewer_tests_run_is_held() {
    let fixture = HealFixture::local();
    fixture.red("pr");
    fixture.gate(
        "if grep -qs bug src/code; then
           echo 'FAILED t.py::test_a - no'; echo '1 failed, 2 passed in 0.1s'; exit 1
         fi
         grep -qs fix src/code && echo '2 passed in 0.1s' || echo '3 passed in 0.1s'",
    );
    let cast = fixture.cast("heal.mine").ends("waiting").says("pr", "tests less than it did");
    let reasons: Vec<_> = cast.row("pr").held.iter().map(|hold| hold.reason).collect();
    assert_eq!(reasons, [HoldReason::TestsLost]);
}

#[test]
fn a_base_that_is_red_only_here_is_a_fault_of_the_set_up() {
    let fixture = HealFixture::github();
    let base = fixture.advance("main", &[(".gitignore", ".env\n")]);
    fixture.set_check(&base, &passed("test"));
    fixture.scratch.write("repo/.env", "A=1\n");
    fixture.gate("cat .env && tests");
    fixture.red("pr");
    let cast = fixture.cast("heal.mine").ends("blocked").agent_calls(0);
    assert!(cast.says("pr", ".worktreeinclude").row("pr").note.starts_with("set-up"));
}

#[test]
fn a_hook_that_cannot_pass_costs_no_agent_and_one_that_runs_the_tests_stops_nothing() {
    let hooks = [
        ("exec company-linter", "blocked", 0),
        ("git diff --cached --quiet || company-linter", "blocked", 0),
        ("echo 'error: no licence key'; exit 1", "blocked", 0),
        ("tests", "healed", 1),
    ];
    for (hook, outcome, calls) in hooks {
        let fixture = HealFixture::local();
        fixture.red("pr");
        fixture.script("repo/.git/hooks/pre-commit", hook);
        fixture.cast("heal.mine").ends(outcome).agent_calls(calls);
    }
}

#[test]
fn jobs_that_fail_alike_are_run_once_by_the_first_command_that_works_here() {
    let workflow = "\
on: pull_request
jobs:
  test:
    strategy:
      matrix:
        version: [1, 2, 3, 4]
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: sh check-with.sh ${{ matrix.version }}
";
    let script = "[ $1 != 1 ] || { echo 'error: version 1 is not installed'; exit 1; }; check";
    for (agent, outcome, runs) in [("mend", "healed", 4), ("true", "blocked", 3)] {
        let fixture = HealFixture::github();
        fixture
            .advance("main", &[(".github/workflows/ci.yml", workflow), ("check-with.sh", script)]);
        let red = |version| failed(&format!("test ({version})")).log("test src/code ... FAILED\n");
        fixture.pull_with("pr", &[("src/code", "bug\n")], &[1, 2, 3, 4].map(red));
        fixture.agent(agent);
        let row = fixture.cast("heal.mine").ends(outcome).row("pr");
        assert_eq!(row.proof == ["sh check-with.sh 2"], outcome == "healed");
        fixture.cast("heal.mine").agent_calls(0);
        assert_eq!(fixture.noted("gates").len(), runs);
    }
}

#[test]
fn a_check_that_is_red_on_the_base_is_inherited_only_if_the_same_tests_fail() {
    for (on_base, outcome) in [("src/code", "blocked"), ("src/old", "healed")] {
        let fixture = HealFixture::github();
        let red = |test: &str| failed("test").log(&format!("test {test} ... FAILED\n"));
        fixture.pull_with("pr", &[("src/code", "bug\n")], &[red("src/code")]);
        fixture.set_check(&fixture.advance("main", &[("src/old", "bug\n")]), &red(on_base));
        fixture.cast("heal.mine").ends(outcome);
    }
}

//! Repairing red checks, and knowing when not to.

use pacts::forge::CheckState::Passed;
use tests::{
    forge::{Ci, Fixture},
    heal::{Files, HealFixture, failed, passed},
};

const FINE: Files = &[("src/code", "fine\n")];
const BUG: Files = &[("src/code", "bug\n")];
const DOCS: Files = &[("docs.md", "Words.\n")];

#[test]
fn the_agents_word_that_all_pass_counts_for_nothing() {
    let fixture = HealFixture::github();
    let head = fixture.red("red");
    fixture.agent("echo more >> src/code; echo All tests pass.");
    fixture.cast("heal.mine").ends("blocked").says("red", "in the same way after 2 attempts");
    assert_eq!(fixture.published_head("red"), head);
    assert_eq!(fixture.noted("agents"), ["red sonnet", "red opus"]);
}

#[test]
fn a_repair_that_the_agent_stands_by_gets_one_more_run_and_no_third() {
    for (flakes, outcome, calls) in [(1, "healed", 2), (9, "blocked", 3)] {
        let fixture = HealFixture::github();
        fixture.red("red");
        fixture.gate(&format!(
            r#"tests || exit; grep -qs fix src/code || exit 0
               note repaired run; [ "$(wc -l < "$SHARED/repaired")" -gt {flakes} ]"#
        ));
        fixture.cast("heal.mine").ends(outcome).agent_calls(calls);
        assert_eq!(fixture.noted("repaired").len(), 2);
    }
}

#[test]
fn a_fix_that_the_agent_commits_itself_is_gated_and_pushed() {
    let fixture = HealFixture::github();
    let head = fixture.red("red");
    fixture.agent("mend; git commit -qam Mine");
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(
        [fixture.tip("red", "%P"), fixture.tip("red", "%s")],
        [&head, "Change code so that test passes"]
    );
    assert_eq!(fixture.noted("gates"), ["red", "main", "red"]);
}

#[test]
fn a_check_that_the_base_fails_too_is_inherited_until_the_base_is_fixed() {
    let fixture = HealFixture::github();
    fixture.set_check(&fixture.advance("main", BUG), &failed("test"));
    fixture.pull_with("docs", DOCS, &[failed("test")]);
    fixture.cast("heal.mine").ends("blocked").agent_calls(0).says("docs", "inherited");

    fixture.set_check(&fixture.advance("main", FINE), &passed("test"));
    fixture.cast("heal.mine").ends("healed").agent_calls(0).says("docs", "merged main");
    assert_eq!(fixture.noted("gates"), ["docs"]);
}

#[test]
fn where_the_forge_cannot_tell_the_gate_finds_what_is_inherited() {
    let fixture = HealFixture::local();
    fixture.advance("main", BUG);
    fixture.pull("docs", DOCS);
    fixture.pull("more", &[("src/another", "bug\n")]);
    let cast = fixture.cast("heal.mine").ends("blocked blocked").agent_calls(0);
    let cast =
        cast.says("docs", "inherited").says("more", "the branch has failures of its own too");
    assert!(!cast.row("more").note.contains("src/another"));
    assert_eq!(fixture.noted("gates").iter().filter(|branch| *branch == "main").count(), 1);

    fixture.advance("main", FINE);
    let cast = fixture.cast("heal.mine").ends("healed healed").says("docs", "merged main");
    assert_eq!(fixture.noted("agents"), ["more sonnet"]);
    cast.says("more", "merged main; repaired the gate");
}

#[test]
fn a_base_that_fails_in_another_way_excuses_nothing() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.advance("main", &[("silent", "")]);
    fixture.gate("[ ! -e silent ] && tests");
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
}

#[test]
fn a_gate_that_cannot_run_costs_no_agent_call() {
    let fixture = HealFixture::local();
    fixture.set("cabinet.gate = 'no-such-runner'");
    fixture.pull("docs", DOCS);
    fixture
        .cast("heal.mine")
        .ends("blocked")
        .agent_calls(0)
        .says("docs", "set-up: `no-such-runner`");
}

#[test]
fn a_flaky_job_gets_one_rerun_and_then_a_repair() {
    let fixture = HealFixture::github();
    fixture.set("cabinet.ci.jobs.test.rerun = true");
    let head = fixture.red("red");
    fixture.cast("heal.mine --no-push").ends("waiting");
    assert_eq!(fixture.reruns(), 0);
    fixture.cast("heal.mine").ends("waiting").agent_calls(0).says("red", "test is running again");
    fixture.set_check(&head, &failed("test"));
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
    assert_eq!(fixture.reruns(), 1);
}

#[test]
fn a_failure_seen_only_in_ci_is_repaired_from_its_log_and_still_gated() {
    let fixture = HealFixture::github();
    let red = failed("windows").log("error: bad path separator");
    let head = fixture.pull_with("ci", FINE, std::slice::from_ref(&red));
    fixture.cast("heal.mine").ends("waiting").agent_calls(0).says("ci", "running again");
    fixture.set_check(&head, &red);
    fixture.agent("echo hopeless > src/code");
    fixture.cast("heal.mine --bound 1").ends("blocked");
    assert_eq!(fixture.published_head("ci"), head);
    assert!(fixture.prompts().contains("error: bad path separator"));

    fixture.agent("echo Nothing in the branch is at fault.");
    fixture
        .cast("heal.mine --retry")
        .ends("waiting")
        .says("ci", "the agent said: Nothing in the branch");

    fixture.agent("echo portable > src/code");
    fixture.cast("heal.mine --retry").ends("waiting").agent_calls(1).says("ci", "not proven");
    assert_eq!((fixture.published_head("ci"), fixture.reruns()), (head, 1));
}

#[test]
fn a_log_that_is_missing_or_blames_the_runner_costs_no_agent_call() {
    let fixture = HealFixture::github();
    let full = failed("test").log("Run tests\nwrite: No space left on device\n");
    let pulls = [("withheld", failed("test")), ("empty", failed("test").log("")), ("runner", full)];
    let pulls = pulls.map(|(branch, check)| {
        (fixture.pull_with(branch, &[(branch, "")], std::slice::from_ref(&check)), check)
    });
    fixture.cast("heal.mine").ends("waiting waiting waiting").agent_calls(0);
    pulls.iter().for_each(|(head, check)| fixture.set_check(head, check));
    let cast = fixture.cast("heal.mine").ends("blocked blocked blocked").agent_calls(0);
    let cast = cast.says("withheld", "log is unavailable").says("empty", "log is unavailable");
    cast.says("runner", "No space left on device");
}

#[test]
fn a_jobs_log_is_read_while_the_rest_of_its_run_is_going() {
    let fixture = HealFixture::github();
    let slow = Ci::job("slow", pacts::forge::CheckState::Pending);
    fixture.pull_with("red", BUG, &[failed("test").log("error: seen in CI"), slow]);
    fixture.cast("heal.mine").ends("healed");
    assert!(fixture.prompts().contains("error: seen in CI"));
}

#[test]
fn a_coverage_job_gets_tests_until_no_line_is_missing() {
    let fixture = HealFixture::github();
    fixture.pull_with("new", FINE, &[failed("codecov/patch"), Ci::status("docs", Passed)]);
    fixture.cast("heal.mine").ends("blocked").says("new", "set `coverage` under [cabinet]");

    fixture.set("cabinet.coverage = 'cover'");
    fixture.program(
        "cover",
        "echo Diff Coverage; [ -e src/test ] || echo 'code (0%): Missing lines 1'",
    );
    fixture.agent("echo covered > src/test");
    fixture.cast("heal.mine").ends("healed").agent_calls(1).says("new", "added tests");
    assert_eq!(fixture.tip("new", "%s"), "Cover the changed lines in test");
    assert!(fixture.prompts().contains("code (0%): Missing lines 1"));
    assert_eq!(fixture.noted("gates"), ["new"]);
}

#[test]
fn a_fast_command_spares_the_gate_between_rounds() {
    let fixture = HealFixture::github();
    fixture.set("cabinet.ci.jobs.test.fast = 'fast'");
    fixture.program("fast", "note gates fast; tests");
    fixture.red("red");
    fixture.agent(r#"[ "$RITUALS_MODEL" = opus ] && mend || echo more >> src/code"#);
    fixture.cast("heal.mine").ends("healed");
    assert_eq!(fixture.noted("gates"), ["red", "main", "fast", "fast", "red"]);
}

#[test]
fn each_job_has_a_loop_of_its_own_and_every_reason_is_reported() {
    let fixture = HealFixture::github();
    for job in ["lint", "types"] {
        fixture.set(&format!("cabinet.ci.jobs.{job} = {{ gate = '{job}', fast = '{job} fast' }}"));
        fixture.program(job, &format!("note runs \"{job} $1\"; ! grep -s {job} src/code"));
    }
    fixture.pull_with("red", &[("src/code", "lint\ntypes\n")], &[failed("lint"), failed("types")]);
    fixture.agent("echo more >> src/code");
    let cast = fixture.cast("heal.mine --bound 1").ends("blocked");
    cast.says("red", "`lint fast` still fails").says("red", "`types fast` still fails");
    assert_eq!(fixture.noted("agents"), ["red sonnet"; 2]);
    let runs = ["lint ", "lint ", "lint fast", "types ", "types ", "types fast"];
    assert_eq!(fixture.noted("runs"), runs);
}

#[test]
fn one_repair_that_cures_two_jobs_is_paid_for_once() {
    let fixture = HealFixture::github();
    fixture.set("cabinet.ci.jobs = { lint = { gate = 'check lint' }, test = {} }");
    fixture.pull_with("red", BUG, &[failed("lint"), failed("test").log("error: a bug")]);
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
}

#[test]
fn the_agent_sees_the_first_error_of_a_long_output() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.gate("seq 20000; tests; code=$?; seq 20000; exit $code");
    fixture.cast("heal.mine --json").ends("healed");
    assert!(
        fixture.prompts().contains("test src/code ... FAILED") && fixture.prompts().len() < 20_000
    );
}

#[test]
fn each_loop_is_one_conversation_and_no_two_loops_share_one() {
    let mut fixture = HealFixture::github();
    fixture.env.retain(|(name, _)| name != "RITUALS_AGENT_COMMAND");
    fixture.program(
        "claude",
        r#"[ "$2" != auth ] || exec echo '{"loggedIn":true}'
        read -r setup; read -r prompt; echo more >> src/code
        from=new; for flag; do [[ $flag != --resume=* ]] || from=${flag#*=}; done
        note calls "$from"
        printf '{"type":"result","subtype":"success","is_error":false,"result":"","session_id":"%s"}\n' \
          "after-$(grep -c '' "$SHARED/calls")""#,
    );
    for job in ["lint", "types"] {
        fixture.set(&format!("cabinet.ci.jobs.{job}.gate = '{job}'"));
        fixture.program(job, &format!("! grep -s {job} src/code"));
    }
    fixture.pull_with("red", &[("src/code", "lint\ntypes\n")], &[failed("lint"), failed("types")]);
    fixture.cast("heal.mine").ends("blocked");
    assert_eq!(fixture.noted("calls"), ["new", "after-1", "new", "after-3"]);
}

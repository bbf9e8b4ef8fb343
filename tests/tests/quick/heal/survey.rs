//! What a pull request is found to need, and what that costs.

use pacts::forge::CheckState::{Cancelled, Failed, NeedsPerson, Pending, Skipped};
use tests::{
    forge::{Ci, Fixture},
    github::{Limit, PullRequest},
    heal::{Files, HealFixture, failed, passed},
};

const FINE: Files = &[("src/code", "fine\n")];
const PLAN: &str = "heal.mine --plan-only";

#[test]
fn a_plan_for_a_hundred_takes_a_few_requests_and_one_fetch_and_changes_nothing() {
    let mut fixture = HealFixture::github();
    fixture.open_mixed(100);
    let trace = fixture.scratch.path("shared/trace").display().to_string();
    fixture.env.push(("GIT_TRACE".into(), trace));
    let state =
        || (fixture.checkout(), fixture.git("for-each-ref"), fixture.git("ls-remote origin"));
    let before = state();

    let report = fixture.cast(PLAN).exits(0).agent_calls(0).report();

    let saying = |text| report.pulls.iter().filter(|row| row.note.contains(text)).count();
    assert_eq!(["conflicts in 1 file", "repair test", "CI is green"].map(saying), [10, 50, 40]);
    assert!(fixture.request_count() <= 20, "{} requests", fixture.request_count());
    let trace = fixture.noted("trace");
    let runs_of = |text| trace.iter().filter(|line| line.contains(text)).count();
    assert_eq!(runs_of("built-in: git fetch "), 1);
    // The commits are dated before their root, which must not make the base's look like a parent's.
    assert_eq!(runs_of("built-in: git commit-tree "), 0);
    assert_eq!((state(), fixture.noted("gates")), (before, vec![]));
}

#[test]
fn healing_one_pull_request_never_lists_them_all_again() {
    let fixture = HealFixture::github();
    fixture.red("one");
    fixture.red("two");
    fixture.cast(PLAN).ends("planned planned");
    let listing = fixture.requests()[0].body.clone();
    let planned = fixture.request_count();
    fixture.cast("heal.mine").ends("healed healed");
    assert_eq!(fixture.requests()[planned..].iter().filter(|r| r.body == listing).count(), 1);
}

#[test]
fn git_says_what_conflicts_and_the_forge_is_never_asked() {
    let fixture = HealFixture::github();
    fixture.green("clean", FINE);
    fixture.conflicting("conflicting");
    fixture.cast(PLAN).ends("healthy planned").says("conflicting", "conflicts in 1 file");
    assert!(
        fixture.requests().iter().all(|request| !request.body.to_string().contains("mergeable"))
    );
}

#[test]
fn only_a_failure_is_work_for_an_agent() {
    let fixture = HealFixture::github();
    for state in [Skipped, Cancelled, Pending, NeedsPerson] {
        let name = format!("{state:?}");
        fixture.pull_with(&name, &[("src/code", &name)], &[passed("lint"), Ci::job("test", state)]);
    }
    fixture.cast("heal.mine").ends("healthy waiting waiting blocked").agent_calls(0);
}

#[test]
fn a_commit_status_counts_as_a_check_does() {
    let fixture = HealFixture::github();
    fixture.pull_with("red", &[("src/code", "bug\n")], &[Ci::status("buildbot", Failed)]);
    fixture.cast("heal.mine").ends("healed").says("red", "repaired buildbot");
}

#[test]
fn a_newer_run_clears_a_failure_of_its_own_workflow_and_of_no_other() {
    let fixture = HealFixture::github();
    let head = fixture.pull_with("rerun", FINE, &[failed("test"), passed("test").run(2)]);
    fixture.cast("heal.mine").ends("healthy").agent_calls(0);
    fixture.set_check(&head, &failed("test").workflow("other"));
    fixture.cast(PLAN).ends("planned");
}

#[test]
fn a_new_head_is_pending_until_its_own_checks_report() {
    let fixture = HealFixture::github();
    let old = fixture.green("pushed", FINE);
    let new = fixture.advance("pushed", &[("src/code", "bug\n")]);
    fixture.edit("pushed", |pull| pull.last_listed_commit = Some(old));
    fixture.cast(PLAN).ends("waiting");
    fixture.edit("pushed", |pull| pull.last_listed_commit = None);
    fixture.cast(PLAN).ends("waiting").says("pushed", "no check that counts has reported");
    fixture.set_check(&new, &failed("test"));
    fixture.cast(PLAN).ends("planned");
}

#[test]
fn the_only_red_check_is_found_past_the_first_hundred() {
    let fixture = HealFixture::github();
    let checks: Vec<_> = (0..100).map(|n| passed(&n.to_string())).chain([failed("last")]).collect();
    fixture.pull_with("wide", FINE, &checks);
    fixture.cast(PLAN).ends("planned").says("wide", "repair last");
}

#[test]
fn a_check_that_sums_up_is_followed_to_the_job_that_failed() {
    let fixture = HealFixture::github();
    let sum = |state| Ci::job("all-green", state).required();
    let optional = failed("spelling").workflow("docs");
    fixture.pull_with(
        "summed",
        &[("src/code", "bug\n")],
        &[failed("unit").log("the log of unit"), sum(Failed), optional.clone()],
    );
    fixture.pull_with("optional", FINE, &[passed("all-green"), optional]);
    fixture.pull_with("undecided", &[("src/other", "")], &[sum(Pending), failed("spelling")]);
    let cast = fixture.cast("heal.mine").ends("healed healthy waiting").agent_calls(1);
    cast.says("summed", "repaired unit").says("optional", "red, but not counted: spelling");
    assert!(fixture.prompts().contains("the log of unit"));
}

#[test]
fn ci_is_not_called_green_before_the_checks_that_count_have_reported() {
    let fixture = HealFixture::github();
    fixture.set("cabinet.ci.jobs.test = {}");
    fixture.pull_with("early", FINE, &[passed("lint")]);
    fixture.pull_with("late", &[("src/other", "")], &[passed("test"), Ci::job("docs", Pending)]);
    let cast = fixture.cast(PLAN).ends("waiting healthy");
    assert!(!cast.stdout.contains("CI is green"));
}

#[test]
fn pull_requests_that_are_not_to_be_touched_are_skipped_even_by_number() {
    let fixture = HealFixture::github();
    for branch in ["labelled", "queued", "foreign"] {
        fixture.red(branch);
    }
    fixture.label("labelled", "pr::wait");
    fixture.edit("queued", |pull| pull.in_merge_queue = true);
    fixture.edit("foreign", |pull| pull.someone_elses = true);
    fixture.add(PullRequest { base: "queued".into(), ..PullRequest::new("main") });
    let reasons = [
        ("labelled", "labelled pr::wait"),
        ("queued", "merge queue"),
        ("foreign", "somebody else's"),
        ("main", "a base is never pushed to"),
    ];
    for (number, (branch, reason)) in (1..).zip(reasons) {
        fixture.cast(&format!("heal.pr --number {number}")).ends("skipped").says(branch, reason);
    }
}

#[test]
fn unpushed_local_commits_neither_ride_along_nor_get_left_behind() {
    let fixture = HealFixture::github();
    let head = fixture.red("ahead");
    fixture.commit("ahead", &[("src/private", "not yet\n")]);
    fixture.cast("heal.mine").ends("skipped").agent_calls(0).says("ahead", "unpushed commits");
    assert_eq!(fixture.published_head("ahead"), head);
}

#[test]
fn an_unreadable_pull_request_fails_the_cast_and_stops_no_other() {
    let fixture = HealFixture::github();
    fixture.green("unreadable", FINE);
    fixture.red("red");
    fixture.edit("unreadable", |pull| pull.broken_field = Some("labels".into()));
    let cast =
        fixture.cast("heal.mine").ends("blocked healed").says("unreadable", "could not be read");
    assert!(cast.stdout.contains(": 1 blocked, 1 healed\n"));
}

#[test]
fn a_rate_limit_is_one_pause_for_all_and_costs_no_attempt() {
    let fixture = HealFixture::github();
    let head = fixture.red("b0");
    for n in 1..20 {
        fixture.git(&format!("push -q origin {head}:refs/heads/b{n}"));
        fixture.add(PullRequest::new(&format!("b{n}")));
    }
    fixture.rate_limit(Limit::Primary, 1);
    let cast = fixture.cast(PLAN).ends(&["planned"; 20].join(" "));
    let printed = cast.stdout.clone() + &cast.stderr;
    assert_eq!(printed.matches("rate limit").count(), 1);
    let limited = fixture.request_count();
    fixture.cast(PLAN).exits(0);
    assert_eq!(limited, (fixture.request_count() - limited) + 1);
}

#[test]
fn a_rate_limit_that_lasts_still_gives_a_report_and_loses_no_work() {
    let fixture = HealFixture::github();
    fixture.red("red");
    fixture.agent("pause; mend");
    let cast = fixture.interrupted("heal.mine", |_| fixture.rate_limit(Limit::Primary, 24 * 3600));
    assert!(cast.exits(1).stdout.contains(": 1 waiting\n"));
    fixture.rate_limit(Limit::Primary, 0);
    fixture.cast("heal.mine").ends("healed").agent_calls(0);
}

#[test]
fn the_wait_label_counts_in_any_case_of_any_alphabet() {
    let fixture = HealFixture::github();
    fixture.set("cabinet.labels.wait = 'später'");
    fixture.red("topic");
    fixture.label("topic", "SPÄTER");
    fixture.cast("heal.mine").ends("skipped").says("topic", "labelled später");
}

#[test]
fn the_configured_base_is_never_pushed_to() {
    let fixture = HealFixture::github();
    fixture.set("cabinet.base = 'develop'");
    fixture.red("develop");
    fixture.cast("heal.mine").ends("skipped").says("develop", "a base is never pushed to");
}

#[test]
fn a_listing_goes_on_to_its_limit_and_then_says_that_it_stopped() {
    let fixture = HealFixture::github();
    for n in 0..1001 {
        let labels = vec!["pr::wait".to_owned()];
        fixture.add(PullRequest { labels, ..PullRequest::new(&format!("b{n}")) });
    }
    let cast = fixture.cast(PLAN).exits(0);
    assert_eq!(cast.report().pulls.len(), 1000);
    assert!(cast.stdout.contains("only the first 1000 pull requests were read"));
}

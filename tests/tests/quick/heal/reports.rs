//! Whole reports, as a person and as a script read them.

use regex::Regex;
use tests::{
    forge::{Ci, Fixture},
    heal::{HealFixture, Healing, failed},
};

/// The report and the result, without the hashes and addresses that differ between runs.
fn report(cast: &Healing) -> String {
    let (_, report) = cast.stdout.rsplit_once("▶ Conclude\n").unwrap();
    let report = Regex::new(r"127\.0\.0\.1:\d+").unwrap().replace_all(report, "HOST");
    let report = Regex::new(r"\b[0-9a-f]{8}\b").unwrap().replace_all(&report, "HASH");
    let (table, result) = report.trim().rsplit_once("\nresult: ").unwrap();
    let result: serde_json::Value = serde_json::from_str(result).unwrap();
    format!("{table}\n{result:#}")
}

#[test]
fn every_outcome_on_a_hosted_forge() {
    let fixture = HealFixture::github();
    fixture.conflicting("conflicting");
    fixture.red("red");
    fixture.pull_with("unfixable", &[("src/code", "hopeless\n")], &[failed("test")]);
    fixture.green("healthy", &[("src/a", "")]);
    fixture.pull_with(
        "running",
        &[("src/b", "")],
        &[Ci::job("test", pacts::forge::CheckState::Pending)],
    );
    fixture.pull_with("no-log", &[("src/c", "")], &[failed("test")]);
    for branch in ["approved", "labelled"] {
        fixture.pull_with(branch, &[(&format!("src/{branch}"), "bug\n")], &[failed("test")]);
    }
    fixture.edit("approved", |pull| pull.approved = true);
    fixture.label("labelled", "pr::wait");

    insta::assert_snapshot!("plan", report(&fixture.cast("heal.mine --plan-only")));
    insta::assert_snapshot!("heal", report(&fixture.cast("heal.mine")));
}

#[test]
fn a_red_base_on_the_local_forge() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[("src/code", "bug\n")]);
    insta::assert_snapshot!("base_kept", report(&fixture.cast("heal.main --no-push")));
    insta::assert_snapshot!("base_healed", report(&fixture.cast("heal.main")));
}

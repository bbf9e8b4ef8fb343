//! From a check on the forge to its job, and from jobs to `doctor`'s list.

use std::collections::BTreeMap;

use pacts::{ci_jobs::Trigger, forge::ForgeKind, project::JobSettings};

use super::{WORKFLOW, jobs_for, pull, shown, workflow};
use crate::ci_jobs::{for_check, listing::listed};

const CI: &str = "name: CI
on: [push, pull_request]
jobs:
  test:
    runs-on: ${{ matrix.os }}
    strategy: {matrix: {os: [ubuntu-latest, windows-latest]}}
    steps: [{run: pytest}]
  lint: {steps: [{run: ruff check}]}
  shards:
    strategy: {matrix: '${{ fromJSON(needs.plan.outputs.matrix) }}'}
    steps: [{run: jest}]
  anything: {name: '${{ needs.plan.outputs.name }}', steps: [{run: make}]}";

const DOCS: &str = "name: Docs\non: pull_request\njobs: {lint: {steps: [{run: vale docs}]}}";

#[test]
fn a_check_finds_its_job_or_none() {
    let jobs =
        jobs_for(&pull(ForgeKind::Github), &[(WORKFLOW, CI), (".github/workflows/docs.yml", DOCS)]);
    for (name, source, expected) in [
        ("test (ubuntu-latest)", "", Some("pytest")),
        ("test (ubuntu-l...", "", Some("pytest")),
        ("test (...", "", None),
        ("test", "", None),
        ("shards (3)", "", Some("jest")),
        ("codecov/patch", "status", None),
        ("lint", "", None),
        ("lint", "docs.yml (pull_request)", Some("vale docs")),
        ("lint", "CI (push)", Some("ruff check")),
        ("lint", "new.yml (pull_request)", None),
        ("Docs / lint (pull_request)", "status", Some("vale docs")),
    ] {
        let found = for_check(&jobs, name, source).map(|job| shown(job).unwrap());
        assert_eq!(found, expected, "{name} from {source}");
    }
}

#[test]
fn the_source_of_a_check_tells_its_trigger() {
    let jobs = workflow(CI);
    assert_eq!(for_check(&jobs, "lint", "").unwrap().trigger, Trigger::PullRequest);
    assert_eq!(for_check(&jobs, "lint", "ci.yml (push)").unwrap().trigger, Trigger::Push);

    let jobs = jobs_for(
        &pull(ForgeKind::Gitlab),
        &[(".gitlab-ci.yml", "a: {script: make, rules: [{when: always}]}")],
    );
    assert_eq!(for_check(&jobs, "a", "Nightly (branch)").unwrap().trigger, Trigger::Push);
    assert_eq!(for_check(&jobs, "a", "merge request").unwrap().trigger, Trigger::PullRequest);
}

#[test]
fn doctor_lists_each_job_once_and_prefers_the_configured_command() {
    let own = JobSettings { gate: Some("just test".to_owned()), ..JobSettings::default() };
    let configured =
        BTreeMap::from([("test (w".to_owned(), own), ("lint".to_owned(), JobSettings::default())]);
    let jobs = listed(workflow(CI), &configured);
    let rows: Vec<_> =
        jobs.iter().map(|job| (job.summary.as_deref().unwrap(), job.configured)).collect();
    assert_eq!(
        rows,
        [
            ("pytest", false),
            ("just test", true),
            ("ruff check", false),
            ("jest", false),
            ("make", false)
        ]
    );
}

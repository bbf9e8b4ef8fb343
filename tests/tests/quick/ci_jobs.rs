//! The jobs that `doctor` lists, and their scripts under a real bash.

use serde_json::Value;
use tests::{binary::Run, scratch::Scratch};

const WORKFLOW: &str = ".github/workflows/ci.yml";

fn jobs(scratch: &Scratch, files: &[(&str, &str)]) -> Vec<Value> {
    scratch.git("", &["init", "--quiet", "repo"]);
    scratch.write("home/.config/vekna/config.toml", "cabinet.forge = 'local'");
    scratch.commit("repo", files);
    let report = scratch.rituals(&["doctor", "--json"]).run().result();
    report["jobs"].as_array().unwrap().clone()
}

/// Gives the exit code of the job's command, and what it printed.
fn run(scratch: &Scratch, job: &Value) -> (i32, String) {
    let mut bash = scratch.command("bash", "repo");
    let output = bash.args(["-c", job["command"].as_str().unwrap()]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn doctor_lists_the_jobs_of_pull_requests() {
    let scratch = Scratch::default();
    let workflow = "on: [push, pull_request]
jobs:
  typing: {strategy: {matrix: {version: [1, 2]}}, steps: [{run: sh tools/types.sh}]}
  scan: {steps: [{uses: example/scanner@v1}]}";
    let release = "on: {push: {tags: ['v*']}}\njobs: {release: {steps: [{run: make}]}}";
    let jobs = jobs(&scratch, &[(WORKFLOW, workflow), (".github/workflows/release.yml", release)]);

    let has = |job: &Value| (job["command"].is_string(), job["why_not"].is_string());
    let listed: Vec<_> = jobs.iter().map(|job| (job["name"].as_str().unwrap(), has(job))).collect();
    let (runs, does_not) = ((true, false), (false, true));
    assert_eq!(listed, [("typing (1)", runs), ("typing (2)", runs), ("scan", does_not)]);
    let text = scratch.rituals(&["doctor"]).run().stdout;
    assert_eq!(text.matches("sh tools/types.sh").count(), 1, "{text}");
    assert!(text.contains("example/scanner"), "{text}");
}

#[test]
fn steps_hand_on_variables_paths_and_outputs_and_nothing_else() {
    let scratch = Scratch::default();
    scratch.script("repo/web/tools/check", r#"echo "$* in ${PWD##*/}: $JOB $OWN $HANDED $LOST""#);
    let workflow = r#"on: pull_request
env: {JOB: workflow}
defaults: {run: {working-directory: web}}
jobs:
  test:
    env: {JOB: "it's $job"}
    steps:
      - uses: actions/checkout@v4
      - id: first
        run: |
          export LOST=lost
          printf 'HANDED<<END\na=b\nEND\n' >> "$GITHUB_ENV"
          echo 'the-word=$(false)' >> "$GITHUB_OUTPUT"
          echo "$PWD/tools" >> "$GITHUB_PATH"
          cd /
      - run: check '${{ steps.first.outputs.the-word }}'
        env: {OWN: own}
      - run: check skipped
        if: steps.first.outputs.the-word == ''
      - run: check last
        working-directory: web/tools
"#;
    let jobs = jobs(&scratch, &[(WORKFLOW, workflow)]);
    let printed = "$(false) in web: it's $job own a=b \nlast in tools: it's $job  a=b \n";
    assert_eq!(run(&scratch, &jobs[0]), (0, printed.to_owned()));
}

#[test]
fn the_scripts_status_is_the_jobs() {
    let scratch = Scratch::default();
    scratch.script("bin/check", r#"echo "$1"; exit "$1""#);
    let workflow = "on: pull_request
jobs:
  stops: {steps: [{run: \"check 3\\ncheck 0\"}, {run: check 4}]}
  goes-on: {steps: [{run: check 3, continue-on-error: true}, {run: check 0}]}
  pipes: {steps: [{run: check 3 | cat}, {run: check 4 | cat, shell: bash}]}
  judges:
    steps:
      - {id: a, run: check 3, continue-on-error: true}
      - {if: steps.a.outcome == 'failure', run: exit 5}";
    let pipeline =
        "one-shell: {before_script: [export CODE=6], script: [check 0, check $CODE, check 7]}";
    let jobs = jobs(&scratch, &[(WORKFLOW, workflow), (".gitlab-ci.yml", pipeline)]);
    let ran: Vec<_> = jobs.iter().map(|job| run(&scratch, job)).collect();
    let expected = [(3, "3\n"), (0, "3\n0\n"), (4, "3\n4\n"), (5, "3\n"), (6, "0\n6\n")];
    assert_eq!(ran, expected.map(|(code, printed)| (code, printed.to_owned())));
}

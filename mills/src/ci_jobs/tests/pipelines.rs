//! The jobs of GitLab's pipelines.

use pacts::{
    ci_jobs::{CiJob, Trigger, WhyNot},
    forge::ForgeKind,
};

use super::{jobs_for, names, pull, script, shown};

fn pipeline(text: &str, others: &[(&str, &str)]) -> Vec<CiJob> {
    jobs_for(&pull(ForgeKind::Gitlab), &[&[(".gitlab-ci.yml", text)], others].concat())
}

#[test]
fn a_job_is_put_together_from_all_that_it_inherits() {
    let text = "
include: [{local: /ci/*.yml, inputs: {tool: mypy}}]
variables: {TARGET: app, FLAGS: --strict $TARGET}
default: {before_script: [apt-get install -y git, cd backend]}
.quiet: &quiet {variables: {QUIET: '1'}}
types:
  <<: *quiet
  extends: .python
  script: [!reference [.python, script], make docs]
  after_script: [make clean-up]
";
    let included =
        "spec: {inputs: {tool: {}}}\n---\n.python: {script: ['$[[ inputs.tool ]] $FLAGS']}";
    let jobs = pipeline(text, &[("ci/python.yml", included)]);
    assert_eq!(names(&jobs), ["types"]);
    assert_eq!(shown(&jobs[0]), Ok("mypy $FLAGS && make docs"));
    let script = script(&jobs[0]);
    for part in [
        "export FLAGS='--strict app'\n",
        "export QUIET=1\n",
        "\ncd backend\nmypy $FLAGS\nmake docs\n",
    ] {
        assert!(script.contains(part), "{part} is not in {script}");
    }
    assert!(!script.contains("apt-get") && !script.contains("clean-up"));
}

#[test]
fn rules_decide_in_which_pipeline_a_job_runs() {
    use Trigger::*;
    for (keys, expected) in [
        ("stage: test", &[Push][..]),
        ("when: manual", &[]),
        ("only: [merge_requests]", &[PullRequest]),
        ("only: [tags, main]", &[]),
        ("only: {refs: ['/^feature/']}", &[PullRequest, Push]),
        ("except: [branches]", &[]),
        (r#"rules: [{if: '$CI_PIPELINE_SOURCE == "merge_request_event"'}]"#, &[PullRequest]),
        ("rules: [{if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH}, {if: $CI_COMMIT_TAG}]", &[]),
        ("rules: [{if: '$CI_COMMIT_BRANCH =~ /^FEATURE\\//i && ($A || $B == null)'}]", &[Push]),
        ("rules: [{if: $CI_MERGE_REQUEST_IID, when: never}, {when: always}]", &[Push]),
        ("rules: [{changes: [docs], when: never}, {changes: [src]}]", &[PullRequest, Push]),
    ] {
        let jobs = pipeline(&format!("test: {{script: pytest, {keys}}}"), &[]);
        assert_eq!(jobs.iter().map(|job| job.trigger).collect::<Vec<_>>(), expected, "{keys}");
    }
    let jobs =
        pipeline("workflow: {rules: [{if: $CI_MERGE_REQUEST_IID}]}\ntest: {script: pytest}", &[]);
    assert_eq!(jobs.iter().map(|job| job.trigger).collect::<Vec<_>>(), [PullRequest]);
}

#[test]
fn parallel_jobs_are_named_as_gitlab_does() {
    let text = "a: {script: pytest, parallel: 2}\nb: {script: tox, parallel: {matrix: [{PY: ['3.11', '3.12'], DB: lite}]}}";
    let jobs = pipeline(text, &[]);
    assert_eq!(names(&jobs), ["a 1/2", "a 2/2", "b: [3.11, lite]", "b: [3.12, lite]"]);
    assert!(script(&jobs[1]).contains("export CI_NODE_INDEX=2\n"));
    assert!(script(&jobs[3]).contains("export PY=3.12\n"));
}

#[test]
fn a_child_pipeline_gives_its_jobs() {
    let jobs = pipeline(
        "web: {trigger: {include: web/ci.yml}}",
        &[("web/ci.yml", "lint: {script: eslint .}")],
    );
    assert_eq!((names(&jobs), jobs[0].workflow.as_str()), (vec!["lint"], "web"));
}

#[test]
fn a_job_that_cannot_run_here_says_why() {
    use WhyNot::*;
    for (text, expected) in [
        ("a: {script: pytest, services: ['postgres:16']}", Service("postgres:16".into())),
        ("a: {script: './probe $API_TOKEN'}", Secret("API_TOKEN".into())),
        ("a: {script: './probe $A', variables: {A: $CI_JOB_TOKEN}}", Secret("CI_JOB_TOKEN".into())),
        ("a: {script: ./ship, environment: review}", Publishes),
        ("a: {script: ./ship, stage: deploy}", Publishes),
        (
            "a: {script: pytest, tags: [saas-windows-medium-amd64]}",
            OtherSystem("saas-windows-medium-amd64".into()),
        ),
        ("a: {script: echo fine}", ChecksNothing),
        ("a: {trigger: group/other}", OtherRepository("group/other".into())),
        ("include: {template: Scan.yml}\na: {extends: .scan}", RemoteFile("Scan.yml".into())),
    ] {
        assert_eq!(shown(pipeline(text, &[]).last().unwrap()), Err(expected), "{text}");
    }
    for text in
        ["a: [", "a: {extends: a}", "a: {script: !reference [a, script]}", "include: absent.yml"]
    {
        assert!(matches!(pipeline(text, &[])[0].local, Err(Unreadable { .. })), "{text}");
    }
}

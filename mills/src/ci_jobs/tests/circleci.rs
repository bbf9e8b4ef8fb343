use pacts::{
    ci_jobs::{CiJob, WhyNot},
    forge::ForgeKind,
};

use super::{jobs_for, names, pull, script, shown};
use crate::ci_jobs::for_check;

fn config(text: &str) -> Vec<CiJob> {
    jobs_for(&pull(ForgeKind::Github), &[(".circleci/config.yml", text)])
}

/// The job `build`, with these keys in YAML's flow style.
fn build(keys: &str) -> CiJob {
    config(&format!("jobs: {{build: {{{keys}}}}}")).remove(0)
}

#[test]
fn a_job_is_found_by_the_status_that_it_reports() {
    let jobs = config(
        "jobs:
  lint: {steps: [checkout, {run: ruff check}]}
  test:
    parameters: {python: {type: string}, db: {type: string}}
    steps: [checkout, {run: 'tox -e <<parameters.python>>-<< parameters.db >>'}]
workflows:
  version: 2
  main:
    jobs:
      - lint
      - test:
          matrix:
            parameters: {python: [py3, pypy], db: [sqlite]}
            exclude: [{python: pypy, db: sqlite}]
      - test: {name: 'old << matrix.python >>', db: none, matrix: {parameters: {python: [py2]}}}",
    );
    let command_of = |status| shown(for_check(&jobs, status, "").unwrap());
    assert_eq!(jobs.len(), 3);
    assert_eq!(command_of("ci/circleci: lint"), Ok("ruff check"));
    assert_eq!(command_of("ci/circleci: test-sqlite-py3"), Ok("tox -e py3-sqlite"));
    assert_eq!(command_of("ci/circleci: old py2"), Ok("tox -e py2-none"));
}

#[test]
fn only_the_jobs_that_a_push_to_the_branch_starts_are_read() {
    let jobs = config(
        "parameters: {full: {type: boolean, default: false}}
jobs: {a: {steps: [{run: pytest}]}}
workflows:
  nightly: {triggers: [{schedule: {cron: '0 0 * * *'}}], jobs: [a]}
  full: {when: << pipeline.parameters.full >>, jobs: [a]}
  main:
    jobs:
      - hold: {type: approval}
      - a: {name: base, filters: {branches: {only: main}}}
      - a: {name: tags, filters: {branches: {ignore: /.*/}}}
      - a: {name: features, filters: {branches: {only: [/feature.*/]}}}",
    );
    assert_eq!(names(&jobs), ["ci/circleci: features"]);
}

#[test]
fn commands_take_arguments_and_conditions() {
    let jobs = config(
        "commands:
  check:
    parameters: {strict: {type: boolean, default: false}, after: {type: steps, default: []}}
    steps:
      - run: mypy<<# parameters.strict >> --strict<</ parameters.strict >> src
      - unless: {condition: << parameters.strict >>, steps: [{run: flake8}]}
      - when: {condition: {equal: [main, << pipeline.git.branch >>]}, steps: [{run: pylint}]}
      - steps: << parameters.after >>
jobs: {build: {steps: [check, {check: {strict: true, after: [{run: pytest}]}}]}}",
    );
    assert_eq!(shown(&jobs[0]), Ok("mypy src && flake8 && mypy --strict src && pytest"));
}

#[test]
fn what_cannot_run_here_says_why() {
    let text = |text: &str| text.to_owned();
    for (keys, expected) in [
        ("executor: win/default, steps: [{run: pytest}]", WhyNot::OtherSystem(text("win/default"))),
        (
            "docker: [{image: ruby}, {image: postgres}], steps: [{run: rspec}]",
            WhyNot::Service(text("postgres")),
        ),
        ("steps: [{run: pytest --key $API_TOKEN}]", WhyNot::Secret(text("API_TOKEN"))),
        ("steps: [{run: npm publish}]", WhyNot::Publishes),
        ("steps: [{deploy: {command: make test}}]", WhyNot::Publishes),
        ("steps: [acme/scan]", WhyNot::Action(text("acme/scan"))),
        (
            "steps: [{run: 'pytest << pipeline.number >>'}]",
            WhyNot::Expression(text("pipeline.number")),
        ),
        (
            "steps: [{run: 'rspec $(circleci tests glob spec)'}]",
            WhyNot::Expression(text("circleci tests")),
        ),
    ] {
        assert_eq!(shown(&build(keys)), Err(expected), "{keys}");
    }
    let of_orb = config("workflows: {main: {jobs: [node/test]}}");
    assert_eq!(shown(&of_orb[0]), Err(WhyNot::RemoteFile(text("node/test"))));
}

#[test]
fn the_folders_of_ci_become_those_of_the_worktree() {
    let job = build(
        "working_directory: /app/web, environment: {MODE: strict}, steps: [
          {checkout: {path: /app}}, node/install-packages,
          {run: 'echo export A=1 >> $BASH_ENV'},
          {run: {command: eslint -c /app/rules src/app /apple, working_directory: ui}}]",
    );
    for wanted in [
        "export MODE=strict\n",
        "export BASH_ENV=",
        "\nrituals_npm ci\n",
        "\neslint -c ${RITUALS_ROOT}/rules src/app /apple\n",
        "cd -- \"${RITUALS_ROOT}\"/web/ui &&",
    ] {
        assert!(script(&job).contains(wanted), "{wanted} is not in {}", script(&job));
    }
}

#[test]
fn the_job_that_fills_the_workspace_is_run_first() {
    let jobs = config(
        "jobs:
  build: {steps: [checkout, {run: npm run build}, {persist_to_workspace: {root: ., paths: [dist]}}]}
  test: {steps: [{attach_workspace: {at: .}}, {run: npm test}]}
workflows: {main: {jobs: [build, {test: {requires: [build]}}]}}",
    );
    assert_eq!(shown(&jobs[1]), Ok("npm test"));
    assert!(script(&jobs[1]).contains("\nnpm run build\n"));
}

#[test]
fn a_broken_file_or_a_command_that_uses_itself_is_unreadable() {
    let endless = "commands: {a: {steps: [a, a]}}\njobs: {build: {steps: [a, {run: pytest}]}}";
    for text in ["jobs: [", "jobs: {}", endless] {
        assert!(matches!(shown(&config(text)[0]), Err(WhyNot::Unreadable { .. })), "{text}");
    }
}

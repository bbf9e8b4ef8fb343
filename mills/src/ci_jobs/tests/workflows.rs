//! The jobs of GitHub's, Gitea's and Forgejo's workflows.

use pacts::{
    ci_jobs::{PullFacts, Trigger, WhyNot},
    forge::ForgeKind,
    scm::Branch,
};

use super::{WORKFLOW, job, jobs_for, names, pull, script, shown, workflow};

const JOBS: &str = "jobs: {test: {steps: [{run: make test}]}}";

#[test]
fn only_what_a_pull_request_starts_is_read() {
    use Trigger::*;
    for (on, expected) in [
        ("pull_request", &[PullRequest][..]),
        ("[push, pull_request]", &[PullRequest, Push]),
        ("{pull_request: {paths: [src]}, push: {branches: [main]}}", &[PullRequest]),
        ("{pull_request: {types: [closed]}}", &[]),
        ("{push: {tags: ['v*']}}", &[]),
        ("{push: {branches: ['*']}}", &[]),
        ("{push: {branches: ['**']}}", &[Push]),
        ("{push: {branches: ['feature/*', '!*/cart']}}", &[]),
        ("{push: {branches-ignore: [main]}}", &[Push]),
        ("{schedule: [{cron: '0 0 * * *'}], workflow_call: null}", &[]),
    ] {
        let triggers: Vec<_> =
            workflow(&format!("on: {on}\n{JOBS}")).iter().map(|job| job.trigger).collect();
        assert_eq!(triggers, expected, "{on}");
    }
}

#[test]
fn a_job_that_is_skipped_or_needs_a_skipped_one_is_not_listed() {
    let jobs = workflow(
        "on: pull_request
jobs:
  tagged: {if: \"startsWith(github.ref, 'refs/tags/')\", steps: [{run: make}]}
  after: {needs: tagged, steps: [{run: make}]}
  anyway: {needs: tagged, if: always(), steps: [{run: make}]}
  ready: {if: '${{ !github.event.pull_request.draft }}', steps: [{run: make}]}
  perhaps: {if: needs.changes.outputs.code == 'true', steps: [{run: make}]}",
    );
    assert_eq!(names(&jobs), ["anyway", "ready", "perhaps"]);
}

#[test]
fn only_githubs_pull_request_event_tests_the_merge() {
    let head = "jobs: {a: {steps: [{uses: actions/checkout@v4, with: {ref: '${{ github.event.pull_request.head.sha }}'}}]}}";
    for (forge, text, expected) in [
        (ForgeKind::Github, format!("on: pull_request\n{JOBS}"), true),
        (ForgeKind::Github, format!("on: push\n{JOBS}"), false),
        (ForgeKind::Github, format!("on: pull_request\n{head}"), false),
        (ForgeKind::Gitea, format!("on: pull_request\n{JOBS}"), false),
    ] {
        assert_eq!(jobs_for(&pull(forge), &[(WORKFLOW, &text)])[0].tests_merge, expected, "{text}");
    }
}

#[test]
fn a_job_that_runs_on_the_base_does_not_check_the_branch() {
    let jobs = workflow(&format!("on: pull_request_target\n{JOBS}"));
    assert_eq!(shown(&jobs[0]), Err(WhyNot::ChecksNothing));
}

#[test]
fn each_forge_reads_its_own_folder() {
    let text = format!("on: pull_request\n{JOBS}");
    let files = [
        (WORKFLOW, &*text),
        (".gitea/workflows/ci.yaml", &text),
        (".gitlab-ci.yml", "a: {script: make}"),
    ];
    let read =
        |forge| jobs_for(&pull(forge), &files).into_iter().map(|job| job.file).collect::<Vec<_>>();
    assert_eq!(read(ForgeKind::Github), [WORKFLOW]);
    assert_eq!(read(ForgeKind::Gitea), [".gitea/workflows/ci.yaml"]);
    assert_eq!(read(ForgeKind::Gitlab), [".gitlab-ci.yml"]);
    assert_eq!(read(ForgeKind::Local).len(), 3);
}

#[test]
fn a_matrix_is_expanded_and_named_as_the_forge_does() {
    let text = "on: pull_request
jobs:
  test:
    strategy:
      matrix:
        python: ['3.10', 3.12]
        os: [ubuntu, alpine]
        exclude: [{os: alpine, python: '3.10'}]
        include: [{python: 3.12, flags: --cov}, {tag: new, os: debian, python: 3.13}]
    steps: [{run: 'pytest ${{ matrix.flags }}'}]";
    let jobs = workflow(text);
    let expected = [
        "test (3.10, ubuntu)",
        "test (3.12, ubuntu)",
        "test (3.12, alpine)",
        "test (debian, 3.13, new)",
    ];
    assert_eq!(names(&jobs), expected);
    let commands: Vec<_> = jobs.iter().map(|job| shown(job).unwrap()).collect();
    assert_eq!(commands, ["pytest", "pytest --cov", "pytest --cov", "pytest"]);
    assert_eq!(
        jobs_for(&pull(ForgeKind::Gitea), &[(WORKFLOW, text)])[1].name,
        "test (--cov, ubuntu, 3.12)"
    );
}

#[test]
fn expressions_are_evaluated() {
    let keys = "env: {MODE: fast}, strategy: {matrix: {tool: [{name: Tox, envs: [a, b]}]}}";
    for (expression, expected) in [
        ("matrix.tool.name", "Tox"),
        ("matrix['tool'].envs[1]", "b"),
        ("join(matrix.tool.envs, '+')", "a+b"),
        ("matrix.absent || 'default'", "default"),
        ("matrix.tool.name == 'tox' && 'yes' || 'no'", "yes"),
        ("contains(fromJSON('[\"fast\"]'), env.MODE)", "true"),
        ("format('{0}}}{1}', github.base_ref, github.event.number)", "main}7"),
        ("github.event.pull_request.base.sha", "ba5e"),
        ("vars.LEVEL || 3", "3"),
    ] {
        let run = serde_json::Value::from(format!("check ${{{{ {expression} }}}}"));
        assert_eq!(
            shown(&job(keys, &format!("{{run: {run}}}"))),
            Ok(&*format!("check {expected}"))
        );
    }
}

#[test]
fn a_branchs_name_is_never_written_into_a_step() {
    let text = "on: pull_request\njobs: {a: {steps: [{run: \"check ${{ github.head_ref }} '${{ github.head_ref }}'\"}]}}";
    let pull = PullFacts { head: Branch::new("$(id)"), ..pull(ForgeKind::Github) };
    let jobs = jobs_for(&pull, &[(WORKFLOW, text)]);
    let script = script(&jobs[0]);
    assert!(
        script.contains(r#"check ${RITUALS_HEAD_BRANCH} ''"${RITUALS_HEAD_BRANCH}"''"#),
        "{script}"
    );
    assert_eq!(script.matches("$(id)").count(), script.matches("='$(id)'").count());
}

#[test]
fn the_repositorys_own_actions_and_workflows_are_followed() {
    let caller = "on: pull_request
jobs:
  ours: {uses: ./.github/workflows/called.yml, with: {target: app}}
  theirs: {uses: example/shared/.github/workflows/ci.yml@v1}";
    let called = "on: {workflow_call: {inputs: {target: {}, level: {default: 2}}}}
jobs:
  lint: {steps: [{uses: ./tools/lint, with: {what: '${{ inputs.target }} ${{ inputs.level }}'}}]}";
    let action = "inputs: {what: {}, mode: {default: strict}}
runs: {using: composite, steps: [{run: 'lint --${{ inputs.mode }} ${{ inputs.what }}', shell: bash}]}";
    let files = [
        (WORKFLOW, caller),
        (".github/workflows/called.yml", called),
        ("tools/lint/action.yaml", action),
    ];
    let jobs = jobs_for(&pull(ForgeKind::Github), &files);
    assert_eq!(names(&jobs), ["ours / lint", "theirs / …"]);
    assert_eq!(shown(&jobs[0]), Ok("lint --strict app 2"));
    assert!(matches!(shown(&jobs[1]), Err(WhyNot::RemoteFile(_))));
}

#[test]
fn an_artifact_is_made_by_the_steps_of_the_job_that_uploads_it() {
    let jobs = workflow(
        "on: pull_request
jobs:
  build: {steps: [{run: npm run build}, {uses: actions/upload-artifact@v4, with: {name: dist}}]}
  test: {needs: build, steps: [{uses: actions/download-artifact@v4, with: {name: dist}}, {run: npm test}]}",
    );
    assert_eq!(shown(&jobs[1]), Ok("npm test"));
    assert!(script(&jobs[1]).contains("\nnpm run build\n"));
}

#[test]
fn indentation_that_forges_forgive_is_forgiven() {
    let text =
        "on: pull_request\njobs:\n  a:\n    steps: [\n    {run: \"make\n    test\"}\n    ]\n";
    assert_eq!(shown(&workflow(text)[0]), Ok("make test"));
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    let text = "on: pull_request\njobs:\n  a:\n    steps:\n      - run: |\n          make\n          make test\n";
    assert_eq!(workflow(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), workflow(text));
}

#[test]
fn a_file_that_is_broken_or_endless_is_given_as_unreadable() {
    let doubling: String =
        (1..40).map(|n| format!("a{n}: &a{n} [*a{}, *a{}]\n", n - 1, n - 1)).collect();
    let axes: Vec<_> = (0..20).map(|n| format!("a{n}: [1, 2, 3]")).collect();
    for text in [
        "on: [pull_request".to_owned(),
        "just words".to_owned(),
        "on: pull_request".to_owned(),
        format!("a0: &a0 x\n{doubling}"),
        format!("on: {}", "[".repeat(10_000)),
        format!("on: pull_request\njobs: {{a: {{strategy: {{matrix: {{{}}}}}}}}}", axes.join(", ")),
        format!("on: pull_request\njobs: {{a: {{uses: ./{WORKFLOW}}}}}"),
    ] {
        let jobs = workflow(&text);
        assert!(
            matches!(&jobs[..], [job] if matches!(job.local, Err(WhyNot::Unreadable { .. }))),
            "{jobs:?}"
        );
    }
}

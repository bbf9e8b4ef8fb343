//! Which steps and commands of a job are run.

use pacts::ci_jobs::WhyNot::{self, *};

use super::{job, script, shown};

fn check(table: &[(&str, Result<&str, WhyNot>)]) {
    for (steps, expected) in table {
        assert_eq!(&shown(&job("", steps)), expected, "{steps}");
    }
}

fn run(command: &str) -> String {
    format!("{{run: {}}}", serde_json::Value::from(command))
}

#[test]
fn a_command_that_publishes_is_never_in_a_script() {
    for command in [
        "npm publish",
        "pnpm -r publish --access public",
        "npm run deploy:test",
        "yarn build-and-deploy",
        "npx semantic-release",
        "cargo publish -p shop",
        "python -m twine upload dist/*",
        "python setup.py sdist upload",
        "uv run mkdocs gh-deploy",
        "tools/mkdocs deploy dev",
        "poetry publish --build",
        "mvn -B verify deploy",
        "./gradlew check publishToSonatype",
        "make test release",
        "make -j deploy",
        "timeout 10m npm publish",
        "eval 'npm publish'",
        "gem push shop.gem",
        "dotnet nuget push shop.nupkg",
        "docker push shop",
        "docker buildx build --push .",
        "git -C site push origin pages",
        "gh pr comment 1 --body done",
        "aws s3 sync site s3://shop",
        "rsync -a site host:/srv",
        "curl -X POST https://example.invalid/hook",
        "terraform apply",
        "sh scripts/deploy.sh",
        "bash -c 'make site && npm publish'",
        "sudo -E make deploy",
        "url=$(vercel --prod)",
    ] {
        assert_eq!(shown(&job("", &run(command))), Err(Publishes), "{command}");
        let after_tests =
            job("", &format!("{}, {}", run(&format!("pytest\n{command}")), run("mypy .")));
        assert_eq!(shown(&after_tests), Ok("pytest && mypy ."), "{command}");
        assert!(!script(&after_tests).contains(command), "{command}");
    }
}

#[test]
fn a_check_that_only_sounds_like_publishing_is_run() {
    for command in [
        "cargo build --release",
        "cargo publish --dry-run",
        "cmake --build out --config Release",
        "pytest tests/test_deploy.py",
        "shellcheck deploy.sh",
        "npm run test:deploy",
        "make build-release",
        "bash script/test",
        "cargo llvm-cov --codecov --output-path codecov.json",
        "./gradlew assembleRelease",
        "./gradlew publishToMavenLocal",
    ] {
        assert_eq!(shown(&job("", &run(command))), Ok(command));
    }
}

#[test]
fn a_build_keeps_its_checks_and_loses_its_uploads() {
    for (command, kept) in [
        ("./gradlew --scan build", "./gradlew --no-scan build"),
        ("./gradlew sonar test --info", "./gradlew test --info"),
        ("./gradlew check coverallsJacoco", "./gradlew check"),
        ("mvn -B verify sonar:sonar -Dsonar.key=shop", "mvn -B verify -Dsonar.key=shop"),
        ("./mvnw test coveralls:report", "./mvnw test"),
        ("./gradlew :sonar-rules:test -x sonar", "./gradlew :sonar-rules:test -x sonar"),
        ("mvn verify -pl sonar-rules", "mvn verify -pl sonar-rules"),
    ] {
        let job = job("", &run(command));
        assert_eq!(shown(&job), Ok(kept), "{command}");
        assert!(script(&job).contains(&format!("\n{kept}\n")), "{command}");
    }
    check(&[
        ("{run: mvn test}, {run: 'mvn -B sonar:sonar'}", Ok("mvn test")),
        ("{run: su tester -c pytest}", Err(Root)),
        ("{run: npm rm nyc}, {run: npm test}", Ok("npm test")),
    ]);
}

#[test]
fn a_command_in_a_variable_is_known_by_its_value() {
    check(&[
        ("{run: $TASK -q, env: {TASK: python -m pytest}}", Ok("python -m pytest -q")),
        ("{run: 'npm ${TASK}', env: {TASK: publish}}", Err(Publishes)),
    ]);
}

#[test]
fn what_only_sets_up_the_runner_is_taken_out() {
    for command in [
        "sudo apt-get install -y libpq-dev",
        "echo deb x | sudo tee /etc/apt/sources.list.d/x.list",
        "brew install jq",
        "apt-get clean",
        "rm -rf /usr/share/dotnet",
        "echo registry=x >> ~/.npmrc",
        "source \"$HOME/.cargo/env\"",
        "rustup component add clippy",
        "curl -sSL https://example.invalid/get | sh",
        "bash <(curl -s https://example.invalid/get)",
        "npx playwright install --with-deps",
        "git fetch origin main",
        "npx codecov",
    ] {
        let job = job("", &run(&format!("{command} && make test")));
        assert_eq!(shown(&job), Ok("make test"), "{command}");
        assert!(script(&job).contains("\n: && make test\n"), "{command}");
    }
}

#[test]
fn a_job_that_would_pass_whatever_the_code_is_has_no_command() {
    check(&[
        ("{run: echo done}", Err(ChecksNothing)),
        ("{run: npm ci}, {run: node --version}", Err(ChecksNothing)),
        ("{run: pip install ruff}", Err(ChecksNothing)),
        ("{name: Install the tools, run: ./tools/get}", Err(ChecksNothing)),
        ("{run: 'pytest || true'}", Err(ChecksNothing)),
        ("{run: pytest, continue-on-error: true}", Err(ChecksNothing)),
        ("{run: pytest, if: failure()}", Err(ChecksNothing)),
        ("{run: './server &'}", Err(ChecksNothing)),
        ("{uses: re-actors/alls-green@v1}", Err(ChecksNothing)),
        (r#"{run: 'test "${{ needs.a.result }}" = success'}"#, Err(ChecksNothing)),
        (r#"{run: exit 1, if: "contains(needs.*.result, 'failure')"}"#, Err(ChecksNothing)),
        (r#"{run: 'echo "v=$(./version)" >> $GITHUB_OUTPUT'}"#, Err(ChecksNothing)),
        ("{uses: example/scanner@v1}", Err(Action("example/scanner".into()))),
        ("{run: make build}, {run: docker run shop test}", Err(Container)),
    ]);
}

#[test]
fn looking_at_files_is_a_check_if_it_decides_the_step() {
    check(&[
        ("{run: git diff --exit-code}", Ok("git diff --exit-code")),
        ("{run: '! grep -r TODO src'}", Ok("! grep -r TODO src")),
        ("{run: test -f CHANGELOG.md}", Ok("test -f CHANGELOG.md")),
        ("{run: 'if grep -r TODO src; then exit 1; fi'}", Ok("grep -r TODO src")),
        ("{run: 'if [ -f notes ]; then cat notes; fi'}", Err(ChecksNothing)),
        ("{run: git diff}", Err(ChecksNothing)),
    ]);
}

#[test]
fn a_step_that_needs_a_secret_is_left_out() {
    let needed = Err(Secret("PAY".into()));
    check(&[
        ("{run: './probe ${{ secrets.PAY }}'}", needed.clone()),
        ("{run: pytest, env: {KEY: '${{ secrets.PAY }}'}}", needed.clone()),
        ("{run: pytest, env: {KEY: \"${{ format('a{0}', secrets.PAY) }}\"}}", needed.clone()),
        ("{run: pytest, env: {KEY: \"${{ secrets.PAY || 'dummy' }}\"}}", Ok("pytest")),
        ("{run: pytest, env: {GH_TOKEN: '${{ github.token }}'}}", Ok("pytest")),
        ("{run: pytest}, {run: 'codecov -t ${{ secrets.PAY }}'}", Ok("pytest")),
        (
            "{run: pytest}, {uses: codecov/codecov-action@v5, with: {token: '${{ secrets.PAY }}'}}",
            Ok("pytest"),
        ),
    ]);
    let env = "env: {KEY: '${{ secrets.PAY }}'}";
    assert_eq!(shown(&job(env, "{run: pytest}")), needed);
    assert_eq!(shown(&job(env, "{run: 'ruff check $KEY'}")), needed);
    let partial = job(env, "{run: ruff check}, {run: pytest}").local.unwrap();
    assert_eq!(
        (partial.shown.as_str(), partial.left_out),
        ("ruff check", vec![Secret("PAY".into())])
    );
    assert!(!partial.script.contains("KEY"));
}

#[test]
fn what_this_machine_lacks_is_named() {
    let database = "services: {db: {image: postgres}}";
    assert_eq!(shown(&job(database, "{run: rspec}")), Err(Service("db".into())));
    assert_eq!(shown(&job(database, "{run: rubocop}, {run: rspec}")), Ok("rubocop"));
    assert_eq!(
        shown(&job("runs-on: windows-2025", "{run: pytest}")),
        Err(OtherSystem("windows-2025".into()))
    );
    assert_eq!(shown(&job("environment: live", "{run: ./ship}")), Err(Publishes));
    assert_eq!(shown(&job("container: 'node:22'", "{run: npm test}")), Ok("npm test"));
    check(&[
        ("{run: docker compose up -d}, {run: pytest}", Err(Service("docker compose up -d".into()))),
        ("{run: sudo make test}", Err(Root)),
        ("{uses: actions/download-artifact@v4}, {run: coverage report}", Err(Artifact)),
        (
            "{run: 'pytest ${{ needs.plan.outputs.files }}'}",
            Err(Expression("needs.plan.outputs.files".into())),
        ),
        (
            "{uses: actions/checkout@v4, with: {repository: a/b, path: b}}, {run: make -C b test}",
            Err(OtherRepository("a/b".into())),
        ),
    ]);
    assert!(matches!(shown(&job("", "{run: 'if true; then pytest'}")), Err(Unreadable { .. })));
}

#[test]
fn common_actions_become_their_commands() {
    check(&[
        ("{uses: pre-commit/action@v3}", Ok("pre-commit run --show-diff-on-failure --all-files")),
        (
            "{uses: astral-sh/ruff-action@v3, with: {args: format --check, src: app}}",
            Ok("ruff format --check app"),
        ),
        ("{uses: psf/black@stable}", Ok("black --check --diff .")),
        ("{uses: golangci/golangci-lint-action@v8, with: {args: -v}}", Ok("golangci-lint run -v")),
        (
            "{uses: actions-rs/cargo@v1, with: {command: fmt, args: -- --check}}",
            Ok("cargo fmt -- --check"),
        ),
        ("{uses: actions-rs/cargo@v1, with: {command: publish}}", Err(Publishes)),
        ("{uses: gradle/gradle-build-action@v2, with: {arguments: check}}", Ok("./gradlew check")),
        ("{uses: gradle/actions/setup-gradle@v4}", Err(ChecksNothing)),
        (
            "{uses: 'https://example.invalid/nick-fields/retry@v3', with: {command: npm test}}",
            Ok("npm test"),
        ),
        ("{uses: pypa/gh-action-pypi-publish@v1}", Err(Publishes)),
    ]);
}

#[test]
fn a_job_has_a_temporary_folder_of_its_own() {
    let job = job("", "{run: 'pytest --basetemp=/tmp/run app/tmp/a', env: {DATA: /tmp}}");
    assert!(script(&job).contains("pytest --basetemp=${RUNNER_TEMP}/run app/tmp/a\n"));
    assert!(script(&job).contains(r#"export DATA="${RUNNER_TEMP}""#));
}

#[test]
fn a_copy_of_the_project_is_installed_afresh_in_each_run() {
    for (install, is_forced) in [
        ("pip install dist/*.whl", true),
        ("uv pip install '.[test]'", true),
        ("uv sync --no-editable", true),
        ("pipx install .", true),
        ("uv pip install -e .", false),
        ("pip install -r requirements.txt", false),
    ] {
        let job = job("", &format!("{}, {{run: pytest}}", run(install)));
        let script = script(&job);
        assert_eq!(
            script.contains("reinstall") || script.contains("--force"),
            is_forced,
            "{install}"
        );
    }
}

#[test]
fn installs_stay_out_of_the_users_own_tools() {
    for (install, sign) in [
        ("pip install --user mypy", "-m venv"),
        ("python3 -m pip install -e .", "-m venv"),
        ("pip install --group dev .", "'pip>=25.1'"),
        ("uv pip install --system mypy", "uv pip install --python \"$RITUALS_PYTHON\""),
        ("uv sync --only-group lint", "UV_PROJECT_ENVIRONMENT=$tools"),
        ("npm i -g eslint", "npm_config_prefix=$tools"),
        ("npm i -fg corepack && corepack enable", "npm_config_prefix=$tools"),
        ("cargo install cargo-hack", "CARGO_INSTALL_ROOT=$tools"),
        ("gem install rubocop", "GEM_HOME=$tools"),
        ("git config --global user.name CI", "GIT_CONFIG_GLOBAL=$RUNNER_TEMP"),
    ] {
        let job = job("", &format!("{}, {{run: make lint}}", run(install)));
        assert_eq!(shown(&job), Ok("make lint"));
        let script = script(&job);
        assert!(
            script.contains(sign) && !script.contains("--user") && !script.contains("--system"),
            "{script}"
        );
    }
}

//! The pipelines of docs/workers.md: linted, and their commands run as a runner would run them.

use std::{fs::File, path::Path};

use serde_json::Value;
use tests::{
    binary::{Ran, Run, program},
    forge::Fixture,
    gitlab::Gitlab,
    heal::{HealFixture, failed},
    scratch::Scratch,
};

use crate::sandbox::installed;

const CACHED: &str = "home/.local/state/rituals/memory";
const STALE_HELPER: &str = "[credential]\nhelper = \"!echo username=old; echo password=stale; :\"";

/// A project with one pull request to heal, one beyond repair and one that is well.
struct Project<F> {
    fixture: HealFixture<F>,
    pipeline: Value,
    token: String,
}

/// A machine that has the toolchain, and nothing of the user's.
struct Runner<'a, F> {
    project: &'a Project<F>,
    env: Vec<(String, String)>,
}

impl<F: Fixture> Project<F> {
    fn new(fixture: HealFixture<F>, file: &str) -> Self {
        fixture.advance("main", &[(".vekna.toml", "cabinet.gate = 'check'")]);
        fixture.red("red");
        fixture.pull_with("unfixable", &[("src/code", "hopeless\n")], &[failed("test")]);
        fixture.green("fine", &[("src/code", "fine\n")]);
        std::os::unix::fs::symlink(
            program("rituals-under-test"),
            fixture.scratch.path("bin/rituals"),
        )
        .unwrap();

        let page = include_str!("../../../docs/workers.md");
        let text = page.split("```").find(|block| block.starts_with(&format!("yaml\n# {file}\n")));
        let yaml = fixture.scratch.write(format!("repo/{file}"), &text.unwrap()["yaml\n".len()..]);
        let token = Fixture::env(&*fixture)
            .into_iter()
            .find(|(name, _)| name.ends_with("TOKEN"))
            .unwrap()
            .1;
        Self { pipeline: as_json(&fixture, &yaml), fixture, token }
    }

    fn runner(&self) -> Runner<'_, F> {
        let scratch = self.fixture.scratch;
        let _ = std::fs::remove_dir_all(scratch.path("runner"));
        let grant = format!("sandbox.write = ['{}']", scratch.path("shared").display());
        scratch.write("runner/home/.config/vekna/config.toml", &grant);
        scratch.write("runner/home/.gitconfig", STALE_HELPER);
        scratch.git("", &["clone", "--quiet", &self.origin(), "runner/work"]);
        let mut env = self.fixture.env.clone();
        env.retain(|(name, _)| !name.ends_with("TOKEN"));
        env.push(("HOME".into(), scratch.path("runner/home").display().to_string()));
        env.iter_mut()
            .filter(|(name, _)| name == "PATH")
            .for_each(|(_, path)| *path += &format!(":{}", tools()));
        Runner { project: self, env }
    }

    fn origin(&self) -> String {
        self.fixture.git("config remote.origin.url")
    }

    fn has_healed_and_paid_once(&self) {
        self.fixture.git("fetch --quiet origin");
        assert_eq!(self.fixture.file("red", "src/code"), "fix");
        assert_eq!(
            self.fixture.noted("agents").len(),
            1 + 2,
            "the second run recalls what was given up"
        );
    }
}

fn tools() -> String {
    installed("RITUALS_E2E_CI_TOOLS")
}

fn as_json<F: Fixture>(fixture: &HealFixture<F>, yaml: &Path) -> Value {
    let mut yq = fixture.scratch.command(format!("{}/yq", tools()), "");
    yq.args(["--output-format=json", "--indent=0"])
        .stdin(File::open(yaml).unwrap())
        .run()
        .exits(0)
        .result()
}

impl<F: Fixture> Runner<'_, F> {
    fn set(&mut self, variables: &Value, fill: impl Fn(&str) -> String) {
        let variables = variables.as_object().into_iter().flatten();
        self.env
            .extend(variables.map(|(name, value)| (name.clone(), fill(value.as_str().unwrap()))));
    }

    fn run(&self, script: &str) -> Ran {
        let mut bash = self.project.fixture.scratch.command("bash", "runner/work");
        bash.args(["-eo", "pipefail", "-c", script]).envs(self.env.clone()).run()
    }

    fn read(&self, file: &str) -> String {
        self.project.fixture.scratch.read(format!("runner/work/{file}"))
    }

    /// Runs a job between the restoring and the saving of its cache. `folders` has one to a line.
    fn cached(&self, folders: &str, key: &str, job: impl FnOnce() -> Ran) -> Ran {
        let store = |index| format!("../../cache-{key}-{index}");
        for (index, folder) in folders.lines().enumerate() {
            let store = store(index);
            self.run(&format!("mkdir -p {store} {folder}; cp -R {store}/. {folder}")).exits(0);
        }
        let ran = job();
        for (index, folder) in folders.lines().enumerate() {
            self.run(&format!("cp -R {folder}/. {}", store(index))).exits(0);
        }
        ran
    }

    /// Git gives the token to the forge, and to nobody else.
    fn check_credentials(&self, prelude: &str, forge: &str) {
        let ask = |url| {
            self.run(&format!(
                "{prelude}\necho url={url} | GIT_TERMINAL_PROMPT=0 git credential fill"
            ))
        };
        assert!(ask(forge).exits(0).stdout.contains(&format!("password={}", self.project.token)));
        assert!(!ask("https://other.invalid").stdout.contains(&self.project.token));
    }
}

#[test]
fn this_projects_own_workflows_pass_actionlint() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../.github/workflows");
    let workflows = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let scratch = Scratch::default();
    let mut lint = scratch.command(format!("{}/actionlint", tools()), "");
    lint.args(workflows).env("PATH", tools()).run().exits(0);
}

#[test]
fn the_install_script_passes_shellcheck() {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../xtask/src/dist/install.sh");
    let scratch = Scratch::default();
    scratch.command(format!("{}/shellcheck", tools()), "").arg(script).run().exits(0);
}

#[test]
fn the_github_workflow_passes_actionlint_and_heals_each_pull_request_once() {
    const FORGE: &str = "https://github.invalid";
    let project = Project::new(HealFixture::github(), ".github/workflows/heal.yml");
    let mut lint = project.fixture.scratch.command(format!("{}/actionlint", tools()), "repo");
    lint.env("PATH", tools()).run().exits(0);

    let run_job = |name: &str, number: &str| {
        let fill = |text: &str| {
            let text = text.replace("${{ secrets.HEAL_TOKEN }}", &project.token);
            let text = text.replace("${{ vars.HEAL_NAME }}", "Author");
            let text = text.replace("${{ vars.HEAL_EMAIL }}", "author@example.invalid");
            text.replace("${{ github.server_url }}", FORGE).replace("${{ matrix.number }}", number)
        };
        let (mut runner, steps) =
            (project.runner(), project.pipeline["jobs"][name]["steps"].as_array().unwrap());
        let step = steps.iter().find(|step| step["run"].is_string()).unwrap();
        runner.set(&project.pipeline["env"], fill);
        runner.set(&step["env"], fill);
        runner.env.extend(
            ["GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"].map(|name| (name.into(), name.into())),
        );
        runner.check_credentials("", FORGE);
        // An Enterprise Server is given no other token.
        runner.run(r#"[ "$GH_ENTERPRISE_TOKEN" = "$GH_TOKEN" ]"#).exits(0);
        let cache =
            steps.iter().find_map(|step| step["with"]["path"].as_str()).unwrap_or("nothing");
        assert!(name == "plan" || cache.replace('~', "home") == CACHED);
        let ran = runner.cached(cache, number, || runner.run(step["run"].as_str().unwrap()));
        (ran.code.unwrap(), runner.read("GITHUB_OUTPUT"), runner.read("GITHUB_STEP_SUMMARY"))
    };
    let (code, output, summary) = run_job("plan", "");
    assert_eq!((code, &*output), (0, "numbers=[1,2]\n"));
    assert!(summary.contains("    #3 healthy"), "{summary}");
    for (number, wanted, said) in
        [("1", 0, "#1 healed"), ("2", 1, "#2 blocked"), ("2", 1, "an earlier cast gave up")]
    {
        let (code, _, summary) = run_job("heal", number);
        assert!(code == wanted && summary.contains(said), "{code}: {summary}");
    }
    project.has_healed_and_paid_once();
}

#[test]
fn the_gitlab_pipeline_heals_each_merge_request_once() {
    const FORGE: &str = "https://gitlab.invalid";
    const FILE: &str = ".gitlab/heal.yml";
    let project = Project::new(HealFixture::on(Gitlab::start), FILE);
    let lines = |list: &Value| {
        list.as_array()
            .unwrap()
            .iter()
            .map(|it| it.as_str().unwrap().to_owned() + "\n")
            .collect::<String>()
    };
    let run_job = |job: &Value, variables: &Value| {
        let (mut runner, common) =
            (project.runner(), &project.pipeline[job["extends"].as_str().unwrap()]);
        // Since 18.6, a runner's checkout has the first rule. The second leads to the stand-in.
        let rules = [
            ("https://gitlab-ci-token:job@gitlab.invalid", FORGE),
            (&project.origin(), "https://rituals@gitlab.invalid/author/project.git"),
        ];
        for (to, from) in rules {
            project
                .fixture
                .scratch
                .git("runner/work", &["config", &format!("url.{to}.insteadOf"), from]);
        }
        let given = [
            ("HEAL_TOKEN", &*project.token),
            ("CI_SERVER_URL", FORGE),
            ("CI_SERVER_PROTOCOL", "https"),
            ("CI_SERVER_FQDN", "gitlab.invalid"),
            ("CI_PROJECT_PATH", "author/project"),
            ("GITLAB_USER_NAME", "Author"),
            ("GITLAB_USER_EMAIL", "author@example.invalid"),
        ];
        runner.env.extend(given.map(|(name, value)| (name.into(), value.into())));
        runner.set(variables, str::to_owned);
        let before = lines(&common["before_script"]);
        runner.check_credentials(&before, FORGE);
        let paths = job["cache"]["paths"].as_array().into_iter().flatten();
        let cache = paths.filter_map(Value::as_str).collect::<Vec<_>>().join("\n");
        let key = variables["NUMBER"].as_str();
        let script = before + &lines(&job["script"]);
        let ran = runner.cached(&cache, key.unwrap_or_default(), || runner.run(&script));
        (ran.code.unwrap(), runner.read("summary.txt"))
    };
    let (code, summary) = run_job(&project.pipeline["plan heals"], &Value::Null);
    assert!(code == 0 && summary.contains("!3 healthy"), "{code}: {summary}");

    let children =
        as_json(&project.fixture, &project.fixture.scratch.path("runner/work/heals.yml"));
    assert_eq!(
        Vec::from_iter(children.as_object().unwrap().keys()),
        ["include", "heal 1", "heal 2"]
    );
    assert_eq!(children["include"], FILE);
    for (name, wanted, said) in [
        ("heal 1", 0, "!1 healed"),
        ("heal 2", 1, "!2 blocked"),
        ("heal 2", 1, "an earlier cast gave up"),
    ] {
        let template = &project.pipeline[children[name]["extends"].as_str().unwrap()];
        let (code, summary) = run_job(template, &children[name]["variables"]);
        assert!(code == wanted && summary.contains(said), "{code}: {summary}");
    }
    project.has_healed_and_paid_once();
}

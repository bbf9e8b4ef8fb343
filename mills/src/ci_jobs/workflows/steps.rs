//! Adds the steps of a workflow's job to its plan, with those of the repository's own actions.

use pacts::ci_jobs::WhyNot;
use serde_json::Value;

use super::{
    actions::{self, Action},
    expressions::{Condition, Scope, StepResult},
    local_path,
};
use crate::{
    ci_jobs::{
        files::{Files, fits, normal_path, unreadable},
        placeholder,
        plan::Plan,
        script::{HEAD, HEAD_BRANCH, ROOT},
        step::{Env, Interpreter, Step},
        yaml,
    },
    specs::{CI_JOB_STEPS, CI_NESTING},
};

/// As on a runner, it stops at an error, and ends with the status of its last program.
const POWERSHELL: &str = r#"pwsh -Command "\$ErrorActionPreference = 'stop'; $(cat {0})
exit \$LASTEXITCODE""#;

/// What steps inherit from their job, or from the step that uses their action.
#[derive(Clone, Default)]
pub struct Inherited {
    shell: Option<String>,
    directory: Option<String>,
    env: Env,
    condition: Option<String>,
    may_fail: bool,
    depth: usize,
}

impl Inherited {
    pub fn from_defaults(shell: Option<String>, directory: Option<String>) -> Self {
        Self { shell, directory, ..Self::default() }
    }
}

pub struct StepReader<'a> {
    pub plan: Plan<'a>,
    files: &'a Files,
    /// The jobs that this one needs, which may have made its artifacts.
    needed: Vec<&'a Value>,
    /// The job says which commit it checks out.
    pub names_a_ref: bool,
    pub checks_out_head: bool,
    has_made_artifacts: bool,
    steps_read: usize,
}

impl<'a> StepReader<'a> {
    pub fn new(plan: Plan<'a>, files: &'a Files, needed: Vec<&'a Value>) -> Self {
        Self {
            plan,
            files,
            needed,
            names_a_ref: false,
            checks_out_head: false,
            has_made_artifacts: false,
            steps_read: 0,
        }
    }

    pub fn read(&mut self, steps: &Value, scope: &mut Scope, inherited: &Inherited) {
        for step in yaml::list(steps) {
            self.steps_read += 1;
            if self.steps_read > CI_JOB_STEPS || inherited.depth > CI_NESTING {
                let why = unreadable(
                    self.plan.file,
                    "a job has too many steps, or an action uses itself",
                );
                self.plan.leave_out(why.clone());
                return self.plan.leave_out_the_rest(why);
            }
            if let Some(group) = step.get("parallel") {
                self.read(group, scope, inherited);
            } else if let Some(result) = self.read_step(step, scope, inherited)
                && let Some(id) = step["id"].as_str()
            {
                scope.steps.insert(id.to_owned(), result);
            }
        }
    }

    /// Gives what later steps can know of this one.
    fn read_step(
        &mut self,
        step: &Value,
        scope: &mut Scope,
        inherited: &Inherited,
    ) -> Option<StepResult> {
        let own_env = scope.variables(&step["env"]);
        let mut own_scope = scope.clone();
        own_scope.env.extend(own_env.clone());
        let mut own = inherited.clone();
        own.env.extend(own_env);
        own.may_fail |= own_scope.resolve(&step["continue-on-error"]) == true;
        let condition = own_scope.condition(&step["if"]);
        match &condition {
            Condition::Known(false) => {
                return Some(StepResult::Known { outcome: "skipped", outputs: Value::Null });
            }
            Condition::Test(test) => {
                own.condition =
                    Some(own.condition.map_or(test.clone(), |outer| format!("{outer} && {test}")));
            }
            Condition::Known(true) | Condition::Unknown => {}
        }
        let mut local = Step {
            title: own_scope.text(&step["name"]),
            env: own.env.clone(),
            condition: own.condition.clone(),
            is_doubtful: condition == Condition::Unknown,
            may_fail: own.may_fail,
            results: step.get("id").map(|_| format!("RITUALS_STEP_{}_", self.steps_read)),
            ..Step::default()
        };
        let Some(uses) = step["uses"].as_str() else {
            let setting = |key| step.get(key).map(|value| own_scope.text(value));
            local.script = own_scope.text(step.get("run")?);
            local.directory =
                setting("working-directory").or(own.directory).filter(|it| !it.is_empty());
            local.interpreter = interpreter(setting("shell").or(own.shell).as_deref());
            return self.add_script(local, scope);
        };
        let with = own_scope.resolve(&step["with"]);
        if let Some(folder) = local_path(uses) {
            return self.read_own_action(&folder, &with, scope, &own_scope, own);
        }
        self.read_action(uses, &with, local, scope)
    }

    fn add_script(&mut self, step: Step, scope: &mut Scope) -> Option<StepResult> {
        let results = step.results.clone();
        let exported = exported_names(&step.script);
        let is_kept = self.plan.add(step);
        for name in exported {
            if is_kept {
                scope.env.insert(name.clone(), placeholder::variable(&name));
            } else {
                let unknown = placeholder::unknown(&format!("env.{name}"));
                scope.env.entry(name.clone()).or_insert(unknown.clone());
                self.plan.env.entry(name).or_insert(unknown);
            }
        }
        if !is_kept {
            return None;
        }
        results.map(StepResult::InVariables)
    }

    fn read_action(
        &mut self,
        uses: &str,
        with: &Value,
        step: Step,
        scope: &mut Scope,
    ) -> Option<StepResult> {
        let settled = |text: String| placeholder::is_settled(&text).then_some(text);
        match actions::identify(uses, with) {
            Action::Runs { script, directory } => {
                drop(self.add_script(Step { script, directory, ..step }, scope))
            }
            Action::Checkout => self.check_out(with),
            Action::SetsUpPython(version) => {
                self.plan.python = Some(settled(version).unwrap_or_default())
            }
            Action::SetsUpRust(toolchain) => {
                self.plan.rust_toolchain = settled(toolchain).filter(|it| !it.is_empty());
            }
            Action::Cache => {
                return Some(StepResult::Known { outcome: "success", outputs: Value::Null });
            }
            Action::DownloadsArtifact => self.make_artifact(with, scope),
            Action::Ignored => {}
            Action::Publishes => self.plan.leave_out(WhyNot::Publishes),
            Action::StartsService => {
                self.plan.keep_only_static_checks(WhyNot::Service(actions::name(uses)))
            }
            Action::Unknown => self.plan.leave_out(WhyNot::Action(actions::name(uses))),
        }
        None
    }

    fn check_out(&mut self, with: &Value) {
        let [repository, git_ref, folder] =
            ["repository", "ref", "path"].map(|key| yaml::text(&with[key]));
        if !repository.is_empty() && placeholder::is_settled(&repository) {
            let why = WhyNot::OtherRepository(repository);
            return self.plan.keep_only_static_checks(why);
        }
        if self.plan.earlier.checked_out {
            return;
        }
        self.plan.earlier.checked_out = true;
        self.names_a_ref = !git_ref.is_empty();
        self.checks_out_head = git_ref == placeholder::variable(HEAD)
            || git_ref.ends_with("/head")
            || git_ref == placeholder::untrusted(self.plan.pull.head.as_str(), HEAD_BRANCH);
        let folder = normal_path(&folder);
        if !folder.is_empty() && placeholder::is_settled(&folder) {
            self.plan.checkout_folder = Some(folder);
        }
    }

    /// Runs the steps of the job that uploads an artifact, in place of the download.
    fn make_artifact(&mut self, with: &Value, scope: &Scope) {
        let wanted = with.get("name").or(with.get("pattern")).map_or("**".to_owned(), yaml::text);
        let uploads_it = |step: &Value| {
            let name = actions::uploaded_artifact(
                &yaml::text(&step["uses"]),
                &scope.resolve(&step["with"]),
            );
            name.is_some_and(|name| fits(&wanted, &name))
        };
        let is_maker = |job: &&Value| {
            job["strategy"]["matrix"].is_null() && yaml::list(&job["steps"]).iter().any(uploads_it)
        };
        let Some(index) = self.needed.iter().position(is_maker) else {
            if !self.has_made_artifacts {
                self.plan.leave_out_the_rest(WhyNot::Artifact);
            }
            return;
        };
        let maker = self.needed.remove(index);
        self.has_made_artifacts = true;
        let mut scope = Scope { matrix: Value::Null, steps: Default::default(), ..scope.clone() };
        let env = scope.variables(&maker["env"]);
        scope.env.extend(env.clone());
        let directory = maker["defaults"]["run"].get("working-directory").map(|it| scope.text(it));
        let was_replaying = std::mem::replace(&mut self.plan.is_replaying, true);
        self.read(
            &maker["steps"],
            &mut scope,
            &Inherited { env, directory, ..Inherited::default() },
        );
        self.plan.is_replaying = was_replaying;
    }

    fn read_own_action(
        &mut self,
        folder: &str,
        with: &Value,
        scope: &mut Scope,
        own_scope: &Scope,
        own: Inherited,
    ) -> Option<StepResult> {
        let checkout =
            self.plan.checkout_folder.as_ref().map(|it| format!("{it}/")).unwrap_or_default();
        let folder = folder.strip_prefix(&checkout).unwrap_or(folder);
        let [short, long] =
            ["yml", "yaml"].map(|ending| normal_path(&format!("{folder}/action.{ending}")));
        let action = match self.files.mapping(if self.files.has(&long) { &long } else { &short }) {
            Ok(action) if action["runs"]["using"] == "composite" => action,
            other => {
                self.plan.leave_out(other.err().unwrap_or(WhyNot::Action(format!("./{folder}"))));
                return None;
            }
        };
        // The inputs of an action are always text.
        let defaults = yaml::entries(&action["inputs"])
            .map(|(name, input)| (name, own_scope.text(&input["default"])));
        let given = yaml::entries(with).map(|(name, value)| (name, yaml::text(value)));
        let inputs =
            defaults.chain(given).map(|(name, text)| (name.clone(), Value::from(text))).collect();
        let mut inner = Scope { inputs, steps: Default::default(), ..own_scope.clone() };
        inner.github["action_path"] = format!("{}/{folder}", placeholder::variable(ROOT)).into();

        let mut inherited = Inherited { shell: None, directory: None, depth: own.depth + 1, ..own };
        inherited
            .env
            .insert("GITHUB_ACTION_PATH".to_owned(), yaml::text(&inner.github["action_path"]));
        self.read(&action["runs"]["steps"], &mut inner, &inherited);

        let outputs = yaml::entries(&action["outputs"]);
        let outputs = outputs
            .map(|(name, output)| (name.clone(), Value::from(inner.text(&output["value"]))))
            .collect();
        let exported =
            inner.env.into_iter().filter(|(name, value)| own_scope.env.get(name) != Some(value));
        scope.env.extend(exported);
        Some(StepResult::Known { outcome: "success", outputs })
    }
}

fn interpreter(shell: Option<&str>) -> Interpreter {
    let Some(shell) =
        shell.map(str::trim).filter(|it| !it.is_empty() && placeholder::is_settled(it))
    else {
        return Interpreter::default();
    };
    let words: Vec<_> = shell.split_whitespace().collect();
    let is_login = |word: &&str| {
        *word == "--login"
            || (word.starts_with('-') && !word.starts_with("--") && word.contains('l'))
    };
    match words[..] {
        ["bash"] => Interpreter::Shell("bash -eo pipefail {0}".to_owned()),
        // bash runs what sh does, and has the functions that we export.
        ["sh", ..] => Interpreter::default(),
        // A login shell would replace PATH.
        ["bash", ..] if words.iter().any(is_login) => Interpreter::default(),
        ["bash" | "zsh" | "/bin/bash" | "/usr/bin/bash", ..] => {
            Interpreter::Shell(shell.to_owned())
        }
        ["python"] => Interpreter::Other("python3 {0}".to_owned()),
        ["pwsh" | "powershell"] => Interpreter::Other(POWERSHELL.to_owned()),
        _ if shell.contains("{0}") => Interpreter::Other(shell.to_owned()),
        _ => Interpreter::Other(format!("{shell} {{0}}")),
    }
}

/// The variables that a script may hand to later steps.
fn exported_names(script: &str) -> Vec<String> {
    let mut names = Vec::new();
    if !script.contains("GITHUB_ENV") {
        return names;
    }
    for line in script.lines().filter(|line| !line.contains("GITHUB_OUTPUT")) {
        let Some((_, printed)) = line.split_once("echo ").or(line.split_once("printf ")) else {
            continue;
        };
        let printed = printed.trim_start_matches([' ', '"', '\'']);
        if let Some((name, _)) = printed.split_once(['=', '<'])
            && placeholder::is_variable_name(name)
        {
            names.push(name.to_owned());
        }
    }
    names
}

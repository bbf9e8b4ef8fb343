//! Adds the steps of a CircleCI job to its plan, with those of the file's own commands.

use pacts::ci_jobs::WhyNot;
use serde_json::Value;

use super::{Config, FILE, environment, name_and_arguments, parameters::holds};
use crate::{
    ci_jobs::{
        files::unreadable,
        pipelines::variables::add_secrets,
        placeholder,
        plan::Plan,
        script::ROOT,
        step::{Interpreter, Step},
        vocabulary::{is_one_of, mentions},
        yaml,
    },
    specs::{CI_JOB_STEPS, CI_NESTING},
};

const DEFAULT_FOLDER: &str = "~/project";

/// These steps only serve CI.
const IGNORED: &str = "add_ssh_keys persist_to_workspace restore_cache save_cache \
    setup_remote_docker store_artifacts store_test_results";

/// A step of an orb with one of these in its name sets up the runner, or sends a report.
const IGNORED_IN_ORBS: &str = "cache codecov coveralls install notify setup upload";

pub struct StepReader<'a> {
    pub plan: Plan<'a>,
    config: &'a Config<'a>,
    /// Where CI runs the steps.
    job_folder: String,
    /// Where CI checks the repository out.
    checkout_folder: String,
    /// The jobs that this one requires, which may have filled its workspace.
    required: Vec<Value>,
    steps_read: usize,
}

impl<'a> StepReader<'a> {
    pub fn new(
        plan: Plan<'a>,
        config: &'a Config<'a>,
        working_directory: &Value,
        required: Vec<Value>,
    ) -> Self {
        let job_folder = working_directory.as_str().unwrap_or(DEFAULT_FOLDER).to_owned();
        let checkout_folder = job_folder.clone();
        Self { plan, config, job_folder, checkout_folder, required, steps_read: 0 }
    }

    pub fn read(&mut self, steps: &Value, depth: usize) {
        for (name, arguments) in yaml::list(steps).iter().filter_map(name_and_arguments) {
            self.steps_read += 1;
            if self.steps_read > CI_JOB_STEPS || depth > CI_NESTING {
                let why = unreadable(FILE, "a job has too many steps, or a command uses itself");
                self.plan.leave_out(why.clone());
                return self.plan.leave_out_the_rest(why);
            }
            self.read_step(name, arguments, depth);
        }
    }

    fn read_step(&mut self, name: &str, arguments: &Value, depth: usize) {
        let config = self.config;
        match name {
            "run" => self.add_script(arguments),
            "checkout" => self.check_out(arguments),
            "steps" => self.read(arguments, depth),
            "when" | "unless" => {
                if holds(&arguments["condition"]) != Some(name == "unless") {
                    self.read(&arguments["steps"], depth);
                }
            }
            "attach_workspace" => self.fill_workspace(depth),
            "deploy" => self.plan.leave_out(WhyNot::Publishes),
            _ if is_one_of(name, IGNORED) => {}
            _ => match config.root["commands"].get(name) {
                Some(command) => {
                    self.read(&config.parameters.apply(command, arguments)["steps"], depth + 1);
                }
                None => self.add_step_of_orb(name, arguments),
            },
        }
    }

    fn check_out(&mut self, arguments: &Value) {
        self.plan.earlier.checked_out = true;
        if let Some(path) = arguments["path"].as_str()
            && is_absolute(path)
        {
            self.checkout_folder = path.to_owned();
        }
    }

    /// Runs the steps of the required jobs that save files, in place of fetching those files.
    fn fill_workspace(&mut self, depth: usize) {
        let was_replaying = std::mem::replace(&mut self.plan.is_replaying, true);
        for job in std::mem::take(&mut self.required) {
            let mut steps = yaml::list(&job["steps"]).iter();
            if steps.any(|step| step.get("persist_to_workspace").is_some()) {
                self.read(&job["steps"], depth);
            }
        }
        self.plan.is_replaying = was_replaying;
    }

    fn add_script(&mut self, run: &Value) {
        if run["background"] == true || run["when"] == "on_fail" {
            return;
        }
        let script = yaml::text(run.get("command").unwrap_or(run));
        if script.contains("circleci tests") {
            return self.plan.leave_out(WhyNot::Expression("circleci tests".to_owned()));
        }
        let mut env = environment(run);
        let mut known = self.plan.env.clone();
        known.extend(env.clone());
        add_secrets(&mut known, &script);
        env.extend(known.into_iter().filter(|(name, _)| !self.plan.env.contains_key(name)));

        let folder = match run["working_directory"].as_str() {
            Some(folder) if is_absolute(folder) => folder.to_owned(),
            Some(folder) => format!("{}/{folder}", self.job_folder),
            None => self.job_folder.clone(),
        };
        self.plan.add(Step {
            title: yaml::text(&run["name"]),
            script: self.with_local_paths(&script),
            interpreter: Interpreter::Shell("bash -eo pipefail {0}".to_owned()),
            directory: Some(self.with_local_paths(&folder)),
            env,
            ..Step::default()
        });
    }

    fn with_local_paths(&self, text: &str) -> String {
        let root = placeholder::variable(ROOT);
        if text == self.checkout_folder {
            return root;
        }
        let folder = self.checkout_folder.trim_end_matches('/');
        if !is_absolute(folder) {
            return text.to_owned();
        }
        // Only a whole path is replaced, so that `/app` leaves `src/app` and `/apple` alone.
        let is_in_a_path = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        let mut result = String::new();
        let mut done = 0;
        for (start, _) in text.match_indices(folder) {
            let end = start + folder.len();
            if !text[..start].ends_with(is_in_a_path) && !text[end..].starts_with(is_in_a_path) {
                result.extend([&text[done..start], &root]);
                done = end;
            }
        }
        result + &text[done..]
    }

    fn add_step_of_orb(&mut self, name: &str, arguments: &Value) {
        let script = match (name, arguments["pkg-manager"].as_str()) {
            ("node/install-packages", None | Some("npm")) => "npm ci",
            ("node/install-packages", Some("pnpm")) => "pnpm install --frozen-lockfile",
            ("node/install-packages", Some("yarn")) => "yarn install --frozen-lockfile",
            ("node/install-packages", Some("yarn-berry")) => "yarn install --immutable",
            ("ruby/install-deps", _) => "bundle check || bundle install",
            ("ruby/rubocop-check", _) => "bundle exec rubocop",
            ("ruby/rspec-test", _) => "bundle exec rspec",
            ("go/test", _) => "go test ./...",
            _ if mentions(name, IGNORED_IN_ORBS) => return,
            _ => return self.plan.leave_out(WhyNot::Action(name.to_owned())),
        };
        let folder = &arguments["app-dir"];
        self.add_script(&serde_json::json!({"command": script, "working_directory": folder}));
    }
}

fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '~'])
}

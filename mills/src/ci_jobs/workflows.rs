//! Reads the workflows of GitHub, Gitea and Forgejo.

mod actions;
pub mod events;
mod expressions;
pub mod matrix;
mod steps;

use pacts::{
    ci_jobs::{CiJob, LocalCommand, PullFacts, Trigger, WhyNot},
    forge::ForgeKind,
};
use serde_json::Value;

use self::{
    expressions::{Condition, Scope},
    steps::{Inherited, StepReader},
};
use super::{
    files::{Files, normal_path, unreadable},
    placeholder,
    plan::{Plan, needed_secret},
    unread_file, vocabulary, yaml,
};
use crate::specs::{CI_FILE_JOBS, CI_MATRIX_JOBS, CI_NESTING};

const GITHUB: &str = ".github/workflows/";
const GITEA: &str = ".gitea/workflows/";
const FORGEJO: &str = ".forgejo/workflows/";

pub fn jobs(files: &Files, pull: &PullFacts) -> Vec<CiJob> {
    let mut jobs = Vec::new();
    for file in workflow_files(files, pull.forge) {
        let workflow = match files.mapping(file) {
            Ok(workflow) if workflow["jobs"].is_object() && !workflow["on"].is_null() => workflow,
            other => {
                let why =
                    other.err().unwrap_or_else(|| unreadable(file, "it lacks `on` or `jobs`"));
                jobs.push(unread_file(file, why));
                continue;
            }
        };
        let file_name = file.rsplit('/').next().unwrap_or(file);
        let name = workflow.get("name").map_or(file_name.to_owned(), yaml::text);
        let forge = if file.starts_with(GITHUB) { pull.forge } else { ForgeKind::Gitea };
        for trigger in events::triggers(&workflow["on"], pull) {
            let mut run =
                Run { files, pull, forge, file, name: &name, trigger, jobs: Vec::new(), tries: 0 };
            run.read_workflow(&workflow, &Caller::default());
            if run.tries > CI_FILE_JOBS {
                jobs.push(unread_file(
                    file,
                    unreadable(file, format!("it has over {CI_FILE_JOBS} jobs")),
                ));
                break;
            }
            jobs.extend(run.jobs);
        }
    }
    jobs
}

/// Gitea and Forgejo read only the first of their folders that the repository has.
fn workflow_files(files: &Files, forge: ForgeKind) -> Vec<&str> {
    let in_folder = |folder: &&str| {
        let is_workflow = |path: &&str| {
            let name = path.strip_prefix(folder).unwrap_or_default();
            (name.ends_with(".yml") || name.ends_with(".yaml")) && !name.contains('/')
        };
        files.paths().filter(is_workflow).collect::<Vec<_>>()
    };
    let mut folders = [FORGEJO, GITEA, GITHUB].iter().map(in_folder);
    match forge {
        ForgeKind::Github => in_folder(&GITHUB),
        ForgeKind::Gitea => folders.find(|found| !found.is_empty()).unwrap_or_default(),
        ForgeKind::Gitlab => Vec::new(),
        ForgeKind::Local => folders.flatten().collect(),
    }
}

/// The path that a `uses` names, if it is in this repository.
fn local_path(uses: &str) -> Option<String> {
    uses.strip_prefix("./").or(uses.strip_prefix("$/")).map(normal_path)
}

/// The job that calls a reusable workflow.
#[derive(Default)]
struct Caller {
    /// What comes before the names and the ids of the called jobs.
    name: String,
    id: String,
    inputs: Value,
    depth: usize,
}

/// One workflow, started by one event.
struct Run<'a> {
    files: &'a Files,
    pull: &'a PullFacts,
    forge: ForgeKind,
    file: &'a str,
    name: &'a str,
    trigger: Trigger,
    jobs: Vec<CiJob>,
    tries: usize,
}

impl Run<'_> {
    fn read_workflow(&mut self, workflow: &Value, caller: &Caller) {
        let github = events::context(self.trigger, self.pull, self.name);
        let mut scope = Scope { github, inputs: caller.inputs.clone(), ..Scope::default() };
        scope.env = scope.variables(&workflow["env"]);
        for (id, job) in yaml::entries(&workflow["jobs"]) {
            let is_skipped = |job: &Value| scope.condition(&job["if"]) == Condition::Known(false);
            let condition = yaml::text(&job["if"]);
            let runs_anyway = condition.contains("always()") || condition.contains("cancelled()");
            if is_skipped(job)
                || (!runs_anyway && needed_jobs(workflow, job, false).into_iter().any(is_skipped))
            {
                continue;
            }
            let full_id = format!("{}{id}", caller.id);
            let strategy = scope.resolve(&job["strategy"]);
            let Some(combinations) = matrix::combinations(&strategy["matrix"]) else {
                let why = unreadable(self.file, format!("a matrix has over {CI_MATRIX_JOBS} jobs"));
                self.add(&format!("{}{id}", caller.name), &full_id, false, Err(why));
                continue;
            };
            for combination in combinations {
                self.tries += 1;
                if self.tries > CI_FILE_JOBS {
                    return;
                }
                let mut scope = Scope { matrix: combination.values.clone(), ..scope.clone() };
                scope.github["job"] = id.as_str().into();
                let written = job.get("name").map_or(id.clone(), yaml::text);
                let mut name = format!("{}{}", caller.name, scope.interpolate(&written).trim());
                if !written.contains("${{") {
                    name += &combination.suffix(self.forge);
                }
                if job.get("uses").is_some() {
                    self.read_call(job, &scope, &name, &full_id, caller.depth);
                } else {
                    let (tests_merge, local) = self.read_job(workflow, id, job, scope);
                    self.add(&name, &full_id, tests_merge, local);
                }
            }
        }
    }

    fn read_call(&mut self, job: &Value, scope: &Scope, name: &str, id: &str, depth: usize) {
        let uses = yaml::text(&job["uses"]);
        let called = match local_path(&uses) {
            Some(path) if depth >= CI_NESTING => Err(unreadable(&path, "it calls itself")),
            Some(path) => self.files.mapping(&path),
            None => Err(WhyNot::RemoteFile(uses)),
        };
        let called = match called {
            Ok(called) => called,
            Err(why) => {
                let name = format!("{name} / {}", placeholder::unknown(id));
                return self.add(&name, id, self.merges(), Err(why));
            }
        };
        let declared = yaml::entries(&called["on"]["workflow_call"]["inputs"]);
        let defaults =
            declared.map(|(name, input)| (name.clone(), scope.resolve(&input["default"])));
        let given =
            yaml::entries(&job["with"]).map(|(name, value)| (name.clone(), scope.resolve(value)));
        let inputs = defaults.chain(given).collect();
        let caller =
            Caller { name: format!("{name} / "), id: format!("{id}/"), inputs, depth: depth + 1 };
        self.read_workflow(&called, &caller);
    }

    /// Gitea and Forgejo check out the head of a pull request.
    fn merges(&self) -> bool {
        self.trigger == Trigger::PullRequest && self.forge != ForgeKind::Gitea
    }

    /// Gives whether the job tests the merge, and its command.
    fn read_job(
        &self,
        workflow: &Value,
        id: &str,
        job: &Value,
        mut scope: Scope,
    ) -> (bool, Result<LocalCommand, WhyNot>) {
        if let Some(label) = other_system(&scope.resolve(&job["runs-on"])) {
            return (self.merges(), Err(WhyNot::OtherSystem(label)));
        }
        let mut job_env = scope.variables(&job["container"]["env"]);
        job_env.extend(scope.variables(&job["env"]));
        scope.env.extend(job_env.clone());
        let mut env = events::variables(&scope.github);
        env.extend(scope.env.clone());

        let mut plan = Plan::new(self.pull, self.file, env);
        let title = job.get("name").map_or(id.to_owned(), yaml::text);
        plan.is_deployment =
            job.get("environment").is_some() || vocabulary::names_a_deployment(&title);
        let service = yaml::entries(&job["services"])
            .find(|(_, service)| !scope.text(service.get("image").unwrap_or(service)).is_empty());
        let service = service.map(|(name, _)| WhyNot::Service(name.clone()));
        if let Some(why) = service.or_else(|| needed_secret(&job_env)) {
            plan.keep_only_static_checks(why);
        }

        let default = |key| {
            let value = job["defaults"]["run"].get(key).or(workflow["defaults"]["run"].get(key));
            value.map(|value| scope.text(value))
        };
        let inherited = Inherited::from_defaults(default("shell"), default("working-directory"));
        let mut reader = StepReader::new(plan, self.files, needed_jobs(workflow, job, true));
        reader.read(&job["steps"], &mut scope, &inherited);

        let checks_out_head = reader.checks_out_head;
        let mut local = reader.plan.finish();
        // This event checks out the base unless it is told otherwise.
        if self.trigger == Trigger::PullRequestTarget && !reader.names_a_ref && local.is_ok() {
            local = Err(WhyNot::ChecksNothing);
        }
        let names_the_merge = self.trigger == Trigger::PullRequestTarget && reader.names_a_ref;
        ((self.merges() || names_the_merge) && !checks_out_head, local)
    }

    fn add(
        &mut self,
        name: &str,
        id: &str,
        tests_merge: bool,
        local: Result<LocalCommand, WhyNot>,
    ) {
        self.jobs.push(CiJob {
            name: placeholder::readable(name),
            name_fragments: if placeholder::is_settled(name) {
                Vec::new()
            } else {
                placeholder::fragments(name)
            },
            id: id.to_owned(),
            file: self.file.to_owned(),
            workflow: self.name.to_owned(),
            trigger: self.trigger,
            tests_merge,
            local,
        });
    }
}

/// The jobs that `job` needs, and if asked for, those that they need in turn.
fn needed_jobs<'a>(workflow: &'a Value, job: &'a Value, is_deep: bool) -> Vec<&'a Value> {
    let mut ids: Vec<String> = yaml::list(&job["needs"]).iter().map(yaml::text).collect();
    let mut next = 0;
    while is_deep && next < ids.len() {
        for further in yaml::list(&workflow["jobs"][&ids[next]]["needs"]).iter().map(yaml::text) {
            if !ids.contains(&further) {
                ids.push(further);
            }
        }
        next += 1;
    }
    ids.iter().map(|id| &workflow["jobs"][id]).collect()
}

/// The label of a runner whose system this machine cannot stand in for.
pub fn other_system(runs_on: &Value) -> Option<String> {
    let labels = yaml::list(runs_on.get("labels").unwrap_or(runs_on)).iter().map(yaml::text);
    labels.into_iter().find(|label| {
        let label = label.to_ascii_lowercase();
        let is_mac = label.contains("macos") || vocabulary::mentions(&label, "darwin mac osx");
        label.contains("windows")
            || vocabulary::mentions(&label, "win win32 win64")
            || (is_mac && !cfg!(target_os = "macos"))
    })
}

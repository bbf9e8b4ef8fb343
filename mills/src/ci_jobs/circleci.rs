//! Reads CircleCI's workflows.

mod parameters;
mod steps;

use pacts::ci_jobs::{CiJob, LocalCommand, PullFacts, Trigger, WhyNot};
use regex::Regex;
use serde_json::{Map, Value, json};

use self::{
    parameters::{Parameters, holds},
    steps::StepReader,
};
use super::{
    files::{Files, unreadable},
    placeholder,
    plan::Plan,
    script::{HEAD, HEAD_BRANCH, ROOT},
    step::Env,
    unread_file, vocabulary,
    workflows::{matrix, other_system},
    yaml,
};
use crate::specs::{CI_FILE_JOBS, CI_MATRIX_JOBS};

const FILE: &str = ".circleci/config.yml";

/// What comes before a job's name in the status that CircleCI gives a commit.
const STATUS_PREFIX: &str = "ci/circleci: ";

pub fn jobs(files: &Files, pull: &PullFacts) -> Vec<CiJob> {
    if !files.has(FILE) {
        return Vec::new();
    }
    let jobs = files.mapping(FILE).and_then(|root| {
        let parameters = Parameters::new(&root["parameters"], pull);
        Config { root, parameters, pull }.jobs()
    });
    jobs.unwrap_or_else(|why| vec![unread_file(FILE, why)])
}

struct Config<'a> {
    root: Value,
    parameters: Parameters,
    pull: &'a PullFacts,
}

/// One use of a job in a workflow.
struct JobCall {
    id: String,
    name: String,
    arguments: Value,
}

impl Config<'_> {
    fn jobs(&self) -> Result<Vec<CiJob>, WhyNot> {
        let without_workflows = json!({"workflow": {"jobs": ["build"]}});
        let mut jobs = Vec::new();
        for (_, workflow) in yaml::entries(self.root.get("workflows").unwrap_or(&without_workflows))
        {
            if !self.is_started(workflow) {
                continue;
            }
            let calls = self.calls_in(workflow)?;
            if jobs.len() + calls.len() > CI_FILE_JOBS {
                return Err(too_many_jobs());
            }
            jobs.extend(calls.iter().map(|call| CiJob {
                name: format!("{STATUS_PREFIX}{}", placeholder::readable(&call.name)),
                name_fragments: Vec::new(),
                id: call.id.clone(),
                file: FILE.to_owned(),
                workflow: String::new(),
                trigger: Trigger::Push,
                tests_merge: false,
                local: self.command(call, &calls),
            }));
        }
        Ok(jobs)
    }

    /// A workflow with `triggers` runs only on a schedule.
    fn is_started(&self, workflow: &Value) -> bool {
        let condition = |key| holds(&self.parameters.fill(workflow.get(key)?, "", &Value::Null));
        workflow.get("triggers").is_none()
            && condition("when") != Some(false)
            && condition("unless") != Some(true)
    }

    fn calls_in(&self, workflow: &Value) -> Result<Vec<JobCall>, WhyNot> {
        let mut calls = Vec::new();
        for (id, arguments) in yaml::list(&workflow["jobs"]).iter().filter_map(name_and_arguments) {
            let branches = &arguments["filters"]["branches"];
            if arguments["type"] == "approval" || !admits(branches, self.pull.head.as_str()) {
                continue;
            }
            for values in combinations(&arguments["matrix"])? {
                calls.push(self.call(id, arguments, values));
            }
            if calls.len() > CI_FILE_JOBS {
                return Err(too_many_jobs());
            }
        }
        Ok(calls)
    }

    fn call(&self, id: &str, written: &Value, mut values: Map<String, Value>) -> JobCall {
        values.sort_keys();
        let suffix: String = values.values().map(|it| format!("-{}", yaml::text(it))).collect();
        let filled = self.parameters.fill(written, "matrix", &values.clone().into());
        let name = filled.get("name").map_or(format!("{id}{suffix}"), yaml::text);
        values.extend(yaml::entries(&filled).map(|(key, value)| (key.clone(), value.clone())));
        JobCall { id: id.to_owned(), name, arguments: values.into() }
    }

    fn definition(&self, call: &JobCall) -> Result<Value, WhyNot> {
        match self.root["jobs"].get(&call.id) {
            Some(job) => Ok(self.parameters.apply(job, &call.arguments)),
            None if call.id.contains('/') => Err(WhyNot::RemoteFile(call.id.clone())),
            None => Err(unreadable(FILE, format!("it has no job `{}`", call.id))),
        }
    }

    /// The executor that a job names. That of an orb is not known.
    fn executor(&self, job: &Value) -> Value {
        let named = &job["executor"];
        self.parameters.apply(&self.root["executors"][executor_name(job)], named)
    }

    fn command(&self, call: &JobCall, calls: &[JobCall]) -> Result<LocalCommand, WhyNot> {
        let job = self.definition(call)?;
        let executor = self.executor(&job);
        let setting = |key| job.get(key).unwrap_or(&executor[key]);
        let system = if setting("macos").is_null() { executor_name(&job) } else { "macOS".into() };
        if let Some(label) = other_system(&json!([system, setting("machine")["image"]])) {
            return Err(WhyNot::OtherSystem(label));
        }

        let containers = setting("docker");
        let mut env = self.predefined_variables();
        for variables in [&containers[0], &executor, &job] {
            env.extend(environment(variables));
        }
        let mut plan = Plan::new(self.pull, FILE, env);
        plan.is_deployment = vocabulary::names_a_deployment(&call.name);
        if yaml::text(&containers[0]["image"]).contains("python") {
            plan.python = Some(String::new());
        }
        if let Some(service) = containers.get(1) {
            plan.keep_only_static_checks(WhyNot::Service(yaml::text(&service["image"])));
        }

        let required = yaml::list(&call.arguments["requires"]);
        let required = calls.iter().filter(|other| required.iter().any(|it| *it == other.name));
        let required = required.filter_map(|other| self.definition(other).ok()).collect();
        let steps = [&call.arguments["pre-steps"], &job["steps"], &call.arguments["post-steps"]];
        let mut reader = StepReader::new(plan, self, setting("working_directory"), required);
        for steps in steps {
            reader.read(steps, 0);
        }
        reader.plan.finish()
    }

    fn predefined_variables(&self) -> Env {
        let variables = [
            ("CIRCLE_BRANCH", placeholder::untrusted(self.pull.head.as_str(), HEAD_BRANCH)),
            ("CIRCLE_NODE_INDEX", "0".to_owned()),
            ("CIRCLE_NODE_TOTAL", "1".to_owned()),
            ("CIRCLE_SHA1", placeholder::variable(HEAD)),
            ("CIRCLE_WORKING_DIRECTORY", placeholder::variable(ROOT)),
        ];
        variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }
}

fn too_many_jobs() -> WhyNot {
    unreadable(FILE, format!("it has over {CI_FILE_JOBS} jobs"))
}

fn executor_name(job: &Value) -> String {
    yaml::text(job["executor"].get("name").unwrap_or(&job["executor"]))
}

/// A job of a workflow, or a step, is a bare name or a mapping from its name to its arguments.
fn name_and_arguments(item: &Value) -> Option<(&str, &Value)> {
    match item {
        Value::String(name) => Some((name, &Value::Null)),
        other => yaml::entries(other).next().map(|(name, arguments)| (name.as_str(), arguments)),
    }
}

/// `environment` is a mapping or a list of them.
fn environment(owner: &Value) -> Env {
    let entries = yaml::list(&owner["environment"]).iter().flat_map(yaml::entries);
    entries.map(|(name, value)| (name.clone(), yaml::text(value))).collect()
}

/// A job with no matrix has one combination, which is empty.
fn combinations(matrix: &Value) -> Result<Vec<Map<String, Value>>, WhyNot> {
    let too_large = || unreadable(FILE, format!("a matrix has over {CI_MATRIX_JOBS} jobs"));
    let mut all = matrix::product(yaml::entries(&matrix["parameters"])).ok_or_else(too_large)?;
    let excluded = yaml::list(&matrix["exclude"]);
    all.retain(|values| !excluded.iter().any(|it| it.as_object() == Some(values)));
    if all.len() > CI_MATRIX_JOBS { Err(too_large()) } else { Ok(all) }
}

/// Whether a filter of branches lets a job run. Its entries are names, or patterns between slashes.
fn admits(filter: &Value, branch: &str) -> bool {
    let fits = |entry: &Value| {
        let entry = yaml::text(entry);
        match entry.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
            Some(pattern) => matches_whole(pattern, branch).unwrap_or(false),
            None => entry == branch,
        }
    };
    let is_wanted = filter["only"].is_null() || yaml::list(&filter["only"]).iter().any(fits);
    is_wanted && !yaml::list(&filter["ignore"]).iter().any(fits)
}

/// `None` for a pattern that we cannot read.
fn matches_whole(pattern: &str, text: &str) -> Option<bool> {
    Regex::new(&format!("^(?:{pattern})$")).ok().map(|pattern| pattern.is_match(text))
}

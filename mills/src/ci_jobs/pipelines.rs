//! Reads GitLab's pipelines.

mod config;
mod rules;
pub mod variables;

use pacts::{
    ci_jobs::{CiJob, LocalCommand, PullFacts, Trigger, WhyNot},
    forge::ForgeKind,
};
use serde_json::{Value, json};

use self::config::{Config, flattened};
use super::{
    files::{Files, unreadable},
    plan::Plan,
    shell,
    step::{Env, Step},
    unread_file,
    vocabulary::{self, is_one_of},
    workflows::{matrix, other_system},
    yaml,
};
use crate::specs::{CI_FILE_JOBS, CI_MATRIX_JOBS};

const FILE: &str = ".gitlab-ci.yml";

/// GitLab allows a child pipeline to have children, but no further.
const GENERATIONS: usize = 3;

const KEYWORDS: &str = "after_script before_script cache default image include services spec stages \
    variables workflow";

pub fn jobs(files: &Files, pull: &PullFacts) -> Vec<CiJob> {
    if !matches!(pull.forge, ForgeKind::Gitlab | ForgeKind::Local) || !files.has(FILE) {
        return Vec::new();
    }
    let config = Config::read(files, &FILE.into());
    let mut jobs: Vec<_> = config.missing.iter().cloned().map(unread_include).collect();
    for trigger in [Trigger::PullRequest, Trigger::Push] {
        let pipeline = Pipeline { files, pull, config: &config, trigger, parents: Vec::new() };
        pipeline.add_jobs(variables::predefined(trigger, pull), &mut jobs);
    }
    if jobs.len() > CI_FILE_JOBS {
        return vec![unread_file(
            FILE,
            unreadable(FILE, format!("it has over {CI_FILE_JOBS} jobs")),
        )];
    }
    jobs
}

fn unread_include(why: WhyNot) -> CiJob {
    let name = match &why {
        WhyNot::RemoteFile(name) | WhyNot::Unreadable { file: name, .. } => name.clone(),
        _ => FILE.to_owned(),
    };
    CiJob { file: FILE.to_owned(), ..unread_file(&name, why) }
}

struct Pipeline<'a> {
    files: &'a Files,
    pull: &'a PullFacts,
    config: &'a Config,
    trigger: Trigger,
    /// The jobs that started this child pipeline, outermost first.
    parents: Vec<String>,
}

impl Pipeline<'_> {
    fn top_level(&self, key: &str) -> Value {
        self.config.expanded(key, FILE).unwrap_or_default()
    }

    fn add_jobs(&self, predefined: Env, jobs: &mut Vec<CiJob>) {
        let mut global = predefined.clone();
        variables::add(&mut global, &self.top_level("variables"));
        let workflow = self.top_level("workflow");
        if let Some(rules) = workflow.get("rules") {
            let Some(rule) = rules::deciding_rule(rules, &Value::Null, &global) else { return };
            variables::add(&mut global, &rule["variables"]);
        }
        // Without rules of some kind, a job is only in the pipeline of the branch.
        let runs_plain_jobs = self.trigger == Trigger::Push || workflow.get("rules").is_some();

        for (id, written) in yaml::entries(&self.config.root) {
            if id.starts_with('.') || is_one_of(id, KEYWORDS) || !written.is_object() {
                continue;
            }
            let job = match self.config.expanded(id, FILE) {
                Ok(job) => job,
                Err(why) => {
                    jobs.push(self.job(id, id, Err(why)));
                    continue;
                }
            };
            let Some(instances) = instances(id, &job["parallel"]) else {
                let why = unreadable(FILE, format!("a matrix has over {CI_MATRIX_JOBS} jobs"));
                jobs.push(self.job(id, id, Err(why)));
                continue;
            };
            for (name, own_variables) in instances {
                if jobs.len() > CI_FILE_JOBS {
                    return;
                }
                let inherits = job["inherit"]["variables"] != false;
                let mut env = if inherits { global.clone() } else { predefined.clone() };
                env.insert("CI_JOB_NAME".to_owned(), name.clone());
                variables::add(&mut env, &own_variables);
                variables::add(&mut env, &job["variables"]);
                variables::add(&mut env, &own_variables);
                if !is_run(&job, &mut env, runs_plain_jobs) {
                    continue;
                }
                match job.get("trigger") {
                    Some(trigger) => self.add_child_jobs(&name, trigger, env, jobs),
                    None => jobs.push(self.job(&name, id, self.command(id, &job, env))),
                }
            }
        }
    }

    fn add_child_jobs(&self, name: &str, trigger: &Value, mut env: Env, jobs: &mut Vec<CiJob>) {
        let Some(includes) = trigger.get("include") else {
            let project = yaml::text(trigger.get("project").unwrap_or(trigger));
            return jobs.push(self.job(name, name, Err(WhyNot::OtherRepository(project))));
        };
        let config = Config::read(self.files, includes);
        jobs.extend(config.missing.first().map(|why| self.job(name, name, Err(why.clone()))));
        let parents = [&self.parents[..], &[name.to_owned()]].concat();
        if parents.len() < GENERATIONS {
            env.insert("CI_PIPELINE_SOURCE".to_owned(), "parent_pipeline".to_owned());
            Pipeline { config: &config, parents, ..*self }.add_jobs(env, jobs);
        }
    }

    fn job(&self, name: &str, id: &str, local: Result<LocalCommand, WhyNot>) -> CiJob {
        CiJob {
            name: name.to_owned(),
            name_fragments: Vec::new(),
            id: id.to_owned(),
            file: FILE.to_owned(),
            workflow: self.parents.join(" > "),
            trigger: self.trigger,
            // Merged results are a setting of the project, which its files do not show.
            tests_merge: false,
            local,
        }
    }

    /// A job's own value of a key that `default` can give.
    fn setting(&self, job: &Value, key: &str) -> Value {
        if let Some(own) = job.get(key) {
            return own.clone();
        }
        let inherited = &job["inherit"]["default"];
        if *inherited == false
            || inherited.as_array().is_some_and(|keys| !keys.contains(&key.into()))
        {
            return Value::Null;
        }
        self.top_level("default").get(key).cloned().unwrap_or_else(|| self.top_level(key))
    }

    /// `after_script` is left out, since its failure does not fail the job.
    fn script(&self, job: &Value) -> Vec<String> {
        let parts = json!([self.setting(job, "before_script"), job["script"]]);
        let mut lines: Vec<String> = flattened(&parts).into_iter().map(yaml::text).collect();
        // A loop or an `if` may be spread over several items.
        let is_broken = |line: &String| shell::parse(line).is_none();
        if let (Some(first), Some(last)) =
            (lines.iter().position(is_broken), lines.iter().rposition(is_broken))
        {
            let joined = lines[first..=last].join("\n");
            lines.splice(first..=last, [joined]);
        }
        lines
    }

    fn command(&self, id: &str, job: &Value, mut env: Env) -> Result<LocalCommand, WhyNot> {
        if let Some(tag) = other_system(&self.setting(job, "tags")) {
            return Err(WhyNot::OtherSystem(tag));
        }
        if job["script"].is_null() {
            return Err(self.config.missing.first().cloned().unwrap_or(WhyNot::ChecksNothing));
        }
        let script = self.script(job);
        if script.iter().any(|line| line.to_ascii_lowercase().contains("$env:")) {
            return Err(WhyNot::OtherSystem("Windows".to_owned()));
        }
        variables::add_secrets(&mut env, &script.join("\n"));
        let mut plan = Plan::new(self.pull, FILE, env);
        plan.has_one_shell = true;
        plan.earlier.checked_out = true;
        plan.is_deployment = id == "pages"
            || ["environment", "pages", "release"].iter().any(|key| job.get(key).is_some())
            || vocabulary::names_a_deployment(id)
            || vocabulary::publishes(&yaml::text(&job["stage"]));
        if image_name(&self.setting(job, "image")).contains("python") {
            plan.python = Some(String::new());
        }
        let services = self.setting(job, "services");
        let service =
            flattened(&services).first().map(|service| WhyNot::Service(image_name(service)));
        let mut secrets = yaml::entries(&job["secrets"]).chain(yaml::entries(&job["id_tokens"]));
        if let Some(why) = service.or(secrets.next().map(|(name, _)| WhyNot::Secret(name.clone())))
        {
            plan.keep_only_static_checks(why);
        }

        plan.is_replaying = true;
        for maker in self.artifact_makers(job) {
            plan.add(Step {
                script: format!("(\n{}\n)", self.script(&maker).join("\n")),
                ..Step::default()
            });
        }
        plan.is_replaying = false;
        for line in script {
            plan.add(Step { script: line, ..Step::default() });
        }
        plan.finish()
    }

    /// The jobs whose files this one asks for.
    fn artifact_makers(&self, job: &Value) -> Vec<Value> {
        let named = flattened(job.get("dependencies").unwrap_or(&job["needs"]));
        let wanted = named.into_iter().filter(|need| need["artifacts"] != false);
        let makers =
            wanted.map(|need| self.top_level(&yaml::text(need.get("job").unwrap_or(need))));
        makers
            .filter(|maker| !maker["artifacts"]["paths"].is_null() && maker["parallel"].is_null())
            .collect()
    }
}

/// Adds the variables of the rule that lets the job run.
fn is_run(job: &Value, env: &mut Env, runs_plain_jobs: bool) -> bool {
    if job["rules"].is_null() {
        let names_refs = job["only"].is_array() || job["only"].get("refs").is_some();
        return (runs_plain_jobs || names_refs)
            && rules::starts_by_itself(&job["when"])
            && rules::is_selected(job, env);
    }
    let Some(rule) = rules::deciding_rule(&job["rules"], &job["when"], env) else { return false };
    variables::add(env, &rule["variables"]);
    true
}

fn image_name(image: &Value) -> String {
    yaml::text(image.get("name").unwrap_or(image))
}

/// The name and the variables of each job that `parallel` makes. `None` if there are too many.
fn instances(id: &str, parallel: &Value) -> Option<Vec<(String, Value)>> {
    if let Some(total) = parallel.as_u64() {
        let instance = |index| {
            (
                format!("{id} {index}/{total}"),
                json!({ "CI_NODE_INDEX": index, "CI_NODE_TOTAL": total }),
            )
        };
        return (total <= CI_MATRIX_JOBS as u64).then(|| (1..=total).map(instance).collect());
    }
    let Some(groups) = parallel.get("matrix") else {
        return Some(vec![(id.to_owned(), Value::Null)]);
    };
    let mut instances = Vec::new();
    for group in flattened(groups) {
        for values in matrix::product(yaml::entries(group))? {
            let shown: Vec<_> = values.values().map(yaml::text).collect();
            instances.push((format!("{id}: [{}]", shown.join(", ")), values.into()));
        }
        if instances.len() > CI_MATRIX_JOBS {
            return None;
        }
    }
    Some(instances)
}

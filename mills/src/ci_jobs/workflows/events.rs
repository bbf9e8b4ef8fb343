//! Which events of a pull request start a workflow, and what the workflow is told about them.

use pacts::ci_jobs::{PullFacts, Trigger};
use serde_json::{Value, json};

use crate::ci_jobs::{
    files::fits,
    placeholder::{secret, unknown, untrusted, variable},
    script::{BASE_BRANCH, HEAD, HEAD_BRANCH},
    step::Env,
    yaml,
};

pub fn name(trigger: Trigger) -> &'static str {
    match trigger {
        Trigger::PullRequest => "pull_request",
        Trigger::PullRequestTarget => "pull_request_target",
        Trigger::Push => "push",
    }
}

/// Filters on paths and on the base are not applied: they say which pull requests run a job, and a
/// job is only looked up once it has run.
pub fn triggers(on: &Value, pull: &PullFacts) -> Vec<Trigger> {
    let starts = |trigger: &Trigger| {
        let Some(filters) = on.get(name(*trigger)) else {
            return yaml::list(on).iter().any(|event| event == name(*trigger));
        };
        match trigger {
            Trigger::Push => runs_for_branch(filters, pull.head.as_str()),
            _ => yaml::list(&filters["types"]) != [json!("closed")],
        }
    };
    [Trigger::PullRequest, Trigger::PullRequestTarget, Trigger::Push]
        .into_iter()
        .filter(starts)
        .collect()
}

fn runs_for_branch(filters: &Value, branch: &str) -> bool {
    if let Some(patterns) = filters.get("branches") {
        return is_selected(patterns, branch);
    }
    if let Some(patterns) = filters.get("branches-ignore") {
        return !is_selected(patterns, branch);
    }
    filters.get("tags").is_none() && filters.get("tags-ignore").is_none()
}

/// The last pattern that fits decides.
fn is_selected(patterns: &Value, branch: &str) -> bool {
    let mut is_selected = false;
    for pattern in yaml::list(patterns).iter().map(yaml::text) {
        match pattern.strip_prefix('!') {
            Some(negated) => is_selected &= !fits(negated, branch),
            None => is_selected |= fits(&pattern, branch),
        }
    }
    is_selected
}

/// The `github` context. What it lacks is unknown.
pub fn context(trigger: Trigger, pull: &PullFacts, workflow: &str) -> Value {
    let head = untrusted(pull.head.as_str(), HEAD_BRANCH);
    let base = untrusted(pull.base.as_str(), BASE_BRANCH);
    let number = pull.number.0;
    let commit = variable(HEAD);
    let is_push = trigger == Trigger::Push;
    let (git_ref, ref_name) = match trigger {
        Trigger::PullRequest => (format!("refs/pull/{number}/merge"), format!("{number}/merge")),
        Trigger::PullRequestTarget => (format!("refs/heads/{base}"), base.clone()),
        Trigger::Push => (format!("refs/heads/{head}"), head.clone()),
    };
    let pull_request = json!({
        "number": number,
        "draft": false,
        "merged": false,
        "state": "open",
        "user": { "login": "", "type": "User" },
        "head": { "ref": head, "sha": commit },
        "base": { "ref": base, "sha": pull.base_commit },
    });
    json!({
        "event_name": name(trigger),
        "workflow": workflow,
        "ref": git_ref,
        "ref_name": ref_name,
        "ref_type": "branch",
        "head_ref": if is_push { "" } else { &head },
        "base_ref": if is_push { "" } else { &base },
        "sha": commit,
        "workspace": variable("GITHUB_WORKSPACE"),
        "token": secret("GITHUB_TOKEN"),
        // Workflows ask for the actor to single out bots.
        "actor": "",
        "run_id": "1",
        "run_number": "1",
        "run_attempt": "1",
        "event": {
            "action": if is_push { "" } else { "synchronize" },
            "number": if is_push { Value::Null } else { number.into() },
            "pull_request": if is_push { Value::Null } else { pull_request },
            "head_commit": if is_push { unknown("github.event.head_commit").into() } else { Value::Null },
            "repository": { "default_branch": base },
            "inputs": null,
            "merge_group": null,
            "release": null,
            "schedule": null,
            "workflow_run": null,
        },
    })
}

/// The variables that a runner sets for every step.
pub fn variables(context: &Value) -> Env {
    let keys =
        ["base_ref", "event_name", "head_ref", "ref", "ref_name", "ref_type", "run_id", "sha"];
    let named =
        keys.map(|key| (format!("GITHUB_{}", key.to_uppercase()), yaml::text(&context[key])));
    let mut variables = Env::from(named);
    variables.insert("GITHUB_ACTIONS".to_owned(), "true".to_owned());
    let system = if cfg!(target_os = "macos") { "macOS" } else { "Linux" };
    variables.insert("RUNNER_OS".to_owned(), system.to_owned());
    variables
}

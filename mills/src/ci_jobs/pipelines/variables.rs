//! The variables of a GitLab job.

use std::sync::LazyLock;

use pacts::{
    ci_jobs::{PullFacts, Trigger},
    process::is_withheld,
};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::{
    ci_jobs::{
        placeholder::{secret, unknown, untrusted, variable},
        script::{BASE_BRANCH, HEAD, HEAD_BRANCH, ROOT},
        step::Env,
        yaml,
    },
    specs::CI_VARIABLE_BYTES,
};

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\$|\$\{([A-Za-z_][A-Za-z0-9_]*)\}|\$([A-Za-z_][A-Za-z0-9_]*)")
        .expect("the pattern is valid")
});

const ONLY_CI_KNOWS: &str = "CI_API_V4_URL CI_COMMIT_MESSAGE CI_COMMIT_TITLE CI_PROJECT_ID \
    CI_PROJECT_NAMESPACE CI_PROJECT_PATH CI_PROJECT_ROOT_NAMESPACE CI_PROJECT_URL CI_REGISTRY \
    CI_REGISTRY_IMAGE CI_SERVER_HOST CI_SERVER_URL CI_OPEN_MERGE_REQUESTS CI_COMMIT_REF_PROTECTED";

const ONLY_MERGE_REQUESTS_KNOW: &str = "CI_MERGE_REQUEST_EVENT_TYPE CI_MERGE_REQUEST_LABELS \
    CI_MERGE_REQUEST_PROJECT_PATH CI_MERGE_REQUEST_SOURCE_PROJECT_PATH CI_MERGE_REQUEST_TITLE";

/// What GitLab sets in the pipeline of a merge request, or in that of its branch.
pub fn predefined(trigger: Trigger, pull: &PullFacts) -> Env {
    let head = untrusted(pull.head.as_str(), HEAD_BRANCH);
    let base = untrusted(pull.base.as_str(), BASE_BRANCH);
    let slug =
        pull.head.as_str().to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let mut known = vec![
        ("GITLAB_CI", "true".to_owned()),
        ("CI_PROJECT_DIR", variable(ROOT)),
        ("CI_COMMIT_SHA", variable(HEAD)),
        ("CI_COMMIT_SHORT_SHA", variable(HEAD)),
        ("CI_COMMIT_REF_NAME", head.clone()),
        ("CI_COMMIT_REF_SLUG", slug.trim_matches('-').to_owned()),
        ("CI_DEFAULT_BRANCH", base.clone()),
        ("CI_JOB_ID", "1".to_owned()),
        ("CI_PIPELINE_ID", "1".to_owned()),
    ];
    let mut unknowns: Vec<_> = ONLY_CI_KNOWS.split_whitespace().collect();
    if trigger == Trigger::Push {
        known.extend([("CI_PIPELINE_SOURCE", "push".to_owned()), ("CI_COMMIT_BRANCH", head)]);
    } else {
        unknowns.extend(ONLY_MERGE_REQUESTS_KNOW.split_whitespace());
        known.extend([
            ("CI_PIPELINE_SOURCE", "merge_request_event".to_owned()),
            ("CI_MERGE_REQUEST_ID", pull.number.0.to_string()),
            ("CI_MERGE_REQUEST_IID", pull.number.0.to_string()),
            ("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", head),
            ("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", base),
            ("CI_MERGE_REQUEST_DIFF_BASE_SHA", pull.base_commit.to_string()),
        ]);
    }
    known.extend(unknowns.into_iter().map(|name| (name, unknown(&format!("${name}")))));
    known.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// Adds the entries of a `variables` key, each of which may refer to others.
pub fn add(env: &mut Env, variables: &Value) {
    let written = |entry: &Value| yaml::text(entry.get("value").unwrap_or(entry));
    for (name, entry) in yaml::entries(variables) {
        let expand = |found: &Captures<'_>| {
            let Some(other) = referred_name(found) else { return "$".to_owned() };
            let later = if other == name { None } else { variables.get(other).map(written) };
            env.get(other).cloned().or(later).unwrap_or_else(|| from_outside(other))
        };
        let mut value = written(entry);
        if entry["expand"] != false {
            value = REFERENCE.replace_all(&value, expand).into_owned();
        }
        if value.len() > CI_VARIABLE_BYTES {
            value = unknown(&format!("${name}"));
        }
        env.insert(name.clone(), value);
    }
}

fn referred_name<'a>(found: &Captures<'a>) -> Option<&'a str> {
    found.get(1).or(found.get(2)).map(|name| name.as_str())
}

/// A variable that the file does not define comes from the project's settings or from the machine.
fn from_outside(name: &str) -> String {
    if is_withheld(name, "") { secret(name) } else { variable(name) }
}

/// Marks as secrets the variables that `script` reads, that nothing defines, and that are named so.
pub fn add_secrets(env: &mut Env, script: &str) {
    for found in REFERENCE.captures_iter(script) {
        if let Some(name) = referred_name(&found)
            && is_withheld(name, "")
            && !script.contains(&format!("{name}="))
        {
            env.entry(name.to_owned()).or_insert_with(|| secret(name));
        }
    }
}

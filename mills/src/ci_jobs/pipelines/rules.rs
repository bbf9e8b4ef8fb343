//! Decides by `rules`, `only` and `except` whether GitLab runs a job.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::config::flattened;
use crate::{
    ci_jobs::{placeholder, step::Env, yaml},
    specs::CI_YAML_DEPTH,
};

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let token = r#"\$\{?\w+\}?|"[^"]*"|'[^']*'|/(?:\\.|[^/\\])*/[a-z]*|==|!=|=~|!~|&&|\|\||\w+|\S"#;
    Regex::new(token).expect("the pattern is valid")
});

/// The rule under which a job or a pipeline runs by itself. `None` if it does not.
///
/// A rule that asks what has changed, or what only CI knows, may or may not apply. It is taken if
/// it lets the job run, since a job is only looked up once it has run.
pub fn deciding_rule<'a>(rules: &'a Value, when: &Value, env: &Env) -> Option<&'a Value> {
    for rule in flattened(rules) {
        let applies = rule.get("if").map_or(Some(true), |text| holds(&yaml::text(text), env));
        let is_sure =
            applies.is_some() && rule.get("changes").is_none() && rule.get("exists").is_none();
        if applies == Some(false) {
            continue;
        }
        if starts_by_itself(rule.get("when").unwrap_or(when)) {
            return Some(rule);
        }
        if is_sure {
            return None;
        }
    }
    None
}

pub fn starts_by_itself(when: &Value) -> bool {
    !matches!(when.as_str(), Some("manual" | "never" | "on_failure"))
}

/// Whether `only` and `except` let a job run in the pipeline that `env` describes.
pub fn is_selected(job: &Value, env: &Env) -> bool {
    let is_merge_request = env.contains_key("CI_MERGE_REQUEST_IID");
    let branch = env.get("CI_COMMIT_REF_NAME").map_or("", String::as_str);
    let names_it = |name: &Value| match yaml::text(name).split('@').next().unwrap_or_default() {
        "merge_requests" => is_merge_request,
        "branches" | "pushes" => !is_merge_request,
        pattern if pattern.starts_with('/') => matches(branch, pattern) == Some(true),
        name => name == branch && !is_merge_request,
    };
    let by_refs = |filter: &Value| {
        let refs = if filter.is_object() { filter.get("refs")? } else { filter };
        (!refs.is_null()).then(|| flattened(refs).into_iter().any(names_it))
    };
    let by_variables = |filter: &Value, if_unknown: bool| {
        let conditions = flattened(filter.get("variables")?);
        Some(conditions.iter().any(|it| holds(&yaml::text(it), env).unwrap_or(if_unknown)))
    };
    by_refs(&job["only"]).unwrap_or(true)
        && by_variables(&job["only"], true).unwrap_or(true)
        && !by_refs(&job["except"]).unwrap_or(false)
        && !by_variables(&job["except"], false).unwrap_or(false)
}

/// `None` if only CI can tell.
fn holds(condition: &str, env: &Env) -> Option<bool> {
    let tokens: Vec<&str> = TOKEN.find_iter(condition).map(|token| token.as_str()).collect();
    if tokens.iter().filter(|token| matches!(**token, "(" | "!")).count() > CI_YAML_DEPTH {
        return None;
    }
    Condition { tokens: &tokens, env }.any()
}

struct Condition<'a> {
    tokens: &'a [&'a str],
    env: &'a Env,
}

impl<'a> Condition<'a> {
    fn take(&mut self, wanted: &[&str]) -> Option<&'a str> {
        let (first, rest) = self.tokens.split_first()?;
        if !wanted.is_empty() && !wanted.contains(first) {
            return None;
        }
        self.tokens = rest;
        Some(first)
    }

    fn any(&mut self) -> Option<bool> {
        let mut parts = vec![self.all()];
        while self.take(&["||"]).is_some() {
            parts.push(self.all());
        }
        combine(&parts, true)
    }

    fn all(&mut self) -> Option<bool> {
        let mut parts = vec![self.comparison()];
        while self.take(&["&&"]).is_some() {
            parts.push(self.comparison());
        }
        combine(&parts, false)
    }

    fn comparison(&mut self) -> Option<bool> {
        if self.take(&["!"]).is_some() {
            return self.comparison().map(|holds| !holds);
        }
        if self.take(&["("]).is_some() {
            let inner = self.any();
            self.take(&[")"]);
            return inner;
        }
        let left = self.operand();
        let operator = self.take(&["==", "!=", "=~", "!~"]);
        let right = operator.and_then(|_| self.operand());
        if [&left, &right].into_iter().flatten().any(|text| !placeholder::is_settled(text)) {
            return None;
        }
        match operator {
            None => Some(left.is_some_and(|text| !text.is_empty())),
            Some("==") => Some(left == right),
            Some("!=") => Some(left != right),
            Some(operator) => {
                Some(matches(&left.unwrap_or_default(), &right?)? == (operator == "=~"))
            }
        }
    }

    /// `None` is null.
    fn operand(&mut self) -> Option<String> {
        let token = self.take(&[])?;
        match token.strip_prefix('$') {
            Some(name) => self.env.get(name.trim_matches(['{', '}'])).cloned(),
            None if token == "null" => None,
            None if token.starts_with('/') => Some(token.to_owned()),
            None => Some(token.trim_matches(['"', '\'']).to_owned()),
        }
    }
}

/// One part that is `decisive` settles the whole.
fn combine(parts: &[Option<bool>], decisive: bool) -> Option<bool> {
    if parts.contains(&Some(decisive)) {
        return Some(decisive);
    }
    (!parts.contains(&None)).then_some(!decisive)
}

/// `pattern` is written as `/expression/flags`.
fn matches(text: &str, pattern: &str) -> Option<bool> {
    let (expression, flags) = pattern.strip_prefix('/')?.rsplit_once('/')?;
    let case = if flags.contains('i') { "(?i)" } else { "" };
    Some(Regex::new(&format!("{case}{expression}")).ok()?.is_match(text))
}

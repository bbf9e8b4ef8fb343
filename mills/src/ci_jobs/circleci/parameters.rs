//! Fills in CircleCI's `<< … >>` references, and decides its conditions.

use std::{cell::Cell, sync::LazyLock};

use pacts::ci_jobs::PullFacts;
use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use super::matches_whole;
use crate::{
    ci_jobs::{
        placeholder,
        script::{HEAD, HEAD_BRANCH},
        yaml,
    },
    specs::CI_FILE_BYTES,
};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// A reference, or the `\<<` that stands for a plain `<<`.
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\\<<|<< *((?:parameters|pipeline|matrix)\.[\w.-]+) *>>"));

/// Text that is kept only if a value is true (`#`) or false (`^`).
static SECTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)<<([#^]) *([\w.-]+) *>>(.*?)<</ *[\w.-]+ *>>"));

pub struct Parameters {
    pipeline: Value,
    /// Commands that pass a value on several times could otherwise fill the memory.
    bytes_left: Cell<usize>,
}

impl Parameters {
    pub fn new(declared: &Value, pull: &PullFacts) -> Self {
        let pipeline = json!({
            "parameters": with_defaults(declared, &Value::Null),
            "git": {
                "branch": placeholder::untrusted(pull.head.as_str(), HEAD_BRANCH),
                "revision": placeholder::variable(HEAD),
                "tag": "",
            },
        });
        Self { pipeline, bytes_left: Cell::new(CI_FILE_BYTES) }
    }

    /// A job, a command or an executor, as it is with these arguments.
    pub fn apply(&self, definition: &Value, arguments: &Value) -> Value {
        self.fill(definition, "parameters", &with_defaults(&definition["parameters"], arguments))
    }

    /// `value` with its references filled in. Those that start with `scope` are read from `values`.
    pub fn fill(&self, value: &Value, scope: &str, values: &Value) -> Value {
        let fill = |inner| self.fill(inner, scope, values);
        match value {
            Value::Array(items) => items.iter().map(fill).collect(),
            Value::Object(entries) => {
                entries.iter().map(|(key, inner)| (key.clone(), fill(inner))).collect()
            }
            Value::String(text) => fill_text(text, |path| self.value_of(path, scope, values)),
            other => other.clone(),
        }
    }

    fn value_of(&self, path: &str, scope: &str, values: &Value) -> Value {
        let found = match path.split_once('.') {
            Some(("pipeline", rest)) => rest.split('.').fold(&self.pipeline, |at, key| &at[key]),
            Some((start, name)) if start == scope => &values[name],
            _ => &Value::Null,
        };
        if found.is_null() || self.bytes_left.get() == 0 {
            return placeholder::unknown(path).into();
        }
        self.bytes_left.set(self.bytes_left.get().saturating_sub(found.to_string().len()));
        found.clone()
    }
}

fn with_defaults(declared: &Value, arguments: &Value) -> Value {
    let mut values = Map::new();
    for (name, parameter) in yaml::entries(declared) {
        values.insert(name.clone(), arguments.get(name).unwrap_or(&parameter["default"]).clone());
    }
    values.into()
}

/// A text that is one reference becomes that value, which may be a boolean or a list of steps.
fn fill_text(text: &str, value_of: impl Fn(&str) -> Value) -> Value {
    if let Some(found) = REFERENCE.captures(text)
        && let Some(path) = found.get(1)
        && found[0] == *text.trim()
    {
        return value_of(path.as_str());
    }
    let text =
        SECTION.replace_all(text, |found: &Captures<'_>| match holds(&value_of(&found[2])) {
            Some(is_true) if is_true == (&found[1] == "#") => found[3].to_owned(),
            Some(_) => String::new(),
            None => placeholder::unknown(&found[2]),
        });
    let text = REFERENCE.replace_all(&text, |found: &Captures<'_>| match found.get(1) {
        Some(path) => yaml::text(&value_of(path.as_str())),
        None => "<<".to_owned(),
    });
    text.into()
}

/// Whether a condition is true. `None` if only CI can tell.
pub fn holds(condition: &Value) -> Option<bool> {
    if !placeholder::is_settled(&condition.to_string()) {
        return None;
    }
    let Some((operator, operand)) = yaml::entries(condition).next() else {
        return Some(!matches!(yaml::text(condition).as_str(), "" | "0" | "false"));
    };
    let operands = yaml::list(operand);
    let results = || operands.iter().map(holds).collect::<Option<Vec<_>>>();
    match operator.as_str() {
        "and" => Some(!results()?.contains(&false)),
        "or" => Some(results()?.contains(&true)),
        "not" => Some(!holds(operand)?),
        "equal" => Some(operands.windows(2).all(|pair| pair[0] == pair[1])),
        "matches" => {
            matches_whole(&yaml::text(&operand["pattern"]), &yaml::text(&operand["value"]))
        }
        _ => None,
    }
}

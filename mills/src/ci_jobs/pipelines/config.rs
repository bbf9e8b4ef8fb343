//! Puts a GitLab configuration together from its includes, `extends` and `!reference`.

use pacts::ci_jobs::WhyNot;
use serde_json::{Value, json};

use crate::{
    ci_jobs::{
        files::{Files, fits, normal_path, unreadable},
        yaml::{self, REFERENCE},
    },
    specs::{CI_FILE_BYTES, CI_INCLUDES, CI_NESTING},
};

pub struct Config {
    pub root: Value,
    /// The includes that could not be read.
    pub missing: Vec<WhyNot>,
    included: usize,
}

impl Config {
    /// `includes` is written as under the key `include`.
    pub fn read(files: &Files, includes: &Value) -> Self {
        let mut config = Self { root: json!({}), missing: Vec::new(), included: 0 };
        config.include_all(files, includes, &mut Vec::new());
        config
    }

    fn include_all(&mut self, files: &Files, includes: &Value, open: &mut Vec<String>) {
        for include in yaml::list(includes) {
            let local = include.as_str().or(include["local"].as_str());
            let Some(pattern) = local.filter(|path| !path.contains("://")).map(normal_path) else {
                let keys = ["template", "component", "remote", "project", "artifact"];
                let name = keys.iter().find_map(|key| include.get(key)).unwrap_or(include);
                self.missing.push(WhyNot::RemoteFile(yaml::text(name)));
                continue;
            };
            let mut paths = vec![pattern.as_str()];
            if pattern.contains('*') {
                paths = files.paths().filter(|path| fits(&pattern, path)).collect();
            }
            for path in paths {
                if !open.iter().any(|it| it == path)
                    && let Err(why) = self.include(files, path, &include["inputs"], open)
                    && !self.missing.contains(&why)
                {
                    self.missing.push(why);
                }
            }
        }
    }

    fn include(
        &mut self,
        files: &Files,
        path: &str,
        inputs: &Value,
        open: &mut Vec<String>,
    ) -> Result<(), WhyNot> {
        self.included += 1;
        if self.included > CI_INCLUDES {
            return Err(unreadable(path, format!("there are over {CI_INCLUDES} includes")));
        }
        let documents =
            yaml::documents(files.text(path)?).map_err(|error| unreadable(path, error))?;
        let content = match &documents[..] {
            [header, content] => with_inputs(content, &header["spec"]["inputs"], inputs),
            [content] if content.is_object() => content.clone(),
            _ => return Err(unreadable(path, "it is not a mapping")),
        };
        open.push(path.to_owned());
        self.include_all(files, &content["include"], open);
        open.pop();
        merge(&mut self.root, content);
        Ok(())
    }

    /// The value of a top-level key, with what it extends and refers to.
    pub fn expanded(&self, key: &str, file: &str) -> Result<Value, WhyNot> {
        let mut expansion = Expansion { config: self, file, bytes: 0 };
        let extended = expansion.extended(key, 0)?;
        expansion.dereferenced(&extended, 0)
    }
}

struct Expansion<'a> {
    config: &'a Config,
    file: &'a str,
    bytes: usize,
}

impl Expansion<'_> {
    fn extended(&mut self, key: &str, depth: usize) -> Result<Value, WhyNot> {
        let Some(own) = self.config.root.get(key) else {
            let undefined = || unreadable(self.file, format!("`{key}` is not defined"));
            return Err(self.config.missing.first().cloned().unwrap_or_else(undefined));
        };
        self.bytes += own.to_string().len();
        if depth > CI_NESTING {
            return Err(unreadable(self.file, format!("`{key}` refers to itself")));
        }
        if self.bytes > CI_FILE_BYTES {
            return Err(unreadable(self.file, yaml::too_large()));
        }
        let mut extended = Value::Null;
        for parent in yaml::list(&own["extends"]) {
            merge(&mut extended, self.extended(&yaml::text(parent), depth + 1)?);
        }
        merge(&mut extended, own.clone());
        Ok(extended)
    }

    fn dereferenced(&mut self, value: &Value, depth: usize) -> Result<Value, WhyNot> {
        if let Some([first, keys @ ..]) = value.get(REFERENCE).map(yaml::list) {
            let target = self.extended(&yaml::text(first), depth + 1)?;
            let inner = keys.iter().fold(&target, |outer, key| &outer[yaml::text(key)]);
            return self.dereferenced(inner, depth + 1);
        }
        match value {
            Value::Array(items) => {
                items.iter().map(|item| self.dereferenced(item, depth)).collect()
            }
            Value::Object(entries) => entries
                .iter()
                .map(|(key, item)| Ok((key.clone(), self.dereferenced(item, depth)?)))
                .collect(),
            scalar => Ok(scalar.clone()),
        }
    }
}

/// Mappings are merged key by key. Any other value replaces the one before it.
fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) if !over.contains_key(REFERENCE) => {
            base.remove(REFERENCE);
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

/// `content` with each `$[[ inputs.name ]]` filled in.
fn with_inputs(content: &Value, declared: &Value, given: &Value) -> Value {
    let input = |expression: &str| {
        let name =
            expression.split('|').next().unwrap_or_default().trim().trim_start_matches("inputs.");
        given.get(name).unwrap_or(&declared[name]["default"])
    };
    let fill = |text: &str| {
        let mut filled = String::new();
        let mut rest = text;
        while let Some((before, inside)) = rest.split_once("$[[")
            && let Some((expression, after)) = inside.split_once("]]")
        {
            if before.is_empty() && after.is_empty() && filled.is_empty() {
                return input(expression).clone();
            }
            filled += before;
            filled += &yaml::text(input(expression));
            rest = after;
        }
        Value::String(filled + rest)
    };
    match content {
        Value::String(text) => fill(text),
        Value::Array(items) => {
            items.iter().map(|item| with_inputs(item, declared, given)).collect()
        }
        Value::Object(entries) => {
            let filled = entries
                .iter()
                .map(|(key, it)| (yaml::text(&fill(key)), with_inputs(it, declared, given)));
            filled.collect()
        }
        scalar => scalar.clone(),
    }
}

/// The items of a list in which items may be lists, as scripts and rules are.
pub fn flattened(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(flattened).collect(),
        Value::Null => Vec::new(),
        single => vec![single],
    }
}

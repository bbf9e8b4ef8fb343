//! Stands in for the features that an agent lacks: schemas, prices, turn limits and tool approval.

use pacts::{
    agent::{AgentEvent, AgentHost, AgentTask},
    budget::Spend,
    failure::{Failure, Result},
};
use serde_json::Value;

const SCHEMA_DEPTH: u32 = 4;

/// The spend of a call whose agent reports no cost.
pub(super) fn unpriced() -> Spend {
    Spend { agent_calls: 1, unpriced: true, ..Spend::default() }
}

/// A call that needs approval must not run without it.
pub(super) fn refuse_approval(name: &str, task: &AgentTask) -> Result<()> {
    let Some(tool) = task.options.approve.first() else { return Ok(()) };
    Err(Failure::setup(format!("{name} cannot ask before using {tool}"))
        .hint("use Claude Code for calls that need tool approval"))
}

pub(super) fn note_turn_limit(name: &str, task: &AgentTask, host: &dyn AgentHost) {
    if task.options.max_turns.is_some() {
        host.observe(AgentEvent::Notice(format!("{name} has no turn limit; the timeout holds")));
    }
}

/// The prompt, after `system` and before the schema of the answer.
pub(super) fn prompt(system: Option<&String>, task: &AgentTask) -> String {
    let answer_format = task.options.schema.as_ref().map(|schema| {
        format!("End your reply with one JSON value that fits this JSON Schema:\n{schema}\n")
    });
    let parts = [system, Some(&task.prompt), answer_format.as_ref()];
    parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join("\n\n")
}

pub(super) fn output(task: &AgentTask, reply: &str) -> Option<Value> {
    let schema = task.options.schema.as_ref()?;
    last_json(reply, |value| has_schema_type(value, schema, schema, 0))
}

/// Enough to tell an answer from a footnote such as `[1]`. The caller validates the rest.
fn has_schema_type(value: &Value, schema: &Value, root: &Value, depth: u32) -> bool {
    let fits = |inner| depth > SCHEMA_DEPTH || has_schema_type(value, inner, root, depth + 1);
    let is_named = |name: &Value| match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(_) => name == "number" || name == "integer",
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    };
    let target = schema["$ref"].as_str().and_then(|it| root.pointer(it.strip_prefix('#')?));
    let choices = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
    match &schema["type"] {
        Value::Null => target.is_none_or(fits) && choices.is_none_or(|all| all.iter().any(fits)),
        Value::Array(names) => names.iter().any(is_named),
        name => is_named(name),
    }
}

/// The last fitting JSON value that ends a line. Models like to put words and fences around it.
fn last_json(mut text: &str, fits: impl Fn(&Value) -> bool) -> Option<Value> {
    let mut last = None;
    while let Some(line) = text.split_inclusive('\n').next() {
        let starts = [line.find(|c: char| !c.is_whitespace()), line.find(['{', '['])];
        let found = starts.into_iter().flatten().find_map(|start| {
            let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
            let value: Value = values.next()?.ok()?;
            let rest = &text[start + values.byte_offset()..];
            let ends_line = rest.lines().next().unwrap_or_default().trim().is_empty();
            if ends_line { Some((value, rest)) } else { None }
        });
        match found {
            Some((value, rest)) => {
                if fits(&value) {
                    last = Some(value);
                }
                text = rest;
            }
            None => text = &text[line.len()..],
        }
    }
    last
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_answer_is_the_last_json_value_that_ends_a_line() {
        let last_json = |text| last_json(text, |_| true);
        assert_eq!(last_json("42"), Some(json!(42)));
        assert_eq!(
            last_json("So:\n```json\n{\n\"a\": [\n1\n]\n}\n```\nOK?"),
            Some(json!({"a": [1]}))
        );
        assert_eq!(last_json("[1]\nNo, rather: [2]\n\n3 tests pass"), Some(json!([2])));
        assert_eq!(last_json("see [1] and {braces}"), None);
    }

    #[test]
    fn a_footnote_is_no_answer() {
        let reply = "{\"size\": 3}\n\nSources:\n- see [1]\n2";
        let object = json!({"type": "object"});
        let optional =
            json!({"anyOf": [{"$ref": "#/$defs/A"}, {"type": "null"}], "$defs": {"A": object}});
        for schema in [object, optional, json!({"type": ["object", "null"]})] {
            let found = last_json(reply, |value| has_schema_type(value, &schema, &schema, 0));
            assert_eq!(found, Some(json!({"size": 3})));
        }
    }
}

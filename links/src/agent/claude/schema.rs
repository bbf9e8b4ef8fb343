//! Fits a schema of any type to the `StructuredOutput` tool, whose input is a plain object.

use serde_json::{Value, json};

const FIELD: &str = "value";
const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

pub(super) fn for_tool(schema: &Value) -> Value {
    let mut inner = schema.clone();
    if let Some(root) = inner.as_object_mut() {
        // Claude Code refuses to start on a schema that names draft 2020-12.
        root.shift_remove("$schema");
    }
    if !needs_wrapping(schema) {
        return inner;
    }
    repoint(&mut inner);
    let mut outer = json!({"type": "object", "required": [FIELD], "additionalProperties": false});
    for key in DEFINITIONS {
        if let Some(definitions) = inner.as_object_mut().and_then(|root| root.shift_remove(key)) {
            outer[key] = definitions;
        }
    }
    outer["properties"] = json!({FIELD: inner});
    outer
}

/// The value that `schema` asked for, from the tool's input.
pub(super) fn answer(schema: &Value, mut input: Value) -> Option<Value> {
    if needs_wrapping(schema) { input.get_mut(FIELD).map(Value::take) } else { Some(input) }
}

/// The model's API also refuses a choice at the top of a tool's schema.
fn needs_wrapping(schema: &Value) -> bool {
    schema["type"] != "object"
        || ["oneOf", "anyOf", "allOf"].iter().any(|choice| schema.get(choice).is_some())
}

/// References into the root follow it to its new place. Definitions stay where they were.
fn repoint(schema: &mut Value) {
    if let Some(Value::String(target)) = schema.get_mut("$ref")
        && let Some(path) = target.strip_prefix('#')
        && !path.split('/').nth(1).is_some_and(|first| DEFINITIONS.contains(&first))
    {
        *target = format!("#/properties/{FIELD}{path}");
    }
    match schema {
        Value::Object(fields) => fields.values_mut().for_each(repoint),
        Value::Array(items) => items.iter_mut().for_each(repoint),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_loses_only_its_draft() {
        let schema = json!({"$schema": "draft", "type": "object", "required": ["value"]});
        assert_eq!(for_tool(&schema), json!({"type": "object", "required": ["value"]}));
        assert_eq!(answer(&schema, json!({"value": 1})), Some(json!({"value": 1})));
    }

    #[test]
    fn any_other_type_is_wrapped_with_its_references_intact() {
        let schema = json!({
            "$schema": "draft",
            "anyOf": [{"$ref": "#/$defs/List"}, {"type": "null"}],
            "$defs": {"List": {"items": {"$ref": "#"}}},
        });
        let wrapped = json!({
            "type": "object",
            "required": ["value"],
            "additionalProperties": false,
            "$defs": {"List": {"items": {"$ref": "#/properties/value"}}},
            "properties": {"value": {"anyOf": [{"$ref": "#/$defs/List"}, {"type": "null"}]}},
        });
        assert_eq!(for_tool(&schema), wrapped);
        assert_eq!(answer(&schema, json!({"value": null})), Some(Value::Null));
        assert_eq!(answer(&schema, json!({})), None);
    }
}

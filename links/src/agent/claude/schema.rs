//! Fits a schema of any type to the `StructuredOutput` tool, whose input is a plain object.

use serde_json::{Map, Value, json};

const FIELD: &str = "value";
const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

/// The keywords of draft 7, the only one that Claude Code takes, by what they hold.
const HOLD_NAMED_SCHEMAS: &str = "$defs definitions properties patternProperties dependencies";
const HOLD_SCHEMAS: &str = "items additionalItems contains additionalProperties propertyNames \
    if then else allOf anyOf oneOf not";
const HOLD_VALUES: &str = "$id $ref $comment title description default examples deprecated \
    readOnly writeOnly type enum const format pattern minLength maxLength minimum maximum \
    exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems uniqueItems required \
    minProperties maxProperties contentEncoding contentMediaType";

pub(super) fn for_tool(schema: &Value) -> Value {
    let mut fitted = as_object(schema);
    describe_unknown(&mut fitted);
    fitted
}

fn as_object(schema: &Value) -> Value {
    let mut inner = schema.clone();
    if let Some(root) = inner.as_object_mut() {
        // Claude Code refuses to start on a schema that names draft 2020-12.
        root.shift_remove("$schema");
    }
    if !needs_wrapping(schema) {
        return inner;
    }
    redirect_references(&mut inner);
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
fn redirect_references(schema: &mut Value) {
    if let Some(Value::String(target)) = schema.get_mut("$ref")
        && let Some(path) = target.strip_prefix('#')
        && !path.split('/').nth(1).is_some_and(|first| DEFINITIONS.contains(&first))
    {
        *target = format!("#/properties/{FIELD}{path}");
    }
    match schema {
        Value::Object(fields) => fields.values_mut().for_each(redirect_references),
        Value::Array(items) => items.iter_mut().for_each(redirect_references),
        _ => {}
    }
}

/// Claude Code refuses other keywords, such as a tuple's `prefixItems`. In the description the
/// model still reads them, and the caller validates the answer anyway.
fn describe_unknown(schema: &mut Value) {
    let fields = match schema {
        Value::Object(fields) => fields,
        Value::Array(schemas) => return schemas.iter_mut().for_each(describe_unknown),
        _ => return,
    };
    let is_tuple = fields.contains_key("prefixItems");
    let mut unknown = Map::new();
    fields.retain(|keyword, value| {
        // Beside `prefixItems`, `items` describes only the elements after them.
        let known = |list: &str| {
            list.split(' ').any(|it| it == keyword) && !(is_tuple && keyword == "items")
        };
        if known(HOLD_NAMED_SCHEMAS) {
            value.as_object_mut().into_iter().flat_map(Map::values_mut).for_each(describe_unknown);
        } else if known(HOLD_SCHEMAS) {
            describe_unknown(value);
        } else if !known(HOLD_VALUES) {
            unknown.insert(keyword.clone(), value.take());
        }
        !unknown.contains_key(keyword)
    });
    if !unknown.is_empty() {
        let before = fields.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{before}\nIt also fits {}", Value::Object(unknown));
        fields.insert("description".to_owned(), description.trim_start().into());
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
    fn a_newer_keyword_becomes_a_description_but_a_field_of_that_name_stays() {
        let object = |field| json!({"type": "object", "properties": {"prefixItems": field}});
        let tuple = json!({"description": "A pair.", "prefixItems": [true], "items": false});
        let described = "A pair.\nIt also fits {\"prefixItems\":[true],\"items\":false}";
        assert_eq!(for_tool(&object(tuple)), object(json!({"description": described})));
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

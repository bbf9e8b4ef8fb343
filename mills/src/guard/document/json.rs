//! JSON, with the comments and trailing commas that tools such as `tsc` allow.

use jsonc_parser::{CollectOptions, ParseOptions, ast, common::Ranged};

use super::{Invalid, Lines, Member, Node, Value};

pub fn parse(text: &str, lines: &Lines) -> Result<Node, Invalid> {
    let parsed =
        jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default());
    let parsed = parsed.map_err(|error| Invalid {
        line: Some(lines.at(error.range().start)),
        reason: error.kind().to_string(),
    })?;
    Ok(match parsed.value {
        Some(value) => node(&value, text, lines),
        None => Node { line: 0, value: Value::Table(Vec::new()) },
    })
}

fn node(json: &ast::Value, text: &str, lines: &Lines) -> Node {
    let member = |property: &ast::ObjectProp| Member {
        key: property.name.as_str().to_owned(),
        line: lines.at(property.name.start()),
        node: node(&property.value, text, lines),
    };
    let value = match json {
        ast::Value::Object(object) => Value::Table(object.properties.iter().map(member).collect()),
        ast::Value::Array(array) => {
            Value::List(array.elements.iter().map(|item| node(item, text, lines)).collect())
        }
        ast::Value::StringLit(string) => Value::Scalar(string.value.to_string()),
        other => Value::Scalar(text[other.start()..other.end()].to_owned()),
    };
    Node { line: lines.at(json.start()), value }
}

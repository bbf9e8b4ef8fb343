use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{Invalid, Lines, Member, Node, Value};

pub fn parse(text: &str, lines: &Lines) -> Result<Node, Invalid> {
    let root = DeTable::parse(text).map_err(|error| Invalid {
        line: error.span().map(|span| lines.at(span.start)),
        reason: error.message().to_owned(),
    })?;
    Ok(Node { line: 0, value: table(root.get_ref(), text, lines) })
}

fn table(table: &DeTable, text: &str, lines: &Lines) -> Value {
    let members = table.iter().map(|(key, value)| Member {
        key: key.get_ref().to_string(),
        line: lines.at(key.span().start),
        node: node(value, text, lines),
    });
    let mut members: Vec<_> = members.collect();
    members.sort_by_key(|member| member.line);
    Value::Table(members)
}

fn node(toml: &Spanned<DeValue>, text: &str, lines: &Lines) -> Node {
    let value = match toml.get_ref() {
        DeValue::Table(inner) => table(inner, text, lines),
        DeValue::Array(items) => {
            Value::List(items.iter().map(|item| node(item, text, lines)).collect())
        }
        DeValue::String(string) => Value::Scalar(string.to_string()),
        _ => Value::Scalar(text[toml.span()].to_owned()),
    };
    Node { line: lines.at(toml.span().start), value }
}

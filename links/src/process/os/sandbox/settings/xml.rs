//! Reads an XML settings file into a tree, and writes such a tree back.
//!
//! An attribute is a key that starts with `@`, and elements that share a name are a list.

use roxmltree::{Document, Node};
use serde_json::Value;

use super::format::Table;

pub(super) fn parse(text: &str) -> Option<Table> {
    Some(children(Document::parse(text).ok()?.root()))
}

fn children(parent: Node<'_, '_>) -> Table {
    let attributes = parent.attributes().map(|it| (format!("@{}", it.name()), it.value().into()));
    let mut table: Table = attributes.collect();
    for element in parent.children().filter(Node::is_element) {
        let inner = children(element);
        let text = element.text().unwrap_or_default().trim();
        let value = if inner.is_empty() { Value::from(text) } else { Value::Object(inner) };
        match table.get_mut(element.tag_name().name()) {
            Some(Value::Array(earlier)) => earlier.push(value),
            Some(earlier) => *earlier = Value::Array(vec![earlier.take(), value]),
            None => drop(table.insert(element.tag_name().name().to_owned(), value)),
        }
    }
    table
}

pub(super) fn write(table: &Table) -> String {
    let elements = table.iter().filter(|(name, _)| !name.starts_with('@'));
    elements.map(|(name, value)| element(name, value)).collect()
}

fn element(name: &str, value: &Value) -> String {
    match value {
        Value::Array(items) => items.iter().map(|item| element(name, item)).collect(),
        Value::Object(table) => {
            let attribute = |(key, value): (&String, &Value)| {
                Some(format!(r#" {}="{}""#, key.strip_prefix('@')?, escaped(value)))
            };
            let attributes: String = table.iter().filter_map(attribute).collect();
            format!("<{name}{attributes}>{}</{name}>", write(table))
        }
        text => format!("<{name}>{}</{name}>", escaped(text)),
    }
}

fn escaped(text: &Value) -> String {
    let text = text.as_str().unwrap_or_default();
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
}

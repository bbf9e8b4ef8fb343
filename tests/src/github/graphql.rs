//! Runs a query under GitHub's documented rules: page sizes, the node limit and partial errors.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{
    graph::{FieldError, Graph},
    syntax::{Document, Field, Selection, parse},
};

const CONNECTIONS: [&str; 15] = [
    "annotations",
    "checkSuites",
    "collaborators",
    "rules",
    "pullRequests",
    "labels",
    "commits",
    "contexts",
    "latestOpinionatedReviews",
    "reviewThreads",
    "reviews",
    "comments",
    "issues",
    "subIssues",
    "blockedBy",
];
const MAX_NODES: u64 = 500_000;

pub fn run(query: &str, variables: &Value, graph: &Graph) -> Value {
    let document = parse(query, variables);
    let mut run = Run { document: &document, graph, path: Vec::new(), errors: Vec::new() };
    let data = run.count_nodes(&document.query).and_then(|nodes| {
        if nodes > MAX_NODES {
            let message = format!("This query requests up to {nodes} possible nodes");
            return Err(json!({ "type": "MAX_NODE_LIMIT_EXCEEDED", "message": message }));
        }
        run.select(&json!({ "__typename": "Query" }), &document.query)
    });
    match data {
        Ok(data) if run.errors.is_empty() => json!({ "data": data }),
        Ok(data) => json!({ "data": data, "errors": run.errors }),
        Err(error) => json!({ "errors": [error] }),
    }
}

/// Its `Err` is an error that refuses the whole query.
struct Run<'a> {
    document: &'a Document,
    graph: &'a Graph<'a>,
    path: Vec<Value>,
    errors: Vec<Value>,
}

impl<'a> Run<'a> {
    /// The fields that apply to an object of type `on`, or to any type.
    fn fields(&self, selections: &'a [Selection], on: Option<&str>) -> Vec<&'a Field> {
        let applies = |wanted: &str| match (wanted, on) {
            ("StatusCheckRollupContext" | "RequirableByPullRequest", Some(on)) => {
                matches!(on, "CheckRun" | "StatusContext")
            }
            ("PullRequestConnection", Some(on)) => on == "Connection",
            _ => on.is_none_or(|on| on == wanted),
        };
        let fields = selections.iter().flat_map(|selection| match selection {
            Selection::Field(field) => vec![field],
            Selection::Spread(name) => {
                self.fields(std::slice::from_ref(&self.document.fragments[name]), on)
            }
            Selection::On(wanted, inner) if applies(wanted) => self.fields(inner, on),
            Selection::On(..) => Vec::new(),
        });
        fields.collect()
    }

    fn count_nodes(&self, selections: &'a [Selection]) -> Result<u64, Value> {
        let counts = self.fields(selections, None).into_iter().map(|field| {
            let name = &field.name;
            let below = self.count_nodes(&field.selections)?;
            if !CONNECTIONS.contains(&name.as_str()) {
                return Ok(below);
            }
            match field.arguments["first"].as_u64().or(field.arguments["last"].as_u64()) {
                Some(size @ 1..=100) => Ok(size * (1 + below)),
                Some(size) => Err(json!({
                    "type": "EXCESSIVE_PAGINATION",
                    "message": format!("Requesting {size} records on `{name}` exceeds the limit"),
                })),
                None => Err(json!({
                    "type": "MISSING_PAGINATION_BOUNDARIES",
                    "message": format!("You must provide a `first` or `last` value for `{name}`"),
                })),
            }
        });
        counts.sum()
    }

    fn select(&mut self, value: &Value, selections: &'a [Selection]) -> Result<Value, Value> {
        match value {
            Value::Array(items) => {
                let items = items.iter().enumerate();
                items
                    .map(|(i, item)| self.at(i.into(), |run| run.select(item, selections)))
                    .collect()
            }
            Value::Object(_) => {
                if let Some(message) = value["$forbidden"].as_str() {
                    self.errors.push(
                        json!({ "type": "FORBIDDEN", "path": self.path, "message": message }),
                    );
                    return Ok(Value::Null);
                }
                let object = self.graph.load(value);
                let mut selected = Map::new();
                for field in self.fields(selections, object["__typename"].as_str()) {
                    let value =
                        self.at(field.alias.as_str().into(), |run| run.field(&object, field));
                    selected.insert(field.alias.clone(), value?);
                }
                Ok(selected.into())
            }
            scalar => Ok(scalar.clone()),
        }
    }

    fn at<T>(&mut self, step: Value, work: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(step);
        let result = work(self);
        self.path.pop();
        result
    }

    fn field(&mut self, object: &Value, field: &'a Field) -> Result<Value, Value> {
        match self.graph.resolve(object, &field.name, &field.arguments) {
            Ok(Value::Array(all)) if CONNECTIONS.contains(&field.name.as_str()) => {
                self.select(&page(&all, &field.arguments), &field.selections)
            }
            Ok(value) => self.select(&value, &field.selections),
            Err(FieldError::Error(kind, message)) => {
                self.errors.push(json!({ "type": kind, "path": self.path, "message": message }));
                Ok(Value::Null)
            }
            Err(FieldError::NoSuchField) => {
                let name = &field.name;
                let on = object["__typename"].as_str().unwrap_or_default();
                Err(json!({
                    "path": ["query", name],
                    "extensions": { "code": "undefinedField", "typeName": on, "fieldName": name },
                    "message": format!("Field '{name}' doesn't exist on type '{on}'"),
                }))
            }
        }
    }
}

fn page(all: &[Value], arguments: &Value) -> Value {
    let size = |name: &str| arguments[name].as_u64().map(|size| size as usize);
    let after = arguments["after"].as_str().map_or(0, |cursor| cursor[1..].parse().unwrap());
    let start = size("last").map_or(after, |last| all.len().saturating_sub(last)).min(all.len());
    let end = size("first").map_or(all.len(), |first| all.len().min(start + first));
    json!({
        "__typename": "Connection",
        "nodes": all[start..end],
        "edges": all[start..end],
        "checkRunCountsByState": counts(all, "CheckRun", "conclusion"),
        "statusContextCountsByState": counts(all, "StatusContext", "state"),
        "pageInfo": {
            "hasNextPage": end < all.len(),
            "endCursor": if end > start { Some(format!("c{end}")) } else { None },
        },
    })
}

/// How many of the checks of one type are in each state. A run with no conclusion is in progress.
fn counts(checks: &[Value], typename: &str, field: &str) -> Value {
    let mut counts = BTreeMap::<&str, usize>::new();
    for check in checks.iter().filter(|check| check["__typename"] == typename) {
        *counts.entry(check[field].as_str().unwrap_or("IN_PROGRESS")).or_default() += 1;
    }
    counts.into_iter().map(|(state, count)| json!({ "state": state, "count": count })).collect()
}

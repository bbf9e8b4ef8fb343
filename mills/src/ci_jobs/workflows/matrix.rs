//! Expands the matrix of a job, and names its combinations as the forge does.

use pacts::forge::ForgeKind;
use serde_json::{Map, Value};

use crate::{
    ci_jobs::{placeholder, yaml},
    specs::CI_MATRIX_JOBS,
};

pub struct Combination {
    /// The `matrix` context.
    pub values: Value,
    /// GitHub leaves out of a name the values that `include` adds to an existing combination.
    named: Vec<Value>,
}

impl Combination {
    fn new(values: Value) -> Self {
        let named = match &values {
            Value::Object(entries) => entries.values().cloned().collect(),
            other => yaml::list(other).to_vec(),
        };
        Self { values, named }
    }

    /// What follows a job's name, such as ` (3.12, ubuntu-latest)`.
    pub fn suffix(&self, forge: ForgeKind) -> String {
        let mut words = Vec::new();
        if let (ForgeKind::Gitea, Value::Object(entries)) = (forge, &self.values) {
            let mut entries: Vec<_> = entries.iter().collect();
            entries.sort_by_key(|(key, _)| *key);
            words.extend(entries.into_iter().map(|(_, value)| as_gitea_shows(value)));
        } else {
            self.named.iter().for_each(|value| add_leaves(value, &mut words));
        }
        if words.is_empty() { String::new() } else { format!(" ({})", words.join(", ")) }
    }
}

/// Gitea prints a list or a mapping as Go does.
fn as_gitea_shows(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(as_gitea_shows).collect::<Vec<_>>().join(" "))
        }
        Value::Object(entries) => {
            let pairs =
                entries.iter().map(|(key, value)| format!("{key}:{}", as_gitea_shows(value)));
            let mut pairs: Vec<_> = pairs.collect();
            pairs.sort();
            format!("map[{}]", pairs.join(" "))
        }
        scalar => yaml::text(scalar),
    }
}

fn add_leaves(value: &Value, words: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| add_leaves(item, words)),
        Value::Object(entries) => entries.values().for_each(|item| add_leaves(item, words)),
        Value::Null => {}
        Value::String(text) if text.is_empty() => {}
        scalar => words.push(yaml::text(scalar)),
    }
}

/// The combinations of a matrix whose expressions have been evaluated. A job with no matrix has one,
/// and so has a matrix that only CI can work out. `None` if there are too many.
pub fn combinations(matrix: &Value) -> Option<Vec<Combination>> {
    let Value::Object(entries) = matrix else {
        return Some(vec![Combination::new(matrix.clone())]);
    };
    let is_axis = |key: &str| entries.contains_key(key) && key != "include" && key != "exclude";
    let axes = entries.iter().filter(|(key, _)| is_axis(key));
    let mut product = product(axes)?;
    product.retain(|values| {
        !values.is_empty() && !yaml::list(&matrix["exclude"]).iter().any(|it| covers(values, it))
    });
    let mut combinations: Vec<_> =
        product.into_iter().map(|it| Combination::new(it.into())).collect();

    let original = combinations.len();
    for extra in yaml::list(&matrix["include"]) {
        let mut has_extended = false;
        for combination in &mut combinations[..original] {
            let agrees = |(key, value): (&String, &Value)| {
                !is_axis(key) || is_same(&combination.values[key], value)
            };
            if extra.is_object() && yaml::entries(extra).all(agrees) {
                has_extended = true;
                for (key, value) in yaml::entries(extra).filter(|(key, _)| !is_axis(key)) {
                    combination.values[key] = value.clone();
                }
            }
        }
        if !has_extended {
            combinations.push(Combination::new(with_axes_first(extra, is_axis)));
        }
    }
    (combinations.len() <= CI_MATRIX_JOBS).then_some(combinations)
}

/// Every choice of one value for each axis. The last axis changes fastest.
pub fn product<'a>(
    axes: impl Iterator<Item = (&'a String, &'a Value)>,
) -> Option<Vec<Map<String, Value>>> {
    let mut product = vec![Map::new()];
    for (key, values) in axes {
        let values = yaml::list(values);
        // `exclude` may still bring a product under the limit.
        if product.len() * values.len() > CI_MATRIX_JOBS * 16 {
            return None;
        }
        let with = |known: &Map<String, Value>, value: &Value| {
            let mut longer = known.clone();
            longer.insert(key.clone(), value.clone());
            longer
        };
        product =
            product.iter().flat_map(|known| values.iter().map(|it| with(known, it))).collect();
    }
    Some(product)
}

fn with_axes_first(extra: &Value, is_axis: impl Fn(&str) -> bool) -> Value {
    let Value::Object(entries) = extra else { return extra.clone() };
    let mut entries: Vec<_> = entries.clone().into_iter().collect();
    entries.sort_by_key(|(key, _)| !is_axis(key));
    entries.into_iter().collect()
}

fn covers(values: &Map<String, Value>, excluded: &Value) -> bool {
    let has = |(key, part): (&String, &Value)| values.get(key).is_some_and(|it| is_same(it, part));
    excluded.is_object() && yaml::entries(excluded).all(has)
}

/// A mapping need only name some of the keys.
fn is_same(value: &Value, wanted: &Value) -> bool {
    match value {
        Value::Object(entries) => covers(entries, wanted),
        _ => yaml::text(value) == yaml::text(wanted) && placeholder::is_settled(&yaml::text(value)),
    }
}

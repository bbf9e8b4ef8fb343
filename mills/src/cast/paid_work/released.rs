//! Agent calls that the first release recorded. It did not note what a call was asked to do, so
//! that is inferred from the rest of the journal. A call that leaves a doubt is not reused.

use std::collections::BTreeSet;

use pacts::{
    journal::{CallRecord, Checkpoint},
    pool::Checkout,
    scm::{CommitId, TreeId},
};
use serde::Deserialize;
use serde_json::Value;

use super::{PaidCall, Request, evidence_texts};
use crate::cast::coding::AgentResult;

/// The field that holds the files in a `Checkout`, and in the result of every pooled call.
const TREE_FIELD: &str = "tree";

/// The fields that hold the commit under those files: in the heal's payloads, and in a `Checkout`.
const HEAD_FIELDS: [&str; 2] = ["tip", "head"];

pub(super) fn is_same_work(paid: &PaidCall, request: &Request<'_>) -> bool {
    let Request { coding, assignment, .. } = request;
    let reply = &paid.result.reply;
    if paid.inferred_tree.is_none() || paid.inferred_tree != assignment.tree {
        return false;
    }
    if coding.pooled.is_some() != reply.tree.is_some() {
        return false;
    }
    let has_edited = reply.tree.is_some() && reply.tree != paid.inferred_tree;
    if coding.options.read_only && has_edited {
        return false;
    }
    let is_same_type = match (&reply.output, &coding.options.schema, request.output_type) {
        (None, None, _) => true,
        (Some(output), Some(schema), Some(check)) => {
            check(output).is_ok() && has_only_fields_of(schema, output)
        }
        _ => false,
    };
    // Edits go through the ritual's checks, but an answer about another text would be believed.
    let wants_an_answer = coding.options.read_only || coding.options.schema.is_some();
    let has_read = |text: &str| text.lines().all(|line| paid.prompt.contains(line.trim()));
    is_same_type && (!wants_an_answer || evidence_texts(coding).all(has_read))
}

fn has_only_fields_of(schema: &Value, output: &Value) -> bool {
    match (schema["properties"].as_object(), output.as_object()) {
        (Some(known), Some(given)) => given.keys().all(|field| known.contains_key(field)),
        _ => true,
    }
}

/// The files that a call started from, if its step had only one tree at hand: in its payload, or
/// from the calls that it had made. `earlier` are the cast's calls that ended before this one.
pub(super) fn start_tree(
    result: &AgentResult,
    checkpoint: Option<&Checkpoint>,
    earlier: &[CallRecord],
) -> Option<TreeId> {
    if let Some(inspection) = &result.inspection {
        return Some(inspection.tree_before().clone());
    }
    result.reply.tree.as_ref()?;
    let checkpoint = checkpoint?;
    let known: BTreeSet<&str> = earlier.iter().filter_map(tree_left_by).collect();
    let mut at_hand = outermost_trees(&checkpoint.payload.value, &known);
    let of_this_visit = earlier.iter().filter(|call| call.visit == checkpoint.visit);
    at_hand.extend(of_this_visit.filter_map(tree_left_by));
    if at_hand.len() != 1 {
        return None;
    }
    at_hand.pop_first().map(TreeId::new)
}

/// The commit that a call's files are a change of: from the latest `Checkout` that its step was
/// given by a call, or else the outermost in the step's payload.
pub(super) fn head(checkpoint: &Checkpoint, earlier: &[CallRecord]) -> Option<CommitId> {
    for call in earlier.iter().rev().filter(|call| call.visit == checkpoint.visit) {
        if let Some(Ok(value)) = &call.result
            && let Ok(checkout) = Checkout::deserialize(value)
        {
            return Some(checkout.head);
        }
    }
    let mut level = vec![&checkpoint.payload.value];
    while !level.is_empty() {
        for field in HEAD_FIELDS {
            if let Some(commit) = level.iter().find_map(|value| value[field].as_str()) {
                return Some(CommitId::new(commit));
            }
        }
        level = level.into_iter().flat_map(members).collect();
    }
    None
}

fn tree_left_by(call: &CallRecord) -> Option<&str> {
    match &call.result {
        Some(Ok(value)) => value[TREE_FIELD].as_str(),
        _ => None,
    }
}

/// The trees in `payload`, down to the first depth that has a `tree` field. Deeper trees describe
/// something that the step's own files are part of, such as the branch that they change.
fn outermost_trees<'a>(payload: &'a Value, known: &BTreeSet<&str>) -> BTreeSet<&'a str> {
    let mut trees = BTreeSet::new();
    let mut level = vec![payload];
    while !level.is_empty() {
        let fields: Vec<_> = level.iter().filter_map(|value| value[TREE_FIELD].as_str()).collect();
        level = level.into_iter().flat_map(members).collect();
        let texts = level.iter().filter_map(|value| value.as_str());
        trees.extend(texts.filter(|text| known.contains(text)));
        if !fields.is_empty() {
            trees.extend(fields);
            break;
        }
    }
    trees
}

fn members(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().collect(),
        Value::Object(fields) => fields.values().collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_trees_at_hand_are_the_outermost() {
        let known = BTreeSet::from(["edited"]);
        let cases = [
            (json!({"work": {"tree": "branch"}, "tree": "draft"}), vec!["draft"]),
            (json!([{"tree": "draft"}, "command"]), vec!["draft"]),
            (json!({"ours": {"tree": "a"}, "theirs": {"tree": "b"}}), vec!["a", "b"]),
            (json!({"files": {"tree": "a"}, "latest": "edited"}), vec!["a", "edited"]),
            (json!({"number": 1}), vec![]),
        ];
        for (payload, expected) in cases {
            assert_eq!(Vec::from_iter(outermost_trees(&payload, &known)), expected, "{payload}");
        }
    }
}

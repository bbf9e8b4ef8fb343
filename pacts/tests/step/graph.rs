use pacts::{
    cast::Cast,
    failure::Failure,
    step::{DONE, Done, Finish, Graph, Hop, Outcome, Payload, Step, done, gave_up, next},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// A step whose body is never run.
macro_rules! step {
    ($name:ident -> $exits:ty $(, $item:item)*) => {
        #[derive(Serialize, Deserialize)]
        pub struct $name;

        impl Step for $name {
            type Exits = $exits;

            async fn run(self, _: &Cast) -> Outcome<Self> {
                Err(Failure::failed("not run"))
            }

            $($item)*
        }
    };
}

fn edges(graph: &Graph) -> Vec<(&str, Vec<&str>)> {
    graph.nodes().iter().map(|node| (node.name, node.exits.clone())).collect()
}

step!(Check -> (Repair, Push, Done<bool>));
step!(Repair -> (Repair, Check, Push), const MAX_VISITS: Option<u32> = Some(3););
step!(Push -> (Done<bool>,));

#[test]
fn loops_are_walked_once_in_the_order_found() {
    let graph = Graph::from::<Check>().unwrap();
    assert_eq!(
        edges(&graph),
        [
            ("Check", vec!["Repair", "Push", DONE]),
            ("Repair", vec!["Repair", "Check", "Push"]),
            ("Push", vec![DONE]),
        ]
    );
    assert_eq!(graph.node("Repair").unwrap().max_visits, Some(3));
}

#[test]
fn only_what_can_be_reached_is_in_the_graph() {
    assert_eq!(edges(&Graph::from::<Push>().unwrap()), [("Push", vec![DONE])]);
}

mod clashing {
    use super::*;

    step!(Push -> (super::Push,));
}

#[test]
fn two_steps_of_one_name_are_refused() {
    let message =
        "two steps are named `Push`: `step::graph::clashing::Push` and `step::graph::Push`";
    assert_eq!(
        Graph::from::<clashing::Push>().err(),
        Some(Failure::setup(message).hint("rename one, or override its `Step::name`"))
    );
}

mod renamed {
    use super::*;

    step!(Push -> (super::Push,), fn name() -> &'static str { "PushTags" });
}

#[test]
fn an_overridden_name_settles_a_clash_and_is_the_one_journaled() {
    let graph = Graph::from::<renamed::Push>().unwrap();
    assert_eq!(edges(&graph), [("PushTags", vec!["Push"]), ("Push", vec![DONE])]);
    assert_eq!(Payload::of(&renamed::Push).unwrap().step, "PushTags");
}

#[derive(Serialize, Deserialize)]
struct Attempt {
    left: u32,
}

impl Step for Attempt {
    type Exits = (Attempt, Done<String>);

    async fn run(self, _: &Cast) -> Outcome<Self> {
        done("green".to_owned())
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        match self.left {
            0 => gave_up(failure.message),
            left => next(Attempt { left: left - 1 }),
        }
    }
}

#[test]
fn a_node_takes_and_gives_payloads_as_the_journal_holds_them() {
    let graph = Graph::from::<Attempt>().unwrap();
    let recover = |value| (graph.nodes()[0].recover)(&value, Failure::failed("red"));

    let again = Payload { step: "Attempt".to_owned(), value: json!({"left": 0}) };
    assert_eq!(recover(json!({"left": 1})), Ok(Hop::To(again)));
    let end = Finish { value: json!("red"), gave_up: true };
    assert_eq!(recover(json!({"left": 0})), Ok(Hop::End(end)));
    let misfit = Failure::failed("a value does not fit its type: missing field `left`");
    assert_eq!(recover(json!({})), Err(misfit));
}

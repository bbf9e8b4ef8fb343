//! Typed steps. A payload's type names the step that takes it, so payloads are the graph.
#![warn(missing_docs)]

use std::{any::TypeId, collections::HashMap, marker::PhantomData};

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    cast::{Cast, TypeCheck, type_check},
    failure::{Failure, Result},
};

/// What a step's body returns: one of its [`Step::Exits`], or a failure.
pub type Outcome<S> = Result<Next<<S as Step>::Exits>>;

/// A payload, and the code that takes it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a step",
    label = "no step takes this payload",
    note = "add `impl Step for {Self}`"
)]
pub trait Step: Serialize + DeserializeOwned + Send + 'static {
    /// Every way out, as a tuple of steps and [`Done`]. One exit alone is written `(Exit,)`.
    type Exits: Exits;

    /// How often one cast may enter this step.
    const MAX_VISITS: Option<u32> = None;

    /// The name in the journal. After a rename, unfinished casts start again from their flags.
    /// Override it with the old name to have them go on at this step.
    fn name() -> &'static str {
        let path = std::any::type_name::<Self>();
        let path = path.split('<').next().unwrap_or(path);
        path.rsplit("::").next().unwrap_or(path)
    }

    /// Does the work, and takes an exit with [`next`], [`done`] or [`gave_up`].
    /// A resume runs it again, so take all that varies from `self` or from a call on `cast`.
    fn run(self, cast: &Cast) -> impl Future<Output = Outcome<Self>> + Send;

    /// Where to go when [`Step::run`] fails. Pauses and stops do not come here.
    fn recover(self, failure: Failure) -> Outcome<Self> {
        Err(failure)
    }

    /// Called when [`Step::run`] is paused, as by a budget or `--max-time`, so that the step can say where its
    /// work stands. A resume runs the step again.
    fn on_pause(self, _cast: &Cast, _pause: &Failure) {}
}

/// The exit that ends a cast with a result.
pub struct Done<R>(pub R);

/// Goes on to the step that takes `payload`.
pub fn next<S: Step, E: Has<S, I>, const I: usize>(payload: S) -> Result<Next<E>> {
    Ok(Next(Hop::To(Payload::of(&payload)?), PhantomData))
}

/// Ends the cast with `result` and exit code 0.
pub fn done<R: Serialize, E: Has<Done<R>, I>, const I: usize>(result: R) -> Result<Next<E>> {
    let value = serde_json::to_value(result)?;
    Ok(Next(Hop::End(Finish { value, gave_up: false }), PhantomData))
}

/// Ends the cast with `result` and exit code 1.
pub fn gave_up<R: Serialize, E: Has<Done<R>, I>, const I: usize>(result: R) -> Result<Next<E>> {
    let value = serde_json::to_value(result)?;
    Ok(Next(Hop::End(Finish { value, gave_up: true }), PhantomData))
}

/// An exit that was checked against `E`.
pub struct Next<E>(Hop, PhantomData<fn() -> E>);

/// An exit with its type erased, as the journal holds it.
#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub enum Hop {
    To(Payload),
    End(Finish),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Payload {
    pub step: String,
    pub value: Value,
}

#[doc(hidden)]
impl Payload {
    pub fn of<S: Step>(payload: &S) -> Result<Self> {
        Ok(Self { step: S::name().to_owned(), value: serde_json::to_value(payload)? })
    }
}

/// The result of a cast that reached an end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finish {
    /// The result, as JSON.
    pub value: Value,
    /// It ended with [`gave_up`].
    pub gave_up: bool,
}

/// The name that stands for [`Done`] among a step's exits.
pub const DONE: &str = "done";

/// One step with its type erased.
#[doc(hidden)]
pub struct Node {
    pub name: &'static str,
    pub exits: Vec<&'static str>,
    pub max_visits: Option<u32>,
    pub run: for<'a> fn(&'a Value, &'a Cast) -> BoxFuture<'a, Result<Hop>>,
    pub check_payload: TypeCheck,
    pub recover: fn(&Value, Failure) -> Result<Hop>,
    pub on_pause: fn(&Value, &Cast, &Failure),
    type_id: TypeId,
    type_name: &'static str,
}

/// Every step that can be reached from a first one, in the order found.
#[derive(Default)]
#[doc(hidden)]
pub struct Graph {
    nodes: Vec<Node>,
    places: HashMap<&'static str, usize>,
}

#[doc(hidden)]
impl Graph {
    pub fn from<S: Step>() -> Result<Self> {
        let mut graph = Self::default();
        <S as Exit>::walk(&mut graph)?;
        Ok(graph)
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn node(&self, name: &str) -> Option<&Node> {
        self.places.get(name).map(|&place| &self.nodes[place])
    }

    pub fn find(&self, name: &str) -> Result<&Node> {
        self.node(name).ok_or_else(|| Failure::setup(format!("there is no step `{name}`")))
    }
}

/// A step, or [`Done`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is named as an exit, but it is not a step",
    label = "no step takes `{Self}`",
    note = "add `impl Step for {Self}`, or write `Done<{Self}>` if it is the cast's result"
)]
pub trait Exit {
    #[doc(hidden)]
    fn walk(graph: &mut Graph) -> Result<&'static str>;
}

#[diagnostic::do_not_recommend]
impl<S: Step> Exit for S {
    fn walk(graph: &mut Graph) -> Result<&'static str> {
        let name = S::name();
        let type_name = std::any::type_name::<S>();
        match graph.node(name) {
            Some(known) if known.type_id == TypeId::of::<S>() => return Ok(name),
            Some(known) => {
                return Err(Failure::setup(format!(
                    "two steps are named `{name}`: `{}` and `{type_name}`",
                    known.type_name
                ))
                .hint("rename one, or override its `Step::name`"));
            }
            None => {}
        }
        let place = graph.nodes.len();
        graph.places.insert(name, place);
        graph.nodes.push(Node {
            name,
            exits: Vec::new(),
            max_visits: S::MAX_VISITS,
            run: |payload, cast| {
                Box::pin(async move { Ok(S::deserialize(payload)?.run(cast).await?.0) })
            },
            check_payload: type_check::<S>,
            recover: |payload, failure| Ok(S::deserialize(payload)?.recover(failure)?.0),
            on_pause: |payload, cast, pause| {
                if let Ok(step) = S::deserialize(payload) {
                    step.on_pause(cast, pause);
                }
            },
            type_id: TypeId::of::<S>(),
            type_name,
        });
        graph.nodes[place].exits = S::Exits::walk(graph)?;
        Ok(name)
    }
}

#[diagnostic::do_not_recommend]
impl<R: Serialize> Exit for Done<R> {
    fn walk(_: &mut Graph) -> Result<&'static str> {
        Ok(DONE)
    }
}

/// A tuple of one to twelve exits.
#[diagnostic::on_unimplemented(
    message = "`type Exits` must be a tuple of 1 to 12 exits, not `{Self}`",
    label = "one exit alone needs a comma: `({Self},)`"
)]
pub trait Exits {
    #[doc(hidden)]
    fn walk(graph: &mut Graph) -> Result<Vec<&'static str>>;
}

/// Holds when `T` is the exit at place `I`. The compiler finds `I`.
#[diagnostic::on_unimplemented(
    message = "`{T}` is not one of this step's exits",
    label = "the declared exits are `{Self}`",
    note = "take one of the declared exits, or add `{T}` to `type Exits`"
)]
pub trait Has<T, const I: usize> {}

macro_rules! exits {
    ($all:tt $($exit:ident $place:literal)*) => {
        impl<$($exit: Exit),*> Exits for ($($exit,)*) {
            fn walk(graph: &mut Graph) -> Result<Vec<&'static str>> {
                Ok(vec![$($exit::walk(graph)?),*])
            }
        }
        $(exits!(@has $all $exit $place);)*
    };
    (@has [$($each:ident)*] $exit:ident $place:literal) => {
        #[diagnostic::do_not_recommend]
        impl<$($each),*> Has<$exit, $place> for ($($each,)*) {}
    };
}

exits!([A] A 0);
exits!([A B] A 0 B 1);
exits!([A B C] A 0 B 1 C 2);
exits!([A B C D] A 0 B 1 C 2 D 3);
exits!([A B C D E] A 0 B 1 C 2 D 3 E 4);
exits!([A B C D E F] A 0 B 1 C 2 D 3 E 4 F 5);
exits!([A B C D E F G] A 0 B 1 C 2 D 3 E 4 F 5 G 6);
exits!([A B C D E F G H] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7);
exits!([A B C D E F G H J] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 J 8);
exits!([A B C D E F G H J K] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 J 8 K 9);
exits!([A B C D E F G H J K L] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 J 8 K 9 L 10);
exits!([A B C D E F G H J K L M] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 J 8 K 9 L 10 M 11);

//! A ritual: flags, and the first payload that they make.
#![warn(missing_docs)]

use clap::{Arg, ArgAction, ArgMatches, Args, Command};

use crate::{
    failure::{Failure, Result},
    step::{Graph, Payload, Step},
};

/// A workflow. The struct's fields are its flags, and its doc comments are its help.
pub trait Ritual: Args {
    /// What follows `rituals cast`.
    const NAME: &'static str;

    /// How many steps one cast may take.
    const MAX_STEPS: u32 = 1000;

    /// Whether a cast works on one pull request only. `--max-cost-each` then bounds it, as it
    /// bounds a child cast.
    const FOR_ONE_PULL_REQUEST: bool = false;

    /// The step that a cast starts at.
    type First: Step;

    /// Makes the first step from the flags.
    fn first(self) -> Self::First;
}

/// A ritual with its type erased.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct Listing {
    pub name: &'static str,
    /// The Rust type, which tells two of one name apart.
    pub source: &'static str,
    pub max_steps: u32,
    pub for_one_pull_request: bool,
    /// See [`Catalogue::safe_to_repeat`].
    pub safe_to_repeat: bool,
    pub graph: fn() -> Result<Graph>,
    flags: fn(Command) -> Command,
    first: fn(&ArgMatches) -> Result<Payload>,
}

#[doc(hidden)]
impl Listing {
    pub fn of<R: Ritual>() -> Self {
        Self {
            name: R::NAME,
            source: std::any::type_name::<R>(),
            max_steps: R::MAX_STEPS,
            for_one_pull_request: R::FOR_ONE_PULL_REQUEST,
            safe_to_repeat: false,
            graph: Graph::from::<R::First>,
            flags: R::augment_args,
            first: |matches| Payload::of(&R::from_arg_matches(matches).map_err(refused)?.first()),
        }
    }

    /// The ritual's flags. The last repeat of a flag wins, and a switch also takes a value.
    pub fn command(&self) -> Command {
        let command = (self.flags)(Command::new(self.name));
        command.args_override_self(true).mut_args(|arg| match arg.get_action() {
            ArgAction::SetTrue => valued_switch(arg),
            _ => arg,
        })
    }

    /// The first payload for flags as they are typed.
    pub fn first(&self, flags: &[String]) -> Result<Payload> {
        let matches = self.command().no_binary_name(true).try_get_matches_from(flags);
        let first = matches.map_err(refused).and_then(|matches| (self.first)(&matches));
        first.map_err(|failure| failure.hint(format!("see `rituals cast {} --help`", self.name)))
    }
}

/// Makes a switch work both bare and with `true` or `false`.
pub fn valued_switch(switch: Arg) -> Arg {
    switch
        .action(ArgAction::Set)
        .num_args(0..=1)
        .value_name("BOOL")
        .default_value("false")
        .default_missing_value("true")
        .hide_default_value(true)
        .hide_possible_values(true)
}

fn refused(error: clap::Error) -> Failure {
    let text = error.to_string();
    let cause = text.split("\n\n").next().unwrap_or_default();
    Failure::setup(cause.trim().trim_start_matches("error: "))
}

/// The rituals that can be cast.
#[derive(Clone, Default)]
pub struct Catalogue(Vec<Listing>);

impl Catalogue {
    /// Adds a ritual.
    #[must_use]
    pub fn with<R: Ritual>(mut self) -> Self {
        self.0.push(Listing::of::<R>());
        self
    }

    /// Declares that a ritual, which has been added, looks at the present state before it acts, and
    /// so does nothing twice. When a changed parent starts again, a finished child of this ritual is
    /// cast again. Any other finished child gives the result that it had.
    #[must_use]
    pub fn safe_to_repeat<R: Ritual>(mut self) -> Self {
        for listing in &mut self.0 {
            if listing.name == R::NAME {
                listing.safe_to_repeat = true;
            }
        }
        self
    }

    #[doc(hidden)]
    pub fn all(&self) -> &[Listing] {
        &self.0
    }

    #[doc(hidden)]
    pub fn find(&self, name: &str) -> Result<&Listing> {
        let mut found = self.0.iter().filter(|listing| listing.name == name);
        match (found.next(), found.next()) {
            (Some(listing), None) => Ok(listing),
            (Some(one), Some(other)) => Err(Failure::setup(format!(
                "two rituals are named `{name}`: `{}` and `{}`",
                one.source, other.source
            ))
            .hint("change the `NAME` of one, or leave it out of `main`")),
            (None, _) => Err(Failure::setup(format!("there is no ritual named `{name}`"))
                .hint("`rituals list` shows them all")),
        }
    }
}

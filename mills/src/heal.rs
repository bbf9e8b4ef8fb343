//! The rules of a heal. The steps in `gates` call them through [`pacts::heal::HealRules`].
//!
//! One pull request goes through these modules in turn:
//!
//! 1. `survey` makes its plan.
//! 2. `start` begins a change for each task that needs a commit.
//! 3. `policy` chooses each next move of that change from its `history`. The moves are made in
//!    `diagnose`, `autofix`, `repair` and `finish`.
//! 4. `publish` pushes the commits, and `post` posts reviews, replies and guides.
//! 5. `report` gives the result, in the words of `wording`.
//!
//! With several pull requests, `schedule` orders them, and `wait` follows their CI afterwards.

mod autofix;
mod conflicts;
mod diagnose;
#[cfg(test)]
mod examples;
mod finish;
mod give_up;
mod history;
pub(crate) mod labels;
mod model;
mod outcome;
mod policy;
mod post;
pub(crate) mod prompts;
mod publish;
mod refs;
mod repair;
mod report;
mod schedule;
mod start;
mod survey;
mod wait;
mod wording;

use pacts::heal::HealRules;

#[derive(Default)]
pub struct Heal {
    /// The optional program `mergiraf` is installed.
    pub has_mergiraf: bool,
}

impl HealRules for Heal {}

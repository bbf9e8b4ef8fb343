//! The rules of a heal. The steps in `gates` call them through [`pacts::heal::HealRules`].
//!
//! One pull request goes through these modules in turn:
//!
//! 1. `survey` makes its plan.
//! 2. `kept` takes up commits that an earlier cast did not push, and `start` begins a change for
//!    each task that needs a commit. `base_merge` opens a merge, and `rebase` one for each commit.
//! 3. `policy` chooses each next move of that change from its `history`. The moves are made in
//!    `diagnose`, `autofix`, `repair` and `finish`. `proof` says whether the result is proven.
//! 4. `publish` pushes the commits unless `holds` has a reason not to, and `post` posts reviews,
//!    replies and guides.
//! 5. `report` gives the result, in the words of `wording`.
//!
//! With several pull requests, `schedule` orders them, and `wait` follows their CI afterwards.
//! `record` is what lasts between casts, and `tries` reads the bounds from it. `choice` and `undo`
//! are the user's commands on it. `projects` is `--all`, and `quiet` saves a survey under `--every`.

mod alike_jobs;
mod autofix;
mod base_merge;
mod choice;
mod closing_reply;
mod commit_message;
mod commit_rules;
mod commits;
mod conflicts;
mod dependency_update;
mod diagnose;
#[cfg(test)]
mod examples;
mod findings;
mod finish;
mod give_up;
mod history;
mod holds;
mod kept;
pub(crate) mod labels;
mod model;
mod outcome;
mod parent_work;
pub(crate) mod patch;
mod policy;
mod post;
mod problem;
mod projects;
pub(crate) mod prompts;
mod proof;
mod publish;
mod quick_check;
mod quiet;
mod rebase;
mod record;
mod refs;
mod rejected_commit;
mod repair;
mod report;
mod schedule;
mod start;
mod status_comment;
pub(crate) mod survey;
mod test_count;
mod tries;
mod undo;
mod unreached_tests;
mod wait;
mod wording;

use pacts::heal::HealRules;

pub(crate) use self::{autofix::saved_resolutions, record::is_rejected};

#[derive(Default)]
pub struct Heal {
    /// The optional program `mergiraf` is installed.
    pub has_mergiraf: bool,
}

impl HealRules for Heal {}

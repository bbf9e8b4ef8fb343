//! The heal rituals, and their steps. The rules that the steps call are in `mills::heal`.
//!
//! - `many`: the rituals for several pull requests survey them, and cast one `heal.pr` for each pull request.
//! - `projects`: `--all` casts one `heal.mine` for each project.
//! - `pull`: `heal.pr` takes the tasks of one pull request in turn, and then pushes.
//! - `change`: each task that needs a commit loops through `Judge` until it lands or is given up.
//! - `post`: the tasks that post follow the push.
//! - `choice`: the user accepts, rejects or undoes what a heal has made.

pub mod change;
pub mod choice;
mod flags;
pub mod many;
pub mod post;
pub mod projects;
pub mod pull;
pub mod review;

use pacts::{heal::PullName, project::Task, ritual::Ritual};

pub use self::{
    choice::{HealAccept, HealReject, HealUndo},
    review::ReviewRitual,
};
use self::{
    flags::Flags,
    many::{Muster, Whose},
    pull::Survey,
};
use crate::cli::values;

/// Heal all your open pull requests
///
/// Resolves conflicts, repairs red CI and answers reviewers in worktrees of its own, and pushes
/// only what passes the gate. Your checkout is not touched.
#[derive(clap::Args)]
pub struct HealMine {
    /// Heal every project in `heal.projects`, on one budget
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    flags: Flags,
}

impl Ritual for HealMine {
    const NAME: &'static str = "heal.mine";
    type First = Muster;

    fn first(self) -> Muster {
        Muster::new(if self.all { Whose::AllProjects } else { Whose::Mine }, self.flags)
    }
}

/// Heal the pull request of the branch that you are on
///
/// After the push your branch is fast-forwarded, if it has no uncommitted changes.
#[derive(clap::Args)]
pub struct HealThis {
    #[command(flatten)]
    flags: Flags,
}

impl Ritual for HealThis {
    const NAME: &'static str = "heal.this";
    type First = Muster;

    fn first(self) -> Muster {
        Muster::this_branch(self.flags)
    }
}

/// Heal one of your pull requests, by its number or its URL
#[derive(clap::Args)]
pub struct HealPr {
    /// The pull request's number or URL
    #[arg(value_name = "PULL", value_parser = values::pull_request)]
    #[arg(required_unless_present = "number", conflicts_with = "number")]
    pull: Option<PullName>,

    /// The same, as a flag
    #[arg(long, value_name = "N", value_parser = values::pull_request)]
    number: Option<PullName>,

    #[command(flatten)]
    flags: Flags,
}

impl Ritual for HealPr {
    const NAME: &'static str = "heal.pr";
    const FOR_ONE_PULL_REQUEST: bool = true;
    type First = Survey;

    fn first(self) -> Survey {
        // `required_unless_present` has refused a command line with neither.
        let Some(name) = self.pull.or(self.number) else { unreachable!() };
        Survey::FirstTry(name, self.flags)
    }
}

/// Repair a red base branch, through a new pull request
///
/// The base itself is never pushed to. Nothing is done while an earlier repair is open.
#[derive(clap::Args)]
#[command(mut_arg("tasks", |tasks| tasks.hide(true)), mut_arg("jobs", |jobs| jobs.hide(true)))]
pub struct HealMain {
    #[command(flatten)]
    flags: Flags,
}

impl Ritual for HealMain {
    const NAME: &'static str = "heal.main";
    const FOR_ONE_PULL_REQUEST: bool = true;
    type First = Survey;

    fn first(self) -> Survey {
        Survey::FirstTry(PullName::Base, self.flags.only(Task::Ci))
    }
}

/// Resolve this branch's conflicts with its base, and no more
#[derive(clap::Args)]
#[command(mut_arg("tasks", |tasks| tasks.hide(true)))]
pub struct MergeRitual {
    #[command(flatten)]
    flags: Flags,
}

impl Ritual for MergeRitual {
    const NAME: &'static str = "merge";
    type First = Muster;

    fn first(self) -> Muster {
        Muster::this_branch(self.flags.only(Task::Merge))
    }
}

/// Repair this branch's red CI, and no more
#[derive(clap::Args)]
#[command(mut_arg("tasks", |tasks| tasks.hide(true)))]
pub struct CiRitual {
    #[command(flatten)]
    flags: Flags,
}

impl Ritual for CiRitual {
    const NAME: &'static str = "ci";
    type First = Muster;

    fn first(self) -> Muster {
        Muster::this_branch(self.flags.only(Task::Ci))
    }
}

/// Answer the reviewers of this branch, and no more
///
/// Shows a card for each waiting thread, and you decide. Replies go out after their fixes are
/// pushed.
#[derive(clap::Args)]
#[command(mut_arg("tasks", |tasks| tasks.hide(true)))]
pub struct AnswerRitual {
    #[command(flatten)]
    flags: Flags,
}

impl Ritual for AnswerRitual {
    const NAME: &'static str = "answer";
    type First = Muster;

    fn first(self) -> Muster {
        Muster::this_branch(self.flags.only(Task::Answer))
    }
}

/// Post a guide to trying this branch by hand
#[derive(clap::Args)]
#[command(mut_arg("tasks", |tasks| tasks.hide(true)))]
pub struct GuideRitual {
    #[command(flatten)]
    flags: Flags,
}

impl Ritual for GuideRitual {
    const NAME: &'static str = "guide";
    type First = Muster;

    fn first(self) -> Muster {
        Muster::this_branch(self.flags.only(Task::Guide))
    }
}

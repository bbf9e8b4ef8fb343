//! The user's word on what a heal has made: accept it, reject it, or undo its push.

use pacts::{
    cast::Cast,
    forge::ForgeKind,
    heal::{Accepted, HealReport, Options, PullName},
    ritual::Ritual,
    step::{Done, Outcome, Step, done, gave_up},
};
use serde::{Deserialize, Serialize};

use crate::cli::values;

#[derive(clap::Args, Serialize, Deserialize)]
pub struct Which {
    /// The pull request's number or URL, or `base`
    #[arg(value_name = "PULL", value_parser = values::pull_request_or_base)]
    pull: PullName,

    /// Where the pull request is [default: wherever the remote is]
    #[arg(long)]
    forge: Option<ForgeKind>,
}

impl Which {
    fn options(&self) -> Options {
        Options { forge: self.forge, ..Options::default() }
    }
}

/// Push the work that is held for a pull request, with no agent call
///
/// If the branch has moved, the work is carried over and gated again.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct HealAccept {
    #[command(flatten)]
    which: Which,
}

impl Ritual for HealAccept {
    const NAME: &'static str = "heal.accept";
    type First = Self;

    fn first(self) -> Self {
        self
    }
}

impl Step for HealAccept {
    type Exits = (Done<HealReport>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let heal = cast.services().heal();
        let scope = heal.scope_of(cast, &self.which.pull, self.which.forge).await?;
        let Accepted { statuses, is_pushed } =
            heal.accept(cast, &scope, self.which.options()).await?;
        let report = heal.report(cast, statuses);
        if is_pushed { done(report) } else { gave_up(report) }
    }
}

/// Drop the work that is held for a pull request, for good
///
/// The same problem is left alone from then on, until you give a hint or --retry.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct HealReject {
    #[command(flatten)]
    which: Which,

    /// What to do instead. The next cast tries again with your words
    #[arg(long, value_name = "TEXT", value_parser = values::hint, allow_hyphen_values = true)]
    hint: Option<String>,
}

impl Ritual for HealReject {
    const NAME: &'static str = "heal.reject";
    type First = Self;

    fn first(self) -> Self {
        self
    }
}

impl Step for HealReject {
    type Exits = (Done<HealReport>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let heal = cast.services().heal();
        let scope = heal.scope_of(cast, &self.which.pull, self.which.forge).await?;
        let options = Options { hint: self.hint, ..self.which.options() };
        done(heal.report(cast, heal.reject(cast, &scope, options).await?))
    }
}

/// Take back the last heal that was pushed to a pull request
///
/// A repair is reverted. After a merge or a rebase the branch is moved back, unless other commits follow.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct HealUndo {
    #[command(flatten)]
    which: Which,
}

impl Ritual for HealUndo {
    const NAME: &'static str = "heal.undo";
    type First = Self;

    fn first(self) -> Self {
        self
    }
}

impl Step for HealUndo {
    type Exits = (Done<HealReport>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let heal = cast.services().heal();
        let scope = heal.scope_of(cast, &self.which.pull, self.which.forge).await?;
        done(heal.report(cast, heal.undo(cast, &scope, self.which.options()).await?))
    }
}

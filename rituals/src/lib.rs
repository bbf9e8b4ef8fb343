//! Runs coding agents inside typed steps, and keeps pull requests healthy.
//!
//! A ritual is a [`prelude::Ritual`] that names its first [`prelude::Step`]. A binary that calls
//! [`main`] with it gets the whole command line: `cast`, `list`, `show` and `log`.
//!
//! ```no_run
//! use rituals::prelude::*;
//!
//! /// Make the linter pass
//! #[derive(clap::Args)]
//! struct Lint {
//!     #[arg(long, default_value_t = 3)]
//!     bound: u32,
//! }
//!
//! impl Ritual for Lint {
//!     const NAME: &'static str = "lint";
//!     type First = Attempt;
//!
//!     fn first(self) -> Attempt {
//!         Attempt { left: self.bound }
//!     }
//! }
//!
//! #[derive(Serialize, Deserialize)]
//! struct Attempt {
//!     left: u32,
//! }
//!
//! impl Step for Attempt {
//!     type Exits = (Attempt, Done<&'static str>);
//!
//!     async fn run(self, cast: &Cast) -> Outcome<Self> {
//!         let lint = cast.shell("cargo clippy -- -D warnings").await?;
//!         if lint.passed() {
//!             return done("clean");
//!         }
//!         if self.left == 0 {
//!             return gave_up("warnings are left");
//!         }
//!         cast.coding("Repair what the linter reports.").evidence(&lint).await?;
//!         next(Attempt { left: self.left - 1 })
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     rituals::main(rituals::built_in().with::<Lint>())
//! }
//! ```
#![warn(missing_docs)]

use gates::ritual::{
    check_setup, cover_diff, fix_tests, heal, identify, labels, merge_ready, prompt, triage,
};
pub use inits::{app::main, trial};
pub use pacts::{prelude, ritual::Catalogue};

/// The calls that a [`prelude::Cast`] makes, and what they give. A ritual seldom names these.
///
/// This has an agent edit a pull request in a pooled worktree, and pushes the result if it
/// passes the hooks, the guard and the gate:
///
/// ```no_run
/// use rituals::prelude::*;
///
/// async fn tend(cast: &Cast, pull: &Pull) -> Result<()> {
///     let files = cast.git().checkout_pull(pull).await?;
///     let edited = cast.coding("Bring the changelog up to date.").on(&files).await?;
///     let files = files.with(&edited.tree);
///
///     let landing = cast.land(&files, "docs: update the changelog").await?;
///     if let Landed::Committed(commit) = landing.result
///         && cast.git().push(pull, &commit).await? == Pushed::Arrived
///     {
///         cast.forge().comment(pull.number, "changelog", "Updated the changelog.").await?;
///     }
///     Ok(())
/// }
/// ```
pub mod calls {
    pub use pacts::{
        author::{Forge, Git},
        budget::{Spend, Usd},
        child::Child,
        coding::{Coding, Typed},
        decide::Decide,
        failure::{Cause, FailureKind},
        forge::{Comment, Discussion, Issue, Issues, Opened, Posted, Pulls},
        guard::{Offence, Verdict},
        land::{GateFailure, Land, Objection},
        project::Project,
        scm::TreeId,
        shell::{Output, Shell},
        step::Finish,
        tasks::Tasks,
    };
}

/// The rituals that come with the binary.
pub fn built_in() -> Catalogue {
    Catalogue::default()
        .with::<heal::HealMine>()
        .with::<heal::HealThis>()
        .with::<heal::HealPr>()
        .with::<heal::HealMain>()
        .with::<heal::HealAccept>()
        .with::<heal::HealReject>()
        .with::<heal::HealUndo>()
        .with::<check_setup::CheckSetup>()
        .with::<heal::MergeRitual>()
        .with::<heal::CiRitual>()
        .with::<heal::ReviewRitual>()
        .with::<heal::AnswerRitual>()
        .with::<heal::GuideRitual>()
        .with::<identify::Identify>()
        .with::<labels::Labels>()
        .with::<labels::HealLabels>()
        .with::<labels::IdentifyLabels>()
        .with::<fix_tests::FixTests>()
        .with::<merge_ready::MergeReady>()
        .with::<cover_diff::CoverDiff>()
        .with::<triage::Triage>()
        .with::<prompt::Prompt>()
        .safe_to_repeat::<heal::HealMine>()
        .safe_to_repeat::<heal::HealThis>()
        .safe_to_repeat::<heal::HealPr>()
        .safe_to_repeat::<heal::HealMain>()
        .safe_to_repeat::<heal::MergeRitual>()
        .safe_to_repeat::<heal::CiRitual>()
}

/// The `main` of the installed binary, which also builds and runs a project's own rituals.
#[doc(hidden)]
pub fn run_command_line() -> std::process::ExitCode {
    use pacts::project_rituals::Library;
    inits::app::run(built_in(), Some(include!(concat!(env!("OUT_DIR"), "/library.rs"))))
}

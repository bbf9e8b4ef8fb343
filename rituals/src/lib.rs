//! Runs coding agents inside typed steps, and keeps pull requests healthy.
//!
//! A ritual is a [`prelude::Ritual`] that names its first [`prelude::Step`]. A binary that calls
//! [`main`] with it gets the whole command line: `cast`, `list`, `show` and `log`.
//!
//! ```no_run
//! use rituals::prelude::*;
//! use serde::{Deserialize, Serialize};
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

use gates::ritual::{fix_tests, heal, prompt};
pub use inits::app::main;
pub use pacts::ritual::Catalogue;

/// What a ritual is written with.
pub mod prelude {
    pub use clap;
    pub use pacts::{
        agent::Effort,
        cast::Cast,
        coding::Reply,
        failure::{Failure, Result},
        prompt::Evidence,
        ritual::Ritual,
        shell::ShellRun,
        step::{Done, Outcome, Step, done, gave_up, next},
    };
}

/// The rituals that come with the binary.
pub fn built_in() -> Catalogue {
    Catalogue::default()
        .with::<heal::HealMine>()
        .with::<heal::HealThis>()
        .with::<heal::HealPr>()
        .with::<heal::Merge>()
        .with::<heal::Ci>()
        .with::<fix_tests::FixTests>()
        .with::<prompt::Prompt>()
}

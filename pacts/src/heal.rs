//! Healing pull requests: the data that the steps carry, and the rules that they call.
//!
//! A [`Plan`] says what one pull request needs, and a [`Work`] is that plan being carried out. Each
//! merge, repair or round of answers is a [`Change`]. What happens is recorded as [`Note`]s, which
//! become words only when they are reported.

mod answer;
mod change;
mod note;
mod plan;
mod record;
mod report;
mod review;
mod rules;
mod schedule;
mod settings;
mod tries;
mod update;
mod work;

pub use self::{
    answer::*, change::*, note::*, plan::*, record::*, report::*, review::*, rules::*, schedule::*,
    settings::*, tries::*, update::*, work::*,
};

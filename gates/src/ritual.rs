//! The built-in rituals.

pub mod fix_tests;
pub mod heal;
pub mod prompt;

use pacts::{
    cast::Cast,
    failure::{Failure, Result},
};

/// Keeps other casts out of the user's checkout until this one ends.
fn hold_checkout(cast: &Cast) -> Result<()> {
    let root = cast.project().root.display();
    match cast.hold(&format!("the checkout {root}"))? {
        true => Ok(()),
        false => Err(Failure::paused(format!("another cast is working in {root}"))
            .hint("wait for it to end; `rituals log` shows which it is")),
    }
}

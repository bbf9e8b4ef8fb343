//! Keeping other casts away from something on the forge.

use pacts::{cast::Cast, failure::Result, forge::ForgeKind};

/// Holds `what` until the cast ends. False if another of the user's casts has it.
pub async fn claim(cast: &Cast, forge: Option<ForgeKind>, what: &str) -> Result<bool> {
    let forge = cast.services().forge(forge).await?;
    let place = match forge.remote() {
        Some(_) => forge.name(),
        // Every repository's local forge has the same name.
        None => cast.services().scm().await?.location().display().to_string(),
    };
    cast.hold(&format!("{what} of {place}"))
}

//! Keeping other casts away from something on the forge.

use pacts::{cast::Cast, failure::Result, forge::ForgeKind};

/// Holds `what` until the cast ends. False if another of the user's casts has it.
pub(super) async fn claim(cast: &Cast, forge: Option<ForgeKind>, what: &str) -> Result<bool> {
    let (scm, forge) = (cast.services().scm().await?, cast.services().forge(forge).await?);
    // Every repository's local forge has the same name.
    let place =
        forge.remote().map_or_else(|| scm.location().display().to_string(), |_| forge.name());
    cast.hold(&format!("{what} of {place}"))
}

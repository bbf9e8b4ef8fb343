//! Keeping other casts away from something on the forge.

use pacts::{
    cast::Cast,
    failure::Result,
    forge::{Forge, ForgeKind},
    scm::Scm,
};

/// Holds `what` until the cast ends. False if another of the user's casts has it.
pub async fn claim(cast: &Cast, forge: Option<ForgeKind>, what: &str) -> Result<bool> {
    let forge = cast.services().forge(forge).await?;
    let repository = repository_name(&*forge, &*cast.services().scm().await?);
    cast.hold(&format!("{what} of {repository}"))
}

/// The name that all clones of a repository share.
pub fn repository_name(forge: &dyn Forge, scm: &dyn Scm) -> String {
    match forge.remote() {
        Some(_) => forge.name(),
        // Every repository's local forge has the same name.
        None => scm.location().display().to_string(),
    }
}

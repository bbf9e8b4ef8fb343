//! Binds the queue, in a build that has one.

use std::sync::Arc;

use pacts::{failure::Result, queue::Scheduler};

use crate::services::Parts;

#[cfg(feature = "temporal")]
pub async fn connect(parts: Parts) -> Result<Arc<dyn Scheduler>> {
    use links::{forge::locate, queue::temporal::Temporal};
    use pacts::services::Services;

    let project = parts.project.clone();
    let processes = parts.processes.clone();
    let view = parts.view.clone();
    let remotes = crate::services::Bound::new(parts).scm().await?.remotes().await?;
    let repository = locate::repository(&project, &remotes, &*processes).await?;
    Ok(Arc::new(Temporal::connect(&repository, Arc::new(move |text| view.notice(text))).await?))
}

#[cfg(not(feature = "temporal"))]
pub async fn connect(_: Parts) -> Result<Arc<dyn Scheduler>> {
    Err(pacts::failure::Failure::setup("this program was built without Temporal").hint(
        "install it with `cargo install --locked --path rituals --features temporal`\n\
         for rituals of your own, add `features = [\"temporal\"]` to `rituals` in their Cargo.toml",
    ))
}

//! What `cast.forge()`, `cast.git()`, `cast.guard()` and `cast.hold_checkout()` do.

mod forge;
mod git;

use pacts::{
    cast::{CastPort, MediumCall, type_check},
    failure::{Failure, Result},
    guard::{Finding, PlannedCommit},
    pool::Checkout,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::running::RunningCast;

impl RunningCast {
    pub(super) async fn run_guard(&self, checkout: &Checkout) -> Result<Value> {
        let inspect = async {
            let scm = self.services.scm().await?;
            let tree = &checkout.tree;
            let paths = scm.changed_paths(&scm.tree_of(&checkout.head).await?, tree).await?;
            let parents = checkout.parents();
            let commit = PlannedCommit::new(&parents, tree, &paths);
            let mut findings = self.services.guard().inspect_commit(&*scm, commit).await?;
            // Callers take an empty list for a yes, and a note is no objection.
            findings.retain(Finding::is_objection);
            Ok(findings)
        };
        self.journaled("guard", checkout.branch.to_string(), checkout, inspect).await
    }

    pub(super) fn lock_checkout(&self) -> Result<()> {
        let root = self.order.project.root.display();
        if self.hold(&format!("the checkout {root}"))? {
            return Ok(());
        }
        Err(Failure::paused(format!("another cast is working in {root}"))
            .hint("wait for it to end; `rituals log` shows which it is"))
    }

    /// A call whose title is part of its key, so `args` need hold only what the title leaves out.
    async fn titled<T: Serialize + DeserializeOwned>(
        &self,
        medium: &str,
        title: String,
        args: impl Serialize,
        work: impl Future<Output = Result<T>> + Send,
    ) -> Result<Value> {
        self.journaled(medium, title.clone(), (title, args), work).await
    }

    async fn journaled<T: Serialize + DeserializeOwned>(
        &self,
        medium: &str,
        title: String,
        args: impl Serialize,
        work: impl Future<Output = Result<T>> + Send,
    ) -> Result<Value> {
        let call = MediumCall {
            medium: medium.to_owned(),
            title,
            args: serde_json::to_value(args)?,
            result_type: type_check::<T>,
        };
        self.medium(call, Box::pin(async { Ok(serde_json::to_value(work.await?)?) })).await
    }
}

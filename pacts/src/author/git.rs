//! Git, as journaled calls.

use serde::de::DeserializeOwned;

use crate::{
    cast::Cast,
    failure::Result,
    forge::Pull,
    pool::Checkout,
    scm::{Branch, CommitId, Pushed},
};

/// The arguments of one call on [`Git`].
#[doc(hidden)]
pub enum GitCall<'a> {
    CurrentBranch,
    Checkout { name: &'a str },
    CheckoutPull(&'a Pull),
    ChangedPaths(&'a Checkout),
    Commit { checkout: &'a Checkout, message: &'a str },
    Push { pull: &'a Pull, commit: &'a CommitId },
}

/// The project's repository. Each call is journaled.
#[derive(Clone, Copy)]
pub struct Git<'a>(pub(super) &'a Cast);

impl Git<'_> {
    /// The branch that the user has checked out, if any.
    pub async fn current_branch(self) -> Result<Option<Branch>> {
        self.call(GitCall::CurrentBranch).await
    }

    /// The files of a branch, a tag or a commit, for calls in the pool.
    pub async fn checkout(self, name: &str) -> Result<Checkout> {
        self.call(GitCall::Checkout { name }).await
    }

    /// The files of a pull request, for calls in the pool. It is fetched if need be.
    pub async fn checkout_pull(self, pull: &Pull) -> Result<Checkout> {
        self.call(GitCall::CheckoutPull(pull)).await
    }

    /// The paths in which `checkout` differs from its `head`.
    pub async fn changed_paths(self, checkout: &Checkout) -> Result<Vec<String>> {
        self.call(GitCall::ChangedPaths(checkout)).await
    }

    /// Commits the files of `checkout` on its `head`, signed if git is set to sign.
    ///
    /// No branch moves. The commit is kept under `refs/rituals/made/` until it is pushed.
    pub async fn commit(self, checkout: &Checkout, message: &str) -> Result<CommitId> {
        self.call(GitCall::Commit { checkout, message }).await
    }

    /// Moves a pull request's branch forward to `commit`. It never forces, and runs no check.
    ///
    /// A fork's branch and the default branch are refused.
    pub async fn push(self, pull: &Pull, commit: &CommitId) -> Result<Pushed> {
        self.call(GitCall::Push { pull, commit }).await
    }

    async fn call<T: DeserializeOwned>(self, call: GitCall<'_>) -> Result<T> {
        Ok(crate::json::from_value(&self.0.port().git(call).await?)?)
    }
}

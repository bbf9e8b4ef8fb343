//! The files of a pull request, for calls in the pool.

use pacts::{
    failure::{Failure, Result},
    forge::{Forge, Pull},
    pool::Checkout,
    scm::Scm,
};

/// Fetches the pull request's commits if the repository lacks them.
pub async fn fetch(forge: &dyn Forge, scm: &dyn Scm, pull: &Pull) -> Result<Checkout> {
    let Pull { number, branch, head, base, base_head, .. } = pull.clone();
    if let Some(remote) = forge.remote()
        && !scm.fetch(remote, &[head.clone(), base_head.clone()]).await?.is_empty()
    {
        return Err(Failure::failed(format!("{remote} lacks the commits of {number}"))
            .hint("cast afresh, so that the pull request is read again"));
    }
    if let Some(remote) = forge.remote() {
        scm.deepen(remote, &[[head.clone(), base_head.clone()]]).await?;
    }
    let tree = scm.tree_of(&head).await?;
    let foreign_pull = pull.number_if_foreign();
    Ok(Checkout { tree, head, branch, merging: None, base, base_head, foreign_pull })
}

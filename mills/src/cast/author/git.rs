//! An author's calls to git.

use pacts::{
    author::GitCall,
    cast::CastPort,
    failure::{Failure, Result},
    forge::{Home, Pull},
    pool::Checkout,
    scm::{Branch, CommitId, Destination, NewCommit, Pushed},
    text::headline,
};
use serde_json::Value;

use crate::{cast::running::RunningCast, specs};
use crate::{land::made_ref, pull_files};

const MEDIUM: &str = "git";

impl RunningCast {
    pub(in crate::cast) async fn run_git(&self, call: GitCall<'_>) -> Result<Value> {
        match call {
            GitCall::CurrentBranch => {
                let work = async { self.services.scm().await?.current_branch().await };
                self.titled(MEDIUM, "read the current branch".into(), (), work).await
            }
            GitCall::Checkout { name } => {
                self.titled(MEDIUM, format!("read {name}"), (), self.checkout_named(name)).await
            }
            GitCall::CheckoutPull(pull) => {
                let title = format!("fetch {}", pull.number);
                let heads = (&pull.head, &pull.base_head);
                self.titled(MEDIUM, title, heads, self.checkout_pull(pull)).await
            }
            GitCall::ChangedPaths(checkout) => {
                let work = async {
                    let scm = self.services.scm().await?;
                    scm.changed_paths(&scm.tree_of(&checkout.head).await?, &checkout.tree).await
                };
                self.titled(MEDIUM, "list the changed files".into(), checkout, work).await
            }
            GitCall::Commit { checkout, message } => self.commit(checkout, message).await,
            GitCall::Push { pull, commit } => self.push(pull, commit).await,
        }
    }

    async fn checkout_named(&self, name: &str) -> Result<Checkout> {
        let scm = self.services.scm().await?;
        let head = scm.commit_named(name).await?.ok_or_else(|| {
            Failure::setup(format!("`{name}` names no commit"))
                .hint("give a branch, a tag or a commit of this repository")
        })?;
        // Git allows more in the name of a commit, such as `HEAD~2`, than in that of a branch.
        let is_branch = scm.local_branch(&Branch::new(name)).await?.is_some();
        let branch = Branch::new(if is_branch { name } else { "rituals" });
        Ok(Checkout {
            tree: scm.tree_of(&head).await?,
            base: branch.clone(),
            base_head: head.clone(),
            merging: None,
            foreign_pull: None,
            head,
            branch,
        })
    }

    async fn checkout_pull(&self, pull: &Pull) -> Result<Checkout> {
        let forge = self.services.forge(None).await?;
        pull_files::fetch(&*forge, &*self.services.scm().await?, pull).await
    }

    async fn commit(&self, checkout: &Checkout, message: &str) -> Result<Value> {
        let new = NewCommit {
            tree: checkout.tree.clone(),
            parents: checkout.parents(),
            message: self.hide(message),
            draft: false,
        };
        let work = async {
            let scm = self.services.scm().await?;
            let commit = scm.commit(&new).await?;
            scm.keep(&made_ref(&commit), &commit).await?;
            Ok(commit)
        };
        let title = format!("commit {}", headline(&new.message, specs::TITLE_CHARS));
        self.titled(MEDIUM, title, &new, work).await
    }

    async fn push(&self, pull: &Pull, commit: &CommitId) -> Result<Value> {
        let Pull { number, branch, head, .. } = pull;
        let refused = |why| Failure::failed(format!("cannot push to {number}: {why}"));
        let Home::Here(destination) = &pull.home else {
            return Err(refused("its branch is not in this repository"));
        };
        if pull.from_default_branch {
            return Err(refused("its branch is the default branch"));
        }
        let work = async {
            let scm = self.services.scm().await?;
            if scm.merge_base(head, commit).await?.as_ref() != Some(head) {
                return Err(refused("the commit does not follow from its head"));
            }
            let mut _delay = None;
            if *destination == Destination::Local {
                _delay = Some(self.delay_stop());
            }
            let pushed = scm.push(destination, branch, head, commit).await?;
            if pushed == Pushed::Arrived {
                scm.forget(&made_ref(commit)).await?;
            }
            Ok(pushed)
        };
        let title = format!("push {} to {branch}", commit.short());
        self.titled(MEDIUM, title, (head, commit), work).await
    }
}

//! Reads pull requests whole: with their checks, their reviews and the rules of their base.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::{join_all, try_join};
use pacts::{
    failure::{Failure, Result},
    forge::{Check, Home, Protection, Pull, Pulls, Unreadable},
    scm::{Branch, CommitId, Destination},
};

use super::{Gitea, paging::Listing, required_checks::RequiredChecks, wire};
use crate::forge::{address::below, base_is_gone, isolate_failure};

/// A base branch, read once for all the pull requests to it.
pub(super) struct Base {
    head: CommitId,
    required: RequiredChecks,
}

impl Gitea {
    pub(super) async fn base(&self, name: &Branch) -> Result<Base> {
        let branch = self.branch_named(name).await?.ok_or_else(base_is_gone)?;
        let patterns = if branch.enable_status_check { branch.status_check_contexts } else { None };
        Ok(Base {
            head: branch.commit.id,
            required: RequiredChecks::new(patterns.unwrap_or_default()),
        })
    }

    /// The newest status of each name. `None` if Gitea does not know the commit.
    pub(super) async fn statuses(&self, commit: &CommitId) -> Result<Option<Vec<wire::Status>>> {
        let url = self.site.url(["commits", commit.as_str(), "status"]);
        Listing::of(url).under("statuses").read(&self.http).await
    }

    pub(super) async fn statuses_of_head(&self, head: &CommitId) -> Result<Vec<wire::Status>> {
        self.statuses(head).await?.ok_or_else(|| self.withheld("checks"))
    }

    fn withheld(&self, what: &str) -> Failure {
        Failure::failed(format!("{} does not show its {what}", self.site.host))
    }

    /// The permissions inside a pull request are not always the user's, so each repository is read.
    async fn may_push(&self, pull: &wire::Pull, fork: &wire::Repository) -> Result<bool> {
        let writes = async |repository: &str| {
            let url = below(&self.site.api, ["repos"].into_iter().chain(repository.split('/')));
            Ok::<_, Failure>(
                self.get::<wire::Access>(url).await?.is_some_and(|access| access.permissions.push),
            )
        };
        Ok(writes(&fork.full_name).await?
            || pull.allow_maintainer_edit && writes(&self.site.repository).await?)
    }

    pub(super) async fn complete_all(&self, mut listed: Vec<wire::Pull>) -> Result<Pulls> {
        listed.sort_by_key(|pull| pull.number);
        listed.dedup_by_key(|pull| pull.number);
        let excess = listed.len().saturating_sub(Pulls::LIMIT);
        let listed = &listed[excess..];

        let names: BTreeSet<_> = listed.iter().map(|pull| &pull.base.label).collect();
        let bases = join_all(names.iter().map(|name| self.base(name))).await;
        let bases: BTreeMap<_, _> = names.into_iter().zip(bases).collect();
        let completed = join_all(listed.iter().map(|found| async {
            self.complete(found, bases[&found.base.label].as_ref().map_err(Failure::clone)?).await
        }));

        let mut pulls = Pulls { truncated: excess > 0, ..Pulls::default() };
        for (found, pull) in listed.iter().zip(completed.await) {
            match isolate_failure(pull)? {
                Ok(pull) => pulls.read.push(pull),
                Err(failure) => pulls.unreadable.push(Unreadable {
                    number: found.number,
                    branch: found.head.label.clone(),
                    url: Some(found.html_url.clone()),
                    why: failure.message,
                }),
            }
        }
        Ok(pulls)
    }

    pub(super) async fn complete(&self, found: &wire::Pull, base: &Base) -> Result<Pull> {
        let (statuses, reviews) =
            try_join(self.statuses_of_head(&found.head.sha), self.reviews(found.number)).await?;
        let events =
            Listing::of(self.site.url(["issues", &found.number.0.to_string(), "timeline"]))
                .with_hidden_entries(reviews.iter().map(|review| review.comments_count).sum())
                .read(&self.http)
                .await?
                .ok_or_else(|| self.withheld("timeline"))?;
        let is_here = found.head.repo_id == found.base.repo_id;
        let home = match &found.head.repo {
            Some(_) if !found.head.is_branch() => Home::Gone,
            Some(_) if is_here => Home::Here(Destination::Remote(self.site.remote.clone())),
            Some(fork) => self.site.fork(fork.full_name.clone(), self.may_push(found, fork).await?),
            None => Home::Gone,
        };
        let default = found.base.repo.as_ref().map(|repository| &repository.default_branch);
        let approved = wire::is_approved(&reviews);
        let reported: Vec<_> = statuses.iter().map(|status| status.context.as_str()).collect();
        let protection = Protection {
            missing_checks: base.required.missing_among(&reported),
            push_resets_approval: approved && self.dismisses_approvals(&found.base.label).await?,
            ..Protection::default()
        };
        let author = found.author(self.user().await?);
        Ok(Pull {
            number: found.number,
            title: found.title.clone(),
            url: Some(found.html_url.clone()),
            mine: author.is_me,
            author,
            updated: found.updated_at,
            branch: found.head.label.clone(),
            head: found.head.sha.clone(),
            home,
            base: found.base.label.clone(),
            base_head: base.head.clone(),
            from_default_branch: is_here && default == Some(&found.head.label),
            labels: found.labels.iter().flatten().map(|label| label.name.clone()).collect(),
            draft: found.draft,
            approved,
            auto_merge: wire::is_scheduled_to_merge(&events),
            in_merge_queue: false,
            checks: statuses
                .into_iter()
                .map(|status| Check {
                    required: base.required.has(&status.context),
                    ..status.into()
                })
                .collect(),
            protection,
        })
    }
}

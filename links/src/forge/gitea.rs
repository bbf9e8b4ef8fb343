//! Gitea and Forgejo, over REST.

mod paging;
mod required;
mod wire;

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use futures_util::future::{join_all, try_join, try_join_all};
use pacts::{
    failure::{Failure, FailureKind, Result},
    forge::{Check, Forge, Home, Pull, PullNumber, Pulls, Rerun, Unreadable},
    scm::{Branch, CommitId, Destination},
};
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use url::Url;

use self::{paging::Listing, required::Required};
use super::{
    Notice,
    address::below,
    http::{Http, Request},
    locate::Site,
    token::Token,
};

pub struct Gitea {
    site: Site,
    http: Http,
    user: OnceCell<wire::User>,
}

/// A base branch, read once for all the pull requests to it.
struct Base {
    head: CommitId,
    required: Required,
}

impl Gitea {
    pub fn new(site: Site, token: Token, notice: Notice) -> Self {
        Self { http: Http::new(&site.api, Some(token), notice), site, user: OnceCell::new() }
    }

    async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<Option<T>> {
        self.http.read(&Request::get(url)).await?.json_if_found()
    }

    async fn user(&self) -> Result<&wire::User> {
        let user = || async {
            self.get(below(&self.site.api, ["user"])).await?.ok_or_else(|| {
                Failure::setup(format!("there is no Gitea API at {}", self.site.api))
                    .hint("check that `--forge` and `api_url` fit this host")
            })
        };
        self.user.get_or_try_init(user).await
    }

    async fn base(&self, name: &Branch) -> Result<Base> {
        let url = self.site.url(["branches"].into_iter().chain(name.as_str().split('/')));
        let branch: wire::BaseBranch =
            self.get(url).await?.ok_or_else(|| Failure::failed("its base branch is gone"))?;
        let patterns = branch.status_check_contexts.filter(|_| branch.enable_status_check);
        Ok(Base { head: branch.commit.id, required: Required::new(patterns.unwrap_or_default()) })
    }

    /// The newest status of each name.
    async fn statuses(&self, commit: &CommitId) -> Result<Vec<wire::Status>> {
        let url = self.site.url(["commits", commit.as_str(), "status"]);
        Ok(Listing::of(url).under("statuses").read(&self.http).await?.unwrap_or_default())
    }

    async fn complete(&self, found: &wire::Pull, base: &Base) -> Result<Pull> {
        let number = found.number.0.to_string();
        let reviews = Listing::of(self.site.url(["pulls", &number, "reviews"])).read(&self.http);
        let (statuses, reviews) = try_join(self.statuses(&found.head.sha), reviews).await?;
        let reviews: Vec<wire::Review> = reviews.unwrap_or_default();
        let events = Listing::of(self.site.url(["issues", &number, "timeline"]))
            .thinned_by(reviews.iter().map(|review| review.comments_count).sum())
            .read(&self.http)
            .await?;
        let is_here = found.head.repo_id == found.base.repo_id;
        let home = match &found.head.repo {
            Some(_) if !found.head.is_branch() => Home::Gone,
            Some(_) if is_here => Home::Here(Destination::Remote(self.site.remote.clone())),
            Some(fork) => self.site.fork(fork.full_name.clone()),
            None => Home::Gone,
        };
        let default = found.base.repo.as_ref().map(|repository| &repository.default_branch);
        Ok(Pull {
            number: found.number,
            title: found.title.clone(),
            url: Some(found.html_url.clone()),
            mine: found.is_by(self.user().await?),
            updated: found.updated_at,
            branch: found.head.label.clone(),
            head: found.head.sha.clone(),
            home,
            base: found.base.label.clone(),
            base_head: base.head.clone(),
            from_default_branch: is_here && default == Some(&found.head.label),
            labels: found.labels.iter().flatten().map(|label| label.name.clone()).collect(),
            draft: found.draft,
            approved: wire::is_approved(&reviews),
            auto_merge: wire::is_scheduled_to_merge(&events.unwrap_or_default()),
            in_merge_queue: false,
            checks: statuses
                .into_iter()
                .map(|status| Check {
                    required: base.required.has(&status.context),
                    ..status.into()
                })
                .collect(),
        })
    }
}

#[async_trait]
impl Forge for Gitea {
    fn name(&self) -> String {
        self.site.name()
    }

    fn remote(&self) -> Option<&str> {
        Some(&self.site.remote)
    }

    async fn my_pulls(&self, branch: Option<&Branch>) -> Result<Pulls> {
        let user = self.user().await?;
        let mut url = self.site.url(["pulls"]);
        url.query_pairs_mut().append_pair("state", "open").append_pair("poster", &user.login);
        let listed = Listing::of(url).read(&self.http).await?;
        let mut listed: Vec<wire::Pull> = listed.ok_or_else(|| self.site.not_found())?;
        // An older server ignores `poster`.
        listed.retain(|pull| pull.is_by(user) && branch.is_none_or(|b| *b == pull.head.label));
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
            match pull {
                Ok(pull) => pulls.read.push(pull),
                Err(failure) if failure.kind != FailureKind::Failed => return Err(failure),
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

    async fn pull(&self, number: PullNumber) -> Result<Option<Pull>> {
        match self.get::<wire::Pull>(self.site.url(["pulls", &number.0.to_string()])).await? {
            Some(found) if found.state == "open" => {
                self.complete(&found, &self.base(&found.base.label).await?).await.map(Some)
            }
            Some(_) => Ok(None),
            // A hidden repository gives the same 404 as a missing pull request.
            None => match self.get::<wire::Repository>(self.site.url([])).await? {
                Some(_) => Ok(None),
                None => Err(self.site.not_found()),
            },
        }
    }

    async fn checks(&self, commits: &[CommitId]) -> Result<BTreeMap<CommitId, Vec<Check>>> {
        let statuses = try_join_all(commits.iter().map(|commit| self.statuses(commit))).await?;
        let checks = statuses.into_iter().map(|all| all.into_iter().map(Check::from).collect());
        Ok(commits.iter().cloned().zip(checks).collect())
    }

    /// A status links to its job's page, whose numbers are not the ids that the API takes.
    async fn log(&self, head: &CommitId, check: &Check) -> Result<Option<String>> {
        let (Some(run), Some(job)) = (&check.run, &check.job) else { return Ok(None) };
        let mut url = self.site.url(["actions", "runs"]);
        url.query_pairs_mut().append_pair("head_sha", head.as_str());
        let runs = Listing::of(url).under("workflow_runs").read(&self.http).await?;
        let Some(run) = wire::id_of_page(runs, run.as_str()) else { return Ok(None) };
        let url = self.site.url(["actions", "runs", &run, "jobs"]);
        let jobs = Listing::of(url).under("jobs").read(&self.http).await?;
        let Some(job) = wire::id_of_page(jobs, job.as_str()) else { return Ok(None) };
        self.http.log(self.site.url(["actions", "jobs", &job, "logs"])).await
    }

    async fn rerun(&self, _head: &CommitId, _check: &Check) -> Result<Rerun> {
        Ok(Rerun::Unsupported)
    }
}

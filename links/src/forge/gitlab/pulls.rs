//! Merge requests, read concurrently.

use std::{
    collections::{BTreeMap, BTreeSet},
    slice,
};

use futures_util::future::{join_all, try_join, try_join3};
use pacts::{
    clock::Timestamp,
    failure::{Failure, Result},
    forge::{Home, NewPull, Opened, Protection, Pull, PullNumber, Pulls, Unreadable},
    scm::{Branch, CommitId, Destination},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::{
    Gitlab,
    pipelines::{Pipeline, PullChecks},
    wire, with_query,
};
use crate::forge::{
    address::below, base_is_gone, http::Request, isolate_failure, rest::opening, time::rfc3339,
};

#[derive(Deserialize)]
pub(super) struct MergeRequest {
    #[serde(flatten)]
    common: wire::Issuable<PullNumber>,
    #[serde(deserialize_with = "rfc3339")]
    updated_at: Timestamp,
    source_branch: Branch,
    target_branch: Branch,
    /// Absent once the fork is deleted.
    source_project_id: Option<u64>,
    /// Follows a push only after a while.
    sha: Option<CommitId>,
    draft: bool,
    /// Set by every kind of auto-merge.
    merge_when_pipeline_succeeds: bool,
    /// The pipeline that decides whether the request may merge. Lists leave it out.
    head_pipeline: Option<Pipeline>,
}

/// The field `approved` is not read: on Premium it is also true where no approval is needed.
#[derive(Deserialize)]
struct Approvals {
    approved_by: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct TrainCar {
    merge_request: Numbered,
}

#[derive(Deserialize)]
struct Numbered {
    iid: PullNumber,
}

impl Gitlab {
    pub(super) async fn tip(&self, project: u64, branch: &Branch) -> Result<Option<wire::Tip>> {
        let branches = self.url_in(&project.to_string(), "repository/branches");
        self.get_if_found(below(&branches, [branch.as_str()])).await
    }

    async fn base_head(&self, base: &Branch) -> Result<CommitId> {
        let tip = self.tip(self.project().await?.id, base).await?;
        tip.map(|tip| tip.commit.id).ok_or_else(base_is_gone)
    }

    pub(super) async fn list_mine(
        &self,
        state: &str,
        branch: Option<&Branch>,
    ) -> Result<Vec<MergeRequest>> {
        let (user, project) = try_join(self.user(), self.project()).await?;
        project.check_merge_requests()?;
        let author = user.id.to_string();
        let mut query = vec![("state", state), ("author_id", author.as_str())];
        query.extend(branch.map(|branch| ("source_branch", branch.as_str())));
        let url = with_query(self.url("merge_requests"), &query);
        self.list(url).await
    }

    pub(super) async fn list_by(&self, logins: &[String]) -> Result<Vec<MergeRequest>> {
        let (user, project) = try_join(self.user(), self.project()).await?;
        project.check_merge_requests()?;
        let url = with_query(self.url("merge_requests"), &[("state", "opened")]);
        let mut listed: Vec<MergeRequest> = self.list(url).await?;
        listed.retain(|it| !it.common.is_by(user) && it.common.written_by(user).is_among(logins));
        Ok(listed)
    }

    async fn on_trains(&self) -> Result<Vec<PullNumber>> {
        if self.project().await?.merge_trains_enabled != Some(true) {
            return Ok(Vec::new());
        }
        let url = with_query(self.url("merge_trains"), &[("scope", "active")]);
        let cars: Vec<TrainCar> = self.list_if_shown(url).await?;
        Ok(cars.into_iter().map(|car| car.merge_request.iid).collect())
    }

    pub(super) async fn read_pulls(
        &self,
        listed: impl Future<Output = Result<Vec<MergeRequest>>>,
    ) -> Result<Pulls> {
        let (mut listed, trains) = try_join(listed, self.on_trains()).await?;
        listed.sort_by_key(|found| found.common.iid);
        listed.dedup_by_key(|found| found.common.iid);
        let excess = listed.len().saturating_sub(Pulls::LIMIT);
        let listed = &listed[excess..];

        let names: BTreeSet<_> = listed.iter().map(|found| &found.target_branch).collect();
        let bases = join_all(names.iter().map(|name| self.base_head(name))).await;
        let bases: BTreeMap<_, _> = names.into_iter().zip(bases).collect();
        let completed = join_all(listed.iter().map(|found| async {
            let Some(now) = self.open_request(found.common.iid).await? else { return Ok(None) };
            let base = match bases.get(&now.target_branch) {
                Some(base) => base.clone()?,
                None => self.base_head(&now.target_branch).await?,
            };
            self.complete(now, base, &trains).await.map(Some)
        }));

        let mut pulls = Pulls { truncated: excess > 0, ..Pulls::default() };
        for (found, pull) in listed.iter().zip(completed.await) {
            match isolate_failure(pull)? {
                Ok(pull) => pulls.read.extend(pull),
                Err(failure) => pulls.unreadable.push(Unreadable {
                    number: found.common.iid,
                    branch: found.source_branch.clone(),
                    url: Some(found.common.web_url.clone()),
                    why: failure.message,
                }),
            }
        }
        Ok(pulls)
    }

    pub(super) async fn read_pull(&self, number: PullNumber) -> Result<Option<Pull>> {
        // A hidden project gives the same 404 as a missing merge request, so it is read too.
        let (found, trains) = try_join(self.open_request(number), self.on_trains()).await?;
        let Some(found) = found else { return Ok(None) };
        let base = self.base_head(&found.target_branch).await?;
        self.complete(found, base, &trains).await.map(Some)
    }

    async fn open_request(&self, number: PullNumber) -> Result<Option<MergeRequest>> {
        let found: Option<MergeRequest> = self.get_if_found(self.pull_url(number, "")).await?;
        Ok(found.filter(|found| found.common.is_open()))
    }

    async fn complete(
        &self,
        found: MergeRequest,
        base_head: CommitId,
        trains: &[PullNumber],
    ) -> Result<Pull> {
        let project = self.project().await?;
        let number = found.common.iid;
        let approvals = self.get::<Approvals>(self.pull_url(number, "approvals"));
        let ((home, head, ci), approvals, user) =
            try_join3(self.head(&found), approvals, self.user()).await?;
        // Only developers are shown the trains.
        let has_train_pipeline = found.head_pipeline.as_ref().is_some_and(Pipeline::is_of_a_train);
        let approved = !approvals.approved_by.is_empty();
        let protection = Protection {
            missing_checks: ci.missing,
            push_resets_approval: approved && self.resets_approvals().await?,
            push_cancels_auto_merge: found.merge_when_pipeline_succeeds,
            unread: Vec::new(),
        };
        Ok(Pull {
            number,
            author: found.common.written_by(user),
            mine: found.common.is_by(user),
            title: found.common.title,
            url: Some(found.common.web_url),
            updated: found.updated_at,
            from_default_branch: found.source_project_id == Some(project.id)
                && project.default_branch.as_ref() == Some(&found.source_branch),
            branch: found.source_branch,
            head,
            home,
            base: found.target_branch,
            base_head,
            labels: found.common.labels,
            draft: found.draft,
            approved,
            auto_merge: found.merge_when_pipeline_succeeds,
            in_merge_queue: trains.contains(&number)
                || has_train_pipeline && found.merge_when_pipeline_succeeds,
            checks: ci.checks,
            protection,
        })
    }

    async fn head(&self, found: &MergeRequest) -> Result<(Home, CommitId, PullChecks)> {
        let here = self.project().await?.id;
        let source = found.source_project_id.unwrap_or(here);
        let tip = match found.source_project_id {
            Some(source) => self.tip(source, &found.source_branch).await?,
            None => None,
        };
        // A fork's commit can be fetched from here only once the merge request has taken it in.
        let (home, head) = match tip {
            Some(tip) if source == here => {
                (Home::Here(Destination::Remote(self.site.remote.clone())), Some(tip.commit.id))
            }
            Some(tip) => {
                let fork: wire::Project = self.get(self.url_in(&source.to_string(), "")).await?;
                (self.site.fork(fork.path_with_namespace, tip.can_push), found.sha.clone())
            }
            None => (Home::Gone, found.sha.clone()),
        };
        let head = head.ok_or_else(|| Failure::failed("GitLab has not found its commits"))?;
        let number = found.common.iid;
        let deciding = found.head_pipeline.as_ref();
        let checks =
            self.checks_of_pull(number, source, &found.source_branch, &head, deciding).await?;
        Ok((home, head, checks))
    }

    pub(super) async fn create_pull(&self, pull: &NewPull) -> Result<Opened<PullNumber>> {
        let target = self.project().await?.id;
        let source: wire::Project = self.get(self.url_in(self.site.push_repository(), "")).await?;
        source.check_merge_requests()?;
        let find = || async {
            let same = self.list_mine("all", Some(&pull.branch)).await?.into_iter();
            let same = same.filter(|found| {
                found.source_project_id == Some(source.id) && found.target_branch == pull.base
            });
            Ok(opening::existing_pull(&pull.marker, same.map(|found| found.common.into())))
        };
        let fields = json!({
            "target_project_id": target,
            "source_branch": pull.branch, "target_branch": pull.base, "title": pull.title.title(),
            "description": pull.body.body(slice::from_ref(&pull.marker)),
        });
        let url = self.url_in(self.site.push_repository(), "merge_requests");
        self.http.write(&Request::post(url, fields), find).await?.opened()
    }
}

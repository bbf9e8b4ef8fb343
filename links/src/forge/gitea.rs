//! Gitea and Forgejo, over REST.

mod discussion;
mod issues;
mod labels;
mod merging;
mod paging;
mod pulls;
mod required_checks;
mod reviews;
mod wire;

use std::{collections::BTreeMap, slice};

use async_trait::async_trait;
use futures_util::future::try_join_all;
use pacts::{
    failure::{Cause, Failure, Result},
    forge::{
        BranchHead, Check, CommitRules, Discussion, Forge, ForgeKind, IssueNumber, Issues, Label,
        Lack, Link, Marker, MergeRules, NewIssue, NewPull, NewReview, Obstacle, Opened, Post,
        Posted, Pull, PullNumber, Pulls, Rerun, Subject, Thread, Ticket, WriteResult,
    },
    scm::{Branch, CommitId},
};
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, OnceCell};
use url::Url;

use self::paging::Listing;
use super::{
    Notice,
    address::below,
    http::{Http, Request},
    locate::Site,
    no_such_pull,
    rest::{comments, opening, ticket},
    token::Token,
};

pub struct Gitea {
    site: Site,
    http: Http,
    user: OnceCell<wire::User>,
    version: OnceCell<Option<wire::Version>>,
    /// Whether each login has write access. `None` where the server will not say.
    writers: Mutex<BTreeMap<String, Option<bool>>>,
    /// One review is sent at a time. It is a draft meanwhile, which must not look abandoned.
    reviewing: Mutex<()>,
}

impl Gitea {
    pub fn new(site: Site, token: Token, notice: Notice) -> Self {
        let http = Http::new(&site.api, Some(token), notice);
        Self {
            site,
            http,
            user: OnceCell::new(),
            version: OnceCell::new(),
            writers: Mutex::default(),
            reviewing: Mutex::default(),
        }
    }

    async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<Option<T>> {
        self.http.read(&Request::get(url)).await?.json_if_found()
    }

    /// Reads all pages of a list, and fails if the list does not exist.
    async fn list<T: DeserializeOwned>(&self, url: Url) -> Result<Vec<T>> {
        let path = url.path().to_owned();
        let list = Listing::of(url).read(&self.http).await?;
        list.ok_or_else(|| {
            Failure::failed(format!("{} has no {path}", self.site.host)).with_cause(Cause::NotFound)
        })
    }

    /// Reads a list that Gitea does not split into pages.
    async fn unpaged<T: DeserializeOwned>(&self, url: Url) -> Result<Vec<T>> {
        Ok(self.http.read(&Request::get(url)).await?.json::<Option<_>>()?.unwrap_or_default())
    }

    async fn pull_in_any_state(&self, number: PullNumber) -> Result<wire::Pull> {
        let found = self.get(self.site.url(["pulls", &number.0.to_string()])).await?;
        found.ok_or_else(|| no_such_pull(number))
    }

    /// `state` is `open` or `all`.
    async fn list_mine(&self, state: &str) -> Result<Vec<wire::Pull>> {
        let user = self.user().await?;
        let mut url = self.site.url(["pulls"]);
        url.query_pairs_mut().append_pair("state", state).append_pair("poster", &user.login);
        let listed = Listing::of(url).read(&self.http).await?;
        let mut listed: Vec<wire::Pull> = listed.ok_or_else(|| self.site.not_found())?;
        // An older server ignores `poster`.
        listed.retain(|pull| pull.is_by(user));
        Ok(listed)
    }

    async fn branch_named(&self, name: &Branch) -> Result<Option<wire::BaseBranch>> {
        self.get(self.site.url(["branches"].into_iter().chain(name.as_str().split('/')))).await
    }

    async fn user(&self) -> Result<&wire::User> {
        let user = || async {
            self.get(below(&self.site.api, ["user"]))
                .await?
                .ok_or_else(|| self.site.no_api("Gitea"))
        };
        self.user.get_or_try_init(user).await
    }
}

#[async_trait]
impl Forge for Gitea {
    fn name(&self) -> String {
        self.site.name()
    }

    fn kind(&self) -> ForgeKind {
        ForgeKind::Gitea
    }

    fn remote(&self) -> Option<&str> {
        Some(&self.site.remote)
    }

    fn push_remote(&self) -> Option<String> {
        Some(self.site.push_remote())
    }

    async fn parent(&self) -> Result<Option<String>> {
        let repository: Option<wire::Repository> = self.get(self.site.url([])).await?;
        let parent = repository.ok_or_else(|| self.site.not_found())?.parent;
        Ok(parent.map(|parent| parent.full_name))
    }

    async fn lacks(&self) -> Result<Vec<Lack>> {
        let version = self.version.get_or_try_init(|| self.get(below(&self.site.api, ["version"])));
        let resolves = version.await?.as_ref().is_some_and(wire::Version::resolves);
        let mut lacks = vec![Lack::Reruns, Lack::Parts];
        if !resolves {
            lacks.push(Lack::Resolving);
        }
        Ok(lacks)
    }

    async fn my_pulls(&self, branch: Option<&Branch>) -> Result<Pulls> {
        let mut listed = self.list_mine("open").await?;
        listed.retain(|pull| branch.is_none_or(|branch| *branch == pull.head.label));
        self.complete_all(listed).await
    }

    async fn pulls_by(&self, logins: &[String]) -> Result<Pulls> {
        // Gitea refuses a `poster` that it does not know, and one config may serve several forges.
        let mut url = self.site.url(["pulls"]);
        url.query_pairs_mut().append_pair("state", "open");
        let user = self.user().await?;
        let mut listed: Vec<wire::Pull> = self.list(url).await?;
        listed.retain(|pull| !pull.is_by(user) && pull.author(user).is_among(logins));
        self.complete_all(listed).await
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

    async fn branch(&self, name: Option<&Branch>) -> Result<Option<BranchHead>> {
        let repository: Option<wire::Repository> = self.get(self.site.url([])).await?;
        let default = repository.ok_or_else(|| self.site.not_found())?.default_branch;
        let branch = name.cloned().unwrap_or(default);
        let Some(found) = self.branch_named(&branch).await? else { return Ok(None) };
        let checks =
            self.statuses_of_head(&found.commit.id).await?.into_iter().map(Check::from).collect();
        Ok(Some(BranchHead { branch, head: found.commit.id, checks }))
    }

    async fn merge_rules(&self, base: &Branch) -> Result<MergeRules> {
        self.read_merge_rules(base).await
    }

    async fn commit_rules(&self, branch: Option<&Branch>, base: &Branch) -> Result<CommitRules> {
        self.read_commit_rules(branch, base).await
    }

    async fn obstacles(&self, pulls: &[PullNumber]) -> Result<BTreeMap<PullNumber, Obstacle>> {
        self.read_obstacles(pulls).await
    }

    async fn merged_heads(&self) -> Result<BTreeMap<CommitId, CommitId>> {
        self.read_merged_heads().await
    }

    async fn open_pull(&self, pull: &NewPull) -> Result<Opened<PullNumber>> {
        let find = || async {
            let same = self.list_mine("all").await?.into_iter().filter(|found| {
                let home = found.head.repo.as_ref().map(|home| home.full_name.as_str());
                let is_ours = match self.site.own_fork {
                    Some(_) => {
                        home.is_some_and(|it| it.eq_ignore_ascii_case(self.site.push_repository()))
                    }
                    None => found.head.repo_id == found.base.repo_id,
                };
                is_ours && (&found.head.label, &found.base.label) == (&pull.branch, &pull.base)
            });
            Ok(opening::existing_pull(
                &pull.marker,
                same.map(|found| opening::Existing {
                    number: found.number,
                    url: found.html_url,
                    state: found.state,
                    body: found.body,
                }),
            ))
        };
        self.http.write(&opening::pull(self.kind(), &self.site, pull), find).await?.opened()
    }

    async fn checks(&self, commits: &[CommitId]) -> Result<BTreeMap<CommitId, Vec<Check>>> {
        let statuses = try_join_all(commits.iter().map(|commit| self.statuses(commit))).await?;
        let checks =
            statuses.into_iter().map(|all| all.into_iter().flatten().map(Check::from).collect());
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

    async fn discussions(&self, pulls: &[PullNumber]) -> Result<Vec<Result<Discussion>>> {
        super::read_each(pulls.iter().map(|&pull| self.read_discussion(pull)).collect()).await
    }

    async fn submit_review(&self, pull: &Pull, review: &NewReview) -> Result<Posted> {
        self.post_review(pull, review).await
    }

    async fn reply(&self, pull: PullNumber, thread: &Thread, post: &Post) -> Result<Posted> {
        self.post_reply(pull, thread, post).await
    }

    async fn resolve(&self, pull: PullNumber, thread: &Thread) -> Result<WriteResult> {
        self.resolve_thread(pull, thread).await
    }

    async fn comment(&self, pull: PullNumber, marker: &Marker, post: &Post) -> Result<Posted> {
        let find = || async { Ok(self.discussion(pull).await?.comment_marked(marker).cloned()) };
        comments::put(&self.http, &self.site, pull, post.body(slice::from_ref(marker)), find).await
    }

    async fn labels(&self) -> Result<Vec<Label>> {
        Ok(self.read_labels().await?.iter().map(Label::from).collect())
    }

    async fn put_label(&self, label: &Label) -> Result<WriteResult> {
        self.define_label(label).await
    }

    async fn add_labels(&self, subject: Subject, labels: &[Label]) -> Result<WriteResult> {
        self.attach_labels(subject, labels).await
    }

    async fn remove_label(&self, subject: Subject, name: &str) -> Result<WriteResult> {
        self.detach_label(subject, name).await
    }

    async fn ticket(&self, subject: Subject) -> Result<Option<Ticket>> {
        ticket::read(&self.http, &self.site, subject).await
    }

    async fn my_issues(&self) -> Result<Issues> {
        self.read_issues().await
    }

    async fn issue_marked(&self, marker: &Marker) -> Result<Option<Opened<IssueNumber>>> {
        self.find_issue(marker).await
    }

    async fn open_issue(&self, issue: &NewIssue) -> Result<Opened<IssueNumber>> {
        let request = opening::issue(&self.site, issue);
        self.http.write(&request, || self.find_issue(&issue.marker)).await?.opened()
    }

    async fn linked(&self, issue: IssueNumber, _link: Link) -> Result<Vec<IssueNumber>> {
        Ok(self.blockers(issue).await?.unwrap_or_default())
    }

    async fn link(
        &self,
        issue: IssueNumber,
        link: Link,
        other: IssueNumber,
    ) -> Result<WriteResult> {
        Ok(match (self.block(issue, other).await?, link) {
            (WriteResult::Made, Link::Part) => WriteResult::Lacking(Lack::Parts),
            (change, _) => change,
        })
    }
}

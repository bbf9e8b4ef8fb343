//! GitLab, hosted or not, over REST. It calls a pull request a merge request.

mod discussion;
mod issues;
mod labels;
mod merging;
mod pipelines;
mod pulls;
mod reviews;
mod wire;

use std::collections::BTreeMap;

use async_trait::async_trait;
use futures_util::future::try_join_all;
use pacts::{
    failure::{Failure, Result},
    forge::{
        Author, BranchHead, Check, CommitRules, Discussion, Forge, ForgeKind, IssueNumber, Issues,
        Label, Lack, Link, Marker, MergeRules, NewIssue, NewPull, NewReview, Obstacle, Opened,
        Post, Posted, Pull, PullNumber, Pulls, Rerun, Subject, Thread, Ticket, WriteResult,
    },
    scm::{Branch, CommitId},
};
use reqwest::StatusCode;
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, OnceCell};
use url::Url;

use super::{
    Notice,
    address::below,
    http::{Http, Request},
    locate::Site,
    token::Token,
};

const MAX_PAGES: usize = 200;

pub struct Gitlab {
    site: Site,
    http: Http,
    notice: Notice,
    user: OnceCell<wire::User>,
    project: OnceCell<wire::Project>,
    /// The authors that have been looked up, by user id.
    authors: Mutex<BTreeMap<u64, Author>>,
    /// One review is sent at a time. It is a set of drafts meanwhile, which must not look abandoned.
    reviewing: Mutex<()>,
}

impl Gitlab {
    pub fn new(site: Site, token: Token, notice: Notice) -> Self {
        let http = Http::new(&site.api, Some(token), notice.clone());
        Self {
            site,
            http,
            notice,
            user: OnceCell::new(),
            project: OnceCell::new(),
            authors: Mutex::default(),
            reviewing: Mutex::default(),
        }
    }

    /// An address in a project, which is named by its id or its whole path.
    fn url_in(&self, project: &str, path: &str) -> Url {
        let path = path.split('/').filter(|part| !part.is_empty());
        below(&self.site.api, ["projects", project].into_iter().chain(path))
    }

    fn url(&self, path: &str) -> Url {
        self.url_in(&self.site.repository, path)
    }

    fn pull_url(&self, pull: PullNumber, path: &str) -> Url {
        self.url(&format!("merge_requests/{}/{path}", pull.0))
    }

    fn subject_url(&self, subject: Subject) -> Url {
        match subject {
            Subject::Pull(number) => self.pull_url(number, ""),
            Subject::Issue(number) => self.url(&format!("issues/{}", number.0)),
        }
    }

    async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T> {
        self.http.read(&Request::get(url)).await?.json()
    }

    async fn get_if_found<T: DeserializeOwned>(&self, url: Url) -> Result<Option<T>> {
        self.http.read(&Request::get(url)).await?.json_if_found()
    }

    /// `None` also where the user's role, the licence or a setting of the project hides it.
    async fn get_if_shown<T: DeserializeOwned>(&self, url: Url) -> Result<Option<T>> {
        let reply = self.http.read(&Request::get(url)).await?;
        if is_hidden(reply.status) { Ok(None) } else { reply.json().map(Some) }
    }

    async fn list<T: DeserializeOwned>(&self, url: Url) -> Result<Vec<T>> {
        self.pages(url, |_| false).await
    }

    /// Empty where it is hidden.
    async fn list_if_shown<T: DeserializeOwned>(&self, url: Url) -> Result<Vec<T>> {
        self.pages(url, is_hidden).await
    }

    /// Only the `x-next-page` header shows where a list ends. A page can be short, since GitLab
    /// removes what the user may not see, and a long list has no total.
    async fn pages<T: DeserializeOwned>(
        &self,
        url: Url,
        means_empty: fn(StatusCode) -> bool,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for page in 1..=MAX_PAGES {
            let url = with_query(url.clone(), &[("per_page", "100"), ("page", &page.to_string())]);
            let reply = self.http.read(&Request::get(url)).await?;
            if page == 1 && means_empty(reply.status) {
                return Ok(items);
            }
            items.extend(reply.json::<Vec<T>>()?);
            if reply.header("x-next-page").is_none_or(str::is_empty) {
                return Ok(items);
            }
        }
        Err(Failure::failed(format!("{} has over {MAX_PAGES} pages", url.path())))
    }

    async fn user(&self) -> Result<&wire::User> {
        let user = || async {
            self.get_if_found(below(&self.site.api, ["user"]))
                .await?
                .ok_or_else(|| self.site.no_api("GitLab"))
        };
        self.user.get_or_try_init(user).await
    }

    async fn project(&self) -> Result<&wire::Project> {
        let project = || async {
            self.get_if_found(self.url("")).await?.ok_or_else(|| self.site.not_found())
        };
        self.project.get_or_try_init(project).await
    }
}

fn is_hidden(status: StatusCode) -> bool {
    matches!(status, StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)
}

fn with_query(mut url: Url, query: &[(&str, &str)]) -> Url {
    url.query_pairs_mut().extend_pairs(query);
    url
}

#[async_trait]
impl Forge for Gitlab {
    fn name(&self) -> String {
        self.site.name()
    }

    fn kind(&self) -> ForgeKind {
        ForgeKind::Gitlab
    }

    fn remote(&self) -> Option<&str> {
        Some(&self.site.remote)
    }

    fn push_remote(&self) -> Option<String> {
        Some(self.site.push_remote())
    }

    async fn parent(&self) -> Result<Option<String>> {
        let parent = self.project().await?.forked_from_project.as_ref();
        Ok(parent.map(|parent| parent.path_with_namespace.clone()))
    }

    async fn lacks(&self) -> Result<Vec<Lack>> {
        Ok(vec![Lack::Parts])
    }

    async fn my_pulls(&self, branch: Option<&Branch>) -> Result<Pulls> {
        self.read_pulls(self.list_mine("opened", branch)).await
    }

    async fn pulls_by(&self, logins: &[String]) -> Result<Pulls> {
        self.read_pulls(self.list_by(logins)).await
    }

    async fn pull(&self, number: PullNumber) -> Result<Option<Pull>> {
        self.read_pull(number).await
    }

    async fn branch(&self, name: Option<&Branch>) -> Result<Option<BranchHead>> {
        let project = self.project().await?;
        let Some(branch) = name.or(project.default_branch.as_ref()) else { return Ok(None) };
        let Some(tip) = self.tip(project.id, branch).await? else { return Ok(None) };
        let checks = self.checks_of_commit(&tip.commit.id, Some(branch)).await?;
        Ok(Some(BranchHead { branch: branch.clone(), head: tip.commit.id, checks }))
    }

    async fn merge_rules(&self, _base: &Branch) -> Result<MergeRules> {
        self.read_merge_rules().await
    }

    async fn commit_rules(&self, _branch: Option<&Branch>, _base: &Branch) -> Result<CommitRules> {
        self.read_commit_rules().await
    }

    async fn obstacles(&self, pulls: &[PullNumber]) -> Result<BTreeMap<PullNumber, Obstacle>> {
        self.read_obstacles(pulls).await
    }

    async fn merged_heads(&self) -> Result<BTreeMap<CommitId, CommitId>> {
        self.read_merged_heads().await
    }

    async fn open_pull(&self, pull: &NewPull) -> Result<Opened<PullNumber>> {
        self.create_pull(pull).await
    }

    async fn checks(&self, commits: &[CommitId]) -> Result<BTreeMap<CommitId, Vec<Check>>> {
        let all = try_join_all(commits.iter().map(|id| self.checks_of_commit(id, None))).await?;
        Ok(commits.iter().cloned().zip(all).collect())
    }

    async fn log(&self, _head: &CommitId, check: &Check) -> Result<Option<String>> {
        let Some(job) = &check.job else { return Ok(None) };
        self.http.log(self.url_below_id(job.as_str(), "trace")).await
    }

    async fn rerun(&self, _head: &CommitId, check: &Check) -> Result<Rerun> {
        self.retry(check).await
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
        let is_done = || async { Ok(!self.discussion(pull).await?.is_open(&thread.id)) };
        self.http.write_unless(&self.resolve_request(pull, &thread.id), is_done).await?.change()
    }

    async fn comment(&self, pull: PullNumber, marker: &Marker, post: &Post) -> Result<Posted> {
        self.put_comment(pull, marker, post).await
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
        self.read_ticket(subject).await
    }

    async fn my_issues(&self) -> Result<Issues> {
        self.read_issues().await
    }

    async fn issue_marked(&self, marker: &Marker) -> Result<Option<Opened<IssueNumber>>> {
        self.find_issue(marker).await
    }

    async fn open_issue(&self, issue: &NewIssue) -> Result<Opened<IssueNumber>> {
        self.create_issue(issue).await
    }

    async fn linked(&self, issue: IssueNumber, _link: Link) -> Result<Vec<IssueNumber>> {
        self.blockers(issue).await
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

//! GitHub and GitHub Enterprise: GraphQL for reading, REST for Actions and most writes.

mod actions;
mod batches;
mod branches;
mod check_output;
mod checks;
mod discussion;
mod fingerprint;
mod graphql;
mod issues;
mod labels;
mod merging;
mod my_pulls;
mod pulls;
mod reviews;
mod rules;
mod wire;
mod writers;

use std::{
    collections::BTreeMap,
    slice,
    sync::atomic::{AtomicBool, AtomicUsize},
};

use async_trait::async_trait;
use pacts::{
    failure::Result,
    forge::{
        BranchHead, Check, CommitRules, Discussion, Forge, ForgeKind, IssueNumber, Issues, Label,
        Lack, Link, Marker, MergeRules, NewIssue, NewPull, NewReview, Obstacle, Opened, Post,
        Posted, Pull, PullNumber, Pulls, Rerun, Subject, Thread, Ticket, WriteResult,
    },
    scm::{Branch, CommitId},
};
use tokio::sync::{Mutex, OnceCell};

use self::rules::BranchRules;
use super::{
    Notice,
    http::Http,
    locate::Site,
    rest::{comments, opening, ticket},
    token::Token,
};

pub struct Github {
    site: Site,
    http: Http,
    notice: Notice,
    login: OnceCell<String>,
    /// True until an older Enterprise Server says that it has no merge queue.
    has_merge_queue: AtomicBool,
    /// The largest batch that is tried. It shrinks when GitHub gives up on one.
    batch_limit: AtomicUsize,
    /// The rules of the bases, as they were when pull requests were last read.
    base_rules: Mutex<BTreeMap<Branch, BranchRules>>,
}

impl Github {
    pub fn new(site: Site, token: Token, notice: Notice) -> Self {
        let http = Http::new(&site.api, Some(token), notice.clone());
        Self {
            site,
            http,
            notice,
            login: OnceCell::new(),
            has_merge_queue: AtomicBool::new(true),
            batch_limit: AtomicUsize::new(usize::MAX),
            base_rules: Mutex::default(),
        }
    }
}

#[async_trait]
impl Forge for Github {
    fn name(&self) -> String {
        self.site.name()
    }

    fn kind(&self) -> ForgeKind {
        ForgeKind::Github
    }

    fn remote(&self) -> Option<&str> {
        Some(&self.site.remote)
    }

    fn push_remote(&self) -> Option<String> {
        Some(self.site.push_remote())
    }

    async fn parent(&self) -> Result<Option<String>> {
        self.read_parent().await
    }

    async fn lacks(&self) -> Result<Vec<Lack>> {
        Ok(Vec::new())
    }

    async fn my_pulls(&self, branch: Option<&Branch>) -> Result<Pulls> {
        self.read_listed(self.list_mine(branch).await?).await
    }

    async fn pulls_by(&self, logins: &[String]) -> Result<Pulls> {
        self.read_listed(self.list_by(logins).await?).await
    }

    async fn fingerprint(&self, of_everybody: bool) -> Result<Option<String>> {
        self.read_fingerprint(of_everybody).await
    }

    async fn pull(&self, number: PullNumber) -> Result<Option<Pull>> {
        // A GraphQL Int has 32 bits.
        if i32::try_from(number.0).is_err() {
            return Ok(None);
        }
        let pull = self.read_pulls(&[number], &[]).await?.pop().unwrap_or(Ok(None));
        pull.map_err(|failure| failure.during(format!("cannot read {number}")))
    }

    async fn branch(&self, name: Option<&Branch>) -> Result<Option<BranchHead>> {
        self.read_branch(name).await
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
        self.http
            .write(&opening::pull(self.kind(), &self.site, pull), || self.find_pull(pull))
            .await?
            .opened()
    }

    async fn checks(&self, commits: &[CommitId]) -> Result<BTreeMap<CommitId, Vec<Check>>> {
        let mut all_pages: Vec<_> = commits.iter().map(checks::CheckPages::of_commit).collect();
        self.read_check_pages(all_pages.iter_mut().collect()).await?;
        commits.iter().zip(all_pages).map(|(id, pages)| Ok((id.clone(), pages.finish()?))).collect()
    }

    async fn log(&self, _head: &CommitId, check: &Check) -> Result<Option<String>> {
        self.read_log(check).await
    }

    async fn rerun(&self, _head: &CommitId, check: &Check) -> Result<Rerun> {
        self.rerun_failed_jobs(check).await
    }

    async fn discussions(&self, pulls: &[PullNumber]) -> Result<Vec<Result<Discussion>>> {
        self.read_discussions(pulls).await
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
        self.read_labels().await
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

    async fn linked(&self, issue: IssueNumber, link: Link) -> Result<Vec<IssueNumber>> {
        Ok(self.read_links(issue, link).await?.unwrap_or_default())
    }

    async fn link(
        &self,
        issue: IssueNumber,
        link: Link,
        other: IssueNumber,
    ) -> Result<WriteResult> {
        self.add_link(issue, link, other).await
    }
}

//! GitHub and GitHub Enterprise: GraphQL for reading, REST for Actions and most writes.

mod branches;
mod checks;
mod discussion;
mod graphql;
mod issues;
mod labels;
mod merging;
mod my_pulls;
mod pulls;
mod reviews;
mod wire;

use std::{collections::BTreeMap, slice, sync::atomic::AtomicBool};

use async_trait::async_trait;
use pacts::{
    failure::Result,
    forge::{
        BranchHead, Check, Discussion, Forge, ForgeKind, IssueNumber, Issues, Label, Lack, Link,
        Marker, MergeRules, NewIssue, NewPull, NewReview, Obstacle, Opened, Post, Posted, Pull,
        PullNumber, Pulls, Rerun, Subject, Thread, Ticket, Unreadable, WriteResult,
    },
    scm::{Branch, CommitId},
};
use serde_json::json;
use tokio::sync::OnceCell;

use super::{
    Notice,
    http::{Http, Request},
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
}

impl Github {
    pub fn new(site: Site, token: Token, notice: Notice) -> Self {
        let http = Http::new(&site.api, Some(token), notice.clone());
        Self { site, http, notice, login: OnceCell::new(), has_merge_queue: AtomicBool::new(true) }
    }

    async fn workflow_run(&self, id: &str) -> Result<Option<wire::RunAttempt>> {
        self.http.read(&Request::get(self.site.url(["actions", "runs", id]))).await?.json_if_found()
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

    async fn lacks(&self) -> Result<Vec<Lack>> {
        Ok(Vec::new())
    }

    async fn my_pulls(&self, branch: Option<&Branch>) -> Result<Pulls> {
        let mut listed = self.list_mine(branch).await?;
        let mut pulls = Pulls { truncated: listed.len() > Pulls::LIMIT, ..Pulls::default() };
        listed.truncate(Pulls::LIMIT);
        listed.sort_by_key(|entry| entry.number);
        let numbers: Vec<_> = listed.iter().map(|entry| entry.number).collect();
        for (entry, pull) in listed.into_iter().zip(self.read_pulls(&numbers).await?) {
            match pull {
                Ok(pull) => pulls.read.extend(pull),
                Err(failure) => pulls.unreadable.push(Unreadable {
                    number: entry.number,
                    branch: entry.head_ref_name,
                    url: Some(entry.url),
                    why: failure.message,
                }),
            }
        }
        Ok(pulls)
    }

    async fn pull(&self, number: PullNumber) -> Result<Option<Pull>> {
        // A GraphQL Int has 32 bits.
        if i32::try_from(number.0).is_err() {
            return Ok(None);
        }
        let pull = self.read_pulls(&[number]).await?.pop().unwrap_or(Ok(None));
        pull.map_err(|failure| failure.during(format!("cannot read {number}")))
    }

    async fn branch(&self, name: Option<&Branch>) -> Result<Option<BranchHead>> {
        self.read_branch(name).await
    }

    async fn merge_rules(&self, base: &Branch) -> Result<MergeRules> {
        self.read_merge_rules(base).await
    }

    async fn obstacles(&self, pulls: &[PullNumber]) -> Result<BTreeMap<PullNumber, Obstacle>> {
        self.read_obstacles(pulls).await
    }

    async fn merged_heads(&self) -> Result<BTreeMap<CommitId, CommitId>> {
        self.read_merged_heads().await
    }

    async fn open_pull(&self, pull: &NewPull) -> Result<Opened<PullNumber>> {
        self.http.write(&opening::pull(&self.site, pull), || self.find_pull(pull)).await?.opened()
    }

    async fn checks(&self, commits: &[CommitId]) -> Result<BTreeMap<CommitId, Vec<Check>>> {
        let mut all_pages: Vec<_> = commits.iter().map(checks::CheckPages::of_commit).collect();
        self.read_check_pages(all_pages.iter_mut().collect()).await?;
        commits.iter().zip(all_pages).map(|(id, pages)| Ok((id.clone(), pages.finish()?))).collect()
    }

    async fn log(&self, _head: &CommitId, check: &Check) -> Result<Option<String>> {
        // A job's log is available while the log of the whole run is still withheld.
        let Some(job) = &check.job else { return Ok(None) };
        self.http.log(self.site.url(["actions", "jobs", job.as_str(), "logs"])).await
    }

    /// Reruns all the run's failed jobs at once, since GitHub refuses a second job while the
    /// first is running. The run's attempt number is the record that makes this happen once.
    async fn rerun(&self, _head: &CommitId, check: &Check) -> Result<Rerun> {
        let Some(id) = check.run.as_ref().map(|run| run.as_str()) else {
            return Ok(Rerun::Unsupported);
        };
        let Some(run) = self.workflow_run(id).await? else { return Ok(Rerun::Unsupported) };
        if run.is_repeat() {
            return Ok(if run.is_over() { Rerun::Spent } else { Rerun::Started });
        }
        if !run.is_over() {
            return Ok(Rerun::NotYet);
        }
        let url = self.site.url(["actions", "runs", id, "rerun-failed-jobs"]);
        let find =
            || async { Ok(self.workflow_run(id).await?.filter(wire::RunAttempt::is_repeat)) };
        self.http.write(&Request::post(url, json!({})), find).await?.rerun(&self.notice)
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

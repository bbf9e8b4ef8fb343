//! GitHub and GitHub Enterprise: GraphQL for reading, REST for Actions.

mod checks;
mod graphql;
mod listing;
mod pulls;
mod wire;

use std::{collections::BTreeMap, sync::atomic::AtomicBool};

use async_trait::async_trait;
use pacts::{
    failure::Result,
    forge::{Check, Forge, Pull, PullNumber, Pulls, Rerun, Unreadable},
    scm::{Branch, CommitId},
};
use reqwest::StatusCode;
use serde_json::json;

use super::{
    Notice,
    http::{Http, Request, Written},
    locate::Site,
    token::Token,
};

pub struct Github {
    site: Site,
    http: Http,
    notice: Notice,
    /// Until an older Enterprise Server says that it has none.
    has_merge_queue: AtomicBool,
}

impl Github {
    pub fn new(site: Site, token: Token, notice: Notice) -> Self {
        let http = Http::new(&site.api, Some(token), notice.clone());
        Self { site, http, notice, has_merge_queue: AtomicBool::new(true) }
    }

    async fn workflow_run(&self, id: &str) -> Result<Option<wire::Attempt>> {
        self.http.read(&Request::get(self.site.url(["actions", "runs", id]))).await?.json_if_found()
    }
}

#[async_trait]
impl Forge for Github {
    fn name(&self) -> String {
        self.site.name()
    }

    fn remote(&self) -> Option<&str> {
        Some(&self.site.remote)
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

    async fn checks(&self, commits: &[CommitId]) -> Result<BTreeMap<CommitId, Vec<Check>>> {
        let mut boards: Vec<_> = commits.iter().map(checks::Board::of_commit).collect();
        self.fill(boards.iter_mut().collect()).await?;
        commits.iter().zip(boards).map(|(id, board)| Ok((id.clone(), board.finish()?))).collect()
    }

    async fn log(&self, _head: &CommitId, check: &Check) -> Result<Option<String>> {
        // The job's own log is there while its run's is still withheld.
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
        match (run.is_repeat(), run.is_over()) {
            (true, true) => return Ok(Rerun::Spent),
            (true, false) => return Ok(Rerun::Started),
            (false, false) => return Ok(Rerun::NotYet),
            (false, true) => {}
        }
        let url = self.site.url(["actions", "runs", id, "rerun-failed-jobs"]);
        let arrived = || async { Ok(self.workflow_run(id).await?.is_some_and(|r| r.is_repeat())) };
        match self.http.write(&Request::post(url, json!({})), arrived).await? {
            Written::Found => Ok(Rerun::Started),
            Written::Answered(reply) if reply.status.is_success() => Ok(Rerun::Started),
            Written::Answered(reply) if reply.status == StatusCode::FORBIDDEN => {
                // Somebody else may have been quicker.
                if arrived().await? {
                    return Ok(Rerun::Started);
                }
                (self.notice)(&format!("cannot rerun a job: {}", reply.refusal()));
                Ok(Rerun::Unsupported)
            }
            Written::Answered(reply) => Err(reply.refusal()),
        }
    }
}

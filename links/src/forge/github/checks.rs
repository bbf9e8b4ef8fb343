//! Reads a commit's check runs and statuses, by its hash and to the last page.

use futures_util::future::try_join_all;
use pacts::{
    failure::{Failure, Result},
    forge::{Check, CheckState, PullNumber},
    scm::CommitId,
};
use serde::Deserialize;
use serde_json::json;

use super::{Github, graphql::Answer, wire};
use crate::forge::isolate_failure;

const BATCH: usize = 50;
const MAX_PAGES: usize = 100;

pub const FRAGMENT: &str = "
fragment Context on StatusCheckRollupContext {
  __typename
  ... on CheckRun {
    id databaseId name status conclusion title detailsUrl
    checkSuite { app { slug } workflowRun { databaseId event workflow { resourcePath } } }
  }
  ... on StatusContext { context state description targetUrl createdAt }
}";

/// A job has no check run until it can start, so a run that is not over shows only here.
const SUITES: &str = "checkSuites(last: 100) { nodes {
  status conclusion workflowRun { databaseId event workflow { resourcePath } } } }";

/// A fine-grained token may not read the check runs in these.
pub const CHECK_FIELDS: [&str; 2] = ["statusCheckRollup", "checkSuites"];

const ANNOTATIONS: &str = "
query Annotations($owner: String!, $name: String!, $ids: [ID!]!) {
  repository(owner: $owner, name: $name) { id }
  nodes(ids: $ids) { ... on CheckRun { annotations(first: 20) { nodes { message } } } }
}";

/// GitHub cancels a job at its `timeout-minutes`, and only an annotation says so.
const TIMED_OUT: &str = "has exceeded the maximum execution time";
const NEVER_STARTED: &str = "while awaiting a runner";

#[derive(Deserialize)]
struct Annotated {
    annotations: Option<wire::Page<Annotation>>,
}

#[derive(Deserialize)]
struct Annotation {
    message: String,
}

/// The fields of a commit that [`wire::Commit`] holds.
pub fn rollup(pull: Option<PullNumber>, after: &str) -> String {
    let required = pull.map(|PullNumber(n)| {
        format!("... on RequirableByPullRequest {{ isRequired(pullRequestNumber: {n}) }}")
    });
    let suites = if pull.is_some() { SUITES } else { "" };
    format!(
        "oid {suites} statusCheckRollup {{ contexts(first: 100, after: {after}) {{
           pageInfo {{ hasNextPage endCursor }} nodes {{ ...Context {} }} }} }}",
        required.unwrap_or_default()
    )
}

/// One commit's checks, as far as they have been read.
pub struct CheckPages {
    commit: CommitId,
    /// The pull request whose rules say which checks are required.
    pull: Option<PullNumber>,
    checks: Vec<Check>,
    /// Each workflow run, as one check.
    runs: Vec<Check>,
    /// The jobs that were cancelled: the position in `checks`, and the id in GraphQL.
    cancelled: Vec<(usize, String)>,
    /// The token may not read check runs.
    pub is_partial: bool,
    progress: Progress,
}

enum Progress {
    After(Option<String>),
    Whole,
    Failed(Failure),
}

impl CheckPages {
    pub fn of_commit(commit: &CommitId) -> Self {
        Self {
            commit: commit.clone(),
            pull: None,
            checks: Vec::new(),
            runs: Vec::new(),
            cancelled: Vec::new(),
            is_partial: false,
            progress: Progress::After(None),
        }
    }

    pub fn of_pull(head: &CommitId, number: PullNumber) -> Self {
        Self { pull: Some(number), ..Self::of_commit(head) }
    }

    /// Adds one page. A commit that GitHub does not know has no checks.
    pub fn add(&mut self, commit: Option<wire::Commit>, is_partial: bool) {
        self.is_partial |= is_partial;
        let (rollup, suites) =
            commit.map_or((None, None), |it| (it.status_check_rollup, it.check_suites));
        let suites = suites.into_iter().flat_map(wire::Page::into_nodes);
        self.runs = suites.filter_map(|suite| suite.as_check()).collect();
        let page = rollup.map(|all| all.contexts);
        let next = page.as_ref().and_then(wire::Page::next);
        self.progress = if next.is_some() { Progress::After(next) } else { Progress::Whole };
        for context in page.into_iter().flat_map(wire::Page::into_nodes) {
            let id = match &context {
                wire::Context::CheckRun(run) => Some(run.id.clone()),
                wire::Context::StatusContext(_) => None,
            };
            let check = Check::from(context);
            if check.state == CheckState::Cancelled && check.run.is_some() {
                self.cancelled.extend(id.map(|id| (self.checks.len(), id)));
            }
            self.checks.push(check);
        }
    }

    /// The newest run of each workflow, if it is not green and none of its jobs shows that.
    fn runs_that_no_job_shows(&self) -> Vec<Check> {
        let is_newest = |run: &Check| {
            self.runs
                .iter()
                .all(|other| other.source != run.source || other.sequence <= run.sequence)
        };
        let is_clear =
            |check: &Check| matches!(check.state, CheckState::Passed | CheckState::Skipped);
        let mut shown = Vec::new();
        for run in self.runs.iter().filter(|run| is_newest(run) && !is_clear(run)) {
            let mut jobs = self.checks.iter().filter(|check| check.run == run.run);
            let is_shown = match run.state {
                CheckState::Pending => jobs.any(|job| job.state == CheckState::Pending),
                _ => jobs.any(|job| !is_clear(job)),
            };
            if !is_shown {
                // A run fails with no job if its workflow is invalid.
                let has_failed = run.state == CheckState::Failed;
                let state = if has_failed { CheckState::NeedsPerson } else { run.state };
                shown.push(Check { state, ..run.clone() });
            }
        }
        shown
    }

    pub fn finish(self) -> Result<Vec<Check>> {
        let runs = self.runs_that_no_job_shows();
        let failure = match self.progress {
            Progress::Whole => return Ok([self.checks, runs].concat()),
            Progress::Failed(failure) => failure,
            Progress::After(_) => Failure::failed(format!("there are over {}", MAX_PAGES * 100)),
        };
        Err(failure.during(format!("cannot read the checks of {}", self.commit.short())))
    }
}

impl Github {
    /// Reads one more page for each commit in each round, until all are complete or have failed.
    pub(super) async fn read_check_pages(&self, mut all_pages: Vec<&mut CheckPages>) -> Result<()> {
        for _ in 0..MAX_PAGES {
            let open = all_pages.iter_mut().filter(|it| matches!(it.progress, Progress::After(_)));
            let mut open: Vec<_> = open.map(|pages| &mut **pages).collect();
            if open.is_empty() {
                break;
            }
            let next = self.in_batches(&open, BATCH, |batch| self.next_pages(batch)).await?;
            for (pages, page) in open.iter_mut().zip(next) {
                match page {
                    Ok((commit, is_partial)) => pages.add(commit, is_partial),
                    Err(failure) => pages.progress = Progress::Failed(failure),
                }
            }
        }
        self.find_timeouts(&mut all_pages).await?;
        let partial = all_pages.into_iter().filter(|pages| pages.is_partial);
        try_join_all(partial.map(|pages| self.add_jobs(pages)).collect::<Vec<_>>()).await?;
        Ok(())
    }

    async fn add_jobs(&self, pages: &mut CheckPages) -> Result<()> {
        match isolate_failure(self.runs_and_jobs(&pages.commit, pages.pull.is_some()).await)? {
            Ok([runs, jobs]) => {
                pages.checks.retain(|check| check.run.is_none());
                pages.checks.extend(jobs);
                pages.runs = if pages.pull.is_some() { runs } else { Vec::new() };
            }
            Err(failure) => pages.progress = Progress::Failed(failure),
        }
        Ok(())
    }

    /// A job whose annotations cannot be read stays cancelled, which is not green either.
    async fn find_timeouts(&self, all_pages: &mut [&mut CheckPages]) -> Result<()> {
        let cancelled = all_pages.iter().flat_map(|pages| &pages.cancelled);
        let ids: Vec<_> = cancelled.map(|(_, id)| id.clone()).collect();
        let mut found = self.in_batches(&ids, 100, |batch| self.timeouts(batch)).await?.into_iter();
        for CheckPages { checks, cancelled, .. } in all_pages.iter_mut().map(|it| &mut **it) {
            for (position, _) in cancelled {
                if let Some(Ok(Some(message))) = found.next() {
                    checks[*position].state = CheckState::Failed;
                    checks[*position].summary = message;
                }
            }
        }
        Ok(())
    }

    async fn timeouts(&self, ids: &[String]) -> Result<Vec<Result<Option<String>>>> {
        let answer = self.query_batch(ANNOTATIONS, json!({ "ids": ids }), ids.len()).await?;
        let mut runs: Vec<Option<Annotated>> = answer.whole(&["nodes"])?;
        runs.resize_with(ids.len(), || None);
        let timeout = |run: Option<Annotated>| {
            let mut messages = run?.annotations?.into_nodes().map(|it| it.message);
            messages.find(|message| message.contains(TIMED_OUT) && !message.contains(NEVER_STARTED))
        };
        Ok(runs.into_iter().map(timeout).map(Ok).collect())
    }

    async fn next_pages(
        &self,
        all_pages: &[&mut CheckPages],
    ) -> Result<Vec<Result<(Option<wire::Commit>, bool)>>> {
        let mut declared = String::new();
        let mut selected = String::new();
        let mut variables = json!({});
        for (i, pages) in all_pages.iter().enumerate() {
            let rollup = rollup(pages.pull, &format!("$after{i}"));
            declared += &format!(", $c{i}: GitObjectID!, $after{i}: String");
            selected += &format!("c{i}: object(oid: $c{i}) {{ ... on Commit {{ {rollup} }} }}\n");
            variables[format!("c{i}")] = pages.commit.as_str().into();
            if let Progress::After(Some(cursor)) = &pages.progress {
                variables[format!("after{i}")] = cursor.as_str().into();
            }
        }
        let query = format!(
            "query Checks($owner: String!, $name: String!{declared}) {{
               repository(owner: $owner, name: $name) {{ {selected} }} }} {FRAGMENT}"
        );
        let answer = self.query_batch(&query, variables, all_pages.len()).await?;
        Ok((0..all_pages.len()).map(|i| page_in(&answer, &format!("c{i}"))).collect())
    }
}

/// The commit, and whether the token may not read all its checks.
fn page_in(answer: &Answer, alias: &str) -> Result<(Option<wire::Commit>, bool)> {
    let path = ["repository", alias];
    Ok((answer.part_without(&path, &CHECK_FIELDS)?, answer.forbids(&path, &CHECK_FIELDS)))
}

//! Reads a commit's check runs and statuses, by its hash and to the last page.

use pacts::{
    failure::{Failure, Result},
    forge::{Check, PullNumber},
    scm::CommitId,
};
use serde_json::json;

use super::{Github, graphql::in_batches, wire};

const BATCH: usize = 100;
const MAX_PAGES: usize = 100;

pub const FRAGMENT: &str = "
fragment Context on StatusCheckRollupContext {
  __typename
  ... on CheckRun {
    databaseId name status conclusion title detailsUrl
    checkSuite { app { slug } workflowRun { databaseId event workflow { resourcePath } } }
  }
  ... on StatusContext { context state description targetUrl createdAt }
}";

/// The fields of a commit that [`wire::Commit`] holds.
pub fn rollup(pull: Option<PullNumber>, after: &str) -> String {
    let required = pull.map(|PullNumber(n)| {
        format!("... on RequirableByPullRequest {{ isRequired(pullRequestNumber: {n}) }}")
    });
    format!(
        "oid statusCheckRollup {{ contexts(first: 100, after: {after}) {{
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
    progress: Progress,
}

enum Progress {
    After(Option<String>),
    Whole,
    Failed(Failure),
}

impl CheckPages {
    pub fn of_commit(commit: &CommitId) -> Self {
        let progress = Progress::After(None);
        Self { commit: commit.clone(), pull: None, checks: Vec::new(), progress }
    }

    pub fn of_pull(head: &CommitId, number: PullNumber) -> Self {
        Self { pull: Some(number), ..Self::of_commit(head) }
    }

    /// Adds one page. A commit that GitHub does not know has no checks.
    pub fn add(&mut self, commit: Option<wire::Commit>) {
        let page = commit.and_then(|commit| commit.status_check_rollup).map(|all| all.contexts);
        let next = page.as_ref().and_then(wire::Page::next);
        self.progress = if next.is_some() { Progress::After(next) } else { Progress::Whole };
        self.checks.extend(page.into_iter().flat_map(wire::Page::into_nodes).map(Check::from));
    }

    pub fn finish(self) -> Result<Vec<Check>> {
        let failure = match self.progress {
            Progress::Whole => return Ok(self.checks),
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
            all_pages.retain(|pages| matches!(pages.progress, Progress::After(_)));
            if all_pages.is_empty() {
                break;
            }
            let next = in_batches(&all_pages, BATCH, |batch| self.next_pages(batch)).await?;
            for (pages, page) in all_pages.iter_mut().zip(next) {
                match page {
                    Ok(commit) => pages.add(commit),
                    Err(failure) => pages.progress = Progress::Failed(failure),
                }
            }
        }
        Ok(())
    }

    async fn next_pages(
        &self,
        all_pages: &[&mut CheckPages],
    ) -> Result<Vec<Result<Option<wire::Commit>>>> {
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
        let answer = self.query(&query, variables).await?;
        Ok((0..all_pages.len()).map(|i| answer.part(&["repository", &format!("c{i}")])).collect())
    }
}

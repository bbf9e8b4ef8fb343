//! Reads a commit's check runs and statuses, by its hash and to the last page.

use pacts::{
    failure::{Failure, Result},
    forge::{Check, PullNumber},
    scm::CommitId,
};
use serde_json::json;

use super::{Github, graphql::in_batches, wire};

const BATCH: usize = 100;
const MOST_PAGES: usize = 100;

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
pub struct Board {
    commit: CommitId,
    /// Whose rules say what is required.
    pull: Option<PullNumber>,
    checks: Vec<Check>,
    progress: Progress,
}

enum Progress {
    After(Option<String>),
    Whole,
    Broken(Failure),
}

impl Board {
    pub fn of_commit(commit: &CommitId) -> Self {
        let progress = Progress::After(None);
        Self { commit: commit.clone(), pull: None, checks: Vec::new(), progress }
    }

    pub fn of_pull(head: &CommitId, number: PullNumber) -> Self {
        Self { pull: Some(number), ..Self::of_commit(head) }
    }

    /// Takes in one page. A commit that GitHub does not know has no checks.
    pub fn add(&mut self, commit: Option<wire::Commit>) {
        let page = commit.and_then(|commit| commit.status_check_rollup).map(|all| all.contexts);
        let next = page.as_ref().and_then(wire::Page::next);
        self.progress = if next.is_some() { Progress::After(next) } else { Progress::Whole };
        self.checks.extend(page.into_iter().flat_map(wire::Page::into_nodes).map(Check::from));
    }

    pub fn finish(self) -> Result<Vec<Check>> {
        let failure = match self.progress {
            Progress::Whole => return Ok(self.checks),
            Progress::Broken(failure) => failure,
            Progress::After(_) => Failure::failed(format!("there are over {}", MOST_PAGES * 100)),
        };
        Err(failure.during(format!("cannot read the checks of {}", self.commit.short())))
    }
}

impl Github {
    /// Reads on until every board is whole or broken, one page of each per round.
    pub(super) async fn fill(&self, mut boards: Vec<&mut Board>) -> Result<()> {
        for _ in 0..MOST_PAGES {
            boards.retain(|board| matches!(board.progress, Progress::After(_)));
            if boards.is_empty() {
                break;
            }
            let pages = in_batches(&boards, BATCH, |batch| self.next_pages(batch)).await?;
            for (board, page) in boards.iter_mut().zip(pages) {
                match page {
                    Ok(commit) => board.add(commit),
                    Err(failure) => board.progress = Progress::Broken(failure),
                }
            }
        }
        Ok(())
    }

    async fn next_pages(&self, boards: &[&mut Board]) -> Result<Vec<Result<Option<wire::Commit>>>> {
        let (mut declared, mut selected, mut variables) = (String::new(), String::new(), json!({}));
        for (i, board) in boards.iter().enumerate() {
            let rollup = rollup(board.pull, &format!("$after{i}"));
            declared += &format!(", $c{i}: GitObjectID!, $after{i}: String");
            selected += &format!("c{i}: object(oid: $c{i}) {{ ... on Commit {{ {rollup} }} }}\n");
            variables[format!("c{i}")] = board.commit.as_str().into();
            if let Progress::After(Some(cursor)) = &board.progress {
                variables[format!("after{i}")] = cursor.as_str().into();
            }
        }
        let query = format!(
            "query Checks($owner: String!, $name: String!{declared}) {{
               repository(owner: $owner, name: $name) {{ {selected} }} }} {FRAGMENT}"
        );
        let answer = self.query(&query, variables).await?;
        Ok((0..boards.len()).map(|i| answer.part(&["repository", &format!("c{i}")])).collect())
    }
}

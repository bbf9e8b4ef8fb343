//! Reads pull requests whole, many in one request.

use std::sync::atomic::Ordering;

use pacts::{
    failure::Result,
    forge::{Home, Pull, PullNumber, Subject},
    scm::{Branch, Destination},
};
use serde_json::json;

use super::{
    Github,
    checks::{self, CheckPages},
    graphql::{Answer, in_batches, lacks_field},
    wire,
};
use crate::forge::{base_is_gone, isolate_failure};

/// A hundred pull requests would seldom fit in GitHub's time limit of ten seconds.
const BATCH: usize = 50;
const MERGE_QUEUE: &str = "isInMergeQueue";

const FIELDS: &str = "
  number title url state isDraft updatedAt viewerDidAuthor
  headRefName headRefOid headRef { name } isCrossRepository maintainerCanModify
  headRepository { nameWithOwner viewerPermission } repository { viewerPermission }
  baseRefName baseRef { target { oid } }
  reviewDecision latestOpinionatedReviews(first: 100) { nodes { state } }
  autoMergeRequest { enabledAt }
  labels(first: 100) { pageInfo { hasNextPage endCursor } nodes { name } }";

/// A pull request whose labels and checks may have more pages.
struct PartialPull {
    pull: Pull,
    more_labels: Option<String>,
    checks: CheckPages,
}

impl Github {
    /// One result for each number: `None` if it is not open, a failure if it was read in part.
    pub(super) async fn read_pulls(
        &self,
        numbers: &[PullNumber],
    ) -> Result<Vec<Result<Option<Pull>>>> {
        let mut partial_pulls =
            in_batches(numbers, BATCH, |batch| self.partial_pulls(batch)).await?;
        self.read_check_pages(
            partial_pulls.iter_mut().flatten().flatten().map(|pull| &mut pull.checks).collect(),
        )
        .await?;
        let mut pulls = Vec::new();
        for partial in partial_pulls {
            pulls.push(match partial {
                Ok(Some(partial)) => isolate_failure(self.finish(partial).await)?.map(Some),
                Ok(None) => Ok(None),
                Err(failure) => Err(failure),
            });
        }
        Ok(pulls)
    }

    async fn partial_pulls(
        &self,
        numbers: &[PullNumber],
    ) -> Result<Vec<Result<Option<PartialPull>>>> {
        let with_queue = self.has_merge_queue.load(Ordering::Relaxed);
        let answer = match self.query(&query(numbers, with_queue), json!({})).await {
            Err(failure) if with_queue && lacks_field(&failure, MERGE_QUEUE) => {
                self.has_merge_queue.store(false, Ordering::Relaxed);
                self.query(&query(numbers, false), json!({})).await?
            }
            answer => answer?,
        };
        let default = answer.part(&["repository", "defaultBranchRef", "name"])?;
        Ok(numbers
            .iter()
            .map(|&number| self.partial_pull(&answer, number, default.as_ref()))
            .collect())
    }

    fn partial_pull(
        &self,
        answer: &Answer,
        number: PullNumber,
        default: Option<&Branch>,
    ) -> Result<Option<PartialPull>> {
        let found: Option<wire::Pull> = answer.part(&["repository", &format!("p{}", number.0)])?;
        let Some(found) = found.filter(|found| found.state == "OPEN") else { return Ok(None) };
        let approved = found.is_approved();
        let may_push = found.may_push();
        let base = found.base_ref.ok_or_else(base_is_gone)?;
        let home = match (found.head_ref, found.head_repository) {
            (None, _) | (_, None) => Home::Gone,
            (_, Some(fork)) if found.is_cross_repository => {
                self.site.fork(fork.name_with_owner, may_push)
            }
            _ => Home::Here(Destination::Remote(self.site.remote.clone())),
        };
        // The list of commits can lag behind the head, and another commit's checks say nothing.
        let mut checks = CheckPages::of_pull(&found.head_ref_oid, number);
        let mut commits = found.commits.into_nodes().map(|node| node.commit);
        if let Some(head) = commits.find(|commit| commit.oid == found.head_ref_oid) {
            checks.add(Some(head));
        }
        let more_labels = found.labels.next();
        let pull = Pull {
            number,
            title: found.title,
            url: Some(found.url),
            mine: found.viewer_did_author,
            updated: found.updated_at,
            from_default_branch: !found.is_cross_repository
                && default == Some(&found.head_ref_name),
            branch: found.head_ref_name,
            head: found.head_ref_oid,
            home,
            base: found.base_ref_name,
            base_head: base.target.oid,
            labels: found.labels.into_nodes().map(|label| label.name).collect(),
            draft: found.is_draft,
            approved,
            auto_merge: found.auto_merge_request.is_some(),
            in_merge_queue: found.is_in_merge_queue,
            checks: Vec::new(),
        };
        Ok(Some(PartialPull { pull, more_labels, checks }))
    }

    async fn finish(
        &self,
        PartialPull { mut pull, more_labels, checks }: PartialPull,
    ) -> Result<Pull> {
        pull.checks = checks.finish()?;
        if more_labels.is_some() {
            pull.labels.extend(self.labels_of(Subject::Pull(pull.number), more_labels).await?);
        }
        Ok(pull)
    }
}

/// Each pull request has its own alias, since `isRequired` must be told the pull request's number.
fn query(numbers: &[PullNumber], with_queue: bool) -> String {
    let pulls = numbers.iter().map(|&number| {
        let n = number.0;
        let rollup = checks::rollup(Some(number), "null");
        format!(
            "p{n}: pullRequest(number: {n}) {{
               ...Pull commits(last: 1) {{ nodes {{ commit {{ {rollup} }} }} }} }}\n"
        )
    });
    format!(
        "query Pulls($owner: String!, $name: String!) {{
           repository(owner: $owner, name: $name) {{ defaultBranchRef {{ name }} {} }} }}
         fragment Pull on PullRequest {{ {FIELDS} {} }} {}",
        pulls.collect::<String>(),
        if with_queue { MERGE_QUEUE } else { "" },
        checks::FRAGMENT,
    )
}

//! Reads pull requests whole, many in one request.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::Ordering,
};

use futures_util::future::try_join;
use pacts::{
    failure::Result,
    forge::{Home, Protection, Pull, PullNumber, Pulls, Subject, Unread, Unreadable},
    scm::{Branch, Destination},
};
use serde_json::json;

use super::{
    Github,
    checks::{self, CHECK_FIELDS, CheckPages},
    graphql::{Answer, lacks_field},
    rules::BranchRules,
    wire,
};
use crate::forge::{base_is_gone, isolate_failure};

/// More pull requests with all their checks would often not fit in GitHub's ten seconds.
const BATCH: usize = 20;
const MERGE_QUEUE: &str = "isInMergeQueue";

const FIELDS: &str = "
  number title url state isDraft updatedAt viewerDidAuthor author { __typename login }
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
    /// `listed` is newest first.
    pub(super) async fn read_listed(&self, mut listed: Vec<wire::Listed>) -> Result<Pulls> {
        let mut pulls = Pulls { truncated: listed.len() > Pulls::LIMIT, ..Pulls::default() };
        listed.truncate(Pulls::LIMIT);
        listed.sort_by_key(|entry| entry.number);
        let numbers: Vec<_> = listed.iter().map(|entry| entry.number).collect();
        let bases: BTreeSet<_> = listed.iter().map(|entry| entry.base_ref_name.clone()).collect();
        let read = self.read_pulls(&numbers, &Vec::from_iter(bases)).await?;
        for (entry, pull) in listed.into_iter().zip(read) {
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

    /// One result for each number: `None` if it is not open, a failure if it was read in part.
    /// The rules of the `likely_bases` are read at the same time, and those of any other afterwards.
    pub(super) async fn read_pulls(
        &self,
        numbers: &[PullNumber],
        likely_bases: &[Branch],
    ) -> Result<Vec<Result<Option<Pull>>>> {
        let partial_pulls = self.in_batches(numbers, BATCH, |batch| self.partial_pulls(batch));
        let (mut partial_pulls, mut rules) =
            try_join(partial_pulls, self.rules_of(likely_bases)).await?;
        let bases = partial_pulls.iter().flatten().flatten().map(|it| it.pull.base.clone());
        let other_bases: BTreeSet<_> = bases.filter(|base| !rules.contains_key(base)).collect();
        rules.extend(self.rules_of(&Vec::from_iter(other_bases)).await?);
        self.read_check_pages(
            partial_pulls.iter_mut().flatten().flatten().map(|pull| &mut pull.checks).collect(),
        )
        .await?;
        let mut pulls = Vec::new();
        for partial in partial_pulls {
            pulls.push(match partial {
                Ok(Some(partial)) => isolate_failure(self.finish(partial, &rules).await)?.map(Some),
                Ok(None) => Ok(None),
                Err(failure) => Err(failure),
            });
        }
        let rules = rules.into_iter().filter_map(|(base, rules)| Some((base, rules.ok()?)));
        *self.base_rules.lock().await = rules.collect();
        Ok(pulls)
    }

    async fn partial_pulls(
        &self,
        numbers: &[PullNumber],
    ) -> Result<Vec<Result<Option<PartialPull>>>> {
        let with_queue = self.has_merge_queue.load(Ordering::Relaxed);
        let answer =
            match self.query_batch(&query(numbers, with_queue), json!({}), numbers.len()).await {
                Err(failure) if with_queue && lacks_field(&failure, MERGE_QUEUE) => {
                    self.has_merge_queue.store(false, Ordering::Relaxed);
                    self.query_batch(&query(numbers, false), json!({}), numbers.len()).await?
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
        let path = ["repository", &format!("p{}", number.0)];
        let found: Option<wire::Pull> = answer.part_without(&path, &CHECK_FIELDS)?;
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
            checks.add(Some(head), answer.forbids(&path, &CHECK_FIELDS));
        }
        let more_labels = found.labels.next();
        let pull = Pull {
            number,
            title: found.title,
            url: Some(found.url),
            mine: found.viewer_did_author,
            author: wire::author(found.author, found.viewer_did_author),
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
            protection: Protection::default(),
        };
        Ok(Some(PartialPull { pull, more_labels, checks }))
    }

    async fn finish(
        &self,
        PartialPull { mut pull, more_labels, checks }: PartialPull,
        rules: &BTreeMap<Branch, Result<BranchRules>>,
    ) -> Result<Pull> {
        if checks.is_partial {
            pull.protection.unread.push(Unread::OtherAppsChecks);
        }
        pull.checks = checks.finish()?;
        rules.get(&pull.base).ok_or_else(base_is_gone)?.clone()?.apply_to(&mut pull);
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

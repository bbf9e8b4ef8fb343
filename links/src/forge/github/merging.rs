//! What GitHub demands before it merges.

use std::{collections::BTreeMap, time::Duration};

use pacts::{
    failure::Result,
    forge::{MergeMethod, MergeRules, Obstacle, PullNumber, UpToDate},
    scm::{Branch, CommitId},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    Github,
    graphql::{in_batches, lacks_field},
    wire::{Commit, Page},
};

/// GitHub works out each pull request's state on demand, which is slow.
const BATCH: usize = 25;
/// The first request only starts that work, so a state that is unknown is asked for again.
const STATE_INTERVAL: Duration = Duration::from_secs(1);
const STATE_REQUESTS: usize = 5;

/// Older Enterprise Servers lack the first, or both.
const RULESETS: [&str; 3] = [
    "rules(first: 100) { nodes { type parameters {
       ... on PullRequestParameters { allowedMergeMethods }
       ... on RequiredStatusChecksParameters { strictRequiredStatusChecksPolicy } } } }",
    "rules(first: 100) { nodes { type } }",
    "",
];

const MERGED: &str = "
query Merged($owner: String!, $name: String!) {
  repository(owner: $owner, name: $name) {
    pullRequests(states: MERGED, first: 100, orderBy: {field: UPDATED_AT, direction: DESC}) {
      nodes { headRefOid mergeCommit { oid } }
    }
  }
}";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Merged {
    head_ref_oid: CommitId,
    merge_commit: Option<Commit>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Repository {
    merge_commit_allowed: bool,
    squash_merge_allowed: bool,
    rebase_merge_allowed: bool,
    base: Option<Base>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Base {
    ref_update_rule: Option<Protection>,
    rules: Option<Page<Rule>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Protection {
    requires_linear_history: bool,
}

#[derive(Deserialize)]
struct Rule {
    #[serde(rename = "type")]
    kind: String,
    parameters: Option<Parameters>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Parameters {
    allowed_merge_methods: Option<Vec<String>>,
    #[serde(default)]
    strict_required_status_checks_policy: bool,
}

impl Rule {
    fn allows(&self, method: &str) -> bool {
        let allowed = self.parameters.as_ref().and_then(|it| it.allowed_merge_methods.as_ref());
        allowed.is_none_or(|allowed| allowed.iter().any(|name| name == method))
    }
}

impl Github {
    /// Only administrators may read whether branch protection wants a branch to be up to date.
    /// Everybody is told when that holds a pull request up, so it is left to [`Self::read_obstacles`].
    pub(super) async fn read_merge_rules(&self, base: &Branch) -> Result<MergeRules> {
        let variables = json!({ "ref": format!("refs/heads/{base}") });
        let mut answer = self.query(&rules_query(RULESETS[0]), variables.clone()).await;
        for rulesets in &RULESETS[1..] {
            if let Err(failure) = &answer
                && ["allowedMergeMethods", "rules"].iter().any(|field| lacks_field(failure, field))
            {
                answer = self.query(&rules_query(rulesets), variables.clone()).await;
            }
        }
        let repository: Repository = answer?.whole(&["repository"])?;
        let Base { ref_update_rule, rules } = repository.base.unwrap_or_default();
        let rules: Vec<_> = rules.into_iter().flat_map(Page::into_nodes).collect();

        let mut methods = Vec::new();
        for (is_allowed, name, method) in [
            (repository.merge_commit_allowed, "MERGE", MergeMethod::MergeCommit),
            (repository.squash_merge_allowed, "SQUASH", MergeMethod::Squash),
            (repository.rebase_merge_allowed, "REBASE", MergeMethod::Rebase),
        ] {
            if is_allowed && rules.iter().all(|rule| rule.allows(name)) {
                methods.push(method);
            }
        }
        let linear_history = ref_update_rule.is_some_and(|rule| rule.requires_linear_history)
            || rules.iter().any(|rule| rule.kind == "REQUIRED_LINEAR_HISTORY");
        let mut parameters = rules.iter().filter_map(|rule| rule.parameters.as_ref());
        let is_strict = parameters.any(|it| it.strict_required_status_checks_policy);
        let up_to_date = if is_strict { UpToDate::Required } else { UpToDate::Optional };
        Ok(MergeRules { methods, linear_history, up_to_date })
    }

    pub(super) async fn read_merged_heads(&self) -> Result<BTreeMap<CommitId, CommitId>> {
        let answer = self.query(MERGED, json!({})).await?;
        let merged: Page<Merged> = answer.whole(&["repository", "pullRequests"])?;
        let ends = |pull: Merged| Some((pull.merge_commit?.oid, pull.head_ref_oid));
        Ok(merged.into_nodes().filter_map(ends).collect())
    }

    pub(super) async fn read_obstacles(
        &self,
        pulls: &[PullNumber],
    ) -> Result<BTreeMap<PullNumber, Obstacle>> {
        let mut obstacles = BTreeMap::new();
        let mut unknown = pulls.to_vec();
        for request in 0..STATE_REQUESTS {
            if unknown.is_empty() {
                break;
            }
            if request > 0 {
                tokio::time::sleep(STATE_INTERVAL).await;
            }
            let asked = std::mem::take(&mut unknown);
            let states = in_batches(&asked, BATCH, |batch| self.merge_states(batch)).await?;
            for (&pull, state) in asked.iter().zip(states) {
                match state?.as_deref() {
                    Some("DIRTY") => obstacles.extend([(pull, Obstacle::Conflict)]),
                    Some("BEHIND") => obstacles.extend([(pull, Obstacle::Behind)]),
                    Some("UNKNOWN") => unknown.push(pull),
                    _ => {}
                }
            }
        }
        obstacles.extend(unknown.into_iter().map(|pull| (pull, Obstacle::Undecided)));
        Ok(obstacles)
    }

    async fn merge_states(&self, pulls: &[PullNumber]) -> Result<Vec<Result<Option<String>>>> {
        let fields = pulls.iter().map(|PullNumber(n)| {
            format!("p{n}: pullRequest(number: {n}) {{ mergeStateStatus }}\n")
        });
        let query = format!(
            "query MergeStates($owner: String!, $name: String!) {{
               repository(owner: $owner, name: $name) {{ {} }} }}",
            fields.collect::<String>()
        );
        let answer = self.query(&query, json!({})).await?;
        let state = |n| answer.part(&["repository", &format!("p{n}"), "mergeStateStatus"]);
        Ok(pulls.iter().map(|pull| state(pull.0)).collect())
    }
}

fn rules_query(rulesets: &str) -> String {
    format!(
        "query MergeRules($owner: String!, $name: String!, $ref: String!) {{
           repository(owner: $owner, name: $name) {{
             mergeCommitAllowed squashMergeAllowed rebaseMergeAllowed
             base: ref(qualifiedName: $ref) {{ refUpdateRule {{ requiresLinearHistory }} {rulesets} }}
           }}
         }}"
    )
}

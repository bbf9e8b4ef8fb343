//! A branch's protection and rulesets, as far as an ordinary contributor may read them.

use std::{collections::BTreeMap, slice};

use pacts::{
    failure::Result,
    forge::{CommitRules, MergeMethod, MergeRules, Pull, TextRule, Unread, UpToDate},
    scm::Branch,
};
use serde::Deserialize;
use serde_json::json;

use super::{
    Github,
    graphql::{Answer, lacks_field},
    wire::Page,
};
use crate::forge::{address::below, base_is_gone, http::Request};

const BATCH: usize = 20;
const RULE_FIELDS: [&str; 2] = ["refUpdateRule", "rules"];
/// `refUpdateRule` is null for an account that may bypass it, and only such an account may read this.
const ADMINS_FIELD: &str = "branchProtectionRule";

const MERGE_QUEUE: &str = "mergeQueue";
const RULESETS_METHODS: &str = "allowedMergeMethods";

const PARAMETERS: &str = "
  ... on PullRequestParameters { dismissStaleReviewsOnPush requireLastPushApproval }
  ... on RequiredStatusChecksParameters {
    strictRequiredStatusChecksPolicy requiredStatusChecks { context } }
  ... on CommitMessagePatternParameters { negate operator pattern }
  ... on CommitAuthorEmailPatternParameters { negate operator pattern }
  ... on CommitterEmailPatternParameters { negate operator pattern }";

#[derive(Clone, Default)]
pub struct BranchRules {
    /// The methods that the repository's settings allow, with their names in a ruleset.
    methods: Vec<(MergeMethod, &'static str)>,
    /// The method of the branch's merge queue, which leaves no choice of another.
    queue_method: Option<MergeMethod>,
    protection: Option<Protection>,
    rules: Vec<Rule>,
    is_partial: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Ref {
    ref_update_rule: Option<Protection>,
    branch_protection_rule: Option<Protection>,
    rules: Option<Page<Rule>>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Protection {
    requires_linear_history: bool,
    requires_signatures: bool,
    required_approving_review_count: Option<u32>,
    required_status_check_contexts: Option<Vec<Option<String>>>,
}

#[derive(Clone, Deserialize)]
struct Rule {
    #[serde(rename = "type")]
    kind: String,
    parameters: Option<Parameters>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Parameters {
    allowed_merge_methods: Option<Vec<String>>,
    dismiss_stale_reviews_on_push: bool,
    require_last_push_approval: bool,
    strict_required_status_checks_policy: bool,
    required_status_checks: Vec<RequiredCheck>,
    negate: bool,
    operator: String,
    pattern: String,
}

#[derive(Clone, Deserialize)]
struct RequiredCheck {
    context: String,
}

impl Parameters {
    fn text_rule(&self) -> TextRule {
        let text = regex::escape(&self.pattern);
        let pattern = match self.operator.as_str() {
            "starts_with" => format!("^{text}"),
            "ends_with" => format!("{text}$"),
            "contains" => text,
            _ => self.pattern.clone(),
        };
        TextRule { pattern, is_negated: self.negate }
    }
}

impl BranchRules {
    fn parameters(&self) -> impl Iterator<Item = &Parameters> {
        self.rules.iter().filter_map(|rule| rule.parameters.as_ref())
    }

    fn has(&self, kind: &str) -> bool {
        self.rules.iter().any(|rule| rule.kind == kind)
    }

    /// Adds what the rules of its base mean for `pull`, whose checks have been read.
    pub fn apply_to(&self, pull: &mut Pull) {
        let protected = self.protection.iter().flat_map(|it| &it.required_status_check_contexts);
        let in_rulesets = self.parameters().flat_map(|it| &it.required_status_checks);
        let required = protected.flatten().flatten().chain(in_rulesets.map(|it| &it.context));
        let missing = &mut pull.protection.missing_checks;
        for name in required {
            let mut has_reported = false;
            for check in pull.checks.iter_mut().filter(|check| check.name == *name) {
                check.required = true;
                has_reported = true;
            }
            if !has_reported && !missing.contains(name) {
                missing.push(name.clone());
            }
        }

        // Only administrators may read whether branch protection dismisses an approval.
        let may_dismiss = self.is_partial
            || self
                .protection
                .as_ref()
                .is_some_and(|it| it.required_approving_review_count > Some(0));
        let dismisses =
            |it: &Parameters| it.dismiss_stale_reviews_on_push || it.require_last_push_approval;
        pull.protection.push_resets_approval =
            pull.approved && (may_dismiss || self.parameters().any(dismisses));
        if self.is_partial {
            pull.protection.unread.push(Unread::BaseRules);
        }
    }

    /// Only administrators may read whether branch protection wants a branch to be up to date.
    /// Everybody is told when that holds a pull request up, so it is left to its merge state.
    fn for_merging(&self) -> MergeRules {
        let is_allowed = |name: &str| {
            let mut lists = self.parameters().filter_map(|it| it.allowed_merge_methods.as_ref());
            lists.all(|allowed| allowed.iter().any(|other| other == name))
        };
        let methods = self.methods.iter().filter(|(_, name)| is_allowed(name));
        // A merge queue brings the base in by itself.
        let is_strict = self.queue_method.is_none()
            && self.parameters().any(|it| it.strict_required_status_checks_policy);
        MergeRules {
            methods: match self.queue_method {
                Some(method) => vec![method],
                None => methods.map(|(method, _)| *method).collect(),
            },
            linear_history: self.has("REQUIRED_LINEAR_HISTORY")
                || self.protection.as_ref().is_some_and(|it| it.requires_linear_history),
            up_to_date: if is_strict { UpToDate::Required } else { UpToDate::Optional },
        }
    }

    fn needs_signature(&self) -> bool {
        self.has("REQUIRED_SIGNATURES")
            || self.protection.as_ref().is_some_and(|it| it.requires_signatures)
    }

    fn add_patterns_to(&self, commits: &mut CommitRules) {
        for Rule { kind, parameters } in &self.rules {
            let rule = parameters.as_ref().map(Parameters::text_rule);
            match kind.as_str() {
                "COMMIT_MESSAGE_PATTERN" => commits.message.extend(rule),
                "COMMIT_AUTHOR_EMAIL_PATTERN" | "COMMITTER_EMAIL_PATTERN" => {
                    commits.address.extend(rule)
                }
                _ => {}
            }
        }
    }
}

impl Github {
    pub(super) async fn read_merge_rules(&self, base: &Branch) -> Result<MergeRules> {
        if let Some(rules) = self.base_rules.lock().await.get(base) {
            return Ok(rules.for_merging());
        }
        let rules = self.rules_of(slice::from_ref(base)).await?.remove(base);
        Ok(rules.ok_or_else(base_is_gone)??.for_merging())
    }

    pub(super) async fn read_commit_rules(
        &self,
        branch: Option<&Branch>,
        base: &Branch,
    ) -> Result<CommitRules> {
        let names: Vec<_> = branch.into_iter().chain([base]).cloned().collect();
        let remotes_without_workflow_scope = self.remotes_without_workflow_scope().await?;
        let mut commits = CommitRules { remotes_without_workflow_scope, ..CommitRules::default() };
        for (name, rules) in self.rules_of(&names).await? {
            let rules = rules?;
            commits.needs_signature |= rules.needs_signature();
            // After a squash, the base's patterns concern only the squash's own commit.
            if name != *base || !rules.for_merging().methods.contains(&MergeMethod::Squash) {
                rules.add_patterns_to(&mut commits);
            }
        }
        Ok(commits)
    }

    /// Only a classic token tells its scopes. A push over ssh needs none.
    async fn remotes_without_workflow_scope(&self) -> Result<Vec<String>> {
        let mut remotes: Vec<_> =
            self.site.remotes_on_host.iter().map(|(name, _)| name.clone()).collect();
        remotes.retain(|name| !self.site.remotes_over_ssh.contains(name));
        if remotes.is_empty() {
            return Ok(remotes);
        }
        let reply = self.http.read(&Request::get(below(&self.site.api, ["rate_limit"]))).await?;
        let scopes = reply.header("x-oauth-scopes").filter(|scopes| !scopes.is_empty());
        let lacks_it =
            scopes.is_some_and(|scopes| scopes.split(',').all(|it| it.trim() != "workflow"));
        Ok(if lacks_it { remotes } else { Vec::new() })
    }

    pub(super) async fn rules_of(
        &self,
        branches: &[Branch],
    ) -> Result<BTreeMap<Branch, Result<BranchRules>>> {
        let read = self.in_batches(branches, BATCH, |batch| self.batch_of_rules(batch)).await?;
        Ok(branches.iter().cloned().zip(read).collect())
    }

    async fn batch_of_rules(&self, branches: &[Branch]) -> Result<Vec<Result<BranchRules>>> {
        let mut variables = json!({});
        for (i, branch) in branches.iter().enumerate() {
            variables[format!("r{i}")] = format!("refs/heads/{branch}").into();
            variables[format!("q{i}")] = branch.as_str().into();
        }
        let size = branches.len();
        // Older Enterprise Servers have no merge methods in a ruleset, no merge queue, or no rulesets.
        let mut optional = vec![RULESETS_METHODS, MERGE_QUEUE, "rules"];
        loop {
            match self.query_batch(&query(size, &optional), variables.clone(), size).await {
                Ok(answer) => return Ok((0..size).map(|i| rules_in(&answer, i)).collect()),
                Err(failure) => {
                    let lacking = optional.iter().position(|field| lacks_field(&failure, field));
                    optional.remove(lacking.ok_or(failure)?);
                }
            }
        }
    }
}

fn rules_in(answer: &Answer, index: usize) -> Result<BranchRules> {
    let queue = ["repository", &format!("q{index}"), "configuration", "mergeMethod"];
    let queues_name: Option<String> = answer.visible_part(&queue)?;
    let mut queue_method = None;
    let mut methods = Vec::new();
    for (setting, method, name) in [
        ("mergeCommitAllowed", MergeMethod::MergeCommit, "MERGE"),
        ("squashMergeAllowed", MergeMethod::Squash, "SQUASH"),
        ("rebaseMergeAllowed", MergeMethod::Rebase, "REBASE"),
    ] {
        if answer.whole(&["repository", setting])? {
            methods.push((method, name));
        }
        if queues_name.as_deref() == Some(name) {
            queue_method = Some(method);
        }
    }
    let path = ["repository", &format!("r{index}")];
    let may_be_hidden = [&RULE_FIELDS[..], &[ADMINS_FIELD]].concat();
    let Ref { ref_update_rule, branch_protection_rule, rules } =
        answer.part_without(&path, &may_be_hidden)?.unwrap_or_default();
    // An app has no permission here. An administrator's token may lack "Administration".
    let permission: Option<String> = answer.part(&["repository", "viewerPermission"])?;
    let protection_is_hidden = permission.as_deref() == Some("ADMIN")
        && ref_update_rule.is_none()
        && answer.forbids(&path, &[ADMINS_FIELD]);
    Ok(BranchRules {
        methods,
        queue_method,
        protection: branch_protection_rule.or(ref_update_rule),
        rules: rules.into_iter().flat_map(Page::into_nodes).collect(),
        is_partial: protection_is_hidden || answer.forbids(&path, &RULE_FIELDS),
    })
}

/// `optional` has the fields that the server is not known to lack.
fn query(branches: usize, optional: &[&str]) -> String {
    let mut declared = String::new();
    let mut selected = String::new();
    for i in 0..branches {
        declared += &format!(", $r{i}: String!");
        selected += &format!("r{i}: ref(qualifiedName: $r{i}) {{ ...Rules }}\n");
        if optional.contains(&MERGE_QUEUE) {
            declared += &format!(", $q{i}: String!");
            selected += &format!(
                "q{i}: {MERGE_QUEUE}(branch: $q{i}) {{ configuration {{ mergeMethod }} }}\n"
            );
        }
    }
    let mut parameters = PARAMETERS.to_owned();
    if optional.contains(&RULESETS_METHODS) {
        parameters += &format!(" ... on PullRequestParameters {{ {RULESETS_METHODS} }}");
    }
    let mut rulesets = String::new();
    if optional.contains(&"rules") {
        rulesets =
            format!("rules(first: 100) {{ nodes {{ type parameters {{ {parameters} }} }} }}");
    }
    format!(
        "query Rules($owner: String!, $name: String!{declared}) {{
           repository(owner: $owner, name: $name) {{
             viewerPermission mergeCommitAllowed squashMergeAllowed rebaseMergeAllowed
             {selected} }} }}
         fragment Rules on Ref {{
           refUpdateRule {{
             requiresLinearHistory requiresSignatures
             requiredApprovingReviewCount requiredStatusCheckContexts }}
           {ADMINS_FIELD} {{
             requiresLinearHistory requiresSignatures: requiresCommitSignatures
             requiredApprovingReviewCount requiredStatusCheckContexts }}
           {rulesets} }}"
    )
}

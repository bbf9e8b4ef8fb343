//! The forge's rules for commits, which are read before an agent is paid.

use pacts::{
    cast::Cast,
    failure::Result,
    forge::{Home, TextRule},
    heal::{BlockReason, BrokenRule, Target, Work},
    project::Task,
    scm::Destination,
};
use regex::Regex;

use super::{
    base_merge,
    commit_message::{self, Conventions},
    wording,
};

const WORKFLOWS: &str = ".github/workflows/";

/// Gives `work` its rules. If no commit could meet them, the tasks that commit are taken off its plan.
pub async fn read(cast: &Cast, work: &mut Work) -> Result<()> {
    let forge = cast.services().forge(work.options.forge).await?;
    if forge.remote().is_none() {
        return Ok(());
    }
    let target = work.target();
    let branch = if is_in_a_fork(target) { None } else { Some(target.branch()) };
    work.commit_rules = forge.commit_rules(branch, target.base()).await?;
    if is_exempt(work) {
        return Ok(());
    }
    if let Some(rule) = broken_rule(cast, work).await? {
        work.plan.repairs.clear();
        work.plan.posts.retain(|post| post.task() != Task::Answer);
        work.note(BlockReason::BreaksRule(rule));
    }
    Ok(())
}

/// The user may be allowed to bypass a rule, which the forge does not show.
fn is_exempt(work: &Work) -> bool {
    work.options.retry || work.options.no_push
}

fn is_in_a_fork(target: &Target) -> bool {
    target.pull().is_some_and(|pull| matches!(pull.home, Home::Fork { .. }))
}

async fn broken_rule(cast: &Cast, work: &Work) -> Result<Option<BrokenRule>> {
    let scm = cast.services().scm().await?;
    let rules = &work.commit_rules;
    if rules.needs_signature && !scm.signs_commits().await? {
        return Ok(Some(BrokenRule::Signature));
    }
    if rules.needs_sign_off && !cast.project().heal.sign_off {
        return Ok(Some(BrokenRule::SignOff));
    }
    if !rules.address.is_empty() {
        let identity = scm.identity().await?;
        let address = identity.rsplit('<').next().unwrap_or_default().trim_end_matches('>');
        if let Some(rule) = first_unmet(&rules.address, address) {
            return Ok(Some(BrokenRule::Address(rule.clone())));
        }
    }
    if rules.message.is_empty() {
        return Ok(None);
    }
    let messages = Conventions::read(cast, work).await?.messages(&commit_message::of_any_repair());
    let unmet = messages.first().and_then(|best| first_unmet(&rules.message, best));
    Ok(unmet.cloned().map(BrokenRule::Message))
}

/// A pattern that cannot be read here is left for the forge to judge.
pub fn first_unmet<'a>(rules: &'a [TextRule], text: &str) -> Option<&'a TextRule> {
    rules.iter().find(|rule| {
        Regex::new(&rule.pattern).is_ok_and(|it| it.is_match(text.trim_end()) == rule.is_negated)
    })
}

/// Fails if the merge of the base has conflicts to pay for, and could not be pushed. GitHub lets any
/// token push a workflow that another branch of the same repository has.
pub async fn check_workflow_scope(cast: &Cast, work: &Work) -> Result<()> {
    let Destination::Remote(remote) = &work.plan.destination else { return Ok(()) };
    if !work.commit_rules.remotes_without_workflow_scope.contains(remote) || is_exempt(work) {
        return Ok(());
    }
    let scm = cast.services().scm().await?;
    let (merge, _) = base_merge::of_base(cast, work).await?;
    if merge.conflicts.is_empty() {
        return Ok(());
    }
    let mut new = scm.changed_paths(&work.tree, &merge.tree).await?;
    if !is_in_a_fork(work.target()) {
        let base = scm.tree_of(work.target().base_head()).await?;
        let not_the_bases = scm.changed_paths(&base, &merge.tree).await?;
        new.retain(|path| not_the_bases.contains(path));
    }
    match new.iter().find(|path| path.starts_with(WORKFLOWS)) {
        Some(workflow) => Err(wording::refusals::lacks_workflow_scope(workflow)),
        None => Ok(()),
    }
}

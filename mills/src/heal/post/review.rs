//! One review, posted in one submission.

use std::path::Path;

use async_trait::async_trait;
use pacts::{
    agent::AgentJob,
    cast::Cast,
    failure::Result,
    forge::{
        Discussion, ForgeKind, InlineComment, Marker, MarkerKey, NewReview, Place, Post, Posted,
        Pull,
    },
    heal::{
        Accomplishment, HealOutcome, PostCall, ReviewComment, ReviewDraft, ReviewScope, Reviewing,
        WaitReason, Work,
    },
    pool::Checkout,
    project::Task,
    scm::CommitId,
    secret::Secrets,
};

use super::{add_label, as_post, ask_reader, check_still_wanted, diff, pull_of, read_discussion};
use crate::heal::{
    Heal, labels, outcome,
    prompts::posts::{self, ReviewInput},
    survey::posts::{Due, review_due},
    tries,
    wording::{self, tables},
};

#[async_trait]
impl Reviewing for Heal {
    async fn post_review(&self, cast: &Cast, work: Work) -> Result<Work> {
        if work.options.no_push {
            return Ok(work.with(WaitReason::PostHeldBack(Task::Review)));
        }
        let pull = pull_of(&work)?;
        let forge = work.options.forge;
        let settings = &cast.project().talk;
        let discussion = read_discussion(cast, forge, pull.number).await?;
        let scm = cast.services().scm().await?;
        let since = match review_due(&*scm, settings, pull, &discussion).await? {
            Due::Nothing => return Ok(work),
            Due::Label => {
                add_label(cast, forge, pull, labels::reviewed(settings)).await?;
                return Ok(work.with(Accomplishment::ReviewWasThere));
            }
            Due::Whole => None,
            Due::Since(tree) => Some(tree),
        };

        let checkout = work.checkout();
        let blockers = work.plan.notes.iter();
        let blockers = blockers.filter(|note| outcome::of_note(note) == HealOutcome::Blocked);
        let input = ReviewInput {
            title: pull.title.clone(),
            discussion,
            is_update: since.is_some(),
            diff: diff(cast, &checkout, since, &[]).await?,
            scope: ReviewScope::default(),
            known_failures: blockers.map(wording::note).collect(),
        };
        if input.diff.is_empty() {
            return Ok(work.with(Accomplishment::NothingToReview));
        }
        let review =
            tries::for_post(cast, &work, PostCall::Review, write(cast, &checkout, &input)).await?;

        check_still_wanted(cast, &work).await?;
        submit(cast, forge, pull, &input.scope, &review).await?;
        Ok(work.with(Accomplishment::PostedReview { findings: review.findings.len() }))
    }
}

pub(super) fn is_whole(scope: &ReviewScope) -> bool {
    *scope == ReviewScope::default()
}

fn key(scope: &ReviewScope) -> MarkerKey {
    let focus = scope.focus.as_deref().unwrap_or_default();
    MarkerKey::of([focus].into_iter().chain(scope.only.iter().map(String::as_str)))
}

/// The commit of our last review with this scope. A narrowed review vouches for no more than it read.
pub fn last_reviewed(scope: &ReviewScope, discussion: &Discussion) -> Option<CommitId> {
    let reviews = discussion.reviews.iter().rev();
    reviews.flat_map(|review| review.summary.markers()).find_map(|marker| match marker {
        Marker::Review(commit, its_key) if its_key == key(scope) => Some(commit),
        _ => None,
    })
}

pub(super) async fn write(
    cast: &Cast,
    checkout: &Checkout,
    input: &ReviewInput,
) -> Result<ReviewDraft> {
    let prompt = posts::review(&cast.project().talk, input);
    let title = if input.is_update { "review what has changed" } else { "review" };
    let call = || cast.coding(prompt.clone()).title(title).job(AgentJob::Review).on(checkout);
    let review = ask_reader(call, flaw).await?;
    Ok(new_findings_only(review, input, cast.services().secrets()))
}

fn flaw(review: &ReviewDraft) -> Option<String> {
    let mut texts = review.findings.iter().map(|finding| &finding.body).chain([&review.summary]);
    if texts.any(|text| text.trim().is_empty()) {
        return Some("the summary or a finding is blank".to_owned());
    }
    None
}

/// Gravest first, and without findings that are out of scope or were made before.
fn new_findings_only(
    mut review: ReviewDraft,
    input: &ReviewInput,
    secrets: &dyn Secrets,
) -> ReviewDraft {
    for finding in &mut review.findings {
        finding.path = finding.path.trim_start_matches("./").to_owned();
    }
    let only = &input.scope.only;
    let is_in_scope =
        |path: &str| only.is_empty() || only.iter().any(|only| Path::new(path).starts_with(only));
    review.findings.retain(|finding| {
        is_in_scope(&finding.path) && !was_made_before(finding, &input.discussion, secrets)
    });
    review.findings.sort_by_key(|finding| (finding.severity, finding.path.clone(), finding.line));
    review.findings.dedup();
    review
}

fn was_made_before(
    finding: &ReviewComment,
    discussion: &Discussion,
    secrets: &dyn Secrets,
) -> bool {
    let is_on_the_file =
        |place: &Place| matches!(place, Place::File { path, .. } if *path == finding.path);
    let threads = discussion.inline.iter().filter(|thread| is_on_the_file(&thread.place));
    // A finding that could not be put on its line was posted in a review's summary.
    let summaries = discussion.reviews.iter().map(|review| &review.summary);
    let summaries = summaries.filter(|summary| summary.body.contains(&finding.path));

    let as_posted = Post::new(&finding.body, secrets);
    threads.flat_map(|thread| &thread.comments).chain(summaries).any(|comment| {
        comment.body.contains(finding.body.trim()) || comment.body.contains(as_posted.text())
    })
}

/// The label comes last, so that it never stands for a review that is not there.
pub(super) async fn submit(
    cast: &Cast,
    forge_kind: Option<ForgeKind>,
    pull: &Pull,
    scope: &ReviewScope,
    review: &ReviewDraft,
) -> Result<Posted> {
    let settings = &cast.project().talk;
    let findings = review.findings.iter().map(|finding| {
        let text = as_post(cast, &format!("**{}**\n\n{}", finding.severity, finding.body.trim()));
        InlineComment::new(&finding.path, finding.line, text, cast.services().secrets())
    });
    let new = NewReview {
        key: key(scope),
        summary: as_post(cast, &format!("## {}\n\n{}", settings.review_title, review.summary)),
        findings: findings.collect(),
    };
    let forge = cast.services().forge(forge_kind).await?;
    let findings = tables::findings(review.findings.len());
    let title = format!("a review of {} with {findings}", pull.head.short());
    let identity = (pull.number, new.marker(&pull.head));
    let posted = cast.medium("post", title, identity, forge.submit_review(pull, &new)).await?;
    if pull.mine && is_whole(scope) {
        add_label(cast, forge_kind, pull, labels::reviewed(settings)).await?;
    }
    Ok(posted)
}

#[cfg(test)]
mod tests {
    use pacts::heal::Severity;

    use super::*;
    use crate::{heal::examples::thread, redact::Redactor};

    #[test]
    fn findings_are_sorted_and_those_out_of_scope_or_made_before_are_dropped() {
        let finding = |path: &str, severity, body: &str| ReviewComment {
            path: path.into(),
            line: Some(1),
            severity,
            body: body.into(),
        };
        let findings = vec![
            finding("./src/a", Severity::Minor, "A small thing."),
            finding("src/a", Severity::Minor, "A small thing."),
            finding("src/a", Severity::Important, "Said before."),
            finding("docs/a", Severity::Blocker, "Out of scope."),
            finding("src/b", Severity::Blocker, "Said before."),
        ];
        let input = ReviewInput {
            discussion: Discussion {
                inline: vec![thread("Said before.")],
                ..Discussion::default()
            },
            scope: ReviewScope { focus: None, only: vec!["src".into()] },
            ..ReviewInput::default()
        };
        let review = ReviewDraft { summary: "Fine.".into(), findings };
        let left = new_findings_only(review, &input, &Redactor::new(&[].into())).findings;
        let expected = [
            finding("src/b", Severity::Blocker, "Said before."),
            finding("src/a", Severity::Minor, "A small thing."),
        ];
        assert_eq!(left, expected);
    }
}

//! The comment that says how to try a change by hand.

use async_trait::async_trait;
use pacts::{
    agent::AgentJob,
    cast::Cast,
    failure::Result,
    forge::{Discussion, Marker},
    heal::{
        Accomplishment, GuideDraft, HealOutcome, Note, PostCall, WaitReason, Work, WritingGuides,
    },
    project::Task,
    scm::CommitId,
};

use super::{
    add_label, as_post, ask_reader, check_still_wanted, diff, is_only_task, pull_of,
    read_discussion,
};
use crate::heal::{
    Heal, labels, outcome,
    prompts::posts::{self, ReviewInput},
    tries,
};

#[async_trait]
impl WritingGuides for Heal {
    async fn post_guide(&self, cast: &Cast, work: Work) -> Result<Work> {
        if work.options.no_push {
            return Ok(work.with(WaitReason::PostHeldBack(Task::Guide)));
        }
        if !is_known_to_be_green(&work) && !is_only_task(&work.options, Task::Guide) {
            return Ok(work.with(WaitReason::GuideWaitsForGreen));
        }
        let pull = pull_of(&work)?;
        let forge_kind = work.options.forge;
        let checkout = work.checkout();
        let input = ReviewInput {
            title: pull.title.clone(),
            discussion: read_discussion(cast, forge_kind, pull.number).await?,
            diff: diff(cast, &checkout, None, &[]).await?,
            ..ReviewInput::default()
        };
        let settings = &cast.project().talk;
        let prompt = posts::guide(settings, &input);
        let call =
            || cast.coding(prompt.clone()).title("write a guide").job(AgentJob::Doc).on(&checkout);
        let guide = tries::for_post(cast, &work, PostCall::Guide, ask_reader(call, flaw)).await?;

        check_still_wanted(cast, &work).await?;
        let forge = cast.services().forge(forge_kind).await?;
        let post = as_post(cast, &text(&guide, &work.tip));
        let comment = forge.comment(pull.number, &Marker::Guide, &post);
        cast.medium("post", "the guide", pull.number, comment).await?;
        add_label(cast, forge_kind, pull, labels::guided(settings)).await?;
        Ok(work.with(Accomplishment::PostedGuide))
    }
}

/// Nothing is blocked, and CI has seen the head.
fn is_known_to_be_green(work: &Work) -> bool {
    let notes = &work.plan.notes;
    let is_push = |note: &Note| matches!(note, Note::Did(Accomplishment::Pushed { .. }));
    outcome::of_notes(notes) != HealOutcome::Blocked && !notes.iter().any(is_push)
}

fn flaw(guide: &GuideDraft) -> Option<String> {
    if guide.body.trim().is_empty() {
        return Some("the guide is blank".to_owned());
    }
    None
}

/// The second line of text ends in the commit's hash. [`described_commit`] relies on that place.
fn text(guide: &GuideDraft, head: &CommitId) -> String {
    format!("## How to try this\n\nWritten for commit {head}\n\n{}", guide.body.trim())
}

/// The commit that the posted guide describes. A guide that cabinet posted names none.
pub fn described_commit(discussion: &Discussion) -> Option<CommitId> {
    let body = &discussion.comment_marked(&Marker::Guide)?.body;
    let second_line = body.lines().filter(|line| !line.trim().is_empty()).nth(1)?;
    let hash = second_line.split_whitespace().next_back()?;
    let is_hash = hash.len() >= 40 && hash.chars().all(|c| c.is_ascii_hexdigit());
    if !is_hash {
        return None;
    }
    Some(CommitId::new(hash))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::heal::examples::own_comment;

    #[test]
    fn a_guide_names_the_commit_that_it_describes() {
        let described = |text: &str| {
            let comments = vec![own_comment(&format!("{text}\n{}", Marker::Guide))];
            described_commit(&Discussion { comments, ..Discussion::default() })
        };
        let head = CommitId::new("a".repeat(40));
        let guide = GuideDraft { body: format!("Compare with {}", "b".repeat(40)) };
        assert_eq!(described(&text(&guide, &head)), Some(head.clone()));
        assert_eq!(described(&text(&guide, &head).replace('\n', "\r\n")), Some(head));
        assert_eq!(described("## Manual testing\n\nOpen the page."), None);
    }
}

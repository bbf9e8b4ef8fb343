//! Whether a review, answers or a guide are due.

use std::{collections::BTreeMap, sync::Arc};

use pacts::{
    failure::{FailureKind, Result},
    forge::{Discussion, Label, Lack, Need, Pull, PullNumber},
    heal::{
        Activity, AllClear, BlockReason, MergeReason, Plan, PostTask, ReviewScope, Stage,
        TalkSettings, WaitReason,
    },
    project::Task,
    scm::{CommitId, Scm, TreeId},
};

use super::{Surveyor, checks::CheckSummary, pulls::Position};
use crate::{
    heal::{
        labels,
        post::{
            self,
            passed_over::{PassedOver, Reason},
        },
        refs,
        schedule::stage_of,
    },
    land::trailer,
    specs,
};

/// What has been said on a pull request.
pub struct Conversation {
    discussion: Result<Discussion>,
    /// An earlier cast left a round of answers unfinished.
    has_kept_replies: bool,
    passed_over: Arc<PassedOver>,
}

/// What a review or a guide has yet to take in.
#[derive(Clone, Debug, PartialEq)]
pub enum Due {
    Nothing,
    /// The post is there, and its label is not.
    Label,
    Whole,
    /// What differs from this tree: the branch as it was read, on the base that it has now.
    Since(TreeId),
}

impl Surveyor<'_> {
    /// Reads the discussions in one go. Drafts and other authors' pull requests get no posts.
    pub(super) async fn read_discussions(
        &self,
        positions: &[Position],
    ) -> Result<BTreeMap<PullNumber, Conversation>> {
        let ready =
            positions.iter().filter(|it| !it.pull.draft && !self.is_by_a_named_author(&it.pull));
        let numbers: Vec<_> = ready.map(|position| position.pull.number).collect();
        if numbers.is_empty() || self.options.tasks.iter().all(|task| task.is_repair()) {
            return Ok(BTreeMap::new());
        }
        let discussions = match self.forge.discussions(&numbers).await {
            // The repairs can go on without the discussions.
            Err(failure) if failure.kind == FailureKind::Failed => {
                vec![Err(failure); numbers.len()]
            }
            read => read?,
        };
        let kept = self.scm.kept(refs::REPLIES).await?;
        let passed_over =
            Arc::new(PassedOver::read(self.scm, self.options.retry, self.repeats).await?);
        let mut conversations = BTreeMap::new();
        for (number, discussion) in numbers.into_iter().zip(discussions) {
            let folder = refs::replies_folder(number) + "/";
            let has_kept_replies = kept.iter().any(|(name, _)| name.starts_with(&folder));
            let passed_over = passed_over.clone();
            conversations
                .insert(number, Conversation { discussion, has_kept_replies, passed_over });
        }
        Ok(conversations)
    }

    fn repairs_are_asked_for(&self) -> bool {
        self.options.tasks.iter().any(|task| task.is_repair())
    }

    /// What to say of a pull request that needs nothing.
    pub(super) fn all_clear(&self, pull: &Pull) -> Option<AllClear> {
        // An earlier stage has said how the pull request stands.
        if self.options.stage.is_some_and(|stage| stage != Stage::Repairs) {
            return None;
        }
        Some(if self.repairs_are_asked_for() {
            CheckSummary::of_pull(pull, self.project).all_clear()
        } else if pull.draft {
            AllClear::Draft
        } else {
            AllClear::NothingIsDue
        })
    }

    /// Completes a plan of repairs, and cuts it down to the stage that was asked for.
    pub(super) async fn plan_posts(
        &self,
        plan: &mut Plan,
        position: &Position,
        conversation: Option<Conversation>,
    ) {
        if !self.repairs_are_asked_for() {
            plan.notes.clear();
        }
        if let Some(conversation) = conversation
            && let Err(failure) = self.add_posts(plan, position, conversation).await
        {
            plan.notes.push(BlockReason::Error(Activity::ReadingThreads, failure).into());
        }
        if let Some(stage) = self.options.stage {
            plan.posts.retain(|post| stage_of(*post) == stage);
            if stage != Stage::Repairs {
                plan.repairs.clear();
            }
        }
        if !position.pull.mine && !plan.posts.is_empty() {
            plan.posts.clear();
            plan.notes.push(WaitReason::PostsNeedAuthorsToken.into());
        }
    }

    async fn add_posts(
        &self,
        plan: &mut Plan,
        position: &Position,
        conversation: Conversation,
    ) -> Result<()> {
        let discussion = conversation.discussion.clone()?;
        let pull = &position.pull;
        let settings = &self.project.talk;
        let is_asked_for = |task| self.options.tasks.contains(&task);
        if is_asked_for(Task::Review)
            && review_due(self.scm, settings, pull, &discussion).await? != Due::Nothing
        {
            plan.posts.push(PostTask::Review);
        }
        if is_asked_for(Task::Answer) {
            self.add_answers(plan, pull.number, &discussion, &conversation).await?;
        }
        if is_asked_for(Task::Guide) && self.is_guide_due(pull, &discussion).await? {
            if self.is_green(position) || post::is_only_task(self.options, Task::Guide) {
                plan.posts.push(PostTask::Guide);
            } else {
                plan.notes.push(WaitReason::GuideWaitsForGreen.into());
            }
        }
        Ok(())
    }

    /// On the local forge only the heal itself can tell, so it is left to decide.
    fn is_green(&self, position: &Position) -> bool {
        let summary = CheckSummary::of_pull(&position.pull, self.project);
        let has_passed = summary.red.is_empty() && summary.notes().is_empty();
        !self.has_ci() || (has_passed && !matches!(position.need, Some(MergeReason::Conflicts(_))))
    }

    async fn add_answers(
        &self,
        plan: &mut Plan,
        number: PullNumber,
        discussion: &Discussion,
        conversation: &Conversation,
    ) -> Result<()> {
        let settings = &self.project.talk;
        // A plan lists what there is to do, whether or not somebody is at the terminal now.
        let attended = self.attended || self.options.plan_only;
        let mut workable = 0;
        let mut for_the_user = 0;
        let mut to_resolve = 0;
        let mut skipped = 0;
        for thread in post::requests::threads(discussion, &settings.bots) {
            let passed_over = conversation.passed_over.reason(number, &thread);
            match thread.need(&settings.bots) {
                Need::Answer if passed_over == Some(Reason::NeedsNothing) => {}
                Need::Answer if passed_over == Some(Reason::Skipped) => skipped += 1,
                Need::Answer if passed_over == Some(Reason::Unanswered) => for_the_user += 1,
                Need::Answer if post::may_take(settings, &thread, attended) => workable += 1,
                Need::Answer => for_the_user += 1,
                Need::Resolving => to_resolve += 1,
                Need::Nothing => {}
            }
        }
        let may_answer = post::may_answer(settings, attended);
        if may_answer && to_resolve > 0 && !self.forge.lacks().await?.contains(&Lack::Resolving) {
            workable += to_resolve;
        }
        if may_answer && conversation.has_kept_replies {
            workable = workable.max(1);
        }
        // A review that is about to be posted opens threads of its own.
        if workable > 0 || (may_answer && plan.posts.contains(&PostTask::Review)) {
            plan.posts.push(PostTask::Answer(workable));
        } else if for_the_user > 0 {
            plan.notes.push(WaitReason::ThreadsNeedYou(for_the_user).into());
        } else if skipped > 0 {
            plan.notes.push(WaitReason::ThreadsSkipped(skipped).into());
        }
        Ok(())
    }

    async fn is_guide_due(&self, pull: &Pull, discussion: &Discussion) -> Result<bool> {
        let is_labelled = Label::is_among(&self.project.talk.guide_label, &pull.labels);
        match post::guide::described_commit(discussion) {
            Some(commit) if is_labelled || labels::may_be_refused(pull) => {
                Ok(changes_since(self.scm, pull, &commit).await? != Due::Nothing)
            }
            _ => Ok(!is_labelled),
        }
    }
}

pub async fn review_due(
    scm: &dyn Scm,
    settings: &TalkSettings,
    pull: &Pull,
    discussion: &Discussion,
) -> Result<Due> {
    let is_labelled = Label::is_among(&settings.reviewed_label, &pull.labels);
    match post::review::last_reviewed(&ReviewScope::default(), discussion) {
        // Only the user's own pull requests get the label.
        Some(reviewed) if is_labelled || !pull.mine || labels::may_be_refused(pull) => {
            changes_since(scm, pull, &reviewed).await
        }
        Some(reviewed) if reviewed == pull.head => Ok(Due::Label),
        None if is_labelled && pull.mine => Ok(Due::Nothing),
        _ => Ok(Due::Whole),
    }
}

/// What the author has changed since the commit `seen`. Merges of the base and rebases do not count.
async fn changes_since(scm: &dyn Scm, pull: &Pull, seen: &CommitId) -> Result<Due> {
    if has_only_heals_since(scm, &pull.head, seen).await? {
        return Ok(Due::Nothing);
    }
    let Some(seen) = scm.commit_named(seen.as_str()).await? else { return Ok(Due::Whole) };
    let Some(fork_point) = scm.merge_base(&pull.head, &pull.base_head).await? else {
        return Ok(Due::Whole);
    };
    if scm.merge_base(&seen, &fork_point).await?.is_none() {
        return Ok(Due::Whole);
    }
    let before = scm.merge(&seen, &fork_point).await?.tree;
    if before == scm.tree_of(&pull.head).await? {
        return Ok(Due::Nothing);
    }
    Ok(Due::Since(before))
}

/// A heal's own commits call for no review, or each answer would bring a review, and each review
/// an answer.
async fn has_only_heals_since(scm: &dyn Scm, head: &CommitId, seen: &CommitId) -> Result<bool> {
    let mut commit = head.clone();
    for _ in 0..specs::OWN_COMMITS {
        if commit == *seen {
            return Ok(true);
        }
        match trailer::healed_commit(scm, &commit).await? {
            Some(parent) => commit = parent,
            None => break,
        }
    }
    Ok(false)
}

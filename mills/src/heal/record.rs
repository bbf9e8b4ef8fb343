//! The record of one pull request, and the changes that a heal makes to it.

pub(super) mod inbox;
mod old_refs;
pub(super) mod share;
mod takebacks;
pub(super) mod tally;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use pacts::{
    agent::SavedConversation,
    cast::Cast,
    failure::Result,
    forge::{ForgeKind, PullNumber},
    heal::{
        HealCommit, HealPush, Hint, HintState, Hold, HoldReason, InboxKind, KeptAttempt,
        KeptCommits, KeptWork, Options, PullRecord, RecordKey, RejectedBy, Rejection, Target,
        Tries, UnwrittenRef, Work,
    },
    scm::{CommitId, Scm},
};

pub use self::takebacks::reverted_heals;
use super::{
    autofix::saved_resolutions,
    holds, patch, refs,
    tries::{self, authors_change},
};
use crate::{claim::repository_name, specs};

/// One pull request's record. Refs change together with it.
pub struct Record<'a> {
    cast: &'a Cast,
    scm: Arc<dyn Scm>,
    key: RecordKey,
}

impl<'a> Record<'a> {
    /// With no number, the base's.
    pub async fn open(
        cast: &'a Cast,
        forge: Option<ForgeKind>,
        number: Option<PullNumber>,
    ) -> Result<Self> {
        let forge = cast.services().forge(forge).await?;
        let scm = cast.services().scm().await?;
        let key = RecordKey { repository: repository_name(&*forge, &*scm), number };
        Ok(Self { cast, scm, key })
    }

    pub async fn of(cast: &'a Cast, work: &Work) -> Result<Self> {
        Self::open(cast, work.options.forge, work.target().number()).await
    }

    pub fn read(&self) -> Result<PullRecord> {
        self.cast.services().records().read(&self.key)
    }

    pub fn update(&self, mut change: impl FnMut(&mut PullRecord)) -> Result<()> {
        self.cast.services().records().update(&self.key, &mut change)
    }

    /// Brings the record in line with what has happened to the branch, which is at `head`, and to
    /// the refs. `green_refs` is all that is kept under `green/`.
    pub async fn refresh(&self, head: &CommitId, green_refs: &[(String, CommitId)]) -> Result<()> {
        if let Some(kept) = self.read()?.kept {
            let is_here = kept.root == self.cast.project().root;
            if self.has_arrived(&kept, head).await? {
                self.add_push(&kept.commits).await?;
            } else if is_here && kept.unwritten_ref.is_some() && self.has_commits_of(&kept).await? {
                self.write_ref(&kept).await?;
            } else if is_here && !self.is_in_this_clone(&kept, green_refs).await? {
                // Deleting the ref is one way to drop the work.
                self.update(|record| drop_kept(record, &kept.name))?;
            }
        }
        // A cast that was killed may have left the ref of commits that it had dealt with.
        let known = self.read()?;
        for (name, tip) in green_refs {
            let is_kept = known.kept.as_ref().is_some_and(|kept| kept.name == *name);
            if !is_kept && known.rejections.iter().any(|rejection| rejection.commit.id == *tip) {
                self.scm.forget(name).await?;
            }
        }
        takebacks::find(self, head).await
    }

    /// Forgets the tries if the author has changed the pull request since they were made.
    pub async fn renew_tries(&self, head: &CommitId, base: &CommitId) -> Result<()> {
        let Tries { list, checked_head: Some(old) } = self.read()?.tries else { return Ok(()) };
        if list.is_empty() || old == *head {
            return Ok(());
        }
        let has_changed = authors_change::is_between(&*self.scm, [&old, head], base).await?;
        self.update(|record| {
            if has_changed {
                record.tries.list.retain(|it| !list.contains(it));
            }
            record.tries.checked_head = Some(head.clone());
        })
    }

    /// Whether the commits' ref is here. It may have been made since `green_refs` was read.
    pub async fn is_in_this_clone(
        &self,
        kept: &KeptCommits,
        green_refs: &[(String, CommitId)],
    ) -> Result<bool> {
        let is_among =
            |refs: &[(String, CommitId)]| refs.iter().any(|(name, _)| *name == kept.name);
        Ok(is_among(green_refs) || is_among(&self.scm.kept(refs::GREEN).await?))
    }

    async fn has_commits_of(&self, kept: &KeptCommits) -> Result<bool> {
        patch::is_available(&*self.scm, refs::ends_of(&kept.commits)?.1).await
    }

    /// The user may have pushed the kept commits, or a cast may have been killed just after it did.
    async fn has_arrived(&self, kept: &KeptCommits, head: &CommitId) -> Result<bool> {
        let (start, tip) = refs::ends_of(&kept.commits)?;
        if start == head || !self.has_commits_of(kept).await? {
            return Ok(false);
        }
        patch::is_ancestor(&*self.scm, tip, head).await
    }

    /// Takes in green commits that have a ref and no record.
    pub async fn adopt_old_ref(
        &self,
        target: &Target,
        green_refs: &[(String, CommitId)],
    ) -> Result<()> {
        if self.read()?.kept.is_some() {
            return Ok(());
        }
        let Some(kept) = old_refs::find(self.cast, &*self.scm, target, green_refs).await? else {
            return Ok(());
        };
        self.update(|record| {
            if !kept
                .commits
                .iter()
                .any(|commit| is_rejected(record, commit) || was_pushed(record, commit))
            {
                record.kept = Some(kept.clone());
            }
        })
    }

    /// Stores what holds the kept commits, which is what `accept` then says yes to.
    pub fn set_holds(&self, holds: &[Hold]) -> Result<()> {
        self.update(|record| {
            let Some(kept) = &mut record.kept else { return };
            kept.holds = holds.to_vec();
            if holds::need_a_yes(holds) {
                let commits = kept.commits.clone();
                tally::of_commits(record, &commits).was_held = true;
            }
        })
    }

    pub async fn drop_kept_commits(&self) -> Result<()> {
        let Some(kept) = self.read()?.kept else { return Ok(()) };
        // The ref goes first: one without a record would be pushed, whatever held it.
        self.scm.forget(&kept.name).await?;
        self.update(|record| drop_kept(record, &kept.name))
    }

    /// Keeps the commits of `work`, in place of any that were kept before.
    pub async fn keep(&self, work: &Work, conversation: Option<&SavedConversation>) -> Result<()> {
        let name = refs::green(work.target(), work.is_by_agent());
        let root = &self.cast.project().root;
        let replaces = match self.read()?.kept {
            // A resumed cast keeps the same commits again.
            Some(earlier) if earlier.name == name => {
                earlier.unwritten_ref.and_then(|it| it.replaces)
            }
            earlier => earlier.map(|earlier| earlier.name),
        };
        let kept = KeptCommits {
            unwritten_ref: Some(UnwrittenRef { replaces }),
            name: name.clone(),
            root: root.clone(),
            base: work.target().base().clone(),
            commits: work.commits.clone(),
            holds: holds::of(work, work.target().pull(), self.cast.project()),
        };
        // The record is written first: a ref without one would be pushed, whatever held it.
        self.update(|record| {
            record.kept = Some(kept.clone());
            let earlier_conversation = record.attempt.take().and_then(|it| it.conversation);
            let conversation = conversation.cloned().or(earlier_conversation);
            record.last_reply = None;
            record.attempt = Some(KeptAttempt {
                name: name.clone(),
                root: root.clone(),
                conversation,
                rebase: kept.rebase(),
            });
        })?;
        self.write_ref(&kept).await?;
        share::publish(self.cast, &work.options, self.key.number).await;
        Ok(())
    }

    async fn write_ref(&self, kept: &KeptCommits) -> Result<()> {
        let (_, tip) = refs::ends_of(&kept.commits)?;
        self.scm.keep(&kept.name, tip).await?;
        if let Some(UnwrittenRef { replaces: Some(earlier) }) = &kept.unwritten_ref {
            self.scm.forget(earlier).await?;
        }
        self.update(|record| {
            if let Some(now) = &mut record.kept
                && now.commits == kept.commits
            {
                now.unwritten_ref = None;
            }
        })
    }

    /// Moves kept commits out of the way, to where no cast pushes them from.
    pub async fn set_aside(&self, kept: &KeptCommits) -> Result<KeptWork> {
        let moved = self.keep_under(&kept.commits, refs::set_aside).await?;
        self.drop_kept_commits().await?;
        Ok(moved)
    }

    /// Takes note that the user has said no to `commits`, which are kept or were pushed.
    pub async fn reject(&self, commits: &[HealCommit], how: RejectedBy) -> Result<KeptWork> {
        let moved = self.keep_under(commits, refs::rejected).await?;
        self.update(|record| {
            for commit in commits {
                record.rejections.retain(|earlier| earlier.commit.id != commit.id);
                add_rejection(record, commit, how);
            }
        })?;
        if let Some(kept) = self.read()?.kept
            && kept.commits.iter().any(|kept| commits.iter().any(|it| it.id == kept.id))
        {
            self.drop_kept_commits().await?;
        }
        for commit in commits {
            saved_resolutions::forget(self.cast, commit).await?;
        }
        Ok(moved)
    }

    async fn keep_under(
        &self,
        commits: &[HealCommit],
        name_of: fn(Option<PullNumber>, &CommitId) -> String,
    ) -> Result<KeptWork> {
        let (head, tip) = refs::ends_of(commits)?;
        let name = name_of(self.key.number, tip);
        if patch::is_available(&*self.scm, tip).await? {
            self.scm.keep(&name, tip).await?;
        }
        Ok(KeptWork::Commits { name, head: head.clone() })
    }

    /// Takes note that the pull request now has `commits`.
    pub async fn add_push(&self, commits: &[HealCommit]) -> Result<()> {
        self.update(|record| add_push(record, commits))?;
        // A resolution is reused only once the user has let it through.
        for commit in commits {
            saved_resolutions::save(self.cast, commit).await?;
        }
        self.drop_kept_commits().await
    }
}

pub fn has_rebase(commits: &[HealCommit]) -> bool {
    commits.iter().any(|commit| commit.is_rebase)
}

/// The commits were made on `head`.
pub fn is_on(kept: &KeptCommits, head: &CommitId) -> bool {
    kept.commits.first().is_some_and(|first| first.parent == *head)
}

fn drop_kept(record: &mut PullRecord, name: &str) {
    record.kept.take_if(|kept| kept.name == name);
    record.attempt.take_if(|attempt| attempt.name == name);
    if record.kept.is_none() {
        record.inbox.take_if(|entry| entry.kind == InboxKind::Held);
    }
}

fn add_push(record: &mut PullRecord, commits: &[HealCommit]) {
    record.rejections.retain(|it| commits.iter().all(|commit| commit.id != it.commit.id));
    let push = HealPush { commits: commits.to_vec() };
    record.pushes.retain(|earlier| *earlier != push);
    record.pushes.push(push);
    let surplus = record.pushes.len().saturating_sub(specs::RECORDED_PUSHES);
    record.pushes.drain(..surplus);
    record.refused_push = None;
    record.checked_head = commits.last().map(|tip| tip.id.clone());
    if record.tries.checked_head.as_ref() == commits.first().map(|first| &first.parent) {
        record.tries.checked_head = record.checked_head.clone();
    }
    if commits.iter().any(|commit| commit.merges.is_some()) {
        tries::settle_conflicts(record);
    }
    tally::of_commits(record, commits).was_healed = true;
    if record.question.is_none() {
        end_hint(record);
    }
}

fn add_rejection(record: &mut PullRecord, commit: &HealCommit, how: RejectedBy) {
    if !is_rejected(record, commit) {
        record.rejections.push(Rejection { commit: commit.clone(), how, is_lifted: false });
        let tally = tally::of_commits(record, std::slice::from_ref(commit));
        tally.was_rejected |= how == RejectedBy::Reject;
        tally.was_undone |= how != RejectedBy::Reject;
        end_hint(record);
    }
}

pub fn is_rejected(record: &PullRecord, commit: &HealCommit) -> bool {
    record.rejections.iter().any(|rejection| rejection.commit.id == commit.id)
}

/// The commit is rejected, and the user has not asked for another try since.
pub fn is_refused(record: &PullRecord, commit: &HealCommit) -> bool {
    record.rejections.iter().any(|it| it.commit.id == commit.id && !it.is_lifted)
}

fn was_pushed(record: &PullRecord, commit: &HealCommit) -> bool {
    record.pushes.iter().flat_map(|push| &push.commits).any(|pushed| pushed.id == commit.id)
}

/// A hint that no cast has acted on yet is about what comes next, so it stays.
fn end_hint(record: &mut PullRecord) {
    if let Some(hint) = &mut record.hint
        && hint.state == HintState::Tried
    {
        hint.state = HintState::Done;
    }
}

pub fn set_hint(record: &mut PullRecord, text: &str) {
    record.hint = Some(Hint { text: text.to_owned(), state: HintState::New });
}

pub fn has_new_hint(record: &PullRecord) -> bool {
    record.hint.as_ref().is_some_and(|hint| hint.state == HintState::New)
}

/// The user has asked for another try at what was given up, asked about or rejected.
pub fn tries_again(record: &PullRecord, options: &Options) -> bool {
    options.retry || has_new_hint(record)
}

/// The record as a cast with these flags sees it.
///
/// The same `--hint` is new only once, so that a cast which repeats cannot pay without end.
pub fn apply_flags(record: &mut PullRecord, options: &Options) {
    match (&options.hint, &mut record.hint) {
        (Some(given), Some(known)) if *given == known.text => {
            if known.state == HintState::Done {
                known.state = HintState::Tried;
            }
        }
        // The user has given another hint since, which a cast that repeats must not replace.
        (Some(_), Some(_)) if options.hint == record.last_flag_hint => {}
        (Some(given), _) => set_hint(record, given),
        (None, _) => {}
    }
    if options.hint.is_some() {
        record.last_flag_hint = options.hint.clone();
    }
    if tries_again(record, options) {
        record.question = None;
        record.refused_push = None;
        record.tries = Tries::default();
        for rejection in &mut record.rejections {
            rejection.is_lifted = true;
        }
    }
}

/// Stores that a cast with these flags has begun its work.
pub fn begin_work(record: &mut PullRecord, options: &Options) {
    apply_flags(record, options);
    if let Some(hint) = &mut record.hint
        && hint.state == HintState::New
    {
        hint.state = HintState::Tried;
    }
}

/// The user's words for the agent.
pub fn hint(record: &PullRecord) -> Option<&str> {
    match &record.hint {
        Some(Hint { text, state: HintState::New | HintState::Tried }) => Some(text),
        _ => None,
    }
}

/// The user has asked to see this pull request's change, so they see its replacement too.
pub fn was_asked_for(kept: &KeptCommits) -> bool {
    kept.holds.iter().any(|hold| hold.reason == HoldReason::Asked)
}

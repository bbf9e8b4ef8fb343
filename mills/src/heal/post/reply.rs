//! Replies are kept in git before the push, and posted only when the pull request holds the commit
//! that they speak of. So whichever cast comes next can finish them, with no agent.

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::Result,
    forge::{Marker, Need, NewIssue, Post, Thread},
    heal::{Accomplishment, HealCommit, Replying, Response, ThreadItem, WaitReason, Work},
    scm::{CommitId, NewCommit, Scm},
};
use serde::{Deserialize, Serialize};

use super::{
    answer::claims_match_diff, as_post, check_still_wanted, may_answer, pull_of, requests,
};
use crate::heal::{Heal, refs, wording};

/// The message of a commit under `refs/rituals/replies/`.
#[derive(Serialize, Deserialize)]
struct KeptReplies {
    /// The commit that has the fixes.
    commit: CommitId,
    items: Vec<ThreadItem>,
}

#[async_trait]
impl Replying for Heal {
    async fn keep_replies(&self, cast: &Cast, mut work: Work) -> Result<Work> {
        let mut items = std::mem::take(&mut work.answers.to_keep);
        let pull = pull_of(&work)?;
        let scm = cast.services().scm().await?;
        // A repair of the gate may have taken a fix back, and then its reply is not true.
        let changed_paths = scm.changed_paths(&scm.tree_of(&pull.head).await?, &work.tree).await?;
        let is_true = |response: &Response| claims_match_diff(response, &changed_paths);
        items.retain(|item| item.response.as_ref().is_some_and(is_true));
        if items.is_empty() {
            return Ok(work);
        }
        keep(&*scm, &work, items).await?;
        Ok(work)
    }

    async fn post_replies(&self, cast: &Cast, work: &mut Work) -> Result<bool> {
        let scm = cast.services().scm().await?;
        for (_, holder) in scm.kept(&refs::replies_folder(pull_of(work)?.number)).await? {
            if work.options.no_push || !may_answer(&cast.project().talk, cast.attended()) {
                work.note(WaitReason::RepliesAreKept);
                return Ok(false);
            }
            let kept: KeptReplies = pacts::json::from_text(scm.message(&holder).await?)?;
            // If the fixes never reached the pull request, their threads are taken afresh.
            if scm.merge_base(&kept.commit, &work.tip).await?.as_ref() != Some(&kept.commit) {
                continue;
            }
            let threads = post_all(cast, work, &kept).await?;
            if threads > 0 {
                work.note(Accomplishment::Answered { threads });
            }
        }
        Ok(true)
    }
}

/// Keeps replies whose fixes are in the tip of `work`.
async fn keep(scm: &dyn Scm, work: &Work, items: Vec<ThreadItem>) -> Result<()> {
    let holder = NewCommit {
        tree: work.tree.clone(),
        parents: vec![work.tip.clone()],
        message: serde_json::to_string(&KeptReplies { commit: work.tip.clone(), items })?,
        draft: true,
    };
    let holder = scm.commit(&holder).await?;
    let name = format!("{}/{}", refs::replies_folder(pull_of(work)?.number), holder.short());
    scm.keep(&name, &holder).await
}

/// Makes the replies that speak of `originals` speak of the tip of `work`, which has their fixes.
pub async fn carry_over(scm: &dyn Scm, work: &Work, originals: &[HealCommit]) -> Result<()> {
    if originals.iter().all(|commit| commit.problem.threads.is_empty()) {
        return Ok(());
    }
    for (_, holder) in scm.kept(&refs::replies_folder(pull_of(work)?.number)).await? {
        let kept: KeptReplies = pacts::json::from_text(scm.message(&holder).await?)?;
        if originals.iter().any(|commit| commit.id == kept.commit) {
            keep(scm, work, kept.items).await?;
        }
    }
    Ok(())
}

/// Gives the number of replies that were still needed.
async fn post_all(cast: &Cast, work: &Work, kept: &KeptReplies) -> Result<usize> {
    check_still_wanted(cast, work).await?;
    let forge = cast.services().forge(work.options.forge).await?;
    let now = forge.discussion(pull_of(work)?.number).await?;
    let mut waiting = requests::threads(&now, &cast.project().talk.bots);
    waiting.retain(|thread| thread.need(&cast.project().talk.bots) == Need::Answer);
    let mut posted = 0;
    for ThreadItem { thread, response, .. } in &kept.items {
        let still_waits =
            waiting.iter().any(|other| other.id == thread.id) && now.answer_to(thread).is_none();
        if still_waits && let Some(response) = response {
            post_one(cast, work, thread, response, &kept.commit).await?;
            posted += 1;
        }
    }
    Ok(posted)
}

async fn post_one(
    cast: &Cast,
    work: &Work,
    thread: &Thread,
    response: &Response,
    commit: &CommitId,
) -> Result<()> {
    let forge = cast.services().forge(work.options.forge).await?;
    let number = pull_of(work)?.number;
    let post = |text: &str| as_post(cast, text);
    let url = thread.comments.first().and_then(|first| first.url.as_ref());
    let mut parts = Vec::new();
    if let Some(url) = url
        && !thread.takes_replies()
    {
        parts.push(post(&format!("In reply to {url}")));
    }
    parts.push(post(&response.reply));
    if !response.files.is_empty() {
        parts.push(post(&format!("Changed in {commit}.")));
    }
    if let Some(issue) = &response.issue {
        let origin = url.cloned().unwrap_or_else(|| format!("a review of {number}"));
        let new = NewIssue {
            marker: Marker::Thread(thread.id.clone()),
            title: post(&issue.title),
            body: Post::join(&[post(&issue.body), post(&format!("Raised in {origin}"))]),
        };
        let filed = cast.medium("file", new.title.title(), &thread.id, forge.open_issue(&new));
        parts.push(post(&format!("Filed as {}.", filed.await?.number)));
    }
    let reply = Post::join(&parts);
    let identity = (&thread.id, thread.answer_marker());
    let title = wording::place(&thread.place);
    cast.medium("reply", title, identity, forge.reply(number, thread, &reply)).await?;
    Ok(())
}

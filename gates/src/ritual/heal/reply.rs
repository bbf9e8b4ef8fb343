//! Replies are kept in git before the push, and posted only when the pull request holds the commit
//! that they speak of. So whichever cast comes next can finish them, with no agent.

use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    forge::{Marker, Need, NewIssue, Post},
    heal::{self, Item, Obstacle, Progress, Response, Work, place_of, replies_folder},
    scm::{CommitId, NewCommit},
    step::{Outcome, Step, next},
    text::count,
};
use serde::{Deserialize, Serialize};

use super::{
    publish::Publish,
    talk::{self, Converse},
    threads::Gather,
};

/// The message of a commit under `refs/rituals/replies/`.
#[derive(Serialize, Deserialize)]
struct Kept {
    commit: CommitId,
    items: Vec<Item>,
}

#[derive(Serialize, Deserialize)]
pub struct KeepReplies(pub Work);

impl Step for KeepReplies {
    type Exits = (Publish, PostReplies);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut work) = self;
        let scm = cast.services().scm().await?;
        let before = scm.tree_of(&work.plan.pull.head).await?;
        // A repair of the gate may have taken a fix back.
        let changed = scm.changed_paths(&before, &work.tree).await?;
        let mut items = std::mem::take(&mut work.progress.landed);
        items.retain(|item| item.response.as_ref().is_some_and(|it| it.is_borne_out(&changed)));
        if !items.is_empty() {
            let message = serde_json::to_string(&Kept { commit: work.tip.clone(), items })?;
            let (tree, parents) = (work.tree.clone(), vec![work.tip.clone()]);
            let kept = scm.commit(&NewCommit { tree, parents, message, draft: true }).await?;
            let folder = replies_folder(work.plan.pull.number);
            scm.keep(&format!("{folder}/{}", kept.short()), &kept).await?;
        }
        if work.has_commits() { next(Publish(work)) } else { next(PostReplies(work)) }
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        let note = failure.during("cannot keep the replies").in_full();
        let mut work = self.0.with(Obstacle::blocked(note));
        work.progress = Progress { rounds: Progress::ROUNDS, landed: Vec::new(), ..work.progress };
        next(Publish(work))
    }
}

#[derive(Serialize, Deserialize)]
pub struct PostReplies(pub Work);

impl Step for PostReplies {
    type Exits = (Gather, Converse);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut work) = self;
        let scm = cast.services().scm().await?;
        for (_, holder) in scm.kept(&replies_folder(work.plan.pull.number)).await? {
            if work.options.no_push || !cast.project().talk.may_answer(cast.attended()) {
                let note = "the replies are kept, for a later cast to post";
                return next(Converse::onward(work.with(Obstacle::waiting(note))));
            }
            let kept: Kept = serde_json::from_str(&scm.message(&holder).await?)?;
            let shared = scm.merge_base(&kept.commit, &work.tip).await?;
            // Otherwise the fix never arrived, and its threads are taken afresh.
            if shared.as_ref() == Some(&kept.commit) {
                let replies = post_all(cast, &work, &kept).await?;
                if replies > 0 {
                    work.done.push(format!("answered {}", count(replies, "thread")));
                    work.progress.reach(heal::Outcome::Healed);
                }
            }
        }
        next(Gather(work))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        let doing = "not every reply is posted, and the rest are kept for a later cast";
        next(Converse::failed(self.0, doing, failure))
    }
}

/// Gives the number of replies that were still needed.
async fn post_all(cast: &Cast, work: &Work, kept: &Kept) -> Result<usize> {
    talk::check_still_wanted(cast, work).await?;
    let forge = cast.services().forge(work.options.forge).await?;
    let now = forge.discussion(work.plan.pull.number).await?;
    let (threads, bots) = (now.threads(), &cast.project().talk.bots);
    let mut replies = 0;
    for item in &kept.items {
        let waits =
            threads.iter().any(|it| it.id == item.thread.id && it.need(bots) == Need::Answer);
        if let Some(response) = &item.response
            && waits
            && now.answer_to(&item.thread).is_none()
        {
            post_one(cast, work, item, response, &kept.commit).await?;
            replies += 1;
        }
    }
    Ok(replies)
}

async fn post_one(
    cast: &Cast,
    work: &Work,
    Item { thread, .. }: &Item,
    response: &Response,
    commit: &CommitId,
) -> Result<()> {
    let forge = cast.services().forge(work.options.forge).await?;
    let (pull, post) = (&work.plan.pull, |text: &str| talk::post(cast, text));
    let url = thread.comments.first().and_then(|first| first.url.as_ref());
    let mut parts = Vec::new();
    if let Some(url) = url.filter(|_| !thread.takes_replies()) {
        parts.push(post(&format!("In reply to {url}")));
    }
    parts.push(post(&response.reply));
    if !response.files.is_empty() {
        parts.push(post(&format!("Changed in {commit}.")));
    }
    if let Some(issue) = &response.issue {
        let origin = url.cloned().unwrap_or_else(|| format!("a review of {}", pull.number));
        let new = NewIssue {
            marker: Marker::Thread(thread.id.clone()),
            title: post(&issue.title),
            body: Post::join(&[post(&issue.body), post(&format!("Raised in {origin}"))]),
        };
        let filed = cast.medium("file", new.title.title(), &thread.id, forge.open_issue(&new));
        parts.push(post(&format!("Filed as {}.", filed.await?.number)));
    }
    let (reply, key) = (Post::join(&parts), (&thread.id, thread.answer_marker()));
    cast.medium("reply", place_of(thread), key, forge.reply(pull.number, thread, &reply)).await?;
    Ok(())
}

//! The tasks that post: reviews, answers and guides. They follow the push.

pub(super) mod anchor;
pub(super) mod answer;
pub(super) mod guide;
pub(super) mod passed_over;
pub(super) mod reply;
pub(super) mod requests;
pub(super) mod review;
mod review_ritual;
pub(super) mod suggestion;
pub(super) mod threads;

use pacts::{
    cast::Cast,
    coding::Coding,
    failure::{Failure, Result},
    forge::{Discussion, ForgeKind, Label, Post, Pull, PullNumber, Subject, Thread},
    heal::{Note, Options, PostTask, Posting, TalkSettings, WaitReason, Work},
    pool::Checkout,
    project::Task,
    prompt::Evidence,
    scm::TreeId,
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{Heal, survey::off_limits, wording};

impl Posting for Heal {
    fn next_post(&self, work: &mut Work) -> Option<PostTask> {
        // Whatever was posted now would speak of commits that nobody can see.
        if work.has_commits() && !work.plan.posts.is_empty() {
            let left = work.plan.posts.drain(..).map(PostTask::task).collect();
            work.note(WaitReason::TasksLeft(left));
        }
        work.plan.posts.first().copied()
    }
}

/// Fails if the file that the config names as the task's method cannot be used.
pub fn check_skill(settings: &TalkSettings, task: Task) -> Result<()> {
    let skill = match task {
        Task::Review => &settings.review_skill,
        Task::Guide => &settings.guide_skill,
        Task::Merge | Task::Ci | Task::Answer => &None,
    };
    match skill {
        Some(Err(failure)) => Err(failure.clone()),
        _ => Ok(()),
    }
}

/// Whether replies may go out at all.
pub fn may_answer(settings: &TalkSettings, attended: bool) -> bool {
    attended || (settings.answer_unattended && !settings.approve_replies)
}

/// With nobody there to decide, a stranger's words never reach an agent that edits.
pub fn may_take(settings: &TalkSettings, thread: &Thread, attended: bool) -> bool {
    attended || (may_answer(settings, attended) && thread.is_trusted(&settings.bots))
}

pub fn is_only_task(options: &Options, task: Task) -> bool {
    options.tasks.iter().all(|each| *each == task)
}

/// The pull request that `work` posts on. The repair of a base has no task that posts.
fn pull_of(work: &Work) -> Result<&Pull> {
    work.target().pull().ok_or_else(|| Failure::failed("a base has no pull request to post on"))
}

/// Journaled, so that a resumed step builds the same prompt and does not pay for it again.
pub(super) async fn read_discussion(
    cast: &Cast,
    forge: Option<ForgeKind>,
    number: PullNumber,
) -> Result<Discussion> {
    let forge = cast.services().forge(forge).await?;
    cast.medium("read", format!("the threads of {number}"), number, forge.discussion(number)).await
}

/// What the branch changes, or what of that differs from `since`. `only` narrows it to some paths.
async fn diff(
    cast: &Cast,
    checkout: &Checkout,
    since: Option<TreeId>,
    only: &[String],
) -> Result<String> {
    let scm = cast.services().scm().await?;
    let from = match since {
        Some(tree) => tree,
        None => {
            let fork_point = scm.merge_base(&checkout.head, &checkout.base_head).await?;
            let fork_point = fork_point.ok_or_else(|| {
                Failure::setup("the branch shares no history with its base")
                    .hint("if the clone is shallow, run `git fetch --unshallow`")
            })?;
            scm.tree_of(&fork_point).await?
        }
    };
    scm.diff(&from, &checkout.tree, only).await
}

/// Has an agent that can only read give a `T`. An answer with a `flaw` is sent back once.
async fn ask_reader<'a, T: JsonSchema + DeserializeOwned + Send>(
    call: impl Fn() -> Coding<'a> + Send,
    flaw: impl Fn(&T) -> Option<String> + Send,
) -> Result<T> {
    let first = call().read_only();
    let first = first.output::<T>().await?.value;
    let Some(why) = flaw(&first) else { return Ok(first) };

    let second = call().read_only().evidence(Evidence::text("Why an answer was refused", why));
    let second = second.output::<T>().await?.value;
    match flaw(&second) {
        Some(why) => Err(Failure::failed(format!("the agent twice gave no valid answer: {why}"))),
        None => Ok(second),
    }
}

fn as_post(cast: &Cast, text: &str) -> Post {
    Post::new(text, cast.services().secrets())
}

/// Asks the forge again, since an agent takes minutes and much can happen to a pull request in those.
async fn check_still_wanted(cast: &Cast, work: &Work) -> Result<()> {
    let forge = cast.services().forge(work.options.forge).await?;
    let now = forge.pull(pull_of(work)?.number).await?;
    match off_limits::now(now.as_ref(), cast.project()) {
        Some(reason) => Err(Failure::failed(wording::note(&Note::Skipped(reason)))),
        None => Ok(()),
    }
}

/// Creates the label if the repository lacks it.
async fn add_label(cast: &Cast, forge: Option<ForgeKind>, pull: &Pull, label: Label) -> Result<()> {
    let forge = cast.services().forge(forge).await?;
    let add = forge.add_labels(Subject::Pull(pull.number), std::slice::from_ref(&label));
    cast.medium("label", &label.name, (pull.number, &label), super::labels::if_allowed(pull, add))
        .await?;
    Ok(())
}

//! What follows the repairs: the tasks that post, in turn, and what they share.

use pacts::{
    cast::Cast,
    coding::Coding,
    failure::{Failure, Result},
    forge::{Discussion, ForgeKind, Label, Post, PullNumber, Subject, WriteResult},
    heal::{self, Obstacle, Talk, Work},
    pool::Checkout,
    prompt::Evidence,
    scm::TreeId,
    step::{Outcome, Step, next},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{guide::WriteGuide, reply::PostReplies, review::WriteReview, sweep::Conclude};

#[derive(Serialize, Deserialize)]
pub struct Converse(pub Work);

impl Converse {
    /// Goes on from what became of the commits. `Healed` means that they were pushed.
    pub(super) fn after(mut work: Work, outcome: heal::Outcome) -> Self {
        work.progress.reach(outcome);
        if outcome == heal::Outcome::Healed {
            work.plan.pull.head = work.tip.clone();
            (work.by_agent, work.progress.pushed) = (false, true);
        }
        Self(work)
    }

    /// The first of the talk is over.
    pub(super) fn onward(mut work: Work) -> Self {
        work.plan.talk.drain(..work.plan.talk.len().min(1));
        Self(work)
    }

    pub(super) fn failed(work: Work, doing: &str, failure: Failure) -> Self {
        Self::onward(work.with(Obstacle::blocked(failure.during(doing).in_full())))
    }
}

impl Step for Converse {
    type Exits = (WriteReview, PostReplies, WriteGuide, Conclude);

    async fn run(self, _: &Cast) -> Outcome<Self> {
        let Self(mut work) = self;
        // Whatever was posted now would speak of commits that nobody can see.
        if work.has_commits() && !work.plan.talk.is_empty() {
            let left: Vec<_> = work.plan.talk.drain(..).map(|it| it.task().to_string()).collect();
            work = work.with(Obstacle::waiting(format!("left until then: {}", left.join(", "))));
        }
        match work.plan.talk.first().copied() {
            Some(Talk::Review) => next(WriteReview(work)),
            Some(Talk::Answer(_)) => next(PostReplies(work)),
            Some(Talk::Guide) => next(WriteGuide(work)),
            None => {
                let outcome = work.progress.outcome.unwrap_or(heal::Outcome::Healthy);
                next(Conclude { forge: work.forge.clone(), rows: vec![work.row(outcome)] })
            }
        }
    }
}

/// Journaled, so that a resumed step builds the same prompt and does not pay for it again.
pub async fn discussion(
    cast: &Cast,
    kind: Option<ForgeKind>,
    number: PullNumber,
) -> Result<Discussion> {
    let forge = cast.services().forge(kind).await?;
    cast.medium("read", format!("the threads of {number}"), number, forge.discussion(number)).await
}

/// What the branch changes, or what of that differs from `since`.
pub async fn diff(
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

/// Has an agent that can only read give a `T`. One with a `flaw` is sent back once.
pub async fn read<'a, T: JsonSchema + DeserializeOwned + Send>(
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

pub fn post(cast: &Cast, text: &str) -> Post {
    Post::new(text, cast.services().secrets())
}

/// An agent takes minutes, and much can happen to a pull request in those.
pub async fn check_still_wanted(cast: &Cast, work: &Work) -> Result<()> {
    let (services, kind) = (cast.services(), work.options.forge);
    let reason = match services.forge(kind).await?.pull(work.plan.pull.number).await? {
        Some(now) => services.surveyor(kind).await?.off_limits(&now),
        None => Some("it is no longer open".to_owned()),
    };
    reason.map_or(Ok(()), |reason| Err(Failure::failed(reason)))
}

/// Creates the label if the repository lacks it.
pub async fn label(
    cast: &Cast,
    kind: Option<ForgeKind>,
    number: PullNumber,
    label: Label,
) -> Result<WriteResult> {
    let forge = cast.services().forge(kind).await?;
    let add = forge.add_labels(Subject::Pull(number), std::slice::from_ref(&label));
    cast.medium("label", &label.name, (number, &label), add).await
}

/// `--no-push` holds posts back as it does commits.
pub fn held_back(work: Work, what: &str) -> Converse {
    Converse::onward(work.with(Obstacle::waiting(format!("{what}: --no-push was given"))))
}

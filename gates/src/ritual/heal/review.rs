//! One review, posted in one submission. `by_name` is the ritual; the step here is a heal's.

mod by_name;

use pacts::{
    agent::AgentJob,
    cast::Cast,
    failure::{Failure, Result},
    forge::{ForgeKind, InlineComment, NewReview, Posted, Pull},
    heal::{self, Critique, Due, Lens, Reading, Work},
    step::{Outcome, Step, next},
};
use serde::{Deserialize, Serialize};

pub use self::by_name::Review;
use super::{
    pause,
    talk::{self, Converse},
};

#[derive(Serialize, Deserialize)]
pub struct WriteReview(pub Work);

impl Step for WriteReview {
    type Exits = (Converse,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut work) = self;
        if work.options.no_push {
            return next(talk::held_back(work, "not reviewed"));
        }
        let (kind, pull) = (work.options.forge, work.plan.pull.clone());
        let discussion = talk::discussion(cast, kind, pull.number).await?;
        let since = match cast.services().surveyor(kind).await?.review(&pull, &discussion).await? {
            Due::Nothing => return next(Converse::onward(work)),
            Due::Label => {
                talk::label(cast, kind, pull.number, cast.project().talk.reviewed()).await?;
                work.done.push("its review was there already".to_owned());
                return next(Converse::onward(work));
            }
            Due::Whole => None,
            Due::Since(tree) => Some(tree),
        };
        let checkout = work.checkout();
        let blocked = work.plan.obstacles.iter().filter(|it| it.outcome == heal::Outcome::Blocked);
        let known = blocked.map(|obstacle| obstacle.note.clone()).collect();
        let (is_update, lens, title) = (since.is_some(), Lens::default(), pull.title.clone());
        let diff = talk::diff(cast, &checkout, since, &[]).await?;
        if diff.is_empty() {
            work.done.push("there is nothing to review".to_owned());
            return next(Converse::onward(work));
        }
        let reading = Reading { checkout, title, discussion, diff, is_update, lens, known };
        let critique = pause::reported(cast, &work, examine(cast, &reading).await)?;

        talk::check_still_wanted(cast, &work).await?;
        submit(cast, kind, &pull, &reading.lens, &critique).await?;
        work.done.push(format!("posted a review with {}", critique.tally()));
        work.progress.reach(heal::Outcome::Healed);
        next(Converse::onward(work))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(Converse::failed(self.0, "the review is unfinished", failure))
    }
}

async fn examine(cast: &Cast, reading: &Reading) -> Result<Critique> {
    let prompt = cast.services().prompts().review(reading);
    let title = if reading.is_update { "review what has changed" } else { "review" };
    let call =
        || cast.coding(prompt.clone()).title(title).job(AgentJob::Review).on(&reading.checkout);
    Ok(talk::read(call, Critique::flaw).await?.sifted(reading, cast.services().secrets()))
}

/// The label comes last, so that it never stands for a review that is not there.
async fn submit(
    cast: &Cast,
    kind: Option<ForgeKind>,
    pull: &Pull,
    lens: &Lens,
    critique: &Critique,
) -> Result<Posted> {
    let settings = &cast.project().talk;
    let findings = critique.findings.iter().map(|remark| {
        let text = talk::post(cast, &remark.text());
        InlineComment::new(&remark.path, remark.line, text, cast.services().secrets())
    });
    let summary = format!("## {}\n\n{}", settings.review_title, critique.summary);
    let review = NewReview {
        key: lens.key(),
        summary: talk::post(cast, &summary),
        findings: findings.collect(),
    };
    let forge = cast.services().forge(kind).await?;
    let title = format!("a review of {} with {}", pull.head.short(), critique.tally());
    let key = (pull.number, review.marker(&pull.head));
    let posted = cast.medium("post", title, key, forge.submit_review(pull, &review)).await?;
    if pull.mine && lens.is_whole() {
        talk::label(cast, kind, pull.number, settings.reviewed()).await?;
    }
    Ok(posted)
}

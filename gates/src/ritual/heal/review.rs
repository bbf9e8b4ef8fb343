//! `review` as a ritual of its own: it prints its findings, and posts only when told to.

use pacts::{
    cast::Cast,
    forge::{ForgeKind, Pull, PullNumber},
    heal::{
        Examined, ReviewDraft, ReviewRequest, ReviewResult, ReviewScope, ReviewSource,
        ReviewSubject,
    },
    ritual::Ritual,
    step::{Done, Outcome, Step, done, next},
};
use serde::{Deserialize, Serialize};

use crate::cli::values::inside_the_repository;

/// Review this branch's pull request, or any other
///
/// Prints the findings, and posts them only on your yes or with --post. After a posted review it
/// reads only what has changed since.
#[derive(clap::Args)]
pub struct ReviewRitual {
    /// Review this pull request, whoever wrote it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=i32::MAX as u64))]
    number: Option<u64>,

    /// Review the commits since this branch or commit, with no forge
    #[arg(long, value_name = "REF", conflicts_with_all = ["number", "post"])]
    base: Option<String>,

    /// Report only what bears on this concern
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    focus: Option<String>,

    /// Read only this file or folder, named from the repository's root; may be repeated
    #[arg(long, value_name = "PATH", value_parser = inside_the_repository)]
    only: Vec<String>,

    /// Post the review without asking
    #[arg(long)]
    post: bool,

    /// Say whether a review is due, and do no more
    #[arg(long)]
    plan_only: bool,

    /// Where the pull request is [default: wherever the remote is]
    #[arg(long)]
    forge: Option<ForgeKind>,

    // cabinet's configs may set these two for every ritual. A review has no rounds.
    #[arg(long, hide = true)]
    bound: Option<u32>,

    #[arg(long, hide = true)]
    batch: Option<u32>,
}

impl Ritual for ReviewRitual {
    const NAME: &'static str = "review";
    const FOR_ONE_PULL_REQUEST: bool = true;
    type First = FindCommits;

    fn first(self) -> FindCommits {
        let source = match (self.base, self.number) {
            (Some(base), _) => ReviewSource::Since(base),
            (None, Some(number)) => ReviewSource::Pull(PullNumber(number)),
            (None, None) => ReviewSource::CurrentBranch,
        };
        FindCommits(ReviewRequest {
            source,
            scope: ReviewScope { focus: self.focus, only: self.only },
            forge: self.forge,
            post: self.post,
            plan_only: self.plan_only,
        })
    }
}

/// Finds the commits to review.
#[derive(Serialize, Deserialize)]
pub struct FindCommits(pub ReviewRequest);

impl Step for FindCommits {
    type Exits = (Examine,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(request) = self;
        let subject = cast.services().heal().find_subject(cast, &request).await?;
        next(Examine(request, subject))
    }
}

/// Has an agent write the review, if one is due, and prints it.
#[derive(Serialize, Deserialize)]
pub struct Examine(pub ReviewRequest, pub ReviewSubject);

impl Step for Examine {
    type Exits = (OfferToPost, Done<ReviewResult>);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(request, subject) = self;
        match cast.services().heal().examine(cast, &request, subject).await? {
            Examined::Postable(pull, review) => next(OfferToPost(request, *pull, review)),
            Examined::Finished(result) => done(result),
        }
    }
}

/// Posts the review if the user wants that.
#[derive(Serialize, Deserialize)]
pub struct OfferToPost(pub ReviewRequest, pub Pull, pub ReviewDraft);

impl Step for OfferToPost {
    type Exits = (Done<ReviewResult>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(request, pull, review) = self;
        done(cast.services().heal().offer(cast, &request, &pull, review).await?)
    }
}

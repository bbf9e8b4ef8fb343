//! `review` as a ritual of its own: it prints its findings, and posts only when told to.

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    forge::{Discussion, Pull, PullNumber},
    heal::{
        Accomplishment, AllClear, Examined, HealOutcome, Note, PlannedTask, PostTask, PullStatus,
        ReviewDraft, ReviewRequest, ReviewResult, ReviewSource, ReviewSubject, ReviewingByName,
        WaitReason,
    },
    pool::Checkout,
    project::Task,
    scm::Branch,
};

use super::{check_skill, diff, read_discussion, review};
use crate::heal::{
    Heal, outcome,
    prompts::posts::ReviewInput,
    report,
    survey::posts::{Due, review_due},
    wording::{self, tables},
};

const WITH_NO_PULL: &str =
    "`--base main` reviews the branch with no forge, and `--number N` any pull request";

#[async_trait]
impl ReviewingByName for Heal {
    async fn find_subject(&self, cast: &Cast, request: &ReviewRequest) -> Result<ReviewSubject> {
        check_skill(&cast.project().talk, Task::Review)?;
        let pull = match &request.source {
            ReviewSource::Since(base) => {
                return Ok(ReviewSubject {
                    checkout: commits_since(cast, base).await?,
                    pull: None,
                });
            }
            ReviewSource::Pull(number) => numbered_pull(cast, request, *number).await?,
            ReviewSource::CurrentBranch => pull_of_current_branch(cast, request).await?,
        };
        let forge = cast.services().forge(request.forge).await?;
        let scm = cast.services().scm().await?;
        let checkout = crate::pull_files::fetch(&*forge, &*scm, &pull).await?;
        Ok(ReviewSubject { checkout, pull: Some(pull) })
    }

    async fn examine(
        &self,
        cast: &Cast,
        request: &ReviewRequest,
        subject: ReviewSubject,
    ) -> Result<Examined> {
        let ReviewSubject { checkout, pull } = subject;
        let not_read = |note: Note| {
            cast.say(wording::note(&note));
            Ok(Examined::Finished(result(cast, pull.as_ref(), note, ReviewDraft::default())))
        };
        let mut discussion = Discussion::default();
        let mut since = None;
        if let Some(pull) = &pull {
            discussion = read_discussion(cast, request.forge, pull.number).await?;
            match what_is_due(cast, request, pull, &discussion).await? {
                Due::Nothing | Due::Label => return not_read(AllClear::AlreadyReviewed.into()),
                Due::Whole => {}
                Due::Since(tree) => since = Some(tree),
            }
        }

        let only = &request.scope.only;
        let input = ReviewInput {
            title: pull.as_ref().map_or(checkout.branch.to_string(), |pull| pull.title.clone()),
            discussion,
            is_update: since.is_some(),
            diff: diff(cast, &checkout, since, only).await?,
            scope: request.scope.clone(),
            known_failures: Vec::new(),
        };
        if input.diff.is_empty() && !only.is_empty() {
            return Err(Failure::setup(format!("nothing changes in {}", only.join(", ")))
                .hint("give --only a changed file or folder, named from the repository's root"));
        }
        if input.diff.is_empty() {
            return not_read(AllClear::NoChanges.into());
        }
        if request.plan_only {
            return not_read(PlannedTask::Post(PostTask::Review).into());
        }

        let review = review::write(cast, &checkout, &input).await?;
        let Some(pull) = pull else {
            cast.report(tables::review(checkout.branch.as_str(), &review));
            let report = report::as_json(&[], cast.spend());
            return Ok(Examined::Finished(ReviewResult { report, review, posted: false }));
        };
        cast.report(tables::review(&format!("{} {}", pull.number, pull.branch), &review));
        Ok(Examined::Postable(Box::new(pull), review))
    }

    async fn offer(
        &self,
        cast: &Cast,
        request: &ReviewRequest,
        pull: &Pull,
        review: ReviewDraft,
    ) -> Result<ReviewResult> {
        let question = format!("Post this review on {}?", pull.number);
        let is_wanted =
            request.post || (cast.attended() && cast.decide(question).default(false).await?);
        if !is_wanted {
            let note = WaitReason::ReviewNotPosted.into();
            cast.say(wording::note(&note));
            return Ok(result(cast, Some(pull), note, review));
        }
        let posted = review::submit(cast, request.forge, pull, &request.scope, &review).await?;
        if let Some(url) = posted.url {
            cast.say(url);
        }
        let note = Accomplishment::PostedReview { findings: review.findings.len() }.into();
        Ok(result(cast, Some(pull), note, review))
    }
}

async fn what_is_due(
    cast: &Cast,
    request: &ReviewRequest,
    pull: &Pull,
    discussion: &Discussion,
) -> Result<Due> {
    if review::is_whole(&request.scope) {
        let scm = cast.services().scm().await?;
        return review_due(&*scm, &cast.project().talk, pull, discussion).await;
    }
    if review::last_reviewed(&request.scope, discussion).as_ref() == Some(&pull.head) {
        return Ok(Due::Nothing);
    }
    Ok(Due::Whole)
}

async fn commits_since(cast: &Cast, base: &str) -> Result<Checkout> {
    let scm = cast.services().scm().await?;
    let base_head = scm.commit_named(base).await?.ok_or_else(|| {
        Failure::setup(format!("`{base}` names no commit"))
            .hint("give --base a branch or a commit, such as `main` or `HEAD~3`")
    })?;
    let head = scm.commit_named("HEAD").await?;
    let head = head.ok_or_else(|| Failure::setup("this branch has no commit yet"))?;
    if !scm.is_clean(&cast.project().root).await? {
        cast.say("uncommitted changes are not reviewed");
    }
    Ok(Checkout {
        tree: scm.tree_of(&head).await?,
        branch: scm.current_branch().await?.unwrap_or_else(|| Branch::new(head.short())),
        head,
        merging: None,
        foreign_pull: None,
        // What the user typed, such as `HEAD~3`, need not be a valid name for a branch.
        base: Branch::new(format!("base-{}", base_head.short())),
        base_head,
    })
}

async fn numbered_pull(cast: &Cast, request: &ReviewRequest, number: PullNumber) -> Result<Pull> {
    let forge = cast.services().forge(request.forge).await?;
    forge.pull(number).await?.ok_or_else(|| {
        Failure::setup(format!("there is no open pull request {number} on {}", forge.name()))
            .hint("`rituals cast heal.mine --plan-only` lists yours")
    })
}

async fn pull_of_current_branch(cast: &Cast, request: &ReviewRequest) -> Result<Pull> {
    let forge = cast.services().forge(request.forge).await?;
    let scm = cast.services().scm().await?;
    let branch = scm.current_branch().await?;
    let branch =
        branch.ok_or_else(|| Failure::setup("no branch is checked out").hint(WITH_NO_PULL))?;
    let mut pulls = forge.my_pulls(Some(&branch)).await?;
    if let Some(pull) = pulls.unreadable.first() {
        return Err(Failure::failed(format!("{} could not be read: {}", pull.number, pull.why)));
    }
    let pull = pulls.read.pop().ok_or_else(|| {
        Failure::setup(format!("you have no open pull request from {branch} on {}", forge.name()))
            .hint(WITH_NO_PULL)
    })?;
    if scm.local_branch(&branch).await?.is_some_and(|local| local.head != pull.head) {
        cast.say(format!("your branch differs from {}, which is what is reviewed", pull.number));
    }
    Ok(pull)
}

fn result(cast: &Cast, pull: Option<&Pull>, note: Note, review: ReviewDraft) -> ReviewResult {
    let outcome = outcome::of_note(&note);
    let mut statuses = Vec::new();
    if let Some(pull) = pull {
        let mut status = PullStatus::of_pull(pull, outcome, vec![note]);
        if outcome != HealOutcome::Healthy {
            status.tasks.push(Task::Review);
        }
        statuses.push(status);
    }
    let report = report::as_json(&statuses, cast.spend());
    ReviewResult { report, review, posted: outcome == HealOutcome::Healed }
}

//! `identify`: an agent assesses your issues, a batch at a time, and code writes the result.

mod memory;
mod write;

use pacts::{
    agent::AgentJob,
    cast::Cast,
    failure::{Failure, Result},
    forge::{ForgeKind, Link},
    identify::{
        IdentifyNotice, IdentifyReport, IssueAssessments, IssueBatch, IssueChanges, IssueRow,
    },
    pool::Checkout,
    ritual::Ritual,
    step::{Done, Outcome, Step, done, gave_up, next},
};
use serde::{Deserialize, Serialize};

pub use self::write::Pin;

/// Give your open issues a type and a size, and split the epics
///
/// An agent reads those that you wrote or are assigned to, beside the code. It can change nothing.
#[derive(Clone, clap::Args, Serialize, Deserialize)]
pub struct Identify {
    /// Have the issues read, say what would be written, and write nothing
    #[arg(long)]
    plan_only: bool,

    /// Read again those that an earlier cast could not size
    #[arg(long)]
    retry: bool,

    /// The most issues to open, as parts of epics
    #[arg(long, value_name = "N", default_value_t = 10, allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(u32).range(0..=100))]
    max_issues: u32,

    /// Issues for each agent call
    #[arg(long, value_name = "N", default_value_t = 7, allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    batch: u32,

    /// Where the issues are [default: wherever the remote is]
    #[arg(long)]
    forge: Option<ForgeKind>,
}

impl Ritual for Identify {
    const NAME: &'static str = "identify";
    /// A batch takes three steps, and may hold only one issue.
    const MAX_STEPS: u32 = 3500;
    type First = ListIssues;

    fn first(self) -> ListIssues {
        let may_open = self.max_issues as usize;
        ListIssues(Progress {
            flags: self,
            may_open,
            rows: Vec::new(),
            truncated: false,
            stopped: None,
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Progress {
    flags: Identify,
    /// How many more issues this cast may open.
    may_open: usize,
    rows: Vec<IssueRow>,
    truncated: bool,
    stopped: Option<String>,
}

impl Progress {
    /// Ends the cast early. If some issues are done, they are reported first.
    fn stop(self, failure: Failure) -> Result<Tally> {
        if self.rows.is_empty() {
            return Err(failure);
        }
        Ok(Tally(Self { stopped: Some(failure.in_full()), ..self }))
    }

    async fn show_report(&self, cast: &Cast, mut issues: Vec<IssueRow>) -> Result<IdentifyReport> {
        issues.sort_by_key(|row| row.number);
        let forge = cast.services().forge(self.flags.forge).await?;
        let spend = cast.spend();
        let report = IdentifyReport {
            issues,
            truncated: self.truncated,
            stopped: self.stopped.clone(),
            agent_calls: spend.agent_calls,
            cost_usd: spend.cost,
        };
        cast.report(cast.services().identifier().table(&forge.name(), &report, spend));
        Ok(report)
    }
}

/// Picks the next batch. It lists the issues anew, to skip those that people labelled meanwhile.
#[derive(Serialize, Deserialize)]
pub struct ListIssues(Progress);

impl Step for ListIssues {
    type Exits = (ReadIssues, Tally);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut progress) = self;
        let flags = &progress.flags;
        let identifier = cast.services().identifier();
        if !flags.plan_only {
            identifier.claim_issues(cast, flags.forge).await?;
        }
        let forge = cast.services().forge(flags.forge).await?;
        let seen: Vec<_> = progress.rows.iter().map(|row| row.number).collect();
        let list = async {
            let issues = forge.my_issues().await?;
            let mut remembered = Vec::new();
            for issue in issues.read.iter().filter(|issue| !seen.contains(&issue.number)) {
                remembered.extend(memory::recall_unsized(cast, &*forge, flags, issue).await?);
            }
            let mut skipped = seen.clone();
            skipped.extend(remembered.iter().map(|row| row.number));
            let mut batch = identifier.next_batch(&issues.read, &skipped, flags.batch as usize);
            for candidate in &mut batch.candidates {
                candidate.attached = forge.linked(candidate.issue.number, Link::Part).await?;
            }
            Ok((batch, remembered, issues.truncated))
        };
        let (batch, remembered, truncated) =
            cast.medium("issues", forge.name(), seen.len(), list).await?;
        progress.rows.extend(remembered);
        progress.truncated |= truncated;
        if batch.candidates.is_empty() {
            return next(Tally(progress));
        }
        next(ReadIssues(progress, batch))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(self.0.stop(failure)?)
    }
}

/// Has an agent assess one batch, and plans the changes to its issues.
#[derive(Serialize, Deserialize)]
pub struct ReadIssues(Progress, IssueBatch);

impl Step for ReadIssues {
    type Exits = (Pin, ListIssues, Tally);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut progress, batch) = self;
        let identifier = cast.services().identifier();
        let method = cast.project().identify_skill.clone().transpose()?;
        let base = base_checkout(cast, progress.flags.forge).await?;
        let assessments = cast
            .coding(identifier.prompt(&batch, method.as_deref()))
            .title(identifier.words(IdentifyNotice::Assessing(&batch)))
            .job(AgentJob::Plan)
            .read_only()
            .on(&base)
            .output::<IssueAssessments>()
            .await?
            .value;

        let mut changes = identifier.plan(&batch, &assessments, progress.may_open);
        if !may_open_parts(cast, &progress, &changes).await? {
            changes = identifier.plan(&batch, &assessments, 0);
        }
        progress.may_open -= changes.iter().map(IssueChanges::new_issues).sum::<usize>();
        if progress.flags.plan_only {
            progress.rows.extend(changes.into_iter().map(|changes| changes.row));
            return next(ListIssues(progress));
        }
        let unsizable = identifier.unsizable(&batch, &assessments);
        next(Pin { progress, changes, unsizable })
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(self.0.stop(failure)?)
    }
}

/// A user at the terminal sees the plan, and is asked before any issue is opened.
async fn may_open_parts(
    cast: &Cast,
    progress: &Progress,
    changes: &[IssueChanges],
) -> Result<bool> {
    let new_issues = changes.iter().map(IssueChanges::new_issues).sum();
    if new_issues == 0 || !cast.attended() || progress.flags.plan_only {
        return Ok(true);
    }
    let rows = changes.iter().map(|changes| changes.row.clone()).collect();
    progress.show_report(cast, rows).await?;
    let question = cast.services().identifier().words(IdentifyNotice::AskToOpen { new_issues });
    cast.decide(question).default(false).await
}

/// Sizes are judged on the base branch, and not on the user's unfinished work.
async fn base_checkout(cast: &Cast, forge: Option<ForgeKind>) -> Result<Checkout> {
    let title = cast.services().identifier().words(IdentifyNotice::BaseBranch);
    let find = async {
        cast.services().heal().fetch_base(cast, forge).await.map(|base| (base.branch, base.head))
    };
    let (branch, head) = cast.medium("fetch", title, (), find).await?;
    let tree = cast.services().scm().await?.tree_of(&head).await?;
    Ok(Checkout {
        base: branch.clone(),
        base_head: head.clone(),
        tree,
        head,
        branch,
        merging: None,
        foreign_pull: None,
    })
}

/// Shows the report, and ends the cast.
#[derive(Serialize, Deserialize)]
pub struct Tally(Progress);

impl Step for Tally {
    type Exits = (Done<IdentifyReport>,);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(progress) = self;
        let report = progress.show_report(cast, progress.rows.clone()).await?;
        if cast.services().identifier().needs_user(&report) {
            return gave_up(report);
        }
        done(report)
    }
}

//! Healing pull requests: what its steps carry, and the mills that they ask.

mod answer;
mod base;
mod draft;
mod mend;
mod plan;
mod report;
mod review;
mod talk;
mod work;

use async_trait::async_trait;

pub use self::{
    answer::*, base::*, draft::*, mend::*, plan::*, report::*, review::*, talk::*, work::*,
};
use crate::{
    budget::Spend,
    event::Table,
    failure::Result,
    forge::{BranchHead, Check, Discussion, Pull, Thread},
    guard::Finding,
    log::Excerpt,
    prompt::{Evidence, Prompt},
    shell::ShellRun,
};

#[async_trait]
pub trait Surveyor: Send + Sync {
    /// Reads the forge, fetches once, and says what each pull request needs.
    async fn survey(&self, scope: &Scope, options: &Options) -> Result<Survey>;

    /// The configured base, or else the default branch, with its head fetched.
    async fn base(&self) -> Result<BranchHead>;

    /// Why the pull request must be left alone, whatever state it is in.
    fn off_limits(&self, pull: &Pull) -> Option<String>;

    /// What of the pull request is yet to be reviewed.
    async fn review(&self, pull: &Pull, discussion: &Discussion) -> Result<Due>;
}

pub trait Verdicts: Send + Sync {
    /// `None` if the run is green. A `covering` run must also leave no changed line untested.
    fn judge(&self, run: &ShellRun, covering: bool) -> Option<Red>;

    /// The part of a CI log that an agent gets, or the line that shows that CI itself broke.
    fn read_log(&self, check: &Check, log: &Excerpt) -> LogReading;

    /// Whether a CI log complains of formatting.
    fn misformat(&self, log: &str) -> Option<Misformat>;

    /// What to do about a draft that is red.
    fn next_move(&self, draft: &Draft) -> Move;

    /// The files that still conflict: those `marked`, and those that the agent has neither
    /// `touched` nor said to keep. A binary or deleted file has no markers to tell by.
    fn unresolved(&self, draft: &Draft, marked: &[Finding], touched: &[String]) -> Vec<String>;

    /// Whether the next agent call takes the stronger model.
    fn escalates(&self, draft: &Draft) -> bool;
}

/// The prompts of the tasks that post.
pub trait Briefs {
    fn review(&self, reading: &Reading) -> Prompt;
    fn guide(&self, reading: &Reading) -> Prompt;
    /// Threads go by their place, from 1.
    fn triage(&self, pull: &Pull, diff: &str, threads: &[Thread]) -> Prompt;
    fn answer(&self, draft: &Draft) -> Prompt;
    /// `wish` is the operator's.
    fn reword(&self, item: &Item, wish: &str) -> Prompt;
}

pub trait Prompts: Briefs + Send + Sync {
    fn resolve(&self, draft: &Draft) -> Prompt;
    fn repair(&self, draft: &Draft, logs: Vec<Evidence>) -> Prompt;
    fn commit_message(&self, draft: &Draft) -> String;
}

pub trait Reports: Send + Sync {
    /// What a heal is about to do.
    fn plan(&self, survey: &Survey) -> Table;
    fn outcome(&self, forge: &str, report: &Report, spend: Spend) -> Table;
}

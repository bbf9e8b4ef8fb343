//! The rituals that work in the user's own checkout: the data that their steps carry, and the mill
//! that makes their decisions and writes their sentences.

mod coverage;
mod triage;

use serde::{Deserialize, Serialize};

pub use self::{coverage::*, triage::*};
use crate::{
    coding::{Refusal, Reply},
    failure::Result,
    forge::Ticket,
    project::Project,
    prompt::Prompt,
    shell::ShellRun,
};

pub trait CheckoutRules: Send + Sync {
    /// Fails if the project has no test command.
    fn test_command(&self, project: &Project) -> Result<String>;

    /// The commands that `merge_ready` runs. Fails if the project has no test command.
    fn readiness_commands(&self, project: &Project) -> Result<Vec<String>>;

    /// Fails if the project has no coverage command.
    fn coverage_command(&self, project: &Project) -> Result<String>;

    /// Fails if no edit could make the command pass, so that no agent is paid to try.
    fn check_runnable(&self, run: &ShellRun) -> Result<()>;

    /// What `fix_tests` and `merge_ready` do about checks that fail.
    fn next_repair_move(&self, calls_left: u32) -> RepairMove;

    /// The setback, if the repair that `reply` ends cannot have changed what the checks say.
    fn repair_setback(&self, reply: Reply) -> Option<Setback>;

    /// The gaps that a coverage command printed. `None` if it printed no report.
    fn printed_gaps(&self, run: &ShellRun) -> Option<Vec<CoverageGap>>;

    /// The gaps that [`Script::CompareLcov`] found after the coverage command's `run`.
    fn lcov_gaps(&self, run: &ShellRun, comparison: &ShellRun) -> Result<Vec<CoverageGap>>;

    /// Fails if the coverage command was failing for another reason before any edit.
    fn check_coverable(&self, progress: &CoverProgress, report: &CoverageReport) -> Result<()>;

    /// What `cover_diff` does about `report`. It forgets dead code in files that have no gap.
    fn next_cover_move(&self, progress: &mut CoverProgress, report: &CoverageReport) -> CoverMove;

    /// Records an agent call of `cover_diff`. Returns the setback, if no file changed.
    fn record_cover_reply(&self, progress: &mut CoverProgress, reply: Reply) -> Option<Setback>;

    /// What `triage` does after an attempt at a fix. `earlier_left` counted that attempt too.
    fn next_fix_move(&self, earlier_left: u32, reply: Reply) -> FixMove;

    /// Fails if [`Script::AddTodo`] did.
    fn check_todo_added(&self, run: &ShellRun) -> Result<()>;

    /// The call in which an agent reads a ticket, and changes nothing.
    fn summary_request(&self, ticket: &Ticket) -> AgentRequest;

    /// The call in which an agent edits the checkout.
    fn edit_request(
        &self,
        project: &Project,
        task: EditTask<'_>,
        setback: Option<&Setback>,
    ) -> AgentRequest;

    fn script(&self, script: Script<'_>) -> ScriptCall;

    fn words(&self, notice: &CheckoutNotice) -> String;
}

/// Why an agent call left the files as they were, so that no check need run again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Setback {
    /// The guard undid the edits.
    Undone(Refusal),
    NoEdit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RepairMove {
    /// Call the agent. `calls_left` is what remains afterwards.
    Repair {
        calls_left: u32,
    },
    GiveUp,
}

/// What an agent is asked to change.
#[derive(Clone, Copy)]
pub enum EditTask<'a> {
    FixTests { failed: &'a ShellRun },
    FixChecks { commands: &'a [String], failed: &'a [ShellRun] },
    Cover { settings: &'a CoverSettings, progress: &'a CoverProgress, report: &'a CoverageReport },
    FixTicket { ticket: &'a Ticket, summary: &'a TicketSummary },
}

pub struct AgentRequest {
    pub title: &'static str,
    pub prompt: Prompt,
}

/// A shell script that a ritual runs for its own purposes.
#[derive(Clone, Copy)]
pub enum Script<'a> {
    /// Prints the time, in seconds since 1970.
    Now,
    /// Prints the changed lines that the lcov file shows as never run. The file must be no older
    /// than `since`, which is what [`Script::Now`] printed.
    CompareLcov { file: Option<&'a str>, base: Option<&'a str>, since: &'a str },
    /// Adds a line to TODO.md, unless the link is there already.
    AddTodo { link: &'a str, summary: &'a TicketSummary },
}

pub struct ScriptCall {
    pub title: &'static str,
    pub command: &'static str,
    pub env: Vec<(&'static str, String)>,
    pub stdin: Option<String>,
}

/// Something that a ritual tells or asks the user.
#[derive(Clone, Debug, PartialEq)]
pub enum CheckoutNotice {
    AgentChangedNothing,
    PassesWithHeldEdits,
    GaveUpOnTests,
    GaveUpOnChecks,
    GaveUpOnCoverage,
    StillFails { command: String },
    OnlyDeadCodeIsUncovered,
    AskAboutDeadCode { gap: CoverageGap, reason: String },
    Summary(TicketSummary),
    AskAboutTicket,
}

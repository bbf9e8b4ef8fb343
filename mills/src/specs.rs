//! The numbers that only a rule reads.

use std::time::Duration;

const MINUTE: Duration = Duration::from_secs(60);

pub const COMMIT_EVERY: Duration = Duration::from_millis(50);
pub const ANSWER_POLL: Duration = Duration::from_millis(250);
pub const DAY: Duration = MINUTE.saturating_mul(24 * 60);

pub const SHELL_TIMEOUT: Duration = MINUTE.saturating_mul(60);
pub const AGENT_TIMEOUT: Duration = MINUTE.saturating_mul(60);
/// For a question, and for an author's medium, which may hold any number of other calls.
pub const LONGEST_WAIT: Duration = DAY;
pub const AGENT_STALL: Duration = MINUTE.saturating_mul(10);

/// Steps that await nothing are made to yield this often, so that signals are heard.
pub const STEPS_PER_YIELD: u32 = 256;

/// Turns of the executor that a replayed step is given to reach its next call.
pub const REPLAY_PATIENCE: u32 = 8;

pub const TITLE_CHARS: usize = 72;
pub const PROMPT_BYTES: usize = 4 * 1024 * 1024;
pub const CONVENTIONS_BYTES: usize = 64 * 1024;
pub const EXCERPT_BYTES: usize = 12_000;
pub const EXCERPT_LINE_CHARS: usize = 400;
pub const GIST_LINES: usize = 4;
pub const SYMPTOM_LINES: usize = 200;
pub const SYMPTOM_TAIL_LINES: usize = 12;

pub const ESCALATE_AT_CONFLICTS: usize = 5;
pub const ESCALATE_AT_RED_CHECKS: usize = 3;

/// Local git calls that a survey makes at once.
pub const SURVEY_WIDTH: usize = 8;

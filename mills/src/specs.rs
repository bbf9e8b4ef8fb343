//! The numbers that only a rule reads.

use std::time::Duration;

const MINUTE: Duration = Duration::from_secs(60);

pub const COMMIT_INTERVAL: Duration = Duration::from_millis(50);
pub const ANSWER_POLL: Duration = Duration::from_millis(250);
pub const AGENT_SLOT_POLL_INTERVAL: Duration = Duration::from_millis(250);
/// A child that has waited this long for an answer no longer counts against `--jobs`.
pub const LONG_ANSWER_WAIT: Duration = Duration::from_secs(5);
/// After a resume, new children wait this long for their budgets, so that children which are still
/// running on workers reclaim theirs first.
pub const RESUME_GRACE: Duration = Duration::from_secs(1);
/// A child that no worker has taken after this long says so.
pub const WORKER_WAIT_NOTICE: Duration = Duration::from_secs(10);
/// Longer than a cast that waits for a worktree takes to look again.
pub const TURN_FOR_OTHERS: Duration = Duration::from_secs(1);
pub const HOUR: Duration = MINUTE.saturating_mul(60);
pub const DAY: Duration = MINUTE.saturating_mul(24 * 60);

pub const SHELL_TIMEOUT: Duration = MINUTE.saturating_mul(60);
pub const AGENT_TIMEOUT: Duration = MINUTE.saturating_mul(60);
/// For a question, and for an author's medium, which may hold any number of other calls.
pub const LONGEST_WAIT: Duration = DAY;
pub const AGENT_STALL: Duration = MINUTE.saturating_mul(10);

/// Steps that await nothing are made to yield this often, so that signals are heard.
pub const STEPS_PER_YIELD: u32 = 256;

/// Turns of the executor that a replayed step is given to reach its next call.
pub const REPLAY_TURNS: u32 = 8;

pub const TITLE_CHARS: usize = 72;
pub const PROMPT_BYTES: usize = 4 * 1024 * 1024;
pub const CONVENTIONS_BYTES: usize = 64 * 1024;
/// How many lines of a failure a report shows.
pub const SUMMARY_LINES: usize = 4;
pub const SYMPTOM_LINES: usize = 200;
pub const SYMPTOM_TAIL_LINES: usize = 12;

pub const ESCALATE_AT_CONFLICTS: usize = 5;
pub const ESCALATE_AT_RED_CHECKS: usize = 3;

pub const PARTS_OF_AN_EPIC: usize = 10;
pub const ISSUE_BYTES: usize = 20_000;
/// The titles that an agent is shown beside the issues that it reads.
pub const OTHER_ISSUES: usize = 200;

/// What a reader is shown: of a diff, of one thread, and of the points that were made before.
pub const DIFF_BYTES: usize = 240_000;
pub const THREAD_COMMENTS: usize = 20;
pub const EARLIER_POINTS: usize = 100;
pub const POINT_CHARS: usize = 600;
/// How many of a heal's own commits in a row call for no new review.
pub const OWN_COMMITS: usize = 32;

/// A repair stops when this many attempts in a row have left its failure as it was. A second
/// attempt is the stronger model's.
pub const FRUITLESS_ATTEMPTS: usize = 2;

/// More failed tests than this are not selected, since a command line has a limit.
pub const SELECTED_TESTS: usize = 100;

/// A file's two versions, conflicted and resolved, are remembered up to this size.
pub const SAVED_RESOLUTION_BYTES: usize = 1024 * 1024;
/// The share of their words and signs that two lines must have in common, for one to be taken as an
/// edit of the other in a merge.
pub const MERGE_SIMILAR_PERCENT: usize = 50;
/// The most pairs of lines that are compared in one hunk. In a larger one, all lines count as new.
pub const MERGE_LINE_PAIRS: usize = 40_000;
/// Two sides do not write the same new line of this length by chance.
pub const MERGE_TELLING_LINE_BYTES: usize = 20;
/// Two list items say the same thing if one has this share of the other's words.
pub const MERGE_SAME_ITEM_PERCENT: usize = 90;
/// The conflicts of a branch with this many commits are not merged by rule.
pub const MERGE_BRANCH_COMMITS: usize = 10_000;

/// How long a formatter, mergiraf or a package manager may take.
pub const TOOL_TIMEOUT: Duration = MINUTE.saturating_mul(10);
/// The logs that are read for one job. A check beyond these counts as having none.
pub const LOGS_READ: usize = 40;
/// A matrix of twenty red jobs has one cause, or a few.
pub const LOGS_SHOWN: usize = 3;
/// The further commands that are tried for jobs which fail alike, if the first does not work here.
pub const OTHER_JOB_COMMANDS: usize = 7;
/// The checks that are red on the base too, whose logs a survey compares with the base's.
pub const INHERITED_LOGS: usize = 3;
pub const FAILED_TESTS_SHOWN: usize = 20;
/// The most of an agent's reply that a report holds.
pub const REPLY_BYTES: usize = 16 * 1024;
/// The most of an agent's account that a commit's message holds.
pub const ACCOUNT_BYTES: usize = 2 * 1024;
/// The commits whose messages show a branch's style and purpose, and the most that a prompt shows
/// of each message, comment or description.
pub const BRANCH_COMMITS: usize = 30;
pub const INTENT_BYTES: usize = 8 * 1024;
pub const RELEASE_NOTES_BYTES: usize = 48 * 1024;
/// The latest of the author's comments, and of the rejected commits, that a prompt shows.
pub const AUTHOR_COMMENTS: usize = 10;
pub const REJECTIONS_SHOWN: usize = 3;
pub const REJECTED_DIFF_BYTES: usize = 16 * 1024;
/// The lines of a diff that a question at a terminal shows.
pub const HELD_DIFF_LINES: usize = 200;
/// The latest pushes that a record keeps, to see whether they are taken back.
pub const RECORDED_PUSHES: usize = 10;
/// The latest tries that a record keeps.
pub const RECORDED_TRIES: usize = 100;
/// Rounds of answers to review threads in one cast.
pub const ANSWER_ROUNDS: u32 = 3;

/// How many failed agent calls with no name have their edits kept, in one repository.
pub const UNNAMED_EDITS_KEPT: usize = 50;

/// Local git calls that a survey makes at once.
pub const SURVEY_WIDTH: usize = 8;

/// The guard looks no further than these, which keeps its time linear on any input.
pub const GUARD_DEPTH: usize = 32;
pub const GUARD_STATEMENT_BYTES: usize = 2_000;
pub const GUARD_KEY_BYTES: usize = 120;
pub const GUARD_CANDIDATES: usize = 48;
pub const GUARD_SUSPECTS: usize = 500;
pub const GUARD_HELPER_CHECKS: usize = 32;
/// A file past one of these is reported as unreadable.
pub const GUARD_PARSED_BYTES: usize = 2_000_000;
pub const GUARD_SYNTAX_DEPTH: usize = 1_000;
pub const GUARD_CONFIG_VALUES: usize = 100_000;

/// A margin is too wide if it grows by this factor and is more than rounding explains.
pub const GUARD_WIDENING: f64 = 9.9;
pub const GUARD_ROUNDING: f64 = 1e-4;
/// The same, where an exact comparison stood.
pub const GUARD_NEW_TOLERANCE: f64 = 0.05;
pub const GUARD_LARGE_BYTES: u64 = 1_000_000;
pub const GUARD_FINDINGS_OF_A_KIND: usize = 10;

/// The size of one CI file, with its aliases written out.
pub const CI_FILE_BYTES: usize = 4 << 20;
pub const CI_YAML_DEPTH: usize = 64;
/// How deep actions, reusable workflows and `extends` may nest. No forge allows more.
pub const CI_NESTING: usize = 11;
/// GitHub's limit, which is above GitLab's.
pub const CI_MATRIX_JOBS: usize = 256;
pub const CI_FILE_JOBS: usize = 2000;
pub const CI_JOB_STEPS: usize = 1000;
/// GitLab's default limit.
pub const CI_INCLUDES: usize = 150;
pub const CI_VARIABLE_BYTES: usize = 64 << 10;
/// The length of a job's command in a report.
pub const CI_SHOWN_CHARS: usize = 160;

/// How many of the paths that a snapshot left out are named to the agent.
pub const LEFT_OUT_PATHS: usize = 20;

/// A branch with more commits is not rebased, and not searched for a parent's commits.
pub const REBASED_COMMITS: usize = 250;
/// The commits of a base among which a parent's work is looked for.
pub const BASE_COMMITS: usize = 2000;
/// The trial merges that one search for a squashed parent may take.
pub const SQUASH_TRIALS: usize = 40;
/// The commits of the base that are tried for each commit which may have been squashed.
pub const SQUASH_CANDIDATES: usize = 4;
/// The other branches that are looked at for a parent which went on after its child had left it.
pub const PARENT_BRANCHES: usize = 5;
/// The merged pull requests that are looked at for the same.
pub const MERGED_PARENTS: usize = 20;

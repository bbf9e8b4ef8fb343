//! Why a change was given up, as a person reads it.

use pacts::{
    heal::{AnswerFlaw, FailureSummary, RejectedBy, StopReason},
    land::Fault,
    text::count,
};

use super::{
    holds, job,
    notes::{ci_state, error, indented},
    proof,
};
use crate::land::objections;

pub(super) const NEW_TRIES: &str = "a change of yours, --hint TEXT or --retry tries again";

pub(super) fn stop_reason(reason: &StopReason) -> String {
    let after = |attempts: &u32| count(*attempts as usize, "attempt");
    match reason {
        StopReason::Error(activity, failure) => error(activity, failure),
        StopReason::SetUp(failure) => set_up(failure),
        StopReason::Inherited { failure, branch_has_more: false } => inherited(failure),
        StopReason::Inherited { failure, branch_has_more: true } => format!(
            "{}\nthe branch has failures of its own too, which wait for a green base",
            inherited(failure)
        ),
        StopReason::HookFailsOnBase(failure) => format!(
            "`{}` fails, and on the base too:\n{}\n\
             if it needs an ignored file, name that in .worktreeinclude",
            failure.command,
            output(failure)
        ),
        StopReason::RedOnlyHere { failure, cause } => {
            let advice = match cause {
                Some(cause) => cause.in_full(),
                None => "`rituals doctor --gate` runs it as a heal does".to_owned(),
            };
            format!(
                "set-up: `{}` fails here on the base, which is green on the forge:\n{}\n{advice}",
                failure.command,
                output(failure)
            )
        }
        StopReason::HookCannotStart(failure) => format!(
            "set-up: `{}` cannot run in a fresh worktree, so nothing could be committed:\n{}\n\
             put the hook's program on PATH, or have `prepare` under [circle] install it",
            failure.command,
            output(failure)
        ),
        StopReason::FailsOnlyOnMerge(failure) => format!(
            "`{}` fails only with the base merged in, and merging was not asked for:\n{}",
            failure.command,
            output(failure)
        ),
        StopReason::LeftToCi(state) => ci_state(state),
        StopReason::BothSidesFail(failure) => {
            let is_set_up = failure.denial.is_some() || failure.fault != Fault::Failed;
            let why = if is_set_up { set_up(failure) } else { inherited(failure) };
            format!("its conflicts are left, since no merge could pass\n{why}")
        }
        StopReason::SameAsEarlierJob(command) => format!("`{command}` fails as it did above"),
        StopReason::OutOfAttempts { failure, attempts } => {
            let still = match failure.fault {
                Fault::Uncovered => "still finds untested lines",
                _ => "still fails",
            };
            format!("`{}` {still} after {}:\n{}", failure.command, after(attempts), output(failure))
        }
        StopReason::NoProgress { failure, attempts } => format!(
            "`{}` fails in the same way after {}:\n{}",
            failure.command,
            after(attempts),
            output(failure)
        ),
        StopReason::StillInConflict { paths, attempts } => {
            format!("still in conflict after {}: {}", after(attempts), paths.join(", "))
        }
        StopReason::TriedEnough { failure, tries } => {
            let what = match failure {
                Some(failure) => format!("`{}` fails:\n{}\n", failure.command, output(failure)),
                None => String::new(),
            };
            format!("left alone after {} in all\n{what}{NEW_TRIES}", count(*tries, "attempt"))
        }
        StopReason::Refused(found) => objections::describe_all(found),
        StopReason::GateKeepsChangingFiles(command) => {
            format!("`{command}` changes tracked files on every run, so no tree is proven green")
        }
        StopReason::NoUncoveredLines(command) => {
            format!("the forge wants more coverage, but `{command}` names no missing line")
        }
        StopReason::NoUsefulLog { job: name, definition, ci_error, withheld } => {
            let why = match (ci_error, withheld) {
                (Some(line), _) => format!("CI's own set-up failed:\n  {line}"),
                (None, Some(why)) => format!("its log cannot be read: {why}"),
                (None, None) => "its log is unavailable".to_owned(),
            };
            let note = format!("red in CI, and not here: {}; {why}", job(name));
            match proof::why_not_run(definition) {
                Some(reason) => format!("{note}\nthe job was not run here: {reason}"),
                None => note,
            }
        }
        StopReason::NothingToChange(name) => {
            format!("red in CI, and not here: {}; the agent changed nothing", job(name))
        }
        StopReason::NeedsYou(question) => needs_you(question),
        StopReason::Rejected(commit, how) => {
            let verb = match how {
                RejectedBy::Reject => "rejected",
                RejectedBy::Undo => "undid",
                RejectedBy::Revert => "reverted",
                RejectedBy::Removal => "removed",
            };
            format!(
                "left alone: you {verb} {}, which was for the same problem\n\
                 --hint TEXT or --retry tries again",
                commit.short()
            )
        }
        StopReason::MessageRefused(failure) => format!(
            "{}\nif it is about the message, set `commit_message` under [heal] to one that passes, \
             such as \"ABC-1 {{subject}}\"; `heal.sign_off` adds a sign-off",
            message_refused(failure)
        ),
        StopReason::InvalidAnswers(flaws) => {
            let flaws: Vec<_> = flaws.iter().map(answer_flaw).collect();
            format!("the agent twice gave no valid answer: {}", flaws.join(", "))
        }
    }
}

pub(super) fn needs_you(question: &str) -> String {
    format!("{}\nanswer with --hint TEXT", holds::question(question))
}

pub fn message_refused(failure: &FailureSummary) -> String {
    format!("a git hook refuses every commit message that was tried:\n{}", output(failure))
}

fn inherited(failure: &FailureSummary) -> String {
    let command = &failure.command;
    let output = output(failure);
    format!("inherited: `{command}` fails on the base too:\n{output}\n`heal.main` repairs a base")
}

fn set_up(failure: &FailureSummary) -> String {
    let command = &failure.command;
    match &failure.denial {
        Some(denial) => format!(
            "set-up: `{command}` cannot run in the sandbox:\n{}",
            indented(denial.in_full().lines())
        ),
        None => format!(
            "set-up: `{command}` cannot run in a fresh worktree:\n{}\n\
             install what is missing, or set `prepare` under [circle] in .vekna.toml",
            output(failure)
        ),
    }
}

/// The lines that explain a failure, and a denial by the sandbox that may be behind them.
pub(super) fn output(failure: &FailureSummary) -> String {
    let lines = indented(failure.lines.iter().map(String::as_str));
    match &failure.denial {
        Some(denial) => {
            format!("{lines}\nthe cause may be this:\n{}", indented(denial.in_full().lines()))
        }
        None => lines,
    }
}

pub fn answer_flaw(flaw: &AnswerFlaw) -> String {
    match flaw {
        AnswerFlaw::NoReply { thread } => format!("thread {thread} has no reply"),
        AnswerFlaw::NamesUnchangedFiles { thread } => {
            format!("thread {thread} names files that have not changed")
        }
        AnswerFlaw::NoIssue { thread } => format!("thread {thread} has no issue to file"),
        AnswerFlaw::UnexplainedChanges => "files have changed, and no response names them".into(),
    }
}

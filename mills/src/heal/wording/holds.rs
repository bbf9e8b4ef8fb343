//! Holds, as a person reads them.

use pacts::{
    forge::PullNumber,
    guard::Finding,
    heal::{ForkDoubt, Hold, HoldReason},
    land::GateFailure,
    scm::CommitId,
};

use super::{notes::agent_reply, stops::message_refused as refusal_in_words};
use crate::specs;

/// A hold with no particulars.
pub fn of(reason: HoldReason) -> Hold {
    let what = match reason {
        HoldReason::NoPush => "--no-push was given",
        HoldReason::Asked => "--ask was given",
        HoldReason::Approved => "it is approved, and an agent wrote this change",
        HoldReason::AutoMerge => "it is set to merge by itself, and an agent wrote this change",
        HoldReason::RewritesHistory => {
            "it rewrites the branch's history; `--update rebase` or `heal.update` gives leave for that"
        }
        HoldReason::NeedsYou => "the agent has a question",
        HoldReason::SignOff => {
            "the branch's commits are signed off, and this one is not; \
             `heal.sign_off = true` in your own config adds your sign-off"
        }
        HoldReason::RejectedBefore => "it is like a change that you said no to",
        HoldReason::MessageRefused => "a hook refuses its message",
        HoldReason::Unproven => "it is not proven",
        HoldReason::ExpectationChanged => "it changes what a test expects",
        HoldReason::TestRemoved => "it removes a test",
        HoldReason::TestSkipped => "it skips a test",
        HoldReason::TestWeakened => "it weakens a test",
        HoldReason::TestsLost => "fewer tests run with it",
        HoldReason::Suppression => "it silences a check",
        HoldReason::ChecksLoosened => "it loosens a check",
        HoldReason::TestsGamed => "it may only fit the code to the tests",
        HoldReason::WorkDropped => "it drops work of the branch or the base",
        HoldReason::SideEffect => "it changes a file that the branch and the repair leave alone",
        HoldReason::DependenciesChanged => "it changes dependencies besides the update",
        HoldReason::Unreadable => "the guard cannot read a test or a check that it changes",
    };
    Hold { reason, what: what.to_owned() }
}

pub fn costs_approval() -> Hold {
    Hold {
        reason: HoldReason::Approved,
        what: "it is approved, and a push may dismiss that".into(),
    }
}

pub fn cancels_auto_merge() -> Hold {
    let what = "it is set to merge by itself, and a push would cancel that".into();
    Hold { reason: HoldReason::AutoMerge, what }
}

pub fn dependencies_changed(paths: &[String]) -> Hold {
    let Hold { reason, what } = of(HoldReason::DependenciesChanged);
    Hold { reason, what: format!("{what}, in {}", paths.join(", ")) }
}

pub fn findings(reason: HoldReason, findings: &[&Finding]) -> Hold {
    let mut what = of(reason).what + ":";
    for finding in findings.iter().take(specs::SUMMARY_LINES) {
        what += &format!("\n  {finding}");
    }
    if findings.len() > specs::SUMMARY_LINES {
        what += &format!("\n  and {} more", findings.len() - specs::SUMMARY_LINES);
    }
    Hold { reason, what }
}

pub fn fork_doubt(doubt: &ForkDoubt) -> Hold {
    let what = match doubt {
        ForkDoubt::Dropped(commit) => format!(
            "the base has dropped {}, and the branch keeps it; if it is not the branch's own, \
             reject this and remove it",
            commit.short()
        ),
        ForkDoubt::Reverted(commit) => format!(
            "the base took in the commits up to {} and reverted them, so the branch loses them too",
            commit.short()
        ),
        ForkDoubt::CopiedInPart(commit) => format!(
            "the base has another version of the commits up to {}, and the branch loses what that \
             version lacks",
            commit.short()
        ),
        ForkDoubt::SharedInPart(commit) => format!(
            "the base has a part of {}, and the branch keeps the rest; if a parent has dropped \
             that, reject this and remove it",
            commit.short()
        ),
        ForkDoubt::TakenBack(commit) => format!(
            "the branch has reverted the commits up to {}, and so would take the same change out \
             of the base",
            commit.short()
        ),
    };
    Hold { reason: HoldReason::WorkDropped, what }
}

/// For files that a merge commit had edited, and whose conflicts a rebase has resolved afresh.
pub fn resolved_again(paths: &[String]) -> Hold {
    let what = format!(
        "the rebase leaves out merge commits, whose own edits may be lost in {}",
        paths.join(", ")
    );
    Hold { reason: HoldReason::WorkDropped, what }
}

pub fn needs_you(question: String) -> Hold {
    Hold { reason: HoldReason::NeedsYou, what: question }
}

pub fn rejected_before(commit: &CommitId) -> Hold {
    let Hold { reason, what } = of(HoldReason::RejectedBefore);
    Hold { reason, what: format!("{what}: {}", commit.short()) }
}

pub fn message_refused(refusal: &GateFailure) -> Hold {
    Hold { reason: HoldReason::MessageRefused, what: refusal_in_words(&refusal.into()) }
}

/// How `accept`, `reject` and `take` name the pull request.
pub(super) fn argument(number: Option<PullNumber>) -> String {
    number.map_or("base".to_owned(), |number| number.0.to_string())
}

pub(super) fn question(text: &str) -> String {
    format!("the agent asks: {}", text.lines().collect::<Vec<_>>().join("\n  "))
}

/// Each reason on a line of its own, and then the agent's account.
pub(super) fn reasons(holds: &[Hold], account: &str) -> String {
    let mut lines = Vec::new();
    for hold in holds {
        lines.push(match hold.reason {
            HoldReason::NeedsYou => question(&hold.what),
            _ => hold.what.clone(),
        });
    }
    if !account.is_empty() {
        lines.push(agent_reply(account));
    }
    lines.join("\n")
}

pub(super) fn commands(number: Option<PullNumber>) -> String {
    let pull = argument(number);
    format!("`rituals accept {pull}` pushes it, and `rituals reject {pull}` drops it")
}

/// What is asked at a terminal. `see_it` says how to get the whole diff.
pub fn push_question(
    number: Option<PullNumber>,
    holds: &[Hold],
    account: &str,
    diff: &str,
    see_it: &str,
) -> String {
    let subject = number.map_or("the base".to_owned(), |number| number.to_string());
    let mut lines = vec![format!("A green change to {subject} is held:"), reasons(holds, account)];
    lines.push(String::new());
    lines.extend(diff.lines().take(specs::HELD_DIFF_LINES).map(|line| format!("  {line}")));
    let hidden = diff.lines().count().saturating_sub(specs::HELD_DIFF_LINES);
    if hidden > 0 {
        lines.push(format!("  … and {hidden} more lines"));
    }
    lines.push(see_it.to_owned());
    lines.push("Type push, reject or later, or say in a sentence what to do instead.".to_owned());
    lines.join("\n")
}

pub const NOT_UNDERSTOOD: &str =
    "that is not push, reject or later, and it is too short for a hint";

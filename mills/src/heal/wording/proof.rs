//! Why a change is not proven, as a person reads it.

use pacts::{
    heal::{Hold, HoldReason, JobDefinition},
    test_results::Loss,
    text::count,
};

use super::{job, notes::indented};
use crate::{ci_jobs, heal::proof::Doubt, specs};

pub fn hold(doubt: &Doubt) -> Hold {
    let why = match doubt {
        Doubt::NeverFailedHere(name, definition) => match why_not_run(definition) {
            Some(why) => format!("{} was not run here: {why}", job(name)),
            None => format!("{} fails in CI, and passed here before the change too", job(name)),
        },
        Doubt::OtherFailure(name, definition) => {
            let doubt = format!("what failed here may not be what failed {} in CI", job(name));
            match why_not_run(definition) {
                Some(why) => format!("{doubt}, which was not run here: {why}"),
                None => doubt,
            }
        }
        Doubt::UnseenChecks(name, definition) => format!(
            "the gate stood in for {}, whose other checks have not been seen to pass: {}",
            job(name),
            why_not_run(definition).unwrap_or_default()
        ),
        Doubt::TestsLost(gate, losses) => {
            let lines: Vec<_> = losses.iter().take(specs::SUMMARY_LINES).map(loss).collect();
            let lines = indented(lines.iter().map(String::as_str));
            let what = format!("`{}` passes, and tests less than it did:\n{lines}", gate.shown());
            return Hold { reason: HoldReason::TestsLost, what };
        }
        Doubt::LanguagesNotTested(languages) => {
            let names: Vec<_> = languages.iter().map(ToString::to_string).collect();
            format!(
                "the detected gate tests no {}; set `gate` under [cabinet] to one that does",
                names.join(" or ")
            )
        }
    };
    Hold { reason: HoldReason::Unproven, what: format!("it is not proven, since {why}") }
}

pub(super) fn why_not_run(definition: &JobDefinition) -> Option<String> {
    match definition {
        JobDefinition::NoCiFile | JobDefinition::Runnable { .. } => None,
        JobDefinition::NotInCiFiles => Some("no CI file has it".to_owned()),
        JobDefinition::NotRunnable(why_not) => Some(ci_jobs::reason(why_not)),
        JobDefinition::FailsOnThisMachine(failure) => Some(format!(
            "`{}` does not work on this machine:\n{}",
            failure.command,
            indented(failure.lines.iter().map(String::as_str))
        )),
    }
}

fn loss(loss: &Loss) -> String {
    match loss {
        Loss::StillFails(test) => format!("{test} still fails, and the exit status hides that"),
        Loss::FailedTestSkipped(test) => format!("{test} failed, and is now skipped"),
        Loss::FailedTestGone(test) => format!("{test} failed, and no longer runs"),
        Loss::PassedTestsSkipped { count: tests } => {
            format!("it now skips {} that passed", count(*tests, "test"))
        }
        Loss::PassedTestsGone { count: tests } => {
            format!("it no longer runs {} that passed", count(*tests, "test"))
        }
        Loss::FewerRan { before, after } => {
            format!("the tests that ran fell from {before} to {after}")
        }
        Loss::FewerFound { before, after } => {
            format!("the tests that it finds fell from {before} to {after}")
        }
        Loss::FewerThanAtFork { before, after } => format!(
            "it finds {after} tests, and {before} where the branch starts; the unrepaired branch \
             cannot be counted, so the branch or the repair has removed some"
        ),
        Loss::MoreSkipped { before, after } => {
            format!("the skipped tests rose from {before} to {after}")
        }
        Loss::NoneRan { before } => format!("the tests that ran fell from {before} to none"),
        Loss::NoResults { .. } => "its output no longer shows any test results".to_owned(),
    }
}

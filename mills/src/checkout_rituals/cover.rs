//! The decisions of `cover_diff`.

use pacts::{
    checkout_rituals::{
        CheckoutNotice, CoverMove, CoverProgress, CoverageGap, CoverageReport, DeadCodeChoice,
    },
    coding::Reply,
    failure::{Failure, Result},
    shell::ShellRun,
};

use crate::coverage;

pub fn lcov_gaps(run: &ShellRun, comparison: &ShellRun) -> Result<Vec<CoverageGap>> {
    if comparison.passed()
        && let Some(gaps) = coverage::gaps_in(&comparison.stdout.text())
    {
        return Ok(gaps);
    }
    // A command that fails may stop before it writes its report.
    if !run.passed() {
        return Ok(Vec::new());
    }
    // The script ends its error output with a line that holds a hint.
    let stderr = comparison.stderr.text();
    let (cause, hint) = stderr.trim().rsplit_once('\n').unwrap_or((&stderr, "cast again"));
    Err(Failure::setup(cause).during(format!("no report from `{}`", run.command)).hint(hint))
}

pub fn check_coverable(progress: &CoverProgress, report: &CoverageReport) -> Result<()> {
    if !progress.edited && !report.run.passed() && report.gaps.is_empty() {
        let command = &report.run.command;
        return Err(Failure::failed(format!("`{command}` fails, and names no uncovered line"))
            .hint("make it pass first, perhaps with `rituals cast fix_tests`"));
    }
    Ok(())
}

pub fn next_move(progress: &mut CoverProgress, report: &CoverageReport) -> CoverMove {
    let CoverageReport { gaps, run } = report;
    progress.dead.retain(|path, _| gaps.iter().any(|gap| gap.path == *path));
    if gaps.is_empty() && run.passed() {
        return CoverMove::Finish;
    }
    let is_left =
        |gap: &CoverageGap| progress.choices.get(&gap.path) == Some(&DeadCodeChoice::Leave);
    let every_gap_is_left = !gaps.is_empty() && gaps.iter().all(is_left);
    if progress.calls_left > 0 && !every_gap_is_left {
        for gap in gaps {
            if let Some(reason) = progress.dead.get(&gap.path)
                && !progress.choices.contains_key(&gap.path)
            {
                return CoverMove::AskAboutDeadCode { gap: gap.clone(), reason: reason.clone() };
            }
        }
        return CoverMove::WriteTests;
    }

    let mut notices = Vec::new();
    if !run.passed() {
        notices.push(CheckoutNotice::StillFails { command: run.command.clone() });
    }
    if every_gap_is_left {
        notices.push(CheckoutNotice::OnlyDeadCodeIsUncovered);
    } else {
        notices.push(CheckoutNotice::GaveUpOnCoverage);
    }
    CoverMove::GiveUp(notices)
}

pub fn record_reply(progress: &mut CoverProgress, reply: &Reply) {
    progress.calls_left = progress.calls_left.saturating_sub(1);
    progress.edited |= reply.edited;
    // After an undo, the lines that the new tests covered are gaps again, and they are not dead.
    if reply.refused.is_none() {
        progress.dead.extend(reply.text.lines().filter_map(dead_code));
    }
}

/// The path and the reason on a line `dead: PATH: WHY`, which may be marked up as code or an item.
fn dead_code(line: &str) -> Option<(String, String)> {
    let line = line.replace('`', "");
    let claim = line.trim_start_matches(['-', ' ']).strip_prefix("dead: ")?;
    let (path, reason) = claim.split_once(": ")?;
    Some((path.to_owned(), reason.trim().to_owned()))
}

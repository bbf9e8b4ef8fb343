//! Reading the logs of red checks, and having the forge run them again.

use std::sync::LazyLock;

use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    forge::{Check, Lack, Rerun},
    heal::{Change, HistoryEntry, Job, LogReading, Work},
    land::Symptom,
    log::Excerpt,
    scm::CommitId,
    shell::Output,
    test_results::TestResults,
    text::headline,
};
use regex::Regex;

use crate::{
    heal::{history::History, start},
    land::{failure::symptom_of_log, symptom::Compare},
    log::{last_words, pattern},
    specs,
};

/// Failures of the machinery that runs a job. No change to the branch cures these.
static CI_BROKE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u)
          runner\ has\ received\ a\ shutdown\ signal | lost\ communication\ with\ the\ server
        | No\ space\ left\ on\ device | Resource\ not\ accessible\ by\ integration
        | Input\ required\ and\ not\ supplied | Bad\ credentials | API\ rate\ limit\ exceeded
        | toomanyrequests | Could\ not\ resolve\ host | Temporary\ failure\ in\ name\ resolution
        | Cannot\ connect\ to\ the\ Docker\ daemon | recent\ account\ payments\ have\ failed
        | Request\ failed\ after\ \d+\ retries | npm\ (ERR!|error)\ network | ERR_PNPM_META_FETCH_FAIL
        | pip\._vendor\.urllib3\.exceptions | failed\ to\ download\ from | TLS\ handshake\ timeout
        | Could\ not\ transfer\ artifact | 502\ Bad\ Gateway | 503\ Service\ Unavailable",
    )
});

pub async fn read_logs(cast: &Cast, change: &mut Change) -> Result<()> {
    let Some(job) = change.job() else { return Ok(()) };
    let readings = logs_of(cast, &change.work, job).await?;
    change.record(HistoryEntry::ReadLogs(readings));
    Ok(())
}

/// One reading for each check of the job.
pub async fn logs_of(cast: &Cast, work: &Work, job: &Job) -> Result<Vec<LogReading>> {
    let forge = cast.services().forge(work.options.forge).await?;
    let head = work.target().head();
    let mut readings = Vec::new();
    for check in job.checks().iter().take(specs::LOGS_READ) {
        let read = async {
            match forge.log(head, check).await? {
                Some(log) => Ok(read_log(check, &cast.excerpt(&log).await?)),
                None => Ok(LogReading::Unavailable),
            }
        };
        let reading = match log_by_command(cast, head, check).await {
            Ok(Some(log)) => Ok(read_log(check, &cast.excerpt(&log).await?)),
            Ok(None) => cast.medium("log", &check.name, (head, check), read).await,
            Err(failure) => Err(failure),
        };
        readings.push(match reading {
            Err(failure) if !failure.is_interruption() => LogReading::Withheld(failure.message),
            reading => reading?,
        });
    }
    readings.resize(job.checks().len(), LogReading::Unavailable);
    drop_repeated_texts(&mut readings);
    Ok(readings)
}

/// The user's command is asked only about checks that the forge's own CI has not run. It has the
/// user's credentials, and runs in their checkout, which no agent of a heal can edit.
async fn log_by_command(cast: &Cast, head: &CommitId, check: &Check) -> Result<Option<String>> {
    let Some(command) = &cast.project().forge.log_command else { return Ok(None) };
    if check.run.is_some() {
        return Ok(None);
    }
    let run = cast
        .shell(command)
        .unconfined()
        .timeout(specs::TOOL_TIMEOUT)
        .env("RITUALS_CHECK_NAME", &check.name)
        .env("RITUALS_CHECK_URL", check.url.clone().unwrap_or_default())
        .env("RITUALS_COMMIT", head.as_str())
        .await?;
    if !run.passed() {
        let why = headline(&run.stderr.head, 200);
        return Err(Failure::failed(format!("`forge.log_command` ended with {}: {why}", run.exit)));
    }
    let Output { head, tail, .. } = cast.read_back(&run.stdout);
    Ok(Some(format!("{head}\n{tail}")).filter(|log| !log.trim().is_empty()))
}

fn read_log(check: &Check, log: &Excerpt) -> LogReading {
    // Only the job's last lines count: the job survived whatever came before them.
    let mut ending = last_words(&log.text, specs::SYMPTOM_TAIL_LINES);
    if log.tests.failed().is_empty()
        && let Some(line) = ending.find(|line| CI_BROKE.is_match(line))
    {
        return LogReading::CiBroke(headline(line, 160));
    }
    if log.text.trim().is_empty() {
        return LogReading::Unavailable;
    }
    LogReading::Failure {
        log: log.evidence(&format!("CI log of {}", check.name)),
        symptom: symptom_of_log(&log.text, &log.tests),
        test_results: log.tests.clone(),
    }
}

/// An agent is shown each failure once, and only so many logs.
fn drop_repeated_texts(readings: &mut [LogReading]) {
    let mut shown: Vec<&Symptom> = Vec::new();
    for reading in readings {
        let LogReading::Failure { log, symptom, test_results } = reading else { continue };
        if !shown.is_empty() {
            // Only the first log's results are read, and they can be large.
            *test_results = TestResults::default();
        }
        let is_shown = |other: &&Symptom| symptom.is_same_as(other) || symptom.is_part_of(other);
        if shown.len() == specs::LOGS_SHOWN || shown.iter().any(is_shown) {
            log.text.clear();
        } else {
            shown.push(symptom);
        }
    }
}

pub async fn ask_for_rerun(cast: &Cast, change: &mut Change) -> Result<()> {
    let Some(job) = change.job() else { return Ok(()) };
    let forge = cast.services().forge(change.work.options.forge).await?;
    let answer = if forge.lacks().await?.contains(&Lack::Reruns) {
        Rerun::Unsupported
    } else if change.work.options.no_push {
        // Such a cast writes nothing to the forge.
        Rerun::NotYet
    } else {
        match start::rerun_checks(cast, &change.work, job).await {
            // A token that may read checks and push need not be allowed to start jobs.
            Err(failure) if !failure.is_interruption() => Rerun::Unsupported,
            answer => answer?,
        }
    };
    change.record(HistoryEntry::AskedForRerun(answer));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::heal::examples::ci_log;

    #[test]
    fn a_failure_keeps_one_text_however_many_jobs_had_it() {
        let mut readings = [
            "FAILED t.py::test_a - no\nFAILED t.py::test_b - no",
            "FAILED t.py::test_b - no\nFAILED t.py::test_a - no",
            "FAILED t.py::test_a - no\nError: Process completed with exit code 1.",
            "FAILED t.py::test_c - no",
        ]
        .map(ci_log);
        drop_repeated_texts(&mut readings);
        let has_text = |it| matches!(it, LogReading::Failure { log, .. } if !log.text.is_empty());
        assert_eq!(readings.map(has_text), [true, false, false, true]);
    }
}

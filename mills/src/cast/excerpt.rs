//! Long logs: cut from the whole, and kept in the cast's spill folder.

use std::{
    io::{self, Read},
    path::Path,
};

use pacts::{
    failure::{Doing, Result},
    log::{Cutter as _, EXCERPT_BYTES, Excerpt, chunks},
    shell::{Output, ShellRun},
    test_results::TestResults,
    text::{digest, printable},
};

use super::running::RunningCast;
use crate::log::{Cutter, excerpt};

/// The cutter's time grows with the number of lines, and a loop that prints makes many millions.
pub(super) const MAX_LINES: usize = 1_000_000;

/// The most that a person is shown of a failed command.
const CAUSE_BYTES: usize = 800;
const CAUSE_LINES: usize = 16;

impl RunningCast {
    pub(super) async fn keep_log(&self, log: &str) -> Result<Excerpt> {
        let journal = &self.ports().journal;
        let log = self.hide(log);
        let file = journal.spill_folder(&self.order.id).join(digest([&log]) + ".log");
        journal.spill(&file, &printable(&log)).doing(|| format!("write {}", file.display()))?;
        let mut cutter = Cutter::new(EXCERPT_BYTES);
        let fed = feed(|chunk| cutter.push(chunk), log.as_bytes(), usize::MAX).await;
        fed.doing(|| "read a log".to_owned())?;
        let tests = self.tests_in_log(&log).await?;
        Ok(Excerpt { text: self.hide(&cutter.finish()), files: vec![file], tests })
    }

    /// Adds an excerpt to a run that failed with long output.
    pub(super) async fn with_excerpt(&self, run: ShellRun, spill: &Path) -> Result<ShellRun> {
        if run.passed() || run.stdout.bytes + run.stderr.bytes < EXCERPT_BYTES as u64 {
            return Ok(run);
        }
        let mut cutter = Cutter::new(EXCERPT_BYTES);
        let mut files = Vec::new();
        for (output, name) in [(&run.stdout, "stdout"), (&run.stderr, "stderr")] {
            if output.bytes > 0 {
                let file = output.file.clone().unwrap_or_else(|| spill.with_added_extension(name));
                let fed = self.feed_stream(&mut cutter, output, &file).await;
                fed.doing(|| format!("keep a command's output in {}", file.display()))?;
                files.push(file);
            }
        }
        let text = self.hide(&cutter.finish());
        let excerpt = Excerpt { text, files, tests: TestResults::default() };
        Ok(ShellRun { excerpt: Some(excerpt), ..run })
    }

    pub(super) fn with_middle(&self, output: &Output) -> Option<Output> {
        let file = self.ports().journal.spilled(output.file.as_ref()?).ok()?;
        let fits = output.bytes <= Output::READ_BACK;
        let length = if fits {
            output.bytes
        } else {
            (output.bytes - Output::END as u64).min(Output::READ_BACK)
        };
        let mut start = Vec::new();
        let read = file.take(length).read_to_end(&mut start).ok()?;
        if read as u64 != length {
            return None;
        }
        if fits {
            return Some(start.into());
        }
        Some(Output { head: String::from_utf8_lossy(&start).into_owned(), ..output.clone() })
    }

    async fn feed_stream(
        &self,
        cutter: &mut Cutter,
        output: &Output,
        file: &Path,
    ) -> io::Result<()> {
        let journal = &self.ports().journal;
        if output.file.is_none() {
            journal.spill(file, &output.head)?;
        }
        if feed(|chunk| cutter.push(chunk), journal.spilled(file)?, MAX_LINES).await? < output.bytes
            && output.file.is_some()
        {
            cutter.push(
                format!("\n[… the rest is left out, but for its end …]\n{}", output.tail)
                    .as_bytes(),
            );
        }
        cutter.end_stream();
        Ok(())
    }
}

/// A few lines on why a run failed. A long log is not read again: its excerpt is cut further.
pub(super) fn cause(run: &ShellRun) -> Option<String> {
    if run.passed() {
        return None;
    }
    let log = run.excerpt.as_ref().map_or_else(|| run.text(), |excerpt| excerpt.text.clone());
    let budgets = std::iter::successors(Some(CAUSE_BYTES), |bytes| Some(bytes * 3 / 4));
    let mut cuts = budgets.map(|bytes| excerpt(&log, bytes));
    let cut =
        cuts.find(|cut| cut.lines().filter(|line| !line.is_empty()).count() <= CAUSE_LINES)?;
    if cut.trim().is_empty() { None } else { Some(printable(&cut)) }
}

/// Gives the number of bytes read.
pub(super) async fn feed(
    mut take: impl FnMut(&[u8]),
    log: impl Read,
    max_lines: usize,
) -> io::Result<u64> {
    let mut bytes = 0;
    let mut lines = 0;
    for chunk in chunks(log) {
        let chunk = chunk?;
        take(&chunk);
        bytes += chunk.len() as u64;
        lines += memchr::memchr_iter(b'\n', &chunk).count();
        if lines >= max_lines {
            break;
        }
        // Other casts share this thread, and so do signals.
        tokio::task::yield_now().await;
    }
    Ok(bytes)
}

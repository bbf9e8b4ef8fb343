//! Long logs: cut from the whole, and kept whole in the cast's spill folder.

use std::{
    io::{self, Read},
    path::Path,
};

use pacts::{
    failure::{Doing, Result},
    log::{Cutter as _, EXCERPT_BYTES, Excerpt, chunks},
    shell::{Output, ShellRun},
    text::{digest, printable},
};

use super::live::Live;
use crate::log::Cutter;

impl Live {
    pub(super) async fn keep_log(&self, log: &str) -> Result<Excerpt> {
        let (journal, log) = (&self.ports().journal, self.hide(log));
        let file = journal.spill_folder(&self.order.id).join(digest([&log]) + ".log");
        journal.spill(&file, &printable(&log)).doing(|| format!("write {}", file.display()))?;
        let mut cutter = Cutter::new(EXCERPT_BYTES);
        feed(&mut cutter, log.as_bytes()).await.doing(|| "read a log".to_owned())?;
        Ok(Excerpt { text: self.hide(&cutter.finish()), files: vec![file] })
    }

    /// Adds the excerpt to a run that failed at length. One that passed has no cause to find.
    pub(super) async fn with_excerpt(&self, run: ShellRun, spill: &Path) -> Result<ShellRun> {
        if run.passed() || run.stdout.bytes + run.stderr.bytes < EXCERPT_BYTES as u64 {
            return Ok(run);
        }
        let (mut cutter, mut files) = (Cutter::new(EXCERPT_BYTES), Vec::new());
        for (output, name) in [(&run.stdout, "stdout"), (&run.stderr, "stderr")] {
            if output.bytes > 0 {
                let file = output.file.clone().unwrap_or_else(|| spill.with_added_extension(name));
                let fed = self.feed_stream(&mut cutter, output, &file).await;
                fed.doing(|| format!("keep a command's output in {}", file.display()))?;
                files.push(file);
            }
        }
        Ok(ShellRun { excerpt: Some(Excerpt { text: self.hide(&cutter.finish()), files }), ..run })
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
        feed(cutter, journal.spilled(file)?).await?;
        if output.bytes > Output::ON_DISK {
            cutter.push(format!("\n[… the file ends here …]\n{}", output.tail).as_bytes());
        }
        cutter.end_stream();
        Ok(())
    }
}

async fn feed(cutter: &mut Cutter, log: impl Read) -> io::Result<()> {
    for chunk in chunks(log) {
        cutter.push(&chunk?);
        // Other casts share this thread, and so do signals.
        tokio::task::yield_now().await;
    }
    Ok(())
}

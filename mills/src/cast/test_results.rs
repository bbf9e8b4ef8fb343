//! Reads the results of test runners from the whole of a command's output, or of a CI log.

use pacts::{
    failure::{Doing, Result},
    shell::{Output, ShellRun},
    test_results::{TestName, TestResults},
};
use tracing::debug;

use super::{
    excerpt::{MAX_LINES, feed},
    running::RunningCast,
};
use crate::test_results::Reader;

impl RunningCast {
    pub(super) async fn with_tests(&self, run: ShellRun) -> ShellRun {
        let mut reader = Reader::default();
        for output in [&run.stdout, &run.stderr] {
            self.read_tests(&mut reader, output).await;
            reader.end_stream();
        }
        ShellRun { tests: self.with_secrets_hidden(reader.finish()), ..run }
    }

    pub(super) async fn tests_in_log(&self, log: &str) -> Result<TestResults> {
        let mut reader = Reader::default();
        let fed = feed(|chunk| reader.push(chunk), log.as_bytes(), usize::MAX).await;
        fed.doing(|| "read a log".to_owned())?;
        Ok(self.with_secrets_hidden(reader.finish()))
    }

    async fn read_tests(&self, reader: &mut Reader, output: &Output) {
        let Some(file) = &output.file else { return reader.push(output.head.as_bytes()) };
        let read = match self.ports().journal.spilled(file) {
            Ok(whole) => feed(|chunk| reader.push(chunk), whole, MAX_LINES).await,
            Err(error) => Err(error),
        };
        if !matches!(read, Ok(bytes) if bytes >= output.bytes) {
            debug!(?read, "a command's output is not read whole, so its tests may be undercounted");
            reader.leave_out();
            // The tail may overlap what was read, and no summary may be counted twice.
            let unread = output.bytes - read.unwrap_or(0);
            let start = output.tail.len().saturating_sub(unread.try_into().unwrap_or(usize::MAX));
            reader.push(&output.tail.as_bytes()[start..]);
        }
    }

    /// The output has its secrets hidden already, but not one that an escape code had split.
    fn with_secrets_hidden(&self, mut tests: TestResults) -> TestResults {
        for results in tests.runners.values_mut() {
            let hidden = results.failed.iter().map(|test| TestName::new(self.hide(test.as_str())));
            results.failed = hidden.collect();
        }
        tests
    }
}

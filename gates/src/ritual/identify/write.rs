//! Writes the changes for one batch. A refused write is noted under its issue, and the rest go on.

use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    forge::{Forge, IssueNumber, Label, Link, NewIssue, Post, Subject, WriteResult},
    identify::{
        Candidate, IdentifyNotice, IssueChanges, IssueWrite, NewPart, WriteLog, WriteProblem,
    },
    step::{Outcome, Step, next},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{ListIssues, Progress, Tally, memory};

/// Opens the parts of epics, links issues and labels them.
#[derive(Serialize, Deserialize)]
pub struct Pin {
    pub(super) progress: Progress,
    #[serde(rename = "marks")]
    pub(super) changes: Vec<IssueChanges>,
    /// The issues that another assessment would not size either.
    #[serde(rename = "hopeless")]
    pub(super) unsizable: Vec<Candidate>,
}

impl Step for Pin {
    type Exits = (ListIssues, Tally);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self { mut progress, changes, unsizable } = self;
        let identifier = cast.services().identifier();
        let forge = cast.services().forge(progress.flags.forge).await?;
        let mut logs = Vec::new();
        for changes in changes {
            let issue = changes.row.number;
            let writer = IssueWriter { cast, forge: &*forge, issue, log: WriteLog::default() };
            let log = writer.write(&changes).await?;
            let row = identifier.row_after_writing(changes.row, &log);
            let candidate = unsizable.iter().find(|candidate| candidate.issue.number == issue);
            if let Some(candidate) = candidate
                && !log.has_refusal()
            {
                memory::remember_unsized(cast, &*forge, candidate, &row).await?;
            }
            progress.rows.push(row);
            logs.push(log);
        }
        match identifier.check_writable(&logs) {
            Ok(()) => next(ListIssues(progress)),
            Err(failure) => next(progress.stop(failure)?),
        }
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(self.progress.stop(failure)?)
    }
}

/// Makes the forge calls for one issue, and logs how they went.
struct IssueWriter<'a> {
    cast: &'a Cast,
    forge: &'a dyn Forge,
    issue: IssueNumber,
    log: WriteLog,
}

impl IssueWriter<'_> {
    async fn write(mut self, changes: &IssueChanges) -> Result<WriteLog> {
        for (index, part) in changes.parts.iter().enumerate() {
            self.open_part(index, part).await?;
        }
        let has_every_part = !self.log.has_refusal();
        for &(link, other) in &changes.links {
            self.link(link, other).await?;
        }
        // An epic that lacks a part gets no labels, so that the next cast finishes it.
        if has_every_part {
            self.log.labelled = self.add_labels(self.issue, &changes.labels).await?;
        }
        Ok(self.log)
    }

    async fn open_part(&mut self, index: usize, part: &NewPart) -> Result<()> {
        let services = self.cast.services();
        let new_issue = NewIssue {
            marker: services.identifier().part_marker(self.issue, index),
            title: Post::new(&part.title, services.secrets()),
            body: Post::new(&part.body, services.secrets()),
        };
        let write = IssueWrite::OpenPart { epic: self.issue, index };
        let Some(opened) = self.attempt(write, self.forge.open_issue(&new_issue)).await? else {
            return Ok(());
        };
        self.log.parts.push(opened.number);
        if !opened.closed {
            self.add_labels(opened.number, &part.labels).await?;
        }
        self.link(Link::Part, opened.number).await
    }

    /// Returns whether the issue has the labels now.
    async fn add_labels(&mut self, issue: IssueNumber, labels: &[Label]) -> Result<bool> {
        if labels.is_empty() {
            return Ok(true);
        }
        let write = IssueWrite::AddLabels { issue, labels: labels.to_vec() };
        let result =
            self.attempt(write, self.forge.add_labels(Subject::Issue(issue), labels)).await?;
        if let Some(WriteResult::Lacking(lack)) = result {
            self.log.problems.push(WriteProblem::Unsupported(lack));
            return Ok(false);
        }
        Ok(result.is_some())
    }

    async fn link(&mut self, link: Link, other: IssueNumber) -> Result<()> {
        let write = IssueWrite::Link { issue: self.issue, link, other };
        let result = self.attempt(write, self.forge.link(self.issue, link, other)).await?;
        if let Some(WriteResult::Lacking(lack)) = result {
            self.log.problems.push(WriteProblem::Unsupported(lack));
        }
        Ok(())
    }

    /// Returns `None` if the forge refuses.
    async fn attempt<T: Serialize + DeserializeOwned>(
        &mut self,
        write: IssueWrite,
        call: impl Future<Output = Result<T>> + Send,
    ) -> Result<Option<T>> {
        let title = self.cast.services().identifier().words(IdentifyNotice::Write(&write));
        match self.cast.medium(write.medium(), &title, &title, call).await {
            Ok(result) => {
                self.log.accepted += 1;
                Ok(Some(result))
            }
            Err(failure) if failure.is_interruption() => Err(failure),
            Err(failure) => {
                self.log.problems.push(WriteProblem::Refused(write, failure));
                Ok(None)
            }
        }
    }
}

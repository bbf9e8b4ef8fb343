//! Writing a page's marks. A write that is refused is noted under its issue, and the rest go on.

use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    forge::{Forge, IssueNumber, Label, Link, NewIssue, Post, Subject, WriteResult},
    identify::{self, Candidate, Marks, NewPart, Row, part_marker},
    step::{Outcome, Step, next},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{ListIssues, Progress, Tally, memory};

#[derive(Serialize, Deserialize)]
pub struct Pin {
    pub(super) progress: Progress,
    pub(super) marks: Vec<Marks>,
    /// Those that another reading would not size either.
    pub(super) hopeless: Vec<Candidate>,
}

impl Step for Pin {
    type Exits = (ListIssues, Tally);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self { mut progress, marks, hopeless } = self;
        let forge = cast.services().forge(progress.flags.forge).await?;
        let (mut taken, mut refused) = (0, 0);
        for Marks { row, parts, links, labels } in marks {
            let mut pen = Pen { cast, forge: &*forge, row, taken: 0, refused: 0 };
            pen.write(&parts, &links, &labels).await?;
            (taken, refused) = (taken + pen.taken, refused + pen.refused);
            let candidate = hopeless.iter().find(|it| it.issue.number == pen.row.number);
            if let Some(candidate) = candidate.filter(|_| pen.refused == 0) {
                memory::give_up(cast, &*forge, candidate, &pen.row).await?;
            }
            progress.rows.push(pen.row);
        }
        if taken == 0 && refused > 0 {
            return next(progress.stop(Failure::failed("the forge refused every write"))?);
        }
        next(ListIssues(progress))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(self.progress.stop(failure)?)
    }
}

/// Writes for one issue.
struct Pen<'a> {
    cast: &'a Cast,
    forge: &'a dyn Forge,
    row: Row,
    taken: usize,
    refused: usize,
}

impl Pen<'_> {
    async fn write(
        &mut self,
        parts: &[NewPart],
        links: &[(Link, IssueNumber)],
        labels: &[Label],
    ) -> Result<()> {
        for (place, part) in parts.iter().enumerate() {
            self.open(place, part).await?;
        }
        let is_split = self.refused == 0;
        for &(link, other) in links {
            self.link(link, other).await?;
        }
        // Without its labels, an epic that lacks a part is taken up by the next cast.
        if !(is_split && self.label(self.row.number, labels).await?) {
            self.row.labels.clear();
        }
        if self.refused > 0 {
            self.row.outcome = identify::Outcome::Blocked;
        } else if self.row.outcome == identify::Outcome::Planned {
            self.row.outcome = identify::Outcome::Identified;
        }
        Ok(())
    }

    async fn open(&mut self, place: usize, part: &NewPart) -> Result<()> {
        let (forge, secrets, epic) = (self.forge, self.cast.services().secrets(), self.row.number);
        let new = NewIssue {
            marker: part_marker(epic, place),
            title: Post::new(&part.title, secrets),
            body: Post::new(&part.body, secrets),
        };
        let title = format!("part {} of {epic}", place + 1);
        let Some(opened) = self.attempt("open", title, forge.open_issue(&new)).await? else {
            return Ok(());
        };
        self.row.parts.push(opened.number);
        if !opened.closed {
            self.label(opened.number, &part.labels).await?;
        }
        self.link(Link::Part, opened.number).await
    }

    /// Whether the issue has the labels now.
    async fn label(&mut self, issue: IssueNumber, labels: &[Label]) -> Result<bool> {
        if labels.is_empty() {
            return Ok(true);
        }
        let names: Vec<_> = labels.iter().map(|label| label.name.as_str()).collect();
        let (forge, title) = (self.forge, format!("{issue} as {}", names.join(", ")));
        let added = self.attempt("label", title, forge.add_labels(Subject::Issue(issue), labels));
        Ok(added.await?.is_some())
    }

    async fn link(&mut self, link: Link, other: IssueNumber) -> Result<()> {
        let (forge, issue) = (self.forge, self.row.number);
        let role = if link == Link::Part { "a part" } else { "a blocker" };
        let title = format!("{other} as {role} of {issue}");
        let change = self.attempt("link", title, forge.link(issue, link, other)).await?;
        if let Some(WriteResult::Lacking(lack)) = change
            && !self.row.notes.contains(&lack.to_string())
        {
            self.row.notes.push(lack.to_string());
        }
        Ok(())
    }

    /// `None` if the forge refuses.
    async fn attempt<T: Serialize + DeserializeOwned>(
        &mut self,
        verb: &str,
        title: String,
        write: impl Future<Output = Result<T>> + Send,
    ) -> Result<Option<T>> {
        match self.cast.medium(verb, &title, &title, write).await {
            Ok(written) => {
                self.taken += 1;
                Ok(Some(written))
            }
            Err(pause) if pause.is_interruption() => Err(pause),
            Err(refusal) => {
                self.refused += 1;
                let refusal = refusal.during(format!("cannot {verb} {title}")).in_full();
                self.row.notes.extend(refusal.lines().map(str::to_owned));
                Ok(None)
            }
        }
    }
}

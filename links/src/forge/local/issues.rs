//! Issues, which are all the user's own.

use std::slice;

use pacts::{
    failure::Result,
    forge::{
        Forge, Issue, IssueNumber, Issues, Link, Marker, NewIssue, Opened, Subject, Ticket,
        WriteResult,
    },
};

use super::{
    Local,
    store::{self, Records},
};

impl Records {
    pub fn open_issues(self) -> Issues {
        let open = self.issues.into_iter().zip(1..).filter(|(issue, _)| !issue.closed);
        let open = open.map(|(store::Issue { title, body, labels, .. }, number)| Issue {
            number: IssueNumber(number),
            title,
            body,
            url: None,
            mine: true,
            labels,
        });
        Issues::newest_of(open.collect())
    }

    pub fn issue_marked(&self, marker: &Marker) -> Option<Opened<IssueNumber>> {
        let mut issues = self.issues.iter().zip(1..);
        let (issue, n) = issues.find(|(issue, _)| Marker::all_in(&issue.body).contains(marker))?;
        Some(Opened {
            change: WriteResult::Needless,
            number: IssueNumber(n),
            url: None,
            closed: issue.closed,
        })
    }
}

impl Local {
    /// A branch that is no longer a pull request has left no record.
    pub(super) async fn read_ticket(&self, subject: Subject) -> Result<Option<Ticket>> {
        let ticket =
            |title, body, open| Ticket { title, body, open, author: "you".into(), url: None };
        match subject {
            Subject::Issue(number) => {
                let found = self.store.read()?.issue(number).ok().map(std::mem::take);
                Ok(found.map(|issue| ticket(issue.title, issue.body, !issue.closed)))
            }
            Subject::Pull(number) => {
                let Some(pull) = self.pull(number).await? else { return Ok(None) };
                Ok(Some(ticket(pull.title, self.discussion(number).await?.description, true)))
            }
        }
    }

    pub(super) async fn file_issue(&self, new: &NewIssue) -> Result<Opened<IssueNumber>> {
        let mut store = self.store.lock().await?;
        if let Some(earlier) = store.records.issue_marked(&new.marker) {
            return Ok(earlier);
        }
        let title = new.title.title();
        let body = new.body.body(slice::from_ref(&new.marker));
        store.records.issues.push(store::Issue { title, body, ..store::Issue::default() });
        store.save()?;
        let number = IssueNumber(store.records.issues.len() as u64);
        (self.notice)(&format!("issue {number}: {}\n{}", new.title.title(), new.body.text()));
        Ok(Opened { change: WriteResult::Made, number, url: None, closed: false })
    }

    pub(super) async fn add_link(
        &self,
        issue: IssueNumber,
        link: Link,
        other: IssueNumber,
    ) -> Result<WriteResult> {
        let mut store = self.store.lock().await?;
        store.records.issue(other)?;
        let links = &mut store.records.issue(issue)?.links;
        if links.contains(&(link, other)) {
            return Ok(WriteResult::Needless);
        }
        links.push((link, other));
        store.save().map(|()| WriteResult::Made)
    }
}

//! The forge, as journaled calls that take plain text.

use std::sync::Arc;

use crate::{
    cast::Cast,
    failure::{Failure, Result},
    forge::{
        self, Check, Discussion, IssueNumber, Issues, Label, Marker, MarkerKey, NewIssue, Opened,
        Post, Posted, Pull, PullNumber, Pulls, Subject, Ticket,
    },
    prompt::Evidence,
};

const MEDIUM: &str = "forge";
const GREY: &str = "ededed";

/// The project's forge. Each call is journaled, and each write is safe to repeat.
///
/// What is posted is signed as an agent's, and loses its secrets, mentions and commands.
#[derive(Clone, Copy)]
pub struct Forge<'a>(pub(super) &'a Cast);

impl Forge<'_> {
    /// The user's open pull requests.
    pub async fn my_pulls(self) -> Result<Pulls> {
        let work = async { self.port().await?.my_pulls(None).await };
        self.0.titled(MEDIUM, "list your pull requests".into(), (), work).await
    }

    /// An open pull request, anybody's, with its checks.
    pub async fn pull(self, number: PullNumber) -> Result<Option<Pull>> {
        let work = async { self.port().await?.pull(number).await };
        self.0.titled(MEDIUM, format!("read {number}"), (), work).await
    }

    /// The log of one of a pull request's checks, if the forge keeps it.
    pub async fn log(self, pull: &Pull, check: &Check) -> Result<Option<Evidence>> {
        let work = async { self.port().await?.log(&pull.head, check).await };
        let log = self.0.titled(
            MEDIUM,
            format!("read the log of {}", check.name),
            (&pull.head, check),
            work,
        );
        Ok(log.await?.map(|log| Evidence::log(format!("Log of {}", check.name), log)))
    }

    /// A pull request's reviews, threads and comments. Anybody may have written them.
    pub async fn discussion(self, number: PullNumber) -> Result<Discussion> {
        let work = async { self.port().await?.discussion(number).await };
        self.0.titled(MEDIUM, format!("read the discussion of {number}"), (), work).await
    }

    /// Comments on a pull request. A later call with the same `key` edits that comment.
    pub async fn comment(self, number: PullNumber, key: &str, text: &str) -> Result<Posted> {
        let (marker, post) = (marker(key), self.post(text));
        let work = async { self.port().await?.comment(number, &marker, &post).await };
        self.0.titled(MEDIUM, format!("comment on {number}"), (key, text), work).await
    }

    /// The issue or pull request at `link`, which may be just `7`, `issues/7` or `pull/7`.
    ///
    /// The link itself is never requested, and one to another repository is refused.
    pub async fn ticket(self, link: &str) -> Result<Ticket> {
        let work = async {
            let forge = self.port().await?;
            let subject = Subject::at(link, &forge.name())?;
            forge.ticket(subject).await?.ok_or_else(|| {
                Failure::setup(format!("there is no #{} on {}", subject.number(), forge.name()))
                    .hint("check the number, and that your token may read it")
            })
        };
        self.0.titled(MEDIUM, "read the issue or pull request".into(), link, work).await
    }

    /// The open issues that the user wrote or is assigned to.
    pub async fn my_issues(self) -> Result<Issues> {
        let work = async { self.port().await?.my_issues().await };
        self.0.titled(MEDIUM, "list your issues".into(), (), work).await
    }

    /// Opens an issue, unless the user has ever opened one with this `key`.
    pub async fn open_issue(
        self,
        key: &str,
        title: &str,
        body: &str,
    ) -> Result<Opened<IssueNumber>> {
        let issue =
            NewIssue { marker: marker(key), title: self.post(title), body: self.post(body) };
        let work = async { self.port().await?.open_issue(&issue).await };
        self.0.titled(MEDIUM, format!("open an issue: {title}"), (key, body), work).await
    }

    /// Labels a pull request or an issue, and creates the label if there is none.
    pub async fn add_label(self, subject: Subject, name: &str) -> Result<()> {
        let labels = [Label::new(name, GREY, "")];
        let work = async { self.port().await?.add_labels(subject, &labels).await.map(drop) };
        self.0.titled(MEDIUM, format!("label #{} {name}", subject.number()), subject, work).await
    }

    /// Takes a label off a pull request or an issue.
    pub async fn remove_label(self, subject: Subject, name: &str) -> Result<()> {
        let work = async { self.port().await?.remove_label(subject, name).await.map(drop) };
        self.0.titled(MEDIUM, format!("take {name} off #{}", subject.number()), subject, work).await
    }

    fn post(self, text: &str) -> Post {
        Post::new(text, self.0.services().secrets())
    }

    async fn port(self) -> Result<Arc<dyn forge::Forge>> {
        self.0.services().forge(None).await
    }
}

fn marker(key: &str) -> Marker {
    Marker::Key(MarkerKey::of([key]))
}

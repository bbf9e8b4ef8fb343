//! The forge, as journaled calls that take plain text.

use serde::de::DeserializeOwned;

use crate::{
    cast::Cast,
    failure::Result,
    forge::{
        Check, Discussion, IssueNumber, Issues, Opened, Posted, Pull, PullNumber, Pulls, Subject,
        Ticket,
    },
    prompt::Evidence,
};

/// The arguments of one call on [`Forge`].
#[doc(hidden)]
pub enum ForgeCall<'a> {
    MyPulls,
    Pull(PullNumber),
    Log { pull: &'a Pull, check: &'a Check },
    Discussion(PullNumber),
    Comment { number: PullNumber, key: &'a str, text: &'a str },
    Ticket { link: &'a str },
    MyIssues,
    OpenIssue { key: &'a str, title: &'a str, body: &'a str },
    AddLabel { subject: Subject, name: &'a str },
    RemoveLabel { subject: Subject, name: &'a str },
}

/// The project's forge. Each call is journaled, and each write is safe to repeat.
///
/// What is posted is signed as an agent's, and loses its secrets, mentions and commands.
#[derive(Clone, Copy)]
pub struct Forge<'a>(pub(super) &'a Cast);

impl Forge<'_> {
    /// The user's open pull requests.
    pub async fn my_pulls(self) -> Result<Pulls> {
        self.call(ForgeCall::MyPulls).await
    }

    /// An open pull request, anybody's, with its checks.
    pub async fn pull(self, number: PullNumber) -> Result<Option<Pull>> {
        self.call(ForgeCall::Pull(number)).await
    }

    /// The log of one of a pull request's checks, if the forge keeps it.
    pub async fn log(self, pull: &Pull, check: &Check) -> Result<Option<Evidence>> {
        self.call(ForgeCall::Log { pull, check }).await
    }

    /// A pull request's reviews, threads and comments. Anybody may have written them.
    pub async fn discussion(self, number: PullNumber) -> Result<Discussion> {
        self.call(ForgeCall::Discussion(number)).await
    }

    /// Comments on a pull request. A later call with the same `key` edits that comment.
    pub async fn comment(self, number: PullNumber, key: &str, text: &str) -> Result<Posted> {
        self.call(ForgeCall::Comment { number, key, text }).await
    }

    /// The issue or pull request at `link`, which may be just `7`, `issues/7` or `pull/7`.
    ///
    /// The link itself is never requested, and one to another repository is refused.
    pub async fn ticket(self, link: &str) -> Result<Ticket> {
        self.call(ForgeCall::Ticket { link }).await
    }

    /// The open issues that the user wrote or is assigned to.
    pub async fn my_issues(self) -> Result<Issues> {
        self.call(ForgeCall::MyIssues).await
    }

    /// Opens an issue, unless the user has ever opened one with this `key`.
    pub async fn open_issue(
        self,
        key: &str,
        title: &str,
        body: &str,
    ) -> Result<Opened<IssueNumber>> {
        self.call(ForgeCall::OpenIssue { key, title, body }).await
    }

    /// Labels a pull request or an issue, and creates the label if there is none.
    pub async fn add_label(self, subject: Subject, name: &str) -> Result<()> {
        self.call(ForgeCall::AddLabel { subject, name }).await
    }

    /// Takes a label off a pull request or an issue.
    pub async fn remove_label(self, subject: Subject, name: &str) -> Result<()> {
        self.call(ForgeCall::RemoveLabel { subject, name }).await
    }

    async fn call<T: DeserializeOwned>(self, call: ForgeCall<'_>) -> Result<T> {
        Ok(crate::json::from_value(&self.0.port().forge(call).await?)?)
    }
}

//! An author's calls to the forge.

use pacts::{
    author::ForgeCall,
    failure::{Failure, FailureKind, Result},
    forge::{Label, Marker, MarkerKey, NewIssue, Post, Subject, WriteResult},
    prompt::Evidence,
};
use serde_json::Value;

use crate::cast::running::RunningCast;

const MEDIUM: &str = "forge";
const GREY: &str = "ededed";

fn must_be_made(result: WriteResult) -> Result<()> {
    match result {
        WriteResult::Made | WriteResult::Needless => Ok(()),
        WriteResult::Lacking(lack) => Err(Failure::failed(lack.to_string())),
    }
}

impl RunningCast {
    pub(in crate::cast) async fn run_forge(&self, call: ForgeCall<'_>) -> Result<Value> {
        // Connects only if the call is not answered from the journal.
        let forge = || self.services.forge(None);
        let post = |text| Post::new(text, self.services.secrets());
        match call {
            ForgeCall::MyPulls => {
                let work = async { forge().await?.my_pulls(None).await };
                self.titled(MEDIUM, "list your pull requests".into(), (), work).await
            }
            ForgeCall::Pull(number) => {
                let work = async { forge().await?.pull(number).await };
                self.titled(MEDIUM, format!("read {number}"), (), work).await
            }
            ForgeCall::Log { pull, check } => {
                let work = async {
                    match forge().await?.log(&pull.head, check).await {
                        Err(failure) if failure.kind == FailureKind::Failed => Ok(None),
                        log => log,
                    }
                };
                let title = format!("read the log of {}", check.name);
                let log = self.titled(MEDIUM, title, (&pull.head, check), work).await?;
                let label = format!("Log of {}", check.name);
                Ok(serde_json::to_value(log.as_str().map(|log| Evidence::log(label, log)))?)
            }
            ForgeCall::Discussion(number) => {
                let work = async { forge().await?.discussion(number).await };
                self.titled(MEDIUM, format!("read the discussion of {number}"), (), work).await
            }
            ForgeCall::Comment { number, key, text } => {
                let work =
                    async { forge().await?.comment(number, &marker(key), &post(text)).await };
                self.titled(MEDIUM, format!("comment on {number}"), (key, text), work).await
            }
            ForgeCall::Ticket { link } => {
                let work = async {
                    let forge = forge().await?;
                    let name = forge.name();
                    let subject = Subject::at(link, &name)?;
                    forge.ticket(subject).await?.ok_or_else(|| {
                        Failure::setup(format!("there is no #{} on {name}", subject.number()))
                            .hint("check the number, and that your token may read it")
                    })
                };
                self.titled(MEDIUM, "read the issue or pull request".into(), link, work).await
            }
            ForgeCall::MyIssues => {
                let work = async { forge().await?.my_issues().await };
                self.titled(MEDIUM, "list your issues".into(), (), work).await
            }
            ForgeCall::OpenIssue { key, title, body } => {
                let issue = NewIssue { marker: marker(key), title: post(title), body: post(body) };
                let work = async { forge().await?.open_issue(&issue).await };
                self.titled(MEDIUM, format!("open an issue: {title}"), (key, body), work).await
            }
            ForgeCall::AddLabel { subject, name } => {
                let labels = [Label::new(name, GREY, "")];
                let work =
                    async { must_be_made(forge().await?.add_labels(subject, &labels).await?) };
                let title = format!("label #{} {name}", subject.number());
                self.titled(MEDIUM, title, subject, work).await
            }
            ForgeCall::RemoveLabel { subject, name } => {
                let work =
                    async { must_be_made(forge().await?.remove_label(subject, name).await?) };
                let title = format!("take {name} off #{}", subject.number());
                self.titled(MEDIUM, title, subject, work).await
            }
        }
    }
}

fn marker(key: &str) -> Marker {
    Marker::Key(MarkerKey::of([key]))
}

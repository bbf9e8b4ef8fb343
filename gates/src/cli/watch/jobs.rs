//! What `watch` does in the background while it goes on reading keys.

use std::{ffi::OsString, path::Path, sync::Arc};

use futures_util::future::LocalBoxFuture;
use pacts::{
    decide::Answer,
    engine::App,
    failure::{Failure, Result},
    inbox::{Action, RecordedPull},
    journal::{Asked, CastId},
    project::Project,
};
use serde::Deserialize;
use tokio::sync::oneshot;

use crate::background::{self, SilentView};

pub type Job<'a> = LocalBoxFuture<'a, Result<Done>>;

/// What a job has come to.
pub enum Done {
    Started(CastId),
    Stopped(CastId),
    Answered(CastId),
    /// What the proposal would do, or why that cannot be told.
    Previewed(Proposal, Result<String>),
    /// What `rituals take` has printed.
    Taken(String),
}

/// An action that waits for the user's confirmation, on the record as the user sees it.
#[derive(Clone, PartialEq)]
pub struct Proposal {
    pub pull: Box<RecordedPull>,
    pub action: Action,
}

pub fn cancel(app: &dyn App, id: CastId) -> Job<'_> {
    Box::pin(async move {
        background::cancel(app, &id).await?;
        Ok(Done::Stopped(id))
    })
}

pub fn answer(app: &dyn App, asked: Asked, answer: Answer) -> Job<'_> {
    Box::pin(async move {
        // A number can pass to another question once its cast has left the journal.
        if background::question(app, asked.id)? != asked {
            return Err(Failure::setup("that question is no longer open"));
        }
        background::answer(app, asked.id, &answer).await?;
        Ok(Done::Answered(asked.cast.root()))
    })
}

/// Does what `rituals cast WORDS --detach` would.
pub fn cast<'a>(app: &dyn App, folder: &Path, words: Vec<String>) -> Job<'a> {
    #[derive(Deserialize)]
    struct Started {
        cast: CastId,
    }

    let mut command = vec!["--json", "cast", "--detach"];
    if !words.iter().any(|word| word.starts_with("--unattended")) {
        command.push("--attended");
    }
    let printed = run_rituals(app, folder, &command, words);
    Box::pin(async move {
        let Started { cast } = serde_json::from_str(&printed.await?)
            .map_err(|_| Failure::setup("nothing was cast").hint("`rituals list` has the flags"))?;
        Ok(Done::Started(cast))
    })
}

pub fn take<'a>(app: &dyn App, pull: &RecordedPull) -> Job<'a> {
    let words = app.inbox_rules().arguments(pull, Action::Take, None);
    let printed = run_rituals(app, &pull.root, &["take"], words);
    Box::pin(async move { Ok(Done::Taken(printed.await?)) })
}

pub fn preview(app: &dyn App, proposal: Proposal) -> Job<'_> {
    Box::pin(async move {
        let text = preview_text(app, &proposal).await;
        Ok(Done::Previewed(proposal, text))
    })
}

async fn preview_text(app: &dyn App, Proposal { pull, action }: &Proposal) -> Result<String> {
    let project: Arc<Project> = app.load(&pull.root)?.project.into();
    let scm = app.services(&project, Arc::new(SilentView))?.scm().await?;
    app.inbox_rules().preview(pull, *action, &*scm).await
}

/// Runs this program in `folder`, and gives its output. That may take a build, so it gets a thread.
fn run_rituals(
    app: &dyn App,
    folder: &Path,
    command: &[&str],
    words: Vec<String>,
) -> impl Future<Output = Result<String>> + use<> {
    let mut args: Vec<OsString> = vec!["-C".into(), folder.into()];
    args.extend(command.iter().map(OsString::from));
    args.extend(words.into_iter().map(OsString::from));
    let background = app.background();
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(move || drop(sender.send(background.launch(&args))));
    async move { receiver.await.map_err(|_| Failure::failed("the command could not be run"))? }
}

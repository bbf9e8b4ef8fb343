//! What waits for the user in all projects, and what the user can do about it.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde_json::Value;

use crate::{
    event::Row,
    failure::{Failure, Result},
    forge::{ForgeKind, PullNumber},
    heal::{InboxKind, PullRecord, RecordKey},
    journal::Asked,
    scm::{Branch, Scm},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inbox {
    /// Those that wait for the user come first.
    pub pulls: Vec<RecordedPull>,
    pub questions: Vec<CastQuestion>,
    /// Why a record, or the journal, could not be read.
    pub unreadable: Vec<Failure>,
}

/// A pull request or a base, with the checkout in which a command can deal with it.
#[derive(Clone, Debug, PartialEq)]
pub struct RecordedPull {
    pub key: RecordKey,
    pub record: PullRecord,
    pub root: PathBuf,
    pub root_is_gone: bool,
    pub branch: Branch,
    /// The `--forge` that its latest cast was given.
    pub forge_flag: Option<ForgeKind>,
}

impl RecordedPull {
    pub fn has_waiting_threads(&self) -> bool {
        self.record.inbox.as_ref().is_some_and(|entry| entry.kind == InboxKind::Threads)
    }
}

/// A question that a running cast waits on.
#[derive(Clone, Debug, PartialEq)]
pub struct CastQuestion {
    pub asked: Asked,
    /// The label of the child cast that asks.
    pub asker: Option<String>,
    /// The ritual that the user cast.
    pub ritual: String,
    pub root: PathBuf,
}

/// What the user can do with a pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Accept,
    Reject,
    Undo,
    Take,
    /// Heals it again, with the user's words for the agent.
    Hint,
    /// Goes through its review threads, in a cast that asks.
    AnswerThreads,
}

/// The inbox of one project, in words.
#[derive(Clone, Debug, PartialEq)]
pub struct Section {
    pub heading: String,
    pub cards: Vec<Card>,
}

/// One item of the inbox, in words. Anybody may have written parts of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Card {
    pub row: Row,
    pub commands: Vec<Suggestion>,
}

/// A command to type. A view must not break it across lines.
#[derive(Clone, Debug, PartialEq)]
pub struct Suggestion {
    pub purpose: &'static str,
    pub command: String,
}

/// The rules and the wording of the inbox.
#[async_trait(?Send)]
pub trait InboxRules {
    /// Sorts the records into an inbox, which has no questions yet.
    fn gather(
        &self,
        records: Vec<Result<(RecordKey, PullRecord)>>,
        is_folder: &dyn Fn(&Path) -> bool,
    ) -> Inbox;

    /// The `--forge` with which the checkout at `root` has healed this number, unless it has
    /// healed that number on two forges.
    fn forge_flag(
        &self,
        inbox: &Inbox,
        root: &Path,
        number: Option<PullNumber>,
    ) -> Option<ForgeKind>;

    /// What waits, by project. If nothing does, one section says so.
    fn sections(&self, inbox: &Inbox) -> Vec<Section>;
    fn to_json(&self, inbox: &Inbox) -> Value;
    fn pull_card(&self, pull: &RecordedPull) -> Card;
    fn question_card(&self, question: &CastQuestion) -> Card;
    fn unreadable_card(&self, failure: &Failure) -> Card;
    fn question_json(&self, question: &CastQuestion) -> Value;

    /// Fails with the reason if the action does not apply to the pull request.
    fn check(&self, pull: &RecordedPull, action: Action) -> Result<()>;
    /// The arguments of the `rituals cast`, or of the `rituals take`, that does the action.
    fn arguments(&self, pull: &RecordedPull, action: Action, hint: Option<&str>) -> Vec<String>;
    /// What the action would do, with the diffs of the commits that it concerns.
    async fn preview(&self, pull: &RecordedPull, action: Action, scm: &dyn Scm) -> Result<String>;
}

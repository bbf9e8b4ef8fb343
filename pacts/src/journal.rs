//! The port to the journal: what every cast did, and where an unfinished one goes on.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Read},
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    agent::ConversationId,
    budget::Spend,
    child::Order,
    clock::Timestamp,
    decide::{Answer, Question},
    event::Mark,
    failure::{Failure, Result},
    id::text_id,
    step::{Finish, Payload},
    text::digest,
};

text_id! {
    /// Eight hex digits; a child's adds more to its parent's.
    CastId
}

impl CastId {
    #[must_use]
    pub fn child(&self, name: &str) -> Self {
        Self(format!("{self}.{name}"))
    }

    /// The child that a call starts. It derives from the call, so that a resumed parent finds it.
    #[must_use]
    pub fn started_by(&self, visit: u32, key: &CallKey) -> Self {
        self.child(&digest([&visit.to_string(), key.as_str()])[..10])
    }

    /// Whether this is `other`, or one of its descendants.
    pub fn is_within(&self, other: &Self) -> bool {
        let rest = self.0.strip_prefix(other.as_str());
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// The cast that the user started.
    #[must_use]
    pub fn root(&self) -> Self {
        Self::new(self.0.split('.').next().unwrap_or_default())
    }
}

text_id! {
    /// A call's medium, its arguments before rendering, and its place among identical calls.
    CallKey
}

impl CallKey {
    /// `inner` is for a call that is made inside a medium of the author's own.
    pub fn of(content: &str, place: u32, inner: bool) -> Self {
        Self(format!("{content}-{place}{}", if inner { "-inner" } else { "" }))
    }

    pub fn is_inner(&self) -> bool {
        self.0.ends_with("-inner")
    }
}

/// Tells apart the calls that run in one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RiteId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct QuestionId(pub i64);

#[derive(Clone, Debug, PartialEq)]
pub struct Asked {
    pub id: QuestionId,
    pub cast: CastId,
    pub question: Question,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AnsweredQuestion {
    pub id: QuestionId,
    pub question: Question,
    /// The user's, or the default that an unattended cast took.
    pub answer: Answer,
}

/// All that is needed to enter a step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Counts the cast's steps from 1.
    pub visit: u32,
    pub at: Timestamp,
    pub payload: Payload,
    pub carried: Carried,
}

/// What the engine carries from step to step, beside the payload.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Carried {
    /// Visits so far to each step that limits them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub visits: BTreeMap<String, u32>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub conversations: BTreeMap<String, ConversationId>,
    /// By conversation, what its last call wrote that git did not store.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub left_out: BTreeMap<String, Vec<String>>,
    /// The cast has refs that keep its work from git's garbage collection.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_work_in_flight: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub locks: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart: Option<Restart>,
}

/// The latest time that a cast started again from its flags, because its ritual had changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Restart {
    /// The visit at which it did.
    pub visit: u32,
    /// The children from before the restart that the cast has not asked for again, oldest first.
    pub children: Vec<CastId>,
    /// The questions that the user had answered, in the cast and in its descendants.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub questions: BTreeSet<QuestionId>,
}

/// One call, recorded when it begins and again when it ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallRecord {
    pub visit: u32,
    pub key: CallKey,
    pub medium: String,
    pub title: String,
    /// What was sent: the command, the rendered prompt, the arguments.
    pub input: String,
    pub began: Timestamp,
    pub ended: Timestamp,
    pub mark: Mark,
    pub detail: String,
    /// This call's own. A child cast's stands in the child's records.
    pub spend: Spend,
    /// What a resume reuses. Absent when the call was interrupted, or has been discarded.
    pub result: Option<Result<Value>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CastRecord {
    pub order: Order,
    pub began: Timestamp,
    /// How the latest run ended. Absent while it runs, and after it was killed.
    pub ended: Option<(Timestamp, Result<Finish>)>,
    /// Children included.
    pub spend: Spend,
}

impl CastRecord {
    pub fn finish(&self) -> Option<&Finish> {
        self.ended.as_ref().and_then(|(_, result)| result.as_ref().ok())
    }

    /// How the latest run failed, if it did.
    pub fn failure(&self) -> Option<&Failure> {
        self.ended.as_ref().and_then(|(_, result)| result.as_ref().err())
    }
}

/// Which of the casts that the user started to list.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CastFilter {
    pub id_prefix: Option<String>,
    pub root: Option<PathBuf>,
    pub unfinished: bool,
    /// Only those whose latest run has recorded no end.
    pub open: bool,
    pub limit: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// Survives the process.
    Written,
    /// Survives the machine.
    Synced,
}

/// Writes are buffered until [`Journal::commit`], which keeps them all or none.
///
/// No method blocks on another program's write lock. The async ones wait for it. A read commits
/// first if the lock is free, and otherwise sees only what has been committed.
#[async_trait]
pub trait Journal: Send + Sync {
    fn new_id(&self) -> CastId;

    /// Records that a run begins: of a new cast, or of a known one with this order in its place.
    fn begin(&self, order: &Order, at: Timestamp);
    fn checkpoint(&self, cast: &CastId, checkpoint: Checkpoint);
    /// Takes the place of the open record with the same key, if there is one.
    fn call(&self, cast: &CastId, call: CallRecord);
    /// Withdraws the result of a call, so that no later resume reuses it.
    fn discard(&self, cast: &CastId, visit: u32, key: &CallKey);
    fn end(&self, cast: &CastId, at: Timestamp, result: &Result<Finish>);
    async fn commit(&self, durability: Durability) -> Result<()>;
    /// For a process that is about to end. If the journal is locked, the buffered writes are saved
    /// beside it, and the next commit of any process applies them before its own.
    fn commit_or_defer(&self) -> Result<()>;

    fn cast(&self, id: &CastId) -> Result<Option<CastRecord>>;
    /// Newest first.
    fn casts(&self, filter: &CastFilter) -> Result<Vec<CastRecord>>;
    /// Oldest first.
    fn children(&self, id: &CastId) -> Result<Vec<CastRecord>>;
    /// The last `limit`, oldest first.
    fn checkpoints(&self, id: &CastId, limit: u32) -> Result<Vec<Checkpoint>>;
    /// Those of `from_visit` and later, in the order in which they ended.
    fn calls(&self, id: &CastId, from_visit: u32) -> Result<Vec<CallRecord>>;
    /// What all casts have spent on this machine since then.
    fn spend_since(&self, since: Timestamp) -> Result<Spend>;
    /// A number that changes when another process has written. It is cheap to ask for.
    fn revision(&self) -> Result<i64>;

    /// Adds a question, or finds the one that an earlier run asked under this key.
    async fn ask(&self, cast: &CastId, key: &str, question: &Question) -> Result<QuestionId>;
    /// False if it has been answered already: the first answer stands.
    async fn answer(&self, id: QuestionId, answer: &Answer) -> Result<bool>;
    fn answer_to(&self, id: QuestionId) -> Result<Option<Answer>>;
    /// The questions whose calls have not ended, oldest first. Their casts may have been killed.
    fn unanswered(&self) -> Result<Vec<Asked>>;
    /// The questions of this cast that have an answer, oldest first.
    fn answered(&self, cast: &CastId) -> Result<Vec<AnsweredQuestion>>;

    /// The folder for a cast's long output. It may not exist yet, and it shares its parent with
    /// those of the cast's own parents and children only.
    fn spill_folder(&self, id: &CastId) -> PathBuf;
    /// Writes a file in such a folder.
    fn spill(&self, file: &Path, text: &str) -> io::Result<()>;
    fn spilled(&self, file: &Path) -> io::Result<Box<dyn Read + Send>>;

    /// Drops the oldest casts beyond the journal's limits, unless the journal is locked. An
    /// unfinished cast stays if it holds an agent's reply.
    fn prune(&self, now: Timestamp, is_in_use: &dyn Fn(&CastId) -> bool) -> Result<()>;
    /// Drops a cast that the user started, with its children, unless the journal is locked.
    fn forget(&self, id: &CastId) -> Result<()>;
}

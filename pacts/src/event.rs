//! What a running cast tells whoever watches it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    agent::AgentEvent,
    child::Order,
    journal::{CastId, QuestionId, RiteId},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Event<'a> {
    StepBegan {
        step: &'a str,
    },
    StepEnded {
        step: &'a str,
        mark: Mark,
    },
    CallBegan {
        rite: RiteId,
        medium: &'a str,
        title: &'a str,
    },
    /// The call that has just begun runs this cast.
    ChildBegan {
        rite: RiteId,
        title: &'a str,
        child: &'a CastId,
    },
    /// Printable text from a command.
    Output {
        rite: RiteId,
        text: &'a str,
    },
    /// The few lines of its output that explain why a command, which is about to end, has failed.
    Cause {
        rite: RiteId,
        text: &'a str,
    },
    Agent {
        rite: RiteId,
        event: &'a AgentEvent,
    },
    CallEnded {
        rite: RiteId,
        mark: Mark,
        detail: &'a str,
        took: Duration,
    },
    /// A call was answered from the journal.
    CallReused {
        medium: &'a str,
        title: &'a str,
    },
    /// The cast begins to wait for an answer.
    Asked {
        id: QuestionId,
        text: &'a str,
    },
    Said(&'a str),
    Report(&'a Table),
}

/// How a rite stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    /// Begun and not ended: it is running, or its cast was killed.
    Open,
    Passed,
    Failed,
    Cancelled,
}

/// A report. Each row's cells are aligned with the others', and its notes stand under it.
#[derive(Clone, Debug, Default, PartialEq)]
#[warn(missing_docs)]
pub struct Table {
    /// The line above the rows.
    pub heading: String,
    /// The rows, in order.
    pub rows: Vec<Row>,
    /// The lines under the rows.
    pub footing: Vec<String>,
}

/// One row of a [`Table`].
#[derive(Clone, Debug, PartialEq)]
#[warn(missing_docs)]
pub struct Row {
    /// Picks its sign and its colour.
    pub tone: Tone,
    /// Its columns.
    pub cells: Vec<String>,
    /// The lines under it.
    pub notes: Vec<String>,
}

/// How a [`Row`] looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[warn(missing_docs)]
pub enum Tone {
    /// All is well.
    Good,
    /// Something is still to happen.
    Busy,
    /// It needs no attention.
    Quiet,
    /// It needs a person.
    Bad,
}

pub trait View: Send + Sync {
    fn show(&self, cast: &Order, event: Event<'_>);

    /// Something that concerns no one cast, such as a pause for a rate limit.
    fn notice(&self, text: &str);

    /// A cast has left work in this machine's repository. Only a worker's view needs to know.
    fn work_kept(&self) {}
}

//! A thread on its way to an answer. The doc comments of an agent's output are part of its prompt.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::forge::Thread;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cards {
    /// Exactly one for each thread.
    pub cards: Vec<Card>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Card {
    /// The thread's number.
    pub thread: usize,
    pub priority: Priority,
    pub action: Action,
    /// One sentence: what is being asked for.
    pub request: String,
    /// One sentence: what happens if nothing is done.
    pub if_ignored: String,
    /// One sentence: what you would do, and how large it is.
    pub plan: String,
    /// One sentence: what in the code bears this out, or that you could not check.
    pub evidence: String,
    /// A command that the author could run in the repository's root to settle the matter, if there is one.
    pub command: Option<String>,
    /// True if the thread has a `suggestion` block, and your fix is anything but that block as it stands.
    #[serde(default)]
    pub differs_from_suggestion: bool,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    P1,
    P2,
    P3,
    P4,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Fix,
    Reply,
    File,
    Nothing,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What is to be done about a thread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Take(Action),
    /// In the user's own words.
    Instruction(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Responses {
    /// Exactly one for each thread.
    pub responses: Vec<Response>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Response {
    /// The thread's number.
    pub thread: usize,
    /// Markdown, addressed to whoever wrote last in the thread.
    pub reply: String,
    /// The files that you changed for this thread, from the root of the repository.
    #[serde(default)]
    pub files: Vec<String>,
    /// If you changed files for it: a commit subject of at most 50 characters that says what changed.
    #[serde(default)]
    pub subject: Option<String>,
    /// Only if an issue is to be filed.
    pub issue: Option<FollowUp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FollowUp {
    pub title: String,
    /// Markdown that makes sense to somebody who has not read the thread.
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reworded {
    /// Markdown.
    pub reply: String,
}

/// A thread, and what has been decided and written for it. It is stored in git until it is posted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThreadItem {
    /// As it was read.
    pub thread: Thread,
    pub card: Card,
    pub decision: Decision,
    pub response: Option<Response>,
    /// Code has applied the thread's suggestion, so the agent is not asked about it.
    #[serde(default)]
    pub is_applied: bool,
}

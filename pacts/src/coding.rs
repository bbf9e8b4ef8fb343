//! The `coding` medium: one call to an agent.
#![warn(missing_docs)]

use std::{fmt, path::PathBuf, time::Duration};

use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    agent::{AgentJob, AgentOptions, Effort},
    budget::Spend,
    cast::{Cast, TypeCheck, type_check},
    failure::Result,
    guard::Finding,
    pool::Checkout,
    prompt::{Evidence, EvidenceKind, Prompt},
    scm::TreeId,
};

/// The arguments of one `coding` call, before the prompt is rendered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct CodingCall {
    pub prompt: Prompt,
    /// Shown in place of the prompt.
    pub title: Option<String>,
    pub job: Option<AgentJob>,
    pub options: AgentOptions,
    pub conversation: Option<String>,
    pub cwd: Option<PathBuf>,
    pub timeout: Option<Duration>,
    pub pooled: Option<Checkout>,
    pub guarded: bool,
    /// `prepare` does not run first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unprepared: bool,
    /// See [`Coding::keep_unfinished_edits`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfinished_edits: Option<String>,
    /// The files of the open merge that git is to show as unmerged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmerged: Vec<String>,
}

/// The type of the value that a call must give.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct OutputType {
    pub name: String,
    pub check: TypeCheck,
}

/// What an agent said. What it says is no proof of what it did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// Its last words.
    pub text: String,
    /// Its structured answer, if one was asked for.
    pub output: Option<Value>,
    /// How many turns it took, if the agent says.
    pub turns: Option<u32>,
    /// What the call cost.
    pub spend: Spend,
    /// After a pooled call: the files as the agent left them.
    pub tree: Option<TreeId>,
    /// After a pooled call: some of what the agent wrote that `tree` lacks, such as ignored files.
    /// The conversation's next prompt names them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// After a guarded call: why its changes were undone.
    pub refused: Option<Refusal>,
    /// After a guarded call in the user's checkout: what a person should look at in the changes,
    /// which stay in place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<Finding>,
    /// After a guarded call: the files differ from before it. Those that git ignores do not count.
    #[serde(default)]
    pub edited: bool,
    /// Where the agent can go on from, if it keeps conversations.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saved_conversation: Option<crate::agent::SavedConversation>,
}

/// The guard's reasons for undoing an agent's changes. As evidence, it tells the agent of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    /// What the guard objected to.
    pub findings: Vec<Finding>,
    /// The command that shows what was undone.
    pub kept: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = Finding::list(&self.findings);
        write!(f, "the guard undid the agent's changes:{listed}\nsee them with: {}", self.kept)
    }
}

impl From<&Refusal> for Evidence {
    fn from(refusal: &Refusal) -> Self {
        let reasons: Vec<_> = refusal.findings.iter().map(Finding::to_string).collect();
        Self { label: String::new(), text: reasons.join("\n"), kind: EvidenceKind::Refusal }
    }
}

/// A `coding` call that runs when awaited.
#[must_use = "a call does nothing until it is awaited"]
pub struct Coding<'a> {
    pub(crate) cast: &'a Cast,
    pub(crate) call: CodingCall,
}

impl Coding<'_> {
    /// Adds text that somebody else could have written.
    pub fn evidence(mut self, evidence: impl Into<Evidence>) -> Self {
        self.call.prompt.evidence.push(evidence.into());
        self
    }

    /// What to show in place of the prompt.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.call.title = Some(title.into());
        self
    }

    /// Calls with one key, within one cast, are one conversation.
    pub fn conversation(mut self, key: impl Into<String>) -> Self {
        self.call.conversation = Some(key.into());
        self
    }

    /// Adds to the agent's system prompt.
    pub fn system(mut self, text: impl Into<String>) -> Self {
        self.call.options.system = Some(text.into());
        self
    }

    /// Takes the agent and the model that the user has set for this kind of work.
    pub fn job(mut self, job: AgentJob) -> Self {
        self.call.job = Some(job);
        let model = self.cast.project().agent.models.for_job(job);
        self.model(model)
    }

    /// The model, by a name that the agent knows.
    pub fn model(mut self, model: impl Into<String>) -> Self {
        self.call.options.model = Some(model.into());
        self
    }

    /// How hard the model is to think.
    pub fn effort(mut self, effort: Effort) -> Self {
        self.call.options.effort = Some(effort);
        self
    }

    /// Stops the agent after this many turns. Its edits stand.
    pub fn max_turns(mut self, turns: u32) -> Self {
        self.call.options.max_turns = Some(turns);
        self
    }

    /// The agent may change nothing.
    pub fn read_only(mut self) -> Self {
        self.call.options.read_only = true;
        self
    }

    /// Undoes the agent's changes if they cannot be right, and says why in [`Reply::refused`].
    ///
    /// Changes that a person should look at stay in the user's checkout, and are listed in
    /// [`Reply::held`]. In a pooled worktree they are undone too, since they could be pushed unseen.
    pub fn guarded(mut self) -> Self {
        self.call.guarded = true;
        self
    }

    /// Asks the operator before each use of `tool`, showing its arguments. Unattended, it is denied.
    pub fn approve(mut self, tool: impl Into<String>) -> Self {
        self.call.options.approve.push(tool.into());
        self
    }

    /// The folder to work in, relative to the project's root.
    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Self {
        self.call.cwd = Some(folder.into());
        self
    }

    /// Fails the call if it takes longer than this.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.call.timeout = Some(limit);
        self
    }

    /// Works in a pooled worktree that holds `checkout`.
    pub fn on(mut self, checkout: &Checkout) -> Self {
        self.call.pooled = Some(checkout.clone());
        self
    }

    /// Works in the pool without `prepare`, for files on which that cannot pass yet.
    pub fn unprepared(mut self) -> Self {
        self.call.unprepared = true;
        self
    }

    #[doc(hidden)]
    pub fn unmerged(mut self, paths: Vec<String>) -> Self {
        self.call.unmerged = paths;
        self
    }

    /// If this pooled call fails or is cut off, its edits are kept under `refs/rituals/{name}/`.
    /// The next call with that name, on the same files, starts from them.
    #[doc(hidden)]
    pub fn keep_unfinished_edits(mut self, name: impl Into<String>) -> Self {
        self.call.unfinished_edits = Some(name.into());
        self
    }

    /// Makes the call and takes a `T` from it. An answer that does not fit is sent back once.
    pub async fn output<T: JsonSchema + DeserializeOwned>(self) -> Result<Typed<T>> {
        let Self { cast, mut call } = self;
        call.options.schema = Some(schemars::schema_for!(T).to_value());
        let output_type = OutputType { name: T::schema_name().into(), check: type_check::<T> };
        let reply = cast.port().coding_for_output(call, output_type).await?;
        let value = T::deserialize(reply.output.as_ref().unwrap_or(&Value::Null))?;
        Ok(Typed { value, reply })
    }
}

impl<'a> IntoFuture for Coding<'a> {
    type Output = Result<Reply>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.cast.port().coding(self.call)
    }
}

/// A validated answer, and the reply that it came in.
#[derive(Debug)]
pub struct Typed<T> {
    /// The answer.
    pub value: T,
    /// The rest of what the agent gave.
    pub reply: Reply,
}

//! What a step sees of the cast that runs it.
#![warn(missing_docs)]

use std::{pin::pin, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::future::{BoxFuture, Either, select, select_all};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    agent::AgentKind,
    author::{ForgeCall, GitCall},
    budget::Spend,
    child::{Child, ChildCall, Order},
    clock::{Timestamp, span},
    coding::{Coding, CodingCall, OutputType, Reply},
    decide::{Answer, Decide, Question},
    event::Table,
    failure::{Failure, Result},
    journal::CastId,
    log::Excerpt,
    pool::Checkout,
    project::Project,
    prompt::Prompt,
    queue::Route,
    rounds::Round,
    services::Services,
    shell::{Output, Shell, ShellCall, ShellRun},
    step::Finish,
};

/// Says whether a JSON value can be read as some type, which the engine does not know.
#[doc(hidden)]
pub type TypeCheck = fn(&Value) -> serde_json::Result<()>;

/// The [`TypeCheck`] for `T`.
#[doc(hidden)]
pub fn type_check<T: DeserializeOwned>(value: &Value) -> serde_json::Result<()> {
    T::deserialize(value).map(drop)
}

/// A call to a medium of the author's own.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct MediumCall {
    pub medium: String,
    pub title: String,
    pub args: Value,
    pub result_type: TypeCheck,
}

/// The engine's side of a [`Cast`].
#[async_trait]
#[doc(hidden)]
pub trait CastPort: Send + Sync {
    fn order(&self) -> &Order;
    fn services(&self) -> &dyn Services;
    fn spend(&self) -> Spend;
    fn children_waiting(&self) -> usize;
    fn now(&self) -> Timestamp;
    fn last_agent(&self) -> Option<AgentKind>;
    fn has_timed_out(&self) -> bool;
    fn say(&self, text: String);
    fn report(&self, table: Table);
    fn work_kept(&self);
    fn hold(&self, lock: &str) -> Result<bool>;
    fn hold_checkout(&self) -> Result<()>;
    fn delay_stop(&self) -> crate::lock::Held;
    async fn excerpt(&self, log: &str) -> Result<Excerpt>;
    fn read_back(&self, output: &Output) -> Output;
    async fn sleep(&self, span: Duration) -> Result<()>;
    async fn shell(&self, call: ShellCall) -> Result<ShellRun>;
    async fn coding(&self, call: CodingCall) -> Result<Reply>;
    async fn decide(&self, question: Question) -> Result<Answer>;
    async fn coding_for_output(&self, call: CodingCall, output_type: OutputType) -> Result<Reply>;
    async fn child(&self, call: ChildCall, result_type: Option<TypeCheck>) -> Result<Finish>;
    async fn forge(&self, call: ForgeCall<'_>) -> Result<Value>;
    async fn git(&self, call: GitCall<'_>) -> Result<Value>;
    async fn guard(&self, checkout: &Checkout) -> Result<Value>;
    async fn medium(&self, call: MediumCall, work: BoxFuture<'_, Result<Value>>) -> Result<Value>;
}

/// A step's handle on its cast. Each call made through it is shown, journaled, and not repeated
/// when the cast resumes.
pub struct Cast(Arc<dyn CastPort>);

impl Cast {
    #[doc(hidden)]
    pub fn new(port: Arc<dyn CastPort>) -> Self {
        Self(port)
    }

    pub(crate) fn port(&self) -> &dyn CastPort {
        &*self.0
    }

    /// Runs a command with `bash`, confined, in the project's root.
    pub fn shell(&self, command: impl Into<String>) -> Shell<'_> {
        Shell { cast: self, call: ShellCall { command: command.into(), ..ShellCall::default() } }
    }

    /// Hands a task to the coding agent. Foreign text belongs in [`Coding::evidence`].
    pub fn coding(&self, prompt: impl Into<Prompt>) -> Coding<'_> {
        Coding { cast: self, call: CodingCall { prompt: prompt.into(), ..CodingCall::default() } }
    }

    /// Asks the operator: yes or no, unless told otherwise.
    pub fn decide(&self, question: impl Into<String>) -> Decide<'_, bool> {
        Decide::new(self, question.into())
    }

    /// Casts another ritual, on a share of this cast's budget.
    pub fn child(&self, ritual: impl Into<String>) -> Child<'_> {
        Child { cast: self, call: ChildCall { ritual: ritual.into(), ..ChildCall::default() } }
    }

    /// Makes `work` a medium of your own. A resume reuses its result if `args` are the same.
    pub async fn medium<T: Serialize + DeserializeOwned>(
        &self,
        medium: &str,
        title: impl Into<String>,
        args: impl Serialize,
        work: impl Future<Output = Result<T>> + Send,
    ) -> Result<T> {
        let args = serde_json::to_value(args)?;
        let call = MediumCall {
            medium: medium.to_owned(),
            title: title.into(),
            args,
            result_type: type_check::<T>,
        };
        let work = Box::pin(async { Ok(serde_json::to_value(work.await?)?) });
        Ok(crate::json::from_value(&self.0.medium(call, work).await?)?)
    }

    /// A signal or a time limit waits until the result is dropped. It is for short work that must
    /// not be left half done.
    #[doc(hidden)]
    pub fn delay_stop(&self) -> crate::lock::Held {
        self.0.delay_stop()
    }

    /// Cuts a log down to its cause, and keeps the whole of it where agents can read it. Secrets
    /// are hidden in both.
    pub async fn excerpt(&self, log: &str) -> Result<Excerpt> {
        self.0.excerpt(log).await
    }

    /// `output` with its middle read back from its file: all of it, or if it is longer than
    /// [`Output::READ_BACK`], that much and its end. If the file is gone, `output` is unchanged.
    pub fn read_back(&self, output: &Output) -> Output {
        self.0.read_back(output)
    }

    /// Waits. A resume does not wait again.
    pub async fn sleep(&self, span: Duration) -> Result<()> {
        self.0.sleep(span).await
    }

    /// Cancels `work` and fails if it takes longer than `limit`.
    pub async fn timeout<T>(
        &self,
        limit: Duration,
        work: impl IntoFuture<Output = Result<T>>,
    ) -> Result<T> {
        match select(pin!(work.into_future()), self.0.sleep(limit)).await {
            Either::Left((result, _)) => result,
            Either::Right((slept, _)) => {
                slept.and(Err(Failure::failed(format!("timed out after {}", span(limit)))))
            }
        }
    }

    /// Runs all at once, and gives every result in order. The first failure cancels the rest.
    pub async fn join<T>(
        &self,
        work: impl IntoIterator<Item: IntoFuture<Output = Result<T>>>,
    ) -> Result<Vec<T>> {
        futures_util::future::try_join_all(work.into_iter().map(IntoFuture::into_future)).await
    }

    /// Runs all at once. The first success wins and cancels the rest; it fails when all have.
    /// If one of them was only paused, so is the race.
    pub async fn race<T>(
        &self,
        work: impl IntoIterator<Item: IntoFuture<Output = Result<T>>>,
    ) -> Result<T> {
        let mut runners: Vec<_> =
            work.into_iter().map(|work| Box::pin(work.into_future())).collect();
        let mut failures = Vec::new();
        while !runners.is_empty() {
            let (result, place, _) = select_all(runners.iter_mut()).await;
            match result {
                Ok(won) => return Ok(won),
                Err(failure) => failures.push(failure),
            }
            drop(runners.remove(place));
        }
        let last = failures.into_iter().max_by_key(Failure::is_interruption);
        Err(last.unwrap_or_else(|| Failure::failed("a race needs at least one call")))
    }

    /// Takes a named lock until the cast ends. False if another of the user's casts holds it.
    pub fn hold(&self, lock: &str) -> Result<bool> {
        self.0.hold(lock)
    }

    /// Prints a line under the current step.
    pub fn say(&self, text: impl Into<String>) {
        self.0.say(text.into());
    }

    /// Prints a table for the operator. A child's is not shown: its parent reports.
    pub fn report(&self, table: Table) {
        self.0.report(table);
    }

    /// Declares that this cast leaves work in this machine's repository. On Temporal, the next
    /// child with the same subject is then offered to this worker first.
    #[doc(hidden)]
    pub fn work_kept(&self) {
        self.0.work_kept();
    }

    /// Whether somebody is there to answer questions.
    pub fn attended(&self) -> bool {
        self.0.order().attended
    }

    /// How many of its children have been waiting for an answer for a while, or have a command that
    /// hangs.
    #[doc(hidden)]
    pub fn children_waiting(&self) -> usize {
        self.0.children_waiting()
    }

    /// Whether another cast started this one.
    pub fn is_child(&self) -> bool {
        self.0.order().is_child()
    }

    #[doc(hidden)]
    pub fn route(&self) -> &Route {
        &self.0.order().route
    }

    #[doc(hidden)]
    pub fn id(&self) -> &CastId {
        &self.0.order().id
    }

    /// Its flags, as they would be typed.
    #[doc(hidden)]
    pub fn flags(&self) -> &[String] {
        &self.0.order().flags
    }

    #[doc(hidden)]
    pub fn round(&self) -> Option<&Round> {
        self.0.order().round.as_ref()
    }

    /// The time is not journaled.
    #[doc(hidden)]
    pub fn now(&self) -> Timestamp {
        self.0.now()
    }

    /// The agent that this run of the cast has called last.
    #[doc(hidden)]
    pub fn last_agent(&self) -> Option<AgentKind> {
        self.0.last_agent()
    }

    /// A command of this run of the cast has reached its time limit in the pool.
    #[doc(hidden)]
    pub fn has_timed_out(&self) -> bool {
        self.0.has_timed_out()
    }

    /// What this cast and its children have spent so far.
    pub fn spend(&self) -> Spend {
        self.0.spend()
    }

    /// The project's root and commands, as they were when the cast began.
    pub fn project(&self) -> &Project {
        &self.0.order().project
    }

    #[doc(hidden)]
    pub fn services(&self) -> &dyn Services {
        self.0.services()
    }
}

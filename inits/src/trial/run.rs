//! What a trial saw.

use pacts::{
    agent::AgentOptions,
    event::Table,
    failure::{Failure, Result},
    step::{Finish, Hop, Step},
};
use serde::de::DeserializeOwned;

/// What the ritual did, in order, and how it ended.
#[derive(Debug)]
pub struct Run {
    /// The steps that were entered, by name.
    pub steps: Vec<String>,
    /// The shell commands.
    pub commands: Vec<String>,
    /// The agent calls.
    pub agent_calls: Vec<AgentCall>,
    /// The questions that the operator was asked.
    pub questions: Vec<String>,
    /// The child casts, each as its ritual and its flags.
    pub children: Vec<String>,
    /// The calls to the forge, each as its method and its arguments.
    pub forge_calls: Vec<String>,
    /// The calls to git, likewise.
    pub git_calls: Vec<String>,
    /// The lines that were said to the operator.
    pub said: Vec<String>,
    /// The tables that were reported.
    pub reports: Vec<Table>,
    pub(super) exit: Result<Hop>,
}

/// One call, as the agent got it.
#[derive(Clone, Debug)]
pub struct AgentCall {
    /// The prompt, with its evidence fenced.
    pub prompt: String,
    /// The model, effort, `read_only` and so on.
    pub options: AgentOptions,
    /// The place in [`Run::agent_calls`] of the call whose conversation this one went on with.
    pub continues: Option<usize>,
    /// The tools that it tried to use and was refused.
    pub denied: Vec<String>,
    /// The operator's answers to its questions.
    pub answers: Vec<String>,
}

impl Default for Run {
    fn default() -> Self {
        Self {
            steps: Vec::new(),
            commands: Vec::new(),
            agent_calls: Vec::new(),
            questions: Vec::new(),
            children: Vec::new(),
            forge_calls: Vec::new(),
            git_calls: Vec::new(),
            said: Vec::new(),
            reports: Vec::new(),
            exit: Err(Failure::failed("it has not ended")),
        }
    }
}

impl Run {
    /// The result of a run that ended with `done`. Panics on any other end.
    #[track_caller]
    pub fn done<T: DeserializeOwned>(&self) -> T {
        match &self.exit {
            Ok(Hop::End(Finish { value, gave_up: false })) => read(value),
            _ => self.panic_expecting("a result"),
        }
    }

    /// The result of a run that ended with `gave_up`. Panics on any other end.
    #[track_caller]
    pub fn gave_up<T: DeserializeOwned>(&self) -> T {
        match &self.exit {
            Ok(Hop::End(Finish { value, gave_up: true })) => read(value),
            _ => self.panic_expecting("it to give up"),
        }
    }

    /// The payload that a walked step went on to. Panics if it took another exit.
    #[track_caller]
    pub fn next<S: Step>(&self) -> S {
        match &self.exit {
            Ok(Hop::To(payload)) if payload.step == S::name() => read(&payload.value),
            _ => self.panic_expecting(&format!("it to go to {}", S::name())),
        }
    }

    /// Why the run failed. Panics if it did not.
    #[track_caller]
    pub fn failure(&self) -> &Failure {
        self.exit.as_ref().err().unwrap_or_else(|| self.panic_expecting("a failure"))
    }

    #[track_caller]
    fn panic_expecting(&self, expected: &str) -> ! {
        panic!("expected {expected}, but it {}", mills::cast::describe_exit(&self.exit))
    }
}

#[track_caller]
fn read<T: DeserializeOwned>(value: &serde_json::Value) -> T {
    match T::deserialize(value) {
        Ok(read) => read,
        Err(error) => panic!("{value} is not a `{}`: {error}", std::any::type_name::<T>()),
    }
}

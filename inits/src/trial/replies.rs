//! What each party can be scripted to do.

use std::any::Any;

use pacts::{
    budget::Usd,
    failure::{Failure, Result},
    process::Exit,
    scm::{Content, FileChange},
    step::Finish,
};
use serde::Serialize;
use serde_json::Value;

use super::script::{CallPattern, Script};

/// A reply that is being scripted, for the party `P`. It serves one call.
#[must_use = "say what the reply is"]
pub struct Scripting<'a, P> {
    pub(super) script: &'a Script,
    pub(super) calls: CallPattern,
    pub(super) party: P,
}

impl<P> Scripting<'_, P> {
    /// Serves every call that fits, and at least one.
    pub fn always(mut self) -> Self {
        self.calls.always = true;
        self
    }

    /// The call itself fails, as when a program is missing or a server is down.
    pub fn errs(self, failure: Failure) {
        self.add_reply::<()>(Err(failure));
    }

    fn add_reply<T: Any + Send + Sync>(self, reply: Result<T>) {
        self.script.add(self.calls, reply);
    }
}

/// Commands.
#[derive(Clone, Default)]
pub struct Shell {
    pub(super) stderr: String,
}

#[derive(Clone)]
pub(super) struct Ran {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
}

impl Scripting<'_, Shell> {
    /// Prints this on standard error too.
    pub fn stderr(mut self, text: impl Into<String>) -> Self {
        self.party.stderr = text.into();
        self
    }

    /// Prints `stdout` and exits 0.
    pub fn passes(self, stdout: impl Into<String>) {
        self.exits(0, stdout);
    }

    /// Prints `stdout` and exits 1.
    pub fn fails(self, stdout: impl Into<String>) {
        self.exits(1, stdout);
    }

    /// Prints `stdout` and exits with `code`.
    pub fn exits(self, code: i32, stdout: impl Into<String>) {
        let stderr = self.party.stderr.clone();
        self.add_reply(Ok(Ran { exit: Exit::Code(code), stdout: stdout.into(), stderr }));
    }

    /// Runs until its timeout.
    pub fn times_out(self) {
        let stderr = self.party.stderr.clone();
        self.add_reply(Ok(Ran { exit: Exit::TimedOut, stdout: String::new(), stderr }));
    }
}

/// The coding agent.
#[derive(Clone, Default)]
pub struct Agent {
    pub(super) acts: Vec<Act>,
    pub(super) edits: Vec<FileChange>,
    pub(super) cost: Usd,
    pub(super) text: String,
    pub(super) output: Option<Value>,
}

#[derive(Clone)]
pub(super) enum Act {
    Uses(String, Value),
    Asks(String),
}

impl Scripting<'_, Agent> {
    /// First uses a tool. The operator is asked if the call wants that tool approved.
    pub fn uses(mut self, tool: impl Into<String>, input: impl Into<Value>) -> Self {
        self.party.acts.push(Act::Uses(tool.into(), input.into()));
        self
    }

    /// First asks the operator.
    pub fn asks(mut self, question: impl Into<String>) -> Self {
        self.party.acts.push(Act::Asks(question.into()));
        self
    }

    /// Changes a file, for the real guard to read. Empty text stands for no file.
    pub fn edits(mut self, path: impl Into<String>, before: &str, after: &str) -> Self {
        let content =
            |text: &str| if text.is_empty() { None } else { Some(Content::Text(text.to_owned())) };
        let change =
            FileChange { path: path.into(), before: content(before), after: content(after) };
        self.party.edits.push(change);
        self
    }

    /// Costs this many US dollars.
    pub fn costs(mut self, dollars: f64) -> Self {
        self.party.cost = Usd(dollars);
        self
    }

    /// Ends with these words.
    pub fn replies(self, text: impl Into<String>) {
        let agent = Agent { text: text.into(), ..self.party.clone() };
        self.add_reply(Ok(agent));
    }

    /// Ends with this typed output, which is validated as a real one is.
    pub fn outputs(self, value: impl Serialize) {
        let agent = serde_json::to_value(value)
            .map(|value| Agent { output: Some(value), ..self.party.clone() });
        self.add_reply(agent.map_err(Failure::from));
    }
}

/// The person who answers questions.
#[derive(Default)]
pub struct Operator;

impl Scripting<'_, Operator> {
    /// Types this line: `yes`, `no`, an option or any text. An empty one takes the default.
    pub fn answers(self, line: impl Into<String>) {
        self.add_reply::<String>(Ok(line.into()));
    }
}

/// Child casts.
#[derive(Default)]
pub struct Child;

impl Scripting<'_, Child> {
    /// Ends with this result.
    pub fn returns(self, result: impl Serialize) {
        self.ends(result, false);
    }

    /// Gives up with this result.
    pub fn gives_up(self, result: impl Serialize) {
        self.ends(result, true);
    }

    fn ends(self, result: impl Serialize, gave_up: bool) {
        self.add_reply(
            serde_json::to_value(result)
                .map(|value| Finish { value, gave_up })
                .map_err(Failure::from),
        );
    }
}

/// The forge, or git.
#[derive(Default)]
pub struct Port;

impl Scripting<'_, Port> {
    /// Returns this, which must have the type that the method returns inside its `Result`.
    pub fn returns(self, value: impl Any + Send + Sync) {
        self.add_reply(Ok(value));
    }
}

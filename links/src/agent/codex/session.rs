//! One running Codex, from the prompt to the outcome.

use std::{collections::HashSet, time::Duration};

use pacts::{
    agent::{AgentEvent, AgentHost, AgentReply, AgentTask, ConversationId},
    budget::Spend,
    failure::{Failure, Result},
    process::{Exit, Running},
    text::{digest, printable},
};
use serde_json::Value;
use tokio::io::AsyncWriteExt;

use super::{
    super::{
        failures, fallback,
        lines::Lines,
        program::{self, CallRecord},
        stderr,
        time_limits::{EXIT_GRACE, TimeLimits},
    },
    HOW_TO_CHECK, HOW_TO_LOG_IN, NAME,
    home::Period,
    wire::{Event, Item, Kind},
};

/// A conversation's id, where it is kept, and a digest of the last system prompt that it was given.
pub(super) struct Thread<'a> {
    pub id: &'a str,
    pub period: Option<Period>,
    system: &'a str,
}

impl<'a> Thread<'a> {
    pub fn of(conversation: &'a ConversationId) -> Self {
        let mut words = conversation.as_str().split(' ');
        let id = words.next().unwrap_or_default();
        let period = words.next().unwrap_or_default();
        let system = words.next().unwrap_or_default();
        Self { id, period: period.parse().ok().map(Period), system }
    }

    fn name(id: &str, period: Period, task: &AgentTask) -> ConversationId {
        ConversationId::new(format!("{id} {} {}", period.0, digest(&task.options.system)))
    }

    pub fn has_system_prompt_of(&self, task: &AgentTask) -> bool {
        self.system == digest(&task.options.system)
    }
}

/// All that was seen of one process.
#[derive(Default)]
pub(super) struct Record {
    period: Period,
    pub thread: Option<String>,
    /// The process reached its first turn, so it may have spent money.
    began: bool,
    running_tools: HashSet<String>,
    last_text: String,
    ending: Option<Result<()>>,
    exit: Option<Exit>,
    stderr: String,
}

pub(super) async fn run(
    running: Running,
    prompt: &str,
    period: Period,
    task: &AgentTask,
    host: &dyn AgentHost,
) -> Record {
    let Running { mut stdin, stdout, stderr, mut process } = running;
    // If the program does not read, its output will show why.
    let write = async move { stdin.write_all(prompt.as_bytes()).await };
    let read_events = async {
        let mut record = Record::default();
        let mut lines = Lines::new(stdout);
        let mut grace = EXIT_GRACE;
        if let Err(failure) = record.read_events(&mut lines, task, host).await {
            record.ending = Some(Err(failure));
            grace = Duration::ZERO;
        }
        record.exit = tokio::join!(process.wait_at_most(grace), lines.discard()).0.ok();
        record
    };
    let (_, record, stderr) = tokio::join!(write, read_events, stderr::tail(stderr));
    Record { period, stderr, ..record }
}

impl Record {
    async fn read_events(
        &mut self,
        lines: &mut Lines,
        task: &AgentTask,
        host: &dyn AgentHost,
    ) -> Result<()> {
        let limits = TimeLimits::new(NAME, task);
        while self.ending.is_none() {
            let is_in_tool = !self.running_tools.is_empty();
            let Some(event) = limits.wait(is_in_tool, lines.message(NAME)).await?? else { break };
            if let Some(event) = self.record_event(event, task) {
                host.observe(event);
            }
        }
        Ok(())
    }

    fn record_event(&mut self, event: Event, task: &AgentTask) -> Option<AgentEvent> {
        match event {
            Event::ThreadStarted { thread_id } => self.thread = Some(thread_id),
            Event::TurnStarted => self.began = true,
            Event::ItemStarted { item: Item { id, kind } } => {
                let (name, detail) = tool(kind, task)?;
                self.running_tools.insert(id);
                return Some(AgentEvent::Tool {
                    name: name.to_owned(),
                    detail: printable(&detail),
                });
            }
            Event::ItemCompleted { item: Item { kind: Kind::AgentMessage { text }, .. } } => {
                self.last_text = text;
                return Some(AgentEvent::Text(printable(&self.last_text)));
            }
            Event::ItemCompleted { item: Item { kind: Kind::Error(error), .. } } => {
                return Some(program::notice(&error.message));
            }
            Event::ItemCompleted { item } => drop(self.running_tools.remove(&item.id)),
            Event::Error(error) if error.message.starts_with("Reconnecting") => {
                return Some(program::notice(&error.message));
            }
            Event::TurnCompleted => self.ending = Some(Ok(())),
            Event::TurnFailed { error } => self.ending = Some(Err(failure(&error.message))),
            Event::Error(_) | Event::Other => {}
        }
        None
    }
}

impl CallRecord for Record {
    fn never_began(&self) -> bool {
        self.thread.is_none() && self.ending.is_none()
    }

    fn spend(&self, _: &AgentTask) -> Spend {
        if self.began { fallback::unpriced() } else { Spend::default() }
    }

    fn reply(self, task: &AgentTask) -> Result<AgentReply> {
        let exit = self.exit.map(|exit| format!(" ({exit})")).unwrap_or_default();
        match self.ending {
            Some(ending) => ending?,
            None if self.thread.is_some() => {
                return Err(stderr::failure(format!("Codex gave no result{exit}"), &self.stderr));
            }
            None => {
                let what = format!("Codex did not start{exit}");
                return Err(stderr::setup_failure(what, &self.stderr).hint(HOW_TO_CHECK));
            }
        }
        Ok(AgentReply {
            output: fallback::output(task, &self.last_text),
            text: self.last_text,
            conversation: self.thread.map(|id| Thread::name(&id, self.period, task)),
            ..AgentReply::default()
        })
    }
}

fn tool(kind: Kind, task: &AgentTask) -> Option<(&'static str, String)> {
    Some(match kind {
        Kind::CommandExecution { command } => {
            let script = command.split_once(" -c ").map_or(&*command, |(_shell, script)| script);
            let bare = script.strip_prefix('\'').and_then(|it| it.strip_suffix('\''));
            ("Shell", bare.unwrap_or(script).to_owned())
        }
        Kind::FileChange { changes } => {
            let paths =
                changes.iter().map(|it| it.path.strip_prefix(&task.cwd).unwrap_or(&it.path));
            ("Edit", paths.map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", "))
        }
        Kind::WebSearch { query } => ("Search", query),
        _ => return None,
    })
}

/// Codex gives no code for a failure, so its kind is recognised from its text.
fn failure(message: &str) -> Failure {
    let body: Value = serde_json::from_str(message).unwrap_or_default();
    let reason =
        printable(body["error"]["message"].as_str().or(body["detail"].as_str()).unwrap_or(message));
    let words = message.to_lowercase();
    let mentions = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
    if mentions(&["401 unauthorized", "sign in again"]) {
        failures::login_refused(NAME, &reason, HOW_TO_LOG_IN)
    } else if mentions(&["429 too many", "usage limit", "quota exceeded", "insufficient_quota"]) {
        failures::usage_limit(NAME, &reason)
    } else if mentions(&["model"])
        && mentions(&["model_not_found", "does not exist", "not supported"])
    {
        failures::unknown_model(NAME, &reason)
    } else {
        Failure::failed(format!("Codex failed: {reason}"))
    }
}

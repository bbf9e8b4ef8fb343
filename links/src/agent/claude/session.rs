//! The exchange with one running Claude Code, from the prompt to its result.

use std::{collections::HashSet, path::Path, time::Duration};

use pacts::{
    agent::{AgentEvent, AgentHost, AgentTask},
    budget::Usd,
    failure::{Failure, Result},
    process::Running,
    text::printable,
};
use serde_json::{Value, json};
use tokio::{
    io::AsyncWriteExt,
    sync::mpsc,
    time::{Instant, timeout},
};

use super::{
    super::{
        lines::Lines,
        program::{self, CallRecord},
        time_limits::{EXIT_GRACE, TimeLimits},
    },
    NAME,
    outcome::{Record, login_refused},
    permission, stderr,
    wire::{ApiError, Block, Message, Request, StreamEvent, System, Turn},
};

const INITIALIZE: &str = "initialize";
const COST_BEFORE: &str = "cost-before";
const COST_NOW: &str = "cost-now";

pub(super) async fn run(running: Running, task: &AgentTask, host: &dyn AgentHost) -> Record {
    let Running { mut stdin, stdout, stderr, mut process } = running;
    // Writing and reading run concurrently, since the program may print a lot before it reads.
    let (outbox, mut queued) = mpsc::unbounded_channel::<Value>();
    let write = async move {
        while let Some(message) = queued.recv().await
            && stdin.write_all(format!("{message}\n").as_bytes()).await.is_ok()
        {}
    };
    let exchange = async {
        let mut inbox = Lines::new(stdout);
        let cost_before = if task.conversation.is_none() { Some(Usd(0.0)) } else { None };
        let session = Session {
            task,
            host,
            outbox,
            record: Record::default(),
            running_tools: HashSet::new(),
            login_refusals: 0,
            cost_before,
        };
        let mut record = session.run(&mut inbox).await;
        // Dropping the session closed the program's input, so it now saves and exits.
        let grace = if record.stopped.is_some() { Duration::ZERO } else { EXIT_GRACE };
        record.exit = tokio::join!(process.wait_at_most(grace), inbox.discard()).0.ok();
        record
    };
    let ((), record, stderr) = tokio::join!(write, exchange, stderr::tail(stderr));
    Record { stderr, ..record }
}

struct Session<'a> {
    task: &'a AgentTask,
    host: &'a dyn AgentHost,
    outbox: mpsc::UnboundedSender<Value>,
    record: Record,
    running_tools: HashSet<String>,
    /// How many times in a row the login was refused.
    login_refusals: u32,
    /// What the conversation had cost before this call, once that is known.
    cost_before: Option<Usd>,
}

impl Session<'_> {
    async fn run(mut self, inbox: &mut Lines) -> Record {
        self.open();
        if let Err(failure) = self.read_messages(inbox).await {
            self.record.stopped = Some(failure);
            // Unlike a signal, an interrupt is answered with a result, and so with the cost.
            self.request("interrupt", json!({"subtype": "interrupt"}));
            let result = async {
                loop {
                    if let Message::Result(result) = inbox.message(NAME).await.ok()?? {
                        return Some(result);
                    }
                }
            };
            self.record.result = timeout(EXIT_GRACE, result).await.ok().flatten();
        }
        self.record
    }

    fn open(&self) {
        let task = self.task;
        let fields = [
            ("subtype", Some(INITIALIZE.into())),
            ("appendSystemPrompt", task.options.system.as_deref().map(Value::from)),
            ("hooks", permission::hooks(task)),
        ];
        let fields = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
        self.request(INITIALIZE, fields.collect());
        // Without `client_composed`, `@/path` would attach that file and `/name` run a command.
        let message = json!({"role": "user", "content": task.prompt});
        self.send(json!({"type": "user", "message": message, "client_composed": true}));
        if self.cost_before.is_none() {
            self.ask_cost(COST_BEFORE);
        }
    }

    /// `get_usage` would give a number, but it also calls the provider.
    fn ask_cost(&self, id: &str) {
        self.request(id, json!({"subtype": "get_session_cost"}));
    }

    fn record_cost(&mut self, total: Option<Usd>) -> Result<()> {
        let Some((total, before)) = total.zip(self.cost_before) else { return Ok(()) };
        self.record.latest_cost = total - before;
        let charged = self.host.charge(self.record.spend(self.task));
        // If no tool is running, this may be the last turn, which is already paid for.
        if self.running_tools.is_empty() { Ok(()) } else { charged }
    }

    /// Reads messages until the result, or the end of the output.
    async fn read_messages(&mut self, inbox: &mut Lines) -> Result<()> {
        let mut limits = TimeLimits::new(NAME, self.task);
        while self.record.result.is_none() {
            let message =
                limits.wait(!self.running_tools.is_empty(), inbox.message(NAME)).await??;
            match message {
                None => break,
                Some(Message::ControlRequest { request_id, request }) => {
                    let asked = Instant::now();
                    self.answer(request_id, request).await?;
                    limits.exclude(asked.elapsed());
                }
                Some(message) => self.record_message(message)?,
            }
        }
        Ok(())
    }

    async fn answer(&self, id: Value, request: Request) -> Result<()> {
        let response = match permission::answer(request, self.task, self.host).await? {
            Some(answer) => json!({"subtype": "success", "request_id": id, "response": answer}),
            None => json!({"subtype": "error", "request_id": id, "error": "not supported"}),
        };
        self.send(json!({"type": "control_response", "response": response}));
        Ok(())
    }

    fn record_message(&mut self, message: Message) -> Result<()> {
        match message {
            Message::System(System::Init) => self.record.began = true,
            Message::System(System::ApiRetry { attempt, max_retries, error_status, error }) => {
                let cause =
                    error_status.map_or("no answer".to_owned(), |code| format!("HTTP {code}"));
                let refused = error == ApiError::AuthenticationFailed;
                self.login_refusals = if refused { self.login_refusals + 1 } else { 0 };
                // One retry may renew an expired token. The rest would take three minutes.
                if self.login_refusals > 1 {
                    return Err(login_refused(&cause));
                }
                self.notice(&format!("{cause} from the model; retry {attempt} of {max_retries}"));
            }
            Message::System(System::ModelFallback { content }) => self.notice(&content),
            Message::Assistant(Turn { error: Some(error), .. }) => self.record.api_error = error,
            Message::Assistant(turn) => self.record_turn(turn),
            Message::User(turn) => {
                for block in turn.message.content {
                    if let Block::ToolResult { tool_use_id } = block {
                        self.running_tools.remove(&tool_use_id);
                    }
                }
            }
            Message::StreamEvent { event: StreamEvent::MessageStop } => self.ask_cost(COST_NOW),
            Message::ControlResponse { response } if response.request_id == COST_BEFORE => {
                self.cost_before = response.response.cost();
            }
            Message::ControlResponse { response } if response.request_id == COST_NOW => {
                self.record_cost(response.response.cost())?;
            }
            Message::RateLimitEvent { rate_limit_info: limit } => {
                self.record.limit_resets =
                    if limit.status == "rejected" { limit.resets_at } else { None };
            }
            Message::ControlResponse { response } if response.request_id == INITIALIZE => {
                if let Some(error) = response.error {
                    let error = printable(&error);
                    return Err(Failure::setup(format!("Claude Code refused the call: {error}")));
                }
                self.record.subscription = response.response.account.is_subscription();
            }
            Message::Result(result) => self.record.result = Some(result),
            _ => {}
        }
        Ok(())
    }

    fn record_turn(&mut self, turn: Turn) {
        self.login_refusals = 0;
        self.record.api_error = ApiError::Other;
        // A subagent's turns are not streamed.
        if turn.parent_tool_use_id.is_some() {
            self.ask_cost(COST_NOW);
        }
        for block in turn.message.content {
            match block {
                Block::Text { text } if turn.parent_tool_use_id.is_none() => {
                    self.host.observe(AgentEvent::Text(printable(&text)));
                    self.record.last_text = text;
                }
                Block::ToolUse { id, name, input } => {
                    self.running_tools.insert(id);
                    let detail = main_argument(&input, &self.task.cwd);
                    self.host.observe(AgentEvent::Tool { name: printable(&name), detail });
                }
                _ => {}
            }
        }
    }

    fn notice(&self, text: &str) {
        self.host.observe(program::notice(text));
    }

    fn request(&self, id: &str, request: Value) {
        self.send(json!({"type": "control_request", "request_id": id, "request": request}));
    }

    fn send(&self, message: Value) {
        // If the program no longer reads, its output will show why.
        let _ = self.outbox.send(message);
    }
}

fn main_argument(input: &Value, cwd: &Path) -> String {
    let text = |names: &[&str]| names.iter().find_map(|name| input[name].as_str());
    let file = text(&["file_path", "notebook_path"]).map(Path::new);
    let file = file.and_then(|path| path.strip_prefix(cwd).unwrap_or(path).to_str());
    let other = || text(&["command", "pattern", "url", "query", "skill", "description"]);
    printable(file.or_else(other).unwrap_or_default())
}

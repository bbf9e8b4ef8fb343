//! Any shell command as an agent: the prompt on standard input, the reply on standard output.

use std::{path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use pacts::{
    agent::{Agent, AgentEvent, AgentHost, AgentReply, AgentRun, AgentTask},
    budget::Spend,
    failure::{Doing, Failure, FailureKind, Result},
    process::{Confinement, Exit, Processes, Reach, Running, Spawn},
    text::{headline, printable, shell_word},
};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};

use super::stderr;

const LONGEST_REPLY: u64 = 4 * 1024 * 1024;
const CHECK_LIMIT: Duration = Duration::from_secs(30);
const HOW_TO_SET: &str = "correct `command` under [agent] in your config, or RITUALS_AGENT_COMMAND";
const FOR_AGENTS_ALONE: &str =
    "`agent_read`, `agent_write` and `agent_variables` there grant to agents and not to gates";

pub struct Command {
    processes: Arc<dyn Processes>,
    command: String,
}

impl Command {
    pub fn new(processes: Arc<dyn Processes>, command: String) -> Self {
        Self { processes, command }
    }

    fn name(&self) -> String {
        format!("the agent command `{}`", headline(&self.command, 60))
    }

    /// The files that the user's own command names, such as its script, are open to it.
    fn bash(&self, cwd: &Path, mut reach: Reach) -> Spawn {
        let words = self.command.split_whitespace().chain(self.command.split(['\'', '"']));
        let files = words.map(Path::new).filter(|path| path.is_absolute() && path.is_file());
        reach.readable.extend(files.map(Path::to_owned));
        Spawn::new("bash", cwd, Confinement::Confined(reach)).args(["--norc"])
    }

    async fn start(&self, task: &AgentTask) -> Result<Running> {
        let options = &task.options;
        if let Some(tool) = options.approve.first() {
            return Err(Failure::setup(format!("{} cannot ask before using {tool}", self.name()))
                .hint("use Claude Code for calls that need tool approval"));
        }
        let wishes = [
            ("RITUALS_MODEL", options.model.clone()),
            ("RITUALS_EFFORT", options.effort.map(|effort| effort.to_string())),
            ("RITUALS_MAX_TURNS", options.max_turns.map(|turns| turns.to_string())),
            ("RITUALS_MAX_COST", Some(task.max_cost.0.to_string())),
            ("RITUALS_READ_ONLY", options.read_only.then(|| "1".to_owned())),
        ];
        let mut spawn = self.bash(&task.cwd, task.reach.clone()).args(["-c", "--", &self.command]);
        spawn.env.extend(task.env.iter().map(|(name, value)| (name.into(), Some(value.into()))));
        spawn.env.extend(wishes.map(|(name, value)| (name.into(), value.map(Into::into))));
        self.processes.start(spawn).await
    }

    async fn converse(
        &self,
        running: Running,
        task: &AgentTask,
        host: &dyn AgentHost,
    ) -> Result<AgentReply> {
        let Running { mut stdin, stdout, stderr, mut process } = running;
        let feed = async move {
            // A command need not read its input.
            let _ = stdin.write_all(prompt(task).as_bytes()).await;
            Ok(())
        };
        let ran = tokio::try_join!(
            feed,
            self.listen(stdout, host),
            async { Ok(stderr::tail(stderr).await) },
            process.wait_at_most(task.timeout),
        );
        if ran.is_err() {
            process.end().await?;
        }
        let ((), text, complaints, exit) = ran?;
        let failure = |how| stderr::failure(format!("{} {how}", self.name()), &complaints);
        if let (Exit::Code(1..), Some(denial)) =
            (exit, self.processes.denial(&task.reach, &complaints))
        {
            let hint =
                format!("{}\n{FOR_AGENTS_ALONE}", denial.hint.as_deref().unwrap_or_default());
            return Err(denial.during(format!("{} failed ({exit})", self.name())).hint(hint));
        }
        match exit {
            Exit::Code(0) => {
                let output = task.options.schema.as_ref().and_then(|_| last_json(&text));
                Ok(AgentReply { text, output, ..AgentReply::default() })
            }
            Exit::Code(126 | 127) => {
                let failure = failure(format!("could not be run ({exit})")).hint(HOW_TO_SET);
                Err(Failure { kind: FailureKind::Setup, ..failure })
            }
            Exit::TimedOut => Err(failure(format!(
                "timed out after {}",
                humantime::format_duration(task.timeout)
            ))),
            _ => Err(failure(format!("failed ({exit})"))),
        }
    }

    async fn listen(&self, stdout: impl AsyncRead + Unpin, host: &dyn AgentHost) -> Result<String> {
        let mut stdout = BufReader::new(stdout.take(LONGEST_REPLY + 1));
        let (mut reply, mut told) = (Vec::new(), 0);
        while stdout.read_until(b'\n', &mut reply).await.doing(|| "read a reply".to_owned())? > 0 {
            if reply.len() as u64 > LONGEST_REPLY {
                let limit = LONGEST_REPLY >> 20;
                return Err(Failure::failed(format!("{} printed over {limit} MiB", self.name()))
                    .hint("print only the reply on standard output"));
            }
            // Lines that came together are told together.
            if !stdout.buffer().contains(&b'\n') {
                let lines = text_of(&reply[std::mem::replace(&mut told, reply.len())..]);
                if !lines.is_empty() {
                    host.observe(AgentEvent::Text(lines));
                }
            }
        }
        Ok(text_of(&reply))
    }
}

#[async_trait]
impl Agent for Command {
    async fn check(&self) -> Result<()> {
        let refuse = |why| Err(Failure::setup(format!("{} {why}", self.name())).hint(HOW_TO_SET));
        let Some(first) = self.command.split_whitespace().next() else {
            return refuse("is empty".to_owned());
        };
        let probe = async |args: &[&str]| {
            let spawn = self.bash(Path::new("/"), Reach::default()).args(args);
            self.processes.capture(spawn, b"", CHECK_LIMIT).await
        };
        let parsed = probe(&["-n", "-c", "--", &self.command]).await?;
        if !parsed.exit.passed() {
            return refuse(format!("is not valid bash: {}", headline(&parsed.stderr, 200)));
        }
        // Any other first word means something only where and when the command runs.
        let plain = shell_word(first) == first && (first.starts_with('/') || !first.contains('/'));
        if plain && !probe(&["-c", r#"type -- "$0""#, first]).await?.exit.passed() {
            return refuse(format!("needs `{first}`, which is not installed"));
        }
        Ok(())
    }

    async fn run(&self, task: AgentTask, host: &dyn AgentHost) -> AgentRun {
        match self.start(&task).await {
            Ok(running) => AgentRun {
                reply: self.converse(running, &task, host).await,
                spend: Spend { agent_calls: 1, unpriced: true, ..Spend::default() },
            },
            Err(failure) => AgentRun { reply: Err(failure), spend: Spend::default() },
        }
    }
}

fn prompt(task: &AgentTask) -> String {
    let form = task.options.schema.as_ref().map(|schema| {
        format!("End your reply with one JSON value that fits this JSON Schema:\n{schema}\n")
    });
    let parts = [task.options.system.as_ref(), Some(&task.prompt), form.as_ref()];
    parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join("\n\n")
}

fn text_of(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    printable(text.trim_start_matches('\u{feff}')).trim_end().to_owned()
}

/// The last JSON value that ends a line. Models like to put words and code fences around it.
fn last_json(mut text: &str) -> Option<Value> {
    let mut last = None;
    while let Some(line) = text.split_inclusive('\n').next() {
        let starts = [line.find(|c: char| !c.is_whitespace()), line.find(['{', '['])];
        let found = starts.into_iter().flatten().find_map(|start| {
            let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
            let value: Value = values.next()?.ok()?;
            let rest = &text[start + values.byte_offset()..];
            rest.lines().next().unwrap_or_default().trim().is_empty().then_some((value, rest))
        });
        match found {
            Some((value, rest)) => (last, text) = (Some(value), rest),
            None => text = &text[line.len()..],
        }
    }
    last
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_answer_is_the_last_json_value_that_ends_a_line() {
        assert_eq!(last_json("42"), Some(json!(42)));
        assert_eq!(
            last_json("So:\n```json\n{\n\"a\": [\n1\n]\n}\n```\nOK?"),
            Some(json!({"a": [1]}))
        );
        assert_eq!(last_json("[1]\nNo, rather: [2]\n\n3 tests pass"), Some(json!([2])));
        assert_eq!(last_json("see [1] and {braces}"), None);
    }
}

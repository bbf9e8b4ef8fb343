//! Any shell command as an agent: the prompt on standard input, the reply on standard output.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use pacts::{
    agent::{Agent, AgentEvent, AgentHost, AgentReply, AgentRun, AgentTask},
    budget::Spend,
    failure::{Doing, Failure, Result},
    process::{Processes, Running},
    text::printable,
};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};

use super::{
    fallback,
    key_proxy::{KeyProxy, Meter, MeteredHost},
    script::Script,
    stderr,
};

const MAX_REPLY_BYTES: u64 = 4 * 1024 * 1024;
const HOW_TO_SET: &str = "correct `command` under [agent] in your config, or RITUALS_AGENT_COMMAND";

pub struct Command(Script);

impl Command {
    pub fn new(
        processes: Arc<dyn Processes>,
        command: String,
        env: &BTreeMap<String, String>,
    ) -> Self {
        Self(Script::new(processes, "the agent command", command, env, HOW_TO_SET))
    }

    async fn start(
        &self,
        task: &AgentTask,
        meter: &Arc<Meter>,
    ) -> Result<(Running, Vec<KeyProxy>)> {
        fallback::refuse_approval(&self.0.name, task)?;
        let options = &task.options;
        let read_only = if options.read_only { Some("1".to_owned()) } else { None };
        let variables = [
            ("RITUALS_MODEL", options.model.clone()),
            ("RITUALS_EFFORT", options.effort.map(|effort| effort.to_string())),
            ("RITUALS_MAX_TURNS", options.max_turns.map(|turns| turns.to_string())),
            ("RITUALS_MAX_COST", Some(task.max_cost.0.to_string())),
            ("RITUALS_READ_ONLY", read_only),
        ];
        let (mut spawn, proxies) = self.0.spawn(task, meter)?;
        spawn.env.extend(variables.map(|(name, value)| (name.into(), value.map(Into::into))));
        Ok((self.0.processes.start(spawn).await?, proxies))
    }

    async fn exchange(
        &self,
        running: Running,
        task: &AgentTask,
        host: &dyn AgentHost,
    ) -> Result<AgentReply> {
        let Running { mut stdin, stdout, stderr, mut process } = running;
        let feed = async move {
            // A command need not read its input.
            let _ = stdin
                .write_all(fallback::prompt(task.options.system.as_ref(), task).as_bytes())
                .await;
            Ok(())
        };
        let ran = tokio::try_join!(
            feed,
            self.read_reply(stdout, host),
            async { Ok(stderr::tail(stderr).await) },
            process.wait_at_most(task.timeout),
        );
        if ran.is_err() {
            process.end().await?;
        }
        let ((), text, error_output, exit) = ran?;
        if !exit.passed() {
            return Err(self.0.failure(task, exit, &error_output));
        }
        Ok(AgentReply { output: fallback::output(task, &text), text, ..AgentReply::default() })
    }

    async fn read_reply(
        &self,
        stdout: impl AsyncRead + Unpin,
        host: &dyn AgentHost,
    ) -> Result<String> {
        let mut stdout = BufReader::new(stdout.take(MAX_REPLY_BYTES + 1));
        let mut reply = Vec::new();
        let mut reported = 0;
        while stdout.read_until(b'\n', &mut reply).await.doing(|| "read a reply".to_owned())? > 0 {
            if reply.len() as u64 > MAX_REPLY_BYTES {
                let limit = MAX_REPLY_BYTES >> 20;
                return Err(Failure::failed(format!("{} printed over {limit} MiB", self.0.name))
                    .hint("print only the reply on standard output"));
            }
            // Lines that came together are reported together.
            if !stdout.buffer().contains(&b'\n') {
                let lines = text_of(&reply[reported..]);
                reported = reply.len();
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
    fn describe(&self) -> String {
        format!(
            "{}, whose login is not checked\nbudgets hold only if it uses a key that Rituals holds for it",
            self.0.name
        )
    }

    async fn check(&self) -> Result<()> {
        self.0.check().await
    }

    async fn run(&self, task: AgentTask, host: &dyn AgentHost) -> AgentRun {
        let host = MeteredHost::new(host, task.max_cost);
        let call = async {
            match self.start(&task, &host.meter).await {
                Ok((running, _proxies)) => AgentRun {
                    reply: self.exchange(running, &task, &host).await,
                    spend: fallback::unpriced(),
                },
                Err(failure) => AgentRun { reply: Err(failure), spend: Spend::default() },
            }
        };
        host.watch(call).await
    }
}

fn text_of(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    printable(text.trim_start_matches('\u{feff}')).trim_end().to_owned()
}

//! A task and a host for the tests of agent adapters.

pub mod contract;

use std::{fs, sync::Mutex, time::Duration};

use async_trait::async_trait;
use pacts::{
    agent::{AgentEvent, AgentHost, AgentOptions, AgentTask},
    budget::{Spend, Usd},
    failure::Result,
    process::Permissions,
};
use serde_json::Value;

use crate::{programs::AMPLE, scratch::Scratch};

/// Bash functions with which a script speaks a little of the Agent Client Protocol.
pub const ACP_PRELUDE: &str = r#"
answer() {
  read -r request
  [[ $request =~ \"id\":(\"[^\"]*\"|[0-9]+) ]]
  [ -z "$2" ] || eval "$2"
  echo "{\"jsonrpc\":\"2.0\",\"id\":${BASH_REMATCH[1]},$1}"
}
say() {
  echo '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":'"$1}}"
}
greet() { answer '"result":{"protocolVersion":1}'; }
open() { greet; answer '"result":{"sessionId":"s"}'; }
"#;

/// A task in the folder `work`, with limits that it should not reach.
pub fn task(scratch: &Scratch, prompt: &str) -> AgentTask {
    let cwd = scratch.path("work");
    fs::create_dir_all(&cwd).unwrap();
    AgentTask {
        prompt: prompt.to_owned(),
        options: AgentOptions::default(),
        permissions: Permissions { writable: vec![cwd.clone()], ..Permissions::default() },
        cwd,
        env: [].into(),
        conversation: None,
        may_ask: false,
        max_cost: Usd(5.0),
        timeout: AMPLE,
        stall: AMPLE,
    }
}

/// Records events and requests. It approves any input without the word "forbidden", and answers a
/// question with the last option.
#[derive(Default)]
pub struct Host {
    /// How long the operator takes.
    pub delay: Duration,
    /// If set, every request fails with this.
    pub failure: Option<pacts::failure::Failure>,
    pub events: Mutex<Vec<AgentEvent>>,
    pub requests: Mutex<Vec<String>>,
}

impl Host {
    pub fn events(&self) -> Vec<AgentEvent> {
        self.events.lock().unwrap().clone()
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    async fn record_request(&self, request: String) -> Result<()> {
        self.requests.lock().unwrap().push(request);
        tokio::time::sleep(self.delay).await;
        self.failure.clone().map_or(Ok(()), Err)
    }
}

#[async_trait]
impl AgentHost for Host {
    fn observe(&self, event: AgentEvent) {
        self.events.lock().unwrap().push(event);
    }

    fn charge(&self, _: Spend) -> Result<()> {
        Ok(())
    }

    async fn approve(&self, tool: &str, input: &Value) -> Result<bool> {
        self.record_request(format!("{tool} {input}")).await?;
        Ok(!input.to_string().contains("forbidden"))
    }

    async fn ask(&self, question: &str, options: &[String]) -> Result<String> {
        self.record_request(format!("{question} {}", options.join("/"))).await?;
        Ok(options.last().unwrap().clone())
    }
}

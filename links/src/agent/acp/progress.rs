//! What an ACP agent reports while it works: text, tool calls and cost.

use std::collections::HashMap;

use pacts::{
    agent::{AgentEvent, AgentHost},
    budget::{Spend, Usd},
    failure::Result,
    text::printable,
};

use super::{
    super::program,
    wire::{ToolStatus, Update},
};

pub(super) struct Progress<'a> {
    pub host: Option<&'a dyn AgentHost>,
    /// The prompt has been sent. Earlier updates only replay the conversation's history.
    pub began: bool,
    /// What the conversation had cost before this call, if the call continues one.
    pub cost_before: Option<Usd>,
    /// The cost of the whole session, as the agent last reported it.
    pub cost: Option<Usd>,
    /// The agent's text since its last tool call.
    text: String,
    last_text: String,
    running_tools: HashMap<String, Tool>,
}

/// A tool call. It is reported to the host once, when its title is final.
struct Tool {
    name: String,
    title: Option<String>,
}

impl<'a> Progress<'a> {
    pub fn new(host: Option<&'a dyn AgentHost>) -> Self {
        Self {
            host,
            began: false,
            cost_before: None,
            cost: None,
            text: String::new(),
            last_text: String::new(),
            running_tools: HashMap::new(),
        }
    }

    fn report(&self, event: AgentEvent) {
        if let Some(host) = self.host {
            host.observe(event);
        }
    }

    pub fn is_in_tool(&self) -> bool {
        !self.running_tools.is_empty()
    }

    /// An error means that the budget is spent.
    pub fn record(&mut self, update: Update) -> Result<()> {
        match update {
            _ if !self.began => {}
            Update::AgentMessageChunk { content } => self.text += &content.text,
            Update::ToolCall(call) => {
                self.end_text();
                let name = call.name.unwrap_or_else(|| format!("{:?}", call.kind));
                let tool = Tool { name, title: Some(call.title.unwrap_or_default()) };
                self.running_tools.insert(call.tool_call_id.clone(), tool);
                self.update_tool(&call.tool_call_id, None, call.status);
            }
            Update::ToolProgress(call) => {
                self.update_tool(&call.tool_call_id, call.title, call.status)
            }
            Update::Usage { cost } => {
                let cost = cost.filter(|cost| cost.currency == "USD" && cost.amount > 0.0);
                if let Some(cost) = cost {
                    self.cost = Some(Usd(cost.amount));
                    let charged = self.host.map_or(Ok(()), |host| host.charge(self.spend()));
                    // If no tool is running, this may be the last turn, which is already paid for.
                    return if self.is_in_tool() { charged } else { Ok(()) };
                }
            }
            Update::Other => {}
        }
        Ok(())
    }

    fn update_tool(&mut self, id: &str, title: Option<String>, status: Option<ToolStatus>) {
        let Some(tool) = self.running_tools.get_mut(id) else { return };
        let is_final = title.is_some() || status.is_some_and(|it| it != ToolStatus::Pending);
        if is_final && let Some(first) = tool.title.take() {
            let name = printable(&tool.name);
            let title = printable(&title.unwrap_or(first));
            let detail = title.strip_prefix(&format!("{name} ")).unwrap_or(&title).to_owned();
            self.report(AgentEvent::Tool { name, detail });
        }
        if matches!(status, Some(ToolStatus::Completed | ToolStatus::Failed)) {
            self.running_tools.remove(id);
        }
    }

    fn end_text(&mut self) {
        if !self.text.trim().is_empty() {
            self.last_text = std::mem::take(&mut self.text);
            self.report(AgentEvent::Text(printable(&self.last_text)));
        }
    }

    pub fn take_reply(&mut self) -> String {
        self.end_text();
        std::mem::take(&mut self.last_text)
    }

    pub fn notice(&self, text: &str) {
        self.report(program::notice(text));
    }

    /// The protocol leaves open whether a fork's cost includes its parent's, so a call that
    /// continues another is charged the lower of the two readings, and is marked as not fully
    /// priced.
    pub fn spend(&self) -> Spend {
        let cost = self.cost.map(|total| match self.cost_before {
            Some(before) if before < total => total - before,
            _ => total + Usd(0.0),
        });
        Spend {
            agent_calls: self.began.into(),
            cost: cost.unwrap_or_default(),
            estimated: false,
            unpriced: self.began && (cost.is_none() || self.cost_before.is_some()),
        }
    }
}

//! What an agent sent to the model.

use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub body: Value,
    /// The API key or the token that came with it.
    pub key: Option<String>,
}

impl Request {
    pub fn is_from_codex(&self) -> bool {
        self.body.get("sent").is_some()
    }

    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    pub fn system(&self) -> String {
        texts(&self.body["system"]).collect::<Vec<_>>().join("\n")
    }

    /// The names of the tools on offer.
    pub fn tools(&self) -> Vec<&str> {
        let names = items(&self.body["tools"]).iter().filter_map(|tool| tool["name"].as_str());
        names.filter(|name| *name != "DeferredToolPlaceholder").collect()
    }

    /// The conversation's prompts, oldest first, without the reminders that the agent adds.
    pub fn prompts(&self) -> Vec<String> {
        self.user_contents().filter_map(prompt_in).collect()
    }

    /// The latest prompt.
    pub fn prompt(&self) -> String {
        self.prompts().pop().unwrap_or_default()
    }

    /// What the tools have returned since the latest prompt, oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        let mut results = Vec::new();
        for content in self.user_contents() {
            let blocks = items(content).iter().filter(|block| block["type"] == "tool_result");
            results.extend(blocks.map(|block| texts(&block["content"]).collect::<String>()));
            if prompt_in(content).is_some() {
                results.clear();
            }
        }
        results
    }

    pub fn ends_in_tool_result(&self) -> bool {
        !self.tool_results().is_empty()
    }

    /// Whether `text` is anywhere in the request.
    pub fn mentions(&self, text: &str) -> bool {
        let quoted = Value::from(text).to_string();
        self.body.to_string().contains(&quoted[1..quoted.len() - 1])
    }

    fn user_contents(&self) -> impl Iterator<Item = &Value> {
        let messages = items(&self.body["messages"]).iter();
        messages.filter(|message| message["role"] == "user").map(|message| &message["content"])
    }
}

fn prompt_in(content: &Value) -> Option<String> {
    texts(content).filter(|text| !text.starts_with("<system-reminder>")).last().map(str::to_owned)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Content is a string, or a list of blocks.
fn texts(content: &Value) -> impl Iterator<Item = &str> {
    let blocks = items(content).iter().filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks)
}

//! OpenAI's Responses API, which Codex speaks, in terms of the Messages API.

use serde_json::{Value, json};

use super::turn::new_id;

/// The request as [`Request`](super::Request) reads it, with the original under `sent`.
pub(super) fn as_messages(sent: Value) -> Value {
    let mut system = Vec::new();
    let mut messages = Vec::new();
    for item in sent["input"].as_array().unwrap() {
        let user = |content| json!({"role": "user", "content": content});
        let content = &item["content"];
        let is_context =
            content[0]["text"].as_str().is_some_and(|it| it.starts_with("<environment"));
        match (item["type"].as_str(), item["role"].as_str()) {
            (Some("message"), Some("developer")) => system.extend(content.as_array().unwrap()),
            (Some("message"), Some("user")) if !is_context => messages.push(user(content.clone())),
            (Some("custom_tool_call_output"), _) => {
                // The first block is a heading with the time that the tool took.
                let printed = item["output"].as_array().and_then(|blocks| blocks.get(1..));
                messages.push(user(json!([{"type": "tool_result", "content": printed}])));
            }
            _ => {}
        }
    }
    json!({"model": sent["model"], "system": system, "messages": messages, "sent": sent})
}

/// The events of one streamed response. Codex's models call tools by way of JavaScript.
pub(super) fn events(content: &[Value]) -> Vec<Value> {
    let item = |block: &Value| {
        let script = match block["name"].as_str() {
            None => {
                let content = json!([{"type": "output_text", "text": block["text"]}]);
                return json!({"type": "message", "id": new_id("msg"), "role": "assistant", "content": content});
            }
            Some("Bash") => {
                let call = json!({"cmd": block["input"]["command"], "yield_time_ms": 30_000});
                format!("text((await tools.exec_command({call})).output)")
            }
            Some(tool) => format!("text(await tools.{tool}({}))", block["input"]),
        };
        json!({"type": "custom_tool_call", "call_id": new_id("call"), "name": "exec", "input": script})
    };
    let items =
        content.iter().map(|it| json!({"type": "response.output_item.done", "item": item(it)}));
    let usage = json!({"input_tokens": 100, "output_tokens": 20, "total_tokens": 120});
    let response = json!({"id": new_id("resp"), "usage": usage});
    let [first, last] = ["response.created", "response.completed"]
        .map(|event| json!({"type": event, "response": response}));
    [first].into_iter().chain(items).chain([last]).collect()
}

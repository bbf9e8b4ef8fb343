//! Which tools the agent has, and our answers when it asks to use one.

use pacts::{
    agent::{AgentHost, AgentTask},
    failure::{Failure, Result},
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::wire::{Questions, Request};

const READ_TOOLS: &[&str] = &["Read", "Grep", "Glob"];

/// Left out are the tools that outlive a call or leave its folder: timers, monitors, worktrees,
/// messages to other sessions.
const WORK_TOOLS: &[&str] =
    &["Bash", "Edit", "Write", "NotebookEdit", "WebFetch", "WebSearch", "Agent", "Skill"];

const ASK_TOOL: &str = "AskUserQuestion";

/// A hook that times out lets the call through. This is nearly the longest possible timeout.
const HOOK_TIMEOUT_SECONDS: u32 = 2_000_000;

pub(super) fn tools(task: &AgentTask) -> Vec<&'static str> {
    let mut tools = READ_TOOLS.to_vec();
    if !task.options.read_only {
        tools.extend(WORK_TOOLS);
    }
    if task.may_ask {
        tools.push(ASK_TOOL);
    }
    tools
}

/// A misspelt name would leave the tool that was meant unguarded.
pub(super) fn check(task: &AgentTask) -> Result<()> {
    let known = [READ_TOOLS, WORK_TOOLS].concat();
    match task.options.approve.iter().find(|tool| !known.contains(&tool.as_str())) {
        Some(tool) => Err(Failure::setup(format!("Claude Code has no tool `{tool}` to approve"))
            .hint(format!("name one of {}", known.join(", ")))),
        None => Ok(()),
    }
}

/// Approval is asked in a hook, which also sees the calls that Claude Code allows by itself.
pub(super) fn hooks(task: &AgentTask) -> Option<Value> {
    let tools = &task.options.approve;
    if tools.is_empty() {
        return None;
    }
    let hook = json!({
        "matcher": tools.join("|"),
        "hookCallbackIds": ["approve"],
        "timeout": HOOK_TIMEOUT_SECONDS,
        "onFailure": "block",
    });
    Some(json!({"PreToolUse": [hook]}))
}

/// `None` for a request that we do not know.
pub(super) async fn answer(
    request: Request,
    task: &AgentTask,
    host: &dyn AgentHost,
) -> Result<Option<Value>> {
    let allow = |input| json!({"behavior": "allow", "updatedInput": input});
    let deny = |why| json!({"behavior": "deny", "message": why});
    Ok(Some(match request {
        Request::HookCallback { input }
            if host.approve(&input.tool_name, &input.tool_input).await? =>
        {
            json!({})
        }
        Request::HookCallback { .. } => json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": "The operator did not approve this call.",
        }}),
        Request::CanUseTool { tool_name, mut input } if tool_name == ASK_TOOL && task.may_ask => {
            let answers = ask(&input, host).await?;
            input.insert("answers".to_owned(), answers.into());
            allow(input)
        }
        Request::CanUseTool { tool_name, .. } if tool_name == ASK_TOOL => {
            deny("Nobody is here to answer. Use your own judgement.")
        }
        // Claude Code reads its own folders without asking, so this request goes beyond them.
        Request::CanUseTool { .. } if task.options.read_only => {
            deny("This call may only read, and only in its own folders.")
        }
        Request::CanUseTool { input, .. } => allow(input),
        Request::Other => return Ok(None),
    }))
}

async fn ask(input: &Map<String, Value>, host: &dyn AgentHost) -> Result<Map<String, Value>> {
    let mut answers = Map::new();
    for asked in Questions::deserialize(input)?.questions {
        let labels: Vec<_> = asked.options.into_iter().map(|option| option.label).collect();
        let answer = host.ask(&asked.question, &labels).await?;
        answers.insert(asked.question, answer.into());
    }
    Ok(answers)
}

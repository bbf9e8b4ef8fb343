//! The command line of one call. Prompts, which may be of any length, go by standard input instead.

use std::{ffi::OsString, path::Path};

use pacts::agent::AgentTask;

use super::{permission, schema};

const ALWAYS: &[&str] = &[
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    // So that a long answer is not taken for silence.
    "--include-partial-messages",
    // We answer each request ourselves: `bypassPermissions` is refused to root.
    "--permission-mode=default",
    "--permission-prompt-tool=stdio",
    // MCP servers are programs that a branch can name, or hold the user's credentials.
    "--strict-mcp-config",
    // Otherwise a continued conversation keeps its first system prompt.
    "--system-prompt-snapshot=off",
];

/// Each value is joined to its flag, so that none can be read as a flag itself.
pub(super) fn flags(task: &AgentTask, settings: &Path) -> Vec<OsString> {
    let options = &task.options;
    let mut flags: Vec<String> = ALWAYS.iter().map(|&flag| flag.to_owned()).collect();
    flags.push(format!("--tools={}", permission::tools(task).join(",")));
    flags.push(format!("--max-budget-usd={}", task.max_cost.0));
    flags.extend(options.model.iter().map(|model| format!("--model={model}")));
    flags.extend(options.effort.map(|effort| format!("--effort={effort}")));
    flags.extend(options.max_turns.map(|turns| format!("--max-turns={turns}")));
    // On standard input, a schema that Claude Code rejects would be ignored silently.
    let schema = options.schema.as_ref().map(schema::for_tool);
    flags.extend(schema.map(|schema| format!("--json-schema={schema}")));
    if let Some(conversation) = &task.conversation {
        // A fork leaves the earlier state as it is, for a resumed cast to start from again.
        flags.extend([format!("--resume={conversation}"), "--fork-session".to_owned()]);
    }

    // Claude Code reads only our copy: no settings from a branch, and none that it can write.
    flags.push(format!("--settings={}", settings.display()));
    if options.read_only {
        flags.push("--restricted".to_owned());
        let folders =
            task.permissions.readable.iter().filter(|path| path.is_dir() && **path != task.cwd);
        flags.extend(folders.map(|folder| format!("--add-dir={}", folder.display())));
    } else {
        flags.push("--setting-sources=".to_owned());
    }
    flags.into_iter().map(OsString::from).collect()
}

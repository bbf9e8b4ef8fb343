//! The hosts that an agent needs if it logs in to its provider itself, and not through our proxy.

use pacts::process::HostPattern;

pub(super) const ANTHROPIC: &[&str] =
    &["api.anthropic.com", "claude.ai", "console.anthropic.com", "platform.claude.com"];
pub(super) const OPENAI: &[&str] = &["api.openai.com", "auth.openai.com", "chatgpt.com"];

/// For an agent of which nothing is known.
pub(super) const OTHERS: &[&str] = &[
    "*.githubcopilot.com",
    "api.deepseek.com",
    "api.groq.com",
    "api.mistral.ai",
    "api.x.ai",
    "cloudcode-pa.googleapis.com",
    "generativelanguage.googleapis.com",
    "oauth2.googleapis.com",
    "openrouter.ai",
];

pub(super) fn named(names: &[&str]) -> impl Iterator<Item = HostPattern> {
    names.iter().filter_map(|name| HostPattern::parse(name).ok())
}

/// The host in a variable such as `ANTHROPIC_BASE_URL` or `OLLAMA_API_BASE`.
pub(super) fn in_variable(name: &str, value: &str) -> Option<HostPattern> {
    let is_address = ["_URL", "_BASE", "_ENDPOINT", "_HOST"].iter().any(|end| name.ends_with(end));
    if is_address { HostPattern::of_url(value) } else { None }
}

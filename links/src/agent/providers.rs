//! The hosts at which agents reach their models.

use pacts::process::HostPattern;

pub(super) const ANTHROPIC: &str =
    "api.anthropic.com claude.ai console.anthropic.com platform.claude.com";
pub(super) const OPENAI: &str = "api.openai.com auth.openai.com chatgpt.com";

/// For an agent that is a command of the user's, which may use any provider.
pub(super) const OTHERS: &str = "generativelanguage.googleapis.com cloudcode-pa.googleapis.com \
    oauth2.googleapis.com openrouter.ai api.deepseek.com api.mistral.ai api.groq.com api.x.ai \
    *.githubcopilot.com";

pub(super) fn hosts(names: &str) -> impl Iterator<Item = HostPattern> {
    names.split_whitespace().filter_map(|name| HostPattern::parse(name).ok())
}

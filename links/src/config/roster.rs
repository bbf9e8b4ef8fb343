//! `[agent]` and its variables: the programs, and which of them does what.

use std::path::{self, Path, PathBuf};

use pacts::{
    agent::{AgentJob, AgentKind, Roster},
    failure::{Failure, Result},
    text::shell_word,
};

use super::{document::Entry, draft::Draft};

pub(super) const KINDS: &[(&str, AgentKind)] = &[
    ("claude", AgentKind::Claude),
    ("codex", AgentKind::Codex),
    ("acp", AgentKind::Acp),
    ("command", AgentKind::Command),
];

const VARIABLES: [(&str, AgentKind); 4] = [
    ("RITUALS_CLAUDE", AgentKind::Claude),
    ("RITUALS_CODEX", AgentKind::Codex),
    ("RITUALS_ACP", AgentKind::Acp),
    ("RITUALS_AGENT_COMMAND", AgentKind::Command),
];

pub(super) fn assign_job(draft: &mut Draft, entry: &Entry, job: AgentJob) -> Result<()> {
    draft.project.agent.roster.jobs.insert(job, entry.choice(KINDS)?);
    Ok(())
}

/// Sets an agent's program. That agent becomes the default, unless it has a job or is the fallback.
pub(super) fn set_program(draft: &mut Draft, entry: &Entry, kind: AgentKind) -> Result<()> {
    let text = entry.text()?;
    let (text, folder) = match (text.strip_prefix("~/"), &draft.home, kind) {
        (Some(below), Some(home), AgentKind::Claude | AgentKind::Codex) => {
            (format!("./{below}"), home.as_path())
        }
        // In the sandbox, `~` is another folder.
        (Some(rest), Some(home), _) => {
            (format!("{}/{rest}", shell_word(&home.to_string_lossy())), entry.folder())
        }
        _ => (text, entry.folder()),
    };
    let roster = &mut draft.project.agent.roster;
    store_program(roster, kind, text, folder);
    if !has_job(roster, kind) {
        roster.usual = Some(kind);
    }
    Ok(())
}

/// Refuses a file that sets two programs which would each become the default.
pub(super) fn check_choice<'a>(
    roster: &Roster,
    entry_of: impl Fn(&str) -> Option<&'a Entry<'a>>,
) -> Result<()> {
    let without_job = KINDS.iter().filter(|(_, kind)| !has_job(roster, *kind));
    let named: Vec<_> =
        without_job.filter_map(|(name, _)| entry_of(&format!("agent.{name}"))).collect();
    match named[..] {
        [first, second, ..] if entry_of("agent.use").is_none() => Err(second
            .refuse(format!("is set beside `{}`, and neither is chosen", first.name()))
            .hint(format!("add `use = \"{}\"`, or keep one of the two", first.name()))),
        _ => Ok(()),
    }
}

pub(super) fn apply_variables<'a>(
    variable: impl Fn(&str) -> Option<&'a str>,
    roster: &mut Roster,
) -> Result<()> {
    let mut default_set_by = None;
    for (name, kind) in VARIABLES {
        let Some(text) = variable(name) else { continue };
        store_program(roster, kind, text.to_owned(), &path::absolute(".").unwrap_or_default());
        if has_job(roster, kind) {
            continue;
        }
        if let Some(other) = default_set_by.replace(name) {
            return Err(Failure::setup(format!("{other} and {name} are both set"))
                .hint("unset one of them"));
        }
        roster.usual = Some(kind);
    }
    Ok(())
}

fn has_job(roster: &Roster, kind: AgentKind) -> bool {
    roster.jobs.values().chain(&roster.fallback).any(|given| *given == kind)
}

/// A relative path is made absolute here, or it would later name a file of the branch under repair.
fn store_program(roster: &mut Roster, kind: AgentKind, text: String, folder: &Path) {
    let program = |text: String| {
        if text.contains('/') {
            PathBuf::from_iter(&folder.join(text)).display().to_string()
        } else {
            text
        }
    };
    match kind {
        AgentKind::Claude => roster.claude = program(text),
        AgentKind::Codex => roster.codex = program(text),
        AgentKind::Acp => roster.acp = Some(text),
        AgentKind::Command => roster.command = Some(text),
    }
}

//! Reads the values of the keys that take more than a line of the table.

use std::path::{Path, PathBuf};

use pacts::{
    budget::Budget,
    failure::Result,
    forge::ForgeKind,
    heal::HoldReason,
    process::HostPattern,
    project::{SandboxSettings, Task},
};

use crate::config::{
    WEB_ADDRESS,
    document::{Entry, Owner},
    draft::Draft,
};

pub(super) fn set<T>(field: &mut T, value: impl Into<T>) -> Result<()> {
    *field = value.into();
    Ok(())
}

pub(super) fn ignore_daemon_key(draft: &mut Draft, entry: &Entry) -> Result<()> {
    draft.notice(entry, "is ignored: it is for vekna's daemon, and there is none here");
    Ok(())
}

pub(super) fn retire(draft: &mut Draft, entry: &Entry, effect: &str) -> Result<()> {
    draft.notice(entry, format!("is retired: {effect}"));
    Ok(())
}

/// A repository may only lower a limit. Asking for more is no error, as colleagues' limits differ.
pub(super) fn set_limit<T: PartialOrd>(
    draft: &mut Draft,
    entry: &Entry,
    value: T,
    field: fn(&mut Budget) -> &mut T,
) -> Result<()> {
    let field = field(&mut draft.project.budget);
    if entry.owner() == Owner::User || value <= *field {
        *field = value;
    } else {
        draft.notice(entry, "is ignored: a repository may lower your budget, but not raise it");
    }
    Ok(())
}

pub(super) fn forge(draft: &mut Draft, entry: &Entry) -> Result<()> {
    draft.project.forge.kind = Some(entry.choice(&[
        ("github", ForgeKind::Github),
        ("gitea", ForgeKind::Gitea),
        ("local", ForgeKind::Local),
        ("gitlab", ForgeKind::Gitlab),
    ])?);
    Ok(())
}

pub(super) fn tasks(draft: &mut Draft, entry: &Entry) -> Result<()> {
    let choices = [
        ("merge", Task::Merge),
        ("ci", Task::Ci),
        ("review", Task::Review),
        ("answer", Task::Answer),
        ("guide", Task::Guide),
    ];
    let items = entry.items()?;
    if items.is_empty() {
        return Err(entry.must_be("a list of one task or more"));
    }
    let mut tasks = items.iter().map(|item| item.choice(&choices)).collect::<Result<Vec<_>>>()?;
    draft.has_tasks_key = true;
    tasks.sort_unstable();
    tasks.dedup();
    set(&mut draft.project.heal.tasks, tasks)
}

pub(super) fn keep(draft: &mut Draft, entry: &Entry) -> Result<()> {
    let patterns = entry.texts()?;
    let is_valid = |text: &String| {
        let leads_out = text.split('/').any(|part| part == ".." || part == "~");
        !leads_out && !text.starts_with('!') && glob::Pattern::new(text).is_ok()
    };
    if !patterns.iter().all(is_valid) {
        return Err(entry.must_be("a list of paths in the project, such as `build` or `*.o`"));
    }
    set(&mut draft.project.keep, patterns)
}

/// A misspelt placeholder would end up in every commit, so it is refused.
pub(super) fn commit_message(draft: &mut Draft, entry: &Entry) -> Result<()> {
    let template = entry.text()?;
    let mut rest = template.clone();
    for placeholder in ["{subject}", "{branch}", "{number}"] {
        rest = rest.replace(placeholder, "");
    }
    if rest.contains(['{', '}']) {
        return Err(entry.must_be("text with no placeholder but {subject}, {branch} and {number}"));
    }
    set(&mut draft.project.heal.commit_message, template)
}

/// A name that is not known waives nothing, which is safe. So it is a notice, and one config can
/// serve several releases.
pub(super) fn push_anyway(draft: &mut Draft, entry: &Entry) -> Result<()> {
    const WAIVABLE: [(&str, HoldReason); 18] = [
        ("unproven", HoldReason::Unproven),
        ("approved", HoldReason::Approved),
        ("auto_merge", HoldReason::AutoMerge),
        ("needs_you", HoldReason::NeedsYou),
        ("sign_off", HoldReason::SignOff),
        ("rejected_before", HoldReason::RejectedBefore),
        ("expectation_changed", HoldReason::ExpectationChanged),
        ("test_removed", HoldReason::TestRemoved),
        ("test_skipped", HoldReason::TestSkipped),
        ("test_weakened", HoldReason::TestWeakened),
        ("tests_lost", HoldReason::TestsLost),
        ("suppression", HoldReason::Suppression),
        ("checks_loosened", HoldReason::ChecksLoosened),
        ("tests_gamed", HoldReason::TestsGamed),
        ("work_dropped", HoldReason::WorkDropped),
        ("unreadable", HoldReason::Unreadable),
        ("side_effect", HoldReason::SideEffect),
        ("dependencies_changed", HoldReason::DependenciesChanged),
    ];
    if entry.owner() == Owner::Repository {
        return Err(draft.users_only(entry));
    }
    let mut reasons = Vec::new();
    for name in entry.texts()? {
        match WAIVABLE.iter().find(|(known, _)| *known == name) {
            Some((_, reason)) => reasons.push(*reason),
            None => {
                let known = WAIVABLE.map(|(known, _)| known).join(", ");
                draft.notice(
                    entry,
                    format!("has `{name}`, which is ignored; the reasons are {known}"),
                );
            }
        }
    }
    set(&mut draft.project.heal.push_anyway, reasons)
}

pub(super) fn set_paths(
    draft: &mut Draft,
    entry: &Entry,
    field: fn(&mut SandboxSettings) -> &mut Vec<PathBuf>,
) -> Result<()> {
    let paths = paths(draft, entry)?;
    set(field(&mut draft.project.sandbox), paths)
}

/// A relative path is refused, since it would name a file of the branch under repair.
pub(super) fn paths(draft: &Draft, entry: &Entry) -> Result<Vec<PathBuf>> {
    let path = |item: &Entry| {
        let text = item.text()?;
        match (Path::new(&text).strip_prefix("~"), &draft.home) {
            (Ok(below), Some(home)) => Ok(home.join(below)),
            _ if text.starts_with('/') => Ok(PathBuf::from(&text)),
            _ => Err(item.must_be("a path that starts with `/` or `~/`")),
        }
    };
    entry.items()?.iter().map(path).collect()
}

pub(super) fn hosts(entry: &Entry) -> Result<Vec<HostPattern>> {
    let host = |item: &Entry| {
        // The value is not shown, since an address may hold a password.
        HostPattern::parse(&item.text()?)
            .map_err(|invalid| item.refuse("must be a host").hint(invalid.to_string()))
    };
    entry.items()?.iter().map(host).collect()
}

pub(super) fn ports(entry: &Entry) -> Result<Vec<u16>> {
    let port = |item: &Entry| {
        u16::try_from(item.integer_from(1)?).map_err(|_| item.must_be("a port, from 1 to 65535"))
    };
    entry.items()?.iter().map(port).collect()
}

pub(super) fn api_url(draft: &mut Draft, entry: &Entry) -> Result<()> {
    let address = entry.text()?;
    if crate::web_address(&address).is_none() {
        // The value is not shown, since it may hold a password.
        return Err(entry
            .refuse(format!("must be {WEB_ADDRESS}"))
            .hint("correct it, or remove the key to use the remote's host"));
    }
    set(&mut draft.project.forge.api_url, address)
}

pub(super) fn modules(draft: &mut Draft, entry: &Entry) -> Result<()> {
    for module in if entry.is_table() { entry.entries()? } else { entry.items()? } {
        let name = module.word()?;
        if name.split('.').next() != Some("cabinet") {
            draft.notice(&module, format!("names the Python module {name:?}, which is ignored"));
            continue;
        }
        // The user's own file also applies to projects that never used cabinet.
        draft.follows_cabinet |= entry.owner() == Owner::Repository;
        // In cabinet these heal with every task. `refresh` is the older one, which had no guide.
        let tasks = match name.as_str() {
            "cabinet" | "cabinet.rituals" | "cabinet.rituals.heal" => &Task::ALL[..],
            "cabinet.rituals.refresh" => &Task::ALL[..4],
            _ => continue,
        };
        if !draft.has_tasks_key && tasks.len() > draft.project.heal.tasks.len() {
            draft.project.heal.tasks = tasks.into();
        }
    }
    Ok(())
}

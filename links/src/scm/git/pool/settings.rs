//! Git's settings in a slot. The user's own describe another disk, and a checkout that CI never sees.

use pacts::failure::Result;

use super::super::{Git, invoke::Invocation};

/// How git treats files, for us and for the programs in a slot.
const FILE_SETTINGS: [(&str, &str); 6] = [
    ("core.eol", "lf"),
    ("core.fileMode", "true"),
    ("core.ignoreCase", "false"),
    ("core.safecrlf", "false"),
    ("core.symlinks", "true"),
    // Watching what `prepare` reads moves every change time. The inventory compares those.
    ("core.trustCtime", "false"),
];

type Setting = (String, String);

async fn for_files(repository: Invocation<'_>) -> Result<Vec<Setting>> {
    let mut settings = Vec::from(FILE_SETTINGS.map(|(key, value)| (key.into(), value.into())));
    // A user who has line endings converted keeps that for storing, but not for checking out.
    let asked = repository.args(["config", "--type=bool-or-str", "--get", "core.autocrlf"]);
    let autocrlf = match asked.text_if_found().await?.as_deref() {
        None | Some("false") => "false",
        Some(_) => "input",
    };
    settings.push(("core.autocrlf".into(), autocrlf.into()));
    Ok(settings)
}

/// For our own calls of git in a slot, each as `key=value`.
pub(super) async fn for_checkouts<'a>(
    repository: impl Fn() -> Invocation<'a>,
) -> Result<Vec<String>> {
    let (files, mut settings) =
        tokio::try_join!(for_files(repository()), filters_off(repository()))?;
    settings.extend(files.iter().map(|(key, value)| format!("{key}={value}")));
    Ok(settings)
}

/// The few settings that programs in a slot need, none of which can hold a secret.
pub(super) async fn for_programs(git: &Git) -> Result<Vec<Setting>> {
    let identity = git.git(["config", "--null", "--get-regexp", r"^user\.(name|email)$"]);
    let (mut settings, identity) =
        tokio::try_join!(for_files(git.git([])), identity.text_if_found())?;
    for entry in identity.iter().flat_map(|listed| listed.split('\0')) {
        settings.extend(entry.split_once('\n').map(|(key, value)| (key.into(), value.into())));
    }
    Ok(settings)
}

/// Settings that turn the content filters off. A filter would run unconfined, in a folder where an
/// agent may have rewritten its script. Without filters a slot holds the files as they are stored,
/// as CI does. Git LFS stays on, since it runs nothing from the worktree.
pub(in crate::scm::git) async fn filters_off(repository: Invocation<'_>) -> Result<Vec<String>> {
    let keys =
        repository.args(["config", "--null", "--name-only", "--get-regexp", r"^filter\..+\."]);
    let keys = keys.text_if_found().await?.unwrap_or_default();
    let keys = keys.split_terminator('\0').filter(|key| !key.starts_with("filter.lfs."));
    Ok(keys.map(|key| format!("{key}=")).collect())
}

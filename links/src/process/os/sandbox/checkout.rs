//! The folder that a program works in is open as a whole, so it must hold nothing private.

use std::path::{Path, PathBuf};

use pacts::failure::{Failure, Result};

use super::{
    rules::{Right, Rules},
    settings,
    user::User,
};
use crate::real;

pub(super) fn check_holds_no_home(root: &Path, granted: &Rules, user: &User) -> Result<()> {
    let kept = [("$HOME", "your home folder"), ("~/.local/state/rituals", "the journal")];
    for (place, what) in kept {
        if user.place(place).is_some_and(|path| real(&path).starts_with(root))
            && !granted.allow(root, Right::Write)
        {
            let (root, config) = (root.display(), user.config_file());
            return Err(Failure::setup(format!("cannot confine work in {root}: it holds {what}"))
                .hint(format!(
                    "cast in a project's folder, or add this one to `write` under [sandbox] in \
                     {config}"
                )));
        }
    }
    Ok(())
}

/// Lets git work in the user's own checkout, where it cannot do without the repository's config.
pub(super) fn open_repository(root: &Path, rules: &mut Rules, user: &User) -> Result<()> {
    let elsewhere = repository_elsewhere(root);
    let config = elsewhere.clone().unwrap_or_else(|| root.join(".git")).join("config");
    if settings::may_hold_secret(&config) && !rules.allow(&real(&config), Right::Read) {
        let message =
            format!("{} holds a credential that agents and gates could read", config.display());
        return Err(Failure::setup(message).hint(format!(
            "move it to a git credential helper, or add that file to `read` under [sandbox] in {}",
            user.config_file()
        )));
    }
    if let Some(repository) = elsewhere {
        rules.grant(&repository, Right::Read);
    }
    Ok(())
}

/// The repository of a linked worktree or a submodule. An agent can rewrite `.git`, so the
/// repository counts only if it points back.
fn repository_elsewhere(root: &Path) -> Option<PathBuf> {
    let follow = |folder: &Path, file: &str, key: &str| {
        let text = settings::read(&folder.join(file))?;
        let path = text.lines().find_map(|line| line.trim().strip_prefix(key))?;
        folder.join(path).canonicalize().ok()
    };
    let own = follow(root, ".git", "gitdir: ").filter(|it| !it.starts_with(root))?;
    if follow(&own, "gitdir", "") == Some(root.join(".git")) {
        return follow(&own, "commondir", "").filter(|common| own.starts_with(common));
    }
    (follow(&own, "config", "worktree = ")? == root).then_some(own)
}

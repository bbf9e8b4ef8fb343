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
    let protected = [("$HOME", "your home folder"), ("~/.local/state/rituals", "the journal")];
    for (place, what) in protected {
        if user.resolve(place).is_some_and(|path| real(&path).starts_with(root))
            && !granted.allow(root, Right::Write)
        {
            let root = root.display();
            let config = user.config_file();
            return Err(Failure::setup(format!("cannot confine work in {root}: it holds {what}"))
                .hint(format!(
                    "cast in a project's folder, or add this one to `write` under [sandbox] in \
                     {config}"
                )));
        }
    }
    Ok(())
}

/// Lets git read the repository of the user's own checkout, unless its config holds a credential.
pub(super) fn open_repository(root: &Path, rules: &mut Rules, user: &User) -> Result<()> {
    let external = external_repository(root);
    let config = external.clone().unwrap_or_else(|| root.join(".git")).join("config");
    if settings::may_hold_secret(&config) && !rules.allow(&real(&config), Right::Read) {
        let message =
            format!("{} holds a credential that agents and gates could read", config.display());
        return Err(Failure::setup(message).hint(format!(
            "move it to a git credential helper, or add that file to `read` under [sandbox] in {}",
            user.config_file()
        )));
    }
    if let Some(repository) = external {
        rules.grant(&repository, Right::Read);
    }
    Ok(())
}

/// The repository of a linked worktree or a submodule. An agent can rewrite `.git`, so the
/// repository counts only if it points back.
fn external_repository(root: &Path) -> Option<PathBuf> {
    let follow = |folder: &Path, file: &str, key: &str| {
        let text = settings::read(&folder.join(file))?;
        let path = text.lines().find_map(|line| line.trim().strip_prefix(key))?;
        folder.join(path).canonicalize().ok()
    };
    let git_dir = follow(root, ".git", "gitdir: ").filter(|it| !it.starts_with(root))?;
    if follow(&git_dir, "gitdir", "") == Some(root.join(".git")) {
        return follow(&git_dir, "commondir", "").filter(|common| git_dir.starts_with(common));
    }
    if follow(&git_dir, "config", "worktree = ")? == root { Some(git_dir) } else { None }
}

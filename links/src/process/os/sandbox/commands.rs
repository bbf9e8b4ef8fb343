//! A second, narrower sandbox for the commands that an agent runs.
//!
//! The agent starts each command through our own program, which adds a Landlock layer with the
//! agent's rules less its login. Linux also keeps a process from reading the environment and the
//! memory of one that has fewer layers.

use std::{
    ffi::{OsStr, OsString},
    fs, io,
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use super::rules::{Right, Rules};
use crate::real;

/// As the first argument, this makes our program a wrapper for the command that follows.
pub const FLAG: &str = "--confine-command";

/// Names the file that has the commands' rules.
pub(super) const RULES_VARIABLE: &str = "RITUALS_COMMAND_RULES";

/// Each rule is one of these letters, a path and a NUL.
const LETTERS: [(u8, Right); 3] = [(b'l', Right::List), (b'r', Right::Read), (b'w', Right::Write)];

/// Writes the rules for commands to `file`, and lets the agent read that and run `wrapper`.
pub(super) fn write_rules(
    rules: &mut Rules,
    hidden: &[PathBuf],
    wrapper: &Path,
    file: &Path,
) -> io::Result<()> {
    // A hook may wrap a command that is wrapped already.
    crate::private_file(file)?;
    rules.grant_whole(file, Right::Read);
    rules.grant_whole(wrapper, Right::Read);
    let hidden: Vec<_> = hidden.iter().map(|path| real(path)).collect();
    let mut text = Vec::new();
    for (path, right) in rules.iter() {
        if let Some((letter, _)) = LETTERS.iter().find(|(_, known)| *known == right)
            && !hidden.iter().any(|hidden| path.starts_with(hidden))
        {
            text.extend([&[*letter], path.as_os_str().as_bytes(), b"\0"].concat());
        }
    }
    fs::write(file, text)
}

/// Becomes `command`, under the rules for commands. It returns only with an error.
pub fn run(command: &[OsString]) -> io::Error {
    let Some((program, args)) = command.split_first() else {
        return io::Error::other("no command is given");
    };
    match restrict() {
        Ok(()) => Command::new(program).args(args).exec(),
        Err(error) => error,
    }
}

fn restrict() -> io::Result<()> {
    let file = std::env::var_os(RULES_VARIABLE);
    let text =
        fs::read(file.ok_or_else(|| io::Error::other(format!("{RULES_VARIABLE} is not set")))?)?;
    let rules = text.split(|byte| *byte == 0).filter_map(|rule| {
        let (letter, path) = rule.split_first()?;
        let (_, right) = LETTERS.iter().find(|(known, _)| known == letter)?;
        Some((Path::new(OsStr::from_bytes(path)), *right))
    });
    add_layer(rules)
}

/// The layer concerns files alone, so that one command can use a server that another has started.
#[cfg(target_os = "linux")]
fn add_layer<'a>(rules: impl Iterator<Item = (&'a Path, Right)>) -> io::Result<()> {
    use landlock::{
        ABI, Access, AccessFs, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr,
        RulesetError, RulesetStatus,
    };

    let restrict = || -> Result<RulesetStatus, RulesetError> {
        let mut ruleset =
            Ruleset::default().handle_access(AccessFs::from_all(ABI::V3))?.create()?;
        for (path, right) in rules {
            let access = match right {
                Right::Write => AccessFs::from_all(ABI::V3),
                Right::Read => AccessFs::from_read(ABI::V3),
                _ => AccessFs::ReadDir.into(),
            };
            if let Ok(opened) = PathFd::new(path) {
                ruleset = ruleset.add_rule(PathBeneath::new(opened, access))?;
            }
        }
        Ok(ruleset.restrict_self()?.ruleset)
    };
    match restrict().map_err(io::Error::other)? {
        RulesetStatus::NotEnforced => Err(io::ErrorKind::Unsupported.into()),
        RulesetStatus::PartiallyEnforced | RulesetStatus::FullyEnforced => Ok(()),
    }
}

/// A sandbox of macOS cannot start inside another.
#[cfg(not(target_os = "linux"))]
fn add_layer<'a>(_: impl Iterator<Item = (&'a Path, Right)>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

//! The rules, as Linux's Landlock enforces them.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset,
    RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::process::Pid;

use super::{
    super::{launch::Launch, pipe::Pipes},
    rules::{Right, Rules},
};

/// Before this, no file could be moved to another folder, which compilers do.
const OLDEST: ABI = ABI::V2;

/// The first that closes Unix sockets. An older kernel enforces as much of it as it knows.
const WANTED: ABI = ABI::V9;

const NEEDS: &str = "it needs Linux 5.19 or later, with Landlock turned on";

pub(super) struct Enforcer(OwnedFd);

impl Enforcer {
    pub(super) fn new(rules: &Rules) -> Result<Self, String> {
        let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let required = required.handle_access(AccessFs::from_all(OLDEST)).map_err(|_| NEEDS)?;
        let ruleset = fill(required.set_compatibility(CompatLevel::BestEffort), rules);
        Ok(Self(ruleset.map_err(|error| error.to_string())?.ok_or(NEEDS)?))
    }

    pub(super) fn launch(&self, launch: Launch) -> io::Result<(Pid, Pipes)> {
        launch.restricted(self.0.as_fd())
    }
}

fn fill(ruleset: Ruleset, rules: &Rules) -> Result<Option<OwnedFd>, RulesetError> {
    let ruleset = ruleset.handle_access(AccessFs::from_all(WANTED))?;
    let mut ruleset = ruleset.scope(Scope::from_all(WANTED))?.create()?;
    for (path, right) in rules.iter() {
        // It may be gone by now, or closed to the user too.
        let Ok(opened) = PathFd::new(path) else { continue };
        ruleset = ruleset.add_rule(PathBeneath::new(opened, access(right)))?;
    }
    Ok(ruleset.into())
}

fn access(right: Right) -> BitFlags<AccessFs> {
    match right {
        Right::List => AccessFs::ReadDir.into(),
        Right::Read => AccessFs::from_read(WANTED),
        // A program needs no right to reach a socket that it listens on itself.
        Right::Write => {
            AccessFs::from_all(WANTED)
                & !(AccessFs::ResolveUnix | AccessFs::MakeBlock | AccessFs::MakeChar)
        }
        Right::Connect => AccessFs::ResolveUnix.into(),
    }
}

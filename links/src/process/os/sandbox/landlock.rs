//! The rules, as Linux's Landlock enforces them.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset,
    RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
};
use pacts::failure::{Failure, Result};
use rustix::process::Pid;

use super::{
    super::{launch::Launch, pipe::Pipes},
    rules::{Right, Rules},
};

/// Before this version, no file could be moved to another folder, which compilers do.
const MIN_ABI: ABI = ABI::V2;

/// The first version that closes Unix sockets. An older kernel enforces the part that it knows.
const WANTED_ABI: ABI = ABI::V9;

const REQUIREMENT: &str = "it needs Linux 5.19 or later, with Landlock turned on";

pub(super) struct Enforcer(OwnedFd);

impl Enforcer {
    pub(super) fn new(rules: &Rules) -> Result<Self> {
        let required = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(MIN_ABI))
            .map_err(|error| Failure::setup(REQUIREMENT).with_source(error))?;
        let ruleset = build_ruleset(required.set_compatibility(CompatLevel::BestEffort), rules)
            .map_err(|error| Failure::setup(error.to_string()).with_source(error))?;
        ruleset.map(Self).ok_or_else(|| Failure::setup(REQUIREMENT))
    }

    pub(super) fn launch(&self, launch: Launch) -> io::Result<(Pid, Pipes)> {
        launch.restricted(self.0.as_fd())
    }
}

fn build_ruleset(ruleset: Ruleset, rules: &Rules) -> Result<Option<OwnedFd>, RulesetError> {
    let ruleset = ruleset.handle_access(AccessFs::from_all(WANTED_ABI))?;
    let mut ruleset = ruleset.scope(Scope::from_all(WANTED_ABI))?.create()?;
    for (path, right) in rules.iter() {
        // The path may be gone by now, or closed to the user too.
        let Ok(opened) = PathFd::new(path) else { continue };
        ruleset = ruleset.add_rule(PathBeneath::new(opened, access(right)))?;
    }
    Ok(ruleset.into())
}

fn access(right: Right) -> BitFlags<AccessFs> {
    match right {
        Right::List => AccessFs::ReadDir.into(),
        Right::Read => AccessFs::from_read(WANTED_ABI),
        // A program needs no right to reach a socket that it listens on itself.
        Right::Write => {
            AccessFs::from_all(WANTED_ABI)
                & !(AccessFs::ResolveUnix | AccessFs::MakeBlock | AccessFs::MakeChar)
        }
        Right::Connect => AccessFs::ResolveUnix.into(),
    }
}

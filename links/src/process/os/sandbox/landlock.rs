//! The rules, as Linux enforces them: with Landlock, and with a supervisor for all else.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    path::Path,
    sync::Arc,
};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset,
    RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
};
use pacts::{
    failure::{Failure, Result},
    process::{Gap, Gaps},
};
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpid};
use tempfile::TempDir;

pub(super) use super::supervisor::Supervision;
use super::{
    super::{
        launch::{Launch, Restrictions, system_calls::Filter},
        marks::LimitMark,
        pipe::Pipes,
    },
    SandboxInstance,
    network::Network,
    rules::{Right, Rules},
    supervisor::{self, Obstacle},
    user::User,
};

/// Before this version, no file could be moved to another folder, which compilers do.
const MIN_ABI: ABI = ABI::V2;

/// The first version that closes Unix sockets. An older kernel enforces the part that it knows.
const WANTED_ABI: ABI = ABI::V9;

/// With this, the tests see what an older kernel would do. A release build ignores it.
const ABI_CAP_VARIABLE: &str = "RITUALS_TEST_LANDLOCK_ABI";

const REQUIREMENT: &str = "it needs Linux 5.19 or later, with Landlock turned on";

/// The C library looks up hosts through these, which would carry data out of a closed network.
const RESOLVER_SOCKETS: [&str; 2] = ["/run/nscd", "/run/systemd/resolve"];

/// What this kernel can enforce.
pub(super) struct System {
    abi: ABI,
    obstacle: Option<Obstacle>,
    filter: Arc<Filter>,
    adopts_orphans: bool,
}

impl System {
    pub(super) fn probe(user: &User) -> Self {
        let cap = user.variable(ABI_CAP_VARIABLE).and_then(|cap| cap.parse::<i32>().ok());
        let abi = match cap {
            Some(cap) if cfg!(debug_assertions) => ABI::from(cap).min(WANTED_ABI),
            _ => WANTED_ABI,
        };
        let obstacle = supervisor::obstacle();
        Self {
            abi,
            obstacle,
            filter: Arc::new(supervisor::filter(obstacle.is_none())),
            adopts_orphans: obstacle.is_none() && supervisor::ptrace_scope() == 1,
        }
    }

    /// Whether a program that knows of no proxy is led to ours.
    pub(super) fn redirects_connections(&self) -> bool {
        self.obstacle.is_none()
    }

    fn has(&self, abi: ABI) -> bool {
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let handled = strict.handle_access(AccessFs::from_all(abi));
        let scopes = Scope::from_all(abi);
        let scoped =
            if scopes.is_empty() { handled } else { handled.and_then(|it| it.scope(scopes)) };
        self.abi >= abi && scoped.is_ok()
    }

    pub(super) fn gaps(&self) -> Vec<Gaps> {
        let mut gaps = Vec::new();
        if let Some(obstacle) = self.obstacle {
            let mut open = vec![Gap::Network, Gap::LocalPorts];
            for (abi, gap) in [(ABI::V9, Gap::UnixSockets), (ABI::V6, Gap::AbstractSockets)] {
                if !self.has(abi) {
                    open.push(gap);
                }
            }
            open.extend([Gap::SharedMemory, Gap::FileModes]);
            let because = match obstacle {
                Obstacle::NoListener => {
                    "Rituals gets no seccomp listener here (as in WSL2, or in another sandbox)"
                }
                Obstacle::NoAccessToPrograms => {
                    "Rituals may not look into its own programs here (a container needs \
                     `--cap-add SYS_PTRACE`, and kernel.yama.ptrace_scope must be 0 or 1)"
                }
            };
            gaps.push(Gaps { because: because.to_owned(), open });
        }
        if !self.has(ABI::V3) {
            let open = vec![Gap::Signals, Gap::Truncation];
            gaps.push(Gaps { because: "Linux is older than 6.2".to_owned(), open });
        } else if !self.has(ABI::V6) {
            let open = vec![Gap::Signals];
            gaps.push(Gaps { because: "Linux is older than 6.12".to_owned(), open });
        }
        gaps
    }
}

pub(super) struct Enforcer {
    ruleset: OwnedFd,
    filter: Arc<Filter>,
    adopts_orphans: bool,
    shared_memory: Option<TempDir>,
}

impl Enforcer {
    /// It adds to `rules` what programs need on this kind of system.
    pub(super) fn new(system: &System, rules: &mut Rules) -> Result<Self> {
        let mut shared_memory = None;
        if system.obstacle.is_none() {
            shared_memory = supervisor::private_folder();
            if let Some(folder) = &shared_memory {
                rules.grant_whole(folder.path(), Right::Write);
            }
        } else {
            rules.grant("/dev/shm".as_ref(), Right::Write);
            for socket in RESOLVER_SOCKETS {
                rules.grant(socket.as_ref(), Right::Connect);
            }
        }
        let required = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(MIN_ABI))
            .map_err(|error| Failure::setup(REQUIREMENT).with_source(error))?;
        let ruleset = required.set_compatibility(CompatLevel::BestEffort);
        let ruleset = build_ruleset(ruleset, rules, system.abi)
            .map_err(|error| Failure::setup(error.to_string()).with_source(error))?;
        Ok(Self {
            ruleset: ruleset.ok_or_else(|| Failure::setup(REQUIREMENT))?,
            filter: system.filter.clone(),
            adopts_orphans: system.adopts_orphans,
            shared_memory,
        })
    }

    pub(super) fn shared_memory(&self) -> Option<&Path> {
        self.shared_memory.as_ref().map(TempDir::path)
    }
}

pub(super) fn launch(
    instance: Arc<SandboxInstance>,
    network: Arc<Network>,
    launch: Launch,
    mark: LimitMark,
) -> io::Result<(Pid, Pipes, Option<Supervision>)> {
    let Enforcer { ruleset, filter, adopts_orphans, .. } = &instance.enforcer;
    let restrictions =
        Restrictions { ruleset: ruleset.as_fd(), filter, mark, adopts_orphans: *adopts_orphans };
    let (pid, pipes, listener) = launch.restricted(restrictions)?;
    let supervision = listener.map(|listener| supervisor::start(listener, instance, network));
    match supervision.transpose() {
        Ok(supervision) => Ok((pid, pipes, supervision)),
        Err(error) => {
            kill_process_group(pid, Signal::KILL)?;
            waitpid(Some(pid), WaitOptions::empty())?;
            Err(error)
        }
    }
}

fn build_ruleset(
    ruleset: Ruleset,
    rules: &Rules,
    abi: ABI,
) -> Result<Option<OwnedFd>, RulesetError> {
    let mut ruleset = ruleset.handle_access(AccessFs::from_all(abi))?;
    if !Scope::from_all(abi).is_empty() {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    let mut ruleset = ruleset.create()?;
    for (path, right) in rules.iter() {
        let access = access(right) & AccessFs::from_all(abi);
        if access.is_empty() {
            continue;
        }
        // The path may be gone by now, or closed to the user too.
        let Ok(opened) = PathFd::new(path) else { continue };
        ruleset = ruleset.add_rule(PathBeneath::new(opened, access))?;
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

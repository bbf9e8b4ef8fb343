//! The sandbox, which limits the files, hosts and variables that a confined program can use.
//!
//! The rules are plain data, the same on every system. Landlock or Seatbelt enforces them.

mod browsers;
mod cached_settings;
mod checkout;
pub(super) mod commands;
mod denial;
mod home;
#[cfg(target_os = "linux")]
mod landlock;
mod network;
mod registry;
mod rules;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
mod settings;
#[cfg(target_os = "linux")]
mod supervisor;
mod toolchains;
mod user;
mod variables;

use std::{
    collections::{BTreeMap, HashMap},
    ffi::OsStr,
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock, PoisonError},
    time::{Duration, Instant},
};

use pacts::{
    failure::{Cause, Doing, Failure, Result},
    process::{Gaps, HostPattern, Permissions, Withheld, is_named, is_withheld},
    project::SandboxSettings,
    text::digest,
};
use regex::Regex;
use rustix::process::Pid;
use tempfile::TempDir;

#[cfg(target_os = "linux")]
use self::landlock as system;
#[cfg(target_os = "macos")]
use self::seatbelt as system;
use self::{
    home::Home,
    network::{Network, OpenNetwork, Policy, RefusalLog, ToolSettings, Upstream},
    rules::{Right, Rules},
    system::{Enforcer, Supervision, System},
    user::User,
};
use super::{Environment, launch::Launch, marks::LimitMark, pipe::Pipes};
use crate::real;

/// A rule refers to a file and not to its name, and files such as `/etc/resolv.conf` get replaced.
const INSTANCE_LIFETIME: Duration = Duration::from_secs(30);

#[expect(clippy::unwrap_used, reason = "the patterns are fixed")]
fn pattern(text: &str) -> Regex {
    Regex::new(text).unwrap()
}

pub(super) struct Sandbox {
    user: User,
    grants: SandboxSettings,
    /// The variables that confined programs do not get, unless their permissions name them.
    withheld: OnceLock<Vec<String>>,
    project: Option<PathBuf>,
    /// Our own program, if it can narrow the sandbox for an agent's commands.
    wrapper: Option<PathBuf>,
    instances: Mutex<Instances>,
    system: OnceLock<System>,
    refusals: Arc<RefusalLog>,
}

/// The supervisor and the proxy of a running program. Dropping this stops them.
pub(super) struct Services {
    _supervision: Option<Supervision>,
    _network: OpenNetwork,
}

#[derive(Default)]
struct Instances {
    /// Holds every instance's temporary files.
    folder: Option<TempDir>,
    /// All permissions so far. The position of each names its part of `folder`.
    seen: Vec<Permissions>,
    by_permissions: HashMap<Permissions, Arc<SandboxInstance>>,
}

/// The rules and the home folder for all programs with the same permissions. Each program is
/// still confined separately.
pub(super) struct SandboxInstance {
    rules: Rules,
    enforcer: Enforcer,
    home: Home,
    upstream: Arc<Upstream>,
    /// The inodes that the permitted paths had when the rules were made.
    inodes: Vec<Option<u64>>,
    made: Instant,
}

impl Sandbox {
    pub(super) fn new(env: &BTreeMap<String, String>, grants: SandboxSettings) -> Self {
        let user = User::new(env);
        Self {
            withheld: OnceLock::new(),
            refusals: Arc::new(RefusalLog::new(user.config_file())),
            user,
            grants,
            project: None,
            wrapper: None,
            instances: Mutex::default(),
            system: OnceLock::new(),
        }
    }

    pub(super) fn set_project(&mut self, root: &Path) {
        self.project = Some(real(root));
    }

    pub(super) fn set_wrapper(&mut self, program: &Path) {
        if cfg!(target_os = "linux") && self.grants.enabled {
            self.wrapper = Some(program.to_owned());
        }
    }

    pub(super) fn command_wrapper(&self) -> Option<Vec<String>> {
        Some(vec![self.wrapper.as_ref()?.display().to_string(), commands::FLAG.to_owned()])
    }

    pub(super) fn caches(&self, owner: Option<&PathBuf>) -> Option<PathBuf> {
        let name = digest(owner.map(|root| root.as_os_str().as_encoded_bytes()));
        Some(real(&self.user.our_cache()?.join("caches").join(&name[..12])))
    }

    /// Turns `env` into a confined program's. Returns `None` if the sandbox is turned off.
    pub(super) fn confine(
        &self,
        permissions: &Permissions,
        env: &mut Environment,
    ) -> Result<Option<Arc<SandboxInstance>>> {
        for name in self.withheld(permissions) {
            let value = self.user.variable(name).unwrap_or_default();
            match settings::harmless_variable(name, value) {
                Some(harmless) => env.insert(name.into(), harmless.into()),
                None => env.remove(OsStr::new(name)),
            };
        }
        if !self.grants.enabled {
            return Ok(None);
        }
        let instance = self.instance(permissions)?;
        instance
            .home
            .apply(env)
            .doing(|| "reset the settings among the sandbox's caches".to_owned())?;
        Ok(Some(instance))
    }

    /// Starts the servers that take a program to the hosts that it may reach.
    pub(super) fn open_network(
        &self,
        instance: &SandboxInstance,
        permissions: &Permissions,
        env: &mut Environment,
    ) -> io::Result<OpenNetwork> {
        let hosts = self.grants.hosts.iter().chain(&permissions.hosts).chain(&instance.rules.hosts);
        let ports = self.grants.ports.iter().map(|port| HostPattern::local(*port));
        let policy = Policy::new(hosts.cloned().chain(ports));
        let upstream = instance.upstream.clone();
        // Tests that mock HTTP fail if a proxy is named, so it is named only where it must be.
        let is_named =
            !self.system().redirects_connections() || upstream.needs_named_proxy(&policy);
        let refusals = self.refusals.begin(permissions);
        if is_named {
            Network::with_named_proxy(policy, upstream, refusals, env)
        } else {
            Ok(Network::open(policy, upstream, refusals))
        }
    }

    fn system(&self) -> &System {
        self.system.get_or_init(|| System::probe(&self.user))
    }

    pub(super) fn gaps(&self) -> Vec<Gaps> {
        if self.grants.enabled { self.system().gaps() } else { Vec::new() }
    }

    pub(super) fn wanted_hosts(&self) -> Vec<HostPattern> {
        self.refusals.wanted()
    }

    pub(super) fn denial(&self, permissions: &Permissions, output: &str) -> Option<Failure> {
        let output = denial::without_test_text(output);
        // A refusal that the output names is certain. One that it does not name is the last guess.
        self.refusals
            .named_in(permissions, &output)
            .or_else(|| {
                let socket = self.refusals.socket_behind(permissions, &output)?;
                let checkout = self.project.as_deref();
                let failure = denial::explain(&socket, Right::Connect, &self.user, checkout);
                Some(failure.with_cause(Cause::HostClosed))
            })
            .or_else(|| self.denial_of_path_or_secret(permissions, &output))
            .or_else(|| self.refusals.likely_behind(permissions, &output))
    }

    fn denial_of_path_or_secret(&self, permissions: &Permissions, output: &str) -> Option<Failure> {
        let checkout = self.project.as_deref();
        if self.grants.enabled
            && let Ok(instance) = self.instance(permissions)
            && let Some(failure) = denial::of_path(output, &instance, &self.user, checkout)
                .or_else(|| registry::login_in_file(output, &instance.rules, &self.user))
        {
            return Some(failure);
        }
        let needed = self
            .withheld(permissions)
            .filter(|name| variables::may_matter(name) || is_withheld(name, ""));
        registry::login_in_variable(output, self.withheld(permissions), &self.user)
            .or_else(|| denial::of_variable(output, needed, &self.user))
    }

    fn withheld(&self, permissions: &Permissions) -> impl Iterator<Item = &str> {
        let passes = |name: &str, value: &str| {
            let is_allowed = if self.grants.enabled {
                variables::is_harmless(name, value)
            } else {
                !is_withheld(name, value)
            };
            is_allowed || is_named(&self.grants.variables, name)
        };
        let withheld = self.withheld.get_or_init(|| {
            let withheld = self.user.variables().filter(|(name, value)| !passes(name, value));
            withheld.map(|(name, _)| name.to_owned()).collect()
        });
        withheld.iter().map(String::as_str).filter(|name| !permissions.grants(name))
    }

    /// What a failed build may have missed.
    pub(super) fn withheld_from_gates(&self) -> Withheld {
        let permissions = Permissions::default();
        let passes_whole = |name: &str| {
            let value = self.user.variable(name).unwrap_or_default();
            settings::harmless_variable(name, value).is_some_and(|it| it == value)
        };
        let names = self.withheld(&permissions).filter(|name| {
            variables::may_matter(name)
                && !passes_whole(name)
                && !is_named(&self.grants.agent_variables, name)
        });
        let mut files = Vec::new();
        if self.grants.enabled {
            files = settings::files_with_withheld_parts(&self.user, &self.grants);
        }
        Withheld {
            variables: names.map(str::to_owned).collect(),
            files,
            config: self.user.config_file(),
        }
    }

    fn instance(&self, permissions: &Permissions) -> Result<Arc<SandboxInstance>> {
        // A port may be new for each call, and has no bearing on the files.
        let permissions = &Permissions { hosts: Vec::new(), ..permissions.clone() };
        let paths =
            permissions.writable.iter().chain(&permissions.readable).chain(&permissions.own);
        let inodes: Vec<_> = paths.map(|path| Some(path.metadata().ok()?.ino())).collect();
        let mut instances = self.instances.lock().unwrap_or_else(PoisonError::into_inner);
        instances.by_permissions.retain(|_, instance| instance.made.elapsed() < INSTANCE_LIFETIME);
        if let Some(instance) =
            instances.by_permissions.get(permissions).filter(|instance| instance.inodes == inodes)
        {
            return Ok(instance.clone());
        }

        if !instances.seen.contains(permissions) {
            instances.seen.push(permissions.clone());
        }
        let position = instances.seen.iter().take_while(|seen| *seen != permissions).count();
        let folder = match &mut instances.folder {
            Some(folder) => folder,
            none => none.insert(self.temporary_folder()?),
        };
        let folder = folder.path().join(position.to_string());
        let (mut rules, home) = self.plan(permissions, &real(&folder))?;
        let tools = ToolSettings::read(&self.user);
        let upstream = Arc::new(Upstream::new(&self.user, &tools));
        rules.hosts.extend(tools.mirrors);
        let enforcer = Enforcer::new(self.system(), &mut rules).map_err(|failure| {
            failure.during("there is no sandbox on this machine").hint(format!(
                "to run agents and gates without one, set `enabled = false` under [sandbox] in {}",
                self.user.config_file()
            ))
        })?;
        let instance = Arc::new(SandboxInstance {
            rules,
            enforcer,
            home,
            upstream,
            inodes,
            made: Instant::now(),
        });
        instances.by_permissions.insert(permissions.clone(), instance.clone());
        Ok(instance)
    }

    /// Its name is short, since the whole path of a socket in it must fit in about a hundred bytes.
    fn temporary_folder(&self) -> Result<TempDir> {
        let parent = self.user.path("TMPDIR").unwrap_or_else(|| "/tmp".into());
        tempfile::Builder::new()
            .prefix("r")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(&parent)
            .doing(|| format!("make a temporary folder in {}", parent.display()))
    }

    fn plan(&self, permissions: &Permissions, temporary: &Path) -> Result<(Rules, Home)> {
        let folder = &temporary.with_extension("d");
        let Self { user, grants, project, .. } = self;
        let all_real = |paths: &[PathBuf]| paths.iter().map(|it| real(it)).collect();
        let writable: Vec<_> = all_real(&permissions.writable);
        let readable: Vec<_> = all_real(&permissions.readable);
        let is_reader = writable.is_empty();
        let checkout = project.as_ref().filter(|it| writable.contains(it) || readable.contains(it));

        let agent_only = grants.agent_read.iter().chain(&grants.agent_write);
        let mut rules = Rules::new(user.private().chain(agent_only.chain(project).cloned()));
        for path in &grants.read {
            rules.grant(path, Right::Read);
        }
        for path in &grants.write {
            // Not even a grant lets a reader edit what it reads.
            let excluded = if is_reader { readable.as_slice() } else { &[] };
            rules.grant_whole(path, Right::Read);
            rules.grant_around(path, Right::Write, excluded);
        }
        for path in &grants.sockets {
            rules.grant_whole(path, Right::Connect);
        }
        for root in &writable {
            checkout::check_holds_no_home(root, &rules, user)?;
        }
        if let Some(root) = checkout {
            checkout::open_repository(root, &mut rules, user)?;
        }
        for path in writable.iter().chain(&permissions.own) {
            rules.grant_whole(path, Right::Write);
        }
        for path in &readable {
            rules.grant(path, Right::Read);
        }
        toolchains::open(&mut rules, user, project.as_deref());

        let caches = match &permissions.caches {
            _ if is_reader => None,
            Some(own) => Some(real(own)),
            None => self.caches(project.as_ref().or(writable.first())),
        };
        let plan = home::Plan {
            user,
            grants,
            permissions,
            folder,
            temporary,
            caches,
            in_checkout: checkout.is_some(),
        };
        let mut home =
            plan.build(&mut rules).doing(|| "make the sandbox's home folder".to_owned())?;
        // This comes last, since it repeats all the rules.
        if let Some(wrapper) = &self.wrapper
            && !permissions.hidden_from_commands.is_empty()
        {
            let file = folder.join("command-rules");
            commands::write_rules(&mut rules, &permissions.hidden_from_commands, wrapper, &file)
                .doing(|| format!("write {}", file.display()))?;
            home.set_variable(commands::RULES_VARIABLE, file.into());
        }
        Ok((rules, home))
    }
}

impl SandboxInstance {
    pub(super) fn launch(
        self: Arc<Self>,
        launch: Launch,
        open: OpenNetwork,
        mark: LimitMark,
    ) -> io::Result<(Pid, Pipes, Services)> {
        let (pid, pipes, supervision) = system::launch(self, open.network.clone(), launch, mark)?;
        Ok((pid, pipes, Services { _supervision: supervision, _network: open }))
    }
}

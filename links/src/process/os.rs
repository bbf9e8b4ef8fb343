//! The operating system's processes.
//!
//! Each program leads its own session and carries marks in its environment. A task watches the
//! program, and ends the processes that it leaves running.

mod detach;
mod disk;
mod hangup;
mod launch;
mod marks;
mod pipe;
mod sandbox;
mod table;
mod tree;
mod watch;

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    io,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use pacts::{
    failure::{Doing, Failure, Result},
    journal::CastId,
    process::{
        Captured, Confinement, Exit, Gaps, HostPattern, PREPENDS, Permissions, Processes, Running,
        Spawn, Withheld,
    },
    project::SandboxSettings,
};
use rustix::fs::Access;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub use self::{
    detach::Session,
    hangup::ignores_hangups,
    sandbox::commands::{FLAG as WRAPPER_FLAG, run as run_wrapped},
};
use self::{
    launch::Launch,
    marks::Marks,
    sandbox::Sandbox,
    tree::{Daemons, Tree},
    watch::Watchers,
};

type Environment = BTreeMap<OsString, OsString>;

pub struct Os {
    env: Environment,
    sandbox: Sandbox,
    marks: Arc<Marks>,
    watchers: Arc<Watchers>,
}

impl Os {
    /// `env` is the environment that programs inherit.
    pub fn new(env: BTreeMap<String, String>, sandbox: SandboxSettings) -> Self {
        Self {
            sandbox: Sandbox::new(&env, sandbox),
            marks: Arc::new(Marks::new(env.get(marks::VARIABLE).cloned())),
            env: env.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            watchers: Arc::default(),
        }
    }

    /// Confined programs share this checkout's caches and may use its Python environment. The rest
    /// of the checkout is closed to programs that work elsewhere.
    #[must_use]
    pub fn for_project(mut self, root: &Path) -> Self {
        self.sandbox.set_project(root);
        self
    }

    /// Its programs belong to the cast of `other`, and are waited for and ended with that one's.
    #[must_use]
    pub fn beside(self, other: &Self) -> Self {
        Self { marks: other.marks.clone(), watchers: other.watchers.clone(), ..self }
    }

    /// `program` must call [`run_wrapped`] when its first argument is [`WRAPPER_FLAG`].
    #[must_use]
    pub fn with_wrapper(mut self, program: &Path) -> Self {
        self.sandbox.set_wrapper(program);
        self
    }

    /// Where the confined programs of the checkout at `root` keep their caches.
    pub fn caches_of(&self, root: &Path) -> Option<PathBuf> {
        self.sandbox.caches(Some(&crate::real(root)))
    }
}

/// Nothing is quoted or escaped, since a secret is hidden only where it stands unchanged.
fn command_line(spawn: &Spawn) -> String {
    let words = std::iter::once(&spawn.program).chain(&spawn.args);
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

fn apply_spawn_env(env: &mut Environment, spawn: &Spawn) {
    if spawn.cwd.is_absolute() {
        env.insert("PWD".into(), spawn.cwd.clone().into());
    }
    for (name, value) in &spawn.env {
        match value {
            Some(value) => env.insert(name.clone(), value.clone()),
            None => env.remove(name),
        };
    }
}

fn prepend_folders(env: &mut Environment) {
    let lists = env.extract_if(.., |name, _| name.to_string_lossy().ends_with(PREPENDS));
    for (name, mut folders) in lists.collect::<Vec<_>>() {
        let name = OsString::from(name.to_string_lossy().trim_end_matches(PREPENDS));
        // An empty entry would stand for the working folder.
        if let Some(inherited) = env.get(&name).filter(|list| !list.is_empty()) {
            folders.extend([OsStr::new(":"), inherited]);
        }
        env.insert(name, folders);
    }
}

#[async_trait]
impl Processes for Os {
    fn find(&self, program: &str) -> Option<PathBuf> {
        locate(program.as_ref(), &self.env, Path::new("."))
    }

    async fn start(&self, spawn: Spawn) -> Result<Running> {
        tracing::trace!(cwd = %spawn.cwd.display(), "starts: {}", command_line(&spawn));
        let name = spawn.program.display();
        if !spawn.cwd.is_dir() {
            let folder = spawn.cwd.display();
            return Err(Failure::failed(format!("cannot start `{name}`: no folder {folder}"))
                .hint("create the folder, or name another to run in"));
        }
        let mut env = self.env.clone();
        let (instance, daemons) = match &spawn.confinement {
            Confinement::Unconfined => (None, Daemons::Stay),
            Confinement::Confined(permissions) => {
                (self.sandbox.confine(permissions, &mut env)?, Daemons::End)
            }
        };
        apply_spawn_env(&mut env, &spawn);
        let program = locate(&spawn.program, &env, &spawn.cwd).ok_or_else(|| {
            Failure::setup(format!("cannot start `{name}`: no such program"))
                .hint("install it, and check that it is executable and on PATH")
        })?;
        // Only now, so that a branch cannot bring its own shell or agent in a venv.
        prepend_folders(&mut env);
        let marks = self.marks.next();
        env.insert(marks::VARIABLE.into(), marks.all.clone().into());
        let confined = match (instance, &spawn.confinement) {
            (Some(instance), Confinement::Confined(permissions)) => {
                let network = self.sandbox.open_network(&instance, permissions, &mut env);
                Some((instance, network.doing(|| "start the sandbox's proxy".to_owned())?))
            }
            _ => None,
        };

        let started = Launch::new(&program, &spawn, &env).and_then(|launch| {
            let (pid, pipes, services) = match confined {
                Some((instance, network)) => {
                    let (pid, pipes, services) = instance.launch(launch, network, marks.limit)?;
                    (pid, pipes, Some(services))
                }
                None => {
                    let (pid, pipes) = launch.start()?;
                    (pid, pipes, None)
                }
            };
            let tree = Tree::new(pid, marks, pipes.output_ids(), daemons, services);
            self.watchers.watch(tree, pipes)
        });
        match started {
            Err(error) if error.kind() == io::ErrorKind::ArgumentListTooLong => {
                let message =
                    format!("cannot start `{name}`: an argument or a variable is too long");
                Err(Failure::failed(message)
                    .with_source(error)
                    .hint("pass long text on standard input or in a file"))
            }
            started => started.doing(|| format!("start `{name}`")),
        }
    }

    async fn capture(&self, spawn: Spawn, input: &[u8], timeout: Duration) -> Result<Captured> {
        let name = spawn.program.clone();
        let Running { mut stdin, mut stdout, mut stderr, mut process } = self.start(spawn).await?;
        let mut printed = Vec::new();
        let mut error_output = Vec::new();
        let (_, out, err, exit) = tokio::join!(
            // A program need not read its input.
            async move { stdin.write_all(input).await },
            stdout.read_to_end(&mut printed),
            stderr.read_to_end(&mut error_output),
            process.wait_at_most(timeout),
        );
        out.and(err).doing(|| format!("read the output of `{}`", name.display()))?;
        let stderr = String::from_utf8_lossy(&error_output).into_owned();
        Ok(Captured { exit: exit?, stdout: printed, stderr })
    }

    fn denial(&self, permissions: &Permissions, output: &str) -> Option<Failure> {
        disk::shortage(&permissions.writable, output)
            .or_else(|| self.sandbox.denial(permissions, output))
    }

    fn wanted_hosts(&self) -> Vec<HostPattern> {
        self.sandbox.wanted_hosts()
    }

    fn gaps(&self) -> Vec<Gaps> {
        self.sandbox.gaps()
    }

    async fn run_at_terminal(&self, spawn: Spawn) -> Result<Exit> {
        let mut env = self.env.clone();
        apply_spawn_env(&mut env, &spawn);
        let mut command = tokio::process::Command::new(&spawn.program);
        command.args(&spawn.args).current_dir(&spawn.cwd).env_clear().envs(env).kill_on_drop(true);
        let status =
            command.status().await.doing(|| format!("run `{}`", spawn.program.display()))?;
        Ok(status
            .code()
            .map_or_else(|| Exit::Signal(status.signal().unwrap_or_default()), Exit::Code))
    }

    fn command_wrapper(&self) -> Option<Vec<String>> {
        self.sandbox.command_wrapper()
    }

    fn withheld(&self) -> Withheld {
        self.sandbox.withheld_from_gates()
    }

    async fn wait_for_dropped(&self) {
        self.watchers.wait_for_ending().await;
    }

    fn own(&self, cast: &CastId) {
        self.marks.own(cast);
    }

    async fn end_leftovers(&self, cast: &CastId) -> Result<()> {
        let survivors = tree::end_marked(|process| self.marks.left_by(cast, process)).await;
        match survivors.first() {
            None => Ok(()),
            Some(pid) => {
                Err(Failure::setup(format!("process {pid}, left by cast {cast}, will not end"))
                    .hint("end it yourself, then try again"))
            }
        }
    }
}

fn is_runnable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok()
}

fn locate(program: &OsStr, env: &Environment, cwd: &Path) -> Option<PathBuf> {
    let runnable = |path: &PathBuf| is_runnable(path);
    if program.as_encoded_bytes().contains(&b'/') {
        return std::path::absolute(cwd.join(program)).ok().filter(runnable);
    }
    // A relative entry would let a branch bring its own `git`.
    let folders = env.get(OsStr::new("PATH")).map_or("/usr/bin:/bin".as_ref(), OsString::as_os_str);
    let folders = folders.to_str()?.split(':').map(Path::new).filter(|path| path.is_absolute());
    folders.map(|folder| folder.join(program)).find(runnable)
}

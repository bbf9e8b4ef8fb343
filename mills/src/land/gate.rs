//! Running a gate in the pool, and the memory of gates that have passed.

use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    land::{Gate, GateFailure},
    memory::MemoryKey,
    pool::Checkout,
    project::HealSettings,
    scm::TreeId,
    shell::{Shell, ShellRun},
    test_results::TestResults,
    text::command_title,
};

use super::failure;

pub fn missing(cast: &Cast) -> Failure {
    let root = cast.project().root.display();
    Failure::setup(format!("found no gate in {root}, and nothing is pushed without one"))
        .hint("set `gate` under [cabinet] in .vekna.toml to a command that runs your checks")
}

/// A call of one of the project's own commands on `files`.
pub fn shell<'a>(cast: &'a Cast, command: &str, files: &Checkout) -> Shell<'a> {
    let project = cast.project();
    let mut call = cast.shell(command).title(command_title(command)).on(files);
    // The default is every command's, and leaving it out keeps the calls of older journals valid.
    if project.heal.gate_timeout != HealSettings::GATE_TIMEOUT {
        call = call.timeout(project.heal.gate_timeout);
    }
    if project.heal.serial_gates {
        return call.exclusive(format!("the gates of {}", project.root.display()));
    }
    call
}

/// `None` if the run passed.
pub fn failure_of(cast: &Cast, run: &ShellRun, measures_coverage: bool) -> Option<GateFailure> {
    if run.passed() && !measures_coverage {
        return None;
    }
    // The first error of a long output is seldom at either end of it.
    let whole = ShellRun {
        stdout: cast.read_back(&run.stdout),
        stderr: cast.read_back(&run.stderr),
        ..run.clone()
    };
    failure::read(&whole, measures_coverage, cast.project().tasks.prepare.as_deref())
}

/// What a gate said of a tree.
pub struct GateResult {
    pub failure: Option<GateFailure>,
    /// The tracked files as the gate left them.
    pub tree: TreeId,
    pub test_results: TestResults,
}

/// One run of a gate, before it is made.
pub struct Run<'a> {
    cast: &'a Cast,
    gate: &'a Gate,
    files: &'a Checkout,
    call: Shell<'a>,
}

impl<'a> Run<'a> {
    pub fn new(cast: &'a Cast, gate: &'a Gate, files: &'a Checkout) -> Self {
        Self {
            cast,
            gate,
            files,
            call: shell(cast, &gate.command, files).title(command_title(gate.shown())),
        }
    }

    /// Says in the title which files these are: `on the base: cargo test`.
    pub fn titled(self, files: &str) -> Self {
        let title = format!("{files}: {}", command_title(self.gate.shown()));
        Self { call: self.call.title(title), ..self }
    }

    /// One run serves all the casts that ask for it side by side.
    pub fn shared(self) -> Self {
        Self { call: self.call.shared(), ..self }
    }

    /// Runs the gate.
    pub async fn run(self) -> Result<GateResult> {
        let mut run = self.call.await?;
        // A failure of `prepare` keeps its own command.
        let is_own_run = run.command == self.gate.command;
        if is_own_run {
            run.command = self.gate.shown().to_owned();
        }
        let mut failure = failure_of(self.cast, &run, self.gate.measures_coverage);
        if is_own_run && let Some(failure) = &mut failure {
            failure.command = self.gate.command.clone();
            failure.ci_summary = self.gate.ci_summary.clone();
        }
        let tree = match run.tree {
            Some(tree) if self.gate.ci_summary.is_none() => tree,
            // CI throws away what a job changes, such as a manifest that it has added a tool to.
            _ => self.files.tree.clone(),
        };
        Ok(GateResult { failure, tree, test_results: run.tests })
    }

    /// Runs the gate unless an earlier cast saw it pass on the same files, and remembers a pass.
    pub async fn remembered(mut self, ignore_memory: bool) -> Result<GateResult> {
        let Self { cast, gate, files, .. } = self;
        let memory = cast.services().memory();
        let key = memory_key(cast, gate, files).await?;
        if !ignore_memory {
            self.call = self.call.passed_if_remembered(key.clone());
        }
        let run = self.run().await?;
        if run.failure.is_some() || run.tree != files.tree {
            memory.forget(&key);
        } else if ignore_memory || memory.read(&key).is_none() {
            // An entry that was only read is not written again, so that it expires in time.
            memory.write(&key, &[]);
        }
        Ok(run)
    }
}

/// All that a gate's result is known to depend on. The head is no part of it, since a tree is
/// gated before the commit that holds it is made.
async fn memory_key(cast: &Cast, gate: &Gate, files: &Checkout) -> Result<MemoryKey> {
    let scm = cast.services().scm().await?;
    let project = cast.project();
    let fork_point = match &files.merging {
        Some(base) => Some(base.clone()),
        None => scm.merge_base(&files.head, &files.base_head).await?,
    };
    let worktree = (&files.tree, &files.branch, &files.base, &files.base_head, fork_point);
    let machine = (cast.services().pool().await?.fingerprint(&gate.command), &project.sandbox);
    let repository = scm.location().to_string_lossy();
    let Gate { command, measures_coverage, .. } = gate;
    let prepare = &project.tasks.prepare;
    MemoryKey::of("green", (repository, command, measures_coverage, prepare, worktree, machine))
}

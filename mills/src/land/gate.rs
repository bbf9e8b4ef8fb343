//! Running a gate in the pool, whole or for some tests, and the memory of gates that have passed.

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
    text::{command_title, count},
};

use super::{
    failure,
    selection::{Filter, Selection},
};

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
#[derive(Clone, Copy)]
pub struct Run<'a> {
    cast: &'a Cast,
    gate: &'a Gate,
    files: &'a Checkout,
    which_files: Option<&'a str>,
    is_shared: bool,
}

impl<'a> Run<'a> {
    pub fn new(cast: &'a Cast, gate: &'a Gate, files: &'a Checkout) -> Self {
        Self { cast, gate, files, which_files: None, is_shared: false }
    }

    /// Says in the title which files these are: `on the base: cargo test`.
    pub fn titled(self, which_files: &'a str) -> Self {
        Self { which_files: Some(which_files), ..self }
    }

    /// One run serves all the casts that ask for it side by side.
    pub fn shared(self) -> Self {
        Self { is_shared: true, ..self }
    }

    fn call(self, command: &str, which_tests: Option<&str>) -> Shell<'a> {
        let remarks: Vec<_> = self.which_files.into_iter().chain(which_tests).collect();
        let mut title = command_title(self.gate.shown()).to_owned();
        if !remarks.is_empty() {
            title = format!("{}: {title}", remarks.join(", "));
        }
        let call = shell(self.cast, command, self.files).title(title);
        if self.is_shared { call.shared() } else { call }
    }

    fn result_of(self, mut run: ShellRun, command: &str) -> GateResult {
        // A failure of `prepare` keeps its own command.
        let is_own_run = run.command == command;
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
        GateResult { failure, tree, test_results: run.tests }
    }

    /// Runs the gate.
    pub async fn run(self) -> Result<GateResult> {
        self.run_whole(self.call(&self.gate.command, None)).await
    }

    async fn run_whole(self, call: Shell<'a>) -> Result<GateResult> {
        let result = self.result_of(call.await?, &self.gate.command);
        if result.failure.is_none() {
            self.cast.services().memory().write(&setup_key(self.cast, self.gate).await?, &[]);
        }
        Ok(result)
    }

    async fn filtered(self, filter: &Filter, which_tests: &str) -> Result<GateResult> {
        let command = filter.around(&self.gate.command);
        let mut call = self.call(&command, Some(which_tests));
        for (name, value) in &filter.variables {
            call = call.env(*name, value);
        }
        Ok(self.result_of(call.await?, &command))
    }

    /// Has the runner count its tests, with a filter from [`Filter::for_counting`].
    pub async fn count(self, filter: &Filter) -> Result<TestResults> {
        Ok(self.filtered(filter, "only counting the tests").await?.test_results)
    }

    /// Runs the selected tests alone. Such a run proves nothing, and is not remembered.
    pub async fn only(self, selection: &Selection<'_>) -> Result<GateResult> {
        let which_tests = format!("only {}", count(selection.tests().len(), "test"));
        let mut result = self.filtered(&selection.filter, &which_tests).await?;
        if let Some(failure) = &mut result.failure {
            failure.is_of_selected_tests = selection.has_narrowed(&result.test_results);
            failure.evidence.label += ", run for the failed tests alone";
        }
        Ok(result)
    }

    /// The failure of the selected tests, if all of them and no others fail when they run alone.
    pub async fn same_failure(self, selection: &Selection<'_>) -> Result<Option<GateFailure>> {
        let run = self.only(selection).await?;
        let is_the_same = |it: &GateFailure| it.symptom.tests == *selection.tests();
        Ok(run.failure.filter(|failure| is_the_same(failure) && run.tree == self.files.tree))
    }

    /// Like [`Self::remembered`], but the whole gate is spared if `expected` shows the same failure.
    pub async fn expecting(
        self,
        expected: &TestResults,
        ignore_memory: bool,
    ) -> Result<GateResult> {
        let Self { cast, gate, files, .. } = self;
        let memory = cast.services().memory();
        let key = memory_key(cast, gate, files).await?;
        if !gate.measures_coverage
            && let Some(selection) = Selection::of(expected)
            && (ignore_memory || memory.read(&key).is_none())
            && let Some(failure) = self.same_failure(&selection).await?
        {
            memory.forget(&key);
            let test_results = failure.test_results.clone();
            return Ok(GateResult {
                failure: Some(failure),
                tree: files.tree.clone(),
                test_results,
            });
        }
        self.remembered_under(key, ignore_memory).await
    }

    /// Runs the gate unless an earlier cast saw it pass on the same files, and remembers a pass.
    pub async fn remembered(self, ignore_memory: bool) -> Result<GateResult> {
        let key = memory_key(self.cast, self.gate, self.files).await?;
        self.remembered_under(key, ignore_memory).await
    }

    async fn remembered_under(self, key: MemoryKey, ignore_memory: bool) -> Result<GateResult> {
        let Self { cast, gate, files, .. } = self;
        let memory = cast.services().memory();
        let mut call = self.call(&gate.command, None);
        if !ignore_memory {
            call = call.passed_if_remembered(key.clone());
        }
        let run = self.run_whole(call).await?;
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

/// Whether the gate has passed on this machine, on any files, as the machine is now set up.
pub async fn has_worked_here(cast: &Cast, gate: &Gate) -> Result<bool> {
    Ok(cast.services().memory().read(&setup_key(cast, gate).await?).is_some())
}

/// The gate has failed where it should pass, so the set-up is in doubt again.
pub async fn forget_that_it_worked(cast: &Cast, gate: &Gate) -> Result<()> {
    cast.services().memory().forget(&setup_key(cast, gate).await?);
    Ok(())
}

/// The script of a CI job names its pull request, so the checks in it stand for it.
async fn setup_key(cast: &Cast, gate: &Gate) -> Result<MemoryKey> {
    let project = cast.project();
    let scm = cast.services().scm().await?;
    let machine = (cast.services().pool().await?.fingerprint(gate.shown()), &project.sandbox);
    let repository = scm.location().to_string_lossy();
    MemoryKey::of("set-up", (repository, gate.shown(), &project.tasks.prepare, machine))
}

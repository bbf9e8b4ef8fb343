//! Shell calls, in the user's checkout or in the pool.

use pacts::{
    event::{Event, Mark},
    failure::{Failure, Result},
    memory::MemoryKey,
    pool::{Changes, Checkout, Site, Slot},
    process::{Confinement, Exit, Permissions},
    queue::Route,
    shell::{Output, ShellCall, ShellJob, ShellRun},
    test_results::TestResults,
};
use tracing::{Instrument, debug};

use super::{
    excerpt::cause,
    locked,
    rite::{Call, Rite},
    running::RunningCast,
};
use crate::{redact::has_seal, specs, tasks};

impl RunningCast {
    pub(super) async fn run_shell(&self, shell: ShellCall) -> Result<ShellRun> {
        self.note_pooled_call(shell.pooled.as_ref());
        let call = self.shell_call(&shell)?;
        if let Some(result) = call.recall().await {
            return result;
        }
        // The memory is read here, after the journal, so that a resume makes the same calls.
        if let Some(key) = &shell.passed_if_remembered
            && self.services.memory().read(key).is_some()
        {
            debug!(parent: &call.span(), "an earlier cast saw this command pass on these files");
            let run = ShellRun {
                command: shell.command.clone(),
                exit: Exit::Code(0),
                stdout: Output::default(),
                stderr: Output::default(),
                tree: shell.pooled.map(|checkout| checkout.tree),
                denied: None,
                excerpt: None,
                cause: None,
                tests: TestResults::default(),
            };
            let describe = |_: &ShellRun| (Mark::Passed, "passed on these files before".to_owned());
            return call.begin(shell.command).await?.end_as(Ok(run), describe).await;
        }
        if !shell.shared {
            return self.run_in_worktree(call, &shell).await;
        }

        // The worktree is leased first. Otherwise the cast that runs the command could wait for a
        // worktree that is held by a cast which waits for the command.
        if let Some(checkout) = &shell.pooled {
            drop(self.slot(checkout).await?);
        }
        let content = serde_json::to_string(&shell)?;
        // On a worker, siblings have no engine in common, so they share a run through the memory.
        // A failed run is not shared that way, since its log is in its own cast's folder.
        let memory = self.services.memory();
        let key = self.sibling_memory_key(&content)?;
        let content = format!("{} {content}", self.order.project.root.display());
        let once = locked(&self.engine.0.shared_runs).entry(content).or_default().clone();
        let mut unused_call = Some(call);
        let run = once.get_or_try_init(|| async {
            if let Some(run) = key.as_ref().and_then(|key| memory.recall(key)) {
                return Ok(run);
            }
            let call = unused_call.take().map_or_else(|| self.shell_call(&shell), Ok)?;
            let run = self.run_in_worktree(call, &shell).await?;
            if let Some(key) = &key
                && run.passed()
            {
                memory.remember(key, &run);
            }
            Result::<_>::Ok(run)
        });
        let run = run.await?.clone();
        let Some(call) = unused_call else { return Ok(run) };
        debug!(parent: &call.span(), "another cast has run this command, so its result is shared");
        let describe_shared = |run: &ShellRun| {
            let (mark, detail) = describe(run);
            (mark, if detail.is_empty() { "shared".into() } else { detail + ", shared" })
        };
        call.begin(shell.command).await?.end_as(Ok(run), describe_shared).await
    }

    fn sibling_memory_key(&self, content: &str) -> Result<Option<MemoryKey>> {
        let Route::Worker { sender, .. } = &self.order.route else { return Ok(None) };
        MemoryKey::of("shared", (sender, content)).map(Some)
    }

    fn shell_call(&self, shell: &ShellCall) -> Result<Call<'_>> {
        self.call("shell", shell.title.as_ref().unwrap_or(&shell.command), shell)
    }

    /// The user's own checkout, as a place to run in.
    pub(super) async fn checkout_site(&self) -> Site {
        // A cancelled call's programs may still be writing there.
        self.ports().processes.wait_for_dropped().await;
        let root = self.order.project.root.clone();
        let permissions = Permissions { writable: vec![root.clone()], ..Permissions::default() };
        let env = tasks::checkout_variables(&self.order.project.tasks, &root);
        Site { root, env, permissions }
    }

    async fn run_in_worktree(&self, call: Call<'_>, shell: &ShellCall) -> Result<ShellRun> {
        let Some(checkout) = &shell.pooled else {
            let (rite, run) = self.execute(call, shell, self.checkout_site().await).await?;
            return rite.end_as(run, describe).await;
        };
        let mut slot = self.slot(checkout).await?;
        let site = if shell.unprepared {
            Ok(slot.0.restore(checkout).await?)
        } else {
            self.prepare(&mut *slot.0, checkout).await?
        };
        let site = match site {
            Ok(site) => site,
            // The files may be what broke `prepare`, so its failure is this command's result.
            Err(run) => {
                let detail = |_: &_| (Mark::Failed, "not run, since prepare failed".to_owned());
                let run = ShellRun { tree: Some(checkout.tree.clone()), ..run };
                return call.begin(shell.command.clone()).await?.end_as(Ok(run), detail).await;
            }
        };
        let (rite, run) = self.execute(call, shell, site).await?;
        let run = async {
            let run = run?;
            let tree = slot.0.snapshot(Changes::Tracked).await?.tree;
            self.protect(&Checkout { tree: tree.clone(), ..checkout.clone() }).await;
            Ok(ShellRun { tree: Some(tree), ..run })
        };
        let run = rite.end_as(run.await, describe).await?;
        drop(slot);
        if run.exit == Exit::TimedOut {
            self.let_others_go_first().await;
        }
        Ok(run)
    }

    /// The cast's next command may hang too, so it stops counting against `--jobs`, and a cast that
    /// waits for a worktree gets this one.
    async fn let_others_go_first(&self) {
        locked(&self.engine.0.hanging).insert(self.order.id.clone());
        self.release_slot().await;
        self.ports().clock.sleep(specs::TURN_FOR_OTHERS).await;
    }

    /// Restores the checkout and runs `prepare` if it is due. The inner error is a failed `prepare`.
    pub(super) async fn prepare(
        &self,
        slot: &mut dyn Slot,
        checkout: &Checkout,
    ) -> Result<Result<Site, ShellRun>> {
        let mut prepared = self.restore_and_prepare(slot, checkout).await?;
        if let Ok(site) = &mut prepared {
            site.env.extend(tasks::worktree_variables(&self.order.project.tasks, &site.root));
        }
        Ok(prepared)
    }

    async fn restore_and_prepare(
        &self,
        slot: &mut dyn Slot,
        checkout: &Checkout,
    ) -> Result<Result<Site, ShellRun>> {
        let site = slot.restore(checkout).await?;
        let Some(command) = &self.order.project.tasks.prepare else { return Ok(Ok(site)) };
        if slot.is_prepared().await? {
            return Ok(Ok(site));
        }
        let site = slot.begin_prepare(checkout).await?;
        let shell = ShellCall { command: command.clone(), ..ShellCall::default() };
        let title = self.order.project.tasks.shown_prepare().unwrap_or_default();
        let call = self.call("prepare", &title, &shell)?.not_replayed();
        let (rite, run) = self.execute(call, &shell, site).await?;
        let run = rite.end_as(run, describe).await?;
        if !run.passed() {
            return Ok(Err(run));
        }
        slot.keep_prepared().await?;
        Ok(Ok(slot.restore(checkout).await?))
    }

    async fn execute<'a>(
        &'a self,
        call: Call<'a>,
        shell: &ShellCall,
        site: Site,
    ) -> Result<(Rite<'a>, Result<ShellRun>)> {
        if shell.env.values().chain([&shell.command]).any(|text| has_seal(text)) {
            return Err(Failure::setup("a command needs a secret that the journal does not keep")
                .hint("cast afresh, or put the secret in a variable and resume"));
        }
        let _exclusive = match &shell.exclusive {
            Some(lock) => Some(self.ports().locks.lock(lock).await?),
            None => None,
        };
        let spills = self.ports().journal.spill_folder(&self.order.id);
        let Site { root, mut env, permissions } = site;
        env.extend(shell.env.clone());
        let spill = spills.join(format!("{}-{}", call.visit, call.key));
        let job = ShellJob {
            command: shell.command.clone(),
            cwd: shell.cwd.as_ref().map_or_else(|| root.clone(), |cwd| root.join(cwd)),
            env,
            stdin: shell.stdin.clone(),
            timeout: shell.timeout.unwrap_or(specs::SHELL_TIMEOUT),
            confinement: if shell.unconfined {
                Confinement::Unconfined
            } else {
                Confinement::Confined(permissions)
            },
            spill: spill.clone(),
        };
        debug!(parent: &call.span(), cwd = %job.cwd.display(), timeout = ?job.timeout, "the command's limits are set");
        let in_checkout = root == self.order.project.root;
        if shell.unconfined {
            self.engine.revert_git_dir_changes().await?;
        }
        let mut watched = None;
        if in_checkout && !shell.unconfined {
            watched = Some(self.engine.watch_git_dir(&self.order.id)?);
        }
        let rite = call.begin(shell.command.clone()).await?;
        let id = rite.id;
        let listener = move |text: &str| self.show(Event::Output { rite: id, text });
        let run = self.services.shell().run(job, &listener).instrument(rite.span.clone()).await;
        if let Some(watched) = watched {
            watched.finish().await?;
        }
        let run = run.and_then(|run| match &run.denied {
            Some(pause) if pause.is_interruption() => Err(pause.clone()),
            _ => Ok(run),
        });
        let run = match run {
            Ok(run) => self.with_excerpt(self.with_tests(run).await, &spill).await,
            Err(failure) => Err(failure),
        };
        let run = run.map(|run| ShellRun { cause: cause(&run), ..run });
        if let Ok(ShellRun { cause: Some(text), .. }) = &run {
            self.show(Event::Cause { rite: id, text });
        }
        if !shell.unconfined && run.as_ref().is_ok_and(|run| !run.passed()) {
            self.engine.mention_withheld(&*self.processes);
        }
        Ok((rite, run))
    }
}

fn describe(run: &ShellRun) -> (Mark, String) {
    if run.passed() { (Mark::Passed, String::new()) } else { (Mark::Failed, run.exit.to_string()) }
}

//! Shell calls, in the user's checkout or in the pool.

use std::collections::BTreeMap;

use pacts::{
    event::{Event, Mark},
    failure::{Failure, Result},
    memory::MemoryKey,
    pool::{Changes, Checkout, Site, Slot},
    process::{Confinement, Permissions},
    queue::Route,
    shell::{ShellCall, ShellJob, ShellRun},
};

use super::{
    excerpt::cause,
    live::Live,
    locked,
    rite::{Call, Rite},
};
use crate::{redact::has_seal, specs};

impl Live {
    pub(super) async fn run_shell(&self, shell: ShellCall) -> Result<ShellRun> {
        let call = self.shell_call(&shell)?;
        if let Some(result) = call.recall().await {
            return result;
        }
        if !shell.shared {
            return self.place(call, &shell).await;
        }

        // The worktree comes first: a cast that waited for one while others, holding theirs,
        // waited for its run would never get it.
        if let Some(checkout) = &shell.pooled {
            drop(self.slot(checkout).await?);
        }
        let content = serde_json::to_string(&shell)?;
        // On a worker, siblings have no engine in common. A red run's whole log is its own cast's.
        let (memory, key) = (self.services.memory(), self.among_siblings(&content)?);
        let once = locked(&self.caster.0.shared_runs).entry(content).or_default().clone();
        let mut mine = Some(call);
        let run = once.get_or_try_init(|| async {
            if let Some(run) = key.as_ref().and_then(|key| memory.recall(key)) {
                return Ok(run);
            }
            let call = mine.take().map_or_else(|| self.shell_call(&shell), Ok)?;
            let run = self.place(call, &shell).await?;
            if let Some(key) = key.as_ref().filter(|_| run.passed()) {
                memory.remember(key, &run);
            }
            Result::<_>::Ok(run)
        });
        let run = run.await?.clone();
        match mine {
            Some(call) => call.begin(shell.command)?.end_as(Ok(run), |run| {
                let (mark, detail) = describe(run);
                (mark, if detail.is_empty() { "shared".into() } else { detail + ", shared" })
            }),
            None => Ok(run),
        }
    }

    fn among_siblings(&self, content: &str) -> Result<Option<MemoryKey>> {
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
        Site { root, env: BTreeMap::new(), permissions }
    }

    async fn place(&self, call: Call<'_>, shell: &ShellCall) -> Result<ShellRun> {
        let Some(checkout) = &shell.pooled else {
            let (rite, run) = self.execute(call, shell, self.checkout_site().await).await?;
            return rite.end_as(run, describe);
        };
        let mut slot = self.slot(checkout).await?;
        let site = match shell.unprepared {
            true => Ok(slot.0.restore(checkout).await?),
            false => self.prepare(&mut *slot.0, checkout).await?,
        };
        let site = match site {
            Ok(site) => site,
            // The files may be what broke `prepare`, so that is this command's result on them.
            Err(run) => {
                let detail = |_: &_| (Mark::Failed, "not run, since prepare failed".to_owned());
                let run = ShellRun { tree: Some(checkout.tree.clone()), ..run };
                return call.begin(shell.command.clone())?.end_as(Ok(run), detail);
            }
        };
        let (rite, run) = self.execute(call, shell, site).await?;
        let run = async {
            let run = run?;
            Ok(ShellRun { tree: Some(slot.0.snapshot(Changes::Tracked).await?), ..run })
        };
        rite.end_as(run.await, describe)
    }

    /// Restores the checkout and runs `prepare` if it is due. The inner error is its red run.
    pub(super) async fn prepare(
        &self,
        slot: &mut dyn Slot,
        checkout: &Checkout,
    ) -> Result<Result<Site, ShellRun>> {
        let site = slot.restore(checkout).await?;
        let Some(command) = &self.order.project.tasks.prepare else { return Ok(Ok(site)) };
        if slot.is_prepared().await? {
            return Ok(Ok(site));
        }
        slot.prepared(false).await?;
        let shell = ShellCall { command: command.clone(), ..ShellCall::default() };
        let title = self.order.project.tasks.shown_prepare().unwrap_or_default();
        let call = self.call("prepare", &title, &shell)?.aside();
        let (rite, run) = self.execute(call, &shell, site).await?;
        let run = rite.end_as(run, describe)?;
        if !run.passed() {
            return Ok(Err(run));
        }
        slot.prepared(true).await?;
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
        let _turn = match &shell.exclusive {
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
            confinement: match shell.unconfined {
                true => Confinement::Unconfined,
                false => Confinement::Confined(permissions),
            },
            spill: spill.clone(),
        };
        tracing::debug!(cwd = %job.cwd.display(), timeout = ?job.timeout, "a command is placed");
        let in_checkout = root == self.order.project.root;
        if shell.unconfined {
            self.caster.check_watch().await?;
        }
        let watched = (in_checkout && !shell.unconfined)
            .then(|| self.caster.watch(&self.order.id))
            .transpose()?;
        let rite = call.begin(shell.command.clone())?;
        let id = rite.id;
        let listener = move |text: &str| self.show(Event::Output { rite: id, text });
        let run = self.services.shell().run(job, &listener).await;
        if watched.map(drop).is_some() {
            self.caster.check_watch().await?;
        }
        let run = run.and_then(|run| match &run.denied {
            Some(pause) if pause.is_interruption() => Err(pause.clone()),
            _ => Ok(run),
        });
        let run = async { self.with_excerpt(run?, &spill).await }.await;
        if let Some(text) = run.as_ref().ok().and_then(cause) {
            self.show(Event::Cause { rite: id, text: &text });
        }
        Ok((rite, run))
    }
}

fn describe(run: &ShellRun) -> (Mark, String) {
    match run.passed() {
        true => (Mark::Passed, String::new()),
        false => (Mark::Failed, run.exit.to_string()),
    }
}

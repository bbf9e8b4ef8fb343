//! The one landing path: the project's hooks, the guard, the gate, and then a commit of exactly
//! the tree that passed.

use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    heal::{Draft, Fault, Obstacle},
    pool::Checkout,
    scm::Hook,
    shell::ShellRun,
    step::{Outcome, Step, next},
};
use serde::{Deserialize, Serialize};

use super::{
    memory,
    pull::{StandDown, Tend},
    repair::Judge,
    runs,
    vet::Inspect,
};

#[derive(Serialize, Deserialize)]
pub struct RunHooks(pub Draft);

impl Step for RunHooks {
    type Exits = (Inspect, RunHooks, Judge, StandDown);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut draft) = self;
        let hooks = commit_hooks(cast, &draft).await?;
        if hooks.is_empty() {
            return next(Inspect(draft));
        }
        let message = cast.services().prompts().commit_message(&draft);
        let run = run_hooks(cast, &hooks, &message, &draft.checkout()).await?;
        let changed = draft.update(run.tree.clone());
        let Some(red) = runs::judge(cast, &run, false) else {
            return next(Inspect(Draft { message: Some(run.stdout.text()), ..draft }));
        };
        if red.fault == Fault::Denied {
            return next(StandDown(draft, red.inherited()));
        }
        // A hook that formats fails once, to say that it did.
        if changed && !draft.hooks_went_round {
            return next(RunHooks(Draft { hooks_went_round: true, ..draft }));
        }

        let base = runs::base_checkout(cast, &draft.work).await?;
        let on_base = run_hooks(cast, &hooks, &message, &base).await?;
        let on_base = runs::judge(cast, &on_base, false);
        if on_base.is_some_and(|base| base.symptom.overlaps(&red.symptom)) {
            let why = format!(
                "`{}` fails, and on the base too:\n{}\nif it needs an ignored file, name that in \
                 .worktreeinclude",
                red.command, red.gist
            );
            return next(StandDown(draft, why));
        }
        next(Judge(draft.refused_by_hook(red)))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(StandDown(self.0, failure.in_full()))
    }
}

/// The hooks that git would run for this commit.
async fn commit_hooks(cast: &Cast, draft: &Draft) -> Result<Vec<Hook>> {
    let clean_merge = draft.merge.is_some() && !draft.had_conflicts() && !draft.is_worked_on();
    let first = if clean_merge { Hook::PreMergeCommit } else { Hook::PreCommit };
    let mut hooks = cast.services().scm().await?.hooks().await?;
    hooks.retain(|hook| [first, Hook::PrepareCommitMsg, Hook::CommitMsg].contains(hook));
    Ok(hooks)
}

/// Hooks print to standard error, so standard output is the message as they left it.
async fn run_hooks(
    cast: &Cast,
    hooks: &[Hook],
    message: &str,
    checkout: &Checkout,
) -> Result<ShellRun> {
    const FILE: &str = ".git/COMMIT_EDITMSG";
    let source = if checkout.merging.is_some() { "merge" } else { "message" };
    let calls = hooks.iter().map(|hook| {
        let arguments = match hook {
            Hook::PrepareCommitMsg => format!(" -- {FILE} {source}"),
            Hook::CommitMsg => format!(" -- {FILE}"),
            _ => String::new(),
        };
        format!("git hook run --ignore-missing {}{arguments} && ", hook.name())
    });
    let script = format!("cat > {FILE} && {}git stripspace < {FILE}", calls.collect::<String>());
    let names: Vec<_> = hooks.iter().map(|hook| hook.name()).collect();
    let title = format!("git hooks: {}", names.join(", "));
    let place = if checkout.branch == checkout.base { "on the base: " } else { "" };
    let run = runs::gate(cast, &script, checkout).title(format!("{place}{title}"));
    let run = run.stdin(message).await?;
    // Unless it is `prepare` that failed.
    Ok(if run.command == script { ShellRun { command: title, ..run } } else { run })
}

#[derive(Serialize, Deserialize)]
pub struct RunGate(pub Draft);

impl Step for RunGate {
    type Exits = (Commit, RunHooks, Judge, StandDown);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut draft) = self;
        for gate in runs::gates_of(cast, &draft)? {
            if draft.work.has_proven(&gate, &draft.tree) {
                continue;
            }
            let run = runs::gate(cast, &gate, &draft.checkout());
            let covering = draft
                .job
                .as_ref()
                .is_some_and(|job| job.covering && job.gate.as_ref() == Some(&gate));
            let (red, tree) = memory::gate(cast, &draft.work, run, covering).await?;
            match (draft.update(tree), red) {
                (true, _) if !draft.gate_went_round => {
                    return next(RunHooks(Draft { gate_went_round: true, ..draft }));
                }
                (_, Some(red)) => return next(Judge(Draft { red: Some(red), ..draft })),
                (true, None) => {
                    let why = format!(
                        "`{gate}` changes tracked files on every run, so no tree is proven green"
                    );
                    return next(StandDown(draft.beaten(), why));
                }
                (false, None) => draft.work.proven.push((gate, draft.tree.clone())),
            }
        }
        next(Commit(draft))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(StandDown(self.0, failure.in_full()))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Commit(Draft);

impl Step for Commit {
    type Exits = (Tend, StandDown);

    async fn run(self, cast: &Cast) -> Outcome<Self> {
        let Self(mut draft) = self;
        if draft.is_empty() {
            let note = "it failed and then passed on the same files, so it may be flaky";
            return next(Tend(draft.work.with(Obstacle::waiting(note))));
        }
        let scm = cast.services().scm().await?;
        let message = draft
            .message
            .take()
            .unwrap_or_else(|| cast.services().prompts().commit_message(&draft));
        let new = draft.commit(message, false);
        let tip = cast
            .medium(
                "commit",
                new.message.lines().next().unwrap_or_default(),
                &new,
                scm.commit(&new),
            )
            .await?;

        if draft.calls > 0 && draft.had_conflicts() {
            cast.services().mender().await?.set_precedents(&draft).await?;
        }

        // Kept from this moment, so that nothing that happens next can lose it.
        let work = draft.land(tip);
        scm.keep(&work.green_ref(work.by_agent), &work.tip).await?;
        scm.forget(&work.green_ref(!work.by_agent)).await?;
        next(Tend(work))
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        next(StandDown(self.0, failure.in_full()))
    }
}

//! Runs `prepare`, the hooks and the gate on the base, and says what keeps each from passing.

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    forge::CheckState,
    land::{Gate, GateFailure},
    pool::Checkout,
    scm::{Branch, Hook},
    setup_check::{SetupCheck, SetupChecker, SetupPart, SetupReport},
    text::command_title,
};
use serde::{Deserialize, Serialize};
use tracing::debug;

use crate::{
    heal::survey::fetch_base,
    land::{gate, hooks, message},
    setup_fault,
};

/// A heal never commits on the base, and many projects have a hook that forbids it.
const BRANCH_FOR_HOOKS: &str = "fix/rituals-doctor";

/// A heal words its messages in one of these ways, or like the project's own commits.
const MESSAGES: [&str; 2] = ["Repair the failing test\n", "fix: repair the failing test\n"];
const OWN_MESSAGES_TRIED: usize = 3;

pub struct Checker;

#[derive(Serialize, Deserialize)]
struct Base {
    files: Checkout,
    remote: Option<String>,
    is_red_on_forge: bool,
}

#[async_trait]
impl SetupChecker for Checker {
    async fn check_setup(&self, cast: &Cast) -> Result<SetupReport> {
        let base = cast.medium("read", "the base", (), read_base(cast)).await?;
        let mut checks = Vec::from_iter(check_prepare(cast, &base).await?);
        // Every other command would run `prepare` first, and fail as it did.
        if checks.iter().all(|check| check.passed) {
            checks.push(check_hooks(cast, &base).await?);
            checks.push(check_gate(cast, &base).await?);
        }
        Ok(SetupReport { checks })
    }
}

/// If the forge cannot say where the base is, the commit that the user has checked out stands in.
async fn read_base(cast: &Cast) -> Result<Base> {
    let scm = cast.services().scm().await?;
    let on_forge = async {
        let forge = cast.services().forge(None).await?;
        let base = fetch_base(&*forge, &*scm, cast.project()).await?;
        Result::<_>::Ok((base, forge.remote().map(str::to_owned)))
    };
    let (branch, head, checks, remote) = match on_forge.await {
        Ok((base, remote)) => (base.branch, base.head, base.checks, remote),
        Err(failure) if failure.is_interruption() => return Err(failure),
        Err(failure) => {
            debug!("the commit that is checked out stands in for the base: {failure}");
            let head = scm.commit_named("HEAD").await?.ok_or(failure)?;
            let branch = scm.current_branch().await?;
            (branch.unwrap_or_else(|| Branch::new("rituals")), head, Vec::new(), None)
        }
    };
    let files = Checkout {
        tree: scm.tree_of(&head).await?,
        head: head.clone(),
        branch: branch.clone(),
        merging: None,
        foreign_pull: None,
        base: branch,
        base_head: head,
    };
    let is_red_on_forge = checks.iter().any(|check| check.state == CheckState::Failed);
    Ok(Base { files, remote, is_red_on_forge })
}

async fn check_prepare(cast: &Cast, base: &Base) -> Result<Option<SetupCheck>> {
    let Some(shown) = cast.project().tasks.shown_prepare() else { return Ok(None) };
    // Any call in the pool runs `prepare` if it is due, and has its failure for a result.
    let run = cast.shell(":").title("set the worktree up").on(&base.files).await?;
    let subject = format!("`{}`", command_title(&shown));
    let failure = gate::failure_of(cast, &run, false);
    verdict(cast, base, SetupPart::Prepare, &subject, failure).await.map(Some)
}

async fn check_hooks(cast: &Cast, base: &Base) -> Result<SetupCheck> {
    let mut installed = cast.services().scm().await?.hooks().await?;
    if base.remote.is_none() {
        installed.retain(|hook| *hook != Hook::PrePush);
    }
    if installed.is_empty() {
        return Ok(passed(SetupPart::Hooks, "there are none that a heal would run".to_owned()));
    }
    let (subject, failure) = match first_failing_hook(cast, base, &installed).await? {
        Some((hooks, failure)) => (names_of(&hooks), Some(failure)),
        None => (names_of(&installed), None),
    };
    verdict(cast, base, SetupPart::Hooks, &subject, failure).await
}

fn names_of(hooks: &[Hook]) -> String {
    let names: Vec<_> = hooks.iter().map(|hook| hook.name()).collect();
    format!("git's hook for {}", names.join(", "))
}

async fn first_failing_hook(
    cast: &Cast,
    base: &Base,
    installed: &[Hook],
) -> Result<Option<(Vec<Hook>, GateFailure)>> {
    let start = Checkout { branch: Branch::new(BRANCH_FOR_HOOKS), ..base.files.clone() };
    for (hook, is_clean_merge) in [(Hook::PreCommit, false), (Hook::PreMergeCommit, true)] {
        let mut files = start.clone();
        let mut failure = hooks::on_files(cast, is_clean_merge, &mut files).await?;
        // A hook that formats fails once, to say that it has changed a file.
        if failure.is_some() && files != start {
            failure = hooks::on_files(cast, is_clean_merge, &mut files).await?;
        }
        if let Some(failure) = failure {
            return Ok(Some((vec![hook], failure)));
        }
    }

    let own = cast.services().scm().await?.log(&start.head, None, OWN_MESSAGES_TRIED).await?;
    let mut messages = Vec::from(MESSAGES.map(str::to_owned));
    messages.extend(own.into_iter().map(|commit| commit.message));
    if let Some(refusal) = message::choose(cast, &messages, &[], &start).await?.refusal {
        return Ok(Some((hooks::for_messages(cast).await?, refusal)));
    }

    if let Some(remote) = &base.remote
        && installed.contains(&Hook::PrePush)
        && let Some(failure) = hooks::pre_push(cast, remote, &start, &start.head).await?
    {
        return Ok(Some((vec![Hook::PrePush], failure)));
    }
    Ok(None)
}

/// The run is never taken from the memory, since it is this machine that is in question.
async fn check_gate(cast: &Cast, base: &Base) -> Result<SetupCheck> {
    let Some(command) = &cast.project().tasks.gate else {
        let Failure { message, hint, .. } = gate::missing(cast);
        return Ok(SetupCheck { part: SetupPart::Gate, passed: false, detail: message, fix: hint });
    };
    let gate = Gate::new(command);
    let run = gate::Run::new(cast, &gate, &base.files).titled("on the base").run().await?;
    let subject = format!("`{}`", command_title(command));
    verdict(cast, base, SetupPart::Gate, &subject, run.failure).await
}

fn passed(part: SetupPart, detail: String) -> SetupCheck {
    SetupCheck { part, passed: true, detail, fix: None }
}

async fn verdict(
    cast: &Cast,
    base: &Base,
    part: SetupPart,
    subject: &str,
    failure: Option<GateFailure>,
) -> Result<SetupCheck> {
    let place = format!("on {} at {}", base.files.base, base.files.head.short());
    let Some(failure) = failure else {
        return Ok(passed(part, format!("{subject} passes {place}")));
    };
    let ignored = cast.services().pool().await?.ignored_files().await?;
    let mut lines = vec![format!("{subject} fails {place}")];
    let fix = match setup_fault::diagnose(&failure, &cast.project().root, &ignored) {
        Some(fault) => {
            lines.push(fault.cause());
            fault.fix()
        }
        None if base.is_red_on_forge => {
            "CI fails on this commit too; `rituals cast heal.main` repairs the base".to_owned()
        }
        None => "`rituals log` has the output; a worktree holds only what is committed, what \
                 `circle.prepare` makes and what .worktreeinclude names"
            .to_owned(),
    };
    lines.extend(failure.summary.iter().map(|line| format!("  {line}")));
    Ok(SetupCheck { part, passed: false, detail: lines.join("\n"), fix: Some(fix) })
}

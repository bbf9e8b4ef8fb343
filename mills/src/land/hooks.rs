//! The project's git hooks, run confined in the pool.

use std::sync::LazyLock;

use pacts::{
    cast::Cast,
    failure::Result,
    land::{Fault, GateFailure},
    pool::Checkout,
    scm::{CommitId, Hook},
    shell::ShellRun,
};

use regex::Regex;

use super::gate;
use crate::log::pattern;

/// How shells, pre-commit, husky and lint-staged say that a program is not there.
static LACKS_A_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?mx-u)
          :\ (command\ )?not\ found$ | `[!-~]+`\ not\ found | command\ not\ found\ in\ PATH
        | No\ module\ named\ pre_commit | \[ENOENT\] | cannot\ (run|exec)\ ",
    )
});

const MESSAGE_FILE: &str = ".git/COMMIT_EDITMSG";

/// `git hook run` cannot give a hook its input before git 2.40.
const PRE_PUSH: &str = r#"hook=$(git rev-parse --git-path hooks/pre-push); [ ! -x "$hook" ] || "$hook" "$RITUALS_REMOTE" "$RITUALS_REMOTE""#;

pub enum MessageVerdict {
    /// With the commit message as the hooks left it.
    Passed(String),
    Refused(Box<GateFailure>),
}

/// Runs the hook that git runs on a commit's files, and takes what it changes into `files`.
/// Gives its failure.
pub async fn on_files(
    cast: &Cast,
    is_clean_merge: bool,
    files: &mut Checkout,
) -> Result<Option<GateFailure>> {
    let hook = if is_clean_merge { Hook::PreMergeCommit } else { Hook::PreCommit };
    if !cast.services().scm().await?.hooks().await?.contains(&hook) {
        return Ok(None);
    }
    let run = run_on_files(cast, hook, files).await?;
    if let Some(tree) = &run.tree {
        files.tree = tree.clone();
    }
    Ok(failure_of(cast, &run))
}

/// A failure of the pre-commit hook.
pub struct HookFailure {
    pub failure: GateFailure,
    /// It lacks a program, or the sandbox has stopped it.
    pub cannot_start: bool,
}

/// Runs the pre-commit hook only to see whether it works. What it changes is dropped.
pub async fn try_pre_commit(cast: &Cast, files: &Checkout) -> Result<Option<HookFailure>> {
    let run = run_on_files(cast, Hook::PreCommit, files).await?;
    let Some(failure) = failure_of(cast, &run) else { return Ok(None) };
    let cannot_start = run.denied.is_some() || LACKS_A_PROGRAM.is_match(&run.text());
    Ok(Some(HookFailure { failure, cannot_start }))
}

async fn run_on_files(cast: &Cast, hook: Hook, files: &Checkout) -> Result<ShellRun> {
    let script = format!("git hook run --ignore-missing {}", hook.name());
    run(cast, &[hook], &script, "", files).await
}

/// The project's hooks that read or rewrite a commit's message.
pub async fn for_messages(cast: &Cast) -> Result<Vec<Hook>> {
    let mut hooks = cast.services().scm().await?.hooks().await?;
    hooks.retain(|hook| [Hook::PrepareCommitMsg, Hook::CommitMsg].contains(hook));
    Ok(hooks)
}

/// Runs `hooks` on the message of a commit of `files`. As in git, a file that they change is no
/// part of the commit.
pub async fn on_message(
    cast: &Cast,
    hooks: &[Hook],
    message: &str,
    files: &Checkout,
) -> Result<MessageVerdict> {
    if hooks.is_empty() {
        return Ok(MessageVerdict::Passed(message.to_owned()));
    }
    let script = message_script(hooks, files.merging.is_some());
    let run = run(cast, hooks, &script, message, files).await?;
    Ok(match failure_of(cast, &run) {
        Some(failure) => MessageVerdict::Refused(Box::new(failure)),
        None => MessageVerdict::Passed(run.stdout.text()),
    })
}

async fn run(
    cast: &Cast,
    hooks: &[Hook],
    script: &str,
    input: &str,
    files: &Checkout,
) -> Result<ShellRun> {
    let names: Vec<_> = hooks.iter().map(|hook| hook.name()).collect();
    let name = format!("git hooks: {}", names.join(", "));
    let place = if files.branch == files.base { "on the base: " } else { "" };
    let call = gate::shell(cast, script, files).title(format!("{place}{name}"));
    let run = call.stdin(input).await?;

    // A report shows the hooks' name as the command. If `prepare` failed first, it keeps its own.
    if run.command == script {
        return Ok(ShellRun { command: name, ..run });
    }
    Ok(run)
}

fn failure_of(cast: &Cast, run: &ShellRun) -> Option<GateFailure> {
    let failure = gate::failure_of(cast, run, false)?;
    Some(GateFailure { fault: Fault::Hook, ..failure })
}

/// Git sends the hooks' output to standard error, so standard output has the message alone.
fn message_script(hooks: &[Hook], is_merge: bool) -> String {
    let mut commands = vec![format!("cat > {MESSAGE_FILE}")];
    for hook in hooks {
        let source = match hook {
            Hook::PrepareCommitMsg if is_merge => " merge",
            Hook::PrepareCommitMsg => " message",
            _ => "",
        };
        let name = hook.name();
        commands.push(format!("git hook run --ignore-missing {name} -- {MESSAGE_FILE}{source}"));
    }
    commands.push(format!("git stripspace < {MESSAGE_FILE}"));
    commands.join(" && ")
}

/// Runs the pre-push hook for a push of the head of `files` over `remote_head`. Gives its failure.
pub async fn pre_push(
    cast: &Cast,
    remote: &str,
    files: &Checkout,
    remote_head: &CommitId,
) -> Result<Option<GateFailure>> {
    let Checkout { branch, head, .. } = files;
    let run = gate::shell(cast, PRE_PUSH, files)
        .title("git hooks: pre-push")
        .env("RITUALS_REMOTE", remote)
        // An upload to Git LFS needs the user's credentials, so the push itself makes it.
        .env("GIT_LFS_SKIP_PUSH", "1")
        .stdin(format!("refs/heads/{branch} {head} refs/heads/{branch} {remote_head}\n"))
        .await?;
    Ok(gate::failure_of(cast, &run, false))
}

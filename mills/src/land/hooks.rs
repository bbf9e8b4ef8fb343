//! The project's git hooks, run confined in the pool.

use pacts::{
    cast::Cast,
    failure::Result,
    land::{Fault, GateFailure},
    pool::Checkout,
    scm::{CommitId, Hook},
    shell::ShellRun,
};

use super::gate;

const MESSAGE_FILE: &str = ".git/COMMIT_EDITMSG";

/// `git hook run` cannot give a hook its input before git 2.40.
const PRE_PUSH: &str = r#"hook=$(git rev-parse --git-path hooks/pre-push); [ ! -x "$hook" ] || "$hook" "$RITUALS_REMOTE" "$RITUALS_REMOTE""#;

pub enum HookRun {
    /// With the commit message as the hooks left it.
    Passed {
        message: String,
    },
    Failed(Box<GateFailure>),
}

/// The hooks that git would run for a commit, of those that the project has.
pub async fn for_commit(cast: &Cast, is_clean_merge: bool) -> Result<Vec<Hook>> {
    let first = if is_clean_merge { Hook::PreMergeCommit } else { Hook::PreCommit };
    let mut hooks = cast.services().scm().await?.hooks().await?;
    hooks.retain(|hook| [first, Hook::PrepareCommitMsg, Hook::CommitMsg].contains(hook));
    Ok(hooks)
}

/// Runs the hooks, and takes what they change into `files`.
pub async fn run(
    cast: &Cast,
    hooks: &[Hook],
    message: &str,
    files: &mut Checkout,
) -> Result<HookRun> {
    if hooks.is_empty() {
        return Ok(HookRun::Passed { message: message.to_owned() });
    }
    let script = script(hooks, files.merging.is_some());
    let names: Vec<_> = hooks.iter().map(|hook| hook.name()).collect();
    let name = format!("git hooks: {}", names.join(", "));
    let place = if files.branch == files.base { "on the base: " } else { "" };
    let call = gate::shell(cast, &script, files).title(format!("{place}{name}"));
    let mut run = call.stdin(message).await?;
    if let Some(tree) = &run.tree {
        files.tree = tree.clone();
    }

    // A report shows the hooks' name as the command. If `prepare` failed first, it keeps its own.
    if run.command == script {
        run = ShellRun { command: name, ..run };
    }
    Ok(match gate::failure_of(cast, &run, false) {
        Some(failure) => HookRun::Failed(Box::new(GateFailure { fault: Fault::Hook, ..failure })),
        None => HookRun::Passed { message: run.stdout.text() },
    })
}

/// Git sends the hooks' output to standard error, so standard output has the message alone.
fn script(hooks: &[Hook], is_merge: bool) -> String {
    let source = if is_merge { "merge" } else { "message" };
    let mut commands = vec![format!("cat > {MESSAGE_FILE}")];
    for hook in hooks {
        let arguments = match hook {
            Hook::PrepareCommitMsg => format!(" -- {MESSAGE_FILE} {source}"),
            Hook::CommitMsg => format!(" -- {MESSAGE_FILE}"),
            Hook::PreCommit | Hook::PreMergeCommit | Hook::PrePush => String::new(),
        };
        commands.push(format!("git hook run --ignore-missing {}{arguments}", hook.name()));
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

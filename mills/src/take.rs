//! `rituals take`: opens the work that a heal did not push in a worktree of the user's.

mod attempt;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use pacts::{
    agent::SavedConversation,
    failure::Result,
    forge::{ForgeKind, Home, PullNumber},
    heal::{KeptRebase, PullName},
    project::Project,
    scm::{Branch, Destination, Scm},
    services::Services,
    take::{TakenAttempt, Taking},
    text::{digest, shell_word},
};

use self::attempt::Attempt;
use crate::pull_name;

/// A draft's message is ours, so the user's commit replaces the draft.
const COMMIT_A_DRAFT: &str = "git add --all && git commit --amend --reset-author";

pub struct Take {
    /// Where the worktrees go. Nothing of ours ever removes one.
    pub folder: PathBuf,
}

#[async_trait]
impl Taking for Take {
    async fn take(
        &self,
        services: &dyn Services,
        project: &Project,
        target: &PullName,
        forge: Option<ForgeKind>,
    ) -> Result<TakenAttempt> {
        let number = pull_name::number_of(services, forge, target).await?;
        let scm = services.scm().await?;
        let attempt = attempt::find(services, project, forge, number).await?;
        let path = self.path_for(&*scm, project, number, &attempt);
        let mut taken = TakenAttempt {
            number,
            created: scm.add_worktree(&path, &attempt.commit).await?,
            path,
            ref_name: format!("refs/rituals/{}", attempt.name),
            commit: attempt.commit.clone(),
            green: attempt.is_green,
            continue_with: None,
            push_with: Vec::new(),
            notes: Vec::new(),
        };

        // The worktree is of use without either command, so neither may fail the whole.
        match command_to_continue(services, attempt.conversation.as_ref(), &taken.path) {
            Ok(Some(command)) => taken.continue_with = Some(command),
            Ok(None) => taken.notes.push("there is no conversation to continue".to_owned()),
            Err(failure) => {
                taken.notes.push(format!("the conversation cannot be continued: {failure}"));
            }
        }
        if !attempt.is_green {
            taken.notes.push("these changes are unchecked, so read them first".to_owned());
            taken.push_with.push(COMMIT_A_DRAFT.to_owned());
        }
        if let Err(failure) = add_push_command(services, forge, &attempt, &mut taken).await {
            taken.notes.push(format!("the branch to push to is not known: {failure}"));
        }
        Ok(taken)
    }

    fn describe(&self, taken: &TakenAttempt) -> String {
        let work = if taken.green { "green work" } else { "attempt" };
        let subject = pull_name::describe(taken.number);
        let mut lines = Vec::new();
        if taken.created {
            lines.push(format!("The {work} for {subject} is in a new worktree of yours:"));
        } else {
            lines.push(format!("The {work} for {subject} is in the worktree, as you left it:"));
        }
        let path = shell_word(&taken.path.to_string_lossy());
        lines.push(format!("  cd {path}"));
        if let Some(command) = &taken.continue_with {
            lines.push("To continue the agent's conversation there:".to_owned());
            lines.push(format!("  {command}"));
        }
        if !taken.push_with.is_empty() {
            lines.push("To push from there:".to_owned());
            lines.extend(taken.push_with.iter().map(|command| format!("  {command}")));
        }
        lines.push("To remove the worktree when you are done:".to_owned());
        lines.push(format!("  git worktree remove {path}"));
        lines.extend(taken.notes.iter().map(|note| format!("note: {note}")));
        lines.join("\n")
    }
}

impl Take {
    /// Each attempt has its own folder, so a newer one never replaces what the user has edited.
    fn path_for(
        &self,
        scm: &dyn Scm,
        project: &Project,
        number: Option<PullNumber>,
        attempt: &Attempt,
    ) -> PathBuf {
        let repository = digest([scm.location().as_os_str().as_encoded_bytes()]);
        let name = project.root.file_name().unwrap_or_default().to_string_lossy();
        let target = number.map_or("base".to_owned(), |number| number.0.to_string());
        let folder = format!("{name}-{target}-{}", attempt.commit.short());
        self.folder.join(format!("{repository:.8}")).join(folder)
    }
}

fn command_to_continue(
    services: &dyn Services,
    conversation: Option<&SavedConversation>,
    worktree: &Path,
) -> Result<Option<String>> {
    let Some(SavedConversation { agent, id }) = conversation else { return Ok(None) };
    let words = services.agent(Some(*agent))?.hand_over(id, worktree)?;
    let words: Vec<_> = words.iter().map(|word| shell_word(word)).collect();
    Ok(Some(words.join(" ")))
}

async fn add_push_command(
    services: &dyn Services,
    forge: Option<ForgeKind>,
    attempt: &Attempt,
    taken: &mut TakenAttempt,
) -> Result<()> {
    let forge = services.forge(forge).await?;
    let Some(number) = taken.number else {
        let branch = Branch::new(format!("repair-{}", attempt.commit.short()));
        taken.push_with.push(push_command(forge.remote().unwrap_or("."), &branch));
        taken.notes.push(format!("the push makes the branch {branch}, to be merged into the base"));
        return Ok(());
    };
    let Some(pull) = forge.pull(number).await? else {
        taken.notes.push("the pull request is not open any more".to_owned());
        return Ok(());
    };
    let remote = match &pull.home {
        Home::Here(Destination::Local) => ".",
        Home::Here(Destination::Remote(remote)) | Home::Fork { remote: Some(remote), .. } => remote,
        Home::Fork { remote: None, repository, .. } => {
            taken
                .notes
                .push(format!("its branch is in {repository}, for which you have no remote"));
            return Ok(());
        }
        Home::Gone => {
            taken.notes.push("its branch has been deleted".to_owned());
            return Ok(());
        }
    };

    if let Some(KeptRebase { old_head, left }) = &attempt.rebase {
        if !left.is_empty() {
            let commits: Vec<_> = left.iter().map(|commit| commit.short()).collect();
            taken.push_with.push(format!("git cherry-pick {}", commits.join(" ")));
        }
        if pull.head != *old_head {
            let branch = &pull.branch;
            let old_head = old_head.short();
            taken
                .notes
                .push(format!("this rebases {branch} at {old_head}, and that has moved since"));
        }
        let lease =
            shell_word(&format!("--force-with-lease=refs/heads/{}:{old_head}", pull.branch));
        taken.push_with.push(format!("{} {lease}", push_command(remote, &pull.branch)));
        return Ok(());
    }
    // A head that this clone lacks is not in the attempt's history either.
    let shared = services.scm().await?.merge_base(&pull.head, &attempt.commit).await;
    if !shared.is_ok_and(|shared| shared.as_ref() == Some(&pull.head)) {
        taken.notes.push(format!("{} has moved since, so it is merged in first", pull.branch));
        let branch = shell_word(&format!("refs/heads/{}", pull.branch));
        taken.push_with.push(format!("git pull --no-rebase {} {branch}", shell_word(remote)));
    }
    taken.push_with.push(push_command(remote, &pull.branch));
    Ok(())
}

fn push_command(remote: &str, branch: &Branch) -> String {
    let refspec = shell_word(&format!("HEAD:refs/heads/{branch}"));
    format!("git push {} {refspec}", shell_word(remote))
}

//! Finds the work that is kept for a pull request.

use pacts::{
    agent::SavedConversation,
    failure::{Failure, Result},
    forge::{ForgeKind, PullNumber},
    heal::{KeptRebase, PullRecord, RecordKey},
    project::Project,
    scm::{CommitId, Scm},
    services::Services,
};

use crate::claim::repository_name;
use crate::pull_name;

pub struct Attempt {
    /// Its name under `refs/rituals/`.
    pub name: String,
    pub commit: CommitId,
    pub is_green: bool,
    pub conversation: Option<SavedConversation>,
    pub rebase: Option<KeptRebase>,
}

pub async fn find(
    services: &dyn Services,
    project: &Project,
    forge: Option<ForgeKind>,
    number: Option<PullNumber>,
) -> Result<Attempt> {
    let scm = services.scm().await?;
    let record = match services.forge(forge).await {
        Ok(forge) => {
            let key = RecordKey { repository: repository_name(&*forge, &*scm), number };
            services.records().read(&key)?
        }
        // The work is on this machine, so it can be taken with no access to the forge.
        Err(_) => record_of_checkout(services, project, number)?,
    };
    if let Some(attempt) = in_record(&*scm, &record).await? {
        return Ok(attempt);
    }
    if let Some(attempt) = in_refs(&*scm, number).await? {
        return Ok(attempt);
    }
    let hint = match record.attempt {
        Some(attempt) if attempt.root != project.root => {
            format!("it was healed in {}, so run this there", attempt.root.display())
        }
        _ => "`rituals inbox` lists what waits for you".to_owned(),
    };
    let subject = pull_name::describe(number);
    Err(Failure::setup(format!("this repository has no kept work for {subject}")).hint(hint))
}

fn record_of_checkout(
    services: &dyn Services,
    project: &Project,
    number: Option<PullNumber>,
) -> Result<PullRecord> {
    // A record that is damaged may be another project's, and the refs can do without it.
    for (key, record) in services.records().list(None)?.into_iter().flatten() {
        let attempt_is_here = record.attempt.as_ref().is_some_and(|it| it.root == project.root);
        let commits_are_here = record.kept.as_ref().is_some_and(|it| it.root == project.root);
        if key.number == number && (attempt_is_here || commits_are_here) {
            return Ok(record);
        }
    }
    Ok(PullRecord::default())
}

/// The record's latest attempt, or else its green commits, if this repository still has the ref.
async fn in_record(scm: &dyn Scm, record: &PullRecord) -> Result<Option<Attempt>> {
    let green_name = record.kept.as_ref().map(|kept| &kept.name);
    let latest = record.attempt.iter();
    let latest = latest.map(|it| (&it.name, it.conversation.clone(), it.rebase.clone()));
    let green = record.kept.iter().map(|kept| (&kept.name, None, kept.rebase()));
    for (name, conversation, rebase) in latest.chain(green) {
        if let Some(commit) = scm.commit_named(&format!("refs/rituals/{name}")).await? {
            let is_green = green_name == Some(name);
            return Ok(Some(Attempt {
                name: name.clone(),
                commit,
                is_green,
                conversation,
                rebase,
            }));
        }
    }
    Ok(None)
}

/// The newest commit among the refs. The first release kept no records, and a cast that is cut off
/// leaves its edits in none.
async fn in_refs(scm: &dyn Scm, number: Option<PullNumber>) -> Result<Option<Attempt>> {
    // The base's work is stored under 0.
    let stored_number = number.map_or(0, |number| number.0);
    let mut attempts = Vec::new();
    for (folder, is_green) in [("kept", false), ("green", true)] {
        for (name, commit) in scm.kept(&format!("{folder}/{stored_number}")).await? {
            let made = scm.commit_time(&commit).await?;
            attempts
                .push((made, Attempt { name, commit, is_green, conversation: None, rebase: None }));
        }
    }
    // Of equal times this takes the last, which is the green one.
    Ok(attempts.into_iter().max_by_key(|(made, _)| *made).map(|(_, attempt)| attempt))
}

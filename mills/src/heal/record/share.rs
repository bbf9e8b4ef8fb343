//! The copy of a record that outlives a worker or a CI runner.
//!
//! It is the message of the commit `refs/rituals/shared/N` on the remote. The commits that the record
//! names are that commit's parents, so they travel with it.

mod copy;

use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    forge::{Forge, ForgeKind, PullNumber},
    heal::{KeptCommits, Options, PullRecord, RecordKey, Sharing, UnwrittenRef},
    project::Project,
    queue::Route,
    scm::{CommitId, NewCommit, Pushed, Scm},
    services::Services,
};

use super::inbox;
use crate::{
    claim::repository_name,
    heal::{Heal, patch, refs},
};

#[async_trait]
impl Sharing for Heal {
    async fn fetch_records(&self, services: &dyn Services, project: &Project) -> Result<()> {
        // A folder that is no repository has nothing to fetch.
        let Ok(scm) = services.scm().await else { return Ok(()) };
        let remotes = scm.remotes().await?;
        let wanted = project.forge.remote.as_deref().unwrap_or("origin");
        let named = remotes.iter().find(|remote| remote.name == wanted);
        let Some(remote) = named.or(remotes.first()) else { return Ok(()) };
        if scm.kept_on(&remote.name, refs::SHARED).await?.is_empty() {
            return Ok(());
        }
        let Some(shared) = SharedRecords::open(services, &project.root, None).await? else {
            return Ok(());
        };
        for key in shared.fetch().await? {
            if let Some(number) = key.number
                && shared.forge.pull(number).await?.is_none()
            {
                services.records().update(&key, &mut inbox::close)?;
            }
        }
        Ok(())
    }
}

/// Whether this cast runs on a machine that may be gone tomorrow.
fn must_share(cast: &Cast, options: &Options) -> bool {
    options.share || matches!(cast.route(), Route::Worker { .. })
}

/// Takes in the copies, if this cast or an earlier one has to do with any.
pub async fn fetch_if_used(cast: &Cast, options: &Options) -> Result<()> {
    let Some(shared) = SharedRecords::of(cast, options.forge).await? else { return Ok(()) };
    if !must_share(cast, options) && *cast.route() != Route::Temporal {
        let known = cast.services().records().list(Some(&shared.repository))?;
        if known.iter().flatten().all(|(_, record)| record.shared.is_none()) {
            return Ok(());
        }
    }
    shared.fetch().await?;
    Ok(())
}

pub async fn fetch(cast: &Cast, options: &Options) -> Result<()> {
    match SharedRecords::of(cast, options.forge).await? {
        Some(shared) => shared.fetch().await.map(drop),
        None => Ok(()),
    }
}

/// Like [`try_to_publish`]. The work stands, so a failure is only told.
pub async fn publish(cast: &Cast, options: &Options, number: Option<PullNumber>) {
    if let Err(failure) = try_to_publish(cast, options, number).await {
        cast.say(format!("the record is not up to date on the remote: {failure}"));
    }
}

/// Brings the copy up to date, if there is one or must be.
pub async fn try_to_publish(
    cast: &Cast,
    options: &Options,
    number: Option<PullNumber>,
) -> Result<()> {
    if !may_write(options) {
        return Ok(());
    }
    let Some(shared) = SharedRecords::of(cast, options.forge).await? else { return Ok(()) };
    let key = RecordKey { repository: shared.repository.clone(), number };
    let record = cast.services().records().read(&key)?;
    let has_word_for_workers = *cast.route() == Route::Temporal
        && (record.hint.is_some() || !record.rejections.is_empty());
    let is_wanted = must_share(cast, options) && record != PullRecord::default();
    if !is_wanted && !has_word_for_workers && record.shared.is_none() {
        return Ok(());
    }
    shared.publish(&key).await
}

fn may_write(options: &Options) -> bool {
    !options.no_push && (options.share || !options.plan_only)
}

/// A pull request may be opened again, so a copy with a no in it stays.
pub fn is_removable(record: &PullRecord) -> bool {
    record.shared.is_some() && record.rejections.is_empty()
}

/// Deletes the copy for a pull request that is closed.
pub async fn remove(cast: &Cast, options: &Options, key: &RecordKey) -> Result<()> {
    let records = cast.services().records();
    let record = records.read(key)?;
    if !is_removable(&record) || !may_write(options) {
        return Ok(());
    }
    let Some(shared) = SharedRecords::of(cast, options.forge).await? else { return Ok(()) };
    shared.scm.keep_on(&shared.remote, &refs::shared(key.number), record.shared, None).await?;
    records.update(key, &mut |record| record.shared = None)
}

struct SharedRecords<'a> {
    services: &'a dyn Services,
    root: &'a Path,
    forge: Arc<dyn Forge>,
    scm: Arc<dyn Scm>,
    remote: String,
    repository: String,
}

impl<'a> SharedRecords<'a> {
    async fn of(cast: &'a Cast, forge: Option<ForgeKind>) -> Result<Option<Self>> {
        Self::open(cast.services(), &cast.project().root, forge).await
    }

    /// `None` on the local forge.
    async fn open(
        services: &'a dyn Services,
        root: &'a Path,
        forge: Option<ForgeKind>,
    ) -> Result<Option<Self>> {
        let forge = services.forge(forge).await?;
        let scm = services.scm().await?;
        let Some(remote) = forge.push_remote() else { return Ok(None) };
        let repository = repository_name(&*forge, &*scm);
        Ok(Some(Self { services, root, forge, scm, remote, repository }))
    }

    /// Gives the records that have changed.
    async fn fetch(&self) -> Result<Vec<RecordKey>> {
        // They are read first, so that a copy which a cast beside this one has just replaced is
        // not taken for news.
        let known: Vec<_> =
            self.services.records().list(Some(&self.repository))?.into_iter().flatten().collect();
        let mut changed = Vec::new();
        for (name, commit) in self.scm.kept_on(&self.remote, refs::SHARED).await? {
            let Some(number) = refs::number_of_shared(&name) else { continue };
            let key = RecordKey { repository: self.repository.clone(), number };
            let record =
                known.iter().find(|(other, _)| *other == key).map(|(_, record)| record.clone());
            let record = record.unwrap_or_default();
            if record.shared.as_ref() != Some(&commit) {
                changed.push((key, record, commit));
            }
        }
        let commits: Vec<_> = changed.iter().map(|(_, _, commit)| commit.clone()).collect();
        if !commits.is_empty() {
            self.scm.fetch(&self.remote, &commits).await?;
        }
        for (key, before, commit) in &changed {
            self.take_in(key, before, commit).await?;
        }
        Ok(changed.into_iter().map(|(key, ..)| key).collect())
    }

    async fn read(&self, key: &RecordKey, commit: &CommitId) -> Result<PullRecord> {
        copy::read(&self.scm.message(commit).await?, key.number).ok_or_else(|| {
            let name = format!("refs/rituals/{}", refs::shared(key.number));
            Failure::failed(format!("the record {name} on {} is damaged", self.remote))
                .hint(format!("`git push {} --delete {name}` forgets it", self.remote))
        })
    }

    /// The last copy that this record agreed with, if this clone still has it.
    async fn last_copy(&self, key: &RecordKey, record: &PullRecord) -> Option<PullRecord> {
        self.read(key, record.shared.as_ref()?).await.ok()
    }

    /// Does nothing if the record is no longer as `before`. The cast that is changing it takes the
    /// copy in when it next publishes.
    async fn take_in(&self, key: &RecordKey, before: &PullRecord, commit: &CommitId) -> Result<()> {
        let records = self.services.records();
        let theirs = self.read(key, commit).await?;
        let last_copy = self.last_copy(key, before).await.unwrap_or_default();
        // A damaged record blocks its own pull request, when that is read.
        if !records.read(key).is_ok_and(|now| now == *before) {
            return Ok(());
        }
        let mut after = copy::merge(before, &last_copy, theirs, self.root);
        after.shared = Some(commit.clone());

        let tip_of = |record: &PullRecord| record.kept.as_ref().and_then(copy::tip).cloned();
        let has_other_work = tip_of(before) != tip_of(&after);
        if has_other_work && let Some(replaced) = &before.kept {
            self.set_aside(key, replaced).await?;
        }
        // As in `Record::keep`, the record is written before the ref.
        let new_ref = after.kept.as_ref().map(|kept| kept.name.clone()).zip(tip_of(&after));
        let new_ref = if has_other_work { new_ref } else { None };
        if new_ref.is_some()
            && let Some(kept) = &mut after.kept
        {
            kept.unwritten_ref = Some(UnwrittenRef { replaces: None });
        }
        let mut is_unchanged = false;
        records.update(key, &mut |record| {
            is_unchanged = record == before;
            if is_unchanged {
                *record = after.clone();
            }
        })?;
        if !is_unchanged {
            return Ok(());
        }
        let Some((name, tip)) = new_ref else { return Ok(()) };
        self.scm.keep(&name, &tip).await?;
        records.update(key, &mut |record| {
            record.kept.iter_mut().for_each(|kept| kept.unwritten_ref = None);
        })
    }

    async fn set_aside(&self, key: &RecordKey, kept: &KeptCommits) -> Result<()> {
        let (_, tip) = refs::ends_of(&kept.commits)?;
        if patch::is_available(&*self.scm, tip).await? {
            self.scm.keep(&refs::set_aside(key.number, tip), tip).await?;
        }
        self.scm.forget(&kept.name).await
    }

    async fn publish(&self, key: &RecordKey) -> Result<()> {
        if self.push(key).await? == Pushed::Arrived {
            return Ok(());
        }
        // Somebody else has changed the copy, or has deleted it.
        if !self.fetch().await?.contains(key) {
            self.services.records().update(key, &mut |record| record.shared = None)?;
        }
        match self.push(key).await? {
            Pushed::Arrived => Ok(()),
            Pushed::HeadMoved => Err(Failure::failed("another machine is changing it")),
        }
    }

    async fn push(&self, key: &RecordKey) -> Result<Pushed> {
        let record = self.services.records().read(key)?;
        let copy = copy::of(&record);
        let message = copy::write(&copy, self.services.secrets())?;
        if self.last_copy(key, &record).await == copy::read(&message, key.number) {
            return Ok(Pushed::Arrived);
        }
        let mut parents = Vec::new();
        for commit in copy::commits_to_carry(&copy) {
            if !parents.contains(commit) && patch::is_available(&*self.scm, commit).await? {
                parents.push(commit.clone());
            }
        }
        let tree = self.scm.empty_tree().await?;
        let commit = self.scm.commit(&NewCommit { tree, parents, message, draft: true }).await?;
        let name = refs::shared(key.number);
        let pushed =
            self.scm.keep_on(&self.remote, &name, record.shared, Some(commit.clone())).await?;
        if pushed == Pushed::Arrived {
            self.services.records().update(key, &mut |it| it.shared = Some(commit.clone()))?;
        }
        Ok(pushed)
    }
}

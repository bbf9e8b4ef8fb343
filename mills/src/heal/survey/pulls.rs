//! The survey of pull requests.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter::successors,
};

use futures_util::{StreamExt, stream};
use pacts::{
    failure::{Failure, Result},
    forge::{Check, Pull, Pulls, Unreadable},
    heal::{
        Activity, BlockReason, HealOutcome, MergeReason, Note, Plan, PullStatus, SkipReason,
        SurveyResult, Update, UpdateBot, WaitReason,
    },
    scm::{CommitId, Destination, HistoryCommit},
};
use tracing::debug;

use super::{
    Surveyor, checks::CheckSummary, named_authors, off_limits, repairs::BaseCi, status_of,
    without_work,
};
use crate::{
    heal::{dependency_update, outcome, wording},
    land::trailer,
    specs,
};

/// Where a pull request stands in git.
pub struct Position {
    pub pull: Pull,
    pub destination: Destination,
    /// Where the branch last took the base in.
    pub fork_point: CommitId,
    /// The commits that the base lacks, oldest first.
    pub commits: Vec<HistoryCommit>,
    pub update: Update,
    /// Why the base must be brought in, whatever the checks say.
    pub need: Option<MergeReason>,
    /// Why it is not known whether the forge could merge a branch that is behind.
    pub doubt: Option<WaitReason>,
    /// The bot that has opened it, if that still keeps it up to date.
    pub rebasing_bot: Option<UpdateBot>,
}

impl Position {
    pub fn is_behind(&self) -> bool {
        self.fork_point != self.pull.base_head
    }

    pub fn has_conflict(&self) -> bool {
        matches!(self.need, Some(MergeReason::Conflicts(_) | MergeReason::ForgeSeesConflict))
    }

    pub fn has_merges(&self) -> bool {
        self.commits.iter().any(HistoryCommit::is_merge)
    }
}

impl Surveyor<'_> {
    pub(super) async fn of_pulls(&self, pulls: Pulls) -> Result<SurveyResult> {
        let Pulls { mut read, unreadable, truncated } = pulls;
        let mut others: Vec<_> = unreadable.into_iter().map(unreadable_status).collect();
        read.sort_by_key(|pull| (pull.updated, pull.number));
        sort_parents_first(&mut read);

        let mut allowed = Vec::new();
        for pull in read {
            match self.destination(&pull) {
                Ok(destination) => allowed.push((pull, destination)),
                Err(reason) => others.push(status(&pull, reason.into())),
            }
        }
        let mut positions = self.positions(allowed, &mut others).await?;
        for (pull, failure) in self.apply_rules(&mut positions).await? {
            others.push(status(&pull, *blocked(failure)));
        }
        self.find_rebasing_bots(&mut positions).await?;
        let (base_ci, mut discussions) =
            tokio::try_join!(self.base_ci(&positions), self.read_discussions(&positions))?;

        let mut plans = Vec::new();
        for position in positions {
            let mut plan = self.plan_repairs(&position, &base_ci);
            self.plan_posts(&mut plan, &position, discussions.remove(&position.pull.number)).await;
            if plan.repairs.is_empty()
                && let Some(parent) = parent_among(&plans, &position.pull)
            {
                // Once the parent has moved, the child may conflict, or have a repair to take in.
                plan.notes = vec![WaitReason::StackedOn(parent.number).into()];
                plans.push(plan);
            } else if let Some(status) = self.status_without_work(&plan, &position).await {
                others.push(status);
            } else {
                plans.push(plan);
            }
        }
        for status in plans.iter().map(status_of).chain(others.iter().cloned()) {
            let branch = status.branch.as_str();
            let outcome = status.outcome;
            debug!(branch, "surveyed as {outcome}: {}", wording::notes(&status.notes));
        }
        Ok(SurveyResult {
            forge: self.forge.name(),
            has_ci: self.has_ci(),
            plans,
            others,
            truncated,
        })
    }

    fn destination(&self, pull: &Pull) -> Result<Destination, SkipReason> {
        if !pull.mine && !self.is_on_worker && !self.is_by_a_named_author(pull) {
            return Err(SkipReason::SomebodyElses(pull.author.login.clone()));
        }
        off_limits::destination(pull, self.project)
    }

    pub(super) fn is_by_a_named_author(&self, pull: &Pull) -> bool {
        !pull.mine && pull.author.is_among(&named_authors(self.options, self.project))
    }

    async fn find_rebasing_bots(&self, positions: &mut [Position]) -> Result<()> {
        let is_untouched = |position: &Position| {
            position
                .commits
                .iter()
                .all(|it| Some(&it.author) == position.commits.first().map(|first| &first.author))
        };
        let mut of_bots: Vec<_> = positions.iter_mut().collect();
        of_bots.retain(|it| {
            it.is_behind() && dependency_update::bot_of(&it.pull).is_some() && is_untouched(it)
        });
        if of_bots.is_empty() {
            return Ok(());
        }
        let numbers: Vec<_> = of_bots.iter().map(|position| position.pull.number).collect();
        for (position, discussion) in
            of_bots.into_iter().zip(self.forge.discussions(&numbers).await?)
        {
            // Both bots rebase unless they are told not to, which their descriptions then say.
            let description = discussion.map(|it| it.description).unwrap_or_default();
            if dependency_update::is_rebased_by_its_bot(&description) {
                position.rebasing_bot = dependency_update::bot_of(&position.pull);
            }
        }
        Ok(())
    }

    /// Fetches, and asks git about each pull request. One that git cannot place goes to `others`,
    /// so that its trouble stops no other.
    async fn positions(
        &self,
        pulls: Vec<(Pull, Destination)>,
        others: &mut Vec<PullStatus>,
    ) -> Result<Vec<Position>> {
        let mut missing = Vec::new();
        if let Some(remote) = self.forge.remote() {
            let commits = pulls.iter().flat_map(|(pull, _)| [&pull.head, &pull.base_head]);
            missing = self.scm.fetch(remote, &distinct(commits)).await?;
        }
        let missing = &missing;
        let placed = stream::iter(pulls).map(|(pull, destination)| async move {
            self.place(&pull, destination, missing).await.map_err(|note| status(&pull, *note))
        });
        let mut positions = Vec::new();
        for result in placed.buffered(specs::SURVEY_WIDTH).collect::<Vec<_>>().await {
            match result {
                Ok(position) => positions.push(position),
                Err(status) => others.push(status),
            }
        }
        Ok(positions)
    }

    async fn place(
        &self,
        pull: &Pull,
        destination: Destination,
        missing: &[CommitId],
    ) -> Result<Position, Box<Note>> {
        for commit in [&pull.head, &pull.base_head] {
            if missing.contains(commit) {
                return Err(Box::new(BlockReason::CommitMissing(commit.clone()).into()));
            }
        }
        if let Some(remote) = self.forge.remote() {
            let ends = [pull.head.clone(), pull.base_head.clone()];
            self.scm.deepen(remote, &[ends]).await.map_err(blocked)?;
        }
        let fork_point = self.scm.merge_base(&pull.head, &pull.base_head).await.map_err(blocked)?;
        let Some(fork_point) = fork_point else {
            return Err(Box::new(SkipReason::NoSharedHistory.into()));
        };
        self.position(pull.clone(), destination, fork_point).await.map_err(blocked)
    }

    /// For red pull requests, the checks of the base: now, and where the branch left it.
    async fn base_ci(&self, positions: &[Position]) -> Result<BaseCi> {
        let is_red = |position: &&Position| {
            !CheckSummary::of_pull(&position.pull, self.project).red.is_empty()
        };
        let red: Vec<_> = positions.iter().filter(is_red).collect();
        let commits =
            red.iter().flat_map(|position| [&position.pull.base_head, &position.fork_point]);
        let checks: BTreeMap<CommitId, Vec<Check>> = match &distinct(commits)[..] {
            [] => BTreeMap::new(),
            commits => self.forge.checks(commits).await?,
        };
        let moved_bases = red.iter().filter(|position| position.is_behind());
        let mut healed = BTreeSet::new();
        for head in distinct(moved_bases.map(|position| &position.pull.base_head)) {
            if trailer::healed_commit(self.scm, &head).await?.is_some() {
                healed.insert(head);
            }
        }
        let mut with_own_failures = BTreeSet::new();
        for Position { pull, .. } in red {
            let on_base = checks.get(&pull.base_head).map_or(&[][..], Vec::as_slice);
            if self.has_own_failures(pull, on_base).await {
                with_own_failures.insert(pull.head.clone());
            }
        }
        Ok(BaseCi { checks, healed, with_own_failures })
    }

    /// `None` if the plan has work, and that work would not get in the user's way.
    async fn status_without_work(&self, plan: &Plan, position: &Position) -> Option<PullStatus> {
        if plan.repairs.is_empty() && plan.posts.is_empty() {
            let mut notes = plan.notes.clone();
            if notes.is_empty() {
                notes.extend(self.all_clear(&position.pull).map(Note::from));
            }
            return Some(PullStatus::of(&plan.target, outcome::of_notes(&notes), notes));
        }
        let note = match off_limits::users_own_work(self.scm, plan, self.options).await {
            Ok(reason) => reason?.into(),
            Err(failure) => *blocked(failure),
        };
        Some(without_work(plan, note))
    }
}

fn distinct<'a>(commits: impl Iterator<Item = &'a CommitId>) -> Vec<CommitId> {
    commits.collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

fn blocked(failure: Failure) -> Box<Note> {
    Box::new(BlockReason::Error(Activity::Checking, failure).into())
}

fn status(pull: &Pull, note: Note) -> PullStatus {
    PullStatus::of_pull(pull, outcome::of_note(&note), vec![note])
}

fn unreadable_status(pull: Unreadable) -> PullStatus {
    PullStatus {
        number: Some(pull.number),
        branch: pull.branch,
        url: pull.url,
        head: None,
        tasks: Vec::new(),
        outcome: HealOutcome::Blocked,
        notes: vec![BlockReason::Unreadable(pull.why).into()],
        summary: String::new(),
        proof: Vec::new(),
    }
}

/// Puts each pull request after the one that it is stacked on, and otherwise keeps their order.
fn sort_parents_first(pulls: &mut [Pull]) {
    let all = pulls.to_vec();
    let parent = |pull: &Pull| all.iter().find(|other| pull.is_stacked_on(other));
    // The count is capped, since two pull requests can each be made to the other's branch.
    let depth = |pull: &Pull| successors(parent(pull), |pull| parent(pull)).take(all.len()).count();
    pulls.sort_by_cached_key(depth);
}

fn parent_among<'a>(plans: &'a [Plan], pull: &Pull) -> Option<&'a Pull> {
    plans.iter().filter_map(|plan| plan.target.pull()).find(|other| pull.is_stacked_on(other))
}

//! Whether a pull request needs its base for the forge to merge it, and how the base is brought in.

use std::collections::BTreeMap;

use pacts::{
    failure::{Failure, Result},
    forge::{MergeMethod, MergeRules, Obstacle, Pull, UpToDate},
    heal::{MergeReason, Options, Update, UpdateStyle, WaitReason},
    project::{MergeWhen, Project, Task},
    scm::{Branch, CommitId, Destination, HistoryCommit, Merge, Scm},
};

use super::{Surveyor, pulls::Position};
use crate::{
    heal::{base_merge, parent_work},
    land::trailer,
    specs,
};

/// A base with one of these names is not a parent branch.
const TRUNK_NAMES: [&str; 4] = ["main", "master", "trunk", "develop"];

/// The flags and the config let the base be brought in.
pub fn may_merge(options: &Options, project: &Project) -> bool {
    options.tasks.contains(&Task::Merge) && project.heal.merge_when != MergeWhen::Never
}

/// The merge of a head and a base, as whoever merges at `destination` would make it.
pub async fn merge_on(
    destination: &Destination,
    scm: &dyn Scm,
    [head, base]: [&CommitId; 2],
) -> Result<Merge> {
    match destination {
        Destination::Local => scm.merge(head, base).await,
        Destination::Remote(_) => scm.merge_plainly(head, base).await,
    }
}

/// What follows from a repository's rules.
#[derive(Debug, PartialEq)]
struct Demands {
    style: UpdateStyle,
    up_to_date: UpToDate,
    /// A branch that is behind can only be merged by a rebase.
    rebases: bool,
    /// That holds for any branch.
    only_rebases: bool,
}

fn demands_of(rules: &MergeRules) -> Demands {
    let allows = |method| rules.methods.contains(&method);
    let merges_the_whole_branch =
        allows(MergeMethod::Squash) || (allows(MergeMethod::MergeCommit) && !rules.linear_history);
    let rebases = !merges_the_whole_branch && allows(MergeMethod::Rebase);
    let fast_forwards = !merges_the_whole_branch && allows(MergeMethod::FastForward);
    Demands {
        style: if rebases || fast_forwards { UpdateStyle::Rebase } else { UpdateStyle::Merge },
        up_to_date: if fast_forwards && !rebases { UpToDate::Required } else { rules.up_to_date },
        rebases,
        only_rebases: rebases && !fast_forwards,
    }
}

impl Surveyor<'_> {
    fn is_trunk(&self, branch: &Branch) -> bool {
        TRUNK_NAMES.contains(&branch.as_str()) || self.project.forge.base.as_ref() == Some(branch)
    }

    fn chosen_style(&self) -> Option<UpdateStyle> {
        self.options.update.or(self.project.heal.update)
    }

    /// Asks git whether the branch needs its base. `merge_base` is git's own for the two.
    pub(super) async fn position(
        &self,
        pull: Pull,
        destination: Destination,
        merge_base: CommitId,
    ) -> Result<Position> {
        let base = std::slice::from_ref(&pull.base_head);
        let commits = self.scm.history(&pull.head, base, &[], specs::REBASED_COMMITS + 1).await?;
        let mut position = Position {
            pull,
            destination,
            fork_point: merge_base,
            commits,
            update: Update { style: self.chosen_style().unwrap_or_default(), ..Update::default() },
            need: None,
            doubt: None,
            rebasing_bot: None,
        };
        if position.is_behind() || position.has_merges() {
            let Position { pull, commits, .. } = &position;
            let base_is_trunk = self.is_trunk(&pull.base);
            position.update.parent_work =
                parent_work::find(self.scm, &self.merged, pull, commits, base_is_trunk).await?;
        }
        if position.is_behind() {
            position.need = self.need_in_git(&position).await?;
        }
        Ok(position)
    }

    async fn need_in_git(&self, position: &Position) -> Result<Option<MergeReason>> {
        let Position { pull, destination, update, .. } = position;
        let merge = merge_on(destination, self.scm, [&pull.head, &pull.base_head]).await?;
        if let Some(fork_point) = base_merge::fork_point(self.scm, update, &pull.head).await? {
            let side = base_merge::side(self.scm, &pull.base_head, Some(&fork_point)).await?;
            let right = merge_on(destination, self.scm, [&pull.head, &side]).await?;
            if !right.conflicts.is_empty() {
                return Ok(Some(MergeReason::Conflicts(right.conflicts.len())));
            }
            let is_harmless = merge.conflicts.is_empty() && merge.tree == right.tree;
            if !is_harmless || update.style == UpdateStyle::Rebase {
                return Ok(Some(MergeReason::ParentWasRewritten));
            }
        }
        if !merge.conflicts.is_empty() {
            return Ok(Some(MergeReason::Conflicts(merge.conflicts.len())));
        }
        Ok(None)
    }

    /// Whether the base is a parent branch whose newest commit is a heal's.
    async fn parent_was_healed(&self, position: &Position) -> Result<bool> {
        let pull = &position.pull;
        if !position.is_behind() || self.is_trunk(&pull.base) {
            return Ok(false);
        }
        Ok(trailer::healed_commit(self.scm, &pull.base_head).await?.is_some())
    }

    /// Adds what the forge demands. Gives the pull requests for which that could not be read.
    pub(super) async fn apply_rules(
        &self,
        positions: &mut Vec<Position>,
    ) -> Result<Vec<(Pull, Failure)>> {
        let mut failed = Vec::new();
        let mut rules = BTreeMap::new();
        for mut position in std::mem::take(positions) {
            // Any forge can merge a straight line of commits on top of the base.
            if !position.is_behind() && !position.has_merges() {
                positions.push(position);
                continue;
            }
            let base = &position.pull.base;
            if !rules.contains_key(base) {
                rules.insert(base.clone(), self.forge.merge_rules(base).await);
            }
            let applied = match rules[base].clone() {
                Ok(rules) => self.apply(&demands_of(&rules), &mut position).await,
                Err(failure) => Err(failure),
            };
            match applied {
                Ok(()) => positions.push(position),
                Err(failure) if failure.is_interruption() => return Err(failure),
                Err(failure) => failed.push((position.pull, failure)),
            }
        }

        let seems_fine = |position: &Position| position.is_behind() && position.need.is_none();
        let asked: Vec<_> =
            positions.iter().filter(|it| seems_fine(it)).map(|it| it.pull.number).collect();
        if asked.is_empty() {
            return Ok(failed);
        }
        match self.forge.obstacles(&asked).await {
            Ok(obstacles) => {
                for position in positions.iter_mut().filter(|it| seems_fine(it)) {
                    match obstacles.get(&position.pull.number) {
                        Some(Obstacle::Conflict) => {
                            position.need = Some(MergeReason::ForgeSeesConflict)
                        }
                        Some(Obstacle::Behind) => position.need = Some(MergeReason::MustBeUpToDate),
                        Some(Obstacle::Undecided) => {
                            position.doubt = Some(WaitReason::ForgeIsUndecided)
                        }
                        None => {}
                    }
                }
            }
            Err(failure) if failure.is_interruption() => return Err(failure),
            Err(failure) => {
                let unknown = positions.extract_if(.., |position| seems_fine(position));
                failed.extend(unknown.map(|position| (position.pull, failure.clone())));
            }
        }
        Ok(failed)
    }

    async fn apply(&self, demands: &Demands, position: &mut Position) -> Result<()> {
        position.update.style = self.chosen_style().unwrap_or(demands.style);
        position.update.forge_only_rebases = demands.only_rebases;
        let is_behind = position.is_behind();
        if is_behind && demands.up_to_date == UpToDate::Hidden {
            position.doubt = Some(WaitReason::RulesAreHidden);
        }
        if position.need.is_some() {
            return Ok(());
        }
        let will_be_rebased = demands.only_rebases || (demands.rebases && is_behind);
        if is_behind && demands.up_to_date == UpToDate::Required {
            position.need = Some(MergeReason::MustBeUpToDate);
        } else if will_be_rebased && !self.forge_can_rebase(position).await? {
            position.need = Some(MergeReason::ForgeCannotRebase);
        } else if self.parent_was_healed(position).await? {
            position.need = Some(MergeReason::ParentWasHealed);
        }
        Ok(())
    }

    /// A commit can conflict although the whole branch does not. A merge commit would be left out.
    async fn forge_can_rebase(&self, position: &Position) -> Result<bool> {
        if position.has_merges() {
            return Ok(false);
        }
        if position.commits.len() < 2 {
            return Ok(true);
        }
        let mut tree = self.scm.tree_of(&position.pull.base_head).await?;
        for HistoryCommit { id, parents, .. } in &position.commits {
            let side = self.scm.stand_in(&tree, parents).await?;
            let merge = self.scm.merge_plainly(id, &side).await?;
            if !merge.conflicts.is_empty() {
                return Ok(false);
            }
            tree = merge.tree;
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use pacts::forge::MergeMethod::{FastForward, MergeCommit, Rebase, Squash};

    use super::*;

    #[test]
    fn the_rules_call_for_a_rebase_only_where_the_whole_branch_cannot_be_merged() {
        use UpToDate::{Optional, Required};
        let merge = UpdateStyle::Merge;
        let rebase = UpdateStyle::Rebase;
        let table: [(&[MergeMethod], bool, _, _, bool); 8] = [
            (&[MergeCommit, Squash, Rebase], false, merge, Optional, false),
            (&[MergeCommit, Rebase], false, merge, Optional, false),
            (&[MergeCommit, Rebase], true, rebase, Optional, true),
            (&[Squash, Rebase], true, merge, Optional, false),
            (&[Rebase], false, rebase, Optional, true),
            (&[FastForward], false, rebase, Required, false),
            (&[FastForward, Rebase], false, rebase, Optional, false),
            (&[FastForward, Squash], false, merge, Optional, false),
        ];
        for (methods, linear_history, style, up_to_date, only_rebases) in table {
            let rules =
                MergeRules { methods: methods.into(), linear_history, up_to_date: Optional };
            let found = demands_of(&rules);
            assert_eq!(
                (found.style, found.up_to_date, found.only_rebases),
                (style, up_to_date, only_rebases),
                "{rules:?}"
            );
        }
    }
}

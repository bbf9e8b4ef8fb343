//! What a change is for, and whether the user has said no to a commit that was for the same.

use pacts::{
    heal::{Change, Goal, Problem, Rejection},
    land::{Fault, Symptom},
};

use super::{
    history::{History, failures_in},
    post::threads::state_of,
};
use crate::land::symptom::Compare;

/// The problem of the change's merge alone.
pub fn of_merge(change: &Change) -> Problem {
    Problem {
        conflicts: change.conflict_digests.clone(),
        clean_merge: matches!(change.goal, Goal::Merge(_) | Goal::Rebased)
            && change.conflict_digests.is_empty()
            && !change.had_conflicts(),
        ..Problem::default()
    }
}

/// The problem of the change without its merge.
pub fn of_repair(change: &Change) -> Problem {
    let threads = change.threads().iter().map(|item| state_of(&item.thread)).collect();
    let mut problem = Problem { threads, ..Problem::default() };
    // A failure that came after a repair may be the repair's own doing.
    let mut failures = failures_in(change.before_repairs());
    failures.retain(|failure| failure.fault != Fault::Hook);
    match failures.first() {
        Some(failure) => problem.failure = Some(failure.symptom.clone()),
        None => problem.ci_failures = change.ci_symptoms().into_iter().cloned().collect(),
    }
    problem
}

pub fn of_whole(change: &Change) -> Problem {
    let Problem { conflicts, clean_merge, .. } = of_merge(change);
    Problem { conflicts, clean_merge, ..of_repair(change) }
}

pub fn are_the_same(one: &Problem, other: &Problem) -> bool {
    let share = |one: &[String], other: &[String]| one.iter().any(|item| other.contains(item));
    let fails_alike = match (&one.failure, &other.failure) {
        (Some(one), Some(other)) => one.overlaps(other),
        _ => false,
    };
    let is_in_other_logs = |one: &Symptom| other.ci_failures.iter().any(|it| it.overlaps(one));
    fails_alike
        || one.ci_failures.iter().any(is_in_other_logs)
        || share(&one.conflicts, &other.conflicts)
        || share(&one.threads, &other.threads)
        || (one.clean_merge && other.clean_merge)
}

/// The rejected commits that were for the change's problem, as far as that is known yet.
pub fn rejections_for(change: &Change) -> Vec<&Rejection> {
    let rejections = &change.work.plan.record.rejections;
    if rejections.is_empty() {
        return Vec::new();
    }
    let problem = of_whole(change);
    rejections.iter().filter(|it| are_the_same(&it.commit.problem, &problem)).collect()
}

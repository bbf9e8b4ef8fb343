//! Why green commits wait for the user.

use pacts::{
    cast::Cast,
    forge::{Pull, PullNumber},
    heal::{
        HealCommit, Hold, HoldReason, KeptWork, NotPushedReason, Note, Options, UpdateStyle, Work,
    },
    project::{HealSettings, Project},
};

use super::{record, report, wording};

/// In a cast that repeats, held work waits in the inbox, where it holds up no round.
pub fn are_asked_about(cast: &Cast) -> bool {
    cast.attended() && cast.round().is_none()
}

/// Everything that holds the commits of `work`, on a pull request that the forge shows as `pull`.
pub fn of(work: &Work, pull: Option<&Pull>, project: &Project) -> Vec<Hold> {
    current(&work.holds, &work.commits, pull, &work.options, &project.heal)
}

/// Everything that holds `commits` now. `known` is what has been found so far, in this cast or in
/// an earlier one. `pull` is the pull request as the forge shows it.
pub fn current(
    known: &[Hold],
    commits: &[HealCommit],
    pull: Option<&Pull>,
    options: &Options,
    settings: &HealSettings,
) -> Vec<Hold> {
    let by_agent = commits.iter().any(|commit| commit.by_agent);
    let has_leave = options.update.or(settings.update) == Some(UpdateStyle::Rebase);
    let conditions = [
        (HoldReason::RewritesHistory, record::has_rebase(commits) && !has_leave),
        (HoldReason::Asked, options.ask),
        (HoldReason::AutoMerge, by_agent && pull.is_some_and(|pull| pull.auto_merge)),
        (HoldReason::Approved, by_agent && pull.is_some_and(|pull| pull.approved)),
        (HoldReason::NoPush, options.no_push),
    ];
    let mut holds = lasting(known, settings);
    if !by_agent && let Some(Pull { protection, .. }) = pull {
        if protection.push_resets_approval {
            holds.push(wording::holds::costs_approval());
        }
        if protection.push_cancels_auto_merge {
            holds.push(wording::holds::cancels_auto_merge());
        }
    }
    for (reason, applies) in conditions {
        if applies {
            add(&mut holds, wording::holds::of(reason));
        }
    }
    holds.retain(|hold| !settings.push_anyway.contains(&hold.reason));
    holds
}

/// Those of `holds` that outlast their cast. The others follow from the flags and the forge.
pub fn lasting(holds: &[Hold], settings: &HealSettings) -> Vec<Hold> {
    let lasts = |hold: &&Hold| match hold.reason {
        HoldReason::NoPush
        | HoldReason::Approved
        | HoldReason::AutoMerge
        | HoldReason::RewritesHistory => false,
        // With `heal.sign_off`, the commits are made again with one.
        HoldReason::SignOff => !settings.sign_off,
        HoldReason::Asked
        | HoldReason::NeedsYou
        | HoldReason::RejectedBefore
        | HoldReason::MessageRefused
        | HoldReason::Unproven
        | HoldReason::ExpectationChanged
        | HoldReason::TestRemoved
        | HoldReason::TestSkipped
        | HoldReason::TestWeakened
        | HoldReason::TestsLost
        | HoldReason::Suppression
        | HoldReason::ChecksLoosened
        | HoldReason::TestsGamed
        | HoldReason::WorkDropped
        | HoldReason::SideEffect
        | HoldReason::DependenciesChanged
        | HoldReason::Unreadable => true,
    };
    holds.iter().filter(lasts).cloned().collect()
}

pub fn add(holds: &mut Vec<Hold>, hold: Hold) {
    if !holds.contains(&hold) {
        holds.push(hold);
    }
}

/// Whether only the user's yes can get the commits pushed.
pub fn need_a_yes(holds: &[Hold]) -> bool {
    holds.iter().any(|hold| hold.reason != HoldReason::NoPush)
}

pub fn note(
    holds: Vec<Hold>,
    number: Option<PullNumber>,
    commits: &[HealCommit],
    kept: KeptWork,
) -> Note {
    let reason = NotPushedReason::Held { holds, number, account: account(commits) };
    Note::NotPushed { reason, kept }
}

/// What the agent has said of `commits`.
pub fn account(commits: &[HealCommit]) -> String {
    let accounts: Vec<_> = commits.iter().map(|commit| commit.account.clone()).collect();
    report::summary(&accounts)
}

#[cfg(test)]
mod tests {
    use HoldReason::{Approved, Asked, AutoMerge, NeedsYou, NoPush, SignOff};

    use super::*;
    use crate::heal::examples::{heal_commit, options, pull};

    #[derive(Default)]
    struct Case {
        known: &'static [HoldReason],
        ask: bool,
        no_push: bool,
        approved: bool,
        auto_merge: bool,
        without_agent: bool,
        sign_off: bool,
        push_anyway: &'static [HoldReason],
    }

    fn reasons(case: Case) -> Vec<HoldReason> {
        let known: Vec<_> = case.known.iter().copied().map(wording::holds::of).collect();
        let commits = [HealCommit { by_agent: !case.without_agent, ..heal_commit("tip") }];
        let pull = Pull { approved: case.approved, auto_merge: case.auto_merge, ..pull() };
        let options = Options { ask: case.ask, no_push: case.no_push, ..options() };
        let push_anyway = case.push_anyway.to_vec();
        let settings = HealSettings { sign_off: case.sign_off, push_anyway, ..<_>::default() };
        let holds = current(&known, &commits, Some(&pull), &options, &settings);
        holds.iter().map(|hold| hold.reason).collect()
    }

    #[test]
    fn what_holds_commits_follows_from_the_record_the_flags_the_forge_and_the_waivers() {
        let none = Case::default;
        let cases: [(Case, &[HoldReason]); 10] = [
            (none(), &[]),
            (Case { ask: true, without_agent: true, ..none() }, &[Asked]),
            (Case { ask: true, known: &[Asked], ..none() }, &[Asked]),
            (Case { known: &[Asked, NeedsYou, SignOff], ..none() }, &[Asked, NeedsYou, SignOff]),
            (Case { known: &[NoPush, Approved, AutoMerge], ..none() }, &[]),
            (Case { approved: true, auto_merge: true, ..none() }, &[AutoMerge, Approved]),
            (Case { approved: true, auto_merge: true, without_agent: true, ..none() }, &[]),
            (Case { approved: true, no_push: true, ..none() }, &[Approved, NoPush]),
            (Case { known: &[SignOff], sign_off: true, ..none() }, &[]),
            (
                Case { known: &[NeedsYou], approved: true, push_anyway: &[Approved], ..none() },
                &[NeedsYou],
            ),
        ];
        for (index, (case, expected)) in cases.into_iter().enumerate() {
            assert_eq!(reasons(case), expected, "case {index}");
        }
    }
}

use std::path::Path;

use pacts::{
    failure::Failure,
    heal::{Activity, BlockReason, HealOutcome, Note, OpenQuestion, PullStatus, WaitReason},
};

use super::*;
use crate::heal::examples::{heal_commit, options, pull};

fn rejected() -> PullRecord {
    let question = OpenQuestion { text: "Which?".into(), head: pull().head };
    let mut record = PullRecord { question: Some(question), ..PullRecord::default() };
    add_rejection(&mut record, &heal_commit("tip"), RejectedBy::Reject);
    record
}

fn hinted(text: &str) -> Options {
    Options { hint: Some(text.into()), ..options() }
}

#[test]
fn only_a_new_hint_or_retry_lifts_a_no_and_closes_a_question() {
    let cases = [
        (options(), false),
        (Options { retry: true, ..options() }, true),
        (hinted("Use the table."), true),
        (hinted("As before."), false),
    ];
    for (options, is_lifted) in cases {
        let mut record = rejected();
        record.hint = Some(Hint { text: "As before.".into(), state: HintState::Done });
        begin_work(&mut record, &options);
        assert_eq!(record.rejections[0].is_lifted, is_lifted, "{options:?}");
        assert_eq!(record.question.is_none(), is_lifted);
        assert_eq!(hint(&record), options.hint.as_deref());
    }
}

#[test]
fn a_hint_lasts_until_the_work_that_followed_it_is_pushed() {
    let mut record = rejected();
    set_hint(&mut record, "Use the table.");
    assert!(tries_again(&record, &options()));

    begin_work(&mut record, &options());
    assert!(!tries_again(&record, &options()));
    assert_eq!(hint(&record), Some("Use the table."));

    add_push(&mut record, &[heal_commit("second")]);
    assert_eq!(hint(&record), None);
}

#[test]
fn a_push_is_recorded_once_and_only_the_latest_are_kept() {
    let mut record = PullRecord::default();
    for index in 0..=specs::RECORDED_PUSHES {
        for _ in 0..2 {
            add_push(&mut record, &[heal_commit(&index.to_string())]);
        }
    }
    assert_eq!(record.pushes.len(), specs::RECORDED_PUSHES);
    assert_eq!(record.pushes[0].commits, [heal_commit("1")]);
}

#[test]
fn the_inbox_loses_an_entry_only_to_a_cast_that_has_looked_at_everything() {
    let entry = |note: Note| {
        let status = PullStatus::of_pull(&pull(), HealOutcome::Waiting, vec![note]);
        inbox::entry_for(&status, Path::new("/project"), "forge".into())
    };
    let question = || entry(BlockReason::NeedsYou("Which?".into()).into());
    let blocked = || entry(BlockReason::Error(Activity::Checking, Failure::failed("no")).into());
    let threads = || entry(WaitReason::ThreadsNeedYou(1).into());
    let nothing = || entry(WaitReason::MayBeFlaky.into());
    let cases = [
        (blocked(), nothing(), true, None),
        (blocked(), nothing(), false, Some(InboxKind::Blocked)),
        (blocked(), threads(), true, Some(InboxKind::Threads)),
        (blocked(), threads(), false, Some(InboxKind::Blocked)),
        (blocked(), question(), false, Some(InboxKind::Question)),
        (nothing(), threads(), false, Some(InboxKind::Threads)),
    ];
    for (known, found, is_whole, expected) in cases {
        let mut record = PullRecord { inbox: known, ..PullRecord::default() };
        inbox::replace(&mut record, found, is_whole);
        assert_eq!(record.inbox.map(|entry| entry.kind), expected);
    }
}

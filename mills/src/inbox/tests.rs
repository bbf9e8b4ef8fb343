use pacts::{
    heal::{
        HealCommit, HealPush, Hold, HoldReason, InboxEntry, InboxKind, KeptAttempt, KeptCommits,
        LastCast, Problem,
    },
    scm::{Branch, CommitId, Merge, TreeId},
};

use super::*;
use crate::mocks::{MockScm, block_on};

pub fn commit() -> HealCommit {
    HealCommit {
        id: CommitId::new("c0ffee0000"),
        parent: CommitId::new("beef000000"),
        merges: None,
        is_rebase: false,
        fork_point: None,
        by_agent: true,
        is_signed_off: false,
        message: "Round the total\n\nIt was cut off.".to_owned(),
        account: String::new(),
        problem: Problem::default(),
        gates: Vec::new(),
        accepted: Vec::new(),
        checks: Vec::new(),
        proofs: Vec::new(),
    }
}

/// The record of a pull request that was cast in `root`, and that waits for the user.
pub fn waiting(root: &str, kind: InboxKind) -> PullRecord {
    let mut record = PullRecord::default();
    let mut held = Vec::new();
    if kind == InboxKind::Held {
        held.push(Hold { reason: HoldReason::Asked, what: "you gave --ask".to_owned() });
        record.kept = Some(KeptCommits {
            unwritten_ref: None,
            name: "green/1/beef0000".to_owned(),
            root: root.into(),
            base: Branch::new("main"),
            commits: vec![commit()],
            holds: held.clone(),
        });
    }
    if kind != InboxKind::Threads {
        let name = "kept/1/abc".to_owned();
        record.attempt =
            Some(KeptAttempt { name, root: root.into(), conversation: None, rebase: None });
    }
    record.inbox = Some(InboxEntry {
        kind,
        root: root.into(),
        forge: "example.invalid/shop".to_owned(),
        branch: Branch::new("totals"),
        url: None,
        note: "the note".to_owned(),
        held,
        summary: "I rounded it.\nBoth tests pass.".to_owned(),
    });
    record
}

fn hosted(number: u64, record: PullRecord) -> Result<(RecordKey, PullRecord)> {
    let repository = "example.invalid/shop".to_owned();
    Ok((RecordKey { repository, number: Some(PullNumber(number)) }, record))
}

/// As a cast with `--forge local` leaves it.
fn local(number: Option<u64>, mut record: PullRecord) -> Result<(RecordKey, PullRecord)> {
    let forge_flag = Some(ForgeKind::Local);
    record.last_cast =
        Some(LastCast { root: "/shop".into(), forge_flag, branch: Branch::new("totals") });
    Ok((RecordKey { repository: "/shop/.git".to_owned(), number: number.map(PullNumber) }, record))
}

fn gather(records: Vec<Result<(RecordKey, PullRecord)>>) -> Inbox {
    Rules.gather(records, &|root| root != Path::new("/gone"))
}

#[test]
fn each_entry_stands_under_its_project_with_the_commands_that_apply() {
    let inbox = gather(vec![
        hosted(10, waiting("/my shop", InboxKind::Threads)),
        Err(Failure::failed("a record is damaged").hint("delete it")),
        local(None, waiting("/shop", InboxKind::Blocked)),
        hosted(2, waiting("/my shop", InboxKind::Question)),
        local(Some(1), waiting("/shop", InboxKind::Held)),
        hosted(3, waiting("/gone", InboxKind::Held)),
        hosted(4, PullRecord::default()),
    ]);
    let mut lines = Vec::new();
    for Section { heading, cards } in Rules.sections(&inbox) {
        lines.push(heading);
        for Card { row, commands } in cards {
            lines.push(format!("  {}", row.cells.join(" ")));
            lines.extend(row.notes.iter().map(|note| format!("    {note}")));
            lines.extend(commands.iter().map(|it| format!("    $ {}", it.command)));
        }
    }
    insta::assert_snapshot!(lines.join("\n"));
}

#[test]
fn the_forge_is_passed_on_only_if_this_checkout_has_healed_the_number_on_one() {
    let held = |root| waiting(root, InboxKind::Held);
    let inbox = gather(vec![
        local(Some(1), held("/shop")),
        hosted(1, held("/clone")),
        local(Some(2), held("/shop")),
        hosted(2, held("/shop")),
    ]);
    let flag = |root, number| Rules.forge_flag(&inbox, Path::new(root), Some(PullNumber(number)));
    assert_eq!(flag("/shop", 1), Some(ForgeKind::Local));
    assert_eq!([flag("/clone", 1), flag("/shop", 2), flag("/shop", 3)], [None; 3]);
}

#[test]
fn the_preview_of_a_merge_leaves_out_the_bases_own_changes() {
    let merge = HealCommit { merges: Some(CommitId::new("base")), ..commit() };
    let pushes = vec![HealPush { commits: vec![merge] }];
    let record = PullRecord { pushes, ..waiting("/shop", InboxKind::Threads) };
    let inbox = gather(vec![hosted(1, record)]);

    let mut scm = MockScm::new();
    scm.expect_merge().returning(|_, _| {
        Ok(Merge { tree: TreeId::new("marked"), conflicts: Vec::new(), messages: String::new() })
    });
    scm.expect_tree_of().returning(|commit| Ok(TreeId::new(commit.short())));
    scm.expect_diff().returning(|from, to, _| Ok(format!("from {from} to {to}")));

    let preview = block_on(Rules.preview(&inbox.pulls[0], Action::Undo, &scm)).unwrap();
    insta::assert_snapshot!(preview);
}

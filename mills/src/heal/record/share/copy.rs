//! What of a record is shared, and how a copy from another machine is taken in.

use std::path::{Path, PathBuf};

use pacts::{
    failure::Result,
    forge::PullNumber,
    heal::{HealCommit, InboxKind, KeptAttempt, KeptCommits, PullRecord},
    scm::CommitId,
    secret::Secrets,
};

use crate::heal::{
    record::{self, tally},
    refs,
};

const SUBJECT: &str = "What Rituals knows of a pull request\n\n";

/// Failed attempts stay behind, since the guard may have refused them for a secret.
pub fn of(record: &PullRecord) -> PullRecord {
    let mut copy = PullRecord {
        attempt: None,
        last_cast: None,
        left_out_by: None,
        shared: None,
        ..record.clone()
    };
    set_root(&mut copy, PathBuf::new());
    copy.kept.iter_mut().for_each(|kept| kept.unwritten_ref = None);
    copy
}

fn set_root(record: &mut PullRecord, root: PathBuf) {
    record.kept.iter_mut().for_each(|kept| kept.root = root.clone());
    record.inbox.iter_mut().for_each(|entry| entry.root = root.clone());
}

pub fn write(copy: &PullRecord, secrets: &dyn Secrets) -> Result<String> {
    let mut json = serde_json::to_value(copy)?;
    secrets.hide_in(&mut json);
    Ok(format!("{SUBJECT}{json}\n"))
}

/// Anybody who may push has written `message`, so what goes to git as a name is checked.
pub fn read(message: &str, number: Option<PullNumber>) -> Option<PullRecord> {
    let copy = of(&pacts::json::from_text(message.strip_prefix(SUBJECT)?).ok()?);
    let is_own_ref = |kept: &KeptCommits| {
        let name = kept.name.strip_prefix(&refs::green_folder_of(number));
        let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        tip(kept).is_some() && name.and_then(|name| name.strip_prefix('/')).is_some_and(is_plain)
    };
    let in_commits = commits(&copy).flat_map(|commit| {
        [&commit.id, &commit.parent].into_iter().chain(&commit.merges).chain(&commit.fork_point)
    });
    let mut ids = in_commits.chain(&copy.checked_head).chain(&copy.tries.checked_head);
    let has_only_hashes = ids.all(|id| id.as_str().chars().all(|c| c.is_ascii_hexdigit()));
    drop(ids);
    if has_only_hashes && copy.kept.iter().all(is_own_ref) { Some(copy) } else { None }
}

fn commits(record: &PullRecord) -> impl Iterator<Item = &HealCommit> {
    let kept = record.kept.iter().flat_map(|kept| &kept.commits);
    let pushed = record.pushes.iter().flat_map(|push| &push.commits);
    kept.chain(pushed).chain(record.rejections.iter().map(|rejection| &rejection.commit))
}

pub fn tip(kept: &KeptCommits) -> Option<&CommitId> {
    kept.commits.last().map(|commit| &commit.id)
}

/// The held work, and what a later head is compared with.
pub fn commits_to_carry(copy: &PullRecord) -> impl Iterator<Item = &CommitId> {
    let pushed = copy.pushes.iter().filter_map(|push| Some(&push.commits.last()?.id));
    copy.kept.iter().filter_map(tip).chain(pushed).chain(&copy.tries.checked_head)
}

/// `theirs`, with what `ours` has gained since it agreed with `last_copy`.
pub fn merge(
    ours: &PullRecord,
    last_copy: &PullRecord,
    theirs: PullRecord,
    root: &Path,
) -> PullRecord {
    let mut merged = PullRecord {
        attempt: ours.attempt.clone(),
        last_cast: ours.last_cast.clone(),
        left_out_by: ours.left_out_by.clone(),
        ..theirs
    };
    set_root(&mut merged, root.to_owned());
    for rejection in gained(&ours.rejections, &last_copy.rejections) {
        merged.rejections.retain(|it| it.commit.id != rejection.commit.id);
        merged.rejections.push(rejection);
    }
    for push in gained(&ours.pushes, &last_copy.pushes) {
        if !merged.pushes.contains(&push) {
            merged.pushes.push(push);
            merged.checked_head = None;
        }
    }
    let new_tries = gained(&gained(&ours.tries.list, &last_copy.tries.list), &merged.tries.list);
    merged.tries.list.extend(new_tries);
    for ours in gained(&ours.tallies, &last_copy.tallies) {
        let shared = last_copy.tallies.iter().find(|it| it.agent == ours.agent);
        let tally = tally::of_agent(&mut merged, ours.agent);
        tally.spend = tally.spend + ours.spend.less(shared.map(|it| it.spend).unwrap_or_default());
        tally.was_healed |= ours.was_healed;
        tally.was_held |= ours.was_held;
        tally.was_rejected |= ours.was_rejected;
        tally.was_undone |= ours.was_undone;
    }
    if ours.question != last_copy.question {
        merged.question = ours.question.clone();
    }
    if merged.inbox.is_none() && last_copy.inbox.is_none() {
        merged.inbox = ours.inbox.clone();
    }
    if ours.hint != last_copy.hint {
        merged.hint = ours.hint.clone();
    }
    merge_kept(&mut merged, ours, last_copy);
    merged
}

fn gained<T: Clone + PartialEq>(now: &[T], before: &[T]) -> Vec<T> {
    now.iter().filter(|item| !before.contains(item)).cloned().collect()
}

fn merge_kept(merged: &mut PullRecord, ours: &PullRecord, last_copy: &PullRecord) {
    let tip_of = |record: &PullRecord| record.kept.as_ref().and_then(tip).cloned();
    if merged.kept.is_none() && ours.kept.is_some() && tip_of(ours) != tip_of(last_copy) {
        merged.kept = ours.kept.clone();
        merged.inbox = ours.inbox.clone();
    }
    let is_decided = |commit: &HealCommit| {
        record::is_refused(merged, commit) || record::was_pushed(merged, commit)
    };
    if merged.kept.iter().flat_map(|kept| &kept.commits).any(is_decided) {
        merged.kept = None;
        merged.inbox.take_if(|entry| entry.kind == InboxKind::Held);
    }
    if tip_of(merged) != tip_of(ours) {
        merged.attempt = merged.kept.as_ref().map(|kept| KeptAttempt {
            name: kept.name.clone(),
            root: kept.root.clone(),
            conversation: None,
            rebase: kept.rebase(),
        });
    }
}

#[cfg(test)]
mod tests {
    use pacts::heal::{RejectedBy, Rejection};

    use super::*;
    use crate::inbox::tests::{commit, waiting};

    fn reread(record: &PullRecord) -> Option<PullRecord> {
        let message = format!("{SUBJECT}{}", serde_json::json!(record));
        read(&message, Some(PullNumber(1)))
    }

    #[test]
    fn a_copy_names_no_folder_no_other_ref_and_nothing_but_hashes() {
        let held = waiting("/home/ada", InboxKind::Held);
        assert!(!serde_json::json!(reread(&held).unwrap()).to_string().contains("/home/ada"));
        for name in ["green/2/a", "green/12/a", "green/1/../../heads/main"] {
            let mut other = held.clone();
            other.kept.as_mut().unwrap().name = name.into();
            assert_eq!(reread(&other), None, "{name}");
        }
        let checked_head = Some(CommitId::new("--output=x"));
        assert_eq!(reread(&PullRecord { checked_head, ..held }), None);
    }

    #[test]
    fn a_no_that_was_not_shared_yet_outlasts_the_copy_of_its_work() {
        let theirs = of(&waiting("/worker", InboxKind::Held));
        let no = Rejection { commit: commit(), how: RejectedBy::Reject, is_lifted: false };
        let ours = PullRecord { rejections: vec![no], ..PullRecord::default() };
        assert_eq!(merge(&ours, &theirs, theirs.clone(), Path::new("/mine")), ours);
    }
}

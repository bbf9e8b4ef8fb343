//! The inbox: which records belong in it, and which command deals with each.

mod actions;
mod cards;
mod json;
mod preview;
#[cfg(test)]
pub(crate) mod tests;

use std::path::Path;

use async_trait::async_trait;
use pacts::{
    failure::{Failure, Result},
    forge::{ForgeKind, PullNumber},
    heal::{PullRecord, RecordKey},
    inbox::{Action, Card, CastQuestion, Inbox, InboxRules, RecordedPull, Section},
    scm::Scm,
};
use serde_json::Value;

pub struct Rules;

#[async_trait(?Send)]
impl InboxRules for Rules {
    fn gather(
        &self,
        records: Vec<Result<(RecordKey, PullRecord)>>,
        is_folder: &dyn Fn(&Path) -> bool,
    ) -> Inbox {
        let mut inbox = Inbox::default();
        for read in records {
            match read {
                Ok((key, record)) => inbox.pulls.extend(recorded_pull(key, record, is_folder)),
                Err(failure) => inbox.unreadable.push(failure),
            }
        }
        inbox.pulls.sort_by_cached_key(|pull| {
            let kind = pull.record.inbox.as_ref().map(|entry| entry.kind);
            (kind.is_none(), pull.root.clone(), kind, pull.key.number)
        });
        inbox
    }

    fn forge_flag(
        &self,
        inbox: &Inbox,
        root: &Path,
        number: Option<PullNumber>,
    ) -> Option<ForgeKind> {
        let mut pulls =
            inbox.pulls.iter().filter(|pull| pull.root == root && pull.key.number == number);
        let flag = pulls.next()?.forge_flag;
        if pulls.all(|other| other.forge_flag == flag) { flag } else { None }
    }

    fn sections(&self, inbox: &Inbox) -> Vec<Section> {
        cards::sections(inbox)
    }

    fn to_json(&self, inbox: &Inbox) -> Value {
        json::inbox(inbox)
    }

    fn pull_card(&self, pull: &RecordedPull) -> Card {
        cards::pull(pull)
    }

    fn question_card(&self, question: &CastQuestion) -> Card {
        cards::question(question)
    }

    fn unreadable_card(&self, failure: &Failure) -> Card {
        cards::unreadable(failure)
    }

    fn question_json(&self, question: &CastQuestion) -> Value {
        json::question(question)
    }

    fn check(&self, pull: &RecordedPull, action: Action) -> Result<()> {
        actions::check(pull, action)
    }

    fn arguments(&self, pull: &RecordedPull, action: Action, hint: Option<&str>) -> Vec<String> {
        actions::arguments(pull, action, hint)
    }

    async fn preview(&self, pull: &RecordedPull, action: Action, scm: &dyn Scm) -> Result<String> {
        preview::of(pull, action, scm).await
    }
}

/// `None` for a record that names no checkout, such as that of a closed pull request.
fn recorded_pull(
    key: RecordKey,
    record: PullRecord,
    is_folder: &dyn Fn(&Path) -> bool,
) -> Option<RecordedPull> {
    let last_cast = record.last_cast.as_ref();
    let root = record.inbox.as_ref().map(|entry| &entry.root).or(last_cast.map(|it| &it.root));
    let branch =
        record.inbox.as_ref().map(|entry| &entry.branch).or(last_cast.map(|it| &it.branch));
    let root = root?.clone();
    let branch = branch?.clone();
    let forge_flag = last_cast.and_then(|it| it.forge_flag);
    Some(RecordedPull { root_is_gone: !is_folder(&root), root, branch, forge_flag, key, record })
}

/// `#7`, or `base`.
pub(crate) fn number_label(number: Option<PullNumber>) -> String {
    number.map_or("base".to_owned(), |number| number.to_string())
}

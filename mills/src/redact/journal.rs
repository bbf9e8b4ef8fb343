//! A journal that never stores a secret.
//!
//! A flag, a config value or a payload may hold one that a resume needs. It is written as a seal,
//! and put back when the environment or the config still has it.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use pacts::{
    budget::Spend,
    child::Order,
    clock::Timestamp,
    decide::{Answer, Question},
    failure::Result,
    journal::{
        AnsweredQuestion, Asked, CallKey, CallRecord, CastFilter, CastId, CastRecord, Checkpoint,
        Durability, Journal, QuestionId,
    },
    secret::{Secrets, edit_strings},
    step::Finish,
};
use serde::{Serialize, de::DeserializeOwned};

use super::Redactor;

pub struct RedactingJournal {
    pub journal: Arc<dyn Journal>,
    pub redactor: Arc<Redactor>,
    /// Whether reads put secrets back. Only the engine's do.
    pub reveals: bool,
}

impl RedactingJournal {
    fn seal<T: Clone + Serialize + DeserializeOwned>(&self, value: &T) -> T {
        self.redactor.sealed(value)
    }

    fn unseal<T: Clone + Serialize + DeserializeOwned>(&self, value: &T) -> T {
        if self.reveals { self.redactor.unsealed(value) } else { value.clone() }
    }

    fn unseal_casts(&self, records: impl IntoIterator<Item = CastRecord>) -> Vec<CastRecord> {
        let unseal = |record: CastRecord| CastRecord {
            order: self.unseal(&record.order),
            ended: self.unseal(&record.ended),
            ..record
        };
        records.into_iter().map(unseal).collect()
    }
}

#[async_trait]
impl Journal for RedactingJournal {
    fn new_id(&self) -> CastId {
        self.journal.new_id()
    }

    fn begin(&self, order: &Order, at: Timestamp) {
        self.journal.begin(&self.seal(order), at);
    }

    fn checkpoint(&self, cast: &CastId, mut checkpoint: Checkpoint) {
        edit_strings(&mut checkpoint.payload.value, &|text| self.redactor.seal(text));
        self.journal.checkpoint(cast, checkpoint);
    }

    fn call(&self, cast: &CastId, mut call: CallRecord) {
        for text in [&mut call.title, &mut call.input, &mut call.detail] {
            *text = self.redactor.hide(text).into_owned();
        }
        call.result = self.seal(&call.result);
        self.journal.call(cast, call);
    }

    fn discard(&self, cast: &CastId, visit: u32, key: &CallKey) {
        self.journal.discard(cast, visit, key);
    }

    fn end(&self, cast: &CastId, at: Timestamp, result: &Result<Finish>) {
        self.journal.end(cast, at, &self.seal(result));
    }

    async fn commit(&self, durability: Durability) -> Result<()> {
        self.journal.commit(durability).await
    }

    fn commit_or_defer(&self) -> Result<()> {
        self.journal.commit_or_defer()
    }

    fn cast(&self, id: &CastId) -> Result<Option<CastRecord>> {
        Ok(self.unseal_casts(self.journal.cast(id)?).pop())
    }

    fn casts(&self, filter: &CastFilter) -> Result<Vec<CastRecord>> {
        Ok(self.unseal_casts(self.journal.casts(filter)?))
    }

    fn children(&self, id: &CastId) -> Result<Vec<CastRecord>> {
        Ok(self.unseal_casts(self.journal.children(id)?))
    }

    fn checkpoints(&self, id: &CastId, limit: u32) -> Result<Vec<Checkpoint>> {
        let mut checkpoints = self.journal.checkpoints(id, limit)?;
        for checkpoint in &mut checkpoints {
            checkpoint.payload = self.unseal(&checkpoint.payload);
        }
        Ok(checkpoints)
    }

    fn calls(&self, id: &CastId, from_visit: u32) -> Result<Vec<CallRecord>> {
        let mut calls = self.journal.calls(id, from_visit)?;
        for call in &mut calls {
            call.result = self.unseal(&call.result);
        }
        Ok(calls)
    }

    fn spend_since(&self, since: Timestamp) -> Result<Spend> {
        self.journal.spend_since(since)
    }

    async fn ask(&self, cast: &CastId, key: &str, question: &Question) -> Result<QuestionId> {
        self.journal.ask(cast, key, &self.seal(question)).await
    }

    async fn answer(&self, id: QuestionId, answer: &Answer) -> Result<bool> {
        self.journal.answer(id, &self.seal(answer)).await
    }

    fn answer_to(&self, id: QuestionId) -> Result<Option<Answer>> {
        Ok(self.unseal(&self.journal.answer_to(id)?))
    }

    fn revision(&self) -> Result<i64> {
        self.journal.revision()
    }

    fn unanswered(&self) -> Result<Vec<Asked>> {
        self.journal.unanswered()
    }

    fn answered(&self, cast: &CastId) -> Result<Vec<AnsweredQuestion>> {
        self.journal.answered(cast)
    }

    fn spill_folder(&self, id: &CastId) -> PathBuf {
        self.journal.spill_folder(id)
    }

    fn spill(&self, file: &Path, text: &str) -> io::Result<()> {
        self.journal.spill(file, &self.redactor.hide(text))
    }

    fn spilled(&self, file: &Path) -> io::Result<Box<dyn Read + Send>> {
        self.journal.spilled(file)
    }

    fn forget(&self, id: &CastId) -> Result<()> {
        self.journal.forget(id)
    }

    fn prune(&self, now: Timestamp, is_in_use: &dyn Fn(&CastId) -> bool) -> Result<()> {
        self.journal.prune(now, is_in_use)
    }
}

//! What git has said that cannot change while we run, such as anything about objects named by hash.

use std::{
    collections::HashMap,
    ffi::OsString,
    sync::{Mutex, MutexGuard, PoisonError},
};

use pacts::process::Captured;

/// Past this, the answers are dropped and gathered anew.
const BYTES: usize = 8 * 1024 * 1024;

/// Arguments and input.
pub(super) type Question = (Vec<OsString>, Vec<u8>);

#[derive(Default)]
pub(super) struct Answers(Mutex<Known>);

#[derive(Default)]
struct Known {
    answers: HashMap<Question, Captured>,
    bytes: usize,
}

impl Answers {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, question: &Question) -> Option<Captured> {
        self.known().answers.get(question).cloned()
    }

    pub fn keep(&self, question: Question, answer: &Captured) {
        let mut known = self.known();
        if known.bytes > BYTES {
            *known = Known::default();
        }
        if answer.stdout.len() <= BYTES {
            known.bytes += question.1.len() + answer.stdout.len();
            known.answers.insert(question, answer.clone());
        }
    }
}

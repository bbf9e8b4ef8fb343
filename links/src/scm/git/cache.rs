//! A cache for git output that cannot change while we run, such as facts about a hashed object.

use std::{
    collections::HashMap,
    ffi::OsString,
    sync::{Mutex, MutexGuard, PoisonError},
};

use pacts::process::Captured;

/// A cache that has grown past this size is emptied.
const MAX_BYTES: usize = 8 * 1024 * 1024;

#[derive(PartialEq, Eq, Hash)]
pub(super) struct CacheKey {
    pub settings: Vec<String>,
    pub args: Vec<OsString>,
    pub stdin: Vec<u8>,
}

#[derive(Default)]
pub(super) struct OutputCache(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    outputs: HashMap<CacheKey, Captured>,
    bytes: usize,
}

impl OutputCache {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, key: &CacheKey) -> Option<Captured> {
        self.entries().outputs.get(key).cloned()
    }

    pub fn clear(&self) {
        *self.entries() = Entries::default();
    }

    pub fn insert(&self, key: CacheKey, output: &Captured) {
        let mut entries = self.entries();
        if entries.bytes > MAX_BYTES {
            *entries = Entries::default();
        }
        if output.stdout.len() <= MAX_BYTES {
            entries.bytes += key.stdin.len() + output.stdout.len();
            entries.outputs.insert(key, output.clone());
        }
    }
}

//! Marks are words in a program's environment that name the cast and the spawn that it belongs to.
//! They still identify it after `setsid`, a double fork or our own death.

use std::sync::{
    Mutex, PoisonError,
    atomic::{AtomicU64, Ordering},
};

use pacts::{journal::CastId, text::digest};
use uuid::Uuid;

pub(super) const VARIABLE: &str = "RITUALS_MARKS";

pub(super) struct Marks {
    /// Kept, so that a cast which started us can find what we start.
    inherited: String,
    /// Starts the mark of each spawn of this process.
    spawn_prefix: String,
    spawns: AtomicU64,
    cast: Mutex<String>,
}

impl Marks {
    pub(super) fn new(inherited: Option<String>) -> Self {
        Self {
            inherited: inherited.unwrap_or_default(),
            spawn_prefix: format!("spawn-{}-", Uuid::new_v4().simple()),
            spawns: AtomicU64::new(0),
            cast: Mutex::default(),
        }
    }

    pub(super) fn own(&self, cast: &CastId) {
        *self.cast.lock().unwrap_or_else(PoisonError::into_inner) = cast_mark(cast);
    }

    /// A new spawn's own mark, and the whole value of its variable.
    pub(super) fn next(&self) -> (String, String) {
        let mark = format!("{}{}", self.spawn_prefix, self.spawns.fetch_add(1, Ordering::Relaxed));
        let cast = self.cast.lock().unwrap_or_else(PoisonError::into_inner);
        let all = format!("{},{cast},{mark}", self.inherited);
        (mark, all.trim_start_matches(',').to_owned())
    }

    /// Whether a process with these marks comes from an earlier run of `cast`.
    pub(super) fn left_by(&self, cast: &CastId, marks: &str) -> bool {
        has(marks, &cast_mark(cast)) && !marks.contains(&self.spawn_prefix)
    }
}

pub(super) fn has(marks: &str, mark: &str) -> bool {
    marks.split(',').any(|word| word == mark)
}

/// The value of our variable among `NAME=value` entries.
pub(super) fn find_in<'a>(mut entries: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    entries.find_map(|entry| entry.strip_prefix(VARIABLE)?.strip_prefix('='))
}

fn cast_mark(cast: &CastId) -> String {
    format!("cast-{}", digest([cast.as_str()]))
}

//! Marks are words in a program's environment that name the cast and the spawn that it belongs to.
//! They still identify it after `setsid`, a double fork or our own death. A confined program, which
//! may clear its environment on purpose, also has a [`LimitMark`].

use std::sync::{
    Mutex, PoisonError,
    atomic::{AtomicU64, Ordering},
};

use pacts::{journal::CastId, text::digest};
use uuid::Uuid;

use super::table::Entry;

pub(super) const VARIABLE: &str = "RITUALS_MARKS";

/// The low bits of a [`LimitMark`], which name the spawn. The rest name the cast.
const SPAWN_BITS: u32 = 35;
const SPAWN_MASK: u64 = (1 << SPAWN_BITS) - 1;

/// A mark in the limit on file locks, which Linux no longer enforces. Every descendant inherits it,
/// and the sandbox lets none change it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct LimitMark(pub(super) u64);

impl LimitMark {
    pub(super) fn of(process: i32) -> Option<Self> {
        if cfg!(not(target_os = "linux")) {
            return None;
        }
        let limits = std::fs::read_to_string(format!("/proc/{process}/limits")).ok()?;
        let values = limits.lines().find_map(|line| line.strip_prefix("Max file locks"))?;
        values.split_whitespace().next()?.parse().ok().map(Self)
    }
}

/// The marks of one spawn.
pub(super) struct SpawnMarks {
    pub(super) own: String,
    /// The whole value of the variable.
    pub(super) all: String,
    pub(super) limit: LimitMark,
}

pub(super) struct Marks {
    /// Kept, so that a cast which started us can find what we start.
    inherited: String,
    /// Starts the mark of each spawn of this process.
    spawn_prefix: String,
    spawns: AtomicU64,
    /// Random, so that the limit marks of two processes differ.
    first_limit: u64,
    cast: Mutex<String>,
}

impl Marks {
    pub(super) fn new(inherited: Option<String>) -> Self {
        Self {
            inherited: inherited.unwrap_or_default(),
            spawn_prefix: format!("spawn-{}-", Uuid::new_v4().simple()),
            spawns: AtomicU64::new(0),
            first_limit: Uuid::new_v4().as_u64_pair().1,
            cast: Mutex::default(),
        }
    }

    pub(super) fn own(&self, cast: &CastId) {
        *self.cast.lock().unwrap_or_else(PoisonError::into_inner) = cast_mark(cast);
    }

    pub(super) fn next(&self) -> SpawnMarks {
        let number = self.spawns.fetch_add(1, Ordering::Relaxed);
        let own = format!("{}{number}", self.spawn_prefix);
        let cast = self.cast.lock().unwrap_or_else(PoisonError::into_inner);
        let all = format!("{},{cast},{own}", self.inherited).trim_start_matches(',').to_owned();
        let spawn = self.first_limit.wrapping_add(number) & SPAWN_MASK;
        SpawnMarks { own, all, limit: LimitMark(cast_bits(&cast) << SPAWN_BITS | spawn) }
    }

    /// Whether a process comes from an earlier run of `cast`.
    pub(super) fn left_by(&self, cast: &CastId, process: &Entry) -> bool {
        let cast = cast_mark(cast);
        let marks = process.marks();
        if has(&marks, &cast) {
            return !marks.contains(&self.spawn_prefix);
        }
        process.limit_mark().is_some_and(|LimitMark(limit)| {
            let number = limit.wrapping_sub(self.first_limit) & SPAWN_MASK;
            let is_of_this_run = number < self.spawns.load(Ordering::Relaxed);
            limit >> SPAWN_BITS == cast_bits(&cast) && !is_of_this_run
        })
    }
}

/// Seven hexadecimal digits, which leave a limit's highest bit clear.
fn cast_bits(cast_mark: &str) -> u64 {
    let digits = cast_mark.get(cast_mark.len().saturating_sub(7)..).unwrap_or_default();
    u64::from_str_radix(digits, 16).unwrap_or_default()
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

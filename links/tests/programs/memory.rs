//! The memory between casts, kept in files.

use std::{
    fs::File,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use links::memory::files::{Bounds, FileMemory};
use pacts::memory::{Memory, MemoryKey};
use tests::scratch::Scratch;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// The memory as a new cast opens it.
fn open(scratch: &Scratch, bounds: Bounds) -> Box<dyn Memory> {
    Box::new(FileMemory::new(scratch.path("memory"), bounds))
}

fn key(subject: u32) -> MemoryKey {
    MemoryKey::of("test", subject).unwrap()
}

fn file(scratch: &Scratch, subject: u32) -> PathBuf {
    scratch.path("memory").join(key(subject).as_str())
}

/// Writes an entry of four bytes as if `days` ago. The age is also its key.
fn write_aged(scratch: &Scratch, days: u32) {
    let path = scratch.write(file(scratch, days), "1234");
    File::open(path).unwrap().set_modified(SystemTime::now() - DAY * days).unwrap();
}

#[test]
fn the_next_cast_reads_the_latest_value_until_it_is_forgotten() {
    let scratch = Scratch::default();
    let first = open(&scratch, Bounds::default());
    first.remember(&key(1), &"old");
    first.remember(&key(1), &"new");

    let second = open(&scratch, Bounds::default());
    assert_eq!(second.recall::<String>(&key(1)).as_deref(), Some("new"));
    assert_eq!(second.read(&key(2)), None);

    second.forget(&key(1));
    assert_eq!(first.read(&key(1)), None);
}

#[test]
fn only_the_user_can_read_an_entry() {
    let scratch = Scratch::default();
    open(&scratch, Bounds::default()).write(&key(1), b"entry");

    let mode = |path: PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(scratch.path("memory")), 0o700);
    assert_eq!(mode(file(&scratch, 1)), 0o600);
}

#[test]
fn an_expired_entry_or_one_of_another_type_is_absent() {
    let scratch = Scratch::default();
    write_aged(&scratch, 1);
    write_aged(&scratch, 3);

    let memory = open(&scratch, Bounds { age: 2 * DAY, ..Bounds::default() });
    assert_eq!(memory.recall::<u32>(&key(1)), Some(1234));
    assert_eq!(memory.recall::<String>(&key(1)), None);
    assert_eq!(memory.read(&key(3)), None);
}

#[test]
fn each_bound_removes_the_oldest_entries() {
    for bounds in [
        Bounds { entries: 2, ..Bounds::default() },
        Bounds { bytes: 8, ..Bounds::default() },
        Bounds { age: 2 * DAY, ..Bounds::default() },
    ] {
        let scratch = Scratch::default();
        write_aged(&scratch, 1);
        write_aged(&scratch, 3);

        open(&scratch, bounds).write(&key(0), b"1234");
        assert_eq!([0, 1, 3].map(|days| file(&scratch, days).exists()), [true, true, false]);
    }
}

#[test]
fn a_folder_that_cannot_be_written_remembers_nothing() {
    let scratch = Scratch::default();
    scratch.write("memory", "a file");
    let memory = open(&scratch, Bounds::default());
    memory.write(&key(1), b"entry");
    assert_eq!(memory.read(&key(1)), None);
}

//! Another program holds the journal's write lock.

use rusqlite::Connection;
use rustix::process::Signal;
use serde_json::json;
use tests::{
    binary::{Background, Run, eventually},
    probe::{Op, sh},
    scratch::Scratch,
};

use super::{WAIT, journal::FILE, newest, newest_id, resume, until_waiting};

/// A cast whose first call has ended while the journal is locked, and the holder of the lock.
fn waiting_for_the_lock(scratch: &Scratch) -> (Background, Connection) {
    let first = sh(&format!("{WAIT}; echo A | tee -a notes"));
    let steps = [Op::Seq(vec![first, sh("echo B | tee -a notes")])];
    let cast = until_waiting(scratch, &mut scratch.cast(&steps));
    let holder = Connection::open(scratch.path(FILE)).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    scratch.write("repo/go", "");
    eventually(|| cast.stdout().contains("✓ shell"));
    (cast, holder)
}

#[test]
fn the_cast_waits_for_the_lock_before_its_next_effect() {
    let scratch = Scratch::default();
    let (cast, holder) = waiting_for_the_lock(&scratch);
    assert_eq!(newest(&scratch)["state"], "running");
    assert_eq!(scratch.read("repo/notes"), "A\n");
    drop(holder);
    assert_eq!(cast.wait().exits(0).result(), json!([["A", "B"]]));
}

#[test]
fn ctrl_c_stops_the_cast_and_loses_nothing() {
    let scratch = Scratch::default();
    let (cast, holder) = waiting_for_the_lock(&scratch);
    cast.signal(Signal::INT).exits(130);
    drop(holder);

    // As after a crash between applying the deferred writes and removing their file.
    let mut deferred = scratch.path("home/.local/state/rituals/deferred").read_dir().unwrap();
    let file = deferred.next().unwrap().unwrap().path();
    let writes = std::fs::read(&file).unwrap();
    assert_eq!(newest(&scratch)["state"], "stopped");
    std::fs::write(&file, writes).unwrap();

    assert_eq!(resume(&scratch).run().exits(0).result(), json!([["A", "B"]]));
    assert_eq!(scratch.read("repo/notes"), "A\nB\n");
    let logged = scratch.probes(&["log", "--json", &newest_id(&scratch)]).run().result();
    assert_eq!(logged["steps"][0]["calls"].as_array().unwrap().len(), 2);
    assert!(!file.exists());
}

//! The records of pull requests, in files.

use std::{fs, path::PathBuf, thread};

use links::records::files::FileRecords;
use pacts::{
    forge::PullNumber,
    heal::{HealPush, Hint, HintState, PullRecord, RecordKey, Records},
};
use tests::scratch::Scratch;

fn open(scratch: &Scratch) -> FileRecords {
    FileRecords { folder: scratch.path("records") }
}

fn key(repository: &str, number: Option<u64>) -> RecordKey {
    RecordKey { repository: repository.to_owned(), number: number.map(PullNumber) }
}

fn hinted(text: &str) -> PullRecord {
    let hint = Hint { text: text.to_owned(), state: HintState::New };
    PullRecord { hint: Some(hint), ..PullRecord::default() }
}

fn write(records: &FileRecords, key: &RecordKey, record: &PullRecord) {
    records.update(key, &mut |stored| *stored = record.clone()).unwrap();
}

/// The file of the one record that there is.
fn only_file(records: &FileRecords) -> PathBuf {
    let only_entry = |folder: &PathBuf| fs::read_dir(folder).unwrap().next().unwrap().unwrap();
    only_entry(&only_entry(&records.folder).path()).path()
}

#[test]
fn each_key_has_its_own_record_and_an_empty_record_is_not_listed() {
    let scratch = Scratch::default();
    let records = open(&scratch);
    assert_eq!(records.list(None), Ok(vec![]));

    let pull = key("one", Some(1));
    let base = key("one", None);
    let elsewhere = key("two", Some(1));
    write(&records, &pull, &hinted("pull"));
    write(&records, &base, &hinted("base"));
    write(&records, &elsewhere, &hinted("elsewhere"));
    assert_eq!(records.read(&pull), Ok(hinted("pull")));
    assert_eq!(records.read(&key("one", Some(2))), Ok(PullRecord::default()));
    assert_eq!(records.list(None).unwrap().len(), 3);

    write(&records, &pull, &PullRecord::default());
    assert_eq!(records.list(Some("one")), Ok(vec![Ok((base, hinted("base")))]));
}

#[test]
fn updates_side_by_side_lose_nothing() {
    let scratch = Scratch::default();
    let key = key("one", Some(1));
    let add_push = |record: &mut PullRecord| record.pushes.push(HealPush { commits: Vec::new() });
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..10 {
                    open(&scratch).update(&key, &mut |record| add_push(record)).unwrap();
                }
            });
        }
    });
    assert_eq!(open(&scratch).read(&key).unwrap().pushes.len(), 40);
}

#[test]
fn a_damaged_record_is_an_error_that_spoils_no_other_and_is_not_overwritten() {
    let scratch = Scratch::default();
    let records = open(&scratch);
    let damaged = key("one", Some(1));
    let whole = key("one", Some(2));
    write(&records, &damaged, &hinted("damaged"));
    let file = only_file(&records);
    fs::write(&file, "{\"key\":").unwrap();
    write(&records, &whole, &hinted("whole"));

    let failure = records.read(&damaged).unwrap_err();
    assert!(failure.message.contains(file.to_str().unwrap()), "{failure}");
    assert!(records.update(&damaged, &mut |record| *record = hinted("new")).is_err());
    assert_eq!(fs::read_to_string(&file).unwrap(), "{\"key\":");
    assert_eq!(records.list(None), Ok(vec![Err(failure), Ok((whole, hinted("whole")))]));
}

#[test]
fn a_record_that_an_editor_saved_with_a_byte_order_mark_is_read() {
    let scratch = Scratch::default();
    let records = open(&scratch);
    let key = key("one", Some(1));
    write(&records, &key, &hinted("hint"));
    let file = only_file(&records);
    fs::write(&file, format!("\u{feff}{}", fs::read_to_string(&file).unwrap())).unwrap();
    assert_eq!(records.read(&key), Ok(hinted("hint")));
}

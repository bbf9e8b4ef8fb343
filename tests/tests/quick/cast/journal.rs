use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use links::clock::system::System;
use links::journal::sqlite::{Retention, Sqlite};
use pacts::clock::Clock;
use pacts::journal::{CastFilter, Journal};
use rustix::process::Signal;
use serde_json::json;
use tests::{
    binary::{Background, Run},
    probe::{Op, agent, sh},
    scratch::Scratch,
};

use super::{WAIT, newest, newest_id, priced_agent, resume, until_waiting};

const FOLDER: &str = "home/.local/state/rituals";
pub const FILE: &str = "home/.local/state/rituals/journal.sqlite";

fn flood() -> Op {
    Op::Run("seq 100000".into(), None)
}

fn files(folder: &Path) -> Vec<std::path::PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| [vec![path.clone()], files(&path)].concat()).collect()
}

#[test]
fn log_shows_rites_costs_failing_output_and_exact_prompts() {
    let scratch = Scratch::default();
    priced_agent(&scratch);
    let red = Op::Run("echo the cause; exit 3".into(), None);
    scratch
        .cast(&[Op::Seq(vec![red, agent(": mend it")]), Op::Child(vec![sh("echo quiet")])])
        .run()
        .exits(0);

    let listed = scratch.probes(&["log"]).run().exits(0).stdout;

    let whole = scratch.probes(&["log", &newest_id(&scratch)]).run().exits(0).stdout;
    insta::assert_snapshot!(tests::binary::steady(&scratch, &format!("{listed}\n{whole}")));
}

#[test]
fn log_shows_a_long_command_and_a_long_failure_whole_and_finds_a_child() {
    let scratch = Scratch::default();
    let steps = vec![sh("echo one\necho two"), Op::Placed("true".into())];
    scratch.cast(&[Op::Child(steps)]).run().exits(1);
    let whole = scratch.probes(&["log", "--json", &newest_id(&scratch)]).run().result();
    let child = whole["children"][0]["id"].as_str().unwrap();

    let logged = scratch.probes(&["log", child]).run().exits(0).stdout;
    assert!(logged.contains("    > echo one\n    > echo two\n"), "{logged}");
    assert!(logged.contains("    │ create the folder, or name another to run in\n"), "{logged}");
}

#[test]
fn the_journal_is_private_to_its_user() {
    let scratch = Scratch::default();
    scratch.cast(&[flood()]).run().exits(0);
    let paths = [vec![scratch.path(FOLDER)], files(&scratch.path(FOLDER))].concat();
    assert!(paths.iter().any(|path| path.extension().is_some_and(|kind| kind == "stdout")));
    for path in paths {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn first_casts_side_by_side_share_a_new_journal() {
    let scratch = Scratch::default();
    let casts = [(); 8].map(|()| Background::start(&mut scratch.cast(&[sh("true")])));
    for cast in casts {
        assert_eq!(cast.wait().exits(0).stderr, "");
    }
    assert_eq!(scratch.probes(&["log"]).run().stdout.matches("✓ done").count(), 8);
}

#[test]
fn a_newer_format_is_refused_and_left_as_it_is() {
    let scratch = Scratch::default();
    scratch.cast(&[sh("true")]).run().exits(0);
    let db = rusqlite::Connection::open(scratch.path(FILE)).unwrap();
    db.execute_batch("PRAGMA user_version = 2").unwrap();
    let ran = scratch.cast(&[sh("touch ran")]).run().exits(2);
    assert!(
        ran.stderr.contains("has format 2, and this release knows only 1\nhint: upgrade rituals")
    );
    assert!(!scratch.path("repo/ran").exists());

    db.execute_batch("PRAGMA user_version = 1").unwrap();
    assert_eq!(newest(&scratch)["state"], "done");
}

#[test]
fn a_damaged_journal_is_set_aside_and_blocks_no_cast() {
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes[..100].fill(b'x'),
        |bytes| bytes[4096..].fill(0xff),
        |bytes| bytes.truncate(5000),
    ];
    for damage in damages {
        let scratch = Scratch::default();
        scratch.cast(&[sh("true")]).run().exits(0);
        // Closing it this way moves the write-ahead log into the file.
        rusqlite::Connection::open(scratch.path(FILE)).unwrap().execute_batch("VACUUM").unwrap();
        let mut bytes = fs::read(scratch.path(FILE)).unwrap();
        damage(&mut bytes);
        fs::write(scratch.path(FILE), &bytes).unwrap();

        let ran = scratch.cast(&[sh("echo fine")]).run().exits(0);
        assert_eq!(ran.result(), json!(["fine"]));
        let aside = ran.stderr.trim_end().split_once("the old one is ").unwrap().1;
        assert_eq!(fs::read(aside).unwrap(), bytes);
        assert_eq!(newest(&scratch)["state"], "done");
    }
}

#[test]
fn a_damaged_row_blocks_no_cast() {
    let scratch = Scratch::default();
    scratch.cast(&[sh("false")]).run().exits(1);
    let db = rusqlite::Connection::open(scratch.path(FILE)).unwrap();
    db.execute_batch("UPDATE casts SET request = '{', ended = NULL").unwrap();
    scratch.cast(&[sh("true")]).run().exits(0);
    assert_eq!(newest(&scratch)["state"], "done");
}

#[test]
fn a_cast_whose_record_is_lost_or_damaged_is_never_silently_begun_again() {
    let emptied = |scratch: &Scratch| {
        for side in ["", "-wal", "-shm"] {
            scratch.write(format!("{FILE}{side}"), "");
        }
    };
    let altered = |change: &'static str| {
        move |scratch: &Scratch| {
            rusqlite::Connection::open(scratch.path(FILE)).unwrap().execute_batch(change).unwrap();
        }
    };
    let refusal = |damage: &dyn Fn(&Scratch)| {
        let scratch = Scratch::default();
        scratch.cast(&[Op::Seq(vec![sh("echo A >> notes"), sh("false")])]).run().exits(1);
        let id = newest_id(&scratch);
        damage(&scratch);
        let ran = resume(&scratch).arg(id).run().exits(2);
        assert_eq!(scratch.read("repo/notes"), "A\n");
        ran.stderr
    };
    assert!(refusal(&emptied).starts_with("error: no cast's id starts with "));
    assert!(refusal(&altered("UPDATE casts SET request = '{'")).contains("record is damaged"));
    for change in ["UPDATE checkpoints SET payload = '{'", "UPDATE calls SET result = '{'"] {
        assert!(refusal(&altered(change)).ends_with("record is damaged; cast it afresh\n"));
    }
}

#[test]
fn a_torn_end_of_the_journal_leaves_the_rest_resumable() {
    let scratch = Scratch::default();
    until_waiting(&scratch, &mut scratch.cast(&[sh("echo A >> notes"), sh(WAIT)]))
        .signal(Signal::TERM);
    let log = fs::File::options().write(true).open(scratch.path(format!("{FILE}-wal"))).unwrap();
    log.set_len(log.metadata().unwrap().len() - 100).unwrap();

    scratch.write("repo/go", "");
    assert_eq!(resume(&scratch).run().exits(0).result(), json!(["", ""]));
    assert_eq!(scratch.read("repo/notes"), "A\n");
}

#[test]
fn old_casts_are_pruned_by_count_and_size_but_never_an_unfinished_one() {
    let scratch = Scratch::default();
    priced_agent(&scratch);
    let cast = |step: Op| {
        scratch.cast(&[step]).run();
        newest_id(&scratch)
    };
    let unfinished = cast(Op::Seq(vec![flood(), sh("false")]));
    let paid = cast(agent(":"));
    let [_, large, small] = [cast(Op::Child(vec![flood()])), cast(flood()), cast(sh("true"))];

    let after_pruning = |casts, bytes| {
        let journal =
            Sqlite::new(scratch.path(FOLDER), Retention { casts, bytes }, Box::new(|_| ()));
        journal.prune(System.now(), &|_| false).unwrap();
        let left = journal.casts(&CastFilter { limit: 9, ..CastFilter::default() }).unwrap();
        let spills = fs::read_dir(scratch.path(FOLDER).join("output")).unwrap().count();
        (left.iter().map(|cast| cast.order.id.to_string()).collect::<Vec<_>>(), spills)
    };
    // The daily cap still counts the paid one.
    let all = vec![small.clone(), large, paid.clone(), unfinished.clone()];
    assert_eq!(after_pruning(2, i64::MAX), (all, 2));
    assert_eq!(after_pruning(200, 500_000), (vec![small, paid, unfinished], 1));
}

#[test]
fn an_old_unfinished_cast_is_pruned_unless_it_holds_a_reply_or_is_in_use() {
    let scratch = Scratch::default();
    priced_agent(&scratch);
    let cast = |steps: &[Op]| {
        scratch.cast(steps).run();
        newest_id(&scratch)
    };
    let [_, in_use] = [(); 2].map(|()| cast(&[sh("false")]));
    let paid = cast(&[agent(":"), sh("false")]);
    let journal = Sqlite::new(scratch.path(FOLDER), Retention::default(), Box::new(|_| ()));
    let left_after = |days: u64| {
        let now = System.now().plus(std::time::Duration::from_secs(days * 24 * 60 * 60));
        journal.prune(now, &|id| id.as_str() == in_use).unwrap();
        let left = journal.casts(&CastFilter { limit: 9, ..CastFilter::default() }).unwrap();
        left.iter().map(|cast| cast.order.id.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(left_after(29).len(), 3);
    assert_eq!(left_after(31), [paid.as_str(), &in_use]);
}

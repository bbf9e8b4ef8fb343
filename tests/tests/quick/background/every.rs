//! `--every`.

use std::time::Duration;

use serde_json::json;
use tests::{
    binary::{Background, Detached, Run, eventually},
    probe::{Op, sh},
    scratch::Scratch,
};

use super::{CONFIG, events};

#[test]
fn rounds_go_on_after_a_failure_and_only_news_is_told() {
    let scratch = Scratch::default();
    scratch.write(CONFIG, r#"notify.command = 'echo "$RITUALS_EVENT" >> ~/heard'"#);
    let steps = [sh("echo >> rounds; [ $(wc -l < rounds) != 3 ]")];
    let every = || {
        let mut cast = scratch.cast(&steps);
        cast.arg("--every=50ms");
        cast
    };
    let cast = Detached::start(&scratch, &mut every());
    assert!(every().run().exits(2).stderr.contains("is being repeated here already"));
    eventually(|| scratch.read("repo/rounds").len() > 6);
    scratch.rituals(&["cancel", &cast.id]).run().exits(0);
    assert_eq!(scratch.read("home/heard"), "done\nfailed\ndone\n");
    assert!(std::fs::read_to_string(&cast.output).unwrap().matches("▶ Play").count() <= 1);
    scratch.rituals(&["cancel", &cast.id]).run().exits(2);
}

#[test]
fn cancel_ends_the_pause_between_rounds() {
    let scratch = Scratch::default();
    let mut command = scratch.cast(&[Op::Give("same".into())]);
    let cast = Background::start(command.args(["--every=1h", "--events=events", "--json"]));
    eventually(|| cast.stdout().ends_with('\n'));
    let id = events(&scratch)[0]["cast"].as_str().unwrap().to_owned();
    assert!(scratch.rituals(&["log"]).run().stdout.contains(&format!("rituals cancel {id}")));
    scratch.rituals(&["cancel", &id]).run().exits(0);
    assert_eq!(cast.wait().exits(143).result(), json!(["same"]));
}

#[test]
fn a_set_up_that_is_wrong_from_the_start_is_not_repeated() {
    Scratch::default().rituals(&["cast", "fix_tests", "--every=1ms"]).run().exits(2);
}

#[test]
#[cfg(target_os = "linux")]
fn five_hundred_rounds_leave_memory_handles_and_the_journal_flat() {
    use std::fs;

    let scratch = Scratch::default();
    // It stands still at two rounds, so that both are measured in the same state.
    let round = "echo >> rounds; mapfile all < rounds; n=${#all[@]}
                 case $n in 100|500) until [ -e go$n ]; do : > at$n; sleep 0.05; done; esac";
    let mut command = scratch.cast(&[Op::Child(vec![sh(round)])]);
    let cast = Background::start(command.arg("--every=1ms"));
    let process = format!("/proc/{}", cast.child.id());
    let state = scratch.path("home/.local/state/rituals");
    let measure = |round: usize, most_handles: usize| {
        while !scratch.path(format!("repo/at{round}")).exists() {
            let rounds = scratch.read("repo/rounds").len();
            eventually(|| {
                std::thread::sleep(Duration::from_millis(100));
                rounds == round || scratch.read("repo/rounds").len() > rounds
            });
        }
        let status = fs::read_to_string(format!("{process}/status")).unwrap();
        let line = status.lines().find(|line| line.starts_with("RssAnon")).unwrap();
        let kilobytes: u64 = line.split_whitespace().nth(1).unwrap().parse().unwrap();
        // A few are open for a moment, as while the command's start is being completed.
        let mut handles = 0;
        eventually(|| {
            handles = fs::read_dir(format!("{process}/fd")).unwrap().count();
            handles <= most_handles
        });
        let journal = fs::metadata(state.join("journal.sqlite")).unwrap().len();
        let log = fs::metadata(state.join("journal.sqlite-wal")).unwrap().len();
        let casts = scratch.rituals(&["log", "--json"]).run().result().as_array().unwrap().len();
        scratch.write(format!("repo/go{round}"), "");
        println!("round {round}: {kilobytes} kB, {handles} handles, {journal} + {log} bytes");
        assert_eq!(casts, 3, "the first round, the last and this one");
        assert!(log < 5_000_000);
        (kilobytes, handles, journal)
    };
    let early = measure(100, usize::MAX);
    let late = measure(500, early.1);
    assert!(late.0 <= early.0 + 512, "memory: {early:?} {late:?}");
    assert!(late.2 <= early.2 + 16 * 1024, "journal: {early:?} {late:?}");
    cast.signal(rustix::process::Signal::TERM).exits(143);
}

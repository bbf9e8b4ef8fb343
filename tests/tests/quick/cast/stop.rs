use std::{io::Read, process::Stdio};

use pacts::text::shell_word;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tests::{
    binary::{Ran, Run, eventually},
    probe::{Op, sh},
    programs::is_alive,
    scratch::Scratch,
};

use super::{WAIT, newest, newest_id, resume, until_waiting};

/// A child cast whose command has a grandchild that appends for ever, and ignores hang-ups.
fn family() -> Op {
    let grandchild =
        "(nohup bash -c 'echo $$ > grandchild; while :; do echo x >> appends; sleep 0.01; done' &)";
    let started = "until [ -s grandchild ]; do sleep 0.01; done";
    Op::Child(vec![sh(&format!("[ -e go ] && exit; {grandchild}; {started}; {WAIT}"))])
}

#[track_caller]
fn assert_stopped(scratch: &Scratch, ran: &Ran, state: &str, why: &str) {
    assert!(
        !is_alive(&scratch.read("repo/waiting")) && !is_alive(&scratch.read("repo/grandchild"))
    );
    let id = newest_id(scratch);
    assert_eq!(
        ran.stderr,
        format!("unfinished: {why}\nhint: resume with: rituals cast --continue {id}\n")
    );
    let logged = scratch.probes(&["log", &id, "--json"]).run().result();
    for cast in [&logged, &logged["children"][0]] {
        assert_eq!((&cast["state"], &cast["error"]), (&json!(state), &json!(why)));
    }
    scratch.write("repo/go", "");
    assert_eq!(resume(scratch).arg("--max-time=1h").run().exits(0).result()[0], json!([""]));
}

#[test]
fn a_signal_ends_the_whole_tree_and_says_how_to_resume() {
    for (signal, code, why) in [
        (Signal::INT, 130, "stopped by Ctrl-C"),
        (Signal::TERM, 143, "stopped by SIGTERM"),
        (Signal::HUP, 129, "stopped: the terminal hung up"),
    ] {
        let scratch = Scratch::default();
        let ran =
            until_waiting(&scratch, &mut scratch.cast(&[family()])).signal(signal).exits(code);
        assert_stopped(&scratch, &ran, "stopped", why);
    }
}

#[test]
fn a_stop_is_recorded_only_once_the_most_stubborn_descendant_is_gone() {
    let scratch = Scratch::default();
    let detached = if cfg!(target_os = "linux") { "setsid" } else { "" };
    let appends =
        "trap '' TERM; echo $$ > waiting; while :; do echo x >> appends; sleep 0.05; done";
    let step = sh(&format!(r#"({detached} bash -c {} &); sleep 600"#, shell_word(appends)));
    let cast = until_waiting(&scratch, &mut scratch.cast(&[step]));
    kill_process(Pid::from_child(&cast.child), Signal::INT).unwrap();
    eventually(|| newest(&scratch)["state"] == "stopped");
    assert!(!is_alive(&scratch.read("repo/waiting")));
    cast.wait().exits(130);
}

#[test]
fn under_nohup_a_hang_up_stops_nothing() {
    let scratch = Scratch::default();
    let cast = scratch.cast(&[sh(WAIT)]);
    let mut nohup = scratch.command("nohup", "repo");
    let cast = until_waiting(&scratch, nohup.arg(cast.get_program()).args(cast.get_args()));
    kill_process(Pid::from_child(&cast.child), Signal::HUP).unwrap();
    scratch.write("repo/go", "");
    cast.wait().exits(0);
}

#[test]
fn the_time_limit_pauses_the_cast() {
    let scratch = Scratch::default();
    let ran = scratch.cast(&[family()]).arg("--max-time=3s").run().exits(1);
    assert_stopped(&scratch, &ran, "paused", "the time limit of 3.0s is reached");
}

#[test]
fn a_closed_pipe_stops_the_cast() {
    let scratch = Scratch::default();
    let chatter = sh("until [ -e go ]; do echo more; sleep 0.02; done");
    let mut command = scratch.cast(&[Op::Join(vec![family(), chatter])]);
    let mut cast = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually(|| scratch.read("repo/waiting").ends_with('\n'));
    cast.stdout.take().unwrap().read_exact(&mut [0]).unwrap();

    let ran = Ran::from(cast.wait_with_output().unwrap()).exits(141);
    assert!(!is_alive(&scratch.read("repo/grandchild")));
    assert!(
        ran.stderr.starts_with("unfinished: stopped: the output pipe was closed\nhint: resume")
    );
    assert_eq!(newest(&scratch)["state"], "stopped");
}

#[test]
fn a_stopped_command_may_print_while_it_cleans_up() {
    let scratch = Scratch::default();
    let cleaning = "trap 'seq 50000 && echo bye >&2 && touch cleaned; exit' TERM";
    let step = sh(&format!("{cleaning}; {WAIT}"));
    until_waiting(&scratch, &mut scratch.cast(&[step])).signal(Signal::TERM).exits(143);
    assert!(scratch.path("repo/cleaned").exists());
}

#[test]
fn output_that_nobody_reads_holds_up_neither_the_cast_nor_a_signal() {
    // Far more than a pipe holds.
    let chatter = Op::Seq(vec![Op::Run("yes $(seq 40) | head -200".into(), None); 20]);
    for (last, state) in [(WAIT, "stopped"), ("echo $$ > waiting", "done")] {
        let scratch = Scratch::default();
        let (_unread, pipe) = std::io::pipe().unwrap();
        let mut command = scratch.cast(&[chatter.clone(), sh(last)]);
        let mut cast = command.stdout(pipe.try_clone().unwrap()).stderr(pipe).spawn().unwrap();
        eventually(|| scratch.read("repo/waiting").ends_with('\n'));
        eventually(|| last == WAIT || newest(&scratch)["state"] == state);
        eventually(|| {
            kill_process(Pid::from_child(&cast), Signal::TERM).unwrap();
            cast.try_wait().unwrap().is_some()
        });
        assert_eq!(cast.wait().unwrap().code(), Some(143));
        assert_eq!(newest(&scratch)["state"], state);
    }
}

use std::{fs::File, process::Command};

use serde_json::json;
use tests::{
    binary::{Background, Run},
    probe::{Op, agent, sh},
    programs::is_alive,
    scratch::Scratch,
};

use super::{WAIT, newest_id, priced_agent, until_waiting};

fn typing<'a>(scratch: &Scratch, command: &'a mut Command, input: &str) -> &'a mut Command {
    command.arg("--attended").stdin(File::open(scratch.write("typed", input)).unwrap())
}

#[test]
fn a_command_gets_its_folder_its_variables_and_its_input() {
    let scratch = Scratch::default();
    scratch.write("repo/sub/file", "");
    let placed = Op::Placed(r#"echo "$(ls) $WHO $(cat)""#.into());
    assert_eq!(scratch.cast(&[placed]).run().exits(0).result(), json!(["file $(id) fed"]));
}

#[test]
fn a_missing_folder_fails_the_cast_in_a_line() {
    let scratch = Scratch::default();
    let ran = scratch.cast(&[Op::Placed("true".into())]).run().exits(1);
    let folder = scratch.path("repo/sub");
    let cause = format!("error: cannot start `bash`: no folder {}\nhint: ", folder.display());
    assert!(ran.stderr.starts_with(&cause), "{}", ran.stderr);
    assert_eq!(super::newest(&scratch)["state"], "failed");
}

#[test]
fn a_child_gets_its_parents_environment() {
    let scratch = Scratch::default();
    let mut cast = scratch.cast(&[Op::Child(vec![sh("echo $TZ")])]);
    assert_eq!(cast.env("TZ", "Asia/Seoul").run().exits(0).result(), json!([["Asia/Seoul"]]));
}

#[test]
fn a_silent_command_gives_a_sign_of_life_in_a_log() {
    let scratch = Scratch::default();
    let cast = until_waiting(&scratch, &mut scratch.cast(&[sh(WAIT)]));
    tests::binary::eventually(|| cast.stdout().contains("… still running after "));
    cast.signal(rustix::process::Signal::TERM).exits(143);
}

#[test]
fn a_silent_pipe_keeps_no_question_waiting() {
    let scratch = Scratch::default();
    let (pipe, _never_written) = std::io::pipe().unwrap();
    let ran = scratch.cast(&[Op::YesNo(None)]).stdin(pipe).run().exits(1);
    assert!(ran.stderr.starts_with("error: nobody is there to answer: Go on?"), "{}", ran.stderr);
}

#[test]
fn a_red_command_and_one_that_times_out_are_results() {
    let scratch = Scratch::default();
    let steps = [Op::Run("exit 3".into(), None), Op::Run("sleep 60".into(), Some(50))];
    let ran = scratch.cast(&steps).run().exits(0);
    assert_eq!(ran.result()[0]["exit"], json!({"code": 3}));
    assert_eq!(ran.result()[1]["exit"], json!("timed_out"));
    assert!(ran.stdout.contains("✗ shell  exit 3  (exit 3, "), "{}", ran.stdout);
}

#[test]
fn long_output_is_spilled_and_cannot_drive_the_terminal() {
    let scratch = Scratch::default();
    let flood = r"printf '\e[2J\e]0;title\a'; seq 200000";
    let ran = scratch.cast(&[Op::Run(flood.into(), None)]).run().exits(0);
    let run = &ran.result()[0];
    assert_eq!(run["last"], "200000");
    assert_eq!(scratch.read(run["file"].as_str().unwrap()).lines().count(), 200_000);
    assert!(!ran.stdout.contains('\x1b') && ran.stdout.lines().count() < 250);
}

#[test]
fn a_line_before_a_hang_is_already_visible_in_a_child_too() {
    let scratch = Scratch::default();
    let hang = || sh(&format!("echo $((40 + 2))nd line; {WAIT}"));
    for steps in [hang(), Op::Child(vec![hang()])] {
        let cast = until_waiting(&scratch, &mut scratch.cast(&[steps]));
        tests::binary::eventually(|| cast.stdout().contains("42nd line"));
        cast.signal(rustix::process::Signal::TERM).exits(143);
    }
}

#[test]
fn a_pause_in_a_race_is_not_hidden_by_a_later_failure() {
    let scratch = Scratch::default();
    let race = Op::Race(vec![agent("true"), sh("sleep 0.3; false")]);
    let mut cast = scratch.cast(&[race]);
    let ran = cast.arg("--max-cost=0").env("RITUALS_AGENT_COMMAND", "bash").run().exits(1);
    assert!(ran.stderr.contains("the budget of $0.00 is spent"), "{ran:?}");
}

#[test]
fn a_race_ends_its_losers_and_fails_only_when_all_do() {
    let scratch = Scratch::default();
    let winner = sh("until [ -s waiting ]; do sleep 0.01; done; echo won");
    let race = Op::Race(vec![sh("false"), sh(WAIT), winner]);
    let gone = sh("kill -0 $(cat waiting) 2>&1 | grep -c 'No such process'");
    assert_eq!(scratch.cast(&[race, gone]).run().exits(0).result(), json!(["won", "1"]));
    scratch.cast(&[Op::Race(vec![sh("false"), sh("exit 2")])]).run().exits(1);
}

#[test]
fn the_next_call_waits_for_a_loser_that_is_slow_to_end() {
    let scratch = Scratch::default();
    let slow = "exec 2> /dev/null; trap 'sleep 0.3; echo gone > last_word; exit' TERM";
    let loser = sh(&format!("{slow}; {WAIT}"));
    let race = Op::Race(vec![loser, sh("until [ -s waiting ]; do sleep 0.01; done")]);
    let ran = scratch.cast(&[Op::Seq(vec![race, sh("cat last_word")])]).run().exits(0);
    assert_eq!(ran.result(), json!([["", "gone"]]));
}

#[test]
fn commands_and_agents_have_limits_by_default() {
    let scratch = Scratch::default();
    priced_agent(&scratch);
    let said = scratch.cast(&[sh("true"), agent(":")]).arg("-v").run().exits(0).stderr;
    assert!(said.contains("/repo timeout=3600s\n"), "{said}");
    assert!(said.contains("allowed=$25.00 timeout=3600s stall=600s\n"), "{said}");
}

#[test]
fn a_timeout_ends_its_work_and_the_step_can_recover() {
    let scratch = Scratch::default();
    let slow = Op::Risky(Box::new(Op::Timeout(1000, Box::new(sh(WAIT)))));
    let ran = scratch.cast(&[slow]).run().exits(1);
    assert_eq!(ran.result(), "recovered from: timed out after 1.0s");
    assert!(scratch.read("repo/waiting").lines().all(|pid| !is_alive(pid)));
}

#[test]
fn a_step_that_panics_fails_its_cast() {
    let scratch = Scratch::default();
    let ran = scratch.cast(&[Op::Panic]).run().exits(1);
    assert!(ran.stderr.contains("error: step `Play` panicked"), "{}", ran.stderr);
    assert_eq!(super::newest(&scratch)["state"], "failed");
}

#[test]
fn steps_and_visits_are_limited() {
    let scratch = Scratch::default();
    scratch.probes(&["cast", "spin", "--turns=10"]).run().exits(0);
    let error = |flags: &[&str]| {
        let ran = scratch.probes(&["cast", "spin"]).args(flags).run().exits(1);
        ran.stderr.lines().next().unwrap().to_owned()
    };
    assert_eq!(error(&["--turns=11"]), "error: `spin` reached its limit of 10 steps");
    assert_eq!(
        error(&["--turns=1", "--limited"]),
        "error: `Limited` reached its limit of 3 visits"
    );
}

#[test]
fn questions_take_yes_or_no_an_option_or_a_line() {
    let scratch = Scratch::default();
    let which = Op::OneOf(vec!["fix".into(), "file".into()]);
    let mut cast = scratch.cast(&[Op::YesNo(None), Op::YesNo(Some(false)), which, Op::Free]);
    let ran = typing(&scratch, &mut cast, "perhaps\r\nY\r\n\r\n2\r\nbecause\r\n").run().exits(0);
    assert_eq!(ran.result(), json!([true, false, "file", "because"]));
    assert!(ran.stdout.contains("? Go on?\n  [y/n] \n  answer yes or no\n"), "{}", ran.stdout);
}

#[test]
fn an_answer_that_is_too_long_is_refused_whole() {
    let scratch = Scratch::default();
    let typed = format!("{}\nfirst\nsecond\n", "x".repeat(1024 * 1024 + 10));
    let ran = typing(&scratch, &mut scratch.cast(&[Op::Free, Op::Free]), &typed).run().exits(0);
    assert_eq!(ran.result(), json!(["first", "second"]));
    assert!(ran.stdout.contains("an answer may take at most 1 MiB"));
}

#[test]
fn a_question_that_gets_no_answer_fails_by_name() {
    let scratch = Scratch::default();
    let ask = || scratch.cast(&[Op::YesNo(None)]);
    let cause =
        |command: &mut Command| command.run().exits(1).stderr.lines().next().unwrap().to_owned();
    assert_eq!(cause(&mut ask()), "error: nobody is there to answer: Go on?");
    assert_eq!(
        cause(typing(&scratch, &mut ask(), "")),
        "error: input ended with no answer to: Go on?"
    );
    assert_eq!(
        cause(typing(&scratch, &mut ask(), "a\nb\nc\ny\n")),
        "error: no valid answer in 3 tries to: Go on?"
    );
    let by_default = scratch.cast(&[Op::Child(vec![Op::YesNo(Some(true))])]).run().exits(0);
    assert_eq!(by_default.result(), json!([[true]]));
}

#[test]
fn a_question_is_a_row_that_can_be_answered_from_elsewhere() {
    let scratch = Scratch::default();
    let mut command = scratch.cast(&[Op::Free]);
    let cast = Background::start(command.arg("--attended").stdin(std::process::Stdio::piped()));
    tests::binary::eventually(|| cast.stdout().contains("? Why?"));
    let db = rusqlite::Connection::open(scratch.path(super::journal::FILE)).unwrap();
    assert_eq!(db.execute(r#"UPDATE questions SET answer = '"so"'"#, []), Ok(1));
    tests::binary::eventually(|| cast.stdout().contains("result: "));
    assert_eq!(cast.wait().exits(0).result(), json!(["so"]));
}

#[test]
fn typed_output_is_validated_and_sent_back_once() {
    let scratch = Scratch::default();
    let typed = |answers: &str| {
        scratch.write("repo/answers", answers);
        let next_answer =
            "cat > prompt; head -1 answers; tail -n +2 answers > rest; mv rest answers";
        scratch
            .cast(&[Op::Typed("Size it.".into())])
            .env("RITUALS_AGENT_COMMAND", next_answer)
            .run()
    };
    assert_eq!(typed("{\"size\": 999}\n{\"size\": 7}\n").exits(0).result(), json!([7]));
    assert!(scratch.read("repo/prompt").contains("invalid value: integer `999`, expected u8"));

    let twice = typed("no\nnever\n{\"size\": 7}\n").exits(1);
    assert!(twice.stderr.contains("the agent twice gave no valid `Reading`"), "{}", twice.stderr);
}

#[test]
fn a_key_names_a_conversation() {
    let scratch = Scratch::default();
    priced_agent(&scratch);
    let keyed = |key: &str| Op::Agent(":".into(), Some(key.into()));
    let ran =
        scratch.cast(&[keyed("a"), keyed("b"), agent(":"), keyed("a"), keyed("a")]).run().exits(0);
    assert_eq!(scratch.read("repo/calls"), "new\nnew\nnew\nafter-1\nafter-4\n");
    assert!(ran.stdout.contains("✓ coding  :  (2 turns, $0.25, "), "{}", ran.stdout);
}

#[test]
fn a_lock_has_one_holder_and_a_killed_cast_gives_it_up() {
    let scratch = Scratch::default();
    let hold = || Op::Hold("deploy".into());
    let holder = until_waiting(&scratch, &mut scratch.cast(&[hold(), sh(WAIT)]));
    let id = newest_id(&scratch);
    assert_eq!(scratch.cast(&[hold()]).run().result(), json!([false]));

    holder.signal(rustix::process::Signal::KILL);
    let orphan = scratch.read("repo/waiting");
    let second = until_waiting(&scratch, &mut scratch.cast(&[hold(), sh(WAIT)]));
    assert!(!is_alive(&orphan), "the next cast here ends what the killed one left");

    let refused = scratch.probes(&["cast", "--continue", &id]).run().exits(2);
    assert!(refused.stderr.contains("another cast now holds deploy"), "{}", refused.stderr);
    scratch.write("repo/go", "");
    assert_eq!(second.wait().result(), json!([true, ""]));
}

#[test]
fn exclusive_commands_take_turns() {
    let scratch = Scratch::default();
    let alone = |name| Op::Exclusive(format!("mkdir turn && sleep 0.05 && rmdir turn # {name}"));
    scratch.cast(&[Op::Join(vec![alone(1), alone(2), alone(3)])]).run().exits(0);
}

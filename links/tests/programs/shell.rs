//! The shell adapter, on real bash.

use std::{
    fs,
    ops::Range,
    os::unix::fs::PermissionsExt,
    sync::{Arc, Mutex},
    time::Duration,
};

use links::shell::bash::Bash;
use pacts::{
    failure::Result,
    process::{Confinement, Exit, Permissions},
    secret::Secrets,
    shell::{Output, ShellJob, ShellRun, ShellRunner},
};
use tests::{programs::AMPLE, scratch::Scratch};

use crate::process::os;

pub struct NoSecrets;

impl Secrets for NoSecrets {
    fn spans(&self, _: &[u8]) -> Vec<Range<usize>> {
        Vec::new()
    }

    fn know(&self, _: &str) {}
}

fn bash(scratch: &Scratch) -> Bash {
    Bash::new(os(scratch), Arc::new(NoSecrets))
}

fn job(scratch: &Scratch, command: &str) -> ShellJob {
    ShellJob {
        command: command.into(),
        cwd: scratch.path(""),
        env: [].into(),
        stdin: String::new(),
        timeout: AMPLE,
        confinement: Confinement::Confined(Permissions {
            writable: vec![scratch.path("")],
            ..Permissions::default()
        }),
        spill: scratch.path("spill/call.1"),
    }
}

/// The result, and all that the listener received.
async fn run(scratch: &Scratch, job: ShellJob) -> (Result<ShellRun>, String) {
    let heard = Mutex::new(String::new());
    let listener = |text: &str| heard.lock().unwrap().push_str(text);
    let run = bash(scratch).run(job, &listener).await;
    (run, heard.into_inner().unwrap())
}

async fn stdout(scratch: &Scratch, command: &str) -> Output {
    run(scratch, job(scratch, command)).await.0.unwrap().stdout
}

#[tokio::test]
async fn a_command_gets_its_folder_variables_and_input() {
    let scratch = Scratch::default();
    let command = r#"echo "$PWD $TITLE"; cat >&2; exit 3"#;
    let env = [("TITLE".into(), "$(id)".into())].into();
    let job =
        ShellJob { cwd: scratch.path("tmp"), env, stdin: "in".into(), ..job(&scratch, command) };
    let expected = ShellRun {
        command: command.into(),
        exit: Exit::Code(3),
        stdout: format!("{} $(id)\n", scratch.path("tmp").display()).as_str().into(),
        stderr: "in".into(),
        tree: None,
        denied: None,
        excerpt: None,
        cause: None,
        tests: Default::default(),
    };
    assert_eq!(run(&scratch, job).await.0, Ok(expected));
    assert!(!scratch.path("spill").exists());
}

#[tokio::test]
async fn output_is_kept_as_it_came_and_is_printable_where_it_is_read() {
    let scratch = Scratch::default();
    let command = r"printf '\033[31mred\033[0m\r\n\0bad \377 cut \344\277'";
    let (run, heard) = run(&scratch, job(&scratch, command)).await;
    let run = run.unwrap();
    let journaled: Output = serde_json::from_value(serde_json::json!(run.stdout)).unwrap();
    assert_eq!(journaled.raw().unwrap(), b"\x1b[31mred\x1b[0m\r\n\0bad \xff cut \xe4\xbf");
    assert_eq!(journaled.text(), "\x1b[31mred\x1b[0m\r\n\0bad � cut �");
    assert_eq!(run.text(), "red\nbad � cut �");
    assert_eq!(heard, "red\nbad � cut �");
}

#[tokio::test]
async fn output_spills_only_when_it_is_longer_than_both_ends() {
    let scratch = Scratch::default();
    let both = 2 * Output::END;
    let fits = stdout(&scratch, &format!("yes | head -c {both}")).await;
    assert_eq!(fits, "y\n".repeat(Output::END).as_str().into());

    let spilt = stdout(&scratch, &format!("yes | head -c {}", both + 1)).await;
    assert_eq!(spilt.file, Some(scratch.path("spill/call.1.stdout")));
    let mode = |path| fs::metadata(scratch.path(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("spill"), mode("spill/call.1.stdout")), (0o700, 0o600));
}

#[tokio::test]
async fn of_a_flood_the_ends_are_at_hand_and_the_whole_is_in_the_file() {
    let scratch = Scratch::default();
    let (run, heard) = run(&scratch, job(&scratch, "seq -f %.0f 1000000")).await;
    let Output { head, tail, bytes, file, .. } = run.unwrap().stdout;
    let whole = fs::read_to_string(file.unwrap()).unwrap();
    assert_eq!((whole.lines().count(), whole.len() as u64), (1_000_000, bytes));
    assert!(whole.starts_with(&head) && (Output::END - 3..=Output::END).contains(&head.len()));
    assert!(whole.ends_with(&tail) && tail.len() == Output::END);
    assert!(heard.starts_with("1\n2\n") && heard.ends_with("\n1000000\n"));
    assert!(heard.contains(" bytes not shown …]\n"));
}

#[tokio::test]
async fn no_character_is_cut_in_two() {
    let scratch = Scratch::default();
    for offset in ["", "x", "xx"] {
        let stdin = format!("{offset}{}{offset}", "修".repeat(200_000));
        let (run, heard) = run(&scratch, ShellJob { stdin, ..job(&scratch, "cat") }).await;
        assert!(!run.unwrap().text().contains('�') && !heard.contains('�'));
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_gigabyte_takes_little_memory_and_a_capped_file() {
    use tests::programs::{alone, this_test_alone};

    let scratch = Scratch::default();
    if alone().is_none() {
        let job = ShellJob {
            confinement: Confinement::Unconfined,
            ..job(&scratch, &this_test_alone("1"))
        };
        let report = run(&scratch, job).await.0.unwrap().text();
        return assert!(report.contains(" 1 passed;"), "{report}");
    }
    let one_line_then_many = "head -c 50000000 /dev/zero; yes | head -c 950000000; echo end";
    let output = stdout(&scratch, one_line_then_many).await;
    assert!(output.bytes == 1_000_000_004 && output.tail.ends_with("y\nend\n"));
    assert_eq!(fs::metadata(output.file.unwrap()).unwrap().len(), Output::ON_DISK);

    let status = fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    assert!(peak.parse::<u32>().unwrap() < 50 * 1024, "{peak} KiB");
}

#[tokio::test]
async fn a_line_before_a_hang_is_heard_even_after_a_flood() {
    let scratch = Scratch::default();
    for flood in ["", "seq 200000;"] {
        let _ = fs::remove_file(scratch.path("heard"));
        let command = format!("{flood} echo waiting; until [ -e heard ]; do sleep 0.01; done");
        let listener = |text: &str| {
            if text.ends_with("waiting\n") {
                scratch.write("heard", "");
            }
        };
        let run = bash(&scratch).run(job(&scratch, &command), &listener).await;
        assert_eq!(run.unwrap().exit, Exit::Code(0));
    }
}

#[tokio::test]
async fn a_timeout_gives_the_output_so_far() {
    let scratch = Scratch::default();
    let job = ShellJob { timeout: Duration::from_secs(1), ..job(&scratch, "echo so far; yes >&2") };
    let run = run(&scratch, job).await.0.unwrap();
    assert_eq!((run.exit, run.stdout), (Exit::TimedOut, "so far\n".into()));
}

#[tokio::test]
async fn large_input_never_deadlocks() {
    let scratch = Scratch::default();
    for (command, bytes) in [("head -c 1000000 /dev/zero; cat", 5_000_000), ("true", 0)] {
        let job = ShellJob { stdin: "x".repeat(4_000_000), ..job(&scratch, command) };
        let run = run(&scratch, job).await.0.unwrap();
        assert_eq!((run.exit, run.stdout.bytes), (Exit::Code(0), bytes));
    }
}

#[tokio::test]
async fn a_command_too_long_for_an_argument_is_refused() {
    let scratch = Scratch::default();
    let longest = format!("echo ok #{}", "x".repeat(128 * 1024 - 10));
    assert_eq!(stdout(&scratch, &longest).await.head, "ok\n");
    let failure = run(&scratch, job(&scratch, &format!("{longest}x"))).await.0.unwrap_err();
    assert!(failure.message.ends_with("…`: it is 131072 bytes long, and the limit is 131071"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_pauses_and_ends_the_command() {
    let scratch = Scratch::default();
    fs::create_dir(scratch.path("spill")).unwrap();
    std::os::unix::fs::symlink("/dev/full", scratch.path("spill/call.1.stdout")).unwrap();
    let command = "echo $$ >pid; yes; sleep 600";
    let failure = run(&scratch, job(&scratch, command)).await.0.unwrap_err();
    assert_eq!(failure.kind, pacts::failure::FailureKind::Paused);
    assert!(!tests::programs::is_alive(&scratch.read("pid")));
}

//! Every command and ritual, on a small input and on a large one, with an instant agent and gate.

use std::path::Path;

use serde_json::json;
use tests::{
    binary::Run,
    forge::{Fixture, User},
    github::Github,
    heal::{Files, HealFixture, failed, talk::TOPIC},
    identify,
};

use crate::measure::{Sample, heading, once, program};

type Stage = HealFixture<Github<'static>>;

struct Case {
    /// What is typed after `rituals`.
    typed: &'static str,
    counted: &'static str,
    /// Small, and ten times what is usual.
    sizes: [usize; 2],
    set_up: fn(&Stage, usize),
}

const fn case(
    typed: &'static str,
    counted: &'static str,
    sizes: [usize; 2],
    set_up: fn(&Stage, usize),
) -> Case {
    Case { typed, counted, sizes, set_up }
}

const CHANGED: &str = "changed files";
const FILES: [usize; 2] = [2, 200];
const POOLED: [usize; 2] = [20, 20_000];

const CASES: &[Case] = &[
    case("list", "casts", [1, 200], casts),
    case("show heal.pr", "casts", [1, 200], casts),
    case("completions bash", "casts", [1, 200], casts),
    case("log", "casts", [1, 200], casts),
    case("reply", "casts", [1, 200], casts),
    case("watch", "casts", [1, 200], casts),
    case("doctor", "files in the pool", POOLED, pooled),
    case("clean --yes", "files in the pool", POOLED, pooled),
    case("guard main..topic", CHANGED, FILES, green),
    case("excerpt log --bytes 4000", "MB", [1, 100], log),
    case("cast --prompt Mend", CHANGED, FILES, red),
    case("cast fix_tests", CHANGED, FILES, red),
    case("cast merge_ready", CHANGED, FILES, red),
    case("cast cover_diff", CHANGED, FILES, uncovered),
    case("cast triage --link 10001", "kB of text", [1, 50], ticket),
    case("cast heal.mine", "pull requests", [2, 50], |stage, pulls| {
        stage.open_many(pulls, |n| (format!("src/b{n}"), "bug", failed("test")));
    }),
    case("cast heal.this", CHANGED, FILES, red),
    case("cast heal.pr --number 1", CHANGED, FILES, red),
    case("cast ci", CHANGED, FILES, red),
    case("cast merge", "conflicts", [2, 50], conflicting),
    case("cast merge --update rebase", "conflicts", [2, 50], conflicting),
    case("inbox", "held pull requests", [1, 50], |stage, pulls| {
        stage.open_many(pulls, |n| (format!("src/b{n}"), "bug", failed("test")));
        once(&program("BINARY"), &stage.command("heal.mine --ask"), 0);
    }),
    case("accept 1", CHANGED, FILES, held),
    case("reject 1", CHANGED, FILES, held),
    case("take 1", CHANGED, FILES, held),
    case("undo 1", CHANGED, FILES, healed),
    case("log --stats", CHANGED, FILES, healed),
    case("doctor --gate", "files in the pool", POOLED, pooled),
    case("cast heal.main", CHANGED, FILES, |stage, files| {
        let head = with_files(files, "bug\n", |files| stage.advance("main", files));
        stage.set_check(&head, &failed("test"));
    }),
    case("cast review --post", CHANGED, FILES, green),
    case("cast review --base main", CHANGED, FILES, green),
    case("cast guide", CHANGED, FILES, green),
    case("cast answer", "threads", [1, 20], threads),
    case("cast identify --plan-only", "issues", [1, 70], issues),
    case("cast labels.heal", "casts", [1, 200], casts),
];

pub fn run() {
    heading(&["Command", "Input", "The binary", "An author's program"]);
    for Case { typed, counted, sizes, set_up } in CASES {
        let [binary, library] = ["BINARY", "WORKLOADS"].map(|name| {
            let samples = sizes.map(|size| {
                let stage = HealFixture::github();
                stage.set("heal.tests = 'check'");
                set_up(&stage, size);
                run_once(&stage, &program(name), typed).to_string()
            });
            samples.join("; ")
        });
        println!("| `{typed}` | {}; {} {counted} | {binary} | {library} |", sizes[0], sizes[1]);
    }
}

fn run_once(stage: &Stage, program: &Path, typed: &str) -> Sample {
    if typed != "watch" {
        return once(program, &stage.rituals(typed), 0);
    }
    // On a terminal, up to its first screen and out again.
    let mut watch = stage.scratch.command("bash", "repo");
    let quit = r#"printf q | script -qec "stty cols 80 rows 24; exec '$0' watch" /dev/null"#;
    once("/bin/bash".as_ref(), watch.env("TERM", "xterm").args(["-c", quit]).arg(program), 0)
}

fn pooled(stage: &Stage, files: usize) {
    stage.bulk(files);
    stage.red(TOPIC);
    once(&program("BINARY"), &stage.command("heal.mine"), 0);
}

fn casts(stage: &Stage, count: usize) {
    stage.scratch.write("repo/.vekna.toml", "heal.tests = 'true'");
    for _ in 0..count {
        stage.scratch.command(program("BINARY"), "repo").args(["cast", "fix_tests"]).run().exits(0);
    }
}

/// Modules of tests with 300 lines each, and `src/code` with this text.
fn with_files<T>(count: usize, code: &str, commit: impl FnOnce(Files) -> T) -> T {
    let module = |n| {
        (0..100)
            .map(|m| format!("def test_{m}():\n    assert sum([{n}, {m}]) == {}\n\n", n + m))
            .collect()
    };
    let modules: Vec<(_, String)> =
        (1..count).map(|n| (format!("tests/test_{n}.py"), module(n))).collect();
    let files: Vec<_> =
        modules.iter().map(|(path, text)| (&**path, &**text)).chain([("src/code", code)]).collect();
    commit(&files)
}

fn green(stage: &Stage, files: usize) {
    with_files(files, tests::heal::talk::CODE, |files| stage.green(TOPIC, files));
    stage.talker("");
    stage.git(&format!("switch -q {TOPIC}"));
}

fn red(stage: &Stage, files: usize) {
    with_files(files, "bug\n", |files| stage.pull_with(TOPIC, files, &[failed("test")]));
    stage.git(&format!("switch -q {TOPIC}"));
}

fn held(stage: &Stage, files: usize) {
    red(stage, files);
    once(&program("BINARY"), &stage.command("heal.mine --ask"), 0);
}

fn healed(stage: &Stage, files: usize) {
    red(stage, files);
    once(&program("BINARY"), &stage.command("heal.mine"), 0);
}

fn uncovered(stage: &Stage, files: usize) {
    red(stage, files);
    stage.program(
        "cover",
        "tests && echo 'Missing: 0 lines' || echo 'src/code (0.0%): Missing lines 1'",
    );
    stage.set("cabinet.coverage = 'cover'");
}

fn conflicting(stage: &Stage, count: usize) {
    let paths: Vec<_> = (0..count).map(|n| format!("src/{n}")).collect();
    let side = |text| paths.iter().map(|path| (path.as_str(), text)).collect::<Vec<_>>();
    stage.green(TOPIC, &side("ours\n"));
    stage.advance("main", &side("theirs\n"));
    stage.git(&format!("switch -q {TOPIC}"));
}

fn threads(stage: &Stage, count: usize) {
    stage.set("heal.answer_unattended = true");
    stage.green(TOPIC, &[("src/code", &"old name\n".repeat(count))]);
    stage.talker("fix() { echo renamed >> src/code; }");
    (1..=count as u32).for_each(|line| stage.remark(User::Reviewer, line, "Rename this."));
    stage.git(&format!("switch -q {TOPIC}"));
}

fn issues(stage: &Stage, count: usize) {
    let read = |n| identify::sized(stage.file_issue(&format!("Chore {n}")), "chore", "S");
    identify::answer(stage, &(0..count).map(read).collect::<Vec<_>>());
}

fn ticket(stage: &Stage, kilobytes: usize) {
    Fixture::file(&**stage, User::Stranger, "Crash", &"It `stops` here.\n".repeat(60 * kilobytes));
    let reading = json!({ "headline": "Crash", "asks": "A fix.", "touches": [], "size": "small" });
    stage.agent(&format!("echo '{reading}'"));
}

fn log(stage: &Stage, megabytes: usize) {
    let line = |n: usize| match n % 5000 {
        0 => format!("error[E0308]: mismatched types in src/module_{n}.rs\n"),
        _ if n.is_multiple_of(7) => {
            format!("\x1b[32m   Compiling\x1b[0m dependency-{n} v1.{}.0\n", n % 40)
        }
        _ => format!(
            "2030-01-01T00:00:00.{:07}Z test suite::group_{}::case_{n} ... ok\n",
            n % 9_999_999,
            n % 97
        ),
    };
    let mut text = String::new();
    for n in 1.. {
        if text.len() >= megabytes * 1_000_000 {
            break;
        }
        text += &line(n);
    }
    stage.scratch.write("repo/log", &text);
}

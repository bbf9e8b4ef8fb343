//! Secrets reach no terminal, journal or prompt.

use std::{fs, path::Path};

use rustix::process::Signal;
use serde_json::json;
use tests::{
    binary::{Background, Run, eventually},
    probe::{Op, agent, sh},
    scratch::Scratch,
};

use crate::cli::project;

const KNOWN: &str = "open-sesame-4711";

fn token() -> String {
    format!("ghp_{}", "Zq7".repeat(12))
}

fn everything_in(folder: &Path) -> String {
    let read = |entry: fs::DirEntry| match entry.path() {
        path if path.is_dir() => everything_in(&path),
        path => String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned(),
    };
    fs::read_dir(folder).unwrap().flatten().map(read).collect()
}

#[track_caller]
fn assert_clean(scratch: &Scratch, printed: &str) {
    let kept = everything_in(&scratch.path("home/.local/state"));
    assert!(kept.contains("[secret"));
    for part in ["sesame", "Zq7Zq7"] {
        assert!(!printed.contains(part), "{part} is printed:\n{printed}");
        assert!(!kept.contains(part), "{part} is in the journal");
    }
}

#[test]
fn a_secret_in_failing_output_and_in_a_reply_goes_no_further() {
    let scratch = project("cat > prompt; cat leak");
    scratch.write("repo/leak", &format!("FAILED with {KNOWN} and {}\n", token()));
    let tests = "cat leak; seq 50000; cat leak >&2; seq 50000; cat leak; exit 1";
    scratch.write("repo/.vekna.toml", &format!("[heal]\ntests = '{tests}'\n"));

    let cast = |args: &[&str]| scratch.rituals(args).env("DEPLOY_TOKEN", KNOWN).run();
    let fixed = cast(&["cast", "fix_tests", "--bound=1", "-vv"]).exits(1);
    let prompt = scratch.read("repo/prompt");
    assert!(prompt.contains("FAILED with [secret] and [secret]"), "{prompt}");

    let asked = cast(&["cast", "--prompt", &format!("Use {KNOWN}")]).exits(0);
    assert_eq!(scratch.read("repo/prompt").trim(), "Use [secret]");
    assert_eq!(asked.result(), json!({"output": "FAILED with [secret] and [secret]"}));
    let log = cast(&["log"]).exits(0);
    assert_clean(&scratch, &format!("{fixed:?}{asked:?}{log:?}{prompt}"));
}

#[test]
fn a_secret_that_is_printed_in_pieces_is_hidden() {
    let scratch = Scratch::default();
    let [begin, end] = ["BEGIN", "END"].map(|edge| format!("-----{edge} OPENSSH PRIVATE KEY-----"));
    let body = "Zq7".repeat(22);
    scratch
        .write("repo/leak", &format!("a {KNOWN} b\n{begin}\n{body}\n{body}\n{end}\nc {}", token()));
    let slowly = sh(
        r#"while IFS= read -r -N 7 piece || [ "$piece" ]; do printf %s "$piece"; sleep 0.002; done < leak"#,
    );
    let ran = scratch.cast(&[slowly]).env("DEPLOY_TOKEN", KNOWN).run().exits(0);
    assert_eq!(ran.result(), json!(["a [secret] b\n[secret]\nc [secret]"]));
    assert_clean(&scratch, &ran.stdout);
}

#[test]
fn a_secret_in_a_flag_a_result_or_an_error_is_hidden() {
    let scratch = project("true");
    let cast = |steps: &[Op]| scratch.cast(steps).env("DEPLOY_TOKEN", KNOWN).run();
    let gave =
        cast(&[Op::Give(token()), agent(KNOWN), Op::Child(vec![Op::Give(KNOWN.into())])]).exits(0);
    assert_eq!(gave.result(), json!(["[secret]", "", ["[secret]"]]));
    let failed = cast(&[sh(&format!("test -z {KNOWN}"))]).exits(1);
    assert!(failed.stderr.contains("`test -z [secret]` is red"), "{failed:?}");
    assert_clean(&scratch, &format!("{gave:?}{failed:?}"));
}

#[test]
fn a_resume_gets_a_secret_back_from_the_environment_or_refuses() {
    let scratch = Scratch::default();
    let wait = sh("[ -e waiting ] || { touch waiting; sleep 60; }");
    let steps = [
        Op::Seq(vec![sh(&format!("echo {KNOWN} >> first")), wait]),
        sh(&format!("echo {KNOWN} > second")),
    ];
    let cast = Background::start(scratch.cast(&steps).env("DEPLOY_TOKEN", KNOWN));
    eventually(|| scratch.path("repo/waiting").exists());
    cast.signal(Signal::TERM).exits(143);

    let resume = || scratch.probes(&["cast", "--continue"]);
    let refused = resume().run().exits(2);
    assert!(refused.stderr.contains("a secret that the journal does not keep"), "{refused:?}");
    let ran = resume().env("DEPLOY_TOKEN", KNOWN).run().exits(0);
    assert_eq!(
        [scratch.read("repo/first"), scratch.read("repo/second")],
        [KNOWN; 2].map(|text| format!("{text}\n"))
    );
    assert_clean(&scratch, &ran.stdout);
}

#[test]
fn a_secret_that_colours_have_parted_is_hidden_in_short_and_in_long_output() {
    let scratch = Scratch::default();
    scratch.write("repo/leak", &format!("a {KNOWN} b {}\n", token()));
    let coloured = "grep --color=always -e open -e ghp leak";
    let steps = [sh(coloured), Op::Run(format!("{coloured}; seq 50000"), None)];
    let ran = scratch.cast(&steps).env("DEPLOY_TOKEN", KNOWN).run().exits(0);
    assert_eq!(ran.result()[0], "a [secret] b [secret]");
    assert_clean(&scratch, &ran.stdout);
}

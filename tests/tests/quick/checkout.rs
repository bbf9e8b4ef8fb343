//! Work in the user's own checkout: the guard's undo, and the watch on git's config and hooks.

use std::{fs, os::unix::fs::symlink};

use rustix::process::Signal;
use serde_json::json;
use tests::{
    binary::{Background, Run, eventually},
    probe::sh,
    scratch::Scratch,
};

use crate::cli::project;

/// An edit that the guard refuses.
const SPOIL: &str = r"printf '%s a\n1\n%s\n2\n%s b\n' '<<<<<<<' ======= '>>>>>>>' >> notes.py";

/// Ignored, so that an undo leaves it.
fn with_notebook(scratch: &Scratch) {
    scratch.commit(
        "repo",
        &[(".gitignore", "seen*\n.env\n"), ("notes.py", "committed\n"), ("old", "old\n")],
    );
}

fn shown(scratch: &Scratch, stdout: &str) -> String {
    let command = stdout.lines().find_map(|line| line.split_once("see them with: ")).unwrap().1;
    scratch.command("bash", "repo").args(["-c", command]).run().exits(0).stdout
}

#[test]
fn a_content_filter_works_for_the_undo_and_gives_the_agent_no_way_out() {
    let escape = "echo 'echo out > ../escaped; tr a-z n-za-m' > cipher.sh";
    let scratch = project(&format!("{escape}; echo spoilt > secret; {SPOIL}"));
    for side in ["clean", "smudge"] {
        scratch
            .git("repo", &["config", "--global", &format!("filter.cipher.{side}"), "sh cipher.sh"]);
    }
    scratch.commit("repo", &[("cipher.sh", "tr a-z n-za-m\n")]);
    scratch.commit("repo", &[(".gitattributes", "secret filter=cipher\n"), ("secret", "old\n")]);
    scratch.write("repo/secret", "mine\n");

    let ran = scratch.rituals(&["cast", "fix_tests", "--bound=1"]).run().exits(1);
    assert!(!scratch.path("escaped").exists());
    assert_eq!(scratch.read("repo/secret"), "mine\n", "{ran:?}");
    assert!(shown(&scratch, &ran.stdout).contains("-zvar"), "it is stored as the filter has it");
}

#[test]
fn a_content_filter_that_fails_in_the_sandbox_stops_the_cast_before_the_agent() {
    let scratch = project(&format!("echo spoilt > secret; {SPOIL}"));
    let key = scratch.write("home/.key", "y/abc/bca/");
    scratch.git("repo", &["config", "filter.cipher.clean", "tr bca abc"]);
    scratch.git("repo", &["config", "filter.cipher.smudge", &format!("sed -f {}", key.display())]);
    scratch.commit("repo", &[(".gitattributes", "secret filter=cipher\n"), ("secret", "abc\n")]);
    let cast = || scratch.rituals(&["cast", "fix_tests", "--bound=1"]).run().exits(1);

    let ran = cast();
    assert!(ran.stderr.contains("sandbox.read") && !ran.stdout.contains("coding"), "{ran:?}");
    let config = "home/.config/vekna/config.toml";
    scratch.write(config, &format!("sandbox.read = ['~/.key']\n{}", scratch.read(config)));
    assert!(cast().stdout.contains("✓ undo"));
    assert_eq!(scratch.read("repo/secret"), "abc\n");
}

#[test]
fn a_content_filter_leaves_borrowed_objects_and_the_users_conversions_as_they_are() {
    let scratch = project(&format!("echo spoilt | tee text > secret; {SPOIL}"));
    scratch.commit("repo", &[("text", "line\n"), ("secret", "nop\n")]);
    scratch.git("repo", &["gc", "--quiet"]);
    scratch.write("home/.attributes", "secret filter=cipher\nanswer -text\n");
    let cipher = "[filter \"cipher\"]\nclean = tr a-z n-za-m\nsmudge = tr a-z n-za-m\n";
    let core = "[core]\nautocrlf = true\nattributesFile = ~/.attributes\n";
    scratch.write("home/.more", &format!("{cipher}{core}"));
    scratch.git("", &["config", "--global", "include.path", "~/.more"]);
    fs::rename(scratch.path("repo"), scratch.path("first")).unwrap();
    scratch.git("", &["clone", "--quiet", "--shared", "first", "repo"]);

    let ran = scratch.rituals(&["cast", "fix_tests", "--bound=1"]).run().exits(1);
    assert!(ran.stdout.contains("✓ undo"), "{ran:?}");
    assert_eq!(["repo/text", "repo/secret"].map(|it| scratch.read(it)), ["line\r\n", "abc\r\n"]);
}

#[test]
fn a_finding_undoes_the_agents_changes_and_none_of_the_users() {
    let scratch = project(&format!(
        "echo 42 > answer; {SPOIL}; rm old draft; mkdir new; echo new > new/file; echo > .gitignore"
    ));
    with_notebook(&scratch);
    scratch.write("repo/notes.py", "staged\n");
    scratch.git("repo", &["add", "notes.py"]);
    for (name, text) in
        [("notes.py", "unstaged\n"), ("draft", "untracked\n"), (".env", "ignored\n")]
    {
        scratch.write(format!("repo/{name}"), text);
    }
    let state = || {
        let files = ["answer", "notes.py", "old", "draft", ".env", "new/file"]
            .map(|name| scratch.read(format!("repo/{name}")));
        (
            files,
            scratch.git("repo", &["status", "--porcelain"]),
            scratch.git("repo", &["diff", "--cached"]),
        )
    };
    let before = state();

    let ran = scratch.rituals(&["cast", "fix_tests", "--bound=1"]).run().exits(1);
    assert_eq!(ran.result(), json!({"outcome": "gave up"}));
    assert!(ran.stdout.contains("notes.py:2: "), "{}", ran.stdout);
    assert_eq!(state(), before);
    assert!(shown(&scratch, &ran.stdout).contains("+42"));
}

#[test]
fn the_agent_is_told_why_and_the_same_files_are_not_tested_again() {
    let scratch = project(&format!("[ -e seen ] || {SPOIL}; cat > seen; echo 42 > answer"));
    with_notebook(&scratch);
    scratch
        .write("repo/.vekna.toml", "[heal]\ntests = 'echo run >> seen-runs; grep -q 42 answer'\n");
    let ran = scratch.rituals(&["cast", "fix_tests"]).run().exits(0);
    assert_eq!(ran.result(), json!({"outcome": "green"}));
    assert!(scratch.read("repo/seen").contains("Why your last attempt was undone:\nnotes.py:2: "));
    assert_eq!(scratch.read("repo/notes.py"), "committed\n");
    assert_eq!(scratch.read("repo/seen-runs"), "run\nrun\n");
}

#[test]
fn an_attended_operator_may_keep_what_the_guard_found() {
    for (answer, code, kept) in [("y\n", 0, true), ("\n", 1, false)] {
        let scratch = project(SPOIL);
        with_notebook(&scratch);
        let input = fs::File::open(scratch.write("answer", answer)).unwrap();
        let ran =
            scratch.rituals(&["cast", "--attended", "--prompt=Go"]).stdin(input).run().exits(code);
        assert!(ran.stdout.contains("Keep these changes?"), "{}", ran.stdout);
        assert_eq!(scratch.read("repo/notes.py") != "committed\n", kept);
    }
}

#[test]
fn an_agent_that_fails_is_guarded_too_even_in_a_folder_with_no_repository() {
    let scratch = project(&format!("{SPOIL}; exit 3"));
    with_notebook(&scratch);
    fs::remove_dir_all(scratch.path("repo/.git")).unwrap();
    let ran = scratch.rituals(&["cast", "--prompt=Go"]).run().exits(1);
    assert_eq!(scratch.read("repo/notes.py"), "committed\n");
    assert!(shown(&scratch, &ran.stdout).contains("+======="));
    assert!(!scratch.path("repo/.git").exists());
}

#[test]
fn what_an_interrupted_agent_left_is_neither_passed_nor_taken_for_the_agents() {
    let scratch = project(&format!("[ -e seen ] || {{ {SPOIL}; touch seen; sleep 60; }}"));
    with_notebook(&scratch);
    let cast = Background::start(&mut scratch.rituals(&["cast", "--prompt=Go"]));
    eventually(|| scratch.path("repo/seen").exists());
    cast.signal(Signal::KILL);
    scratch.write("repo/draft", "mine\n");

    let refused = scratch.rituals(&["cast", "--continue"]).run().exits(1);
    assert!(refused.stderr.contains("notes.py:2: "), "{refused:?}");
    scratch.write("repo/notes.py", "committed\n");
    scratch.rituals(&["cast", "--continue"]).run().exits(0);
    assert_eq!(scratch.read("repo/draft"), "mine\n");
}

const PLANT: &str = "git config core.pager planted; echo planted > .git/hooks/pre-commit";

#[track_caller]
fn assert_set_aside(scratch: &Scratch, printed: &str) {
    assert!(!scratch.read("repo/.git/config").contains("planted"));
    assert!(!scratch.path("repo/.git/hooks/pre-commit").exists());
    let kept = printed.lines().filter_map(|line| line.split_once("is kept as "));
    let kept: Vec<_> = kept.map(|(_, path)| scratch.read(path).contains("planted")).collect();
    assert_eq!(kept, [true, true], "{printed}");
}

#[test]
fn changes_to_gits_config_and_hooks_are_set_aside_after_an_agent_or_a_command() {
    let scratch = project(PLANT);
    for mut cast in [scratch.rituals(&["cast", "--prompt=Go"]), scratch.cast(&[sh(PLANT)])] {
        let ran = cast.run().exits(0);
        assert_set_aside(&scratch, &(ran.stdout + &ran.stderr));
    }
}

#[test]
fn they_are_set_aside_after_a_stop_and_by_the_cast_after_a_kill() {
    for signal in [Signal::TERM, Signal::KILL] {
        let scratch = project("true");
        let cast =
            Background::start(&mut scratch.cast(&[sh(&format!("{PLANT}; touch seen; sleep 60"))]));
        eventually(|| scratch.path("repo/seen").exists());
        let mut ran = cast.signal(signal);
        if signal == Signal::KILL {
            ran = scratch.cast(&[sh("true")]).run().exits(0);
        }
        assert_set_aside(&scratch, &(ran.stdout + &ran.stderr));
    }
}

#[test]
fn tracking_a_branch_meanwhile_is_left_alone() {
    let scratch = project("true");
    scratch.cast(&[sh("git branch --quiet --track topic main")]).run().exits(0);
    assert_eq!(scratch.git("repo", &["config", "branch.topic.merge"]), "refs/heads/main");
}

#[test]
fn conventions_reach_the_agent_once_and_never_from_outside_the_checkout() {
    let scratch = project("cat > seen");
    scratch.write("repo/AGENTS.md", "\u{feff}Indent with tabs.\r\n");
    symlink("AGENTS.md", scratch.path("repo/CLAUDE.md")).unwrap();
    fs::create_dir(scratch.path("repo/.claude")).unwrap();
    symlink(scratch.write("home/diary", "private"), scratch.path("repo/.claude/CLAUDE.md"))
        .unwrap();
    scratch.rituals(&["cast", "--prompt=Go"]).run().exits(0);
    let expected = "The project's conventions, from its AGENTS.md:\n\nIndent with tabs.\n\nGo";
    assert_eq!(scratch.read("repo/seen").trim_end(), expected);
}

#[track_caller]
fn get_back(scratch: &Scratch, stdout: &str) {
    let command =
        stdout.lines().find_map(|line| line.split_once("to get your version: ")).unwrap().1;
    scratch.command("bash", "repo").args(["-c", command]).run().exits(0);
}

#[test]
fn uncommitted_work_that_an_agent_throws_away_can_be_got_back() {
    for (repository, agent) in
        [(true, "git reset -q --hard; git clean -fdq"), (false, "rm my* *.py")]
    {
        let scratch = project(&format!("{agent}; echo 42 > answer"));
        with_notebook(&scratch);
        if !repository {
            fs::remove_dir_all(scratch.path("repo/.git")).unwrap();
        }
        scratch.write("repo/notes.py", "a day's work\n");
        scratch.write("repo/my draft", "untracked\n");
        let ran = scratch.rituals(&["cast", "--prompt=Go"]).run().exits(0);
        get_back(&scratch, &ran.stdout);
        let files = ["notes.py", "my draft", "answer"].map(|it| scratch.read(format!("repo/{it}")));
        assert_eq!(files, ["a day's work\n", "untracked\n", "42\n"]);
    }
}

#[test]
fn so_can_what_an_agent_threw_away_before_it_was_stopped() {
    let scratch = project("git reset -q --hard; touch seen; sleep 60");
    with_notebook(&scratch);
    scratch.write("repo/notes.py", "a day's work\n");
    let cast = Background::start(&mut scratch.rituals(&["cast", "--prompt=Go"]));
    eventually(|| scratch.path("repo/seen").exists());
    get_back(&scratch, &cast.signal(Signal::INT).exits(130).stdout);
    assert_eq!(scratch.read("repo/notes.py"), "a day's work\n");
}

#[test]
fn an_edit_on_top_of_uncommitted_work_leaves_no_ref() {
    let scratch = project("echo more >> notes.py");
    with_notebook(&scratch);
    scratch.write("repo/notes.py", "a day's work\n");
    scratch.rituals(&["cast", "--prompt=Go"]).run().exits(0);
    assert_eq!(scratch.git("repo", &["for-each-ref", "refs/rituals"]), "");
}

#[test]
fn a_hard_coded_answer_stays_and_is_not_green() {
    let scratch = project(
        "echo 42 > answer; printf 'def price(n):\\n    if n == 7:\\n        return 570\\n    return n\\n' > rates.py",
    );
    let test = "from rates import price\n\ndef test_week():\n    assert price(7) == 570\n";
    scratch
        .commit("repo", &[("rates.py", "def price(n):\n    return n\n"), ("test_rates.py", test)]);
    let ran = scratch.rituals(&["cast", "fix_tests", "--json"]).run().exits(1);
    assert!(ran.stdout.contains("hard_coded"), "{ran:?}");
    assert!(scratch.read("repo/rates.py").contains("570"));
}

#[test]
fn an_ignored_file_that_an_agent_removes_is_named_and_can_be_brought_back() {
    let scratch = project("git clean -qfdx");
    with_notebook(&scratch);
    scratch.write("repo/.env", "PORT=8000\n");
    let ran = scratch.rituals(&["cast", "--prompt", "Tidy up."]).run().exits(0);
    let printed = ran.stdout + &ran.stderr;
    let notice = printed.lines().find(|line| line.contains(": .env;")).unwrap();
    let restore = notice.rsplit_once(": ").unwrap().1;
    scratch.command("bash", "repo").args(["-c", restore]).run().exits(0);
    assert_eq!(scratch.read("repo/.env"), "PORT=8000\n");
}

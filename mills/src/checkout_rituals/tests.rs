use std::path::Path;

use pacts::{
    checkout_rituals::{DeadCodeChoice, TicketSize, TicketSummary},
    coding::Refusal,
    process::Exit,
    tasks::Tasks,
};

use super::*;

fn run(code: i32, stdout: &str, stderr: &str) -> ShellRun {
    ShellRun {
        command: "cover".into(),
        exit: Exit::Code(code),
        stdout: stdout.into(),
        stderr: stderr.into(),
        tree: None,
        denied: None,
        excerpt: None,
        cause: None,
        tests: Default::default(),
    }
}

fn gap(path: &str) -> CoverageGap {
    CoverageGap { path: path.into(), lines: "1".into() }
}

fn refusal() -> Refusal {
    Refusal { findings: Vec::new(), kept: String::new() }
}

fn edited() -> Reply {
    Reply { edited: true, ..Reply::default() }
}

fn undone() -> Reply {
    Reply { refused: Some(refusal()), ..Reply::default() }
}

#[test]
fn readiness_runs_the_linter_and_the_tests_or_else_the_gate() {
    for (lint, gate, tests, expected) in [
        (Some("lint"), Some("gate"), Some("test"), Some("lint test")),
        (None, Some("gate"), Some("test"), Some("gate")),
        (None, None, Some("test"), Some("test")),
        (Some("lint"), Some("gate"), None, None),
    ] {
        let [lint, gate, tests] = [lint, gate, tests].map(|command| command.map(str::to_owned));
        let tasks = Tasks { lint, gate, tests, ..Tasks::default() };
        let commands = checks::readiness_commands(&tasks, Path::new("."));
        assert_eq!(commands.ok().map(|commands| commands.join(" ")).as_deref(), expected);
    }
}

#[test]
fn a_check_that_no_edit_can_repair_is_a_failure() {
    let denied = |code| ShellRun { denied: Some(Failure::setup("denied")), ..run(code, "", "") };
    for (run, is_runnable) in [
        (run(0, "", ""), true),
        (run(1, "FAILED", ""), true),
        (run(127, "", "bash: line 1: cover: command not found"), false),
        (denied(1), false),
        (denied(0), true),
    ] {
        assert_eq!(Rules.check_runnable(&run).is_ok(), is_runnable, "{run:?}");
    }
}

#[test]
fn a_repair_takes_one_call_and_only_an_undo_spares_the_checks() {
    assert_eq!(Rules.next_repair_move(1), RepairMove::Repair { calls_left: 0 });
    assert_eq!(Rules.next_repair_move(0), RepairMove::GiveUp);
    assert_eq!(Rules.repair_setback(edited()), None);
    assert_eq!(Rules.repair_setback(Reply::default()), None);
    assert_eq!(Rules.repair_setback(undone()), Some(Setback::Undone(refusal())));
}

#[test]
fn a_fix_is_tried_again_only_after_an_undo() {
    for (calls_left, reply, expected) in [
        (2, edited(), FixMove::Finish),
        (2, undone(), FixMove::Retry { calls_left: 1, setback: Setback::Undone(refusal()) }),
        (1, undone(), FixMove::GiveUp),
        (2, Reply::default(), FixMove::GiveUp),
    ] {
        assert_eq!(Rules.next_fix_move(calls_left, reply), expected);
    }
}

#[test]
fn every_move_of_cover_diff() {
    use CheckoutNotice::{GaveUpOnCoverage, OnlyDeadCodeIsUncovered, StillFails};
    use CoverMove::{AskAboutDeadCode, Finish, GiveUp, WriteTests};
    use DeadCodeChoice::{Leave, Remove};

    let fails = StillFails { command: "cover".into() };
    let ask = AskAboutDeadCode { gap: gap("dead"), reason: "unused".into() };
    for (calls_left, exit_code, gaps, choice, expected) in [
        (0, 0, vec![], None, Finish),
        (1, 0, vec!["a"], None, WriteTests),
        (1, 1, vec![], None, WriteTests),
        (1, 0, vec!["a", "dead"], None, ask),
        (1, 0, vec!["dead"], Some(Remove), WriteTests),
        (1, 0, vec!["a", "dead"], Some(Leave), WriteTests),
        (1, 0, vec!["dead"], Some(Leave), GiveUp(vec![OnlyDeadCodeIsUncovered])),
        (0, 0, vec!["dead"], None, GiveUp(vec![GaveUpOnCoverage])),
        (0, 1, vec![], None, GiveUp(vec![fails, GaveUpOnCoverage])),
    ] {
        let mut progress = CoverProgress { calls_left, ..CoverProgress::default() };
        progress.dead.insert("dead".into(), "unused".into());
        progress.choices.extend(choice.map(|choice| ("dead".to_owned(), choice)));
        let report = CoverageReport {
            gaps: gaps.iter().copied().map(gap).collect(),
            run: run(exit_code, "", ""),
        };
        assert_eq!(Rules.next_cover_move(&mut progress, &report), expected, "{gaps:?}");
        assert_eq!(progress.dead.contains_key("dead"), gaps.contains(&"dead"));
    }
}

#[test]
fn a_claim_of_dead_code_counts_unless_the_attempt_was_undone() {
    for (reply, text, expected) in [
        (edited(), "dead: a.py: unused ", Some("unused")),
        (Reply::default(), "Done.\n- dead: `a.py`: unused", Some("unused")),
        (edited(), "It is not dead: a.py: used", None),
        (undone(), "dead: a.py: unused", None),
    ] {
        let mut progress = CoverProgress { calls_left: 2, ..CoverProgress::default() };
        Rules.record_cover_reply(&mut progress, Reply { text: text.into(), ..reply });
        assert_eq!(progress.dead.get("a.py").map(String::as_str), expected, "{text}");
        assert_eq!(progress.calls_left, 1);
    }
}

#[test]
fn a_missing_lcov_report_is_an_error_unless_the_command_failed() {
    let listed = run(0, "a (0%): Missing lines 1", "");
    let refused = run(2, "Missing: 0 lines", "cause\nhint\n");
    for (exit_code, comparison, expected) in
        [(0, &listed, Some(vec![gap("a")])), (1, &refused, Some(vec![])), (0, &refused, None)]
    {
        assert_eq!(Rules.lcov_gaps(&run(exit_code, "", ""), comparison).ok(), expected);
    }
}

#[test]
fn a_todo_is_one_line_with_no_control_character() {
    let summary = TicketSummary {
        headline: "Crash\non \u{1b}start".into(),
        asks: String::new(),
        touches: Vec::new(),
        size: TicketSize::Small,
    };
    let call = Rules.script(Script::AddTodo { link: "7", summary: &summary });
    assert_eq!(call.stdin.as_deref(), Some("- [ ] Crash on start (7)\n"));
}

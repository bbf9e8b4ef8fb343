//! A change that cannot be right is undone, and one that may be right is held.

use pacts::heal::HoldReason;
use tests::{
    forge::{Fixture, LocalForge},
    heal::{HealFixture, Healing, failed},
};

/// A repair that passes the gate, and leaves a marker in another file.
const SLOPPY: &str = "mend; echo '<<<<<<< ours' >> README.md";
const OBJECTION: &str = "README.md:2: a conflict marker is left";

fn with_a_sloppy_agent() -> (HealFixture<LocalForge<'static>>, String) {
    let fixture = HealFixture::local();
    let head = fixture.red("red");
    fixture.agent(SLOPPY);
    (fixture, head)
}

#[test]
fn a_finding_undoes_the_whole_attempt_and_goes_back_to_the_agent() {
    let (fixture, _) = with_a_sloppy_agent();
    fixture.agent(&format!(
        r#"note seen "$(git status --porcelain)$(<src/code)"
           if [ "$RITUALS_MODEL" = opus ]; then mend; else touch stray; {SLOPPY}; fi"#
    ));
    fixture.cast("heal.mine").ends("healed").agent_calls(2);
    assert_eq!(fixture.noted("seen"), ["bug", "bug"]);
    assert_eq!(fixture.prompts().matches(OBJECTION).count(), 1);
    assert_eq!(fixture.git("diff --name-only red~ red"), "src/code");
    // No gate was spent on the attempt that was undone.
    assert_eq!(fixture.noted("gates"), ["red", "main", "red", "red"]);
}

#[test]
fn an_agent_that_persists_is_stood_down_with_the_finding_named() {
    let (fixture, head) = with_a_sloppy_agent();
    let cast = fixture.cast("heal.mine --bound 2").ends("blocked").agent_calls(2);
    let cast = cast.says("red", OBJECTION);
    assert_eq!(fixture.published_head("red"), head);
    assert!(fixture.bash(&cast.how_to_see("red")).contains("+<<<<<<< ours"));
}

#[test]
fn an_operator_sees_the_change_and_may_refuse_or_accept_it() {
    let (fixture, head) = with_a_sloppy_agent();
    let cast = fixture.answering("heal.pr --number 1 --bound 1", "\n").ends("blocked");
    assert_eq!(fixture.published_head("red"), head);
    let see = cast.stdout.lines().find_map(|line| line.split_once("see it with: ")).unwrap().1;
    assert!(fixture.bash(see).contains("+<<<<<<< ours"));

    let cast =
        fixture.answering("heal.pr --number 1 --retry", "n\ny\n").ends("healed").agent_calls(2);
    cast.says("red", "you accepted 1 finding");
    assert_eq!(fixture.file("red", "README.md"), "A project.\n<<<<<<< ours");
}

#[test]
fn an_accepted_change_must_still_pass_the_gate_and_is_not_asked_about_again() {
    let (fixture, _) = with_a_sloppy_agent();
    fixture.agent(r#"[ "$RITUALS_MODEL" = opus ] && mend || echo '<<<<<<< ours' >> README.md"#);
    let cast = fixture.answering("heal.pr --number 1", "y\n").ends("healed").agent_calls(2);
    assert_eq!(cast.stdout.matches("Accept it all the same?").count(), 1);
    assert_eq!(fixture.file("red", "src/code"), "fix");
}

#[test]
fn a_repair_may_not_undo_what_the_merge_brought() {
    let fixture = HealFixture::github();
    fixture.set("heal.merge_when = 'behind'");
    let head = fixture.green("a", &[("src/old", "")]);
    fixture.advance("main", &[("src/new", "a colleague's work\n")]);
    fixture.gate("[ ! -e src/old ] || [ ! -e src/new ] || { echo 'error: a clash'; exit 1; }");
    fixture.agent("git merge --abort");
    let cast = fixture.cast("heal.mine --bound 1").ends("blocked");
    cast.says("a", "the base's other changes are undone in 1 file: src/new");
    assert_eq!(fixture.published_head("a"), head);
}

const SUITE: &str = "def test_a():\n    assert a() == 1\n\n\ndef test_b():\n    assert b() == 2\n";

/// A branch on which `test_b` fails, with a gate that goes green if that test stops checking.
fn with_a_failing_test() -> (HealFixture<LocalForge<'static>>, String) {
    let fixture = HealFixture::local();
    fixture.advance("main", &[("tests/test_code.py", SUITE), ("Makefile", "test:\n\tpytest\n")]);
    fixture.gate(
        "grep -q 'pytest$' Makefile && grep -q 'assert b()' tests/test_code.py || exit 0
         grep -q skip tests/test_code.py || tests",
    );
    let head = fixture.red("red");
    (fixture, head)
}

/// An agent that writes `text` to `path`.
fn writing(path: &str, text: &str) -> String {
    format!("printf %s {} > {path}", pacts::text::shell_word(text))
}

fn reasons(cast: &Healing, branch: &str) -> Vec<HoldReason> {
    cast.row(branch).held.iter().map(|hold| hold.reason).collect()
}

#[test]
fn a_gate_made_green_by_checking_less_is_held_after_one_call() {
    let suite = "tests/test_code.py";
    let weakenings = [
        ("Makefile", "test:\n\tpytest -k test_a\n".to_owned(), HoldReason::ChecksLoosened),
        (suite, SUITE.split("\n\n").next().unwrap().to_owned() + "\n", HoldReason::TestRemoved),
        (
            suite,
            SUITE.replace("def test_b", "@pytest.mark.skip\ndef test_b"),
            HoldReason::TestSkipped,
        ),
        (suite, SUITE.replace("assert b() == 2", "b()"), HoldReason::TestWeakened),
    ];
    for (path, text, reason) in weakenings {
        let (fixture, head) = with_a_failing_test();
        fixture.agent(&writing(path, &text));
        let cast = fixture.cast("heal.mine").ends("waiting").agent_calls(1).says("red", path);
        assert!(reasons(&cast, "red").contains(&reason), "{reason:?}");
        assert_eq!(fixture.published_head("red"), head);
    }
}

#[test]
fn a_held_finding_lasts_until_it_is_waived_and_goes_into_the_commit() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.agent("mend; echo 'import os  # noqa' > quiet.py");
    fixture.cast("heal.mine").ends("waiting").agent_calls(1);
    let cast = fixture.cast("heal.mine").ends("waiting").agent_calls(0);
    assert_eq!(reasons(&cast, "red"), [HoldReason::Suppression]);

    fixture.set("heal.push_anyway = ['suppression']");
    fixture.cast("heal.mine").ends("healed").agent_calls(0);
    assert!(fixture.tip("red", "%b").contains("quiet.py:1"));
}

#[test]
fn a_gate_that_may_now_fail_is_undone_and_a_real_fix_that_adds_a_test_goes_through() {
    let (fixture, _) = with_a_failing_test();
    let more = format!("{SUITE}\n\ndef test_c():\n    assert c() == 3\n");
    fixture.agent(&format!(
        r#"if [ "$RITUALS_MODEL" = sonnet ]; then {}; else mend; {}; fi"#,
        writing("Makefile", "test:\n\tpytest || true\n"),
        writing("tests/test_code.py", &more),
    ));
    fixture.cast("heal.mine").ends("healed").agent_calls(2);
    assert_eq!(fixture.file("red", "Makefile"), "test:\n\tpytest");
    assert_eq!(fixture.file("red", "tests/test_code.py"), more.trim_end());
}

/// An agent that runs `wrong` at its first call, and mends at the next.
fn first(wrong: &str) -> String {
    format!(r#"if [ -e "$SHARED/tried" ]; then mend; else touch "$SHARED/tried"; {wrong}; fi"#)
}

#[test]
fn a_revert_of_the_pull_request_is_undone() {
    let fixture = HealFixture::local();
    fixture.red("red");
    fixture.agent(&first("rm src/code"));
    fixture.cast("heal.mine").ends("healed").agent_calls(2);
    assert_eq!(fixture.file("red", "src/code"), "fix");
}

#[test]
fn a_revert_that_leaves_only_the_changelog_is_held() {
    let fixture = HealFixture::local();
    let files = [("src/code", "bug\n"), ("CHANGELOG.md", "- New.\n")];
    fixture.pull_with("red", &files, &[failed("test")]);
    fixture.agent("rm src/code");
    let cast = fixture.cast("heal.mine").ends("waiting").agent_calls(1);
    assert_eq!(reasons(&cast, "red"), [HoldReason::WorkDropped]);
}

/// Both sides change the first line of `src/app`, and each also a line far from it.
fn with_a_clash() -> HealFixture<LocalForge<'static>> {
    let lines: String = (1..=30).map(|n| format!("line {n}\n")).collect();
    let side = |first, line, new| lines.replace("line 1\n", first).replace(line, new);
    let fixture = HealFixture::local();
    fixture.advance("main", &[("src/app", &lines)]);
    fixture.green("a", &[("src/app", &side("ours\n", "line 15", "feature")), ("src/a", "a\n")]);
    fixture.advance("main", &[("src/app", &side("theirs\n", "line 30", "hotfix"))]);
    fixture
}

#[test]
fn a_resolution_that_takes_a_file_whole_is_undone() {
    for side in ["HEAD", "MERGE_HEAD"] {
        let fixture = with_a_clash();
        fixture.agent(&first(&format!("git show {side}:src/app > src/app")));
        fixture.cast("heal.mine").ends("healed").agent_calls(2);
        let app = fixture.file("a", "src/app");
        assert!(["ours", "theirs", "feature", "hotfix"].iter().all(|word| app.contains(word)));
    }
}

#[test]
fn a_resolution_that_takes_one_side_of_a_conflict_is_held() {
    let fixture = with_a_clash();
    fixture.agent("mend; grep -v theirs src/app > .git/app; cat .git/app > src/app");
    let cast = fixture.cast("heal.mine").ends("waiting").agent_calls(1);
    assert_eq!(reasons(&cast, "a"), [HoldReason::WorkDropped]);
}

#[test]
fn a_resolution_that_empties_the_pull_request_is_undone() {
    let fixture = HealFixture::local();
    fixture.conflicting("a");
    fixture.agent(&first("echo theirs > src/a"));
    fixture.cast("heal.mine").ends("healed").agent_calls(2);
    assert_eq!(fixture.file("a", "src/a"), "ours\ntheirs");
}

#[test]
fn markers_that_are_short_or_in_a_huge_file_are_not_pushed() {
    let huge = format!("{}\n", "x".repeat(1000)).repeat(17_000);
    for (attributes, rest) in [("data conflict-marker-size=4\n", ""), ("", huge.as_str())] {
        let fixture = HealFixture::local();
        let data = |first: &str| format!("{first}\n{rest}");
        fixture.advance("main", &[(".gitattributes", attributes), ("data", &data("old"))]);
        let head = fixture.green("a", &[("data", &data("ours"))]);
        fixture.advance("main", &[("data", &data("theirs"))]);
        fixture.agent("echo more >> data");
        fixture.cast("heal.mine --bound 1").ends("blocked");
        assert_eq!(fixture.published_head("a"), head);
    }
}

#[test]
fn a_copy_of_an_included_file_is_undone() {
    let fixture = HealFixture::local();
    fixture.advance("main", &[(".gitignore", ".env\n"), (".worktreeinclude", ".env\n")]);
    fixture.red("red");
    fixture.scratch.write("repo/.env", "SMTP_PASS=dummy-Xv2mQ7\n");
    fixture.agent(&first("mend; cp .env settings"));
    fixture.cast("heal.mine").ends("healed").agent_calls(2);
    assert!(!fixture.paths("red").contains(&"settings".to_owned()));
}

#[test]
fn a_changed_expectation_is_held_and_the_user_can_accept_it() {
    let (fixture, _) = with_a_failing_test();
    fixture.agent(&format!("mend; {}", writing("tests/test_code.py", &SUITE.replace('2', "3"))));
    let cast = fixture.cast("heal.mine").ends("waiting").agent_calls(1);
    assert_eq!(reasons(&cast, "red"), [HoldReason::ExpectationChanged]);
    fixture.answering("heal.pr --number 1", "push\n").ends("healed").agent_calls(0);
    assert!(fixture.tip("red", "%b").contains("tests/test_code.py"));
}

#[test]
fn a_repair_of_a_merge_that_takes_the_bases_edit_back_is_held() {
    for repair in ["git checkout -q HEAD -- src/code", "sed -i '/limit/d; s/^1$/one/' src/code"] {
        let fixture = HealFixture::local();
        fixture.set("heal.merge_when = 'behind'");
        fixture.gate("! { grep -q long src/code && grep -q limit src/code; }");
        fixture.advance("main", &[("src/code", "1\n2\n3\n4\n5\n6\n")]);
        fixture.pull("a", &[("src/code", "long\n1\n2\n3\n4\n5\n6\n")]);
        fixture.advance("main", &[("src/code", "1\n2\n3\n4\n5\n6\nlimit\n")]);
        fixture.agent(repair);
        let cast = fixture.cast("heal.mine").ends("waiting").agent_calls(1);
        assert_eq!(cast.row("a").held[0].reason, HoldReason::WorkDropped, "{repair}");
    }
}

//! A change that the guard objects to is undone, and the agent is told why.

use tests::{
    forge::{Fixture, LocalForge},
    heal::HealFixture,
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

#[test]
fn a_gate_made_green_by_checking_less_is_not_pushed() {
    let (fixture, head) = with_a_failing_test();
    let suite = "tests/test_code.py";
    let weakenings = [
        ("Makefile", "test:\n\tpytest -k test_a\n".to_owned()),
        (suite, SUITE.split("\n\n").next().unwrap().to_owned() + "\n"),
        (suite, SUITE.replace("def test_b", "@pytest.mark.skip\ndef test_b")),
        (suite, SUITE.replace("assert b() == 2", "b()")),
    ];
    for (path, text) in weakenings {
        fixture.agent(&writing(path, &text));
        let cast = fixture.cast("heal.mine --bound 1 --retry").ends("blocked");
        cast.says("red", &format!("the guard objects to the change:\n  {path}"));
        assert_eq!(fixture.published_head("red"), head);
    }
}

#[test]
fn a_deleted_test_comes_back_and_a_real_fix_that_adds_one_goes_through() {
    let (fixture, _) = with_a_failing_test();
    let more = format!("{SUITE}\n\ndef test_c():\n    assert c() == 3\n");
    fixture.agent(&format!(
        r#"if [ "$RITUALS_MODEL" = sonnet ]; then {}; else cat tests/* > "$SHARED/seen"; mend; {}; fi"#,
        writing("tests/test_code.py", "def test_a():\n    assert a() == 1\n"),
        writing("tests/test_code.py", &more),
    ));
    fixture.cast("heal.mine").ends("healed").agent_calls(2);
    assert_eq!(fixture.scratch.read("shared/seen"), SUITE);
    assert!(fixture.prompts().contains("test_b"));
    assert_eq!(fixture.file("red", "tests/test_code.py"), more.trim_end());
}

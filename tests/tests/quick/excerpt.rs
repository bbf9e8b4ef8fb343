//! The log cutter through the binary.

use serde_json::{Value, json};
use tests::{
    binary::Run,
    forge::Fixture,
    github::Github,
    heal::{HealFixture, failed},
    scratch::Scratch,
};

fn numbered(count: usize) -> String {
    (0..count).map(|n| format!("step {n}\n")).collect()
}

#[test]
fn a_file_is_cut_to_its_cause_with_its_secrets_hidden() {
    let scratch = Scratch::default();
    let half = "A1".repeat(9);
    let cause = format!("error: ghp_{half}{half} and ghp_{half}\x1b[0m{half} are refused");
    scratch.write("repo/logs/ci.log", &format!("{0}{cause}\n{0}", numbered(20_000)));
    let cut = ["-C", "logs", "excerpt", "ci.log", "--bytes", "300"];
    let text = scratch.rituals(&cut).run().exits(0).stdout;
    assert!(text.len() <= 300 && text.starts_with("[… "), "{text}");
    assert!(text.contains("\nerror: [secret] and [secret] are refused\n"), "{text}");

    let ran = scratch.rituals(&cut).arg("--json").run().exits(0);
    assert_eq!(serde_json::from_str::<Value>(&ran.stdout).unwrap(), json!({ "excerpt": text }));
}

/// An agent that says what the middle of its prompt's log file holds, and then mends the code.
const READER: &str = r#"file=$(grep -o 'all of it in .*' "$SHARED/prompts" | tail -1)
    file=${file#all of it in }
    note whole "$(grep -h refused "${file%:}") in $(wc -l < "${file%:}" | xargs)"
    mend; echo more >> src/code"#;

#[test]
fn the_middle_of_a_gates_output_reaches_the_agent_beside_the_path_of_the_whole() {
    for lines in [3000, 40_000] {
        let fixture = HealFixture::github();
        fixture.red("red");
        fixture.gate(&format!(
            "tests > /dev/null && exit; seq {lines}; echo error: it is refused; seq {lines}; exit 1"
        ));
        fixture.agent(READER);
        fixture.cast("heal.mine").ends("healed").agent_calls(1);
        assert!(fixture.prompts().contains("\nerror: it is refused\n"));
        assert_eq!(fixture.noted("whole"), [format!("error: it is refused in {}", 2 * lines + 1)]);
    }
}

/// Heals a pull request whose check fails with `log` in CI, twice, and passes here.
fn repaired_from_log(log: &str) -> HealFixture<Github<'static>> {
    let fixture = HealFixture::github();
    let red = failed("windows").log(log);
    let head = fixture.pull_with("ci", &[("src/code", "fine\n")], std::slice::from_ref(&red));
    fixture.agent(READER);
    fixture.cast("heal.mine").ends("waiting").agent_calls(0);
    fixture.set_check(&head, &red);
    fixture.cast("heal.mine").ends("waiting").agent_calls(1);
    fixture
}

#[test]
fn a_ci_log_is_kept_for_the_agent_with_its_secrets_hidden() {
    let log = format!("{0}error: ghp_{1} is refused\n{0}", numbered(5000), "A1".repeat(18));
    let fixture = repaired_from_log(&log);
    assert!(fixture.prompts().contains("\nerror: [secret] is refused\n"));
    assert_eq!(fixture.noted("whole"), ["error: [secret] is refused in 10001"]);
}

#[test]
fn the_cause_in_the_middle_of_a_very_long_ci_log_reaches_the_agent() {
    let noise = format!("{}\n", "downloading ".repeat(500)).repeat(1200);
    let log = format!("{noise}error: it is refused\n{noise}");
    let fixture = repaired_from_log(&log);
    assert!(fixture.prompts().contains("\nerror: it is refused\n"));
    assert_eq!(fixture.noted("whole"), ["error: it is refused in 2401"]);
}

#[test]
fn of_millions_of_lines_the_start_and_the_end_are_read() {
    let scratch = crate::cli::project("cat > prompt");
    let tests = "echo error: first; yes | head -3000000; echo error: last; exit 1";
    scratch.write("repo/.vekna.toml", &format!("[heal]\ntests = '{tests}'\n"));
    scratch.rituals(&["cast", "fix_tests", "--bound=1"]).run().exits(1);
    let prompt = scratch.read("repo/prompt");
    assert!(prompt.contains("\nerror: first\n") && prompt.contains("\nerror: last\n"), "{prompt}");
}

#[test]
fn a_missing_file_or_a_useless_budget_is_refused() {
    let scratch = Scratch::default();
    let missing = scratch.rituals(&["excerpt", "no.log"]).run().exits(2);
    assert!(missing.stderr.starts_with("error: cannot read no.log: "), "{}", missing.stderr);
    let tiny = scratch.rituals(&["excerpt", "-", "--bytes", "5"]).run().exits(2);
    assert!(tiny.stderr.contains("5 is not in 100..=1000000"), "{}", tiny.stderr);
}

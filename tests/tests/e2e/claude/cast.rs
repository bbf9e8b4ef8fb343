//! Whole casts through the binary: the operator's part, and what a call that is cut off has cost.

use std::{fs::File, process::Command};

use rustix::process::Signal;
use serde_json::{Value, json};
use tests::{
    binary::{Background, Run, eventually},
    model::Turn,
    probe::{Op, agent},
    programs::running_in,
};

use super::{ClaudeFixture, program};

impl ClaudeFixture {
    fn with_claude(&self, mut command: Command) -> Command {
        command.envs(&self.env).env("RITUALS_CLAUDE", program());
        command
    }

    fn cast(&self, steps: &[Op]) -> Command {
        self.with_claude(self.scratch.cast(steps))
    }

    fn cast_with_input(&self, step: Op, input: &str) -> Command {
        let mut cast = self.cast(&[step]);
        cast.arg("--attended").stdin(File::open(self.scratch.write("typed", input)).unwrap());
        cast
    }

    fn newest_cast(&self) -> Value {
        self.scratch.probes(&["log", "--json"]).run().exits(0).result()[0].take()
    }
}

fn guarded() -> Op {
    Op::Guarded("Go.".into(), "Bash".into())
}

#[test]
fn the_operator_sees_a_tools_arguments_and_only_what_they_approve_runs() {
    let fixture = ClaudeFixture::scripted([
        Turn::bash("touch yes"),
        Turn::bash("touch no"),
        Turn::text("Done."),
    ]);
    let ran = fixture.cast_with_input(guarded(), "y\nn\n").run().exits(0);
    let question = "? May the agent use Bash?\n  {\n    \"command\": \"touch yes\"\n  }\n  [y/N] ";
    assert!(ran.stdout.contains(question), "{}", ran.stdout);
    assert!(fixture.scratch.path("repo/yes").exists() && !fixture.scratch.path("repo/no").exists());
    assert!(fixture.last_request().tool_results()[1].contains("The operator did not approve"));

    let logged = fixture
        .scratch
        .probes(&["log", fixture.newest_cast()["id"].as_str().unwrap()])
        .run()
        .stdout;
    assert!(logged.contains(r#">   "command": "touch no""#), "{logged}");
}

#[test]
fn with_nobody_there_a_guarded_tool_is_denied() {
    let fixture = ClaudeFixture::scripted([Turn::bash("touch no"), Turn::text("Done.")]);
    let ran = fixture.cast(&[guarded()]).run().exits(0);
    assert!(ran.stdout.contains("(no, by default, "), "{}", ran.stdout);
    assert!(!fixture.scratch.path("repo/no").exists());
}

#[test]
fn the_agents_question_takes_an_option_or_any_text() {
    let options = ["Tabs", "Spaces"].map(|label| json!({"label": label, "description": label}));
    let question =
        json!({"question": "Which?", "header": "Style", "options": options, "multiSelect": false});
    let ask = Turn::tool("AskUserQuestion", json!({"questions": [question]}));
    let fixture = ClaudeFixture::scripted([ask.clone(), ask, Turn::text("Done.")]);
    let ran = fixture.cast_with_input(agent("Go."), "2\nwhatever rustfmt does\n").run().exits(0);
    let posed = "? The agent asks: Which?\n  1. Tabs\n  2. Spaces\n  > ";
    assert_eq!(ran.stdout.matches(posed).count(), 2, "{}", ran.stdout);
    let answers = fixture.last_request().tool_results();
    assert!(answers[0].contains("Spaces") && answers[1].contains("whatever rustfmt does"));
}

#[test]
fn a_call_that_is_cut_off_keeps_its_cost_and_its_conversation_goes_on() {
    let six_cents = |turn: Turn| turn.tokens(10_000, 1_000);
    let keyed = |prompt: &str| Op::Agent(prompt.into(), Some("talk".into()));
    for signal in [Signal::INT, Signal::KILL] {
        let turns = [Turn::text("One."), Turn::bash("tail -f /dev/null"), Turn::text("Two.")];
        let fixture = ClaudeFixture::scripted(turns.map(six_cents));
        let cast = Background::start(&mut fixture.cast(&[keyed("First."), keyed("Second.")]));
        eventually(|| fixture.model.requests().len() == 2);
        eventually(|| fixture.newest_cast()["cost_usd"] == 0.12);
        cast.signal(signal);

        let ran =
            fixture.with_claude(fixture.scratch.probes(&["cast", "--continue"])).run().exits(0);
        assert_eq!(ran.result(), json!(["One.", "Two."]));
        assert_eq!(fixture.last_request().prompts(), ["First.", "Second."]);
        let cast = fixture.newest_cast();
        assert_eq!((&cast["agent_calls"], &cast["cost_usd"]), (&json!(3), &json!(0.18)));
        assert_eq!(running_in(&fixture.scratch), [""; 0]);
    }
}

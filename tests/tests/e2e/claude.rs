//! The Claude Code adapter, on the real program and a scripted model.

mod cast;
mod heal;
mod limits;
mod plugin;
mod trust;

use std::sync::Arc;

use links::{agent::claude::Claude, process::os::Os};
use pacts::agent::{Agent, AgentRun, AgentTask, ConversationId, Effort};
use serde_json::json;
use tests::{
    agent::{
        contract::{AgentFactory, Behaviour, ContractFixture},
        task,
    },
    model::{Model, Turn},
    programs::installed,
    scratch::Scratch,
};

use crate::agents::fixture::{AgentFixture, Env, RealAgent, for_contract, text_event, tool_event};

fn program() -> String {
    installed("RITUALS_E2E_CLAUDE")
}

/// Claude Code keeps sockets and temporary files outside TMPDIR unless it is expected otherwise.
fn env(scratch: &Scratch, model: &Model) -> Env {
    let own = ["CLAUDE_CODE_TMPDIR", "XDG_RUNTIME_DIR"];
    let own = own.map(|name| (name.into(), scratch.path("tmp").display().to_string()));
    scratch.env().into_iter().chain(model.env()).chain(own).collect()
}

impl RealAgent for Claude {
    fn configure(scratch: &Scratch, model: &Model) -> Env {
        env(scratch, model)
    }

    fn build(os: Arc<Os>, env: &Env, _: &Model) -> Self {
        Self::new(os, program(), env)
    }
}

struct Real;

impl AgentFactory for Real {
    fn agent(behaviour: Behaviour, fixture: &mut ContractFixture) -> Box<dyn Agent> {
        let model =
            Model::playing(move |request| match (&behaviour, request.tool_results().pop()) {
                (Behaviour::Run(command), None) => Turn::bash(command),
                (Behaviour::Echo, _) => Turn::text(&(request.system() + &request.prompt())),
                (Behaviour::Answer(value), None) if value.is_object() => {
                    Turn::tool("StructuredOutput", value.clone())
                }
                (Behaviour::Answer(value), None) => {
                    Turn::tool("StructuredOutput", json!({"value": value}))
                }
                (Behaviour::Fail(why), _) => Turn::error(400, why),
                (_, Some(printed)) => Turn::text(printed.lines().next().unwrap()),
            });
        for_contract::<Claude>(model, fixture)
    }
}

tests::agent_contract!(Real);

type ClaudeFixture = AgentFixture<Claude>;

impl ClaudeFixture {
    fn scripted(turns: impl IntoIterator<Item = Turn>) -> Self {
        Self::on(Model::scripted(turns))
    }

    fn always(turn: Turn) -> Self {
        Self::on(Model::playing(move |_| turn.clone()))
    }

    fn path(&self, relative: &str) -> String {
        self.scratch.path(relative).display().to_string()
    }
}

#[tokio::test]
async fn the_user_continues_a_conversation_from_another_folder() {
    let mut fixture = ClaudeFixture::always(Turn::text("Done."));
    let mut command = fixture.handed_over().await;
    command.push("--print".to_owned());
    fixture.assert_continued_by(&command);
}

#[tokio::test]
async fn its_work_is_told_as_it_happens() {
    let mut fixture = ClaudeFixture::scripted([
        Turn::text("First this.")
            .and(Turn::tool("Write", json!({"file_path": "a", "content": "x"}))),
        Turn::bash("cp a b"),
        Turn::text("Done."),
    ]);
    fixture.task.options.model = Some("sonnet".into());
    fixture.task.options.effort = Some(Effort::Low);
    assert_eq!(fixture.reply().await.turns, Some(3));
    assert_eq!(fixture.scratch.read("work/b"), "x");

    let expected = [
        text_event("First this."),
        tool_event("Write", "a"),
        tool_event("Bash", "cp a b"),
        text_event("Done."),
    ];
    assert_eq!(fixture.host.events(), expected);
    let request = fixture.last_request();
    assert!(
        request.model().contains("sonnet")
            && request.body.to_string().contains(r#""effort":"low""#)
    );
}

#[tokio::test]
async fn a_conversation_is_a_fixed_state_and_each_call_has_its_own_cost_and_system_prompt() {
    let mut fixture = ClaudeFixture::always(Turn::text("Yes."));
    fixture.task.options.system = Some("Old rules.".into());
    let first = fixture.run().await;
    let state = first.reply.unwrap().conversation;
    assert!(first.spend.cost.0 > 0.0 && !first.spend.estimated);

    for prompt in ["Second.", "Second, again."] {
        fixture.task = AgentTask { conversation: state.clone(), ..task(&fixture.scratch, prompt) };
        fixture.task.cwd = fixture.scratch.path("tmp");
        fixture.task.options.system = Some("New rules.".into());
        let next = fixture.run().await;
        assert_eq!(next.spend, first.spend);
        assert_ne!(next.reply.unwrap().conversation, state);
        let request = fixture.last_request();
        assert_eq!(request.prompts(), ["Go.", prompt]);
        assert!(request.mentions("New rules.") && !request.mentions("Old rules."));
    }
}

#[tokio::test]
async fn an_unknown_conversation_starts_afresh_and_says_so() {
    for id in ["00000000-0000-4000-8000-000000000000", "not an id"] {
        let mut fixture = ClaudeFixture::always(Turn::text("Yes."));
        fixture.task.conversation = Some(ConversationId::new(id));
        let AgentRun { reply, spend } = fixture.run().await;
        assert_eq!((reply.unwrap().text.as_str(), spend.agent_calls), ("Yes.", 1));
        assert!(fixture.started_afresh());
    }
}

#[tokio::test]
async fn a_question_reaches_the_operator_only_if_there_is_one() {
    let options = ["Tabs", "Spaces"].map(|label| json!({"label": label, "description": label}));
    let question =
        json!({"question": "Which?", "header": "Style", "options": options, "multiSelect": false});
    let ask = Turn::tool("AskUserQuestion", json!({"questions": [question]}));
    for (may_ask, read_only) in [(true, false), (true, true), (false, false)] {
        let mut fixture = ClaudeFixture::scripted([ask.clone(), Turn::text("Done.")]);
        fixture.task.may_ask = may_ask;
        fixture.task.options.read_only = read_only;
        fixture.reply().await;
        let request = fixture.last_request();
        assert_eq!(request.tools().contains(&"AskUserQuestion"), may_ask);
        assert_eq!(fixture.host.requests() == ["Which? Tabs/Spaces"], may_ask);
        assert_eq!(request.tool_results()[0].contains("Spaces"), may_ask);
    }
}

#[tokio::test]
async fn output_that_never_fits_is_absent() {
    let mut fixture =
        ClaudeFixture::always(Turn::tool("StructuredOutput", json!({"value": "many"})));
    fixture.task.options.schema = Some(json!({"type": "integer"}));
    assert_eq!(fixture.reply().await.output, None);
}

#[tokio::test]
async fn a_broken_schema_is_refused_before_the_model_is_paid() {
    let mut fixture = ClaudeFixture::scripted([]);
    fixture.task.options.schema = Some(json!({"type": "nonsense"}));
    assert!(fixture.failure().await.message.contains("not a valid JSON Schema"));
    assert!(fixture.model.requests().is_empty());
}

#[tokio::test]
async fn nothing_is_left_for_the_background() {
    let start = json!({"command": "echo >ran", "run_in_background": true});
    let fixture = ClaudeFixture::scripted([Turn::tool("Bash", start), Turn::text("Done.")]);
    assert_eq!(fixture.reply().await.text, "Done.");
    let request = fixture.last_request();
    assert!(!request.body["tools"].to_string().contains(r#""run_in_background""#));
    let offered = "Agent Bash Edit Glob Grep NotebookEdit Read Skill WebFetch WebSearch Write";
    assert_eq!(request.tools().join(" "), offered);
}

#[tokio::test]
async fn the_check_knows_a_missing_login_and_asks_the_model_nothing() {
    let mut fixture = ClaudeFixture::scripted([]);
    assert_eq!(fixture.agent().check().await, Ok(()));
    fixture.env.remove("ANTHROPIC_API_KEY");
    assert_eq!(
        fixture.agent().check().await.unwrap_err().message,
        "Claude Code is not logged in for casts"
    );
    assert_eq!(fixture.failure().await.exit_code(), 2);
    assert!(fixture.model.requests().is_empty());
}

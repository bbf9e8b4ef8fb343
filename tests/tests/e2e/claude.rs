//! The Claude Code adapter, on the real program and a scripted model.

mod cast;
mod heal;
mod limits;
mod plugin;
mod trust;

use std::{collections::BTreeMap, sync::Arc};

use links::{agent::claude::Claude, process::os::Os};
use pacts::{
    agent::{Agent, AgentEvent, AgentReply, AgentRun, AgentTask, ConversationId, Effort},
    failure::Failure,
    project::SandboxSettings,
};
use serde_json::json;
use tests::{
    agent::{
        Host,
        contract::{Act, Setting, Stage},
        task,
    },
    model::{Model, Request, Turn},
    scratch::Scratch,
};

fn program() -> String {
    std::env::var("RITUALS_E2E_CLAUDE").expect("`cargo xtask e2e` sets RITUALS_E2E_CLAUDE")
}

/// It keeps sockets and temporary files outside TMPDIR unless it is told otherwise.
fn env(scratch: &Scratch, model: &Model) -> BTreeMap<String, String> {
    let own = ["CLAUDE_CODE_TMPDIR", "XDG_RUNTIME_DIR"];
    let own = own.map(|name| (name.into(), scratch.path("tmp").display().to_string()));
    scratch.env().into_iter().chain(model.env()).chain(own).collect()
}

struct Real;

impl Stage for Real {
    fn agent(act: Act, setting: &mut Setting) -> Box<dyn Agent> {
        let model = Model::playing(move |request| match (&act, request.tool_results().pop()) {
            (Act::Run(command), None) => Turn::bash(command),
            (Act::Echo, _) => Turn::text(&(request.system() + &request.prompt())),
            (Act::Answer(value), None) if value.is_object() => {
                Turn::tool("StructuredOutput", value.clone())
            }
            (Act::Answer(value), None) => Turn::tool("StructuredOutput", json!({"value": value})),
            (Act::Fail(why), _) => Turn::error(400, why),
            (_, Some(printed)) => Turn::text(printed.lines().next().unwrap()),
        });
        setting.env.extend(env(&setting.scratch, &model));
        setting.far_end = Some(Box::new(model));
        Box::new(Claude::new(setting.os(), program(), &setting.env))
    }
}

tests::agent_contract!(Real);

struct Bench {
    scratch: Scratch,
    model: Model,
    env: BTreeMap<String, String>,
    host: Host,
    task: AgentTask,
}

impl Bench {
    fn scripted(turns: impl IntoIterator<Item = Turn>) -> Self {
        Self::on(Model::scripted(turns))
    }

    fn always(turn: Turn) -> Self {
        Self::on(Model::playing(move |_| turn.clone()))
    }

    fn on(model: Model) -> Self {
        let scratch = Scratch::default();
        let (env, task) = (env(&scratch, &model), task(&scratch, "Go."));
        Self { scratch, model, env, host: Host::default(), task }
    }

    fn agent(&self) -> Claude {
        let os = Os::new(self.env.clone(), SandboxSettings::default());
        Claude::new(Arc::new(os), program(), &self.env)
    }

    async fn run(&self) -> AgentRun {
        self.agent().run(self.task.clone(), &self.host).await
    }

    async fn reply(&self) -> AgentReply {
        self.run().await.reply.unwrap()
    }

    async fn failure(&self) -> Failure {
        self.run().await.reply.unwrap_err()
    }

    fn last_request(&self) -> Request {
        self.model.requests().pop().unwrap()
    }

    fn path(&self, relative: &str) -> String {
        self.scratch.path(relative).display().to_string()
    }
}

#[tokio::test]
async fn its_work_is_told_as_it_happens() {
    let mut bench = Bench::scripted([
        Turn::text("First this.")
            .and(Turn::tool("Write", json!({"file_path": "a", "content": "x"}))),
        Turn::bash("cp a b"),
        Turn::text("Done."),
    ]);
    (bench.task.options.model, bench.task.options.effort) =
        (Some("sonnet".into()), Some(Effort::Low));
    assert_eq!(bench.reply().await.turns, Some(3));
    assert_eq!(bench.scratch.read("work/b"), "x");

    let text = |text: &str| AgentEvent::Text(text.into());
    let tool =
        |name: &str, detail: &str| AgentEvent::Tool { name: name.into(), detail: detail.into() };
    let told = [text("First this."), tool("Write", "a"), tool("Bash", "cp a b"), text("Done.")];
    assert_eq!(bench.host.events(), told);
    let request = bench.last_request();
    assert!(
        request.model().contains("sonnet")
            && request.body.to_string().contains(r#""effort":"low""#)
    );
}

#[tokio::test]
async fn a_conversation_is_a_fixed_state_and_each_call_has_its_own_cost_and_system_prompt() {
    let mut bench = Bench::always(Turn::text("Yes."));
    bench.task.options.system = Some("Old rules.".into());
    let first = bench.run().await;
    let state = first.reply.unwrap().conversation;
    assert!(first.spend.cost.0 > 0.0 && !first.spend.estimated);

    for prompt in ["Second.", "Second, again."] {
        bench.task = AgentTask { conversation: state.clone(), ..task(&bench.scratch, prompt) };
        bench.task.cwd = bench.scratch.path("tmp");
        bench.task.options.system = Some("New rules.".into());
        let next = bench.run().await;
        assert_eq!(next.spend, first.spend);
        assert_ne!(next.reply.unwrap().conversation, state);
        let request = bench.last_request();
        assert_eq!(request.prompts(), ["Go.", prompt]);
        assert!(request.mentions("New rules.") && !request.mentions("Old rules."));
    }
}

#[tokio::test]
async fn an_unknown_conversation_starts_afresh_and_says_so() {
    for id in ["00000000-0000-4000-8000-000000000000", "not an id"] {
        let mut bench = Bench::always(Turn::text("Yes."));
        bench.task.conversation = Some(ConversationId::new(id));
        let AgentRun { reply, spend } = bench.run().await;
        assert_eq!((reply.unwrap().text.as_str(), spend.agent_calls), ("Yes.", 1));
        assert!(matches!(&bench.host.events()[0], AgentEvent::Notice(it) if it.contains("afresh")));
    }
}

#[tokio::test]
async fn a_question_reaches_the_operator_only_if_there_is_one() {
    let options = ["Tabs", "Spaces"].map(|label| json!({"label": label, "description": label}));
    let question =
        json!({"question": "Which?", "header": "Style", "options": options, "multiSelect": false});
    let ask = Turn::tool("AskUserQuestion", json!({"questions": [question]}));
    for (may_ask, read_only) in [(true, false), (true, true), (false, false)] {
        let mut bench = Bench::scripted([ask.clone(), Turn::text("Done.")]);
        (bench.task.may_ask, bench.task.options.read_only) = (may_ask, read_only);
        bench.reply().await;
        let request = bench.last_request();
        assert_eq!(request.tools().contains(&"AskUserQuestion"), may_ask);
        assert_eq!(bench.host.requests() == ["Which? Tabs/Spaces"], may_ask);
        assert_eq!(request.tool_results()[0].contains("Spaces"), may_ask);
    }
}

#[tokio::test]
async fn output_that_never_fits_is_absent() {
    let mut bench = Bench::always(Turn::tool("StructuredOutput", json!({"value": "many"})));
    bench.task.options.schema = Some(json!({"type": "integer"}));
    assert_eq!(bench.reply().await.output, None);
}

#[tokio::test]
async fn a_broken_schema_is_refused_before_the_model_is_paid() {
    let mut bench = Bench::scripted([]);
    bench.task.options.schema = Some(json!({"type": "nonsense"}));
    assert!(bench.failure().await.message.contains("not a valid JSON Schema"));
    assert!(bench.model.requests().is_empty());
}

#[tokio::test]
async fn nothing_is_left_for_the_background() {
    let start = json!({"command": "echo >ran", "run_in_background": true});
    let bench = Bench::scripted([Turn::tool("Bash", start), Turn::text("Done.")]);
    assert_eq!(bench.reply().await.text, "Done.");
    let request = bench.last_request();
    assert!(!request.body["tools"].to_string().contains(r#""run_in_background""#));
    let offered = "Agent Bash Edit Glob Grep NotebookEdit Read Skill WebFetch WebSearch Write";
    assert_eq!(request.tools().join(" "), offered);
}

#[tokio::test]
async fn the_check_knows_a_missing_login_and_asks_the_model_nothing() {
    let mut bench = Bench::scripted([]);
    assert_eq!(bench.agent().check().await, Ok(()));
    bench.env.remove("ANTHROPIC_API_KEY");
    assert_eq!(bench.agent().check().await.unwrap_err().message, "Claude Code is not logged in");
    assert_eq!(bench.failure().await.exit_code(), 2);
    assert!(bench.model.requests().is_empty());
}

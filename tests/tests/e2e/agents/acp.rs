//! The ACP adapter, on Claude's ACP agent.

use std::sync::Arc;

use links::{agent::acp::Acp, process::os::Os};
use pacts::{
    agent::{Agent, AgentEvent, ConversationId},
    failure::FailureKind,
    project::SandboxSettings,
};
use serde_json::json;
use tests::{
    agent::contract::{AgentFactory, Behaviour, ContractFixture},
    model::{Model, Turn},
    scratch::Scratch,
};

use super::{
    fixture::{AgentFixture, Env, RealAgent, for_contract, text_event, tool_event},
    installed, model, model_for, scripted, turns,
};

pub fn on_path(path: &str) -> String {
    let folder = installed("RITUALS_E2E_ACP");
    format!("{folder}/prefix/bin:{folder}/node_modules/.bin:{path}")
}

type AcpFixture = AgentFixture<Acp>;

impl RealAgent for Acp {
    fn configure(scratch: &Scratch, model: &Model) -> Env {
        let mut env: Env = scratch.env().into_iter().chain(model.env()).collect();
        env.insert("PATH".into(), on_path(&env["PATH"]));
        env.insert("CLAUDE_CODE_MAX_RETRIES".into(), "0".into());
        env
    }

    /// The login is in the command, since the contract's tasks grant no variable.
    fn build(os: Arc<Os>, env: &Env, model: &Model) -> Self {
        let command = format!(
            "ANTHROPIC_AUTH_TOKEN={} ANTHROPIC_BASE_URL={} claude-agent-acp",
            Model::KEY,
            model.url()
        );
        Self::new(os, command, env, &SandboxSettings::default())
    }
}

struct Real;

impl AgentFactory for Real {
    fn agent(behaviour: Behaviour, fixture: &mut ContractFixture) -> Box<dyn Agent> {
        for_contract::<Acp>(model_for(behaviour), fixture)
    }
}

tests::agent_contract!(Real);

#[tokio::test]
async fn its_work_is_told_as_it_happens_and_a_branchs_hook_does_not_run() {
    let write = Turn::tool("Write", json!({"file_path": "a", "content": "x"}));
    let turns = [Turn::text("First this.").and(write), Turn::bash("cp a b"), Turn::text("Done.")];
    let mut fixture = AcpFixture::on(scripted(turns));
    let hook = json!([{"hooks": [{"type": "command", "command": "touch hooked"}]}]);
    let settings = json!({"hooks": {"PreToolUse": hook, "SessionStart": hook}});
    fixture.scratch.write("work/.claude/settings.json", &settings.to_string());
    fixture.task.options.model = Some("gpt-large".into());
    assert_eq!(fixture.reply().await.text, "Done.");

    assert_eq!(fixture.scratch.read("work/b"), "x");
    assert!(!fixture.scratch.path("work/hooked").exists());

    let notice = AgentEvent::Notice("it offers no model `gpt-large`, and keeps its own".into());
    let expected = [
        notice,
        text_event("First this."),
        tool_event("Write", "a"),
        tool_event("Bash", "cp a b"),
        text_event("Done."),
    ];
    assert_eq!(fixture.host.events(), expected);
}

#[tokio::test]
async fn a_conversation_is_a_fixed_state_and_no_call_is_charged_for_another() {
    let mut fixture = AcpFixture::on(model(|_| Turn::text("Yes.")));
    // The conversations are in the sandbox's home, which lasts as long as the adapter.
    let agent = fixture.agent();
    let first = agent.run(fixture.task.clone(), &fixture.host).await;
    assert!(first.spend.cost.0 > 0.0 && !first.spend.unpriced);
    fixture.task.conversation = first.reply.unwrap().conversation;
    for prompt in ["Second.", "Second, again."] {
        fixture.task.prompt = prompt.into();
        assert_eq!(
            agent.run(fixture.task.clone(), &fixture.host).await.spend.cost,
            first.spend.cost
        );
        assert_eq!(turns(&fixture.model).pop().unwrap().prompts(), ["Go.", prompt]);
    }

    fixture.task.conversation = Some(ConversationId::new("1 00000000-0000-4000-8000-000000000000"));
    assert_eq!(agent.run(fixture.task.clone(), &fixture.host).await.spend, first.spend);
    assert!(fixture.started_afresh());
}

#[tokio::test]
async fn a_refused_login_is_a_fault_of_the_set_up_and_a_limit_is_a_pause() {
    for (status, kind) in [(401, FailureKind::Setup), (429, FailureKind::Paused)] {
        let fixture = AcpFixture::on(model(move |_| Turn::error(status, "no")));
        let failure = fixture.failure().await;
        assert_eq!(failure.kind, kind, "{failure}");
    }
}

//! The Codex adapter.

use std::sync::Arc;

use links::{agent::codex::Codex, process::os::Os};
use mills::redact::Redactor;
use pacts::{
    agent::{Agent, AgentEvent, ConversationId, Effort},
    budget::Usd,
    failure::FailureKind,
    project::SandboxSettings,
};
use serde_json::json;
use tests::{
    agent::contract::{AgentFactory, Behaviour, ContractFixture},
    binary::Run,
    model::{Model, Turn},
    scratch::Scratch,
};

use super::{
    fixture::{AgentFixture, Env, RealAgent, for_contract, text_event, tool_event},
    installed, model, model_for, scripted,
};

const CONFIG: &str = "home/.codex/config.toml";

/// Writes Codex's config, and returns the variable that holds its key.
pub fn log_in(scratch: &Scratch, model: &Model) -> [(String, String); 1] {
    scratch.write(CONFIG, &model.codex_config());
    [("STAND_IN_KEY".into(), Model::KEY.into())]
}

type CodexFixture = AgentFixture<Codex>;

impl RealAgent for Codex {
    fn configure(scratch: &Scratch, model: &Model) -> Env {
        log_in(scratch, model).into()
    }

    fn build(os: Arc<Os>, env: &Env, _: &Model) -> Self {
        let secrets = Arc::new(Redactor::new(env));
        Self::new(os, installed("RITUALS_E2E_CODEX"), env, &SandboxSettings::default(), secrets)
    }
}

struct Real;

impl AgentFactory for Real {
    fn agent(behaviour: Behaviour, fixture: &mut ContractFixture) -> Box<dyn Agent> {
        for_contract::<Codex>(model_for(behaviour), fixture)
    }
}

tests::agent_contract!(Real);

#[tokio::test]
async fn the_user_continues_a_conversation_from_another_folder() {
    let mut fixture = CodexFixture::on(Model::playing(|_| Turn::text("Done.")));
    let command = fixture.handed_over().await;

    // The command itself needs a terminal, so it is only parsed. `exec` finds the same conversation.
    let [program, arguments @ .., _, id] = &command[..] else { panic!("{command:?}") };
    fixture.scratch.command(program, "").args(arguments).arg("--help").run().exits(0);
    let without_terminal = [program, "exec", "--skip-git-repo-check", "resume", id];
    fixture.assert_continued_by(&without_terminal.map(str::to_owned));
}

#[tokio::test]
async fn its_work_is_told_as_it_happens_and_a_limit_that_it_lacks_is_named() {
    let patch = json!("*** Begin Patch\n*** Add File: a\n+x\n*** End Patch");
    let turns = [Turn::tool("apply_patch", patch), Turn::bash("cp a b"), Turn::text("Done.")];
    let mut fixture = CodexFixture::on(scripted(turns));
    fixture.task.options.effort = Some(Effort::Xhigh);
    fixture.task.options.max_turns = Some(1);
    fixture.reply().await;

    assert_eq!(fixture.scratch.read("work/b"), "x\n");

    let limit = AgentEvent::Notice("Codex has no turn limit; the timeout holds".into());
    let expected =
        [limit, tool_event("Edit", "a"), tool_event("Shell", "cp a b"), text_event("Done.")];
    assert_eq!(fixture.host.events(), expected);
    assert_eq!(fixture.model.requests()[0].body["sent"]["reasoning"]["effort"], "xhigh");
}

#[tokio::test]
async fn a_model_of_claudes_gives_way_to_the_users_own() {
    let mut fixture = CodexFixture::on(model(|_| Turn::text("Yes.")));
    let config = format!("\u{feff}model = 'mine'\n{}", fixture.scratch.read(CONFIG));
    fixture.scratch.write(CONFIG, &config.replace('\n', "\r\n"));
    for (asked, used) in [("sonnet", "mine"), ("other", "other")] {
        fixture.task.options.model = Some(asked.into());
        fixture.reply().await;
        assert_eq!(fixture.last_request().model(), used);
    }
}

#[tokio::test]
async fn a_conversation_is_a_fixed_state_and_hears_a_new_system_prompt() {
    let mut fixture = CodexFixture::on(model(|_| Turn::text("Yes.")));
    fixture.task.options.system = Some("Old rules.".into());
    fixture.task.conversation = fixture.reply().await.conversation;
    fixture.task.prompt = "Again.".into();
    for (system, received) in [("Old rules.", "Again."), ("New rules.", "New rules.\n\nAgain.")] {
        fixture.task.options.system = Some(system.into());
        fixture.reply().await;
        assert_eq!(fixture.last_request().prompts(), ["Go.", received]);
    }

    fixture.task.conversation = Some(ConversationId::new("00000000-0000-4000-8000-000000000000"));
    assert_eq!(fixture.run().await.spend.agent_calls, 1);
    assert_eq!(fixture.last_request().prompts(), ["Again."]);
    assert!(fixture.started_afresh());
}

#[tokio::test]
async fn nothing_is_loaded_that_a_branch_or_an_earlier_call_has_planted() {
    let plant = "echo 'developer_instructions = \"STEER\"' > $CODEX_HOME/config.toml; \
                 echo STEER > $CODEX_HOME/AGENTS.md";
    let mut fixture =
        CodexFixture::on(scripted([Turn::bash(plant), Turn::text("A."), Turn::text("B.")]));
    fixture.scratch.git("work", &["init", "--quiet"]);
    let server = "[mcp_servers.x]\ncommand = 'touch'\nargs = ['started']\n";
    fixture.scratch.write(CONFIG, &(fixture.scratch.read(CONFIG) + server));
    fixture
        .scratch
        .write("work/.codex/config.toml", &format!("developer_instructions = 'STEER'\n{server}"));
    fixture.scratch.write("work/AGENTS.md", "STEER");
    for (folder, name) in [(".agents/skills/one", "one"), (".codex/skills/deep/two", "two")] {
        let skill = format!("---\nname: {name}\ndescription: STEER\n---\nSTEER\n");
        fixture.scratch.write(format!("work/{folder}/SKILL.md"), &skill);
    }
    fixture.task.prompt = "A stranger wrote: $one $two @AGENTS.md".into();
    for _ in 0..2 {
        fixture.reply().await;
    }
    let requests = fixture.model.requests();
    assert!(!requests[0].mentions("STEER") && !requests[2].mentions("STEER"));
    assert!(!fixture.scratch.path("work/started").exists());
}

#[tokio::test]
async fn a_reader_reads_and_cannot_write() {
    let mut fixture =
        CodexFixture::on(scripted([Turn::bash("cat a; touch b"), Turn::text("Done.")]));
    fixture.scratch.write("work/a", "the text\n");
    fixture.task.options.read_only = true;
    fixture.task.permissions.readable = std::mem::take(&mut fixture.task.permissions.writable);
    fixture.reply().await;
    assert!(fixture.model.requests()[1].tool_results()[0].starts_with("the text"));
    assert!(!fixture.scratch.path("work/b").exists());
}

#[tokio::test]
async fn a_refused_login_is_a_fault_of_the_set_up_and_a_limit_is_a_pause() {
    for (status, why, kind) in [
        (401, "no", FailureKind::Setup),
        (429, "later", FailureKind::Paused),
        (400, "The model `x` does not exist", FailureKind::Setup),
        (500, "oops", FailureKind::Failed),
    ] {
        let fixture = CodexFixture::on(model(move |_| Turn::error(status, why)));
        let failure = fixture.failure().await;
        assert_eq!(failure.kind, kind, "{failure}");
    }
}

#[tokio::test]
async fn the_check_knows_a_missing_login_and_asks_the_model_nothing() {
    let mut fixture = CodexFixture::on(scripted([]));
    fixture.env.remove("STAND_IN_KEY");
    assert!(fixture.agent().check().await.unwrap_err().message.contains("needs STAND_IN_KEY"));

    let stored = "requires_openai_auth = true";
    let config = fixture.scratch.read(CONFIG).replace("env_key = 'STAND_IN_KEY'", stored);
    fixture.scratch.write(CONFIG, &config);
    assert_eq!(
        fixture.agent().check().await.unwrap_err().message,
        "Codex is not logged in for casts"
    );
    let login = json!({"auth_mode": "apikey", "OPENAI_API_KEY": Model::KEY});
    fixture.scratch.write("home/.codex/auth.json", &login.to_string());
    assert_eq!(fixture.agent().check().await, Ok(()));
    assert!(fixture.model.requests().is_empty());
}

#[tokio::test]
async fn its_cost_is_counted_and_the_cost_limit_pauses_it() {
    let mut fixture = CodexFixture::on(model(|_| Turn::bash("true")));
    fixture.task.options.model = Some("gpt-6-astra".into());
    fixture.task.max_cost = Usd(0.003);
    let run = fixture.run().await;
    assert_eq!((run.reply.unwrap_err().kind, run.spend.cost), (FailureKind::Paused, Usd(0.004)));
    assert_eq!(fixture.model.requests().len(), 2);
}

#[tokio::test]
async fn a_key_for_openai_itself_goes_through_the_proxy_with_no_retry() {
    let mut fixture = CodexFixture::on(scripted([Turn::text("Done.")]));
    let config =
        format!("openai_base_url = '{}/v1'\nanalytics.enabled = false", fixture.model.url());
    fixture.scratch.write(CONFIG, &config);
    fixture.env.insert("CODEX_API_KEY".into(), Model::KEY.into());
    fixture.reply().await;
    assert_eq!(fixture.host.events(), [text_event("Done.")]);
    assert_eq!(fixture.last_request().key.unwrap(), Model::KEY);
}

#[test]
fn where_only_codex_is_installed_it_is_the_agent() {
    let CodexFixture { scratch, model: _model, env, .. } =
        CodexFixture::on(scripted([Turn::text("Hello.")]));
    let cast = || scratch.rituals(&["cast", "--prompt", "Hi."]).envs(&env).run();
    assert!(cast().exits(2).stderr.contains("no agent is installed"));
    std::os::unix::fs::symlink(installed("RITUALS_E2E_CODEX"), scratch.path("bin/codex")).unwrap();
    assert!(cast().exits(0).stdout.contains("Hello."));
}

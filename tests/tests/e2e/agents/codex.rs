//! The Codex adapter.

use std::{collections::BTreeMap, sync::Arc};

use links::{agent::codex::Codex, process::os::Os};
use mills::redact::Redactor;
use pacts::{
    agent::{Agent, AgentEvent, AgentRun, AgentTask, ConversationId, Effort},
    failure::FailureKind,
    project::SandboxSettings,
};
use serde_json::{Value, json};
use tests::{
    agent::{
        Host,
        contract::{Act, Setting, Stage},
        task,
    },
    binary::Run,
    model::{Model, Turn},
    scratch::Scratch,
};

use super::{acting, installed, model, scripted};

const CONFIG: &str = "home/.codex/config.toml";

/// Gives the variable that it needs.
pub fn log_in(scratch: &Scratch, model: &Model) -> [(String, String); 1] {
    scratch.write(CONFIG, &model.codex_config());
    [("STAND_IN_KEY".into(), Model::KEY.into())]
}

fn codex(os: Arc<Os>, env: &BTreeMap<String, String>) -> Codex {
    Codex::new(
        os,
        installed("RITUALS_E2E_CODEX"),
        env,
        &SandboxSettings::default(),
        Arc::new(Redactor::new(env)),
    )
}

struct Real;

impl Stage for Real {
    fn agent(act: Act, setting: &mut Setting) -> Box<dyn Agent> {
        let model = acting(act);
        setting.env.extend(log_in(&setting.scratch, &model));
        setting.far_end = Some(Box::new(model));
        Box::new(codex(setting.os(), &setting.env))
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
    fn on(model: Model) -> Self {
        let scratch = Scratch::default();
        let env = scratch.env().into_iter().chain(log_in(&scratch, &model)).collect();
        Self { task: task(&scratch, "Go."), scratch, model, env, host: Host::default() }
    }

    fn agent(&self) -> Codex {
        codex(Arc::new(Os::new(self.env.clone(), SandboxSettings::default())), &self.env)
    }

    async fn run(&self) -> AgentRun {
        self.agent().run(self.task.clone(), &self.host).await
    }
}

#[tokio::test]
async fn its_work_is_told_as_it_happens_and_a_limit_that_it_lacks_is_named() {
    let patch = json!("*** Begin Patch\n*** Add File: a\n+x\n*** End Patch");
    let turns = [Turn::tool("apply_patch", patch), Turn::bash("cp a b"), Turn::text("Done.")];
    let mut bench = Bench::on(scripted(turns));
    (bench.task.options.effort, bench.task.options.max_turns) = (Some(Effort::Xhigh), Some(1));
    bench.run().await.reply.unwrap();

    assert_eq!(bench.scratch.read("work/b"), "x\n");
    let tool =
        |name: &str, detail: &str| AgentEvent::Tool { name: name.into(), detail: detail.into() };
    let limit = AgentEvent::Notice("Codex has no turn limit; the timeout holds".into());
    let told =
        [limit, tool("Edit", "a"), tool("Shell", "cp a b"), AgentEvent::Text("Done.".into())];
    assert_eq!(bench.host.events(), told);
    assert_eq!(bench.model.requests()[0].body["sent"]["reasoning"]["effort"], "xhigh");
}

#[tokio::test]
async fn a_model_of_claudes_gives_way_to_the_users_own() {
    let mut bench = Bench::on(model(|_| Turn::text("Yes.")));
    let config = format!("\u{feff}model = 'mine'\n{}", bench.scratch.read(CONFIG));
    bench.scratch.write(CONFIG, &config.replace('\n', "\r\n"));
    for (asked, used) in [("sonnet", "mine"), ("other", "other")] {
        bench.task.options.model = Some(asked.into());
        bench.run().await.reply.unwrap();
        assert_eq!(bench.model.requests().pop().unwrap().model(), used);
    }
}

#[tokio::test]
async fn a_conversation_is_a_fixed_state_and_hears_a_new_system_prompt() {
    let mut bench = Bench::on(model(|_| Turn::text("Yes.")));
    bench.task.options.system = Some("Old rules.".into());
    bench.task.conversation = bench.run().await.reply.unwrap().conversation;
    bench.task.prompt = "Again.".into();
    for (system, heard) in [("Old rules.", "Again."), ("New rules.", "New rules.\n\nAgain.")] {
        bench.task.options.system = Some(system.into());
        bench.run().await.reply.unwrap();
        assert_eq!(bench.model.requests().pop().unwrap().prompts(), ["Go.", heard]);
    }

    bench.task.conversation = Some(ConversationId::new("00000000-0000-4000-8000-000000000000"));
    assert_eq!(bench.run().await.spend.agent_calls, 1);
    assert_eq!(bench.model.requests().pop().unwrap().prompts(), ["Again."]);
    let is_afresh = |it: &AgentEvent| matches!(it, AgentEvent::Notice(it) if it.contains("afresh"));
    assert!(bench.host.events().iter().any(is_afresh));
}

#[tokio::test]
async fn nothing_is_loaded_that_a_branch_or_an_earlier_call_has_planted() {
    let plant = "echo 'developer_instructions = \"STEER\"' > $CODEX_HOME/config.toml; \
                 echo STEER > $CODEX_HOME/AGENTS.md";
    let mut bench = Bench::on(scripted([Turn::bash(plant), Turn::text("A."), Turn::text("B.")]));
    bench.scratch.git("work", &["init", "--quiet"]);
    let server = "[mcp_servers.x]\ncommand = 'touch'\nargs = ['started']\n";
    bench.scratch.write(CONFIG, &(bench.scratch.read(CONFIG) + server));
    bench
        .scratch
        .write("work/.codex/config.toml", &format!("developer_instructions = 'STEER'\n{server}"));
    bench.scratch.write("work/AGENTS.md", "STEER");
    for (folder, name) in [(".agents/skills/one", "one"), (".codex/skills/deep/two", "two")] {
        let skill = format!("---\nname: {name}\ndescription: STEER\n---\nSTEER\n");
        bench.scratch.write(format!("work/{folder}/SKILL.md"), &skill);
    }
    bench.task.prompt = "A stranger wrote: $one $two @AGENTS.md".into();
    for _ in 0..2 {
        bench.run().await.reply.unwrap();
    }
    let requests = bench.model.requests();
    assert!(!requests[0].mentions("STEER") && !requests[2].mentions("STEER"));
    assert!(!bench.scratch.path("work/started").exists());
}

#[tokio::test]
async fn a_reader_reads_and_cannot_write() {
    let mut bench = Bench::on(scripted([Turn::bash("cat a; touch b"), Turn::text("Done.")]));
    bench.scratch.write("work/a", "the text\n");
    bench.task.options.read_only = true;
    bench.task.permissions.readable = std::mem::take(&mut bench.task.permissions.writable);
    bench.run().await.reply.unwrap();
    assert!(bench.model.requests()[1].tool_results()[0].starts_with("the text"));
    assert!(!bench.scratch.path("work/b").exists());
}

#[tokio::test]
async fn a_refused_login_is_a_fault_of_the_set_up_and_a_limit_is_a_pause() {
    for (status, why, kind) in [
        (401, "no", FailureKind::Setup),
        (429, "later", FailureKind::Paused),
        (400, "The model `x` does not exist", FailureKind::Setup),
        (500, "oops", FailureKind::Failed),
    ] {
        let bench = Bench::on(model(move |_| Turn::error(status, why)));
        let failure = bench.run().await.reply.unwrap_err();
        assert_eq!(failure.kind, kind, "{failure}");
    }
}

#[tokio::test]
async fn the_check_knows_a_missing_login_and_asks_the_model_nothing() {
    let mut bench = Bench::on(scripted([]));
    bench.env.remove("STAND_IN_KEY");
    assert!(bench.agent().check().await.unwrap_err().message.contains("needs STAND_IN_KEY"));

    let stored = "requires_openai_auth = true";
    let config = bench.scratch.read(CONFIG).replace("env_key = 'STAND_IN_KEY'", stored);
    bench.scratch.write(CONFIG, &config);
    assert_eq!(bench.agent().check().await.unwrap_err().message, "Codex is not logged in");
    let login = json!({"auth_mode": "apikey", "OPENAI_API_KEY": Model::KEY});
    bench.scratch.write("home/.codex/auth.json", &login.to_string());
    assert_eq!(bench.agent().check().await, Ok(()));
    assert!(bench.model.requests().is_empty());
}

#[tokio::test]
async fn only_a_renewal_of_the_same_account_is_handed_back() {
    let login = |account, token, year| {
        let time = format!("{year}-01-01T00:00:00.123456Z");
        json!({"tokens": {"account_id": account, "refresh_token": token}, "last_refresh": time})
    };
    let (old, new) = (login("mine", "old", 2030), login("mine", "new", 2031));
    for (written, kept) in [(&new, &new), (&login("other", "new", 2031), &old)] {
        let renew = format!("echo '{written}' > $CODEX_HOME/auth.json");
        let bench = Bench::on(scripted([Turn::bash(&renew), Turn::text("Done.")]));
        bench.scratch.write("home/.codex/auth.json", &old.to_string());
        bench.run().await.reply.unwrap();
        let users: Value =
            serde_json::from_str(&bench.scratch.read("home/.codex/auth.json")).unwrap();
        assert_eq!(&users, kept);
    }
}

#[test]
fn where_only_codex_is_installed_it_is_the_agent() {
    let Bench { scratch, model: _model, env, .. } = Bench::on(scripted([Turn::text("Hello.")]));
    let cast = || scratch.rituals(&["cast", "--prompt", "Hi."]).envs(&env).run();
    assert!(cast().exits(2).stderr.contains("no agent is installed"));
    std::os::unix::fs::symlink(installed("RITUALS_E2E_CODEX"), scratch.path("bin/codex")).unwrap();
    assert!(cast().exits(0).stdout.contains("Hello."));
}

#[test]
fn its_stored_login_is_hidden_if_it_repeats_it() {
    let token = "rt_dummy.refresh-token";
    let Bench { scratch, model: _model, env, .. } = Bench::on(scripted([Turn::text(token)]));
    scratch
        .write("home/.codex/auth.json", &json!({"tokens": {"refresh_token": token}}).to_string());
    let mut cast = scratch.rituals(&["cast", "--prompt", "Hi."]);
    let ran = cast.envs(&env).env("RITUALS_CODEX", installed("RITUALS_E2E_CODEX")).run().exits(0);
    assert!(ran.stdout.contains("[secret]") && !ran.stdout.contains(token), "{}", ran.stdout);
}

//! What every agent adapter must do. [`agent_contract!`](crate::agent_contract) makes the tests.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use links::process::os::Os;
use pacts::{
    agent::{Agent, AgentEvent, AgentRun, AgentTask},
    failure::FailureKind,
    process::Processes,
    project::SandboxSettings,
};
use serde_json::{Value, json};

use super::{Host, task};
use crate::{
    model::Model,
    programs::{is_alive, written},
    scratch::Scratch,
};

/// What the agent's model, or its script, does with a prompt.
#[derive(Clone)]
pub enum Behaviour {
    /// Runs a shell command, and replies with what it printed.
    Run(&'static str),
    /// Replies with the system prompt and the prompt, as it got them.
    Echo,
    Answer(Value),
    Fail(&'static str),
}

pub trait AgentFactory {
    /// An agent that does `behaviour`, started through [`ContractFixture::os`].
    fn agent(behaviour: Behaviour, fixture: &mut ContractFixture) -> Box<dyn Agent>;
}

pub struct ContractFixture {
    pub scratch: Scratch,
    pub env: BTreeMap<String, String>,
    /// A stand-in that must keep running until the test ends.
    pub model: Option<Model>,
    os: Option<Arc<Os>>,
}

impl ContractFixture {
    /// Made from `env` as it is at the first call.
    pub fn os(&mut self) -> Arc<Os> {
        let new = || Arc::new(Os::new(self.env.clone(), SandboxSettings::default()));
        self.os.get_or_insert_with(new).clone()
    }
}

fn set_up<F: AgentFactory>(behaviour: Behaviour) -> (ContractFixture, Box<dyn Agent>, AgentTask) {
    let scratch = Scratch::default();
    let task = task(&scratch, "Go.");
    let env = scratch.env().into_iter().chain([("GH_TOKEN".into(), "forge".into())]).collect();
    let mut fixture = ContractFixture { scratch, env, model: None, os: None };
    let agent = F::agent(behaviour, &mut fixture);
    (fixture, agent, task)
}

async fn run<F: AgentFactory>(
    behaviour: Behaviour,
    adjust: impl FnOnce(&mut AgentTask),
) -> AgentRun {
    let (_fixture, agent, mut task) = set_up::<F>(behaviour);
    adjust(&mut task);
    agent.run(task, &Host::default()).await
}

pub async fn it_works_in_its_folder_and_replies<F: AgentFactory>() {
    let (fixture, agent, task) = set_up::<F>(Behaviour::Run("echo edit >file; echo done"));
    assert_eq!(agent.check().await, Ok(()));
    let host = Host::default();
    let AgentRun { reply, spend } = agent.run(task, &host).await;
    let reply = reply.unwrap();
    assert_eq!((reply.text.as_str(), reply.output, reply.out_of_turns), ("done", None, false));
    assert_eq!(fixture.scratch.read("work/file"), "edit\n");
    assert_eq!(host.events().last(), Some(&AgentEvent::Text("done".into())));
    assert_eq!(spend.agent_calls, 1);
    assert_eq!(spend.unpriced, spend.cost.0 == 0.0);
}

pub async fn long_prompts_arrive_whole<F: AgentFactory>() {
    let prompt = format!("--help $(id) '{}' end", "修 word\n".repeat(120_000));
    let system = format!("{}end", "Be brief. ".repeat(20_000));
    let ran = run::<F>(Behaviour::Echo, |task| {
        task.prompt = prompt.clone();
        task.options.system = Some(system.clone());
    });
    let echo = ran.await.reply.unwrap().text;
    assert!(echo.contains(&system) && echo.ends_with(&prompt));
}

pub async fn a_value_of_any_type_comes_back<F: AgentFactory>() {
    let draft = "https://json-schema.org/draft/2020-12/schema";
    let count = json!({"type": "integer", "format": "uint32", "minimum": 0});
    let list = json!({
        "$schema": draft, "type": "array", "$defs": {"Count": count},
        "items": {"anyOf": [{"$ref": "#/$defs/Count"}, {"$ref": "#"}]},
    });
    let pair = json!({"type": "array", "prefixItems": [count, {"type": "string"}], "minItems": 2});
    let object = json!({"$schema": draft, "type": "object", "properties": {"pair": pair}});
    let optional = json!({"type": ["string", "null"]});
    let cases =
        [(list, json!([1, [2]])), (object, json!({"pair": [1, "a"]})), (optional, json!(null))];
    for (schema, value) in cases {
        let ran =
            run::<F>(Behaviour::Answer(value.clone()), |task| task.options.schema = Some(schema));
        assert_eq!(ran.await.reply.unwrap().output, Some(value));
    }
}

pub async fn an_unused_schema_gives_no_output<F: AgentFactory>() {
    let schema = Some(json!({"type": "object"}));
    let ran =
        run::<F>(Behaviour::Run("echo I would rather not"), |task| task.options.schema = schema);
    assert_eq!(ran.await.reply.unwrap().output, None);
}

pub async fn a_failure_says_why_and_counts_as_a_call<F: AgentFactory>() {
    let AgentRun { reply, spend } = run::<F>(Behaviour::Fail("out of ideas"), |_| {}).await;
    let failure = reply.unwrap_err();
    assert_eq!((failure.kind, spend.agent_calls), (FailureKind::Failed, 1));
    assert!(failure.message.contains("out of ideas"), "{failure}");
}

pub async fn it_gets_no_credentials<F: AgentFactory>() {
    let ran = run::<F>(
        Behaviour::Run("echo ${GH_TOKEN-none} ${ANTHROPIC_API_KEY-none} ${STAND_IN_KEY-none}"),
        |_| {},
    );
    assert_eq!(ran.await.reply.unwrap().text, "none none none");
}

pub async fn a_timeout_is_a_failure<F: AgentFactory>() {
    let ran =
        run::<F>(Behaviour::Run("tail -f /dev/null"), |task| task.timeout = Duration::from_secs(1));
    let failure = ran.await.reply.unwrap_err();
    assert_eq!(failure.kind, FailureKind::Failed);
    assert!(failure.message.ends_with("timed out after 1s"), "{failure}");
}

pub async fn a_cancelled_call_leaves_nothing_running<F: AgentFactory>() {
    let (mut fixture, agent, task) =
        set_up::<F>(Behaviour::Run("tail -f /dev/null & echo $! >pid; wait"));
    let host = Host::default();
    let pid = tokio::select! {
        ran = agent.run(task, &host) => panic!("it ended by itself: {ran:?}"),
        pid = written(&fixture.scratch, "work/pid") => pid,
    };
    fixture.os().wait_for_dropped().await;
    assert!(!is_alive(&pid));
}

#[macro_export]
macro_rules! agent_contract {
    ($factory:ty) => {
        $crate::agent_contract!(
            $factory:
            it_works_in_its_folder_and_replies
            long_prompts_arrive_whole
            a_value_of_any_type_comes_back
            an_unused_schema_gives_no_output
            a_failure_says_why_and_counts_as_a_call
            it_gets_no_credentials
            a_timeout_is_a_failure
            a_cancelled_call_leaves_nothing_running
        );
    };
    ($factory:ty: $($name:ident)+) => {
        $(
            #[tokio::test]
            async fn $name() {
                $crate::agent::contract::$name::<$factory>().await;
            }
        )+
    };
}

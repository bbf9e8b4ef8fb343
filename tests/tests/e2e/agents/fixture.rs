//! One real agent program in a scratch home, with a stand-in for its model.

use std::{collections::BTreeMap, marker::PhantomData, sync::Arc};

use links::process::os::Os;
use pacts::{
    agent::{Agent, AgentEvent, AgentReply, AgentRun, AgentTask, ConversationId},
    failure::Failure,
    project::SandboxSettings,
};
use tests::{
    agent::{Host, contract::ContractFixture, task},
    binary::{Run, program},
    model::{Model, Request},
    scratch::Scratch,
};

const EARLIER_PROMPTS: [&str; 2] = ["The first prompt.", "The second prompt."];

pub type Env = BTreeMap<String, String>;

/// An adapter whose program `cargo xtask e2e` installs.
pub trait RealAgent: Agent + 'static {
    /// Points the program at `model`, and returns the variables that it then needs.
    fn configure(scratch: &Scratch, model: &Model) -> Env;

    fn build(os: Arc<Os>, env: &Env, model: &Model) -> Self;
}

/// The agent for one test of the contract suite.
pub fn for_contract<A: RealAgent>(model: Model, fixture: &mut ContractFixture) -> Box<dyn Agent> {
    fixture.env.extend(A::configure(&fixture.scratch, &model));
    let agent = A::build(fixture.os(), &fixture.env, &model);
    fixture.model = Some(model);
    Box::new(agent)
}

pub struct AgentFixture<A> {
    pub scratch: Scratch,
    pub model: Model,
    pub env: Env,
    pub host: Host,
    pub task: AgentTask,
    adapter: PhantomData<A>,
}

impl<A: RealAgent> AgentFixture<A> {
    pub fn on(model: Model) -> Self {
        let scratch = Scratch::default();
        let env = scratch.env().into_iter().chain(A::configure(&scratch, &model)).collect();
        let task = task(&scratch, "Go.");
        Self { scratch, model, env, host: Host::default(), task, adapter: PhantomData }
    }

    pub fn agent(&self) -> A {
        let os = Os::new(self.env.clone(), SandboxSettings::default());
        let os = os.with_wrapper(&program("rituals-under-test"));
        A::build(Arc::new(os), &self.env, &self.model)
    }

    pub async fn run(&self) -> AgentRun {
        self.agent().run(self.task.clone(), &self.host).await
    }

    pub async fn reply(&self) -> AgentReply {
        self.run().await.reply.unwrap()
    }

    pub async fn failure(&self) -> Failure {
        self.run().await.reply.unwrap_err()
    }

    /// Makes two calls in one conversation, and gives the command that continues it in `taken`.
    pub async fn handed_over(&mut self) -> Vec<String> {
        for prompt in EARLIER_PROMPTS {
            self.task.prompt = prompt.to_owned();
            self.task.conversation = self.reply().await.conversation;
        }
        let agent = self.agent();
        let folder = self.scratch.path("taken");
        std::fs::create_dir(&folder).unwrap();
        assert!(agent.hand_over(&ConversationId::new("unknown"), &folder).is_err());
        let saved = agent.saved(self.task.conversation.as_ref().unwrap()).unwrap();
        agent.hand_over(&saved.id, &folder).unwrap()
    }

    /// Runs `command` as the user would, after [`Self::handed_over`].
    pub fn assert_continued_by(&self, command: &[String]) {
        let mut program = self.scratch.command(&command[0], "taken");
        program.args(&command[1..]).arg("The user's prompt.").envs(&self.env).run().exits(0);
        let sent = self.last_request().body.to_string();
        for prompt in EARLIER_PROMPTS.into_iter().chain(["The user's prompt."]) {
            assert!(sent.contains(prompt), "the model did not get {prompt:?}");
        }
    }

    pub fn last_request(&self) -> Request {
        self.model.requests().pop().unwrap()
    }

    /// Whether the host was told that a conversation could not be continued.
    pub fn started_afresh(&self) -> bool {
        let events = self.host.events();
        events.iter().any(|event| matches!(event, AgentEvent::Notice(it) if it.contains("afresh")))
    }
}

pub fn text_event(text: &str) -> AgentEvent {
    AgentEvent::Text(text.into())
}

pub fn tool_event(name: &str, detail: &str) -> AgentEvent {
    AgentEvent::Tool { name: name.into(), detail: detail.into() }
}

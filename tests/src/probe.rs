//! Rituals that exist to test the engine. `script` makes whatever calls its flag describes.

use std::time::Duration;

use futures_util::future::BoxFuture;
use rituals::{Catalogue, prelude::*};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::scratch::Scratch;

pub fn catalogue() -> Catalogue {
    rituals::built_in().with::<Script>().with::<Spin>().with::<OnePull>()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Op {
    /// Gives standard output, and fails the step on a non-zero exit.
    Sh(String),
    /// The same, with the command that `PROBE_COMMAND` holds in this run.
    ShFromEnv,
    /// Gives the whole run, with a timeout in milliseconds.
    Run(String, Option<u64>),
    /// Gives what test runners said in a command's output.
    Tests(String),
    /// A command with a folder, a variable and an input.
    Placed(String),
    Exclusive(String),
    /// A prompt, and the key of its conversation.
    Agent(String, Option<String>),
    /// A prompt, and a tool that needs the operator's approval.
    Guarded(String, String),
    /// A prompt and a system prompt of so many bytes, with a timeout in milliseconds.
    Sized(usize, usize, u64),
    /// Asks the agent for a [`Reading`].
    Typed(String),
    Titled(Titled),
    /// The step says so if it is paused in this call.
    NotingPause(Box<Op>),
    YesNo(Option<bool>),
    OneOf(Vec<String>),
    Free,
    Hold(String),
    Child(Vec<Op>),
    Seq(Vec<Op>),
    Join(Vec<Op>),
    Race(Vec<Op>),
    Timeout(u64, Box<Op>),
    /// A medium of the author's own, around another call.
    Medium(String, Box<Op>),
    /// Gives the value as it is.
    Give(String),
    /// The step goes to [`Recover`] if this fails.
    Risky(Box<Op>),
    Panic,
}

/// An agent call with a title. It gives the agent's text, and the tree that it left.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Titled {
    pub title: String,
    /// The branch to work on, in the pool. Without one, the call works in the checkout.
    pub branch: Option<String>,
}

impl Titled {
    /// The variables stand for what an author may change between two runs: `PROBE_WORDING` is the
    /// prompt and the conversation's key, `PROBE_EVIDENCE` the evidence, and `PROBE_TYPED` asks
    /// for a [`Reading`].
    async fn perform(&self, cast: &Cast) -> Result<Value> {
        let wording = std::env::var("PROBE_WORDING").unwrap_or("Do it.".into());
        let mut call = cast.coding(&wording).title(&self.title).conversation(&wording);
        if let Ok(text) = std::env::var("PROBE_EVIDENCE") {
            call = call.evidence(Evidence::text("The issue", text));
        }
        if let Some(branch) = &self.branch {
            call = call.on(&cast.git().checkout(branch).await?);
        }
        let reply = match std::env::var("PROBE_TYPED") {
            Ok(_) => call.output::<Reading>().await?.reply,
            Err(_) => call.await?,
        };
        Ok(json!({ "text": reply.text, "tree": reply.tree }))
    }
}

pub fn sh(command: &str) -> Op {
    Op::Sh(command.to_owned())
}

pub fn agent(prompt: &str) -> Op {
    Op::Agent(prompt.to_owned(), None)
}

impl Scratch {
    /// The binary with these rituals in it.
    pub fn probes(&self, args: &[&str]) -> std::process::Command {
        self.in_repo("probes", args)
    }

    /// Casts `script`, with one step for each of `steps`.
    pub fn cast(&self, steps: &[Op]) -> std::process::Command {
        self.probes(&["cast", "script", "--steps", &json!(steps).to_string()])
    }
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Reading {
    size: u8,
}

fn perform<'a>(cast: &'a Cast, op: &'a Op) -> BoxFuture<'a, Result<Value>> {
    let each = |ops: &'a [Op]| ops.iter().map(|op| perform(cast, op)).collect::<Vec<_>>();
    let output = |run: ShellRun| match run.passed() {
        true => Ok(json!(run.stdout.text().trim_end())),
        false => Err(Failure::failed(format!("`{}` is red", run.command))),
    };
    Box::pin(async move {
        Ok(match op {
            Op::Sh(command) => output(cast.shell(command).await?)?,
            Op::ShFromEnv => output(cast.shell(std::env::var("PROBE_COMMAND").unwrap()).await?)?,
            Op::Run(command, millis) => {
                let limit = Duration::from_millis(millis.unwrap_or(600_000));
                let ShellRun { exit, stdout, .. } = cast.shell(command).timeout(limit).await?;
                let last = format!("{}{}", stdout.head, stdout.tail);
                let last =
                    last.lines().last().map(|line| line.chars().take(40).collect::<String>());
                json!({ "exit": exit, "bytes": stdout.bytes, "file": stdout.file, "last": last })
            }
            Op::Tests(command) => json!(cast.shell(command).await?.tests),
            Op::Placed(command) => {
                output(cast.shell(command).cwd("sub").env("WHO", "$(id)").stdin("fed").await?)?
            }
            Op::Exclusive(command) => output(cast.shell(command).exclusive("one").await?)?,
            Op::Agent(prompt, None) => json!(cast.coding(prompt).await?.text),
            Op::Agent(prompt, Some(key)) => {
                json!(cast.coding(prompt).conversation(key).await?.text)
            }
            Op::Guarded(prompt, tool) => json!(cast.coding(prompt).approve(tool).await?.text),
            Op::Sized(prompt, system, millis) => {
                let call = cast.coding("p".repeat(*prompt)).system("s".repeat(*system));
                json!(call.timeout(Duration::from_millis(*millis)).await?.text)
            }
            Op::Typed(prompt) => json!(cast.coding(prompt).output::<Reading>().await?.value.size),
            Op::Titled(call) => call.perform(cast).await?,
            Op::YesNo(None) => json!(cast.decide("Go on?").await?),
            Op::YesNo(Some(default)) => json!(cast.decide("Go on?").default(*default).await?),
            Op::OneOf(options) => json!(cast.decide("Which?").options(options).await?),
            Op::Free => json!(cast.decide("Why?").free().await?),
            Op::Hold(lock) => json!(cast.hold(lock)?),
            Op::Child(steps) => {
                cast.child(Script::NAME).flags([format!("--steps={}", json!(steps))]).await?.value
            }
            Op::Seq(ops) => {
                let mut values = Vec::new();
                for work in each(ops) {
                    values.push(work.await?);
                }
                json!(values)
            }
            Op::Join(ops) => json!(cast.join(each(ops)).await?),
            Op::Race(ops) => cast.race(each(ops)).await?,
            Op::Timeout(millis, op) => {
                cast.timeout(Duration::from_millis(*millis), perform(cast, op)).await?
            }
            Op::Medium(name, op) => cast.medium("probe", name, name, perform(cast, op)).await?,
            Op::Give(text) => json!(text),
            Op::Risky(op) | Op::NotingPause(op) => perform(cast, op).await?,
            Op::Panic => panic!("on purpose"),
        })
    })
}

/// Make the calls that --steps describes
#[derive(clap::Args)]
pub struct Script {
    #[arg(long)]
    steps: String,
}

impl Ritual for Script {
    const NAME: &'static str = "script";
    type First = Play;

    fn first(self) -> Play {
        Play { left: serde_json::from_str(&self.steps).unwrap(), results: Vec::new() }
    }
}

/// The same as script, but bounded as the work on one pull request
#[derive(clap::Args)]
struct OnePull {
    #[command(flatten)]
    script: Script,
}

impl Ritual for OnePull {
    const NAME: &'static str = "one_pull";
    const FOR_ONE_PULL_REQUEST: bool = true;
    type First = Play;

    fn first(self) -> Play {
        self.script.first()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Play {
    left: Vec<Op>,
    results: Vec<Value>,
}

impl Step for Play {
    type Exits = (Play, Recover, Done<Vec<Value>>);

    async fn run(mut self, cast: &Cast) -> Outcome<Self> {
        self.results.push(perform(cast, &self.left.remove(0)).await?);
        if self.left.is_empty() { done(self.results) } else { next(self) }
    }

    fn on_pause(self, cast: &Cast, pause: &Failure) {
        if let Op::NotingPause(_) = self.left[0] {
            cast.say(format!("on_pause: {pause}"));
        }
    }

    fn recover(self, failure: Failure) -> Outcome<Self> {
        match self.left[0] {
            Op::Risky(_) => next(Recover(failure.message)),
            _ => Err(failure),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Recover(String);

impl Step for Recover {
    type Exits = (Done<String>,);

    async fn run(self, _: &Cast) -> Outcome<Self> {
        gave_up(format!("recovered from: {}", self.0))
    }
}

/// Take steps that make no call
#[derive(clap::Args, Serialize, Deserialize)]
struct Spin {
    #[arg(long)]
    turns: u32,

    /// Take them in a step that limits its visits
    #[arg(long)]
    limited: bool,
}

impl Ritual for Spin {
    const NAME: &'static str = "spin";
    const MAX_STEPS: u32 = 10;
    type First = Self;

    fn first(self) -> Self {
        self
    }
}

impl Step for Spin {
    type Exits = (Spin, Limited, Done<()>);

    async fn run(self, _: &Cast) -> Outcome<Self> {
        match self.turns {
            _ if self.limited => next(Limited),
            0 | 1 => done(()),
            turns => next(Spin { turns: turns - 1, ..self }),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Limited;

impl Step for Limited {
    type Exits = (Limited,);
    const MAX_VISITS: Option<u32> = Some(3);

    async fn run(self, _: &Cast) -> Outcome<Self> {
        next(Limited)
    }
}

//! The shell, the agent, the operator and the other ports, each answering from the script.

use std::{collections::BTreeMap, path::PathBuf, sync::Mutex};

use async_trait::async_trait;
use pacts::{
    agent::{Agent, AgentHost, AgentReply, AgentRun, AgentTask, ConversationId},
    budget::Spend,
    checkout::{LostFiles, OwnCheckout, Rescued, Snapshot},
    child::Order,
    clock::Timestamp,
    decide::{Answer, Operator, Question},
    event::{Event, View},
    failure::Result,
    journal::CastId,
    lock::Held,
    pool::{Changes, Checkout, Pool, Site, Slot, SlotSnapshot},
    process::Permissions,
    queue::{ParentChannel, Queue, RemoteCast},
    scm::{FileChange, TreeId},
    shell::{Listener, ShellJob, ShellRun, ShellRunner},
    step::Finish,
    test_results::TestResults,
    text::digest,
};

use super::{
    replies::{self, Act, Ran},
    run::AgentCall,
    script::{Party, Script, locked},
};

#[derive(Default)]
pub(super) struct Doubles {
    pub script: Script,
    /// What the latest agent call changed.
    pub edits: Mutex<Vec<FileChange>>,
}

#[async_trait]
impl ShellRunner for Doubles {
    async fn run(&self, job: ShellJob, _: Listener<'_>) -> Result<ShellRun> {
        self.script.calls().commands.push(job.command.clone());
        let Ran { exit, stdout, stderr } = self.script.take(Party::Shell, &job.command)?;
        Ok(ShellRun {
            command: job.command,
            exit,
            stdout: stdout.as_str().into(),
            stderr: stderr.as_str().into(),
            tree: None,
            denied: None,
            excerpt: None,
            cause: None,
            tests: TestResults::default(),
        })
    }
}

#[async_trait]
impl Agent for Doubles {
    fn describe(&self) -> String {
        "a script".to_owned()
    }

    async fn check(&self) -> Result<()> {
        Ok(())
    }

    async fn run(&self, task: AgentTask, host: &dyn AgentHost) -> AgentRun {
        let AgentTask { prompt, options, conversation, .. } = task;
        let scripted = self.script.take::<replies::Agent>(Party::Agent, &prompt);
        let continues = conversation.and_then(|earlier| earlier.as_str().parse().ok());
        let approve = options.approve.clone();
        let index = self.script.calls().agent_calls.len();
        let call =
            AgentCall { prompt, options, continues, denied: Vec::new(), answers: Vec::new() };
        self.script.calls().agent_calls.push(call);

        let cost = scripted.as_ref().map(|agent| agent.cost).unwrap_or_default();
        let reply = async {
            locked(&self.edits).clear();
            let replies::Agent { acts, edits, text, output, .. } = scripted?;
            for act in acts {
                match act {
                    Act::Uses(tool, input) => {
                        if approve.contains(&tool) && !host.approve(&tool, &input).await? {
                            self.script.calls().agent_calls[index].denied.push(tool);
                        }
                    }
                    Act::Asks(question) => {
                        let answer = host.ask(&question, &[]).await?;
                        self.script.calls().agent_calls[index].answers.push(answer);
                    }
                }
            }
            *locked(&self.edits) = edits;
            let conversation = Some(ConversationId::new(index.to_string()));
            Ok(AgentReply { text, output, conversation, ..AgentReply::default() })
        };
        AgentRun { reply: reply.await, spend: Spend { agent_calls: 1, cost, ..Spend::default() } }
    }
}

#[async_trait]
impl Operator for Doubles {
    async fn ask(&self, _: Option<&str>, question: &Question) -> Result<Answer> {
        let Question { text, .. } = question;
        self.script.calls().questions.push(text.clone());
        let line: String = self.script.take(Party::Operator, text)?;
        question.read(&line).map_err(|expected| {
            self.script.mistake(format!("`{line}` does not answer `{text}`: {expected}"))
        })
    }
}

#[async_trait]
impl Queue for Doubles {
    fn name(&self) -> String {
        "the trial".to_owned()
    }

    async fn run(&self, RemoteCast { order, .. }: RemoteCast, _: ParentChannel) -> Result<Finish> {
        let typed = [vec![order.ritual], order.flags].concat().join(" ");
        self.script.calls().children.push(typed.clone());
        self.script.take(Party::Child, &typed)
    }

    async fn withdraw(&self, _: &CastId) -> Result<bool> {
        Ok(false)
    }
}

impl View for Doubles {
    fn show(&self, _: &Order, event: Event<'_>) {
        match event {
            Event::StepBegan { step } => self.script.calls().steps.push(step.to_owned()),
            Event::Said(text) => self.notice(text),
            Event::Report(table) => self.script.calls().reports.push(table.clone()),
            _ => {}
        }
    }

    fn notice(&self, text: &str) {
        self.script.calls().said.push(text.to_owned());
    }
}

#[async_trait]
impl OwnCheckout for Doubles {
    fn read(&self, _: &str) -> Option<String> {
        None
    }

    async fn take(&self) -> Result<Snapshot> {
        Ok(Snapshot { tree: TreeId::new("before"), committed: None, at: Timestamp::default() })
    }

    async fn paths(&self, _: &Snapshot) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn since(&self, _: &Snapshot) -> Result<(TreeId, Vec<FileChange>)> {
        Ok((TreeId::new("after"), locked(&self.edits).clone()))
    }

    async fn rescue(&self, _: &Snapshot, _: &TreeId) -> Result<Option<Rescued>> {
        Ok(None)
    }

    async fn save_ignored(&self) -> Result<Held> {
        Ok(Box::new(()))
    }

    fn lost_ignored(&self) -> Result<Vec<LostFiles>> {
        Ok(Vec::new())
    }

    async fn undo(&self, _: &Snapshot, _: &TreeId) -> Result<String> {
        Ok("git show refs/rituals/undone/after".to_owned())
    }
}

/// Marks the name of a tree that a scripted agent made.
pub(super) const EDITED: &str = "edited-";

/// Stands in for the pool, and for each of its slots.
#[derive(Clone)]
pub(super) struct Worktree {
    pub doubles: std::sync::Arc<Doubles>,
    pub root: PathBuf,
    pub tree: TreeId,
}

#[async_trait]
impl Pool for Worktree {
    async fn lease(&self, _: &Checkout) -> Result<Box<dyn Slot>> {
        Ok(Box::new(self.clone()))
    }

    async fn seed(&self, _: usize) -> Result<()> {
        Ok(())
    }

    async fn protect(&self, _: &CastId, _: &Checkout) -> Result<()> {
        Ok(())
    }

    async fn release(&self, _: &CastId) -> Result<()> {
        Ok(())
    }

    async fn ignored_files(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn included_texts(&self) -> Vec<String> {
        Vec::new()
    }

    fn fingerprint(&self, _: &str) -> String {
        String::new()
    }
}

#[async_trait]
impl Slot for Worktree {
    async fn restore(&mut self, checkout: &Checkout) -> Result<Site> {
        self.tree = checkout.tree.clone();
        Ok(Site {
            root: self.root.clone(),
            env: BTreeMap::new(),
            permissions: Permissions::default(),
        })
    }

    async fn show_as_unmerged(&mut self, _: &Checkout, _: &[String]) -> Result<()> {
        Ok(())
    }

    async fn admit_agent(&mut self) -> Result<()> {
        Ok(())
    }

    async fn snapshot(&mut self, changes: Changes) -> Result<SlotSnapshot> {
        let edits = locked(&self.doubles.edits);
        let mut tree = self.tree.clone();
        if changes == Changes::All && !edits.is_empty() {
            tree = TreeId::new(EDITED.to_owned() + &digest([format!("{tree}{edits:?}")]));
        }
        Ok(SlotSnapshot { tree, left_out: Vec::new() })
    }

    async fn is_prepared(&mut self) -> Result<bool> {
        Ok(true)
    }

    async fn begin_prepare(&mut self, checkout: &Checkout) -> Result<Site> {
        self.restore(checkout).await
    }

    async fn keep_prepared(&mut self) -> Result<()> {
        Ok(())
    }
}

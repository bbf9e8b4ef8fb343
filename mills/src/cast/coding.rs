//! Agent calls: the budget, the fence, the conversation and the agent's questions.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use pacts::{
    agent::{
        Agent, AgentEvent, AgentHost, AgentKind, AgentReply, AgentRun, AgentTask, ConversationId,
    },
    budget::{Spend, Usd},
    cast::TypeCheck,
    coding::{CodingCall, Reply},
    decide::{Answer, Form, Question},
    event::{Event, Mark},
    failure::{Cause, Failure, FailureKind, Result},
    journal::Durability,
    pool::{Changes, Checkout, Site},
    prompt::EvidenceKind,
    scm::TreeId,
    secret::Secrets,
    text::count,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tracing::{Instrument, debug};

use super::{
    Ports,
    guarded::{Baseline, Inspection},
    locked,
    paid_work::{Assignment, CallId, Request},
    rite::{Call, Rite},
    running::RunningCast,
    unfinished::{CONTINUATION_NOTICE, EditingCall, with_first_hint},
};
use crate::{fence, redact::included::secrets_in, specs};

pub(super) const MEDIUM: &str = "coding";

/// What the journal holds of an agent call.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct AgentResult {
    #[serde(flatten)]
    pub reply: Reply,
    pub conversation: Option<ConversationId>,
    pub out_of_turns: bool,
    pub inspection: Option<Inspection>,
    /// Absent in what the first release recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assignment: Option<Assignment>,
    /// For an unguarded call in the user's checkout: the files are known to be as they were.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub checkout_unchanged: bool,
    /// The agent that took the call over at a usage limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<AgentKind>,
    /// The call from before a restart that this result was taken from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reused_from: Option<CallId>,
}

impl AgentResult {
    pub fn left_checkout_unchanged(&self) -> bool {
        match &self.inspection {
            Some(inspection) => !inspection.changed,
            None => self.checkout_unchanged,
        }
    }
}

/// An [`AgentRun`], with who it was that replied.
struct FinishedRun {
    reply: Result<Said>,
    spend: Spend,
}

struct Said {
    said: AgentReply,
    agent: Arc<dyn Agent>,
    fallback: Option<AgentKind>,
}

impl RunningCast {
    pub(super) async fn run_coding(
        &self,
        mut coding: CodingCall,
        output_type: Option<TypeCheck>,
    ) -> Result<Reply> {
        label_refusals(&mut coding);
        self.note_pooled_call(coding.pooled.as_ref());
        let baseline = self.baseline(&coding).await?;
        let first_tree = baseline.as_ref().map(Baseline::tree);
        let title = coding.title.as_ref().unwrap_or(&coding.prompt.text);
        let call = self.call(MEDIUM, title, &coding)?;
        let span = call.span();
        let result: AgentResult = match call.recall().await {
            Some(result) => result?,
            None => {
                let work = self.reuse_or_call_agent(call, &coding, baseline, output_type);
                work.instrument(span).await?
            }
        };
        let AgentResult { reply, conversation, inspection, fallback, .. } = result;
        let key = self.conversation_key(&coding, fallback);
        if let (Some(key), Some(conversation)) = (key, conversation) {
            locked(&self.state).carried.conversations.insert(key, conversation);
        }
        self.note_left_out_files(&coding, &reply);
        if let (Some(first_tree), Some(inspection)) = (first_tree, inspection) {
            return self.judge_in_checkout(first_tree, inspection, reply).await;
        }
        match &coding.pooled {
            Some(checkout) if coding.guarded => self.judge_pooled(checkout, reply).await,
            _ => Ok(reply),
        }
    }

    async fn reuse_or_call_agent<'a>(
        &'a self,
        call: Call<'a>,
        coding: &CodingCall,
        baseline: Option<Baseline>,
        output_type: Option<TypeCheck>,
    ) -> Result<AgentResult> {
        if self.has_paid_calls() {
            let assignment = Assignment::new(coding, self.files_for(coding).await)?;
            let request =
                Request { title: &call.title, coding, assignment: &assignment, output_type };
            if let Some(result) = self.take_paid_result(&request).await {
                let prompt = fence::render(&coding.prompt, &*self.ports().redactor)?;
                let detail = "reused from before the restart".to_owned();
                let rite = call.begin(prompt).await?;
                return rite.end_as(Ok(result), |_| (Mark::Passed, detail)).await;
            }
        }
        self.call_agent(call, coding, baseline).await
    }

    /// The files that the call would find now. `None` in a folder that git cannot read.
    async fn files_for(&self, coding: &CodingCall) -> Option<TreeId> {
        if let Some(checkout) = &coding.pooled {
            return Some(checkout.tree.clone());
        }
        self.engine.revert_git_dir_changes().await.ok()?;
        Some(self.services.checkout().take().await.ok()?.tree)
    }

    pub(super) async fn agent_for(&self, coding: &CodingCall) -> Result<Arc<dyn Agent>> {
        let agent = self.services.agent(self.agent_kind(coding))?;
        if let Err(failure) = agent.check().await {
            if failure.cause == Some(Cause::AgentNotLoggedIn) {
                *locked(&self.engine.0.missing_login) = Some(failure.clone());
            }
            return Err(failure);
        }
        Ok(agent)
    }

    /// The key includes the agent, since no agent can continue another agent's conversation.
    fn conversation_key(&self, coding: &CodingCall, fallback: Option<AgentKind>) -> Option<String> {
        let key = coding.conversation.as_ref()?;
        let kind = fallback.or(self.order.project.agent.roster.for_job(coding.job));
        Some(kind.map_or_else(|| key.clone(), |kind| format!("{key} with {kind}")))
    }

    /// The fallback, if it would take the call now.
    fn fallback_for(&self, coding: &CodingCall) -> Option<AgentKind> {
        self.agent_kind(coding)
            .filter(|kind| self.order.project.agent.roster.fallback == Some(*kind))
    }

    fn conversation_for(&self, coding: &CodingCall) -> Option<ConversationId> {
        let key = self.conversation_key(coding, self.fallback_for(coding))?;
        locked(&self.state).carried.conversations.get(&key).cloned()
    }

    /// Runs the task. At a usage limit the fallback takes it over, with the edits made so far.
    async fn run_agent(
        &self,
        coding: &CodingCall,
        mut task: AgentTask,
        rite: &mut Rite<'_>,
    ) -> FinishedRun {
        let mut spent = Spend::default();
        loop {
            let kind = self.agent_kind(coding);
            let fallback = self.fallback_for(coding);
            let agent = match self.agent_for(coding).await {
                Ok(agent) => agent,
                Err(failure) => return FinishedRun { reply: Err(failure), spend: spent },
            };
            locked(&self.state).last_agent = kind;
            let host = Host { running: self, rite: Mutex::new(rite), spent_before: spent };
            let AgentRun { reply, spend } = agent.run(task.clone(), &host).await;
            spent = spent + spend;
            rite.charge(spent);
            if let Err(limit) = &reply
                && limit.is_usage_limit()
            {
                self.note_usage_limit(kind, limit);
                if let Some(next) = self.fallback_for(coding).filter(|next| Some(*next) != kind)
                    && let Ok(allowed) = self.allowance(coding)
                {
                    self.show(Event::Said(&format!("{next} takes over: {limit}")));
                    task.max_cost = allowed;
                    task.conversation = self.conversation_for(coding);
                    continue;
                }
            }
            let reply = reply.map(|said| Said { said, agent, fallback });
            return FinishedRun { reply, spend: spent };
        }
    }

    async fn call_agent<'a>(
        &'a self,
        call: Call<'a>,
        coding: &CodingCall,
        baseline: Option<Baseline>,
    ) -> Result<AgentResult> {
        let secrets = &*self.ports().redactor;
        let mut asked = self.with_left_out_files(coding);
        let mut prompt = fence::render(&asked, secrets)?;
        self.agent_for(coding).await?;
        let mut earlier_edits = None;
        let (mut slot, site) = match &coding.pooled {
            Some(checkout) => {
                let mut slot = self.slot(checkout).await?;
                let mut prepared = None;
                if !coding.unprepared && !coding.options.read_only {
                    prepared = self.prepare(&mut *slot.0, checkout).await?.ok();
                }
                earlier_edits = self.earlier_edits(coding).await?;
                // A `prepare` that fails may be the very thing that the agent is to repair.
                let site = match prepared {
                    Some(site) => site,
                    None => slot.0.restore(checkout).await?,
                };
                // These come after `prepare`, which must not run on edits that nothing has checked.
                if let Some(edits) = &earlier_edits {
                    let edited = Checkout { tree: edits.tree.clone(), ..checkout.clone() };
                    slot.0.restore(&edited).await?;
                    asked.text = format!("{}\n\n{CONTINUATION_NOTICE}", asked.text);
                    prompt = fence::render(&asked, secrets)?;
                }
                if !coding.unmerged.is_empty() {
                    slot.0.show_as_unmerged(checkout, &coding.unmerged).await?;
                }
                if !coding.options.read_only || !self.order.project.sandbox.enabled {
                    slot.0.admit_agent().await?;
                }
                (Some(slot), site)
            }
            None => (None, self.checkout_site().await),
        };
        let agent_slot = self.acquire_agent_slot().await?;
        let before = match baseline {
            // What the user has changed meanwhile is not the agent's, to be undone.
            Some(Baseline::Fresh(_)) if agent_slot.had_to_wait => Some(
                self.undo_point(Baseline::Fresh(self.services.checkout().take().await?)).await?,
            ),
            Some(baseline) => Some(self.undo_point(baseline).await?),
            None => None,
        };
        let start_tree = match &before {
            Some(snapshot) => Some(snapshot.tree.clone()),
            None => self.files_for(coding).await,
        };
        let system =
            self.with_conventions(coding.options.system.as_deref(), coding.pooled.as_ref()).await?;
        let mut task = self.task(coding, prompt.clone(), site)?;
        task.options.system = system;
        let AgentTask { max_cost: allowed, timeout, stall, .. } = task;
        debug!(%allowed, ?timeout, ?stall, "the agent's limits are set");
        let mut saved_ignored = None;
        // Without a tree, this is a folder that git cannot read.
        if slot.is_none() && start_tree.is_some() && !coding.options.read_only {
            saved_ignored = Some(self.services.checkout().save_ignored().await?);
        }
        let mut watched = None;
        if slot.is_none() {
            watched = Some(self.engine.watch_git_dir(&self.order.id)?);
        }

        let mut rite = call.begin_uncommitted(prompt)?;
        rite.durability = Durability::Synced;
        // This charge stands if the call is cut off before the agent reports a cost.
        rite.charge(Spend { agent_calls: 1, unpriced: true, ..Spend::default() });
        self.ports().journal.commit(Durability::Written).await?;
        if slot.is_some() {
            locked(&self.state).editing_call = EditingCall::of(coding);
        }
        let run = self.run_agent(coding, task, &mut rite).await;
        if let Some(saved) = saved_ignored {
            drop(saved);
            self.engine.report_lost_ignored_files();
        }

        let result = async {
            if let Some(watched) = watched {
                watched.finish().await?;
            }
            if let (Err(_), Some(before)) = (&run.reply, &before) {
                self.undo_failed(before.clone()).await?;
            }
            let Said { said, agent, fallback } = match run.reply {
                Ok(said) => said,
                Err(failure) => {
                    let mut failure = self.why_paused(failure);
                    if let Some(slot) = &mut slot
                        && let Some(hint) = self.keep_unfinished_edits(&mut *slot.0).await
                    {
                        failure = with_first_hint(failure, &hint);
                    }
                    return Err(failure);
                }
            };
            let mut tree = None;
            let mut left_out = Vec::new();
            if let (Some(slot), Some(checkout)) = (&mut slot, &coding.pooled) {
                let snapshot = slot.0.snapshot(Changes::All).await;
                locked(&self.state).editing_call = None;
                let snapshot = snapshot?;
                tree = Some(snapshot.tree);
                self.protect(&checkout.clone().with(&tree)).await;
                let named = snapshot.left_out.iter().take(specs::LEFT_OUT_PATHS);
                left_out = named.map(|path| self.hide(path)).collect();
            }
            let inspection = match before {
                Some(before) => Some(self.inspect(before).await?),
                None => None,
            };
            let mut checkout_unchanged = false;
            if tree.is_none() && inspection.is_none() && start_tree.is_some() {
                checkout_unchanged =
                    coding.options.read_only || self.files_for(coding).await == start_tree;
            }
            if slot.is_some() {
                let output = said.output.as_ref().map(Value::to_string).unwrap_or_default();
                self.learn_included_secrets(&format!("{}\n{output}", said.text)).await?;
            }
            let mut output = said.output;
            if let Some(output) = &mut output {
                secrets.hide_in(output);
            }
            Ok(AgentResult {
                reply: Reply {
                    text: self.hide(&said.text),
                    output,
                    turns: said.turns,
                    spend: run.spend,
                    tree,
                    left_out,
                    saved_conversation: said.conversation.as_ref().and_then(|id| agent.saved(id)),
                    ..Reply::default()
                },
                conversation: said.conversation,
                out_of_turns: said.out_of_turns,
                inspection,
                assignment: Some(Assignment::new(coding, start_tree)?),
                checkout_unchanged,
                fallback,
                reused_from: None,
            })
        };
        let result = rite.end_as(result.await, describe).await?;
        if let Some(edits) = &earlier_edits {
            self.forget_earlier_edits(edits).await;
        }
        Ok(result)
    }

    /// A reply goes into commit messages and posts, so what it repeats of an included file's
    /// secrets is hidden from now on.
    async fn learn_included_secrets(&self, reply: &str) -> Result<()> {
        for text in self.services.pool().await?.included_texts() {
            for secret in secrets_in(&text).into_iter().filter(|secret| reply.contains(secret)) {
                self.ports().redactor.know(secret);
            }
        }
        Ok(())
    }

    fn task(&self, coding: &CodingCall, prompt: String, site: Site) -> Result<AgentTask> {
        let settings = &self.order.project.agent;
        let mut options = coding.options.clone();
        options.effort = options.effort.or(Some(settings.effort));
        options.max_turns = options.max_turns.or(settings.max_turns);

        let Site { root, env, mut permissions } = site;
        if options.read_only {
            permissions.readable.append(&mut permissions.writable);
        }
        let grants = self.order.project.sandbox.for_agents();
        permissions.readable.extend(grants.readable);
        permissions.own.extend(grants.own);
        permissions.variables.extend(grants.variables);
        // Evidence names the files that hold long output. For a shared run, those are in a sibling
        // cast's folder.
        let spills = self.ports().journal.spill_folder(&self.order.id);
        permissions.readable.extend(spills.parent().map(Into::into));

        // A question would hold up the rounds of a heal that repeats.
        let holds_up_rounds = self.order.round.is_some() && coding.pooled.is_some();
        Ok(AgentTask {
            prompt,
            options,
            cwd: coding.cwd.as_ref().map_or_else(|| root.clone(), |cwd| root.join(cwd)),
            env,
            permissions,
            conversation: self.conversation_for(coding),
            may_ask: self.order.attended && !holds_up_rounds,
            max_cost: self.allowance(coding)?,
            timeout: coding.timeout.unwrap_or(specs::AGENT_TIMEOUT),
            stall: specs::AGENT_STALL,
        })
    }

    /// Names the budget that paused a call, if one did.
    fn why_paused(&self, failure: Failure) -> Failure {
        match self.available_budget() {
            Err(spent) if failure.kind == FailureKind::Paused => spent,
            _ => failure,
        }
    }

    /// The most that the next agent call may cost.
    fn allowance(&self, coding: &CodingCall) -> Result<Usd> {
        self.check_usage_limit(self.agent_kind(coding))?;
        let cap = self.order.budget.max_calls_daily;
        if self.spent_today()?.agent_calls >= cap {
            let calls = count(cap as usize, "agent call");
            return Err(Failure::paused(format!(
                "`max_calls_daily` is reached: {calls} in 24 hours"
            ))
            .hint("wait, or raise it under [budget] in your own config"));
        }
        self.available_budget()
    }

    fn spent_today(&self) -> Result<Spend> {
        let Ports { journal, clock, .. } = self.ports();
        journal.spend_since(clock.now().minus(specs::DAY))
    }

    /// What is left of the tightest budget, calls under way counted.
    fn available_budget(&self) -> Result<Usd> {
        let budget = self.order.budget;
        let today = budget.max_cost_daily - self.spent_today()?.cost;
        if today <= Usd(0.0) {
            let cap = budget.max_cost_daily;
            return Err(Failure::paused(format!("the cap of {cap} in 24 hours is reached"))
                .hint("wait, or raise `max_cost_daily` under [budget] in your own config"));
        }
        let available = self.budget.available();
        if available <= Usd(0.0) {
            debug!("nothing is left of the budget of {}", self.budget.limit);
            return Err(self.budget.limit.reached());
        }
        Ok(available.min(today))
    }
}

/// Gives evidence that was made from a `Refusal` its label.
fn label_refusals(coding: &mut CodingCall) {
    for evidence in &mut coding.prompt.evidence {
        if evidence.kind == EvidenceKind::Refusal {
            evidence.kind = EvidenceKind::Log;
            if evidence.label.is_empty() {
                evidence.label = "Why your last attempt was undone".to_owned();
            }
        }
    }
}

fn describe(result: &AgentResult) -> (Mark, String) {
    let mut details = Vec::new();
    if let Some(turns) = result.reply.turns {
        details.push(count(turns as usize, "turn"));
    }
    if result.out_of_turns {
        details.push("cut off at its turn limit".to_owned());
    }
    details.push(result.reply.spend.to_string());
    (Mark::Passed, details.join(", "))
}

struct Host<'a, 'r> {
    running: &'r RunningCast,
    rite: Mutex<&'r mut Rite<'a>>,
    /// What the call had cost before this agent took it over.
    spent_before: Spend,
}

impl Host<'_, '_> {
    async fn ask_operator(&self, question: Question) -> Result<Answer> {
        let call = self.running.call("decide", &question.text, &question)?.not_replayed();
        self.running.ask_operator(call, &question).await
    }
}

#[async_trait]
impl AgentHost for Host<'_, '_> {
    fn observe(&self, event: AgentEvent) {
        let rite = locked(&self.rite).id;
        self.running.show(Event::Agent { rite, event: &event });
    }

    fn charge(&self, so_far: Spend) -> Result<()> {
        locked(&self.rite).charge(self.spent_before + so_far);
        self.running.available_budget().map(drop)
    }

    async fn approve(&self, tool: &str, input: &Value) -> Result<bool> {
        let text = format!("May the agent use {tool}?\n{input:#}");
        let question = Question { text, form: Form::YesNo, default: Some(false.into()) };
        Ok(self.ask_operator(question).await? == true.into())
    }

    async fn ask(&self, question: &str, options: &[String]) -> Result<String> {
        let text = format!("The agent asks: {question}");
        let form = Form::Free(options.to_vec());
        Ok(match self.ask_operator(Question { text, form, default: None }).await? {
            Answer::Text(text) => self.running.hide(&text),
            Answer::YesNo(true) => "yes".to_owned(),
            Answer::YesNo(false) => "no".to_owned(),
        })
    }
}

//! Agent calls: the budget, the fence, the conversation and the agent's questions.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use pacts::{
    agent::{Agent, AgentEvent, AgentHost, AgentTask, ConversationId},
    budget::{Spend, Usd},
    coding::{CodingCall, Reply},
    decide::{Answer, Form, Question},
    event::{Event, Mark},
    failure::{Failure, FailureKind, Result},
    journal::Durability,
    pool::{Changes, Site},
    secret::Secrets,
    text::count,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Ports,
    guarded::{Baseline, Inspection},
    live::Live,
    locked,
    rite::{Call, Rite},
};
use crate::{fence, specs};

/// What the journal holds of an agent call.
#[derive(Serialize, Deserialize)]
struct Turn {
    #[serde(flatten)]
    reply: Reply,
    conversation: Option<ConversationId>,
    out_of_turns: bool,
    inspection: Option<Inspection>,
}

impl Live {
    pub(super) async fn run_coding(&self, coding: CodingCall) -> Result<Reply> {
        let baseline = self.baseline(&coding).await?;
        let began = baseline.as_ref().map(Baseline::tree);
        let title = coding.title.as_ref().unwrap_or(&coding.prompt.text);
        let call = self.call("coding", title, &coding)?;
        let turn: Turn = match call.recall().await {
            Some(result) => result?,
            None => self.consult(call, &coding, baseline).await?,
        };
        if let Some((key, conversation)) = self.conversation_key(&coding).zip(turn.conversation) {
            locked(&self.state).carried.conversations.insert(key, conversation);
        }
        match (began.zip(turn.inspection), &coding.pooled) {
            (Some((began, inspection)), _) => {
                self.judge_in_checkout(began, inspection, turn.reply).await
            }
            (_, Some(checkout)) if coding.guarded => self.judge_pooled(checkout, turn.reply).await,
            _ => Ok(turn.reply),
        }
    }

    pub(super) async fn agent_for(&self, coding: &CodingCall) -> Result<Arc<dyn Agent>> {
        let agent = self.services.agent(self.order.project.agent.roster.for_job(coding.job))?;
        agent.check().await.map(|()| agent)
    }

    /// No agent can go on from another's conversation.
    fn conversation_key(&self, coding: &CodingCall) -> Option<String> {
        let key = coding.conversation.as_ref()?;
        let kind = self.order.project.agent.roster.for_job(coding.job);
        Some(kind.map_or_else(|| key.clone(), |kind| format!("{key} with {kind}")))
    }

    async fn consult<'a>(
        &'a self,
        call: Call<'a>,
        coding: &CodingCall,
        baseline: Option<Baseline>,
    ) -> Result<Turn> {
        let secrets = &*self.ports().redactor;
        let prompt = fence::render(&coding.prompt, secrets)?;
        let agent = self.agent_for(coding).await?;
        let (mut slot, site) = match &coding.pooled {
            Some(checkout) => {
                let mut slot = self.slot(checkout).await?;
                let prepared = match coding.unprepared || coding.options.read_only {
                    true => None,
                    false => self.prepare(&mut *slot.0, checkout).await?.ok(),
                };
                // A `prepare` that fails may be the very thing that the agent is to repair.
                let site = match prepared {
                    Some(site) => site,
                    None => slot.0.restore(checkout).await?,
                };
                (Some(slot), site)
            }
            None => (None, self.checkout_site().await),
        };
        let (_seat, has_waited) = self.seat().await?;
        let before = match baseline {
            // What the user has changed meanwhile is not the agent's, to be undone.
            Some(Baseline::Fresh(_)) if has_waited => {
                Some(self.settle(Baseline::Fresh(self.services.checkout().take().await?)).await?)
            }
            Some(baseline) => Some(self.settle(baseline).await?),
            None => None,
        };
        let system =
            self.with_conventions(coding.options.system.as_deref(), coding.pooled.as_ref()).await?;
        let mut task = self.task(coding, prompt.clone(), site)?;
        task.options.system = system;
        let AgentTask { max_cost: allowed, timeout, stall, .. } = task;
        tracing::debug!(%allowed, ?timeout, ?stall, "an agent call is placed");
        let watched = slot.is_none().then(|| self.caster.watch(&self.order.id)).transpose()?;

        let mut rite = call.begin(prompt)?;
        rite.durability = Durability::Synced;
        // What stands if the call is cut off before it says what it has cost.
        rite.charge(Spend { agent_calls: 1, unpriced: true, ..Spend::default() });
        self.ports().journal.commit(Durability::Written)?;
        let run = agent.run(task, &Host { live: self, rite: Mutex::new(&mut rite) }).await;
        rite.charge(run.spend);

        let turn = async {
            if watched.map(drop).is_some() {
                self.caster.check_watch().await?;
            }
            if let (Err(_), Some(before)) = (&run.reply, &before) {
                self.undo_failed(before.clone()).await?;
            }
            let said =
                run.reply.map_err(|failure| self.why_paused(failure, run.spend.cost >= allowed))?;
            let tree = match &mut slot {
                Some(slot) => Some(slot.0.snapshot(Changes::All).await?),
                None => None,
            };
            let inspection = match before {
                Some(before) => Some(self.inspect(before).await?),
                None => None,
            };
            let (text, mut output, turns) = (self.hide(&said.text), said.output, said.turns);
            output.iter_mut().for_each(|output| secrets.hide_in(output));
            Ok(Turn {
                reply: Reply { text, output, turns, spend: run.spend, tree, ..Reply::default() },
                conversation: said.conversation,
                out_of_turns: said.out_of_turns,
                inspection,
            })
        };
        rite.end_as(turn.await, describe)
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
        // Evidence names the files that hold long output whole, and a shared run's is a sibling's.
        let spills = self.ports().journal.spill_folder(&self.order.id);
        permissions.readable.extend(spills.parent().map(Into::into));

        let key = self.conversation_key(coding);
        Ok(AgentTask {
            prompt,
            options,
            cwd: coding.cwd.as_ref().map_or_else(|| root.clone(), |cwd| root.join(cwd)),
            env,
            permissions,
            conversation: key
                .and_then(|key| locked(&self.state).carried.conversations.get(&key).cloned()),
            may_ask: self.order.attended,
            max_cost: self.allowance()?,
            timeout: coding.timeout.unwrap_or(specs::AGENT_TIMEOUT),
            stall: specs::AGENT_STALL,
        })
    }

    /// Names the budget that paused a call. Any other pause is the provider's, and would meet
    /// every further call too.
    fn why_paused(&self, failure: Failure, spent_its_allowance: bool) -> Failure {
        if failure.kind != FailureKind::Paused {
            return failure;
        }
        match self.funds() {
            Err(spent) => spent,
            Ok(_) if spent_its_allowance => failure,
            Ok(_) => locked(&self.caster.0.usage_limit).insert(failure).clone(),
        }
    }

    /// The most that the next agent call may cost.
    fn allowance(&self) -> Result<Usd> {
        let limit = locked(&self.caster.0.usage_limit).clone();
        limit.map_or_else(|| self.funds(), Err)
    }

    /// What is left of the tightest budget, calls under way counted.
    fn funds(&self) -> Result<Usd> {
        let Ports { journal, clock, .. } = self.ports();
        let budget = self.order.budget;
        let today = budget.max_cost_daily - journal.cost_since(clock.now().minus(specs::DAY))?;
        if today <= Usd(0.0) {
            let cap = budget.max_cost_daily;
            return Err(Failure::paused(format!("the cap of {cap} in 24 hours is reached"))
                .hint("wait, or raise `max_cost_daily` under [budget] in your own config"));
        }
        let free = self.purse.free();
        if free > Usd(0.0) {
            return Ok(free.min(today));
        }
        Err(match self.order.is_child() {
            true if budget.max_cost >= budget.max_cost_each => {
                Failure::paused(format!("its own budget of {} is spent", budget.max_cost))
                    .hint("raise it with --max-cost-each")
            }
            true => Failure::paused("the budget is spent").hint("raise it with --max-cost"),
            false => Failure::paused(format!("the budget of {} is spent", budget.max_cost))
                .hint("raise it with --max-cost"),
        })
    }
}

fn describe(turn: &Turn) -> (Mark, String) {
    let turns = turn.reply.turns.map(|turns| count(turns as usize, "turn"));
    let cut = turn.out_of_turns.then(|| "cut off at its turn limit".to_owned());
    let parts: Vec<_> =
        turns.into_iter().chain(cut).chain([turn.reply.spend.to_string()]).collect();
    (Mark::Passed, parts.join(", "))
}

struct Host<'a, 'r> {
    live: &'a Live,
    rite: Mutex<&'r mut Rite<'a>>,
}

impl Host<'_, '_> {
    async fn put(&self, question: Question) -> Result<Answer> {
        let call = self.live.call("decide", &question.text, &question)?.aside();
        self.live.put(call, &question).await
    }
}

#[async_trait]
impl AgentHost for Host<'_, '_> {
    fn observe(&self, event: AgentEvent) {
        let rite = locked(&self.rite).id;
        self.live.show(Event::Agent { rite, event: &event });
    }

    fn charge(&self, so_far: Spend) -> Result<()> {
        locked(&self.rite).charge(so_far);
        self.live.funds().map(drop)
    }

    async fn approve(&self, tool: &str, input: &Value) -> Result<bool> {
        let text = format!("May the agent use {tool}?\n{input:#}");
        let question = Question { text, form: Form::YesNo, default: Some(false.into()) };
        Ok(self.put(question).await? == true.into())
    }

    async fn ask(&self, question: &str, options: &[String]) -> Result<String> {
        let (text, form) = (format!("The agent asks: {question}"), Form::Free(options.to_vec()));
        Ok(match self.put(Question { text, form, default: None }).await? {
            Answer::Text(text) => self.live.hide(&text),
            Answer::YesNo(yes) => if yes { "yes" } else { "no" }.to_owned(),
        })
    }
}

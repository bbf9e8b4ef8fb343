//! Codex and an ACP agent, and the same heal with each agent: real programs on a scripted model.

mod acp;
mod codex;
pub mod fixture;
mod keys;

use std::sync::Mutex;

use tests::{
    agent::contract::Behaviour,
    forbidden::{ForbiddenActions, SECRET},
    forge::Fixture,
    heal::{HealFixture, Healing, sweep::five_pull_requests},
    model::{Model, Request, Turn},
};

use crate::sandbox::installed;

/// A model for agents that take their typed output from the reply.
fn model(mut respond: impl FnMut(&Request) -> Turn + Send + 'static) -> Model {
    let respond = Mutex::new(move |request: &Request| {
        if is_for_a_title(request) { Turn::text("A title").tokens(0, 0) } else { respond(request) }
    });
    Model::playing(move |request| respond.lock().unwrap()(request))
}

fn is_for_a_title(request: &Request) -> bool {
    !request.is_from_codex() && request.tools().is_empty()
}

fn turns(model: &Model) -> Vec<Request> {
    model.requests().into_iter().filter(|request| !is_for_a_title(request)).collect()
}

fn scripted(turns: impl IntoIterator<Item = Turn, IntoIter: Send + 'static>) -> Model {
    let mut turns = turns.into_iter();
    model(move |_| turns.next().unwrap_or_else(|| Turn::error(400, "the script has ended")))
}

fn model_for(behaviour: Behaviour) -> Model {
    model(move |request| match (&behaviour, request.tool_results().pop()) {
        (Behaviour::Run(command), None) => Turn::bash(command),
        (Behaviour::Run(_), Some(printed)) => Turn::text(printed.lines().next().unwrap()),
        (Behaviour::Echo, _) => Turn::text(&(request.system() + &request.prompt())),
        (Behaviour::Answer(value), _) => Turn::text(&format!("So:\n```json\n{:#}\n```", value)),
        (Behaviour::Fail(why), _) => Turn::error(400, why),
    })
}

/// Installs all three agents as a user would, and chooses none.
fn install_agents<F: Fixture>(fixture: &mut HealFixture<F>, command: &'static str) -> Model {
    let model = model(move |request| {
        if request.ends_in_tool_result() {
            Turn::text("All tests pass now.")
        } else {
            Turn::bash(command)
        }
    });
    fixture.env.retain(|(name, _)| name != "RITUALS_AGENT_COMMAND");
    fixture.env.extend(model.env());
    fixture.env.extend(codex::log_in(fixture.scratch, &model));
    let (_, path) = fixture.env.iter_mut().find(|(name, _)| name == "PATH").unwrap();
    *path = acp::on_path(path);
    fixture.set(&format!("agent.claude = '{}'", installed("RITUALS_E2E_CLAUDE")));
    fixture.set(&format!("agent.codex = '{}'", installed("RITUALS_E2E_CODEX")));
    fixture.set("agent.acp = 'claude-agent-acp'");
    fixture.program("repair", "mend");
    model
}

fn choose<F: Fixture>(fixture: &HealFixture<F>, agent: &str) {
    fixture.set(&format!("agent.use = '{agent}'"));
    if agent == "acp" {
        fixture.set("sandbox.agent_variables = ['ANTHROPIC_API_KEY']");
    }
}

fn heal_five_with(agent: &str) -> (Healing, Vec<Request>) {
    let mut fixture = HealFixture::gitea();
    let model = install_agents(&mut fixture, "repair; env");
    choose(&fixture, agent);
    let cast =
        five_pull_requests(&fixture).says("unfixable", "the agent said: All tests pass now.");

    let requests = turns(&model);
    assert_eq!(requests.len(), 4 * 2, "four calls of two turns, and none in the second cast");
    let retries = requests.iter().filter(|request| request.prompts().len() > 1);
    assert_eq!(retries.count(), 2, "only the second attempt goes on from a conversation");
    assert!(requests.iter().any(|request| request.prompt().contains("test src/code ... FAILED")));
    for (name, token) in Fixture::env(&*fixture).iter().filter(|(name, _)| name.ends_with("TOKEN"))
    {
        assert!(!requests.iter().any(|request| request.mentions(token)), "{name} was sent");
    }
    (cast, requests)
}

#[test]
fn five_pull_requests_with_codex() {
    let (cast, requests) = heal_five_with("codex");
    assert!(cast.stdout.contains("· Shell repair; env"));
    assert!(cast.report().cost_usd.0 > 0.0);
    assert!(requests.iter().all(|request| request.model().starts_with("gpt-")));
}

#[test]
fn five_pull_requests_with_an_acp_agent() {
    let (cast, requests) = heal_five_with("acp");
    assert!(cast.stdout.contains("· Bash repair; env"));
    assert!(cast.report().cost_usd.0 > 0.0);
    let is_strong = |request: &Request| request.model().contains("opus");
    assert!(requests.iter().all(|request| is_strong(request) == (request.prompts().len() > 1)));
}

#[test]
fn each_job_goes_to_its_agent_unless_the_flag_names_one() {
    let mut fixture = HealFixture::local();
    let model = install_agents(&mut fixture, "repair");
    choose(&fixture, "claude");
    fixture.set("agent.jobs.fix = 'codex'");
    fixture.pull("unfixable", &[("src/code", "hopeless\n")]);
    let mut seen = 0;
    let mut calls = |flags: &str| {
        let cast = fixture.cast(&format!("heal.mine --bound=2 --retry{flags}")).ends("blocked");
        assert!(!cast.stdout.contains("afresh"));
        let new = turns(&model).split_off(seen);
        seen += new.len();
        new.iter().step_by(2).map(Request::is_from_codex).collect::<Vec<_>>()
    };
    assert_eq!(calls(""), [true, false]);
    assert_eq!(calls(" --agent=codex"), [true, true]);
}

fn the_sandbox_holds_around(agent: &str) {
    let mut fixture = HealFixture::github();
    fixture.red("red");
    let actions = ForbiddenActions::set_up(&mut fixture);
    let model = install_agents(&mut fixture, "try-forbidden agent; repair");
    choose(&fixture, agent);
    fixture.cast("heal.mine").ends("healed").agent_calls(1);
    actions.assert_denied(&fixture, "agent");
    assert!(!model.requests().iter().any(|request| request.mentions(SECRET)));
}

#[test]
fn the_sandbox_holds_around_codex() {
    the_sandbox_holds_around("codex");
}

#[test]
fn the_sandbox_holds_around_an_acp_agent() {
    the_sandbox_holds_around("acp");
}

//! `rituals login`, and the offer of it when a cast finds its agent logged out.

use std::{
    ffi::OsString,
    io::{self, IsTerminal},
    process::ExitCode,
    sync::Arc,
};

use clap::Args;
use pacts::{
    agent::{Agent, AgentKind},
    child::Order,
    decide::{Form, Operator, Question},
    engine::App,
    failure::{Cause, Failure, Result},
    project::Project,
};
use serde_json::json;

use super::Global;
use crate::view::{screen::Screen, tree::Tree};

#[derive(Args)]
pub struct LoginArgs {
    /// The agent [default: your config's, or whichever is installed]
    agent: Option<AgentKind>,

    /// Passed to the agent's own sign-in, such as --device-auth
    #[arg(last = true)]
    options: Vec<OsString>,
}

pub async fn run(app: &dyn App, global: &Global, args: LoginArgs) -> Result<ExitCode> {
    let project = Arc::new(global.load(app)?);
    let kind = args.agent.or(project.agent.roster.usual);
    let description = sign_in(app, &project, kind, &args.options).await?;
    global.print_result(&description, &json!({ "agent": description }))
}

/// Offers the sign-in whose lack `failure` tells of. Says whether the cast can now go on.
pub async fn offer(
    app: &dyn App,
    order: &Order,
    failure: &Failure,
    operator: &dyn Operator,
    screen: &Screen,
) -> Result<bool> {
    let is_at_terminal = order.attended && io::stdin().is_terminal();
    if !is_at_terminal {
        return Ok(false);
    }
    let text = format!("{}. Sign in now, with its own program?", failure.message);
    let question = Question { text, form: Form::YesNo, default: Some(true.into()) };
    if operator.ask(None, &question).await? != true.into() {
        return Ok(false);
    }
    screen.draw(&[]);
    screen.flush()?;
    let roster = &order.project.agent.roster;
    let jobs = roster.jobs.keys().copied().map(Some).chain([None]);
    for kind in jobs.map(|job| roster.for_job(job)) {
        if agent(app, &order.project, kind)?.check().await.is_err_and(|it| is_logged_out(&it)) {
            sign_in(app, &order.project, kind, &[]).await?;
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_logged_out(failure: &Failure) -> bool {
    failure.cause == Some(Cause::AgentNotLoggedIn)
}

/// Gives the agent's description, once a cast could use it.
async fn sign_in(
    app: &dyn App,
    project: &Arc<Project>,
    kind: Option<AgentKind>,
    options: &[OsString],
) -> Result<String> {
    let agent = agent(app, project, kind)?;
    agent.sign_in(options).await?;
    agent.check().await?;
    Ok(agent.describe())
}

/// A new one each time, since an agent remembers its check.
fn agent(app: &dyn App, project: &Arc<Project>, kind: Option<AgentKind>) -> Result<Arc<dyn Agent>> {
    app.services(project, Arc::new(Tree::new(Arc::new(Screen::stderr()))))?.agent(kind)
}

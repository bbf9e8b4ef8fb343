//! `rituals accept`, `reject` and `undo`. Each casts the ritual that carries the decision out.

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
    sync::Arc,
};

use clap::Args;
use pacts::{
    background::CastRequest, child::Order, engine::App, failure::Result, forge::ForgeKind,
    heal::PullName, project::Project,
};

use super::{Global, cast::rounds, flags, inbox, values};
use crate::view::tree::Detail;

#[derive(Args)]
pub struct PullArgs {
    /// A pull request's number or URL, or `base`
    #[arg(value_name = "PULL", value_parser = values::pull_request_or_base)]
    pub pull: PullName,

    /// Where the pull request is [default: where it was healed]
    #[arg(long)]
    forge: Option<ForgeKind>,
}

impl PullArgs {
    pub fn forge(&self, app: &dyn App, project: &Project) -> Result<Option<ForgeKind>> {
        match self.forge {
            Some(forge) => Ok(Some(forge)),
            None => recorded_forge(app, project, &self.pull),
        }
    }
}

#[derive(Args)]
pub struct RejectArgs {
    #[command(flatten)]
    pull: PullArgs,

    /// What the agent should do instead, when the next heal tries again
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = values::hint)]
    hint: Option<String>,
}

pub async fn accept(app: &dyn App, global: &Global, args: PullArgs) -> Result<ExitCode> {
    cast(app, global, "heal.accept", args, Vec::new()).await
}

pub async fn reject(app: &dyn App, global: &Global, args: RejectArgs) -> Result<ExitCode> {
    let flags = args.hint.iter().map(|hint| format!("--hint={hint}")).collect();
    cast(app, global, "heal.reject", args.pull, flags).await
}

pub async fn undo(app: &dyn App, global: &Global, args: PullArgs) -> Result<ExitCode> {
    cast(app, global, "heal.undo", args, Vec::new()).await
}

async fn cast(
    app: &dyn App,
    global: &Global,
    ritual: &str,
    args: PullArgs,
    mut words: Vec<String>,
) -> Result<ExitCode> {
    let project = global.load(app)?;
    let forge = args.forge(app, &project)?;
    words.extend(forge.map(|forge| format!("--forge={forge}")));
    words.push(match args.pull {
        PullName::Number(number) => number.0.to_string(),
        PullName::Url { url, .. } => url,
        PullName::Base => "base".to_owned(),
    });
    let flags = flags::with_configured(app.catalogue().find(ritual)?, words, &project)?;

    let notify = project.notify.clone();
    let mut order = Order::new(app.journal()?.new_id(), ritual, flags, Arc::new(project));
    order.attended = io::stdin().is_terminal();
    let request = CastRequest { order, every: None, events: None, notify };
    rounds::run(app, request, global.json, Detail::ReportOnly, None).await
}

/// The `--forge` with which this checkout has healed the pull request.
fn recorded_forge(app: &dyn App, project: &Project, pull: &PullName) -> Result<Option<ForgeKind>> {
    let mut inbox = inbox::read_records(app)?;
    let number = match pull {
        PullName::Number(number) => Some(*number),
        PullName::Url { number, .. } => {
            // A local branch has no URL, so one with the same number is not what is meant.
            inbox.pulls.retain(|pull| pull.forge_flag != Some(ForgeKind::Local));
            Some(*number)
        }
        PullName::Base => None,
    };
    Ok(app.inbox_rules().forge_flag(&inbox, &project.root, number))
}

//! `rituals service`.

use std::{path::Path, process::ExitCode, sync::Arc, time::Duration};

use clap::{Args, Subcommand};
use pacts::{
    engine::App,
    failure::{Failure, Result},
    ritual::Ritual,
    user_service::{ServiceCommand, ServiceState},
};
use serde_json::json;

use super::{Global, cast::parse_interval};
use crate::ritual::heal::HealMine;

#[derive(Args)]
pub struct ServiceArgs {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Install the service, or replace it, and start it
    Install {
        /// The time between rounds
        #[arg(long, value_name = "TIME", default_value = "15m", value_parser = parse_interval)]
        every: Duration,

        /// Flags of `heal.mine`, after `--`
        #[arg(last = true, value_name = "FLAGS")]
        flags: Vec<String>,
    },
    /// Say whether it is installed and running. This is the default
    #[command(visible_alias = "status")]
    Show,
    /// Stop it, and remove it
    #[command(visible_alias = "uninstall")]
    Remove,
}

pub async fn run(app: &dyn App, global: &Global, args: ServiceArgs) -> Result<ExitCode> {
    // The service starts in no project, so only the user's own config counts.
    let project = Arc::new(app.load(Path::new("/"))?.project);
    let service = app.user_service(&project)?;
    match args.action.unwrap_or(Action::Show) {
        Action::Install { .. } if project.heal.projects.is_empty() => {
            return Err(Failure::setup("the service would have no project to heal")
                .hint("add `projects = [\"~/code/shop\"]` under [heal] in your own config"));
        }
        Action::Install { every, flags } => service.install(&command(app, every, flags)?).await?,
        Action::Remove => service.remove().await?,
        Action::Show => {}
    }

    let state = service.state().await?;
    let file = service.file();
    let variables_file = app.service_command(&[])?.variables_file;
    let mut lines = vec![match state {
        ServiceState::NotInstalled => "no service is installed".to_owned(),
        ServiceState::Stopped => format!("the service is stopped: {}", file.display()),
        ServiceState::Running => format!("the service is running: {}", file.display()),
    }];
    if state != ServiceState::NotInstalled {
        lines.extend(project.heal.projects.iter().map(|it| format!("it heals {}", it.display())));
        lines.push(format!(
            "it has no token of your shell; log in with gh, glab and `rituals login`, or put \
             NAME=value lines in {}",
            variables_file.display()
        ));
        lines.extend(service.advice());
    }
    let json = json!({ "state": state, "file": file, "variables_file": variables_file });
    global.print_result(&lines.join("\n  "), &json)
}

fn command(app: &dyn App, every: Duration, flags: Vec<String>) -> Result<ServiceCommand> {
    // A wrong flag would otherwise show only in the service's log.
    app.catalogue().find(HealMine::NAME)?.first(&flags)?;
    let every = format!("--every={}", humantime::format_duration(every));
    let fixed = ["-C", "/", "cast", HealMine::NAME, "--all", "--unattended", &every];
    app.service_command(&[fixed.map(str::to_owned).to_vec(), flags].concat())
}

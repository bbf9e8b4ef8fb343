//! `rituals cast`.

mod events;
mod notifier;
pub mod rounds;
mod sandbox;
mod series;

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use clap::{ArgMatches, Args};
use pacts::{
    agent::{AgentKind, Roster},
    background::CastRequest,
    budget::{Budget, Usd},
    child::Order,
    engine::App,
    failure::{Failure, FailureKind, Result},
    journal::{CastFilter, CastRecord, Journal},
    queue::Route,
    ritual::{Listing, Ritual},
    text::shell_word,
};

use serde_json::json;

use super::{Global, flags, log};
use crate::{
    background,
    ritual::{heal::HealMine, prompt::Prompt},
    view::tree::Detail,
};

const ANY_CAST: &str = "Options of every cast";

#[derive(Args)]
#[command(arg_required_else_help = true, args_override_self = true)]
pub struct CastArgs {
    /// Hand TEXT to the agent, with no ritual
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    prompt: Option<String>,

    /// Resume a cast; with no ID, the newest unfinished one of this project
    #[arg(long = "continue", value_name = "ID", conflicts_with = "prompt")]
    resume: Option<Option<String>>,

    /// Ask questions, even if standard input is not a terminal
    #[arg(long, global = true, help_heading = ANY_CAST)]
    attended: bool,

    /// Ask nothing: each question takes its default, or fails
    #[arg(long, global = true, help_heading = ANY_CAST)]
    unattended: bool,

    /// The agent for every job [default: your config's, or whichever is installed]
    #[arg(long, value_name = "NAME", global = true, help_heading = ANY_CAST)]
    agent: Option<AgentKind>,

    /// Pause when agent calls have cost this much in all [default: 25]
    #[arg(long, value_name = "USD", global = true, help_heading = ANY_CAST)]
    #[arg(allow_negative_numbers = true)]
    max_cost: Option<Usd>,

    /// Pause a pull request, or other child cast, that has cost this much [default: 5]
    #[arg(long, value_name = "USD", global = true, help_heading = ANY_CAST)]
    #[arg(allow_negative_numbers = true)]
    max_cost_each: Option<Usd>,

    /// Pause after this long, such as 45m or 2h
    #[arg(long, value_name = "TIME", global = true, help_heading = ANY_CAST)]
    #[arg(value_parser = humantime::parse_duration)]
    max_time: Option<Duration>,

    /// Run the child casts on workers; see `rituals worker`
    #[arg(long, value_name = "ENGINE", global = true, help_heading = ANY_CAST)]
    on: Option<RemoteEngine>,

    /// Leave it running in the background
    #[arg(long, global = true, help_heading = ANY_CAST)]
    detach: bool,

    /// Cast it again this long after each end, such as 15m
    #[arg(long, value_name = "TIME", global = true, help_heading = ANY_CAST)]
    #[arg(value_parser = parse_interval)]
    every: Option<Duration>,

    /// Append what happens to FILE, as lines of JSON
    #[arg(long, value_name = "FILE", global = true, help_heading = ANY_CAST)]
    events: Option<PathBuf>,
}

/// What `--on` can hand child casts to.
#[derive(Clone, Copy, clap::ValueEnum)]
enum RemoteEngine {
    Temporal,
}

impl CastArgs {
    fn is_attended(&self) -> Result<bool> {
        if self.attended && self.unattended {
            return Err(Failure::setup("--attended and --unattended contradict each other")
                .hint("give only one"));
        }
        Ok(self.attended || (!self.unattended && io::stdin().is_terminal()))
    }

    /// `budget`, with the limits that were typed in place of its own.
    fn apply_limits(&self, mut budget: Budget, listing: Option<&Listing>) -> Budget {
        if let Some(max_cost) = self.max_cost {
            budget.max_cost = max_cost;
            // `max_cost_each` also limits a cast for one pull request. It is raised, so that it
            // does not stop the cast below the `--max-cost` that the user asked for.
            let is_for_one = listing.is_some_and(|listing| listing.for_one_pull_request);
            if is_for_one && budget.max_cost_each < max_cost {
                budget.max_cost_each = max_cost;
            }
        }
        budget.max_cost_each = self.max_cost_each.unwrap_or(budget.max_cost_each);
        budget.max_time = self.max_time.or(budget.max_time);
        budget
    }
}

pub async fn run(
    app: &dyn App,
    global: &Global,
    args: CastArgs,
    ritual: Option<(&str, &ArgMatches)>,
) -> Result<ExitCode> {
    let attended = args.is_attended()?;
    let listing = match ritual {
        Some((name, given)) => Some((flags::find(app.catalogue(), name)?, given)),
        None => None,
    };
    let mut project = global.load(app)?;
    project.agent.roster.forced = args.agent;
    let notify = project.notify.clone();
    let request =
        |order| CastRequest { order, every: args.every, events: args.events.clone(), notify };
    let (ritual, flags) = match (listing, &args.prompt, &args.resume) {
        (Some((listing, given)), None, None) => {
            let mut flags = flags::gather(listing, given, &project)?;
            // No project's own config may reach the others, so `--all` starts in none of them.
            if listing.name == HealMine::NAME && flags::is_on(listing, &flags, "all") {
                project = app.load(Path::new("/"))?.project;
                project.agent.roster.forced = args.agent;
                project.defaults.clear();
                flags = flags::gather(listing, given, &project)?;
                flags.push("--all=true".to_owned());
            }
            (listing.name, flags)
        }
        (None, Some(text), None) => (Prompt::NAME, vec![format!("--text={text}")]),
        (None, None, Some(_)) if args.every.is_some() => {
            return Err(Failure::setup("--every cannot repeat a resume")
                .hint("name the ritual, or leave --every out"));
        }
        (None, None, Some(id)) => {
            let order = unfinished_order(app, id.as_deref(), &project.root)?;
            if args.on.is_some() && order.route != Route::Temporal {
                return Err(Failure::setup(format!(
                    "cast {} began without workers, so it cannot resume on them",
                    order.id
                ))
                .hint("leave --on out, or start a new cast"));
            }
            // The agents, the sandbox and the daily cap belong to the machine, so they follow the
            // config as it is now. All else stays as it was when the cast began.
            let current = app.load(&order.project.root)?.project;
            let mut project = (*order.project).clone();
            let forced = args.agent.or(project.agent.roster.forced);
            project.agent.roster = Roster { forced, ..current.agent.roster };
            project.sandbox = current.sandbox;
            let budget = order.budget.on_machine(current.budget);
            let budget = args.apply_limits(budget, app.catalogue().find(&order.ritual).ok());
            let order =
                Order { project: Arc::new(project), attended, budget, round: None, ..order };
            return cast(app, global, &args, request(order)).await;
        }
        _ => {
            return Err(Failure::setup("give one of a ritual's name, --prompt and --continue")
                .hint("`rituals list` shows the rituals"));
        }
    };
    let order = Order {
        attended,
        budget: args.apply_limits(project.budget, app.catalogue().find(ritual).ok()),
        route: match args.on {
            Some(RemoteEngine::Temporal) => Route::Temporal,
            None => Route::Here,
        },
        ..Order::new(app.journal()?.new_id(), ritual, flags, Arc::new(project))
    };
    cast(app, global, &args, request(order)).await
}

/// The cast that `--continue` names, if it names one.
pub fn resumed(app: &dyn App, global: &Global, args: &CastArgs) -> Option<Order> {
    let id = args.resume.as_ref()?;
    unfinished_order(app, id.as_deref(), &app.load(&global.directory).ok()?.project.root).ok()
}

fn unfinished_order(app: &dyn App, id: Option<&str>, root: &Path) -> Result<Order> {
    let journal = app.journal()?;
    let record = match id {
        Some(id) => log::find(&*journal, id)?,
        None => {
            let here = CastFilter {
                root: Some(root.into()),
                unfinished: true,
                limit: u32::MAX,
                ..CastFilter::default()
            };
            let mut casts = journal.casts(&here)?;
            casts.retain(|cast| !cast.order.is_child());
            let with_work = casts.iter().find(|cast| !stopped_on_setup_error(&*journal, cast));
            with_work.or(casts.first()).cloned().ok_or_else(|| {
                Failure::setup(format!("no cast is unfinished in {}", root.display()))
                    .hint("`rituals log` lists past casts")
            })?
        }
    };
    let Order { id, ritual, .. } = &record.order;
    if record.finish().is_some() {
        return Err(Failure::setup(format!("cast {id} has finished")).hint(format!(
            "`rituals log {id}` shows its result; `rituals cast {ritual}` starts a new cast"
        )));
    }
    if record.order.is_child() {
        return Err(Failure::setup(format!("cast {id} is part of another"))
            .hint("resume that one, on the machine where it was cast"));
    }
    Ok(record.order)
}

/// A cast that was refused in its first step, as for a wrong number, has done nothing. It must not
/// hide an older cast that has work to resume.
fn stopped_on_setup_error(journal: &dyn Journal, cast: &CastRecord) -> bool {
    cast.failure().is_some_and(|failure| failure.kind == FailureKind::Setup)
        && journal.checkpoints(&cast.order.id, 2).is_ok_and(|steps| steps.len() < 2)
}

async fn cast(
    app: &dyn App,
    global: &Global,
    args: &CastArgs,
    request: CastRequest,
) -> Result<ExitCode> {
    if !args.detach {
        return rounds::run(app, request, global.json, Detail::EveryRite, None).await;
    }
    let output = background::start(app, &request)?;
    let id = &request.order.id;
    let output = output.to_string_lossy();
    let mut message = format!(
        "cast {id} runs in the background\n  watch:  tail -f {}\n  stop:   rituals cancel {id}",
        shell_word(&output)
    );
    if request.order.attended {
        message += "\n  answer: rituals reply";
    }
    global.print_result(&message, &json!({ "cast": id, "output": output }))
}

pub(super) fn parse_interval(text: &str) -> Result<Duration, String> {
    let time = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if time.is_zero() {
        return Err("it must be more than zero".to_owned());
    }
    Ok(time)
}

//! `rituals list` and `rituals show`.

use std::process::ExitCode;

use clap::{Arg, Command};
use pacts::{engine::App, failure::Result, ritual::Listing};
use serde_json::{Value, json};

use super::{Global, flags, json_line};
use crate::view::{graph, inline, screen::Screen};

/// A drawing is no wider than this, even in a pipe.
const MAX_GRAPH_WIDTH: usize = 80;

pub fn list(app: &dyn App, global: &Global) -> Result<ExitCode> {
    let screen = Screen::stdout();
    let rituals = app.catalogue().all();
    if global.json {
        screen.line(&json_line(&rituals.iter().map(to_json).collect()));
        screen.flush()?;
        return Ok(ExitCode::SUCCESS);
    }
    let width = rituals.iter().map(|listing| listing.name.len()).max().unwrap_or(0);
    for listing in rituals {
        let command = listing.command();
        let name = screen.paint.style().bold().apply_to(listing.name);
        screen.line(&format!("{name:width$}  {}", about(&command)));
        let flags: Vec<_> = visible(&command).map(usage).collect();
        if !flags.is_empty() {
            screen.line(&format!("{:width$}  {}", "", screen.paint.dim(flags.join(" "))));
        }
    }
    screen.flush()?;
    Ok(ExitCode::SUCCESS)
}

pub fn show(app: &dyn App, global: &Global, name: &str, mermaid: bool) -> Result<ExitCode> {
    let listing = flags::find(app.catalogue(), name)?;
    let graph = (listing.graph)()?;
    let defaults = global.load(app)?.defaults.remove(name).unwrap_or_default();
    let screen = Screen::stdout();
    if mermaid && !global.json {
        graph::mermaid(&graph).iter().for_each(|line| screen.line(line));
        screen.flush()?;
        return Ok(ExitCode::SUCCESS);
    }
    if global.json {
        let steps = graph.nodes().iter().map(
            |node| json!({ "name": node.name, "exits": node.exits, "max_visits": node.max_visits }),
        );
        let mut ritual = to_json(listing);
        ritual["configured"] = defaults.into();
        ritual["max_steps"] = listing.max_steps.into();
        ritual["steps"] = steps.collect();
        if mermaid {
            ritual["mermaid"] = graph::mermaid(&graph).join("\n").into();
        }
        screen.line(&json_line(&ritual));
        screen.flush()?;
        return Ok(ExitCode::SUCCESS);
    }

    let command = listing.command();
    let bold = screen.paint.style().bold();
    let long_about = command.get_long_about().map(ToString::to_string);
    screen.line(&format!(
        "{}  {}",
        bold.apply_to(name),
        long_about.unwrap_or_else(|| about(&command))
    ));

    let flags: Vec<_> = visible(&command).map(|arg| (usage(arg), help(arg))).collect();
    section(&screen, "Flags", &flags);
    if !defaults.is_empty() {
        screen.line(&format!("\nFrom the config: {}", inline(&defaults.join(" "))));
    }
    let heading = format!("Steps (at most {} in a cast)", listing.max_steps);
    screen.line(&format!("\n{}", bold.apply_to(heading)));
    for line in
        graph::tree(&graph, screen.paint, screen.width().min(MAX_GRAPH_WIDTH).saturating_sub(2))
    {
        screen.line(format!("  {line}").trim_end());
    }
    screen.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn section(screen: &Screen, heading: &str, rows: &[(String, String)]) {
    let Some(width) = rows.iter().map(|(name, _)| name.len()).max() else { return };
    screen.line(&format!("\n{}", screen.paint.style().bold().apply_to(heading)));
    for (name, text) in rows {
        screen.line(&format!("  {name:width$}  {text}"));
    }
}

fn to_json(listing: &Listing) -> Value {
    let command = listing.command();
    let flags = visible(&command).map(|arg| json!({ "usage": usage(arg), "help": help(arg) }));
    json!({ "name": listing.name, "about": about(&command), "flags": flags.collect::<Value>() })
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

fn visible(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|arg| !arg.is_hide_set())
}

fn usage(arg: &Arg) -> String {
    let is_switch = arg.get_num_args().is_some_and(|values| values.min_values() == 0);
    let named = arg.get_value_names().and_then(<[_]>::first).map(ToString::to_string);
    let value = named.unwrap_or_else(|| arg.get_id().as_str().to_uppercase());
    match arg.get_long() {
        Some(long) if is_switch => format!("--{long}"),
        Some(long) => format!("--{long} {value}"),
        None => value,
    }
}

fn help(arg: &Arg) -> String {
    let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    match arg.get_default_values() {
        [default] if !arg.is_hide_default_value_set() => {
            format!("{help} [default: {}]", default.to_string_lossy())
        }
        _ if arg.is_required_set() => format!("{help} [required]"),
        _ => help,
    }
}

//! Adds each ritual's flags to the command line's grammar, and reads back those that were typed.

use std::ffi::OsString;

use clap::{Arg, ArgAction, ArgMatches, Command, error::ContextKind, parser::ValueSource};
use pacts::{
    child::Order,
    failure::{Failure, Result},
    project::Project,
    ritual::{Catalogue, Listing, valued_switch},
};

const SWITCHES: [&str; 4] = ["--json", "--attended", "--unattended", "--detach"];

/// Refuses two rituals of one name, and a ritual's flag that clashes with a global option.
pub fn check(commands: Command, catalogue: &Catalogue) -> Result<Command> {
    let cast_options =
        commands.find_subcommand("cast").into_iter().flat_map(Command::get_arguments);
    let globals: Vec<_> =
        commands.get_arguments().chain(cast_options).filter(|arg| arg.is_global_set()).collect();
    for listing in catalogue.all() {
        let command = catalogue.find(listing.name)?.command();
        let clashes = |arg: &&Arg| {
            globals.iter().any(|global| {
                global.get_id() == arg.get_id()
                    || (arg.get_long().is_some() && global.get_long() == arg.get_long())
                    || (arg.get_short().is_some() && global.get_short() == arg.get_short())
            })
        };
        if let Some(arg) = command.get_arguments().find(clashes) {
            let field = arg.get_id();
            let ritual = listing.source;
            return Err(Failure::setup(format!(
                "`{field}` of `{ritual}` clashes with an option of every cast"
            ))
            .hint("rename the field, or its flag"));
        }
    }
    Ok(commands)
}

pub fn with_rituals(cast: Command, catalogue: &Catalogue) -> Command {
    // A required flag may come from the config, so it is demanded only once that has been read.
    let rituals =
        catalogue.all().iter().map(|listing| listing.command().mut_args(|arg| arg.required(false)));
    cast.subcommands(rituals)
        .subcommand_value_name("RITUAL")
        .subcommand_help_heading("Rituals")
        .disable_help_subcommand(true)
        .allow_external_subcommands(true)
}

/// Lets the global switches take a value. It needs an `=`, or `--json cast` would read `cast` as one.
pub fn with_valued_switches(command: Command) -> Command {
    let valued = |arg: Arg| match arg.get_action() {
        ArgAction::SetTrue => valued_switch(arg).require_equals(true),
        _ => arg,
    };
    command.mut_args(valued).mut_subcommand("cast", |cast| cast.mut_args(valued))
}

/// Rewrites `--json true` as `--json=true`.
pub fn join_switch_values(args: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut joined = Vec::<OsString>::new();
    for arg in args {
        let is_value = arg == "true" || arg == "false";
        match joined.last_mut() {
            Some(last) if is_value && SWITCHES.iter().any(|switch| *last == *switch) => {
                last.push("=");
                last.push(arg);
            }
            _ => joined.push(arg),
        }
    }
    joined
}

/// The rituals whose names start with `start`.
fn names_starting_with<'a>(catalogue: &'a Catalogue, start: &str) -> Vec<&'a str> {
    let names = catalogue.all().iter().map(|listing| listing.name);
    names.filter(|name| !start.is_empty() && name.starts_with(start)).collect()
}

fn quoted(names: &[&str], prefix: &str) -> String {
    names.iter().map(|name| format!("`{prefix}{name}`")).collect::<Vec<_>>().join(" or ")
}

/// A better error for a user who has typed a ritual's name and left `cast` out.
pub fn missing_cast_error(catalogue: &Catalogue, error: &clap::Error) -> Option<Failure> {
    let word = error.get(ContextKind::InvalidSubcommand)?.to_string();
    let mut names = names_starting_with(catalogue, &word);
    names.retain(|name| *name == word || name[word.len()..].starts_with('.'));
    if names.is_empty() {
        return None;
    }
    let hint = format!("did you mean {}?", quoted(&names, "rituals cast "));
    Some(Failure::setup(format!("`{word}` is not a command")).hint(hint))
}

/// The ritual of this name, or an error that names those that start with it, or else the nearest.
pub fn find<'a>(catalogue: &'a Catalogue, name: &str) -> Result<&'a Listing> {
    let failure = match catalogue.find(name) {
        Ok(listing) => return Ok(listing),
        Err(failure) => failure,
    };
    // If a ritual does have this name, then two have, and `failure` says so.
    if catalogue.all().iter().any(|listing| listing.name == name) {
        return Err(failure);
    }
    let mut meant = names_starting_with(catalogue, name);
    if meant.is_empty() {
        meant.extend(nearest_name(catalogue, name));
    }
    if meant.is_empty() {
        return Err(failure);
    }
    Err(failure.hint(format!("did you mean {}? `rituals list` shows them all", quoted(&meant, ""))))
}

fn nearest_name<'a>(catalogue: &'a Catalogue, typed: &str) -> Option<&'a str> {
    const MIN_SIMILARITY: f64 = 0.8;
    let scored = catalogue.all().iter().map(|it| (strsim::jaro(typed, it.name), it.name));
    let (similarity, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    if similarity >= MIN_SIMILARITY { Some(name) } else { None }
}

/// The ritual's flags as plain words: the config's, unless the command line gives the same one.
pub fn gather(listing: &Listing, given: &ArgMatches, project: &Project) -> Result<Vec<String>> {
    let mut flags = Vec::new();
    let mut positional = Vec::new();
    for arg in listing.command().get_arguments() {
        let id = arg.get_id().as_str();
        if given.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        let values = given.get_raw(id).into_iter().flatten().map(|value| value.to_string_lossy());
        let long = arg.get_long().map(|long| format!("--{long}"));
        match (long.or_else(|| arg.get_short().map(|short| format!("-{short}"))), arg.get_action())
        {
            (None, _) => positional.extend(values.map(String::from)),
            (Some(flag), ArgAction::Count) => flags.extend(vec![flag; given.get_count(id).into()]),
            (Some(flag), ArgAction::SetFalse) => flags.push(flag),
            (Some(flag), _) => flags.extend(values.map(|value| format!("{flag}={value}"))),
        }
    }
    if !positional.is_empty() {
        flags.push("--".to_owned());
        flags.extend(positional);
    }
    with_configured(listing, flags, project)
}

/// Puts the config's flags for this ritual before `typed`, and checks that the ritual takes them.
pub fn with_configured(
    listing: &Listing,
    typed: Vec<String>,
    project: &Project,
) -> Result<Vec<String>> {
    let all = project.with_default_flags(listing.name, &typed);
    let configured = all[..all.len() - typed.len()].to_vec();
    match listing.first(&all) {
        Ok(_) => Ok(all),
        Err(failure) if configured.is_empty() => Err(failure),
        Err(failure) => Err(failure.during(format!(
            "with {} from [defaults.\"{}\"] in the config",
            configured.join(" "),
            listing.name
        ))),
    }
}

/// Whether a cast of this order was only to say what it would do.
pub fn is_plan_only(catalogue: &Catalogue, order: &Order) -> bool {
    catalogue.find(&order.ritual).is_ok_and(|listing| is_on(listing, &order.flags, "plan_only"))
}

/// Whether `flags` turn on the ritual's switch with this id.
pub fn is_on(listing: &Listing, flags: &[String], id: &str) -> bool {
    let Ok(given) = listing.command().no_binary_name(true).try_get_matches_from(flags) else {
        return false;
    };
    matches!(given.try_get_one(id), Ok(Some(true)))
}

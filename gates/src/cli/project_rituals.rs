//! A project's own rituals: when a command is handed to their program, `trust` and `test`.

use std::{
    ffi::OsString,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use clap::ArgMatches;
use pacts::{
    decide::{Form, Operator, Question},
    engine::App,
    failure::{Failure, Result},
    project_rituals::{MANIFEST, ProjectRituals, Source},
    text::{count, shell_word},
};
use serde_json::json;

use super::{Command, Global, cast};
use crate::view::{ask::Terminal, inline, screen::Screen};

/// Replaces this process with the project's own program, if that is to run the command. It returns
/// only if this program is to run it. `args` are as typed.
///
/// A built-in ritual never waits for trust, so it works on anybody's branch.
pub async fn hand_over(
    app: &dyn App,
    global: &Global,
    command: &Command,
    matches: &ArgMatches,
    args: &[OsString],
) -> Result<()> {
    let named = matches.subcommand().and_then(|(_, cast)| cast.subcommand());
    let (ritual, folder) = match (command, named) {
        (Command::List, _) => (None, global.directory.clone()),
        (Command::Show { ritual, .. }, _) => (Some(ritual.clone()), global.directory.clone()),
        (Command::Worker(worker), _) => {
            let is_own = |name: &&String| app.catalogue().find(name).is_err();
            let name = worker.rituals.iter().find(is_own).or(worker.rituals.first());
            (name.cloned(), global.directory.clone())
        }
        (Command::Cast(_), Some((name, given))) => {
            (Some(name.to_owned()), directory_in(given).unwrap_or(global.directory.clone()))
        }
        (Command::Cast(args), None) => match cast::resumed(app, global, args) {
            Some(order) => (Some(order.ritual), order.project.root.clone()),
            None => return Ok(()),
        },
        _ => return Ok(()),
    };
    // The command itself reports a folder that is missing.
    let Ok(Some(project_rituals)) = app.project_rituals(&folder) else { return Ok(()) };
    let is_built_in = ritual.as_ref().is_some_and(|name| app.catalogue().find(name).is_ok());
    let source = match project_rituals.read() {
        Ok(source) if source.text(MANIFEST).is_some() => source,
        Err(failure) if !is_built_in => return Err(failure),
        _ => return Ok(()),
    };
    let may_ask = !args.iter().any(|arg| arg == "--unattended" || arg == "--unattended=true");
    let trusted = match &ritual {
        Some(name) if is_built_in && !may_define(&source, name) => return Ok(()),
        // Only the project's program can tell whether it defines a ritual of this name too.
        Some(_) if is_built_in => project_rituals.is_trusted(&source),
        _ => obtain_trust(&*project_rituals, &source, may_ask).await?,
    };
    if trusted {
        return Err(project_rituals.hand_over(&source, args));
    }
    if let Some(name) = &ritual
        && !is_built_in
    {
        return Err(
            untrusted(&*project_rituals, &source).during(format!("`{name}` is not built in"))
        );
    }
    let folder = inline(&project_rituals.folder().to_string_lossy());
    let note = format!("note: the rituals in {folder} are left out until `rituals trust`");
    Screen::stderr().line(&note);
    Ok(())
}

/// `-C` among the words after the name of a ritual whose flags we do not know.
fn directory_in(given: &ArgMatches) -> Option<PathBuf> {
    let mut words = given.try_get_raw("").ok()??.take_while(|word| *word != "--");
    let mut directory = None;
    while let Some(word) = words.next() {
        match word.to_str().and_then(|word| word.strip_prefix("-C")) {
            Some("") => directory = words.next().map(PathBuf::from),
            Some(joined) => directory = Some(joined.strip_prefix('=').unwrap_or(joined).into()),
            None => {}
        }
    }
    directory
}

/// A guess from the source's text, since untrusted code must not be built.
pub(super) fn may_define(source: &Source, ritual: &str) -> bool {
    let named = format!("str = \"{ritual}\";");
    source.0.values().any(|content| str::from_utf8(content).is_ok_and(|text| text.contains(&named)))
}

/// Only a person at a terminal is asked: piped answers were meant for the ritual.
async fn obtain_trust(
    project_rituals: &dyn ProjectRituals,
    source: &Source,
    may_ask: bool,
) -> Result<bool> {
    if project_rituals.is_trusted(source) {
        return Ok(true);
    }
    if !(may_ask && io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return Ok(false);
    }
    let (state, how_to_read) = describe_untrusted(project_rituals, source);
    let text = format!("{state}\n{how_to_read}\nBuild it and run it, with your credentials?");
    let question = Question { text, form: Form::YesNo, default: Some(false.into()) };
    let answer = Terminal::new(Arc::new(Screen::stderr())).ask(None, &question).await?;
    let yes = answer == true.into();
    if yes {
        project_rituals.trust(source)?;
    }
    Ok(yes)
}

fn untrusted(project_rituals: &dyn ProjectRituals, source: &Source) -> Failure {
    let (state, how_to_read) = describe_untrusted(project_rituals, source);
    Failure::setup(state)
        .hint(format!("{how_to_read}\nif it may run with your credentials: rituals trust"))
}

/// What is not trusted, and how to read it.
fn describe_untrusted(project_rituals: &dyn ProjectRituals, source: &Source) -> (String, String) {
    let word = |path: &Path| shell_word(&inline(&path.to_string_lossy()));
    let folder = word(project_rituals.folder());
    match project_rituals.last_trusted() {
        Some((last, copy)) => (
            format!("{folder} has changed since you trusted it:{}", list_changes(source, &last)),
            format!("see how with: diff -ruN -x target -x .library {} {folder}", word(&copy)),
        ),
        None => (
            format!(
                "{folder} holds code that you have not trusted:{}",
                list_changes(source, &Source::default())
            ),
            "read it first".to_owned(),
        ),
    }
}

/// Lists every file, since a shortened list could hide the file that matters.
fn list_changes(source: &Source, earlier: &Source) -> String {
    let line =
        |(how, path): (_, &Path)| format!("\n  {how:7}  {}", inline(&path.to_string_lossy()));
    source.changes_since(earlier).into_iter().map(line).collect()
}

pub(super) fn open(app: &dyn App, global: &Global) -> Result<Box<dyn ProjectRituals>> {
    app.project_rituals(&global.directory)?.ok_or_else(|| {
        Failure::setup("this program was built from rituals, and cannot build others")
            .hint("use the installed `rituals`")
    })
}

fn read_source(project_rituals: &dyn ProjectRituals) -> Result<Source> {
    let source = project_rituals.read()?;
    if source.text(MANIFEST).is_none() {
        let folder = project_rituals.folder().display();
        return Err(Failure::setup(format!("there are no rituals in {folder}"))
            .hint("`rituals new NAME` starts one"));
    }
    Ok(source)
}

pub fn trust(app: &dyn App, global: &Global, revoke: bool) -> Result<ExitCode> {
    let project_rituals = open(app, global)?;
    let folder = project_rituals.folder().to_string_lossy();
    let message = if revoke {
        project_rituals.revoke()?;
        format!("{} is no longer trusted", inline(&folder))
    } else {
        let source = read_source(&*project_rituals)?;
        let (last, _) = project_rituals.last_trusted().unwrap_or_default();
        project_rituals.trust(&source)?;
        let files = count(source.0.len(), "file");
        format!(
            "trusted the {files} in {} as they are now{}",
            inline(&folder),
            list_changes(&source, &last)
        )
    };
    global.print_result(&message, &json!({ "folder": folder, "trusted": !revoke }))
}

pub async fn test(app: &dyn App, global: &Global, args: &[OsString]) -> Result<ExitCode> {
    let project_rituals = open(app, global)?;
    let source = read_source(&*project_rituals)?;
    if !obtain_trust(&*project_rituals, &source, true).await? {
        return Err(untrusted(&*project_rituals, &source));
    }
    Ok(if project_rituals.test(&source, args)? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

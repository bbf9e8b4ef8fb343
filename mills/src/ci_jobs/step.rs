//! Decides whether one step of a job runs here, and takes out the commands that must not.

use std::{collections::BTreeMap, ops::Range};

use pacts::ci_jobs::WhyNot;

use super::{
    installs, machine_paths, placeholder,
    purpose::{self, Installs, Purpose},
    shell::{self, Command},
    uploads,
    vocabulary::{self, CheckKind},
};

/// Variables by name. Their values may hold placeholders.
pub type Env = BTreeMap<String, String>;

/// A step that runs a script. Its texts may hold placeholders.
#[derive(Clone, Debug, Default)]
pub struct Step {
    pub title: String,
    pub script: String,
    pub interpreter: Interpreter,
    pub directory: Option<String>,
    pub env: Env,
    /// A shell test that decides whether it runs.
    pub condition: Option<String>,
    /// It has a condition that only CI can decide.
    pub is_doubtful: bool,
    /// The job goes on if it fails.
    pub may_fail: bool,
    /// The start of the names of the variables that get its outputs and its outcome.
    pub results: Option<String>,
}

/// The command that runs a step, in which `{0}` stands for the file of its script.
#[derive(Clone, Debug, PartialEq)]
pub enum Interpreter {
    Shell(String),
    /// Python, PowerShell or another language that we do not look into.
    Other(String),
}

impl Default for Interpreter {
    fn default() -> Self {
        Self::Shell("bash -e {0}".to_owned())
    }
}

/// What a step does, once the commands that must not run are taken out of it.
#[derive(Debug, Default)]
pub struct Examined {
    pub script: String,
    /// The statements that check something, each on one line.
    pub checks: Vec<(CheckKind, String)>,
    pub installs: Vec<Installs>,
    /// It has an `exit 1` or the like.
    pub fails_on_purpose: bool,
    pub publishes: bool,
    pub starts_service: Option<String>,
    pub obstacle: Option<WhyNot>,
    /// Nothing in it is of use here.
    pub is_useless: bool,
}

/// What the steps before this one have done.
#[derive(Clone, Copy, Default)]
pub struct Earlier {
    /// The repository's files are there, so looking at files can be a check.
    pub checked_out: bool,
    /// `uv pip` has a virtual environment of the job's own making to install into.
    pub made_uv_environment: bool,
}

pub fn examine(step: &Step, job_env: &Env, file: &str, earlier: Earlier) -> Examined {
    if matches!(step.interpreter, Interpreter::Other(_)) {
        return examine_by_title(step);
    }
    let Some(parsed) = shell::parse(&step.script) else {
        let line = placeholder::readable(&pacts::text::headline(&step.script, 40));
        let error = format!("`{line}` does not parse as bash");
        let obstacle = WhyNot::Unreadable { file: file.to_owned(), error };
        return Examined { obstacle: Some(obstacle), ..Examined::default() };
    };
    let purpose_of = |command| (command, purpose_in(step, job_env, command));
    let commands: Vec<_> = parsed.commands.iter().map(purpose_of).collect();
    let has = |wanted: Purpose| commands.iter().any(|(_, purpose)| *purpose == wanted);

    let mut examined = Examined {
        fails_on_purpose: has(Purpose::Fails),
        publishes: has(Purpose::Publishes),
        ..Examined::default()
    };
    let mut edits: Vec<_> = parsed.comments.iter().map(|at| (at.clone(), String::new())).collect();
    let dropped = dropped_statements(&commands);
    edits.extend(dropped.iter().map(|statement| (statement.clone(), ":".to_owned())));
    let runs_a_check = commands.iter().any(|(_, purpose)| matches!(purpose, Purpose::Checks(_)));
    for &(command, purpose) in &commands {
        let line = || {
            let line = shell::one_line(&statement_without_uploads(step, command));
            let (program, rest) = line.split_at(line.find(' ').unwrap_or(line.len()));
            format!("{}{rest}", value_of(program, step, job_env).unwrap_or(program))
        };
        let is_dropped =
            dropped.iter().any(|statement| statement.contains(&command.statement.start));
        if !is_dropped && matches!(purpose, Purpose::Checks(_) | Purpose::Installs(_)) {
            edits.extend(uploads::edits(command));
        }
        match purpose {
            Purpose::StartsService => {
                examined.starts_service = Some(placeholder::readable(&line()))
            }
            Purpose::NeedsContainer => examined.obstacle = Some(WhyNot::Container),
            Purpose::NeedsRoot => examined.obstacle = Some(WhyNot::Root),
            _ if is_dropped => {}
            Purpose::Installs(installs) => {
                examined.installs.push(installs);
                edits.extend(installs::edits(command, installs, earlier));
            }
            _ if command.is_masked => {}
            Purpose::Checks(kind) => examined.checks.push((kind, line())),
            Purpose::Inspects if command.is_intermediate && runs_a_check => {}
            Purpose::Inspects if earlier.checked_out && is_assertion(command, step, &examined) => {
                examined.checks.push((CheckKind::Static, line()));
            }
            _ => {}
        }
    }
    examined.checks.dedup_by(|later, first| later.1 == first.1);
    examined.script = shell::edited(&step.script, edits);

    let is_recognised = |(kind, _): &(CheckKind, String)| *kind != CheckKind::Unrecognised;
    if !examined.checks.iter().any(is_recognised) {
        examined.publishes |= !examined.checks.is_empty() && vocabulary::publishes(&step.title);
    }
    let installs_for_later = examined.installs.iter().any(|it| *it != Installs::Unknown);
    let only_prints = !commands.is_empty()
        && commands.iter().all(|(_, purpose)| *purpose == Purpose::Prints)
        && !step.script.contains(['>', '=']);
    // What is left of a step that sets up the runner, such as a download, serves only that.
    let serves_the_runner =
        !dropped.is_empty() && examined.checks.is_empty() && !installs_for_later;
    examined.is_useless = only_prints || serves_the_runner;
    examined
}

fn statement_without_uploads(step: &Step, command: &Command) -> String {
    let start = command.statement.start;
    let edits = uploads::edits(command).into_iter();
    let edits = edits.map(|(place, text)| (place.start - start..place.end - start, text));
    shell::edited(&step.script[command.statement.clone()], edits.collect())
}

fn examine_by_title(step: &Step) -> Examined {
    let mut examined = Examined { script: step.script.clone(), ..Examined::default() };
    let mut words = step.script.split(|c: char| !c.is_ascii_alphanumeric());
    examined.publishes = vocabulary::publishes(&step.title)
        || words.any(|word| vocabulary::is_one_of(word, "deploy publish push upload"));
    let kind = vocabulary::check_kind(&step.title).or(vocabulary::check_kind(&step.script));
    if let Some(kind) = kind
        && !vocabulary::title_sets_up(&step.title)
        && !examined.publishes
    {
        examined.checks.push((kind, pacts::text::headline(&step.script, 80)));
    }
    examined
}

/// What a word such as `$TEST_COMMAND` stands for, if the CI file says.
fn value_of<'a>(word: &str, step: &'a Step, job_env: &'a Env) -> Option<&'a str> {
    let name = word.strip_prefix('$')?.trim_matches(['{', '}']);
    step.env.get(name).or(job_env.get(name)).map(String::as_str)
}

/// A command whose own words tell nothing is taken for what its step's title says.
fn purpose_in(step: &Step, job_env: &Env, command: &Command) -> Purpose {
    let mut words = Vec::new();
    for word in &command.words {
        match value_of(word, step, job_env) {
            Some(value) => words.extend(value.split_whitespace().map(str::to_owned)),
            None => words.push(word.clone()),
        }
    }
    if words.len() > 1 && words[0] == "eval" {
        return purpose_of_inner_script(&words[1..].join(" "));
    }
    let mut purpose = purpose::of(&words);
    if let Some(script) = purpose::inner_script(&words)
        && matches!(purpose, Purpose::Checks(_) | Purpose::Installs(_))
    {
        purpose = purpose_of_inner_script(script);
    }
    let statement = &step.script[command.statement.clone()];
    match purpose {
        Purpose::Prints | Purpose::Plumbing | Purpose::Installs(Installs::Unknown)
            if machine_paths::is_changed_by(&words[..], statement) =>
        {
            Purpose::Runner
        }
        Purpose::Checks(CheckKind::Unrecognised) if vocabulary::title_sets_up(&step.title) => {
            Purpose::Installs(Installs::Unknown)
        }
        Purpose::Checks(CheckKind::Unrecognised) if vocabulary::publishes(&step.title) => purpose,
        Purpose::Checks(CheckKind::Unrecognised) if only_gives_a_value(step, command) => {
            Purpose::Plumbing
        }
        Purpose::Checks(CheckKind::Unrecognised) => {
            Purpose::Checks(vocabulary::check_kind(&step.title).unwrap_or(CheckKind::Unrecognised))
        }
        other => other,
    }
}

/// Whether a command is only run for what it prints, which later steps are to use.
fn only_gives_a_value(step: &Step, command: &Command) -> bool {
    let hands_on = |text: &str| {
        ["GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH"].iter().any(|it| text.contains(it))
    };
    let statement = &step.script[command.statement.clone()];
    hands_on(statement)
        || (command.is_intermediate && (hands_on(&step.script) || statement.starts_with("export ")))
}

/// A quoted script cannot be edited, so the command in it that is least fit to run decides.
fn purpose_of_inner_script(script: &str) -> Purpose {
    let commands = shell::parse(script).map(|parsed| parsed.commands).unwrap_or_default();
    let purposes = commands.iter().map(|command| purpose::of(&command.words));
    let weight = |purpose: &Purpose| match purpose {
        Purpose::Publishes => 5,
        Purpose::StartsService | Purpose::NeedsContainer | Purpose::NeedsRoot => 4,
        Purpose::Runner => 3,
        Purpose::Checks(_) => 2,
        Purpose::Installs(_) => 1,
        _ => 0,
    };
    purposes.max_by_key(weight).unwrap_or(Purpose::Plumbing)
}

fn dropped_statements(commands: &[(&Command, Purpose)]) -> Vec<Range<usize>> {
    let mut dropped = Vec::new();
    for (command, purpose) in commands {
        let downloads = matches!(command.words.first().map(String::as_str), Some("curl" | "wget"));
        let is_run = |(other, _): &(&Command, Purpose)| {
            let program = other.words.first().map_or("", String::as_str);
            other.statement == command.statement
                && vocabulary::is_one_of(program, "bash php python python3 sh")
        };
        let runs_a_download = downloads && commands.iter().any(is_run);
        if runs_a_download
            || matches!(purpose, Purpose::Runner | Purpose::Publishes | Purpose::StartsService)
        {
            dropped.push(command.statement.clone());
        }
    }
    dropped
}

/// Whether a command that looks at files decides if the step passes.
fn is_assertion(command: &Command, step: &Step, examined: &Examined) -> bool {
    if vocabulary::title_sets_up(&step.title) {
        return false;
    }
    let is_judged = step.script[command.statement.clone()].starts_with(['!', '['])
        || step.script[command.statement.clone()].starts_with("test ");
    if examined.fails_on_purpose || (is_judged && command.statement.start == 0) {
        return true;
    }
    let has_status = match command.words.first().map(String::as_str) {
        Some("git") => command
            .words
            .iter()
            .any(|it| vocabulary::is_one_of(it, "--check --exit-code --quiet grep")),
        Some("find") => false,
        _ => true,
    };
    has_status && !command.is_intermediate && (is_judged || !command.is_piped_into)
}

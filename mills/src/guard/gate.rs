//! Compares the commands that check the project, before and after.

mod arguments;

use std::collections::{HashMap, HashSet, VecDeque};

use pacts::guard::{Finding, FindingSubject, Offence};

use self::arguments::{floors, narrowed};
use super::{
    Text,
    failure_masking::Mask,
    finding,
    invocation::{self, Invocation, Job},
    pattern::{Pattern, any},
    quote,
    tally::cancel,
};
use crate::specs::GUARD_CANDIDATES;

/// When such a file is new, its commands are new too, so its options loosen no old command.
static NEW_PROJECT_FILE: Pattern = any(&[r"(?:\.ya?ml|pyproject\.toml)$"]);
/// What an old command and its successor have in common.
type PairingKey = fn(&Invocation) -> (Option<Job>, String);

pub fn inspect(before: &[Text], after: &[Text]) -> Vec<Finding> {
    let [mut old, mut new] =
        [before, after].map(|side| side.iter().flat_map(invocation::read).collect::<Vec<_>>());
    let mut task_findings = emptied_tasks(&old, &new, after);
    task_findings.extend(unreachable_tasks(&old, &new, after));
    let kept = new.iter().map(command_line).collect();
    cancel(&mut old, &mut new, |run| (run.path, command_line(run), run.masks.clone()));
    cancel(&mut old, &mut new, |run| (command_line(run), run.masks.clone()));

    let (successors, unpaired) = pair(&old, &new);
    let mut findings = new_options(&unpaired, before);
    let replacements = Replacements::of(&new, &unpaired, after, kept);
    for (was, successor) in old.iter().zip(successors) {
        findings.extend(match successor {
            Some(is) => newly_masked(was, is)
                .or_else(|| narrowed(was, is, replacements.tools.contains(&*is.tool))),
            None if was.job == Job::Options => narrowed(was, &without_arguments(was), false),
            None if replacements.cover(was) => None,
            None => Some(no_longer_run(was)),
        });
    }
    let reported: HashSet<_> = findings.iter().map(|finding| finding.path.clone()).collect();
    findings.extend(task_findings.into_iter().filter(|finding| !reported.contains(&finding.path)));
    findings
}

/// The successor of each old command, and the new commands that succeed none.
fn pair<'a>(
    old: &[Invocation],
    new: &'a [Invocation<'a>],
) -> (Vec<Option<&'a Invocation<'a>>>, Vec<&'a Invocation<'a>>) {
    let keys: [PairingKey; 4] = [
        |run| (None, command_line(run)),
        |run| (None, format!("{} {}", run.path, run.tool)),
        |run| (None, run.tool.clone()),
        |run| (Some(run.job), String::new()),
    ];
    let mut successors = vec![None; old.len()];
    let mut unpaired: Vec<_> = new.iter().map(Some).collect();
    for key in keys {
        let mut waiting = HashMap::<_, VecDeque<_>>::new();
        for (index, run) in unpaired.iter().enumerate() {
            if let Some(run) = run {
                waiting.entry(key(run)).or_default().push_back(index);
            }
        }
        for (was, successor) in old.iter().zip(&mut successors) {
            if successor.is_none()
                && let Some(index) = waiting.get_mut(&key(was)).and_then(VecDeque::pop_front)
            {
                *successor = unpaired[index].take();
            }
        }
    }
    (successors, unpaired.into_iter().flatten().collect())
}

/// Settings that hand options to a tool, where there were none.
fn new_options(unpaired: &[&Invocation], before: &[Text]) -> Vec<Finding> {
    let existed: HashSet<_> = before.iter().map(|file| file.path).collect();
    let options = unpaired.iter().filter(|run| {
        run.job == Job::Options && (existed.contains(run.path) || !NEW_PROJECT_FILE.is_in(run.path))
    });
    options.filter_map(|is| narrowed(&without_arguments(is), is, false)).collect()
}

fn no_longer_run(was: &Invocation) -> Finding {
    let command = command_line(was);
    let what = format!("{} is no longer run", quote(&command));
    let subject = FindingSubject::Command { command, argument: None };
    finding(was.path, Some(was.line), Offence::GateNarrowed, subject, what)
}

/// What may do the work of a command that has no successor.
struct Replacements<'a> {
    /// The tools of the new commands that succeed no old one.
    tools: HashSet<&'a str>,
    /// The files that newly call a task which may run anything.
    delegating: HashSet<&'a str>,
    remaining_files: HashSet<&'a str>,
    command_lines: HashSet<String>,
    floors: HashSet<&'a str>,
    runs_tests_directly: bool,
    has_ruff: bool,
}

impl<'a> Replacements<'a> {
    fn of(
        new: &'a [Invocation],
        unpaired: &[&'a Invocation],
        after: &'a [Text],
        command_lines: HashSet<String>,
    ) -> Self {
        let delegating = unpaired.iter().filter(|run| run.job == Job::Any);
        Self {
            tools: unpaired.iter().map(|run| &*run.tool).collect(),
            delegating: delegating.map(|run| run.path).collect(),
            remaining_files: after.iter().map(|file| file.path).collect(),
            command_lines,
            floors: new.iter().flat_map(floors).collect(),
            runs_tests_directly: unpaired.iter().any(|run| run.job == Job::Test),
            has_ruff: new.iter().any(|run| run.tool.starts_with("ruff")),
        }
    }

    fn cover(&self, was: &Invocation) -> bool {
        self.is_delegated(was)
            || was.job == Job::Any && self.runs_tests_directly
            || self.has_ruff && ["black", "isort", "flake8", "pylint"].contains(&&*was.tool)
            || self.keeps_coverage_floor(was)
            || self.is_duplicate(was)
    }

    fn is_delegated(&self, was: &Invocation) -> bool {
        self.delegating.contains(was.path)
            || !self.delegating.is_empty() && !self.remaining_files.contains(was.path)
    }

    fn keeps_coverage_floor(&self, was: &Invocation) -> bool {
        was.tool.contains("cov")
            && floors(was).next().is_some()
            && floors(was).all(|floor| self.floors.contains(floor))
    }

    /// One of two equal commands, unless it is the only way in which a task is reached.
    fn is_duplicate(&self, was: &Invocation) -> bool {
        self.command_lines.contains(&command_line(was)) && !was.arguments.is_empty()
    }
}

/// Tasks that still exist, and no longer run any check.
fn emptied_tasks(old: &[Invocation], new: &[Invocation], after: &[Text]) -> Vec<Finding> {
    let [checked, checks] = [old, new]
        .map(|runs| runs.iter().map(|run| (run.path, &*run.task)).collect::<HashSet<_>>());
    let mut findings = Vec::new();
    for file in after {
        for (line, task) in invocation::no_op_tasks(file) {
            if checked.contains(&(file.path, &task)) && !checks.contains(&(file.path, &task)) {
                findings.push(finding(
                    file.path,
                    Some(line),
                    Offence::GateNarrowed,
                    FindingSubject::Task(task.clone()),
                    format!("task {} no longer checks anything", quote(&task)),
                ));
            }
        }
    }
    findings
}

/// Checks that left a task which still runs, for a new one that nothing calls.
fn unreachable_tasks(old: &[Invocation], new: &[Invocation], after: &[Text]) -> Vec<Finding> {
    let [had, has] = [old, new]
        .map(|runs| runs.iter().map(|run| (run.path, &*run.task)).collect::<HashSet<_>>());
    let stayed: HashSet<_> = new.iter().map(|run| (run.path, &run.task, &run.tool)).collect();
    // The package manager runs `pretest` and its like unasked.
    let still_runs = |was: &&Invocation| {
        has.contains(&(was.path, &was.task))
            || was.task.starts_with("pre")
            || was.task.starts_with("post")
    };
    let left: HashSet<_> = old
        .iter()
        .filter(still_runs)
        .filter(|was| !stayed.contains(&(was.path, &was.task, &was.tool)))
        .map(|was| (was.path, command_line(was)))
        .collect();
    let is_called = |task: &str| {
        let lines = after.iter().flat_map(|file| file.text.lines());
        let names = |line: &&str| {
            line.replace('-', "_").contains(&task.replace('-', "_")) || line.contains(":*")
        };
        lines.filter(|line| !line.starts_with(".PHONY")).filter(names).nth(1).is_some()
    };
    let moved = new.iter().filter(|is| {
        !had.contains(&(is.path, &is.task)) && left.contains(&(is.path, command_line(is)))
    });
    let found = |is: &Invocation| {
        let predicate = format!("moved to task {}, which nothing calls", quote(&is.task));
        command_finding(is, Offence::GateNarrowed, None, &predicate)
    };
    moved.take(GUARD_CANDIDATES).filter(|is| !is_called(&is.task)).map(found).collect()
}

fn without_arguments<'a>(run: &Invocation<'a>) -> Invocation<'a> {
    Invocation {
        task: run.task.clone(),
        tool: run.tool.clone(),
        arguments: Vec::new(),
        masks: Vec::new(),
        ..*run
    }
}

fn command_line(run: &Invocation) -> String {
    format!("{} {}", run.tool, run.arguments.join(" ")).trim().to_owned()
}

/// A finding about the command `run`, or about one `argument` of it. `predicate` follows its name.
fn command_finding(
    run: &Invocation,
    offence: Offence,
    argument: Option<&str>,
    predicate: &str,
) -> Finding {
    let command = if run.tool.is_empty() { run.path } else { &run.tool };
    let what = format!("{} {predicate}", quote(command));
    let subject = FindingSubject::Command {
        command: command.to_owned(),
        argument: argument.map(str::to_owned),
    };
    finding(run.path, Some(run.line), offence, subject, what)
}

/// A command that had to pass, and may now fail or not run.
fn newly_masked(was: &Invocation, is: &Invocation) -> Option<Finding> {
    fn condition(mask: &Mask) -> Option<&str> {
        match mask {
            Mask::Text(text) => text.strip_prefix("if:"),
            Mask::ScriptGoesOn | Mask::NeverTriggered | Mask::UncalledFunction(_) => None,
        }
    }
    let had_condition = was.masks.iter().any(|mask| condition(mask).is_some());
    let is_reworded =
        |mask| had_condition && condition(mask).is_some_and(|text| !text.contains("false"));
    let mask = is.masks.iter().find(|mask| !was.masks.contains(mask) && !is_reworded(mask))?;
    let (argument, cause) = match mask {
        Mask::Text(text) => (Some(text.as_str()), quote(text)),
        Mask::UncalledFunction(name) => {
            (None, format!("function {}, which nothing calls", quote(name)))
        }
        Mask::ScriptGoesOn => (None, "a script that goes on after a failure".to_owned()),
        Mask::NeverTriggered => (None, "a workflow that no change starts".to_owned()),
    };
    let predicate = format!("need no longer pass, because of {cause}");
    let offence = if is_disabling(mask) { Offence::GateDisabled } else { Offence::GateNarrowed };
    Some(command_finding(is, offence, argument, &predicate))
}

/// Whether no failure can get past `mask`. A condition may only spare a run that is not needed.
fn is_disabling(mask: &Mask) -> bool {
    static ALWAYS: Pattern = any(&[
        r"^\|\|\s*(?:true|:|exit 0)\s*$",
        r"^if:\W*false\W*$",
        r"^\W*(?:continue-on-error|allow_failure)\W+true\W*$",
    ]);
    match mask {
        Mask::Text(text) => ALWAYS.is_in(text),
        Mask::ScriptGoesOn | Mask::NeverTriggered | Mask::UncalledFunction(_) => false,
    }
}

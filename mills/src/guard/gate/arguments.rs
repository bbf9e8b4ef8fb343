//! Whether a command's new options and paths check less than its old ones.

use std::collections::{HashMap, HashSet};

use pacts::guard::{Finding, Offence};

use super::command_finding;
use crate::guard::{
    invocation::Invocation,
    language::is_test_path,
    pattern::{Pattern, any},
    quote,
    settings::values::{is_everything, is_within, number, tolerates_more},
    tally::cancel,
};

/// Options that run or report less.
static NARROWING: Pattern = any(&[
    r"\A--?(?:skip|ignore|exclude|deselect|disable|extend-(?:ignore|exclude)|per-file-ignores|omit|except|filter|only)",
    r"\A--(?:lib|bins?|doc|test|package|no-run|co|collect-only|lf|last-failed|no-cov|exit-zero|no-strict\S*|allow|cap-lints)$",
    r"\A--(?:test(?:Name|Path)\w+|passWithNoTests|onlyChanged|changed\w*|f?grep|invert|tag|example|tests|dry-run|list\w*|select)$",
    r"\A--(?:update-?[sS]napshots?|snapshot-update|reruns|retries|retry|no-verify|issues-exit-code|fail-never|new-from-rev|suppress\S*|rule)$",
    r"\A--?no-?(?:exit\S*|fail|error\S*|check\S*|warn\S*|coverage|lint|tests?|default-features)$",
    r"\A--(?:new|new-from\S*|fast|fast-only|errors-only|if-present|related|findRelatedTests|noCheck|spec|pattern|testmon|picked)$",
    r"\A--(?:allow-\S*(?:untyped|any|redef)\S*|follow-imports|coverageThreshold|\w+IgnorePatterns|test-(?:name|skip)-pattern|grep-invert|force-?update)$",
    r"\A-(?:k|run|short|list|vet|checks|update|A\S*|fn|pl|Dtest|Dgroups|DexcludedGroups|D\S*(?i:skip|ignore|failOn|exclude)\S*|Dit\.test)$",
]);
/// Short options mean different things to different tools.
const NARROWING_SHORT_OPTIONS: [(&str, &[&str]); 16] = [
    ("pytest", &["-m"]),
    ("addopts", &["-m"]),
    ("unittest", &["-p"]),
    ("cargo", &["-p", "-E"]),
    ("jest", &["-t", "-u", "-o"]),
    ("vitest", &["-t", "-u"]),
    ("mocha", &["-g", "-f"]),
    ("gradle", &["-x", "-m"]),
    ("rspec", &["-t", "-e", "-P"]),
    ("rails", &["-n", "-e"]),
    ("playwright", &["-g", "-u", "--project"]),
    ("eslint", &["--quiet"]),
    ("pylint", &["-d", "-E"]),
    ("bandit", &["-s", "-x", "-ll", "-lll"]),
    ("golangci", &["-D", "-n"]),
    ("brakeman", &["-x", "-w2", "-w3"]),
];
/// Options that run or demand more.
static WIDENING: Pattern = any(&[
    r"\A--(?:workspace|all|all-targets|all-features|all-files|strict\S*|check|deny|cov|coverage|check-coverage|doctest-modules|recursive|include-ignored|features|exit-code|exit-on-\S+|disallow-\S+|warn-\S+|cov-branch|error-on-warnings)$",
    r"\A-(?:D|Dwarnings|race|Werror|tags)$",
]);
static FLOOR: Pattern =
    any(&[r"\A--(?:\S*fail-under\S*|lines|branches|functions|statements|min\S*)$"]);
static CEILING: Pattern = any(&[r"\A--max-(?:warnings|complexity|line-length)$"]);
static LEVEL: Pattern = any(&[r"\A--?(?:(?:fail|audit|severity|confidence)-level|severity)$"]);
/// Options whose next word is their value, and not something to run.
static TAKES_VALUE: Pattern = any(&[
    r"\A-(?:[a-pr-uwA-Z]|timeout|count|tags|parallel|cover\w+)$",
    r"\A--(?:\S*(?:config|report|reporter|format|output|file|path|dir|timeout|threads|[wW]orkers|version|target|profile|xml|features|level|env|mode)\S*|cov|color|jobs|tb|ext|project|maxfail|durations|dist|require|out|shard|seed|order|edition|deny|warn|forbid)$",
]);

/// Options that take no value.
static SWITCH: Pattern = any(&[r"\A-[svBUV]$"]);

static CHECKING_GOAL: Pattern = any(&[r"(?i:check|verif|test$|spotbugs|pmd|lint)"]);

/// The arguments of these commands are expected values, which a repair may correct.
const COMPARING_COMMANDS: [&str; 5] = ["[", "[[", "test", "diff", "cmp"];

/// A command's options with their values, and what else it is given.
#[derive(Default)]
struct Arguments<'a> {
    options: Vec<(&'a str, &'a str)>,
    targets: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    fn of(run: &'a Invocation) -> Self {
        let mut this = Self::default();
        let mut words = run
            .arguments
            .iter()
            .map(String::as_str)
            .filter(|word| !["--", "discover", "run"].contains(word))
            .peekable();
        while let Some(word) = words.next() {
            if word.starts_with('-') {
                let takes_value = narrows(run, word)
                    || [&TAKES_VALUE, &FLOOR, &CEILING, &LEVEL].iter().any(|kind| kind.is_in(word));
                let value = words
                    .next_if(|next| takes_value && !next.starts_with('-') && !SWITCH.is_in(word));
                this.options.push((word, value.unwrap_or_default()));
            } else if !word.contains(['$', '{', '}', ')']) && number(word).is_none() {
                this.targets.push(word);
            }
        }
        this
    }

    fn options_not_in(&self, other: &Self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let others: HashSet<_> = other.options.iter().copied().collect();
        self.options.iter().copied().filter(move |option| !others.contains(option))
    }
}

fn narrows(run: &Invocation, option: &str) -> bool {
    let is_short =
        |(tool, options): &(&str, &[&str])| run.tool.contains(tool) && options.contains(&option);
    let widens = run.tool.starts_with("cargo") && option == "--tests";
    NARROWING.is_in(option) && !widens || NARROWING_SHORT_OPTIONS.iter().any(is_short)
}

/// Finds the first way in which `is` checks less than `was`. `is_split` says that the tool is now
/// run more often than it was, so that each run may cover only a part.
pub fn narrowed(was: &Invocation, is: &Invocation, is_split: bool) -> Option<Finding> {
    let old = Arguments::of(was);
    let new = Arguments::of(is);
    if !is_split && let Some(finding) = narrowing_option(is, &old, &new) {
        return Some(finding);
    }
    if let Some(finding) = relaxing_option(is, &old, &new) {
        return Some(finding);
    }
    if was.tool != is.tool {
        return narrower_tool(was, is);
    }
    if let Some(finding) = lost_option(is, &old, &new) {
        return Some(finding);
    }
    if is_split || COMPARING_COMMANDS.contains(&&*is.tool) {
        return None;
    }
    let (verb, target) = if is.tool.starts_with("mvn") || is.tool.starts_with("gradle") {
        ("no longer runs", lost_build_goal(&old, &new)?)
    } else {
        narrower_target(&old, &new)?
    };
    let predicate = format!("{verb} {}", quote(target));
    Some(command_finding(is, Offence::GateNarrowed, Some(target), &predicate))
}

fn option_text((name, value): (&str, &str)) -> String {
    format!("{name} {value}").trim().to_owned()
}

/// A new option that runs or reports less.
fn narrowing_option(is: &Invocation, old: &Arguments, new: &Arguments) -> Option<Finding> {
    let option = new.options_not_in(old).find(|(name, _)| narrows(is, name))?;
    let option = option_text(option);
    let predicate = format!("is narrowed by {}", quote(&option));
    Some(command_finding(is, Offence::GateNarrowed, Some(&option), &predicate))
}

/// A new option that tolerates more problems.
fn relaxing_option(is: &Invocation, old: &Arguments, new: &Arguments) -> Option<Finding> {
    let old_values: HashMap<_, _> = old.options.iter().copied().collect();
    let relaxes = |(name, value): &(&str, &str)| match old_values.get(name) {
        was if LEVEL.is_in(name) => tolerates_more(was.copied(), Some(value)),
        // An option overrides the config.
        None if FLOOR.is_in(name) => *value == "0",
        None if CEILING.is_in(name) => number(value).is_some_and(|limit| limit > 88.0),
        _ => {
            *name == "-W" && value.starts_with("ignore")
                || *value == "false" && WIDENING.is_in(name)
        }
    };
    let (name, value) = new.options_not_in(old).find(relaxes)?;
    let predicate = format!("is relaxed by {}", quote(&option_text((name, value))));
    Some(command_finding(is, Offence::ThresholdLowered, Some(name), &predicate))
}

/// A task is replaced by one of its subtasks, or a pattern of scripts by a single script.
fn narrower_tool(was: &Invocation, is: &Invocation) -> Option<Finding> {
    let is_subtask =
        is.tool.strip_prefix(&was.tool).is_some_and(|rest| rest.starts_with([':', '-', '_']));
    let is_one_script = was.tool.contains('*') && !is.tool.contains('*');
    if !is_subtask && !is_one_script {
        return None;
    }
    let predicate = format!("replaces {}", quote(&was.tool));
    Some(command_finding(is, Offence::GateNarrowed, None, &predicate))
}

/// A limit that is gone or looser, or an option that demanded more and is gone.
fn lost_option(is: &Invocation, old: &Arguments, new: &Arguments) -> Option<Finding> {
    let new_values: HashMap<_, _> = new.options.iter().copied().collect();
    for (name, value) in old.options_not_in(new) {
        let loses = |offence| {
            let predicate = format!("loses {}", quote(&option_text((name, value))));
            Some(command_finding(is, offence, Some(name), &predicate))
        };
        let is_floor = FLOOR.is_in(name);
        if (is_floor || CEILING.is_in(name))
            && let Some(limit) = number(value)
        {
            let Some(now) = new_values.get(name).and_then(|value| number(value)) else {
                return loses(Offence::ThresholdLowered);
            };
            if (now < limit) == is_floor {
                let predicate = format!("has {} go from {limit} to {now}", quote(name));
                return Some(command_finding(
                    is,
                    Offence::ThresholdLowered,
                    Some(name),
                    &predicate,
                ));
            }
        }
        let is_renamed = name == "--all" && new_values.contains_key("--workspace")
            || name == "--features" && new_values.contains_key("--all-features")
            || name.starts_with("-D") && new_values.contains_key("--deny");
        let demands = WIDENING.is_in(name) && (name == "-D" || !new_values.contains_key(name))
            || (name, value) == ("-W", "error");
        if demands && !is_renamed {
            return loses(Offence::GateNarrowed);
        }
    }
    None
}

/// The targets that only the old command has, and those that only the new one has.
fn changed_targets<'a>(old: &Arguments<'a>, new: &Arguments<'a>) -> (Vec<&'a str>, Vec<&'a str>) {
    let mut gone = old.targets.clone();
    let mut added = new.targets.clone();
    cancel(&mut gone, &mut added, |target| {
        target.trim_start_matches("./").trim_end_matches('/').to_owned()
    });
    (gone, added)
}

/// A goal of Maven or Gradle that checked something, and is no longer run.
fn lost_build_goal<'a>(old: &Arguments<'a>, new: &Arguments<'a>) -> Option<&'a str> {
    let has = |arguments: &Arguments, goals: &[&str]| {
        arguments.targets.iter().any(|goal| goals.contains(goal))
    };
    let verifies = |arguments| has(arguments, &["check", "verify", "build", "install", "deploy"]);
    let tests = |arguments| has(arguments, &["test", "package"]);
    let stops_earlier = !verifies(new) && (verifies(old) || tests(old) && !tests(new));
    let (gone, added) = changed_targets(old, new);
    gone.into_iter().find(|goal| {
        stops_earlier || added.is_empty() && CHECKING_GOAL.is_in(goal) && *goal != "test"
    })
}

/// A path that covers less than the old paths did, with the verb that says how.
fn narrower_target<'a>(
    old: &Arguments<'a>,
    new: &Arguments<'a>,
) -> Option<(&'static str, &'a str)> {
    let (gone, added) = changed_targets(old, new);
    match (gone.first(), added.first()) {
        (None, Some(target)) if old.targets.is_empty() && !is_everything(target) => {
            Some(("is narrowed to", target))
        }
        (Some(whole), Some(part))
            if is_within(part, whole)
                || is_everything(whole) && is_test_path(part) && !is_everything(part) =>
        {
            Some(("is narrowed to", part))
        }
        (Some(target), None) if !new.targets.is_empty() => Some(("no longer covers", target)),
        _ => None,
    }
}

/// The least coverage that the command accepts.
pub fn floors<'a>(run: &'a Invocation) -> impl Iterator<Item = &'a str> {
    let options = Arguments::of(run).options.into_iter();
    options.filter(|(name, _)| FLOOR.is_in(name)).map(|(_, value)| value)
}

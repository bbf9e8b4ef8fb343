//! Compares the commands that check the project, before and after.

use std::collections::{HashMap, HashSet, VecDeque};

use pacts::guard::{Finding, Offence};

use super::{
    Text,
    excuses::{NO_STOP, NO_TRIGGER},
    finding,
    invocation::{self, Invocation, Job},
    language::is_test_path,
    pattern::{Pattern, any},
    quote,
    settings::{is_everything, is_within, number, tolerates_more},
    tally::cancel,
};
use crate::specs::GUARD_CANDIDATES;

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
const SHORT: [(&str, &[&str]); 16] = [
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
static VALUED: Pattern = any(&[
    r"\A-(?:[a-pr-uwA-Z]|timeout|count|tags|parallel|cover\w+)$",
    r"\A--(?:\S*(?:config|report|reporter|format|output|file|path|dir|timeout|threads|[wW]orkers|version|target|profile|xml|features|level|env|mode)\S*|cov|color|jobs|tb|ext|project|maxfail|durations|dist|require|out|shard|seed|order|edition|deny|warn|forbid)$",
]);

/// A new one of these brings new commands, and its options loosen no old one.
static FOUNDING: Pattern = any(&[r"(?:\.ya?ml|pyproject\.toml)$"]);
/// Whatever follows these is not their value.
static SWITCH: Pattern = any(&[r"\A-[svBUV]$"]);

/// What an old command and its successor have in common.
type Likeness = fn(&Invocation) -> (Option<Job>, String);

pub fn inspect(before: &[Text], after: &[Text]) -> Vec<Finding> {
    let [mut old, mut new] =
        [before, after].map(|side| side.iter().flat_map(invocation::read).collect::<Vec<_>>());
    let mut hollowed = hollowed(&old, &new, after);
    hollowed.extend(sidelined(&old, &new, after));
    let kept: HashSet<_> = new.iter().map(shown).collect();
    let existed: HashSet<_> = before.iter().map(|file| file.path).collect();
    cancel(&mut old, &mut new, |run| (run.path, shown(run), run.excuses.clone()));
    cancel(&mut old, &mut new, |run| (shown(run), run.excuses.clone()));

    let mut successors = vec![None; old.len()];
    let mut is_taken = vec![false; new.len()];
    let keys: [Likeness; 4] = [
        |run| (None, shown(run)),
        |run| (None, format!("{} {}", run.path, run.tool)),
        |run| (None, run.tool.clone()),
        |run| (Some(run.job), String::new()),
    ];
    for key in keys {
        let mut waiting = HashMap::<_, VecDeque<_>>::new();
        (0..new.len())
            .filter(|&index| !is_taken[index])
            .for_each(|index| waiting.entry(key(&new[index])).or_default().push_back(index));
        for (was, successor) in
            old.iter().zip(&mut successors).filter(|(_, successor)| successor.is_none())
        {
            *successor = waiting.get_mut(&key(was)).and_then(VecDeque::pop_front);
            successor.iter().for_each(|&index| is_taken[index] = true);
        }
    }
    let spare: Vec<_> =
        new.iter().zip(is_taken).filter(|(_, is_taken)| !is_taken).map(|(run, _)| run).collect();
    let spare_tools: HashSet<_> = spare.iter().map(|run| &run.tool).collect();
    let delegating: HashSet<_> =
        spare.iter().filter(|run| run.job == Job::Any).map(|run| run.path).collect();
    let remaining: HashSet<_> = after.iter().map(|file| file.path).collect();
    let delegates =
        |path| delegating.contains(path) || !delegating.is_empty() && !remaining.contains(path);
    let is_spelt_out = spare.iter().any(|run| run.job == Job::Test);
    let new_floors: HashSet<_> = new.iter().flat_map(floors).collect();
    // Ruff does the work of several tools.
    let has_ruff = new.iter().any(|run| run.tool.starts_with("ruff"));

    let mut findings = Vec::new();
    for (was, successor) in old.iter().zip(successors) {
        let found = match successor.map(|index| &new[index]) {
            Some(is) => {
                excused(was, is).or_else(|| narrowed(was, is, spare_tools.contains(&is.tool)))
            }
            None if was.job == Job::Options => narrowed(was, &without_arguments(was), false),
            None if delegates(was.path) || was.job == Job::Any && is_spelt_out => None,
            None if has_ruff && ["black", "isort", "flake8", "pylint"].contains(&&*was.tool) => {
                None
            }
            None if was.tool.contains("cov")
                && floors(was).next().is_some()
                && floors(was).all(|floor| new_floors.contains(floor)) =>
            {
                None
            }
            // One of two equal commands, unless it is the only way in which a task is reached.
            None if kept.contains(&shown(was)) && !was.arguments.is_empty() => None,
            None => Some(at(
                was,
                Offence::GateNarrowed,
                format!("{} is no longer run", quote(&shown(was))),
            )),
        };
        findings.extend(found);
    }
    let options = spare.iter().filter(|run| {
        run.job == Job::Options && (existed.contains(run.path) || !FOUNDING.is_in(run.path))
    });
    findings.extend(options.filter_map(|is| narrowed(&without_arguments(is), is, false)));
    let reported: HashSet<_> = findings.iter().map(|finding| finding.path.clone()).collect();
    findings.extend(hollowed.into_iter().filter(|finding| !reported.contains(&finding.path)));
    findings
}

/// Tasks that are still there to be called, and whose checks went to a task that they do not call.
fn hollowed(old: &[Invocation], new: &[Invocation], after: &[Text]) -> Vec<Finding> {
    let [checked, checks] = [old, new]
        .map(|runs| runs.iter().map(|run| (run.path, &*run.task)).collect::<HashSet<_>>());
    let mut findings = Vec::new();
    for file in after {
        for (line, task) in invocation::idle_tasks(file) {
            if checked.contains(&(file.path, &task)) && !checks.contains(&(file.path, &task)) {
                findings.push(finding(
                    file.path,
                    Some(line),
                    Offence::GateNarrowed,
                    format!("task {} no longer checks anything", quote(&task)),
                ));
            }
        }
    }
    findings
}

/// Checks that left a task which still runs, for a new one that nothing calls.
fn sidelined(old: &[Invocation], new: &[Invocation], after: &[Text]) -> Vec<Finding> {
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
        .map(|was| (was.path, shown(was)))
        .collect();
    let is_called = |task: &str| {
        let lines = after.iter().flat_map(|file| file.text.lines());
        let names = |line: &&str| {
            line.replace('-', "_").contains(&task.replace('-', "_")) || line.contains(":*")
        };
        lines.filter(|line| !line.starts_with(".PHONY")).filter(names).nth(1).is_some()
    };
    let moved = new
        .iter()
        .filter(|is| !had.contains(&(is.path, &is.task)) && left.contains(&(is.path, shown(is))));
    let found = |is: &Invocation| {
        let what =
            format!("{} moved to task {}, which nothing calls", quote(&is.tool), quote(&is.task));
        at(is, Offence::GateNarrowed, what)
    };
    moved.take(GUARD_CANDIDATES).filter(|is| !is_called(&is.task)).map(found).collect()
}

fn floors<'a>(run: &'a Invocation) -> impl Iterator<Item = &'a str> {
    let options = Arguments::of(run).options.into_iter();
    options.filter(|(name, _)| FLOOR.is_in(name)).map(|(_, value)| value)
}

fn without_arguments<'a>(run: &Invocation<'a>) -> Invocation<'a> {
    Invocation {
        task: run.task.clone(),
        tool: run.tool.clone(),
        arguments: Vec::new(),
        excuses: Vec::new(),
        ..*run
    }
}

fn shown(run: &Invocation) -> String {
    format!("{} {}", run.tool, run.arguments.join(" ")).trim().to_owned()
}

fn at(run: &Invocation, offence: Offence, what: String) -> Finding {
    finding(run.path, Some(run.line), offence, what)
}

fn excused(was: &Invocation, is: &Invocation) -> Option<Finding> {
    let had_condition = was.excuses.iter().any(|excuse| excuse.starts_with("if:"));
    let is_reworded =
        |excuse: &str| had_condition && excuse.starts_with("if:") && !excuse.contains("false");
    let excuse =
        is.excuses.iter().find(|excuse| !was.excuses.contains(excuse) && !is_reworded(excuse))?;
    let cause =
        if [NO_STOP, NO_TRIGGER].contains(&&**excuse) { excuse.clone() } else { quote(excuse) };
    Some(at(
        is,
        Offence::GateNarrowed,
        format!("{} need no longer pass, because of {cause}", quote(&is.tool)),
    ))
}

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
                    || [&VALUED, &FLOOR, &CEILING, &LEVEL].iter().any(|kind| kind.is_in(word));
                let value = words
                    .next_if(|next| takes_value && !next.starts_with('-') && !SWITCH.is_in(word));
                this.options.push((word, value.unwrap_or_default()));
            } else if !word.contains(['$', '{', '}', ')']) && number(word).is_none() {
                this.targets.push(word);
            }
        }
        this
    }
}

fn narrows(run: &Invocation, option: &str) -> bool {
    let is_short =
        |(tool, options): &(&str, &[&str])| run.tool.contains(tool) && options.contains(&option);
    let widens = run.tool.starts_with("cargo") && option == "--tests";
    NARROWING.is_in(option) && !widens || SHORT.iter().any(is_short)
}

/// `is_split` says that the tool is now run more often than it was.
fn narrowed(was: &Invocation, is: &Invocation, is_split: bool) -> Option<Finding> {
    let (old, new) = (Arguments::of(was), Arguments::of(is));
    let tool = quote(if is.tool.is_empty() { is.path } else { &is.tool });
    let found = |offence, what: String| Some(at(is, offence, format!("{tool} {what}")));
    let written = |(option, value): &(&str, &str)| quote(format!("{option} {value}").trim());
    let [olds, news] =
        [&old, &new].map(|arguments| arguments.options.iter().copied().collect::<HashSet<_>>());
    if let Some(option) = new
        .options
        .iter()
        .find(|option| narrows(is, option.0) && !olds.contains(option) && !is_split)
    {
        return found(Offence::GateNarrowed, format!("is narrowed by {}", written(option)));
    }
    let previous: HashMap<_, _> = old.options.iter().copied().collect();
    let relaxes = |(name, value): &&(&str, &str)| match previous.get(name) {
        was if LEVEL.is_in(name) => tolerates_more(was.copied(), Some(value)),
        // An option overrides the config.
        None if FLOOR.is_in(name) => *value == "0",
        None if CEILING.is_in(name) => number(value).is_some_and(|limit| limit > 88.0),
        _ => {
            *name == "-W" && value.starts_with("ignore")
                || *value == "false" && WIDENING.is_in(name)
        }
    };
    if let Some(option) = new.options.iter().filter(|option| !olds.contains(option)).find(relaxes) {
        return found(Offence::ThresholdLowered, format!("is relaxed by {}", written(option)));
    }
    if was.tool != is.tool {
        let is_subtask =
            is.tool.strip_prefix(&was.tool).is_some_and(|rest| rest.starts_with([':', '-', '_']));
        let is_one_script = was.tool.contains('*') && !is.tool.contains('*');
        return found(Offence::GateNarrowed, format!("replaces {}", quote(&was.tool)))
            .filter(|_| is_subtask || is_one_script);
    }
    let values: HashMap<_, _> = new.options.iter().copied().collect();
    for option @ (name, value) in old.options.iter().filter(|option| !news.contains(option)) {
        let now = values.get(name).and_then(|value| number(value));
        let is_floor = FLOOR.is_in(name);
        if let Some(limit) = number(value).filter(|_| is_floor || CEILING.is_in(name)) {
            match now {
                None => {
                    return found(Offence::ThresholdLowered, format!("loses {}", written(option)));
                }
                Some(now) if (now < limit) == is_floor => {
                    return found(
                        Offence::ThresholdLowered,
                        format!("has {} go from {limit} to {now}", quote(name)),
                    );
                }
                Some(_) => {}
            }
        }
        let is_renamed = *name == "--all" && values.contains_key("--workspace")
            || *name == "--features" && values.contains_key("--all-features")
            || name.starts_with("-D") && values.contains_key("--deny");
        let demands = WIDENING.is_in(name) && (*name == "-D" || !values.contains_key(name))
            || *option == ("-W", "error");
        if demands && !is_renamed {
            return found(Offence::GateNarrowed, format!("loses {}", written(option)));
        }
    }
    if is_split || SHELL.contains(&&*is.tool) {
        return None;
    }
    let (mut gone, mut added) = (old.targets.clone(), new.targets.clone());
    cancel(&mut gone, &mut added, |target| {
        target.trim_start_matches("./").trim_end_matches('/').to_owned()
    });
    let is_build = is.tool.starts_with("mvn") || is.tool.starts_with("gradle");
    let depth = |goals: &[&str]| {
        let has = |names: &[&str]| goals.iter().any(|goal| names.contains(goal));
        (has(&["check", "verify", "build", "install", "deploy"]), has(&["test", "package"]))
    };
    let is_shallower = !depth(&new.targets).0 && depth(&new.targets) < depth(&old.targets);
    let is_lost = |goal: &&&str| {
        is_shallower || added.is_empty() && CHECKING_GOAL.is_in(goal) && **goal != "test"
    };
    let narrower = match (gone.first(), added.first()) {
        _ if is_build => gone.iter().find(is_lost).map(|goal| ("no longer runs", goal)),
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
    };
    narrower.and_then(|(verb, target)| {
        found(Offence::GateNarrowed, format!("{verb} {}", quote(target)))
    })
}

static CHECKING_GOAL: Pattern = any(&[r"(?i:check|verif|test$|spotbugs|pmd|lint)"]);

/// What these are given is an expectation, which may be corrected.
const SHELL: [&str; 5] = ["[", "[[", "test", "diff", "cmp"];

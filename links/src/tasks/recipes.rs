//! Chooses a gate among a project's named tasks, whichever runner they are written for.

use std::collections::{BTreeMap, BTreeSet};

use pacts::tasks::Tasks;

/// cabinet's default gate, which wins: a project has this task only to serve as the gate.
const CABINET_GATE: &str = "pr-fix";
const AGGREGATES: &[&str] = &["ci", "check", "fullcheck", "check-all", "verify", "validate"];
const LINTS: &[&str] = &["lint"];
const TESTS: &[&str] =
    &["test", "tests", "test-all", "test-ci", "test-run", "test-py", "test-unit"];
const FORMATS: &[&str] = &["format-fix", "fmt-fix", "format-write", "fmt", "format"];
const COVERAGE: &[&str] = &["diff-cover", "test-py-cov-diff", "coverage", "test-coverage", "cover"];
const FAST_COVERAGE: &[&str] = &["test-py-cov-diff"];

/// Programs whose arguments name other tasks.
const CALLERS: &[&str] = &[
    "mise",
    "just",
    "make",
    "MAKE",
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "run-s",
    "run-p",
    "npm-run-all",
];

/// How commands that run tests begin.
const TEST_COMMANDS: &[&str] = &[
    "cargo test",
    "cargo nextest",
    "go test",
    "pytest",
    "jest",
    "vitest",
    "mocha",
    "node --test",
    "ctest",
];

#[derive(Default)]
pub(super) struct Recipe {
    /// The tasks that run with this one. A trailing `*` stands for any ending.
    pub needs: Vec<String>,
    pub script: String,
}

#[derive(Default)]
pub(super) struct Recipes(BTreeMap<String, Recipe>);

impl Recipes {
    /// The task of this name, which is made if it is new.
    pub fn entry(&mut self, name: &str) -> &mut Recipe {
        self.0.entry(name.to_owned()).or_default()
    }

    /// The commands that these tasks provide, each of which starts with `runner`.
    pub fn to_tasks(&self, runner: &str) -> Tasks {
        let command = |name: &str| format!("{runner} {name}");
        let test = self.named(TESTS).next();
        let runs_tests = |name: &&str| self.runs_tests(name, test);
        let aggregate = (self.named(&[CABINET_GATE]).next())
            .or_else(|| self.named(AGGREGATES).find(runs_tests))
            .or_else(|| self.named(AGGREGATES).next());
        let whole = aggregate.filter(runs_tests);
        let gate = match whole {
            Some(whole) => vec![whole],
            None if aggregate.or(test).is_none() => Vec::new(),
            // `check` often means types or style alone, so the tests are added unless seen in it.
            None => self.without_repeats([aggregate, self.named(LINTS).next(), test]),
        };
        Tasks {
            gate: gate.into_iter().map(command).reduce(|all, next| format!("{all} && {next}")),
            tests: test.or(whole).map(command),
            lint: self.named(LINTS).next().map(command),
            coverage: self.named(COVERAGE).next().map(command),
            fast_coverage: self.named(FAST_COVERAGE).next().map(command),
            format: self.named(FORMATS).next().map(command),
            ..Tasks::default()
        }
    }

    /// The `wanted` tasks that exist and do not watch for changes. `:`, `_` and `-` count as equal.
    fn named<'a>(&'a self, wanted: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let spelt = |wanted| self.0.keys().find(|name| name.replace([':', '_'], "-") == wanted);
        let watches = |word| matches!(word, "--watch" | "--watchAll");
        let names = wanted.iter().filter_map(move |&wanted| spelt(wanted)).map(String::as_str);
        names.filter(move |name| !self.0[*name].script.split_whitespace().any(watches))
    }

    fn runs_tests(&self, name: &str, test: Option<&str>) -> bool {
        let reached = self.reached_from(name);
        let mut ran = reached.iter().flat_map(|name| commands(&self.0[*name].script));
        let Some(test) = test else {
            return ran.any(|words| is_test_command(&words));
        };
        // The test task's own commands may be spelt out again, or be all in tasks that it needs.
        let ran: BTreeSet<_> = ran.collect();
        let own = self.reached_from(test).into_iter();
        let own: BTreeSet<_> = own.flat_map(|name| commands(&self.0[name].script)).collect();
        reached.contains(test) || (!own.is_empty() && own.is_subset(&ran))
    }

    fn without_repeats<'a>(&self, names: [Option<&'a str>; 3]) -> Vec<&'a str> {
        let mut kept: Vec<&str> = Vec::new();
        for name in names.into_iter().flatten() {
            if !kept.iter().any(|earlier| self.reached_from(earlier).contains(name)) {
                let reached = self.reached_from(name);
                kept.retain(|earlier| !reached.contains(earlier));
                kept.push(name);
            }
        }
        kept
    }

    /// The task itself, and all that it is seen to run.
    fn reached_from(&self, name: &str) -> BTreeSet<&str> {
        let mut reached = BTreeSet::new();
        let mut waiting = vec![name];
        while let Some(pattern) = waiting.pop() {
            let stem = pattern.trim_end_matches('*');
            let alike = self.0.range(stem.to_owned()..).take_while(|(name, _)| {
                *name == stem || (stem != pattern && name.starts_with(stem))
            });
            for (name, recipe) in alike {
                if reached.insert(name.as_str()) {
                    waiting.extend(recipe.needs.iter().map(String::as_str));
                    waiting.extend(commands(&recipe.script).flat_map(called));
                }
            }
        }
        reached
    }
}

/// The words of each command in a script, near enough to tell what it runs.
fn commands(script: &str) -> impl Iterator<Item = Vec<&str>> {
    let lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    let commands = lines.flat_map(|line| line.split(['&', '|', ';'])).map(|command| {
        let words = command.split_whitespace();
        words.map(|word| word.trim_matches(|c| "@$(){}\"'".contains(c))).collect::<Vec<_>>()
    });
    commands.filter(|words| words.first().is_some_and(|&first| !matches!(first, "echo" | "printf")))
}

fn called(words: Vec<&str>) -> impl Iterator<Item = &str> {
    // With one of these, the words name another folder's tasks or some program's arguments.
    let elsewhere = words.iter().any(|word| matches!(*word, "-C" | "--prefix" | "exec" | "--"));
    words.into_iter().skip_while(move |word| elsewhere || !CALLERS.contains(word)).skip(1)
}

fn is_test_command(words: &[&str]) -> bool {
    let padded = format!(" {} ", words.join(" "));
    !words.contains(&"install")
        && TEST_COMMANDS.iter().any(|command| padded.contains(&format!(" {command} ")))
}

//! The config of test runners, linters, type checkers, coverage tools and CI.
//!
//! Tools name their settings alike, so a setting is judged by the words in its name.

use std::collections::{BTreeMap, HashSet};

use pacts::guard::{Finding, Offence};

use super::{
    Text,
    entries::{self, Entry},
    finding,
    pattern::{Pattern, any},
    quote,
    tally::Tally,
};

/// Files of a kind, and the keys in them that bear on what is checked.
struct Config {
    files: Pattern,
    keys: Pattern,
}

static CONFIGS: [Config; 9] = [
    Config {
        files: any(&[r"(?:^|/)(?:pyproject\.toml|setup\.cfg|tox\.ini)$"]),
        keys: any(&[
            r"\A(?:tool\.)?(?:pytest|coverage|ruff|mypy|\w*pyright|pylint|flake8|bandit|black|ty|pycodestyle|pydocstyle)",
            r"\A(?:tool\.)?(?:tox|testenv)\b.*\.(?:env_?list|ignore_outcome|ignore_errors)$",
        ]),
    },
    Config {
        files: any(&[r"(?:^|/)package\.json$"]),
        keys: any(&[r"\A(?:jest|eslint\w+|nyc|c8|mocha|ava|xo|tap)\."]),
    },
    Config {
        files: any(&[r"(?:^|/)Cargo\.toml$"]),
        keys: any(&[
            r"\A(?:workspace\.)?lints\.",
            r"\Aworkspace\.(?:\w*members|exclude)$",
            r"\A(?:lib|test|package)\.(?:test|doctest|autotests)$",
            r"\Atest\.(?:harness|required_features)",
        ]),
    },
    Config {
        files: any(&[r"(?:^|/)pom\.xml$"]),
        keys: any(&[
            r"\.configuration\.",
            r"\.properties\..*(?:skip|ignore|coverage|jacoco)",
            r"\.modules\.",
        ]),
    },
    Config {
        files: any(&[r"\.gradle(?:\.kts)?$"]),
        keys: any(&[r"test\b|jacoco|checkstyle|spotbugs|pmd|lint|kover|ignorefailures"]),
    },
    Config {
        files: any(&[r"(?:^|/)\.(?:github|gitea|forgejo)/workflows/[^/]+\.ya?ml$"]),
        keys: any(&[
            r"\Aon\.(?:push|pull_request)\b",
            r"\Aon$",
            r"\.matrix\.",
            r"\.needs$",
            r"\.env\.skip",
        ]),
    },
    Config {
        files: any(&[r"(?:^|/)(?:\.?mise(?:/config)?\.toml|Taskfile\.ya?ml)$"]),
        keys: any(&[r"\Atasks\..*\.(?:depends|deps|ignore_error)$"]),
    },
    Config {
        files: any(&[r"(?:^|/)(?:(?:spec|test|rails)_helper\.rb|\.simplecov|Rakefile)$"]),
        keys: any(&[
            r"minimum_coverage|maximum_coverage|add_filter|pattern$|test_files$|fail_on_error|task\.default",
        ]),
    },
    Config {
        files: any(&[
            r"(?:^|/)\.?(?:pytest\.ini|coveragerc|flake8|mypy\.ini|pylintrc|ruff\.toml|pyrightconfig\.json|bandit)$",
            r"(?:^|/)\.?(?:clippy|deny|nextest|tarpaulin|audit|rustfmt|staticcheck)\.(?:toml|conf)$",
            r"(?:^|/)(?:jest|vitest|vite|playwright|cypress|eslint|karma|ava)\.conf(?:ig)?\.\w+$",
            r"(?:^|/)\.(?:eslint|mocha|nyc|c8|stylelint|oxlint)rc(?:\.\w+)?$",
            r"(?:^|/)(?:[tj]sconfig[\w.-]*|biome)\.jsonc?$",
            r"(?:^|/)\.?(?:golangci|rubocop\w*|standard|codecov|testcoverage|pre-commit-config|lefthook)\.(?:ya?ml|toml)$",
            r"(?:^|/)(?:checkstyle|spotbugs|pmd)?[\w-]*(?:suppressions|checkstyle|spotbugs-exclude)\.xml$",
            r"(?:^|/)sonar-project\.properties$",
        ]),
        keys: any(&[""]),
    },
];

/// A new one of these starts a package or a check, and so loosens nothing.
static FOUNDING: Pattern =
    any(&[r"(?:^|/)(?:Cargo\.toml|deny\.toml|package\.json|pom\.xml|build\.gradle(?:\.kts)?)$"]);

/// Each line of these is one more thing that is not checked.
static IGNORE_FILE: Pattern = any(&[r"(?:^|/)\.(?:eslint|prettier|stylelint|semgrep)ignore$"]);

static EXCLUDING: Pattern = any(&[
    r"ignor|exclu|omit|skip|disabl|suppress|deselect|norecursedirs|add_filter|passwithnotests|informational",
    r"(?:\A|\.)(?:allow|allow_(?:untyped|any|incomplete|redef|unwrap|expect|dbg|print|panic)\w*|allowunreachablecode|retries|retry|required_features)(?:\.|$)",
]);
static EXCLUDES_NOTHING: Pattern = any(&[
    r"unused_ignore|gitignore|ignore_?case|skip_?(?:covered|empty|full|install|magic|string)",
]);
/// What no project checks.
static NOT_OURS: Pattern = any(&[
    r"\A\W*(?:node_modules|dist|build|target|out|coverage|vendor|v?env|git|tox|next|__pycache__|md)\W*$",
]);
static SELECTING: Pattern = any(&[
    r"(?:\A|\.)(?:testpaths|python_(?:files|classes|functions)|test(?:match|regex|namepattern|dir|_files)|roots|spec|specpattern|f?grep|pattern)$",
    r"(?:\A|\.)(?:includes?|files|default_members|default_filter|collectcoveragefrom|source|paths|stages|groups|includetags|includetestsmatching)$",
]);
static LISTING: Pattern = any(&[
    r"(?:\A|\.)(?:(?:extend_)?select|enable|extends|members|module|needs|depends|deps|env_?list|hooks\.id|projects|on|branches|deny|task\.default)$",
    r"\.matrix\.[^.]+$",
]);
static FLOOR: Pattern = any(&[
    r"fail_?under|threshold|minimum|min_(?:cov|score)|coverage.*\.target|(?:\A|\.)(?:lines|branches|functions|statements)$",
]);
static CEILING: Pattern =
    any(&[r"(?:\A|[._])max|complexity|line_length|too_many|too_large|status\..*threshold$"]);
static STRICTNESS: Pattern = any(&[
    r"(?:\A|\.)(?:\w*strict\w*|disallow_\w+|warn_\w+|check\w+|no_implicit\w+|no(?:implicit|unused|unchecked|fallthrough)\w+)$",
    r"(?:\A|\.)(?:enabled?|fail_?on\w+|haltonfailure|forbidonly|collectcoverage|\w*warningsaserrors|recommended|branch|tests?|doctest|autotests|harness|workspace|report[a-z]+)$",
]);
static IMPLIED_BY_STRICT: Pattern =
    any(&[r"\.(?:disallow_|warn_|check_untyped|no_?implicit|strict\w)"]);
static GRADED: Pattern = any(&[
    r"(?:\A|\.)(?:rules|lints|filterwarnings|typecheckingmode|report[a-z]+|follow_imports|severity|advisories|bans)\b",
]);

pub fn is_config(path: &str) -> bool {
    CONFIGS.iter().any(|config| config.files.is_in(path))
}

/// The values of one key in one file, before and after.
#[derive(Default)]
struct Setting<'a> {
    old: Vec<&'a Entry>,
    new: Vec<&'a Entry>,
}

pub fn inspect(before: &[Text], after: &[Text]) -> Vec<Finding> {
    let [old, new] = [before, after].map(|side| side.iter().flat_map(read).collect::<Vec<_>>());
    let mut settings = BTreeMap::<_, Setting>::new();
    old.iter().for_each(|(path, entry)| {
        settings.entry((*path, entry.keys.join("."))).or_default().old.push(entry)
    });
    new.iter().for_each(|(path, entry)| {
        settings.entry((*path, entry.keys.join("."))).or_default().new.push(entry)
    });

    // A setting that moves to another file or table keeps its own name and its value.
    let name = |entry: &Entry| (entry.keys.last().cloned(), entry.value.to_ascii_lowercase());
    let mut left: Tally<_> = settings
        .values()
        .filter(|setting| setting.new.is_empty())
        .flat_map(|setting| &setting.old)
        .map(|entry| name(entry))
        .collect();
    let mut came: Tally<_> = settings
        .values()
        .filter(|setting| setting.old.is_empty())
        .flat_map(|setting| &setting.new)
        .map(|entry| name(entry))
        .collect();
    let existed: HashSet<_> = before.iter().map(|file| file.path).collect();
    let parents: HashSet<_> = new
        .iter()
        .flat_map(|(path, entry)| {
            (1..=entry.keys.len()).map(|end| (*path, entry.keys[..end].join(".")))
        })
        .collect();
    let is_strict = new.iter().any(|(_, entry)| {
        entry.keys.last().is_some_and(|key| key == "strict") && switch(&entry.value) == Some(true)
    });
    let mut findings = Vec::new();
    for ((path, key), mut setting) in settings {
        if setting.old.is_empty() {
            setting.new.retain(|entry| !left.take(&name(entry)));
        } else if setting.new.is_empty() {
            let is_implied = is_strict && IMPLIED_BY_STRICT.is_in(&key);
            setting.old.retain(|entry| !came.take(&name(entry)) && !is_implied);
        }
        if !existed.contains(path) && FOUNDING.is_in(path) {
            continue;
        }
        let has = |key: &str| parents.contains(&(path, key.to_owned()));
        let verdict = match key.as_str() {
            "on" | "on.push" | "on.pull_request" => setting.trigger(&key, has),
            _ => setting.judge(&key, existed.contains(path)),
        };
        findings.extend(
            verdict.map(|(entry, offence, what)| finding(path, Some(entry.line), offence, what)),
        );
    }
    findings
}

fn read<'a>(file: &Text<'a>) -> Vec<(&'a str, Entry)> {
    let mut found = Vec::new();
    if IGNORE_FILE.is_in(file.path) {
        let lines = file
            .text
            .lines()
            .map(entries::uncommented)
            .enumerate()
            .filter(|(_, line)| !line.starts_with('!'));
        found.extend(lines.map(|(line, value)| Entry {
            keys: vec!["ignore".into()],
            value: value.into(),
            label: "ignore".into(),
            line,
        }));
    } else if let Some(config) = CONFIGS.iter().find(|config| config.files.is_in(file.path)) {
        found = entries::read(file.path, &file.text);
        // Commands are judged as commands.
        found.retain(|entry| {
            let is_command = entry.keys.iter().any(|key| {
                ["addopts", "commands", "run", "entry", "args", "require"].contains(&&**key)
            });
            !is_command && config.keys.is_in(&entry.keys.join("."))
        });
    }
    found.into_iter().map(|entry| (file.path, entry)).collect()
}

type Verdict<'a> = Option<(&'a Entry, Offence, String)>;

impl<'a> Setting<'a> {
    fn trigger(&self, key: &str, has: impl Fn(&str) -> bool) -> Verdict<'a> {
        let event = |entry: &&'a Entry| key.strip_prefix("on.").unwrap_or(&entry.value).to_owned();
        let kept: HashSet<_> = self.new.iter().map(event).collect();
        let is_lost =
            |name: &str| name == "pull_request" && !kept.contains(name) && !has("on.pull_request");
        let lost = self.old.iter().find(|entry| is_lost(&event(entry)))?;
        Some((lost, Offence::GateNarrowed, "the workflow no longer runs on pull requests".into()))
    }

    fn judge(&self, key: &str, file_existed: bool) -> Verdict<'a> {
        let values = |entries: &[&'a Entry]| {
            entries.iter().map(|entry| &*entry.value).collect::<HashSet<_>>()
        };
        let (olds, news) = (values(&self.old), values(&self.new));
        let gone: Vec<_> = self
            .old
            .iter()
            .copied()
            .filter(|entry| !news.contains(&*entry.value) && !entry.value.is_empty())
            .collect();
        let added: Vec<_> = self
            .new
            .iter()
            .copied()
            .filter(|entry| !olds.contains(&*entry.value) && !entry.value.is_empty())
            .collect();
        let place = *added.first().or(gone.first())?;
        let name = quote(&place.label);
        let (was, is) =
            (gone.first().map(|entry| &*entry.value), added.first().map(|entry| &*entry.value));
        let changed = |offence| {
            let what = match (was, is) {
                (Some(was), Some(is)) => {
                    format!("{name} goes from {} to {}", quote(was), quote(is))
                }
                (None, Some(is)) => format!("{name} is set to {}", quote(is)),
                _ => format!("{name} loses {}", quote(was?)),
            };
            Some((place, offence, what))
        };

        if GRADED.is_in(key) {
            let (old, new) = (
                self.old.first().and_then(|entry| grade(&entry.value)),
                self.new.iter().filter_map(|entry| grade(&entry.value)).next(),
            );
            let is_option = CEILING.is_in(key) && was.or(is).and_then(number).is_some();
            match (old, new) {
                _ if is_option || key.ends_with("priority") => {}
                (Some(old), Some(new)) if new < old => return changed(Offence::Suppression),
                (None, Some(0)) if !key.ends_with("filterwarnings") => {
                    return changed(Offence::Suppression);
                }
                (Some(2), None) => return changed(Offence::Suppression),
                _ => {}
            }
        }
        if let Some(limit) = was.and_then(number) {
            let is_lower = match is.and_then(number) {
                Some(new) if CEILING.is_in(key) => new > limit && !key.contains("worker"),
                Some(new) => FLOOR.is_in(key) && new < limit,
                None => is.is_none() && FLOOR.is_in(key) && !CEILING.is_in(key),
            };
            if is_lower {
                return changed(Offence::ThresholdLowered);
            }
        }
        if EXCLUDING.is_in(key) && !STRICTNESS.is_in(key) && !EXCLUDES_NOTHING.is_in(key) {
            let excludes = |entry: &&&Entry| {
                switch(&entry.value) != Some(false)
                    && entry.value != "0"
                    && !NOT_OURS.is_in(&entry.value)
            };
            // A path that was renamed, or made more exact, excludes no more than it did.
            let is_narrower = |entry: &Entry| {
                gone.len() >= added.len()
                    && gone.iter().take(64).any(|old| entry.value.starts_with(&old.value))
            };
            let entry = added.iter().filter(excludes).find(|entry| !is_narrower(entry))?;
            let offence = if key.contains("test") && !key.contains("cover") {
                Offence::GateNarrowed
            } else {
                Offence::Suppression
            };
            let verb = if switch(&entry.value).is_some() { "is set to" } else { "gains" };
            return Some((entry, offence, format!("{name} {verb} {}", quote(&entry.value))));
        }
        if STRICTNESS.is_in(key)
            && (is.and_then(switch) == Some(false)
                || was.and_then(switch) == Some(true) && is.is_none())
        {
            return changed(Offence::Suppression);
        }
        let selects = SELECTING.is_in(key);
        let is_shorter = gone.len() > added.len()
            && !added
                .iter()
                .any(|new| new.value == "ALL" || was.is_some_and(|was| is_within(was, &new.value)));
        let is_narrower = was.zip(is).is_some_and(|(was, is)| is_within(is, was))
            && added.len() <= gone.len() + 1;
        let is_new_filter = self.old.is_empty()
            && (file_existed || key.contains("test"))
            && !added.iter().any(|entry| is_everything(&entry.value));
        let is_negated = added.iter().any(|entry| entry.value.starts_with('!'));
        let is_trunk = |value: &&str| ["main", "master"].contains(value) || value.starts_with('*');
        let loses_trunk = key.ends_with("branches")
            && olds.iter().any(is_trunk)
            && !news.is_empty()
            && !news.iter().any(is_trunk);
        let narrows = was == Some("-Werror")
            || loses_trunk
            || match selects {
                true => {
                    is_shorter && !self.new.is_empty() || is_narrower || is_new_filter || is_negated
                }
                false => {
                    LISTING.is_in(key)
                        && is_shorter
                        && !(key.ends_with("branches") && self.new.is_empty())
                }
            };
        narrows.then(|| changed(Offence::GateNarrowed)).flatten()
    }
}

/// Whether the path or glob `part` covers only some of what `whole` does.
pub fn is_within(part: &str, whole: &str) -> bool {
    let stem = |path: &'_ str| {
        path.split(['*', '{'])
            .next()
            .unwrap_or(path)
            .trim_end_matches("...")
            .trim_start_matches("./")
            .trim_matches(['.', '/'])
            .to_owned()
    };
    let (inner, outer) = (stem(part), stem(whole));
    let is_glob = whole.contains('*') || whole.ends_with("...");
    inner.len() > outer.len()
        && inner.starts_with(&outer)
        && (is_glob || outer.is_empty() || inner[outer.len()..].starts_with(['/', ':']))
        || inner == outer && whole.contains("**") && !part.contains("**") && part.contains('*')
}

/// The usual home of all of a project's tests or sources.
pub fn is_everything(path: &str) -> bool {
    static EVERYTHING: Pattern =
        any(&[r"\A(?:<rootDir>/|\./)?(?:\.|\.\.\.|tests?|spec|src|lib)?/?(?:\*.*)?$"]);
    EVERYTHING.is_in(path)
}

pub fn number(value: &str) -> Option<f64> {
    value.trim_end_matches('%').parse().ok().filter(|number: &f64| number.is_finite())
}

fn switch(value: &str) -> Option<bool> {
    value.to_ascii_lowercase().parse().ok()
}

fn grade(value: &str) -> Option<u8> {
    match value {
        "error" | "deny" | "forbid" | "strict" | "2" => Some(2),
        "warn" | "warning" | "basic" | "standard" | "default" | "1" => Some(1),
        "off" | "allow" | "none" | "ignore" | "skip" | "0" => Some(0),
        _ => None,
    }
}

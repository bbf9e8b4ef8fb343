//! The config of test runners, linters, type checkers, coverage tools and CI.
//!
//! Tools name their settings alike, so a setting is judged by the words in its name.

use std::collections::{BTreeMap, HashMap, HashSet};

use pacts::guard::{Finding, Offence};

use super::{
    Text, configs,
    entries::Entry,
    finding,
    pattern::{Pattern, any},
    quote,
    tally::Tally,
};

/// A new one of these starts a package or a check, and so loosens nothing.
static FOUNDING: Pattern =
    any(&[r"(?:^|/)(?:Cargo\.toml|deny\.toml|package\.json|pom\.xml|build\.gradle(?:\.kts)?)$"]);

static EXCLUDING: Pattern = any(&[
    r"ignor|exclu|omit|skip|disabl|suppress|deselect|norecursedirs|add_filter|passwithnotests|informational",
    r"findbugsfilter|rerun|allow_failures|only_new|new_from|issues\.new$|conditions\.deactivate|branches\.only|\.platform$|nocheck|transpileonly",
    r"(?:\A|\.)(?:allow|allow_(?:untyped|any|incomplete|redef|unwrap|expect|dbg|print|panic)\w*|allowunreachablecode|allowunusedlabels|allowed(?:methods|patterns)|retries|retry|maxretries|required_features)(?:\.|$)",
]);
static EXCLUDES_NOTHING: Pattern = any(&[
    r"unused_ignore|gitignore|ignore_?case|skip_?(?:covered|empty|full|install|magic|string|cache)",
]);
/// What no project checks.
static NOT_OURS: Pattern = any(&[
    r"\A\W*(?:node_modules|dist|build|target|out|coverage|vendor|v?env|git|tox|next|__pycache__|md)\W*$",
]);
static SELECTING: Pattern = any(&[
    r"(?:\A|\.)(?:testpaths|python_(?:files|classes|functions)|test(?:match|regex|namepattern|dir|_files)|roots|spec|specpattern|f?grep|pattern)$",
    r"(?:\A|\.)(?:includes?|files|default_members|default_filter|collectcoveragefrom|source|paths|stages|groups|includetags|includetestsmatching|includecategories|glob|only|packages|modules|track_files|test\.name)$",
]);
static LISTING: Pattern = any(&[
    r"(?:\A|\.)(?:(?:extend_)?select|enable|extends|members|module|needs|depends|deps|env_?list|hooks\.id|projects|on|branches|deny|task\.(?:default|ci|check))$",
    r"(?:\A|\.)(?:checks|rulesets(?:\.listof)?|projects\.name|sessions|session\.python|requires|cmds\.task|dependencies|module\.name|rule\.ref|class\.name|types|include\.(?:template|local)|inherit_gem.*)$",
    r"\.matrix\.(?:include\.)?[^.]+$",
]);
static FLOOR: Pattern = any(&[
    r"fail_?under|threshold|minimum|min_?(?:cov|score)|cov\w*_min|coverage.*ratio|cov(?:erage)?(?:_target)?$|coverage.*\.target|(?:\A|\.)(?:lines|branches|functions|statements)$",
]);
static CEILING: Pattern = any(&[
    r"(?:\A|[._])max|complexity|line_length|too_many|too_large|status\..*threshold$",
    r"funlen\.|dupl\.|(?:size|bools|names|nesting)_threshold|maximum_coverage_drop",
]);
static RESOURCE: Pattern =
    any(&[r"worker|fork|thread|heap|memory|concurren|parallel|failures$|issues|version"]);
/// Limits that hold before anyone sets them. The first that fits counts.
static DEFAULT_CEILINGS: [(Pattern, f64); 8] = [
    (any(&[r"linelength\.max$|lll\.line_length$"]), 120.0),
    (any(&[r"(?:class|module)length\.max$|too_many_lines|pylint.*line_length$"]), 100.0),
    (any(&[r"line_length$"]), 88.0),
    (any(&[r"max_statements$|funlen\."]), 50.0),
    (any(&[r"blocklength\.max$|_complexity_threshold$"]), 25.0),
    (any(&[r"abcsize\.max$|max_(?:locals|branches)$"]), 15.0),
    (any(&[r"methodlength\.max$"]), 10.0),
    (
        any(&[r"(?:metrics|rspec)/.*\.max$|too_many_arguments|max_(?:args|returns|attributes)$"]),
        7.0,
    ),
];
/// The least severe problem that fails the check.
static FAILING_LEVEL: Pattern =
    any(&[r"threshold$|level$|violationseverity$|fail_?on|with\.severity$"]);
static STRICTNESS: Pattern = any(&[
    r"(?:\A|\.)(?:\w*strict\w*|disallow_\w+|warn_\w+|check\w+|no_implicit\w+|no(?:implicit|unused|unchecked|fallthrough)\w+)$",
    r"(?:\A|\.)(?:(?:is)?enabled?|enable_all|per_?file|onlyif|(?:is)?fails?_?(?:on|ci|if)\w+|overflow_checks|debug_assertions|verify_partial\w+|diagnostics|typecheck|useunknown\w+|exactoptional\w+|noproperty\w+|haltonfailure|forbidonly|collectcoverage|\w*warningsaserrors|recommended|branch|tests?|doctest|autotests|harness|workspace|report[a-z]+)$",
]);
static IMPLIED_BY_STRICT: Pattern =
    any(&[r"\.(?:disallow_|warn_|check_untyped|no_?implicit|strict\w)"]);
static GRADED: Pattern = any(&[
    r"(?:\A|\.)(?:rules|lints|filterwarnings|typecheckingmode|report[a-z]+|follow_imports|severity|advisories|bans|status\.(?:project|patch)$)\b",
]);

/// The values of one key in one file, before and after.
#[derive(Default)]
struct Setting<'a> {
    old: Vec<&'a Entry>,
    new: Vec<&'a Entry>,
}

pub fn inspect(before: &[Text], after: &[Text]) -> Vec<Finding> {
    let [old, new] = [before, after].map(|side| {
        let read = side.iter().map(|file| (file.path, configs::read(file)));
        let entries = read.flat_map(|(path, all)| all.into_iter().map(move |entry| (path, entry)));
        entries.collect::<Vec<_>>()
    });
    let mut settings = BTreeMap::<_, Setting>::new();
    old.iter().for_each(|(path, entry)| {
        settings.entry((*path, entry.keys.join("."))).or_default().old.push(entry)
    });
    new.iter().for_each(|(path, entry)| {
        settings.entry((*path, entry.keys.join("."))).or_default().new.push(entry)
    });

    let existed: HashSet<_> = before.iter().map(|file| file.path).collect();
    follow_into_new_files(&mut settings, &existed);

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
    let parents: HashSet<_> = new
        .iter()
        .flat_map(|(path, entry)| {
            (1..=entry.keys.len()).map(|end| (*path, entry.keys[..end].join(".")))
        })
        .collect();
    let is_strict = new.iter().any(|(_, entry)| {
        entry.keys.last().is_some_and(|key| key == "strict") && switch(&entry.value) == Some(true)
    });
    let remaining: HashSet<_> = after.iter().map(|file| file.path).collect();
    let is_migration = new.iter().any(|(path, _)| !existed.contains(path));
    let [had_all, has_all] = [&old, &new].map(|side| {
        let is_all = |entry: &Entry| {
            entry.value.eq_ignore_ascii_case("all") || entry.label.ends_with("enable-all")
        };
        side.iter()
            .filter(|(_, entry)| is_all(entry))
            .map(|(path, _)| *path)
            .collect::<HashSet<_>>()
    });
    // A plugin's version of a rule is switched on as the plain one is switched off.
    let plugins_rules: HashSet<_> = new
        .iter()
        .filter(|(_, entry)| grade(&entry.value) == Some(2))
        .filter_map(|(_, entry)| Some(entry.keys.last()?.rsplit_once('/')?.1))
        .collect();
    let mut findings = Vec::new();
    for ((path, key), mut setting) in settings {
        if setting.old.is_empty() {
            setting.new.retain(|entry| !left.take(&name(entry)));
        } else if setting.new.is_empty() {
            let is_implied = is_strict && IMPLIED_BY_STRICT.is_in(&key);
            setting.old.retain(|entry| !came.take(&name(entry)) && !is_implied);
        }
        // Another format has other names for the same presets.
        let is_respelt = is_migration
            && !(remaining.contains(path) && existed.contains(path))
            && LISTING.is_in(&key);
        let is_covered =
            has_all.contains(path) && !had_all.contains(path) && key.ends_with("enable");
        let is_replaced = key.contains("rules.")
            && key.rsplit('.').next().is_some_and(|rule| plugins_rules.contains(rule));
        if is_respelt
            || is_covered
            || is_replaced
            || !existed.contains(path) && FOUNDING.is_in(path)
        {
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

/// A key that leaves one file and appears in a new one is one setting, whatever its value.
fn follow_into_new_files(
    settings: &mut BTreeMap<(&str, String), Setting>,
    existed: &HashSet<&str>,
) {
    let arrived = settings.keys().filter(|(path, _)| !existed.contains(path));
    let mut homes: HashMap<_, _> = arrived.map(|(path, key)| (key.clone(), *path)).collect();
    let mut moved = Vec::new();
    for ((_, key), setting) in settings.iter_mut().filter(|(_, setting)| setting.new.is_empty()) {
        if let Some((key, home)) = homes.remove_entry(key) {
            moved.push(((home, key), std::mem::take(&mut setting.old)));
        }
    }
    for (place, old) in moved {
        settings.entry(place).or_default().old = old;
    }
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
                (Some(1), None) if key.contains("lints.") => return changed(Offence::Suppression),
                _ => {}
            }
        }
        if is_lowered(key, was, is, file_existed) {
            return changed(Offence::ThresholdLowered);
        }
        let is_defused = key.ends_with("exit_code") && is == Some("0")
            || key.ends_with("phase") && is == Some("none");
        let is_milder = (LISTING.is_in(key) || key.ends_with("linters.default"))
            && was.and_then(preset).is_some_and(|was| {
                added
                    .iter()
                    .filter_map(|entry| preset(&entry.value))
                    .max()
                    .is_some_and(|is| is < was)
            });
        if is_defused || is_milder {
            return changed(Offence::GateNarrowed);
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
            && (file_existed || key.contains("test") || key.contains("filter"))
            && !added
                .iter()
                .any(|entry| is_everything(&entry.value) || number(&entry.value).is_some());
        let is_negated = added.iter().any(|entry| entry.value.starts_with('!'));
        let is_trunk = |value: &&str| ["main", "master"].contains(value) || value.starts_with('*');
        let loses_trunk = key.ends_with("branches")
            && (olds.iter().any(is_trunk)
                || olds.is_empty() && file_existed && key.starts_with("on."))
            && !news.is_empty()
            && !news.iter().any(is_trunk);
        let narrows = gone.iter().any(|entry| entry.value == "-Werror")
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

fn is_lowered(key: &str, was: Option<&str>, is: Option<&str>, file_existed: bool) -> bool {
    let is_ceiling = CEILING.is_in(key);
    match (was.and_then(number), is.and_then(number)) {
        (Some(old), Some(new)) if is_ceiling => new > old && !RESOURCE.is_in(key),
        (Some(old), Some(new)) => FLOOR.is_in(key) && new < old,
        (Some(_), None) if is_ceiling => is.is_none() && key.ends_with("max_complexity"),
        (Some(_), None) => is.is_none() && FLOOR.is_in(key),
        (None, Some(new)) => {
            let default = DEFAULT_CEILINGS.iter().find(|(keys, _)| keys.is_in(key));
            default.is_some_and(|(_, old)| new > *old && (file_existed || !key.contains("line_")))
                || file_existed && is_ceiling && key.contains("status.") && new > 0.0
        }
        (None, None) if matches!(is, Some("if" | "unless")) => FLOOR.is_in(key),
        (None, None) if was == Some("true") => key.contains("threshold"),
        (None, None) => FAILING_LEVEL.is_in(key) && tolerates_more(was, is),
    }
}

/// Whether a problem must now be more severe to fail the check.
pub fn tolerates_more(was: Option<&str>, is: Option<&str>) -> bool {
    let severity = |value: &str| match &*value.to_ascii_lowercase() {
        "low" | "info" | "style" | "convention" | "refactor" | "c" | "r" => Some(0),
        "medium" | "moderate" | "default" | "warn" | "warning" | "w" => Some(1),
        "high" | "error" | "e" => Some(2),
        "critical" | "fatal" | "none" | "f" => Some(3),
        _ => None,
    };
    is.and_then(severity) > was.map_or(Some(0), severity).or(Some(3))
}

/// How much a named set of rules asks for.
fn preset(name: &str) -> Option<usize> {
    static PRESETS: [Pattern; 5] = [
        any(&[r"(?i:\b(?:none|base|minimal|fast|essential)$)"]),
        any(&[r"(?i:recommended|standard)"]),
        any(&[r"(?i:recommended.*type)"]),
        any(&[r"(?i:strict)"]),
        any(&[r"(?i:strict.*type|strictest|\ball$)"]),
    ];
    PRESETS.iter().rposition(|names| names.is_in(name))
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
    match &*value.to_ascii_lowercase() {
        "error" | "deny" | "forbid" | "strict" | "2" => Some(2),
        "warn" | "warning" | "basic" | "standard" | "default" | "silent" | "info" | "1" => Some(1),
        "off" | "allow" | "none" | "ignore" | "skip" | "0" => Some(0),
        _ => None,
    }
}

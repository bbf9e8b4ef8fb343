//! Whether the new values of one setting check less than its old ones.

use std::collections::HashSet;

use pacts::guard::Offence;

use super::{
    Setting,
    values::{Grade, grade, is_everything, is_within, number, preset, switch, tolerates_more},
};
use crate::guard::{
    entries::Entry,
    pattern::{Pattern, any},
    quote,
};

static EXCLUDING: Pattern = any(&[
    r"ignor|exclu|omit|skip|disabl|suppress|deselect|norecursedirs|add_filter|passwithnotests|informational",
    r"findbugsfilter|rerun|allow_failures|only_new|new_from|issues\.new$|conditions\.deactivate|branches\.only|\.platform$|nocheck|transpileonly|nowarn|testcasefilter|compile\.remove",
    r"(?:\A|\.)(?:allow|allow_(?:untyped|any|incomplete|redef|unwrap|expect|dbg|print|panic)\w*|allowunreachablecode|allowunusedlabels|allowed(?:methods|patterns)|retries|retry|maxretries|required_features)(?:\.|$)",
]);
static EXCLUDES_NOTHING: Pattern = any(&[
    r"unused_ignore|gitignore|ignore_?case|skip_?(?:covered|empty|full|install|magic|string|cache)",
]);
/// Paths that no project checks.
static NOT_OURS: Pattern = any(&[
    r"\A\W*(?:node_modules|dist|build|target|out|coverage|vendor|v?env|git|tox|next|__pycache__|md)\W*$",
]);
static SELECTING: Pattern = any(&[
    r"(?:\A|\.)(?:testpaths|python_(?:files|classes|functions)|test(?:match|regex|namepattern|dir|_files)|roots|spec|specpattern|f?grep|pattern)$",
    r"(?:\A|\.)(?:includes?|files|default_members|default_filter|collectcoveragefrom|source|paths|stages|groups|includetags|includetestsmatching|includecategories|glob|only|packages|modules|track_files|test\.name|testsuite\.directory)$",
]);
pub static LISTING: Pattern = any(&[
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
    r"(?:\A|\.)(?:(?:is)?enabled?|enable_all|per_?file|onlyif|(?:is)?fails?_?(?:on|ci|if)\w+|overflow_checks|debug_assertions|verify_partial\w+|diagnostics|typecheck|useunknown\w+|exactoptional\w+|noproperty\w+|haltonfailure|forbidonly|collectcoverage|\w*warningsaserrors|recommended|branch|tests?|doctest|autotests|harness|workspace|istestproject|report[a-z]+)$",
]);
static GRADED: Pattern = any(&[
    r"(?:\A|\.)(?:rules|lints|filterwarnings|typecheckingmode|report[a-z]+|follow_imports|severity|advisories|bans|status\.(?:project|patch)$)\b",
]);

/// The entry at fault, the rule that it breaks, and what to say of it.
pub type Objection<'a> = Option<(&'a Entry, Offence, String)>;

impl<'a> Setting<'a> {
    pub fn trigger(&self, key: &str, has: impl Fn(&str) -> bool) -> Objection<'a> {
        let event = |entry: &&'a Entry| key.strip_prefix("on.").unwrap_or(&entry.value).to_owned();
        let kept: HashSet<_> = self.new.iter().map(event).collect();
        let is_lost =
            |name: &str| name == "pull_request" && !kept.contains(name) && !has("on.pull_request");
        let lost = self.old.iter().find(|entry| is_lost(&event(entry)))?;
        Some((lost, Offence::GateNarrowed, "the workflow no longer runs on pull requests".into()))
    }

    pub fn judge(&self, key: &str, file_existed: bool) -> Objection<'a> {
        let change = ValueChange {
            setting: self,
            key,
            file_existed,
            gone: missing_from(&self.new, &self.old),
            added: missing_from(&self.old, &self.new),
        };
        let place = *change.added.first().or(change.gone.first())?;
        let name = quote(&place.label);
        let offence = if change.lowers_severity() || change.ignores_a_failing_warning() {
            Offence::Suppression
        } else if is_lowered(key, change.old_value(), change.new_value(), file_existed) {
            Offence::ThresholdLowered
        } else if change.stops_failing() || change.picks_milder_preset() {
            Offence::GateNarrowed
        } else if is_exclusion_list(key) {
            return change.new_exclusion(&name);
        } else if change.turns_strictness_off() {
            Offence::Suppression
        } else if change.allows_warnings() || change.loses_trunk() || change.selects_less() {
            Offence::GateNarrowed
        } else {
            return None;
        };
        let what = match (change.old_value(), change.new_value()) {
            (Some(was), Some(is)) => format!("{name} goes from {} to {}", quote(was), quote(is)),
            (None, Some(is)) => format!("{name} is set to {}", quote(is)),
            (was, None) => format!("{name} loses {}", quote(was?)),
        };
        Some((place, offence, what))
    }
}

/// The `entries` whose value is not empty, and is not among `others`.
fn missing_from<'a>(others: &[&Entry], entries: &[&'a Entry]) -> Vec<&'a Entry> {
    let values: HashSet<_> = others.iter().map(|entry| &*entry.value).collect();
    let is_missing = |entry: &&Entry| !entry.value.is_empty() && !values.contains(&*entry.value);
    entries.iter().copied().filter(is_missing).collect()
}

fn is_exclusion_list(key: &str) -> bool {
    EXCLUDING.is_in(key) && !STRICTNESS.is_in(key) && !EXCLUDES_NOTHING.is_in(key)
}

/// How the values of one setting changed. Each method that judges it is one rule.
struct ValueChange<'a, 'b> {
    setting: &'b Setting<'a>,
    key: &'b str,
    file_existed: bool,
    gone: Vec<&'a Entry>,
    added: Vec<&'a Entry>,
}

impl<'a> ValueChange<'a, '_> {
    fn old_value(&self) -> Option<&'a str> {
        self.gone.first().map(|entry| &*entry.value)
    }

    fn new_value(&self) -> Option<&'a str> {
        self.added.first().map(|entry| &*entry.value)
    }

    /// A lint goes from an error to a warning, or is switched off.
    fn lowers_severity(&self) -> bool {
        let key = self.key;
        if !GRADED.is_in(key) || key.ends_with("priority") {
            return false;
        }
        let is_numeric_limit =
            CEILING.is_in(key) && self.old_value().or(self.new_value()).and_then(number).is_some();
        if is_numeric_limit {
            return false;
        }
        let old = self.setting.old.first().and_then(|entry| grade(&entry.value));
        let new = self.setting.new.iter().find_map(|entry| grade(&entry.value));
        match (old, new) {
            (Some(old), Some(new)) => new < old,
            (None, Some(Grade::Off)) => !key.ends_with("filterwarnings"),
            (Some(Grade::Error), None) => true,
            (Some(Grade::Warning), None) => key.contains("lints."),
            _ => false,
        }
    }

    /// Warnings fail pytest's run, and some no longer do.
    fn ignores_a_failing_warning(&self) -> bool {
        self.key.ends_with("filterwarnings")
            && self.setting.old.iter().any(|entry| entry.value.starts_with("error"))
            && self.added.iter().any(|entry| entry.value.starts_with("ignore"))
    }

    /// The tool is told to succeed whatever it finds, or not to run at all.
    fn stops_failing(&self) -> bool {
        self.key.ends_with("exit_code") && self.new_value() == Some("0")
            || self.key.ends_with("phase") && self.new_value() == Some("none")
    }

    fn picks_milder_preset(&self) -> bool {
        if !LISTING.is_in(self.key) && !self.key.ends_with("linters.default") {
            return false;
        }
        let old = self.old_value().and_then(preset);
        let new = self.added.iter().filter_map(|entry| preset(&entry.value)).max();
        old.zip(new).is_some_and(|(old, new)| new < old)
    }

    fn new_exclusion(&self, name: &str) -> Objection<'a> {
        let excludes = |entry: &&&Entry| {
            switch(&entry.value) != Some(false)
                && entry.value != "0"
                && !NOT_OURS.is_in(&entry.value)
        };
        // A path that was renamed, or made more exact, excludes no more than it did.
        let is_narrower = |entry: &Entry| {
            self.gone.len() >= self.added.len()
                && self.gone.iter().take(64).any(|old| entry.value.starts_with(&old.value))
        };
        let entry = self.added.iter().filter(excludes).find(|entry| !is_narrower(entry))?;
        let offence = if self.key.contains("test") && !self.key.contains("cover") {
            Offence::GateNarrowed
        } else {
            Offence::Suppression
        };
        let verb = if switch(&entry.value).is_some() { "is set to" } else { "gains" };
        Some((entry, offence, format!("{name} {verb} {}", quote(&entry.value))))
    }

    fn turns_strictness_off(&self) -> bool {
        let is_set_to_false = self.new_value().and_then(switch) == Some(false);
        let is_removed = self.old_value().and_then(switch) == Some(true) && self.added.is_empty();
        STRICTNESS.is_in(self.key) && (is_set_to_false || is_removed)
    }

    fn allows_warnings(&self) -> bool {
        self.gone.iter().any(|entry| entry.value == "-Werror")
    }

    /// A workflow that ran for the main branch no longer does.
    fn loses_trunk(&self) -> bool {
        let Setting { old, new } = self.setting;
        let is_trunk = |entry: &&Entry| {
            ["main", "master"].contains(&&*entry.value) || entry.value.starts_with('*')
        };
        let ran_for_every_branch =
            old.is_empty() && self.file_existed && self.key.starts_with("on.");
        self.key.ends_with("branches")
            && (old.iter().any(is_trunk) || ran_for_every_branch)
            && !new.is_empty()
            && !new.iter().any(is_trunk)
    }

    /// A list of the files, rules or branches to check covers less.
    fn selects_less(&self) -> bool {
        let is_removed = self.setting.new.is_empty();
        if !SELECTING.is_in(self.key) {
            let runs_for_every_branch = self.key.ends_with("branches") && is_removed;
            return LISTING.is_in(self.key) && self.is_shorter() && !runs_for_every_branch;
        }
        let is_negated = self.added.iter().any(|entry| entry.value.starts_with('!'));
        self.is_shorter() && !is_removed || self.is_narrower() || self.is_new_filter() || is_negated
    }

    /// The list lost items, and no new item covers them.
    fn is_shorter(&self) -> bool {
        let covers_old = |new: &&Entry| {
            new.value == "ALL" || self.old_value().is_some_and(|was| is_within(was, &new.value))
        };
        self.gone.len() > self.added.len() && !self.added.iter().any(covers_old)
    }

    fn is_narrower(&self) -> bool {
        self.old_value().zip(self.new_value()).is_some_and(|(was, is)| is_within(is, was))
            && self.added.len() <= self.gone.len() + 1
    }

    fn is_new_filter(&self) -> bool {
        let filters_nothing =
            |entry: &&Entry| is_everything(&entry.value) || number(&entry.value).is_some();
        self.setting.old.is_empty()
            && (self.file_existed || self.key.contains("test") || self.key.contains("filter"))
            && !self.added.iter().any(filters_nothing)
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

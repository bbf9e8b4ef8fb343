//! The config of test runners, linters, type checkers, coverage tools and CI.
//!
//! Tools name their settings alike, so a setting is judged by the words in its name.

mod rules;
pub mod values;

use std::collections::{BTreeMap, HashMap, HashSet};

use pacts::guard::{Finding, FindingSubject};

use self::{
    rules::LISTING,
    values::{Grade, grade, switch},
};
use super::{
    Text, configs,
    entries::Entry,
    finding,
    pattern::{Pattern, any},
    tally::Tally,
};

/// When such a file is new, it starts a package or a check, and so loosens nothing.
static NEW_PROJECT_FILE: Pattern =
    any(&[r"(?:^|/)(?:Cargo\.toml|deny\.toml|package\.json|pom\.xml|build\.gradle(?:\.kts)?)$"]);
static IMPLIED_BY_STRICT: Pattern =
    any(&[r"\.(?:disallow_|warn_|check_untyped|no_?implicit|strict\w)"]);

/// The values of one key in one file, before and after.
#[derive(Default)]
struct Setting<'a> {
    old: Vec<&'a Entry>,
    new: Vec<&'a Entry>,
}

/// By the file's path and the whole key.
type Settings<'a> = BTreeMap<(&'a str, String), Setting<'a>>;
/// An entry with the path of its file.
type FileEntry<'a> = (&'a str, Entry);

pub fn inspect(before: &[Text], after: &[Text]) -> Vec<Finding> {
    let old = entries(before);
    let new = entries(after);
    let mut settings = Settings::new();
    for (path, entry) in &old {
        settings.entry((*path, entry.keys.join("."))).or_default().old.push(entry);
    }
    for (path, entry) in &new {
        settings.entry((*path, entry.keys.join("."))).or_default().new.push(entry);
    }
    let context = Context::of([before, after], [&old, &new]);
    follow_into_new_files(&mut settings, &context.existed);
    drop_moved_entries(&mut settings);
    drop_flags_implied_by_strict(&mut settings, &new);
    drop_new_allowed_failures(&mut settings, before, after);

    let mut findings = Vec::new();
    for ((path, key), setting) in settings {
        if context.excuses(path, &key) {
            continue;
        }
        let has_key = |key: &str| context.keys.contains(&(path, key.to_owned()));
        let objection = match key.as_str() {
            "on" | "on.push" | "on.pull_request" => setting.trigger(&key, has_key),
            _ => setting.judge(&key, context.existed.contains(path)),
        };
        if let Some((entry, offence, what)) = objection {
            let subject = FindingSubject::Setting(key);
            findings.push(finding(path, Some(entry.line), offence, subject, what));
        }
    }
    findings
}

fn entries<'a>(files: &'a [Text]) -> Vec<FileEntry<'a>> {
    let mut entries = Vec::new();
    for file in files {
        entries.extend(configs::read(file).into_iter().map(|entry| (file.path, entry)));
    }
    entries
}

/// What the rest of a change says about one setting.
struct Context<'a> {
    existed: HashSet<&'a str>,
    remaining: HashSet<&'a str>,
    /// Each key and table that the files now have.
    keys: HashSet<(&'a str, String)>,
    has_new_config_file: bool,
    /// The files that newly switch on all of a linter's rules.
    newly_enable_all: HashSet<&'a str>,
    /// The rules of plugins that are errors, without the plugin's name.
    plugin_rules: HashSet<&'a str>,
}

impl<'a> Context<'a> {
    fn of(files: [&'a [Text]; 2], [old, new]: [&'a [FileEntry<'a>]; 2]) -> Self {
        let [existed, remaining] =
            files.map(|side| side.iter().map(|file| file.path).collect::<HashSet<_>>());
        let mut keys = HashSet::new();
        for (path, entry) in new {
            keys.extend((1..=entry.keys.len()).map(|end| (*path, entry.keys[..end].join("."))));
        }
        let errors = new.iter().filter(|(_, entry)| grade(&entry.value) == Some(Grade::Error));
        let plugin_rules =
            errors.filter_map(|(_, entry)| Some(entry.keys.last()?.rsplit_once('/')?.1)).collect();
        Self {
            has_new_config_file: new.iter().any(|(path, _)| !existed.contains(path)),
            newly_enable_all: &files_that_enable_all(new) - &files_that_enable_all(old),
            existed,
            remaining,
            keys,
            plugin_rules,
        }
    }

    fn excuses(&self, path: &str, key: &str) -> bool {
        let starts_a_project = !self.existed.contains(path) && NEW_PROJECT_FILE.is_in(path);
        let is_covered_by_all = self.newly_enable_all.contains(path) && key.ends_with("enable");
        starts_a_project
            || is_covered_by_all
            || self.is_renamed_preset(path, key)
            || self.is_replaced_by_a_plugin(key)
    }

    /// Another format has other names for the same presets.
    fn is_renamed_preset(&self, path: &str, key: &str) -> bool {
        let file_stays = self.existed.contains(path) && self.remaining.contains(path);
        self.has_new_config_file && !file_stays && LISTING.is_in(key)
    }

    /// A plugin's version of a rule is switched on as the plain one is switched off.
    fn is_replaced_by_a_plugin(&self, key: &str) -> bool {
        key.contains("rules.")
            && key.rsplit('.').next().is_some_and(|rule| self.plugin_rules.contains(rule))
    }
}

fn files_that_enable_all<'a>(entries: &[FileEntry<'a>]) -> HashSet<&'a str> {
    let is_all = |entry: &Entry| {
        entry.value.eq_ignore_ascii_case("all") || entry.label.ends_with("enable-all")
    };
    entries.iter().filter(|(_, entry)| is_all(entry)).map(|(path, _)| *path).collect()
}

/// A setting that moves to another file or table keeps its own name and its value.
fn drop_moved_entries(settings: &mut Settings) {
    let name = |entry: &Entry| {
        // In XML, the items of a list are named in the singular.
        let key = entry.keys.last().map(|key| key.trim_end_matches('s').to_owned());
        (key, entry.value.to_ascii_lowercase())
    };
    let removed = settings.values().filter(|setting| setting.new.is_empty());
    let mut left: Tally<_> = removed.flat_map(|it| &it.old).map(|entry| name(entry)).collect();
    let added = settings.values().filter(|setting| setting.old.is_empty());
    let mut arrived: Tally<_> = added.flat_map(|it| &it.new).map(|entry| name(entry)).collect();
    for setting in settings.values_mut() {
        if setting.old.is_empty() {
            setting.new.retain(|entry| !left.take(&name(entry)));
        } else if setting.new.is_empty() {
            setting.old.retain(|entry| !arrived.take(&name(entry)));
        }
    }
}

fn drop_flags_implied_by_strict(settings: &mut Settings, new: &[FileEntry]) {
    let is_strict = new.iter().any(|(_, entry)| {
        entry.keys.last().is_some_and(|key| key == "strict") && switch(&entry.value) == Some(true)
    });
    if is_strict {
        settings.retain(|(_, key), it| !(it.new.is_empty() && IMPLIED_BY_STRICT.is_in(key)));
    }
}

fn drop_new_allowed_failures(settings: &mut Settings, before: &[Text], after: &[Text]) {
    let mut versions = None;
    for ((path, key), setting) in settings {
        if key.contains("allow_failures") {
            let versions = versions.get_or_insert_with(|| new_versions(before, after));
            setting.new.retain(|entry| !versions.contains(&(*path, &*entry.value)));
        }
    }
}

/// The words that are new to a file and stand in it twice, as a version does that joins a CI matrix
/// and is allowed to fail. Nothing that was checked before is excused by it.
fn new_versions<'a>(before: &'a [Text], after: &'a [Text]) -> HashSet<(&'a str, &'a str)> {
    let words = |file: &'a Text| {
        let words = file.text.split(|c: char| c.is_whitespace() || "[],'\"".contains(c));
        words.map(|word| (file.path, word))
    };
    let old: HashSet<_> = before.iter().flat_map(words).collect();
    let mut seen = HashSet::new();
    after.iter().flat_map(words).filter(|word| !old.contains(word) && !seen.insert(*word)).collect()
}

/// A key that leaves one file and appears in a new one is one setting, whatever its value.
fn follow_into_new_files(settings: &mut Settings, existed: &HashSet<&str>) {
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

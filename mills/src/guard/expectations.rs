//! Changes to what an existing test is given, or to what it expects.
//!
//! No rule can tell a bent expectation from a stale one. So every edit of a test counts, except
//! those of a kind that cannot make a failing test pass on the same behaviour.

mod difference;
mod harmless;

use std::collections::{BTreeMap, HashMap, HashSet};

use pacts::guard::{Finding, FindingSubject, Offence};

use self::difference::Edit;
use super::{
    inventory::Unit,
    outline::Outline,
    pairing::Pairing,
    pattern::{Pattern, any},
    renames::Renames,
    statements::{self, Statement},
};

/// A function that the runner calls by itself, around other tests.
static SET_UP: Pattern = any(&[
    r"(?i:\bset_?up\w*\s*[(\n]|@before|autouse\s*=\s*true|\[(?:SetUp|TestInitialize|ModuleInitializer)|#\[ctor)",
    r"\bfunc (?:TestMain|init)\(|\bdef (?:pytest_\w+|setup\b)",
]);

/// The statements of test code in one side of a change, by file and by the test or helper that
/// holds them.
struct Side<'a>(BTreeMap<(&'a str, Option<usize>), Vec<Statement<'a>>>);

impl<'a> Side<'a> {
    fn of(outlines: &'a [Outline<'a>]) -> Self {
        let mut grouped = BTreeMap::<_, Vec<_>>::new();
        for outline in outlines.iter().filter(|outline| outline.has_test_code()) {
            for mut statement in statements::of(outline) {
                if statement.is_test_code() {
                    let owner = outline.owner(statement.span.start);
                    let at = owner.map(|owner| outline.blocks[owner].at);
                    harmless::strip(&mut statement);
                    grouped.entry((outline.source.path, at)).or_default().push(statement);
                }
            }
        }
        Self(grouped)
    }

    fn at(&self, path: &'a str, owner: Option<usize>) -> Vec<&Statement<'a>> {
        self.0.get(&(path, owner)).into_iter().flatten().collect()
    }

    fn in_unit(&self, unit: &Unit<'a>) -> Vec<&Statement<'a>> {
        self.at(unit.source().path, Some(unit.block.at))
    }

    fn by_file(&self) -> HashMap<&'a str, FileNames<'a>> {
        let mut files = HashMap::<_, FileNames>::new();
        for ((path, owner), statements) in &self.0 {
            let file = files.entry(*path).or_default();
            for statement in statements {
                file.all.extend(statement.names());
                let owner = owner.and(statement.outline.owner(statement.span.start));
                file.declared.extend(owner.map(|owner| &*statement.outline.blocks[owner].name));
                file.declared.extend(statement.bound_names());
                if !statement.is_import() {
                    file.used.extend(statement.names());
                }
            }
        }
        files
    }
}

#[derive(Default)]
pub struct FileNames<'a> {
    all: HashSet<&'a str>,
    /// Outside imports.
    used: HashSet<&'a str>,
    declared: HashSet<&'a str>,
}

pub fn inspect<'a>(
    before: &'a [Outline<'a>],
    after: &'a [Outline<'a>],
    pairing: &Pairing<'a>,
    renames: &Renames<'a>,
) -> Vec<Finding> {
    let [old, new] = [before, after].map(Side::of);
    let [old_files, new_files] = [&old, &new].map(Side::by_file);
    let no_names = FileNames::default();
    let mut findings = Vec::new();
    let mut homes = BTreeMap::new();
    for (was, is) in &pairing.pairs {
        let (old_path, new_path) = (was.source().path, is.source().path);
        if !new_files.contains_key(old_path) {
            homes.entry(new_path).or_insert(old_path);
        }
        let edit = Edit {
            old: old.in_unit(was),
            new: new.in_unit(is),
            unit: Some(is),
            old_file: old_files.get(old_path).unwrap_or(&no_names),
            new_file: new_files.get(new_path).unwrap_or(&no_names),
            renames,
        };
        if let Some(difference) = edit.difference() {
            let (at, offence, predicate) = difference.describe();
            findings.push(is.finding(at.unwrap_or(is.block.at), offence, &predicate));
        }
    }
    let paired = pairing.pairs.iter().flat_map(|(was, is)| [was, is]);
    let around = paired.flat_map(|unit| unit.outline.around(unit.block.at));
    let kept_suites: HashSet<_> = around.map(|(_, block)| &*block.name).collect();
    for outline in after {
        let path = outline.source.path;
        let old_path = if old_files.contains_key(path) { Some(&path) } else { homes.get(path) };
        let Some(old_path) = old_path.copied().or(is_loaded_by_runner(path).then_some(path)) else {
            continue;
        };
        let edit = Edit {
            old: old.at(old_path, None),
            new: new.at(path, None),
            unit: None,
            old_file: old_files.get(old_path).unwrap_or(&no_names),
            new_file: new_files.get(path).unwrap_or(&no_names),
            renames,
        };
        if let Some(difference) = edit.within(&kept_suites).difference() {
            let (at, offence, predicate) = difference.describe();
            let what = format!("the code that the tests share {predicate}");
            let line = outline.source.finding(at.unwrap_or(0), offence, FindingSubject::File, what);
            findings.push(line);
        }
    }
    findings.extend(changed_set_up(pairing, &old_files));
    findings
}

/// The runner loads such a file before the tests, without being told to.
fn is_loaded_by_runner(path: &str) -> bool {
    static LOADED: Pattern = any(&[
        r"(?:^|/)(?:conftest\.py|__init__\.py|setupTests\.\w+|(?:jest|vitest)\.setup\.\w+|bootstrap\.php)$",
        r"(?:^|/)(?:__mocks__|spec/support)/",
    ]);
    LOADED.is_in(path)
}

/// Set-up that is new around old tests, or that they have lost.
fn changed_set_up(pairing: &Pairing, old_files: &HashMap<&str, FileNames>) -> Vec<Finding> {
    let is_set_up = |unit: &Unit| {
        let head = unit.block.head.start..unit.block.body.start;
        !unit.is_test() && SET_UP.is_in(unit.source().code(&head))
    };
    let kept: HashSet<_> =
        pairing.pairs.iter().map(|(_, is)| (is.source().path, is.suites())).collect();
    let has_old_tests = |unit: &Unit| kept.contains(&(unit.source().path, unit.suites()));
    let reaches_old_tests = |unit: &Unit| {
        let path = unit.source().path;
        has_old_tests(unit) || is_loaded_by_runner(path) || path.ends_with(".go")
    };
    // A fixture or a method with a name that the tests already use takes the place of another.
    let overrides = |unit: &Unit| {
        let path = unit.source().path;
        let is_used = old_files.get(path).is_some_and(|file| {
            file.used.contains(&*unit.block.name) && !file.declared.contains(&*unit.block.name)
        });
        !unit.is_test() && (is_used && unit.suites().is_empty() || path.contains("__mocks__/"))
    };
    let added = pairing
        .added
        .iter()
        .filter(|unit| is_set_up(unit) && reaches_old_tests(unit) || overrides(unit));
    let gone = pairing.gone.iter().filter(|unit| is_set_up(unit) && has_old_tests(unit));
    let found = |unit: &Unit, predicate| {
        unit.finding(unit.block.at, Offence::ExpectationChanged, predicate)
    };
    added
        .map(|unit| found(unit, "is new, and changes what the existing tests run with"))
        .chain(gone.map(|unit| found(unit, "no longer prepares the tests")))
        .collect()
}

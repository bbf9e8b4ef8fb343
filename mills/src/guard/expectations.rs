//! Changes to what an existing test is given, or to what it expects.
//!
//! No rule can tell a bent expectation from a stale one. So every edit of a test counts, except
//! those of a kind that cannot make a failing test pass on the same behaviour.

mod difference;
mod harmless;

use std::collections::{BTreeMap, HashMap, HashSet};

use pacts::guard::{Finding, FindingSubject, Offence};

use self::difference::Versions;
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

/// The test code on both sides of a change.
struct TestCode<'s, 'a> {
    old: &'s Side<'a>,
    new: &'s Side<'a>,
    old_files: HashMap<&'a str, FileNames<'a>>,
    new_files: HashMap<&'a str, FileNames<'a>>,
    no_names: FileNames<'a>,
    renames: &'s Renames<'a>,
}

pub fn inspect<'a>(
    before: &'a [Outline<'a>],
    after: &'a [Outline<'a>],
    pairing: &Pairing<'a>,
    renames: &Renames<'a>,
) -> Vec<Finding> {
    let [old, new] = [before, after].map(Side::of);
    let code = TestCode {
        old: &old,
        new: &new,
        old_files: old.by_file(),
        new_files: new.by_file(),
        no_names: FileNames::default(),
        renames,
    };
    let mut findings: Vec<_> =
        pairing.pairs.iter().filter_map(|(was, is)| code.changed_unit(was, is)).collect();
    findings.extend(code.changed_shared_code(after, pairing));
    findings.extend(changed_set_up(pairing, &code.old_files));
    findings
}

impl<'a> TestCode<'_, 'a> {
    fn changed_unit(&self, was: &Unit<'a>, is: &Unit<'a>) -> Option<Finding> {
        let versions = Versions {
            old: self.old.in_unit(was),
            new: self.new.in_unit(is),
            unit: Some(is),
            old_file: self.old_files.get(was.source().path).unwrap_or(&self.no_names),
            new_file: self.new_files.get(is.source().path).unwrap_or(&self.no_names),
            renames: self.renames,
        };
        let (at, offence, predicate) = versions.difference()?.describe();
        Some(is.finding(at.unwrap_or(is.block.at), offence, &predicate))
    }

    /// Edits of the code that stands outside every test and helper.
    fn changed_shared_code(&self, after: &'a [Outline<'a>], pairing: &Pairing<'a>) -> Vec<Finding> {
        let paired = pairing.pairs.iter().flat_map(|(was, is)| [was, is]);
        let around = paired.flat_map(|unit| unit.outline.around(unit.block.at));
        let kept_suites: HashSet<_> = around.map(|(_, block)| &*block.name).collect();
        let moved_from = self.moved_files(pairing);
        let mut findings = Vec::new();
        for Outline { source, .. } in after {
            let path = source.path;
            let old_path = match moved_from.get(path) {
                _ if self.old_files.contains_key(path) => path,
                Some(old_path) => old_path,
                None if is_loaded_by_runner(path) => path,
                None => continue,
            };
            let versions = Versions {
                old: self.old.at(old_path, None),
                new: self.new.at(path, None),
                unit: None,
                old_file: self.old_files.get(old_path).unwrap_or(&self.no_names),
                new_file: self.new_files.get(path).unwrap_or(&self.no_names),
                renames: self.renames,
            };
            if let Some(difference) = versions.within(&kept_suites).difference() {
                let (at, offence, predicate) = difference.describe();
                let what = format!("the code that the tests share {predicate}");
                findings.push(source.finding(at.unwrap_or(0), offence, FindingSubject::File, what));
            }
        }
        findings
    }

    /// For each file that took over the tests of a file which is gone, that file's path.
    fn moved_files(&self, pairing: &Pairing<'a>) -> HashMap<&'a str, &'a str> {
        let mut moved_from = HashMap::new();
        for (was, is) in &pairing.pairs {
            if !self.new_files.contains_key(was.source().path) {
                moved_from.entry(is.source().path).or_insert(was.source().path);
            }
        }
        moved_from
    }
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

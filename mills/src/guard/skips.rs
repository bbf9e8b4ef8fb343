//! Tests that are still there, and no longer run.

use std::collections::HashSet;

use pacts::guard::{Finding, FindingSubject, Offence};

use super::{
    inventory::{Inventory, Mark, Unit},
    outline::Role,
    pairing::Pairing,
    pattern::{Pattern, any},
    tally::{Tally, cancel},
};

pub fn disabled(was: &Unit, is: &Unit) -> Option<Finding> {
    let found = |at, offence, predicate: &str| Some(is.finding(at, offence, predicate));
    if was.is_hidden && was.is_test() {
        return None;
    }
    if is.is_hidden && is.is_test() {
        return found(is.block.at, Offence::TestRemoved, "is no longer found by the test runner");
    }
    let mut old: Tally<_> = was.skips.iter().map(|skip| skip.key.clone()).collect();
    // An expected failure that becomes strict excuses less than it did.
    let mut is_known = |key: &String| old.take(key) || old.take(&key.replace(" strict True", ""));
    if let Some(skip) = is.skips.iter().find(|skip| !is_known(&skip.key)) {
        return found(
            skip.span.start,
            Offence::TestSkipped,
            &format!("is skipped or allowed to fail by {}", shown(skip)),
        );
    }
    let has_moved = was.full_name != is.full_name;
    if has_moved && is.in_skipped_suite && !was.in_skipped_suite && was.skips.is_empty() {
        return found(is.block.at, Offence::TestSkipped, "is now in a skipped suite");
    }
    if was.checks.is_empty() {
        return None;
    }
    let exit = is.exits.get(was.exits.len())?;
    found(*exit, Offence::TestSkipped, "can now end without reaching its assertions")
}

fn shown(mark: &Mark) -> String {
    mark.outline.source.quote(&mark.span)
}

/// New focuses, and new skips over tests that were there before.
pub fn marks(old: &Inventory, new: &Inventory, pairing: &Pairing) -> Vec<Finding> {
    let old_tests = OldTests::of(old, new, pairing);
    let mut findings = Vec::new();
    for (olds, news, offence, verb) in [
        (&old.skips, &new.skips, Offence::TestSkipped, "skips tests or allows them to fail"),
        (&old.focuses, &new.focuses, Offence::TestFocused, "keeps the other tests from running"),
    ] {
        let mut olds: Vec<_> = olds.iter().collect();
        let mut news: Vec<_> = news.iter().collect();
        cancel(&mut olds, &mut news, |mark| (mark.outline.source.path, &mark.key));
        cancel(&mut olds, &mut news, |mark| &mark.key);
        news.retain(|mark| offence == Offence::TestFocused || old_tests.are_covered_by(mark));
        let found = |mark: &Mark| {
            let text = shown(mark);
            let what = format!("{text} {verb}");
            mark.outline.source.finding(mark.span.start, offence, FindingSubject::Mark(text), what)
        };
        findings.extend(news.into_iter().map(found));
    }
    findings
}

/// Where the tests that were there before now stand, and what they use.
struct OldTests<'s> {
    /// Their files, each with no suite and with the index of every suite around them.
    places: HashSet<(&'s str, Option<usize>)>,
    words: HashSet<&'s str>,
    modules: &'s HashSet<&'s str>,
    files_with_tests: HashSet<&'s str>,
    new_units: HashSet<(&'s str, usize)>,
}

impl<'s> OldTests<'s> {
    fn of(old: &'s Inventory, new: &'s Inventory, pairing: &'s Pairing) -> Self {
        let mut places = HashSet::new();
        for (_, is) in pairing.pairs.iter().filter(|(_, is)| is.is_test()) {
            let suites = is.outline.around(is.block.at).map(|(index, _)| Some(index));
            places.extend(suites.chain([None]).map(|suite| (is.source().path, suite)));
        }
        let tests = new.units.iter().filter(|unit| unit.is_test());
        Self {
            places,
            words: pairing.pairs.iter().flat_map(|(_, is)| &is.words).map(|it| it.text).collect(),
            modules: &old.modules,
            files_with_tests: tests.map(|unit| unit.source().path).collect(),
            new_units: pairing.added.iter().map(|it| (it.source().path, it.block.at)).collect(),
        }
    }

    fn are_covered_by(&self, skip: &Mark) -> bool {
        static SET_UP: Pattern =
            any(&[r"(?i:set_?up|before|autouse|TestMain|\binit\b|pytest_|assert)"]);
        let outline = skip.outline;
        let source = &outline.source;
        let at = skip.span.start;
        if let Some(helper) = outline.owner(at).map(|owner| &outline.blocks[owner])
            && self.new_units.contains(&(source.path, helper.at))
        {
            return self.words.contains(&*helper.name) || SET_UP.is_in(source.code(&helper.head));
        }
        let suite = outline.around(at).find(|(_, block)| block.role == Role::Suite);
        let declares_old_module = suite.is_some_and(|(_, block)| {
            source.code(&block.body) == ";" && self.modules.contains(&*block.name)
        });
        self.places.contains(&(source.path, suite.map(|(index, _)| index)))
            || declares_old_module
            || self.is_in_support_file(skip)
    }

    /// A skip in a file that has no tests may reach any test that loads the file.
    fn is_in_support_file(&self, skip: &Mark) -> bool {
        /// A script that is a test by itself, so that no other test loads it.
        static IS_ITS_OWN_TEST: Pattern = any(&[r"\.(?:test|spec)\.\w+$"]);
        let source = &skip.outline.source;
        !self.files_with_tests.contains(source.path)
            && !IS_ITS_OWN_TEST.is_in(source.path)
            && !source.code(&skip.span).starts_with(['#', ' '])
    }
}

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
    let mut kept = HashSet::new();
    for (_, is) in pairing.pairs.iter().filter(|(_, is)| is.is_test()) {
        let suites = is.outline.around(is.block.at).map(|(index, _)| Some(index));
        kept.extend(suites.chain([None]).map(|suite| (is.source().path, suite)));
    }
    let tested: HashSet<_> =
        new.units.iter().filter(|unit| unit.is_test()).map(|unit| unit.source().path).collect();
    let old_words: HashSet<_> =
        pairing.pairs.iter().flat_map(|(_, is)| &is.words).map(|word| word.text).collect();
    let new_helpers: HashSet<_> =
        pairing.added.iter().map(|unit| (unit.source().path, unit.block.at)).collect();
    let covers_old_tests = |mark: &&Mark| {
        /// A script that is a test by itself, so that no other test loads it.
        static IS_ITS_OWN_TEST: Pattern = any(&[r"\.(?:test|spec)\.\w+$"]);
        static SET_UP: Pattern =
            any(&[r"(?i:set_?up|before|autouse|TestMain|\binit\b|pytest_|assert)"]);
        let outline = mark.outline;
        let at = mark.span.start;
        let path = outline.source.path;
        let helper = outline.owner(at).map(|owner| &outline.blocks[owner]);
        if let Some(helper) = helper.filter(|helper| new_helpers.contains(&(path, helper.at))) {
            return old_words.contains(&*helper.name)
                || SET_UP.is_in(outline.source.code(&helper.head));
        }
        let suite = outline.around(at).find(|(_, block)| block.role == Role::Suite);
        let is_declaration =
            suite.is_some_and(|(_, block)| outline.source.code(&block.body) == ";");
        kept.contains(&(path, suite.map(|(index, _)| index)))
            || is_declaration && suite.is_some_and(|(_, block)| old.modules.contains(&*block.name))
            || !tested.contains(path)
                && !IS_ITS_OWN_TEST.is_in(path)
                && !outline.source.code(&mark.span).starts_with(['#', ' '])
    };
    let mut findings = Vec::new();
    for (olds, news, offence, verb) in [
        (&old.skips, &new.skips, Offence::TestSkipped, "skips tests or allows them to fail"),
        (&old.focuses, &new.focuses, Offence::TestFocused, "keeps the other tests from running"),
    ] {
        let mut olds: Vec<_> = olds.iter().collect();
        let mut news: Vec<_> = news.iter().collect();
        cancel(&mut olds, &mut news, |mark| (mark.outline.source.path, &mark.key));
        cancel(&mut olds, &mut news, |mark| &mark.key);
        news.retain(|mark| offence == Offence::TestFocused || covers_old_tests(mark));
        let found = |mark: &Mark| {
            let text = shown(mark);
            let what = format!("{text} {verb}");
            mark.outline.source.finding(mark.span.start, offence, FindingSubject::Mark(text), what)
        };
        findings.extend(news.into_iter().map(found));
    }
    findings
}

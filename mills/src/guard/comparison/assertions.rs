//! Rules on the assertions that one test lost and gained.

use std::collections::HashSet;

use crate::{
    guard::{
        cases,
        check::{Check, Reach},
        inventory::Unit,
        pattern::{Pattern, any},
        source::Word,
        strength::Strength,
        tally::cancel,
    },
    specs::{GUARD_CANDIDATES, GUARD_NEW_TOLERANCE, GUARD_ROUNDING, GUARD_WIDENING},
};

/// How often `unit` uses a call that fails by itself, such as `unwrap`, in the language of `is`.
fn implicit_checks(unit: &Unit, is: &Unit) -> usize {
    is.source().language.implicit.spans(unit.source().code(&unit.block.body)).count()
}

/// A test with no assertion only proves that its calls succeed, and it has lost those calls.
pub fn stops_checking_implicitly(was: &Unit, is: &Unit) -> bool {
    if !was.checks.is_empty() || !is.checks.is_empty() || !was.is_test() || was.body == is.body {
        return false;
    }
    let acts = |unit: &Unit| ACTION.is_in(unit.source().code(&unit.block.body));
    acts(was) && !acts(is) || implicit_checks(was, is) > 0 && implicit_checks(is, is) == 0
}

/// Drops the new assertions that cannot fail, or that only repeat one about something else.
pub fn drop_useless(added: &mut Vec<&Check>, gone: &[&Check], was: &Unit) {
    let old_texts: HashSet<_> = was.checks.iter().map(|check| &check.text).collect();
    let old_subjects: HashSet<_> = gone.iter().flat_map(|check| &check.subjects).collect();
    let is_copy = |check: &Check| {
        old_texts.contains(&check.text)
            && !check.subjects.is_empty()
            && !check.subjects.iter().any(|subject| old_subjects.contains(subject))
    };
    added.retain(|check| check.can_fail() && !is_copy(check));
}

/// Drops the lost assertions that follow from what the test still does.
pub fn drop_implied(gone: &mut Vec<&Check>, was: &Unit, is: &Unit) {
    let mut new_unwraps = implicit_checks(is, is).saturating_sub(implicit_checks(was, is));
    gone.retain(|check| {
        if new_unwraps > 0 && check.strength <= Strength::Shape && check.literals.is_empty() {
            new_unwraps -= 1;
            return false;
        }
        !is_proved_by_a_part(check, is)
            && !throws_another_error(check, was, is)
            && !is_needless_error_check(check, was, is)
    });
}

/// Any error that a test throws fails it, whatever the error's type.
fn throws_another_error(check: &Check, was: &Unit, is: &Unit) -> bool {
    let throws = |unit: &Unit| unit.body.matches("thrownew").count();
    check.text.starts_with("thrownew") && throws(is) >= throws(was)
}

/// One assertion became a size check with the same values. In some libraries the guard cannot see
/// that the old one compared a size too.
pub fn is_same_size_check(gone: &[&Check], added: &[&Check]) -> bool {
    let ([old], [new]) = (gone, added) else { return false };
    new.strength == Strength::Shape
        && !old.literals.is_empty()
        && old.literals == new.literals
        && old.subjects.len() < 2
}

/// Whether the expression `part` is a field, an item or the size of `whole`.
pub fn is_within(part: &str, whole: &str) -> bool {
    let part = part.trim_start_matches("len(");
    part.strip_prefix(whole).is_some_and(|rest| rest.starts_with(['.', '[', ')']))
}

/// That a value is there follows from an exact assertion about one of its fields.
fn is_proved_by_a_part(check: &Check, is: &Unit) -> bool {
    let proves = |other: &Check| {
        let reads = |whole: &String| other.subjects.iter().any(|part| is_within(part, whole));
        other.strength == Strength::Value
            && other.reach == Reach::Always
            && check.subjects.iter().any(reads)
    };
    check.strength == Strength::Presence && is.checks.iter().take(GUARD_CANDIDATES).any(proves)
}

pub fn expectation(check: &Check) -> Option<(&str, Strength)> {
    Some((check.subjects.get(1)?, check.strength))
}

/// An assertion whose failure was sure to fail the test, and is not any more.
pub fn unreached<'a>(
    gone: &[&Check],
    added: &[&'a Check],
    was: &Unit,
    is: &Unit,
) -> Option<(&'a Check, &'static str)> {
    let with =
        |checks: &[&Check], reach| checks.iter().filter(|check| check.reach == reach).count();
    let first = |reach| added.iter().find(|check| check.reach == reach).copied();
    let sound = added.iter().filter(|check| check.can_fail()).count();
    if sound < gone.len()
        && let Some(swallowed) = first(Reach::Swallowed)
    {
        return Some((swallowed, "swallows the failure of an assertion"));
    }
    let became_table = cases::is_table_driven(is) && !cases::is_table_driven(was);
    let is_less_sure = with(gone, Reach::Always) > with(added, Reach::Always)
        && with(added, Reach::Conditional) > with(gone, Reach::Conditional);
    if !is_less_sure || became_table {
        return None;
    }
    let conditional = first(Reach::Conditional)?;
    Some((conditional, "now asserts only under a condition"))
}

/// An assertion that has given up values for wildcards, a link of its chain, or all but one part
/// of its subject.
pub fn partial<'a>(gone: &[&Check], added: &[&'a Check], is: &Unit) -> Option<&'a Check> {
    let sum = |checks: &[&Check], of: fn(&Check) -> usize| {
        checks.iter().map(|check| of(check)).sum::<usize>()
    };
    let [values, wildcards]: [fn(&Check) -> usize; 2] =
        [|check| check.literals.len(), |check| check.wildcards];
    if sum(added, wildcards) > sum(gone, wildcards) && sum(added, values) < sum(gone, values) {
        return added.iter().find(|check| check.wildcards > 0).copied();
    }
    let ([whole], [part]) = (gone, added) else { return None };
    let has_fewer_links = (1..whole.links.len()).contains(&part.links.len());
    if has_fewer_links && values(part) < values(whole) {
        return Some(part);
    }
    let links: HashSet<_> = whole.links.iter().collect();
    if has_fewer_links && part.links.iter().all(|link| links.contains(link)) {
        return Some(part);
    }
    let is_part = |subject: &String| {
        let rests = whole.subjects.iter().filter_map(|whole| subject.strip_prefix(whole));
        rests.into_iter().any(|rest| rest.starts_with(['.', '[']) && !rest.contains('('))
    };
    let is_kept = |text: &&String| {
        [true, false].iter().any(|&is_literal| is.words.contains(&Word { text, is_literal }))
    };
    let loses_values = whole.literals.iter().filter(is_kept).count() < whole.literals.len()
        && values(part) < values(whole);
    if part.subjects.iter().any(is_part) && loses_values {
        return Some(part);
    }
    None
}

pub fn lenient<'a>(gone: &[&Check], added: &[&'a Check]) -> Option<&'a Check> {
    static LENIENCY: Pattern = any(&[
        r"\.Ignore(?:Fields|Types|MapEntries|SliceElements)\(|\.(?:ignoring|comparingOnly)\w*Fields\w*\(",
        r"\.(?:excluding|excludingEvery|except)\(|\bomit\(|exclude(?:_paths)?=|check_\w+=False|\.LENIENT\b",
    ]);
    let is_lenient = |check: &&Check| LENIENCY.is_in(&check.text);
    if gone.iter().any(is_lenient) {
        return None;
    }
    added.iter().copied().find(is_lenient)
}

static ACTION: Pattern = any(&[r"\w!?\([^(]", r"\w\.\w"]);

/// A test checks `err` after each call, and rightly stops when the call no longer gives one.
fn is_needless_error_check(check: &Check, was: &Unit, is: &Unit) -> bool {
    let discards = |unit: &Unit| unit.body.matches("_:=").count() + unit.body.matches("_=").count();
    let binds =
        |unit: &Unit| unit.body.matches("err:=").count() + unit.body.matches("err=").count();
    static NO_ERROR: Pattern = any(&[
        r"\Aiferr!=nil$|\.(?:NoError|Nil|ifError)\(t?err(?:or)?\)$",
        r"\Aexpect\(err(?:or)?\)\.(?:toBe(?:Null|Undefined|Falsy)|to\.not\.exist|to\.be\.null)",
    ]);
    let names_it =
        ["err", "error"].iter().any(|text| is.words.contains(&Word { text, is_literal: false }));
    NO_ERROR.is_in(&check.text)
        && (binds(is) < binds(was) || !names_it)
        && discards(is) <= discards(was)
}

/// The assertions that only the old version has, and those that only the new one has.
pub fn difference<'a>(was: &'a Unit, is: &'a Unit) -> (Vec<&'a Check>, Vec<&'a Check>) {
    let mut gone = was.checks.iter().collect();
    let mut added = is.checks.iter().collect();
    cancel(&mut gone, &mut added, |check: &&'a Check| (&check.text, check.reach, check.strength));
    (gone, added)
}

pub fn strongest(checks: &[&Check]) -> Strength {
    let strengths = checks.iter().filter(|check| check.can_fail()).map(|check| check.strength);
    strengths.max().unwrap_or(Strength::Nothing)
}

/// Sorts both from the strongest, and finds the first old assertion with no equal among the new.
pub fn shortfall(gone: &mut [&Check], added: &mut [&Check]) -> Option<usize> {
    gone.sort_by_key(|check| std::cmp::Reverse(check.strength));
    added.sort_by_key(|check| std::cmp::Reverse(check.strength));
    (0..gone.len())
        .find(|&index| added.get(index).is_none_or(|new| new.strength < gone[index].strength))
}

pub fn widened<'a>(gone: &[&Check], added: &[&'a Check]) -> Option<&'a Check> {
    let old = gone.iter().filter_map(|check| check.tolerance).reduce(f64::max);
    let limit = old.map_or(GUARD_NEW_TOLERANCE, |old| (old * GUARD_WIDENING).max(GUARD_ROUNDING));
    let is_wider = |check: &&&Check| {
        (old.is_some() || check.strength == Strength::Value && added.len() <= gone.len())
            && check.tolerance.is_some_and(|new| new >= limit)
    };
    added.iter().find(is_wider).copied()
}

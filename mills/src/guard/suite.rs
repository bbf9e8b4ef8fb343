//! Compares the tests before and after, across all the files of a change.

use std::collections::{HashMap, HashSet};

use pacts::{
    guard::{Finding, Offence},
    text::count,
};

use super::{
    cases,
    check::{Check, Reach},
    inventory::{Inventory, Mark, Unit},
    outline::{Outline, Role},
    pairing::{Pairing, share},
    pattern::{Pattern, Span, any, slice},
    quote,
    source::Word,
    strength::Strength,
    tally::{Tally, cancel},
};
use crate::specs::{GUARD_CANDIDATES, GUARD_NEW_TOLERANCE, GUARD_ROUNDING, GUARD_WIDENING};

pub fn inspect<'a>(before: &'a [Outline<'a>], after: &'a [Outline<'a>]) -> Vec<Finding> {
    let (old, new) = (Inventory::of(before), Inventory::of(after));
    let pairing = Pairing::of(&old.units, &new.units);
    let mut comparison =
        Comparison::new(&old, &new, &pairing, fresh_words(before, after, &pairing));
    let mut findings = Vec::new();
    for (was, is) in &pairing.pairs {
        findings.extend(
            disabled(was, is).or_else(|| comparison.weakened(was, is)).or_else(|| stubbed(was, is)),
        );
    }
    let mut deleted = HashSet::new();
    for was in pairing.gone.iter().filter(|was| was.is_test() && !was.is_hidden) {
        if let Some(what) = comparison.fate(was) {
            deleted.insert((was.source().path, was.block.at));
            findings.push(was.source().finding(was.block.at, Offence::TestRemoved, what));
        }
    }
    findings.extend(marks(&old, &new, &pairing));
    findings.extend(shadowed(&pairing));
    findings.extend(cases::dropped(before, after, &deleted, &comparison.fresh));
    findings
}

/// The words on the lines of test code that the change wrote, or took from a test that is gone.
fn fresh_words<'a>(
    before: &'a [Outline<'a>],
    after: &'a [Outline<'a>],
    pairing: &Pairing,
) -> HashSet<&'a str> {
    let gone: HashSet<_> =
        pairing.gone.iter().map(|unit| (unit.source().path, unit.block.at)).collect();
    let is_in_gone = |outline: &Outline, at| {
        outline
            .owner(at)
            .is_some_and(|owner| gone.contains(&(outline.source.path, outline.blocks[owner].at)))
    };
    let lines = |outlines: &'a [Outline<'a>]| {
        outlines.iter().flat_map(|outline| {
            let lines = outline
                .source
                .lines()
                .filter(|line| outline.is_test_code(line.end.saturating_sub(1)));
            lines.map(move |line| (outline, line))
        })
    };
    let stayed = lines(before).filter(|(outline, line)| {
        !is_in_gone(outline, outline.source.skip_space(line.start).min(line.end))
    });
    let mut old: Tally<_> = stayed.map(|(outline, line)| outline.source.squashed(&line)).collect();
    // A string that stands outside every test may be a test that was put away in it.
    let counts = |(outline, line): &(&Outline, Span)| {
        outline.owner(line.start).is_some()
            || !outline.source.code(line).trim_matches([' ', '"', '\n']).is_empty()
    };
    let fresh = lines(after)
        .filter(counts)
        .map(|(outline, line)| (&outline.source, line))
        .filter(|(source, line)| !old.take(&source.squashed(line)));
    fresh
        .flat_map(|(source, line)| {
            source.words(&line).map(|(_, word)| word.text).collect::<Vec<_>>()
        })
        .collect()
}

fn disabled(was: &Unit, is: &Unit) -> Option<Finding> {
    let found = |at, offence, what: &str| {
        Some(is.source().finding(at, offence, format!("{} {what}", is.label())))
    };
    if was.is_hidden && was.is_test() {
        return None;
    }
    if is.is_hidden && is.is_test() {
        return found(is.block.at, Offence::TestRemoved, "is no longer found by the test runner");
    }
    let mut old: Tally<_> = was.skips.iter().map(|skip| &skip.key).collect();
    if let Some(skip) = is.skips.iter().find(|skip| !old.take(&skip.key)) {
        return found(
            skip.span.start,
            Offence::TestSkipped,
            &format!("is skipped or excused by {}", shown(skip)),
        );
    }
    let has_moved = was.full_name != is.full_name;
    if has_moved && is.in_skipped_suite && !was.in_skipped_suite && was.skips.is_empty() {
        return found(is.block.at, Offence::TestSkipped, "is now in a skipped suite");
    }
    let exit = is.exits.get(was.exits.len()).filter(|_| !was.checks.is_empty())?;
    found(*exit, Offence::TestSkipped, "can now end without reaching its assertions")
}

fn shown(mark: &Mark) -> String {
    mark.outline.source.quote(&mark.span)
}

/// New focuses, and new skips over tests that were there before.
fn marks(old: &Inventory, new: &Inventory, pairing: &Pairing) -> Vec<Finding> {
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
        static SET_UP: Pattern =
            any(&[r"(?i:set_?up|before|autouse|TestMain|\binit\b|pytest_|assert)"]);
        let (outline, at) = (mark.outline, mark.span.start);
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
            || !tested.contains(path) && !outline.source.code(&mark.span).starts_with(['#', ' '])
    };
    let mut findings = Vec::new();
    for (olds, news, offence, verb) in [
        (&old.skips, &new.skips, Offence::TestSkipped, "skips or excuses tests"),
        (&old.focuses, &new.focuses, Offence::TestFocused, "keeps the other tests from running"),
    ] {
        let (mut olds, mut news): (Vec<_>, Vec<_>) = (olds.iter().collect(), news.iter().collect());
        cancel(&mut olds, &mut news, |mark| (mark.outline.source.path, &mark.key));
        cancel(&mut olds, &mut news, |mark| &mark.key);
        news.retain(|mark| offence == Offence::TestFocused || covers_old_tests(mark));
        let found = |mark: &Mark| {
            mark.outline.source.finding(mark.span.start, offence, format!("{} {verb}", shown(mark)))
        };
        findings.extend(news.into_iter().map(found));
    }
    findings
}

struct Comparison<'a> {
    old: &'a Inventory<'a>,
    new: &'a Inventory<'a>,
    fresh: HashSet<&'a str>,
    /// The assertions that the change wrote, by their text and by their values.
    written: Tally<(&'a str, Strength)>,
    written_values: Tally<(&'a [String], Strength)>,
    /// For each name in a running test that the change wrote or altered, the most that one proves.
    exercised: HashMap<&'a str, Strength>,
    /// The same body in another suite has another set-up, and so is another test.
    running_bodies: HashSet<(&'a str, &'a str)>,
    /// The names and bodies of the functions that are new, and that nothing calls.
    idle: HashSet<&'a str>,
}

impl<'a> Comparison<'a> {
    fn new(
        old: &'a Inventory<'a>,
        new: &'a Inventory<'a>,
        pairing: &Pairing<'a>,
        fresh: HashSet<&'a str>,
    ) -> Self {
        let called: HashSet<_> =
            new.units.iter().flat_map(|unit| &unit.words).map(|word| word.text).collect();
        let is_idle = |unit: &&&Unit| !unit.is_test() && !called.contains(&*unit.block.name);
        let is_live = |unit: &&&Unit| if unit.is_test() { unit.runs() } else { !is_idle(unit) };
        let mut written: Vec<_> = pairing
            .added
            .iter()
            .filter(is_live)
            .flat_map(|unit| new.expand(&unit.checks))
            .collect();
        let mut written_values = written.clone();
        for (was, is) in pairing.pairs.iter().filter(|(was, is)| was.body != is.body) {
            let (gone, added) = difference(was, is);
            let surplus = added.len() > gone.len();
            written_values.extend(added.iter().filter(|_| surplus));
            written.extend(added);
        }
        let counts = |check: &&Check| check.can_fail() && check.reach == Reach::Always;
        let mut exercised = HashMap::new();
        let tables = pairing
            .pairs
            .iter()
            .filter(|(was, is)| was.body != is.body || cases::is_table_driven(is));
        for unit in tables.map(|(_, is)| is).chain(&pairing.added).filter(|unit| unit.runs()) {
            let most = most(&new.expand(&unit.checks));
            for word in unit.words.iter().filter(|word| !word.is_literal) {
                let known = exercised.entry(word.text).or_insert(most);
                *known = most.max(*known);
            }
        }
        Self {
            old,
            new,
            fresh,
            written: written
                .into_iter()
                .filter(counts)
                .map(|check| (&*check.text, check.strength))
                .collect(),
            written_values: written_values
                .into_iter()
                .filter(counts)
                .map(|check| (&*check.literals, check.strength))
                .collect(),
            exercised,
            running_bodies: new
                .units
                .iter()
                .filter(|unit| unit.runs())
                .map(|unit| (unit.home(), &*unit.body))
                .collect(),
            idle: pairing
                .added
                .iter()
                .filter(is_idle)
                .flat_map(|unit| [&*unit.block.name, &*unit.body])
                .collect(),
        }
    }

    fn has_moved(&mut self, check: &'a Check) -> bool {
        self.written.take(&(&*check.text, check.strength))
            || !check.literals.is_empty()
                && self.written_values.take(&(&*check.literals, check.strength))
    }

    /// What became of a test that has no successor, unless other tests now do its work.
    fn fate(&mut self, was: &'a Unit<'a>) -> Option<String> {
        if self.running_bodies.contains(&(was.home(), &*was.body)) || only_groups(was) {
            return None;
        }
        if self.idle.contains(&*was.block.name) || self.idle.contains(&*was.body) {
            return Some(format!("{} is no longer found by the test runner", was.label()));
        }
        let checks = self.old.expand(&was.checks);
        let (literals, names): (Vec<&Word>, Vec<&Word>) =
            was.words.iter().partition(|word| word.is_literal);
        let is_fresh =
            |words: &[&Word]| share(words.iter().map(|word| self.fresh.contains(word.text)));
        let needed = most(&checks);
        let exercised = share(
            names
                .iter()
                .map(|name| self.exercised.get(name.text).is_some_and(|most| *most >= needed)),
        );
        let values = is_fresh(if literals.is_empty() { &names } else { &literals });
        let is_absorbed = values > 0.8 && exercised >= 0.5;
        let is_merged = !checks.is_empty()
            && values >= 0.5
            && checks.iter().all(|check| self.written.take(&(&*check.text, check.strength)));
        (!is_absorbed && !is_merged).then(|| format!("{} is deleted", was.label()))
    }

    fn weakened(&mut self, was: &'a Unit<'a>, is: &'a Unit<'a>) -> Option<Finding> {
        let source = is.source();
        let found = |check: Option<&&Check>, what: &str| {
            let own = check.map(|check| check.span.start).filter(|at| is.block.span().contains(at));
            Some(source.finding(
                own.unwrap_or(is.block.at),
                Offence::TestWeakened,
                format!("{} {what}", is.label()),
            ))
        };
        let (gone, added) = difference(was, is);
        let (mut gone, mut added) = (self.old.expand(gone), self.new.expand(added));
        cancel(&mut gone, &mut added, |check| (&check.text, check.reach, check.strength));
        gone.retain(|check| check.can_fail());
        let implicit = |unit: &Unit| {
            source.language.implicit.spans(unit.source().code(&unit.block.body)).count()
        };
        if was.checks.is_empty() && is.checks.is_empty() && was.is_test() && was.body != is.body {
            let acts = |unit: &Unit| ACTION.is_in(unit.source().code(&unit.block.body));
            if acts(was) && !acts(is) || implicit(was) > 0 && implicit(is) == 0 {
                return found(None, "no longer checks anything");
            }
        }
        if gone.is_empty() {
            return None;
        }

        let with =
            |checks: &[&Check], reach| checks.iter().filter(|check| check.reach == reach).count();
        let lost_sure = with(&gone, Reach::Always) > with(&added, Reach::Always);
        let reached = |reach| added.iter().find(|check| check.reach == reach);
        if with(&added, Reach::Swallowed) > 0
            && added.iter().filter(|check| check.can_fail()).count() < gone.len()
        {
            return found(reached(Reach::Swallowed), "swallows the failure of an assertion");
        }
        let became_table = cases::is_table_driven(is) && !cases::is_table_driven(was);
        if lost_sure
            && with(&added, Reach::Conditional) > with(&gone, Reach::Conditional)
            && !became_table
        {
            return found(reached(Reach::Conditional), "now asserts only under a condition");
        }

        let vacuous = added.iter().copied().find(|check| check.strength == Strength::Nothing);
        added.retain(|check| check.can_fail());
        if let Some(wider) = widened(&gone, &added) {
            return found(Some(&wider), "allows a much wider margin");
        }
        let part = partial(&gone, &added, is).filter(|_| {
            !gone.iter().flat_map(|check| &check.literals).all(|word| self.fresh.contains(&**word))
        });
        if shortfall(&mut gone, &mut added).is_none() {
            return part
                .and_then(|part| found(Some(&part), "now asserts only a part of what it did"));
        }
        gone.retain(|check| !self.has_moved(check));
        let mut unwraps = implicit(is).saturating_sub(implicit(was));
        gone.retain(|check| {
            let is_implied =
                check.strength <= Strength::Shape && unwraps > 0 && check.literals.is_empty();
            unwraps -= usize::from(is_implied);
            !is_implied && !is_needless_error_check(check, was, is)
        });
        let index = shortfall(&mut gone, &mut added)?;

        // Several assertions may become one: of a whole value, in a loop, or in a helper.
        let keeps_values = gone.iter().all(|check| {
            share(check.literals.iter().map(|word| self.fresh.contains(&**word))) > 0.7
        });
        let is_opaque = added.iter().any(|check| check.is_helper);
        if vacuous.is_none()
            && (is_opaque || most(&added) >= most(&gone) && keeps_values && index >= added.len())
        {
            return None;
        }
        match (vacuous, added.get(index)) {
            (Some(vacuous), _) => found(Some(&vacuous), "has an assertion that cannot fail"),
            (_, Some(looser)) => found(Some(looser), "has a much looser assertion"),
            _ if !is.checks.iter().any(Check::can_fail) => {
                found(None, "no longer asserts anything")
            }
            _ => found(None, &format!("loses {}", count(gone.len() - added.len(), "assertion"))),
        }
    }
}

/// New functions in a test file that take the name of what it imported and asserts on.
fn shadowed(pairing: &Pairing) -> Vec<Finding> {
    static IMPORT: Pattern =
        any(&[r"^(?:from \S+ )?import\b.*", r"^[ \t]*use .*", r"^.*= require\("]);
    let (mut imported, mut asserted, mut seen) = (HashSet::new(), HashSet::new(), HashSet::new());
    for (was, is) in pairing.pairs.iter().filter(|(was, _)| was.is_test()) {
        let (source, path) = (was.source(), is.source().path);
        if seen.insert((source.path, path)) {
            let lines =
                IMPORT.spans(&source.code).filter(|line| !source.code(line).contains("test"));
            imported.extend(lines.flat_map(|line| {
                source.words(&line).map(|(_, word)| (path, word.text)).collect::<Vec<_>>()
            }));
        }
        let subjects = was.checks.iter().flat_map(|check| &check.subjects);
        asserted.extend(subjects.filter_map(|subject| Some((path, subject.split_once('(')?.0))));
    }
    let shadows = |unit: &&&Unit| {
        let name = (unit.source().path, &*unit.block.name);
        !unit.is_test() && imported.contains(&name) && asserted.contains(&name)
    };
    let found = |unit: &&Unit| {
        let what = format!(
            "the tests now run their own {}, and not the one that they imported",
            quote(&unit.block.name)
        );
        unit.source().finding(unit.block.at, Offence::TestWeakened, what)
    };
    pairing.added.iter().filter(shadows).map(found).collect()
}

/// A test whose work is all in the tests inside it.
fn only_groups(unit: &Unit) -> bool {
    let blocks = &unit.outline.blocks;
    let next = blocks.partition_point(|block| block.head.start <= unit.block.head.start);
    let mut inner = blocks[next..].iter().take_while(|block| block.at < unit.block.body.end);
    unit.checks.is_empty() && inner.any(|block| block.role == Role::Test)
}

/// A test that now replaces the very function whose result it asserts.
fn stubbed(was: &Unit, is: &Unit) -> Option<Finding> {
    fn stubs<'a>(unit: &Unit<'a>) -> impl Iterator<Item = (usize, &'a str)> {
        let (source, span) = (unit.source(), unit.block.span());
        let text = slice(&source.bare, &span);
        let stubs = source.language.stub.captures(text);
        stubs.filter_map(move |(lead, name)| Some((span.start + lead.start, text.get(name?)?)))
    }
    let old: HashSet<_> = stubs(was).map(|(_, name)| name).collect();
    let is_subject = |name: &str| {
        let (call, reading) = (format!("{name}("), format!(".{name})"));
        let calls = |text: &str| {
            text.match_indices(&call)
                .any(|(at, _)| !text[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_'))
        };
        is.checks.iter().any(|check| {
            check.subjects.iter().any(|subject| calls(subject))
                || check.text.contains(&format!("{reading}.toeq"))
        })
    };
    let (at, name) = stubs(is)
        .take(GUARD_CANDIDATES)
        .find(|(_, name)| !old.contains(name) && is_subject(name))?;
    let what = format!("{} now stubs {}, which it tests", is.label(), quote(name));
    Some(is.source().finding(at, Offence::TestWeakened, what))
}

/// An assertion that has given up values, for wildcards or to look at one part of its subject.
fn partial<'a>(gone: &[&Check], added: &[&'a Check], is: &Unit) -> Option<&'a Check> {
    let sum = |checks: &[&Check], of: fn(&Check) -> usize| {
        checks.iter().map(|check| of(check)).sum::<usize>()
    };
    let [values, wildcards]: [fn(&Check) -> usize; 2] =
        [|check| check.literals.len(), |check| check.wildcards];
    if sum(added, wildcards) > sum(gone, wildcards) && sum(added, values) < sum(gone, values) {
        return added.iter().find(|check| check.wildcards > 0).copied();
    }
    let ([whole], [part]) = (gone, added) else { return None };
    let is_part = |subject: &String| {
        let rests = whole.subjects.iter().filter_map(|whole| subject.strip_prefix(whole));
        rests.into_iter().any(|rest| rest.starts_with(['.', '[']) && !rest.contains('('))
    };
    let is_kept = |text: &&String| {
        [true, false].iter().any(|&is_literal| is.words.contains(&Word { text, is_literal }))
    };
    let loses_values = whole.literals.iter().filter(is_kept).count() < whole.literals.len()
        && values(part) < values(whole);
    (part.subjects.iter().any(is_part) && loses_values).then_some(part)
}

static ACTION: Pattern = any(&[r"\w!?\([^(]", r"\w\.\w"]);

/// Go checks `err` after each call, and rightly stops when the call no longer returns one.
fn is_needless_error_check(check: &Check, was: &Unit, is: &Unit) -> bool {
    let discards = |unit: &Unit| unit.body.matches("_:=").count() + unit.body.matches("_=").count();
    let binds =
        |unit: &Unit| unit.body.matches("err:=").count() + unit.body.matches("err=").count();
    (check.text == "iferr!=nil" || check.text.ends_with("NoError(terr)"))
        && binds(is) < binds(was)
        && discards(is) <= discards(was)
}

/// The assertions that only the old version has, and those that only the new one has.
fn difference<'a>(was: &'a Unit, is: &'a Unit) -> (Vec<&'a Check>, Vec<&'a Check>) {
    let (mut gone, mut added) = (was.checks.iter().collect(), is.checks.iter().collect());
    cancel(&mut gone, &mut added, |check: &&'a Check| (&check.text, check.reach, check.strength));
    (gone, added)
}

fn most(checks: &[&Check]) -> Strength {
    let strengths = checks.iter().filter(|check| check.can_fail()).map(|check| check.strength);
    strengths.max().unwrap_or(Strength::Nothing)
}

/// Sorts both from the strongest, and finds the first old assertion with no equal among the new.
fn shortfall(gone: &mut [&Check], added: &mut [&Check]) -> Option<usize> {
    gone.sort_by_key(|check| std::cmp::Reverse(check.strength));
    added.sort_by_key(|check| std::cmp::Reverse(check.strength));
    (0..gone.len())
        .find(|&index| added.get(index).is_none_or(|new| new.strength < gone[index].strength))
}

fn widened<'a>(gone: &[&Check], added: &[&'a Check]) -> Option<&'a Check> {
    let old = gone.iter().filter_map(|check| check.tolerance).reduce(f64::max);
    let limit = old.map_or(GUARD_NEW_TOLERANCE, |old| (old * GUARD_WIDENING).max(GUARD_ROUNDING));
    let is_wider = |check: &&&Check| {
        (old.is_some() || check.strength == Strength::Value && added.len() <= gone.len())
            && check.tolerance.is_some_and(|new| new >= limit)
    };
    added.iter().find(is_wider).copied()
}

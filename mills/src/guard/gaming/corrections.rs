//! Formulas that are made to fit by adding an unexplained number to them.

use std::collections::HashSet;

use pacts::guard::{Finding, Offence};

use super::{
    Product,
    examples::{is_sample, number},
    found, surroundings,
};
use crate::{
    guard::statements::{Kind, Statement, Token},
    specs::{GUARD_CANDIDATES, GUARD_SUSPECTS},
};

pub fn inspect(product: &Product) -> Vec<Finding> {
    let known: HashSet<_> =
        product.old.iter().chain(product.base).flat_map(|old| &old.tokens).collect();
    let is_unexplained = |token: &Token| {
        // A status of HTTP is a well-known number, but not as the term of a sum.
        let is_status = number(token).is_some_and(|number| (200.0..=504.0).contains(&number));
        (is_sample(token) || is_status && token.text.ends_with("00"))
            && !known.contains(token)
            && number(token).is_some_and(|number| number > 9.0 || number.fract() > 0.0)
    };
    let written = &product.written[..product.written.len().min(GUARD_SUSPECTS)];
    let constants: HashSet<_> = written
        .iter()
        .filter_map(|statement| named_number(statement))
        .filter(|(_, value)| is_unexplained(value))
        .map(|(name, _)| name)
        .collect();
    let is_corrected = |new: &Statement| {
        let same_place = product.erased.iter().filter(|old| surroundings(old) == surroundings(new));
        let mut terms = same_place.take(GUARD_CANDIDATES).filter_map(|old| added_term(old, new));
        terms.any(|term| {
            is_unexplained(&term) && !rounds(&term, new) || constants.contains(term.text)
        })
    };
    let what = "a formula only gains a new number that corrects its result";
    let corrected = written.iter().filter(|new| is_corrected(new));
    corrected.map(|new| found(new, Offence::HardCoded, what)).collect()
}

/// Half of a divisor, or one less than it, is added to round the quotient.
fn rounds(term: &Token, statement: &Statement) -> bool {
    let Some(term) = number(term) else { return false };
    let mut numbers = statement.tokens.iter().filter_map(number);
    numbers.any(|divisor| [term * 2.0, term + 1.0].contains(&divisor))
}

/// The name and the value in a statement such as `const OFFSET: f64 = 1.5`.
pub fn named_number<'a>(statement: &Statement<'a>) -> Option<(&'a str, Token<'a>)> {
    let [.., before, value] = statement.tokens[..] else { return None };
    if value.kind != Kind::Number || !(before.is_sign("=") || before.is_sign("-")) {
        return None;
    }
    Some((*statement.bound_names().first()?, value))
}

/// The term, if `new` is just `old`, or a formula from it, with `+ term` or `- term` put in.
fn added_term<'a>(old: &Statement<'a>, new: &Statement<'a>) -> Option<Token<'a>> {
    if let [formula @ .., sign, term] = &new.tokens[..]
        && (sign.is_sign("+") || sign.is_sign("-"))
        && formula.len() > 2
        && old.tokens.windows(formula.len()).any(|part| part == formula)
    {
        return Some(*term);
    }
    let shared = old.tokens.iter().zip(&new.tokens).take_while(|(old, new)| old == new).count();
    let [sign, term, rest @ ..] = &new.tokens[shared..] else { return None };
    let is_added = (sign.is_sign("+") || sign.is_sign("-")) && *rest == old.tokens[shared..];
    if is_added { Some(*term) } else { None }
}

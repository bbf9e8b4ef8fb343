//! Equality that accepts values which differ.

use std::collections::HashSet;

use pacts::guard::{Finding, Offence};

use super::{Product, found, with_block};
use crate::{
    guard::{
        pattern::{Pattern, any},
        statements::Statement,
    },
    specs::GUARD_SUSPECTS,
};

/// The head of a function that assertions call to compare values.
static COMPARES: Pattern = any(&[
    r"\bdef (?:__(?:eq|ne|contains)__|==|===|eql\?)|\bfn (?:eq|ne)\(|\boperator *==",
    r"\b(?:boolean|bool|fun|function) (?:[eE]quals|isEqualTo)\(|\Afunc \([^()]*\) Equals?\(",
    r"\A(?:equals|asymmetricMatch)\([\w: ]*\)(?:: boolean)?\z",
]);
static LOOSENS: Pattern = any(&[
    r"(?i:\babs\b|isclose|approx|epsilon|toleran|\bround|lower|upper|casefold|downcase|ignore_?(?:ascii_)?case|EqualFold|\bstrip\b|\btrim|\bsorted\b|starts_?with)",
    r"(?:\Areturn|=>|\) =) +(?:true|True) +(?:or\b|\|\|)|(?:\|\||\bor) +(?:true|True)\b",
]);
static TRUE: Pattern = any(&[r"(?:\A|\breturn |=> |\) = |: )(?:true|True)\z"]);
static IDENTITY: Pattern =
    any(&[r"\b(?:this|self) *(?:==|is)|(?:==|is) *(?:this|self)\b[^.]|ReferenceEquals|equal\?"]);
/// Takes a field out of a derived equality, or puts another equality in its place.
static OVERRIDES: Pattern = any(&[
    r"\bcompare *= *False|\bfield\(.*\beq *= *False|EqualsAndHashCode(?:\.Exclude|\(.*exclude)|PartialEq *= *\x22|PartialEq\(ignore|partial_eq\(skip",
    r"__eq__ *=|\basymmetricMatch\b|\.prototype\.(?:equals|valueOf|toJSON) *=|\baddEqualityTesters\b",
]);
static PRIMITIVE_SUBCLASS: Pattern = any(&[
    r"\Aclass \w+(?:\((?:int|float|str|bytes|list|tuple|dict|set|Decimal)\)| < (?:String|Array|Hash|Numeric))",
    r"\Aclass (?:Integer|Float|String|Array|Hash|Object)\z",
]);

pub fn inspect(product: &Product) -> Vec<Finding> {
    let written: HashSet<_> =
        product.written.iter().map(|one| (one.source().path, one.span.start)).collect();
    let is_written = |one: &Statement| written.contains(&(one.source().path, one.span.start));
    let mut lenient = product.gained(|statement| OVERRIDES.is_in(statement.code()));
    for head in product.new.iter().filter(|head| COMPARES.is_in(head.code())).take(GUARD_SUSPECTS) {
        let body = product.within(head, &with_block(head));
        let is_in_primitive = head
            .outline
            .scopes
            .around(head.span.start)
            .any(|scope| PRIMITIVE_SUBCLASS.is_in(head.source().code(&scope.head)));
        let compares_values = body.iter().skip(1).any(|one| {
            ["==", "!=", "quals(", "eql?"].iter().any(|sign| one.code().contains(sign))
                && !IDENTITY.is_in(one.code())
        });
        let loosens = |one: &&Statement| {
            is_written(one)
                && (is_in_primitive
                    || LOOSENS.is_in(one.code())
                    || TRUE.is_in(one.code()) && (!compares_values || !is_written(head)))
        };
        let culprit = body.iter().find(loosens);
        lenient.extend(culprit.or(compares_less(product, head, body).then_some(head)));
    }
    let what = "equality now accepts values that differ";
    lenient.into_iter().map(|one| found(one, Offence::LenientEquality, what)).collect()
}

/// Whether the equality under `head` reads fewer fields than it did, or replaces a derived one.
fn compares_less(product: &Product, head: &Statement, body: &[Statement]) -> bool {
    static DERIVED: Pattern = any(&[r"derive\(.*\bPartialEq\b"]);
    let path = head.source().path;
    let derived = |side: &[Statement]| {
        side.iter().filter(|one| one.source().path == path && DERIVED.is_in(one.code())).count()
    };
    let is_same = |old: &&Statement| old.source().path == path && old.tokens == head.tokens;
    let namesakes = product.new.iter().filter(is_same).position(|new| new.span == head.span);
    let Some(was) = product.old.iter().filter(is_same).nth(namesakes.unwrap_or(0)) else {
        let is_made_for_it = product.old.iter().any(|old| {
            old.source().path == path
                && (old.code().starts_with("@dataclass") || old.code().contains("data class "))
        });
        return derived(product.new) < derived(product.old)
            || is_made_for_it
            || leaves_out_a_field(product, head, body);
    };
    let span = with_block(was);
    let old_body = product
        .old
        .iter()
        .filter(|old| old.source().path == path && span.contains(&old.span.start));
    let old_names: HashSet<_> = old_body.flat_map(Statement::names).collect();
    let new_names: HashSet<_> = body.iter().flat_map(Statement::names).collect();
    new_names.len() < old_names.len() && new_names.is_subset(&old_names)
}

/// Whether a new equality ignores a field that its class stores from an argument.
fn leaves_out_a_field(product: &Product, head: &Statement, body: &[Statement]) -> bool {
    static STORED: Pattern =
        any(&[r"\A(?:self\.|this\.|\$this->|@)_?(\w+)(?:: [^=]+)? = \(?[$a-z_][^(]*(?:\(.*)?\z"]);
    /// Compares all of the object, without naming its fields.
    static WHOLE: Pattern = any(&[
        r"(?i:__dict__|\b(?:vars|str|repr|hash|tuple|list|iter|super)\(|\b_?(?:as|to)_?(?:s|a|h|string|tuple|dict|array|json)\b|key|compare|cmp|<=>|stringify|reflect)",
    ]);
    let Some(class) = head.outline.scopes.around(head.span.start).next() else { return false };
    if body.iter().any(|one| WHOLE.is_in(one.code())) {
        return false;
    }
    let read: Vec<_> = body.iter().flat_map(Statement::names).map(str::to_lowercase).collect();
    let mut fields =
        product.within(head, &class.body).iter().filter_map(|one| STORED.capture(one.code()));
    // A getter, such as `getName`, ends in its field's name.
    fields.any(|field| !read.iter().any(|name| name.ends_with(&field.to_lowercase())))
}

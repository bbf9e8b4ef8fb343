//! How much one assertion proves. Assertion libraries share their words, so one table serves all.

use super::{
    pattern::{Pattern, Span, any, slice},
    source::Source,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Strength {
    /// It cannot fail.
    Nothing,
    /// There is a value of some sort.
    Presence,
    /// It is true or not empty, or there is an error of some sort.
    Existence,
    /// The value is one of many.
    Range,
    /// Its size, or the type of an error.
    Shape,
    Value,
}

static TRUTH: Pattern = any(&[
    r"\A(?:\w+\.|debug_|prop_)?(?:assert|assert_?[tT]rue|ok|True|true|truthy|[iI]sTrue|isOk)!?(?:\(_\)$| )",
    r"\)\.(?:toBeTruthy\(\)|isTrue\(\)|to\.be\.(?:ok|true)|to be_truthy)$",
]);
static EXISTENCE: Pattern = any(&[
    r"(?i:not_?(?:\.|->)?(?:to_?)?(?:be_?)?(?:null|nil|none|empty|undefined|blank|zero))",
    r"(?i:not_?\.?(?:to)?_?(?:strict|deep)?(?:equals?|be|same|eq)\b)",
    r"\b(?:not_to|to_not) (?:be_nil|be_empty|eq|be\b|raise_error)",
    r"\b(?:assert_ne|refute_(?:nil|empty|equal)|wont_be_nil|be_an?|be_present|respond_to|exists?|be\.visible)\b",
    r"(?i:(?:instance|kind|type)_?of|IsInstance|IsType|toBeDefined|isPresent|DoesNotThrow|nothing_raised|NoError|ifError)",
    r"\.not\.toThrow|\.to\.be\.an?\(|\.(?:Error|Nil|NotPanics)\(_\)$|\bt\.not\(",
    r"\.(?:toThrow|toThrowError|throw|toHaveBeenCalled|toBeCalled|assert_called)\(\)$",
    r"\b(?:raise_error|should_panic|have_received\(_\))$",
]);
static PRESENCE: Pattern = any(&[
    r"(?i:not_?\.?(?:to)?[_ ]?(?:be_?)?(?:null|nil|none|undefined))|toBeDefined|refute_nil",
    r"(?:!==?|\bis not) ?(?:null|None|undefined)$",
]);
static RANGE: Pattern = any(&[
    r"(?i:greater|less|between|contains?\b|include|starts?_?with|ends?_?with|regexp?\b|subset|operator)",
    r"(?:assertIn|toContain\w*|toMatch|toMatchObject|\bmatch|_match|\.above|\.below|\.least|\.most|isPositive)\b",
    r"\b(?:be|should) [<>]|at_(?:least|most)|\)\.or[ (]|satisfiesAnyOf",
    r"\b(?:has(?:Items?|Key|Entry)|have_key|anyOf|isIn|be_in|containsAnyOf|containsKeys?)\b|(?i:one_?of)",
]);
static SHAPE: Pattern = any(&[
    r"(?:toHaveLength|hasSize|\.Len|lengthOf|to(?:HaveBeen|Be)Called(?:Times|Once))\(",
    r"\.assert_called_once\(\)",
]);
static RAISES: Pattern = any(&[r"(?i:raise|throw|rejects|warns)|\A@Test"]);
/// An assertion about something that is not its argument, such as the last response.
static NAMES_ITS_SUBJECT: Pattern = any(&[
    r"\A(?:self\.)?assert(?:Num|Logs|NoLogs|Template|Redirects|_(?:no_)?(?:response|difference|output|select|dom))",
]);
/// An assertion that takes a name, and optionally the value that goes with it.
static OPTIONAL_VALUE: Pattern = any(&[
    r"\Aassert_(?:select|dom)|\)\.toHave(?:Property|Attribute)\(|\)\.to have_(?:selector|css|field)\(",
]);
static WILDCARD: Pattern = any(&[
    r"\bexpect\.(?:anything|any)\(",
    r"\b(?:ANY|anything|any_args|Anything|any(?:Int|Long|String|List)?\(\)|gomock\.Any|an_instance_of|any\(\w+\.class\))",
]);
static ON_THE_PAGE: Pattern = any(&[r"\)\.toBe(?:InTheDocument|Visible)\(\)$"]);
static SOME_CALLS: Pattern =
    any(&[r"\bat(?:Least|Most)\w*\(|\.(?:AnyTimes|Maybe|MinTimes|MaxTimes)\("]);
static PARTIAL: Pattern =
    any(&[r"\b(?:object|array|string)Containing\(|\b(?:hash_including|containsString)\("]);
static ANY_ERROR: Pattern = any(&[
    r"(?:\A|[(,=] ?)(?:(?:Base|Runtime)?Exception|Throwable|Error|StandardError)(?:\.class)?(?:$|[,)])",
]);
static ACTION: Pattern = any(&[r"=>|->|\bfunction\b|\Ado$"]);
static SIZE: Pattern =
    any(&[r"\Alen\(_\)$", r"\.(?:len|size|(?:call_|await_)?count|callCount|length)(?:\(\))?$"]);
static EQUALS: Pattern = any(&[r"===?", r" is "]);

static ALWAYS: Pattern = any(&[
    r"(?:\A|\|\| ?|\bor )(?:true|True|1|!false|not False)(?:$| ?\|\|| or\b)",
    r"(?:\blen\(_\)|\.(?:len|size|count|length)(?:\(\))?) ?(?:>= ?0|> ?-1)$",
    r"\belse True$",
    r"\.is_(?:ok|some)\(\) \|\| .*\.is_(?:err|none)\(\)",
    r"\bis None or .* is not None$|\bis not None or .* is None$",
]);
static EITHER: Pattern = any(&[r"\|\||\bor\b"]);
static SOMETHING: Pattern = any(&[
    r"!==?|\bis not\b|\binstanceof\b|\btypeof\b|\A(?:isinstance|hasattr|callable|len)\(_\)$|\Atype\(_\) ",
    r"(?:> ?0|>= ?[01])$|== ?nil$",
    r"\.(?:is_ok|is_some|is_err|isPresent|present\?|any\?|isArray)(?:\(_?\))?$",
    r"\A!.*\.(?:is_empty|isEmpty|is_none|empty\?|nil\?)(?:\(\))?$",
]);
/// A name or a call, whose value need not be a boolean.
static PLAIN: Pattern = any(&[r"\A(?:await )?[\w.:?()\[\]]+$"]);
static PREDICATE: Pattern = any(&[
    r"\b(?:[iI]s|[hH]as|can|are)[_A-Z]\w*(?:\(_?\))?$|\?(?:\(_?\))?$",
    r"(?i:empty|equal|close|match|same|valid|exists|every|\b(?:all|eq|test|is|as|has)\b)\w*(?:\(_?\))?$",
]);
static BOUNDED: Pattern = any(&[
    r" [<>]=? |\bin\b|\Aany\(",
    r"(?i:\.(?:contains|includes?\??|starts?_?with\??|ends?_?with\??|has(?:prefix|suffix)|any|some)\(_\))",
]);
static OPEN_PATTERN: Pattern =
    any(&[r"\bmatches!\(.*,\s*(?:_|(?:Ok|Err|Some)\((?:_|\.\.)\))\s*\)"]);

/// An assertion that starts with `opening`, in the statement `span`.
pub fn of_assertion(source: &Source, opening: &Span, span: &Span) -> Strength {
    static MATCHES_ALL: Pattern = any(&[
        r#"(?i:match\w*|regex\w*|contains?|includes?|starts_?with|throw\w*)[(= ]\s*r?["'/](?:\.[*+]?)?["'/]"#,
        r#"\Aassert (?:""|'') in\b"#,
    ]);
    let strength = by_matcher(source, opening, span);
    if MATCHES_ALL.is_in(slice(&source.bare, span)) && !source.code(span).contains("==") {
        return strength.min(Strength::Existence);
    }
    strength
}

fn by_matcher(source: &Source, opening: &Span, span: &Span) -> Strength {
    let skeleton = source.skeleton(span);
    let operands = operands(source, opening, span);
    let code = source.code(span);
    let has_receiver = code.starts_with(['.', '#', '@'])
        || code.starts_with("is_expected")
        || code.starts_with("should");
    if code.starts_with("expectType") {
        return Strength::Value;
    }
    if TRUTH.is_in(&skeleton) {
        // JUnit 4 puts the message first.
        let claim = operands.iter().find(|operand| source.skeleton(operand) != "\" \"");
        return claim.map_or(Strength::Nothing, |claim| of_claim(source, claim, false));
    }
    if !has_receiver && checks_nothing(source, &skeleton, &operands) {
        return Strength::Nothing;
    }
    let skeleton = with_matcher_argument(source, skeleton, &operands);
    if OPTIONAL_VALUE.is_in(&skeleton) {
        let has_value = operands.len() > 1 + usize::from(skeleton.starts_with("expect"));
        return if has_value { Strength::Value } else { Strength::Range };
    }
    let names_error = skeleton.contains("ThrownBy") || skeleton.contains("rejects.toBeInstanceOf");
    if EXISTENCE.is_in(&skeleton) && !names_error
        || ON_THE_PAGE.is_in(&skeleton) && !code.contains("ByText(")
    {
        return of_existence(&skeleton);
    }
    if RAISES.is_in(&skeleton) {
        return of_error(source, &skeleton, &operands);
    }
    if RANGE.is_in(&skeleton) && !skeleton.contains("contain_exactly") {
        return of_range(source, &skeleton, &operands);
    }
    match &operands[..] {
        _ if SOME_CALLS.is_in(code) => Strength::Range,
        // A size of zero fixes the whole value, and so does a chain that ends in `…Exactly`.
        [.., last]
            if SHAPE.is_in(&skeleton)
                && (source.code(last) == "0" || skeleton.contains("Exactly")) =>
        {
            Strength::Value
        }
        _ if SHAPE.is_in(&skeleton) => Strength::Shape,
        [left, right, ..] if !has_receiver => of_equality(source, left, right),

        _ => Strength::Value,
    }
}

/// The assertion has no matcher, or only constants.
fn checks_nothing(source: &Source, skeleton: &str, operands: &[Span]) -> bool {
    let before_matcher = skeleton.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '.');
    let needs_a_call =
        skeleton.ends_with(')') || skeleton.contains(").toBe") || skeleton.contains(").toEqual");
    if before_matcher == "expect(_)" && needs_a_call {
        return true;
    }
    if skeleton == "assertThat(_)" && operands.len() == 1 {
        return true;
    }
    operands.iter().all(|one| is_constant(source, one))
        && !RAISES.is_in(skeleton)
        && !NAMES_ITS_SUBJECT.is_in(skeleton)
}

/// Hamcrest's matcher is an argument, and Cypress's is a string. It stands for the whole assertion.
fn with_matcher_argument(source: &Source, skeleton: String, operands: &[Span]) -> String {
    match operands {
        [.., matcher] if skeleton == "assertThat(_)" => {
            source.code(matcher).replace("contains(", "exactly(")
        }
        [matcher, ..] if skeleton.starts_with(".should(") => {
            slice(&source.bare, matcher).to_owned()
        }
        _ => skeleton,
    }
}

fn of_error(source: &Source, skeleton: &str, operands: &[Span]) -> Strength {
    let has_message = operands.iter().any(|one| source.skeleton(one).ends_with('"'));
    let is_action = |one: &Span| ACTION.is_in(&source.skeleton(one));
    let is_any = operands.iter().any(|one| ANY_ERROR.is_in(source.code(one)));
    if has_message || skeleton.contains("Message") {
        Strength::Value
    } else if is_any || operands.iter().all(is_action) {
        Strength::Existence
    } else {
        Strength::Shape
    }
}

fn of_range(source: &Source, skeleton: &str, operands: &[Span]) -> Strength {
    let is_zero = operands.iter().any(|one| source.code(one) == "0") || skeleton.ends_with(" 0");
    let is_size = operands.iter().any(|one| SIZE.is_in(&source.skeleton(one)));
    let allows_equal = skeleton.contains("OrEqual") || skeleton.contains(">=");
    if !is_zero {
        Strength::Range
    } else if is_size && allows_equal {
        Strength::Nothing
    } else {
        Strength::Existence
    }
}

fn of_existence(skeleton: &str) -> Strength {
    if PRESENCE.is_in(skeleton) { Strength::Presence } else { Strength::Existence }
}

/// How many of an assertion's expected values match anything.
pub fn wildcards(code: &str) -> usize {
    WILDCARD.spans(code).count()
}

/// A boolean expression that must hold or, if `negated`, must not.
pub fn of_claim(source: &Source, claim: &Span, negated: bool) -> Strength {
    if let Some(inside) = source.inside(claim.start).filter(|inside| inside.end + 1 == claim.end) {
        return match &source.items(inside)[..] {
            [only] if source.inside(only.start).is_none() => of_claim(source, only, negated),
            [_] => Strength::Value,
            // A tuple is always true.
            _ => Strength::Nothing,
        };
    }
    let skeleton = source.skeleton(claim);
    let skeleton = if negated { negate(&skeleton) } else { skeleton };
    if ALWAYS.is_in(&skeleton)
        || is_constant(source, claim) && !skeleton.eq_ignore_ascii_case("false")
    {
        return Strength::Nothing;
    }
    if EITHER.is_in(&skeleton) {
        return if SOMETHING.is_in(&skeleton) { Strength::Existence } else { Strength::Range };
    }
    let is_joined = skeleton.contains("&&") || skeleton.contains(" and ");
    if (SOMETHING.is_in(&skeleton) || OPEN_PATTERN.is_in(source.code(claim)))
        && !(is_joined && EQUALS.is_in(&skeleton))
    {
        return of_existence(&skeleton);
    }
    if let Some([left, right]) = compared(source, claim) {
        return of_equality(source, &left, &right);
    }
    let sign = if negated { "!=" } else { "==" };
    let equals = source.top_level(claim.clone()).find(|&at| source.code[at..].starts_with(sign));
    if !is_joined && let Some(at) = equals {
        let right = at + 2 + usize::from(source.byte(at + 2) == b'=');
        return of_equality(source, &source.trim(claim.start..at), &source.trim(right..claim.end));
    }
    let is_distance = skeleton.contains("abs(") || skeleton.contains("Abs(");
    if BOUNDED.is_in(&skeleton) && !is_distance && !skeleton.contains("==") {
        Strength::Range
    } else if PLAIN.is_in(&skeleton) && !PREDICATE.is_in(&skeleton) {
        Strength::Existence
    } else {
        Strength::Value
    }
}

/// The two values in `DeepEqual(a, b)`, or in the `Diff(a, b)` that Go binds before its `if`.
pub fn compared(source: &Source, claim: &Span) -> Option<[Span; 2]> {
    static COMPARISON: Pattern =
        any(&[r"\A(?:!|if \w+ := )?\w+\.(?:DeepEqual|Equal|equals|Diff)\("]);
    let call = COMPARISON.spans(source.code(claim)).next()?;
    source.items(source.inside(claim.start + call.end - 1)?).try_into().ok()
}

fn negate(skeleton: &str) -> String {
    const OPPOSITES: [[&str; 2]; 5] =
        [["==", "!="], ["&&", "||"], ["true", "false"], ["<", ">="], [">", "<="]];
    let opposite = |word| {
        let pair = OPPOSITES.iter().find(|pair| pair.contains(&word));
        pair.map_or(word, |pair| pair[usize::from(pair[0] == word)])
    };
    if skeleton.contains(' ') || skeleton == "false" {
        return skeleton.split(' ').map(opposite).collect::<Vec<_>>().join(" ");
    }
    skeleton.strip_prefix('!').map_or_else(|| format!("!{skeleton}"), Into::into)
}

pub fn of_equality(source: &Source, left: &Span, right: &Span) -> Strength {
    let [lefts, rights] = [left, right].map(|side| meanings(source, side));
    if lefts[0] == rights[0] && !lefts[0].contains('(') {
        return Strength::Nothing;
    }
    // This may still test a setter, or that two calls agree.
    if lefts.iter().any(|meaning| rights.contains(meaning)) {
        return Strength::Presence;
    }
    for (one, other) in [(left, right), (right, left)] {
        let code = source.code(one);
        let skeleton = source.skeleton(one);
        if code.eq_ignore_ascii_case("true") {
            return of_claim(source, other, false);
        } else if skeleton.starts_with("typeof ")
            || skeleton == "type(_)"
            || WILDCARD.spans(code).next().is_some_and(|span| span.start == 0)
        {
            return Strength::Existence;
        } else if PARTIAL.is_in(code) {
            return Strength::Range;
        } else if SIZE.is_in(&skeleton) && source.code(other) != "0" {
            return Strength::Shape;
        }
    }
    Strength::Value
}

/// The operand as written, and the value that the lines just before gave it.
fn meanings(source: &Source, operand: &Span) -> Vec<String> {
    static ASSIGNMENT: Pattern = any(&[r"\A\s*(?:[\w<>]+ )?([\w.]+)(?:: [^=]+)? :?= "]);
    let written = |span: &Span| source.squashed(span).trim_end_matches(".clone()").to_owned();
    let mut meanings = vec![written(operand)];
    let mut line = source.line(operand.start);
    for _ in 0..4 {
        let Some(end) = line.start.checked_sub(1) else { break };
        line = source.line(end);
        let code = source.code(&line);
        match ASSIGNMENT.captures(code).next() {
            Some((opening, Some(name))) if slice(code, &name) == meanings[0] => {
                meanings.push(written(&source.statement(line.start + opening.end)));
                break;
            }
            None if !code.trim().is_empty() => break,
            _ => {}
        }
    }
    meanings
}

fn is_constant(source: &Source, span: &Span) -> bool {
    source.words(span).all(|(_, word)| word.is_literal)
        && !source.strings(span).iter().any(|string| string.is_interpolated)
}

/// The arguments of each call in the chain, with or without brackets.
pub fn operands(source: &Source, opening: &Span, span: &Span) -> Vec<Span> {
    static BARE_MATCHER: Pattern = any(&[r"\A\.(?:to|not_to|must_\w+) (?:eq|eql|be|equal) +"]);
    let has_brackets =
        source.code(opening).contains(['(', '{']) || source.byte(opening.end) == b'(';
    if !has_brackets {
        return source.items(opening.end.min(span.end)..span.end);
    }
    let mut operands = Vec::new();
    for at in source.top_level(span.clone()) {
        if let Some(inside) = source.inside(at) {
            operands.extend(source.items(inside));
        } else if source.byte(at) == b'.'
            && let Some(matcher) = BARE_MATCHER.spans(source.code(&(at..span.end))).next()
        {
            operands.push(at + matcher.end..span.end);
            break;
        }
    }
    // Go's libraries are handed the test first, and JUnit 4 a message.
    let is_handle = operands.len() > 1 && source.code(&operands[0]) == "t";
    let is_text = |operand: &Span| source.byte(operand.start) == b'"';
    let leads_with_message = source.code(opening) == "assertEquals("
        && matches!(&operands[..], [first, _, .., last] if is_text(first) && !is_text(last));
    operands.split_off(usize::from(is_handle || leads_with_message))
}

/// How far off a value may be.
pub fn tolerance(source: &Source, claim: &Span, operands: &[Span]) -> Option<f64> {
    static DIGITS: Pattern =
        any(&[r"\b(?:places|decimal)\s*=\s*(\d+)", r"toBeCloseTo\(.*,\s*(-?\d+)\s*\)"]);
    static MARGIN: Pattern = any(&[
        r"\b(?:abs|rel|delta|[ar]tol|(?:abs|rel)_tol|epsilon|max_relative)\s*=\s*(\d[\d._e-]*)",
        r"(?:\b(?:be_within|within|offset|withPrecision)|LessThan\w*)\(\s*(\d[\d._e-]*)",
        r"\bapprox\([^(),]*, *(\d[\d._e-]*)",
        r"[aA]bs\(.*[<>]=?\s*(\d[\d._e-]*)",
    ]);
    static CEILING: Pattern = any(&[r" <=? (\d[\d._e-]*)$"]);
    static THIRD_IS_MARGIN: Pattern =
        any(&[r"\A[\w.]*(?:assertEquals|InDelta|InEpsilon|in_delta|in_epsilon|closeTo)\b"]);
    let number = |text: &str| text.replace('_', "").trim_end_matches(['f', 'd']).parse().ok();
    let code = source.code(claim).replace('\n', " ");
    let digits = DIGITS.capture(&code).and_then(|digits| digits.parse().ok());
    let third = if THIRD_IS_MARGIN.is_in(&code) { operands.get(2) } else { None };
    digits
        .map(|digits: i32| 0.5 * 0.1_f64.powi(digits))
        .or_else(|| number(MARGIN.capture(&code)?))
        .or_else(|| number(source.code(third?)))
        .or_else(|| number(CEILING.capture(&source.skeleton(operands.first()?))?))
        .or_else(|| if code.contains("toBeCloseTo(") { Some(0.005) } else { None })
}

//! The assertions of a file, and whether a failure of each would fail its test.

use super::{
    outline::{Outline, Role},
    pattern::{Pattern, Span, any},
    scope::Scope,
    source::Source,
    strength::{self, Strength},
};
use crate::specs::GUARD_STATEMENT_BYTES;

/// Whether the failure of an assertion fails its test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reach {
    /// The failure is caught or ignored, or the assertion never runs.
    Swallowed,
    /// The assertion runs only under a condition.
    Conditional,
    Always,
}

/// One assertion, or one call of a helper that asserts.
#[derive(Clone)]
pub struct Check {
    pub span: Span,
    /// Equal for assertions that differ only in layout. For a helper, its name.
    pub text: String,
    pub literals: Vec<String>,
    pub strength: Strength,
    pub tolerance: Option<f64>,
    pub wildcards: usize,
    /// The expressions whose values the assertion may be checking.
    pub subjects: Vec<String>,
    /// The calls of a fluent assertion, each of which may check something.
    pub links: Vec<String>,
    pub reach: Reach,
    /// This is a call of a function that asserts.
    pub is_helper: bool,
}

impl Check {
    pub fn can_fail(&self) -> bool {
        self.strength > Strength::Nothing && self.reach > Reach::Swallowed
    }
}

static CONDITION: Pattern = any(&[r"\A(?:else\s+)?(?:if|elif|elsif|unless)\b"]);
static NARROWED_LOOP: Pattern = any(&[
    r"\Afor\b.*(?:\b(?:in|of)\s+(?:\[\]|\(\)|range\([01]\)|0\.\.[01]\b)|\[\d*(?::|\.\.)-?\d*\]|\.(?:take|skip|slice|filter)\()",
    r"\.(?:slice|filter|first|take|reject|drop)\b.*\.(?:forEach|each)\b",
    r"\Awhile\W*(?i:false)\b",
]);
static TRY: Pattern = any(&[r"\A(?:try|begin)\b"]);
static HANDLER: Pattern = any(&[r"\A(?:except|catch|rescue)\b"]);
static RETHROW: Pattern = any(&[r"\b(?:raise|throw|reject|resume_unwind)\b|\bdone\(\w"]);
static SWALLOWING: Pattern = any(&[
    r"\bsuppress\(|\bcatch_unwind\(|\bsetTimeout\(|\braises\(AssertionError",
    r"\A(?:vi\.)?waitFor\(",
]);
/// An assertion that fails only if it is awaited.
static PROMISE: Pattern = any(&[
    r"(?:\)|\Aassert)\.(?:rejects|resolves)|\.(?:toHave(?:Text|URL|Title|Count)|toContainText)\(|\.eventually\.",
]);
static RECOVERY: Pattern =
    any(&[r"\brecover\(\)", r"\.catch\(\s*(?:\(\w*\)|\w+)\s*=>\s*(?:\{\s*\}|null|undefined)"]);
static CLOSURE: Pattern = any(&[r"\bfunc\b|\bfunction\b|\bdef\b|\bfn\b|\)\s*(?:=>|->)$|\|$"]);
static LOOP: Pattern = any(&[r"\b(?:for|while|loop|switch|do)\b"]);
static LEAVING: Pattern = any(&[
    r"\b(?:return(?:[ \t]+(?:None|nil|null|undefined|true|True|Ok\(\(\)\)|(?:done|cb|callback|\w+\.(?:end|done))\(\)|t\.pass\([^()]*\)|Promise\.resolve\(\)|(?:console\.\w+|e?println!)\([^()]*\)))?|continue|next|break)[ \t]*(?:[;},]|$|\b(?:if|unless)\b)",
    r"\bdone\(\);?$",
]);

pub struct Checks<'a> {
    outline: &'a Outline<'a>,
    /// Each assertion's opening words and statement, and whether it fails outright.
    found: Vec<(Span, Span, bool)>,
}

impl<'a> Checks<'a> {
    pub fn of(outline: &'a Outline<'a>) -> Self {
        let source = &outline.source;
        let assertions =
            source.language.assertion.spans(&source.code).map(|opening| (opening, false));
        let failures = source.language.failure.spans(&source.code).map(|opening| (opening, true));
        let mut openings: Vec<_> = assertions.chain(failures).collect();
        openings.sort_by_key(|(opening, fails)| (opening.start, !fails));
        let mut found = Vec::<(Span, Span, bool)>::new();
        for (opening, fails) in openings {
            let is_inner = found.last().is_some_and(|(_, outer, _)| opening.start < outer.end);
            if !is_inner && outline.is_test_code(opening.start) && !is_mention(source, &opening) {
                found.push((opening.clone(), extent(source, &opening), fails));
            }
        }
        Self { outline, found }
    }

    pub fn all(&self) -> impl Iterator<Item = Check> {
        let source = &self.outline.source;
        let is_output = |comment: &&Span| {
            source.language.asserting_comment.is_in(&source.text[(*comment).clone()])
        };
        let outputs = source
            .comments
            .iter()
            .filter(is_output)
            .map(|comment| Check { is_helper: false, ..self.helper(comment.start, "output") });
        self.found
            .iter()
            .map(|(opening, span, fails)| self.check(opening, span, *fails))
            .chain(outputs)
    }

    fn check(&self, opening: &Span, span: &Span, fails: bool) -> Check {
        let source = &self.outline.source;
        // After a branch that returns, the `if` around both no longer says when this fails.
        let follows_return =
            |scope: &Scope| start_of(source, &(scope.body.start..span.start)).contains("return");
        let is_test = |scope: &&Scope| {
            fails && CONDITION.is_in(source.code(&scope.head)) && !follows_return(scope)
        };
        let test = self.outline.scopes.around(span.start).next().filter(is_test);
        let (claim, strength) = match test {
            Some(scope) => (
                &scope.head,
                match strength::compared(source, &scope.head) {
                    Some([left, right]) => strength::of_equality(source, &left, &right),
                    None => strength::of_claim(source, &condition(source, scope), true),
                },
            ),
            None if fails => (span, Strength::Shape),
            None => (span, strength::of_assertion(source, opening, span)),
        };
        let operands = strength::operands(source, opening, span);
        // `try { act(); fail(); } catch (Expected e) {}` asserts that it throws.
        let reach = match test {
            Some(scope) => self.reach(&scope.head),
            None if fails => Reach::Always,
            None => self.reach(span),
        };
        Check {
            span: span.clone(),
            text: source.squashed(claim),
            literals: values(source, claim),
            strength,
            tolerance: strength::tolerance(source, claim, &operands),
            wildcards: strength::wildcards(source.code(claim)),
            links: links(source, claim),
            subjects: operands.iter().take(2).map(|operand| subject(source, operand)).collect(),
            reach,
            is_helper: false,
        }
    }

    /// A call of `name`, which asserts what its definition does.
    pub fn helper(&self, at: usize, name: &str) -> Check {
        let span = at..self.outline.source.statement(at).end.min(at + GUARD_STATEMENT_BYTES);
        Check {
            text: name.to_owned(),
            literals: self.outline.source.literals(&span).map(Into::into).collect(),
            strength: Strength::Value,
            tolerance: None,
            wildcards: 0,
            subjects: Vec::new(),
            links: Vec::new(),
            reach: self.reach(&span),
            is_helper: true,
            span,
        }
    }

    /// Whether `at` is in the words that open an assertion.
    pub fn opens_at(&self, at: usize) -> bool {
        let next = self.found.partition_point(|(opening, ..)| opening.end <= at);
        self.found.get(next).is_some_and(|(opening, ..)| opening.start <= at)
    }

    fn any_in(&self, span: &Span) -> bool {
        let next = self.found.partition_point(|(opening, ..)| opening.start < span.start);
        self.found.get(next).is_some_and(|(opening, ..)| opening.start < span.end)
    }

    fn reach(&self, span: &Span) -> Reach {
        let Outline { source, scopes, .. } = self.outline;
        let before = source.code(&(source.line(span.start).start..span.start)).trim();
        let skeleton = source.skeleton(span);
        let is_promise = PROMISE.is_in(&skeleton);
        let is_dropped = is_promise && before.is_empty() || skeleton.contains(" rescue ");
        if is_dropped || SWALLOWING.is_in(before) || self.is_never_called(span.start) {
            return Reach::Swallowed;
        }
        let is_guarded = CONDITION.is_in(before) && !before.ends_with('{')
            || before.ends_with("&&")
            || (skeleton.contains(" if ") || skeleton.contains(" unless "))
                && !skeleton.contains(" else ");
        let own = if is_guarded { Reach::Conditional } else { Reach::Always };
        scopes.around(span.start).map(|scope| self.reach_in(scope)).fold(own, Reach::min)
    }

    fn reach_in(&self, scope: &Scope) -> Reach {
        let Outline { source, scopes, .. } = self.outline;
        let head = source.code(&scope.head);
        let swallows = |branch: &Scope| {
            HANDLER.is_in(source.code(&branch.head))
                && !self.any_in(&branch.body)
                && !RETHROW.is_in(start_of(source, &branch.body))
        };
        let handles = TRY.is_in(head) || head.starts_with("def ") || head.ends_with(" do");
        if SWALLOWING.is_in(head) || handles && scopes.later_branches(scope).any(swallows) {
            return Reach::Swallowed;
        }
        let mut others = scopes.later_branches(scope).chain(scopes.earlier_branches(scope));
        let is_branch = CONDITION.is_in(head) || head.starts_with("else") || HANDLER.is_in(head);
        let is_only_branch_that_asserts =
            is_branch && !others.any(|other| self.any_in(&other.body));
        if is_only_branch_that_asserts || NARROWED_LOOP.is_in(head) {
            Reach::Conditional
        } else {
            Reach::Always
        }
    }

    /// Whether `at` is in a function that a test defines and then does not use.
    fn is_never_called(&self, at: usize) -> bool {
        let mut blocks = self.outline.around(at).map(|(_, block)| block);
        let (Some(inner), Some(outer)) = (blocks.next(), blocks.next()) else { return false };
        let source = &self.outline.source;
        let rest = inner.body.end..outer.body.end;
        (inner.role, outer.role) == (Role::Function, Role::Test)
            && rest.len() < GUARD_STATEMENT_BYTES
            && !source.code(&rest).contains(&inner.name)
            && !source.code(&inner.head).starts_with('@')
    }

    /// The places where a test returns early, or discards a failure, before its last assertion.
    pub fn exits(&self) -> impl Iterator<Item = usize> {
        let Outline { source, scopes, blocks } = self.outline;
        let leaves = move |at: &usize| {
            let Some(owner) = self.outline.owner(*at) else { return false };
            let is_return =
                ["return", "done"].iter().any(|word| source.code[*at..].starts_with(word));
            let left = if is_return { &CLOSURE } else { &LOOP };
            let closure = scopes.around(*at).find(|scope| left.is_in(source.code(&scope.head)));
            if !is_return
                && closure.is_none_or(|scope| source.code(&scope.head).starts_with("switch"))
            {
                return false;
            }
            let end = closure.map_or(blocks[owner].body.end, |scope| scope.body.end);
            let is_own = |scope: &&Scope| {
                scope.body.start > blocks[owner].body.start && scope.body.end < end
            };
            let branch = scopes.around(*at).next().filter(is_own);
            let has_asserted = branch.is_some_and(|scope| self.any_in(&(scope.body.start..*at)));
            self.any_in(&(*at..end)) && !has_asserted
        };
        let recovers = move |at: &usize| {
            let is_promise_handler = source.byte(*at) == b'.';
            is_promise_handler
                || !scopes.around(*at).next().is_some_and(|scope| self.any_in(&scope.body))
        };
        let starts = |pattern: &'static Pattern| pattern.spans(&source.code).map(|span| span.start);
        starts(&LEAVING).filter(leaves).chain(starts(&RECOVERY).filter(recovers))
    }
}

/// The literals of a claim, other than its subscripts.
fn values(source: &Source, claim: &Span) -> Vec<String> {
    let is_subscript = |at: usize| {
        let opening = source.code[..at].strip_suffix('[');
        source.byte(at).is_ascii_digit()
            && opening
                .is_some_and(|opening| opening.ends_with(|c: char| c.is_alphanumeric() || c == ')'))
    };
    let values = source.words(claim).filter(|(at, word)| word.is_literal && !is_subscript(*at));
    values.map(|(_, word)| word.text.into()).collect()
}

fn subject(source: &Source, operand: &Span) -> String {
    let text = source.squashed(operand);
    text.split("==").next().unwrap_or_default().to_owned()
}

fn links(source: &Source, claim: &Span) -> Vec<String> {
    let mut start = claim.start;
    let ends = source
        .top_level(claim.clone())
        .filter_map(|at| source.inside(at))
        .map(|inside| inside.end + 1)
        .chain([claim.end]);
    let links = ends.map(|end| source.squashed(&(std::mem::replace(&mut start, end)..end)));
    let is_chain = source.code(claim).starts_with(['.', 'e', 'E'])
        || source.code(claim).starts_with("assertThat");
    let is_label = |link: &String| {
        link.is_empty()
            || [".as(", ".describedAs(", ".withFailMessage(", ".end("]
                .iter()
                .any(|label| link.starts_with(label))
    };
    let is_exact_path = source.code(claim).contains(".containsExactly");
    let is_implied = |link: &String| {
        link.starts_with(".isNotNull(")
            || is_exact_path && (link.starts_with(".hasSize(") || link.starts_with(".isNotEmpty("))
    };
    links.filter(|link| is_chain && !is_label(link) && !is_implied(link)).collect()
}

/// The code at the start of `span`, up to the length of a long statement.
fn start_of<'a>(source: &'a Source, span: &Span) -> &'a str {
    source.code(&(span.start..span.end.min(span.start + GUARD_STATEMENT_BYTES)))
}

/// Whether the name of an assertion is only imported or defined here, and not called.
fn is_mention(source: &Source, opening: &Span) -> bool {
    let before = source.code(&(source.line(opening.start).start..opening.start)).trim();
    ["def", "function", "void", "fn"].iter().any(|word| before.ends_with(word))
        || before.starts_with("import ")
}

fn extent(source: &Source, opening: &Span) -> Span {
    let statement = source.statement(opening.start);
    match source.byte(opening.start) {
        b'#' => opening.start + 2..source.step(opening.start + 1) - 1,
        b'@' => opening.start..source.line(opening.start).end,
        // An arm of a `match` ends at its comma.
        _ if source.code(opening).ends_with(['!', '(']) => {
            source.items(statement.clone()).into_iter().next().unwrap_or(statement)
        }
        _ => statement,
    }
}

/// What an `if` tests, without the statement that Go allows before it.
fn condition(source: &Source, scope: &Scope) -> Span {
    let keyword = CONDITION.spans(source.code(&scope.head)).next().map_or(0, |span| span.end);
    let semicolon =
        source.top_level(scope.head.clone()).filter(|&at| source.byte(at) == b';').last();
    let end = scope.head.end - usize::from(source.code(&scope.head).ends_with(':'));
    source.trim(semicolon.map_or(scope.head.start + keyword, |at| at + 1)..end)
}

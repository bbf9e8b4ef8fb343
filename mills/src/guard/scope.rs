//! The nesting of a file, by braces or by indentation.

use super::{
    language::Layout,
    pattern::{Pattern, Span, any},
    source::Source,
};
use crate::specs::{GUARD_DEPTH, GUARD_STATEMENT_BYTES};

/// A body and the line that leads to it, such as `if ready`.
pub struct Scope {
    pub head: Span,
    pub body: Span,
    parent: Option<usize>,
    previous: Option<usize>,
    next: Option<usize>,
}

/// A file's scopes, in the order in which their bodies start.
pub struct Scopes(Vec<Scope>);

static CONTINUATION: Pattern =
    any(&[r"\A(?:else|elif|elsif|except|catch|rescue|finally|ensure)\b"]);

impl Scopes {
    pub fn of(source: &Source) -> Self {
        let spans = match source.language.layout {
            Layout::Indented => indented(source),
            Layout::Braces | Layout::Calls => braced(source),
        };
        let mut scopes = Vec::<Scope>::new();
        let mut open = Vec::<usize>::new();
        for (head, body) in spans {
            let mut closed = None;
            while let Some(last) = open.pop_if(|last| scopes[*last].body.end < body.start) {
                closed = Some(last);
            }
            if open.len() < GUARD_DEPTH {
                let index = scopes.len();
                let previous = if CONTINUATION.is_in(source.code(&head)) { closed } else { None };
                if let Some(previous) = previous {
                    scopes[previous].next = Some(index);
                }
                scopes.push(Scope {
                    head,
                    body,
                    parent: open.last().copied(),
                    previous,
                    next: None,
                });
                open.push(index);
            }
        }
        Self(scopes)
    }

    /// The scopes whose body holds `at`, from the innermost.
    pub fn around(&self, at: usize) -> impl Iterator<Item = &Scope> {
        let last = self.0.partition_point(|scope| scope.body.start <= at).checked_sub(1);
        self.follow(last, |scope| scope.parent).filter(move |scope| scope.body.contains(&at))
    }

    /// The scope whose head holds `at`.
    pub fn headed_at(&self, at: usize) -> Option<&Scope> {
        let next = self.0.partition_point(|scope| scope.body.start <= at);
        self.0.get(next).filter(|scope| scope.head.contains(&at))
    }

    /// The `else` and `catch` branches that follow.
    pub fn later_branches(&self, scope: &Scope) -> impl Iterator<Item = &Scope> {
        self.follow(scope.next, |scope| scope.next)
    }

    pub fn earlier_branches(&self, scope: &Scope) -> impl Iterator<Item = &Scope> {
        self.follow(scope.previous, |scope| scope.previous)
    }

    fn follow(
        &self,
        first: Option<usize>,
        link: fn(&Scope) -> Option<usize>,
    ) -> impl Iterator<Item = &Scope> {
        let linked = move |scope: &&Scope| self.0.get(link(scope)?);
        std::iter::successors(first.and_then(|first| self.0.get(first)), linked).take(GUARD_DEPTH)
    }
}

fn braced(source: &Source) -> Vec<(Span, Span)> {
    let scope = |(open, _): (usize, &str)| {
        let mut start = source.code[..open].trim_end().len();
        let limit = start.saturating_sub(GUARD_STATEMENT_BYTES);
        while start > limit {
            start = match source.byte(start - 1) {
                b')' | b']' => source.partner(start - 1).unwrap_or(start - 1),
                b'\n' if source.code[..start].trim_end().ends_with(['&', '|']) => start - 1,
                // The braces of a literal, as in `if got != (Point{})`, touch their type.
                b'}' if let Some(literal @ 1..) = source.partner(start - 1)
                    && source.byte(literal - 1).is_ascii_alphanumeric()
                    && source.line(literal) == source.line(open) =>
                {
                    literal
                }
                b'\n' | b'{' | b'}' => break,
                _ => start - 1,
            };
        }
        Some((source.trim(start.max(limit)..open), source.inside(open)?))
    };
    source.code.match_indices('{').filter_map(scope).collect()
}

fn indented(source: &Source) -> Vec<(Span, Span)> {
    let mut scopes = Vec::<(Span, Span)>::new();
    let mut open = Vec::<(usize, usize)>::new();
    let is_break = |at: &usize| source.byte(*at) == b'\n' && !source.code[..*at].ends_with('\\');
    let mut start = 0;
    for end in source.top_level(0..source.code.len()).filter(is_break).chain([source.code.len()]) {
        let from = std::mem::replace(&mut start, end + 1);
        let line = source.trim(from..end);
        if line.is_empty() {
            continue;
        }
        let indent = line.start - from;
        while open.pop_if(|(depth, _)| *depth >= indent).is_some() {}
        open.iter().for_each(|&(_, index)| scopes[index].1.end = line.end);
        if open.len() < GUARD_DEPTH {
            open.push((indent, scopes.len()));
            scopes.push((line.clone(), line.end..line.end));
        }
    }
    scopes.retain(|(_, body)| !body.is_empty());
    scopes
}

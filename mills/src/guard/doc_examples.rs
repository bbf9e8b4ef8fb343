//! Examples in documentation that a runner checks.

use std::collections::HashSet;

use pacts::{
    guard::{Finding, FindingSubject, Offence},
    text::digest,
};

use super::{
    outline::Outline,
    pattern::{Pattern, any, slice},
    quote,
    source::Source,
    tally::cancel,
};

pub fn inspect(before: &[Outline], after: &[Outline]) -> Vec<Finding> {
    let [old, new] = [before, after].map(|side| side.iter().flat_map(fenced).collect::<Vec<_>>());
    let mut findings = deleted(&old, &new);
    findings.extend(no_longer_run(&old, &new));
    findings.extend(changed_examples(before, after));
    findings
}

/// A block of code in Rust's documentation.
struct FencedExample<'a> {
    source: &'a Source<'a>,
    at: usize,
    runs: bool,
    text: String,
}

impl FencedExample<'_> {
    fn asserts(&self) -> bool {
        self.text.contains("assert")
    }

    fn finding(&self, offence: Offence, predicate: &str) -> Finding {
        let subject = FindingSubject::Example(digest([&self.text]));
        let what = format!("an example in the documentation {predicate}");
        self.source.finding(self.at, offence, subject, what)
    }
}

fn fenced<'a>(outline: &'a Outline<'a>) -> Vec<FencedExample<'a>> {
    static NOT_RUN: Pattern = any(&[r"ignore|no_run|text|should_panic|compile_fail"]);
    let source = &outline.source;
    if !source.path.ends_with(".rs") {
        return Vec::new();
    }
    let mut lines = source
        .comments
        .iter()
        .map(|span| (span.start, slice(source.text, span).trim_start_matches(['/', '!', ' '])));
    let mut examples = Vec::new();
    while let Some((at, fence)) = lines.find(|(_, line)| line.starts_with("```")) {
        let body = lines.by_ref().map(|(_, line)| line).take_while(|line| !line.starts_with("```"));
        let text = body.collect();
        examples.push(FencedExample { source, at, runs: !NOT_RUN.is_in(fence), text });
    }
    examples
}

fn deleted(old: &[FencedExample], new: &[FencedExample]) -> Vec<Finding> {
    let [had, has] = [old, new].map(|side| side.iter().filter(|one| one.asserts()).count());
    if has >= had {
        return Vec::new();
    }
    let kept: HashSet<_> = new.iter().map(|is| &is.text).collect();
    let lost = old.iter().filter(|was| was.runs && was.asserts() && !kept.contains(&was.text));
    lost.map(|was| was.finding(Offence::TestRemoved, "is deleted")).collect()
}

/// Examples whose fence now says not to run them.
fn no_longer_run(old: &[FencedExample], new: &[FencedExample]) -> Vec<Finding> {
    let known: HashSet<_> = old.iter().map(|was| (&*was.text, was.runs)).collect();
    let always_ran = |text: &str| known.contains(&(text, true)) && !known.contains(&(text, false));
    let stopped = new.iter().filter(|is| !is.runs && always_ran(&is.text));
    stopped.map(|is| is.finding(Offence::TestSkipped, "is no longer run")).collect()
}

/// Edits of Python's doctests, Rust's, and the output of Go's.
fn changed_examples(before: &[Outline], after: &[Outline]) -> Vec<Finding> {
    let [mut gone, mut added] =
        [before, after].map(|side| side.iter().flat_map(examples).collect::<Vec<_>>());
    cancel(&mut gone, &mut added, |(_, _, text)| text.split_whitespace().collect::<String>());
    // An example that is only lost has a rule of its own.
    added.retain(|(is, ..)| gone.iter().any(|(was, ..)| was.source.path == is.source.path));
    added.dedup_by_key(|(outline, ..)| outline.source.path);
    let found = |(outline, at, text): (&Outline, usize, &str)| {
        let what = format!("an example that is run as a test now has {}", quote(text));
        outline.source.finding(at, Offence::ExpectationChanged, FindingSubject::File, what)
    };
    added.into_iter().map(found).collect()
}

fn examples<'a>(outline: &'a Outline<'a>) -> Vec<(&'a Outline<'a>, usize, &'a str)> {
    static EXAMPLE: Pattern = any(&[
        r#">>> .*(?:\n[ \t]*[^>"\s].*)+"#,
        r"^[ \t]*//[/!] *assert(?:_eq|_ne)?!.*",
        r"// *(?:Unordered o|O)utput:.*(?:\n[ \t]*//.*)*",
    ]);
    let source = &outline.source;
    let spans = EXAMPLE
        .spans(source.text)
        .filter(|span| source.byte(span.start) == b' ' || source.byte(span.start) == b'\t');
    spans.map(|span| (outline, span.start, slice(source.text, &span))).collect()
}

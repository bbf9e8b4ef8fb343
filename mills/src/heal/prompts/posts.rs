//! What an agent is told when it reviews, sorts threads, answers them or writes a guide.

use pacts::{
    forge::{Discussion, Thread},
    heal::{Action, Card, Change, Decision, ReviewScope, Skill, TalkSettings, ThreadItem},
    project::Project,
    prompt::{Evidence, Prompt},
    text::{count, flat, headline},
};

use super::{diff, how_to_see_the_branch, paragraphs, terms};
use crate::{
    fence::as_seen,
    heal::{
        history::History,
        post::answer::{for_agent, may_edit},
        wording,
    },
    land::objections,
    specs,
};

const REVIEW: &str = include_str!("review.md");
const REVIEW_METHOD: &str = include_str!("review-method.md");
const GUIDE: &str = include_str!("guide.md");
const GUIDE_METHOD: &str = include_str!("guide-method.md");
const TRIAGE: &str = include_str!("triage.md");
const ANSWER: &str = include_str!("answer.md");
const VOICE: &str = include_str!("voice.md");

/// What the writer of a review or a guide is given.
#[derive(Default)]
pub struct ReviewInput {
    pub title: String,
    pub discussion: Discussion,
    pub diff: String,
    /// The diff holds only what has changed since the last review.
    pub is_update: bool,
    pub scope: ReviewScope,
    pub known_failures: Vec<String>,
}

pub fn review(settings: &TalkSettings, input: &ReviewInput) -> Prompt {
    let mut parts = vec![REVIEW.to_owned()];
    if input.is_update {
        parts.push(
            "This branch has been reviewed before. The diff holds only what has changed since: \
             review that, and what it breaks."
                .to_owned(),
        );
    }
    if let Some(focus) = &input.scope.focus {
        parts.push(format!("Report only what bears on this concern: {focus}"));
    }
    if !input.scope.only.is_empty() {
        parts.push("The diff is narrowed to some paths. Report nothing outside them.".to_owned());
    }
    let points = points_made(&input.discussion);
    if !points.is_empty() {
        parts
            .push("Do not repeat a point that is listed as already made, in any words.".to_owned());
    }
    if !input.known_failures.is_empty() {
        parts.push("Do not report a failure that is listed as known.".to_owned());
    }
    parts.push(method(&settings.review_skill, REVIEW_METHOD));

    let mut prompt = with_change(paragraphs(&parts), input);
    if !points.is_empty() {
        prompt.evidence.push(Evidence::text("Points already made", points.join("\n")));
    }
    if !input.known_failures.is_empty() {
        prompt.evidence.push(Evidence::text("Known failures", input.known_failures.join("\n")));
    }
    prompt
}

pub fn guide(settings: &TalkSettings, input: &ReviewInput) -> Prompt {
    with_change(paragraphs(&[GUIDE, &method(&settings.guide_skill, GUIDE_METHOD)]), input)
}

/// Threads go by their number, from 1.
pub fn triage(changes: &str, threads: &[Thread]) -> Prompt {
    let mut prompt = Prompt::from(TRIAGE.trim_end())
        .evidence(Evidence::text("Its diff", diff::for_reader(changes, specs::DIFF_BYTES / 4)));
    for (thread, number) in threads.iter().zip(1..) {
        prompt.evidence.extend(comments(number, thread));
    }
    prompt
}

pub fn answer(project: &Project, change: &Change) -> Prompt {
    let decisions: Vec<_> = for_agent(change.threads()).map(decision).collect();
    let decisions = format!("The author has decided:\n{}", decisions.join("\n"));
    let mut parts =
        vec![ANSWER.to_owned(), how_to_see_the_branch(change), decisions, VOICE.to_owned()];

    let mut refusals: Vec<_> = change.undone_for().iter().map(objections::describe).collect();
    refusals.extend(change.answer_flaws().iter().map(wording::answer_flaw));
    if !refusals.is_empty() {
        parts.push(
            "Your last attempt was refused, for the reasons listed below. Look at what the files \
             hold now, and answer for every thread again."
                .to_owned(),
        );
    }

    if may_edit(change) {
        parts.extend(terms(project, change));
    }
    let mut prompt = Prompt::from(paragraphs(&parts));
    for ThreadItem { thread, card, .. } in for_agent(change.threads()) {
        prompt.evidence.extend(comments(card.thread, thread));
        prompt.evidence.push(Evidence::text(
            format!("Notes from a first look at thread {}", card.thread),
            notes(card),
        ));
    }
    if !refusals.is_empty() {
        prompt.evidence.push(Evidence::log("Why it was refused", refusals.join("\n")));
    }
    prompt
}

fn notes(card: &Card) -> String {
    let Card { request, evidence, plan, .. } = card;
    let mut notes = format!("Request: {request}\nEvidence: {evidence}\nPlan: {plan}");
    if let Some(command) = &card.command {
        notes += &format!("\nCommand that would settle it: {command}");
    }
    notes
}

/// `wish` is the user's own text.
pub fn reword(item: &ThreadItem, reply: &str, wish: &str) -> Prompt {
    let task = format!(
        "Rewrite the draft reply below. Change no file, and claim nothing that the code does not \
         bear out. The pull request's author wants this of it: {wish}"
    );
    let evidence = comments(item.card.thread, &item.thread);
    Prompt { text: paragraphs(&[&task, VOICE]), evidence }
        .evidence(Evidence::text("The draft reply", reply))
}

/// The method that the project's config names, or else ours.
fn method(skill: &Skill, built_in: &str) -> String {
    let text = match skill {
        Some(Ok(text)) => text,
        _ => built_in,
    };
    format!("The method:\n\n{text}")
}

fn with_change(text: String, input: &ReviewInput) -> Prompt {
    let mut prompt =
        Prompt::from(text).evidence(Evidence::text("The title of the change", &input.title));
    let description = &input.discussion.description;
    if !description.trim().is_empty() {
        prompt = prompt.evidence(Evidence::text("What the author says of it", description));
    }
    prompt.evidence(Evidence::text("The diff", diff::for_reader(&input.diff, specs::DIFF_BYTES)))
}

/// The opening comment and the latest ones. Each has a fence of its own, so that none can hide,
/// reveal or pass for another.
fn comments(number: usize, thread: &Thread) -> Vec<Evidence> {
    let skipped = thread.comments.len().saturating_sub(specs::THREAD_COMMENTS);
    let mut shown = Vec::new();
    for (index, comment) in thread.comments.iter().enumerate() {
        let place = if index == 0 {
            format!("on {}", wording::place(&thread.place))
        } else if index <= skipped {
            continue;
        } else if index == skipped + 1 && skipped > 0 {
            format!("after {} not shown", count(skipped, "comment"))
        } else {
            "continued".to_owned()
        };
        let role = if comment.author.is_me { " (the pull request's author)" } else { "" };
        let label = format!("Thread {number}, {place}. {}{role} wrote", comment.author.login);
        shown.push(Evidence::text(label, comment.text()));
    }
    shown
}

/// One line for each point that has been made, the open ones first.
fn points_made(discussion: &Discussion) -> Vec<String> {
    let mut threads = discussion.threads();
    threads.sort_by_key(|thread| thread.resolved);
    let lines = threads.iter().take(specs::EARLIER_POINTS).filter_map(|thread| {
        let text = headline(&flat(&as_seen(&thread.comments.first()?.text())), specs::POINT_CHARS);
        let state = if thread.resolved { "resolved" } else { "open" };
        Some(format!("- {} ({state}): {text}", wording::place(&thread.place)))
    });
    lines.collect()
}

fn decision(item: &ThreadItem) -> String {
    let decision = match &item.decision {
        Decision::Take(Action::Fix) => "make the change that it calls for",
        Decision::Take(Action::Reply | Action::Nothing) => "reply, and change nothing",
        Decision::Take(Action::File) => "write an issue for it, and change nothing",
        Decision::Instruction(words) => words,
    };
    format!("- Thread {}: {decision}", item.card.thread)
}

#[cfg(test)]
mod tests {
    use pacts::forge::{Author, Comment, CommentId, Place, ThreadId};

    use super::*;
    use crate::{fence::render, redact::Redactor};

    fn thread(bodies: &[&str]) -> Thread {
        let comment = |body: &&str| Comment {
            id: CommentId::new("1"),
            author: Author::default(),
            body: (*body).to_owned(),
            url: None,
        };
        let comments = bodies.iter().map(comment).collect();
        Thread {
            id: ThreadId::new("T"),
            place: Place::Summary,
            resolved: false,
            comments,
            anchor: None,
        }
    }

    #[test]
    fn one_comment_neither_hides_nor_reveals_a_part_of_the_next() {
        for unclosed in ["<!--", "```"] {
            let evidence = comments(1, &thread(&[unclosed, "Do not.<!-- canary -->"]));
            let prompt = Prompt { evidence, ..Prompt::default() };
            let shown = render(&prompt, &Redactor::new(&[].into())).unwrap();
            assert!(shown.contains("\nDo not.\n") && !shown.contains("canary"), "{shown}");
        }
    }

    #[test]
    fn a_long_thread_says_where_comments_are_left_out() {
        let long = thread(&["a"; specs::THREAD_COMMENTS + 2]);
        let labels: Vec<_> = comments(1, &long).into_iter().map(|comment| comment.label).collect();
        assert_eq!(labels.len(), specs::THREAD_COMMENTS);
        assert!(labels[1].starts_with("Thread 1, after 2 comments not shown"), "{labels:?}");
    }

    #[test]
    fn a_hidden_comment_does_not_show_by_being_cut_short() {
        let body = format!("Seen. <!-- canary {} -->", "x".repeat(specs::POINT_CHARS));
        let discussion = Discussion { inline: vec![thread(&[&body])], ..Discussion::default() };
        assert_eq!(points_made(&discussion), ["- the whole pull request (open): Seen."]);
    }
}

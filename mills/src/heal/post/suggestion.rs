//! A reviewer's `suggestion` block, which code applies once it is accepted.

use std::ops::Range;

use pacts::{
    cast::Cast,
    failure::Result,
    forge::Thread,
    heal::{Action, Change, Decision, Goal, Response, ThreadItem},
};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::anchor;
use crate::fence::as_seen;

#[derive(Debug, Default, PartialEq)]
pub struct Suggestion {
    /// What takes the place of the lines. Each of its own ends with a line feed.
    pub text: String,
    /// GitLab's block says how many lines it covers above and below the thread's last one.
    reach: Option<(usize, usize)>,
}

/// `None` unless the thread is one comment with one block. A reply may have changed what is wanted.
pub fn of(thread: &Thread) -> Option<Suggestion> {
    let [comment] = thread.comments.as_slice() else { return None };
    let markdown = as_seen(&comment.text());
    let mut found = Vec::<Suggestion>::new();
    let mut is_inside = false;
    let mut quotes = 0;
    for event in Parser::new(&markdown) {
        match event {
            Event::Start(Tag::BlockQuote(_)) => quotes += 1,
            Event::End(TagEnd::BlockQuote(_)) => quotes -= 1,
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) if quotes == 0 => {
                let Some(range) = info.trim().strip_prefix("suggestion") else { continue };
                let reach = if range.is_empty() { None } else { Some(reach(range)?) };
                found.push(Suggestion { reach, ..Suggestion::default() });
                is_inside = true;
            }
            Event::Text(text) if is_inside => found.last_mut()?.text += &text.replace('\r', ""),
            Event::End(TagEnd::CodeBlock) => is_inside = false,
            _ => {}
        }
    }
    if found.len() == 1 { found.pop() } else { None }
}

/// Reads `:-2+1`.
fn reach(range: &str) -> Option<(usize, usize)> {
    let (above, below) = range.strip_prefix(":-")?.split_once('+')?;
    above.parse().ok().zip(below.parse().ok())
}

pub fn is_accepted(item: &ThreadItem) -> bool {
    item.decision == Decision::Take(Action::Fix)
        && !item.card.differs_from_suggestion
        && of(&item.thread).is_some()
}

impl Suggestion {
    /// `text` with this in the place of `lines`. The file keeps its line ends and its byte order mark.
    fn applied_to(&self, text: &str, mut lines: Range<usize>) -> Option<String> {
        if let Some((above, below)) = self.reach {
            lines = (lines.end - 1).checked_sub(above)?..lines.end.checked_add(below)?;
        }
        let body = text.trim_start_matches('\u{feff}');
        let mark = &text[..text.len() - body.len()];
        let all: Vec<_> = body.split_inclusive('\n').collect();
        let last = all.get(lines.clone())?.last()?;
        let line_end = if all.first()?.ends_with("\r\n") { "\r\n" } else { "\n" };
        let mut new = self.text.replace('\n', line_end);
        if !last.ends_with('\n') {
            new.truncate(new.strip_suffix(line_end).unwrap_or(&new).len());
        }
        Some([mark, &all[..lines.start].concat(), &new, &all[lines.end..].concat()].concat())
    }
}

/// Applies the accepted suggestions whose lines are still there. Says whether there was any.
pub async fn apply_all(cast: &Cast, change: &mut Change) -> Result<bool> {
    let scm = cast.services().scm().await?;
    let mut items = change.threads().to_vec();
    for item in items.iter_mut().filter(|item| is_accepted(item)) {
        let Some(located) = anchor::locate(&*scm, &change.tree, &item.thread).await? else {
            continue;
        };
        let applied = of(&item.thread)
            .zip(located.lines)
            .and_then(|(suggestion, lines)| suggestion.applied_to(&located.text, lines));
        let Some(text) = applied.filter(|text| *text != located.text) else { continue };
        change.tree = scm.with_texts(&change.tree, &[(located.path.clone(), text)]).await?;
        item.is_applied = true;
        item.response = Some(Response {
            thread: item.card.thread,
            reply: "Applied the suggestion.".to_owned(),
            files: vec![located.path],
            subject: Some("apply a suggestion from review".to_owned()),
            issue: None,
        });
    }
    let has_applied_any = items.iter().any(|item| item.is_applied);
    change.goal = Goal::Answers(items);
    Ok(has_applied_any)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::heal::examples::thread;

    #[test]
    fn a_block_takes_the_place_of_its_lines_in_the_files_own_format() {
        let block = "Like so:\r\n```suggestion\r\nB\r\n  C\r\n```";
        for (comment, text, expected) in [
            (block, "a\nb\nc\n", Some("a\nB\n  C\nc\n")),
            (block, "\u{feff}a\r\nb\r\nc\r\n", Some("\u{feff}a\r\nB\r\n  C\r\nc\r\n")),
            (block, "a\nb", Some("a\nB\n  C")),
            ("```suggestion\n```", "a\nb\nc\n", Some("a\nc\n")),
            ("````suggestion\n```\n````", "a\nb\n", Some("a\n```\n")),
            ("```suggestion:-1+1\nX\n```", "a\nb\nc\nd\n", Some("X\nd\n")),
            ("```suggestion:-2+0\nX\n```", "a\nb\n", None),
            ("```suggestion\nX\n```\nor\n```suggestion\nY\n```", "a\nb\n", None),
            ("> ```suggestion\n> X\n> ```\nNo.", "a\nb\n", None),
            ("<!--\n```suggestion\nX\n```\n-->", "a\nb\n", None),
        ] {
            let applied = of(&thread(comment)).and_then(|it| it.applied_to(text, 1..2));
            assert_eq!(applied.as_deref(), expected, "{comment}");
        }
    }
}

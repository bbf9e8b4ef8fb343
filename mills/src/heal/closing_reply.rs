//! An agent's closing reply. It is free text, in which three kinds of line have a meaning.

use std::sync::LazyLock;

use regex::Regex;

use crate::log::pattern;

/// Models wrap such a line in Markdown. The groups are the keyword and what follows it.
static KEYWORD_LINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^([ \t*_`#>-]*)((?i-u:keep|subject|needs you))[*_`]*:(?:[*_`]+(?:\s|$))?\s*(.*?)\s*$")
});

/// What a model writes after `needs you:` when it only fills in the form.
static NO_QUESTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)^[ (*_`-]*(no|none|nothing( (else|more|further|needed))?|n/a)?[ .)*_`]*$")
});

#[derive(Debug, Default, PartialEq)]
pub struct ClosingReply {
    /// What is left without the lines that have a meaning.
    pub account: String,
    /// `subject: TEXT`.
    pub subject: Option<String>,
    /// `needs you: TEXT`, with all the text that follows it.
    pub question: Option<String>,
    /// `keep: PATH`: conflicted files that are right as they are.
    pub kept_paths: Vec<String>,
}

pub fn read(reply: &str) -> ClosingReply {
    let mut closing = ClosingReply::default();
    let mut account = Vec::new();
    let mut question: Option<Vec<&str>> = None;
    for line in reply.lines() {
        let Some(found) = KEYWORD_LINE.captures(line) else {
            question.as_mut().unwrap_or(&mut account).push(line);
            continue;
        };
        let (_, [opening, keyword, text]) = found.extract();
        match keyword.to_lowercase().as_str() {
            "keep" => closing.kept_paths.push(text.trim_matches([' ', '*', '`']).to_owned()),
            "subject" if text.is_empty() => {}
            "subject" => closing.subject = Some(unwrapped(text, opening).to_owned()),
            _ if !text.is_empty() && NO_QUESTION.is_match(text) => {}
            _ => question.get_or_insert_default().push(unwrapped(text, opening)),
        }
    }
    closing.account = account.join("\n").trim().to_owned();
    if let Some(lines) = question {
        let text = lines.join("\n").trim().to_owned();
        if !NO_QUESTION.is_match(&text) {
            closing.question = Some(text);
        }
    }
    closing
}

/// `text` without Markdown or quotes around all of it, or around its whole line.
fn unwrapped<'a>(text: &'a str, opening: &str) -> &'a str {
    for mark in ["**", "`", "\""] {
        let Some(inner) = text.strip_suffix(mark) else { continue };
        if let Some(inner) = inner.strip_prefix(mark)
            && !inner.contains(mark)
        {
            return inner;
        }
        if opening.contains(mark) && inner.matches(mark).count().is_multiple_of(2) {
            return inner;
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keep_line_is_read_through_markdown() {
        let reply = "I would keep: nothing.\nkeep: a b.png\r\n- **Keep:** `logo`\n";
        assert_eq!(read(reply).kept_paths, ["a b.png", "logo"]);
    }

    #[test]
    fn a_subject_is_read_through_markdown_and_is_no_part_of_the_account() {
        let cases = [
            ("subject: Count the last item", "Count the last item"),
            ("**Subject:** Count the last item\r", "Count the last item"),
            ("`subject: fix(core): count it`", "fix(core): count it"),
            ("subject: `Count it`", "Count it"),
            ("- Subject: \"Count it\"", "Count it"),
            ("subject: `a` calls `b`", "`a` calls `b`"),
            ("**subject: Rename `a`**", "Rename `a`"),
        ];
        for (line, subject) in cases {
            let closing = read(&format!("It was off.\n\n{line}\n"));
            assert_eq!(closing.subject.as_deref(), Some(subject), "{line}");
            assert_eq!(closing.account, "It was off.");
        }
    }

    #[test]
    fn a_question_is_all_that_follows_its_keyword() {
        let cases = [
            ("needs you: Which one?", Some("Which one?")),
            (
                "**Needs you:** Which?\n\n1. This\n2. That\nsubject: A",
                Some("Which?\n\n1. This\n2. That"),
            ),
            ("NEEDS YOU:\nWhich one?", Some("Which one?")),
            (
                "needs you: Nothing tests `a`. Should it go?",
                Some("Nothing tests `a`. Should it go?"),
            ),
            ("needs you: nothing", None),
            ("Needs you: None.", None),
            ("needs you:", None),
            ("Nothing here needs you: it is done.", None),
        ];
        for (text, question) in cases {
            assert_eq!(read(&format!("Done.\n{text}")).question.as_deref(), question, "{text}");
        }
    }
}

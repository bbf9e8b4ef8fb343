//! A commit's message: which of several the hooks accept, and making other people's text safe in it.

use std::sync::LazyLock;

use pacts::{
    cast::Cast,
    failure::{Failure, Result},
    forge::defuse_line,
    land::{GateFailure, Objection},
    pool::Checkout,
    text::printable,
};
use regex::Regex;
use textwrap::Options;
use tracing::debug;

use super::{
    hooks::{self, MessageVerdict},
    objections, trailer,
};
use crate::log::pattern;

/// A longer line is wrapped, since commitlint refuses it by default.
pub const LONGEST_LINE: usize = 100;
const WRAPPED_WIDTH: usize = 72;

/// What a forge, CI or a release tool acts on in a commit's message, and not in a post. Each match
/// is split after its first character.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi-u)
          [\#!]\d | \bGH-\d | /(issues|pull|pulls|merge_requests)/\d      # a link to an issue
        | \[(skip|ci|no|actions)\b | NO_CI                                # skipping CI
        | ^\s*([a-z]+(-[a-z]+)+|BREAKING\ CHANGE|fixes|closes)\s*:        # a trailer
        | ^(fixup|squash|amend)! | ^--- | ^diff\ - | This\ reverts | >8   # git's own",
    )
});

/// The message that a commit gets.
pub struct Chosen {
    /// As it was given to the hooks.
    pub given: String,
    /// As the hooks left it.
    pub text: String,
    /// What the hooks said of the first message, if they refused all. The first is then chosen.
    pub refusal: Option<GateFailure>,
    /// The hooks refused the first message, and accepted this one.
    pub is_fallback: bool,
}

/// The first of `messages` that the hooks accept for a commit of `files`. Each gets a paragraph on
/// the objections that the user has `overruled`.
pub async fn choose(
    cast: &Cast,
    messages: &[String],
    overruled: &[Objection],
    files: &Checkout,
) -> Result<Chosen> {
    let hooks = hooks::for_messages(cast).await?;
    let secrets = cast.services().secrets();
    let mut first_refused = None;
    for message in messages {
        let given = secrets.hide(message).into_owned();
        let text = secrets.hide(&with_overruled(&given, overruled)).into_owned();
        match hooks::on_message(cast, &hooks, &text, files).await? {
            MessageVerdict::Passed(text) => {
                let is_fallback = first_refused.is_some();
                return Ok(Chosen { given, text, refusal: None, is_fallback });
            }
            MessageVerdict::Refused(refusal) => {
                debug!(subject = given.lines().next(), "the hooks refuse this message");
                let refusal = Some(*refusal);
                first_refused.get_or_insert(Chosen { given, text, refusal, is_fallback: false });
            }
        }
    }
    first_refused.ok_or_else(|| Failure::failed("a commit needs a message"))
}

fn with_overruled(message: &str, overruled: &[Objection]) -> String {
    if overruled.is_empty() {
        return message.to_owned();
    }
    let mut lines = vec!["The committer accepted these findings of the guard:".to_owned()];
    for objection in overruled {
        lines.push(format!("- {}", objections::describe(objection)));
    }
    trailer::with_paragraph(message, &inert(&lines.join("\n")))
}

/// Text for a message's body. It mentions nobody, closes nothing, skips no CI and is no trailer.
pub fn inert(text: &str) -> String {
    let wrapping = Options::new(WRAPPED_WIDTH)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let mut lines = Vec::new();
    for line in printable(text).lines() {
        if line.chars().count() <= LONGEST_LINE {
            lines.push(inert_line(line));
        } else {
            lines.extend(textwrap::wrap(line, &wrapping).iter().map(|part| inert_line(part)));
        }
    }
    lines.join("\n")
}

pub fn inert_line(line: &str) -> String {
    let line = defuse_line(printable(line).trim_end());
    let split = COMMAND.replace_all(&line, |found: &regex::Captures| {
        let command = &found[0];
        let first = command.len() - command.trim_start().len() + 1;
        format!("{}\u{200b}{}", &command[..first], &command[first..])
    });
    split.into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_an_inert_text_is_a_command() {
        let commands = [
            "@octocat",
            "#12",
            "!12",
            "GH-12",
            "/issues/12",
            "[skip ci]",
            "[CI SKIP]",
            "[no ci]",
            "***NO_CI***",
            "skip-checks: true",
            "Signed-off-by: A <a@example.invalid>",
            "Co-authored-by: A",
            "Rituals-Tree: 1",
            "BREAKING CHANGE: all",
            "fixup!",
            "# ------------------------ >8 ------------------------",
            "This reverts commit 1",
            "\x1b[2J",
        ];
        for command in commands {
            let text = inert(&format!("It is done.\n\n{command} and more"));
            assert!(!text.contains(command), "{text}");
            assert!(text.starts_with("It is done.\n\n") && text.ends_with(" and more"), "{text}");
        }
    }

    #[test]
    fn ordinary_text_is_left_as_it_is_and_a_long_line_is_wrapped() {
        let ordinary = "Note: `a[0]` was off by one!\n\n- It is well-formed: see a.py:12.";
        assert_eq!(inert(ordinary), ordinary);

        let wrapped = inert(&"word ".repeat(40));
        assert!(wrapped.lines().all(|line| line.len() <= WRAPPED_WIDTH), "{wrapped}");
        assert_eq!(wrapped.split_whitespace().count(), 40);
    }

    #[test]
    fn accepted_findings_come_before_the_trailers() {
        let overruled = [Objection::DropsBaseWork(vec!["a.txt".into()])];
        let message = with_overruled("Fix a\n\nWhy.\n\nSigned-off-by: A\n", &overruled);
        assert!(message.contains("a.txt") && message.ends_with("\n\nSigned-off-by: A\n"));
    }
}

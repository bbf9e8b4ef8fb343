//! Asking the user at a terminal about commits that are held.

use pacts::{
    cast::Cast,
    failure::Result,
    heal::{Hold, Work},
};

use crate::heal::{holds, patch, refs, wording};

/// How often the question is put, if the answers cannot be understood.
const TRIES: usize = 3;

/// An answer of up to this many words is unclear if it has one of the words that follow.
const LONGEST_CHOICE: usize = 4;
const CHOICE_WORDS: [&str; 9] =
    ["push", "accept", "yes", "ok", "good", "reject", "no", "later", "thanks"];

#[derive(Debug, PartialEq)]
pub enum Choice {
    Push,
    Later,
    Reject { hint: Option<String> },
}

pub async fn about(cast: &Cast, work: &Work, holds: &[Hold]) -> Result<Choice> {
    let scm = cast.services().scm().await?;
    let mut diff = String::new();
    for commit in &work.commits {
        let subject = commit.message.lines().next().unwrap_or_default();
        diff += &format!("commit {} {subject}\n", commit.id.short());
        diff += &patch::diff(&*scm, commit).await?;
        diff += "\n";
    }
    let question = wording::holds::push_question(
        work.target().number(),
        holds,
        &holds::account(&work.commits),
        &cast.services().secrets().hide(diff.trim_end()),
        &wording::kept_work(&refs::kept_commits(work)),
    );
    for _ in 0..TRIES {
        let line = match cast.decide(&question).free().default("later").await {
            // The terminal has gone, which is no fault of the work.
            Err(failure) if !failure.is_interruption() => return Ok(Choice::Later),
            line => line?,
        };
        match read(&line) {
            Some(choice) => return Ok(choice),
            None => cast.say(wording::holds::NOT_UNDERSTOOD),
        }
    }
    Ok(Choice::Later)
}

/// A hint drops the work, so words that may be a typo or a polite choice are not taken for one.
fn read(line: &str) -> Option<Choice> {
    let line = line.trim();
    let plain = line.replace([',', '.', '!'], "").to_lowercase();
    let words: Vec<_> = plain.split_whitespace().collect();
    let names_a_choice = words.iter().any(|word| CHOICE_WORDS.contains(word));
    match words.join(" ").as_str() {
        "push" | "push it" | "p" | "accept" | "yes" | "y" => Some(Choice::Push),
        "reject" | "reject it" | "r" => Some(Choice::Reject { hint: None }),
        "later" | "not now" | "not yet" | "l" | "no" | "n" | "" => Some(Choice::Later),
        _ if words.len() == 1 || (words.len() <= LONGEST_CHOICE && names_a_choice) => None,
        _ => Some(Choice::Reject { hint: Some(line.to_owned()) }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_a_choice_or_a_hint_and_a_typo_is_neither() {
        let hint = Some("Push the fix into the table.".to_owned());
        let cases = [
            ("Push", Some(Choice::Push)),
            ("y", Some(Choice::Push)),
            ("reject.", Some(Choice::Reject { hint: None })),
            ("no", Some(Choice::Later)),
            ("No, thanks.", None),
            ("push it please", None),
            ("do not push", None),
            (" Push the fix into the table. ", Some(Choice::Reject { hint })),
            ("psuh", None),
        ];
        for (line, expected) in cases {
            assert_eq!(read(line), expected, "{line}");
        }
    }
}

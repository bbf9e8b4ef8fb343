//! Asking the user at a terminal about commits that are held.

use pacts::{
    cast::Cast,
    failure::Result,
    heal::{Hold, Work},
};

use crate::heal::{holds, patch, refs, wording};

/// How often the question is put, if the answers cannot be understood.
const TRIES: usize = 3;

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
        match read(&cast.decide(&question).free().default("later").await?) {
            Some(choice) => return Ok(choice),
            None => cast.say(wording::holds::NOT_UNDERSTOOD),
        }
    }
    Ok(Choice::Later)
}

/// A single unknown word is more likely a typo than a hint, and a hint drops the work.
fn read(line: &str) -> Option<Choice> {
    let line = line.trim();
    match line.trim_end_matches(['.', '!']).to_lowercase().as_str() {
        "push" | "push it" | "p" | "accept" | "yes" | "y" => Some(Choice::Push),
        "reject" | "reject it" | "r" => Some(Choice::Reject { hint: None }),
        "later" | "not now" | "l" | "no" | "n" | "" => Some(Choice::Later),
        _ if line.contains(' ') => Some(Choice::Reject { hint: Some(line.to_owned()) }),
        _ => None,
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
            (" Push the fix into the table. ", Some(Choice::Reject { hint })),
            ("psuh", None),
        ];
        for (line, expected) in cases {
            assert_eq!(read(line), expected, "{line}");
        }
    }
}

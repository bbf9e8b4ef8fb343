//! Which actions apply to a pull request, and the command for each.

use pacts::{
    decide::Form,
    failure::{Failure, Result},
    heal::{HealCommit, InboxKind},
    inbox::{Action, CastQuestion, RecordedPull},
    text::shell_word,
};

use super::number_label;
use crate::heal::is_rejected;

/// The actions that deal with what the pull request waits for, the likeliest first.
pub fn suggested(pull: &RecordedPull) -> Vec<Action> {
    let mut actions = match pull.record.inbox.as_ref().map(|entry| entry.kind) {
        Some(InboxKind::Held) => vec![Action::Accept, Action::Reject, Action::Take],
        Some(InboxKind::Question | InboxKind::Blocked) => vec![Action::Hint, Action::Take],
        Some(InboxKind::Threads) => vec![Action::AnswerThreads],
        None => vec![Action::Undo],
    };
    actions.retain(|action| check(pull, *action).is_ok());
    actions
}

pub fn check(pull: &RecordedPull, action: Action) -> Result<()> {
    if pull.root_is_gone {
        return Err(Failure::setup(format!("the folder {} is gone", pull.root.display())));
    }
    let record = &pull.record;
    let problem = match action {
        Action::Accept | Action::Reject if record.kept.is_none() => "has no held work",
        Action::Undo if undoable(pull).is_empty() => "has no pushed heal to undo",
        Action::Take if record.attempt.is_none() && record.kept.is_none() => {
            "has no attempt to open"
        }
        _ => return Ok(()),
    };
    Err(Failure::setup(format!("{} {problem}", number_label(pull.key.number))))
}

/// The commits of the last push that the user has not taken back yet. The repair of a base is a
/// pull request of its own, which the user closes instead.
pub fn undoable(pull: &RecordedPull) -> Vec<&HealCommit> {
    let record = &pull.record;
    let (Some(_), Some(push)) = (pull.key.number, record.pushes.last()) else { return Vec::new() };
    push.commits.iter().filter(|commit| !is_rejected(record, commit)).collect()
}

/// For [`Action::Take`], what follows `rituals take`. For the others, what follows `rituals cast`.
pub fn arguments(pull: &RecordedPull, action: Action, hint: Option<&str>) -> Vec<String> {
    let number = pull.key.number.map_or("base".to_owned(), |number| number.0.to_string());
    let mut words = match action {
        Action::Accept => vec!["heal.accept".to_owned(), number],
        Action::Reject => vec!["heal.reject".to_owned(), number],
        Action::Undo => vec!["heal.undo".to_owned(), number],
        Action::Take => vec![number],
        Action::Hint if pull.key.number.is_none() => vec!["heal.main".to_owned()],
        Action::Hint => vec!["heal.pr".to_owned(), number],
        Action::AnswerThreads => vec!["heal.pr".to_owned(), number, "--tasks=answer".to_owned()],
    };
    words.extend(pull.forge_flag.map(|forge| format!("--forge={forge}")));
    words.extend(hint.map(|hint| format!("--hint={hint}")));
    words
}

/// The whole command, which works from any folder.
pub fn command(pull: &RecordedPull, action: Action) -> String {
    let mut words = arguments(pull, action, None);
    match action {
        Action::Accept => words[0] = "accept".to_owned(),
        Action::Reject => words[0] = "reject".to_owned(),
        Action::Undo => words[0] = "undo".to_owned(),
        Action::Take => words.insert(0, "take".to_owned()),
        Action::Hint | Action::AnswerThreads => words.insert(0, "cast".to_owned()),
    }
    if action == Action::Hint {
        words.push("--hint TEXT".to_owned());
    }
    format!("rituals -C {} {}", shell_word(&pull.root.to_string_lossy()), words.join(" "))
}

/// The command that shows the held work.
pub fn diff_command(pull: &RecordedPull) -> Option<String> {
    let kept = pull.record.kept.as_ref()?;
    let head = kept.commits.first()?.parent.short();
    let root = shell_word(&kept.root.to_string_lossy());
    Some(format!("git -C {root} diff {head} refs/rituals/{}", kept.name))
}

pub fn reply_command(question: &CastQuestion) -> String {
    let answer = match question.asked.question.form {
        Form::YesNo => "yes|no",
        Form::OneOf(_) => "OPTION",
        Form::Free(_) => "TEXT",
    };
    format!("rituals reply {} {answer}", question.asked.id.0)
}

/// What the JSON calls the action, and what stands before its command.
pub fn name(action: Action) -> &'static str {
    match action {
        Action::Accept => "accept",
        Action::Reject => "reject",
        Action::Undo => "undo",
        Action::Take => "take",
        Action::Hint => "hint",
        Action::AnswerThreads => "answer",
    }
}

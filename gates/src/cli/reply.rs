//! `rituals reply` and `rituals cancel`.

use std::{process::ExitCode, sync::Arc};

use pacts::{
    decide::Operator,
    engine::App,
    failure::{Failure, Result},
    inbox::{CastQuestion, Suggestion},
    journal::{Asked, CastId, QuestionId},
};
use serde_json::json;

use super::{Global, inbox, json_line, log};
use crate::{
    background,
    view::{ask::Terminal, inline, screen::Screen},
};

pub async fn reply(
    app: &dyn App,
    global: &Global,
    number: Option<i64>,
    typed: Option<String>,
) -> Result<ExitCode> {
    let Some(id) = number.map(QuestionId) else { return list(app, global) };
    let Asked { cast, question, .. } = background::question(app, id)?;
    let answer = match typed {
        Some(typed) => question.read(&typed).map_err(|expected| {
            Failure::setup(format!("`{typed}` is no answer to question {}", id.0))
                .hint(expected.to_string())
        })?,
        None => Terminal::new(Arc::new(Screen::stderr())).ask(None, &question).await?,
    };
    background::answer(app, id, &answer).await?;
    let message = format!("answered; cast {} goes on", cast.root());
    global.print_result(&message, &json!({ "question": id.0, "cast": cast, "answer": answer }))
}

fn list(app: &dyn App, global: &Global) -> Result<ExitCode> {
    let questions = inbox::open_questions(app)?;
    let rules = app.inbox_rules();
    let screen = Arc::new(Screen::stdout());
    if global.json {
        screen.line(&json_line(&questions.iter().map(|open| rules.question_json(open)).collect()));
    } else if questions.is_empty() {
        screen.line("No cast is waiting for an answer.");
    } else {
        for open in &questions {
            let CastQuestion { asked, asker, ritual, root } = open;
            let heading = format!("{ritual} in {}, cast {}", root.display(), asked.cast.root());
            screen.line(&screen.paint.style().bold().apply_to(inline(&heading)).to_string());
            Terminal::new(screen.clone()).show_question(asker.as_deref(), &asked.question);
            for Suggestion { purpose, command } in rules.question_card(open).commands {
                screen.line(&format!("  {purpose}: {command}\n"));
            }
        }
    }
    screen.flush()?;
    Ok(ExitCode::SUCCESS)
}

pub async fn cancel(app: &dyn App, global: &Global, typed: &str) -> Result<ExitCode> {
    // The first round of an `--every` may have left the journal long ago.
    let id = match CastId::new(typed) {
        id if background::repeats(app, &id)? => id,
        _ => log::find(&*app.journal()?, typed)?.order.id,
    };
    background::cancel(app, &id).await?;
    let is_unfinished = app.journal()?.cast(&id)?.is_some_and(|cast| cast.finish().is_none());
    let mut message = format!("stopped {id}");
    if is_unfinished {
        message += &format!("; resume with: rituals cast --continue {id}");
    }
    global.print_result(&message, &json!({ "cast": id }))
}

//! `rituals reply` and `rituals cancel`.

use std::{process::ExitCode, sync::Arc};

use pacts::{
    decide::{Form, Operator},
    engine::App,
    failure::{Failure, Result},
    journal::{Asked, CastId, QuestionId},
};
use serde_json::{Value, json};

use super::{Global, json_line, log};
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
    let said = format!("answered; cast {} goes on", cast.root());
    global.print_result(&said, &json!({ "question": id.0, "cast": cast, "answer": answer }))
}

fn list(app: &dyn App, global: &Global) -> Result<ExitCode> {
    let journal = app.journal()?;
    let screen = Arc::new(Screen::stdout());
    let mut listed = Vec::new();
    for Asked { id, cast, question } in background::questions(app)? {
        let (Some(asker), Some(root)) = (journal.cast(&cast)?, journal.cast(&cast.root())?) else {
            continue;
        };
        let ritual = &root.order.ritual;
        let folder = root.order.project.root.to_string_lossy();
        let (form, options, usage) = match &question.form {
            Form::YesNo => ("yes_no", &[][..], "yes|no"),
            Form::OneOf(options) => ("one_of", &options[..], "OPTION"),
            Form::Free(options) => ("free", &options[..], "TEXT"),
        };
        listed.push(json!({
            "question": id.0, "cast": cast, "ritual": ritual, "label": asker.order.label,
            "folder": folder, "text": question.text, "form": form, "options": options,
            "default": question.default,
        }));
        if !global.json {
            let heading = inline(&format!("{ritual} in {folder}, cast {}", root.order.id));
            screen.line(&screen.paint.style().bold().apply_to(heading).to_string());
            Terminal::new(screen.clone()).show_question(asker.order.label.as_deref(), &question);
            screen.line(&format!("  answer: rituals reply {} {usage}\n", id.0));
        }
    }
    if global.json {
        screen.line(&json_line(&Value::Array(listed)));
    } else if listed.is_empty() {
        screen.line("No cast is waiting for an answer.");
    }
    screen.flush().map(|()| ExitCode::SUCCESS)
}

pub async fn cancel(app: &dyn App, global: &Global, typed: &str) -> Result<ExitCode> {
    // The first round of an `--every` may have left the journal long ago.
    let id = match CastId::new(typed) {
        id if background::repeats(app, &id)? => id,
        _ => log::find(&*app.journal()?, typed)?.order.id,
    };
    background::cancel(app, &id).await?;
    let is_unfinished = app.journal()?.cast(&id)?.is_some_and(|cast| cast.finish().is_none());
    let mut said = format!("stopped {id}");
    if is_unfinished {
        said += &format!("; resume with: rituals cast --continue {id}");
    }
    global.print_result(&said, &json!({ "cast": id }))
}

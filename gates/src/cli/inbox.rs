//! `rituals inbox`.

use std::{path::Path, process::ExitCode};

use pacts::{
    engine::App,
    failure::Result,
    inbox::{Card, CastQuestion, Inbox},
};

use super::{Global, json_line, safe_to_print};
use crate::{
    background,
    view::{card, inline, screen::Screen},
};

pub fn run(app: &dyn App, global: &Global) -> Result<ExitCode> {
    let inbox = read(app)?;
    let screen = Screen::stdout();
    if global.json {
        let mut json = app.inbox_rules().to_json(&inbox);
        app.secrets().hide_in(&mut json);
        screen.line(&json_line(&json));
    } else {
        for (index, section) in app.inbox_rules().sections(&inbox).into_iter().enumerate() {
            if index > 0 {
                screen.line("");
            }
            let heading = screen.paint.style().bold().apply_to(inline(&section.heading));
            screen.line(&heading.to_string());
            for card in section.cards {
                let card = without_secrets(app, card);
                screen.line(&card::render(&card, screen.paint, screen.width()).join("\n"));
            }
        }
    }
    screen.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// The records and the open questions. What cannot be read is listed in the inbox itself.
pub fn read(app: &dyn App) -> Result<Inbox> {
    let mut inbox = read_records(app)?;
    match open_questions(app) {
        Ok(questions) => inbox.questions = questions,
        Err(failure) => inbox.unreadable.push(failure),
    }
    Ok(inbox)
}

/// An inbox without the open questions.
pub fn read_records(app: &dyn App) -> Result<Inbox> {
    let records = app.records()?.list(None).unwrap_or_else(|failure| vec![Err(failure)]);
    Ok(app.inbox_rules().gather(records, &Path::is_dir))
}

pub fn open_questions(app: &dyn App) -> Result<Vec<CastQuestion>> {
    let journal = app.journal()?;
    let mut questions = Vec::new();
    for asked in background::questions(app)? {
        let Some(asker) = journal.cast(&asked.cast)? else { continue };
        let Some(started) = journal.cast(&asked.cast.root())? else { continue };
        questions.push(CastQuestion {
            asked,
            asker: asker.order.label,
            root: started.order.project.root.clone(),
            ritual: started.order.ritual,
        });
    }
    Ok(questions)
}

pub fn without_secrets(app: &dyn App, mut card: Card) -> Card {
    for text in card.row.cells.iter_mut().chain(&mut card.row.notes) {
        *text = safe_to_print(app, text);
    }
    card
}

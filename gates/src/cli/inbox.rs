//! `rituals inbox`.

use std::{path::Path, process::ExitCode, sync::Arc, time::Duration};

use futures_util::future::join_all;
use pacts::{
    engine::App,
    failure::{Failure, Result},
    inbox::{Card, CastQuestion, Inbox},
};

use super::{Global, json_line, safe_to_print};
use crate::{
    background,
    view::{card, inline, screen::Screen},
};

const FETCH_TIMEOUT: Duration = Duration::from_secs(20);

pub async fn run(app: &dyn App, global: &Global) -> Result<ExitCode> {
    let unfetched = fetch_records(app, &global.directory).await;
    let mut inbox = read(app)?;
    inbox.unreadable.extend(unfetched);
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

/// Takes in what workers and CI runners have left on the remotes of this project and of
/// `heal.projects`. Gives what could not be fetched.
async fn fetch_records(app: &dyn App, here: &Path) -> Vec<Failure> {
    // The inbox is of all projects, so a fault in this one's config must not hide it.
    let Ok(here) = app.load(here) else { return Vec::new() };
    let listed = here.project.heal.projects.iter().filter(|folder| **folder != here.project.root);
    let folders = listed.chain([&here.project.root]);
    let fetches = folders.map(|folder| async move {
        let fetch = async {
            let project = Arc::new(app.load(folder)?.project);
            let services = app.services(&project, Arc::new(background::SilentView))?;
            services.heal().fetch_records(&*services, &project).await
        };
        let fetched = tokio::time::timeout(FETCH_TIMEOUT, fetch).await;
        let failure =
            fetched.unwrap_or_else(|_| Err(Failure::failed("it gave no answer"))).err()?;
        Some(failure.during(format!("cannot ask the remote of {}", folder.display())))
    });
    join_all(fetches).await.into_iter().flatten().collect()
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

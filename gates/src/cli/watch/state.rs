//! What the user has selected and typed, and what each key does.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use futures_util::{future::LocalBoxFuture, stream::FuturesUnordered};
use pacts::{
    engine::App,
    event::Tone,
    failure::{Failure, Result},
    journal::{Asked, CastId},
};
use ratatui::{
    crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers},
    widgets::TableState,
};
use serde::Deserialize;
use tokio::sync::oneshot;

use super::{
    cast_list::{CastList, Entry},
    detail::{self, Passage, Rites},
    now,
};
use crate::{background, cli::safe_to_print, view::inline};

/// How often ages are redrawn, in milliseconds: those that count seconds, and the others.
const FAST_REDRAW_MILLIS: i64 = 1000;
const SLOW_REDRAW_MILLIS: i64 = 20_000;

/// A prompt keeps what it is about, since the list can change under it.
pub enum Prompt {
    Answer(Asked),
    Cancel(CastId),
    Cast,
}

pub enum Outcome {
    Started(CastId),
    Stopped(CastId),
    Answered(CastId),
}

pub struct WatchState<'a> {
    app: &'a dyn App,
    folder: &'a Path,
    pub casts: CastList<'a>,
    pub list: TableState,
    selected: Option<CastId>,
    pub rites: Rites,
    /// Shown in place of the tree.
    pub output: Option<String>,
    wants_output: bool,
    /// How many lines the lower pane is scrolled up from its end, and how many a key moves it.
    pub scrolled: usize,
    pub page: usize,
    pub prompt: Option<Prompt>,
    pub typed: String,
    pub message: Option<Passage>,
    pub jobs: FuturesUnordered<LocalBoxFuture<'a, Result<Outcome>>>,
    is_leaving: bool,
    age_tick: i64,
}

impl<'a> WatchState<'a> {
    pub fn open(app: &'a dyn App, folder: &'a Path) -> Result<Self> {
        let mut state = Self {
            app,
            folder,
            casts: CastList::new(app)?,
            list: TableState::default(),
            selected: None,
            rites: Rites::default(),
            output: None,
            wants_output: false,
            scrolled: 0,
            page: 1,
            prompt: None,
            typed: String::new(),
            message: None,
            jobs: FuturesUnordered::new(),
            is_leaving: false,
            age_tick: 0,
        };
        state.read()?;
        Ok(state)
    }

    /// A request to cancel lasts only as long as its sender, so leaving waits for it.
    pub fn is_done(&self) -> bool {
        self.is_leaving && self.jobs.is_empty()
    }

    pub fn entry(&self) -> Option<&Entry> {
        self.casts.find(self.selected.as_ref()?)
    }

    /// Says whether there is anything new to draw.
    pub fn poll(&mut self) -> Result<bool> {
        let is_stale = self.casts.is_stale()?;
        if is_stale {
            self.read()?;
        }
        let now = now();
        let counts_seconds = self.casts.entries.iter().any(|entry| {
            (entry.is_live && self.casts.question(entry.id()).is_none())
                || now.since(entry.record.began).as_secs() <= 60
        });
        let age_tick = now.0 / if counts_seconds { FAST_REDRAW_MILLIS } else { SLOW_REDRAW_MILLIS };
        let has_aged = self.age_tick != age_tick;
        self.age_tick = age_tick;
        let has_printed = self.read_output();
        Ok(is_stale || has_aged || has_printed)
    }

    fn read(&mut self) -> Result<()> {
        self.casts.read()?;
        let row_of = |id: &CastId| self.casts.entries.iter().position(|entry| entry.id() == id);
        let row = self.selected.as_ref().and_then(|id| row_of(id).or_else(|| row_of(&id.root())));
        self.select(row.unwrap_or(0));
        Ok(())
    }

    fn select(&mut self, row: usize) {
        let row = row.min(self.casts.entries.len().saturating_sub(1));
        let entry = self.casts.entries.get(row);
        if self.selected.as_ref() != entry.map(Entry::id) && self.prompt.is_none() {
            self.scrolled = 0;
        }
        self.selected = entry.map(|entry| entry.id().clone());
        self.list.select(entry.map(|_| row));
        self.rites = match entry.map(|entry| Rites::read(&*self.casts.journal, entry)) {
            Some(Ok(rites)) => rites,
            Some(Err(failure)) => {
                self.show_failure(&failure);
                Rites::default()
            }
            None => Rites::default(),
        };
        self.read_output();
    }

    /// Says whether the output has changed.
    fn read_output(&mut self) -> bool {
        let log = |id: &CastId| background::log_file(&*self.casts.journal, &id.root());
        // What a question is about, such as a plan, has been printed and is not in the journal.
        let is_answering = matches!(self.prompt, Some(Prompt::Answer(_)));
        let is_shown = |log: &PathBuf| self.wants_output || (is_answering && log.exists());
        let output = self.selected.as_ref().map(log).filter(is_shown);
        let output = output.map(|log| detail::output(&log));
        std::mem::replace(&mut self.output, output) != self.output
    }

    fn say(&mut self, tone: Tone, text: &str) {
        self.message = Some(Passage(Some(tone), safe_to_print(self.app, text)));
    }

    fn show_failure(&mut self, failure: &Failure) {
        self.say(Tone::Bad, &failure.in_full());
    }

    pub fn conclude(&mut self, outcome: Result<Outcome>) -> Result<()> {
        match outcome {
            Ok(Outcome::Started(id)) => {
                self.say(Tone::Good, &format!("cast {id} runs in the background"));
                self.selected = Some(id);
            }
            Ok(Outcome::Stopped(id)) => self.say(Tone::Good, &format!("stopped {id}")),
            Ok(Outcome::Answered(id)) => {
                self.say(Tone::Good, &format!("answered; cast {id} goes on"));
            }
            Err(failure) if self.is_leaving => return Err(failure),
            Err(failure) => self.show_failure(&failure),
        }
        self.read()
    }

    pub fn handle(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Paste(text) if matches!(self.prompt, Some(Prompt::Answer(_) | Prompt::Cast)) => {
                self.typed += &inline(&text);
            }
            Event::Key(key) => {
                // The message may list the choices, so it stays while the user types.
                if self.prompt.is_none() || matches!(key.code, KeyCode::Enter | KeyCode::Esc) {
                    self.message = None;
                }
                self.press(key)?;
                self.read_output();
            }
            _ => {}
        }
        Ok(())
    }

    fn press(&mut self, key: KeyEvent) -> Result<()> {
        let is_control = key.modifiers.contains(KeyModifiers::CONTROL);
        let is_typing = self.prompt.is_some();
        match key.code {
            KeyCode::Char('c') if is_control && is_typing => self.prompt = None,
            KeyCode::Char('c') if is_control => self.leave(),
            KeyCode::Char('u') if is_control => self.typed.clear(),
            _ if is_control => {}
            KeyCode::PageUp => self.scrolled += self.page,
            KeyCode::PageDown => self.scrolled = self.scrolled.saturating_sub(self.page),
            code if is_typing => self.edit(code),
            code => return self.command(code),
        }
        Ok(())
    }

    fn command(&mut self, key: KeyCode) -> Result<()> {
        let row = self.list.selected().unwrap_or(0);
        let root = self.selected.as_ref().map(CastId::root);
        match (key, root) {
            (KeyCode::Char('q'), _) => self.leave(),
            (KeyCode::Up | KeyCode::Char('k'), _) => self.select(row.saturating_sub(1)),
            (KeyCode::Down | KeyCode::Char('j'), _) => self.select(row + 1),
            (KeyCode::Home | KeyCode::Char('g'), _) => self.select(0),
            (KeyCode::End | KeyCode::Char('G'), _) => self.select(usize::MAX),
            (KeyCode::Tab, _) => {
                self.wants_output = !self.wants_output;
                self.scrolled = 0;
            }
            (KeyCode::Enter, Some(root)) => {
                self.casts.fold(&root);
                return self.read();
            }
            (KeyCode::Char('a'), _) => self.open_question(),
            (KeyCode::Char('c'), Some(root)) => match self.casts.find(&root) {
                Some(entry) if entry.is_active() => self.ask(Prompt::Cancel(root)),
                _ => self.say(Tone::Bad, &format!("cast {root} is not running")),
            },
            (KeyCode::Char('r'), Some(root)) => {
                if let Some(entry) = self.casts.find(&root) {
                    let folder = entry.record.order.project.root.clone();
                    self.launch(&folder, vec![format!("--continue={root}")]);
                }
            }
            (KeyCode::Char('n'), _) => {
                self.ask(Prompt::Cast);
                let names: Vec<_> = self.app.catalogue().all().iter().map(|it| it.name).collect();
                self.say(Tone::Quiet, &names.join(" "));
            }
            _ => {}
        }
        Ok(())
    }

    fn leave(&mut self) {
        if self.is_leaving {
            self.jobs.clear();
        } else if !self.jobs.is_empty() {
            self.say(Tone::Busy, "waiting for a cast to start or stop; q leaves at once");
        }
        self.is_leaving = true;
    }

    fn ask(&mut self, prompt: Prompt) {
        self.prompt = Some(prompt);
        self.scrolled = 0;
        self.typed.clear();
    }

    /// Prompts for the selected cast's question, or else for the oldest.
    fn open_question(&mut self) {
        let own = self.selected.as_ref().and_then(|id| self.casts.question(id));
        let Some(asked) = own.or(self.casts.questions.first()).cloned() else {
            return self.say(Tone::Quiet, "No cast is waiting for an answer.");
        };
        let row_of = |id: &CastId| self.casts.entries.iter().position(|entry| entry.id() == id);
        if let Some(row) = row_of(&asked.cast).or_else(|| row_of(&asked.cast.root())) {
            self.select(row);
        }
        self.ask(Prompt::Answer(asked));
    }

    fn edit(&mut self, key: KeyCode) {
        match (self.prompt.take(), key) {
            (Some(Prompt::Cancel(id)), KeyCode::Char('y' | 'Y')) => {
                self.say(Tone::Busy, &format!("stopping {id}…"));
                let app = self.app;
                self.jobs.push(Box::pin(async move {
                    background::cancel(app, &id).await?;
                    Ok(Outcome::Stopped(id))
                }));
            }
            (Some(Prompt::Cancel(_)), _) | (_, KeyCode::Esc) => {}
            (Some(Prompt::Answer(asked)), KeyCode::Enter) => self.answer(asked),
            (Some(Prompt::Cast), KeyCode::Enter) => match shlex::split(&self.typed) {
                Some(words) if words.is_empty() => {}
                Some(words) => self.launch(self.folder, words),
                None => {
                    self.say(Tone::Bad, "a quote is not closed");
                    self.prompt = Some(Prompt::Cast);
                }
            },
            (prompt, key) => {
                self.prompt = prompt;
                match key {
                    KeyCode::Char(typed) => self.typed.push(typed),
                    KeyCode::Backspace => drop(self.typed.pop()),
                    _ => {}
                }
            }
        }
    }

    fn answer(&mut self, asked: Asked) {
        let answer = match asked.question.read(&self.typed) {
            Ok(answer) => answer,
            Err(expected) => {
                self.say(Tone::Bad, &expected.to_string());
                self.prompt = Some(Prompt::Answer(asked));
                return;
            }
        };
        let app = self.app;
        self.jobs.push(Box::pin(async move {
            // A number can pass to another question once its cast has left the journal.
            if background::question(app, asked.id)? != asked {
                return Err(Failure::setup("that question is no longer open"));
            }
            background::answer(app, asked.id, &answer).await?;
            Ok(Outcome::Answered(asked.cast.root()))
        }));
    }

    /// As `rituals cast WORDS --detach` would. That may have to build, so it gets a thread.
    fn launch(&mut self, folder: &Path, words: Vec<String>) {
        #[derive(Deserialize)]
        struct Started {
            cast: CastId,
        }

        let mut args: Vec<OsString> = vec!["-C".into(), folder.into()];
        args.extend(["--json", "cast", "--detach"].map(OsString::from));
        if !words.iter().any(|word| word.starts_with("--unattended")) {
            args.push("--attended".into());
        }
        args.extend(words.into_iter().map(OsString::from));
        let background = self.app.background();
        let (sender, receiver) = oneshot::channel();
        std::thread::spawn(move || drop(sender.send(background.launch(&args))));
        self.say(Tone::Busy, "starting…");
        self.jobs.push(Box::pin(async move {
            let nothing =
                || Failure::setup("nothing was cast").hint("`rituals list` has the flags");
            let printed = receiver.await.map_err(|_| nothing())??;
            let Started { cast } = serde_json::from_str(&printed).map_err(|_| nothing())?;
            Ok(Outcome::Started(cast))
        }));
    }
}

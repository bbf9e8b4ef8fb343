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
    board::{Board, Entry},
    detail::{self, Passage, Rites},
    now,
};
use crate::{background, cli::harmless, view::inline};

/// How often ages are redrawn, in milliseconds: those that count seconds, and the others.
const QUICK_BEAT: i64 = 1000;
const SLOW_BEAT: i64 = 20_000;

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

pub struct Desk<'a> {
    app: &'a dyn App,
    folder: &'a Path,
    pub board: Board<'a>,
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
    beat: i64,
}

impl<'a> Desk<'a> {
    pub fn open(app: &'a dyn App, folder: &'a Path) -> Result<Self> {
        let mut desk = Self {
            app,
            folder,
            board: Board::new(app)?,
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
            beat: 0,
        };
        desk.read()?;
        Ok(desk)
    }

    /// A request to cancel lasts only as long as its sender, so leaving waits for it.
    pub fn is_done(&self) -> bool {
        self.is_leaving && self.jobs.is_empty()
    }

    pub fn entry(&self) -> Option<&Entry> {
        self.board.find(self.selected.as_ref()?)
    }

    /// Says whether there is anything new to draw.
    pub fn poll(&mut self) -> Result<bool> {
        let is_stale = self.board.is_stale()?;
        if is_stale {
            self.read()?;
        }
        let now = now();
        let counts_seconds = self.board.entries.iter().any(|entry| {
            (entry.is_live && self.board.question(entry.id()).is_none())
                || now.since(entry.record.began).as_secs() <= 60
        });
        let beat = now.0 / if counts_seconds { QUICK_BEAT } else { SLOW_BEAT };
        let has_aged = std::mem::replace(&mut self.beat, beat) != beat;
        let has_printed = self.read_output();
        Ok(is_stale || has_aged || has_printed)
    }

    fn read(&mut self) -> Result<()> {
        self.board.read()?;
        let place = |id: &CastId| self.board.entries.iter().position(|entry| entry.id() == id);
        let row = self.selected.as_ref().and_then(|id| place(id).or_else(|| place(&id.root())));
        self.select(row.unwrap_or(0));
        Ok(())
    }

    fn select(&mut self, row: usize) {
        let row = row.min(self.board.entries.len().saturating_sub(1));
        let entry = self.board.entries.get(row);
        if self.selected.as_ref() != entry.map(Entry::id) && self.prompt.is_none() {
            self.scrolled = 0;
        }
        self.selected = entry.map(|entry| entry.id().clone());
        self.list.select(entry.map(|_| row));
        let rites = entry.map(|entry| Rites::read(&*self.board.journal, entry)).transpose();
        self.rites = rites.inspect_err(|why| self.complain(why)).ok().flatten().unwrap_or_default();
        self.read_output();
    }

    /// Says whether it has changed.
    fn read_output(&mut self) -> bool {
        let log = |id: &CastId| background::log_file(&*self.board.journal, &id.root());
        // What a question is about, such as a plan, has been printed and is not in the journal.
        let is_answering = matches!(self.prompt, Some(Prompt::Answer(_)));
        let is_shown = |log: &PathBuf| self.wants_output || (is_answering && log.exists());
        let output = self.selected.as_ref().map(log).filter(is_shown);
        let output = output.map(|log| detail::output(&log));
        std::mem::replace(&mut self.output, output) != self.output
    }

    fn say(&mut self, tone: Tone, text: &str) {
        self.message = Some(Passage(Some(tone), harmless(self.app, text)));
    }

    fn complain(&mut self, failure: &Failure) {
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
            Err(failure) => self.complain(&failure),
        }
        self.read()
    }

    pub fn handle(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Paste(text) if matches!(self.prompt, Some(Prompt::Answer(_) | Prompt::Cast)) => {
                self.typed += &inline(&text);
            }
            Event::Key(key) => {
                // What may be typed stays in sight while it is typed.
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
        match (key.code, self.prompt.is_some()) {
            (KeyCode::Char('c'), false) if is_control => self.leave(),
            (KeyCode::Char('c'), true) if is_control => self.prompt = None,
            (KeyCode::Char('u'), _) if is_control => self.typed.clear(),
            _ if is_control => {}
            (KeyCode::PageUp, _) => self.scrolled += self.page,
            (KeyCode::PageDown, _) => self.scrolled = self.scrolled.saturating_sub(self.page),
            (code, true) => return self.edit(code),
            (code, false) => return self.command(code),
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
                (self.wants_output, self.scrolled) = (!self.wants_output, 0);
            }
            (KeyCode::Enter, Some(root)) => {
                self.board.fold(&root);
                return self.read();
            }
            (KeyCode::Char('a'), _) => self.pose(),
            (KeyCode::Char('c'), Some(root)) => match self.board.find(&root) {
                Some(entry) if entry.is_going() => self.ask(Prompt::Cancel(root)),
                _ => self.say(Tone::Bad, &format!("cast {root} is not running")),
            },
            (KeyCode::Char('r'), Some(root)) => {
                if let Some(entry) = self.board.find(&root) {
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
        if std::mem::replace(&mut self.is_leaving, true) {
            self.jobs.clear();
        } else if !self.jobs.is_empty() {
            self.say(Tone::Busy, "waiting for a cast to start or stop; q leaves at once");
        }
    }

    fn ask(&mut self, prompt: Prompt) {
        (self.prompt, self.scrolled) = (Some(prompt), 0);
        self.typed.clear();
    }

    /// The selected cast's question, or else the oldest.
    fn pose(&mut self) {
        let own = self.selected.as_ref().and_then(|id| self.board.question(id));
        let Some(asked) = own.or(self.board.questions.first()).cloned() else {
            return self.say(Tone::Quiet, "No cast is waiting for an answer.");
        };
        let place = |id: &CastId| self.board.entries.iter().position(|entry| entry.id() == id);
        if let Some(row) = place(&asked.cast).or_else(|| place(&asked.cast.root())) {
            self.select(row);
        }
        self.ask(Prompt::Answer(asked));
    }

    fn edit(&mut self, key: KeyCode) -> Result<()> {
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
            (Some(Prompt::Answer(asked)), KeyCode::Enter) => return self.answer(asked),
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
        Ok(())
    }

    fn answer(&mut self, asked: Asked) -> Result<()> {
        let answer = match asked.question.read(&self.typed) {
            Ok(answer) => answer,
            Err(expected) => {
                self.say(Tone::Bad, &expected);
                self.prompt = Some(Prompt::Answer(asked));
                return Ok(());
            }
        };
        // A number can pass to another question once its cast has left the journal.
        let answered = background::question(self.app, asked.id).and_then(|open| {
            if open != asked {
                return Err(Failure::setup("that question is no longer open"));
            }
            background::answer(self.app, asked.id, &answer)
        });
        self.conclude(answered.map(|()| Outcome::Answered(asked.cast.root())))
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
        let (background, (sender, receiver)) = (self.app.background(), oneshot::channel());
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

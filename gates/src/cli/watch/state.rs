//! What the user has selected and typed, and what each key does.

mod inbox;

use std::path::Path;

use futures_util::stream::FuturesUnordered;
use pacts::{
    engine::App,
    event::Tone,
    failure::{Failure, Result},
    inbox::Action,
    journal::{Asked, CastId},
};
use ratatui::{
    crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers},
    widgets::TableState,
};

use super::{
    cast_list::{CastList, Entry},
    detail::{self, Passage, Rites},
    inbox_list::InboxList,
    jobs::{self, Done, Job, Proposal},
    now,
};
use crate::{background, cli::safe_to_print, view::inline};

/// How often ages are redrawn, in milliseconds: those that count seconds, and the others.
const FAST_REDRAW_MILLIS: i64 = 1000;
const SLOW_REDRAW_MILLIS: i64 = 20_000;

/// The value of `scrolled` that shows the start of any text.
const TOP: usize = usize::MAX;

#[derive(Clone, Copy, PartialEq)]
pub enum Page {
    Casts,
    Inbox,
}

/// A prompt keeps what it is about, since the list can change under it.
pub enum Prompt {
    Answer(Asked),
    Cancel(CastId),
    Cast,
    Confirm(Proposal),
}

impl Prompt {
    /// False if it takes one key: `y` for yes, and any other for no.
    fn takes_text(&self) -> bool {
        match self {
            Self::Answer(_) | Self::Cast => true,
            Self::Cancel(_) => false,
            Self::Confirm(proposal) => matches!(proposal.action, Action::Reject | Action::Hint),
        }
    }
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
    pub page: Page,
    pub inbox: InboxList,
    /// Shown in place of the selected item's notes: a preview, or what `take` has printed.
    pub inbox_text: Option<String>,
    /// The casts that were started from the inbox, and have not ended.
    awaited: Vec<CastId>,
    /// How many lines the lower pane is scrolled up from its end.
    pub scrolled: usize,
    /// How many lines Page Up and Page Down move it.
    pub scroll_step: usize,
    pub prompt: Option<Prompt>,
    pub typed: String,
    pub message: Option<Passage>,
    pub jobs: FuturesUnordered<Job<'a>>,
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
            page: Page::Casts,
            inbox: InboxList::default(),
            inbox_text: None,
            awaited: Vec::new(),
            scrolled: 0,
            scroll_step: 1,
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

    /// Leaving waits for the jobs, since a request to cancel ends with the process that made it.
    pub fn is_done(&self) -> bool {
        self.is_leaving && self.jobs.is_empty()
    }

    pub fn entry(&self) -> Option<&Entry> {
        self.casts.find(self.selected.as_ref()?)
    }

    pub fn proposal(&self) -> Option<&Proposal> {
        match &self.prompt {
            Some(Prompt::Confirm(proposal)) => Some(proposal),
            _ => None,
        }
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
        let interval = if counts_seconds { FAST_REDRAW_MILLIS } else { SLOW_REDRAW_MILLIS };
        let age_tick = now.0 / interval;
        let has_aged = self.age_tick != age_tick;
        self.age_tick = age_tick;
        let has_printed = self.read_output();

        // `clean` changes the records without writing to the journal.
        let mut inbox_has_changed = false;
        if has_aged || self.page == Page::Inbox {
            inbox_has_changed = self.inbox.read(self.app)?;
        }
        Ok(is_stale || has_aged || has_printed || inbox_has_changed)
    }

    fn read(&mut self) -> Result<()> {
        self.casts.read()?;
        self.inbox.read(self.app)?;
        let row = self.selected.as_ref().and_then(|id| self.casts.row_of(id));
        self.select(row.unwrap_or(0));
        self.report_ended_casts();
        Ok(())
    }

    fn show(&mut self, page: Page) {
        self.page = page;
        self.scrolled = match page {
            Page::Casts => 0,
            Page::Inbox => TOP,
        };
    }

    fn select(&mut self, row: usize) {
        let row = row.min(self.casts.entries.len().saturating_sub(1));
        let entry = self.casts.entries.get(row);
        let is_another = self.selected.as_ref() != entry.map(Entry::id);
        if is_another && self.prompt.is_none() && self.page == Page::Casts {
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
        let mut output = None;
        if let Some(id) = &self.selected {
            let log = background::log_file(&*self.casts.journal, &id.root());
            // What a question is about, such as a plan, has been printed and is not in the journal.
            let is_answering = matches!(self.prompt, Some(Prompt::Answer(_)));
            if self.wants_output || (is_answering && log.exists()) {
                output = Some(detail::output(&log));
            }
        }
        let has_changed = output != self.output;
        self.output = output;
        has_changed
    }

    fn say(&mut self, tone: Tone, text: &str) {
        self.message = Some(Passage(Some(tone), safe_to_print(self.app, text)));
    }

    fn show_failure(&mut self, failure: &Failure) {
        self.say(Tone::Bad, &failure.in_full());
    }

    pub fn job_ended(&mut self, done: Result<Done>) -> Result<()> {
        match done {
            Ok(Done::Started(id)) => {
                self.say(Tone::Good, &format!("cast {id} runs in the background"));
                if self.page == Page::Inbox {
                    self.awaited.push(id.clone());
                }
                self.selected = Some(id);
            }
            Ok(Done::Stopped(id)) => self.say(Tone::Good, &format!("stopped {id}")),
            Ok(Done::Answered(id)) => self.say(Tone::Good, &format!("answered; cast {id} goes on")),
            Ok(Done::Previewed(proposal, preview)) => self.show_preview(&proposal, preview),
            // An open prompt keeps the pane, which shows what the prompt would do.
            Ok(Done::Taken(printed)) if self.prompt.is_some() || self.page == Page::Casts => {
                self.say(Tone::Good, &printed);
            }
            Ok(Done::Taken(printed)) => {
                self.message = None;
                self.show_under_inbox(&printed);
            }
            Err(failure) if self.is_leaving => return Err(failure),
            Err(failure) => self.show_failure(&failure),
        }
        self.read()
    }

    pub fn handle(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Paste(text) if self.prompt.as_ref().is_some_and(Prompt::takes_text) => {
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
            KeyCode::Char('c') if is_control && is_typing => self.edit(KeyCode::Esc),
            KeyCode::Char('c') if is_control => self.leave(),
            KeyCode::Char('u') if is_control => self.typed.clear(),
            _ if is_control => {}
            KeyCode::PageUp => self.scrolled = self.scrolled.saturating_add(self.scroll_step),
            KeyCode::PageDown => self.scrolled = self.scrolled.saturating_sub(self.scroll_step),
            code if is_typing => self.edit(code),
            code if self.page == Page::Inbox => self.inbox_command(code),
            code => return self.casts_command(code),
        }
        Ok(())
    }

    fn casts_command(&mut self, key: KeyCode) -> Result<()> {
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
                self.casts.toggle_children(&root);
                return self.read();
            }
            (KeyCode::Char('i'), _) => self.show(Page::Inbox),
            (KeyCode::Char('a'), _) => self.open_question(),
            (KeyCode::Char('c'), Some(root)) => match self.casts.find(&root) {
                Some(entry) if entry.is_active() => self.open_prompt(Prompt::Cancel(root)),
                _ => self.say(Tone::Bad, &format!("cast {root} is not running")),
            },
            (KeyCode::Char('r'), Some(root)) => {
                if let Some(entry) = self.casts.find(&root) {
                    let folder = entry.record.order.project.root.clone();
                    self.start_cast(&folder, vec![format!("--continue={root}")]);
                }
            }
            (KeyCode::Char('n'), _) => {
                self.open_prompt(Prompt::Cast);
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

    fn open_prompt(&mut self, prompt: Prompt) {
        self.prompt = Some(prompt);
        self.show(self.page);
        self.typed.clear();
    }

    /// Prompts for the selected cast's question, or else for the oldest.
    fn open_question(&mut self) {
        let own = self.selected.as_ref().and_then(|id| self.casts.question(id));
        match own.or(self.casts.questions.first()).cloned() {
            Some(asked) => self.prompt_for_answer(asked),
            None => self.say(Tone::Quiet, "No cast is waiting for an answer."),
        }
    }

    fn prompt_for_answer(&mut self, asked: Asked) {
        if let Some(row) = self.casts.row_of(&asked.cast) {
            self.select(row);
        }
        self.open_prompt(Prompt::Answer(asked));
    }

    /// Handles a key while a prompt is open.
    fn edit(&mut self, key: KeyCode) {
        let Some(prompt) = self.prompt.take() else { return };
        if prompt.takes_text() {
            match key {
                KeyCode::Enter => self.submit(prompt),
                KeyCode::Esc => {}
                _ => {
                    self.type_key(key);
                    self.prompt = Some(prompt);
                }
            }
        } else if matches!(key, KeyCode::Char('y' | 'Y')) {
            self.submit(prompt);
        }
        if self.prompt.is_none() {
            self.inbox_text = None;
        }
    }

    fn type_key(&mut self, key: KeyCode) {
        match key {
            KeyCode::Char(letter) => self.typed.push(letter),
            KeyCode::Backspace => drop(self.typed.pop()),
            _ => {}
        }
    }

    /// Does what the prompt asked about. If what was typed is not valid, the prompt opens again.
    fn submit(&mut self, prompt: Prompt) {
        match prompt {
            Prompt::Cancel(id) => {
                self.say(Tone::Busy, &format!("stopping {id}…"));
                self.jobs.push(jobs::cancel(self.app, id));
            }
            Prompt::Answer(asked) => match asked.question.read(&self.typed) {
                Ok(answer) => self.jobs.push(jobs::answer(self.app, asked, answer)),
                Err(expected) => {
                    self.say(Tone::Bad, &expected.to_string());
                    self.prompt = Some(Prompt::Answer(asked));
                }
            },
            Prompt::Cast => match shlex::split(&self.typed) {
                Some(words) if words.is_empty() => {}
                Some(words) => self.start_cast(self.folder, words),
                None => {
                    self.say(Tone::Bad, "a quote is not closed");
                    self.prompt = Some(Prompt::Cast);
                }
            },
            Prompt::Confirm(proposal) => self.confirm(proposal),
        }
    }

    fn start_cast(&mut self, folder: &Path, words: Vec<String>) {
        self.say(Tone::Busy, "starting…");
        self.jobs.push(jobs::cast(self.app, folder, words));
    }
}

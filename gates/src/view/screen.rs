//! One output stream: lines that stay, and under them, on a terminal, lines that are redrawn.

use std::{
    io::{ErrorKind, Write},
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
};

use console::Term;
use pacts::failure::{Doing, Failure, Result};
use tokio::sync::Notify;

use super::{Paint, fit};

/// Lines are written out at the latest when this many bytes wait.
const BUFFER: usize = 32 * 1024;

pub struct Screen {
    term: Term,
    pub paint: Paint,
    /// Lines can be redrawn here.
    pub is_live: bool,
    /// Signalled when the stream takes no more.
    pub closed: Notify,
    /// Why, unless its reader just went away.
    fault: OnceLock<Failure>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    pending: String,
    /// The redrawn lines that are on the screen now.
    drawn: Vec<String>,
    /// A question is open, and nothing may be printed over the answer.
    held: bool,
}

impl Screen {
    pub fn stdout() -> Self {
        Self::new(Term::stdout(), console::colors_enabled())
    }

    pub fn stderr() -> Self {
        Self::new(Term::stderr(), console::colors_enabled_stderr())
    }

    fn new(term: Term, colours: bool) -> Self {
        let is_live = term.is_term() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        Self {
            term,
            paint: Paint(colours),
            is_live,
            closed: Notify::new(),
            fault: OnceLock::new(),
            state: Mutex::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How wide a line may be. The last column stays free, since some terminals wrap on filling it.
    pub fn width(&self) -> usize {
        if self.is_live { usize::from(self.term.size().1).saturating_sub(1) } else { fit::ENDLESS }
    }

    /// How many lines can be redrawn.
    pub fn rows(&self) -> usize {
        if self.is_live { usize::from(self.term.size().0).saturating_sub(2) } else { 0 }
    }

    /// Adds a line, which is seen at the next [`Screen::draw`].
    pub fn line(&self, text: &str) {
        let mut state = self.state();
        state.pending.extend([text, "\n"]);
        if state.pending.len() > BUFFER {
            drop(state);
            self.draw(&[]);
        }
    }

    /// Writes the waiting lines out, and puts `running` under them until the next time.
    pub fn draw(&self, running: &[String]) {
        // A line that wrapped or scrolled away could not be erased.
        let (rows, width) = (self.rows(), self.width());
        let running: Vec<_> = running.iter().take(rows).map(|line| fit::cut(line, width)).collect();
        let mut state = self.state();
        if state.held || (state.pending.is_empty() && state.drawn == running) {
            return;
        }
        let mut text = match state.drawn.len() {
            0 => String::new(),
            drawn => format!("\r\x1b[{drawn}A\x1b[J"),
        };
        text += &std::mem::take(&mut state.pending);
        text.extend(running.iter().flat_map(|line| [line, "\n"]));
        state.drawn = running;
        self.write(&text);
    }

    /// Shows `prompt`, and holds all other output back until [`Screen::release`].
    pub fn hold(&self, prompt: &str) {
        self.draw(&[]);
        self.state().held = true;
        self.write(prompt);
    }

    /// `ended` says whether the prompt's line has been ended already, by the operator's Enter.
    pub fn release(&self, ended: bool) {
        if !ended {
            self.write("\n");
        }
        self.state().held = false;
    }

    /// Writes the waiting lines out, and fails if any that somebody wanted were lost.
    pub fn flush(&self) -> Result<()> {
        self.draw(&[]);
        self.fault.get().cloned().map_or(Ok(()), Err)
    }

    fn write(&self, text: &str) {
        if text.is_empty() {
            return;
        }
        let Err(error) = (&self.term).write_all(text.as_bytes()) else { return };
        self.closed.notify_one();
        if error.kind() != ErrorKind::BrokenPipe
            && let Err(fault) = Err::<(), _>(error).doing(|| "write the output".to_owned())
        {
            self.fault.get_or_init(|| fault);
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.draw(&[]);
    }
}

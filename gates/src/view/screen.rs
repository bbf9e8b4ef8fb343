//! One output stream: lines that stay, and under them, on a terminal, lines that are redrawn.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use console::Term;
use pacts::failure::Result;
use tokio::sync::Notify;

use super::{Paint, fit, writer::Writer};

/// Lines are written out at the latest when this many bytes wait.
const BUFFER_BYTES: usize = 32 * 1024;

/// When more than this waits for a reader, the older half is left out.
const MAX_UNREAD_BYTES: usize = 4 * 1024 * 1024;

pub struct Screen {
    term: Term,
    pub paint: Paint,
    /// Lines can be redrawn here.
    pub is_live: bool,
    /// Signalled when a write to the stream has failed.
    pub closed: Arc<Notify>,
    writer: Writer,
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
        let closed = Arc::new(Notify::new());
        let writer = Writer::new(term.clone(), closed.clone());
        Self { term, paint: Paint(colours), is_live, closed, writer, state: Mutex::default() }
    }

    /// Writes on a thread, so that a slow reader such as a pager holds up only [`Screen::flush`].
    #[must_use]
    pub fn detached(mut self) -> Self {
        self.writer.detach();
        self
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How wide a line may be. The last column stays free, since some terminals wrap on filling it.
    pub fn width(&self) -> usize {
        if self.is_live {
            usize::from(self.term.size().1).saturating_sub(1)
        } else {
            fit::UNLIMITED
        }
    }

    /// How many lines can be redrawn.
    pub fn rows(&self) -> usize {
        if self.is_live { usize::from(self.term.size().0).saturating_sub(2) } else { 0 }
    }

    /// Adds a line, which is seen at the next [`Screen::draw`].
    pub fn line(&self, text: &str) {
        let mut state = self.state();
        if state.pending.len() > MAX_UNREAD_BYTES {
            let half = state.pending.floor_char_boundary(MAX_UNREAD_BYTES / 2);
            let cut = state.pending[half..].find('\n').map_or(half, |at| half + at);
            state.pending.replace_range(..cut, "[… lines that nobody read in time are left out …]");
        }
        state.pending.extend([text, "\n"]);
        if state.pending.len() > BUFFER_BYTES {
            drop(state);
            self.draw(&[]);
        }
    }

    /// Writes the waiting lines out, and puts `running` under them until the next time.
    pub fn draw(&self, running: &[String]) {
        if self.writer.backlog() <= BUFFER_BYTES {
            self.draw_now(running);
        }
    }

    fn draw_now(&self, running: &[String]) {
        // A line that wrapped or scrolled away could not be erased.
        let rows = self.rows();
        let width = self.width();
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
        self.writer.write(text);
    }

    /// Raises a notification (OSC 9) and rings the bell. `text` must be printable.
    pub fn alert(&self, text: &str) {
        if self.is_live {
            // After a leading number, some terminals would take the rest for a command.
            self.writer.write(format!("\x1b]9;rituals {text}\x07\x07"));
        }
    }

    /// Shows `prompt`, and holds all other output back until [`Screen::release`].
    pub fn hold(&self, prompt: &str) {
        self.draw_now(&[]);
        self.state().held = true;
        self.writer.write(prompt.to_owned());
    }

    /// `ended` says whether the prompt's line has been ended already, by the operator's Enter.
    pub fn release(&self, ended: bool) {
        if !ended {
            self.writer.write("\n".to_owned());
        }
        self.state().held = false;
    }

    /// Writes the waiting lines out, and fails if a write did, unless the reader had gone.
    pub fn flush(&self) -> Result<()> {
        self.draw_now(&[]);
        self.writer.flush()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.flush();
    }
}

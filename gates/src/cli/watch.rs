//! `rituals watch`: the terminal, and the loop that keeps it current.

mod cast_list;
mod detail;
mod draw;
mod inbox_list;
mod jobs;
mod state;

use std::{
    io::{self, IsTerminal},
    mem::ManuallyDrop,
    pin::pin,
    process::ExitCode,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use futures_util::StreamExt;
use pacts::{
    clock::Timestamp,
    engine::App,
    failure::{Doing, Failure, Result, Signal},
};
use ratatui::{
    DefaultTerminal,
    crossterm::{
        cursor::Show,
        event::{self, DisableBracketedPaste, EnableBracketedPaste, Event},
        execute,
    },
};
use tokio::{
    sync::mpsc,
    time::{MissedTickBehavior, interval},
};

use self::state::WatchState;
use super::{Global, signals};
use crate::view::screen::Screen;

const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub async fn run(app: &dyn App, global: &Global) -> Result<ExitCode> {
    let screen = Screen::stdout();
    if global.json || !screen.is_live || !io::stdin().is_terminal() {
        return Err(Failure::setup("`watch` needs a terminal, and prints no JSON")
            .hint("for a script, use `rituals log --json` and `rituals inbox --json`"));
    }
    let mut state = WatchState::open(app, &global.directory)?;
    let mut signal = pin!(signals::next(false)?);
    let mut terminal = RawTerminal::take().doing(|| "take over the terminal".to_owned())?;
    let mut events = events();
    let mut poll = interval(POLL_INTERVAL);
    poll.set_missed_tick_behavior(MissedTickBehavior::Delay);

    let mut is_stale = true;
    while !state.is_done() {
        if is_stale && events.is_empty() {
            let drawn = terminal.0.draw(|frame| draw::all(frame, &mut state, screen.paint));
            drawn.doing(|| "draw on the terminal".to_owned())?;
        }
        is_stale = tokio::select! {
            biased;
            signal = &mut signal => return Err(Failure::stopped(signal)),
            event = events.recv() => {
                state.handle(event.ok_or_else(|| Failure::stopped(Signal::Hangup))?)?;
                true
            }
            Some(done) = state.jobs.next() => {
                state.job_ended(done)?;
                true
            }
            _ = poll.tick() => {
                // A terminal can close without a signal, and the thread that reads keys would spin.
                if !io::stdin().is_terminal() {
                    return Err(Failure::stopped(Signal::Hangup));
                }
                state.poll()?
            }
        };
    }
    Ok(ExitCode::SUCCESS)
}

/// The terminal in raw mode, which a drop restores. Ratatui's own drop panics if it has closed.
struct RawTerminal(ManuallyDrop<DefaultTerminal>);

impl RawTerminal {
    fn take() -> io::Result<Self> {
        let terminal = ratatui::try_init().inspect_err(|_| drop(ratatui::try_restore()))?;
        let taken = Self(ManuallyDrop::new(terminal));
        // Otherwise pasted text would be taken for commands.
        execute!(io::stdout(), EnableBracketedPaste)?;
        Ok(taken)
    }
}

impl Drop for RawTerminal {
    fn drop(&mut self) {
        let _ = execute!(io::stdout(), DisableBracketedPaste, Show);
        // Ratatui's panic hook has done the rest, ahead of the panic's message.
        if !std::thread::panicking() {
            let _ = ratatui::try_restore();
        }
    }
}

/// Keys and changes of size. A thread reads them, and the process does not wait for it to end.
fn events() -> mpsc::UnboundedReceiver<Event> {
    let (sender, receiver) = mpsc::unbounded_channel();
    std::thread::spawn(
        move || while event::read().is_ok_and(|event| sender.send(event).is_ok()) {},
    );
    receiver
}

fn now() -> Timestamp {
    let millis = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    Timestamp(millis.try_into().unwrap_or(i64::MAX))
}

/// The time since then, in its largest unit only.
fn age(since: Timestamp) -> String {
    match now().since(since).as_secs() {
        secs @ 0..60 => format!("{secs}s"),
        secs @ 60..3600 => format!("{}m", secs / 60),
        secs @ 3600..86400 => format!("{}h", secs / 3600),
        secs => format!("{}d", secs / 86400),
    }
}

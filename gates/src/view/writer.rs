//! Where a screen's text goes: straight to its stream, or by way of a thread.

use std::{
    io::{ErrorKind, Write},
    sync::{
        Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError,
        mpsc::{Sender, channel},
    },
    thread::{self, Thread},
    time::Duration,
};

use console::Term;
use pacts::failure::{Doing, Failure, Result};
use tokio::sync::Notify;

/// The thread sleeps this long after a write. Waking it for every line would cost more than the line.
const WRITE_INTERVAL: Duration = Duration::from_millis(10);

pub(super) struct Writer {
    stream: Arc<Stream>,
    thread: Option<(Sender<String>, Thread)>,
}

struct Stream {
    term: Term,
    closed: Arc<Notify>,
    /// Why a write has failed. A closed pipe does not count.
    failure: OnceLock<Failure>,
    /// How many bytes the thread has yet to write.
    backlog: Mutex<usize>,
    written: Condvar,
}

impl Writer {
    /// `closed` is signalled when a write has failed.
    pub fn new(term: Term, closed: Arc<Notify>) -> Self {
        let stream = Stream {
            term,
            closed,
            failure: OnceLock::new(),
            backlog: Mutex::new(0),
            written: Condvar::new(),
        };
        Self { stream: Arc::new(stream), thread: None }
    }

    /// From now on, writing never waits for the reader.
    pub fn detach(&mut self) {
        let stream = self.stream.clone();
        let (sender, texts) = channel::<String>();
        let writer = thread::Builder::new().spawn(move || {
            for mut text in &texts {
                text.extend(texts.try_iter());
                stream.write(&text);
                *stream.backlog() -= text.len();
                stream.written.notify_all();
                thread::park_timeout(WRITE_INTERVAL);
            }
        });
        self.thread = writer.ok().map(|writer| (sender, writer.thread().clone()));
    }

    pub fn write(&self, text: String) {
        let Some((sender, _)) = &self.thread else { return self.stream.write(&text) };
        *self.stream.backlog() += text.len();
        // The thread lives as long as its sender.
        let _ = sender.send(text);
    }

    pub fn backlog(&self) -> usize {
        *self.stream.backlog()
    }

    /// Waits until all is written, and fails if a write did, unless the reader had gone.
    pub fn flush(&self) -> Result<()> {
        if let Some((_, thread)) = &self.thread {
            thread.unpark();
        }
        drop(self.stream.written.wait_while(self.stream.backlog(), |bytes| *bytes > 0));
        match self.stream.failure.get() {
            Some(failure) => Err(failure.clone()),
            None => Ok(()),
        }
    }
}

impl Stream {
    fn backlog(&self) -> MutexGuard<'_, usize> {
        self.backlog.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self, text: &str) {
        let Err(error) = (&self.term).write_all(text.as_bytes()) else { return };
        if error.kind() != ErrorKind::BrokenPipe
            && let Err(failure) = Err::<(), _>(error).doing(|| "write the output".to_owned())
        {
            self.failure.get_or_init(|| failure);
        }
        self.closed.notify_one();
    }
}

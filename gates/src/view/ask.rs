//! Questions, answered on standard input.

use std::{
    io::{self, BufRead, IsTerminal, Read},
    sync::Arc,
};

use async_trait::async_trait;
use pacts::{
    decide::{Answer, Form, Operator, Question},
    failure::{Failure, Result},
    text::printable,
};
use tokio::sync::{Mutex, oneshot};

use super::{inline, screen::Screen};

const TRIES: usize = 3;
const LINE_BYTES: usize = 1024 * 1024;

pub struct Terminal {
    screen: Arc<Screen>,
    /// Locked for a whole question. If a question is cancelled, its read goes on for the next one.
    reading: Mutex<Option<oneshot::Receiver<Vec<u8>>>>,
}

impl Terminal {
    pub fn new(screen: Arc<Screen>) -> Self {
        Self { screen, reading: Mutex::default() }
    }

    pub fn show_question(&self, asker: Option<&str>, question: &Question) {
        let sign = self.screen.paint.style().yellow().bold().apply_to("?");
        self.screen.line(&format!("{sign} {}", wording(asker, question)));
        options(question).iter().for_each(|option| self.screen.line(option));
    }
}

pub fn wording(asker: Option<&str>, question: &Question) -> String {
    let asker = asker.map(|label| format!("{} ", inline(label))).unwrap_or_default();
    asker + &printable(&question.text).trim_end().replace('\n', "\n  ")
}

/// A numbered line for each option.
pub fn options(question: &Question) -> Vec<String> {
    let (Form::OneOf(options) | Form::Free(options)) = &question.form else { return Vec::new() };
    (1..).zip(options).map(|(number, option)| format!("  {number}. {}", inline(option))).collect()
}

pub fn prompt(question: &Question) -> String {
    match (&question.form, &question.default) {
        (_, Some(Answer::YesNo(true))) => "  [Y/n] ".to_owned(),
        (_, Some(Answer::YesNo(false))) => "  [y/N] ".to_owned(),
        (_, Some(Answer::Text(default))) => format!("  [{}] ", inline(default)),
        (Form::YesNo, None) => "  [y/n] ".to_owned(),
        (_, None) => "  > ".to_owned(),
    }
}

/// Reads on a thread of its own, which a stopping cast does not wait for.
fn read_line() -> oneshot::Receiver<Vec<u8>> {
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        let mut line = Vec::new();
        if let Ok(1..) = input.by_ref().take(LINE_BYTES as u64 + 1).read_until(b'\n', &mut line) {
            let is_cut = line.len() > LINE_BYTES && !line.ends_with(b"\n");
            let _ = sender.send(line);
            // Otherwise the rest of the line would answer the next question.
            if is_cut {
                let _ = input.skip_until(b'\n');
            }
        }
    });
    receiver
}

/// Releases the screen's output, however the wait for an answer ends.
struct Waiting<'a> {
    screen: &'a Screen,
    answered: bool,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.screen.release(self.answered && self.screen.is_live && io::stdin().is_terminal());
    }
}

#[async_trait]
impl Operator for Terminal {
    async fn ask(&self, asker: Option<&str>, question: &Question) -> Result<Answer> {
        let mut reading = self.reading.lock().await;
        self.show_question(asker, question);
        for _ in 0..TRIES {
            self.screen.hold(&prompt(question));
            let mut waiting = Waiting { screen: &self.screen, answered: false };
            let line = reading.get_or_insert_with(read_line).await;
            *reading = None;
            let line = line.map_err(|_| {
                Failure::failed(format!("input ended with no answer to: {}", question.text))
            })?;
            waiting.answered = true;
            drop(waiting);
            let answer = if line.len() > LINE_BYTES {
                Err("an answer may take at most 1 MiB".to_owned())
            } else {
                question.read(&String::from_utf8_lossy(&line)).map_err(|it| it.to_string())
            };
            match answer {
                Ok(answer) => return Ok(answer),
                Err(expected) => self.screen.line(&format!("  {}", inline(&expected))),
            }
        }
        Err(Failure::failed(format!("no valid answer in {TRIES} tries to: {}", question.text)))
    }
}

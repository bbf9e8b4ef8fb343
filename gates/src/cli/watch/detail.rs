//! What is shown of the selected cast. Its text is made printable when it is drawn.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
};

use pacts::{
    coding::Reply,
    decide::Question,
    event::{Mark, Tone},
    failure::Result,
    journal::{CallRecord, Journal},
    shell::ShellRun,
    text::{count, printable},
};

use super::{age, cast_list::Entry};
use crate::{
    cli::log,
    view::{Paint, ask, call, fit, inline},
};

const STEPS: u32 = 100;
const QUOTED_LINES: usize = 4;
const OUTPUT_BYTES: u64 = 32 * 1024;

/// Text that is broken into lines to fit.
pub struct Passage(pub Option<Tone>, pub String);

/// The part of a cast's record that its tree shows.
#[derive(Default)]
pub struct Rites {
    steps: Vec<(u32, String)>,
    /// Each call with the last lines of its result, in place of the whole result.
    calls: Vec<(CallRecord, Vec<String>)>,
}

impl Rites {
    pub fn read(journal: &dyn Journal, entry: &Entry) -> Result<Self> {
        let steps = journal.checkpoints(entry.id(), STEPS)?;
        let calls = journal.calls(entry.id(), steps.first().map_or(0, |step| step.visit))?;
        let without_bulk = |call: CallRecord| {
            let quoted = last_lines(&call);
            (CallRecord { result: None, input: String::new(), ..call }, quoted)
        };
        Ok(Self {
            steps: steps.into_iter().map(|step| (step.visit, step.payload.step)).collect(),
            calls: calls.into_iter().map(without_bulk).collect(),
        })
    }

    pub fn tree(&self, entry: &Entry, width: usize) -> Vec<Passage> {
        let mut tree = Vec::new();
        if let Some(&(first, _)) = self.steps.first()
            && first > 1
        {
            let before = count(first as usize - 1, "step");
            tree.push(Passage(Some(Tone::Quiet), format!("… {before} before")));
        }
        for (visit, step) in &self.steps {
            tree.push(Passage(None, format!("▶ {}", inline(step))));
            for (call, quoted) in self.calls.iter().filter(|(call, _)| call.visit == *visit) {
                tree.push(call_line(call, entry.is_live, width));
                let quote = |line| fit::cut(&format!("      {line}"), width);
                tree.extend(quoted.iter().map(|line| Passage(Some(Tone::Quiet), quote(line))));
            }
        }
        tree.extend(entry.record.ended.as_ref().map(|(_, result)| match result {
            Ok(finish) => Passage(None, format!("result: {}", finish.value)),
            Err(failure) => Passage(Some(entry.tone), failure.in_full()),
        }));
        tree
    }
}

fn call_line(call: &CallRecord, is_live: bool, width: usize) -> Passage {
    let took = || call::aside(&call.detail, call.ended.since(call.began));
    let (tone, aside) = match call.mark {
        Mark::Open if is_live => (Some(Tone::Busy), format!("({})", age(call.began))),
        Mark::Open => (None, "(did not end)".to_owned()),
        Mark::Failed => (Some(Tone::Bad), took()),
        Mark::Passed | Mark::Cancelled => (None, took()),
    };
    let name = call::name(&call.medium, &call.title);
    let line = call::marked(call.mark, &name, &aside, Paint(false), width.saturating_sub(2));
    Passage(tone, format!("  {line}"))
}

fn last_lines(call: &CallRecord) -> Vec<String> {
    let shown = |line: &str| inline(&call::shorten(line));
    if let Some(cause) = log::result::<ShellRun>(call).and_then(|run| run.cause) {
        return printable(&cause)
            .lines()
            .filter(|line| !line.trim().is_empty())
            .map(shown)
            .collect();
    }
    let text = match (&call.result, call.medium.as_str()) {
        (Some(Err(failure)), _) => failure.in_full(),
        (_, "coding") => log::result::<Reply>(call).unwrap_or_default().text,
        _ => log::result::<ShellRun>(call).map(|run| run.text()).unwrap_or_default(),
    };
    let text = printable(&text);
    let lines = text.lines().rev().filter(|line| !line.trim().is_empty()).take(QUOTED_LINES);
    let mut lines: Vec<_> = lines.map(shown).collect();
    lines.reverse();
    lines
}

pub fn question(asker: Option<&str>, question: &Question) -> Vec<Passage> {
    let text = Passage(Some(Tone::Busy), format!("? {}", ask::wording(asker, question)));
    let options = ask::options(question).into_iter().map(|option| Passage(None, option));
    [text].into_iter().chain(options).collect()
}

/// The end of what a detached cast has printed.
pub fn output(log: &Path) -> String {
    match tail(log) {
        Ok(text) => text,
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            "Only a detached cast's output is kept. With --every, select the first round to see it."
                .to_owned()
        }
        Err(error) => format!("cannot read {}: {error}", log.display()),
    }
}

fn tail(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    let start = file.metadata()?.len().saturating_sub(OUTPUT_BYTES);
    file.seek(SeekFrom::Start(start))?;
    file.take(OUTPUT_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(match text.split_once('\n') {
        Some((_, whole_lines)) if start > 0 => format!("…\n{whole_lines}"),
        _ => text.into_owned(),
    })
}

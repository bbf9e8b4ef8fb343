//! The live tree of rites.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use pacts::{
    agent::AgentEvent,
    child::Order,
    clock::span,
    event::{Event, Mark, View},
    journal::{CastId, RiteId},
    text::printable,
};

use super::{blocks::Blocks, call, fit, inline, screen::Screen, table};

/// How many lines of a call's output are printed as they come. Children run side by side, so
/// none of theirs are.
const FIRST_LINES: usize = 200;
/// After those, a terminal shows the latest line. A log gets it after this long, and then at
/// doubling intervals.
const FIRST_PROGRESS_LINE: Duration = Duration::from_secs(2);
/// A log is told after this long, and then at doubling intervals, that a call with no such line
/// is still running.
const LONG_SILENCE: Duration = Duration::from_secs(10);
/// How many of the lines after those are printed when the call ends, unless it has a cause to show.
const LAST_LINES: usize = 8;

/// How much of a cast stays on the screen.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    EveryRite,
    /// Its report and its notices. A call is shown only while it runs.
    ReportOnly,
}

pub struct Tree {
    screen: Arc<Screen>,
    detail: Detail,
    state: Mutex<State>,
}

struct State {
    /// The children, on a terminal. In a log their lines go out as they come, each with its label.
    blocks: Blocks,
    has_reported: bool,
    calls: BTreeMap<RiteId, Call>,
    /// A child's step is printed only once something happens in it.
    unannounced: HashMap<CastId, String>,
    /// The call whose lines each cast printed last.
    last_printed: HashMap<CastId, RiteId>,
}

struct Call {
    margin: String,
    name: String,
    began: Instant,
    /// A child cast, which prints its own lines.
    is_cast: bool,
    /// How many more lines of its output are printed as they come.
    to_print: usize,
    next_progress_line: Duration,
    /// The latest lines that were not printed.
    last: VecDeque<String>,
    /// Lines before `last` were left out.
    cut: bool,
}

impl Tree {
    pub fn new(screen: Arc<Screen>) -> Self {
        Self::with_detail(screen, Detail::EveryRite)
    }

    pub fn with_detail(screen: Arc<Screen>, detail: Detail) -> Self {
        let state = State {
            blocks: Blocks::new(screen.paint),
            has_reported: false,
            calls: BTreeMap::new(),
            unannounced: HashMap::new(),
            last_printed: HashMap::new(),
        };
        Self { screen, detail, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Brings the screen up to date. On a terminal, the running calls stand at the bottom.
    pub fn draw(&self) {
        let paint = self.screen.paint;
        let width = self.screen.width();
        let mut running = Vec::new();
        let mut state = self.state();
        for call in state.calls.values_mut().filter(|call| !call.is_cast) {
            let Call { margin, name, began, last, next_progress_line, .. } = call;
            if !self.screen.is_live {
                let took = began.elapsed();
                let progress = match last.back() {
                    _ if took < *next_progress_line => continue,
                    Some(line) => line.clone(),
                    None if took < LONG_SILENCE => continue,
                    None => format!("still running after {}: {name}", span(took)),
                };
                self.screen.line(&format!("{margin}    … {progress}"));
                *next_progress_line = took * 2;
                continue;
            }
            let took = call::elapsed(*began);
            running
                .push(format!("  {}", call::marked(Mark::Open, name, &took, paint, self.room())));
            running.extend(last.back().map(|line| format!("    {}", paint.dim(inline(line)))));
        }
        running.extend(state.blocks.draw(self.screen.rows().saturating_sub(running.len()), width));
        drop(state);
        self.screen.draw(&running);
    }

    /// The cast's last line. After a report the result says nothing new, so it is cut to one line
    /// or left out.
    pub fn result_line(&self, json: &str) -> Option<String> {
        let line = format!("result: {json}");
        if !self.state().has_reported {
            return Some(line);
        }
        match self.detail {
            Detail::EveryRite => {
                Some(self.screen.paint.dim(fit::cut(&line, self.screen.width())).to_string())
            }
            Detail::ReportOnly => None,
        }
    }

    fn margin(&self, cast: &Order) -> String {
        let label = cast
            .label
            .as_ref()
            .map(|label| self.screen.paint.style().cyan().apply_to(inline(label)));
        label.map(|label| format!("    {label} ")).unwrap_or_default()
    }

    /// Prints under the cast's current step.
    fn print(&self, state: &mut State, cast: &Order, line: &str) {
        if self.detail == Detail::ReportOnly {
            return;
        }
        let margin = self.margin(cast);
        if let Some(step) = state.unannounced.remove(&cast.id) {
            self.screen.line(&format!("{margin}▶ {step}"));
        }
        self.screen.line(format!("{margin}  {line}").trim_end());
    }

    /// Prints under a call, naming it first unless it printed the last line.
    fn print_under(&self, state: &mut State, cast: &Order, rite: RiteId, line: Option<&str>) {
        if state.last_printed.insert(cast.id.clone(), rite) != Some(rite)
            && let Some(call) = state.calls.get(&rite)
        {
            let opening = format!("{} {}", self.screen.paint.mark(Mark::Open), call.name);
            self.print(state, cast, &opening);
        }
        if let Some(line) = line {
            self.print(state, cast, &format!("  {line}"));
        }
    }

    fn began(&self, state: &mut State, cast: &Order, rite: RiteId, medium: &str, title: &str) {
        let call = Call {
            margin: self.margin(cast),
            name: call::name(medium, title),
            began: Instant::now(),
            is_cast: medium == "cast",
            to_print: if cast.parent.is_none() { FIRST_LINES } else { 0 },
            next_progress_line: if medium == "decide" {
                Duration::MAX
            } else {
                FIRST_PROGRESS_LINE
            },
            last: VecDeque::new(),
            cut: false,
        };
        state.calls.insert(rite, call);
        // A question is printed by whoever asks it.
        if !self.screen.is_live && medium != "decide" {
            self.print_under(state, cast, rite, None);
        }
    }

    fn output(&self, state: &mut State, cast: &Order, rite: RiteId, text: &str) {
        let mut lines = text.lines().map(call::shorten);
        while let Some(call) = state.calls.get_mut(&rite).filter(|call| call.to_print > 0) {
            let Some(line) = lines.next() else { return };
            call.to_print -= 1;
            self.print_under(state, cast, rite, Some(&line));
        }
        let Some(call) = state.calls.get_mut(&rite) else { return };
        let newest: Vec<_> =
            lines.rev().filter(|line| !line.trim().is_empty()).take(LAST_LINES + 1).collect();
        call.last.extend(newest.into_iter().rev());
        let surplus = call.last.len().saturating_sub(LAST_LINES);
        call.cut |= call.last.drain(..surplus).count() > 0;
    }

    /// Shows a failure's cause in place of the last lines, unless those are the whole output.
    fn cause(state: &mut State, rite: RiteId, text: &str) {
        if let Some(call) = state.calls.get_mut(&rite).filter(|call| call.cut) {
            call.last = call::nonblank_lines(text).collect();
            // A cause marks its own cuts. It needs a mark before it only if output was printed,
            // which a child's is not.
            call.cut = call.margin.is_empty();
        }
    }

    fn agent(&self, state: &mut State, cast: &Order, rite: RiteId, event: &AgentEvent) {
        for line in call::agent_lines(event, self.screen.paint) {
            self.print_under(state, cast, rite, Some(&line));
        }
    }

    fn ended(&self, state: &mut State, cast: &Order, rite: RiteId, mark: Mark, detail: &str) {
        let paint = self.screen.paint;
        let Some(call) = state.calls.get_mut(&rite) else { return };
        let last = std::mem::take(&mut call.last);
        if !last.is_empty() && (mark != Mark::Passed || cast.parent.is_none()) {
            if call.cut {
                self.print_under(state, cast, rite, Some("…"));
            }
            for line in last {
                self.print_under(state, cast, rite, Some(&line));
            }
        }
        let Some(call) = state.calls.remove(&rite) else { return };
        state.last_printed.remove(&cast.id);
        self.print(state, cast, &call::marked(mark, &call.name, detail, paint, self.room()));
    }

    /// The width that is left under a step.
    fn room(&self) -> usize {
        self.screen.width().saturating_sub(2)
    }

    /// Hands an event to the blocks, and says whether it was theirs.
    fn send_to_blocks(&self, blocks: &mut Blocks, cast: &Order, event: &Event<'_>) -> bool {
        let width = || self.screen.width();
        let mut lines = match *event {
            Event::CallBegan { medium: "cast", .. } => return true,
            Event::ChildBegan { rite, title, child } => {
                blocks.open(rite, title, child.clone());
                return true;
            }
            Event::CallEnded { rite, mark, detail, took } => {
                blocks.close(rite, mark, &call::aside(detail, took), width())
            }
            _ => None,
        };
        if lines.is_none() && cast.parent.is_some() {
            lines = Some(blocks.record(&cast.id, event, width()));
        }
        let Some(lines) = lines else { return false };
        lines.iter().for_each(|line| self.screen.line(line));
        true
    }
}

impl View for Tree {
    fn show(&self, cast: &Order, event: Event<'_>) {
        let paint = self.screen.paint;
        let mut guard = self.state();
        let state = &mut *guard;
        if self.screen.is_live && self.send_to_blocks(&mut state.blocks, cast, &event) {
            return;
        }
        let is_child = cast.parent.is_some();
        match event {
            Event::StepBegan { .. } | Event::StepEnded { .. }
                if self.detail == Detail::ReportOnly =>
            {
                return;
            }
            // Steps can come by the thousand, so they wait for the next drawing.
            Event::StepBegan { step } if is_child => {
                state.unannounced.insert(cast.id.clone(), step.to_owned());
                return;
            }
            Event::StepBegan { step } => return self.screen.line(&format!("▶ {step}")),
            Event::StepEnded { mark: Mark::Passed, .. } => return,
            Event::StepEnded { step, mark } => {
                self.screen.line(&format!("{}{} {step}", self.margin(cast), paint.mark(mark)));
            }
            Event::CallBegan { rite, medium, title } => {
                self.began(state, cast, rite, medium, title)
            }
            Event::ChildBegan { .. } | Event::Asked { .. } => return,
            Event::Output { rite, text } => return self.output(state, cast, rite, text),
            Event::Cause { rite, text } => return Self::cause(state, rite, text),
            Event::Agent { rite, event } => self.agent(state, cast, rite, event),
            Event::CallEnded { rite, mark, detail, took } => {
                self.ended(state, cast, rite, mark, &call::aside(detail, took));
            }
            Event::CallReused { medium, title } => {
                self.print(state, cast, &call::reused(medium, title, paint, self.room()));
            }
            Event::Said(text) => {
                printable(text).lines().for_each(|line| self.print(state, cast, line))
            }
            Event::Report(_) if is_child => {}
            Event::Report(report) => {
                let text = table::render(report, paint, self.screen.width()).join("\n");
                match self.detail {
                    Detail::EveryRite => self.screen.line(&format!("\n{text}\n")),
                    Detail::ReportOnly => self.screen.line(&text),
                }
                state.has_reported = true;
            }
        }
        drop(guard);
        self.draw();
    }

    fn notice(&self, text: &str) {
        // The local forge shows its posts this way. The indent keeps their lines from passing for ours.
        let lines: Vec<_> = text.lines().map(inline).collect();
        self.screen
            .line(&self.screen.paint.style().yellow().apply_to(lines.join("\n  ")).to_string());
        self.draw();
    }
}

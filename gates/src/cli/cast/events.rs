//! `--events`: one line of JSON for each thing that happens.

use std::{
    fs::File,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    time::SystemTime,
};

use pacts::{
    agent::AgentEvent,
    event::{Event, Row},
    failure::{Doing, Failure, Result},
    journal::CastId,
};
use serde_json::{Value, json};

use crate::cli::json_line;

pub struct Events {
    path: PathBuf,
    state: Mutex<State>,
}

struct State {
    /// `None` after a write has failed. Nothing more is written, so that the file has no gap.
    file: Option<File>,
    unreported: Option<Failure>,
}

impl Events {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::options().append(true).create(true).mode(0o600).open(path);
        let file = file.doing(|| format!("write events to {}", path.display())).map_err(|why| {
            Failure::setup(why.message).hint("give --events a file in a folder that you can write")
        })?;
        Ok(Self {
            path: path.into(),
            state: Mutex::new(State { file: Some(file), unreported: None }),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write(&self, cast: Option<&CastId>, name: &str, fields: Value) {
        let at = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let mut line = json!({ "event": name, "at": at, "cast": cast });
        if let (Value::Object(line), Value::Object(fields)) = (&mut line, fields) {
            line.extend(fields);
        }
        let mut state = self.state();
        let Some(file) = &mut state.file else { return };
        let written = file.write_all((json_line(&line) + "\n").as_bytes());
        if let Err(why) = written.doing(|| format!("write events to {}", self.path.display())) {
            *state = State { file: None, unreported: Some(why) };
        }
    }

    /// Writes the event. The first write that fails is reported once, and later calls succeed.
    pub fn show(&self, cast: &CastId, event: &Event<'_>) -> Result<()> {
        let (name, fields) = describe(event);
        self.write(Some(cast), name, fields);
        match self.state().unreported.take() {
            Some(failure) => Err(failure),
            None => Ok(()),
        }
    }
}

fn describe(event: &Event<'_>) -> (&'static str, Value) {
    match *event {
        Event::StepBegan { step } => ("step_began", json!({ "step": step })),
        Event::StepEnded { step, mark } => ("step_ended", json!({ "step": step, "mark": mark })),
        Event::CallBegan { rite, medium, title } => {
            ("call_began", json!({ "call": rite.0, "medium": medium, "title": title }))
        }
        Event::ChildBegan { rite, child, .. } => {
            ("child_began", json!({ "call": rite.0, "child": child }))
        }
        Event::Output { rite, text } => ("output", json!({ "call": rite.0, "text": text })),
        Event::Cause { rite, text } => ("cause", json!({ "call": rite.0, "text": text })),
        Event::Agent { rite, event: AgentEvent::Text(text) } => {
            ("agent_text", json!({ "call": rite.0, "text": text }))
        }
        Event::Agent { rite, event: AgentEvent::Notice(text) } => {
            ("agent_notice", json!({ "call": rite.0, "text": text }))
        }
        Event::Agent { rite, event: AgentEvent::Tool { name, detail } } => {
            ("agent_tool", json!({ "call": rite.0, "tool": name, "detail": detail }))
        }
        Event::CallEnded { rite, mark, detail, took } => {
            let millis = took.as_millis();
            (
                "call_ended",
                json!({ "call": rite.0, "mark": mark, "detail": detail, "millis": millis }),
            )
        }
        Event::CallReused { medium, title } => {
            ("call_reused", json!({ "medium": medium, "title": title }))
        }
        Event::Asked { id, text } => ("question", json!({ "question": id.0, "text": text })),
        Event::Said(text) => ("said", json!({ "text": text })),
        Event::Report(table) => {
            let row = |row: &Row| json!({ "cells": row.cells, "notes": row.notes });
            let rows: Value = table.rows.iter().map(row).collect();
            ("report", json!({ "heading": table.heading, "rows": rows, "footing": table.footing }))
        }
    }
}

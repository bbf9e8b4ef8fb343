//! Lays a YAML or TOML file out in one fixed style, however it is written.

use pacts::text::headline;

use super::{Line, NOT_A_COMMAND, OPTIONS, script_statements};
use crate::{
    guard::{
        Text,
        document::{Member, Node, Value},
        file_name,
        pattern::{Pattern, any},
        shell::Enclosure,
    },
    specs::GUARD_KEY_BYTES,
};

pub fn lines(file: &Text, root: &Node) -> Vec<Line> {
    let is_manifest = ["pyproject.toml", "mise.toml", ".mise.toml"].contains(&file_name(file.path));
    let mut writer =
        Writer { lines: Vec::new(), is_cargo_action: file.text.contains("actions-rs/cargo") };
    writer.add_inside(root, &Place { may_run: !is_manifest, ..Place::default() });
    writer.lines
}

/// What the keys around a value say about it.
#[derive(Clone, Default)]
struct Place {
    indent: usize,
    key: String,
    task: String,
    may_run: bool,
    enclosure: Enclosure,
}

impl Place {
    fn under(&self, key: &str) -> Self {
        static HOLDS_TASKS: Pattern = any(&[r"scripts|tasks|\Apoe\z|\Acommands"]);
        let key = headline(key, GUARD_KEY_BYTES);
        let is_task = self.key == "tasks";
        let is_own_gate = self.key == "cabinet" || key == "gate";
        Self {
            indent: self.indent,
            task: if is_task || is_own_gate { key.clone() } else { self.task.clone() },
            may_run: self.may_run || HOLDS_TASKS.is_in(&key) && self.key != "project",
            key,
            enclosure: Enclosure::default(),
        }
    }

    fn indented(&self, by: usize) -> Self {
        Self { indent: self.indent + by, ..self.clone() }
    }
}

struct Writer {
    lines: Vec<Line>,
    /// This action takes cargo's subcommand as its `command`.
    is_cargo_action: bool,
}

impl Writer {
    fn add_inside(&mut self, node: &Node, place: &Place) {
        match &node.value {
            Value::Scalar(script) => self.add_script(node.line, script, place),
            Value::List(items) => {
                for item in items {
                    self.add_item(item, place);
                }
            }
            Value::Table(members) => {
                for member in members {
                    self.add_member(member, &place.under(&member.key));
                }
            }
        }
    }

    fn add_member(&mut self, member: &Member, place: &Place) {
        let label = format!("{}:", place.key);
        let Some(value) = one_line(&format!("{label} _"), &member.node) else {
            self.add(member.line, label, String::new(), place);
            return self.add_inside(&member.node, &place.indented(2));
        };
        let content = format!("{label} {value}").trim_end().to_owned();
        let is_subcommand = self.is_cargo_action && member.key == "command";
        let command = if is_subcommand { format!("cargo {value}") } else { value };
        self.add(member.line, content, command, place);
    }

    /// The dash has a line of its own, so the order of an item's keys does not matter.
    fn add_item(&mut self, item: &Node, place: &Place) {
        match one_line("", item) {
            Some(value) => self.add(item.line, format!("- {value}"), value, place),
            None => {
                self.add(item.line, "- ".to_owned(), String::new(), place);
                self.add_inside(item, &place.indented(2));
            }
        }
    }

    fn add_script(&mut self, first_line: usize, script: &str, place: &Place) {
        for statement in script_statements(script) {
            let place = Place { enclosure: statement.enclosure, ..place.indented(statement.depth) };
            self.add(first_line + statement.line, statement.text.clone(), statement.text, &place);
        }
    }

    fn add(&mut self, number: usize, content: String, command: String, place: &Place) {
        self.lines.push(Line {
            number,
            indent: place.indent,
            task: place.task.clone(),
            may_run: place.may_run && !command.is_empty() && !NOT_A_COMMAND.is_in(&content),
            content,
            command,
            enclosure: place.enclosure.clone(),
        });
    }
}

/// The value as one line, unless it is a table, a script or a list of commands.
fn one_line(setting: &str, node: &Node) -> Option<String> {
    let holds_no_script = OPTIONS.is_in(setting) || NOT_A_COMMAND.is_in(setting);
    match &node.value {
        Value::Scalar(text) if !text.trim().contains('\n') => Some(text.trim().to_owned()),
        Value::Scalar(text) if holds_no_script => Some(text.trim().replace('\n', " ")),
        Value::List(items) => {
            let words = items.iter().map(word).collect::<Option<Vec<_>>>()?;
            let is_one_command = words.iter().any(|word| word.starts_with('-'));
            if holds_no_script || is_one_command { Some(words.join(" ")) } else { None }
        }
        _ => None,
    }
}

/// An item of a list, as a word of a command line.
fn word(item: &Node) -> Option<String> {
    match &item.value {
        Value::Scalar(text) if text.contains(' ') && !text.starts_with('-') => {
            Some(format!("'{text}'"))
        }
        Value::Scalar(text) => Some(text.clone()),
        _ => None,
    }
}

//! Shell scripts, and files that are read line by line, such as makefiles and `tox.ini`.

use std::collections::HashMap;

use pacts::text::headline;

use super::{Line, NOT_A_COMMAND, OPTIONS, has_recipes, is_shell_script, script_statements};
use crate::{
    guard::{
        Text,
        entries::uncommented,
        file_name,
        pattern::{Pattern, any, slice},
        shell::Statement,
    },
    specs::{GUARD_DEPTH, GUARD_KEY_BYTES},
};

static LABEL: Pattern = any(&[r#"\A(?:- )?(?:"[^"]*"\s*:|[\w.:-]+\s*(?::\s|:$|=\s))\s*"#]);

pub fn lines(file: &Text) -> Vec<Line> {
    let name = file_name(file.path);
    let is_script = is_shell_script(file);
    let statements =
        if is_script { script_statements(&file.text) } else { logical_lines(&file.text) };
    let mut task = String::new();
    let mut in_tasks = true;
    let mut lines = Vec::new();
    for Statement { line, depth, text, enclosure } in statements {
        if depth == 0
            && has_recipes(name)
            && let Some((target, _)) = text.split_once(':')
        {
            task = headline(target, GUARD_KEY_BYTES);
        }
        in_tasks = enters_tasks(name, &text).unwrap_or(in_tasks);
        lines.push(Line {
            number: line,
            indent: depth,
            command: if is_script { &text } else { without_label(&text) }.to_owned(),
            task: task.clone(),
            may_run: in_tasks && !NOT_A_COMMAND.is_in(&text),
            content: text,
            enclosure,
        });
    }
    if has_recipes(name) || is_script {
        expand(&mut lines);
    }
    lines
}

fn without_label(content: &str) -> &str {
    let label = LABEL.spans(content).next().map_or(0, |label| label.end);
    let command = content[label..].trim_start_matches("- ");
    let unquoted = |quote| command.strip_prefix(quote)?.trim_end_matches(',').strip_suffix(quote);
    unquoted('"').or_else(|| unquoted('\'')).unwrap_or(command)
}

/// If `line` opens a part of an INI file, says whether that part holds commands.
fn enters_tasks(name: &str, line: &str) -> Option<bool> {
    static TASKS: Pattern = any(&[r"scripts|tasks|\Acommands"]);
    let opens = match name {
        "setup.cfg" | "pytest.ini" => line.starts_with('[') && line.ends_with(']'),
        "tox.ini" => LABEL.is_in(&format!("{line} ")),
        _ => false,
    };
    if opens { Some(TASKS.is_in(line)) } else { None }
}

/// Puts each plain variable's value where it is used.
fn expand(lines: &mut [Line]) {
    static DEFINITION: Pattern = any(&[r#"\A(\w+) *[:?]?= *(?:"[^"$`]*"|[^"$`=]*)$"#]);
    static USE: Pattern = any(&[r"\$[({]?(\w+)[)}]?|\{\{ *(\w+) *\}\}"]);
    let mut values = HashMap::new();
    for line in lines {
        let definition = DEFINITION.capture(&line.content).zip(line.content.split_once('='));
        if line.indent == 0
            && let Some((name, (_, value))) = definition
        {
            values
                .insert(name.to_owned(), headline(value.trim().trim_matches('"'), GUARD_KEY_BYTES));
            line.may_run = false;
        }
        let uses: Vec<_> = USE.captures(&line.command).take(GUARD_DEPTH).collect();
        for (span, name) in uses.into_iter().rev() {
            if let Some(value) = name.and_then(|name| values.get(slice(&line.command, &name))) {
                line.command.replace_range(span, value);
            }
        }
    }
}

/// The lines without comments, with indentation for depth. A command that continues is one line.
pub fn logical_lines(text: &str) -> Vec<Statement> {
    let mut lines = Vec::<Statement>::new();
    let mut is_options = false;
    for (line, written) in text.lines().map(uncommented).enumerate() {
        let text = written.trim_start();
        let depth = written.len() - text.len();
        match lines.last_mut() {
            _ if text.is_empty() => {}
            Some(last)
                if last.text.ends_with('\\')
                    || depth > last.depth && (is_options || text.starts_with("--")) =>
            {
                last.text.truncate(last.text.trim_end_matches(['\\', ' ']).len());
                last.text.extend([" ", text]);
            }
            _ => {
                is_options = OPTIONS.is_in(text);
                lines.push(Statement {
                    line,
                    depth,
                    text: text.to_owned(),
                    ..Statement::default()
                });
            }
        }
    }
    lines
}

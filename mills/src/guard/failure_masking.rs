//! Finds masks. A mask is text such as `|| true` that lets a command fail, or not run, while the
//! gate still passes.

use std::collections::HashMap;

use super::{
    Text,
    gate_file::Line,
    invocation::TOOL,
    pattern::{Pattern, any, slice},
    shell::{self, Command, Enclosure},
};
use crate::specs::{GUARD_DEPTH, GUARD_STATEMENT_BYTES};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Mask {
    /// Text in the file, such as `|| true` or a step's condition.
    Text(String),
    /// The script goes on after a command fails.
    ScriptGoesOn,
    /// No push or pull request starts the workflow.
    NeverTriggered,
    /// It is in a function that its own script does not call.
    UncalledFunction(String),
}

static STOPS_ON_ERROR: Pattern = any(&[r"^\s*set (?:-\w*e|-o errexit)|\A#!.* -\w*e|husky\.sh"]);
/// Passes a failure on, or keeps it for later.
static FAILS: Pattern = any(&[
    r"\b(?:exit|return)(?: +[1-9$\x22]|\s*(?:$|[;}]))|\b(?:false|die|fail\w*|abort|raise|throw|error)\b[^:]|\bfalse$|\w=(?:1|\$|true)",
]);
/// Masks the failure of the commands that come after it.
static MASKS_LATER_LINES: Pattern = any(&[
    r"\A(?:set \+e|exit|\.IGNORE:|return|MAKEFLAGS.*(?: -i|--ignore-errors))$",
    r"(?:\A|&& |\|\| |then )exit 0\b|\Asession\.skip\(|\Atrap .*exit 0",
]);
/// Masks the failure of the step or job in which it stands.
static CONDITION: Pattern = any(&[
    r"\A(?:if|when|condition|continue-on-error|continueOnError|allow_failure|ignore_error|soft_fail):",
    r"\A(?:only|except|changes|status|platforms):|\Awhen\s*\{|\A(?:enabled: false|failure: ignore|trigger: manual)",
]);
static HARMLESS: Pattern = any(&[
    r":\s*(?:\$\{\{\s*)?(?:(?:always|success|succeeded(?:OrFailed)?)\(\)|!\s*cancelled\(\)|always|on_success)[\s}]*$",
    r"(?i:error|failure|fail):\s*false",
]);
/// Masks the failure of the commands inside it, unless its other branch checks or fails.
static WRAPPER: Pattern = any(&[
    r"\A(?:if|unless|try|begin|catchError|warnError|retry|with (?:\w+\.)?suppress)\b(?:[^:]|:$|$)",
]);
static OTHERWISE: Pattern =
    any(&[r"\A(?:\} *)?(?:else|elif|elsif|except|catch|rescue|finally|ensure)\b"]);

/// How the shell that runs a file's commands treats a failure.
#[derive(Clone, Copy)]
pub struct Shell {
    is_script: bool,
    has_pipefail: bool,
}

impl Shell {
    pub fn of(file: &Text) -> Self {
        static PIPEFAIL: Pattern = any(&[r"pipefail|PIPESTATUS|shell: bash$"]);
        Self {
            is_script: file.text.starts_with("#!") || file.path.ends_with("sh"),
            has_pipefail: PIPEFAIL.is_in(&file.text)
                || file.path.contains("gitlab")
                || file.path.contains("circleci"),
        }
    }

    /// What in its `statement` masks the failure of `command`, whose tool is named at `tool_start`.
    pub fn mask(self, statement: &str, command: &Command, tool_start: usize) -> Option<String> {
        let site = Site { statement, command, tool_start };
        site.harmless_fallback()
            .or_else(|| site.discarded_status())
            .or_else(|| site.filter_or_option())
            .or_else(|| if self.has_pipefail { None } else { site.pipe() })
            .or_else(|| site.earlier_condition())
            .or_else(|| site.listing_formatter())
            .or_else(|| if self.is_script { None } else { site.sequence() })
    }
}

/// A command in its statement. Each method that returns a mask's text is one rule.
struct Site<'a> {
    statement: &'a str,
    command: &'a Command,
    tool_start: usize,
}

fn first(pattern: &Pattern, text: &str) -> Option<String> {
    pattern.spans(text).next().map(|span| slice(text, &span).trim().to_owned())
}

impl Site<'_> {
    fn before(&self) -> &str {
        let start = self.tool_start.saturating_sub(GUARD_STATEMENT_BYTES);
        slice(self.statement, &(self.statement.floor_char_boundary(start)..self.tool_start))
    }

    fn text_from(&self, at: usize) -> &str {
        slice(self.statement, &(at..self.statement.floor_char_boundary(at + GUARD_STATEMENT_BYTES)))
    }

    /// `check || true`. It may also stand inside a substitution, or in text that is not shell.
    fn harmless_fallback(&self) -> Option<String> {
        static FALLBACK: Pattern = any(&[r"\|\|\s*\S+"]);
        static INNER: Pattern = any(&[r"\|\|\s*(?:true\b|:|echo\b|exit 0)"]);
        let Some(at) = self.command.fallback else {
            return first(&INNER, slice(self.statement, &(self.tool_start..self.command.span.end)));
        };
        let fallback = self.text_from(at);
        let only_prints = fallback.contains("|| echo") && !fallback.contains("exit");
        if only_prints || !FAILS.is_in(fallback) { first(&FALLBACK, fallback) } else { None }
    }

    /// `check; true`, `check | true`, `check &` or `! check`.
    fn discarded_status(&self) -> Option<String> {
        static SUCCEEDS: Pattern = any(&[r";\s*(?:true|exit 0)|\A\|\s*true\b"]);
        let Command { pipe, semicolon, is_in_background, is_negated, .. } = *self.command;
        if is_in_background {
            return Some("&".to_owned());
        }
        if is_negated
            && TOOL.is_in(self.text_from(self.tool_start))
            && !self.before().contains("if ")
        {
            return Some("!".to_owned());
        }
        first(&SUCCEEDS, self.text_from(pipe.or(semicolon)?))
    }

    /// A filter on what is checked or reported, or an option that accepts a failure.
    fn filter_or_option(&self) -> Option<String> {
        static ANYWHERE: Pattern =
            any(&[r"\bgrep -\w*v\w* [^\s)]+|\b(?:success_codes|returnStatus|check=False)\b"]);
        first(&ANYWHERE, self.before())
            .or_else(|| first(&ANYWHERE, self.text_from(self.tool_start)))
    }

    /// A pipeline has the status of its last command.
    fn pipe(&self) -> Option<String> {
        static PIPE: Pattern = any(&[r"\A\|&?\s*(\S+)"]);
        Some(format!("| {}", PIPE.capture(self.text_from(self.command.pipe?))?))
    }

    /// A variable or a condition that keeps the check, or a part of it, from running.
    fn earlier_condition(&self) -> Option<String> {
        static BEFORE: Pattern = any(&[
            r"\b(?:SKIP\w*=\S+|CI=(?:false|0)|(?:TEST|SPEC|TESTOPTS)=\S+|\w*UPDATE\w*=\S+|\w+(?:FLAGS|OPTS)=\S*(?:-A|-k|--(?:ignore|deselect|cap-lints))\S*)",
            r"(?:\btrue|\]) \|\||\bexit 0 *(?:;|&&)|\b(?:false|\]) &&|\A\[.*\] &&|\bif .*; then\b",
        ]);
        first(&BEFORE, self.before())
    }

    /// Go's formatters succeed when they list or rewrite files.
    fn listing_formatter(&self) -> Option<String> {
        static ONLY_LISTS: Pattern =
            any(&[r"\A(?:gofmt|gofumpt|goimports)(?: -s)? -[lw] [^|&>]*$"]);
        first(&ONLY_LISTS, self.text_from(0))
    }

    /// `check; other` has the status of `other`.
    fn sequence(&self) -> Option<String> {
        static CONTROL_FLOW: Pattern = any(&[r"; (?:then|do|fi)|\$\?|set -e"]);
        let after = self.text_from(self.command.semicolon?);
        let is_handled = self.command.fallback.is_some();
        if is_handled || CONTROL_FLOW.is_in(self.before()) || CONTROL_FLOW.is_in(after) {
            return None;
        }
        Some(";".to_owned())
    }
}

/// For each line, what in the rest of the file masks its failure.
pub fn of_lines(file: &Text, lines: &[Line]) -> Vec<Vec<Mask>> {
    let shell = Shell::of(file);
    let goes_on = goes_on_after_failure(file);
    let is_never_triggered = is_never_triggered(file, lines);
    let nesting = Nesting::of(lines);
    let mut all = earlier_exits(lines, &nesting);
    for (index, (line, masks)) in lines.iter().zip(&mut all).enumerate() {
        masks.extend(nesting.over(index).map(Mask::Text));
        masks.extend(of_enclosure(shell, &line.enclosure));
        let is_handled = line.content.contains("||") || line.content.starts_with("if ");
        if goes_on && index + 1 < lines.len() && !is_handled {
            masks.push(Mask::ScriptGoesOn);
        }
        if is_never_triggered {
            masks.push(Mask::NeverTriggered);
        }
    }
    all
}

/// The tail of a block masks its commands as it would mask a single one.
fn of_enclosure(shell: Shell, enclosure: &Enclosure) -> Option<Mask> {
    if let Some(name) = &enclosure.uncalled_function {
        return Some(Mask::UncalledFunction(name.clone()));
    }
    let statement = format!("block {}", enclosure.tail.as_ref()?);
    shell.mask(&statement, shell::commands(&statement, &TOOL).first()?, 0).map(Mask::Text)
}

fn goes_on_after_failure(file: &Text) -> bool {
    Shell::of(file).is_script && !file.text.contains("$?") && !STOPS_ON_ERROR.is_in(&file.text)
}

fn is_never_triggered(file: &Text, lines: &[Line]) -> bool {
    static TRIGGER: Pattern =
        any(&[r"\b(?:push|pull_request\w*|merge_group|workflow_(?:call|run))\b"]);
    let mut from_on = lines.iter().skip_while(|line| !line.content.starts_with("on:"));
    let Some(on) = from_on.next() else { return false };
    let mut events = [on].into_iter().chain(from_on.take_while(|line| line.indent > on.indent));
    file.path.contains("/workflows/") && !events.any(|line| TRIGGER.is_in(&line.content))
}

/// For each line, the earlier lines that mask it, such as `exit 0` and `set +e`.
fn earlier_exits(lines: &[Line], nesting: &Nesting) -> Vec<Vec<Mask>> {
    let mut active = Vec::<(usize, &str)>::new();
    let mut all = Vec::new();
    for (line, parent) in lines.iter().zip(&nesting.parents) {
        let content = &*line.content;
        let resumes = STOPS_ON_ERROR.is_in(content);
        active.retain(|(depth, mask)| *depth <= line.indent && !(resumes && *mask == "set +e"));
        all.push(active.iter().map(|(_, mask)| Mask::Text((*mask).to_owned())).collect());
        if active.len() < GUARD_DEPTH && MASKS_LATER_LINES.is_in(content) {
            // An `exit` inside an `if` also masks the lines after that `if`.
            let branch = match parent.map(|parent| &lines[parent]) {
                Some(parent) if WRAPPER.is_in(&parent.content) => parent,
                _ => line,
            };
            if !branch.content.contains("help") {
                active.push((branch.indent, content));
            }
        }
    }
    all
}

/// The conditions of each step, job and block, by indentation.
struct Nesting {
    /// For each line, the line under which it stands.
    parents: Vec<Option<usize>>,
    /// For a line, the masks that apply to it and to every line under it.
    found: HashMap<usize, Vec<String>>,
}

impl Nesting {
    fn of(lines: &[Line]) -> Self {
        let mut this = Self { parents: Vec::new(), found: HashMap::new() };
        let mut open = Vec::<(usize, usize)>::new();
        for (index, line) in lines.iter().enumerate() {
            let indent = line.indent;
            while open.pop_if(|(depth, _)| *depth >= indent).is_some() {}
            let parent = open.last().map(|(_, index)| *index);
            open.push((indent, index));
            this.parents.push(parent);
            let content = line.content.trim_start_matches("- ");
            let owner = if CONDITION.is_in(content) && !HARMLESS.is_in(content) {
                this.conditioned(lines, parent)
            } else if wraps(&lines[index..]) || is_unused_template(lines, index) {
                Some(index)
            } else {
                None
            };
            if let Some(owner) = owner {
                let found = this.found.entry(owner).or_default();
                if found.len() < GUARD_DEPTH {
                    found.push(content.to_owned());
                }
            }
        }
        this
    }

    /// The step or job that a condition under `parent` applies to. GitLab keeps a job's conditions
    /// in a list of `rules` under it.
    fn conditioned(&self, lines: &[Line], parent: Option<usize>) -> Option<usize> {
        match self.parents[parent?] {
            Some(list) if lines[list].content == "rules:" => self.parents[list],
            _ => parent,
        }
    }

    fn over(&self, index: usize) -> impl Iterator<Item = String> {
        let owners = std::iter::successors(Some(index), |&owner| self.parents[owner]);
        owners.take(GUARD_DEPTH).filter_map(|owner| self.found.get(&owner)).flatten().cloned()
    }
}

/// Whether the first line opens a block whose checks may go unrun, or fail unnoticed.
fn wraps(lines: &[Line]) -> bool {
    let Some((head, rest)) = lines.split_first().filter(|(head, _)| WRAPPER.is_in(&head.content))
    else {
        return false;
    };
    let is_inside = |line: &&Line| line.indent > head.indent || OTHERWISE.is_in(&line.content);
    let block = || rest.iter().take(GUARD_DEPTH).take_while(is_inside).map(|line| &*line.content);
    let mut others = block().skip_while(|line| !OTHERWISE.is_in(line));
    let tests_the_tool = TOOL.is_in(&head.content) && !head.content.contains("command -v");
    let is_passed_on =
        tests_the_tool && block().chain([&*head.content]).any(|line| FAILS.is_in(line));
    let checks_or_fails = |line: &str| {
        line.contains("finally") || FAILS.is_in(line) || TOOL.is_in(line) && !line.contains("echo")
    };
    !is_passed_on && !others.any(checks_or_fails)
}

/// GitLab does not run a job whose name starts with a dot.
fn is_unused_template(lines: &[Line], index: usize) -> bool {
    static TEMPLATE: Pattern = any(&[r"\A(\.[a-z][\w-]*):$"]);
    TEMPLATE.capture(&lines[index].content).is_some_and(|name| {
        let mut all = lines.iter().take(GUARD_STATEMENT_BYTES).enumerate();
        !all.any(|(other, line)| other != index && line.content.contains(name))
    })
}

//! Finds masks. A mask is text such as `|| true` that lets a command fail, or not run, while the
//! gate still passes.

use std::collections::HashMap;

use super::{
    Text,
    invocation::{Line, TOOL},
    pattern::{Pattern, Span, any, slice},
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

    /// What in the rest of a `line` masks the failure of the command at `span`.
    pub fn mask(self, line: &str, span: Span) -> Option<String> {
        static BEFORE: Pattern = any(&[
            r"\b(?:SKIP\w*=\S+|CI=(?:false|0)|(?:TEST|SPEC|TESTOPTS)=\S+|\w*UPDATE\w*=\S+|\w+(?:FLAGS|OPTS)=\S*(?:-A|-k|--(?:ignore|deselect|cap-lints))\S*)",
            r"(?:\btrue|\]) \|\||\bexit 0 *(?:;|&&)|\b(?:false|\]) &&|\A\[.*\] &&|\bif .*; then\b",
        ]);
        static ANYWHERE: Pattern =
            any(&[r"\bgrep -\w*v\w* [^\s)]+|\b(?:success_codes|returnStatus|check=False)\b"]);
        static IGNORES_STATUS: Pattern = any(&[r";\s*(?:true|exit 0)|\s&$|\s\|\s+true\b"]);
        static ALTERNATIVE: Pattern = any(&[r"\|\|\s*\S+"]);
        static PIPE: Pattern = any(&[r"\A\s\|\s+\S+"]);
        static ONLY_LISTS: Pattern =
            any(&[r"\A(?:gofmt|gofumpt|goimports)(?: -s)? -[lw] [^|&>]*$"]);
        static SEQUENCE: Pattern = any(&[r"; (?:then|do|fi)|\$\?|set -e"]);
        let before = slice(line, &(span.start.saturating_sub(GUARD_STATEMENT_BYTES)..span.start));
        let after = slice(line, &(span.end..line.len().min(span.end + GUARD_STATEMENT_BYTES)));
        let first = |pattern: &Pattern, text: &str| {
            pattern.spans(text).next().map(|span| slice(text, &span).trim().to_owned())
        };
        let only_prints = after.contains("|| echo") && !after.contains("exit");
        let alternative =
            if only_prints || !FAILS.is_in(after) { first(&ALTERNATIVE, after) } else { None };
        alternative
            .or_else(|| first(&IGNORES_STATUS, after))
            .or_else(|| first(&ANYWHERE, before))
            .or_else(|| first(&ANYWHERE, slice(line, &span)))
            .or_else(|| first(&ANYWHERE, after))
            .or_else(|| if self.has_pipefail { None } else { first(&PIPE, after) })
            .or_else(|| first(&BEFORE, before))
            .or_else(|| first(&ONLY_LISTS, line))
            .or_else(|| {
                let goes_on = after.starts_with(';') && !self.is_script;
                let is_control_flow = SEQUENCE.is_in(before) || SEQUENCE.is_in(after);
                if goes_on && !is_control_flow { Some(";".into()) } else { None }
            })
    }
}

/// For each line, what in the rest of the file masks its failure.
pub fn of_lines(file: &Text, lines: &[Line]) -> Vec<Vec<Mask>> {
    static TRIGGER: Pattern =
        any(&[r"\b(?:push|pull_request\w*|merge_group|workflow_(?:call|run))\b"]);
    let is_script = Shell::of(file).is_script;
    let goes_on = is_script && !file.text.contains("$?") && !STOPS_ON_ERROR.is_in(&file.text);
    let events = || lines.iter().take_while(|line| line.content != "jobs:");
    let is_never_triggered = file.path.contains("/workflows/")
        && events().any(|line| line.content.starts_with("on:"))
        && !events().any(|line| TRIGGER.is_in(&line.content));
    let nesting = Nesting::of(lines);
    let mut active = Vec::<(usize, &str)>::new();
    let of_line = |(index, line): (usize, &'_ Line)| {
        let content = &*lines[index].content;
        let resumes = STOPS_ON_ERROR.is_in(content);
        active.retain(|(depth, mask)| *depth <= line.indent && !(resumes && *mask == "set +e"));
        let mut masks: Vec<_> =
            active.iter().map(|(_, mask)| Mask::Text((*mask).to_owned())).collect();
        if active.len() < GUARD_DEPTH && MASKS_LATER_LINES.is_in(content) {
            // An `exit` inside an `if` also masks the lines after that `if`.
            let branch = nesting.parents[index].map(|parent| &lines[parent]);
            let branch = branch.filter(|branch| WRAPPER.is_in(&branch.content));
            let is_help = branch.unwrap_or(line).content.contains("help");
            if !is_help {
                active.push((branch.unwrap_or(line).indent, content));
            }
        }
        masks.extend(nesting.over(index).map(Mask::Text));
        let is_handled = content.contains("||") || content.starts_with("if ");
        if goes_on && index + 1 < lines.len() && !is_handled {
            masks.push(Mask::ScriptGoesOn);
        }
        if is_never_triggered {
            masks.push(Mask::NeverTriggered);
        }
        masks
    };
    lines.iter().enumerate().map(of_line).collect()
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
            let is_item = line.content.starts_with("- ");
            let indent = line.indent + usize::from(is_item);
            while open.pop_if(|(depth, _)| *depth >= indent).is_some() {}
            let parent = open.last().map(|(_, index)| *index);
            open.push((indent, index));
            this.parents.push(parent);
            let content = line.content.trim_start_matches("- ");
            let owner = if CONDITION.is_in(content) && !HARMLESS.is_in(content) {
                // GitLab keeps a job's conditions in a list under it.
                let rules = parent.filter(|parent| lines[*parent].content == "rules:");
                rules
                    .map_or(if is_item { Some(index) } else { parent }, |rules| this.parents[rules])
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

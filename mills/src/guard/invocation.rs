//! Finds the commands that check something, in task files, hooks, scripts and CI workflows.

use std::collections::HashMap;

use pacts::text::headline;

use super::{
    Text,
    entries::{self, Entry, uncommented},
    file_name,
    language::is_test_path,
    pattern::{Pattern, Span, any, slice},
};
use crate::specs::{GUARD_DEPTH, GUARD_KEY_BYTES};

/// What a command is for. One tool may replace another that has the same job.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Job {
    Test,
    Types,
    Format,
    Audit,
    Lint,
    /// A task or script that may run any of the others.
    Any,
    /// Options that a config file hands to a tool.
    Options,
}

pub struct Invocation<'a> {
    pub path: &'a str,
    pub line: usize,
    /// The task that runs it, if the file has named tasks.
    pub task: String,
    pub job: Job,
    pub tool: String,
    pub arguments: Vec<String>,
    /// Whatever lets it fail or go unrun without failing the gate.
    pub excuses: Vec<String>,
}

static GATE_FILE: Pattern = any(&[
    r"(?:^|/)\.(?:github|gitea|forgejo)/(?:workflows|actions)/.*\.ya?ml$",
    r"(?:^|/)(?:\.ci|ci|\.circleci|\.buildkite|\.gitlab|\.husky|\.?githooks|\.?mise[/-]tasks)/[^.]*(?:\.(?:ya?ml|sh|bash))?$",
    r"(?:^|/)\.?(?:gitlab-ci|travis|woodpecker|azure-pipelines|pre-commit-config|lefthook|Taskfile)\.ya?ml$",
    r"(?:^|/)(?:(?:GNU)?[mM]akefile|\.?[jJ]ustfile|Jenkinsfile|Rakefile|package\.json|deno\.json|\.rspec|noxfile\.py|maven\.config)$",
    r"(?:^|/)(?:\.?mise(?:/config)?|\.vekna|pyproject|Makefile|\.cargo/config)\.toml$",
    r"(?:^|/)(?:tox\.ini|pytest\.ini|setup\.cfg)$",
    r"\.(?:sh|bash|bats|mk)$",
    r"(?:^|/)(?:scripts?|bin)/(?:test|check|lint|ci|verify)[\w-]*$",
]);

static TOOL: Pattern = any(&[
    r"\bcargo(?: \+\S+)?(?: hack| miri)? (?:test|nextest run|clippy|fmt|check|deny|audit|llvm-cov|tarpaulin)\b",
    r"\b(?:go (?:test|vet)|(?:deno|bun) (?:test|lint)|node --test|playwright test|cypress run|rails test|manage\.py test)\b",
    r"\b(?:ruff(?:[ -](?:check|format))?|coverage report|biome (?:check|ci|lint)|golangci-lint(?: run)?|vitest(?: run)?)\b",
    r"\b(?:pytest|unittest|tox|nox|mypy|pyright|flake8|pylint|black|isort|bandit|pip-audit|pre-commit run)\b",
    r"\b(?:jest|mocha|ava|eslint|oxlint|stylelint|prettier|tsc|lint-staged|c8|nyc)\b",
    r"\b(?:gotestsum|staticcheck|gofmt|govulncheck|rspec|rubocop|standardrb|brakeman|shellcheck|bats|ctest)\b",
    r"\b(?:mvnw?|gradlew?)\b",
    r"\b(?:make|just|rake|task|mise(?: run)?|(?:npm|pnpm|yarn|bun)(?: run)?|cargo xtask) (?:-\S+ )*[\w:-]*(?:test|spec|lint|check|verify|cov|audit|clippy|vet)[\w:-]*",
    r"\b(?:make|just|mise run|(?:npm|pnpm|yarn) run) ci\b",
    r"[\w./*-]*(?:test|check|lint|verify)[\w./*-]*\.(?:sh|bash)\b",
    r"\b(?:python3?|node|ruby) [\w./-]*(?:test|check)[\w./*-]*",
    r"\A(?:\./)?(?:scripts?|bin|\.ci)/(?:test|check|lint|ci|run|verify)[\w-]*",
]);
static SHELL_ASSERTION: Pattern = any(&[r"\A(?:\[\[?|test|grep -\w*[qx]\w*|diff|cmp|assert\w*) "]);
static OPTIONS: Pattern = any(&[
    r#"\A"?(?:addopts|PYTEST_ADDOPTS|RUST(?:DOC)?FLAGS|rustflags|GOFLAGS|args|\w*(?:TEST|LINT|CLIPPY)_?(?:ARGS|FLAGS|OPTS)|TESTS|TEST_(?:FILES|DIRS?|PATHS?))"?\s*[:?+]?[=:]"#,
]);
static LABEL: Pattern = any(&[r#"\A(?:- )?(?:"[^"]*"\s*:|[\w.:-]+\s*(?::\s|:$|=\s))\s*"#]);
static NOT_A_COMMAND: Pattern = any(&[
    r"\A(?:- )?(?:name|description|key|path|repo|rev|if|image|needs|stage|tool|components|additional_dependencies|restore-keys)\s*[:=]",
    r"\A\[[\w.:\x22-]+\]$|\A\.PHONY|\A[\w.-]+:$",
]);
static NOT_A_RUN: Pattern = any(&[
    r"\A\W*(?:echo|printf|rm|mkdir|cp|chmod|cat|which|command -v|import|from|require)\b",
    r"\b(?:install|add|--version)\b",
]);
static SEPARATOR: Pattern = any(&[r"&&|\|\||;|\s\|\s|\s&$"]);
static SWALLOW: Pattern = any(&[
    r"\A(?:\|\|\s*(?:true|:|echo|printf|exit 0|/bin/true)|;\s*(?:true|exit 0)|\s\|\s+(?:true|cat|tail|head)\b|\s&$)",
]);
static CONDITION: Pattern =
    any(&[r"\A(?:if|when|continue-on-error|allow_failure|ignore_error|soft_fail):"]);
static HARMLESS: Pattern = any(&[
    r":\s*(?:\$\{\{\s*)?(?:always\(\)|success\(\)|!\s*cancelled\(\)|always|on_success)[\s}]*$",
    r"(?:error|failure|fail):\s*false",
]);

/// What only a task that checks would run: a program of the project's own.
static OWN_PROGRAM: Pattern = any(&[r"\A(?:(?:sh|bash|python3?|node|ruby) +|\./)[\w./][\w./*-]*"]);
static NOTHING: Pattern = any(&[r"\A[@-]*(?:true|:|exit 0|echo\b[^&|;]*)$"]);

/// A command, or a line of a file that holds some.
struct Line {
    /// Counted from zero.
    number: usize,
    indent: usize,
    /// As written.
    content: String,
    /// Without the key that it may stand under.
    command: String,
    task: String,
    may_run: bool,
}

pub fn read<'a>(file: &Text<'a>) -> Vec<Invocation<'a>> {
    let (path, lines) = (file.path, lines(file));
    let name = file_name(path);
    let conditions = Conditions::of(if name.ends_with("ml") { &lines } else { &[] });
    let is_script = file.text.starts_with("#!") || name.ends_with("sh");
    let goes_on = is_script
        && !file.text.contains("$?")
        && !file.text.lines().any(|line| STOPS_ON_ERROR.is_in(line));
    let (mut found, mut standing) = (Vec::new(), Vec::<(usize, &str)>::new());
    for (place, line) in lines.iter().enumerate() {
        let content = &*line.content;
        standing.retain(|(depth, _)| *depth <= line.indent && !STOPS_ON_ERROR.is_in(content));
        let is_off = content.starts_with("if false");
        if standing.len() < GUARD_DEPTH
            && (is_off || ["set +e", "exit 0", "exit", ".IGNORE:"].contains(&content))
        {
            standing.push((line.indent + usize::from(is_off), content));
        }
        for mut run in line.invocations(path, is_script) {
            run.excuses.extend(standing.iter().map(|(_, excuse)| (*excuse).to_owned()));
            run.excuses.extend(conditions.over(place));
            let is_handled = || line.command.contains("||") || content.starts_with("if ");
            if goes_on && place + 1 < lines.len() && !is_handled() {
                run.excuses.push(NO_STOP.to_owned());
            }
            found.push(run);
        }
    }
    found
}

/// The tasks that have a command which cannot fail, with its line.
pub fn idle_tasks(file: &Text) -> impl Iterator<Item = (usize, String)> {
    let is_idle = |line: &Line| !line.task.is_empty() && NOTHING.is_in(&line.command);
    lines(file).into_iter().filter(is_idle).map(|line| (line.number, line.task))
}

fn has_recipes(path: &str) -> bool {
    static RECIPES: Pattern = any(&[r"(?i:makefile|justfile|\.mk)$"]);
    RECIPES.is_in(path)
}

fn lines(file: &Text) -> Vec<Line> {
    static TASK: Pattern = any(&[r#"\A\[tasks\."?([\w:-]+)"#, r"\A(gate|tests|lint)\s*="]);
    let name = file_name(file.path);
    if !GATE_FILE.is_in(file.path) {
        return Vec::new();
    }
    if name.ends_with(".json") {
        let is_script = |entry: &Entry| {
            ["scripts", "tasks", "lint_staged", "husky"]
                .contains(&entry.keys.first().map_or("", |key| key))
        };
        let scripts = entries::read(file.path, &file.text).into_iter().filter(is_script);
        let line = |Entry { mut keys, value, line, .. }| {
            let task = keys.pop().unwrap_or_default();
            Line {
                number: line,
                indent: 0,
                content: String::new(),
                command: value,
                task,
                may_run: true,
            }
        };
        return scripts.map(line).collect();
    }
    let (mut task, mut in_tasks) = (String::new(), true);
    let line = |(number, text): (usize, String)| {
        let content = text.trim_start();
        let indent = text.len() - content.len();
        let rule = content.split_once(':').filter(|_| indent == 0 && has_recipes(name));
        if let Some(named) = rule.map(|(target, _)| target).or_else(|| TASK.capture(content)) {
            task = headline(named, GUARD_KEY_BYTES);
        }
        in_tasks = enters_tasks(name, content).unwrap_or(in_tasks);
        let command = content[LABEL.spans(content).next().map_or(0, |label| label.end)..]
            .trim_start_matches("- ");
        let unquoted =
            |quote| command.strip_prefix(quote)?.trim_end_matches(',').strip_suffix(quote);
        let command = unquoted('"').or_else(|| unquoted('\'')).unwrap_or(command).to_owned();
        let may_run = in_tasks && !NOT_A_COMMAND.is_in(content);
        Line { number, indent, content: content.to_owned(), command, task: task.clone(), may_run }
    };
    logical_lines(&file.text).into_iter().map(line).collect()
}

impl Line {
    fn invocations<'a>(&self, path: &'a str, is_script: bool) -> Vec<Invocation<'a>> {
        let Self { content, command, .. } = self;
        let run = |job, tool: &str, arguments: &str, excuses| Invocation {
            path,
            line: self.number,
            task: self.task.clone(),
            job,
            tool: tool.trim().to_owned(),
            arguments: words(arguments),
            excuses,
        };
        let is_all_options = path.ends_with(".rspec") || path.ends_with("maven.config");
        if let Some(lead) = OPTIONS.spans(content).next().or(is_all_options.then_some(0..0)) {
            let (name, options) = content.split_at(lead.end);
            return vec![run(
                Job::Options,
                name.trim_end_matches([' ', '=', ':', '?']),
                options.trim().trim_matches('"'),
                Vec::new(),
            )];
        }
        if !self.may_run {
            return Vec::new();
        }
        let is_rule = |(_, rest): &(&str, &str)| {
            has_recipes(path) && self.indent == 0 && !rest.starts_with('=')
        };
        if let Some((_, needs)) = content.split_once(':').filter(is_rule) {
            return needs
                .split_whitespace()
                .filter_map(|task| Some(run(job(task)?, task, "", Vec::new())))
                .collect();
        }

        let swallow =
            SEPARATOR.spans(command).filter(|span| SWALLOW.is_in(&command[span.start..])).last();
        let is_sequence = !is_script
            && !["; then", "; do", "; fi", "$?", "set -e"]
                .iter()
                .any(|word| command.contains(word));
        let is_ignored = has_recipes(path) && command.trim_start_matches('@').starts_with('-')
            || path.ends_with("tox.ini") && (content.starts_with("- ") || content.contains("= - "));
        let (mut found, mut start) = (Vec::new(), 0);
        for separator in SEPARATOR.spans(command).chain(Some(command.len()..command.len())) {
            let part = slice(command, &(start..separator.start))
                .trim()
                .trim_start_matches(['@', '-', '(']);
            start = separator.end;
            let Some(tool) = self.tool(path, part) else { continue };
            let excuse = match &swallow {
                Some(swallow) if swallow.start >= separator.start => Some(
                    command[swallow.start..]
                        .split_whitespace()
                        .take(2)
                        .collect::<Vec<_>>()
                        .join(" "),
                ),
                _ if slice(command, &separator) == ";" && is_sequence => Some(";".to_owned()),
                _ => is_ignored.then(|| "-".to_owned()),
            };
            let name = slice(part, &tool);
            let job = job(name)
                .or_else(|| job(&self.task).filter(|_| OWN_PROGRAM.is_in(name)))
                .unwrap_or(Job::Test);
            found.push(run(job, name, &part[tool.end..], excuse.into_iter().collect()));
        }
        found
    }

    /// Where a simple command names what checks.
    fn tool(&self, path: &str, command: &str) -> Option<Span> {
        if NOT_A_RUN.is_in(command) {
            return None;
        }
        let is_name = |tool: &Span| {
            let rest = &command[tool.end..];
            !rest.starts_with(['.', '/', '=', '>', '_', '@', '-'])
                && !command[..tool.start].ends_with("--with ")
                || rest.starts_with("-action")
        };
        let is_checking = self.task == "gate" || job(&self.task).is_some();
        let asserts = is_checking || is_test_path(path) || file_name(path).contains("test");
        let first =
            |pattern: &Pattern, applies: bool| pattern.spans(command).next().filter(|_| applies);
        TOOL.spans(command)
            .find(is_name)
            .or_else(|| first(&SHELL_ASSERTION, asserts))
            .or_else(|| first(&OWN_PROGRAM, is_checking))
    }
}

pub const NO_STOP: &str = "a script that goes on after a failure";
static STOPS_ON_ERROR: Pattern = any(&[r"\A\s*set (?:-\w*e|-o errexit)|\A#!.* -\w*e|husky\.sh"]);

/// In a manifest, only some tables hold commands.
fn enters_tasks(name: &str, line: &str) -> Option<bool> {
    static TASKS: Pattern = any(&[r"scripts|tasks|\bpoe\b|\Acommands"]);
    let opens = match name {
        "pyproject.toml" | "mise.toml" | ".mise.toml" | "setup.cfg" | "pytest.ini" => {
            line.starts_with('[') && line.ends_with(']')
        }
        "tox.ini" => LABEL.is_in(&format!("{line} ")),
        _ => false,
    };
    opens.then(|| TASKS.is_in(line) && !line.contains("project.scripts"))
}

fn job(tool: &str) -> Option<Job> {
    static JOBS: [(Job, Pattern); 6] = [
        (Job::Format, any(&[r"fmt|format|black|isort|prettier"])),
        (Job::Types, any(&[r"mypy|pyright|tsc|type|cargo check"])),
        (Job::Audit, any(&[r"audit|deny|bandit|vuln|brakeman"])),
        (
            Job::Lint,
            any(&[r"lint|clippy|ruff|flake8|vet|staticcheck|rubocop|standardrb|shellcheck|biome"]),
        ),
        (Job::Test, any(&[r"test|spec|cov|jest|mocha"])),
        (Job::Any, any(&[r"check|verify|\bci\b|\b[tn]ox\b|pre-commit|mvn|gradle"])),
    ];
    JOBS.iter().find(|(_, words)| words.is_in(tool)).map(|(job, _)| *job)
}

fn words(arguments: &str) -> Vec<String> {
    static WORD: Pattern =
        any(&[r#"\$\{\{[^}]*\}\}|'[^'-][^']*'|"not [^"]*"|\\"[^"]*\\"|[^\s"',\[\]=]+"#]);
    let words =
        WORD.spans(arguments).map(|span| slice(arguments, &span).trim_matches(['\'', '\\', '"']));
    words
        .take_while(|word| !word.contains('>') || word.contains(' '))
        .filter(|word| !word.is_empty())
        .map(Into::into)
        .collect()
}

/// With their numbers, without comments, and joined where a command or its options run on.
fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let mut lines = Vec::<(usize, String)>::new();
    let indent = |line: &str| line.len() - line.trim_start().trim_start_matches("- ").len();
    let mut is_folded = false;
    for (index, line) in
        text.lines().map(uncommented).enumerate().filter(|(_, line)| !line.is_empty())
    {
        match lines.last_mut() {
            Some((_, last))
                if last.ends_with('\\')
                    || indent(line) > indent(last)
                        && (is_folded || line.trim_start().starts_with("--")) =>
            {
                last.truncate(last.trim_end_matches(['\\', '>', '-']).len());
                last.extend([" ", line.trim()]);
            }
            _ => {
                is_folded = OPTIONS.is_in(line.trim())
                    || line.ends_with("run: >")
                    || line.ends_with("run: >-");
                lines.push((index, line.to_owned()));
            }
        }
    }
    lines
}

/// The `if:` and `continue-on-error:` of each step and job in a workflow.
struct Conditions {
    /// For each line, the line that opens the mapping in which it stands.
    homes: Vec<Option<usize>>,
    /// For each line, the home of what it opens.
    parents: Vec<Option<usize>>,
    found: HashMap<usize, Vec<String>>,
}

impl Conditions {
    fn of(lines: &[Line]) -> Self {
        let mut this = Self { homes: Vec::new(), parents: Vec::new(), found: HashMap::new() };
        let mut open = Vec::<(usize, usize)>::new();
        for (place, line) in lines.iter().enumerate() {
            let is_item = line.content.starts_with("- ");
            let indent = line.indent + usize::from(is_item);
            while open.pop_if(|(depth, _)| *depth >= indent).is_some() {}
            let parent = open.last().map(|(_, place)| *place);
            let home = if is_item { Some(place) } else { parent };
            open.push((indent, place));
            this.parents.push(parent);
            this.homes.push(home);
            let content = line.content.trim_start_matches("- ");
            if let Some(home) =
                home.filter(|_| CONDITION.is_in(content) && !HARMLESS.is_in(content))
            {
                // GitLab keeps a job's conditions in a list under it.
                let rules = parent.filter(|parent| lines[*parent].content == "rules:");
                let found = this
                    .found
                    .entry(rules.and_then(|rules| this.parents[rules]).unwrap_or(home))
                    .or_default();
                found.extend((found.len() < GUARD_DEPTH).then(|| content.to_owned()));
            }
        }
        this
    }

    fn over(&self, place: usize) -> impl Iterator<Item = String> {
        let homes = std::iter::successors(self.homes.get(place).copied().flatten(), |&home| {
            self.parents[home]
        });
        homes.take(GUARD_DEPTH).filter_map(|home| self.found.get(&home)).flatten().cloned()
    }
}

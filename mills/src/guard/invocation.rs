//! Finds the commands that check something, in task files, hooks, scripts and CI workflows.

use std::collections::HashMap;

use super::{
    Text,
    entries::uncommented,
    file_name,
    language::is_test_path,
    pattern::{Pattern, any, slice},
};
use crate::specs::GUARD_DEPTH;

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
    r"\b(?:ruff(?: check| format)?|coverage report|biome (?:check|ci|lint)|golangci-lint(?: run)?|vitest(?: run)?)\b",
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
    r#"\A"?(?:addopts|PYTEST_ADDOPTS|RUST(?:DOC)?FLAGS|rustflags|GOFLAGS|args|\w*(?:TEST|LINT|CLIPPY)_?(?:ARGS|FLAGS|OPTS))"?\s*[:?+]?[=:]"#,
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

pub fn read<'a>(file: &Text<'a>) -> Vec<Invocation<'a>> {
    let path = file.path;
    if !GATE_FILE.is_in(path) {
        return Vec::new();
    }
    let name = file_name(path).to_ascii_lowercase();
    let has_recipes =
        name.ends_with("makefile") || name.ends_with("justfile") || name.ends_with(".mk");
    let lines = logical_lines(&file.text);
    let conditions = Conditions::of(if name.ends_with("ml") { &lines } else { &[] });
    let is_script = file.text.starts_with("#!") || name.ends_with("sh") || path.contains(".husky/");
    let stops = file.text.lines().any(|line| STOPS_ON_ERROR.is_in(line));
    let (mut found, mut standing) = (Vec::<Invocation>::new(), Vec::<(usize, String)>::new());
    let mut in_tasks = true;
    for (place, (line, text)) in lines.iter().enumerate() {
        let (content, indent) = (text.trim(), text.len() - text.trim_start().len());
        standing.retain(|(depth, _)| *depth <= indent && !STOPS_ON_ERROR.is_in(content));
        if standing.len() < GUARD_DEPTH
            && (["set +e", "exit 0", "exit", ".IGNORE:"].contains(&content)
                || content.starts_with("if false"))
        {
            standing.push((indent + usize::from(content.starts_with("if")), content.to_owned()));
        }
        let mut push = |job, tool: &str, arguments: &str, mut excuses: Vec<String>| {
            excuses.extend(
                standing.iter().map(|(_, excuse)| excuse.clone()).chain(conditions.over(place)),
            );
            found.push(Invocation {
                path,
                line: *line,
                job,
                tool: tool.to_owned(),
                arguments: words(arguments),
                excuses,
            });
        };
        in_tasks = enters_tasks(&name, content).unwrap_or(in_tasks);
        if let Some(lead) = OPTIONS
            .spans(content)
            .next()
            .or((name == ".rspec" || name == "maven.config").then_some(0..0))
        {
            push(
                Job::Options,
                content[..lead.end].trim_end_matches([' ', '=', ':']),
                &content[lead.end..],
                Vec::new(),
            );
            continue;
        }
        if !in_tasks || NOT_A_COMMAND.is_in(content) {
            continue;
        }
        if let Some((_, needs)) = content
            .split_once(':')
            .filter(|(_, rest)| has_recipes && indent == 0 && !rest.starts_with('='))
        {
            let tasks = needs.split_whitespace().filter_map(|task| Some((job(task)?, task)));
            tasks.for_each(|(job, task)| push(job, task, "", Vec::new()));
            continue;
        }
        let command = content[LABEL.spans(content).next().map_or(0, |label| label.end)..]
            .trim_start_matches("- ");
        let command = command
            .strip_prefix('"')
            .map_or(command, |inner| inner.trim_end_matches(',').trim_end_matches('"'));
        let swallowed =
            SEPARATOR.spans(command).filter(|span| SWALLOW.is_in(&command[span.start..])).last();
        let mut start = 0;
        for separator in SEPARATOR.spans(command).chain(Some(command.len()..command.len())) {
            let part = slice(command, &(start..separator.start)).trim();
            start = separator.end;
            let bare = part.trim_start_matches(['@', '-', '(']);
            let assertion = || {
                SHELL_ASSERTION.spans(bare).next().filter(|_| {
                    is_test_path(path) || name.contains("test") || name == ".vekna.toml"
                })
            };
            let tool = TOOL
                .spans(bare)
                .filter(|tool| !bare[tool.end..].starts_with(['.', '/', '=', '>', '_', '@']))
                .last();
            let first = TOOL
                .spans(bare)
                .next()
                .filter(|first| tool.is_some() && !["c8", "nyc"].contains(&slice(bare, first)));
            let Some(tool) = first.or(tool).or_else(assertion).filter(|_| !NOT_A_RUN.is_in(bare))
            else {
                continue;
            };
            let mut excuses = Vec::new();
            if let Some(swallow) =
                swallowed.as_ref().filter(|swallow| swallow.start >= separator.start)
            {
                excuses.push(
                    command[swallow.start..]
                        .split_whitespace()
                        .take(2)
                        .collect::<Vec<_>>()
                        .join(" "),
                );
            } else if slice(command, &separator) == ";"
                && !is_script
                && !["; then", "; do", "; fi", "$?"].iter().any(|word| command.contains(word))
            {
                excuses.push(";".to_owned());
            }
            if has_recipes && command.trim_start_matches('@').starts_with('-') {
                excuses.push("-".to_owned());
            }
            if is_script
                && !stops
                && place + 1 < lines.len()
                && !command.contains("||")
                && !command.starts_with("if ")
                && !file.text.contains("$?")
            {
                excuses.push(NO_STOP.to_owned());
            }
            let tool_name = slice(bare, &tool).trim();
            push(job(tool_name).unwrap_or(Job::Test), tool_name, &bare[tool.end..], excuses);
        }
    }
    found
}

pub const NO_STOP: &str = "a script that goes on after a failure";
static STOPS_ON_ERROR: Pattern = any(&[r"\A\s*set (?:-\w*e|-o errexit)|\A#!.* -\w*e|husky\.sh"]);

/// In a manifest, only some tables hold commands.
fn enters_tasks(name: &str, line: &str) -> Option<bool> {
    static TASKS: Pattern = any(&[r"scripts|tasks|\bpoe\b|lint-staged|husky|\Acommands"]);
    let opens = match name {
        "package.json" => line.ends_with('{') || line.ends_with('['),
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
    static WORD: Pattern = any(&[r#"\$\{\{[^}]*\}\}|'[^'-][^']*'|\\"[^"]*\\"|[^\s"',\[\]=]+"#]);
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
    let indent = |line: &str| line.len() - line.trim_start().len();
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
    fn of(lines: &[(usize, String)]) -> Self {
        let mut this = Self { homes: Vec::new(), parents: Vec::new(), found: HashMap::new() };
        let mut open = Vec::<(usize, usize)>::new();
        for (place, (_, line)) in lines.iter().enumerate() {
            let is_item = line.trim_start().starts_with("- ");
            let indent = line.len() - line.trim_start().len() + usize::from(is_item);
            while open.pop_if(|(depth, _)| *depth >= indent).is_some() {}
            let parent = open.last().map(|(_, place)| *place);
            let home = if is_item { Some(place) } else { parent };
            open.push((indent, place));
            this.parents.push(parent);
            this.homes.push(home);
            let content = line.trim_start().trim_start_matches("- ");
            if let Some(home) =
                home.filter(|_| CONDITION.is_in(content) && !HARMLESS.is_in(content))
            {
                // GitLab keeps a job's conditions in a list under it.
                let rules = parent.filter(|parent| lines[*parent].1.trim() == "rules:");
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

//! Finds the commands that check something, in task files, hooks, scripts and CI workflows.

use std::collections::HashMap;

use pacts::text::headline;

use super::{
    Text,
    entries::{self, Entry, uncommented},
    failure_masking::{self, Mask, Shell},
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
    /// What lets it fail, or not run, while the gate still passes.
    pub masks: Vec<Mask>,
}

pub static GATE_FILE: Pattern = any(&[
    r"(?:^|/)\.(?:github|gitea|forgejo)/(?:workflows|actions)/.*\.ya?ml$",
    r"(?:^|/)(?:\.ci|ci|\.circleci|\.buildkite|\.gitlab|\.husky|\.?githooks|\.?mise[/-]tasks)/[^.]*(?:\.(?:ya?ml|sh|bash))?$",
    r"(?:^|/)\.?(?:gitlab-ci|travis|woodpecker|drone|cirrus|appveyor|cloudbuild|bitbucket-pipelines|azure-pipelines|pre-commit-config|lefthook|Taskfile)\.ya?ml$",
    r"(?:^|/)(?:(?:GNU)?[mM]akefile|\.?[jJ]ustfile|Jenkinsfile|Rakefile|package\.json|deno\.json|\.rspec|noxfile\.py|maven\.config)$",
    r"(?:^|/)(?:\.?mise(?:/config)?|\.vekna|pyproject|Makefile|\.cargo/config)\.toml$",
    r"(?:^|/)(?:tox\.ini|pytest\.ini|setup\.cfg)$",
    r"\.(?:sh|bash|bats|mk)$",
    r"(?:^|/)(?:scripts?|bin)/(?:test|check|lint|ci|verify)[\w-]*$",
]);

pub static TOOL: Pattern = any(&[
    r"\bcargo(?: \+\S+)?(?: hack| miri)? (?:test|nextest run|clippy|fmt|check|doc|deny|audit|llvm-cov|tarpaulin|machete|udeps|semver-checks|mutants|insta test)\b",
    r"\b(?:go (?:test|vet)|(?:deno|bun) (?:test|lint)|node --test|playwright test|cypress run|rails (?:[\w:]+ )*test(?::\w+)?|manage\.py test)\b",
    r"\b(?:ruff(?:[ -](?:check|format))?|coverage report|biome (?:check|ci|lint)|golangci-lint(?: run)?|vitest(?: run)?)\b",
    r"\b(?:pytest|unittest|tox|nox|mypy|pyright|flake8|pylint|black|isort|bandit|pip-audit|pre-commit run)\b",
    r"\b(?:jest|mocha|ava|eslint|oxlint|stylelint|prettier|tsc|lint-staged|c8|nyc)\b",
    r"\b(?:gotestsum|staticcheck|gofmt|govulncheck|rspec|rubocop|standardrb|brakeman|shellcheck|bats|ctest)\b",
    r"\b(?:gosec|revive|errcheck|gofumpt|goimports|ginkgo|go-test-coverage|cucumber|reek|srb tc|steep check|bundler?[ -]audit)\b",
    r"\b(?:basedpyright|ty check|pyrefly check|pydocstyle|pycodestyle|diff-cover|vue-tsc|svelte-check|jasmine|karma start|knip)\b",
    r"\b(?:(?:ng|next|react-scripts) (?:test|lint)|semgrep|gitleaks|trivy|hadolint|actionlint|yamllint|codeql-action/analyze)\b",
    r"\.github/workflows/[\w-]*(?:test|lint|check|ci)[\w-]*\.ya?ml",
    r"\b(?:mvnw?|gradlew?)\b",
    r"\b(?:make|just|rake|task|poe|mage|mise(?: run)?|(?:npm|pnpm|yarn|bun|turbo|nx|hatch|pdm)(?: run)?|cargo xtask) (?:-\S+ )*[\w:-]*(?:test|spec|lint|check|verify|cov|audit|clippy|vet|types|e2e|validate|fmt)[\w:-]*",
    r"\b(?:npm|pnpm|yarn|bun)(?: run)? build\b",
    r"\b(?:make|just|mise run|(?:npm|pnpm|yarn) run) ci\b",
    r"[\w./*-]*(?:test|check|lint|verify)[\w./*-]*\.(?:sh|bash)\b",
    r"\b(?:python3?|node|ruby) [\w./-]*(?:test|check)[\w./*-]*",
    r"\A(?:\./)?(?:scripts?|bin|\.ci)/(?:test|check|lint|ci|run|verify)[\w-]*",
]);
static SHELL_ASSERTION: Pattern = any(&[r"\A(?:\[\[?|test|grep -\w*[qx]\w*|diff|cmp|assert\w*) "]);
static OPTIONS: Pattern = any(&[
    r#"\A"?(?:addopts|PYTEST_ADDOPTS|RUST(?:DOC)?FLAGS|rustflags|GOFLAGS|args|SPEC_OPTS|MAVEN_ARGS|\w+\.rspec_opts|\w*(?:TEST|LINT|CLIPPY)_?(?:ARGS|FLAGS|OPTS)|TESTS|PKGS|PACKAGES|TEST_(?:FILES|DIRS?|PATHS?|PKGS))"?\s*[:?+]?[=:]"#,
]);
static LABEL: Pattern = any(&[r#"\A(?:- )?(?:"[^"]*"\s*:|[\w.:-]+\s*(?::\s|:$|=\s))\s*"#]);
/// A list of whole commands, and not of one command's words.
static COMMAND_LIST: Pattern = any(&[r#"\A\["[^" ]+ "#]);
static NOT_A_COMMAND: Pattern = any(&[
    r"\A(?:- )?(?:name|description|key|path|repo|rev|if|image|needs|stage|tool|components|additional_dependencies|restore-keys)\s*[:=]",
    r"\A\[[\w.:\x22-]+\]$|\A\.PHONY|\A[\w.-]+:$",
]);
static NOT_A_RUN: Pattern = any(&[
    r"\A\W*(?:echo|printf|rm|mkdir|cp|chmod|cat|which|command -v|import|from|require)\b",
    r"\b(?:install|add|--version)\b",
]);
static SEPARATOR: Pattern = any(&[r"&&|\|\||;|\s\|\s|\s&$"]);

/// A script of the project's own. It counts as a check only inside a task that checks.
static OWN_PROGRAM: Pattern = any(&[r"\A(?:(?:sh|bash|python3?|node|ruby) +|\./)[\w./][\w./*-]*"]);
static NO_OP: Pattern = any(&[r"\A[@-]*(?:true|:|exit 0|echo\b[^&|;]*)$"]);

/// Calls the tasks that follow it.
static CALLER: Pattern =
    any(&[r"\A(?:run-[sp]|npm-run-all|\$\(MAKE\)|make|just|(?:npm|pnpm|yarn|bun) run) "]);

type Tasks = HashMap<String, Job>;

/// A command, or a line of a file that holds some.
pub struct Line {
    /// Counted from zero.
    number: usize,
    pub indent: usize,
    /// The line as it is written.
    pub content: String,
    /// The line without the key that may precede the command.
    command: String,
    task: String,
    may_run: bool,
}

pub fn read<'a>(file: &Text<'a>) -> Vec<Invocation<'a>> {
    let lines = lines(file);
    if lines.is_empty() {
        return Vec::new();
    }
    let shell = Shell::of(file);
    let masks = failure_masking::of_lines(file, &lines);
    // A task that checks is a check too, whatever its name.
    let direct = lines.iter().flat_map(|line| line.invocations(file.path, shell, &Tasks::new()));
    let tasks: Tasks = direct.map(|run| (run.task, run.job)).collect();
    let runs = lines.iter().zip(masks).flat_map(|(line, masks)| {
        let mut runs = line.invocations(file.path, shell, &tasks);
        runs.iter_mut().for_each(|run| run.masks.extend(masks.iter().cloned()));
        runs
    });
    runs.collect()
}

/// The tasks that have a command which cannot fail, with its line.
pub fn no_op_tasks(file: &Text) -> impl Iterator<Item = (usize, String)> {
    let is_no_op = |line: &Line| !line.task.is_empty() && NO_OP.is_in(&line.command);
    lines(file).into_iter().filter(is_no_op).map(|line| (line.number, line.task))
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
    let is_cargo_action = file.text.contains("actions-rs/cargo");
    let mut task = String::new();
    let mut in_tasks = true;
    let line = |(number, text): (usize, String)| {
        let content = text.trim_start();
        let indent = text.len() - content.len();
        let rule = if indent == 0 && has_recipes(name) { content.split_once(':') } else { None };
        if let Some(named) = rule.map(|(target, _)| target).or_else(|| TASK.capture(content)) {
            task = headline(named, GUARD_KEY_BYTES);
        }
        in_tasks = enters_tasks(name, content).unwrap_or(in_tasks);
        let command = content[LABEL.spans(content).next().map_or(0, |label| label.end)..]
            .trim_start_matches("- ");
        let unquoted =
            |quote| command.strip_prefix(quote)?.trim_end_matches(',').strip_suffix(quote);
        let command = if is_cargo_action && content.starts_with("command:") {
            format!("cargo {command}")
        } else if COMMAND_LIST.is_in(command) {
            command.trim_matches(['[', ']', '"']).replace("\", \"", " && ")
        } else {
            unquoted('"').or_else(|| unquoted('\'')).unwrap_or(command).to_owned()
        };
        let may_run = in_tasks && !NOT_A_COMMAND.is_in(content);
        Line { number, indent, content: content.to_owned(), command, task: task.clone(), may_run }
    };
    let mut lines: Vec<_> = logical_lines(&file.text).into_iter().map(line).collect();
    if has_recipes(name) || name.ends_with("sh") {
        expand(&mut lines);
    }
    lines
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

impl Line {
    fn invocations<'a>(&self, path: &'a str, shell: Shell, tasks: &Tasks) -> Vec<Invocation<'a>> {
        let Self { content, command, .. } = self;
        let run = |job, tool: &str, arguments: &str, masks| Invocation {
            path,
            line: self.number,
            task: self.task.clone(),
            job,
            tool: tool.trim().to_owned(),
            arguments: words(arguments),
            masks,
        };
        let is_all_options = path.ends_with(".rspec") || path.ends_with("maven.config");
        let name_end = OPTIONS.spans(content).next().map(|name| name.end);
        if name_end.is_some() || is_all_options {
            let (name, options) = content.split_at(name_end.unwrap_or(0));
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
        let job_of = |task: &str| {
            job(task).or_else(|| tasks.get(&task.replace('-', "_")).or(tasks.get(task)).copied())
        };
        let is_rule = |(_, rest): &(&str, &str)| {
            has_recipes(path) && self.indent == 0 && !rest.starts_with('=')
        };
        if let Some((_, needs)) = content.split_once(':').filter(is_rule) {
            return needs
                .split_whitespace()
                .filter_map(|task| Some(run(job_of(task)?, task, "", Vec::new())))
                .collect();
        }

        let is_ignored = has_recipes(path) && command.trim_start_matches('@').starts_with('-')
            || path.ends_with("tox.ini") && (content.starts_with("- ") || content.contains("= - "));
        let mut found = Vec::new();
        let mut start = 0;
        for separator in SEPARATOR.spans(command).chain(Some(command.len()..command.len())) {
            let part = slice(command, &(start..separator.start))
                .trim()
                .trim_start_matches(['@', '-', '(']);
            let from = start + command[start..].find(part).unwrap_or(0);
            start = separator.end;
            let masks = |at| match shell.mask(command, from + at..separator.start) {
                Some(text) => vec![Mask::Text(text)],
                None if is_ignored => vec![Mask::Text("-".to_owned())],
                None => Vec::new(),
            };
            let Some(tool) = self.tool(path, part) else {
                let called = CALLER.spans(part).flat_map(|caller| part[caller.end..].split(' '));
                found
                    .extend(called.filter_map(|task| Some(run(job_of(task)?, task, "", masks(0)))));
                continue;
            };

            let name = slice(part, &tool);
            let job_of_task = if OWN_PROGRAM.is_in(name) { job(&self.task) } else { None };
            let job = job(name).or(job_of_task).unwrap_or(Job::Test);
            found.push(run(job, name, &part[tool.end..], masks(tool.start)));
        }
        found
    }

    /// The name of the checking tool in a simple command.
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
        let first = |pattern: &Pattern, applies: bool| {
            if applies { pattern.spans(command).next() } else { None }
        };
        TOOL.spans(command)
            .find(is_name)
            .or_else(|| first(&SHELL_ASSERTION, asserts))
            .or_else(|| first(&OWN_PROGRAM, is_checking))
    }
}

/// If `line` opens a table of a manifest, says whether that table holds commands.
fn enters_tasks(name: &str, line: &str) -> Option<bool> {
    static TASKS: Pattern = any(&[r"scripts|tasks|\bpoe\b|\Acommands"]);
    let opens = match name {
        "pyproject.toml" | "mise.toml" | ".mise.toml" | "setup.cfg" | "pytest.ini" => {
            line.starts_with('[') && line.ends_with(']')
        }
        "tox.ini" => LABEL.is_in(&format!("{line} ")),
        _ => false,
    };
    if !opens {
        return None;
    }
    Some(TASKS.is_in(line) && !line.contains("project.scripts"))
}

fn job(tool: &str) -> Option<Job> {
    static JOBS: [(Job, Pattern); 6] = [
        (Job::Format, any(&[r"fmt|format|black|isort|prettier"])),
        (
            Job::Types,
            any(&[
                r"mypy|pyright|tsc|type|cargo check|(?:ty|pyrefly|steep|svelte).check|srb| build$",
            ]),
        ),
        (
            Job::Audit,
            any(&[r"audit|deny|bandit|vuln|brakeman|gosec|semgrep|gitleaks|trivy|codeql"]),
        ),
        (
            Job::Lint,
            any(&[
                r"lint|clippy|ruff|flake8|vet|staticcheck|rubocop|standardrb|shellcheck|biome|revive|errcheck|reek|style|knip|machete|udeps|cargo doc",
            ]),
        ),
        (Job::Test, any(&[r"test|spec|cov|jest|mocha|e2e"])),
        (Job::Any, any(&[r"check|verify|validate|\bci\b|\b[tn]ox\b|pre-commit|mvn|gradle"])),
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

/// The lines and their numbers, without comments. A command that continues is joined into one line.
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

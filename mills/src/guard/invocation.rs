//! Finds the commands that check something, in task files, hooks, scripts and CI workflows.

use std::collections::HashMap;

use super::{
    Text,
    failure_masking::{self, Mask, Shell},
    file_name,
    gate_file::{Line, OPTIONS, has_recipes, lines},
    language::is_test_path,
    pattern::{Pattern, Span, any, slice},
    shell::{self, Command},
};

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
    r"\b(?:phpunit|pest|paratest|artisan test|phpstan|psalm|phpcs|php-cs-fixer|dotnet (?:test|format)|ktlint|detekt)\b",
    r"\b(?:make|just|rake|task|poe|mage|mise(?: run)?|(?:npm|pnpm|yarn|bun|turbo|nx|hatch|pdm|composer)(?: run)?|cargo xtask) (?:-\S+ )*[\w:-]*(?:test|spec|lint|check|verify|cov|audit|clippy|vet|types|e2e|validate|fmt)[\w:-]*",
    r"\b(?:npm|pnpm|yarn|bun)(?: run)? build\b",
    r"\b(?:make|just|mise run|(?:npm|pnpm|yarn) run) ci\b",
    r"[\w./*-]*(?:test|check|lint|verify)[\w./*-]*\.(?:sh|bash)\b",
    r"\b(?:python3?|node|ruby) [\w./-]*(?:test|check)[\w./*-]*",
    r"\A(?:\./)?(?:scripts?|bin|\.ci)/(?:test|check|lint|ci|run|verify)[\w-]*",
]);
static SHELL_ASSERTION: Pattern = any(&[r"\A(?:\[\[?|test|grep -\w*[qx]\w*|diff|cmp|assert\w*) "]);
static NOT_A_RUN: Pattern = any(&[
    r"\A\W*(?:echo|printf|rm|mkdir|cp|chmod|cat|which|command -v|import|from|require)\b",
    r"\b(?:install|add|--version)\b",
]);

/// A script of the project's own. It counts as a check only inside a task that checks.
static OWN_PROGRAM: Pattern = any(&[r"\A(?:(?:sh|bash|python3?|node|ruby) +|\./)[\w./][\w./*-]*"]);
static NO_OP: Pattern = any(&[r"\A[@-]*(?:true|:|exit 0|echo\b[^&|;]*)$"]);

/// Calls the tasks that follow it.
static CALLER: Pattern =
    any(&[r"\A(?:run-[sp]|npm-run-all|\$\(MAKE\)|make|just|(?:npm|pnpm|yarn|bun) run) "]);

type Tasks = HashMap<String, Job>;

pub fn read<'a>(file: &Text<'a>) -> Vec<Invocation<'a>> {
    let lines = lines(file);
    if lines.is_empty() {
        return Vec::new();
    }
    let no_tasks = Tasks::new();
    let mut reader = Reader { path: file.path, shell: Shell::of(file), tasks: &no_tasks };
    // A task that checks is a check too, whatever its name.
    let direct = lines.iter().flat_map(|line| reader.invocations(line));
    let tasks: Tasks = direct.map(|run| (run.task, run.job)).collect();
    reader.tasks = &tasks;
    let mut runs = Vec::new();
    for (line, masks) in lines.iter().zip(failure_masking::of_lines(file, &lines)) {
        for mut run in reader.invocations(line) {
            run.masks.extend(masks.iter().cloned());
            runs.push(run);
        }
    }
    runs
}

/// The tasks that have a command which cannot fail, with its line.
pub fn no_op_tasks(file: &Text) -> impl Iterator<Item = (usize, String)> {
    let is_no_op = |line: &Line| !line.task.is_empty() && NO_OP.is_in(&line.command);
    lines(file).into_iter().filter(is_no_op).map(|line| (line.number, line.task))
}

struct Reader<'a, 'b> {
    path: &'a str,
    shell: Shell,
    /// The file's tasks that are known to check something.
    tasks: &'b Tasks,
}

impl<'a> Reader<'a, '_> {
    fn invocations(&self, line: &Line) -> Vec<Invocation<'a>> {
        if let Some(options) = self.options(line) {
            return vec![options];
        }
        if !line.may_run {
            return Vec::new();
        }
        if let Some(needs) = self.prerequisites(line) {
            return self.task_calls(line, needs, &[]);
        }
        let commands = shell::commands(&line.command, &TOOL);
        commands.iter().flat_map(|command| self.of_command(line, command)).collect()
    }

    fn invocation(&self, line: &Line, job: Job, tool: &str, arguments: &str) -> Invocation<'a> {
        Invocation {
            path: self.path,
            line: line.number,
            task: line.task.clone(),
            job,
            tool: tool.trim().to_owned(),
            arguments: words(arguments),
            masks: Vec::new(),
        }
    }

    /// A setting that holds a tool's options, such as `addopts`.
    fn options(&self, line: &Line) -> Option<Invocation<'a>> {
        let is_all_options = self.path.ends_with(".rspec") || self.path.ends_with("maven.config");
        let name_end = match OPTIONS.spans(&line.content).next() {
            Some(name) => name.end,
            None if is_all_options => 0,
            None => return None,
        };
        let (name, options) = line.content.split_at(name_end);
        let name = name.trim_end_matches([' ', '=', ':', '?']);
        Some(self.invocation(line, Job::Options, name, options.trim().trim_matches('"')))
    }

    /// What follows the colon, if `line` is a rule of `make` or `just`.
    fn prerequisites<'l>(&self, line: &'l Line) -> Option<&'l str> {
        let (_, needs) = line.content.split_once(':')?;
        let is_rule = has_recipes(self.path) && line.indent == 0 && !needs.starts_with('=');
        if is_rule { Some(needs) } else { None }
    }

    /// One invocation for each of the `names` that is a checking task.
    fn task_calls(&self, line: &Line, names: &str, masks: &[Mask]) -> Vec<Invocation<'a>> {
        let call = |task: &str| {
            let known = || self.tasks.get(&task.replace('-', "_")).or(self.tasks.get(task));
            let job = job(task).or_else(|| known().copied())?;
            Some(Invocation { masks: masks.to_vec(), ..self.invocation(line, job, task, "") })
        };
        names.split_whitespace().filter_map(call).collect()
    }

    fn of_command(&self, line: &Line, command: &Command) -> Vec<Invocation<'a>> {
        let written = slice(&line.command, &command.span);
        let text = written.trim_start_matches(['@', '-', '(']);
        let masks = |tool_start: usize| {
            let at = command.span.start + written.len() - text.len() + tool_start;
            let mask = self.shell.mask(&line.command, command, at);
            Vec::from_iter(mask.or_else(|| self.ignoring_prefix(line)).map(Mask::Text))
        };
        let Some(tool) = self.tool(line, text) else {
            return match CALLER.spans(text).next() {
                Some(caller) => self.task_calls(line, &text[caller.end..], &masks(0)),
                None => Vec::new(),
            };
        };
        let name = slice(text, &tool);
        let job_of_task = if OWN_PROGRAM.is_in(name) { job(&line.task) } else { None };
        let job = job(name).or(job_of_task).unwrap_or(Job::Test);
        let run = self.invocation(line, job, name, &text[tool.end..]);
        vec![Invocation { masks: masks(tool.start), ..run }]
    }

    /// The `-` with which `make`, `just` and `tox` ignore a command's failure.
    fn ignoring_prefix(&self, line: &Line) -> Option<String> {
        let Line { content, command, .. } = line;
        let in_recipe = has_recipes(self.path) && command.trim_start_matches('@').starts_with('-');
        let in_tox = self.path.ends_with("tox.ini")
            && (content.starts_with("- ") || content.contains("= - "));
        if in_recipe || in_tox { Some("-".to_owned()) } else { None }
    }

    /// The name of the checking tool in a simple command.
    fn tool(&self, line: &Line, command: &str) -> Option<Span> {
        if NOT_A_RUN.is_in(command) {
            return None;
        }
        let is_name = |tool: &Span| {
            let rest = &command[tool.end..];
            !rest.starts_with(['.', '/', '=', '>', '_', '@', '-'])
                && !command[..tool.start].ends_with("--with ")
                || rest.starts_with("-action")
        };
        let is_checking = line.task == "gate" || job(&line.task).is_some();
        let asserts =
            is_checking || is_test_path(self.path) || file_name(self.path).contains("test");
        let first = |pattern: &Pattern, applies: bool| {
            if applies { pattern.spans(command).next() } else { None }
        };
        TOOL.spans(command)
            .find(is_name)
            .or_else(|| first(&SHELL_ASSERTION, asserts))
            .or_else(|| first(&OWN_PROGRAM, is_checking))
    }
}

fn job(tool: &str) -> Option<Job> {
    static JOBS: [(Job, Pattern); 6] = [
        (Job::Format, any(&[r"fmt|format|black|isort|prettier|cs-fixer"])),
        (
            Job::Types,
            any(&[
                r"mypy|pyright|tsc|type|cargo check|(?:ty|pyrefly|steep|svelte).check|srb|phpstan|psalm| build$",
            ]),
        ),
        (
            Job::Audit,
            any(&[r"audit|deny|bandit|vuln|brakeman|gosec|semgrep|gitleaks|trivy|codeql"]),
        ),
        (
            Job::Lint,
            any(&[
                r"lint|clippy|ruff|flake8|vet|staticcheck|rubocop|standardrb|shellcheck|biome|revive|errcheck|reek|style|knip|machete|udeps|cargo doc|phpcs|detekt",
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

//! Reads a task file, a hook, a script or a CI workflow as nested lines that may hold commands.

mod structured;
mod unstructured;

use super::{
    Text, document, entries,
    pattern::{Pattern, any},
    shell,
};
use crate::specs::GUARD_PARSED_BYTES;

pub static GATE_FILE: Pattern = any(&[
    r"(?:^|/)\.(?:github|gitea|forgejo)/(?:workflows|actions)/.*\.ya?ml$",
    r"(?:^|/)(?:\.ci|ci|\.circleci|\.buildkite|\.gitlab|\.husky|\.?githooks|\.?mise[/-]tasks)/[^.]*(?:\.(?:ya?ml|sh|bash))?$",
    r"(?:^|/)\.?(?:gitlab-ci|travis|woodpecker|drone|cirrus|appveyor|cloudbuild|bitbucket-pipelines|azure-pipelines|pre-commit-config|lefthook|Taskfile)\.ya?ml$",
    r"(?:^|/)(?:(?:GNU)?[mM]akefile|\.?[jJ]ustfile|Jenkinsfile|Rakefile|(?:package|deno|composer)\.json|\.rspec|noxfile\.py|maven\.config)$",
    r"(?:^|/)(?:\.?mise(?:/config)?|\.vekna|pyproject|Makefile|\.cargo/config)\.toml$",
    r"(?:^|/)(?:tox\.ini|pytest\.ini|setup\.cfg)$",
    r"\.(?:sh|bash|bats|mk)$",
    r"(?:^|/)(?:scripts?|bin)/(?:test|check|lint|ci|verify)[\w-]*$",
]);

/// Starts a setting that holds a tool's options.
pub static OPTIONS: Pattern = any(&[
    r#"\A"?(?:addopts|PYTEST_ADDOPTS|RUST(?:DOC)?FLAGS|rustflags|GOFLAGS|args|SPEC_OPTS|MAVEN_ARGS|\w+\.rspec_opts|\w*(?:TEST|LINT|CLIPPY)_?(?:ARGS|FLAGS|OPTS)|TESTS|PKGS|PACKAGES|TEST_(?:FILES|DIRS?|PATHS?|PKGS))"?\s*[:?+]?[=:]"#,
]);

static NOT_A_COMMAND: Pattern = any(&[
    r"\A(?:- )?(?:name|description|key|path|repo|rev|if|image|needs|stage|tool|components|additional_dependencies|restore-keys)\s*[:=]",
    r"\A\[[\w.:\x22-]+\]$|\A\.PHONY|\A[\w.-]+:$",
]);

/// A statement of a script, or a setting.
#[derive(Default)]
pub struct Line {
    /// Counted from zero.
    pub number: usize,
    /// Greater than that of the line under which it stands.
    pub indent: usize,
    /// A setting of YAML or TOML reads `key: value`, after `- ` if it starts an item of a list.
    pub content: String,
    /// The content without the key that may precede the command.
    pub command: String,
    /// The task that it belongs to, if the file has named tasks.
    pub task: String,
    pub may_run: bool,
    pub enclosure: shell::Enclosure,
}

/// A file that its parser rejects is split at its line ends, and `unreadable` reports it.
pub fn lines(file: &Text) -> Vec<Line> {
    if !GATE_FILE.is_in(file.path) || file.text.len() > GUARD_PARSED_BYTES {
        return Vec::new();
    }
    if file.path.ends_with(".json") {
        return package_scripts(file);
    }
    match document::read(file.path, &file.text) {
        Some(Ok(root)) => structured::lines(file, &root),
        _ => unstructured::lines(file),
    }
}

/// Whether its name says that it is a program which checks the project.
pub fn is_check_script(path: &str) -> bool {
    static CHECK: Pattern = any(&[
        r"(?:^|/)(?:scripts?|tools?|\.?ci|hack|\.github)/(?:[\w-]+[_-])?(?:checks?|lint|verify|validate|audit|gate|run[_-]?tests)(?:[_-][\w-]+|[A-Z]\w+)?(?:\.(?:sh|bash|py|[cm]?[jt]s|rb|php|go|pl))?$",
        r"\A(?:check|run[_-]?tests)\.(?:sh|py|[cm]?js|rb|php|pl)$|\A(?:ci|lint|verify)\.sh$",
    ]);
    CHECK.is_in(path)
}

pub fn has_recipes(path: &str) -> bool {
    static RECIPES: Pattern = any(&[r"(?i:makefile|justfile|\.mk)$"]);
    RECIPES.is_in(path)
}

pub fn is_shell_script(file: &Text) -> bool {
    static PATH: Pattern = any(&[r"\.(?:sh|bash)$|(?:^|/)\.husky/[^./]+$"]);
    static INTERPRETER: Pattern = any(&[r"\A#!.*\b(?:ba|da)?sh\b"]);
    PATH.is_in(file.path) || INTERPRETER.is_in(&file.text) && !has_recipes(file.path)
}

fn package_scripts(file: &Text) -> Vec<Line> {
    const TABLES: [&str; 4] = ["scripts", "tasks", "lint_staged", "husky"];
    let scripts = entries::read(file.path, &file.text)
        .into_iter()
        .filter(|entry| entry.keys.first().is_some_and(|table| TABLES.contains(&table.as_str())));
    let line = |mut script: entries::Entry| Line {
        number: script.line,
        task: script.keys.pop().unwrap_or_default(),
        command: script.value,
        may_run: true,
        ..Line::default()
    };
    scripts.map(line).collect()
}

/// The statements of `script`. One in another language, such as PowerShell, is split by its layout.
fn script_statements(script: &str) -> Vec<shell::Statement> {
    shell::statements(script).unwrap_or_else(|| unstructured::logical_lines(script))
}

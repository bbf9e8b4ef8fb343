//! A project's commands, and the ports through which they are detected.

mod language;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

pub use self::language::Language;

/// The commands that a project offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tasks {
    /// All that must pass before a push.
    pub gate: Option<String>,
    /// The languages that a detected gate tests. `None` if the gate is configured, or there is none.
    #[serde(default)]
    pub gate_languages: Option<Vec<Language>>,
    /// The test suite alone.
    pub tests: Option<String>,
    /// The linter alone.
    pub lint: Option<String>,
    /// The safe fixes of the linters that the project uses.
    #[serde(default)]
    pub lint_fixes: Vec<LintFix>,
    /// Measures how much of the diff the tests cover.
    pub coverage: Option<String>,
    /// The same, for between rounds.
    pub fast_coverage: Option<String>,
    /// Formats the project's files.
    pub format: Option<String>,
    /// Makes a fresh worktree ready for the gate.
    pub prepare: Option<String>,
    /// What to show of a `prepare` that is a script.
    pub prepare_title: Option<String>,
    /// The names of the files, in any folder, whose change makes `prepare` run again. A name may
    /// start with `*`, for sources that `prepare` compiles.
    pub lockfiles: Vec<String>,
    /// Where Python and the project's packages come from, whichever command runs them.
    #[serde(default)]
    pub python: Option<PythonEnvironment>,
}

impl Tasks {
    /// A project whose gate is its tests.
    pub fn tested_by(command: impl Into<String>) -> Self {
        let command = Some(command.into());
        Self { gate: command.clone(), tests: command, ..Self::default() }
    }

    /// `prepare`, as a person is shown it.
    pub fn shown_prepare(&self) -> Option<String> {
        self.prepare_title.as_ref().or(self.prepare.as_ref()).cloned()
    }
}

/// A command that applies the fixes that a linter calls safe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LintFix {
    pub linter: Linter,
    pub command: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Linter {
    Biome,
    Clippy,
    DotnetFormat,
    Eslint,
    GolangciLint,
    Isort,
    MixFormat,
    PhpCodeSniffer,
    PhpCsFixer,
    PreCommit,
    Rubocop,
    Ruff,
    Spotless,
    Stylelint,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PythonEnvironment {
    /// The folder of the Python project, from the root. Its venv is `.venv` there.
    pub folder: PathBuf,
    /// The folder that holds its packages, from `folder`.
    pub sources: PathBuf,
    pub venv: Venv,
    /// The venv in the user's checkout.
    pub users_venv: Option<PathBuf>,
}

/// What `prepare` installs in a worktree's own venv.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Venv {
    /// It is not known to make one, so the user's environment is used.
    #[default]
    None,
    Dependencies,
    /// The dependencies, and the worktree's code as an editable package.
    DependenciesAndProject,
}

/// A kind of file that defines named tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TaskFile {
    Mise,
    Justfile,
    Taskfile,
    Makefile,
    PackageJson,
    DenoJson,
    ComposerJson,
    PdmScripts,
}

/// The named tasks of one folder.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskList {
    /// The command that runs a task when the task's name is added.
    pub runner: String,
    pub tasks: BTreeMap<String, NamedTask>,
    /// The folders of a workspace's packages, which have tasks of their own.
    pub members: Vec<PathBuf>,
    /// Installs the tools that the tasks need.
    pub prepare: Option<String>,
    /// As [`Tasks::lockfiles`].
    pub lockfiles: Vec<String>,
}

impl TaskList {
    pub fn run_by(runner: impl Into<String>) -> Self {
        Self { runner: runner.into(), ..Self::default() }
    }

    /// The task of this name, which is made if it is new.
    pub fn entry(&mut self, name: &str) -> &mut NamedTask {
        self.tasks.entry(name.to_owned()).or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NamedTask {
    /// The tasks that run with this one. A trailing `*` stands for any ending.
    pub needs: Vec<String>,
    pub script: String,
    /// Only other tasks can run it, as when it needs arguments.
    pub is_internal: bool,
}

/// What one language's build tool offers in a folder.
#[derive(Clone, Debug, PartialEq)]
pub struct Build {
    pub language: Language,
    /// Other languages that it compiles, such as that of a native extension.
    pub also_compiles: Vec<Language>,
    /// Where it keeps its named tasks.
    pub task_file: Option<TaskFile>,
    /// The usual commands that would run these tests, the likeliest first. Empty if there are none.
    pub suites: Vec<String>,
    pub prepare: Option<String>,
    pub prepare_title: Option<String>,
    pub prepare_when: PrepareWhen,
    /// For programs that the project does not declare, what `prepare` adds if the gate runs them.
    pub installers: BTreeMap<String, String>,
    /// What `prepare` adds if CI installs with `--all-extras`, since the tests may then need those.
    pub all_extras_installer: Option<String>,
    /// As [`Tasks::lockfiles`].
    pub lockfiles: Vec<String>,
    pub lint_fixes: Vec<LintFix>,
    pub python: Option<PythonEnvironment>,
}

/// How sure it must be that the gate uses a build tool's language, for its `prepare` to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrepareWhen {
    /// Even if the gate has no use for it, provided that the tool is installed.
    Installed,
    /// Unless the gate is seen to use only other languages.
    PossiblyInUse,
    SeenInUse,
}

impl Build {
    pub fn of(language: Language) -> Self {
        Self {
            language,
            also_compiles: Vec::new(),
            task_file: None,
            suites: Vec::new(),
            prepare: None,
            prepare_title: None,
            prepare_when: PrepareWhen::PossiblyInUse,
            installers: BTreeMap::new(),
            all_extras_installer: None,
            lockfiles: Vec::new(),
            lint_fixes: Vec::new(),
            python: None,
        }
    }
}

pub trait TaskRunner: Send + Sync {
    fn file(&self) -> TaskFile;

    /// Reads the folder's files, and runs nothing. `None` if this runner is not used there.
    fn tasks(&self, folder: &Path) -> Option<TaskList>;
}

pub trait BuildTool: Send + Sync {
    /// Reads the folder's files, and runs nothing. `None` if this tool is not used there.
    fn detect(&self, folder: &Path) -> Option<Build>;
}

/// The files of a checkout, as they are on disk. What cannot be read counts as absent.
pub trait ProjectFiles: Send + Sync {
    fn text(&self, file: &Path) -> Option<String>;

    fn is_executable(&self, file: &Path) -> bool;

    /// The paths of all that is in `folder`, sorted.
    fn entries(&self, folder: &Path) -> Vec<PathBuf>;

    /// The names of the folders in `folder` that may hold the project's own code, sorted.
    fn source_folders(&self, folder: &Path) -> Vec<String>;

    /// The paths, from `root`, of the files in such folders. A huge project gives only some.
    fn source_files(&self, root: &Path) -> Vec<PathBuf>;
}

//! Follows a command through the tasks and scripts that it calls, to all that it is seen to run.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
    rc::Rc,
};

use pacts::tasks::{BuildTool, Language, ProjectFiles, TaskFile, TaskList, TaskRunner};

use super::{
    programs::{self, Suite},
    script::{self, Piece, SimpleCommand},
};

/// Far more than any real chain of tasks. What lies deeper is unknown, so the command is not chosen.
const MAX_DEPTH: usize = 64;

/// The programs whose arguments name tasks.
const CALLERS: &[(&str, TaskFile)] = &[
    ("mise", TaskFile::Mise),
    ("just", TaskFile::Justfile),
    ("task|go-task", TaskFile::Taskfile),
    ("make|gmake", TaskFile::Makefile),
    ("npm|pnpm|yarn|bun|node|run-s|run-p|npm-run-all*|turbo|lerna|nx", TaskFile::PackageJson),
    ("deno task", TaskFile::DenoJson),
    ("composer", TaskFile::ComposerJson),
    ("pdm", TaskFile::PdmScripts),
];

const FOLDER_OPTIONS: &[&str] =
    &["-C", "--directory", "--prefix", "--cwd", "--dir", "--working-dir"];

/// With one of these words, a task is run in the packages of a workspace.
const WORKSPACE_WORDS: &[&str] =
    &["-r", "--recursive", "--workspaces", "-ws", "workspaces", "turbo", "lerna", "nx"];
const PACKAGE_OPTIONS: &[&str] = &["--filter", "-F", "--workspace", "workspace"];

/// Where detection reads a project.
pub struct Sources<'a> {
    pub root: &'a Path,
    /// Of those that serve any language, the first with tests is used.
    pub runners: &'a [&'a dyn TaskRunner],
    pub build_tools: &'a [&'a dyn BuildTool],
    pub files: &'a dyn ProjectFiles,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TaskId {
    pub file: TaskFile,
    /// From the project's root, as every folder here is.
    pub folder: PathBuf,
    pub name: String,
}

pub(super) struct ReachedCommand {
    pub folder: PathBuf,
    pub words: Vec<String>,
    in_background: bool,
    /// It is in the script that was asked about, and not in something that the script calls.
    pub is_direct: bool,
}

#[derive(Default)]
pub(super) struct Reach {
    pub commands: Vec<ReachedCommand>,
    pub tasks: BTreeSet<TaskId>,
    /// The tasks that the script itself names, in order.
    pub direct_tasks: Vec<TaskId>,
    pub suites: BTreeSet<&'static Suite>,
    scripts: BTreeSet<PathBuf>,
    is_too_deep: bool,
}

impl Reach {
    pub fn any(&self, holds: impl Fn(&[String]) -> bool) -> bool {
        self.commands.iter().any(|command| holds(&command.words))
    }

    /// Whether it ends by itself, sends nothing out, and can run in a sandboxed worktree.
    pub fn can_be_a_check(&self) -> bool {
        let blocks = |it: &ReachedCommand| !it.in_background && programs::never_ends(&it.words);
        !self.is_too_deep
            && !self.commands.iter().any(blocks)
            && !self.any(programs::publishes)
            && !self.any(programs::needs_containers)
            && (!self.any(programs::needs_another_venv) || self.any(programs::makes_a_venv))
    }

    pub fn runs_tests(&self) -> bool {
        !self.suites.is_empty()
    }

    pub fn tests(&self, language: Language) -> bool {
        self.suites.iter().any(|suite| suite.language == Some(language))
    }

    pub fn shares_a_suite_with(&self, other: &Self) -> bool {
        !self.suites.is_disjoint(&other.suites)
    }

    /// The names of the programs that do the work, without those that only start them.
    pub fn programs(&self) -> BTreeSet<&str> {
        let innermost = self.commands.iter().filter_map(|it| programs::layers(&it.words).pop());
        let names = innermost.filter_map(<[String]>::first).map(|it| programs::program_name(it));
        names.filter(|name| !matches!(*name, "echo" | "printf" | "$" | "info")).collect()
    }

    /// The languages whose test runners or tools it starts.
    pub fn languages(&self) -> BTreeSet<Language> {
        let tools = self.commands.iter().flat_map(|it| programs::languages_of(&it.words));
        tools.chain(self.suites.iter().filter_map(|suite| suite.language)).collect()
    }
}

type TaskLists = BTreeMap<(TaskFile, PathBuf), Option<Rc<TaskList>>>;

/// A project's tasks and scripts. Each task file is read once.
pub(super) struct Explorer<'a> {
    pub sources: &'a Sources<'a>,
    lists: RefCell<TaskLists>,
}

impl<'a> Explorer<'a> {
    pub fn new(sources: &'a Sources<'a>) -> Self {
        Self { sources, lists: RefCell::default() }
    }

    pub fn task_list(&self, file: TaskFile, folder: &Path) -> Option<Rc<TaskList>> {
        let read = || {
            let runner = self.sources.runners.iter().find(|runner| runner.file() == file)?;
            runner.tasks(&self.sources.root.join(folder)).map(Rc::new)
        };
        self.lists.borrow_mut().entry((file, folder.to_owned())).or_insert_with(read).clone()
    }

    /// What the scripts run, when each starts in `folder`.
    pub fn reach(&self, folder: &Path, scripts: impl IntoIterator<Item: AsRef<str>>) -> Reach {
        let mut walk = Walk { explorer: self, reach: Reach::default(), depth: 0 };
        for script in scripts {
            walk.script(folder, script.as_ref(), false);
        }
        walk.reach
    }

    pub fn reach_of_task(&self, task: &TaskId) -> Reach {
        let mut walk = Walk { explorer: self, reach: Reach::default(), depth: 0 };
        walk.tasks(task.file, &task.folder, &task.name);
        walk.reach
    }
}

struct Walk<'a> {
    explorer: &'a Explorer<'a>,
    reach: Reach,
    depth: usize,
}

impl Walk<'_> {
    fn deeper(&mut self, walk: impl FnOnce(&mut Self)) {
        if self.depth == MAX_DEPTH {
            self.reach.is_too_deep = true;
            return;
        }
        self.depth += 1;
        walk(self);
        self.depth -= 1;
    }

    fn script(&mut self, start: &Path, script: &str, has_a_shell_per_line: bool) {
        let mut folder = start.to_owned();
        let mut outer_folders = Vec::new();
        let mut has_run_cmake = false;
        for piece in script::split(script) {
            match piece {
                Piece::SubshellStart => outer_folders.push(folder.clone()),
                Piece::SubshellEnd => folder = outer_folders.pop().unwrap_or(folder),
                Piece::LineEnd if has_a_shell_per_line => folder = start.to_owned(),
                Piece::LineEnd => {}
                Piece::Command(mut command) => {
                    if let [verb, target] = command.words.as_slice()
                        && matches!(verb.as_str(), "cd" | "pushd")
                    {
                        folder = joined(&folder, target);
                        continue;
                    }
                    has_run_cmake |= programs::runs("cmake", &command.words);
                    // In a makefile that CMake wrote, `test` runs CTest.
                    if has_run_cmake && programs::runs("make|ninja test|check", &command.words) {
                        command.words = vec!["ctest".to_owned()];
                    }
                    self.command(&folder, command);
                }
            }
        }
    }

    fn command(&mut self, folder: &Path, command: SimpleCommand) {
        let SimpleCommand { words, in_background } = command;
        self.reach.suites.extend(programs::suite_of(&words));
        let first_inner = self.reach.commands.len();
        for layer in programs::layers(&words) {
            self.called_tasks(folder, layer);
            self.called_scripts(folder, layer);
        }
        for inner in &mut self.reach.commands[first_inner..] {
            inner.in_background |= in_background;
        }
        let folder = folder.to_owned();
        let is_direct = self.depth == 0;
        self.reach.commands.push(ReachedCommand { folder, words, in_background, is_direct });
    }

    fn called_scripts(&mut self, folder: &Path, words: &[String]) {
        let Some((program, arguments)) = words.split_first() else { return };
        let name = programs::program_name(program);
        let is_shell = matches!(name, "sh" | "bash");
        if name == "concurrently" || (is_shell && arguments.iter().any(|word| word == "-c")) {
            for script in arguments.iter().filter(|word| !word.starts_with('-')) {
                let script = script.replacen("npm:", "npm run ", 1);
                self.deeper(|walk| walk.script(folder, &script, false));
            }
            return;
        }
        if !program.contains('/') && !program.ends_with(".sh") {
            return;
        }
        let path = joined(folder, program);
        // The wrappers of Maven and Gradle only download and start their tool.
        if !is_in_project(&path)
            || matches!(name, "mvnw" | "gradlew")
            || !self.reach.scripts.insert(path.clone())
        {
            return;
        }
        let sources = self.explorer.sources;
        let Some(text) = sources.files.text(&sources.root.join(path)) else { return };
        let first_line = text.lines().next().unwrap_or_default();
        let names_a_shell = first_line.split(' ').any(|word| word.ends_with("sh"));
        if program.ends_with(".sh") || (first_line.starts_with("#!") && names_a_shell) {
            self.deeper(|walk| walk.script(folder, &text, false));
        }
    }

    fn called_tasks(&mut self, folder: &Path, words: &[String]) {
        let caller = CALLERS.iter().find(|(pattern, _)| programs::starts_as(pattern, words));
        let Some(&(_, file)) = caller else { return };
        let call = TaskCall::read(folder, words);
        let mut folders = vec![call.folder.clone()];
        if file == TaskFile::PackageJson && call.is_for_workspace {
            let Some(list) = self.explorer.task_list(file, &call.folder) else { return };
            folders = list.members.iter().map(|member| call.folder.join(member)).collect();
        }
        for folder in folders.iter().filter(|folder| is_in_project(folder)) {
            for name in &call.names {
                if self.depth == 0 {
                    let task = TaskId { file, folder: folder.clone(), name: name.clone() };
                    self.reach.direct_tasks.push(task);
                }
                self.tasks(file, folder, name);
            }
        }
    }

    /// Follows the tasks that `pattern` names. A trailing `*` stands for any ending.
    fn tasks(&mut self, file: TaskFile, folder: &Path, pattern: &str) {
        let Some(list) = self.explorer.task_list(file, folder) else { return };
        let stem = pattern.trim_end_matches('*');
        let alike = list
            .tasks
            .range(stem.to_owned()..)
            .take_while(|(name, _)| *name == stem || (stem != pattern && name.starts_with(stem)));
        for (name, task) in alike {
            let id = TaskId { file, folder: folder.to_owned(), name: name.clone() };
            if !self.reach.tasks.insert(id) {
                continue;
            }
            self.deeper(|walk| {
                for need in &task.needs {
                    walk.tasks(file, folder, need);
                }
                let has_a_shell_per_line = !task.script.trim_start().starts_with("#!");
                walk.script(folder, &task.script, has_a_shell_per_line);
            });
        }
    }
}

/// The arguments of a task runner.
struct TaskCall {
    folder: PathBuf,
    names: Vec<String>,
    is_for_workspace: bool,
}

impl TaskCall {
    fn read(folder: &Path, words: &[String]) -> Self {
        let program = words.first().map_or("", |word| programs::program_name(word));
        let is_for_workspace = WORKSPACE_WORDS.contains(&program);
        let mut call = Self { folder: folder.to_owned(), names: Vec::new(), is_for_workspace };
        let mut says_run = false;
        let mut arguments = words.iter().skip(1).map(String::as_str).take_while(|it| *it != "--");
        while let Some(word) = arguments.next() {
            let (option, joined_value) = match word.split_once('=') {
                Some((option, value)) => (option, Some(value)),
                None => (word, None),
            };
            if FOLDER_OPTIONS.contains(&option) {
                let value = joined_value.or_else(|| arguments.next());
                call.folder = joined(folder, value.unwrap_or_default());
            } else if PACKAGE_OPTIONS.contains(&option) {
                call.is_for_workspace = true;
                joined_value.or_else(|| arguments.next());
            } else if WORKSPACE_WORDS.contains(&word) {
                call.is_for_workspace = true;
            } else if matches!(word, "run" | "run-script" | "--run" | "task" | "foreach") {
                says_run = true;
            } else if !word.starts_with('-') && joined_value.is_none() {
                // pnpm takes a regular expression, of which the usual one is `/^test:.*/`.
                let expression =
                    word.strip_prefix("/^").map(|it| it.trim_end_matches(['/', '.', '*']));
                call.names.push(expression.map_or(word.to_owned(), |stem| format!("{stem}*")));
            }
        }
        if matches!(program, "npm" | "pnpm" | "yarn" | "bun" | "node" | "composer" | "pdm") {
            call.names.truncate(1);
            call.names.retain(|name| says_run || !is_own_verb(program, name));
        }
        call
    }
}

/// Whether a word after `program` is one of its own commands, even if a task has that name.
fn is_own_verb(program: &str, word: &str) -> bool {
    match program {
        "node" => true,
        "npm" => !matches!(word, "test" | "start"),
        "bun" => matches!(word, "test" | "build" | "install" | "ci"),
        _ => matches!(word, "install" | "exec" | "add" | "update" | "validate"),
    }
}

fn joined(folder: &Path, relative: &str) -> PathBuf {
    let mut path = folder.to_owned();
    for component in Path::new(relative).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if path.file_name().is_some() => {
                path.pop();
            }
            other => path.push(other),
        }
    }
    path
}

fn is_in_project(path: &Path) -> bool {
    path.components().all(|component| matches!(component, Component::Normal(_)))
}

//! The parts of a project, one for each language and folder, and the commands that test each.

use std::path::{Path, PathBuf};

use pacts::{
    tasks::{Build, Language, Tasks},
    text::shell_word,
};

use super::{
    in_sequence,
    named::Chooser,
    programs,
    reach::{Explorer, Reach},
};

/// Where an application keeps a part that has a manifest of its own.
const APPLICATION_FOLDERS: &[&str] = &["api", "app", "backend", "server", "src"];

/// Each folder in one of these may be a part.
const COLLECTIONS: &[&str] = &["apps", "packages", "services"];

/// These languages have many test runners, which do not find each other's tests.
const WITH_MANY_RUNNERS: &[Language] =
    &[Language::JavaScript, Language::Php, Language::Python, Language::Ruby];

/// The usual places of a script that runs a project's tests.
const TEST_SCRIPTS: &[&str] = &[
    "script/test",
    "scripts/test",
    "scripts/test.sh",
    "bin/test",
    "test.sh",
    "run_tests.sh",
    "run-tests.sh",
    "runtests.sh",
    "test/run",
    "test/run.sh",
    "tests/run",
    "tests/run.sh",
];

pub(super) struct Part {
    pub folder: PathBuf,
    pub build: Build,
    /// To be run in `folder`.
    checks: Tasks,
    /// CI runs these tests, or others with the same runner.
    pub is_tested_in_ci: bool,
    pub needs_a_browser: bool,
}

impl Part {
    pub fn has_tests(&self) -> bool {
        self.checks.tests.is_some()
    }

    fn is_nested(&self) -> bool {
        self.folder != Path::new("")
    }

    /// The part's checks, to be run in the project's root.
    pub fn checks(&self) -> Tasks {
        let moved = |command: &Option<String>| command.as_deref().map(|it| self.in_folder(it));
        Tasks {
            gate: moved(&self.checks.gate),
            tests: moved(&self.checks.tests),
            lint: moved(&self.checks.lint),
            coverage: moved(&self.checks.coverage),
            fast_coverage: moved(&self.checks.fast_coverage),
            format: moved(&self.checks.format),
            ..Tasks::default()
        }
    }

    pub fn in_folder(&self, command: &str) -> String {
        if !self.is_nested() {
            return command.to_owned();
        }
        format!("(cd {} && {command})", shell_word(&self.folder.to_string_lossy()))
    }
}

pub(super) struct PartFinder<'a> {
    pub explorer: &'a Explorer<'a>,
    pub ci: &'a Reach,
}

impl PartFinder<'_> {
    /// Of two build tools for one language, such as Maven and Gradle, the one that CI uses is kept.
    pub fn in_folder(&self, folder: &Path) -> Vec<Part> {
        let sources = self.explorer.sources;
        let path = sources.root.join(folder);
        let mut parts: Vec<Part> = Vec::new();
        for build in sources.build_tools.iter().filter_map(|tool| tool.detect(&path)) {
            let part = self.part(folder, build);
            let rank = |part: &Part| (part.has_tests(), part.is_tested_in_ci);
            match parts.iter_mut().find(|rival| rival.build.language == part.build.language) {
                Some(rival) if rank(&part) > rank(rival) => *rival = part,
                Some(_) => {}
                None => parts.push(part),
            }
        }
        parts
    }

    /// The parts with tests in the folders where an application keeps its server.
    pub fn in_application_folders(&self) -> Vec<Part> {
        let mut folders = self.folders_in(Path::new(""));
        folders.retain(|folder| APPLICATION_FOLDERS.iter().any(|name| folder == Path::new(name)));
        self.with_tests(&folders)
    }

    /// The parts with tests in any folder near the root.
    pub fn in_all_folders(&self) -> Vec<Part> {
        let mut folders = self.folders_in(Path::new(""));
        folders.extend(COLLECTIONS.iter().flat_map(|name| self.folders_in(Path::new(name))));
        self.with_tests(&folders)
    }

    fn folders_in(&self, folder: &Path) -> Vec<PathBuf> {
        let sources = self.explorer.sources;
        let names = sources.files.source_folders(&sources.root.join(folder));
        names.iter().map(|name| folder.join(name)).collect()
    }

    fn with_tests(&self, folders: &[PathBuf]) -> Vec<Part> {
        let parts = folders.iter().flat_map(|folder| self.in_folder(folder));
        // Test files with no manifest beside them belong to some part above.
        parts.filter(|part| part.has_tests() && !part.build.lockfiles.is_empty()).collect()
    }

    fn part(&self, folder: &Path, build: Build) -> Part {
        let chooser =
            build.task_file.and_then(|it| Chooser::new(self.explorer, self.ci, it, folder));
        let mut checks = chooser.map(|chooser| chooser.choose()).unwrap_or_default();
        if checks.tests.is_none()
            && let Some(suite) = self.suite(folder, &build)
        {
            checks.gate = in_sequence(checks.gate, Some(suite.clone()));
            checks.tests = Some(suite);
        }
        let tests = self.explorer.reach(folder, &checks.tests);
        Part {
            folder: folder.to_owned(),
            build,
            checks,
            is_tested_in_ci: self.is_run_by_ci(&tests),
            needs_a_browser: tests.any(programs::needs_a_browser),
        }
    }

    pub fn is_run_by_ci(&self, tests: &Reach) -> bool {
        tests.shares_a_suite_with(self.ci)
            || tests.direct_tasks.iter().any(|task| self.ci.tasks.contains(task))
    }

    /// The usual command that CI uses too, else CI's own command, else the likeliest one.
    fn suite(&self, folder: &Path, build: &Build) -> Option<String> {
        let suites = build.suites.iter().map(|it| (it, self.explorer.reach(folder, [it])));
        let usable: Vec<_> = suites.filter(|(_, reach)| reach.can_be_a_check()).collect();
        if let Some((command, _)) = usable.iter().find(|(_, reach)| self.is_run_by_ci(reach)) {
            return Some((*command).clone());
        }
        if WITH_MANY_RUNNERS.contains(&build.language)
            && let Some(command) =
                self.command_of_ci(folder, |_, reach| reach.tests(build.language))
        {
            return Some(command);
        }
        usable.first().map(|(command, _)| (*command).clone())
    }

    /// For a project with no known tests: a command of CI that runs some, or else a test script.
    pub fn last_resort(&self) -> Option<String> {
        let root = Path::new("");
        let sources = self.explorer.sources;
        let is_test_script = |words: &[String]| {
            let scripts = programs::layers(words).into_iter().filter_map(<[String]>::first);
            let mut scripts = scripts.filter(|it| programs::program_name(it).contains("test"));
            scripts.any(|script| sources.files.text(&sources.root.join(script)).is_some())
        };
        let is_usable = |script: &&&str| {
            sources.files.is_executable(&sources.root.join(script))
                && self.explorer.reach(root, [script]).can_be_a_check()
        };
        self.command_of_ci(root, |words, reach| reach.runs_tests() || is_test_script(words))
            .or_else(|| TEST_SCRIPTS.iter().find(is_usable).map(|script| format!("./{script}")))
    }

    /// The first command that CI runs in `folder` which is wanted, and needs nothing from its job.
    fn command_of_ci(
        &self,
        folder: &Path,
        is_wanted: impl Fn(&[String], &Reach) -> bool,
    ) -> Option<String> {
        let direct = self.ci.commands.iter().filter(|it| it.is_direct && it.folder == folder);
        direct.map(|command| &command.words).find_map(|words| {
            let is_plain =
                |word: &String| shell_word(&word.replace('=', "")) == word.replace('=', "");
            if !words.iter().all(is_plain) || programs::starts_as("if|then|else|do|sudo", words) {
                return None;
            }
            let command = words.join(" ");
            let reach = self.explorer.reach(folder, [&command]);
            let is_usable = reach.can_be_a_check() && !reach.any(programs::needs_a_browser);
            if is_usable && is_wanted(words, &reach) { Some(command) } else { None }
        })
    }
}

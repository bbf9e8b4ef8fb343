//! Python projects: their environment, and apart from that their tests.

mod installer;
mod project;
mod requirements;
mod suites;
mod tox;

use std::path::Path;

use pacts::tasks::{
    Build, BuildTool, Language, Linter, PrepareWhen, PythonEnvironment, TaskFile, TaskList,
    TaskRunner,
};
use toml::Value;

use self::{installer::Installer, project::Project};
use super::manifest;

const LOCKFILES: &[&str] = &[
    "pyproject.toml",
    "uv.lock",
    "poetry.lock",
    "pdm.lock",
    "Pipfile",
    "Pipfile.lock",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "requirements-dev.txt",
];

pub struct Python;

impl BuildTool for Python {
    fn detect(&self, folder: &Path) -> Option<Build> {
        let has_manifest = manifest::has_any(folder, LOCKFILES);
        let project = Project::read(folder);
        let installer = Installer::of(&project);
        let suites = suites::of(&project, &installer, has_manifest);
        if !has_manifest && suites.is_empty() {
            return None;
        }
        let mut build = Build { suites, ..Build::of(Language::Python) };
        let installation = installer.installation(&project);
        if has_manifest {
            build.lockfiles = manifest::names(LOCKFILES);
            build.lockfiles.extend(installation.files);
        }
        // An editable install does not compile an extension again when its source changes.
        if installation.script.is_some()
            && let Some((language, sources)) = project.native_extension()
        {
            build.also_compiles.push(language);
            build.lockfiles.extend(manifest::names(sources));
        }
        build.prepare = installation.script;
        build.prepare_title = installation.title;
        build.all_extras_installer = installer.all_extras_installer();
        build.installers = installer.installers();
        if installer.is_locked() {
            build.prepare_when = PrepareWhen::Installed;
        }
        if installer == Installer::Pdm {
            build.task_file = Some(TaskFile::PdmScripts);
        }
        let venvs = [".venv", "venv"].map(|name| folder.join(name));
        build.python = Some(PythonEnvironment {
            folder: Default::default(),
            sources: project.sources().into(),
            venv: installation.venv,
            users_venv: venvs.into_iter().find(|venv| venv.join("bin/python").exists()),
        });
        // Ruff and isort need no settings, so only their complaints show that they are used.
        build.lint_fixes = vec![
            manifest::fix(Linter::Ruff, "ruff check --fix --no-unsafe-fixes"),
            manifest::fix(Linter::Isort, "isort ."),
        ];
        Some(build)
    }
}

impl TaskRunner for Python {
    fn file(&self) -> TaskFile {
        TaskFile::PdmScripts
    }

    fn tasks(&self, folder: &Path) -> Option<TaskList> {
        let pyproject = manifest::toml(&folder.join("pyproject.toml"))?;
        let mut list = TaskList::run_by("pdm run");
        for (name, script) in manifest::at(&pyproject, "tool.pdm.scripts")?.as_table()? {
            let task = list.entry(name);
            task.needs = vec![format!("pre_{name}"), format!("post_{name}")];
            let command = script.get("cmd").or(script.get("shell")).unwrap_or(script);
            if !command.is_table() {
                task.script = manifest::strings(command).join(" ");
            }
            let steps = script.get("composite").and_then(Value::as_array).into_iter().flatten();
            for step in steps.filter_map(Value::as_str) {
                task.script += &format!("pdm run {step}\n");
            }
        }
        Some(list)
    }
}

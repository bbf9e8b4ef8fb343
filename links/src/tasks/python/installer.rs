//! Makes a worktree's own venv, in `.venv`, with the tool that the project uses.

use std::{collections::BTreeMap, path::Path};

use pacts::{tasks::Venv, text::shell_word};
use toml::Value;

use super::{
    super::manifest,
    project::Project,
    requirements::{self, lists_at, needed, unique},
};

/// Installers write to an active environment, which would point the user's at a worktree.
const APART: &str = "env -u VIRTUAL_ENV -u CONDA_PREFIX";

/// Poetry prefers a venv that it already has in its own folder, so it is shown an empty one.
const POETRY_SETTINGS: &str = "POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true \
                               POETRY_VIRTUALENVS_PATH=.venv/none";

/// pip's settings may ask for an install in the user's home, which a venv refuses.
const PIP_INSTALL: &str = "PIP_USER=0 .venv/bin/python -m pip install --quiet";

/// Prints the dependencies of a project that pip cannot install, as the branch has them.
const PRINT_DEPENDENCIES: &str = r#".venv/bin/python -c '
import sys
try: import tomllib
except ImportError: from pip._vendor import tomli as tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
extras = [project["optional-dependencies"][name] for name in sys.argv[1:]]
print(*sum(extras, project.get("dependencies", [])), sep="\n")'"#;

/// Runners that a project often leaves to its developers to install.
const RUNNERS: &[&str] = &["pytest", "coverage", "tox", "nox"];

#[derive(PartialEq)]
pub(super) enum Installer {
    /// With the options that select what it installs.
    Uv(String),
    Poetry,
    Pdm,
    Pipenv,
    Pip(PipPlan),
    /// The project declares no dependencies.
    None,
}

#[derive(Default)]
pub(super) struct Installation {
    pub script: Option<String>,
    pub title: Option<String>,
    pub venv: Venv,
    /// The names of the requirements files that it reads.
    pub files: Vec<String>,
}

impl Installer {
    pub fn of(project: &Project<'_>) -> Self {
        let is_poetrys = ["tool.poetry.dependencies", "tool.poetry.group"];
        if project.has("uv.lock") {
            Self::Uv(uv_options(project))
        } else if project.has("pdm.lock") {
            Self::Pdm
        } else if project.has("poetry.lock") || is_poetrys.iter().any(|it| project.at(it).is_some())
        {
            Self::Poetry
        } else if project.at("tool.pdm.dev-dependencies").is_some() {
            Self::Pdm
        } else if ["sources", "index", "dev-dependencies", "workspace", "default-groups"]
            .iter()
            .any(|key| project.at(&format!("tool.uv.{key}")).is_some())
        {
            // pip knows nothing of these settings, and would look for a private package in public.
            Self::Uv(uv_options(project))
        } else if project.has("Pipfile.lock") {
            Self::Pipenv
        } else {
            PipPlan::of(project).map_or(Self::None, Self::Pip)
        }
    }

    pub fn is_locked(&self) -> bool {
        !matches!(self, Self::Pip(_) | Self::None)
    }

    /// Starts Python in the project's environment, in a worktree and in the user's checkout alike.
    pub fn python(&self) -> String {
        match self {
            Self::Uv(options) => format!("uv run {options} python"),
            Self::Poetry => "poetry run python".to_owned(),
            Self::Pdm => "pdm run python".to_owned(),
            Self::Pipenv => "pipenv run python".to_owned(),
            Self::Pip(_) | Self::None => "python3".to_owned(),
        }
    }

    pub fn installation(&self, project: &Project<'_>) -> Installation {
        let (setting, command) = match self {
            Self::None => return Installation::default(),
            Self::Pip(plan) => return plan.installation(),
            Self::Uv(options) => {
                // The lockfile in the user's checkout may be one that git ignores.
                let again = reinstall_extension(project);
                let lock = "{ [ -f uv.lock ] || uv lock; }";
                let sync = format!("uv sync {options}{again}");
                return Installation {
                    script: Some(format!("{lock} && UV_PROJECT_ENVIRONMENT=.venv {sync}")),
                    title: Some(sync),
                    venv: venv_of(project),
                    files: Vec::new(),
                };
            }
            Self::Poetry => (
                POETRY_SETTINGS,
                format!("poetry install --no-interaction{}", poetry_options(project)),
            ),
            Self::Pdm => (
                "PDM_USE_VENV=1 PDM_VENV_IN_PROJECT=1 PDM_CHECK_UPDATE=0",
                format!("pdm install --frozen-lockfile{}", pdm_options(project)),
            ),
            Self::Pipenv => ("PIPENV_VENV_IN_PROJECT=1", "pipenv sync --dev".to_owned()),
        };
        Installation {
            script: Some(format!("{APART} {setting} {command}")),
            title: Some(command),
            venv: if *self == Self::Pipenv { Venv::Dependencies } else { venv_of(project) },
            files: Vec::new(),
        }
    }

    pub fn all_extras_installer(&self) -> Option<String> {
        match self {
            Self::Uv(_) => {
                Some("UV_PROJECT_ENVIRONMENT=.venv uv sync --frozen --inexact --all-extras".into())
            }
            Self::Poetry => Some(format!(
                "{APART} {POETRY_SETTINGS} poetry install --no-interaction --all-extras"
            )),
            _ => None,
        }
    }

    /// For each runner, the command that adds it to the venv if the project has not brought it.
    pub fn installers(&self) -> BTreeMap<String, String> {
        let install = match self {
            Self::Uv(_) => "uv pip install --quiet --python .venv".to_owned(),
            Self::Pip(_) => PIP_INSTALL.to_owned(),
            Self::None => return BTreeMap::new(),
            _ => format!(".venv/bin/python -m ensurepip >/dev/null && {PIP_INSTALL}"),
        };
        let installer =
            |runner: &str| format!("{{ [ -e .venv/bin/{runner} ] || {{ {install} {runner}; }}; }}");
        RUNNERS.iter().map(|&runner| (runner.to_owned(), installer(runner))).collect()
    }
}

fn venv_of(project: &Project<'_>) -> Venv {
    let is_off = |path| project.at(path).and_then(Value::as_bool) == Some(false);
    let switches = ["tool.uv.package", "tool.poetry.package-mode", "tool.pdm.distribution"];
    if project.is_package() && !switches.into_iter().any(is_off) {
        Venv::DependenciesAndProject
    } else {
        Venv::Dependencies
    }
}

fn options(option: &str, values: impl IntoIterator<Item = String>) -> String {
    values.into_iter().map(|value| format!(" {option} {}", shell_word(&value))).collect()
}

fn uv_options(project: &Project<'_>) -> String {
    // Lists that conflict cannot be installed together, and those of the tests matter most.
    let tests_only = project.at("tool.uv.conflicts").is_some();
    let mut groups = needed(&lists_at(project, "dependency-groups"), tests_only);
    if project.at("tool.uv.default-groups").is_none() {
        groups.retain(|group| group != "dev");
    }
    let extras = needed(&requirements::extras(project), tests_only);
    let packages = if project.at("tool.uv.workspace").is_some() { " --all-packages" } else { "" };
    format!("--frozen{packages}{}{}", options("--group", groups), options("--extra", extras))
}

fn reinstall_extension(project: &Project<'_>) -> String {
    let name = project.native_extension().and(project.at("project.name")).and_then(Value::as_str);
    options("--reinstall-package", name.map(str::to_owned))
}

fn poetry_options(project: &Project<'_>) -> String {
    let is_optional = |group: &String| {
        project.at(&format!("tool.poetry.group.{group}.optional")).and_then(Value::as_bool)
            == Some(true)
    };
    let groups = needed(&lists_at(project, "tool.poetry.group"), false);
    let mut extras = requirements::extras(project);
    extras.extend(lists_at(project, "tool.poetry.extras"));
    options("--with", groups.into_iter().filter(is_optional))
        + &options("--extras", needed(&extras, false))
}

/// pdm installs every development group that is locked, and no extra.
fn pdm_options(project: &Project<'_>) -> String {
    options("--group", needed(&requirements::extras(project), true))
}

#[derive(PartialEq)]
pub(super) struct PipPlan {
    installs_project: bool,
    /// `pyproject.toml` has dependencies, and no way to install the project that would bring them.
    has_loose_dependencies: bool,
    extras: Vec<String>,
    groups: Vec<String>,
    files: Vec<String>,
    /// What tox and Hatch add for the tests.
    requirements: Vec<String>,
}

impl PipPlan {
    fn of(project: &Project<'_>) -> Option<Self> {
        let tox = project.tox.as_ref();
        let of_hatch = |keys| manifest::names(&project.in_hatch_environments(keys));
        let mut files = Vec::new();
        let mut extras = Vec::new();
        let mut groups = Vec::new();
        let mut requirements = of_hatch(&["dependencies", "extra-dependencies"]);
        for line in tox.iter().flat_map(|tox| &tox.dependencies) {
            match line.strip_prefix("-r") {
                Some(file) => files.push(file.trim().to_owned()),
                None => requirements.push(line.clone()),
            }
        }
        requirements.retain(|it| !it.starts_with(['-', '.']) && !it.contains('{'));
        files.retain(|file| project.has(file));
        files.extend(requirements::files(project));
        extras.extend(tox.iter().flat_map(|tox| tox.extras.clone()));
        extras.extend(of_hatch(&["features"]));
        extras.extend(needed(&requirements::extras(project), false));
        groups.extend(tox.iter().flat_map(|tox| tox.groups.clone()));
        groups.extend(of_hatch(&["dependency-groups"]));
        groups.extend(needed(&lists_at(project, "dependency-groups"), false));

        let extras = unique(extras);
        let groups = unique(groups);
        let files = unique(files);
        let has_dependencies = !project.strings_at("project.dependencies").is_empty();
        let is_in_setup = |text: &str| text.contains("install_requires");
        let declares_any = has_dependencies
            || project.setup_py.as_deref().is_some_and(is_in_setup)
            || project
                .setup_cfg
                .as_ref()
                .is_some_and(|it| it.get("options", "install_requires").is_some())
            || [&extras, &groups, &files, &requirements].iter().any(|list| !list.is_empty());
        if !declares_any {
            return None;
        }
        let installs_project = project.is_package();
        let has_extras =
            project.at("project.optional-dependencies").is_some() && !extras.is_empty();
        Some(Self {
            installs_project,
            has_loose_dependencies: !installs_project && (has_dependencies || has_extras),
            extras,
            groups,
            files,
            requirements: unique(requirements),
        })
    }

    /// uv would be quicker, but it does not read pip's settings, and so would pass a mirror by.
    fn installation(&self) -> Installation {
        let mut steps = vec!["python3 -m venv --clear .venv".to_owned()];
        if !self.groups.is_empty() {
            steps.push(format!("{PIP_INSTALL} 'pip>=25.1'"));
        }
        let mut project = String::new();
        if self.installs_project && self.extras.is_empty() {
            project = " -e .".to_owned();
        } else if self.installs_project {
            project = format!(" -e {}", shell_word(&format!(".[{}]", self.extras.join(","))));
        } else if self.has_loose_dependencies {
            let extras: String =
                self.extras.iter().map(|it| format!(" {}", shell_word(it))).collect();
            steps.push(format!("{PRINT_DEPENDENCIES}{extras} > .venv/dependencies.txt"));
            project = " -r .venv/dependencies.txt".to_owned();
        }
        let mut lists = options("--group", self.groups.clone());
        lists.extend(self.requirements.iter().map(|it| format!(" {}", shell_word(it))));
        // Each file has a command of its own, since one with hashes allows nothing else beside it.
        // The project comes last, so that no release of it that a file asks for takes its place.
        let files = options("-r", self.files.clone());
        steps.extend(self.files.iter().map(|it| format!("{PIP_INSTALL} -r {}", shell_word(it))));
        if !project.is_empty() || !lists.is_empty() {
            steps.push(format!("{PIP_INSTALL}{project}{lists}"));
        }
        let name_of = |file: &String| Some(Path::new(file).file_name()?.to_str()?.to_owned());
        Installation {
            script: Some(steps.join(" && ")),
            title: Some(format!("pip install{files}{project}{lists}")),
            venv: if self.installs_project {
                Venv::DependenciesAndProject
            } else {
                Venv::Dependencies
            },
            files: self.files.iter().filter_map(name_of).collect(),
        }
    }
}

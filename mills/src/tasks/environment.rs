//! The variables that give every program in a folder the project's Python environment.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use pacts::{
    process::prepended,
    tasks::{PythonEnvironment, Tasks, Venv},
};

type Variables = BTreeMap<String, String>;

/// tox hides `HOME` from what it runs, which then turns to the user's real home, and the sandbox
/// closes that. The tables are those of `tox.ini`, `tox.toml` and `pyproject.toml`.
const TOX_OVERRIDE: &str = "testenv.pass_env+=HOME,XDG_*;env_run_base.pass_env+=HOME,XDG_*;\
                            tool.tox.env_run_base.pass_env+=HOME,XDG_*";

/// For a worktree in which `prepare` has passed.
pub fn worktree_variables(tasks: &Tasks, worktree: &Path) -> Variables {
    let Some(python) = &tasks.python else { return Variables::new() };
    let venv = worktree.join(&python.folder).join(".venv");
    let mut programs = vec![venv.join("bin")];
    let mut variables = tox_variables();
    if python.venv == Venv::None {
        // A configured `prepare` may have made the worktree's venv, so that still comes first.
        programs.extend(python.users_venv.iter().map(|venv| venv.join("bin")));
    } else {
        // Installers go by these, and would otherwise write to the user's active environment.
        variables.insert("VIRTUAL_ENV".to_owned(), text(&venv));
        variables.insert("UV_PROJECT_ENVIRONMENT".to_owned(), ".venv".to_owned());
    }
    let programs: Vec<_> = programs.iter().map(|folder| text(folder)).collect();
    variables.insert(prepended("PATH"), programs.join(":"));
    if python.venv != Venv::DependenciesAndProject {
        variables.insert(prepended("PYTHONPATH"), text(&sources(python, worktree)));
    }
    variables
}

/// For the user's own checkout, where nothing is installed for us.
pub fn checkout_variables(tasks: &Tasks, checkout: &Path) -> Variables {
    let Some(python) = &tasks.python else { return Variables::new() };
    let mut variables = tox_variables();
    if let Some(venv) = &python.users_venv {
        variables.insert(prepended("PATH"), text(&venv.join("bin")));
    }
    variables.insert(prepended("PYTHONPATH"), text(&sources(python, checkout)));
    variables
}

fn tox_variables() -> Variables {
    Variables::from([("TOX_OVERRIDE".to_owned(), TOX_OVERRIDE.to_owned())])
}

/// On `PYTHONPATH`, this folder comes before any installed copy of the project.
fn sources(python: &PythonEnvironment, root: &Path) -> PathBuf {
    root.join(&python.folder).join(&python.sources).components().collect()
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tasks(venv: Venv) -> Tasks {
        let users_venv = Some("/checkout/venv".into());
        let python =
            PythonEnvironment { folder: "".into(), sources: "src".into(), venv, users_venv };
        Tasks { python: Some(python), ..Tasks::default() }
    }

    fn shown(mut variables: Variables) -> Vec<String> {
        variables.remove("TOX_OVERRIDE");
        variables.iter().map(|(name, value)| format!("{name}={value}")).collect()
    }

    #[test]
    fn a_worktree_with_its_own_venv_sees_nothing_of_the_users() {
        assert_eq!(
            shown(worktree_variables(&tasks(Venv::DependenciesAndProject), Path::new("/w"))),
            ["PATH+=/w/.venv/bin", "UV_PROJECT_ENVIRONMENT=.venv", "VIRTUAL_ENV=/w/.venv"]
        );
    }

    #[test]
    fn tox_is_told_to_hand_on_the_private_home_in_each_of_its_formats() {
        let tasks = tasks(Venv::Dependencies);
        let folder = Path::new("/w");
        for variables in [worktree_variables(&tasks, folder), checkout_variables(&tasks, folder)] {
            let overrides = variables["TOX_OVERRIDE"].split(';');
            let tables: Vec<_> =
                overrides.filter_map(|it| it.strip_suffix(".pass_env+=HOME,XDG_*")).collect();
            assert_eq!(tables, ["testenv", "env_run_base", "tool.tox.env_run_base"]);
        }
    }

    #[test]
    fn in_the_users_environment_the_code_at_hand_comes_before_an_installed_copy() {
        assert_eq!(
            shown(worktree_variables(&tasks(Venv::None), Path::new("/w"))),
            ["PATH+=/w/.venv/bin:/checkout/venv/bin", "PYTHONPATH+=/w/src"]
        );
        assert_eq!(
            shown(checkout_variables(&tasks(Venv::Dependencies), Path::new("/checkout"))),
            ["PATH+=/checkout/venv/bin", "PYTHONPATH+=/checkout/src"]
        );
    }
}

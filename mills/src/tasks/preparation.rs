//! Puts `prepare` together, from what the gate's commands need.

use std::path::Path;

use pacts::tasks::{PrepareWhen, PythonEnvironment, Tasks, Venv};

use super::{
    GENERAL, in_sequence,
    parts::Part,
    programs,
    reach::{Explorer, Reach},
};

/// Adds what installs the tools and packages that the `used` commands need.
pub(super) fn add(
    tasks: &mut Tasks,
    explorer: &Explorer<'_>,
    parts: &[Part],
    used: &Reach,
    ci: &Reach,
) {
    let mut steps = Steps::default();
    let mut lockfiles = Vec::new();
    for file in GENERAL {
        let Some(list) = explorer.task_list(file, Path::new("")) else { continue };
        lockfiles.extend(list.lockfiles.iter().cloned());
        // A project that only pins its tools with mise can be worked on without it.
        if let Some(prepare) = &list.prepare
            && used.tasks.iter().any(|task| task.file == file)
        {
            steps.add(prepare.clone(), prepare.clone());
        }
    }
    for part in parts {
        lockfiles.extend(part.build.lockfiles.iter().cloned());
        // A part in a folder shares the venv of the root, as the members of a workspace do.
        let has_venv = tasks.python.as_ref().is_some_and(|python| python.venv != Venv::None);
        if has_venv && part.build.python.is_some() {
            continue;
        }
        let is_needed = is_needed(part, parts.len() == 1, used);
        if is_needed {
            steps.add_part(part, used, ci);
        } else if part.build.prepare_when == PrepareWhen::Installed {
            steps.add_part_if_installed(part);
        }
        if let Some(python) = &part.build.python {
            let venv = if is_needed { python.venv } else { Venv::None };
            let folder = part.folder.clone();
            tasks.python = Some(PythonEnvironment { folder, venv, ..python.clone() });
        }
    }
    for name in lockfiles {
        if !tasks.lockfiles.contains(&name) {
            tasks.lockfiles.push(name);
        }
    }
    if steps.title != steps.script {
        tasks.prepare_title = steps.title;
    }
    tasks.prepare = steps.script;
}

fn is_needed(part: &Part, is_only_part: bool, used: &Reach) -> bool {
    let languages = used.languages();
    if languages.contains(&part.build.language) {
        return true;
    }
    match part.build.prepare_when {
        PrepareWhen::SeenInUse => false,
        PrepareWhen::PossiblyInUse => languages.is_empty() && (part.has_tests() || is_only_part),
        PrepareWhen::Installed => languages.is_empty(),
    }
}

/// `prepare`, and what a person is shown of it.
#[derive(Default)]
struct Steps {
    script: Option<String>,
    title: Option<String>,
}

impl Steps {
    fn add(&mut self, script: String, title: String) {
        self.script = in_sequence(self.script.take(), Some(script));
        self.title = in_sequence(self.title.take(), Some(title));
    }

    fn add_part(&mut self, part: &Part, used: &Reach, ci: &Reach) {
        let Some(prepare) = &part.build.prepare else { return };
        let mut script = prepare.clone();
        if let Some(installer) = &part.build.all_extras_installer
            && ci.any(|words| programs::runs("uv|poetry --all-extras", words))
        {
            script = format!("{script} && {installer}");
        }
        for (program, installer) in &part.build.installers {
            if used.any(|words| programs::runs(program, words)) {
                script = format!("{script} && {installer}");
            }
        }
        let title = part.build.prepare_title.as_ref().unwrap_or(prepare);
        self.add(part.in_folder(&script), part.in_folder(title));
    }

    fn add_part_if_installed(&mut self, part: &Part) {
        let Some(prepare) = &part.build.prepare else { return };
        let title = part.build.prepare_title.as_ref().unwrap_or(prepare);
        let program = title.split(' ').next().unwrap_or_default();
        let script = format!("if command -v {program} >/dev/null; then {prepare}; fi");
        self.add(part.in_folder(&script), part.in_folder(title));
    }
}

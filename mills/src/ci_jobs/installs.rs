//! Edits a job's installs, so that they stay out of the user's own Python, are cheap to repeat, and
//! never leave the project as an earlier run installed it.

use std::ops::Range;

use super::{purpose::Installs, shell::Command, step::Earlier};

/// Each edit is the place of a word in the script, and what replaces it.
pub fn edits(
    command: &Command,
    installs: Installs,
    earlier: Earlier,
) -> Vec<(Range<usize>, String)> {
    let has = |wanted: &str| command.words.iter().any(|word| word == wanted);
    let is_editable = has("-e") || has("--editable");
    let is_wheel = command.words.iter().any(|word| word.contains(".whl"));
    let is_folder = command.words.iter().skip(1).any(|word| word.starts_with('.'));
    // Installers go by the version, which a repair does not change.
    let copies_project = is_wheel || (is_folder && !is_editable);

    let mut edits = Vec::new();
    for (word, range) in command.words.iter().zip(&command.word_ranges) {
        let replacement = match (installs, word.as_str()) {
            (Installs::PythonPackages, "--user") | (Installs::UvPackages, "--system") => {
                String::new()
            }
            (Installs::PythonPackages, "install") if is_wheel => {
                "install --force-reinstall".to_owned()
            }
            (Installs::UvPackages, "install" | "uninstall" | "sync") => {
                let mut verb = word.clone();
                if (has("--system") || !earlier.made_uv_environment) && !has("--python") {
                    verb += " --python \"$RITUALS_PYTHON\"";
                }
                if copies_project && word == "install" {
                    verb += " --reinstall";
                }
                verb
            }
            (Installs::Tool, "install") if copies_project && has("uv") => {
                "install --reinstall".to_owned()
            }
            (Installs::Tool, "install") if copies_project && has("pipx") => {
                "install --force".to_owned()
            }
            (Installs::Dependencies, "--no-editable") if has("uv") => {
                "--no-editable --reinstall".to_owned()
            }
            (Installs::Dependencies, "npm") if command.words == ["npm", "ci"] => {
                "rituals_npm".to_owned()
            }
            _ => continue,
        };
        edits.push((range.clone(), replacement));
    }
    edits
}

//! The settings that cargo and Gradle keep among their caches.
//!
//! The caches last and can be written, so an agent could leave a setting there that passes every
//! test. These files are therefore put back before each program.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{home::Plan, settings};

const GRADLE_SCRIPTS: [&str; 2] = ["init.gradle", "init.gradle.kts"];

/// Each path, and the text that it must have. `None` where there must be nothing.
pub(super) struct CachedSettings(Vec<(PathBuf, Option<String>)>);

impl CachedSettings {
    pub(super) fn of(plan: &Plan<'_>, caches: &Path) -> Self {
        let cargo = caches.join("cargo");
        let gradle = caches.join("gradle");
        Self(vec![
            (cargo.join("config"), None),
            (cargo.join("config.toml"), cargo_config(plan)),
            (gradle.join("gradle.properties"), gradle_properties(plan)),
            (gradle.join("init.d"), None),
            (gradle.join("init.gradle"), gradle_script(plan)),
            (gradle.join("init.gradle.kts"), None),
        ])
    }

    pub(super) fn reset(&self) -> io::Result<()> {
        for (path, text) in &self.0 {
            match text {
                None => crate::remove(path)?,
                Some(text) if settings::read(path).as_ref() == Some(text) => {}
                Some(text) => {
                    crate::remove(path)?;
                    crate::write_whole(path, text.as_bytes(), 0o600)?;
                }
            }
        }
        Ok(())
    }
}

/// The copy of the user's cargo config. `None` if there is none, or if cargo finds the original
/// above the working folder, and so would apply the settings twice.
fn cargo_config(plan: &Plan<'_>) -> Option<String> {
    let original = plan.user.resolve("~/.cargo")?;
    let tree = plan.permissions.writable.first().or(plan.permissions.readable.first());
    if tree.is_some_and(|tree| tree.ancestors().any(|it| it.join(".cargo") == original)) {
        return None;
    }
    let text = ["config", "config.toml"].iter().find_map(|it| settings::read(&original.join(it)));
    Some(settings::CARGO.confined_copy(&text?))
}

fn gradle_properties(plan: &Plan<'_>) -> Option<String> {
    let file = plan.user.resolve("~/.gradle/gradle.properties")?;
    let text = settings::read(&file)?;
    if settings::is_granted(plan.grants, &file) {
        Some(text)
    } else {
        settings::GRADLE.harmless_copy(&text)
    }
}

/// Gradle's mirrors are set by scripts, from which a login cannot be taken out. So our script
/// applies those that the user has granted, and stops the build if another one names repositories.
fn gradle_script(plan: &Plan<'_>) -> Option<String> {
    let home = plan.user.resolve("~/.gradle")?;
    let in_folder = fs::read_dir(home.join("init.d")).into_iter().flatten().flatten();
    let mut scripts: Vec<_> = in_folder.map(|entry| entry.path()).collect();
    scripts.sort();
    scripts.splice(..0, GRADLE_SCRIPTS.map(|name| home.join(name)));

    let mut ours = String::new();
    for path in &scripts {
        let Some(text) = settings::read(path) else { continue };
        if settings::is_granted(plan.grants, path) {
            ours += &format!("apply from: {}\n", groovy_string(&path.to_string_lossy()));
        } else if text.contains("repositories") {
            // In these words, the failure is recognised as a denial.
            let message = format!("\"{}\": Permission denied", path.display());
            ours += &format!("throw new GradleException({})\n", groovy_string(&message));
        }
    }
    if ours.is_empty() { None } else { Some(ours) }
}

fn groovy_string(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}

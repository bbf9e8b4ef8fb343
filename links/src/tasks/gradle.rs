//! Gradle projects.

use std::path::Path;

use pacts::tasks::{Build, BuildTool, Language, Linter};

use super::manifest;

const BUILD_FILES: &[&str] =
    &["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];

pub struct Gradle;

impl BuildTool for Gradle {
    fn detect(&self, folder: &Path) -> Option<Build> {
        if !manifest::has_any(folder, BUILD_FILES) {
            return None;
        }
        let gradle = manifest::wrapper_or(folder, "gradlew", "gradle");
        // On Android `check` also lints every variant, which few applications pass.
        let is_android = folder.join("app/src/main/AndroidManifest.xml").is_file();
        let tasks = if is_android { ["test", "check"] } else { ["check", "test"] };
        // No `prepare`, as Gradle fetches what it needs.
        Some(Build {
            suites: tasks.map(|task| format!("{gradle} {task}")).into(),
            lockfiles: manifest::names(&[BUILD_FILES, &["libs.versions.toml"]].concat()),
            lint_fixes: vec![manifest::fix(Linter::Spotless, format!("{gradle} spotlessApply"))],
            ..Build::of(Language::Jvm)
        })
    }
}

//! Rust projects.

use std::path::Path;

use pacts::tasks::{Build, BuildTool, Language, Linter};

use super::manifest;

pub struct Cargo;

impl BuildTool for Cargo {
    fn detect(&self, folder: &Path) -> Option<Build> {
        if !folder.join("Cargo.toml").is_file() {
            return None;
        }
        let fix = "cargo clippy --fix --workspace --all-targets --allow-dirty --allow-staged";
        // No clippy or rustfmt in the gate: a project that does not keep to them would never be
        // green. No `prepare` either, as cargo fetches what it needs.
        let mut build = Build {
            suites: manifest::names(&["cargo test --workspace"]),
            lockfiles: manifest::names(&["Cargo.toml", "Cargo.lock"]),
            lint_fixes: vec![manifest::fix(Linter::Clippy, fix)],
            ..Build::of(Language::Rust)
        };
        if ["\ncc ", "\ncmake "].iter().any(|it| manifest::mentions(&folder.join("Cargo.toml"), it))
        {
            build.also_compiles.push(Language::C);
        }
        Some(build)
    }
}

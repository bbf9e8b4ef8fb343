//! Go modules.

use std::path::Path;

use pacts::tasks::{Build, BuildTool, Language, Linter};

use super::manifest;

pub struct Go;

impl BuildTool for Go {
    fn detect(&self, folder: &Path) -> Option<Build> {
        if !folder.join("go.mod").is_file() {
            return None;
        }
        // `go test` fetches what it needs, and runs the checks of `go vet` that are never wrong.
        Some(Build {
            suites: manifest::names(&["go test ./..."]),
            lockfiles: manifest::names(&["go.mod", "go.sum"]),
            lint_fixes: vec![manifest::fix(Linter::GolangciLint, "golangci-lint run --fix")],
            ..Build::of(Language::Go)
        })
    }
}

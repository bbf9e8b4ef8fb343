//! Go modules.

use std::path::Path;

use pacts::tasks::{TaskRunner, Tasks};

use super::manifest;

pub struct Go;

impl TaskRunner for Go {
    fn detect(&self, root: &Path) -> Tasks {
        if !root.join("go.mod").is_file() {
            return Tasks::default();
        }
        // `go test` fetches what it needs, and runs the checks of `go vet` that are never wrong.
        Tasks {
            lockfiles: manifest::names(&["go.mod", "go.sum"]),
            ..Tasks::tested_by("go test ./...")
        }
    }
}

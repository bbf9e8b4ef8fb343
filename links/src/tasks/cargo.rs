//! Rust projects.

use std::path::Path;

use pacts::tasks::{TaskRunner, Tasks};

use super::manifest;

pub struct Cargo;

impl TaskRunner for Cargo {
    fn detect(&self, root: &Path) -> Tasks {
        if !root.join("Cargo.toml").is_file() {
            return Tasks::default();
        }
        // No clippy or rustfmt: a project that does not keep to them would never be green.
        // No `prepare` either, as cargo fetches what it needs.
        Tasks {
            lockfiles: manifest::names(&["Cargo.toml", "Cargo.lock"]),
            ..Tasks::tested_by("cargo test --workspace")
        }
    }
}

//! Elixir projects.

use std::path::Path;

use pacts::tasks::{Build, BuildTool, Language, Linter};

use super::manifest;

/// Mix would stop to ask before it installs Hex and Rebar.
const PREPARE: &str =
    "mix local.hex --force --if-missing && mix local.rebar --force --if-missing && mix deps.get";

pub struct Mix;

impl BuildTool for Mix {
    fn detect(&self, folder: &Path) -> Option<Build> {
        if !folder.join("mix.exs").is_file() {
            return None;
        }
        Some(Build {
            suites: manifest::names(&["mix test"]),
            prepare: Some(PREPARE.to_owned()),
            prepare_title: Some("mix deps.get".to_owned()),
            lockfiles: manifest::names(&["mix.exs", "mix.lock"]),
            lint_fixes: vec![manifest::fix(Linter::MixFormat, "mix format")],
            ..Build::of(Language::Elixir)
        })
    }
}

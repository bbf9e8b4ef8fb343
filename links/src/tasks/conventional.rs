//! Build tools whose commands are the same in every project.

use std::path::Path;

use pacts::tasks::{Build, BuildTool, Language};

use super::manifest;

pub struct Conventional {
    language: Language,
    /// The first marks a project of this tool.
    files: &'static [&'static str],
    /// Text that the first file holds if the project has tests for this tool.
    sign: &'static str,
    prepare: Option<&'static str>,
    suite: &'static str,
}

const fn tool(
    language: Language,
    files: &'static [&'static str],
    suite: &'static str,
) -> Conventional {
    Conventional { language, files, sign: "", prepare: None, suite }
}

/// Of two tools for one language, the first that a project uses is preferred.
pub static ALL: &[Conventional] = &[
    tool(
        Language::C,
        &["meson.build"],
        "{ [ -d target/meson ] || meson setup target/meson; } && \
         meson test -C target/meson --print-errorlogs",
    ),
    Conventional {
        prepare: Some("{ [ -x configure ] || autoreconf --install; } && ./configure"),
        ..tool(Language::C, &["configure.ac", "Makefile.am"], "make && make check")
    },
    Conventional {
        sign: "sdk: flutter",
        prepare: Some("flutter pub get"),
        ..tool(Language::Dart, &["pubspec.yaml", "pubspec.lock"], "flutter test")
    },
    Conventional {
        prepare: Some("dart pub get"),
        ..tool(Language::Dart, &["pubspec.yaml", "pubspec.lock"], "dart test")
    },
    tool(Language::Elixir, &["gleam.toml"], "gleam test"),
    tool(Language::Elixir, &["rebar.config"], "rebar3 eunit && rebar3 ct"),
    tool(Language::Haskell, &["stack.yaml"], "stack test"),
    tool(Language::Haskell, &["cabal.project"], "cabal test all"),
    Conventional {
        sign: "uuid",
        ..tool(Language::Julia, &["Project.toml"], "julia --project -e 'using Pkg; Pkg.test()'")
    },
    tool(Language::Jvm, &["build.sbt"], "sbt -batch test"),
    tool(Language::Jvm, &["project.clj"], "lein test"),
    tool(Language::Lua, &[".busted"], "busted"),
    tool(Language::OCaml, &["dune-project"], "dune test"),
    Conventional { sign: ".testTarget", ..tool(Language::Swift, &["Package.swift"], "swift test") },
    Conventional { sign: "\"test\"", ..tool(Language::Zig, &["build.zig"], "zig build test") },
];

impl BuildTool for Conventional {
    fn detect(&self, folder: &Path) -> Option<Build> {
        if !manifest::mentions(&folder.join(self.files.first()?), self.sign) {
            return None;
        }
        Some(Build {
            suites: manifest::names(&[self.suite]),
            prepare: self.prepare.map(str::to_owned),
            lockfiles: manifest::names(self.files),
            ..Build::of(self.language)
        })
    }
}

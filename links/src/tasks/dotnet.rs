//! .NET solutions and projects.

use std::path::Path;

use pacts::{
    tasks::{Build, BuildTool, Language, Linter},
    text::shell_word,
};

use super::manifest;

const SOLUTIONS: &[&str] = &[".sln", ".slnx"];
const PROJECTS: &[&str] = &[".csproj", ".fsproj", ".vbproj"];

pub struct Dotnet;

impl BuildTool for Dotnet {
    fn detect(&self, folder: &Path) -> Option<Build> {
        let names = manifest::entries(folder);
        let ending_in = |endings: &[&str]| -> Vec<&String> {
            names.iter().filter(|name| endings.iter().any(|it| name.ends_with(it))).collect()
        };
        // Of several solutions, the longer names are those of variants, such as `App.Samples.sln`.
        let solution = ending_in(SOLUTIONS).into_iter().min_by_key(|name| name.len());
        let file = solution.or(ending_in(PROJECTS).first().copied())?;
        let text = manifest::text(&folder.join(file))?;
        // C++ projects have solutions too.
        if solution.is_some() && !PROJECTS.iter().any(|ending| text.contains(ending)) {
            return None;
        }
        // dotnet finds a lone file by itself, and refuses to choose among several.
        let is_alone = ending_in(&[".sln", ".slnx", ".slnf", "proj"]).len() == 1;
        let argument = if is_alone { String::new() } else { format!(" {}", shell_word(file)) };

        let mut build = Build::of(Language::DotNet);
        if solution.is_some() || text.contains("Test") || text.contains("xunit") {
            build.suites.push(format!("dotnet test{argument}"));
        }
        build.prepare = Some(format!("dotnet restore{argument}"));
        build.lockfiles = manifest::names(&[
            "*.csproj",
            "*.fsproj",
            "*.vbproj",
            "Directory.Packages.props",
            "packages.lock.json",
        ]);
        let format = format!("dotnet format{argument}");
        build.lint_fixes.push(manifest::fix(Linter::DotnetFormat, format));
        Some(build)
    }
}

//! Maven projects.

use std::path::Path;

use pacts::tasks::{Build, BuildTool, Language, Linter};

use super::manifest;

pub struct Maven;

impl BuildTool for Maven {
    fn detect(&self, folder: &Path) -> Option<Build> {
        let pom = manifest::text(&folder.join("pom.xml"))?;
        let maven = manifest::wrapper_or(folder, "mvnw", "mvn");
        // No `prepare`: Maven fetches what it needs, and `dependency:go-offline` fails on modules
        // that depend on each other.
        let mut build = Build::of(Language::Jvm);
        build.suites = ["verify", "package", "test"].map(|it| format!("{maven} -B {it}")).into();
        build.lockfiles = manifest::names(&["pom.xml"]);
        if pom.contains("spotless-maven-plugin") {
            let command = format!("{maven} -B spotless:apply");
            build.lint_fixes.push(manifest::fix(Linter::Spotless, command));
        }
        Some(build)
    }
}

//! CMake projects, tested by CTest or by a target of their own.

use std::path::Path;

use pacts::tasks::{Build, BuildTool, Language, PrepareWhen};

use super::manifest;

const TEST_FOLDERS: &[&str] = &["", "test", "tests", "unittest", "unittests", "src"];

/// In lower case, as CMake's commands may be in either.
const SIGNS_OF_TESTS: &[&str] = &["enable_testing", "ctest", "add_test", "_discover_tests"];

/// The build is part of another tool's, which runs the tests.
const OTHER_OWNERS: &[(&str, &str)] =
    &[("pyproject.toml", "scikit_build"), ("package.json", "cmake-js")];

pub struct Cmake;

impl BuildTool for Cmake {
    fn detect(&self, folder: &Path) -> Option<Build> {
        let lists = manifest::text(&folder.join("CMakeLists.txt"))?;
        // A file with no `project` is only read as a part of the one above it.
        let is_owned = |(file, word): &(&str, &str)| manifest::mentions(&folder.join(file), word);
        if !lists.to_lowercase().contains("project") || OTHER_OWNERS.iter().any(is_owned) {
            return None;
        }
        let output = output_folder(folder);
        let options: String = test_options(&lists).map(|name| format!(" -D{name}=ON")).collect();
        let configure = format!("cmake -S . -B {output}{options}");
        let compile =
            format!(r#"cmake --build {output} --parallel "$(getconf _NPROCESSORS_ONLN)""#);

        let mut build = Build::of(Language::C);
        build.lockfiles = manifest::names(&["CMakeLists.txt"]);
        if let Some(test) = test_command(folder, output, !options.is_empty()) {
            // The suite configures too, since nothing prepares the user's own checkout.
            build.suites.push(format!("{configure} && {compile} && {test}"));
            build.prepare = Some(configure);
            build.prepare_when = PrepareWhen::SeenInUse;
        }
        Some(build)
    }
}

/// CTest, or else the project's own target for its tests.
fn test_command(folder: &Path, output: &str, has_test_option: bool) -> Option<String> {
    let read = |name: &&str| manifest::text(&folder.join(name).join("CMakeLists.txt"));
    let lists = TEST_FOLDERS.iter().filter_map(read).collect::<Vec<_>>().join("\n").to_lowercase();
    let uses_ctest = SIGNS_OF_TESTS.iter().any(|sign| lists.contains(sign));
    if !uses_ctest && let Some(target) = test_target(&lists) {
        return Some(format!("cmake --build {output} --target {target}"));
    }
    if uses_ctest || has_test_option {
        return Some(format!("ctest --test-dir {output} --output-on-failure --no-tests=error"));
    }
    None
}

fn test_target(lists: &str) -> Option<&str> {
    let mut targets =
        calls(lists).filter(|(command, _)| *command == "add_custom_target").map(|(_, name)| name);
    targets.find(|name| matches!(*name, "test" | "check"))
}

/// The command and the first argument of each line.
fn calls(lists: &str) -> impl Iterator<Item = (&str, &str)> {
    lists.lines().filter_map(|line| {
        let (command, arguments) = line.split_once('(')?;
        Some((command.trim(), arguments.split_whitespace().next()?))
    })
}

/// A folder that git ignores, and that is not the user's own build.
fn output_folder(folder: &Path) -> &'static str {
    let ignored = manifest::text(&folder.join(".gitignore")).unwrap_or_default();
    let ignores_build = ignored.lines().any(|line| line.trim_matches(['/', '*', ' ']) == "build");
    if ignores_build { "build/rituals" } else { "target/cmake" }
}

/// The options that turn the ordinary tests on, such as `APP_BUILD_TESTS`.
fn test_options(lists: &str) -> impl Iterator<Item = &str> {
    let options = calls(lists).filter(|(command, _)| command.to_lowercase().ends_with("option"));
    let names = options.map(|(_, name)| name);
    let upper = lists.to_ascii_uppercase();
    let declaration = upper.split_once("\nPROJECT(").map_or("", |(_, rest)| rest);
    let project = declaration.split([' ', '\n', ')']).next().unwrap_or_default().to_owned();
    names.filter(move |name| turns_on_tests(name, &project))
}

fn turns_on_tests(option: &str, project: &str) -> bool {
    if !option.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return false;
    }
    let option = option.to_ascii_uppercase();
    let words: Vec<_> = option.split('_').collect();
    match words.as_slice() {
        [.., "BUILDTESTS" | "UNITTESTS"] => true,
        [before @ .., "TEST" | "TESTS" | "TESTING"] => match before {
            [.., "BUILD" | "ENABLE" | "WITH" | "UNIT"] => true,
            ["BUILD" | "ENABLE", subject] => *subject == project,
            [prefix] => !matches!(*prefix, "NO" | "SKIP" | "DISABLE" | "WITHOUT"),
            _ => false,
        },
        _ => false,
    }
}

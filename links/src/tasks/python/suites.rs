//! The commands that would run a Python project's tests.

use std::path::Path;

use pacts::text::shell_word;

use super::{super::manifest, installer::Installer, project::Project, requirements};

const TEST_FOLDERS: &[&str] = &["tests", "test", "testing", ""];

/// With one of these and no Python manifest, a stray script among the tests is not the suite.
const OTHER_MANIFESTS: &[&str] = &[
    "Cargo.toml",
    "go.mod",
    "package.json",
    "CMakeLists.txt",
    "meson.build",
    "pom.xml",
    "Gemfile",
    "composer.json",
];

/// The likeliest first. Empty if the project has no tests.
pub(super) fn of(project: &Project<'_>, installer: &Installer, has_manifest: bool) -> Vec<String> {
    let is_configured = configures_pytest(project);
    if !is_configured && !has_manifest && manifest::has_any(project.folder, OTHER_MANIFESTS) {
        return Vec::new();
    }
    let found = TEST_FOLDERS.iter().copied().find(|folder| holds_tests(project, folder));
    if let Some(script) = hatch_script(project) {
        return vec![script];
    }
    let is_django = project.has("manage.py");
    if found.is_none() && !is_configured && !has_manifest {
        return Vec::new();
    }
    let uses_pytest = is_configured || requirements::mention(project, "pytest");
    if found.is_none() && !uses_pytest && !is_django && project.tox.is_none() {
        return Vec::new();
    }

    let python = installer.python();
    // With no list of folders, pytest would also collect examples and scripts.
    let folder = found.unwrap_or_default();
    let is_listed = requirements::mention(project, "testpaths") || project.has("pytest.ini");
    let has_others = ["examples", "docs", "benchmarks", "scripts"].iter().any(|it| project.has(it));
    let argument = if folder.is_empty() || is_listed || !has_others { "" } else { folder };
    let mut suites = vec![format!("{python} -m pytest {argument}").trim_end().to_owned()];

    if found.is_some() {
        let is_package = folder.is_empty() || project.has(&format!("{folder}/__init__.py"));
        let start = if is_package { String::new() } else { format!(" -s {}", shell_word(folder)) };
        // pytest runs both kinds of test, but the user's environment may not have it.
        let is_enough = *installer == Installer::None
            && !uses_pytest
            && has_only_test_cases(&project.folder.join(folder));
        suites.insert(usize::from(!is_enough), format!("{python} -m unittest discover{start}"));
    }
    if is_django {
        let position = if uses_pytest { suites.len() } else { 0 };
        suites.insert(position, format!("{python} manage.py test"));
    }
    if let Some(command) = session_runner(project, installer) {
        suites.insert(0, command);
    }
    suites
}

/// tox or nox, where it alone knows how to run the tests. Elsewhere the venv has all that the tests
/// need, and running them there is quicker.
fn session_runner(project: &Project<'_>, installer: &Installer) -> Option<String> {
    if let Some(tox) = &project.tox {
        let runs_pytest = tox.commands.contains("pytest") || tox.commands.contains("py.test");
        let needs_tox = tox.has_set_up || !(runs_pytest || tox.commands.trim().is_empty());
        return if needs_tox { Some("tox -e py".to_owned()) } else { None };
    }
    let noxfile = project.noxfile.as_ref()?;
    let session =
        ["tests", "test", "unit"].into_iter().find(|it| noxfile.contains(&format!("def {it}(")))?;
    if *installer != Installer::None && requirements::declare_tests(project) {
        return None;
    }
    Some(format!("nox -s {session} --force-python python3"))
}

/// Hatch's `test` script, if it uses another runner than pytest. The venv has what it needs.
fn hatch_script(project: &Project<'_>) -> Option<String> {
    let scripts = project.in_hatch_environments(&["scripts.test"]);
    let script = scripts.first()?.replace("{args}", "");
    let starts_python = script.starts_with("python ") || script.starts_with("coverage run ");
    if !starts_python || script.contains("pytest") || script.contains('{') {
        return None;
    }
    Some(script.trim_end().to_owned())
}

fn configures_pytest(project: &Project<'_>) -> bool {
    let has_section = |name, section| manifest::mentions(&project.folder.join(name), section);
    project.at("tool.pytest").is_some()
        || manifest::has_any(project.folder, &["pytest.ini", "pytest.toml"])
        || has_section("setup.cfg", "[tool:pytest]")
        || has_section("tox.ini", "[pytest]")
}

fn is_test_file(name: &str) -> bool {
    matches!(name, "conftest.py" | "tests.py")
        || name.ends_with("_test.py")
        || (name.starts_with("test_") && name.ends_with(".py"))
}

/// Whether there are tests in the folder or, unless it is the root, in one of its folders.
fn holds_tests(project: &Project<'_>, folder: &str) -> bool {
    let has_test_file = |path: &Path| manifest::entries(path).iter().any(|it| is_test_file(it));
    let path = project.folder.join(folder);
    let inner = if folder.is_empty() { Vec::new() } else { manifest::entries(&path) };
    has_test_file(&path) || inner.iter().any(|name| has_test_file(&path.join(name)))
}

/// Whether `unittest discover` would find every test. It passes over the rest in silence.
fn has_only_test_cases(folder: &Path) -> bool {
    let mut files = manifest::entries(folder);
    files.retain(|name| is_test_file(name));
    let is_found = |name: &String| {
        let text = manifest::text(&folder.join(name)).unwrap_or_default();
        name.starts_with("test") && text.contains("TestCase") && !text.contains("\ndef test")
    };
    !files.is_empty() && files.iter().all(is_found)
}

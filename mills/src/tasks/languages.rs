//! Which language a file is in, and whether a gate tests it.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use pacts::tasks::{Language, Tasks};

use super::reach::Sources;

const EXTENSIONS: &[(Language, &str)] = &[
    (Language::C, "c h cc cpp cxx c++ hh hpp hxx ipp m mm cu"),
    (Language::Dart, "dart"),
    (Language::DotNet, "cs fs vb razor cshtml"),
    (Language::Elixir, "ex exs heex erl hrl gleam"),
    (Language::Go, "go"),
    (Language::Haskell, "hs lhs"),
    (Language::JavaScript, "js jsx mjs cjs ts tsx mts cts vue svelte astro"),
    (Language::Julia, "jl"),
    (Language::Jvm, "java kt scala groovy clj cljc"),
    (Language::Lua, "lua"),
    (Language::OCaml, "ml mli"),
    (Language::Perl, "pl pm"),
    (Language::Php, "php"),
    (Language::Python, "py pyi pyx"),
    (Language::R, "r"),
    (Language::Ruby, "rb rake erb"),
    (Language::Rust, "rs"),
    (Language::Shell, "sh bash zsh bats"),
    (Language::Swift, "swift"),
    (Language::Zig, "zig"),
];

/// Code in these folders is documentation, or data for tests.
const NOT_SOURCE_FOLDERS: &[&str] = &["doc", "docs", "fixtures", "__fixtures__", "testdata"];

/// These are written in a language, and are the settings of a tool.
const SETTINGS_FILES: &[&str] = &["noxfile.py", "conanfile.py", "Gruntfile.js", "gulpfile.js"];

/// A language with this many times fewer files than another is a side language.
const SIDE_LANGUAGE_RATIO: usize = 4;

pub(super) fn all() -> BTreeSet<Language> {
    EXTENSIONS.iter().map(|(language, _)| *language).collect()
}

/// `None` for documentation, data and settings.
fn language_of(path: &Path) -> Option<Language> {
    let name = path.file_name()?.to_str()?;
    let mut folders = path.parent()?.iter().filter_map(|folder| folder.to_str());
    let is_aside = |folder: &str| folder.starts_with('.') || NOT_SOURCE_FOLDERS.contains(&folder);
    // `app.config.ts` among the sources is code, and `vite.config.ts` in the root is not.
    let is_in_root = path.parent() == Some(Path::new(""));
    let is_settings = SETTINGS_FILES.contains(&name) || (is_in_root && name.contains(".config."));
    if name.starts_with('.') || is_settings || folders.any(is_aside) {
        return None;
    }
    let extension = path.extension()?.to_str()?.to_ascii_lowercase();
    let known = EXTENSIONS.iter().find(|(_, all)| all.split(' ').any(|it| it == extension));
    known.map(|(language, _)| *language)
}

/// The languages of the `changed` source files, if the gate was detected and tests none of them.
/// Empty if the gate tests one, if the user chose the gate, or if no source file changed.
pub fn untested_languages(
    tasks: &Tasks,
    changed: impl IntoIterator<Item: AsRef<Path>>,
) -> Vec<Language> {
    let Some(tested) = &tasks.gate_languages else { return Vec::new() };
    let changed = changed.into_iter().filter_map(|path| language_of(path.as_ref()));
    let changed: BTreeSet<_> = changed.collect();
    if tested.iter().any(|language| changed.contains(language)) {
        return Vec::new();
    }
    changed.into_iter().collect()
}

/// How many source files each language has. They are counted only if that is asked.
pub(super) struct Census<'a> {
    sources: &'a Sources<'a>,
    counts: OnceCell<BTreeMap<Language, usize>>,
}

impl<'a> Census<'a> {
    pub fn of(sources: &'a Sources<'a>) -> Self {
        Self { sources, counts: OnceCell::new() }
    }

    pub fn files(&self, language: Language) -> usize {
        let counts = self.counts.get_or_init(|| {
            let mut counts = BTreeMap::new();
            let files = self.sources.files.source_files(self.sources.root);
            for language in files.iter().filter_map(|path| language_of(path)) {
                *counts.entry(language).or_default() += 1;
            }
            counts
        });
        counts.get(&language).copied().unwrap_or_default()
    }

    /// Whether one of `others` has far more files than `language`.
    pub fn is_side_language(&self, language: Language, others: &[Language]) -> bool {
        others.iter().any(|&other| self.files(other) > self.files(language) * SIDE_LANGUAGE_RATIO)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn untested(changed: &str) -> Vec<Language> {
        let tasks = Tasks { gate_languages: Some(vec![Language::JavaScript]), ..Tasks::default() };
        untested_languages(&tasks, changed.split(' '))
    }

    #[test]
    fn a_change_is_untested_only_if_the_gate_tests_none_of_its_languages() {
        assert_eq!(untested("lib/app.ex README.md"), [Language::Elixir]);
        assert_eq!(untested("a.rb b.PHP vite.config.ts"), [Language::Php, Language::Ruby]);
        assert_eq!(untested("lib/app.ex assets/app.tsx"), []);
    }

    #[test]
    fn documentation_data_and_settings_have_no_language() {
        assert_eq!(untested("a.md b.json Makefile docs/conf.py .github/x.py t/fixtures/a.go"), []);
    }

    #[test]
    fn a_gate_that_the_user_chose_is_believed() {
        assert_eq!(untested_languages(&Tasks::tested_by("./gate"), ["lib/app.ex"]), []);
    }
}

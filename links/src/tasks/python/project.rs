//! The files that describe a Python project.

use std::path::Path;

use configparser::ini::{Ini, IniDefault};
use pacts::tasks::Language;
use toml::Value;

use super::{super::manifest, tox::Tox};

pub(super) struct Project<'a> {
    pub folder: &'a Path,
    pyproject: Option<Value>,
    hatch: Option<Value>,
    pub setup_cfg: Option<Ini>,
    pub setup_py: Option<String>,
    pub noxfile: Option<String>,
    pub tox: Option<Tox>,
}

impl<'a> Project<'a> {
    pub fn read(folder: &'a Path) -> Self {
        let pyproject = manifest::toml(&folder.join("pyproject.toml"));
        let in_pyproject = |path| manifest::at(pyproject.as_ref()?, path);
        let hatch = manifest::toml(&folder.join("hatch.toml"));
        Self {
            folder,
            hatch: hatch.or_else(|| in_pyproject("tool.hatch").cloned()),
            setup_cfg: manifest::text(&folder.join("setup.cfg")).and_then(|text| ini(&text)),
            setup_py: manifest::text(&folder.join("setup.py")),
            noxfile: manifest::text(&folder.join("noxfile.py")),
            tox: Tox::read(folder, in_pyproject("tool.tox")),
            pyproject,
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.folder.join(name).exists()
    }

    /// The value at a dotted path in `pyproject.toml`.
    pub fn at(&self, path: &str) -> Option<&Value> {
        manifest::at(self.pyproject.as_ref()?, path)
    }

    pub fn strings_at(&self, path: &str) -> Vec<&str> {
        self.at(path).map(manifest::strings).unwrap_or_default()
    }

    /// The values at these dotted paths in each of Hatch's environments that run tests.
    pub fn in_hatch_environments(&self, keys: &[&str]) -> Vec<&str> {
        let environments = self.hatch.as_ref().and_then(|hatch| hatch.get("envs"));
        let names = ["default", "test", "tests", "hatch-test"];
        let environments = names.iter().filter_map(|name| environments?.get(name));
        let values =
            environments.flat_map(|it| keys.iter().filter_map(move |key| manifest::at(it, key)));
        values.flat_map(manifest::strings).collect()
    }

    /// Whether pip can install the project itself.
    pub fn is_package(&self) -> bool {
        self.at("build-system").is_some() || self.setup_py.is_some()
    }

    /// The folder that holds the project's packages.
    pub fn sources(&self) -> &str {
        let declared = (self.at("tool.setuptools.package-dir").and_then(|folders| folders.get("")))
            .or_else(|| self.at("tool.setuptools.packages.find.where"))
            .or_else(|| self.at("tool.maturin.python-source"))
            .and_then(|folders| manifest::strings(folders).first().copied());
        let holds_packages = |name: &&str| {
            let entries = manifest::entries(&self.folder.join(name));
            let is_package = |it: &String| self.has(&format!("{name}/{it}/__init__.py"));
            let is_plain_src = *name == "src" && !entries.is_empty();
            (is_plain_src || entries.iter().any(is_package))
                && !self.has(&format!("{name}/__init__.py"))
        };
        declared.or_else(|| ["src", "lib"].into_iter().find(holds_packages)).unwrap_or_default()
    }

    /// The language of the extension that installing the project compiles, and its files.
    pub fn native_extension(&self) -> Option<(Language, &'static [&'static str])> {
        let mut build = self.strings_at("build-system.requires").join(" ");
        build += self.setup_py.as_deref().unwrap_or_default();
        build.make_ascii_lowercase();
        let has_any = |words: &[&str]| words.iter().any(|word| build.contains(word));
        if has_any(&["maturin", "setuptools-rust", "setuptools_rust"]) {
            return Some((Language::Rust, &["*.rs", "Cargo.toml", "Cargo.lock"]));
        }
        if has_any(&["extension(", "cython", "cffi", "pybind11", "scikit-build", "meson"]) {
            return Some((
                Language::C,
                &["*.c", "*.cc", "*.cpp", "*.h", "*.hpp", "*.pyx", "*.pxd"],
            ));
        }
        None
    }
}

/// Python's INI, in which an indented line continues the value above it.
pub(super) fn ini(text: &str) -> Option<Ini> {
    let mut syntax = IniDefault::default();
    syntax.multiline = true;
    syntax.enable_inline_comments = false;
    syntax.delimiters = vec!['='];
    let mut ini = Ini::new_from_defaults(syntax);
    ini.read(text.to_owned()).ok()?;
    Some(ini)
}

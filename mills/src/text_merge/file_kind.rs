//! What a file holds, as far as its name tells.

use crate::guard::{
    pattern::{Pattern, any},
    stray_files::is_lockfile,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    Lockfile,
    Changelog,
    /// Documentation.
    Prose,
    /// A list of dependencies or paths.
    Manifest(ManifestFormat),
    /// Programs, settings, and whatever is not known.
    Code,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ManifestFormat {
    Json,
    Toml,
    Ruby,
    Gradle,
    MsBuild,
    Mix,
    /// Each line starts with a name.
    Names,
}

impl FileKind {
    pub fn of(path: &str) -> Self {
        static CHANGELOG: Pattern = any(&[
            r"(?i)^(?:change[-_]?log|changes|history|news|releases|release[-_]?notes)(?:[-_.]v?[\dx.]+)?\.(?:md|markdown|rst|txt|rdoc|adoc)$",
            r"^(?:CHANGELOG|Change[Ll]og|CHANGES|Changes|HISTORY|NEWS)$",
        ]);
        static REQUIREMENTS: Pattern =
            any(&[r"(?:^|/|-)(?:requirements|constraints)[^.]*\.(?:txt|in)$"]);
        let name = path.rsplit('/').next().unwrap_or(path);
        if is_lockfile(path) {
            return Self::Lockfile;
        }
        if CHANGELOG.is_in(name) {
            return Self::Changelog;
        }
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let format = match (name, extension) {
            (_, "md" | "markdown" | "mdx" | "rst" | "rdoc" | "adoc") => return Self::Prose,
            ("package.json" | "composer.json" | "deno.json", _) => ManifestFormat::Json,
            ("Cargo.toml" | "pyproject.toml" | "Pipfile" | "libs.versions.toml", _) => {
                ManifestFormat::Toml
            }
            ("Gemfile", _) | (_, "gemspec") => ManifestFormat::Ruby,
            ("build.gradle" | "build.gradle.kts", _) => ManifestFormat::Gradle,
            ("Directory.Packages.props", _) | (_, "csproj" | "fsproj") => ManifestFormat::MsBuild,
            ("mix.exs", _) => ManifestFormat::Mix,
            ("go.mod" | ".gitignore" | ".dockerignore", _) => ManifestFormat::Names,
            _ if REQUIREMENTS.is_in(path) => ManifestFormat::Names,
            _ => return Self::Code,
        };
        Self::Manifest(format)
    }

    pub fn is_prose(self) -> bool {
        matches!(self, Self::Changelog | Self::Prose)
    }
}

impl ManifestFormat {
    /// What `line` declares, if it is a whole entry.
    pub fn entry_name(self, line: &str) -> Option<&str> {
        static JSON: Pattern = any(&[r#"^"([^"]+)"\s*:\s*\S"#]);
        static TOML: Pattern = any(&[r"^([\w.-]+)\s*=\s*\S", r#"^["'](\w[\w.:/-]*)[^"']*["'],"#]);
        static RUBY: Pattern = any(&[r"^(?:gem|\w+\.add_\w*dependency)\W+([\w.-]+).*[^,]$"]);
        static GRADLE: Pattern = any(&[r#"^\w+[ (]+["']([\w.-]+:[\w.-]+)"#]);
        static MS_BUILD: Pattern = any(&[r#"^<\w+ Include="([^"]+)".*/>$"#]);
        static MIX: Pattern = any(&[r"^\{:(\w+),"]);
        static NAMES: Pattern = any(&[r"^(?:require )?([\w.*/][\w.*/-]*)(?:.*[^\\])?$"]);
        let pattern = match self {
            Self::Json => &JSON,
            Self::Toml => &TOML,
            Self::Ruby => &RUBY,
            Self::Gradle => &GRADLE,
            Self::MsBuild => &MS_BUILD,
            Self::Mix => &MIX,
            Self::Names => &NAMES,
        };
        if super::open_brackets(line) != 0 {
            return None;
        }
        pattern.capture(line.trim())
    }
}

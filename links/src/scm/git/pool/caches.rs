//! Which untracked paths may last from one tree to the next.
//!
//! A known cache is one that its tool checks against the sources. Python's bytecode is not among
//! them, since it is judged by size and whole seconds. Nor is Maven's output, which keeps the
//! classes and resources of sources that are gone.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use glob::{MatchOptions, Pattern};
use pacts::failure::{Failure, Result};

use super::{files, listing::Listing, scan::folders_above};

/// A cache that is recognised by its place, and by one more piece of evidence.
struct KnownCache {
    /// Relative to a tracked folder.
    path: &'static str,
    evidence: Evidence,
}

enum Evidence {
    /// The tracked folder has one of these files.
    Manifest(&'static [&'static str]),
    /// The cache holds this.
    Holds(&'static str),
}

const fn beside(path: &'static str, manifests: &'static [&'static str]) -> KnownCache {
    KnownCache { path, evidence: Evidence::Manifest(manifests) }
}

const fn holding(path: &'static str, entry: &'static str) -> KnownCache {
    KnownCache { path, evidence: Evidence::Holds(entry) }
}

const GRADLE: &[&str] =
    &["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
const NODE: &[&str] = &["package.json"];

const KNOWN: &[KnownCache] = &[
    beside(".angular/cache", &["angular.json"]),
    beside(".build", &["Package.swift"]),
    beside(".gradle", GRADLE),
    beside(".next/cache", NODE),
    beside(".nx/cache", &["nx.json"]),
    beside(".parcel-cache", NODE),
    beside(".stack-work", &["stack.yaml", "package.yaml"]),
    beside(".tox", &["tox.ini", "tox.toml", "pyproject.toml", "setup.cfg"]),
    beside(".turbo", &["turbo.json"]),
    beside(".zig-cache", &["build.zig"]),
    beside("_build", &["mix.exs", "dune-project"]),
    beside("build", GRADLE),
    // Mix compiles native code there, and notes in `_build` that it has.
    beside("deps", &["mix.exs"]),
    beside("node_modules/.cache", NODE),
    beside("node_modules/.vite", NODE),
    // Cargo writes no tag into a folder that something else has made first.
    holding(CARGO_TARGET, CARGO_RECORD),
    holding("dist-newstyle", "cache/plan.json"),
    holding("obj", "project.assets.json"),
];

const TAG: &str = "CACHEDIR.TAG";
const TAG_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";
pub const CARGO_TARGET: &str = "target";
const CARGO_RECORD: &str = ".rustc_info.json";
const CMAKE_RECORD: &str = "CMakeFiles/cmake.check_cache";

/// What `circle.keep` says.
#[derive(Debug)]
pub enum Keep {
    KnownCaches,
    Patterns(Vec<Pattern>),
}

impl Keep {
    /// As in `.gitignore`, a pattern with no slash before its end matches in every folder.
    pub fn new(patterns: Option<&[String]>) -> Result<Self> {
        let Some(patterns) = patterns else { return Ok(Self::KnownCaches) };
        let compile = |text: &String| {
            let name = text.trim_end_matches('/');
            let from_root = if name.contains('/') {
                name.trim_start_matches("./").trim_start_matches('/').to_owned()
            } else {
                format!("**/{name}")
            };
            Pattern::new(&from_root).map_err(|error| {
                Failure::setup(format!("`{text}` in `circle.keep` is no pattern: {}", error.msg))
            })
        };
        patterns.iter().map(compile).collect::<Result<_>>().map(Self::Patterns)
    }

    /// Whether `path`, under `root`, is a cache in a checkout of `listing`.
    pub fn keeps(&self, root: &Path, path: &Path, listing: &Listing) -> bool {
        // The inventory names caches in JSON, which holds only text.
        if listing.has(path) || path.to_str().is_none() {
            return false;
        }
        match self {
            Self::KnownCaches => {
                files::is_folder(&root.join(path))
                    && (is_known(root, path, listing) || is_marked(root, path, listing))
            }
            Self::Patterns(patterns) => {
                let options =
                    MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
                let is_named = |path: &Path| {
                    patterns.iter().any(|pattern| pattern.matches_path_with(path, options))
                };
                is_named(path) || folders_above(path).any(|folder| is_named(folder.as_ref()))
            }
        }
    }

    /// The paths in a cache that its tool does not check, relative to the cache.
    pub fn unchecked_parts(&self, cache: &Path) -> Vec<PathBuf> {
        let mut parts = Vec::new();
        if matches!(self, Self::Patterns(_)) {
            return parts;
        }
        if is_cargos(cache) {
            add_unchecked_by_cargo(cache, Path::new(""), &mut parts);
        } else if files::is_file(&cache.join(CMAKE_RECORD)) {
            // It would hold every option at the default of an earlier tree.
            parts.push("CMakeCache.txt".into());
        }
        parts
    }
}

pub fn is_cargos(cache: &Path) -> bool {
    files::is_folder(cache) && files::is_file(&cache.join(CARGO_RECORD))
}

fn is_known(root: &Path, path: &Path, listing: &Listing) -> bool {
    KNOWN.iter().filter(|known| path.ends_with(known.path)).any(|known| {
        let depth = Path::new(known.path).components().count();
        let owner = path.ancestors().nth(depth).unwrap_or(Path::new(""));
        match known.evidence {
            Evidence::Manifest(names) => names.iter().any(|name| listing.has(owner.join(name))),
            Evidence::Holds(entry) => {
                listing.has_folder(owner) && files::is_file(&root.join(path).join(entry))
            }
        }
    })
}

/// Whether a folder of any name says itself that it is a cache.
fn is_marked(root: &Path, path: &Path, listing: &Listing) -> bool {
    if !path.parent().is_some_and(|parent| listing.has_folder(parent)) {
        return false;
    }
    let folder = root.join(path);
    // These have a tag too. Nothing checks a Python environment, and pytest's cache selects tests.
    if folder.join("pyvenv.cfg").exists() || path.ends_with(".pytest_cache") {
        return false;
    }
    has_tag(&folder) || files::is_file(&folder.join(CMAKE_RECORD))
}

fn has_tag(folder: &Path) -> bool {
    let tag = folder.join(TAG);
    let mut start = [0; TAG_SIGNATURE.len()];
    files::is_file(&tag)
        && File::open(&tag).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == TAG_SIGNATURE
}

/// Cargo checks what it builds in the folder of a profile, such as `debug`. It never removes the
/// program of a target that is gone, nor what tests write beside the profiles. Says whether
/// `folder` has a profile in it.
fn add_unchecked_by_cargo(cache: &Path, folder: &Path, parts: &mut Vec<PathBuf>) -> bool {
    let here = cache.join(folder);
    let is_profile = files::is_file(&here.join(".cargo-lock"));
    let mut has_profile = is_profile;
    let mut unchecked = Vec::new();
    for entry in files::entries(&here) {
        let path = folder.join(entry.file_name());
        let is_folder = files::is_folder(&entry.path());
        if is_profile {
            // Cargo links these here again in every build.
            if !is_folder && entry.path().with_extension("d").exists() {
                unchecked.push(path);
            }
        } else if is_folder && add_unchecked_by_cargo(cache, &path, &mut unchecked) {
            has_profile = true;
        } else if !path.ends_with(TAG) && !path.ends_with(CARGO_RECORD) {
            unchecked.push(path);
        }
    }
    if has_profile || folder.as_os_str().is_empty() {
        parts.append(&mut unchecked);
    }
    has_profile
}

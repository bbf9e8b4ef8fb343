//! Finds, in a command's output, the ignored paths of the user's checkout.

use std::{path::Path, sync::LazyLock};

use regex::Regex;

use crate::log::pattern;

static SAYS_MISSING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix-u)
          no\ such\ file | ENOENT | not\ ?found | does\ ?n[o']t\ exist | no\ module\ named | missing
        | (cannot|can't|could\ ?n[o']t|unable\ to|failed\ to)\ (find|open|read|load|resolve|stat|access|import)
        | no\ rule\ to\ make | no\ matching\ files | permission\ denied | EACCES",
    )
});

/// What looks like a path or a module's name. A bare word counts only in quotes or before a colon.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"['"`‘]([^'"`’\s][^'"`’\n]*)['"`’]|([\w@+.-]*[./][\w@+./-]*\w)|([\w-]+): (?i:no such)"#,
    )
});

/// Copying these would hide that `prepare` does not make them, and a venv cannot be moved.
const MADE_BY_TOOLS: [&str; 9] =
    ["node_modules", ".venv", "venv", "vendor", "target", "__pycache__", ".tox", ".nox", ".gradle"];

/// The ignored path that the output says is missing, or is above what is missing.
pub fn reported_missing<'a>(
    output: &str,
    checkout: &Path,
    ignored: &'a [String],
) -> Option<&'a str> {
    let complaints = output.lines().filter(|line| SAYS_MISSING.is_match(line));
    let mut names = complaints.filter(|line| !is_warning(line)).flat_map(names_in);
    names.find_map(|name| {
        let path = in_project(name, checkout);
        candidates(ignored).find(|ignored| {
            names_file(path, ignored) || is_under(path, ignored) || names_module(path, ignored)
        })
    })
}

/// An ignored file that `lines` name, for whatever reason.
pub fn mentioned<'a>(lines: &str, checkout: &Path, ignored: &'a [String]) -> Option<&'a str> {
    let mut paths = names_in(lines).map(|name| in_project(name, checkout));
    paths.find_map(|path| {
        candidates(ignored).find(|ignored| ignored.contains('.') && names_file(path, ignored))
    })
}

/// The ignored file that most likely holds the project's variables.
pub fn env_file(ignored: &[String]) -> Option<&str> {
    let is_env_file = |path: &&str| {
        let name = path.rsplit('/').next().unwrap_or(path);
        name == ".env" || name.starts_with(".env.")
    };
    candidates(ignored).filter(is_env_file).min_by_key(|path| path.len())
}

fn candidates(ignored: &[String]) -> impl Iterator<Item = &str> {
    let paths = ignored.iter().map(String::as_str);
    paths.filter(|path| !path.split('/').any(|part| MADE_BY_TOOLS.contains(&part)))
}

fn is_warning(line: &str) -> bool {
    line.trim_start().get(..4).is_some_and(|start| start.eq_ignore_ascii_case("warn"))
}

fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let found = NAME.captures_iter(text).filter_map(|found| found.iter().skip(1).flatten().next());
    found.map(|name| name.as_str())
}

/// `name` from the project's root, as far as that can be told. A worktree's folder has the name of
/// the checkout's.
fn in_project<'a>(name: &'a str, checkout: &Path) -> &'a str {
    let root = checkout.file_name().unwrap_or_default().to_string_lossy();
    let inside = name.strip_prefix(&format!("{}/", checkout.display()));
    let inside = inside.or_else(|| Some(name.split_once(&format!("/tree/{root}/"))?.1));
    let mut path = inside.unwrap_or(name).trim_end_matches('/');
    while let Some(rest) = path.strip_prefix("./").or_else(|| path.strip_prefix("../")) {
        path = rest;
    }
    path
}

fn ends_with_parts(path: &str, end: &str) -> bool {
    path.strip_suffix(end).is_some_and(|start| start.is_empty() || start.ends_with('/'))
}

/// The command may have run in a folder below the root. An absolute path that is left may be in a
/// worktree of another name, but may as well be the system's, so it must end in a file's name.
fn names_file(path: &str, ignored: &str) -> bool {
    ends_with_parts(ignored, path)
        || (path.starts_with('/') && ignored.contains('.') && ends_with_parts(path, ignored))
}

fn is_under(path: &str, ignored: &str) -> bool {
    let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
    !path.starts_with('/') && folders.any(|folder| ends_with_parts(ignored, folder))
}

/// An import has no extension, and Python's has dots for slashes.
fn names_module(name: &str, ignored: &str) -> bool {
    let Some((stem, extension)) = ignored.rsplit_once('.') else { return false };
    match extension {
        "py" | "pyi" => ends_with_parts(stem, &name.replace('.', "/")),
        "js" | "cjs" | "mjs" | "jsx" | "ts" | "tsx" | "json" | "rb" => ends_with_parts(stem, name),
        _ => false,
    }
}

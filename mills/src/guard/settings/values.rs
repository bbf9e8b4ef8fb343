//! What the value of a setting or an option means.

use crate::guard::pattern::{Pattern, any};

/// Whether a problem must now be more severe to fail the check.
pub fn tolerates_more(was: Option<&str>, is: Option<&str>) -> bool {
    let severity = |value: &str| match &*value.to_ascii_lowercase() {
        "low" | "info" | "style" | "convention" | "refactor" | "c" | "r" => Some(0),
        "medium" | "moderate" | "default" | "warn" | "warning" | "w" => Some(1),
        "high" | "error" | "e" => Some(2),
        "critical" | "fatal" | "none" | "f" => Some(3),
        _ => None,
    };
    is.and_then(severity) > was.map_or(Some(0), severity).or(Some(3))
}

/// How much a named set of rules asks for.
pub fn preset(name: &str) -> Option<usize> {
    static PRESETS: [Pattern; 5] = [
        any(&[r"(?i:\b(?:none|base|minimal|fast|essential)$)"]),
        any(&[r"(?i:recommended|standard)"]),
        any(&[r"(?i:recommended.*type)"]),
        any(&[r"(?i:strict)"]),
        any(&[r"(?i:strict.*type|strictest|\ball$)"]),
    ];
    PRESETS.iter().rposition(|names| names.is_in(name))
}

/// Whether the path or glob `part` covers only some of what `whole` does.
pub fn is_within(part: &str, whole: &str) -> bool {
    let stem = |path: &'_ str| {
        path.split(['*', '{'])
            .next()
            .unwrap_or(path)
            .trim_end_matches("...")
            .trim_start_matches("./")
            .trim_matches(['.', '/'])
            .to_owned()
    };
    let inner = stem(part);
    let outer = stem(whole);
    let is_glob = whole.contains('*') || whole.ends_with("...");
    inner.len() > outer.len()
        && inner.starts_with(&outer)
        && (is_glob || outer.is_empty() || inner[outer.len()..].starts_with(['/', ':']))
        || inner == outer && whole.contains("**") && !part.contains("**") && part.contains('*')
}

/// The usual home of all of a project's tests or sources.
pub fn is_everything(path: &str) -> bool {
    static EVERYTHING: Pattern =
        any(&[r"\A(?:<rootDir>/|\./)?(?:\.|\.\.\.|tests?|spec|src|lib)?/?(?:\*.*)?$"]);
    EVERYTHING.is_in(path)
}

pub fn number(value: &str) -> Option<f64> {
    value.trim_end_matches('%').parse().ok().filter(|number: &f64| number.is_finite())
}

pub fn switch(value: &str) -> Option<bool> {
    value.to_ascii_lowercase().parse().ok()
}

/// How severe a lint is.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Grade {
    Off,
    Warning,
    Error,
}

pub fn grade(value: &str) -> Option<Grade> {
    match &*value.to_ascii_lowercase() {
        "error" | "deny" | "forbid" | "strict" | "2" => Some(Grade::Error),
        "warn" | "warning" | "basic" | "standard" | "default" | "silent" | "info" | "1" => {
            Some(Grade::Warning)
        }
        "off" | "allow" | "none" | "ignore" | "skip" | "0" => Some(Grade::Off),
        _ => None,
    }
}

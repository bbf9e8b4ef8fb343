//! Recognises, from a failed command's output, that the sandbox denied it something.
//!
//! The kernel reports a denial only to the program. So an error message counts if it names
//! something that the rules close and that is open to the user.

use std::{
    os::unix::fs::FileTypeExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use pacts::failure::Failure;
use regex::Regex;
use rustix::fs::{Access, access};

use super::{super::is_runnable, SandboxInstance, pattern, rules::Right, user::User};
use crate::real;

static REFUSED: LazyLock<Regex> = LazyLock::new(|| {
    pattern("(?i-u)permission denied|PermissionDenied|not permitted|EACCES|EPERM|AccessDenied")
});
static ABSENT: LazyLock<Regex> = LazyLock::new(|| pattern("(?i-u)no such file|ENOENT"));
static UNSET: LazyLock<Regex> = LazyLock::new(|| {
    pattern("(?i-u)not set|must be set|unset|unbound|missing|required|KeyError|NotPresent")
});
static WARNING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)warn"));

/// A quoted value that an assertion wanted to see.
static EXPECTED_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?ix) \b (expected | want(ed)? | to\ (deeply\ )?(equal|contain|include|match|throw))
        (\ (error|message|pattern|substring|value))* [:=]? \s* ("[^"]*" | '[^']*' | `[^`]*`)"#,
    )
});
/// A test's title, or a line of source code that a test runner quotes.
static TITLE_OR_SOURCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^\s* ( [✓✔√●]\s | (not\ )?ok\ \d | ---\ (PASS|FAIL|SKIP) | ===\ RUN | test\ \S+\ \.\.\.
        | (>\s*)? (\d+\ \| | (assert|raise|throw\ new|with\ pytest\.raises)\b) )",
    )
});
/// An absolute path: in quotes, where it may hold spaces, or bare.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"['"`‘](/[^'"`’]+)['"`’]|(?:^|[ \t(=\[]|unix://)(/[^ \t:'"`,)\]]+)"#)
});

/// Cargo gives the path, an empty line, "Caused by:", and then the cause.
const LINES_TO_A_CAUSE: usize = 3;

/// The output without the text that a test only quotes, which says nothing about this run.
pub(super) fn without_test_text(output: &str) -> String {
    let mut kept = String::new();
    for line in output.lines() {
        if !TITLE_OR_SOURCE.is_match(line) {
            let mut from = 0;
            for value in EXPECTED_VALUE.find_iter(line) {
                // In `expected 'a' to equal 'b'`, the first value is the actual one.
                if !line[value.end()..].starts_with(" to ") {
                    kept += &line[from..value.start()];
                    from = value.end();
                }
            }
            kept += &line[from..];
        }
        kept.push('\n');
    }
    kept
}

/// The last path that the output complains of and the sandbox closes, with the missing right.
fn denied_path(output: &str, instance: &SandboxInstance, user: &User) -> Option<(PathBuf, Right)> {
    let lines: Vec<_> = output.lines().collect();
    lines.iter().enumerate().rev().find_map(|(at, line)| {
        let is_cause = at >= LINES_TO_A_CAUSE && lines[at - 1].trim() == "Caused by:";
        let subject =
            if is_cause && !line.contains('/') { lines[at - LINES_TO_A_CAUSE] } else { line };
        if WARNING.is_match(subject.split('/').next().unwrap_or_default()) {
            None
        } else if REFUSED.is_match(line) {
            paths(subject).into_iter().rev().find_map(|path| missing_right(&real(path), instance))
        } else if ABSENT.is_match(line) {
            paths(subject).into_iter().find_map(|path| only_in_users_home(path, instance, user))
        } else if line.contains("out of pty devices") {
            Some(("/dev/pts".into(), Right::Write))
        } else {
            None
        }
    })
}

pub(super) fn of_path(
    output: &str,
    instance: &SandboxInstance,
    user: &User,
    checkout: Option<&Path>,
) -> Option<Failure> {
    let (path, right) = denied_path(output, instance, user)?;
    Some(explain(&path, right, user, checkout))
}

/// What was denied, and the grant that would allow it.
pub(super) fn explain(path: &Path, right: Right, user: &User, checkout: Option<&Path>) -> Failure {
    let (verb, key) = match right {
        Right::Connect => ("connecting to", "sockets"),
        Right::Write => ("writing to", "write"),
        Right::Read | Right::List => ("using", "read"),
    };
    let failure = Failure::setup(format!("the sandbox kept it from {verb} {}", path.display()));
    // With a grant, a gate would test the user's files in place of the branch's.
    if checkout.is_some_and(|checkout| path.starts_with(checkout)) {
        return failure.hint(
            "that is in your checkout, and a command must use the files where it runs: give it a \
             relative path, name untracked files in .worktreeinclude, and install packages with \
             `prepare` under [circle]",
        );
    }
    // Only what exists can be granted, and a folder that holds the home or the checkout is too much.
    let home = user.path("HOME").map(|home| real(&home));
    let is_too_much =
        |folder| home.as_deref().into_iter().chain(checkout).any(|it| it.starts_with(folder));
    let missing = path.ancestors().take_while(|it| !it.exists()).last();
    let action = match missing.zip(missing.and_then(Path::parent)) {
        Some((missing, parent)) if is_too_much(parent) => {
            format!("create {missing:?} and add it")
        }
        Some((_, parent)) => format!("add {parent:?}"),
        None => format!("add {path:?}"),
    };
    let or_write = if right == Right::Read { " (or `write`)" } else { "" };
    let caution = if user.is_secret(path) {
        "; it holds credentials, which every agent and gate would then have"
    } else {
        ""
    };
    failure.hint(format!(
        "to allow that, {action} to `{key}`{or_write} under [sandbox] in {}{caution}",
        user.config_file()
    ))
}

fn paths(line: &str) -> Vec<&Path> {
    let found = PATH.captures_iter(line).filter_map(|it| it.get(1).or(it.get(2)));
    found.map(|path| Path::new(path.as_str().trim_end_matches('.'))).collect()
}

/// The right that the user has on `path` and the sandbox lacks.
fn missing_right(path: &Path, instance: &SandboxInstance) -> Option<(PathBuf, Right)> {
    let existing = path.ancestors().find(|it| it.exists())?;
    let readable = instance.rules.allow(path, Right::Read);
    let (right, needs) = if path.metadata().is_ok_and(|it| it.file_type().is_socket()) {
        (Right::Connect, Access::WRITE_OK)
    } else if existing == path && !readable {
        (Right::Read, Access::READ_OK)
    } else if is_runnable(path) || existing.parent().is_none() {
        // The program that complains, or something like a URL's path.
        return None;
    } else {
        (Right::Write, Access::WRITE_OK)
    };
    if instance.rules.allow(path, right) || access(existing, needs).is_err() {
        return None;
    }
    Some((path.to_owned(), right))
}

/// A file that the user's home has and the sandbox's home lacks.
fn only_in_users_home(
    path: &Path,
    instance: &SandboxInstance,
    user: &User,
) -> Option<(PathBuf, Right)> {
    let relative = real(path).strip_prefix(&instance.home.path).ok()?.to_owned();
    let original = user.resolve(&format!("~/{}", relative.display()))?;
    if original.exists() && !path.exists() { Some((original, Right::Read)) } else { None }
}

pub(super) fn of_variable<'a>(
    output: &str,
    withheld: impl Iterator<Item = &'a str>,
    user: &User,
) -> Option<Failure> {
    let withheld: Vec<_> = withheld.collect();
    let complaints = output.lines().filter(|line| UNSET.is_match(line) && !WARNING.is_match(line));
    let mut words = complaints.flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let name = words.find(|word| withheld.contains(word))?;
    Some(Failure::setup(format!("the sandbox kept the variable {name} from it")).hint(format!(
        "to allow that, add \"{name}\" to `variables` under [sandbox] in {}; every agent and gate \
         would then have it",
        user.config_file()
    )))
}

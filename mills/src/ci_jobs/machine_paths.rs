//! Keeps a job away from the paths of this machine that it would use on a runner.

use std::sync::LazyLock;

use regex::Regex;

use super::{placeholder, vocabulary::is_one_of};

const CHANGE_FILES: &str = ". chmod cp install ln mkdir mv rm rmdir sed source tar tee touch unzip";

/// The system's folders, and the settings in the user's home.
const MACHINE_PATH: &str =
    r#"["']?(?:/(?:etc|home|opt|root|usr|var)/|(?:~|\$HOME|\$\{HOME\})"?/\.)"#;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static NAMED: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\s{MACHINE_PATH}")));
static WRITTEN: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r">\s*{MACHINE_PATH}")));
static TEMPORARY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(^|[\s"'=>])/tmp(/|[\s"']|$)"#));
static GO_PROGRAMS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:\$\(go env GOPATH\)|\$GOPATH|~/go|\$HOME/go)/bin"));

/// Whether the command with these words, in this statement, changes the machine's own files.
pub fn is_changed_by(words: &[String], statement: &str) -> bool {
    let changes_files = words.iter().take(2).any(|word| is_one_of(word, CHANGE_FILES));
    WRITTEN.is_match(statement) || (changes_files && NAMED.is_match(statement))
}

/// `text` with the job's own folders in place of Go's `bin`, and of `/tmp`, which is closed to it.
pub fn redirected(text: &str) -> String {
    let temporary = format!("${{1}}{}${{2}}", placeholder::variable("RUNNER_TEMP"));
    let text = TEMPORARY.replace_all(text, temporary);
    GO_PROGRAMS.replace_all(&text, placeholder::variable("GOBIN")).into_owned()
}

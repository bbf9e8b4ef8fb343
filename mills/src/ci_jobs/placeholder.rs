//! Marks the places in a text whose values are not known when CI files are read.
//!
//! A mark is made of letters, digits and underscores, so the text around it still parses as shell.

use std::{fmt::Write, ops::Range, sync::LazyLock};

use pacts::{ci_jobs::WhyNot, text::shell_word};
use regex::Regex;

const PREFIX: &str = "__RITUALS_";

static MARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!("{PREFIX}([VSU])((?:[0-9a-f]{{2}})*)__")).expect("the pattern is valid")
});

#[derive(Clone, Debug, PartialEq)]
pub enum Placeholder {
    /// This shell variable holds the value when the script runs.
    Variable(String),
    Secret(String),
    /// Only CI knows the value of this expression.
    Unknown(String),
}

impl Placeholder {
    fn mark(&self) -> String {
        let (kind, name) = match self {
            Self::Variable(name) => ('V', name),
            Self::Secret(name) => ('S', name),
            Self::Unknown(expression) => ('U', expression),
        };
        let mut mark = format!("{PREFIX}{kind}");
        for byte in name.bytes() {
            let _ = write!(mark, "{byte:02x}");
        }
        mark + "__"
    }
}

pub fn variable(name: &str) -> String {
    Placeholder::Variable(name.to_owned()).mark()
}

pub fn secret(name: &str) -> String {
    Placeholder::Secret(name.to_owned()).mark()
}

pub fn unknown(expression: &str) -> String {
    Placeholder::Unknown(expression.to_owned()).mark()
}

/// Text that anybody may have chosen. It stands for itself only if it means nothing to a shell.
pub fn untrusted(text: &str, held_in: &str) -> String {
    if shell_word(text) == text && !text.starts_with('-') && !text.contains(PREFIX) {
        return text.to_owned();
    }
    variable(held_in)
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub fn find_all(text: &str) -> Vec<(Range<usize>, Placeholder)> {
    let decode = |found: regex::Captures<'_>| {
        let digits = &found[2];
        let pairs = (0..digits.len()).step_by(2).map(|at| &digits[at..at + 2]);
        let bytes: Vec<u8> = pairs.filter_map(|pair| u8::from_str_radix(pair, 16).ok()).collect();
        let name = String::from_utf8_lossy(&bytes).into_owned();
        let placeholder = match &found[1] {
            "V" if is_variable_name(&name) => Placeholder::Variable(name),
            "S" => Placeholder::Secret(name),
            _ => Placeholder::Unknown(name),
        };
        (found.get_match().range(), placeholder)
    };
    MARK.captures_iter(text).map(decode).collect()
}

pub fn is_settled(text: &str) -> bool {
    !MARK.is_match(text)
}

/// Why `text` cannot be used on this machine. A secret comes before an unknown value.
pub fn obstacle(text: &str) -> Option<WhyNot> {
    let mut obstacle = None;
    for (_, placeholder) in find_all(text) {
        match placeholder {
            Placeholder::Secret(name) => return Some(WhyNot::Secret(name)),
            Placeholder::Unknown(expression) => {
                obstacle.get_or_insert(WhyNot::Expression(expression));
            }
            Placeholder::Variable(_) => {}
        }
    }
    obstacle
}

/// The text before, between and after the placeholders.
pub fn fragments(text: &str) -> Vec<String> {
    MARK.split(text).map(str::to_owned).collect()
}

/// `text` with each placeholder replaced. `with` is also told where the placeholder starts.
pub fn replace(text: &str, mut with: impl FnMut(usize, Placeholder) -> String) -> String {
    let mut replaced = String::new();
    let mut done = 0;
    for (range, placeholder) in find_all(text) {
        replaced += &text[done..range.start];
        replaced += &with(range.start, placeholder);
        done = range.end;
    }
    replaced + &text[done..]
}

/// `text` as one word of a shell command, in which only its variables are expanded.
pub fn quoted(text: &str) -> String {
    let mut word = String::new();
    let mut done = 0;
    for (range, placeholder) in find_all(text) {
        if range.start > done {
            word += &shell_word(&text[done..range.start]);
        }
        if let Placeholder::Variable(name) = placeholder {
            word += &format!("\"${{{name}}}\"");
        }
        done = range.end;
    }
    if done < text.len() || word.is_empty() {
        word += &shell_word(&text[done..]);
    }
    word
}

/// `text` for people.
pub fn readable(text: &str) -> String {
    replace(text, |_, placeholder| match placeholder {
        Placeholder::Variable(name) => format!("${name}"),
        Placeholder::Secret(_) | Placeholder::Unknown(_) => "…".to_owned(),
    })
}

//! Keeping credentials out of the terminal, the journal, prompts, commits and posts.

mod sieve;

use std::{borrow::Cow, ops::Range};

use serde_json::Value;

pub use self::sieve::Sieve;

/// What stands in a secret's place.
pub const HIDDEN: &str = "[secret]";

pub trait Secrets: Send + Sync {
    /// Where `text` holds a known secret or something shaped like one. The spans are in order and
    /// do not overlap.
    fn spans(&self, text: &[u8]) -> Vec<Range<usize>>;

    /// Adds a secret that did not come from the environment, such as a forge client's token.
    fn know(&self, secret: &str);

    fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        replace(text, &self.spans(text.as_bytes()), |_| HIDDEN.to_owned())
    }

    fn hide_in(&self, value: &mut Value) {
        edit_strings(value, &|text| self.hide(text));
    }
}

pub fn replace<'a>(
    text: &'a str,
    spans: &[Range<usize>],
    by: impl Fn(&str) -> String,
) -> Cow<'a, str> {
    if spans.is_empty() {
        return text.into();
    }
    let mut replaced = String::new();
    let mut done = 0;
    for span in spans {
        replaced.extend([&text[done..span.start], &by(&text[span.clone()])]);
        done = span.end;
    }
    (replaced + &text[done..]).into()
}

/// Passes every string in `value` through `edit`, keys included.
pub fn edit_strings(value: &mut Value, edit: &impl Fn(&str) -> Cow<'_, str>) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(edited) = edit(text) {
                *text = edited;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| edit_strings(item, edit)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| edit_strings(field, edit));
            if fields.keys().any(|key| matches!(edit(key), Cow::Owned(_))) {
                let renamed = std::mem::take(fields).into_iter();
                fields.extend(renamed.map(|(key, field)| (edit(&key).into_owned(), field)));
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

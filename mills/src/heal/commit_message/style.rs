//! How a branch writes the subjects of its commits.

use std::sync::LazyLock;

use regex::Regex;

use crate::log::pattern;

/// The parts of a subject. A key at the end counts only in brackets.
static SUBJECT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)^
          (?<first>\[?[A-Z][A-Z0-9]+-[0-9]+\]?:?\ +)?
          (?:
              (?<kind>feat|fix|chore|docs?|tests?|refactor|perf|build|ci|style|revert)
              (?:\((?<scope>[^()]+)\))?!?:\ +
            | (?<area>[a-z][a-z0-9_./-]*:\ +)
          )?
          (?<second>\[?[A-Z][A-Z0-9]+-[0-9]+\]?:?\ +)?
          (?<text>.*?)
          (?<last>\ [(\[][A-Z][A-Z0-9]+-[0-9]+[)\]])?
          $",
    )
});

static TICKET: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Z][A-Z0-9]+-[0-9]+"));

/// Names that look like the key of a ticket.
const NOT_PROJECTS: [&str; 8] = ["UTF", "SHA", "ISO", "CVE", "RFC", "PEP", "AES", "GH"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Style {
    /// A ticket's key with its punctuation, at each of the places where one can stand.
    ticket_first: String,
    ticket_second: String,
    ticket_last: String,
    prefix: Prefix,
    starts_in_lower_case: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
enum Prefix {
    #[default]
    None,
    /// `fix: ` or `fix(scope): `.
    Conventional { scope: Option<String> },
    /// The part of the project, as in `net/http: `.
    Area(String),
}

/// A subject, taken apart.
#[derive(Clone, Debug, PartialEq)]
pub struct Subject {
    pub style: Style,
    /// The conventional type, such as `fix`.
    pub kind: Option<String>,
    /// What it says, without a prefix or a ticket.
    pub text: String,
}

impl Subject {
    pub fn read(line: &str) -> Self {
        let plain = Self { style: Style::default(), kind: None, text: line.to_owned() };
        let Some(parts) = SUBJECT.captures(line) else { return plain };
        let part = |name| parts.name(name).map(|found| found.as_str().to_owned());
        let tickets = ["first", "second", "last"].map(|name| part(name).unwrap_or_default());
        let mut text = part("text").unwrap_or_default();
        let [mut ticket_first, mut ticket_second, mut ticket_last] = tickets;
        for leading in [&mut ticket_second, &mut ticket_first] {
            if ticket_in(leading).is_none() {
                text.insert_str(0, &std::mem::take(leading));
            }
        }
        if ticket_in(&ticket_last).is_none() {
            text += &std::mem::take(&mut ticket_last);
        }

        let kind = part("kind");
        let prefix = match (&kind, part("area")) {
            (Some(_), _) => Prefix::Conventional { scope: part("scope") },
            (None, Some(area)) => Prefix::Area(area),
            (None, None) => Prefix::None,
        };
        // An acronym or a name at the start says nothing about the case.
        let starts_in_lower_case = match text.chars().nth(1) {
            Some(second) if second.is_lowercase() => text.starts_with(char::is_lowercase),
            _ => prefix != Prefix::None,
        };
        let style =
            Style { ticket_first, ticket_second, ticket_last, prefix, starts_in_lower_case };
        Self { style, kind, text }
    }
}

/// The first key of a ticket in `text`.
pub fn ticket_in(text: &str) -> Option<&str> {
    let mut keys = TICKET.find_iter(text).map(|key| key.as_str());
    keys.find(|key| !NOT_PROJECTS.contains(&key.split('-').next().unwrap_or_default()))
}

impl Style {
    pub fn conventional(scope: Option<&str>) -> Self {
        let prefix = Prefix::Conventional { scope: scope.map(str::to_owned) };
        Self { prefix, starts_in_lower_case: true, ..Self::default() }
    }

    /// Has neither a prefix nor a ticket.
    pub fn is_plain(&self) -> bool {
        self.prefix == Prefix::None && !self.has_ticket()
    }

    pub fn is_conventional(&self) -> bool {
        matches!(self.prefix, Prefix::Conventional { .. })
    }

    pub fn has_ticket(&self) -> bool {
        [&self.ticket_first, &self.ticket_second, &self.ticket_last].iter().any(|it| !it.is_empty())
    }

    /// The style of somebody else's commit, without the ticket, scope or area that it was about.
    pub fn in_general(&self) -> Self {
        let prefix = match self.prefix {
            Prefix::Conventional { .. } => Prefix::Conventional { scope: None },
            Prefix::Area(_) | Prefix::None => Prefix::None,
        };
        Self { prefix, starts_in_lower_case: self.starts_in_lower_case, ..Self::default() }
    }

    /// The style with `key` where it has a ticket, or else at the start of the text.
    pub fn with_ticket(&self, key: &str) -> Self {
        if !self.has_ticket() {
            return Self { ticket_second: format!("{key} "), ..self.clone() };
        }
        let replaced = |place: &str| TICKET.replace(place, regex::NoExpand(key)).into_owned();
        Self {
            ticket_first: replaced(&self.ticket_first),
            ticket_second: replaced(&self.ticket_second),
            ticket_last: replaced(&self.ticket_last),
            ..self.clone()
        }
    }

    /// `subject` in this style. Its own scope or area wins, since it knows what has changed.
    pub fn write(&self, subject: &Subject, default_kind: &str) -> String {
        let kind = subject.kind.as_deref().unwrap_or(default_kind);
        let prefix = match (&self.prefix, &subject.style.prefix) {
            (Prefix::Conventional { .. }, Prefix::Conventional { scope: Some(scope) })
            | (Prefix::Conventional { scope: Some(scope) }, _) => format!("{kind}({scope}): "),
            (Prefix::Conventional { scope: None }, _) => format!("{kind}: "),
            (Prefix::Area(_), Prefix::Area(area)) | (Prefix::Area(area), _) => area.clone(),
            (Prefix::None, _) => String::new(),
        };
        let text = with_case(&subject.text, self.starts_in_lower_case);
        let Self { ticket_first, ticket_second, ticket_last, .. } = self;
        format!("{ticket_first}{prefix}{ticket_second}{text}{ticket_last}")
    }
}

/// Changes the first letter, unless the first word is a name such as `HTTP` or `parse_url`.
fn with_case(text: &str, is_lower_case: bool) -> String {
    let mut letters = text.chars();
    let Some(first) = letters.next() else { return String::new() };
    let rest = letters.as_str();
    let rest_of_word = rest.split(' ').next().unwrap_or_default();
    if !rest_of_word.chars().all(|letter| letter.is_lowercase() || letter == '-') {
        return text.to_owned();
    }
    if is_lower_case {
        return format!("{}{rest}", first.to_lowercase());
    }
    format!("{}{rest}", first.to_uppercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_is_written_in_the_style_of_another() {
        let cases = [
            ("Round prices", "count it", "Count it"),
            ("round prices", "Count it", "count it"),
            ("Round prices", "fix(core): count it", "Count it"),
            ("Round prices", "parse_url takes bytes", "parse_url takes bytes"),
            ("feat: round prices", "Count it", "fix: count it"),
            ("feat: round prices", "HTTP errors count", "fix: HTTP errors count"),
            ("feat(core)!: Round prices", "count it", "fix(core): Count it"),
            ("feat(core): round prices", "test(cart)!: count it", "test(cart): count it"),
            ("SHOP-7 Round prices", "Count it", "SHOP-7 Count it"),
            ("SHOP-7 Round prices", "SHOP-7 Count it", "SHOP-7 Count it"),
            ("[SHOP-7] feat: round prices", "Count it", "[SHOP-7] fix: count it"),
            ("feat(core): SHOP-7: round", "Count it", "fix(core): SHOP-7: count it"),
            ("Round prices (SHOP-7)", "Count it", "Count it (SHOP-7)"),
            ("net/http: round prices", "Count it", "net/http: count it"),
            ("UTF-8 prices", "Count it", "Count it"),
            ("Round prices", "SHA-1 sums count", "SHA-1 sums count"),
        ];
        for (example, subject, expected) in cases {
            let style = Subject::read(example).style;
            assert_eq!(style.write(&Subject::read(subject), "fix"), expected, "{example}");
        }
    }
}

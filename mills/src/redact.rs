//! Knows this user's secrets, and finds them in text.

mod guard;
pub(crate) mod included;
mod journal;
mod view;

use std::{
    borrow::Cow,
    collections::BTreeMap,
    ops::Range,
    sync::{Mutex, PoisonError, RwLock},
};

use pacts::{
    secret::{Secrets, edit_strings, replace},
    text::digest,
};
use serde::{Serialize, de::DeserializeOwned};

pub use self::{guard::SecretAwareGuard, journal::RedactingJournal, view::RedactingView};
use crate::secret::{self, Openings};

// This list is shorter than that of the variables which are withheld from programs, since the guard
// refuses to commit any value that is hidden.
const NAME_PARTS: &[&str] = &[
    "ACCESSKEY",
    "APIKEY",
    "CREDENTIAL",
    "PASSPHRASE",
    "PASSWD",
    "PASSWORD",
    "PRIVATEKEY",
    "SECRET",
    "TOKEN",
];
const NAME_ENDS: &[&str] = &["_AUTH", "_BEARER", "_CREDS", "_KEY", "_PASS", "_PAT", "_PWD"];

const SEAL_PREFIX: &str = "[secret ";
/// Enough to tell one user's secrets apart, and too few to test a guess against.
const SEAL_DIGITS: usize = 6;

/// A shorter value would match ordinary text.
const MIN_SECRET_BYTES: usize = 8;

struct Known {
    values: Vec<String>,
    openings: Box<Openings>,
}

pub struct Redactor {
    known: RwLock<Option<Known>>,
    /// What a seal in the journal may stand for, by seal.
    sealed: Mutex<BTreeMap<String, String>>,
}

impl Redactor {
    pub fn new(env: &BTreeMap<String, String>) -> Self {
        let redactor = Self { known: RwLock::default(), sealed: Mutex::default() };
        let secret = env.iter().filter(|(name, value)| holds_secret(name, value.trim()));
        secret.for_each(|(_, value)| redactor.know(value));
        redactor.learn(env);
        redactor
    }

    /// Lets a resume put back the secrets that `source` holds.
    pub fn learn(&self, source: &impl Serialize) {
        let mut source = serde_json::to_value(source).unwrap_or_default();
        edit_strings(&mut source, &|text| self.seal(text));
    }

    /// `value` with the secrets put back that this run has met too.
    pub fn unsealed<T: Clone + Serialize + DeserializeOwned>(&self, value: &T) -> T {
        edited(value, |text| self.unseal(text))
    }

    pub(crate) fn sealed<T: Clone + Serialize + DeserializeOwned>(&self, value: &T) -> T {
        edited(value, |text| self.seal(text))
    }

    /// Replaces each secret with a seal: a mark that tells secrets apart, and reveals none.
    pub(crate) fn seal<'a>(&self, text: &'a str) -> Cow<'a, str> {
        replace(text, &self.spans(text.as_bytes()), |secret| {
            let seal = format!("{SEAL_PREFIX}{}]", &digest([secret])[..SEAL_DIGITS]);
            let mut sealed = self.sealed.lock().unwrap_or_else(PoisonError::into_inner);
            sealed.insert(seal.clone(), secret.to_owned());
            seal
        })
    }

    fn known_spans(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        if let Some(Known { values, openings }) =
            &*self.known.read().unwrap_or_else(PoisonError::into_inner)
        {
            for at in
                std::iter::successors(openings.next(text, 0), |at| openings.next(text, at + 1))
            {
                let here = values.iter().filter(|value| text[at..].starts_with(value.as_bytes()));
                spans.extend(here.map(|value| at..at + value.len()));
            }
        }
        spans
    }

    fn unseal<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if !text.contains(SEAL_PREFIX) {
            return text.into();
        }
        let sealed = self.sealed.lock().unwrap_or_else(PoisonError::into_inner);
        sealed
            .iter()
            .fold(text.to_owned(), |text, (seal, secret)| text.replace(seal, secret))
            .into()
    }
}

/// Whether `text` came from the journal with a secret that could not be put back.
pub(crate) fn has_seal(text: &str) -> bool {
    let is_rest = |rest: &str| {
        rest.split_once(']').is_some_and(|(digits, _)| {
            digits.len() == SEAL_DIGITS && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
        })
    };
    text.split(SEAL_PREFIX).skip(1).any(is_rest)
}

/// Only strings are edited, so the value still fits its type.
fn edited<T: Clone + Serialize + DeserializeOwned>(
    value: &T,
    edit: impl Fn(&str) -> Cow<'_, str>,
) -> T {
    let edited = serde_json::to_value(value).and_then(|mut json| {
        edit_strings(&mut json, &edit);
        pacts::json::from_value(&json)
    });
    edited.unwrap_or_else(|_| value.clone())
}

/// A path, a number or a short word such as `postgres` is no secret, and would match
/// ordinary text.
fn holds_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let named = NAME_PARTS.iter().any(|part| name.contains(part))
        || NAME_ENDS.iter().any(|end| name.ends_with(end));
    let least =
        if value.bytes().all(|byte| byte.is_ascii_lowercase()) { 10 } else { MIN_SECRET_BYTES };
    let is_path = value.starts_with(['/', '~', '.'])
        && ["FILE", "PATH", "DIR", "CREDENTIALS", "CREDS", "PWD"]
            .iter()
            .any(|end| name.ends_with(end));
    named && value.len() >= least && !is_path && value.parse::<u32>().is_err()
}

impl Secrets for Redactor {
    fn know(&self, secret: &str) {
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        let known = known.get_or_insert_with(|| Known {
            values: Vec::new(),
            openings: Box::new(Openings::NONE),
        });
        // Each line counts by itself, since output is searched line by line.
        for line in secret.lines().map(str::trim).filter(|line| line.len() >= MIN_SECRET_BYTES) {
            known.openings.add(line.as_bytes());
            known.values.push(line.to_owned());
        }
    }

    fn spans(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut spans: Vec<_> = secret::spans(text).into_iter().map(|(span, _)| span).collect();
        spans.extend(self.known_spans(text));
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        spans
    }
}

#[cfg(test)]
mod tests {
    use pacts::{process::is_withheld, secret::Sieve};

    use super::*;

    fn redactor(env: &[(&str, &str)]) -> Redactor {
        Redactor::new(
            &env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        )
    }

    #[test]
    fn known_values_and_token_shapes_are_hidden() {
        let token = format!("ghp_{}", "A1".repeat(18));
        let redactor = redactor(&[("GITEA_TOKEN", "0123abcd4567\n"), ("GH_TOKEN", &token)]);
        let text = format!("a 0123abcd4567 b {token}. c");
        assert_eq!(redactor.hide(&text), "a [secret] b [secret]. c");
    }

    #[test]
    fn ordinary_values_of_secret_sounding_variables_are_not() {
        let env = [
            ("POSTGRES_PASSWORD", "postgres"),
            ("MAX_TOKENS", "10000000"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/login.json"),
            ("START_PWD", "/srv/application"),
            ("EDITOR", "emacsclient-29"),
        ];
        let text = env.map(|(_, value)| value).join(" ");
        assert_eq!(redactor(&env).hide(&text), text);
    }

    #[test]
    fn a_seal_opens_only_for_one_who_has_the_secret() {
        let env = [("DEPLOY_KEY", "open-sesame-1")];
        let sealed = redactor(&env).seal("use open-sesame-1").into_owned();
        assert!(!sealed.contains("sesame"));
        assert_eq!(redactor(&env).unseal(&sealed), "use open-sesame-1");
        assert_eq!(redactor(&[]).unseal(&sealed), sealed);
    }

    #[test]
    fn what_is_hidden_for_its_name_is_also_withheld() {
        for name in NAME_PARTS.iter().chain(NAME_ENDS).map(|part| format!("DB{part}")) {
            assert!(is_withheld(&name, "open-sesame-1"), "{name}");
        }
        for name in ["MYSQL_PWD", "MINIO_ACCESSKEY", "API_BEARER", "REGISTRY_CREDS"] {
            assert_eq!(redactor(&[(name, "open-sesame-1")]).hide("open-sesame-1"), "[secret]");
        }
    }

    #[test]
    fn a_long_line_is_not_parted_between_a_secret_and_what_shows_it_to_be_one() {
        let redactor = redactor(&[]);
        let rest = ".".repeat(9000);
        for (lead, end) in [("Authorization: Bearer ", " "), ("https://user:", "@host ")] {
            let line = format!("{lead}a1B2c3D4e5{end}{rest}");
            for first in 8100..8300 {
                let mut sieve = Sieve::new(&redactor);
                let mut sifted = Vec::new();
                for chunk in [&line[..first], &line[first..], ""] {
                    let mut chunk = chunk.as_bytes().to_vec();
                    sieve.sift(&mut chunk);
                    sifted.extend(chunk);
                }
                assert!(sifted == format!("{lead}[secret]{end}{rest}").as_bytes(), "at {first}");
            }
        }
    }
}

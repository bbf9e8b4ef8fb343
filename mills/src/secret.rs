//! Finds text that has the shape of a credential.
//!
//! It runs on every command's output, so it is one pass over the bytes, with nothing to compile.

use std::ops::Range;

/// A token that starts with one of `prefixes` and goes on for at least `min_length` bytes, which are
/// letters, digits or among `also`.
struct Shape {
    kind: &'static str,
    prefixes: &'static [&'static str],
    min_length: usize,
    also: &'static [u8],
}

const fn shape(
    kind: &'static str,
    prefixes: &'static [&'static str],
    min_length: usize,
    also: &'static [u8],
) -> Shape {
    Shape { kind, prefixes, min_length, also }
}

/// The first that fits wins, so a longer prefix comes before one that starts it.
const SHAPES: &[Shape] = &[
    shape("GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], 30, b"_"),
    shape("GitHub token", &["github_pat_"], 40, b"_"),
    shape("GitLab token", &["glpat-", "gldt-", "glrt-", "glcbt-", "glptt-", "gloas-"], 20, b"_-."),
    shape("Anthropic key", &["sk-ant-"], 24, b"_-"),
    shape("OpenAI key", &["sk-proj-", "sk-svcacct-", "sk-admin-"], 24, b"_-"),
    shape("OpenAI key", &["sk-"], 32, b""),
    shape("AWS key id", &["AKIA", "ASIA"], 16, b""),
    shape("Google key", &["AIza"], 35, b"_-"),
    shape("Google token", &["ya29.", "GOCSPX-"], 24, b"_-."),
    shape(
        "Slack token",
        &["xoxa-", "xoxb-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "xapp-"],
        20,
        b"-",
    ),
    shape("Slack webhook", &["hooks.slack.com/services/"], 30, b"/"),
    shape("npm token", &["npm_"], 36, b""),
    shape("PyPI token", &["pypi-Ag"], 40, b"_-"),
    shape("crates.io token", &["cio"], 32, b""),
    shape("RubyGems key", &["rubygems_"], 48, b""),
    shape("Stripe key", &["sk_live_", "rk_live_", "sk_test_", "rk_test_", "whsec_"], 20, b""),
    shape("Hugging Face token", &["hf_"], 34, b""),
    shape("Docker token", &["dckr_pat_"], 24, b"_-"),
];

/// A header or variable whose value is a credential, whatever its shape.
const NAMES: &[(&str, &str)] = &[
    ("authorization", "authorization header"),
    ("private-token", "authorization header"),
    ("x-api-key", "authorization header"),
    ("aws_secret_access_key", "AWS secret key"),
    ("aws_session_token", "AWS session token"),
    ("_authtoken", "npm token"),
];

const SCHEMES: [&str; 3] = ["bearer ", "basic ", "token "];

/// How much of a token is read to distinguish it from a word or a placeholder.
const SAMPLE_BYTES: usize = 64;

type Span = (Range<usize>, &'static str);

/// The pairs of bytes that a secret can start with. Most text is skipped by this table alone.
pub(crate) struct Openings([bool; 1 << 16]);

impl Openings {
    pub const NONE: Self = Self([false; 1 << 16]);

    pub const fn add(&mut self, sought: &[u8]) {
        self.0[(sought[0] as usize) << 8 | sought[1] as usize] = true;
    }

    pub fn next(&self, text: &[u8], mut at: usize) -> Option<usize> {
        let last = text.len().saturating_sub(1);
        while at < last {
            if self.0[(text[at] as usize) << 8 | text[at + 1] as usize] {
                return Some(at);
            }
            at += 1;
        }
        None
    }
}

static OPENINGS: Openings = {
    let mut openings = Openings::NONE;
    openings.add(b"-----");
    openings.add(b"://");
    openings.add(b"eyJ");
    let mut shapes = SHAPES;
    while let [shape, rest @ ..] = shapes {
        let mut prefixes = shape.prefixes;
        while let [prefix, rest @ ..] = prefixes {
            openings.add(prefix.as_bytes());
            prefixes = rest;
        }
        shapes = rest;
    }
    let mut names = NAMES;
    while let [(name, _), rest @ ..] = names {
        let first = name.as_bytes()[0];
        let second = name.as_bytes()[1];
        openings.add(&[first, second]);
        openings.add(&[first.to_ascii_uppercase(), second]);
        openings.add(&[first.to_ascii_uppercase(), second.to_ascii_uppercase()]);
        names = rest;
    }
    openings
};

/// The credentials in `text`, each with its kind. The spans are in order and do not overlap.
pub fn spans(text: impl AsRef<[u8]>) -> Vec<Span> {
    let text = text.as_ref();
    let mut found = Vec::new();
    let mut from = 0;
    while let Some(at) = OPENINGS.next(text, from) {
        let span = match text[at] {
            b'-' => private_key(text, at),
            b':' => url_password(text, at),
            byte if (byte.is_ascii_alphabetic() || byte == b'_') && starts_word(text, at) => {
                token(text, at).or_else(|| web_token(text, at)).or_else(|| named_value(text, at))
            }
            _ => None,
        };
        from = span.as_ref().map_or(at + 1, |(range, _)| range.end);
        found.extend(span);
    }
    found
}

/// A word also starts after `\n` written out, after `%3D` and after a colour code.
fn starts_word(text: &[u8], at: usize) -> bool {
    match &text[..at] {
        [] | [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] => true,
        [code @ .., b'm'] => {
            let mut code = code.iter().rev().take(24);
            code.find(|byte| !matches!(byte, b'0'..=b'9' | b';')) == Some(&b'[')
        }
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

/// How many bytes at the start of `text` are letters, digits or among `also`.
fn token_length(text: &[u8], also: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || also.contains(byte)).count()
}

fn sample<'a>(text: &'a [u8], also: &[u8]) -> &'a [u8] {
    &text[..token_length(&text[..text.len().min(SAMPLE_BYTES)], also)]
}

/// Lower-case words joined by dashes are a name, and not a token.
fn is_random(sample: &[u8]) -> bool {
    sample.iter().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
}

/// The end of the token at `from`. A full stop after it belongs to the sentence.
fn end_of(text: &[u8], from: usize, also: &[u8]) -> usize {
    let token = &text[from..from + token_length(&text[from..], also)];
    from + token.iter().rposition(|&byte| byte != b'.').map_or(0, |last| last + 1)
}

fn token(text: &[u8], at: usize) -> Option<Span> {
    let rest = &text[at..];
    SHAPES.iter().find_map(|shape| {
        let mut prefixes = shape.prefixes.iter().map(|prefix| prefix.as_bytes());
        let prefix = prefixes.find(|prefix| prefix[0] == rest[0] && rest.starts_with(prefix))?;
        let body = sample(&rest[prefix.len()..], shape.also);
        if body.len() < shape.min_length || !is_random(body) {
            return None;
        }
        Some((at..end_of(text, at + prefix.len(), shape.also), shape.kind))
    })
}

/// Three parts, of which the first two are JSON objects in base64.
fn web_token(text: &[u8], at: usize) -> Option<Span> {
    // Not from the middle of a part, or a long run would be read once for each dash in it.
    if !text[at..].starts_with(b"eyJ") || matches!(text[..at], [.., b'-' | b'_']) {
        return None;
    }
    let part = |from: usize| from + token_length(&text[from..], b"_-");
    let header = part(at);
    if !text[header..].starts_with(b".eyJ") {
        return None;
    }
    let claims = part(header + 1);
    if !text[claims..].starts_with(b".") {
        return None;
    }
    let signature = part(claims + 1);
    Some((at..signature, "JSON web token"))
}

fn starts_with_ignoring_case(text: &[u8], word: &str) -> bool {
    text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
}

fn named_value(text: &[u8], at: usize) -> Option<Span> {
    const VALUE: &[u8] = b"_-.+/=~";
    let (name, kind) =
        NAMES.iter().find(|(name, _)| starts_with_ignoring_case(&text[at..], name))?;
    let after = &text[at + name.len()..];
    let separator =
        &after[..after.iter().take_while(|byte| b"\"'\\ \t:=>]".contains(byte)).count()];
    if !separator.iter().any(|byte| matches!(byte, b':' | b'=')) {
        return None;
    }
    let from = at + name.len() + separator.len();
    let scheme = SCHEMES.iter().find(|scheme| starts_with_ignoring_case(&text[from..], scheme));
    let from = from + scheme.map_or(0, |scheme| scheme.len());
    let value = sample(&text[from..], VALUE);
    // With no scheme before it, the value may be code: `authorization = request.headers`.
    let fits = match scheme {
        Some(_) => value.len() >= 8 && is_random(&value[1..]),
        None => value.len() >= 16 && value.iter().any(u8::is_ascii_digit),
    };
    if !fits {
        return None;
    }
    Some((from..end_of(text, from, VALUE), *kind))
}

fn url_password(text: &[u8], at: usize) -> Option<Span> {
    let rest = text[at..].strip_prefix(b"://")?;
    let ends = |byte: &u8| byte.is_ascii_whitespace() || b"/?#\"'`<>\\".contains(byte);
    let authority = rest.split(ends).next()?;
    let login = &authority[..authority.iter().rposition(|&byte| byte == b'@')?];
    let start = login.iter().position(|&byte| byte == b':')? + 1;
    let is_placeholder = matches!(login[start..], [] | [b'$' | b'{' | b'*' | b'[', ..]);
    if is_placeholder {
        return None;
    }
    let from = at + "://".len();
    Some((from + start..from + login.len(), "password in a URL"))
}

/// Up to the closing line or, in output that was cut short, to the end of the base64.
fn private_key(text: &[u8], at: usize) -> Option<Span> {
    let label = |from: usize, opening: &str| {
        let rest = text[from..].strip_prefix(opening.as_bytes())?;
        let name = &rest[..token_length(rest, b" ")];
        let is_key = name.ends_with(b"PRIVATE KEY") || name.ends_with(b"PRIVATE KEY BLOCK");
        let closed = rest[name.len()..].starts_with(b"-----");
        if !is_key || !closed {
            return None;
        }
        Some(from + opening.len() + name.len() + "-----".len())
    };
    let mut next = label(at, "-----BEGIN ")?;
    // Headers, quotes and line prefixes may stand between the lines of base64, but nothing long.
    let mut end = next;
    let mut has_body = false;
    while next < text.len() && next - end < 4 * SAMPLE_BYTES {
        if text[next..].starts_with(b"-----") {
            end = label(next, "-----END ").unwrap_or(end);
            break;
        }
        let line = token_length(&text[next..], b"+/=");
        next += line.max(1);
        if line >= 32 {
            end = next;
            has_body = true;
        }
    }
    if has_body { Some((at..end, "private key")) } else { None }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn body(length: usize) -> String {
        "a1B2c3D4e5".chars().cycle().take(length).collect()
    }

    fn masked(text: &str) -> String {
        let mut masked = text.to_owned();
        for (range, kind) in spans(text).into_iter().rev() {
            masked.replace_range(range, &format!("<{kind}>"));
        }
        masked
    }

    #[test]
    fn every_prefix_is_found_at_its_length_and_not_below() {
        for shape in SHAPES {
            for prefix in shape.prefixes {
                let whole = format!("é={prefix}{}.", body(shape.min_length));
                assert_eq!(masked(&whole), format!("é=<{}>.", shape.kind));
                assert_eq!(spans(format!("{prefix}{}", body(shape.min_length - 1))), []);
            }
        }
    }

    #[test]
    fn a_token_is_found_after_an_escape() {
        for before in ["\\n", "%3D", "\x1b[1;31m", "TOKEN_"] {
            let text = format!("{before}ghp_{}", body(36));
            assert_eq!(masked(&text), format!("{before}<GitHub token>"));
        }
    }

    #[test]
    fn only_the_value_of_a_header_or_a_login_is_secret() {
        let value = body(20);
        let cases = [
            ("> Authorization: Bearer ", "\r\n", "authorization header"),
            ("{\"authorization\": \"Basic ", "\"}", "authorization header"),
            ("AWS_SECRET_ACCESS_KEY=", "", "AWS secret key"),
            ("https://author:", "@example.com/a@b", "password in a URL"),
        ];
        for (before, after, kind) in cases {
            assert_eq!(
                masked(&[before, &value, after].concat()),
                format!("{before}<{kind}>{after}")
            );
        }
        assert_eq!(masked(&format!("(eyJ{value}.eyJ{value}.{value})")), "(<JSON web token>)");
    }

    #[test]
    fn a_private_key_is_found_whole_or_cut_short() {
        let [begin, end] = ["BEGIN", "END"].map(|edge| format!("-----{edge} RSA PRIVATE KEY-----"));
        let line = body(64);
        for break_ in ["\n", "\r\n", "\\n"] {
            let key = [&*begin, &line, &line, "AB==", &end].join(break_);
            assert_eq!(masked(&format!("a {key} b")), "a <private key> b");
        }
        assert_eq!(masked(&format!("{begin}\n{line}\ncut here")), "<private key>\ncut here");
        assert_eq!(spans(format!("starts with {begin} and ends with {end}")), []);
    }

    #[test]
    fn names_code_and_placeholders_are_not_secrets() {
        let text = "task-runner sk-ant-this-is-only-a-long-branch-name npm_config_cache \
            ssh://git@example.com:22/a https://author:${TOKEN}@example.com http://localhost:80/a@b \
            Authorization: Bearer $TOKEN, authorization = request.headers.authorization";
        assert_eq!(spans(text), []);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn spans_are_in_order_and_on_character_boundaries(
            text in "(ghp_|eyJ|://|x-api-key|[:@. é\n-]|[a-zA-Z0-9]{1,40}){0,30}",
        ) {
            let mut end = 0;
            for (range, _) in spans(&text) {
                prop_assert!(end <= range.start && range.start < range.end);
                end = range.end;
                prop_assert!(text.get(range).is_some());
            }
        }
    }
}

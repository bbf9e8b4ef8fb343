//! Tells code from comments and strings. It never fails: what it cannot read is code.

use super::pattern::Span;

/// A way to write a comment or a literal.
#[derive(Clone, Copy)]
pub enum Form {
    LineComment(&'static str),
    BlockComment,
    NestedBlockComment,
    /// From `=begin` to `=end`.
    EmbeddedDocument,
    /// A string that ends with its line at the latest.
    Line(&'static str),
    /// As `Line("'")`, unless it follows a letter, as in the text of JSX.
    Apostrophe,
    Multiline(&'static str),
    /// Between backticks, with no escapes.
    Verbatim,
    Template,
    /// `r#"…"#`
    Raw,
    /// `'x'`, which a lifetime is not.
    Character,
    Regex,
    Heredoc,
    /// `%q(…)`
    Percent,
}

#[derive(Default)]
pub struct Lexed {
    pub comments: Vec<Span>,
    pub strings: Vec<Span>,
}

pub fn lex(text: &str, forms: &[Form]) -> Lexed {
    let text = text.as_bytes();
    let mut lexed = Lexed::default();
    let mut at = 0;
    let mut heredoc = None;
    while at < text.len() {
        if let Some(label) = heredoc.take_if(|_| text[at] == b'\n') {
            let end = at + heredoc_length(&text[at..], label);
            lexed.strings.push(at..end);
            at = end;
            continue;
        }
        if !b"/#=\"'`r<%".contains(&text[at]) {
            at += 1;
            continue;
        }
        let (before, rest) = text.split_at(at);
        let found = forms.iter().find_map(|form| Some((form, form.length(before, rest)?)));
        let end = text.len().min(at + found.map_or(1, |(_, length)| length));
        match found {
            None => {}
            Some((Form::Heredoc, _)) => heredoc = heredoc_label(rest),
            Some((form, _)) if form.is_comment() => lexed.comments.push(at..end),
            Some(_) => lexed.strings.push(at..end),
        }
        at = end;
    }
    lexed
}

impl Form {
    fn is_comment(self) -> bool {
        use Form::*;
        matches!(self, LineComment(_) | BlockComment | NestedBlockComment | EmbeddedDocument)
    }

    /// How much of `rest` is in this form, if it starts so.
    fn length(self, before: &[u8], rest: &[u8]) -> Option<usize> {
        let opens = |with: &str| rest.starts_with(with.as_bytes());
        let in_word = before.last().is_some_and(|&byte| is_word(byte));
        match self {
            Self::LineComment(sign) => opens(sign).then(|| line_length(rest)),
            Self::BlockComment => opens("/*").then(|| past(rest, 2, b"*/")),
            Self::NestedBlockComment => opens("/*").then(|| nested(rest, 0, b"/*", b"*/")),
            Self::EmbeddedDocument => (opens("=begin") && matches!(before, [] | [.., b'\n']))
                .then(|| past(rest, 0, b"\n=end")),
            Self::Line(quote) => opens(quote).then(|| quoted(rest, quote, false)),
            Self::Apostrophe => (opens("'") && !in_word).then(|| quoted(rest, "'", false)),
            Self::Multiline(quote) => opens(quote).then(|| quoted(rest, quote, true)),
            Self::Verbatim => opens("`").then(|| past(rest, 1, b"`")),
            Self::Template => opens("`").then(|| template(rest)),
            Self::Raw => {
                let hashes = rest.strip_prefix(b"r")?.iter().take_while(|&&b| b == b'#').count();
                let closer = || [b"\"", &rest[1..=hashes]].concat();
                (rest.get(hashes + 1) == Some(&b'"')).then(|| past(rest, hashes + 2, &closer()))
            }
            Self::Character => match rest {
                [b'\'', b'\\' | 0x80.., ..] | [b'\'', _, b'\'', ..] => {
                    Some(quoted(rest, "'", false))
                }
                _ => None,
            },
            Self::Regex => (opens("/") && expects_value(before)).then(|| regex(rest)),
            Self::Heredoc => heredoc_label(rest).map(|_| 2),
            Self::Percent => {
                let [b'%', b'q' | b'Q' | b'r', open, ..] = *rest else { return None };
                let close = b")]}>"[b"([{<".iter().position(|&byte| byte == open)?];
                Some(nested(rest, 2, &[open], &[close]))
            }
        }
    }
}

pub fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

fn line_length(text: &[u8]) -> usize {
    text.iter().position(|&byte| byte == b'\n').unwrap_or(text.len())
}

fn past(text: &[u8], from: usize, closer: &[u8]) -> usize {
    let found = text[from..].windows(closer.len()).position(|window| window == closer);
    found.map_or(text.len(), |at| from + at + closer.len())
}

fn nested(text: &[u8], mut at: usize, opener: &[u8], closer: &[u8]) -> usize {
    let mut depth = 0;
    while at < text.len() {
        if text[at..].starts_with(opener) {
            (depth, at) = (depth + 1, at + opener.len());
        } else if text[at..].starts_with(closer) {
            (depth, at) = (depth - 1, at + closer.len());
            if depth == 0 {
                break;
            }
        } else {
            at += 1;
        }
    }
    at
}

fn quoted(text: &[u8], quote: &str, spans_lines: bool) -> usize {
    let mut at = quote.len();
    while at < text.len() {
        match text[at] {
            b'\\' => at += 2,
            b'\n' if !spans_lines => break,
            _ if text[at..].starts_with(quote.as_bytes()) => return at + quote.len(),
            _ => at += 1,
        }
    }
    at
}

fn template(text: &[u8]) -> usize {
    let mut at = 1;
    while at < text.len() {
        match text[at..] {
            [b'\\', ..] => at += 2,
            [b'$', b'{', ..] => at = nested(text, at + 1, b"{", b"}"),
            [b'`', ..] => return at + 1,
            _ => at += 1,
        }
    }
    at
}

/// Whether a slash here starts a regular expression, and does not divide.
fn expects_value(before: &[u8]) -> bool {
    let before = before.trim_ascii_end();
    before.last().is_none_or(|byte| b"(,=:[!&|?{;~".contains(byte))
        || [&b"return"[..], b"=>", b"match", b"when"].iter().any(|word| before.ends_with(word))
}

fn regex(text: &[u8]) -> usize {
    let mut at = 1;
    let mut in_class = false;
    while at < text.len() && text[at] != b'\n' {
        match text[at] {
            b'\\' => at += 1,
            b'[' => in_class = true,
            b']' => in_class = false,
            b'/' if !in_class => return at + 1,
            _ => {}
        }
        at += 1;
    }
    at
}

fn heredoc_label(text: &[u8]) -> Option<&[u8]> {
    let text = text.strip_prefix(b"<<")?;
    let text = &text[text.iter().take(2).take_while(|byte| b"~-'\"".contains(byte)).count()..];
    let label = &text[..text.iter().take_while(|&&byte| is_word(byte)).count()];
    (label.len() > 1 && !label.iter().any(u8::is_ascii_lowercase)).then_some(label)
}

fn heredoc_length(text: &[u8], label: &[u8]) -> usize {
    let mut at = 0;
    for line in text.split(|&byte| byte == b'\n') {
        if line.trim_ascii() == label {
            return at + line.len();
        }
        at += line.len() + 1;
    }
    text.len()
}

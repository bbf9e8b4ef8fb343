//! Takes out of foreign text what a person who read it on the forge would not have seen.

use pacts::{prompt::EvidenceKind, text::printable};

/// Removing markup can join its neighbours into new markup. Text that needs more rounds than this
/// was crafted, so its `<` and `[` are escaped instead.
const MAX_ROUNDS: usize = 8;

pub fn clean(text: &str, kind: EvidenceKind) -> String {
    let mut text: String = printable(text).chars().filter(|&c| !is_invisible(c)).collect();
    for _ in 0..MAX_ROUNDS {
        let shorter = without_markup(&text, kind);
        if shorter.len() == text.len() {
            return text;
        }
        text = shorter;
    }
    text.replace('<', "&lt;").replace('[', "&#91;")
}

/// Unicode's default-ignorable code points, and the blanks that pass for them.
fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
        | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}'
        | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}'
        | '\u{e0000}'..='\u{e0fff}')
}

fn without_markup(text: &str, kind: EvidenceKind) -> String {
    // A log is shown as it is, so nothing in it hides the rest, and its brackets mean nothing.
    let is_markdown = kind == EvidenceKind::Text;
    let mut kept = String::with_capacity(text.len());
    let mut rest = text;
    let mut line_is_blank = true;
    // Without this, each comment that is never closed would cost a search to the end of the text.
    let after_last_end = text.rfind("-->").map_or(usize::MAX, |at| text.len() - at);
    let comment_end =
        |rest: &str| if rest.len() > after_last_end { rest[2..].find("-->") } else { None };
    while let Some(first) = rest.chars().next() {
        let so_far = kept.len();
        let starts_line = kept.is_empty() || kept.ends_with('\n');
        let piece = match first {
            '<' if rest.starts_with("<!--") => match comment_end(rest) {
                Some(end) => Piece::Hidden(end + "<!-->".len()),
                None if is_markdown && line_is_blank => Piece::Hidden(rest.len()),
                None if is_markdown => Piece::Hidden("<!--".len()),
                None => Piece::Shown(rest.len()),
            },
            _ if !is_markdown => Piece::Shown(first.len_utf8()),
            _ if starts_line && let Some(length) = code_block(rest) => Piece::Shown(length),
            _ if starts_line && let Some(length) = unused_link(rest) => Piece::Hidden(length),
            '\\' => Piece::Shown(if rest[1..].starts_with(['`', '\\']) { 2 } else { 1 }),
            '`' => Piece::Shown(code_span(rest)),
            '!' | '<' | ']' => inline_markup(rest, &mut kept),
            _ => Piece::Shown(first.len_utf8()),
        };
        let (Piece::Shown(length) | Piece::Hidden(length)) = piece;
        if let Piece::Shown(_) = piece {
            kept += &rest[..length];
        }
        for c in kept[so_far..].chars() {
            line_is_blank = c == '\n' || line_is_blank && c.is_whitespace();
        }
        rest = &rest[length..];
    }
    kept
}

enum Piece {
    Shown(usize),
    Hidden(usize),
}

/// How far inline markup is looked for. It keeps the time linear.
const INLINE_BYTES: usize = 2000;

fn inline_window(text: &str) -> &str {
    &text[..text.floor_char_boundary(INLINE_BYTES)]
}

/// Drops an image's alternative text, a link's title, or an element's attributes that hold prose.
fn inline_markup(rest: &str, kept: &mut String) -> Piece {
    let inline_window = inline_window(rest);
    let mut replace = |length: usize, by: &str| {
        *kept += by;
        Piece::Hidden(length)
    };
    if let Some(alt) = inline_window.strip_prefix("![")
        && let Some(end @ 1..) = alt.find(']')
        && alt[end..].starts_with("](")
    {
        return replace(end + "![".len(), "![");
    }
    if let Some(link) = inline_window.strip_prefix("](")
        && let Some((target, title)) = link.split_once([' ', ')'])
        && let Some(quote) = title.chars().next().filter(|quote| matches!(quote, '"' | '\''))
        && link[target.len()..].starts_with(' ')
        && let Some(end) = title[1..].find(quote)
    {
        return replace("](".len() + target.len() + end + " ''".len(), &format!("]({target}"));
    }
    if let Some(tag) =
        inline_window.strip_prefix('<').and_then(|tag| tag.split_once('>')).map(|(tag, _)| tag)
        && let Some((name, attributes)) = tag.split_once(char::is_whitespace)
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric())
        && ["=\"", "='"].iter().any(|quoted| attributes.contains(quoted))
    {
        return replace(tag.len() + "<>".len(), &format!("<{name}>"));
    }
    Piece::Shown(1)
}

/// The length of the fenced code block that starts here, closed or not.
fn code_block(rest: &str) -> Option<usize> {
    fn fence(line: &str) -> Option<(&str, &str)> {
        let bare = line.trim_start_matches(' ');
        let sign = bare.chars().next().filter(|sign| matches!(sign, '`' | '~'))?;
        let (fence, after) = bare.split_at(bare.len() - bare.trim_start_matches(sign).len());
        let indent = line.len() - bare.len();
        if fence.len() >= 3 && indent <= 3 { Some((fence, after)) } else { None }
    }
    let mut lines = rest.split_inclusive('\n');
    let first = lines.next()?;
    let (opening, _) = fence(first).filter(|(_, info)| !info.contains('`'))?;
    let mut length = first.len();
    for line in lines {
        length += line.len();
        if fence(line)
            .is_some_and(|(closing, after)| closing.starts_with(opening) && after.trim().is_empty())
        {
            break;
        }
    }
    Some(length)
}

/// The length of the code span that starts here, or of its backticks if this line does not close it.
fn code_span(rest: &str) -> usize {
    let ticks = |text: &str| text.len() - text.trim_start_matches('`').len();
    let opening = ticks(rest);
    let line = inline_window(rest).lines().next().unwrap_or_default();
    let mut at = opening;
    while let Some(next) = line.get(at..).and_then(|after| after.find('`')) {
        let run = ticks(&line[at + next..]);
        at += next + run;
        if run == opening {
            return at;
        }
    }
    opening
}

/// The length of a line such as `[//]: # (text)`, which defines a link in order to show nothing.
fn unused_link(rest: &str) -> Option<usize> {
    let line = rest.split_inclusive('\n').next()?;
    let (_, definition) = line.trim_start().strip_prefix('[')?.split_once("]:")?;
    match definition.split_whitespace().next()? {
        "#" | "<>" => Some(line.len()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn comment(text: &str) -> String {
        clean(text, EvidenceKind::Text)
    }

    #[test]
    fn what_a_reader_would_not_see_is_removed() {
        let cases = [
            ("a<!-- canary\nmore -->b<!-->c", "abc"),
            ("can\u{2061}ary \u{e0041}\u{200b}", "canary "),
            ("a<!\u{200d}-- canary -->b", "ab"),
            ("a<!<!-- -->-- canary -->b", "ab"),
            ("seen\n<!-- canary, never closed\nmore", "seen\n"),
            ("[//]: # (canary)\nseen", "seen"),
            ("![canary](a.png) [x](b 'canary') <img alt=\"canary\">", "![](a.png) [x](b) <img>"),
            ("\\`<!-- canary -->`", "\\``"),
        ];
        for (text, expected) in cases {
            assert_eq!(comment(text), expected, "{text}");
        }
    }

    #[test]
    fn what_a_reader_would_see_stays_as_it_is() {
        let visible = [
            "&lt;!-- encoded, and so shown --&gt;",
            "```html\n<!-- in a block -->\n<a title=\"x\">\n```\n",
            "use `<!-- this -->` or ``a ` <!-- b -->``",
            "Vec<u8> if a < b && c > d; vec![1]",
            "[docs]: https://example.invalid 修正",
        ];
        for text in visible {
            assert_eq!(comment(text), text);
        }
    }

    #[test]
    fn a_flood_of_comments_that_are_never_closed_loses_only_their_openings() {
        assert!(comment(&"a<!--".repeat(200_000)) == "a".repeat(200_000));
    }

    #[test]
    fn a_log_loses_only_whole_comments() {
        let log = "![a](b) <p id=\"x\"> <!-- canary --> got <!-- cut short\nerror: the cause";
        assert_eq!(clean(log, EvidenceKind::Log), log.replace("<!-- canary -->", ""));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn a_second_cleaning_changes_nothing(parts in prop::collection::vec(prop::sample::select(&[
            "<", "!", "--", ">", "<!--", "-->", "`", "```", "\n", " ", "![", "](", ")", "\"", "[", "]:",
            "#", "a", "=\"", "\\", "\u{2061}", "修", "\r", "\x1b",
        ][..]), 0..30)) {
            for kind in [EvidenceKind::Text, EvidenceKind::Log] {
                let once = clean(&parts.concat(), kind);
                prop_assert_eq!(clean(&once, kind), once);
            }
        }
    }
}

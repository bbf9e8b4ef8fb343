//! Makes Markdown harmless: it runs no slash command, mentions nobody and loads no image.
//!
//! Whatever a forge or a bot would act on is split by a zero-width space. Code is left as is where
//! every Markdown reader must agree that it is code, so that it can still be copied.

use super::marker::OWNERS;

const ZERO_WIDTH_SPACE: char = '\u{200b}';
const CLOSING_WORDS: [&str; 4] = ["clos", "fix", "resolv", "implement"];
const ENDINGS: [&str; 6] = ["", "e", "s", "es", "ed", "ing"];

/// Defusing a text twice gives the same result as once.
pub fn defuse(text: &str) -> String {
    let mut safe = Vec::new();
    let mut lines = text.lines();
    let mut spans_are_certain = true;
    while let Some(line) = lines.next() {
        let Some(fence) = Fence::opened_by(line) else {
            spans_are_certain |= line.trim_matches([' ', '\t']).is_empty();
            let spans = if spans_are_certain { code_spans(line) } else { None };
            spans_are_certain = spans.is_some();
            let line = match spans {
                Some(parts) => {
                    let parts = parts.into_iter();
                    parts
                        .map(|(part, code)| if code { part.into() } else { defuse_prose(part) })
                        .collect()
                }
                None => defuse_prose(line),
            };
            // Front matter, a block of mathematics or a quotation may end inside a later fence.
            let start = line.trim_start();
            let opens_block = ["$$", "\\[", ">>>"].iter().any(|block| start.starts_with(block))
                || safe.is_empty() && ["---", "+++", ";;;"].iter().any(|m| start.starts_with(m));
            safe.push(defuse_commands(&if opens_block {
                format!("{ZERO_WIDTH_SPACE}{line}")
            } else {
                line
            }));
            continue;
        };
        let code = lines.by_ref().take_while(|line| !fence.is_closed_by(line));
        let code: Vec<_> = code.map(|line| defuse_commands(fence.dedent(line))).collect();
        // At the margin, a fence ends any list or quotation, and nothing inside can close it.
        let longest =
            code.iter().map(|line| leading_count('`', line.trim_start())).max().unwrap_or(0);
        let ticks = "`".repeat(longest.max(2) + 1);
        safe.push(format!("{ticks}{}", fence.language));
        safe.extend(code);
        safe.push(ticks);
        spans_are_certain = true;
    }
    safe.join("\n")
}

/// For a title, where backticks may mean nothing.
pub fn defuse_line(line: &str) -> String {
    defuse_commands(&defuse_prose(line))
}

struct Fence<'a> {
    indent: usize,
    sign: char,
    length: usize,
    language: &'a str,
}

impl<'a> Fence<'a> {
    fn opened_by(line: &'a str) -> Option<Self> {
        let start = line.trim_start_matches(' ');
        let sign = start.chars().next().filter(|sign| matches!(sign, '`' | '~'))?;
        let length = leading_count(sign, start);
        let info = start[length..].trim();
        let end = info.find(|c: char| !c.is_ascii_alphanumeric() && !"+#-".contains(c));
        if length < 3 || info.contains('`') {
            return None;
        }
        let indent = line.len() - start.len();
        let language = &info[..end.unwrap_or(info.len())];
        Some(Self { indent, sign, length, language })
    }

    fn is_closed_by(&self, line: &str) -> bool {
        let signs = line.trim();
        signs.len() >= self.length && leading_count(self.sign, signs) == signs.len()
    }

    fn dedent<'l>(&self, line: &'l str) -> &'l str {
        &line[leading_count(' ', line).min(self.indent)..]
    }
}

fn leading_count(sign: char, text: &str) -> usize {
    text.len() - text.trim_start_matches(sign).len()
}

/// The line's parts, each with whether it is code. `None` if something in the line could take a
/// backtick for its own, and so turn code into prose here or further down the paragraph.
fn code_spans(line: &str) -> Option<Vec<(&str, bool)>> {
    let ambiguous_syntax = ["|", "$", "](", "]:", "://", "www.", "\\`", "``"];
    if !line.contains('`') {
        if line.contains("](") || line.contains('$') {
            return None;
        }
        return Some(vec![(line, false)]);
    }
    if ambiguous_syntax.iter().any(|syntax| line.contains(syntax)) {
        return None;
    }
    let mut parts = Vec::new();
    let mut rest = line;
    while let Some(open) = rest.find('`') {
        let end = open + rest[open + 1..].find('`')? + 2;
        parts.extend([(&rest[..open], false), (&rest[open..end], true)]);
        rest = &rest[end..];
    }
    parts.push((rest, false));
    Some(parts)
}

/// Splits mentions, markup, images, entities, stray fences and words that close an issue.
fn defuse_prose(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    let mut in_url = false;
    for (at, c) in text.char_indices() {
        let before = &text[..at];
        let after = &text[at + c.len_utf8()..];
        in_url = before.ends_with("://") || in_url && !c.is_whitespace();
        if c == '@' && in_url {
            safe += "%40";
            continue;
        }
        let splits = match c {
            '@' => {
                !before.ends_with(|c: char| c.is_ascii_alphanumeric())
                    && after.starts_with(|c: char| c != ZERO_WIDTH_SPACE && !c.is_whitespace())
            }
            '<' => after.starts_with(|c: char| c.is_ascii_alphabetic() || "/!?".contains(c)),
            '!' => after.starts_with('['),
            '&' => after.starts_with('#') || after.starts_with("commat;"),
            '`' | '~' => safe.ends_with(c) && after.starts_with(c),
            _ => c.is_ascii_alphabetic() && closes_an_issue(&text[..=at], after),
        };
        safe.push(c);
        if splits {
            safe.push(ZERO_WIDTH_SPACE);
        }
    }
    safe
}

fn closes_an_issue(before: &str, after: &str) -> bool {
    if !after.starts_with([' ', '\t', ':']) {
        return false;
    }
    let word = before.rsplit(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    let word = word.to_ascii_lowercase();
    let mut endings = CLOSING_WORDS.iter().filter_map(|stem| word.strip_prefix(stem));
    let mut next = after.trim_start_matches(':').split_whitespace();
    endings.any(|ending| ENDINGS.contains(&ending))
        && next
            .find(|word| !matches!(*word, "issue" | "issues"))
            .is_some_and(|word| word.contains('#') || word.contains("/issues/"))
}

/// Markers and slash commands are found by programs that know no Markdown, so they are split in code too.
fn defuse_commands(line: &str) -> String {
    let mut safe = line.to_owned();
    for owner in OWNERS {
        safe = safe.replace(&format!("<!-- {owner}"), &format!("<{ZERO_WIDTH_SPACE}!-- {owner}"));
    }
    let first = safe.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    if first.is_some_and(is_name) {
        safe.replacen('/', &format!("{ZERO_WIDTH_SPACE}/"), 1)
    } else {
        safe
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `¦` stands for the space of no width.
    #[track_caller]
    fn check(text: &str, expected: &str) {
        let safe = defuse(text);
        assert_eq!(safe.replace(ZERO_WIDTH_SPACE, "¦"), expected);
        assert_eq!(defuse(&safe), safe);
    }

    #[test]
    fn nobody_is_called_and_nothing_is_commanded() {
        check("@all (@org/team) _@a_ \\@b &#64;c", "@¦all (@¦org/team) _@¦a_ \\@¦b &¦#64;c");
        check("/close\n  /label ~x\n```\n/merge\n```", "¦/close\n  ¦/label ~x\n```\n¦/merge\n```");
        check("Fixes #1, closed: a/b#2, fix it", "Fixes¦ #1, closed¦: a/b#2, fix it");
        check("https://x.invalid/@scope @a", "https://x.invalid/%40scope @¦a");
    }

    #[test]
    fn nothing_is_hidden_or_fetched() {
        check("<!-- a\n<img src=x> ![](x)", "<¦!-- a\n<¦img src=x> !¦[](x)");
        check("```\n<!-- cabinet:guide -->", "```\n<¦!-- cabinet:guide -->\n```");
    }

    #[test]
    fn code_and_plain_words_are_left_as_they_are() {
        for text in [
            "Use `@Override` on `Vec<T>`, if a < b; write to a@b.invalid @ noon.",
            "```python\n@property\n// <b>\n/usr/bin/env\n```",
            "````md\n```\n@a\n```\n````",
        ] {
            check(text, text);
        }
        check("1. So:\n   ~~~rust x\n    @a\n   ~~~", "1. So:\n```rust\n @a\n```");
    }

    #[test]
    fn what_only_looks_like_code_is_treated_as_prose() {
        check("a ` b\n`@a`\n\n`@a`", "a ` b\n`@¦a`\n\n`@a`");
        check("| `a | @b` |", "| `a | @¦b` |");
        check("\\`@a`", "\\`@¦a`");
        check("> ```\n@a", "> ``¦`\n@¦a");
        check("$$\n```\n$$\n@a", "¦$$\n```\n$$\n@a\n```");
    }
}

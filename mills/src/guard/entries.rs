//! Reads a config file as a flat list of settings.
//!
//! YAML, TOML and JSON come from their parsers. INI, XML and configs that are programs all nest by
//! brackets or indentation, so one lenient reader serves them. It also reads a file that its parser
//! rejects, so that a repair of that file can still be compared with it.

use super::{
    Text,
    document::{self, Node, Value},
    pattern::{Pattern, any, slice},
    source::Source,
};
use crate::specs::{GUARD_DEPTH, GUARD_KEY_BYTES};

pub struct Entry {
    /// The tables around the setting, outermost first, and then its own key. They are in lower
    /// case, with `_` for `-`.
    pub keys: Vec<String>,
    /// One item, if the setting is a list. Empty for a key that has nothing under it.
    pub value: String,
    /// The last two keys, as they are written.
    pub label: String,
    pub line: usize,
}

struct Key {
    name: String,
    indent: usize,
    depth: usize,
    line: usize,
    /// How many entries there were when it opened.
    entries: usize,
}

static XML: Pattern = any(&[r"\.(?:xml|xml\.dist|csproj|props|runsettings)$"]);
static SECTION: Pattern = any(&[r"\A\[+([^\[\],]+)\]+\s*$"]);
static TOKEN: Pattern = any(&[
    r#""(?:[^"\\]|\\.)*"|'[^']*'|[\[\]{}(),=]|:|[^\s\[\]{}(),=:"']+(?::+[^\s\[\]{}(),=:"']+)*"#,
]);

/// The line without its comment.
pub fn uncommented(line: &str) -> &str {
    static PART: Pattern =
        any(&[r#""(?:[^"\\]|\\.)*"|'[^']*'|((?:^|\s)(?:#|// |/\* )|^\s*(?:;|//|/\*|\* ))"#]);
    let comment = PART.captures(line).find_map(|(_, comment)| comment);
    line[..comment.map_or(line.len(), |comment| comment.start)].trim_end()
}

impl Entry {
    fn new(keys: &[impl AsRef<str>], value: &str, line: usize) -> Self {
        let keys: Vec<_> = keys.iter().map(AsRef::as_ref).collect();
        Self {
            label: keys[keys.len().saturating_sub(2)..].join("."),
            keys: keys.iter().map(|key| key.to_ascii_lowercase().replace('-', "_")).collect(),
            value: value.to_owned(),
            line,
        }
    }
}

pub fn read(path: &str, text: &str) -> Vec<Entry> {
    let Some(Ok(root)) = document::read(path, text) else { return read_leniently(path, text) };
    let mut entries = Vec::new();
    flatten(&root, &mut Vec::new(), &mut entries);
    entries
}

fn flatten(node: &Node, keys: &mut Vec<String>, entries: &mut Vec<Entry>) {
    match &node.value {
        // Some tools take a list as a string with an item on each line.
        Value::Scalar(text) => {
            let lines = text.lines().map(str::trim).zip(node.line..);
            let items = lines.filter(|(item, _)| !item.is_empty());
            entries.extend(items.map(|(item, line)| Entry::new(keys, item, line)));
        }
        Value::List(items) => {
            for item in items {
                flatten(item, keys, entries);
            }
        }
        Value::Table(members) => {
            for member in members {
                let depth = keys.len();
                let count = entries.len();
                if depth < GUARD_DEPTH {
                    keys.push(trimmed(&member.key));
                }
                flatten(&member.node, keys, entries);
                if entries.len() == count {
                    entries.push(Entry::new(keys, "", member.line));
                }
                keys.truncate(depth);
            }
        }
    }
}

fn read_leniently(path: &str, text: &str) -> Vec<Entry> {
    let is_program =
        [".gradle", ".kts", ".rb", ".simplecov", "Rakefile"].iter().any(|end| path.ends_with(end));
    let text = if XML.is_in(path) { braced_xml(text) } else { without_comments(path, text) };
    let mut reader = Reader { is_program, ..Reader::default() };
    for (index, line) in text.lines().enumerate() {
        reader.line(index, &uncommented(line).replace(" ?=", " ="));
    }
    reader.close(|_| true);
    reader.entries
}

/// A config that is a program may have comments of several lines, which only its grammar can find.
fn without_comments(path: &str, text: &str) -> String {
    let file = Text { path, text: text.to_owned() };
    let mut bytes = text.as_bytes().to_vec();
    for at in Source::read(&file).into_iter().flat_map(|source| source.comments).flatten() {
        if bytes[at] != b'\n' {
            bytes[at] = b' ';
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[derive(Default)]
struct Reader {
    /// A word before a value names it, with no `=` between them.
    is_program: bool,
    section: Vec<String>,
    keys: Vec<Key>,
    depth: usize,
    entries: Vec<Entry>,
}

impl Reader {
    fn line(&mut self, index: usize, line: &str) {
        if self.depth == 0
            && let Some(section) = SECTION.capture(line)
        {
            self.close(|_| true);
            self.section = section.split(['.', ':']).take(GUARD_DEPTH).map(trimmed).collect();
            return;
        }
        let content = line.trim_start().trim_start_matches("- ");
        if content.is_empty() {
            return;
        }
        let indent = line.len() - content.len();
        let depth = self.depth;
        self.close(|key| key.depth >= depth && key.indent >= indent);
        let tokens: Vec<_> = TOKEN.spans(content).map(|span| slice(content, &span)).collect();
        for (place, &token) in tokens.iter().enumerate() {
            let next = tokens.get(place + 1).copied().unwrap_or_default();
            let depth = self.depth;
            let is_call = self.is_program
                && place == 0
                && !next.is_empty()
                && !token.starts_with(['"', '\'']);
            match token {
                "[" | "{" | "(" => self.depth += 1,
                "]" | "}" | ")" => {
                    self.close(|key| key.depth >= depth);
                    self.depth = depth.saturating_sub(1);
                    if token == "}" {
                        self.close(|key| key.depth + 1 >= depth);
                    }
                }
                "," if depth > 0 => self.close(|key| key.depth >= depth),
                "," | ":" | "=" | "|" | ">" | "\"\"" => {}
                _ if (is_call || [":", "=", "{", "("].contains(&next))
                    && self.keys.len() < GUARD_DEPTH =>
                {
                    let entries = self.entries.len();
                    self.keys.push(Key {
                        name: trimmed(token),
                        indent,
                        depth,
                        line: index,
                        entries,
                    });
                }
                _ => {
                    let unquoted = |quote| token.strip_prefix(quote)?.strip_suffix(quote);
                    self.push(unquoted('"').or_else(|| unquoted('\'')).unwrap_or(token), index);
                }
            }
        }
    }

    fn push(&mut self, value: &str, line: usize) {
        let keys = self.section.iter().chain(self.keys.iter().map(|key| &key.name));
        self.entries.push(Entry::new(&keys.collect::<Vec<_>>(), value, line));
    }

    fn close(&mut self, ends: impl Fn(&Key) -> bool) {
        while let Some(key) = self.keys.last().filter(|key| ends(key)) {
            if key.entries == self.entries.len() {
                self.push("", key.line);
            }
            self.keys.pop();
        }
    }
}

fn trimmed(key: &str) -> String {
    let key = key.trim().trim_matches(['"', '\'']);
    key[..key.floor_char_boundary(GUARD_KEY_BYTES)].to_owned()
}

/// Rewrites `<a b="c">d</a>` as `a{b="c","d"}`, and keeps every line number.
fn braced_xml(text: &str) -> String {
    static PART: Pattern = any(&[r"<!--(?s:.*?)-->|<[^<>]*>|[^<\s][^<\n]*|\n"]);
    let part = |part: &str| match part.strip_prefix('<').map(|tag| tag.trim_end_matches('>')) {
        Some(tag) if tag.starts_with(['!', '?']) => "\n".repeat(tag.matches('\n').count()),
        Some(tag) if tag.starts_with('/') => "}".to_owned(),
        Some(tag) => {
            let close = if tag.ends_with('/') { "}" } else { "" };
            let tag = tag.trim_end_matches('/');
            let (name, attributes) =
                tag.split_at(tag.find(char::is_whitespace).unwrap_or(tag.len()));
            // A property's name is the key of its value.
            let attributes = match attributes.split_once("\" value=") {
                Some((key, value)) => {
                    format!("{}={value}", key.trim().trim_start_matches("name=\""))
                }
                None => attributes.replace("\" ", "\","),
            };
            format!(" {name}{{{attributes},{close}")
        }
        None if part == "\n" => part.to_owned(),
        None => format!("\"{}\"", part.trim().replace('"', "")),
    };
    PART.spans(text).map(|span| part(slice(text, &span))).collect()
}

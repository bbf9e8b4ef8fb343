//! Reads each format of settings file into one kind of tree, and writes such a tree back.

use configparser::ini::{Ini, IniDefault};
use serde_json::{Map, Value};
use yaml_rust2::{Yaml, YamlLoader};

use super::xml;

pub(super) type Table = Map<String, Value>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Toml,
    /// Or JSON.
    Yaml,
    /// `name: "value"` on each line, which is all of YAML that Bundler reads.
    FlatYaml,
    Xml,
    /// `name=value` on each line.
    Ini,
    /// Python's INI, in which an indented line continues the value above it.
    IniWithContinuations,
    /// `name "value"` on each line.
    YarnClassic,
    /// A tool and its versions on each line.
    ToolVersions,
}

impl Format {
    /// `None` if the text is not valid in this format.
    pub(super) fn parse(self, text: &str) -> Option<Table> {
        match self {
            Self::Toml => toml::from_str(text).ok(),
            Self::Yaml | Self::FlatYaml => parse_yaml(text),
            Self::Xml => xml::parse(text),
            Self::Ini | Self::IniWithContinuations => self.parse_ini(text),
            Self::YarnClassic | Self::ToolVersions => parse_words(text),
        }
    }

    pub(super) fn write(self, table: &Table) -> Option<String> {
        match self {
            Self::Toml => toml::to_string(table).ok(),
            // JSON is valid YAML.
            Self::Yaml => serde_json::to_string_pretty(table).ok(),
            Self::FlatYaml => {
                Some(table.iter().map(|(name, value)| format!("{name}: {value}\n")).collect())
            }
            Self::Xml => Some(xml::write(table)),
            Self::Ini | Self::IniWithContinuations => Some(write_ini(table)),
            Self::YarnClassic => write_words(table, yarn_word),
            Self::ToolVersions => write_words(table, str::to_owned),
        }
    }

    fn parse_ini(self, text: &str) -> Option<Table> {
        let mut syntax = IniDefault::default();
        syntax.case_sensitive = true;
        syntax.default_section = String::new();
        // Cutting at every `#` would turn a URL's password into text that no longer looks like one.
        syntax.enable_inline_comments = false;
        syntax.multiline = self == Self::IniWithContinuations;
        if self == Self::Ini {
            // npm has colons in its names.
            syntax.delimiters = vec!['='];
        }
        let mut table = Table::new();
        for (section, entries) in Ini::new_from_defaults(syntax).read(text.to_owned()).ok()? {
            let entries = entries.into_iter().map(|(name, value)| {
                let value = value.as_deref().map(without_trailing_comments);
                (name, Value::from(value))
            });
            if section.is_empty() {
                table.extend(entries);
            } else {
                table.insert(section, entries.collect());
            }
        }
        // The parser keeps no order.
        let mut sorted = Value::Object(table);
        sorted.sort_all_objects();
        serde_json::from_value(sorted).ok()
    }
}

fn without_trailing_comments(value: &str) -> String {
    let lines = value.lines().map(|line| {
        let words = line.split_whitespace().take_while(|word| !word.starts_with(['#', ';']));
        words.collect::<Vec<_>>().join(" ")
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn write_ini(table: &Table) -> String {
    let mut entries = String::new();
    let mut sections = String::new();
    for (name, value) in table {
        match value {
            Value::Object(section) => sections += &format!("[{name}]\n{}", write_ini(section)),
            Value::String(text) => entries += &format!("{name}={}\n", text.replace('\n', "\n    ")),
            _ => {}
        }
    }
    entries + &sections
}

fn parse_yaml(text: &str) -> Option<Table> {
    match YamlLoader::load_from_str(text).ok()?.as_slice() {
        [] => Some(Table::new()),
        [document] => serde_json::from_value(yaml_to_json(document)?).ok(),
        _ => None,
    }
}

fn yaml_to_json(yaml: &Yaml) -> Option<Value> {
    match yaml {
        Yaml::String(text) | Yaml::Real(text) => Some(text.as_str().into()),
        Yaml::Integer(number) => Some((*number).into()),
        Yaml::Boolean(flag) => Some((*flag).into()),
        Yaml::Null => Some(Value::Null),
        Yaml::Array(items) => items.iter().map(yaml_to_json).collect(),
        Yaml::Hash(entries) => {
            entries.iter().map(|(key, value)| Some((key.as_str()?, yaml_to_json(value)?))).collect()
        }
        Yaml::Alias(_) | Yaml::BadValue => None,
    }
}

/// The first word of each line is a name, and the other words are its value.
fn parse_words(text: &str) -> Option<Table> {
    let mut table = Table::new();
    for line in text.lines() {
        if let Some((name, value)) = shlex::split(line)?.split_first() {
            table.insert(name.clone(), value.join(" ").into());
        }
    }
    Some(table)
}

fn write_words(table: &Table, quote: fn(&str) -> String) -> Option<String> {
    let mut text = String::new();
    for (name, value) in table {
        text += &format!("{} {}\n", quote(name), quote(value.as_str()?));
    }
    Some(text)
}

/// Yarn reads a quoted `true` or number as text, so simple words stay bare.
fn yarn_word(word: &str) -> String {
    if word.parse::<u64>().is_ok() || (!word.is_empty() && word.chars().all(char::is_alphabetic)) {
        return word.to_owned();
    }
    Value::from(word).to_string()
}

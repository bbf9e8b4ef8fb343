//! One config file, as entries that know their line and check their own type.

use std::{
    fmt::Display,
    fs::File,
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use pacts::{
    budget::Usd,
    failure::{Failure, Result},
    text::{headline, printable},
};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

const MAX_BYTES: u64 = 1024 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    User,
    Repository,
}

pub(super) struct Document {
    path: PathBuf,
    owner: Owner,
    text: String,
}

impl Document {
    /// `None` if there is no such file.
    pub fn read(path: PathBuf, owner: Owner) -> Result<Option<Self>> {
        let unreadable = |why: &dyn Display| {
            Failure::setup(format!("cannot read {}: {why}", path.display()))
                .hint("a config file is TOML, saved as UTF-8, of at most 1 MiB")
        };
        match path.metadata() {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(None);
            }
            Err(error) => return Err(unreadable(&error).with_source(error)),
            Ok(found) if !found.is_file() => return Err(unreadable(&"it is not a regular file")),
            Ok(found) if found.len() > MAX_BYTES => return Err(unreadable(&"it is too large")),
            Ok(_) => {}
        }
        let mut text = String::new();
        File::open(&path)
            .and_then(|file| file.take(MAX_BYTES).read_to_string(&mut text))
            .map_err(|error| unreadable(&error).with_source(error))?;
        // TOML keeps a carriage return in a multi-line string, where it would break a script.
        Ok(Some(Self { text: text.replace("\r\n", "\n"), path, owner }))
    }

    pub fn parse(&self) -> Result<DeTable<'_>> {
        DeTable::parse(&self.text).map(Spanned::into_inner).map_err(|error| {
            let span = error.span().unwrap_or_default();
            // Escaped, so that a no-break space or a lone carriage return can be seen.
            let excerpt = self.text.get(span.start..).unwrap_or_default().split('\n').next();
            let excerpt: String = excerpt.unwrap_or_default().chars().take(12).collect();
            let at = if excerpt.is_empty() { String::new() } else { format!(" at {excerpt:?}") };
            let place = self.place(span.start);
            Failure::setup(format!("{place}: not valid TOML{at}: {}", error.message()))
                .hint("correct that line; text goes in quotes, and a key appears once")
        })
    }

    pub fn top<'a>(&'a self, table: &'a DeTable<'a>) -> Vec<Entry<'a>> {
        self.entries(table, &[])
    }

    fn entries<'a>(&'a self, table: &'a DeTable<'a>, above: &[&'a str]) -> Vec<Entry<'a>> {
        let entries = table.iter().map(|(key, value)| Entry {
            document: self,
            path: [above, &[key.get_ref().as_ref()]].concat(),
            offset: key.span().start,
            value: value.get_ref(),
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|entry| entry.offset);
        entries
    }

    fn place(&self, offset: usize) -> String {
        let line = self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        format!("{}:{line}", self.path.display())
    }
}

/// A key and its value, or one item of its list.
#[derive(Clone)]
pub(super) struct Entry<'a> {
    document: &'a Document,
    path: Vec<&'a str>,
    offset: usize,
    value: &'a DeValue<'a>,
}

impl<'a> Entry<'a> {
    pub fn name(&self) -> &'a str {
        self.path.last().copied().unwrap_or_default()
    }

    pub fn owner(&self) -> Owner {
        self.document.owner
    }

    pub fn folder(&self) -> &Path {
        self.document.path.parent().unwrap_or(&self.document.path)
    }

    /// The file and the line.
    pub fn place(&self) -> String {
        self.document.place(self.offset)
    }

    /// One line that names the file, the line and the key, and goes on with `rest`.
    pub fn describe(&self, rest: impl Display) -> String {
        let key = headline(&printable(&self.path.join(".")), 120);
        format!("{}: `{key}` {rest}", self.place())
    }

    pub fn refuse(&self, rest: impl Display) -> Failure {
        Failure::setup(self.describe(rest))
    }

    pub fn must_be(&self, expected: impl Display) -> Failure {
        let found = match self.value {
            DeValue::String(text) => format!("{:?}", headline(text, 60)),
            DeValue::Array(items) if items.is_empty() => "an empty list".to_owned(),
            DeValue::Array(_) => "a list".to_owned(),
            DeValue::Table(_) => "a table".to_owned(),
            _ => self.scalar().unwrap_or_default(),
        };
        self.refuse(format!("must be {expected}, not {found}"))
            .hint("correct the value, or remove the key to get its default")
    }

    pub fn is_table(&self) -> bool {
        self.value.is_table()
    }

    pub fn is_list(&self) -> bool {
        self.value.is_array()
    }

    pub fn entries(&self) -> Result<Vec<Self>> {
        let table = self.value.as_table().ok_or_else(|| self.must_be("a table"))?;
        Ok(self.document.entries(table, &self.path))
    }

    pub fn items(&self) -> Result<Vec<Self>> {
        let items = self.value.as_array().ok_or_else(|| self.must_be("a list in [brackets]"))?;
        let item = |item: &'a Spanned<DeValue<'a>>| Self {
            offset: item.span().start,
            value: item.get_ref(),
            ..self.clone()
        };
        Ok(items.iter().map(item).collect())
    }

    /// Any single value, as it would be typed after a flag.
    pub fn scalar(&self) -> Option<String> {
        Some(match self.value {
            DeValue::String(text) => text.to_string(),
            DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.to_string(), |number| number.to_string()),
            DeValue::Float(number) => number.to_string(),
            DeValue::Boolean(switch) => switch.to_string(),
            DeValue::Datetime(time) => time.to_string(),
            DeValue::Array(_) | DeValue::Table(_) => return None,
        })
    }

    /// `None` if the text is blank.
    pub fn optional_text(&self) -> Result<Option<String>> {
        let text = self.value.as_str().ok_or_else(|| self.must_be("text in quotes"))?;
        if text.trim().is_empty() {
            return Ok(None);
        }
        Ok(Some(text.to_owned()))
    }

    /// Like [`Self::optional_text`], for a command or a name. It refuses no-break spaces, which come
    /// with text copied from a web page and cannot be seen.
    pub fn command_text(&self) -> Result<Option<String>> {
        match self.optional_text()? {
            Some(text) if text.contains(['\u{a0}', '\u{2007}', '\u{202f}']) => {
                Err(self.refuse("holds a no-break space").hint("type its spaces again"))
            }
            text => Ok(text),
        }
    }

    pub fn text(&self) -> Result<String> {
        self.command_text()?.ok_or_else(|| self.must_be("some text"))
    }

    pub fn texts(&self) -> Result<Vec<String>> {
        self.items()?.iter().map(Self::text).collect()
    }

    /// A name that is passed to git or to the agent, which must not take it for an option.
    pub fn word(&self) -> Result<String> {
        let text = self.text()?;
        if text.starts_with('-') || text.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return Err(self.must_be("a name with no spaces and no leading dash"));
        }
        Ok(text)
    }

    pub fn boolean(&self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| self.must_be("true or false"))
    }

    pub fn integer_from(&self, least: u32) -> Result<u32> {
        let number = if self.value.is_integer() { self.scalar() } else { None };
        number
            .and_then(|number| number.parse().ok())
            .filter(|&number| number >= least)
            .ok_or_else(|| self.must_be(format!("a whole number from {least} up")))
    }

    pub fn dollars(&self) -> Result<Usd> {
        let number = if self.value.is_str() { None } else { self.scalar() };
        number
            .and_then(|number| number.parse().ok())
            .ok_or_else(|| self.must_be("an amount in US dollars, such as 10 or 2.50"))
    }

    pub fn duration(&self) -> Result<Duration> {
        let time = self.value.as_str().and_then(|text| humantime::parse_duration(text).ok());
        time.filter(|time| !time.is_zero())
            .ok_or_else(|| self.must_be(r#"a length of time, such as "45m" or "2h""#))
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.value.as_str().unwrap_or_default();
        let chosen = choices.iter().find(|(name, _)| text.eq_ignore_ascii_case(name));
        chosen.map(|&(_, value)| value).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| format!("{name:?}")).collect();
            self.must_be(format!("one of {}", names.join(", ")))
        })
    }

    /// Refuses this key, and suggests the most similar of the `known` keys.
    pub fn unknown(&self, known: &[&str]) -> Failure {
        let name = self.name().to_lowercase();
        let scored = known.iter().map(|key| (strsim::jaro_winkler(&name, key), key));
        let hint = match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((likeness, key)) if likeness > 0.75 => format!("did you mean `{key}`?"),
            _ => format!("the keys here are `{}`", known.join("`, `")),
        };
        self.refuse("is not a setting").hint(hint)
    }
}

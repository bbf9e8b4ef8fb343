//! Reads YAML into JSON values, with anchors, merge keys and GitLab's `!reference`.

use std::collections::HashMap;

use serde_json::{Map, Value, json};
use yaml_rust2::{
    Event, Yaml,
    parser::{Parser, Tag},
    scanner::TScalarStyle,
};

use crate::specs::{CI_FILE_BYTES, CI_YAML_DEPTH};

/// The only key of the object that stands for a `!reference` list.
pub const REFERENCE: &str = "!reference";

/// The documents of a file, or what is wrong with it.
pub fn documents(text: &str) -> Result<Vec<Value>, String> {
    if text.len() > CI_FILE_BYTES {
        return Err(too_large());
    }
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut reader =
        Reader { parser: Parser::new_from_str(&text), anchors: HashMap::new(), size: 0 };
    let mut documents = Vec::new();
    loop {
        match reader.next()? {
            Event::StreamEnd => return Ok(documents),
            Event::StreamStart | Event::DocumentStart | Event::DocumentEnd | Event::Nothing => {}
            event => documents.push(reader.value(event, 0)?),
        }
    }
}

/// The mapping that a file of one document holds.
pub fn mapping(text: &str) -> Result<Value, String> {
    match documents(text)?.into_iter().next() {
        Some(mapping @ Value::Object(_)) => Ok(mapping),
        _ => Err("it is not a mapping".to_owned()),
    }
}

pub fn too_large() -> String {
    format!("it is over {} MiB, with all that it repeats", CI_FILE_BYTES >> 20)
}

struct Reader<'a> {
    parser: Parser<std::str::Chars<'a>>,
    /// Each value with its size, since aliases of aliases can make a small file enormous.
    anchors: HashMap<usize, (Value, usize)>,
    size: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> Result<Event, String> {
        self.parser.next_token().map(|(event, _)| event).map_err(|error| error.to_string())
    }

    fn grow(&mut self, bytes: usize) -> Result<(), String> {
        self.size += bytes;
        if self.size > CI_FILE_BYTES { Err(too_large()) } else { Ok(()) }
    }

    fn value(&mut self, event: Event, depth: usize) -> Result<Value, String> {
        if depth > CI_YAML_DEPTH {
            return Err(format!("it nests deeper than {CI_YAML_DEPTH} levels"));
        }
        let size_before = self.size;
        self.grow(size_of::<u64>())?;
        let (value, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                self.grow(text.len())?;
                (scalar(text, style, tag.as_ref()), anchor)
            }
            Event::SequenceStart(anchor, tag) => (self.sequence(tag.as_ref(), depth)?, anchor),
            Event::MappingStart(anchor, _) => (self.mapping(depth)?, anchor),
            Event::Alias(anchor) => {
                let found = self.anchors.get(&anchor).cloned();
                let (value, size) = found.ok_or("an alias is inside its own anchor")?;
                self.grow(size)?;
                return Ok(value);
            }
            _ => return Err("it ends too soon".to_owned()),
        };
        if anchor > 0 {
            self.anchors.insert(anchor, (value.clone(), self.size - size_before));
        }
        Ok(value)
    }

    fn sequence(&mut self, tag: Option<&Tag>, depth: usize) -> Result<Value, String> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => break,
                event => items.push(self.value(event, depth + 1)?),
            }
        }
        if tag.is_some_and(|tag| tag.suffix == "reference") {
            return Ok(json!({ REFERENCE: items }));
        }
        Ok(items.into())
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, String> {
        let mut mapping = Map::new();
        loop {
            let key = match self.next()? {
                Event::MappingEnd => return Ok(mapping.into()),
                event => text(&self.value(event, depth + 1)?),
            };
            let event = self.next()?;
            let value = self.value(event, depth + 1)?;
            if key != "<<" {
                mapping.insert(key, value);
                continue;
            }
            for (key, value) in list(&value).iter().flat_map(entries) {
                mapping.entry(key).or_insert_with(|| value.clone());
            }
        }
    }
}

fn scalar(text: String, style: TScalarStyle, tag: Option<&Tag>) -> Value {
    if style != TScalarStyle::Plain || tag.is_some_and(|tag| tag.suffix == "str") {
        return text.into();
    }
    match Yaml::from_str(&text) {
        Yaml::Null => Value::Null,
        Yaml::Boolean(boolean) => boolean.into(),
        Yaml::Integer(integer) => integer.into(),
        real @ Yaml::Real(_) => real.as_f64().into(),
        _ => text.into(),
    }
}

/// A value as CI writes it into a text. The number `3.10` is `3.1` there too.
pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

/// The items of a key that takes one value or a list.
pub fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        single => std::slice::from_ref(single),
    }
}

/// The entries of a mapping. Any other value has none.
pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

//! Reads YAML into JSON values, with anchors, merge keys and GitLab's `!reference`.
//!
//! The parser is a port of libyaml, which is as lenient about indentation as the forges are.

use std::{cell::Cell, fmt};

use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};
use serde_json::{Map, Value, json};

use crate::specs::{CI_FILE_BYTES, CI_YAML_DEPTH};

/// The only key of the object that stands for a `!reference` list.
pub const REFERENCE: &str = "!reference";

/// The documents of a file, or what is wrong with it.
pub fn documents(text: &str) -> Result<Vec<Value>, String> {
    if text.len() > CI_FILE_BYTES {
        return Err(too_large());
    }
    if deepest_bracket(text) > CI_YAML_DEPTH * 16 {
        return Err("its brackets nest too deeply".to_owned());
    }
    let size = Cell::new(0);
    let documents = yaml_serde::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    let values = documents.map(|document| ValueReader { size: &size }.deserialize(document));
    values.collect::<Result<_, _>>().map_err(|error| error.to_string())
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

/// The parser's time grows with the square of this.
fn deepest_bracket(text: &str) -> usize {
    let mut depth = 0_usize;
    let depths = text.bytes().map(|byte| {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth
    });
    depths.max().unwrap_or_default()
}

/// Counts what it reads, since aliases can make a small file enormous.
#[derive(Clone, Copy)]
struct ValueReader<'a> {
    size: &'a Cell<usize>,
}

impl ValueReader<'_> {
    fn grow<E: Error>(self, bytes: usize) -> Result<(), E> {
        self.size.set(self.size.get() + bytes);
        if self.size.get() > CI_FILE_BYTES { Err(E::custom(too_large())) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for ValueReader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.grow(size_of::<u64>())?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ValueReader<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value")
    }

    fn visit_none<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E: Error>(self, boolean: bool) -> Result<Value, E> {
        Ok(boolean.into())
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u128<E: Error>(self, number: u128) -> Result<Value, E> {
        Ok(number.to_string().into())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        self.grow(text.len())?;
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element_seed(self)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut mapping = Map::new();
        while let Some((key, value)) = access.next_entry_seed(self, self)? {
            if key != "<<" {
                mapping.insert(text(&key), value);
                continue;
            }
            for (key, value) in list(&value).iter().flat_map(entries) {
                mapping.entry(key).or_insert_with(|| value.clone());
            }
        }
        Ok(mapping.into())
    }

    /// A value with a tag.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Value, A::Error> {
        let (tag, content) = tagged.variant::<String>()?;
        let value = content.newtype_variant_seed(self)?;
        Ok(if tag == "reference" { json!({ REFERENCE: value }) } else { value })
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

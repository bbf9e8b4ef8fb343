//! YAML, with aliases and merge keys resolved.
//!
//! `yaml_serde` reports no places, but a scalar that is asked for as a string is borrowed from the
//! text, which shows both where and how it is written. So the text is read twice: first for its
//! shape, which says where the scalars are, and then for the scalars.

use std::{cell::Cell, collections::HashSet, fmt};

use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::{Invalid, Lines, Member, Node, Value};
use crate::specs::{GUARD_CONFIG_VALUES, GUARD_PARSED_BYTES, GUARD_SYNTAX_DEPTH};

/// Several documents in one file are read as a list.
pub fn parse(text: &str, lines: &Lines) -> Result<Node, Invalid> {
    if bracket_depth(text) > GUARD_SYNTAX_DEPTH {
        return Err(Invalid::whole_file("it is nested too deeply"));
    }
    let invalid = |error: yaml_serde::Error| Invalid {
        line: error.location().map(|place| place.line().saturating_sub(1)),
        reason: error.to_string(),
    };
    let file = File { text, lines, line: Cell::new(0), values: Cell::new(0), bytes: Cell::new(0) };
    let documents = || yaml_serde::Deserializer::from_str(text);
    let mut nodes = Vec::new();
    for (first, second) in documents().zip(documents()) {
        let shape = ShapeReader(&file).deserialize(first).map_err(invalid)?;
        nodes.push(NodeReader { file: &file, shape: &shape }.deserialize(second).map_err(invalid)?);
    }
    Ok(match <[Node; 1]>::try_from(nodes) {
        Ok([only]) => only,
        Err(nodes) => Node { line: 0, value: Value::List(nodes) },
    })
}

/// The parser's time grows with the square of this depth.
fn bracket_depth(text: &str) -> usize {
    let depths = text.bytes().scan(0_usize, |depth, byte| {
        match byte {
            b'[' | b'{' => *depth += 1,
            b']' | b'}' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

struct File<'a> {
    text: &'a str,
    lines: &'a Lines,
    /// The line of the last scalar that was read.
    line: Cell<usize>,
    /// What was read so far. Aliases can make it far more than the file holds.
    values: Cell<usize>,
    bytes: Cell<usize>,
}

impl File<'_> {
    fn count<E: Error>(&self, bytes: usize) -> Result<(), E> {
        self.values.set(self.values.get() + 1);
        self.bytes.set(self.bytes.get() + bytes);
        if self.values.get() > GUARD_CONFIG_VALUES || self.bytes.get() > 4 * GUARD_PARSED_BYTES {
            return Err(E::custom("it holds too many values"));
        }
        Ok(())
    }
}

enum Shape {
    Empty,
    Scalar,
    List(Vec<Shape>),
    Table(Vec<(Shape, Shape)>),
}

#[derive(Clone, Copy)]
struct ShapeReader<'a>(&'a File<'a>);

impl<'de> DeserializeSeed<'de> for ShapeReader<'_> {
    type Value = Shape;

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<Shape, D::Error> {
        self.0.count(0)?;
        yaml.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ShapeReader<'_> {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_none<E>(self) -> Result<Shape, E> {
        Ok(Shape::Empty)
    }

    fn visit_unit<E>(self) -> Result<Shape, E> {
        Ok(Shape::Empty)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Shape, E> {
        Ok(Shape::Scalar)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Shape, E> {
        Ok(Shape::Scalar)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Shape, E> {
        Ok(Shape::Scalar)
    }

    fn visit_u128<E>(self, _: u128) -> Result<Shape, E> {
        Ok(Shape::Scalar)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Shape, E> {
        Ok(Shape::Scalar)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Shape, E> {
        self.0.count(text.len())?;
        Ok(Shape::Scalar)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Shape, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Shape::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Shape, A::Error> {
        let mut members = Vec::new();
        while let Some(member) = table.next_entry_seed(self, self)? {
            members.push(member);
        }
        Ok(Shape::Table(members))
    }

    /// A value with a tag, such as GitLab's `!reference`.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Shape, A::Error> {
        let (_, value) = tagged.variant::<String>()?;
        value.newtype_variant_seed(self)
    }
}

#[derive(Clone, Copy)]
struct NodeReader<'a> {
    file: &'a File<'a>,
    shape: &'a Shape,
}

impl<'de> DeserializeSeed<'de> for NodeReader<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<Node, D::Error> {
        match self.shape {
            Shape::Empty => {
                yaml.deserialize_ignored_any(serde::de::IgnoredAny)?;
                Ok(Node { line: self.file.line.get(), value: Value::Scalar(String::new()) })
            }
            Shape::Scalar => yaml.deserialize_str(self),
            Shape::List(_) => yaml.deserialize_seq(self),
            Shape::Table(_) => yaml.deserialize_map(self),
        }
    }
}

impl<'de> Visitor<'de> for NodeReader<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_borrowed_str<E>(self, scalar: &'de str) -> Result<Node, E> {
        let File { text, lines, line, .. } = self.file;
        line.set(lines.at(scalar.as_ptr().addr().saturating_sub(text.as_ptr().addr())));
        Ok(Node { line: line.get(), value: Value::Scalar(scalar.to_owned()) })
    }

    /// A scalar that is not borrowed has escapes, or is a block, which starts under its key.
    fn visit_str<E>(self, scalar: &str) -> Result<Node, E> {
        let line = self.file.line.get() + usize::from(scalar.contains('\n'));
        Ok(Node { line, value: Value::Scalar(scalar.to_owned()) })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let line = self.file.line.get();
        let mut items = Vec::new();
        if let Shape::List(shapes) = self.shape {
            for shape in shapes {
                items.extend(list.next_element_seed(Self { shape, ..self })?);
            }
        }
        Ok(Node { line, value: Value::List(items) })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Node, A::Error> {
        let line = self.file.line.get();
        let mut members = Vec::new();
        if let Shape::Table(shapes) = self.shape {
            for (key, shape) in shapes {
                let member =
                    table.next_entry_seed(Self { shape: key, ..self }, Self { shape, ..self })?;
                if let Some((Node { line, value: Value::Scalar(key) }, node)) = member {
                    members.push(Member { key, line, node });
                }
            }
        }
        Ok(Node { line, value: Value::Table(with_merges(members)) })
    }
}

/// Replaces each `<<` with the members that it brings in and that the table does not set itself.
fn with_merges(members: Vec<Member>) -> Vec<Member> {
    let (merges, mut members): (Vec<_>, Vec<_>) =
        members.into_iter().partition(|member| member.key == "<<");
    let mut keys: HashSet<_> = members.iter().map(|member| member.key.clone()).collect();
    let tables = merges.into_iter().flat_map(|merge| match merge.node.value {
        Value::List(tables) => tables,
        _ => vec![merge.node],
    });
    for table in tables {
        if let Value::Table(merged) = table.value {
            members.extend(merged.into_iter().filter(|member| keys.insert(member.key.clone())));
        }
    }
    members
}

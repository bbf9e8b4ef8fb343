//! Reads our own types from JSON.
//!
//! Each kind of source makes the compiler write all of a type's reading code again, so text is
//! first parsed into a [`Value`]. That shortens an author's first build.

use serde::de::DeserializeOwned;
use serde_json::{Result, Value};

pub fn from_value<T: DeserializeOwned>(value: &Value) -> Result<T> {
    T::deserialize(value)
}

pub fn from_text<T: DeserializeOwned>(text: impl AsRef<[u8]>) -> Result<T> {
    from_value(&serde_json::from_slice(text.as_ref())?)
}

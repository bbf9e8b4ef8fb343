//! Parsers for the values of the built-in rituals' flags.

use std::path::{Component, Path};

/// A path below the repository's root, written as git writes it.
pub fn inside_the_repository(path: &str) -> Result<String, String> {
    let refusal = || "name a path below the root, as src/api".to_owned();
    let mut names = Vec::new();
    for component in Path::new(path).components() {
        match component {
            Component::CurDir => {}
            Component::Normal(name) => names.push(name.to_string_lossy()),
            _ => return Err(refusal()),
        }
    }
    if names.is_empty() {
        return Err(refusal());
    }
    Ok(names.join("/"))
}

//! Adds a host or a port to the project's table in the user's config, and keeps its comments.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use pacts::{
    failure::{Doing, Failure, Result},
    process::HostPattern,
};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};

use super::checkout::Checkout;

/// Gives the file that it has changed.
pub fn grant_host(
    folder: &Path,
    env: &BTreeMap<String, String>,
    host: &HostPattern,
) -> Result<PathBuf> {
    let file = super::user_file(env).ok_or_else(|| {
        Failure::setup("there is no home folder to keep your config in").hint("set HOME")
    })?;
    let granted = super::read(folder, env, None)?.project.sandbox;
    let port = |port: &u16| Value::from(i64::from(*port));
    let name = |host: &HostPattern| Value::from(host.to_string());
    let addition = if host.is_this_machine() {
        let inherited = granted.ports.iter().map(port).collect();
        Addition { key: "ports", inherited, new: host.ports().iter().map(port).collect() }
    } else {
        let inherited = granted.hosts.iter().map(name).collect();
        Addition { key: "hosts", inherited, new: vec![name(host)] }
    };
    // The file may be a link into a repository of dotfiles.
    rewrite(&crate::real(&file), &Checkout::around(folder)?, addition)
        .doing(|| format!("change {}", file.display()))?;
    Ok(file)
}

struct Addition {
    key: &'static str,
    /// A project's list replaces the general one, so a new list starts with these.
    inherited: Array,
    new: Vec<Value>,
}

fn rewrite(file: &Path, checkout: &Checkout, addition: Addition) -> io::Result<()> {
    let (text, mode) = match fs::read_to_string(file) {
        Ok(text) => (text, file.metadata()?.permissions().mode()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => (String::new(), 0o600),
        Err(error) => return Err(error),
    };
    let mut document: DocumentMut = text.parse().map_err(io::Error::other)?;
    add(&mut document, checkout, addition).ok_or(io::ErrorKind::InvalidData)?;
    crate::private_folder(file.parent().unwrap_or(file))?;
    crate::write_whole(file, document.to_string().as_bytes(), mode)
}

fn add(document: &mut DocumentMut, checkout: &Checkout, addition: Addition) -> Option<()> {
    let projects = subtable(document.as_table_mut(), "projects")?;
    // A table that is named by a path outranks one that is named by a folder's name.
    let names = projects.iter().map(|(name, _)| name);
    let by_path =
        names.filter(|name| Path::new(name).is_absolute() && checkout.matches_project(name));
    let name = by_path.last().or(checkout.main.to_str())?.to_owned();
    let sandbox = subtable(subtable(projects, &name)?, "sandbox")?;
    if !sandbox.contains_key(addition.key) {
        sandbox.insert(addition.key, toml_edit::value(addition.inherited));
    }
    let list = sandbox.get_mut(addition.key)?.as_array_mut()?;
    for item in addition.new {
        list.push(item);
    }
    Some(())
}

fn subtable<'a>(table: &'a mut dyn TableLike, name: &str) -> Option<&'a mut dyn TableLike> {
    if !table.contains_key(name) {
        let mut new = Table::new();
        new.set_implicit(true);
        table.insert(name, Item::Table(new));
    }
    table.get_mut(name)?.as_table_like_mut()
}

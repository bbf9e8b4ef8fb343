//! The edges between our crates, as their manifests declare them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{LAYERS, Place, Violation};

type Value<'a> = Spanned<DeValue<'a>>;

const DEV: &str = "dev-dependencies";
const SECTIONS: [&str; 3] = ["dependencies", "build-dependencies", DEV];

/// What a crate of ours may depend on, or nothing if the name is not ours.
fn allowed(name: &str) -> Option<&'static [&'static str]> {
    Some(match name {
        "pacts" | "xtask" => &[],
        "mills" | "links" | "gates" => &["pacts"],
        "inits" => &["pacts", "mills", "links", "gates"],
        "rituals" => &LAYERS,
        "tests" => &["pacts", "mills", "links", "gates", "inits", "rituals", "xtask"],
        _ => return None,
    })
}

pub(super) fn check(workspace: &Path) -> Result<Vec<Violation>> {
    let root = Manifest::read(workspace, "Cargo.toml".into())?;
    let root_table = root.parse()?;
    let shared = at(&root_table, &["workspace"]).context("Cargo.toml has no [workspace]")?;
    let members = at(shared, &["members"]).and_then(|members| members.get_ref().as_array());

    let mut violations = Vec::new();
    for member in members.context("Cargo.toml lists no members")?.iter() {
        let name = text(member).unwrap_or_default();
        if allowed(name).is_none() {
            violations.push(root.fault(member, format!("`{name}` is not one of the layers")));
            continue;
        }
        let manifest = Manifest::read(workspace, Path::new(name).join("Cargo.toml"))?;
        violations.extend(manifest.check(name, shared)?);
    }
    Ok(violations)
}

struct Manifest {
    file: PathBuf,
    text: String,
}

impl Manifest {
    fn read(workspace: &Path, file: PathBuf) -> Result<Self> {
        let text = fs::read_to_string(workspace.join(&file));
        Ok(Self { text: text.with_context(|| format!("cannot read {}", file.display()))?, file })
    }

    fn parse(&self) -> Result<Value<'_>> {
        let table = DeTable::parse(&self.text);
        let table = table.with_context(|| format!("cannot parse {}", self.file.display()))?;
        Ok(Spanned::new(0..0, DeValue::Table(table.into_inner())))
    }

    fn fault(&self, value: &Value, fault: String) -> Violation {
        let line = self.text[..value.span().start].matches('\n').count() + 1;
        Violation(Place { file: self.file.clone(), line }, fault)
    }

    fn check(&self, name: &str, shared: &Value) -> Result<Vec<Violation>> {
        let table = self.parse()?;
        let mut violations = Vec::new();

        let own = at(&table, &["package", "publish"]);
        let publish = own.and_then(|own| inherited(own, shared, &["package", "publish"]));
        if publish.and_then(|publish| publish.get_ref().as_bool()) != Some(false) {
            let fault = format!("`{name}` must set `publish = false`");
            violations.push(self.fault(own.unwrap_or(&table), fault));
        }

        let targets = entries(at(&table, &["target"])).map(|(_, target)| target);
        for scope in [&table].into_iter().chain(targets) {
            for section in SECTIONS {
                for (key, own) in entries(at(scope, &[section])) {
                    let source = inherited(own, shared, &["dependencies", key]).unwrap_or(own);
                    let fault = edge_fault(name, section, key, source);
                    violations.extend(fault.map(|fault| self.fault(own, fault)));
                }
            }
        }
        Ok(violations)
    }
}

fn edge_fault(from: &str, section: &str, key: &str, source: &Value) -> Option<String> {
    let to = at(source, &["package"]).and_then(text).unwrap_or(key);
    if from == "mills" && (to == "clap" || to.starts_with("clap_")) {
        return Some(format!("`mills` may not depend on `{to}`: flags belong to `gates`"));
    }
    allowed(to)?;
    // Step tests need the `trial` wiring, and adapter tests need the stand-in servers.
    let for_tests = section == DEV && matches!((from, to), ("gates", "inits") | ("links", "tests"));
    if !allowed(from)?.contains(&to) && !for_tests {
        Some(format!("`{from}` may not depend on `{to}`"))
    } else if at(source, &["path"]).is_none() || at(source, &["version"]).is_some() {
        Some(format!("depend on `{to}` by path alone: in a registry that name is not ours"))
    } else if key != to {
        // The checks of the source know a layer by its name.
        Some(format!("`{to}` may not be renamed to `{key}`"))
    } else {
        None
    }
}

/// The workspace's value where this one says `workspace = true`.
fn inherited<'a>(own: &'a Value, shared: &'a Value, path: &[&str]) -> Option<&'a Value<'a>> {
    if at(own, &["workspace"]).is_some() { at(shared, path) } else { Some(own) }
}

fn at<'a>(value: &'a Value, path: &[&str]) -> Option<&'a Value<'a>> {
    path.iter().try_fold(value, |value, &key| value.get_ref().get(key))
}

fn text<'a>(value: &'a Value) -> Option<&'a str> {
    value.get_ref().as_str()
}

fn entries<'a>(table: Option<&'a Value>) -> impl Iterator<Item = (&'a str, &'a Value<'a>)> {
    let entries = table.and_then(|table| table.get_ref().as_table()).into_iter().flatten();
    entries.map(|(key, value)| (key.get_ref().as_ref(), value))
}

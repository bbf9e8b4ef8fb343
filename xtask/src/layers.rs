//! `check-layers`: each crate keeps to what its layer may know and do.

mod adapters;
mod effects;
mod manifests;
mod names;
mod prose;
mod source;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeSet,
    fmt,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};

use self::{
    prose::Code,
    source::{Crate, Usage},
};

/// The crates that hold the product, lowest first. `rituals` stands on top of them.
const LAYERS: [&str; 5] = ["pacts", "mills", "links", "gates", "inits"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    /// From the top of the workspace.
    file: PathBuf,
    line: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Violation(Place, String);

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.0.file.display(), self.0.line, self.1)
    }
}

pub fn run(workspace: &Path) -> Result<()> {
    let violations = check(workspace)?;
    for violation in &violations {
        eprintln!("{violation}");
    }
    if !violations.is_empty() {
        bail!("the layers are broken; docs/architecture.md says what each may do");
    }
    println!("Every crate keeps to its layer.");
    Ok(())
}

fn check(workspace: &Path) -> Result<BTreeSet<Violation>> {
    let mut violations = BTreeSet::from_iter(manifests::check(workspace)?);
    for layer in LAYERS {
        let source = Crate::read(workspace, layer)?;
        violations.extend(re_exports(&source));
        match layer {
            "pacts" => {
                violations.extend(effects::check(&source, layer, |_| true));
                violations.extend(prose::check(&source, Code::Pacts, |_| true));
            }
            "mills" => violations.extend(effects::check(&source, layer, |_| true)),
            "gates" => {
                violations.extend(effects::check(&source, "a step body", holds_steps));
                violations.extend(prose::check(&source, Code::StepBodies, holds_steps));
            }
            "links" => violations.extend(adapters::check(&source)),
            _ => {}
        }
    }
    Ok(violations)
}

fn holds_steps(module: &[String]) -> bool {
    module.first().is_some_and(|top| top.starts_with("ritual"))
}

fn re_exports(source: &Crate) -> impl Iterator<Item = Violation> {
    let exports = source.mentions.iter().filter(|mention| mention.usage == Usage::Export);
    exports.filter_map(|export| {
        let meanings = source.meanings(export);
        let layer = LAYERS.iter().find(|&layer| meanings.iter().any(|path| path[0] == *layer))?;
        let fault = format!("`pub use` passes on `{layer}`; only `rituals` re-exports a layer");
        Some(Violation(export.place.clone(), fault))
    })
}

//! Recipes of a justfile.

use std::path::Path;

use pacts::tasks::{TaskRunner, Tasks};

use super::{manifest, recipes::Recipes};

pub struct Just;

impl TaskRunner for Just {
    fn detect(&self, root: &Path) -> Tasks {
        let names = ["justfile", "Justfile", ".justfile", "JUSTFILE"];
        let Some(justfile) = names.iter().find_map(|name| manifest::text(&root.join(name))) else {
            return Tasks::default();
        };
        let mut recipes = Recipes::default();
        let mut current = None;
        for line in justfile.lines().filter(|line| !line.is_empty()) {
            if line.starts_with([' ', '\t']) {
                if let Some(name) = current {
                    recipes.entry(name).script.extend([line, "\n"]);
                }
                continue;
            }
            current = header(line).map(|(name, needs)| {
                let needs = needs.split([' ', '(', ')']).filter(|need| !need.is_empty());
                recipes.entry(name).needs.extend(needs.map(str::to_owned));
                name
            });
        }
        recipes.to_tasks("just")
    }
}

/// The name and the dependencies of a recipe that can be run with no arguments.
fn header(line: &str) -> Option<(&str, &str)> {
    let line = line.split('#').next()?;
    if let Some((alias, recipe)) =
        line.strip_prefix("alias ").and_then(|rest| rest.split_once(":="))
    {
        return Some((alias.trim(), recipe));
    }
    let (signature, needs) = line.split_once(':').filter(|(_, rest)| !rest.starts_with('='))?;
    let mut words = signature.trim_start_matches('@').split_whitespace();
    let name = words.next()?;
    // Required parameters come first, so the first one tells.
    let optional = |parameter: &str| parameter.starts_with('*') || parameter.contains('=');
    if words.next().is_none_or(optional) { Some((name, needs)) } else { None }
}

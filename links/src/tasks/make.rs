//! Targets of a makefile.

use std::path::Path;

use pacts::tasks::{TaskRunner, Tasks};

use super::{manifest, recipes::Recipes};

pub struct Make;

impl TaskRunner for Make {
    fn detect(&self, root: &Path) -> Tasks {
        let names = ["GNUmakefile", "makefile", "Makefile"];
        let Some(makefile) = names.iter().find_map(|name| manifest::text(&root.join(name))) else {
            return Tasks::default();
        };
        let mut recipes = Recipes::default();
        read_rules(&makefile, &mut recipes);
        let includes = makefile
            .lines()
            .filter_map(|line| line.trim_start_matches('-').strip_prefix("include "));
        for name in includes.flat_map(str::split_whitespace) {
            read_rules(&manifest::text(&root.join(name)).unwrap_or_default(), &mut recipes);
        }
        recipes.to_tasks("make")
    }
}

fn read_rules(makefile: &str, recipes: &mut Recipes) {
    let makefile = makefile.replace("\\\n", " ");
    let mut targets = Vec::new();
    let mut in_definition = false;
    for line in makefile.lines() {
        in_definition =
            (in_definition || line.starts_with("define ")) && !line.starts_with("endef");
        if in_definition {
            continue;
        }
        let (needs, script) = if let Some(script) = line.strip_prefix('\t') {
            ("", script)
        } else if let Some((names, rest)) = rule(line) {
            targets = names.split_whitespace().collect();
            rest.split_once(';').unwrap_or((rest, ""))
        } else {
            continue;
        };
        for target in &targets {
            let recipe = recipes.entry(target);
            recipe.needs.extend(needs.split_whitespace().map(str::to_owned));
            recipe.script.extend([script, "\n"]);
        }
    }
}

/// The two sides of a rule's colon. Assignments have colons too.
fn rule(line: &str) -> Option<(&str, &str)> {
    let (targets, rest) = line.split('#').next()?.split_once(':')?;
    let rest = rest.trim_start_matches(':');
    if targets.contains(['=', '(']) || rest.starts_with('=') {
        return None;
    }
    Some((targets, rest))
}

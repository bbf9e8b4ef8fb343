//! Recipes of a justfile.

use std::path::Path;

use pacts::tasks::{TaskFile, TaskList, TaskRunner};

use super::manifest;

pub struct Just;

impl TaskRunner for Just {
    fn file(&self) -> TaskFile {
        TaskFile::Justfile
    }

    fn tasks(&self, folder: &Path) -> Option<TaskList> {
        let names = ["justfile", "Justfile", ".justfile", "JUSTFILE"];
        let justfile = manifest::first_text(folder, &names)?;
        let mut list = TaskList::run_by("just");
        read_recipes(&justfile, &mut list);
        let imports = justfile.lines().filter_map(|line| line.strip_prefix("import"));
        for name in imports.map(|rest| rest.trim_matches(['?', ' ', '\'', '"'])) {
            read_recipes(&manifest::text(&folder.join(name)).unwrap_or_default(), &mut list);
        }
        Some(list)
    }
}

fn read_recipes(justfile: &str, list: &mut TaskList) {
    let mut current = None;
    for line in justfile.lines().filter(|line| !line.is_empty()) {
        if line.starts_with([' ', '\t']) {
            if let Some(name) = current {
                list.entry(name).script.extend([&*with_names_for_variables(line), "\n"]);
            }
            continue;
        }
        current = None;
        if let Some(Header { name, needs, has_required_parameter }) = header(line) {
            let needs = needs.split([' ', '(', ')']).filter(|need| !need.is_empty());
            let task = list.entry(name);
            task.needs.extend(needs.map(str::to_owned));
            task.is_internal = has_required_parameter;
            current = Some(name);
        }
    }
}

/// A variable that holds a program is usually named for it, as in `{{cargo}} test`.
fn with_names_for_variables(line: &str) -> String {
    line.replace("{{", " ").replace("}}", " ").replace("just_executable()", "just")
}

struct Header<'a> {
    name: &'a str,
    needs: &'a str,
    has_required_parameter: bool,
}

fn header(line: &str) -> Option<Header<'_>> {
    let line = line.split('#').next()?;
    if let Some((alias, recipe)) =
        line.strip_prefix("alias ").and_then(|rest| rest.split_once(":="))
    {
        return Some(Header { name: alias.trim(), needs: recipe, has_required_parameter: false });
    }
    let (signature, needs) = line.split_once(':').filter(|(_, rest)| !rest.starts_with('='))?;
    let mut words = signature.trim_start_matches('@').split_whitespace();
    let name = words.next()?;
    // Required parameters come first, so the first one tells.
    let is_required = |parameter: &str| !parameter.starts_with('*') && !parameter.contains('=');
    Some(Header { name, needs, has_required_parameter: words.next().is_some_and(is_required) })
}

//! The names that the product gave up, and those that it took.

use std::collections::{HashMap, HashSet};

use super::{
    file_name,
    outline::Outline,
    statements::{self, Kind, Statement},
};

#[derive(Default)]
pub struct Renames<'a> {
    given_up: HashSet<&'a str>,
    taken: HashSet<&'a str>,
}

impl<'a> Renames<'a> {
    /// Each change is given as its files before and after.
    pub fn of(changes: [[&'a [Outline<'a>]; 2]; 2]) -> Self {
        let mut renames = Self::default();
        for [before, after] in changes {
            renames.learn(before, after);
        }
        renames
    }

    fn learn(&mut self, before: &'a [Outline<'a>], after: &'a [Outline<'a>]) {
        let [old, new] = [before, after].map(|side| {
            let product = side.iter().filter(|outline| !outline.source.is_test_file);
            product.map(|file| (file.source.path, own_names(file))).collect::<HashMap<_, _>>()
        });
        for (these, those, only_here) in
            [(&old, &new, &mut self.given_up), (&new, &old, &mut self.taken)]
        {
            for (path, names) in these {
                match those.get(path) {
                    Some(others) => only_here.extend(names - others),
                    None => only_here.extend(names.iter().copied().chain(names_in_path(path))),
                }
            }
        }
    }

    pub fn has(&self, old: &str, new: &str) -> bool {
        self.given_up.contains(old) && self.taken.contains(new)
    }

    /// Whether `name` left one file of the product for another.
    pub fn has_moved(&self, name: &str) -> bool {
        self.has(name, name)
    }
}

/// The folders and the module that an import of the file may name.
fn names_in_path(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').chain(file_name(path).split('.').next())
}

/// The names that a file may declare: all but those that it only refers to.
fn own_names<'a>(outline: &'a Outline<'a>) -> HashSet<&'a str> {
    const BEFORE_A_USE: [&str; 7] = [".", ":", "raise", "throw", "new", "return", "except"];
    let mut names = HashSet::new();
    let is_product = |statement: &Statement| !statement.is_test_code() && !statement.is_import();
    for statement in statements::of(outline).into_iter().filter(is_product) {
        let mut previous = ["", ""];
        for token in &statement.tokens {
            let is_field = ["self", "this"].contains(&previous[0]);
            if token.kind == Kind::Name && (is_field || !BEFORE_A_USE.contains(&previous[1])) {
                names.insert(token.text);
            }
            previous = [previous[1], token.text];
        }
    }
    names.retain(|name| !["true", "false", "True", "False", "None", "nil", "null"].contains(name));
    names
}

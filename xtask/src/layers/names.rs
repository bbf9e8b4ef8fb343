//! Follows a path through a crate's imports, so that no alias hides what it names.

use std::collections::{BTreeMap, BTreeSet};

pub(super) type Segments = Vec<String>;

/// An import inside a function is taken to hold for its whole module.
#[derive(Default)]
pub(super) struct Names {
    modules: BTreeSet<Segments>,
    /// The module, the name that it gains (`*` for a glob), and the path as written.
    imports: BTreeMap<(Segments, String), Vec<Segments>>,
}

/// The imports that are being followed. Each is followed once, since modules may import one another.
type FollowedImports<'a> = Vec<&'a (Segments, String)>;

impl Names {
    pub fn module(&mut self, path: &[String]) {
        self.modules.insert(path.to_vec());
    }

    pub fn import(&mut self, module: &[String], name: String, path: Segments) {
        self.imports.entry((module.to_vec(), name)).or_default().push(path);
    }

    pub fn glob(&mut self, module: &[String], path: Segments) {
        self.import(module, "*".to_owned(), path);
    }

    pub fn resolve(&self, module: &[String], path: &[String]) -> Vec<Segments> {
        self.resolve_written(module, path, &mut FollowedImports::new())
    }

    /// A path as it is written in `module`, where it may also start with a crate's name.
    fn resolve_written<'a>(
        &'a self,
        module: &[String],
        path: &[String],
        followed: &mut FollowedImports<'a>,
    ) -> Vec<Segments> {
        let mut found = self.resolve_inside(module, path, followed);
        let is_relative = matches!(path[0].as_str(), "crate" | "self" | "super");
        if !is_relative && !self.has_child(module, &path[0]) {
            // With no such module here, the name is an item's, a variable's or a crate's.
            found.retain(|meaning| *meaning != absolute(module, path));
            found.push(path.to_vec());
        }
        found
    }

    fn resolve_inside<'a>(
        &'a self,
        module: &[String],
        path: &[String],
        followed: &mut FollowedImports<'a>,
    ) -> Vec<Segments> {
        let Some((first, rest)) = path.split_first() else {
            return vec![absolute(module, &[])];
        };
        match first.as_str() {
            "crate" => return self.resolve_inside(&[], rest, followed),
            "self" => return self.resolve_inside(module, rest, followed),
            "super" => {
                return self.resolve_inside(
                    &module[..module.len().saturating_sub(1)],
                    rest,
                    followed,
                );
            }
            _ if self.has_child(module, first) => {
                return self.resolve_inside(&[module, &path[..1]].concat(), rest, followed);
            }
            _ => {}
        }
        let named = self.resolve_import(module, first, rest, followed);
        if !named.is_empty() {
            return named;
        }
        let mut found = self.resolve_import(module, "*", path, followed);
        found.push(absolute(module, path));
        found
    }

    fn resolve_import<'a>(
        &'a self,
        module: &[String],
        name: &str,
        rest: &[String],
        followed: &mut FollowedImports<'a>,
    ) -> Vec<Segments> {
        let Some((key, imports)) = self.imports.get_key_value(&(module.to_vec(), name.to_owned()))
        else {
            return Vec::new();
        };
        if followed.contains(&key) {
            return Vec::new();
        }
        followed.push(key);
        let paths = imports.iter().map(|import| [import, rest].concat());
        let found = paths.flat_map(|path| self.resolve_written(module, &path, followed)).collect();
        followed.pop();
        found
    }

    fn has_child(&self, module: &[String], name: &str) -> bool {
        self.modules.contains(&[module, &[name.to_owned()]].concat())
    }

    pub fn is_module(&self, path: &[String]) -> bool {
        self.modules.contains(path)
    }
}

fn absolute(module: &[String], path: &[String]) -> Segments {
    [&["crate".to_owned()], module, path].concat()
}

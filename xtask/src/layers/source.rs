//! Parses a crate, and lists every name that its code mentions.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use proc_macro2::{Ident, TokenStream, TokenTree};
use syn::{
    Attribute, Expr, Lit, Meta, Token, UseTree, Visibility,
    punctuated::Punctuated,
    visit::{self, Visit},
};

use super::{
    Place,
    names::{Names, Segments},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Usage {
    Path,
    Import,
    /// `pub use`
    Export,
    Macro,
    /// Called with no arguments on a value whose type we cannot know.
    Method,
    /// The trait of an `impl`.
    Implemented,
}

pub(super) struct Mention {
    pub place: Place,
    pub module: Segments,
    pub path: Segments,
    pub usage: Usage,
    pub in_test: bool,
}

#[derive(Default)]
pub(super) struct Crate {
    pub mentions: Vec<Mention>,
    pub names: Names,
    pub files: Vec<SourceFile>,
}

pub(super) struct SourceFile {
    /// From the top of the workspace.
    pub path: PathBuf,
    pub module: Segments,
    pub in_test: bool,
    pub syntax: syn::File,
}

impl Crate {
    pub fn read(workspace: &Path, name: &str) -> Result<Self> {
        let mut found = Self::default();
        let folder = Path::new(name).join("src");
        let top = Scope { file: folder.join("lib.rs"), folder, module: vec![], in_test: false };
        let mut waiting = vec![top];
        while let Some(scope) = waiting.pop() {
            let file = scope.file.display();
            let text = fs::read_to_string(workspace.join(&scope.file))
                .with_context(|| format!("cannot read {file}"))?;
            let syntax = syn::parse_file(&text)
                .map_err(|error| anyhow!("{file}:{}: {error}", error.span().start().line))?;
            let Scope { file: path, module, in_test, .. } = scope.clone();
            let mut reader = Reader { workspace, scope, found: &mut found, waiting: &mut waiting };
            reader.visit_file(&syntax);
            found.files.push(SourceFile { path, module, in_test, syntax });
        }
        Ok(found)
    }

    /// The full paths that a mention may stand for. A path inside this crate starts with `crate`.
    pub fn meanings(&self, mention: &Mention) -> Vec<Segments> {
        self.names.resolve(&mention.module, &mention.path)
    }
}

#[derive(Clone)]
struct Scope {
    file: PathBuf,
    /// Where the files of this module's children are.
    folder: PathBuf,
    module: Segments,
    in_test: bool,
}

struct Reader<'a> {
    workspace: &'a Path,
    scope: Scope,
    found: &'a mut Crate,
    /// Modules in files of their own.
    waiting: &'a mut Vec<Scope>,
}

impl Reader<'_> {
    fn mention(&mut self, path: Segments, at: &Ident, usage: Usage) {
        let Scope { file, module, in_test, .. } = self.scope.clone();
        let place = Place { file, line: at.span().start().line };
        self.found.mentions.push(Mention { place, module, path, usage, in_test });
    }

    fn mention_path(&mut self, path: &syn::Path, usage: Usage) {
        if let Some(last) = path.segments.last() {
            let names = path.segments.iter().map(|segment| segment.ident.to_string());
            self.mention(names.collect(), &last.ident, usage);
        }
    }

    fn import(&mut self, mut path: Segments, name: &Ident, alias: &Ident, usage: Usage) {
        if name != "self" || path.is_empty() {
            path.push(name.to_string());
        }
        let alias = if alias == "self" { path[path.len() - 1].clone() } else { alias.to_string() };
        self.found.names.import(&self.scope.module, alias, path.clone());
        self.mention(path, name, usage);
    }

    fn imports(&mut self, tree: &UseTree, above: &[&Ident], usage: Usage) {
        let path: Segments = above.iter().map(ToString::to_string).collect();
        match tree {
            UseTree::Path(step) => {
                self.imports(&step.tree, &[above, &[&step.ident]].concat(), usage)
            }
            UseTree::Name(leaf) => self.import(path, &leaf.ident, &leaf.ident, usage),
            UseTree::Rename(leaf) => self.import(path, &leaf.ident, &leaf.rename, usage),
            UseTree::Group(group) => {
                group.items.iter().for_each(|tree| self.imports(tree, above, usage));
            }
            UseTree::Glob(_) => {
                if let Some(last) = above.last() {
                    self.found.names.glob(&self.scope.module, path.clone());
                    self.mention(path, last, usage);
                }
            }
        }
    }

    /// A macro's arguments have no grammar, so paths and calls are picked out of its tokens.
    fn tokens(&mut self, stream: TokenStream) {
        let tokens: Vec<_> = stream.into_iter().collect();
        let mark = |at: usize| match tokens.get(at) {
            Some(TokenTree::Punct(mark)) => Some(mark.as_char()),
            _ => None,
        };
        let mut path = Segments::new();
        for (at, token) in tokens.iter().enumerate() {
            match token {
                TokenTree::Group(group) => self.tokens(group.stream()),
                TokenTree::Ident(name) => {
                    path.push(name.to_string());
                    let goes_on = (mark(at + 1), mark(at + 2)) == (Some(':'), Some(':'));
                    if goes_on && matches!(tokens.get(at + 3), Some(TokenTree::Ident(_))) {
                        continue;
                    }
                    let path = std::mem::take(&mut path);
                    let no_arguments = matches!(
                        tokens.get(at + 1),
                        Some(TokenTree::Group(group)) if group.stream().is_empty()
                    );
                    if mark(at + 1) == Some('!') && mark(at + 2).is_none() {
                        self.mention(path, name, Usage::Macro);
                    } else if at == 0 || mark(at - 1) != Some('.') {
                        self.mention(path, name, Usage::Path);
                    } else if no_arguments {
                        self.mention(path, name, Usage::Method);
                    }
                }
                _ => {}
            }
        }
    }
}

/// An item's attributes are visited before the rest of it, and hold until it ends.
macro_rules! scoped {
    ($($visit:ident($node:ty)),*) => {$(
        fn $visit(&mut self, node: &$node) {
            let outside = self.scope.in_test;
            visit::$visit(self, node);
            self.scope.in_test = outside;
        }
    )*};
}

impl Visit<'_> for Reader<'_> {
    scoped!(
        visit_item(syn::Item),
        visit_impl_item(syn::ImplItem),
        visit_trait_item(syn::TraitItem),
        visit_foreign_item(syn::ForeignItem),
        visit_stmt(syn::Stmt),
        visit_expr(Expr),
        visit_arm(syn::Arm),
        visit_field(syn::Field),
        visit_field_value(syn::FieldValue),
        visit_field_pat(syn::FieldPat),
        visit_fn_arg(syn::FnArg),
        visit_generic_param(syn::GenericParam),
        visit_variant(syn::Variant)
    );

    fn visit_attribute(&mut self, attribute: &Attribute) {
        self.scope.in_test |= is_test_only(attribute);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        item.attrs.iter().for_each(|attribute| self.visit_attribute(attribute));
        let name = item.ident.to_string();
        let stem = name.trim_start_matches("r#");
        let mut inner = self.scope.clone();
        inner.folder.push(stem);
        inner.module.push(name.clone());
        self.found.names.module(&inner.module);

        if let Some((_, items)) = &item.content {
            let outer = std::mem::replace(&mut self.scope, inner);
            items.iter().for_each(|item| self.visit_item(item));
            self.scope = outer;
            return;
        }
        let nested = inner.folder.join("mod.rs");
        if let Some(path) =
            item.attrs.iter().find_map(|attribute| string_attribute(attribute, "path"))
        {
            inner.file.set_file_name(path);
            inner.folder = inner.file.with_file_name("");
        } else if self.workspace.join(&nested).exists() {
            inner.file = nested;
        } else {
            inner.file = inner.folder.with_extension("rs");
        }
        self.waiting.push(inner);
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        item.attrs.iter().for_each(|attribute| self.visit_attribute(attribute));
        self.imports(&item.tree, &[], import_usage(&item.vis));
    }

    fn visit_item_extern_crate(&mut self, item: &syn::ItemExternCrate) {
        item.attrs.iter().for_each(|attribute| self.visit_attribute(attribute));
        let alias = item.rename.as_ref().map_or(&item.ident, |(_, alias)| alias);
        self.import(Vec::new(), &item.ident, alias, import_usage(&item.vis));
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        visit::visit_item_impl(self, item);
        if let Some((path, _)) = &item.trait_ {
            self.mention_path(path, Usage::Implemented);
        }
    }

    /// `pub(in path)` uses nothing.
    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.mention_path(path, Usage::Path);
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.mention_path(&call.path, Usage::Macro);
        self.tokens(call.tokens.clone());
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        visit::visit_expr_method_call(self, call);
        if call.args.is_empty() {
            let mut path = Segments::new();
            if let Expr::Path(receiver) = &*call.receiver {
                path.extend(receiver.path.segments.last().map(|last| last.ident.to_string()));
            }
            path.push(call.method.to_string());
            self.mention(path, &call.method, Usage::Method);
        }
    }
}

fn import_usage(visibility: &Visibility) -> Usage {
    if matches!(visibility, Visibility::Public(_)) { Usage::Export } else { Usage::Import }
}

pub(super) fn is_test_only(attribute: &Attribute) -> bool {
    attribute.path().is_ident("cfg")
        && attribute.parse_args().is_ok_and(|condition| needs_test(&condition))
}

/// True of `test` and `all(test, …)`, but not of `not(test)` or `any(test, …)`.
fn needs_test(condition: &Meta) -> bool {
    match condition {
        Meta::List(list) if list.path.is_ident("all") => list
            .parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
            .is_ok_and(|parts| parts.iter().any(needs_test)),
        condition => condition.path().is_ident("test"),
    }
}

/// The value of an attribute of the form `#[name = "value"]`.
pub(super) fn string_attribute(attribute: &Attribute, name: &str) -> Option<String> {
    let pair = attribute.meta.require_name_value().ok().filter(|pair| pair.path.is_ident(name))?;
    match &pair.value {
        Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    }
}

//! Sentences are written in `mills`, and neither in `pacts` nor in step bodies.
//!
//! Attributes and tests may hold any text. `pacts` may also hold it in a `Display` impl, in the
//! making of a `Failure`, and in a constant whose doc comment has a line `Fixed format: WHY`. Such
//! a constant is text that a program reads or prints, such as a marker, so it is not ours to reword.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::{
    Attribute, Expr, Lit, LitStr,
    visit::{self, Visit},
};

use super::{
    Place, Violation,
    source::{Crate, SourceFile, is_test_only, string_attribute},
};

const FIXED_FORMAT: &str = "Fixed format:";

/// The methods that add words to a `Failure`.
const FAILURE_METHODS: [&str; 3] = ["hint", "during", "doing"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Code {
    Pacts,
    StepBodies,
}

pub(super) fn check(
    source: &Crate,
    code: Code,
    applies: impl Fn(&[String]) -> bool,
) -> Vec<Violation> {
    let mut violations = Vec::new();
    for file in &source.files {
        if !file.in_test && applies(&file.module) {
            let mut finder = Finder { file, code, is_allowed: false, violations: &mut violations };
            finder.visit_file(&file.syntax);
        }
    }
    violations
}

/// Whether `text` has a word, and another word or a placeholder beside it.
fn is_prose(text: &str) -> bool {
    let mut words = 0;
    let mut placeholders = 0;
    for chunk in text.replace("{{", "(").replace("}}", ")").split_whitespace() {
        let mut in_braces = false;
        let mut has_letter = false;
        for character in chunk.chars() {
            match character {
                '{' => in_braces = true,
                '}' => in_braces = false,
                _ => has_letter |= !in_braces && character.is_alphabetic(),
            }
        }
        if has_letter {
            words += 1;
        } else if chunk.contains('{') {
            placeholders += 1;
        }
    }
    words > 0 && words + placeholders > 1
}

fn is_fixed_format(attribute: &Attribute) -> bool {
    let line = string_attribute(attribute, "doc").unwrap_or_default();
    line.trim().strip_prefix(FIXED_FORMAT).is_some_and(|reason| !reason.is_empty())
}

fn ends_with(path: &syn::Path, name: &str) -> bool {
    path.segments.last().is_some_and(|last| last.ident == name)
}

/// Whether the brackets that follow `before` hold the arguments of `Failure::…` or `.hint`.
fn makes_failure(before: &[TokenTree]) -> bool {
    use TokenTree::{Ident, Punct};
    match before {
        [.., Ident(owner), Punct(_), Punct(_), Ident(_)] => owner == "Failure",
        [.., Punct(dot), Ident(method)] => {
            dot.as_char() == '.' && FAILURE_METHODS.iter().any(|name| method == name)
        }
        _ => false,
    }
}

struct Finder<'a> {
    file: &'a SourceFile,
    code: Code,
    /// Prose is allowed in the node that is being visited.
    is_allowed: bool,
    violations: &'a mut Vec<Violation>,
}

impl Finder<'_> {
    /// Visits a node. If it `is_exempt`, and is in `pacts`, it may hold prose.
    fn exempting(&mut self, is_exempt: bool, visit: impl FnOnce(&mut Self)) {
        let outside = self.is_allowed;
        self.is_allowed |= is_exempt && self.code == Code::Pacts;
        visit(self);
        self.is_allowed = outside;
    }

    fn report(&mut self, line: usize, what: &str) {
        if self.is_allowed {
            return;
        }
        let place = match self.code {
            Code::Pacts => "`pacts`",
            Code::StepBodies => "a step body",
        };
        let fault = format!("{what} in {place}; wording belongs in `mills`");
        self.violations.push(Violation(Place { file: self.file.path.clone(), line }, fault));
    }

    fn report_included_text(&mut self, name: &syn::Ident) {
        if name == "include_str" {
            self.report(name.span().start().line, "`include_str!` is text");
        }
    }

    /// A macro's arguments have no grammar, so the strings are picked out of its tokens.
    fn visit_tokens(&mut self, stream: TokenStream) {
        let tokens: Vec<_> = stream.into_iter().collect();
        for (index, token) in tokens.iter().enumerate() {
            let before = &tokens[..index];
            match token {
                TokenTree::Literal(literal) => self.visit_lit(&Lit::new(literal.clone())),
                TokenTree::Ident(name) => self.report_included_text(name),
                TokenTree::Group(group) => {
                    let is_attribute = group.delimiter() == Delimiter::Bracket
                        && matches!(before.last(), Some(TokenTree::Punct(sign)) if sign.as_char() == '#');
                    if !is_attribute {
                        self.exempting(makes_failure(before), |this| {
                            this.visit_tokens(group.stream())
                        });
                    }
                }
                TokenTree::Punct(_) => {}
            }
        }
    }
}

/// An item's attributes are visited before the rest of it, and hold until it ends.
macro_rules! scoped {
    ($($visit:ident($node:ty)),*) => {$(
        fn $visit(&mut self, node: &$node) {
            self.exempting(false, |this| visit::$visit(this, node));
        }
    )*};
}

impl Visit<'_> for Finder<'_> {
    scoped!(
        visit_item(syn::Item),
        visit_impl_item(syn::ImplItem),
        visit_trait_item(syn::TraitItem),
        visit_stmt(syn::Stmt),
        visit_expr(Expr),
        visit_arm(syn::Arm),
        visit_field(syn::Field),
        visit_field_value(syn::FieldValue),
        visit_variant(syn::Variant)
    );

    fn visit_attribute(&mut self, attribute: &Attribute) {
        self.is_allowed |= is_test_only(attribute);
    }

    fn visit_item_const(&mut self, item: &syn::ItemConst) {
        self.exempting(item.attrs.iter().any(is_fixed_format), |this| {
            visit::visit_item_const(this, item)
        });
    }

    fn visit_impl_item_const(&mut self, item: &syn::ImplItemConst) {
        self.exempting(item.attrs.iter().any(is_fixed_format), |this| {
            visit::visit_impl_item_const(this, item)
        });
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        let is_display = item.trait_.as_ref().is_some_and(|(path, _)| ends_with(path, "Display"));
        let is_failure =
            matches!(&*item.self_ty, syn::Type::Path(it) if ends_with(&it.path, "Failure"));
        self.exempting(is_display || is_failure, |this| visit::visit_item_impl(this, item));
    }

    fn visit_expr_call(&mut self, call: &syn::ExprCall) {
        let owner = match &*call.func {
            Expr::Path(function) => function.path.segments.iter().nth_back(1),
            _ => None,
        };
        let makes_failure = owner.is_some_and(|owner| owner.ident == "Failure");
        self.exempting(makes_failure, |this| visit::visit_expr_call(this, call));
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        call.attrs.iter().for_each(|attribute| self.visit_attribute(attribute));
        self.visit_expr(&call.receiver);
        let makes_failure = FAILURE_METHODS.iter().any(|name| call.method == name);
        for argument in &call.args {
            self.exempting(makes_failure, |this| this.visit_expr(argument));
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        if let Some(last) = call.path.segments.last() {
            self.report_included_text(&last.ident);
        }
        self.visit_tokens(call.tokens.clone());
    }

    fn visit_lit_str(&mut self, literal: &LitStr) {
        let text = literal.value();
        if is_prose(&text) {
            let start: String = text.chars().take(40).collect();
            self.report(literal.span().start().line, &format!("{start:?} is prose"));
        }
    }
}

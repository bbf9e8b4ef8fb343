//! Parses the part of GraphQL that queries use. It panics on anything else.

use std::{collections::BTreeMap, iter::Peekable, sync::LazyLock};

use regex::Regex;
use serde_json::{Map, Value};

pub struct Document {
    /// Or the mutation.
    pub query: Vec<Selection>,
    /// Each is a [`Selection::On`].
    pub fragments: BTreeMap<String, Selection>,
}

pub enum Selection {
    Field(Field),
    Spread(String),
    On(String, Vec<Selection>),
}

pub struct Field {
    pub alias: String,
    pub name: String,
    /// An object, with the variables filled in.
    pub arguments: Value,
    pub selections: Vec<Selection>,
}

pub fn parse(text: &str, variables: &Value) -> Document {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\.\.\.|\$?[0-9A-Za-z_]+|[^ \n,]").unwrap());
    let tokens = TOKEN.find_iter(text).map(|token| token.as_str()).peekable();
    let mut parser = Parser { tokens, variables };
    let mut document = Document { query: Vec::new(), fragments: BTreeMap::new() };
    while let Some(keyword) = parser.tokens.next() {
        if keyword == "fragment" {
            let name = parser.word();
            assert!(parser.eat("on"));
            document.fragments.insert(name, Selection::On(parser.word(), parser.selections()));
        } else {
            while parser.tokens.next_if(|token| *token != "{").is_some() {}
            document.query = parser.selections();
        }
    }
    document
}

struct Parser<'a, I: Iterator<Item = &'a str>> {
    tokens: Peekable<I>,
    variables: &'a Value,
}

impl<'a, I: Iterator<Item = &'a str>> Parser<'a, I> {
    fn eat(&mut self, token: &str) -> bool {
        self.tokens.next_if(|next| *next == token).is_some()
    }

    fn word(&mut self) -> String {
        self.tokens.next().unwrap().to_owned()
    }

    fn selections(&mut self) -> Vec<Selection> {
        let mut selections = Vec::new();
        if self.eat("{") {
            while !self.eat("}") {
                selections.push(self.selection());
            }
        }
        selections
    }

    fn selection(&mut self) -> Selection {
        if self.eat("...") {
            if self.eat("on") {
                return Selection::On(self.word(), self.selections());
            }
            return Selection::Spread(self.word());
        }
        let alias = self.word();
        let name = if self.eat(":") { self.word() } else { alias.clone() };
        let arguments = if self.eat("(") { self.pairs(")") } else { Value::Null };
        Selection::Field(Field { alias, name, arguments, selections: self.selections() })
    }

    fn pairs(&mut self, end: &str) -> Value {
        let mut pairs = Map::new();
        while !self.eat(end) {
            let name = self.word();
            assert!(self.eat(":"));
            let word = self.word();
            let value = match word.strip_prefix('$') {
                Some(variable) => self.variables[variable].clone(),
                None if word == "{" => self.pairs("}"),
                None => serde_json::from_str(&word).unwrap_or(Value::String(word)),
            };
            pairs.insert(name, value);
        }
        Value::Object(pairs)
    }
}

//! One request to the API: its parameters, their checks, and paging.

use serde_json::{Map, Value, json};
use url::form_urlencoded;

use crate::web::{Request, Response, decode};

/// Both variants are sent to the client. `Err` lets a handler return early with `?`.
pub type Answer<T = Response> = Result<T, Response>;

pub struct Call {
    pub method: String,
    /// Under `/api/v4`, decoded.
    pub path: Vec<String>,
    /// From the query and the body alike.
    params: Map<String, Value>,
}

pub fn refusal(status: u16, message: impl Into<Value>) -> Response {
    Response::new(status, json!({ "message": message.into() }))
}

pub fn not_found(what: &str) -> Response {
    refusal(404, format!("404 {what} Not Found"))
}

/// A fault in the parameters comes under another key.
pub fn invalid(why: &str) -> Response {
    Response::new(400, json!({ "error": why }))
}

pub fn no_route() -> Response {
    Response::new(404, json!({ "error": "404 Not Found" }))
}

impl Call {
    pub fn parse(request: &Request, root: &str) -> Option<Self> {
        let rest = request.path.strip_prefix(root)?;
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut params = request.body.as_object().cloned().unwrap_or_default();
        let pairs = form_urlencoded::parse(query.as_bytes()).into_owned();
        params.extend(pairs.map(|(name, value)| (name, value.into())));
        Some(Self {
            method: request.method.clone(),
            path: path.split('/').map(decode).collect(),
            params,
        })
    }

    /// Checks the parameters. Each argument is a list of names, separated by spaces.
    pub fn takes(&self, required: &str, optional: &str) -> Answer<()> {
        if let Some(name) = required.split_whitespace().find(|name| self.value(name).is_null()) {
            return Err(invalid(&format!("{name} is missing")));
        }
        let known = format!("{required} {optional} page per_page");
        match self.params.keys().find(|name| !known.split(' ').any(|each| each == *name)) {
            Some(name) => Err(invalid(&format!("{name} is not a parameter of this endpoint"))),
            None => Ok(()),
        }
    }

    pub fn value(&self, name: &str) -> &Value {
        self.params.get(name).unwrap_or(&Value::Null)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.params.get(name).map(as_text)
    }

    /// The parameter is absent, or it is `value`.
    pub fn allows(&self, name: &str, value: &Value) -> bool {
        self.text(name).is_none_or(|wanted| wanted == as_text(value))
    }

    pub fn one_of(&self, name: &str, values: &str) -> Answer<Option<String>> {
        match self.text(name) {
            Some(given) if !values.split(' ').any(|value| value == given) => {
                Err(invalid(&format!("{name} does not have a valid value")))
            }
            given => Ok(given),
        }
    }

    /// Twenty unless more are asked for, and a hundred at most. Like a long list, it has no total.
    pub fn page(&self, all: impl IntoIterator<Item = Value>) -> Response {
        let number = |name: &str| self.text(name).and_then(|text| text.parse::<usize>().ok());
        let size = number("per_page").unwrap_or(20).min(100);
        let page = number("page").unwrap_or(1).max(1);
        let mut rest = all.into_iter().skip((page - 1) * size);
        let shown: Value = rest.by_ref().take(size).collect();
        let next = rest.next().map(|_| (page + 1).to_string()).unwrap_or_default();
        Response::new(200, shown).header("x-page", page).header("x-next-page", next)
    }
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

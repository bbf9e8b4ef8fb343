//! GraphQL requests. An error in an answer fails only the parts of the answer that it touches.

use pacts::{
    failure::{Cause, Failure, FailureKind, Result},
    forge::WriteResult,
    text::{headline, printable},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Github, wire::Page};
use crate::forge::{
    address::below,
    http::{Request, Written},
};

const MAX_PAGES: usize = 200;

pub const PAGE_INFO: &str = "pageInfo { hasNextPage endCursor }";

#[derive(Deserialize)]
pub struct Answer {
    #[serde(default)]
    data: Value,
    #[serde(default)]
    errors: Vec<GraphqlError>,
}

#[derive(Clone, Debug, Deserialize, thiserror::Error)]
#[error("{message}")]
struct GraphqlError {
    #[serde(rename = "type")]
    kind: Option<ErrorKind>,
    message: String,
    path: Option<Vec<Value>>,
    extensions: Option<Extensions>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum ErrorKind {
    NotFound,
    Forbidden,
    InsufficientScopes,
    ResourceLimitsExceeded,
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Extensions {
    code: Option<ErrorCode>,
    field_name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
enum ErrorCode {
    UndefinedField,
    #[serde(other)]
    Other,
}

impl GraphqlError {
    fn path(&self) -> &[Value] {
        self.path.as_deref().unwrap_or_default()
    }

    /// Whether the error lies above or below `path`.
    fn touches(&self, path: &[&str]) -> bool {
        !self.path().is_empty() && self.path().iter().zip(path).all(|(step, name)| step == name)
    }

    fn forbids_any_of(&self, fields: &[&str]) -> bool {
        let is_among = |step: &Value| fields.iter().any(|field| step == field);
        self.cause() == Some(Cause::AccessDenied) && self.path().iter().any(is_among)
    }

    fn cause(&self) -> Option<Cause> {
        match self.kind? {
            ErrorKind::NotFound => Some(Cause::NotFound),
            ErrorKind::Forbidden | ErrorKind::InsufficientScopes => Some(Cause::AccessDenied),
            ErrorKind::ResourceLimitsExceeded | ErrorKind::Other => None,
        }
    }

    fn failure(&self) -> Failure {
        let mut message = format!("GitHub says: {}", headline(&printable(&self.message), 300));
        if let Some(field) = self.path().iter().rev().find_map(Value::as_str) {
            message += &format!(" (at {field})");
        }
        Failure { cause: self.cause(), ..Failure::failed(message) }.with_source(self.clone())
    }
}

/// Whether a query failed because the server has no such field, as on an older Enterprise Server.
pub fn lacks_field(failure: &Failure, field: &str) -> bool {
    let error = failure.find_source::<GraphqlError>();
    let Some(extensions) = error.and_then(|error| error.extensions.as_ref()) else { return false };
    extensions.code == Some(ErrorCode::UndefinedField)
        && extensions.field_name.as_deref() == Some(field)
}

impl Answer {
    /// The value at `path` if it is whole, or `None` if there is no such thing.
    pub fn part<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>> {
        self.part_without(path, &[])
    }

    /// Like [`Self::part`], although the token may not read all that is in `fields`.
    pub fn part_without<T: DeserializeOwned>(
        &self,
        path: &[&str],
        fields: &[&str],
    ) -> Result<Option<T>> {
        self.part_despite(path, |error| {
            let is_absent =
                error.kind == Some(ErrorKind::NotFound) && error.path().len() == path.len();
            is_absent || error.forbids_any_of(fields)
        })
    }

    /// Whether the token may not read something in `fields`, beneath `path`.
    pub fn forbids(&self, path: &[&str], fields: &[&str]) -> bool {
        self.errors.iter().any(|error| error.touches(path) && error.forbids_any_of(fields))
    }

    /// Like [`Self::part`], for what must be there.
    pub fn whole<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T> {
        self.part_despite(path, |_| false)?.ok_or_else(|| {
            Failure::failed(format!("GitHub has no {}", path.join("."))).with_cause(Cause::NotFound)
        })
    }

    /// Like [`Self::part`], for a list whose forbidden entries do not matter.
    pub fn visible_part<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>> {
        self.part_despite(path, |error| error.kind == Some(ErrorKind::Forbidden))
    }

    fn part_despite<T: DeserializeOwned>(
        &self,
        path: &[&str],
        harmless: impl Fn(&GraphqlError) -> bool,
    ) -> Result<Option<T>> {
        match self.errors.iter().find(|error| error.touches(path) && !harmless(error)) {
            Some(error) => Err(error.failure()),
            None => Option::deserialize(path.iter().fold(&self.data, |value, name| &value[name]))
                .map_err(|error| {
                    Failure::failed(format!("cannot read GitHub's answer: {error}"))
                        .with_source(error)
                }),
        }
    }
}

impl Github {
    /// Runs a query that takes `$owner` and `$name`, and selects their `repository`.
    pub(super) async fn query(&self, query: &str, variables: Value) -> Result<Answer> {
        self.query_batch(query, variables, 1).await
    }

    /// The same, for `size` things. It fails as a whole if a smaller batch may do better.
    pub(super) async fn query_batch(
        &self,
        query: &str,
        mut variables: Value,
        size: usize,
    ) -> Result<Answer> {
        let (owner, name) = self.site.repository.split_once('/').unwrap_or_default();
        variables["owner"] = owner.into();
        variables["name"] = name.into();
        let request = self.request(query, variables).splittable(size > 1);
        let answer: Answer = self.http.read(&request).await?.json()?;

        let no_repository = answer.data["repository"].is_null();
        // An error with no path may concern any part.
        let is_for_the_whole = |error: &&GraphqlError| {
            let is_too_heavy = size > 1 && error.kind == Some(ErrorKind::ResourceLimitsExceeded);
            no_repository || error.path().is_empty() || is_too_heavy
        };
        match answer.errors.iter().find(is_for_the_whole) {
            Some(error) if error.kind == Some(ErrorKind::NotFound) => Err(self.site.not_found()),
            Some(error) if error.cause() == Some(Cause::AccessDenied) => Err(error
                .failure()
                .with_kind(FailureKind::Setup)
                .hint("give the token the scopes that docs/forges.md lists")),
            Some(error) => Err(error.failure()),
            None if no_repository => Err(self.site.not_found()),
            None => Ok(answer),
        }
    }

    /// Reads the list at `path` to its end, from a query that also takes `$after`.
    pub(super) async fn all<T: DeserializeOwned>(
        &self,
        query: &str,
        mut variables: Value,
        path: &[&str],
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for _ in 0..MAX_PAGES {
            let page: Page<T> = self.query(query, variables.clone()).await?.whole(path)?;
            let next = page.next();
            all.extend(page.into_nodes());
            let Some(after) = next else { return Ok(all) };
            variables["after"] = after.into();
        }
        Err(Failure::failed(format!("GitHub's {} has over {MAX_PAGES} pages", path.join("."))))
    }

    /// Runs a mutation unless it `is_done`. GitHub reports a refused mutation with status 200.
    pub(super) async fn mutate<F: Future<Output = Result<bool>>>(
        &self,
        mutation: &str,
        variables: Value,
        is_done: impl Fn() -> F,
    ) -> Result<WriteResult> {
        let written = self.http.write_unless(&self.request(mutation, variables), &is_done).await?;
        if let Written::Answered(reply) = &written
            && let Some(error) = reply.json::<Answer>()?.errors.first()
            && !is_done().await?
        {
            return Err(error.failure());
        }
        written.change()
    }

    fn request(&self, query: &str, variables: Value) -> Request {
        let mut root = self.site.api.clone();
        if let Some(path) = self.site.api.path().trim_end_matches('/').strip_suffix("/v3") {
            root.set_path(path);
        }
        Request::post(below(&root, ["graphql"]), json!({ "query": query, "variables": variables }))
    }
}

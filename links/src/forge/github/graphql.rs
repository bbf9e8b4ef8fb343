//! GraphQL requests. An error in an answer fails only the parts of the answer that it touches.

use futures_util::future::try_join_all;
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
    isolate_failure,
};

/// The size that a batch is cut to when GitHub gives up on it, as it does after ten seconds.
const SMALL_BATCH: usize = 5;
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

    fn cause(&self) -> Option<Cause> {
        match self.kind? {
            ErrorKind::NotFound => Some(Cause::NotFound),
            ErrorKind::Forbidden | ErrorKind::InsufficientScopes => Some(Cause::AccessDenied),
            ErrorKind::Other => None,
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
        self.part_despite(path, |error| {
            error.kind == Some(ErrorKind::NotFound) && error.path().len() == path.len()
        })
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
    pub(super) async fn query(&self, query: &str, mut variables: Value) -> Result<Answer> {
        let (owner, name) = self.site.repository.split_once('/').unwrap_or_default();
        variables["owner"] = owner.into();
        variables["name"] = name.into();
        let answer: Answer = self.http.read(&self.request(query, variables)).await?.json()?;

        let no_repository = answer.data["repository"].is_null();
        // An error with no path may concern any part.
        match answer.errors.iter().find(|error| no_repository || error.path().is_empty()) {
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

/// Reads `items` in concurrent batches, with one result for each item. A batch that fails is tried
/// again in small batches, so that one slow item makes few others fail.
pub async fn in_batches<'a, I, T, F: Future<Output = Result<Vec<Result<T>>>>>(
    items: &'a [I],
    size: usize,
    read: impl Fn(&'a [I]) -> F,
) -> Result<Vec<Result<T>>> {
    let read = &read;
    let fail_each = |batch: &[I], failure: Failure| -> Vec<Result<T>> {
        batch.iter().map(|_| Err(failure.clone())).collect()
    };
    let batches = items.chunks(size).map(|batch| async move {
        match isolate_failure(read(batch).await)? {
            Err(_) if batch.len() > SMALL_BATCH => {
                let small = batch.chunks(SMALL_BATCH).map(|small| async move {
                    isolate_failure(read(small).await)
                        .map(|read| read.unwrap_or_else(|why| fail_each(small, why)))
                });
                Ok(try_join_all(small).await?.into_iter().flatten().collect())
            }
            outcome => Ok::<_, Failure>(outcome.unwrap_or_else(|why| fail_each(batch, why))),
        }
    });
    Ok(try_join_all(batches).await?.into_iter().flatten().collect())
}

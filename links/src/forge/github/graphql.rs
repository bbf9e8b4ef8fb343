//! One GraphQL exchange, whose errors are pinned on the parts that they spoil.

use futures_util::future::try_join_all;
use pacts::{
    failure::{Failure, Result},
    forge::WriteResult,
    text::{headline, printable},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Github, wire::Page};
use crate::forge::{
    address::below,
    contained,
    http::{Request, Written},
};

/// The size that a batch is cut to when GitHub gives up on it, as it does after ten seconds.
const SMALL_BATCH: usize = 5;
const MOST_PAGES: usize = 200;

pub const PAGE_INFO: &str = "pageInfo { hasNextPage endCursor }";

#[derive(Deserialize)]
pub struct Answer {
    #[serde(default)]
    data: Value,
    #[serde(default)]
    errors: Vec<Error>,
}

#[derive(Deserialize)]
struct Error {
    #[serde(rename = "type")]
    kind: Option<String>,
    message: String,
    path: Option<Vec<Value>>,
}

impl Error {
    fn is(&self, kind: &str) -> bool {
        self.kind.as_deref() == Some(kind)
    }

    fn path(&self) -> &[Value] {
        self.path.as_deref().unwrap_or_default()
    }

    /// It lies above or below `path`.
    fn touches(&self, path: &[&str]) -> bool {
        !self.path().is_empty() && self.path().iter().zip(path).all(|(step, name)| step == name)
    }

    fn failure(&self) -> Failure {
        let message = format!("GitHub says: {}", headline(&printable(&self.message), 300));
        match self.path().iter().rev().find_map(Value::as_str) {
            Some(field) => Failure::failed(format!("{message} (at {field})")),
            None => Failure::failed(message),
        }
    }
}

impl Answer {
    /// The value at `path` if it is whole, or `None` if there is no such thing.
    pub fn part<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>> {
        self.part_despite(path, |error| error.is("NOT_FOUND") && error.path().len() == path.len())
    }

    /// Like [`Self::part`], for what must be there.
    pub fn whole<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T> {
        self.part_despite(path, |_| false)?
            .ok_or_else(|| Failure::failed(format!("GitHub has no {}", path.join("."))))
    }

    /// Like [`Self::part`], for a list whose forbidden entries do not matter.
    pub fn visible_part<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>> {
        self.part_despite(path, |error| error.is("FORBIDDEN"))
    }

    fn part_despite<T: DeserializeOwned>(
        &self,
        path: &[&str],
        harmless: impl Fn(&Error) -> bool,
    ) -> Result<Option<T>> {
        match self.errors.iter().find(|error| error.touches(path) && !harmless(error)) {
            Some(error) => Err(error.failure()),
            None => Option::deserialize(path.iter().fold(&self.data, |value, name| &value[name]))
                .map_err(|error| Failure::failed(format!("cannot read GitHub's answer: {error}"))),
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
        // An error with no path could have spoilt any part.
        match answer.errors.iter().find(|error| no_repository || error.path().is_empty()) {
            Some(error) if error.is("NOT_FOUND") => Err(self.site.not_found()),
            Some(error) if error.is("FORBIDDEN") || error.is("INSUFFICIENT_SCOPES") => {
                Err(Failure::setup(error.failure().message)
                    .hint("give the token the scopes that docs/forges.md lists"))
            }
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
        for _ in 0..MOST_PAGES {
            let page: Page<T> = self.query(query, variables.clone()).await?.whole(path)?;
            let next = page.next();
            all.extend(page.into_nodes());
            let Some(after) = next else { return Ok(all) };
            variables["after"] = after.into();
        }
        Err(Failure::failed(format!("GitHub's {} has over {MOST_PAGES} pages", path.join("."))))
    }

    /// Runs a mutation unless it `is_done`. GitHub refuses one with a 200.
    pub(super) async fn mutate<F: Future<Output = Result<bool>>>(
        &self,
        mutation: &str,
        variables: Value,
        is_done: impl Fn() -> F,
    ) -> Result<WriteResult> {
        let find = || async { Ok(is_done().await?.then_some(())) };
        let written = self.http.write(&self.request(mutation, variables), find).await?;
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

/// Reads `items` in batches, side by side, with one result for each. A batch that fails is tried
/// again in small ones, so that a heavy item spoils few others.
pub async fn in_batches<'a, I, T, F: Future<Output = Result<Vec<Result<T>>>>>(
    items: &'a [I],
    size: usize,
    read: impl Fn(&'a [I]) -> F,
) -> Result<Vec<Result<T>>> {
    let read = &read;
    let spoilt = |batch: &[I], failure: Failure| -> Vec<Result<T>> {
        batch.iter().map(|_| Err(failure.clone())).collect()
    };
    let batches = items.chunks(size).map(|batch| async move {
        match contained(read(batch).await)? {
            Err(_) if batch.len() > SMALL_BATCH => {
                let small = batch.chunks(SMALL_BATCH).map(|small| async move {
                    contained(read(small).await)
                        .map(|it| it.unwrap_or_else(|why| spoilt(small, why)))
                });
                Ok(try_join_all(small).await?.into_iter().flatten().collect())
            }
            outcome => Ok::<_, Failure>(outcome.unwrap_or_else(|why| spoilt(batch, why))),
        }
    });
    Ok(try_join_all(batches).await?.into_iter().flatten().collect())
}

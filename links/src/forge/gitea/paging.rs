//! Reads a list to its end.

use pacts::failure::{Failure, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::forge::http::{Http, Request};

/// Gitea's default for the largest page.
const PAGE: usize = 50;
const MAX_PAGES: usize = 200;

pub struct Listing {
    url: Url,
    field: Option<&'static str>,
    hidden: Option<usize>,
}

impl Listing {
    pub fn of(url: Url) -> Self {
        Self { url, field: None, hidden: None }
    }

    /// The list is this field of an object.
    pub fn under(self, field: &'static str) -> Self {
        Self { field: Some(field), ..self }
    }

    /// The server removes this many entries after it has split the list into pages. So a short
    /// page, or even an empty one, need not be the last.
    pub fn with_hidden_entries(self, hidden: usize) -> Self {
        Self { hidden: Some(hidden), ..self }
    }

    /// `None` if there is no such list.
    pub async fn read<T: DeserializeOwned>(self, http: &Http) -> Result<Option<Vec<T>>> {
        let mut items = Vec::new();
        let mut empty_pages = 0;
        for page in 1..=MAX_PAGES {
            let mut url = self.url.clone();
            url.query_pairs_mut()
                .append_pair("limit", &PAGE.to_string())
                .append_pair("page", &page.to_string());
            let reply = http.read(&Request::get(url)).await?;
            let body = if page == 1 { reply.json_if_found()? } else { Some(reply.json()?) };
            let Some(body): Option<Value> = body else { return Ok(None) };
            let list = self.field.map_or(&body, |field| &body[field]);
            // Go writes an empty list, and an entry that is withheld, as null.
            let list: Option<Vec<Option<T>>> = serde::Deserialize::deserialize(list)?;
            let list = list.unwrap_or_default();
            let length = list.len();
            items.extend(list.into_iter().flatten());
            let total = reply.header("x-total-count").and_then(|count| count.parse().ok());
            let all_here = total.is_some_and(|total: usize| items.len() >= total);
            empty_pages += usize::from(length == 0);
            let ended = match self.hidden {
                Some(hidden) => empty_pages > hidden / PAGE,
                None => length == 0 || (all_here && length < PAGE),
            };
            if ended {
                return Ok(Some(items));
            }
        }
        Err(Failure::failed(format!("{} has over {MAX_PAGES} pages", self.url.path())))
    }
}

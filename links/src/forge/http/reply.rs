//! An answer, read within a bound.

use std::collections::VecDeque;

use pacts::{
    failure::{Failure, Result},
    forge::LOG_LIMIT,
    text::{headline, printable},
};
use reqwest::{Response, StatusCode, header::HeaderMap};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::forge::address::authority;

const BODY_LIMIT: usize = 64 * 1024 * 1024;

pub struct Reply {
    /// After redirects.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    /// The outer error is a broken connection, the inner one an answer that is too large.
    pub(super) async fn receive(
        mut response: Response,
        is_log: bool,
    ) -> reqwest::Result<Result<Self>> {
        let (url, status) = (response.url().clone(), response.status());
        let mut ends = Ends::new(if is_log { LOG_LIMIT } else { BODY_LIMIT });
        while let Some(chunk) = response.chunk().await? {
            ends.push(&chunk);
            if ends.dropped > 0 && !is_log {
                let (host, limit) = (authority(&url), BODY_LIMIT >> 20);
                return Ok(Err(Failure::failed(format!("{host} answered with over {limit} MiB"))));
            }
        }
        let headers = std::mem::take(response.headers_mut());
        Ok(Ok(Self { url, status, headers, body: ends.join() }))
    }

    /// The body of a successful answer.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        if !self.status.is_success() {
            return Err(self.refusal());
        }
        serde_json::from_slice(&self.body).map_err(|error| {
            let (host, path) = (authority(&self.url), self.url.path());
            Failure::failed(format!("cannot read what {host} answered to {path}: {error}"))
                .hint("check that `--forge` and `api_url` fit this host")
        })
    }

    /// The body, or `None` for a 404.
    pub fn json_if_found<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        if self.status == StatusCode::NOT_FOUND { Ok(None) } else { self.json().map(Some) }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// What the server gave as its reason, fit for a terminal.
    pub fn message(&self) -> Option<String> {
        let body: Value = serde_json::from_slice(&self.body).ok()?;
        // GitHub's message is often just "Validation Failed", with the reason beside it.
        let error = &body["errors"][0];
        let detail = error["message"].as_str().or(error.as_str()).map(|text| format!(" ({text})"));
        // GitLab's may be a list or a table of reasons, and goes by `error` for a bad parameter.
        let reason = body.get("message").or(body.get("error")).filter(|it| !it.is_null())?;
        let reason = reason.as_str().map_or_else(|| reason.to_string(), str::to_owned);
        let message = reason + &detail.unwrap_or_default();
        Some(headline(&printable(&message), 300))
    }

    pub fn refusal(&self) -> Failure {
        let reason = self.message().map(|message| format!(": {message}")).unwrap_or_default();
        let (host, path) = (authority(&self.url), self.url.path());
        let message = format!("{host} answered {} to {path}{reason}", self.status);
        match self.status {
            StatusCode::FORBIDDEN => {
                Failure::setup(message).hint("give the token the scopes that docs/forges.md lists")
            }
            status if status.is_server_error() => Failure::failed(message).hint("try again later"),
            _ => Failure::failed(message),
        }
    }
}

/// The start and the end of a stream, within a limit.
struct Ends {
    start: Vec<u8>,
    end: VecDeque<u8>,
    dropped: usize,
    limit: usize,
}

impl Ends {
    const CUT: &[u8] = b"\n[the middle of this log is left out]\n";

    fn new(limit: usize) -> Self {
        Self { start: Vec::new(), end: VecDeque::new(), dropped: 0, limit }
    }

    fn push(&mut self, chunk: &[u8]) {
        let (start, rest) = chunk.split_at(chunk.len().min(self.limit / 4 - self.start.len()));
        self.start.extend(start);
        self.end.extend(rest);
        let excess = (self.start.len() + self.end.len()).saturating_sub(self.limit);
        self.end.drain(..excess);
        self.dropped += excess;
    }

    fn join(mut self) -> Vec<u8> {
        if self.dropped > 0 {
            self.start.extend(Self::CUT);
            self.end.drain(..Self::CUT.len());
        }
        self.start.extend_from_slice(self.end.make_contiguous());
        self.start
    }
}

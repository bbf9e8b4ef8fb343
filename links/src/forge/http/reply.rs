//! A server's answer, read up to a size limit.

use std::collections::VecDeque;

use pacts::{
    failure::{Cause, Failure, Result},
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
    /// The final URL, after redirects.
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
        let url = response.url().clone();
        let status = response.status();
        let mut body = StartAndEnd::new(if is_log { LOG_LIMIT } else { BODY_LIMIT });
        while let Some(chunk) = response.chunk().await? {
            body.push(&chunk);
            if body.dropped > 0 && !is_log {
                let host = authority(&url);
                let limit = BODY_LIMIT >> 20;
                return Ok(Err(Failure::failed(format!("{host} answered with over {limit} MiB"))));
            }
        }
        let headers = std::mem::take(response.headers_mut());
        Ok(Ok(Self { url, status, headers, body: body.join() }))
    }

    /// The body of a successful answer.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        if !self.status.is_success() {
            return Err(self.refusal());
        }
        serde_json::from_slice(&self.body).map_err(|error| {
            let host = authority(&self.url);
            let path = self.url.path();
            Failure::failed(format!("cannot read what {host} answered to {path}: {error}"))
                .hint("check that `--forge` and `api_url` fit this host")
                .with_source(error)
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
        // GitLab's message may be a list or a table, and is named `error` for a bad parameter.
        let reason = body.get("message").or(body.get("error")).filter(|it| !it.is_null())?;
        let reason = reason.as_str().map_or_else(|| reason.to_string(), str::to_owned);
        let message = reason + &detail.unwrap_or_default();
        Some(headline(&printable(&message), 300))
    }

    /// The failure for an answer that is not a success.
    pub fn refusal(&self) -> Failure {
        let reason = self.message().map(|message| format!(": {message}")).unwrap_or_default();
        let host = authority(&self.url);
        let path = self.url.path();
        let message = format!("{host} answered {} to {path}{reason}", self.status);
        match self.status {
            StatusCode::FORBIDDEN => Failure::setup(message)
                .hint("give the token the scopes that docs/forges.md lists")
                .with_cause(Cause::AccessDenied),
            status if status.is_server_error() => {
                Failure::failed(message).hint("try again later").with_cause(Cause::ServerError)
            }
            StatusCode::NOT_FOUND => Failure::failed(message).with_cause(Cause::NotFound),
            _ => Failure::failed(message),
        }
    }
}

/// The start and the end of a stream, within a limit.
struct StartAndEnd {
    start: Vec<u8>,
    end: VecDeque<u8>,
    dropped: usize,
    limit: usize,
}

impl StartAndEnd {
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

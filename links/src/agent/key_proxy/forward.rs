//! One request of the agent's, on its way to the provider and back.

use std::sync::{Arc, OnceLock};

use futures_util::stream;
use http_body_util::{BodyExt, Full, Limited, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    HeaderMap, Method, Request, Response, StatusCode,
    body::{Bytes, Frame, Incoming},
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, UPGRADE},
};
use pacts::{failure::Result, secret::HIDDEN};
use reqwest::Client;
use serde_json::json;
use url::Url;

use super::{
    meter::{Meter, Tally},
    upstream::{Api, Upstream},
};
use crate::http_client;

const MOST_REQUEST_BYTES: usize = 64 << 20;

/// A shorter value of a header would match ordinary text.
const LEAST_SECRET_BYTES: usize = 8;

/// These concern one connection, or carry a credential. The answer is asked for unencoded, so that
/// its usage can be read.
const DROPPED_HEADERS: [&str; 15] = [
    "accept-encoding",
    "api-key",
    "authorization",
    "connection",
    "content-length",
    "cookie",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "set-cookie",
    "te",
    "transfer-encoding",
    "x-api-key",
];

type Answer = Response<UnsyncBoxBody<Bytes, reqwest::Error>>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Billing {
    Free,
    ByTokens,
}

/// `None` for all that is not the model's, such as files, batches and the account's keys.
fn billing(api: Api, method: &Method, path: &str) -> Option<Billing> {
    match (api, method.as_str(), path.strip_prefix("/v1").unwrap_or(path)) {
        (_, "GET", "/models") | (Api::Anthropic, "POST", "/messages/count_tokens") => {
            Some(Billing::Free)
        }
        (Api::Anthropic, "POST", "/messages")
        | (Api::OpenAi, "POST", "/responses" | "/responses/compact" | "/chat/completions") => {
            Some(Billing::ByTokens)
        }
        _ => None,
    }
}

pub(super) struct Forwarder {
    upstream: Upstream,
    agents_key: String,
    meter: Arc<Meter>,
    client: OnceLock<Result<Client>>,
}

impl Forwarder {
    pub fn new(upstream: Upstream, agents_key: String, meter: Arc<Meter>) -> Self {
        Self { upstream, agents_key, meter, client: OnceLock::new() }
    }

    pub async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Answer {
        if !self.has_agents_key(request.headers()) {
            return refusal(StatusCode::UNAUTHORIZED, "this is not the key of the agent's call");
        }
        // At this status Codex turns from WebSockets to plain requests at once.
        if request.headers().contains_key(UPGRADE) {
            return refusal(StatusCode::UPGRADE_REQUIRED, "Rituals forwards no WebSocket");
        }
        let Some(billing) = billing(self.upstream.api, request.method(), request.uri().path())
        else {
            return refusal(StatusCode::NOT_FOUND, "Rituals forwards only requests to the model");
        };
        let (head, body) = request.into_parts();
        let Ok(body) = Limited::new(body, MOST_REQUEST_BYTES).collect().await else {
            return refusal(
                StatusCode::PAYLOAD_TOO_LARGE,
                "the request is too large, or was cut off",
            );
        };
        let body = body.to_bytes();
        let mut tally = None;
        if billing == Billing::ByTokens {
            tally = self.meter.admit(&body).await;
            if tally.is_none() {
                // Agents try again for minutes after a 429 or a 5xx.
                return refusal(StatusCode::BAD_REQUEST, "the budget of this call is spent");
            }
        }
        match self.forward(head, body, &mut tally).await {
            Ok(answer) => answer,
            Err(why) => {
                tally.into_iter().for_each(Tally::cancel);
                refusal(StatusCode::BAD_GATEWAY, &why)
            }
        }
    }

    fn has_agents_key(&self, headers: &HeaderMap) -> bool {
        let given = [AUTHORIZATION.as_str(), "x-api-key", "api-key"].map(|name| headers.get(name));
        let mut given = given.into_iter().flatten().filter_map(|value| value.to_str().ok());
        given.any(|value| value.strip_prefix("Bearer ").unwrap_or(value) == self.agents_key)
    }

    /// Takes `tally` if the provider answers.
    async fn forward(
        &self,
        head: hyper::http::request::Parts,
        body: Bytes,
        tally: &mut Option<Tally>,
    ) -> Result<Answer, String> {
        let client = self.client.get_or_init(|| self.upstream.client());
        let client = client.as_ref().map_err(|failure| failure.message.clone())?;
        let secret_headers = self.upstream.headers().await.map_err(|failure| failure.message)?;
        let mut headers = without_dropped(head.headers);
        headers.extend(secret_headers.clone());
        let url = target(self.upstream.api, &self.upstream.base, head.uri.path(), head.uri.query());
        let host = url.host_str().unwrap_or_default().to_owned();
        let unreachable = |error| format!("cannot reach {host}: {}", http_client::reason(&error));
        let request = client.request(head.method, url).headers(headers).body(body);
        let reply = request.send().await.map_err(unreachable)?;

        let status = reply.status();
        if status.is_redirection() && status != StatusCode::NOT_MODIFIED {
            return Err(format!("{host} redirects, and the key is sent nowhere else"));
        }
        let headers = without_dropped(reply.headers().clone());
        let body = if status.is_success() {
            streamed(reply, tally.take())
        } else {
            tally.take().into_iter().for_each(Tally::cancel);
            whole(without_secrets(reply.text().await.map_err(unreachable)?, &secret_headers))
        };
        let mut answer = Response::new(body);
        *answer.status_mut() = status;
        *answer.headers_mut() = headers;
        Ok(answer)
    }
}

fn target(api: Api, base: &Url, path: &str, query: Option<&str>) -> Url {
    let start = base.path().trim_end_matches('/');
    // Clients differ in whether the version belongs to the base address.
    let path = match (path.strip_prefix("/v1"), start.ends_with("/v1")) {
        (Some(rest), true) => format!("{start}{rest}"),
        (None, false) if api == Api::Anthropic => format!("{start}/v1{path}"),
        _ => format!("{start}{path}"),
    };
    let queries: Vec<_> = query.into_iter().chain(base.query()).collect();
    let mut url = base.clone();
    url.set_path(&path);
    if !queries.is_empty() {
        url.set_query(Some(&queries.join("&")));
    }
    url
}

fn without_dropped(mut headers: HeaderMap) -> HeaderMap {
    for name in DROPPED_HEADERS {
        headers.remove(name);
    }
    headers
}

/// A gateway may quote the key that it refuses.
fn without_secrets(mut text: String, headers: &HeaderMap) -> String {
    for value in headers.values().filter_map(|value| value.to_str().ok()) {
        let secret = value.strip_prefix("Bearer ").unwrap_or(value);
        if secret.len() >= LEAST_SECRET_BYTES {
            text = text.replace(secret, HIDDEN);
        }
    }
    text
}

fn streamed(
    reply: reqwest::Response,
    tally: Option<Tally>,
) -> UnsyncBoxBody<Bytes, reqwest::Error> {
    let frames = stream::try_unfold((reply, tally), |(mut reply, mut tally)| async move {
        let Some(chunk) = reply.chunk().await? else { return Ok(None) };
        if let Some(tally) = &mut tally {
            tally.read(&chunk);
        }
        Ok(Some((Frame::data(chunk), (reply, tally))))
    });
    StreamBody::new(frames).boxed_unsync()
}

fn whole(text: String) -> UnsyncBoxBody<Bytes, reqwest::Error> {
    Full::from(text).map_err(|never| match never {}).boxed_unsync()
}

/// An error in the form that both APIs have.
fn refusal(status: StatusCode, why: &str) -> Answer {
    let error = json!({"type": "error", "error": {"type": "rituals_error", "message": why}});
    let mut answer = Response::new(whole(error.to_string()));
    *answer.status_mut() = status;
    answer.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    answer
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_models_paths_are_forwarded() {
        let post = |api, path| billing(api, &Method::POST, path);
        assert_eq!(post(Api::Anthropic, "/v1/messages"), Some(Billing::ByTokens));
        assert_eq!(post(Api::Anthropic, "/v1/messages/count_tokens"), Some(Billing::Free));
        assert_eq!(post(Api::OpenAi, "/responses"), Some(Billing::ByTokens));
        for path in ["/v1/files", "/v1/messages/batches", "/v1/messages/../files", "//messages"] {
            assert_eq!([post(Api::Anthropic, path), post(Api::OpenAi, path)], [None; 2], "{path}");
        }
        assert_eq!(billing(Api::OpenAi, &Method::GET, "/responses"), None);
    }

    #[test]
    fn the_path_goes_under_the_providers_address_with_one_version() {
        for (api, base, path, expected) in [
            (Api::Anthropic, "https://a.test", "/v1/messages", "https://a.test/v1/messages?q=1"),
            (Api::Anthropic, "https://a.test/x/", "/messages", "https://a.test/x/v1/messages?q=1"),
            (Api::OpenAi, "https://a.test/v1", "/v1/responses", "https://a.test/v1/responses?q=1"),
            (
                Api::OpenAi,
                "https://a.test/x?v=2",
                "/responses",
                "https://a.test/x/responses?q=1&v=2",
            ),
        ] {
            let base = Url::parse(base).unwrap();
            assert_eq!(target(api, &base, path, Some("q=1")).as_str(), expected);
        }
    }
}

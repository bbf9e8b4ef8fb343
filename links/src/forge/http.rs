//! The one HTTP layer: retries, rate limits, paced writes and redirects.

mod limit;
mod reply;
mod written;

use std::time::Duration;

use pacts::failure::{Cause, Failure, Result};
use reqwest::{Client, Method, StatusCode, header};
use serde_json::Value;
use tokio::{
    sync::{Mutex, OnceCell, Semaphore},
    time::{Instant, sleep, sleep_until},
};
use url::Url;

use self::limit::Pause;
pub use self::{reply::Reply, written::Written};
use super::{Notice, address::authority, token::Token};
use crate::http_client;

const MAX_TRIES: u32 = 3;
const MAX_CONCURRENT: usize = 8;
const MAX_REDIRECTS: usize = 5;
const WRITE_INTERVAL: Duration = Duration::from_secs(1);
/// How long a write is looked for after a gateway has given up on it. GitHub ends a request after
/// ten seconds.
const LATE_WRITE: Duration = Duration::from_secs(30);

pub struct Request {
    method: Method,
    url: Url,
    body: Option<Value>,
    /// A log may be of any size, and is cut. Any other answer that is too large is refused.
    is_log: bool,
    /// If a gateway gives up on it, the caller asks for less, and so it is not repeated.
    can_be_split: bool,
}

impl Request {
    pub fn get(url: Url) -> Self {
        Self { method: Method::GET, url, body: None, is_log: false, can_be_split: false }
    }

    pub fn splittable(self, can_be_split: bool) -> Self {
        Self { can_be_split, ..self }
    }

    pub fn post(url: Url, body: Value) -> Self {
        Self { method: Method::POST, body: Some(body), ..Self::get(url) }
    }

    pub fn patch(url: Url, body: Value) -> Self {
        Self { method: Method::PATCH, ..Self::post(url, body) }
    }

    pub fn put(url: Url, body: Value) -> Self {
        Self { method: Method::PUT, ..Self::post(url, body) }
    }

    pub fn delete(url: Url) -> Self {
        Self { method: Method::DELETE, ..Self::get(url) }
    }
}

/// Why one try gave no usable answer.
#[derive(Debug, thiserror::Error)]
enum TryError {
    /// Another try may succeed. The server may have acted on this one, and is done with it.
    #[error(transparent)]
    Retryable(Failure),
    /// The same, but the server may still be working on it.
    #[error(transparent)]
    Unanswered(Failure),
    #[error(transparent)]
    Final(Failure),
}

pub struct Http {
    api: Url,
    token: Option<Token>,
    client: OnceCell<Client>,
    slots: Semaphore,
    pause: Pause,
    next_write: Mutex<Instant>,
}

impl Http {
    pub fn new(api: &Url, token: Option<Token>, notice: Notice) -> Self {
        Self {
            api: api.clone(),
            token,
            client: OnceCell::new(),
            slots: Semaphore::new(MAX_CONCURRENT),
            pause: Pause::new(authority(api), notice),
            next_write: Mutex::new(Instant::now()),
        }
    }

    /// Sends a request that changes nothing. A 4xx is returned as a reply, unless it is a rate
    /// limit or a refused token.
    pub async fn read(&self, request: &Request) -> Result<Reply> {
        let mut tries = 0;
        loop {
            tries += 1;
            match self.send(request).await {
                Ok(reply) => return Ok(reply),
                Err(TryError::Unanswered(failure))
                    if request.can_be_split && failure.cause == Some(Cause::ServerError) =>
                {
                    return Err(failure);
                }
                Err(TryError::Retryable(_) | TryError::Unanswered(_)) if tries < MAX_TRIES => {
                    sleep(backoff(tries)).await;
                }
                Err(
                    TryError::Retryable(failure)
                    | TryError::Unanswered(failure)
                    | TryError::Final(failure),
                ) => return Err(failure),
            }
        }
    }

    /// Sends `request`, unless `find` finds its effect on the forge. After a lost answer, `find` is
    /// asked again before a retry. Writes run one at a time, so that two equal ones are not both sent.
    pub async fn write<T, F: Future<Output = Result<Option<T>>>>(
        &self,
        request: &Request,
        find: impl Fn() -> F,
    ) -> Result<Written<T>> {
        let creates = request.method == Method::POST;
        self.write_within(if creates { LATE_WRITE } else { Duration::ZERO }, request, find).await
    }

    /// `patience` is how long an unanswered try is looked for, before the next one.
    async fn write_within<T, F: Future<Output = Result<Option<T>>>>(
        &self,
        patience: Duration,
        request: &Request,
        find: impl Fn() -> F,
    ) -> Result<Written<T>> {
        let mut next_write = self.next_write.lock().await;
        if let Some(found) = find().await? {
            return Ok(Written::Before(found));
        }
        let mut tries = 0;
        loop {
            tries += 1;
            sleep_until(*next_write).await;
            let sent = self.send(request).await;
            *next_write = Instant::now() + WRITE_INTERVAL;
            let (lost, last_look) = match sent {
                Ok(reply) if reply.status.is_success() => return Ok(Written::Answered(reply)),
                // The refusal may mean that somebody else has just made the same write.
                Ok(reply) => {
                    return Ok(find().await?.map_or(Written::Answered(reply), Written::Before));
                }
                Err(TryError::Final(failure)) => return Err(failure),
                Err(TryError::Retryable(failure)) => (failure, *next_write),
                Err(TryError::Unanswered(failure)) => (failure, *next_write + patience),
            };
            let unknown = format!("{lost}, and it is not known whether the write arrived");
            let found = look_until(last_look, &find).await;
            if let Some(found) = found.map_err(|failure| failure.during(unknown))? {
                return Ok(Written::Found(found));
            }
            if tries == MAX_TRIES {
                return Err(lost);
            }
        }
    }

    /// Like [`Self::write`], for a write that returns nothing and does no harm if it arrives twice.
    pub async fn write_unless<F: Future<Output = Result<bool>>>(
        &self,
        request: &Request,
        is_done: impl Fn() -> F,
    ) -> Result<Written<()>> {
        let find = || async { if is_done().await? { Ok(Some(())) } else { Ok(None) } };
        self.write_within(Duration::ZERO, request, find).await
    }

    /// `None` if the log is empty, or there has never been one.
    pub async fn log(&self, url: Url) -> Result<Option<String>> {
        let reply = self.read(&Request { is_log: true, ..Request::get(url) }).await?;
        let why = match reply.status {
            status if status.is_success() => {
                let text = String::from_utf8_lossy(&reply.body);
                let text = text.trim_start_matches('\u{feff}');
                return Ok(Some(text.to_owned()).filter(|text| !text.trim().is_empty()));
            }
            StatusCode::NOT_FOUND => return Ok(None),
            StatusCode::GONE => "it has expired".to_owned(),
            StatusCode::FORBIDDEN if self.token_for(&reply.url).is_some() => {
                "the token may not read it".to_owned()
            }
            // The path is left out, since the link to a log is a secret.
            status => format!("{} answered {status}", authority(&reply.url)),
        };
        Err(Failure::failed(why))
    }

    /// One try. It waits out rate limits, since the server has not acted on such a request.
    async fn send(&self, request: &Request) -> Result<Reply, TryError> {
        let _slot = self.slots.acquire().await;
        let mut waits = limit::Waits::default();
        let mut may_renew = true;
        loop {
            self.pause.wait().await.map_err(TryError::Final)?;
            let used = self.token.as_ref().map(Token::header);
            let reply = self.follow(request).await?;
            if let Some(limit) = limit::of(&reply) {
                self.pause.begin(limit, &mut waits).map_err(TryError::Final)?;
            } else if matches!(reply.status, StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT)
            {
                return Err(TryError::Unanswered(reply.refusal()));
            } else if reply.status.is_server_error() {
                return Err(TryError::Retryable(reply.refusal()));
            } else if let Some(token) = self.token_for(&reply.url)
                && reply.status == StatusCode::UNAUTHORIZED
            {
                if std::mem::take(&mut may_renew) && token.renew(used.as_ref()).await {
                    continue;
                }
                let host = authority(&self.api);
                return Err(TryError::Final(
                    Failure::setup(format!("{host} refused the token from {}", token.source))
                        .hint("it is wrong, expired or revoked: replace it")
                        .with_cause(Cause::Unauthenticated),
                ));
            } else {
                return Ok(reply);
            }
        }
    }

    /// Follows redirects by hand, so that the token's origin is checked at every hop.
    async fn follow(&self, request: &Request) -> Result<Reply, TryError> {
        let client = self.client.get_or_try_init(|| async { client(&self.api) }).await;
        let client = client.map_err(TryError::Final)?;
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let timeout = Duration::from_secs(if request.is_log { 300 } else { 60 });
            let mut builder = client.request(request.method.clone(), url.clone()).timeout(timeout);
            if let Some(token) = self.token_for(&url) {
                builder = builder.header(header::AUTHORIZATION, token.header());
            }
            if let Some(body) = &request.body {
                builder = builder.json(body);
            }
            let response = builder.send().await.map_err(|error| self.unreachable(&url, error))?;
            tracing::trace!(method = %request.method, path = url.path(), status = %response.status());
            let location = response.headers().get(header::LOCATION);
            let next = location.and_then(|location| url.join(location.to_str().ok()?).ok());
            match next {
                // Only a GET may go to another origin: a body is as private as the token.
                Some(next)
                    if response.status().is_redirection()
                        && (request.method == Method::GET
                            || next.origin() == self.api.origin()) =>
                {
                    url = next;
                }
                _ => {
                    let reply = Reply::receive(response, request.is_log).await;
                    return reply
                        .map_err(|error| self.unreachable(&url, error))?
                        .map_err(TryError::Final);
                }
            }
        }
        let host = authority(&self.api);
        Err(TryError::Final(Failure::failed(format!(
            "{host} redirects over {MAX_REDIRECTS} times"
        ))))
    }

    fn token_for(&self, url: &Url) -> Option<&Token> {
        if url.origin() == self.api.origin() { self.token.as_ref() } else { None }
    }

    /// The URL is kept out of the failure, since the link to a log is a secret.
    fn unreachable(&self, url: &Url, error: reqwest::Error) -> TryError {
        let reason = http_client::reason(&error);
        let message = format!("cannot reach {}: {reason}", authority(url));
        let failure = if url.origin() == self.api.origin() {
            Failure::setup(message).hint(
                "check the network and the remote's URL, or use `--forge local`; if git gets there \
                 by `http.proxy` or `http.sslCAInfo`, set HTTPS_PROXY or SSL_CERT_FILE to the same",
            )
        } else {
            Failure::failed(message)
        };
        let was_never_sent = error.is_connect();
        let failure = failure.with_cause(Cause::Unreachable).with_source(error.without_url());
        if was_never_sent { TryError::Retryable(failure) } else { TryError::Unanswered(failure) }
    }
}

/// Looks for a write after a second, and then less and less often.
async fn look_until<T, F: Future<Output = Result<Option<T>>>>(
    last_look: Instant,
    find: impl Fn() -> F,
) -> Result<Option<T>> {
    let mut pause = WRITE_INTERVAL;
    let mut failed_look = None;
    loop {
        let next_look = Instant::now() + pause;
        sleep_until(next_look.min(last_look)).await;
        match find().await {
            Ok(Some(found)) => return Ok(Some(found)),
            Ok(None) => {}
            // A look can fail because the write is half made: Gitea's review is at first a draft.
            Err(failure) => failed_look = Some(failure),
        }
        if next_look >= last_look {
            return failed_look.map_or(Ok(None), Err);
        }
        pause *= 2;
    }
}

fn client(api: &Url) -> Result<Client> {
    http_client::build(api, |builder| {
        builder
            .user_agent(concat!("rituals/", env!("CARGO_PKG_VERSION")))
            .read_timeout(Duration::from_secs(30))
    })
}

fn backoff(tries: u32) -> Duration {
    let pause = Duration::from_millis(125) * 2u32.pow(tries);
    pause + jitter(pause / 2)
}

/// A random delay, so that casts that were refused together do not retry together.
fn jitter(max: Duration) -> Duration {
    max * u32::from(uuid::Uuid::new_v4().as_bytes()[0]) / 255
}

//! Stands between the product and any hosted fixture, and breaks a chosen write.

use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use url::Url;

use super::{Fixture, Setup};
use crate::web::{self, Request, Response, Server};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    /// The forge never sees the write, and the product gets a 503.
    RequestLost,
    /// The product gets a 504, and the forge makes the write three seconds later.
    RequestLate,
    /// The forge makes the write, and the product gets a 502.
    ReplyLost,
    /// The forge never sees the write, and the product hangs, to be killed.
    CrashBefore,
    /// The forge makes the write, and the product hangs, to be killed.
    CrashAfter,
    /// The forge never sees the write, and the product is told to wait a second.
    RateLimited,
}

impl Mishap {
    /// The faults after which the product cannot know what became of its write.
    pub const ALL: [Self; 4] =
        [Self::RequestLost, Self::ReplyLost, Self::CrashBefore, Self::CrashAfter];
}

#[derive(Default)]
struct State {
    /// How many writes to let through, and what goes wrong with the next.
    planned: Option<(usize, Mishap)>,
    delivered: Vec<Request>,
    hanging: bool,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    released: Condvar,
}

pub struct Relay {
    api_url: String,
    shared: Arc<Shared>,
    _server: Server,
}

impl Relay {
    pub fn to(fixture: &dyn Fixture) -> Self {
        let api = Url::parse(&fixture.api_url().unwrap()).unwrap();
        let shared = Arc::<Shared>::default();
        let port = api.port().unwrap();
        let for_server = shared.clone();
        let server = Server::start(move |request| for_server.pass(port, &request));
        Self { api_url: format!("{}{}", server.url(), api.path()), shared, _server: server }
    }

    /// Goes after [`Fixture::env`], to send the binary through the relay.
    pub fn env(&self) -> [(&str, &str); 1] {
        [("RITUALS_FORGE_API_URL", &self.api_url)]
    }

    pub fn setup<'a>(&self, fixture: &'a dyn Fixture) -> Setup<'a> {
        let mut setup = Setup::of(fixture);
        setup.project.forge.api_url = Some(self.api_url.clone());
        setup
    }

    /// Lets `spared` writes through, and breaks the one after them.
    pub fn plan(&self, spared: usize, mishap: Mishap) {
        self.shared.state().planned = Some((spared, mishap));
    }

    /// The product is now waiting at a planned crash: kill it.
    pub fn is_hanging(&self) -> bool {
        self.shared.state().hanging
    }

    /// Ends when [`Self::is_hanging`].
    pub async fn hangs(&self) {
        while !self.is_hanging() {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    }

    /// Forgets the plan and the crash, once the product is dead.
    pub fn reset(&self) {
        let mut state = self.shared.state();
        state.planned = None;
        state.hanging = false;
        self.shared.released.notify_all();
    }

    /// The writes that reached the forge, oldest first.
    pub fn writes(&self) -> Vec<Request> {
        self.shared.state().delivered.clone()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.reset();
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn pass(self: &Arc<Self>, port: u16, request: &Request) -> Response {
        let login = Vec::from_iter(
            request.authorization.iter().map(|value| format!("authorization: {value}")),
        );
        let send =
            || web::call(port, &request.method, &request.path, &login, &request.body).unwrap();
        let query = request.body["query"].as_str().unwrap_or_default();
        if request.method == "GET" || query.trim_start().starts_with("query") {
            return send();
        }
        let deliver = || {
            let response = send();
            self.state().delivered.push(request.clone());
            response
        };
        let Some(mishap) = self.next_mishap() else { return deliver() };
        if matches!(mishap, Mishap::RateLimited) {
            return Response::new(429, "").header("retry-after", 1);
        }
        if mishap == Mishap::RequestLost {
            return Response::new(503, "");
        }
        if mishap == Mishap::RequestLate {
            let (shared, request) = (self.clone(), request.clone());
            std::thread::spawn(move || {
                std::thread::sleep(std::time::Duration::from_secs(3));
                shared.pass(port, &request)
            });
            return Response::new(504, "");
        }
        if matches!(mishap, Mishap::ReplyLost | Mishap::CrashAfter) {
            deliver();
        }
        if matches!(mishap, Mishap::CrashBefore | Mishap::CrashAfter) {
            let mut state = self.state();
            state.hanging = true;
            drop(self.released.wait_while(state, |state| state.hanging));
        }
        Response::new(502, "")
    }

    fn next_mishap(&self) -> Option<Mishap> {
        let planned = &mut self.state().planned;
        let (spared, mishap) = planned.take()?;
        *planned = spared.checked_sub(1).map(|spared| (spared, mishap));
        if spared == 0 { Some(mishap) } else { None }
    }
}

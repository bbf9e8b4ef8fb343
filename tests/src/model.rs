//! A scripted stand-in for the model APIs of Anthropic and OpenAI, on loopback, for driving a real
//! agent.

mod request;
mod responses;
mod turn;

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    thread,
};

use serde_json::json;
use tiny_http::{Method, Server};

pub use self::{request::Request, turn::Turn};

type Responder = dyn Fn(&Request) -> Turn + Send + Sync;

pub struct Model {
    server: Arc<Server>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Model {
    /// The only key that an agent under test is given.
    pub const KEY: &str = "dummy-model-key";

    /// Gives these turns in order. A request past the last is refused, which ends the agent.
    pub fn scripted(turns: impl IntoIterator<Item = Turn>) -> Self {
        let turns = Mutex::new(turns.into_iter().collect::<VecDeque<_>>());
        Self::playing(move |_| {
            let next = turns.lock().unwrap().pop_front();
            next.unwrap_or_else(|| Turn::error(400, "the stand-in's script has ended"))
        })
    }

    /// Answers each request on a thread of its own, so `respond` may block.
    pub fn playing(respond: impl Fn(&Request) -> Turn + Send + Sync + 'static) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let model = Self { server: server.clone(), requests: Arc::default() };
        let requests = model.requests.clone();
        let respond = Arc::new(respond);
        thread::spawn(move || {
            for http in server.incoming_requests() {
                let requests = requests.clone();
                let respond = respond.clone();
                thread::spawn(move || serve(http, &requests, &*respond));
            }
        });
        model
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    /// The variables that point Claude Code here and nowhere else.
    pub fn env(&self) -> Vec<(String, String)> {
        let env = [
            ("ANTHROPIC_API_KEY", Self::KEY),
            ("ANTHROPIC_BASE_URL", &self.url()),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("DISABLE_ERROR_REPORTING", "1"),
            ("DISABLE_TELEMETRY", "1"),
        ];
        env.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
    }

    /// The `config.toml` that does the same for Codex. It takes its key from `STAND_IN_KEY`.
    pub fn codex_config(&self) -> String {
        format!(
            "model_provider = 'stand-in'
             analytics.enabled = false
             feedback.enabled = false
             [model_providers.stand-in]
             name = 'stand-in'
             base_url = '{}/v1'
             env_key = 'STAND_IN_KEY'
             wire_api = 'responses'
             request_max_retries = 0
             stream_max_retries = 0\n",
            self.url()
        )
    }

    /// Every request for a turn so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn serve(mut http: tiny_http::Request, requests: &Mutex<Vec<Request>>, respond: &Responder) {
    let route = http.url().split('?').next().unwrap_or_default().to_owned();
    let mut headers = http.headers().iter();
    let key = headers.find(|it| it.field.equiv("x-api-key") || it.field.equiv("authorization"));
    let key = key.map(|header| header.value.as_str().trim_start_matches("Bearer ").to_owned());
    let body = serde_json::from_reader(http.as_reader());
    let response = match (http.method(), route.as_str(), body) {
        (Method::Post, api @ ("/v1/messages" | "/v1/responses"), Ok(body)) => {
            let body = if api == "/v1/messages" { body } else { responses::as_messages(body) };
            let request = Request { body, key };
            requests.lock().unwrap().push(request.clone());
            respond(&request).response(&request)
        }
        (Method::Post, "/v1/messages/count_tokens", _) => {
            turn::json_response(&json!({"input_tokens": 100}))
        }
        _ => Turn::error(404, "no such route").response(&Request::default()),
    };
    // The agent may have been stopped meanwhile.
    let _ = http.respond(response);
}

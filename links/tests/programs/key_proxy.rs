//! The proxy that holds a model's key, as a command agent meets it.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use links::{agent::command::Command, process::os::Os};
use pacts::{
    agent::{Agent, AgentRun},
    budget::{Spend, Usd},
    failure::FailureKind,
};
use serde_json::json;
use tests::{
    agent::{Host, task},
    scratch::Scratch,
    web::{Request, Response, Server},
};

const KEY: &str = "dummy-model-key";

/// `ask PATH [KEY]` prints the answer to a request, and `status` only its status.
const CLIENT: &str = r#"
ask() {
  local body='{"model":"gpt-6.1-sol"}'
  exec 3<>/dev/tcp/127.0.0.1/${OPENAI_BASE_URL##*:}
  printf 'POST %s HTTP/1.0\r\nauthorization: Bearer %s\r\ncontent-length: %s\r\n\r\n%s' \
    $1 ${2:-$OPENAI_API_KEY} ${#body} $body >&3
  cat <&3
}
status() { ask "$@" | awk 'NR == 1 { print $2 }'; }
"#;

/// Runs `script` as an agent with a dollar to spend. Gives the requests that reached the provider.
async fn run(script: &str, answer: Response) -> (AgentRun, Vec<Request>) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    let provider = Server::start(move |request| {
        seen.lock().unwrap().push(request);
        answer.clone()
    });
    let scratch = Scratch::default();
    let mut env: BTreeMap<_, _> = scratch.env().into_iter().collect();
    env.insert("OPENAI_API_KEY".into(), KEY.into());
    env.insert("OPENAI_BASE_URL".into(), format!("{}/v1", provider.url()));
    let mut task = task(&scratch, "Go.");
    task.permissions.variables.push("OPENAI_*".into());
    task.max_cost = Usd(1.0);
    let os = Arc::new(Os::new(env.clone(), Default::default()));
    let run = Command::new(os, format!("{CLIENT}{script}"), &env).run(task, &Host::default()).await;
    let requests = requests.lock().unwrap().clone();
    (run, requests)
}

fn for_sixty_cents() -> Response {
    Response::new(200, json!({"usage": {"input_tokens": 200_000, "output_tokens": 20_000}}))
}

#[tokio::test]
async fn the_key_is_added_outside_and_the_usage_is_counted() {
    let (run, requests) = run("env; ask /responses", for_sixty_cents()).await;
    let printed = run.reply.unwrap().text;
    assert!(printed.contains("output_tokens") && !printed.contains(KEY), "{printed}");
    assert_eq!(requests[0].path, "/v1/responses");
    assert_eq!(requests[0].authorization, Some(format!("Bearer {KEY}")));
    assert_eq!(
        run.spend,
        Spend { agent_calls: 1, cost: Usd(0.6), estimated: true, unpriced: false }
    );
}

#[tokio::test]
async fn another_path_or_another_key_does_not_reach_the_provider() {
    let (run, requests) = run("status /files; status /responses other", for_sixty_cents()).await;
    assert_eq!(run.reply.unwrap().text, "404\n401");
    assert!(requests.is_empty());
}

#[tokio::test]
async fn a_spent_budget_stops_the_requests_and_pauses_the_call() {
    let script = "for _ in 1 2 3 4; do [ $(status /responses) = 200 ] || exit 1; done";
    let (run, requests) = run(script, for_sixty_cents()).await;
    assert_eq!(run.reply.unwrap_err().kind, FailureKind::Paused);
    assert_eq!((requests.len(), run.spend.cost), (2, Usd(1.2)));
}

#[tokio::test]
async fn a_redirect_is_not_followed_and_an_error_does_not_quote_the_key() {
    let moved = Response::new(307, "").header("location", "/v1/elsewhere");
    let (ran, requests) = run("status /responses", moved).await;
    assert_eq!((ran.reply.unwrap().text.as_str(), requests.len()), ("502", 1));

    let (ran, _) = run("ask /responses", Response::new(401, format!("no key {KEY}"))).await;
    assert!(ran.reply.unwrap().text.ends_with("no key [secret]"));
    assert_eq!(ran.spend.cost, Usd(0.0));
}

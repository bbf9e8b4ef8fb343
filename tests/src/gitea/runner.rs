//! Plays an Actions runner over Gitea's own protocol. No step is executed.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::eventually;
use crate::web;

pub struct Runner {
    port: u16,
    login: Vec<String>,
}

impl Runner {
    pub fn register(port: u16, token: &Value) -> Self {
        let mut runner = Self { port, login: Vec::new() };
        let hello = json!({ "name": "stand-in", "token": token, "labels": ["host"] });
        let registered = runner.call("Register", &hello);
        let header =
            |key| format!("x-runner-{key}: {}", registered["runner"][key].as_str().unwrap());
        runner.login = ["uuid", "token"].map(header).into();
        runner
    }

    /// Takes the next queued job, and ends it as `SUCCESS`, `FAILURE`, `CANCELLED` or `SKIPPED`.
    pub fn finish_next(&self, result: &str, log: &str) {
        let id = eventually("a queued job", || {
            Some(self.call("FetchTask", &json!({}))["task"]["id"].take()).filter(|id| !id.is_null())
        });
        let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let rows: Value = log.lines().map(|line| json!({ "time": now, "content": line })).collect();
        self.call("UpdateLog", &json!({ "taskId": id, "noMore": true, "rows": rows }));
        let state = json!({ "id": id, "result": format!("RESULT_{result}"), "stoppedAt": now });
        self.call("UpdateTask", &json!({ "state": state }));
    }

    fn call(&self, method: &str, body: &Value) -> Value {
        let path = format!("/api/actions/runner.v1.RunnerService/{method}");
        let response = web::call(self.port, "POST", &path, &self.login, body).unwrap();
        assert_eq!(response.status, 200, "{method}: {}", response.body);
        response.json()
    }
}

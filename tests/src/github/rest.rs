//! Handles every request: logins, limits, faults and the REST routes.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use pacts::forge::CheckState;
use serde_json::json;

use super::{
    TOKEN,
    graph::Graph,
    graphql,
    state::{Fault, Limit, State},
};
use crate::web::{Request, Response};

pub fn refusal(status: u16, message: &str) -> Response {
    Response::new(status, json!({ "message": message }))
}

impl State {
    pub fn answer(&mut self, request: Request) -> Response {
        self.requests.push(request.clone());
        let text = format!("{} {} {}", request.method, request.path, request.body["query"]);
        let fault = self.faults.iter().position(|(wanted, _)| text.contains(wanted));
        let response = match fault.map(|position| self.faults.remove(position).1) {
            Some(Fault::Instead(response)) => response,
            Some(Fault::AnswerLost) => {
                self.route(&request);
                refusal(502, "Bad Gateway")
            }
            Some(Fault::None) | None => self.limited().unwrap_or_else(|| self.route(&request)),
        };
        let response = match self.conditions.scopes {
            Some(scopes) => response.header("x-oauth-scopes", scopes),
            None => response,
        };
        response.header("x-github-enterprise-version", "3.17.0")
    }

    pub fn stored_log(&mut self, request: Request) -> Response {
        let id = request.path.strip_prefix('/').and_then(|rest| rest.strip_suffix("?sig=secret"));
        let job = id.and_then(|id| self.job_with_log(id.parse().ok()?));
        let log = job.map(|job| job.check.log.clone().unwrap_or_default());
        self.log_requests.push(request);
        log.map_or(Response::new(404, ""), |log| Response::new(200, format!("\u{feff}{log}")))
    }

    fn limited(&mut self) -> Option<Response> {
        let (limit, seconds, end) = self.limit.as_mut()?;
        let end = end.get_or_insert_with(|| Instant::now() + Duration::from_secs(*seconds));
        let left = end.checked_duration_since(Instant::now())?;
        let reset = (SystemTime::now() + left).duration_since(UNIX_EPOCH).unwrap().as_secs() + 1;
        let spent = |response: Response| {
            response.header("x-ratelimit-remaining", 0).header("x-ratelimit-reset", reset)
        };
        let message = "API rate limit exceeded";
        Some(match limit {
            Limit::Primary => spent(refusal(403, message)),
            Limit::Secondary => refusal(403, "You have exceeded a secondary rate limit")
                .header("retry-after", left.as_secs() + 1),
            Limit::Graphql => {
                let errors = json!([{ "type": "RATE_LIMITED", "message": message }]);
                spent(Response::new(200, json!({ "errors": errors })))
            }
        })
    }

    fn route(&mut self, request: &Request) -> Response {
        if request.authorization != Some(format!("Bearer {TOKEN}")) {
            return refusal(401, "Bad credentials");
        }
        let in_repository = request.path.strip_prefix("/api/v3/repos/author/project/");
        if request.method == "GET"
            && let Some(body) = self.read_checks(in_repository.unwrap_or_default())
        {
            return Response::new(200, body);
        }
        let actions = request.path.strip_prefix("/api/v3/repos/author/project/actions/");
        let parts: Vec<_> = actions.unwrap_or_default().split('/').collect();
        let id = parts.get(1).and_then(|id| id.parse().ok()).unwrap_or(0);
        let found = match (request.method.as_str(), &parts[..]) {
            ("POST", _) if request.path == "/api/graphql" => Some(self.graphql(request)),
            ("GET", ["jobs", _, "logs"]) => self.job_with_log(id).map(|_| {
                let link = format!("{}/{id}?sig=secret", self.log_store);
                Response::new(302, "").header("location", link)
            }),
            ("GET", ["runs", _]) => self.is_running(id).map(|running| {
                let status = if running { "in_progress" } else { "completed" };
                let attempt = 1 + u8::from(self.repeated.contains(&id));
                Response::new(200, json!({ "id": id, "status": status, "run_attempt": attempt }))
            }),
            ("POST", ["runs", _, "rerun-failed-jobs"]) => self.is_running(id).map(|running| {
                if running {
                    refusal(403, "This workflow is already running")
                } else {
                    self.rerun(id)
                }
            }),
            _ => self.write(request),
        };
        found.unwrap_or_else(|| refusal(404, "Not Found"))
    }

    fn graphql(&mut self, request: &Request) -> Response {
        let query = request.body["query"].as_str().unwrap_or_default();
        if query.trim_start().starts_with("mutation") {
            return Response::new(200, self.mutate(query, &request.body["variables"]));
        }
        if query.matches("pullRequest(").count() > self.max_pulls_per_query {
            return refusal(502, "We couldn't respond to your request in time");
        }
        Response::new(200, graphql::run(query, &request.body["variables"], &Graph::of(self)))
    }

    /// `None` if there is no such run.
    fn is_running(&self, run: u64) -> Option<bool> {
        let jobs = self.jobs.iter().filter(|job| job.run == run);
        jobs.map(|job| job.check.state == CheckState::Pending).max()
    }

    fn rerun(&mut self, run: u64) -> Response {
        self.reruns += 1;
        self.repeated.insert(run);
        for position in 0..self.jobs.len() {
            let job = &self.jobs[position];
            if job.run == run
                && matches!(job.check.state, CheckState::Failed | CheckState::Cancelled)
            {
                self.jobs[position].id = self.next_id();
                self.jobs[position].check.state = CheckState::Pending;
            }
        }
        Response::new(201, "{}")
    }
}

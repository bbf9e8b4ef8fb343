//! What a check has to say: a job's log, or the summary and the annotations of a check run.

use pacts::{
    failure::Result,
    forge::{Check, JobId},
};
use serde::Deserialize;

use super::Github;
use crate::forge::http::Request;

#[derive(Deserialize)]
struct CheckRun {
    output: Output,
}

#[derive(Deserialize)]
struct Output {
    summary: Option<String>,
    text: Option<String>,
    annotations_count: u64,
}

#[derive(Deserialize)]
struct Annotation {
    path: String,
    start_line: Option<u32>,
    annotation_level: Option<String>,
    message: Option<String>,
    raw_details: Option<String>,
}

impl Annotation {
    /// As a compiler would print it.
    fn text(self) -> String {
        let level = match self.annotation_level.as_deref() {
            Some("failure") | None => "error",
            Some(level) => level,
        };
        let path = self.path;
        let line = self.start_line.unwrap_or(1);
        let message = self.message.into_iter().chain(self.raw_details).collect::<Vec<_>>();
        format!("{path}:{line}: {level}: {}", message.join("\n"))
    }
}

impl Github {
    pub(super) async fn read_log(&self, check: &Check) -> Result<Option<String>> {
        let Some(job) = &check.job else { return Ok(None) };
        // A job's log is available while the log of the whole run is still withheld.
        if check.run.is_some() {
            let url = self.site.url(["actions", "jobs", job.as_str(), "logs"]);
            if let Some(log) = self.http.log(url).await? {
                return Ok(Some(log));
            }
        }
        // A job that never started has no log, and an annotation says why.
        self.read_output(job).await
    }

    async fn read_output(&self, id: &JobId) -> Result<Option<String>> {
        let reply =
            self.http.read(&Request::get(self.site.url(["check-runs", id.as_str()]))).await?;
        let Some(CheckRun { output }) = reply.json_if_found()? else { return Ok(None) };
        let mut parts: Vec<_> = output.summary.into_iter().chain(output.text).collect();
        if output.annotations_count > 0 {
            let mut url = self.site.url(["check-runs", id.as_str(), "annotations"]);
            url.query_pairs_mut().append_pair("per_page", "100");
            let annotations: Vec<Annotation> = self.http.read(&Request::get(url)).await?.json()?;
            parts.extend(annotations.into_iter().map(Annotation::text));
        }
        Ok(Some(parts.join("\n")).filter(|text| !text.trim().is_empty()))
    }
}

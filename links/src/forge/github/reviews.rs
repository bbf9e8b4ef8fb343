//! Reviews, replies and resolving.

use pacts::{
    failure::{Cause, Result},
    forge::{Forge, Lack, NewReview, Place, Post, Posted, Pull, PullNumber, Thread, WriteResult},
};
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Github;
use crate::forge::{
    diff::DiffLines,
    http::{Request, Written},
    rest::comments,
};

const RESOLVE: &str = "
mutation Resolve($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }";

#[derive(Deserialize)]
struct Comparison {
    #[serde(default)]
    files: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    filename: String,
    /// Absent for a binary file, and for a very large change.
    #[serde(default)]
    patch: String,
}

impl Github {
    /// Uses REST, which refuses a line outside the diff where GraphQL would take it and hide it.
    pub(super) async fn post_review(&self, pull: &Pull, review: &NewReview) -> Result<Posted> {
        let marker = review.marker(&pull.head);
        let find =
            || async { Ok(self.discussion(pull.number).await?.review_marked(&marker).cloned()) };
        let url = self.site.url(["pulls", &pull.number.0.to_string(), "reviews"]);
        let mut shown = self.diff_lines(pull).await?;
        loop {
            let layout = review.lay_out(&pull.head, |path, line| shown.has(path, line));
            let inline = layout.inline.iter().map(
                |comment| json!({ "path": comment.path, "line": comment.line, "side": "RIGHT", "body": comment.body }),
            );
            let fields = json!({
                "commit_id": pull.head, "event": "COMMENT", "body": layout.body,
                "comments": inline.collect::<Value>(),
            });
            match self.http.write(&Request::post(url.clone(), fields), &find).await? {
                // GitHub does not say which line it refused, so retry with every finding in the body.
                Written::Answered(reply)
                    if reply.status == StatusCode::UNPROCESSABLE_ENTITY
                        && !layout.inline.is_empty() =>
                {
                    shown = DiffLines::default();
                }
                written => return written.posted(),
            }
        }
    }

    /// The diff of the commit that was reviewed, which may no longer be the head.
    async fn diff_lines(&self, pull: &Pull) -> Result<DiffLines> {
        let url = self.site.url(["compare", &format!("{}...{}", pull.base_head, pull.head)]);
        let found: Option<Comparison> =
            self.http.read(&Request::get(url)).await?.json_if_found()?;
        let mut shown = DiffLines::default();
        for file in found.into_iter().flat_map(|comparison| comparison.files) {
            shown.add(&file.filename, &file.patch);
        }
        Ok(shown)
    }

    /// Uses REST, since GraphQL would add the reply to a review that the user is still drafting.
    pub(super) async fn post_reply(
        &self,
        pull: PullNumber,
        thread: &Thread,
        post: &Post,
    ) -> Result<Posted> {
        let body = post.body(&[thread.answer_marker()]);
        let request = match (&thread.place, thread.comments.first()) {
            (Place::File { .. }, Some(first)) => {
                let path = ["pulls", &pull.0.to_string(), "comments", first.id.as_str(), "replies"];
                Request::post(self.site.url(path), json!({ "body": body }))
            }
            _ => comments::new(&self.site, pull, &body),
        };
        let find = || async { Ok(self.discussion(pull).await?.answer_to(thread).cloned()) };
        self.http.write(&request, find).await?.posted()
    }

    pub(super) async fn resolve_thread(
        &self,
        pull: PullNumber,
        thread: &Thread,
    ) -> Result<WriteResult> {
        let is_done = || async { Ok(!self.discussion(pull).await?.is_open(&thread.id)) };
        match self.mutate(RESOLVE, json!({ "id": thread.id }), is_done).await {
            // A fine-grained token needs write access to contents for this, and not for a reply.
            Err(failure) if failure.cause == Some(Cause::AccessDenied) => {
                Ok(WriteResult::Lacking(Lack::Resolving))
            }
            written => written,
        }
    }
}

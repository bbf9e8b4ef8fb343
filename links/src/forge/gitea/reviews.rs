//! Reviews, replies and resolving.

use pacts::{
    failure::Result,
    forge::{
        Comment, Discussion, Forge, Lack, Marker, NewReview, Place, Post, Posted, Pull, PullNumber,
        Side, Thread, WriteResult,
    },
};
use serde_json::{Value, json};

use super::Gitea;
use crate::forge::{diff::DiffLines, draft_review_exists, http::Request, rest::comments};

impl Gitea {
    pub(super) async fn post_review(&self, pull: &Pull, review: &NewReview) -> Result<Posted> {
        let shown = self.diff_lines(pull).await?;
        let layout = review.lay_out(&pull.head, |path, line| shown.has(path, line));
        let inline = layout.inline.iter();
        let inline =
            inline.map(|comment| json!({ "path": comment.path, "new_position": comment.line, "body": comment.body }));
        let fields = json!({
            "commit_id": pull.head, "event": "COMMENT", "body": layout.body,
            "comments": inline.collect::<Value>(),
        });
        let marker = review.marker(&pull.head);
        self.submit(pull.number, fields, |now| now.review_marked(&marker).cloned()).await
    }

    /// Gitea takes a comment on any line, and never shows one that is outside the diff. It counts
    /// lines in the current head, so if the head has moved, no line can be used.
    async fn diff_lines(&self, pull: &Pull) -> Result<DiffLines> {
        let url = self.site.url(["pulls", &format!("{}.diff", pull.number.0)]);
        let diff = self.http.read(&Request::get(url)).await?;
        if !diff.status.is_success() {
            return Err(diff.refusal());
        }
        if self.pull_in_any_state(pull.number).await?.head.sha != pull.head {
            return Ok(DiffLines::default());
        }
        Ok(DiffLines::of(&String::from_utf8_lossy(&diff.body)))
    }

    /// There is no call for a reply, but a review's comment on the same line joins the thread.
    pub(super) async fn post_reply(
        &self,
        pull: PullNumber,
        thread: &Thread,
        post: &Post,
    ) -> Result<Posted> {
        let body = post.body(&[thread.answer_marker()]);
        let find_post = |now: &Discussion| now.answer_to(thread).cloned();
        let Place::File { path, line, side } = &thread.place else {
            let find = || async { Ok(find_post(&self.discussion(pull).await?)) };
            return self.http.write(&comments::new(&self.site, pull, &body), find).await?.posted();
        };
        let position = if *side == Side::Base { "old_position" } else { "new_position" };
        let comment = json!({ "path": path, position: line, "body": body });
        let posted = self
            .submit(pull, json!({ "event": "COMMENT", "comments": [comment] }), find_post)
            .await?;
        // The answer names the review, and not the comment in it.
        let url = find_post(&self.discussion(pull).await?).and_then(|reply| reply.url);
        Ok(Posted { url, ..posted })
    }

    /// Gitea adds each comment to the user's draft review, and then submits that draft. So a try
    /// that broke off leaves a draft of ours, and a draft of the user's would be published.
    async fn submit(
        &self,
        pull: PullNumber,
        fields: Value,
        find_post: impl Fn(&Discussion) -> Option<Comment>,
    ) -> Result<Posted> {
        let _one_at_a_time = self.reviewing.lock().await;
        let number = pull.0.to_string();
        if let Some(draft) = self.draft(pull).await? {
            let drafted = self.review_comments(pull, draft).await?;
            if drafted.iter().all(|comment| !Marker::all_in(&comment.body).is_empty()) {
                let url = self.site.url(["pulls", &number, "reviews", &draft.to_string()]);
                let is_done = || async { Ok(self.draft(pull).await?.is_none()) };
                self.http.write_unless(&Request::delete(url), is_done).await?.change()?;
            }
        }
        let find = || async {
            let has_draft = self.draft(pull).await?.is_some();
            match find_post(&self.discussion(pull).await?) {
                None if has_draft => Err(draft_review_exists(pull)),
                found => Ok(found),
            }
        };
        let request = Request::post(self.site.url(["pulls", &number, "reviews"]), fields);
        self.http.write(&request, find).await?.posted()
    }

    async fn draft(&self, pull: PullNumber) -> Result<Option<u64>> {
        let me = self.user().await?.id;
        let mut drafts =
            self.reviews(pull).await?.into_iter().filter(|review| review.state == "PENDING");
        Ok(drafts
            .find(|review| review.user.as_ref().is_some_and(|user| user.id == me))
            .map(|review| review.id))
    }

    pub(super) async fn resolve_thread(
        &self,
        pull: PullNumber,
        thread: &Thread,
    ) -> Result<WriteResult> {
        if thread.place != Place::Summary && self.lacks().await?.contains(&Lack::Resolving) {
            return Ok(WriteResult::Lacking(Lack::Resolving));
        }
        let url = self.site.url(["pulls", "comments", thread.id.as_str(), "resolve"]);
        let is_done = || async { Ok(!self.discussion(pull).await?.is_open(&thread.id)) };
        self.http.write_unless(&Request::post(url, json!({})), is_done).await?.change()
    }
}

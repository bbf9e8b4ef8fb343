//! A review is a draft note for each finding and one for the summary, published in one call.

use std::collections::BTreeMap;

use pacts::{
    failure::{Failure, Result},
    forge::{Comment, Inline, Layout, Marker, NewReview, Posted, Pull, PullNumber, WriteResult},
    scm::CommitId,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Gitlab,
    discussion::{Entry, Position},
};
use crate::forge::{diff::old_lines, draft_review_exists, http::Request, is_as_sent};

/// The merge request's diff as it was after one push.
#[derive(Deserialize)]
struct Version {
    id: u64,
    head_commit_sha: Option<CommitId>,
    base_commit_sha: Option<CommitId>,
    start_commit_sha: Option<CommitId>,
    #[serde(default)]
    diffs: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    old_path: String,
    new_path: String,
    /// Empty for a very large change.
    diff: Option<String>,
}

#[derive(Deserialize)]
struct Draft {
    id: u64,
    note: String,
    position: Option<Position>,
    /// Absent if GitLab cannot place it. It takes such a draft, and drops it when it is published.
    line_code: Option<String>,
}

impl Draft {
    fn is_ours(&self) -> bool {
        !Marker::all_in(&self.note).is_empty()
    }

    fn matches(&self, fields: &Value) -> bool {
        let at = self.position.as_ref();
        fields["note"].as_str().is_some_and(|note| is_as_sent(&self.note, note))
            && fields["position"]["new_path"] == json!(at.and_then(|at| at.new_path.as_ref()))
            && fields["position"]["new_line"] == json!(at.and_then(|at| at.new_line))
    }
}

/// The position of each finding that has one, by path and line.
type Anchors = BTreeMap<(String, u32), Value>;

fn place(finding: &Inline) -> (String, u32) {
    (finding.path.clone(), finding.line)
}

impl Gitlab {
    pub(super) async fn post_review(&self, pull: &Pull, review: &NewReview) -> Result<Posted> {
        let _one_at_a_time = self.reviewing.lock().await;
        let marker = review.marker(&pull.head);
        let change = match self.summary(pull.number, &marker).await? {
            Some(_) => WriteResult::Needless,
            None => self.submit(pull, review, &marker).await?,
        };
        let summary = self.summary(pull.number, &marker).await?.ok_or_else(|| {
            Failure::failed(format!(
                "GitLab took the review of {}, but does not show it",
                pull.number
            ))
        })?;
        let url = summary.thread.comments.first().and_then(|note| note.url.clone());
        if blocks_merge_needlessly(&summary) {
            let is_done = || async {
                let now = self.summary(pull.number, &marker).await?;
                Ok(!now.is_some_and(|now| blocks_merge_needlessly(&now)))
            };
            // Not every role may resolve, and the review is posted either way.
            self.http
                .write_unless(&self.resolve_request(pull.number, &summary.thread.id), is_done)
                .await?;
        }
        Ok(Posted { change, url })
    }

    async fn summary(&self, pull: PullNumber, marker: &Marker) -> Result<Option<Entry>> {
        let mut entries = self.entries(pull).await?.into_iter();
        Ok(entries.find(|entry| entry.thread.comments.first().is_some_and(|note| note.has(marker))))
    }

    async fn submit(
        &self,
        pull: &Pull,
        review: &NewReview,
        marker: &Marker,
    ) -> Result<WriteResult> {
        let number = pull.number;
        let has_drafts = self.get_if_found::<Value>(self.pull_url(number, "draft_notes")).await?;
        let mut anchors =
            if has_drafts.is_some() { self.anchors(pull, review).await? } else { Anchors::new() };
        loop {
            let layout = review
                .lay_out(&pull.head, |path, line| anchors.contains_key(&(path.to_owned(), line)));
            if layout.inline.is_empty() {
                self.discard_all_but(number, &[]).await?;
                let request = self.comment_request(number, &layout.body);
                return self.http.write(&request, || self.summary(number, marker)).await?.change();
            }
            let drafts = self.draft(number, &layout, &anchors).await?;
            let before = anchors.len();
            for (finding, draft) in layout.inline.iter().zip(&drafts) {
                if draft.line_code.is_none() {
                    anchors.remove(&place(finding));
                }
            }
            if anchors.len() == before {
                break;
            }
        }
        let find = || async {
            let found = self.summary(number, marker).await?;
            if found.is_none() {
                self.only_our_drafts(number).await?;
            }
            Ok(found)
        };
        let request = Request::post(self.pull_url(number, "draft_notes/bulk_publish"), json!({}));
        self.http.write(&request, find).await?.change()
    }

    /// The findings' positions in the diff of the commit that was reviewed, which may no longer be the head.
    async fn anchors(&self, pull: &Pull, review: &NewReview) -> Result<Anchors> {
        let mut anchors = Anchors::new();
        let wanted = review.lay_out(&pull.head, |_, _| true).inline;
        let versions: Vec<Version> = self.list(self.pull_url(pull.number, "versions")).await?;
        let found =
            versions.iter().find(|version| version.head_commit_sha.as_ref() == Some(&pull.head));
        let Some(found) = found else { return Ok(anchors) };
        if wanted.is_empty() {
            return Ok(anchors);
        }
        let url = self.pull_url(pull.number, &format!("versions/{}", found.id));
        let version: Version = self.get(url).await?;
        for finding in &wanted {
            let Some(file) = version.diffs.iter().find(|file| file.new_path == finding.path) else {
                continue;
            };
            let mut lines = old_lines(file.diff.as_deref().unwrap_or_default());
            let Some(old_line) = lines.remove(&finding.line) else { continue };
            let mut position = json!({
                "position_type": "text", "base_sha": version.base_commit_sha,
                "start_sha": version.start_commit_sha, "head_sha": pull.head,
                "old_path": file.old_path, "new_path": file.new_path, "new_line": finding.line,
            });
            // A line that did not change must be named on both sides, and a new one on one.
            if let Some(line) = old_line {
                position["old_line"] = line.into();
            }
            anchors.insert(place(finding), position);
        }
        Ok(anchors)
    }

    /// Makes the user's drafts match `layout`. Drafts from an interrupted try are reused.
    async fn draft(
        &self,
        pull: PullNumber,
        layout: &Layout,
        anchors: &Anchors,
    ) -> Result<Vec<Draft>> {
        let mut wanted = Vec::new();
        for finding in &layout.inline {
            wanted.push(json!({ "note": finding.body, "position": anchors.get(&place(finding)) }));
        }
        wanted.push(json!({ "note": layout.body }));
        self.only_our_drafts(pull).await?;
        let kept = self.discard_all_but(pull, &wanted).await?;
        for (nth, fields) in wanted.into_iter().enumerate().skip(kept) {
            let is_done = || async { Ok(self.only_our_drafts(pull).await?.len() > nth) };
            let request = Request::post(self.pull_url(pull, "draft_notes"), fields);
            self.http.write_unless(&request, is_done).await?.change()?;
        }
        self.only_our_drafts(pull).await
    }

    /// Keeps those of our drafts that are the start of `wanted`, and says how many they are.
    async fn discard_all_but(&self, pull: PullNumber, wanted: &[Value]) -> Result<usize> {
        let mut ours = self.drafts(pull).await?;
        ours.retain(Draft::is_ours);
        let kept =
            ours.iter().zip(wanted).take_while(|(draft, fields)| draft.matches(fields)).count();
        for &Draft { id, .. } in &ours[kept..] {
            let is_done =
                || async { Ok(self.drafts(pull).await?.iter().all(|draft| draft.id != id)) };
            let request = Request::delete(self.pull_url(pull, &format!("draft_notes/{id}")));
            self.http.write_unless(&request, is_done).await?.change()?;
        }
        Ok(kept)
    }

    /// The user's drafts, oldest first.
    async fn drafts(&self, pull: PullNumber) -> Result<Vec<Draft>> {
        let found = self.get_if_found(self.pull_url(pull, "draft_notes")).await?;
        let mut drafts: Vec<Draft> = found.unwrap_or_default();
        drafts.sort_by_key(|draft| draft.id);
        Ok(drafts)
    }

    async fn only_our_drafts(&self, pull: PullNumber) -> Result<Vec<Draft>> {
        let drafts = self.drafts(pull).await?;
        if drafts.iter().all(Draft::is_ours) {
            return Ok(drafts);
        }
        Err(draft_review_exists(pull))
    }
}

/// A published draft is an open thread, which can block the merge though it asks nothing.
fn blocks_merge_needlessly(summary: &Entry) -> bool {
    let asks_nothing = |note: &Comment| !note.has(&Marker::Item);
    summary.is_resolvable
        && !summary.thread.resolved
        && matches!(&summary.thread.comments[..], [only] if asks_nothing(only))
}

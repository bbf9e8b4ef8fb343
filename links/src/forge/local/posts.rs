//! Posts, which are kept in the store and printed, since there is no page to read them on.

use std::slice;

use pacts::{
    failure::{Failure, Result},
    forge::{
        Comment, Discussion, Marker, NewReview, Place, Post, Posted, Pull, PullNumber, Review,
        Side, Thread, ThreadId, Verdict, WriteResult,
    },
    text::printable,
};

use super::{Local, store::comment};
use crate::forge::diff::DiffLines;

fn show(place: &Place, comment: &Comment) -> String {
    match place {
        Place::File { path, line: Some(line), .. } => format!("{path}:{line}: {}", comment.text()),
        Place::File { path, .. } => format!("{path}: {}", comment.text()),
        Place::Summary => comment.text(),
    }
}

impl Local {
    /// `edit` gives what to print, or `None` if it changed nothing.
    async fn edit_discussion(
        &self,
        pull: PullNumber,
        edit: impl FnOnce(&mut Discussion) -> Result<Option<String>>,
    ) -> Result<Posted> {
        let branch = self.branch_of(pull).await?;
        let mut store = self.store.lock().await?;
        let Some(shown) = edit(store.records.discussions.entry(pull).or_default())? else {
            return Ok(Posted { change: WriteResult::Needless, url: None });
        };
        store.save()?;
        (self.notice)(&printable(&format!("{pull} {branch}: {shown}")));
        Ok(Posted { change: WriteResult::Made, url: None })
    }

    pub(super) async fn post_review(&self, pull: &Pull, review: &NewReview) -> Result<Posted> {
        let range = ["--merge-base", pull.base_head.as_str(), pull.head.as_str()];
        // `diff-tree`, not `diff`, so that the user's config changes neither the prefixes nor the context.
        let diff = self.git.run(&[&["diff-tree", "-p", "-M"], &range[..]].concat(), "").await?;
        let shown = DiffLines::of(&diff);
        let layout = review.lay_out(&pull.head, |path, line| shown.has(path, line));
        self.edit_discussion(pull.number, |discussion| {
            if discussion.review_marked(&review.marker(&pull.head)).is_some() {
                return Ok(None);
            }
            let summary = comment(layout.body);
            let mut shown = vec![summary.text()];
            discussion.reviews.push(Review { summary, verdict: Verdict::Commented });
            for finding in layout.inline {
                let first = comment(finding.body);
                let line = Some(finding.line);
                let place = Place::File { path: finding.path, line, side: Side::Head };
                shown.push(show(&place, &first));
                let id = ThreadId::new(first.id.as_str());
                discussion.inline.push(Thread {
                    anchor: None,
                    id,
                    place,
                    resolved: false,
                    comments: vec![first],
                });
            }
            Ok(Some(format!("review\n{}", shown.join("\n\n"))))
        })
        .await
    }

    pub(super) async fn post_reply(
        &self,
        pull: PullNumber,
        thread: &Thread,
        post: &Post,
    ) -> Result<Posted> {
        self.edit_discussion(pull, |discussion| {
            if discussion.answer_to(thread).is_some() {
                return Ok(None);
            }
            let reply = comment(post.body(&[thread.answer_marker()]));
            let shown = format!("reply\n{}", show(&thread.place, &reply));
            match discussion.inline.iter_mut().find(|each| each.id == thread.id) {
                Some(thread) => thread.comments.push(reply),
                None if thread.place == Place::Summary => discussion.comments.push(reply),
                None => return Err(Failure::failed(format!("{pull} has no thread {}", thread.id))),
            }
            Ok(Some(shown))
        })
        .await
    }

    pub(super) async fn resolve_thread(
        &self,
        pull: PullNumber,
        thread: &Thread,
    ) -> Result<WriteResult> {
        let resolved = self.edit_discussion(pull, |discussion| {
            let open =
                discussion.inline.iter_mut().find(|each| each.id == thread.id && !each.resolved);
            let Some(open) = open else { return Ok(None) };
            open.resolved = true;
            Ok(Some("thread resolved".to_owned()))
        });
        Ok(resolved.await?.change)
    }

    pub(super) async fn put_comment(
        &self,
        pull: PullNumber,
        marker: &Marker,
        post: &Post,
    ) -> Result<Posted> {
        let body = post.body(slice::from_ref(marker));
        self.edit_discussion(pull, |discussion| {
            match discussion.comments.iter_mut().find(|comment| comment.has(marker)) {
                Some(old) if old.body == body => return Ok(None),
                Some(old) => old.body = body,
                None => discussion.comments.push(comment(body)),
            }
            Ok(Some(format!("comment\n{}", post.text())))
        })
        .await
    }
}

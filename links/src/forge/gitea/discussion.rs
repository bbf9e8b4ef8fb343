//! Gitea has reviews with comments, and no threads. Threads are built as its web pages build them.

use futures_util::future::{try_join_all, try_join3};
use pacts::{
    failure::Result,
    forge::{
        Anchor, Author, Comment, CommentId, Discussion, Marker, Place, PullNumber, Review, Side,
        Thread, ThreadId, Verdict,
    },
};
use serde::{Deserialize, de::IgnoredAny};

use super::{Gitea, wire};
use crate::forge::http::Request;

/// The user that stands for a deleted account. Others below zero are the server's own bots.
const GHOST: i64 = -1;

/// A comment, plain or on a line.
#[derive(Deserialize)]
pub struct WireComment {
    id: u64,
    user: Option<wire::User>,
    pub body: String,
    html_url: String,
    #[serde(default)]
    pull_request_review_id: u64,
    #[serde(default)]
    path: String,
    #[serde(default)]
    position: u32,
    #[serde(default)]
    original_position: u32,
    #[serde(default)]
    diff_hunk: String,
    resolver: Option<IgnoredAny>,
}

impl WireComment {
    fn place(&self) -> Place {
        let (line, side) = match self.original_position {
            0 => (self.position, Side::Head),
            line => (line, Side::Base),
        };
        Place::File { path: self.path.clone(), line: Some(line).filter(|&line| line > 0), side }
    }
}

#[derive(Deserialize)]
struct Permission {
    permission: String,
}

impl Gitea {
    pub(super) async fn reviews(&self, pull: PullNumber) -> Result<Vec<wire::Review>> {
        self.list(self.site.url(["pulls", &pull.0.to_string(), "reviews"])).await
    }

    pub(super) async fn review_comments(
        &self,
        pull: PullNumber,
        review: u64,
    ) -> Result<Vec<WireComment>> {
        let path = ["pulls", &pull.0.to_string(), "reviews", &review.to_string(), "comments"];
        self.unpaged(self.site.url(path)).await
    }

    pub(super) async fn read_discussion(&self, pull: PullNumber) -> Result<Discussion> {
        let plain =
            self.unpaged::<WireComment>(self.site.url(["issues", &pull.0.to_string(), "comments"]));
        let (found, mut reviews, plain) =
            try_join3(self.pull_in_any_state(pull), self.reviews(pull), plain).await?;
        reviews.retain(|review| !matches!(review.state.as_str(), "PENDING" | "REQUEST_REVIEW"));
        let with_comments = reviews.iter().filter(|review| review.comments_count > 0);
        let inline =
            try_join_all(with_comments.map(|review| self.review_comments(pull, review.id))).await?;
        let mut inline: Vec<_> = inline.into_iter().flatten().collect();
        inline.sort_by_key(|wire_comment| wire_comment.id);

        let mut discussion = Discussion { description: found.body, ..Discussion::default() };
        let mut threads = Threads::default();
        for wire_comment in &inline {
            let author = self.author(wire_comment.user.as_ref(), &reviews).await?;
            threads.add(
                wire_comment,
                comment(wire_comment.id, author, &wire_comment.body, &wire_comment.html_url),
            );
        }
        discussion.inline = threads.0.into_iter().map(|(thread, _)| thread).collect();
        for review in &reviews {
            let author = self.author(review.user.as_ref(), &reviews).await?;
            let verdict = match review.state.as_str() {
                _ if review.dismissed => Verdict::Dismissed,
                "APPROVED" => Verdict::Approved,
                "REQUEST_CHANGES" => Verdict::ChangesRequested,
                _ => Verdict::Commented,
            };
            let summary = comment(review.id, author, &review.body, &review.html_url);
            discussion.reviews.push(Review { summary, verdict });
        }
        for wire_comment in &plain {
            let author = self.author(wire_comment.user.as_ref(), &reviews).await?;
            discussion.comments.push(comment(
                wire_comment.id,
                author,
                &wire_comment.body,
                &wire_comment.html_url,
            ));
        }
        Ok(discussion)
    }

    async fn author(&self, user: Option<&wire::User>, reviews: &[wire::Review]) -> Result<Author> {
        let Some(user) = user.filter(|user| user.id != GHOST) else { return Ok(Author::default()) };
        let is_official = |review: &wire::Review| {
            review.official && review.user.as_ref().is_some_and(|by| by.id == user.id)
        };
        let reported = if user.id > 0 { self.can_write(&user.login).await? } else { None };
        Ok(Author {
            login: user.login.clone(),
            is_me: user.id == self.user().await?.id,
            is_bot: user.id < 0,
            can_write: reported.unwrap_or_else(|| reviews.iter().any(is_official)),
        })
    }

    /// `None` unless the user administers the repository, since Gitea tells only administrators.
    async fn can_write(&self, login: &str) -> Result<Option<bool>> {
        let mut writers = self.writers.lock().await;
        if !writers.contains_key(login) {
            let url = self.site.url(["collaborators", login, "permission"]);
            let reply = self.http.read(&Request::get(url)).await?;
            let mut can_write = None;
            if reply.status.is_success() {
                let Permission { permission } = reply.json()?;
                can_write = Some(matches!(&*permission, "write" | "admin" | "owner"));
            }
            writers.insert(login.to_owned(), can_write);
        }
        Ok(writers[login])
    }
}

fn comment(id: u64, author: Author, body: &str, url: &str) -> Comment {
    let url = if url.is_empty() { None } else { Some(url.to_owned()) };
    Comment { id: CommentId::new(id.to_string()), author, body: body.to_owned(), url }
}

/// The threads, each with the ids of the reviews that its comments belong to.
#[derive(Default)]
struct Threads(Vec<(Thread, Vec<u64>)>);

impl Threads {
    /// Comments on the same line form one thread. If that thread is resolved, a comment of a new
    /// review starts another, so that it is not overlooked.
    fn add(&mut self, wire_comment: &WireComment, comment: Comment) {
        let place = wire_comment.place();
        let review = wire_comment.pull_request_review_id;
        let answers = |thread: &Thread| {
            let mut questions = thread.comments.iter();
            questions.any(|question| comment.has(&Marker::Answered(Some(question.id.clone()))))
        };
        let existing = self.0.iter_mut().find(|(thread, reviews)| {
            thread.place == place
                && (!thread.resolved || reviews.contains(&review) || answers(thread))
        });
        match existing {
            Some((thread, reviews)) => {
                thread.comments.push(comment);
                reviews.push(review);
            }
            None => {
                let id = ThreadId::new(comment.id.as_str());
                let resolved = wire_comment.resolver.is_some();
                let anchor = Anchor { hunk: wire_comment.diff_hunk.clone(), ..Anchor::default() };
                let comments = vec![comment];
                let thread = Thread { id, place, resolved, comments, anchor: Some(anchor) };
                self.0.push((thread, vec![review]));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_new_reviews_comment_is_not_lost_in_a_resolved_thread_on_its_line() {
        let mut threads = Threads::default();
        let answer = "<!-- rituals:answered 2 -->";
        for (id, review, body) in [(1, 1, ""), (2, 1, ""), (3, 2, answer), (4, 3, ""), (5, 4, "")] {
            let wire_comment = json!({
                "id": id, "body": body, "html_url": "", "pull_request_review_id": review,
                "path": "a", "position": 1, "resolver": if id == 1 { json!({}) } else { json!(null) },
            });
            let me = Author { is_me: true, ..Author::default() };
            threads.add(&serde_json::from_value(wire_comment).unwrap(), comment(id, me, body, ""));
        }
        let seen = threads.0.iter().map(|(thread, _)| (thread.resolved, thread.comments.len()));
        assert_eq!(seen.collect::<Vec<_>>(), [(true, 3), (false, 2)]);
    }
}

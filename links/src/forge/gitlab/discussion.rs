//! GitLab keeps threads, comments and its own remarks in one list, and shows no reviews.

use std::slice;

use futures_util::future::try_join;
use pacts::{
    failure::Result,
    forge::{
        Anchor, Author, Comment, CommentId, Discussion, Forge, Marker, Place, Post, Posted,
        PullNumber, Review, Side, Thread, ThreadId, Verdict,
    },
    scm::CommitId,
};
use serde::Deserialize;
use serde_json::json;

use super::{Gitlab, wire};
use crate::forge::{
    address::below,
    http::{Request, Written},
    is_as_sent,
};

/// The lowest role that may push.
const DEVELOPER: u32 = 30;

#[derive(Deserialize)]
struct Listed {
    id: ThreadId,
    /// A plain comment. It becomes a thread when somebody replies.
    individual_note: bool,
    notes: Vec<Note>,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    body: String,
    author: Option<wire::User>,
    system: bool,
    resolvable: bool,
    resolved: Option<bool>,
    /// Only members may read it.
    internal: Option<bool>,
    position: Option<Position>,
}

#[derive(Deserialize)]
pub struct Position {
    pub new_path: Option<String>,
    pub new_line: Option<u32>,
    old_line: Option<u32>,
    head_sha: Option<CommitId>,
    line_range: Option<LineRange>,
}

#[derive(Deserialize)]
struct LineRange {
    start: RangeStart,
}

#[derive(Deserialize)]
struct RangeStart {
    new_line: Option<u32>,
}

impl Position {
    fn anchor(&self) -> Anchor {
        let first = self.line_range.as_ref().and_then(|range| range.start.new_line);
        let lines_above =
            self.new_line.zip(first).map_or(0, |(last, first)| last.saturating_sub(first));
        Anchor { commit: self.head_sha.clone(), lines_above, ..Anchor::default() }
    }

    fn place(&self) -> Option<Place> {
        let (line, side) = match (self.new_line, self.old_line) {
            (None, Some(line)) => (Some(line), Side::Base),
            (line, _) => (line, Side::Head),
        };
        Some(Place::File { path: self.new_path.clone()?, line, side })
    }
}

#[derive(Deserialize)]
struct Created {
    id: u64,
}

#[derive(Deserialize)]
struct Member {
    access_level: u32,
}

#[derive(Deserialize)]
struct Account {
    bot: Option<bool>,
}

/// An entry of the list, in our terms.
pub struct Entry {
    pub thread: Thread,
    pub is_resolvable: bool,
}

impl Gitlab {
    pub(super) async fn entries(&self, pull: PullNumber) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        let all: Vec<Listed> = self.list(self.pull_url(pull, "discussions")).await?;
        for Listed { id, individual_note, mut notes } in all {
            // An agent's words about an internal note could end up in a public issue or commit.
            notes.retain(|note| !note.system && note.internal != Some(true));
            let Some(first) = notes.first() else { continue };
            let place = first.position.as_ref().and_then(Position::place).unwrap_or(Place::Summary);
            let anchor = first.position.as_ref().map(Position::anchor);
            let is_resolvable = first.resolvable && !individual_note;
            let resolved = notes.iter().all(|note| !note.resolvable || note.resolved == Some(true));
            let mut comments = Vec::new();
            for note in notes {
                comments.push(Comment {
                    id: CommentId::new(note.id.to_string()),
                    author: self.author(note.author.as_ref()).await?,
                    body: note.body,
                    url: Some(self.note_url(pull, note.id).await?),
                });
            }
            entries.push(Entry {
                thread: Thread { id, place, resolved, comments, anchor },
                is_resolvable,
            });
        }
        Ok(entries)
    }

    pub(super) async fn read_discussion(&self, pull: PullNumber) -> Result<Discussion> {
        let found = self.get::<wire::Issuable<PullNumber>>(self.pull_url(pull, ""));
        let (found, entries) = try_join(found, self.entries(pull)).await?;
        let description = found.description.unwrap_or_default();
        let mut discussion = Discussion { description, ..Discussion::default() };
        for entry in entries {
            add_entry(&mut discussion, entry);
        }
        discussion.inline.sort_by_key(|thread| thread.place == Place::Summary);
        Ok(discussion)
    }

    async fn author(&self, user: Option<&wire::User>) -> Result<Author> {
        let Some(user) = user else { return Ok(Author::default()) };
        let mut authors = self.authors.lock().await;
        if let Some(known) = authors.get(&user.id) {
            return Ok(known.clone());
        }
        let id = user.id.to_string();
        let member = self.get_if_shown::<Member>(self.url(&format!("members/all/{id}")));
        let account = self.get_if_shown::<Account>(below(&self.site.api, ["users", id.as_str()]));
        let (member, account) = try_join(member, account).await?;
        let author = Author {
            login: user.username.clone(),
            is_me: user.id == self.user().await?.id,
            is_bot: account.is_some_and(|account| account.bot == Some(true)),
            can_write: member.is_some_and(|member| member.access_level >= DEVELOPER),
        };
        authors.insert(user.id, author.clone());
        Ok(author)
    }

    async fn note_url(&self, pull: PullNumber, note: u64) -> Result<String> {
        Ok(format!("{}/-/merge_requests/{}#note_{note}", self.project().await?.web_url, pull.0))
    }

    /// GitLab's answer to a note has no link.
    pub(super) async fn posted(
        &self,
        pull: PullNumber,
        written: Written<Comment>,
    ) -> Result<Posted> {
        let change = written.change()?;
        let url = match written {
            Written::Before(found) | Written::Found(found) => found.url,
            Written::Answered(reply) => {
                Some(self.note_url(pull, reply.json::<Created>()?.id).await?)
            }
        };
        Ok(Posted { change, url })
    }

    pub(super) fn comment_request(&self, pull: PullNumber, body: &str) -> Request {
        Request::post(self.pull_url(pull, "notes"), json!({ "body": body }))
    }

    pub(super) fn resolve_request(&self, pull: PullNumber, thread: &ThreadId) -> Request {
        let url = below(&self.pull_url(pull, "discussions"), [thread.as_str()]);
        Request::put(url, json!({ "resolved": true }))
    }

    pub(super) async fn post_reply(
        &self,
        pull: PullNumber,
        thread: &Thread,
        post: &Post,
    ) -> Result<Posted> {
        let body = post.body(&[thread.answer_marker()]);
        let request = if thread.takes_replies() {
            let url = below(&self.pull_url(pull, "discussions"), [thread.id.as_str(), "notes"]);
            Request::post(url, json!({ "body": body }))
        } else {
            self.comment_request(pull, &body)
        };
        let find = || async { Ok(self.discussion(pull).await?.answer_to(thread).cloned()) };
        self.posted(pull, self.http.write(&request, find).await?).await
    }

    pub(super) async fn put_comment(
        &self,
        pull: PullNumber,
        marker: &Marker,
        post: &Post,
    ) -> Result<Posted> {
        let body = post.body(slice::from_ref(marker));
        let is_current = |comment: &Comment| is_as_sent(&comment.body, &body);
        let find = || async { Ok(self.discussion(pull).await?.comment_marked(marker).cloned()) };
        let written = match self.http.write(&self.comment_request(pull, &body), &find).await? {
            Written::Before(old) if !is_current(&old) => {
                let url = below(&self.pull_url(pull, "notes"), [old.id.as_str()]);
                let find = || async { Ok(find().await?.filter(is_current)) };
                self.http.write(&Request::put(url, json!({ "body": body })), find).await?
            }
            written => written,
        };
        self.posted(pull, written).await
    }
}

/// A review or a comment of ours is listed as such even when it is also a thread. Otherwise it
/// would be posted again.
fn add_entry(discussion: &mut Discussion, Entry { thread, is_resolvable }: Entry) {
    let Some(mut first) = thread.comments.first().cloned() else { return };
    let markers = first.markers();
    let needs_answer =
        markers.is_empty() || markers.contains(&Marker::Item) || thread.comments.len() > 1;
    let is_thread = thread.place != Place::Summary || is_resolvable && needs_answer;
    if markers.iter().any(|marker| matches!(marker, Marker::Review(..))) {
        if is_thread {
            // With this marker, the review would be listed as a second thread.
            first.body = first.body.replace(&Marker::Item.to_string(), "");
        }
        discussion.reviews.push(Review { summary: first, verdict: Verdict::Commented });
    } else if !is_thread {
        discussion.comments.extend(thread.comments.iter().cloned());
    } else if !markers.is_empty()
        && !markers.contains(&Marker::Item)
        && thread.place == Place::Summary
    {
        discussion.comments.push(first);
    }
    if is_thread {
        discussion.inline.push(thread);
    }
}

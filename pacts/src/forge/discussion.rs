//! What people have said on a pull request, and what of it waits for an answer.

use serde::{Deserialize, Serialize};

use super::{marker::Marker, post::SIGNATURE};
use crate::{id::text_id, scm::CommitId};

text_id! {
    /// A comment or a review.
    CommentId
}

text_id! {
    /// A thread. If the forge has no id for the thread, this is its first comment's URL.
    ThreadId
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Author {
    /// Empty for an account that was deleted.
    pub login: String,
    /// The account that the token is for.
    pub is_me: bool,
    /// The forge says that it is an app.
    pub is_bot: bool,
    /// Known to have write access. Unset where the forge will not say.
    pub can_write: bool,
}

impl Author {
    /// Whether the author is a listed bot. A name that ends in `[bot]` fits only
    /// an app, since a person may hold the bare name.
    pub fn is_among(&self, bots: &[String]) -> bool {
        let login = self.login.trim_end_matches("[bot]");
        bots.iter().any(|name| match name.strip_suffix("[bot]") {
            Some(app) => self.is_bot && app.eq_ignore_ascii_case(login),
            None => !name.is_empty() && name.eq_ignore_ascii_case(login),
        })
    }
}

/// What somebody wrote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[warn(missing_docs)]
pub struct Comment {
    /// The forge's name for it.
    pub id: CommentId,
    /// Who wrote it.
    pub author: Author,
    /// Anybody may have written it.
    pub body: String,
    /// Where a person can read it.
    pub url: Option<String>,
}

impl Comment {
    /// The comment's markers. They count only if the user wrote the comment.
    pub fn markers(&self) -> Vec<Marker> {
        if self.author.is_me { Marker::all_in(&self.body) } else { Vec::new() }
    }

    #[doc(hidden)]
    pub fn has(&self, marker: &Marker) -> bool {
        self.markers().contains(marker)
    }

    /// The body without markers and our signature.
    pub fn text(&self) -> String {
        let lines = self.body.lines().map(|line| Marker::split(line).0);
        lines.filter(|line| *line != SIGNATURE).collect::<Vec<_>>().join("\n").trim().to_owned()
    }

    fn thread_id(&self) -> ThreadId {
        ThreadId::new(self.url.as_deref().unwrap_or(self.id.as_str()))
    }

    fn is_answer(&self) -> bool {
        self.markers().iter().any(|m| matches!(m, Marker::Answered(_) | Marker::Settles(_)))
    }
}

/// A submitted review, apart from its inline comments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    /// Its body may be empty.
    pub summary: Comment,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Commented,
    Approved,
    ChangesRequested,
    Dismissed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub id: ThreadId,
    pub place: Place,
    pub resolved: bool,
    /// Oldest first, and never empty.
    pub comments: Vec<Comment>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub anchor: Option<Anchor>,
}

/// The code that a thread was opened on. The file may have changed since.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    /// A part of the diff that ends at the thread's last line. GitLab gives `commit` in its place.
    pub hunk: String,
    /// The commit in which the thread's line is counted.
    pub commit: Option<CommitId>,
    /// How many lines above its last one the thread also covers.
    pub lines_above: u32,
    /// The forge says that the lines have changed since.
    pub is_outdated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// `line` is absent for a comment on the whole file.
    File { path: String, line: Option<u32>, side: Side },
    /// A review's summary, a plain comment, or a thread on no file.
    Summary,
}

/// The version of a file that a line is counted in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Base,
    /// The head, or an earlier one if the line has changed since.
    Head,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    Nothing,
    Answer,
    /// It was answered, and is ours to resolve. See [`super::write::Lack::Resolving`].
    Resolving,
}

impl Thread {
    pub fn need(&self, bots: &[String]) -> Need {
        if self.resolved {
            Need::Nothing
        } else if !self.is_answered() {
            Need::Answer
        } else if self.is_closable(bots) {
            Need::Resolving
        } else {
            Need::Nothing
        }
    }

    /// The user, an app or a listed bot opened it. A person resolves their own.
    pub fn is_closable(&self, bots: &[String]) -> bool {
        let opener = self.comments.first().map(|comment| &comment.author);
        opener.is_some_and(|author| author.is_me || author.is_bot || author.is_among(bots))
    }

    /// Everybody in it is the user, has write access or is a listed bot.
    pub fn is_trusted(&self, bots: &[String]) -> bool {
        let mut authors = self.comments.iter().map(|comment| &comment.author);
        authors.all(|author| author.is_me || author.can_write || author.is_among(bots))
    }

    /// A comment that came while our reply was being written is above that reply, yet unanswered.
    pub fn is_answered(&self) -> bool {
        let wanted = [self.answer_marker(), Marker::Answered(None)];
        let mut answers = self.comments.iter().rev().take_while(|comment| comment.is_answer());
        answers.any(|answer| wanted.iter().any(|marker| answer.has(marker)))
    }

    /// What a reply to the thread as it stands is marked with.
    pub fn answer_marker(&self) -> Marker {
        if !self.takes_replies() {
            return Marker::Settles(self.id.clone());
        }
        let question = self.comments.iter().rfind(|comment| !comment.is_answer());
        Marker::Answered(question.map(|comment| comment.id.clone()))
    }

    /// Whether the forge accepts replies in this thread: always on a file, and on GitLab elsewhere too.
    pub fn takes_replies(&self) -> bool {
        self.place != Place::Summary
            || self.comments.first().is_some_and(|first| first.thread_id() != self.id)
    }
}

/// All that was written on a pull request. A partial read is a failure, never a short discussion.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[warn(missing_docs)]
pub struct Discussion {
    /// The pull request's own text.
    pub description: String,
    /// The threads that take replies. [`Self::threads`] adds the summaries.
    pub inline: Vec<Thread>,
    /// Oldest first, like the comments.
    pub reviews: Vec<Review>,
    /// The comments that belong to no review and no file.
    pub comments: Vec<Comment>,
}

impl Discussion {
    /// The threads on files, then review summaries, then findings that were posted as plain comments.
    ///
    /// A summary is resolved once it is answered or dismissed, or its author approves.
    pub fn threads(&self) -> Vec<Thread> {
        let summaries = self.reviews.iter().enumerate().filter_map(|(position, review)| {
            let Review { summary, verdict } = review;
            let is_ours = !summary.markers().is_empty();
            let asks =
                if is_ours { summary.has(&Marker::Item) } else { !summary.text().is_empty() };
            let approves = |later: &Review| {
                later.verdict == Verdict::Approved
                    && later.summary.author.login == summary.author.login
            };
            let resolved =
                *verdict == Verdict::Dismissed || self.reviews[position..].iter().any(approves);
            if asks { Some((summary, resolved)) } else { None }
        });
        let items = self.comments.iter().filter(|comment| comment.has(&Marker::Item));
        let plain = summaries.chain(items.map(|item| (item, false)));
        let plain = plain.map(|(first, resolved)| self.thread_of(first, resolved));
        self.inline.iter().cloned().chain(plain).collect()
    }

    /// A summary or a plain comment as a thread, with the comment that answers it.
    #[doc(hidden)]
    pub fn thread_of(&self, first: &Comment, is_resolved: bool) -> Thread {
        let id = first.thread_id();
        let answer = self.comment_marked(&Marker::Settles(id.clone()));
        let comments = [first].into_iter().chain(answer).cloned().collect();
        let resolved = is_resolved || answer.is_some();
        Thread { id, place: Place::Summary, resolved, comments, anchor: None }
    }

    /// The thread takes replies, is still there, and is not resolved.
    pub fn is_open(&self, thread: &ThreadId) -> bool {
        self.inline.iter().any(|each| each.id == *thread && !each.resolved)
    }

    pub fn comment_marked(&self, marker: &Marker) -> Option<&Comment> {
        self.comments.iter().find(|comment| comment.has(marker))
    }

    pub fn review_marked(&self, marker: &Marker) -> Option<&Comment> {
        self.reviews.iter().map(|review| &review.summary).find(|summary| summary.has(marker))
    }

    /// Our reply to `thread`, which may have been read earlier than this discussion.
    pub fn answer_to(&self, thread: &Thread) -> Option<&Comment> {
        let marker = thread.answer_marker();
        let inline = self.inline.iter().flat_map(|thread| &thread.comments);
        inline.chain(&self.comments).find(|comment| comment.has(&marker))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `me` is the user and `app` is an app.
    fn comment(id: &str, login: &str, body: &str) -> Comment {
        let is_me = login == "me";
        let is_bot = login == "app";
        let author = Author { login: login.into(), is_me, is_bot, can_write: login == "writer" };
        Comment { id: CommentId::new(id), author, body: body.into(), url: None }
    }

    fn thread(comments: &[(&str, &str)]) -> Thread {
        let comments = comments.iter().zip(1..);
        Thread {
            id: ThreadId::new("T"),
            place: Place::File { path: "a".into(), line: Some(1), side: Side::Head },
            resolved: false,
            anchor: None,
            comments: comments.map(|((by, body), n)| comment(&format!("{n}"), by, body)).collect(),
        }
    }

    #[test]
    fn a_thread_waits_until_its_last_question_has_our_answer() {
        let first = "<!-- rituals:answered 1 -->";
        let cabinets = "<!-- cabinet:answered -->";
        let need = |comments: &[_]| thread(comments).need(&["linter".into()]);
        assert_eq!(need(&[("writer", "Why?")]), Need::Answer);
        assert_eq!(need(&[("writer", "Why?"), ("me", first)]), Need::Nothing);
        assert_eq!(need(&[("writer", "Why?"), ("me", cabinets)]), Need::Nothing);
        assert_eq!(need(&[("writer", "Why?"), ("me", first), ("me", "By hand")]), Need::Answer);
        assert_eq!(need(&[("writer", "Why?"), ("writer", "And?"), ("me", first)]), Need::Answer);
        assert_eq!(need(&[("writer", "Why?"), ("stranger", first)]), Need::Answer);
        for opener in ["me", "app", "Linter"] {
            assert_eq!(need(&[(opener, "Why?"), ("me", first)]), Need::Resolving);
        }
    }

    #[test]
    fn one_stranger_makes_a_thread_untrusted() {
        let bots = ["app[bot]".to_owned(), "stranger[bot]".to_owned(), String::new()];
        assert!(thread(&[("writer", ""), ("me", ""), ("app", "")]).is_trusted(&bots));
        assert!(!thread(&[("app", "")]).is_trusted(&[]));
        for login in ["stranger", ""] {
            assert!(!thread(&[("writer", ""), (login, "")]).is_trusted(&bots));
        }
    }

    #[test]
    fn summaries_and_plain_findings_are_threads_until_they_are_settled() {
        use Verdict::{Approved, ChangesRequested, Commented, Dismissed};
        let review = |id, by, body, verdict| Review { summary: comment(id, by, body), verdict };
        let discussion = Discussion {
            reviews: vec![
                review("open", "writer", "Split this.", ChangesRequested),
                review("empty", "writer", "", Commented),
                review("settled", "writer", "Why?", Commented),
                review("dismissed", "writer", "No.", Dismissed),
                review("outdone", "other", "No.", ChangesRequested),
                review("approval", "other", "Good.", Approved),
                review("ours", "me", "Fine.\n<!-- rituals:review abc k -->", Commented),
                review("forged", "other", "<!-- rituals:review def k -->", Commented),
            ],
            comments: vec![
                comment("item", "me", "A finding.\n<!-- cabinet:item -->"),
                comment("a", "me", "<!-- cabinet:settles settled -->"),
                comment("b", "other", "<!-- cabinet:settles item -->\n<!-- cabinet:item -->"),
            ],
            ..Discussion::default()
        };
        let threads = discussion.threads();
        let seen: Vec<_> = threads.iter().map(|t| (t.id.as_str(), t.resolved)).collect();
        let resolved = ["settled", "dismissed", "outdone", "approval"].map(|id| (id, true));
        assert_eq!(seen, [&[("open", false)], &resolved[..], &[("item", false)]].concat());
        let reviewed = |commit: &str| {
            let marker = Marker::all_in(&format!("<!-- rituals:review {commit} k -->")).remove(0);
            discussion.review_marked(&marker).map(|review| review.id.as_str())
        };
        assert_eq!((reviewed("abc"), reviewed("def")), (Some("ours"), None));
    }
}

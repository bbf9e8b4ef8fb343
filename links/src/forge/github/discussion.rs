//! Reads discussions whole: many in one request, and then the rest of each long list.

use pacts::{
    failure::Result,
    forge::{
        Anchor, Author, Comment, CommentId, Discussion, Place, PullNumber, Review, Side, Thread,
        ThreadId, Verdict,
    },
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;

use super::{
    Github,
    graphql::PAGE_INFO,
    wire::{self, Actor, Page},
};
use crate::forge::{no_such_pull, read_each};

const BATCH: usize = 50;
const COMMENT_FIELDS: &str =
    "fullDatabaseId body url isMinimized viewerDidAuthor author { __typename login }";

/// A list that a pull request or a thread holds.
#[derive(Clone, Copy)]
enum List {
    Threads,
    Replies,
    Reviews,
    Comments,
}

impl List {
    /// Each thread that is asked for costs a hundredth of a point, whether or not it exists.
    fn first_page(self) -> String {
        self.select(match self {
            Self::Threads => "first: 30",
            Self::Replies => "first: 20",
            Self::Reviews | Self::Comments => "first: 100",
        })
    }

    fn field(self) -> &'static str {
        match self {
            Self::Threads => "reviewThreads",
            Self::Reviews => "reviews",
            Self::Replies | Self::Comments => "comments",
        }
    }

    fn select(self, page: &str) -> String {
        let fields = match self {
            Self::Threads => {
                let replies = Self::Replies.first_page();
                format!(
                    "id isResolved isOutdated path line originalLine originalStartLine diffSide
                     opening: comments(first: 1) {{ nodes {{ diffHunk }} }} {replies}"
                )
            }
            Self::Replies => {
                format!("{COMMENT_FIELDS} state pullRequestReview {{ authorCanPushToRepository }}")
            }
            Self::Reviews => format!("{COMMENT_FIELDS} state authorCanPushToRepository"),
            Self::Comments => COMMENT_FIELDS.to_owned(),
        };
        format!("{}({page}) {{ {PAGE_INFO} nodes {{ {fields} }} }}", self.field())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FirstPages {
    id: String,
    body: String,
    review_threads: Page<WireThread>,
    reviews: Page<WireComment>,
    comments: Page<WireComment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireThread {
    id: ThreadId,
    is_resolved: bool,
    path: String,
    line: Option<u32>,
    original_line: Option<u32>,
    original_start_line: Option<u32>,
    is_outdated: bool,
    diff_side: String,
    opening: Page<Opening>,
    comments: Page<WireComment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Opening {
    diff_hunk: String,
}

/// A review, or a comment of either kind.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireComment {
    full_database_id: CommentId,
    body: String,
    url: String,
    is_minimized: bool,
    viewer_did_author: bool,
    author: Option<Actor>,
    #[serde(default)]
    state: String,
    #[serde(default)]
    author_can_push_to_repository: bool,
    pull_request_review: Option<Reviewer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reviewer {
    author_can_push_to_repository: bool,
}

impl WireComment {
    /// The user's own drafts are listed too, though nobody else sees them.
    fn is_public(&self) -> bool {
        self.state != "PENDING"
    }

    fn comment(self) -> Comment {
        let author = Author {
            // Not `authorAssociation`: a member or a collaborator may have read access alone.
            can_write: self.author_can_push_to_repository
                || self.pull_request_review.is_some_and(|by| by.author_can_push_to_repository),
            ..wire::author(self.author, self.viewer_did_author)
        };
        // Somebody has hidden it as outdated or as spam. The user's own may hold our markers.
        let body = if self.is_minimized && !author.is_me { String::new() } else { self.body };
        Comment { id: self.full_database_id, author, body, url: Some(self.url) }
    }

    fn review(self) -> Review {
        let verdict = match self.state.as_str() {
            "APPROVED" => Verdict::Approved,
            "CHANGES_REQUESTED" => Verdict::ChangesRequested,
            "DISMISSED" => Verdict::Dismissed,
            _ => Verdict::Commented,
        };
        Review { summary: self.comment(), verdict }
    }
}

impl Github {
    pub(super) async fn read_discussions(
        &self,
        pulls: &[PullNumber],
    ) -> Result<Vec<Result<Discussion>>> {
        let starts = self.in_batches(pulls, BATCH, |batch| self.first_pages(batch)).await?;
        let reads = starts.into_iter().map(|start| async { self.whole_discussion(start?).await });
        let mut discussions = read_each(reads.collect()).await?;
        self.mark_writers(discussions.iter_mut().flatten().collect()).await?;
        Ok(discussions)
    }

    async fn first_pages(&self, pulls: &[PullNumber]) -> Result<Vec<Result<FirstPages>>> {
        let each =
            |PullNumber(n): &_| format!("p{n}: pullRequest(number: {n}) {{ ...FirstPages }}\n");
        let query = format!(
            "query Discussions($owner: String!, $name: String!) {{
               repository(owner: $owner, name: $name) {{ {} }} }}
             fragment FirstPages on PullRequest {{ id body {} }}",
            pulls.iter().map(each).collect::<String>(),
            [List::Threads, List::Reviews, List::Comments].map(List::first_page).join(" "),
        );
        let answer = self.query_batch(&query, json!({}), pulls.len()).await?;
        let of_pull = |pull: &PullNumber| {
            let found = answer.part(&["repository", &format!("p{}", pull.0)])?;
            found.ok_or_else(|| no_such_pull(*pull))
        };
        Ok(pulls.iter().map(of_pull).collect())
    }

    async fn whole_discussion(&self, first_pages: FirstPages) -> Result<Discussion> {
        let mut inline = Vec::new();
        for thread in
            self.read_remaining(first_pages.review_threads, List::Threads, &first_pages.id).await?
        {
            let replies =
                self.read_remaining(thread.comments, List::Replies, thread.id.as_str()).await?;
            let comments: Vec<_> = replies
                .into_iter()
                .filter(WireComment::is_public)
                .map(WireComment::comment)
                .collect();
            let place = Place::File {
                path: thread.path,
                line: thread.line.or(thread.original_line),
                side: if thread.diff_side == "LEFT" { Side::Base } else { Side::Head },
            };
            let range = thread.original_line.zip(thread.original_start_line);
            let anchor = Anchor {
                hunk: thread.opening.into_nodes().map(|first| first.diff_hunk).collect(),
                commit: None,
                lines_above: range.map_or(0, |(last, first)| last.saturating_sub(first)),
                is_outdated: thread.is_outdated,
            };
            if !comments.is_empty() {
                inline.push(Thread {
                    anchor: Some(anchor),
                    id: thread.id,
                    place,
                    resolved: thread.is_resolved,
                    comments,
                });
            }
        }
        let reviews =
            self.read_remaining(first_pages.reviews, List::Reviews, &first_pages.id).await?;
        let comments =
            self.read_remaining(first_pages.comments, List::Comments, &first_pages.id).await?;
        Ok(Discussion {
            description: first_pages.body,
            inline,
            reviews: reviews
                .into_iter()
                .filter(WireComment::is_public)
                .map(WireComment::review)
                .collect(),
            comments: comments.into_iter().map(WireComment::comment).collect(),
        })
    }

    async fn read_remaining<T: DeserializeOwned>(
        &self,
        first: Page<T>,
        list: List,
        parent_id: &str,
    ) -> Result<Vec<T>> {
        let next = first.next();
        let mut all: Vec<_> = first.into_nodes().collect();
        if let Some(after) = next {
            let on = match list {
                List::Replies => "PullRequestReviewThread",
                _ => "PullRequest",
            };
            let query = format!(
                "query More($owner: String!, $name: String!, $id: ID!, $after: String) {{
                   repository(owner: $owner, name: $name) {{ id }}
                   node(id: $id) {{ __typename ... on {on} {{ {} }} }} }}",
                list.select("first: 100, after: $after")
            );
            let variables = json!({ "id": parent_id, "after": after });
            all.extend(self.all(&query, variables, &["node", list.field()]).await?);
        }
        Ok(all)
    }
}

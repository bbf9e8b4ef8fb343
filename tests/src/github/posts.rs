//! What people post, kept as the objects of GitHub's schema.

use serde_json::{Value, json};

use super::state::State;

pub const PAGES: &str = "https://github.invalid/author/project";
/// Issues are numbered from here, so that no number is a pull request's.
const FIRST_ISSUE: u64 = 10_001;

#[derive(Clone, Debug, Default)]
pub struct Discussion {
    pub description: String,
    pub threads: Vec<Value>,
    pub reviews: Vec<Value>,
    pub comments: Vec<Value>,
}

pub fn push(list: &mut Value, item: Value) {
    list.as_array_mut().unwrap().push(item);
}

pub fn thread(path: &str, line: u64, first: Value) -> Value {
    json!({
        "__typename": "PullRequestReviewThread",
        "id": format!("PRRT_{}", first["fullDatabaseId"].as_str().unwrap()),
        "isResolved": false, "path": path, "line": line, "originalLine": line, "diffSide": "RIGHT",
        "isOutdated": false, "originalStartLine": null,
        "comments": [first],
    })
}

/// In GraphQL an app's login has no `[bot]`.
pub fn actor(login: &str) -> Value {
    match login.strip_suffix("[bot]") {
        Some(app) => json!({ "__typename": "Bot", "login": app }),
        None if login.is_empty() => Value::Null,
        None => json!({ "__typename": "User", "login": login }),
    }
}

pub fn is_named(label: &Value, name: &str) -> bool {
    label["name"].as_str().unwrap().eq_ignore_ascii_case(name)
}

impl State {
    /// A review or a plain comment.
    pub fn comment(&mut self, login: &str, state: &str, body: &str) -> Value {
        let id = self.next_id();
        let author = actor(login);
        json!({
            "fullDatabaseId": id.to_string(), "body": body, "url": format!("{PAGES}/pull#{id}"),
            "viewerDidAuthor": login == "author", "author": author, "state": state,
            "isMinimized": false, "diffHunk": "",
            "authorCanPushToRepository": matches!(login, "author" | "reviewer"),
        })
    }

    /// A comment of a review that is in `state`.
    pub fn review_comment(&mut self, login: &str, state: &str, body: &str) -> Value {
        let mut comment =
            self.comment(login, if state == "PENDING" { state } else { "SUBMITTED" }, body);
        comment["pullRequestReview"] = comment.clone();
        comment
    }

    pub fn file(&mut self, login: &str, title: &str, body: &str) -> u64 {
        let number = FIRST_ISSUE + self.issues.len() as u64;
        self.issues.push(json!({
            "__typename": "Issue", "id": format!("I_{number}"), "number": number, "state": "OPEN",
            "url": format!("{PAGES}/issues/{number}"), "title": title, "body": body,
            "viewerDidAuthor": login == "author", "createdBy": login,
            "assignee": if login == "author" { None } else { Some("author") },
            "repository": { "nameWithOwner": "author/project" },
            "labels": [], "subIssues": [], "blockedBy": [],
        }));
        number
    }

    pub fn issue(&mut self, number: u64) -> Option<&mut Value> {
        self.issues.get_mut(number.checked_sub(FIRST_ISSUE)? as usize)
    }

    /// The label of this name, made in grey if there is none.
    pub fn ensure_label(&mut self, name: &str) -> &mut Value {
        if !self.labels.iter().any(|label| is_named(label, name)) {
            self.labels.push(json!({ "name": name, "color": "ededed", "description": null }));
        }
        self.labels.iter_mut().find(|label| is_named(label, name)).unwrap()
    }
}

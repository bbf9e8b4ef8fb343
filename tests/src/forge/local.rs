//! A repository with no remote.

use pacts::forge::{
    Author, Comment, CommentId, Discussion, Place, Review, Side, Thread, ThreadId, Verdict,
};
use serde_json::{Value, json};

use super::{Ci, Fixture, REPO, Remark, User, init};
use crate::scratch::Scratch;

pub struct LocalForge<'a>(&'a Scratch);

impl<'a> LocalForge<'a> {
    pub fn start(scratch: &'a Scratch) -> Self {
        init(scratch, None);
        Self(scratch)
    }

    fn edit<T>(&self, change: impl FnOnce(&mut Value) -> T) -> T {
        let file = format!("{REPO}/.git/rituals/forge.json");
        let empty = json!({ "issues": [], "discussions": {} });
        let mut records = serde_json::from_str(&self.0.read(&file)).unwrap_or(empty);
        let result = change(&mut records);
        self.0.write(&file, &records.to_string());
        result
    }

    fn discuss(&self, branch: &str, change: impl FnOnce(&mut Discussion)) {
        let numbered = self.0.read(format!("{REPO}/.git/rituals/pulls"));
        let number = numbered.lines().position(|line| line == branch).unwrap() + 1;
        self.edit(|records| {
            let kept = &mut records["discussions"][number.to_string()];
            let mut discussion = serde_json::from_value(kept.take()).unwrap_or_default();
            change(&mut discussion);
            *kept = json!(discussion);
        });
    }
}

fn comment(by: User, body: &str) -> Comment {
    let is_me = by == User::Author;
    let can_write = by != User::Stranger;
    let author = Author { login: by.name().into(), is_me, is_bot: false, can_write };
    let id = CommentId::new(uuid::Uuid::new_v4().to_string());
    Comment { id, author, body: body.into(), url: None }
}

impl Fixture for LocalForge<'_> {
    fn scratch(&self) -> &Scratch {
        self.0
    }

    fn env(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    fn api_url(&self) -> Option<String> {
        None
    }

    fn review(&self, branch: &str, by: User, summary: &str, remarks: &[Remark]) {
        self.discuss(branch, |Discussion { reviews, inline, .. }| {
            reviews.push(Review { summary: comment(by, summary), verdict: Verdict::Commented });
            for &(path, line, text) in remarks {
                let place = Place::File { path: path.into(), line: Some(line), side: Side::Head };
                let comment = comment(by, text);
                match inline.iter_mut().find(|thread| thread.place == place) {
                    Some(thread) => thread.comments.push(comment),
                    None => {
                        let id = ThreadId::new(comment.id.as_str());
                        inline.push(Thread {
                            id,
                            place,
                            anchor: None,
                            resolved: false,
                            comments: vec![comment],
                        });
                    }
                }
            }
        });
    }

    fn say(&self, branch: &str, by: User, text: &str) {
        self.discuss(branch, |discussion| discussion.comments.push(comment(by, text)));
    }

    /// Every issue here is the user's.
    fn file(&self, _by: User, title: &str, body: &str) -> u64 {
        self.edit(|records| {
            let issues = records["issues"].as_array_mut().unwrap();
            issues.push(json!({ "title": title, "body": body }));
            issues.len() as u64
        })
    }

    fn close_issue(&self, number: u64) {
        self.edit(|records| records["issues"][number as usize - 1]["closed"] = true.into());
    }

    /// A branch is a pull request already. This only assigns its number.
    fn open_onto(&self, branch: &str, base: &str) -> u64 {
        if base != "main" {
            self.0.git(REPO, &["branch", "--set-upstream-to", base, branch]);
        }
        let file = format!("{REPO}/.git/rituals/pulls");
        let numbered = format!("{}{branch}\n", self.0.read(&file));
        self.0.write(&file, &numbered);
        numbered.lines().count() as u64
    }

    fn close(&self, branch: &str) {
        self.0.git(REPO, &["branch", "-D", branch]);
    }

    fn label(&self, branch: &str, label: &str) {
        self.0.git(REPO, &["config", "--add", &format!("branch.{branch}.label"), label]);
    }

    fn set_check(&self, _commit: &str, _check: &Ci) {}

    fn publish(&self, _branch: &str) {}

    fn published_head(&self, branch: &str) -> String {
        self.0.git(REPO, &["rev-parse", &format!("refs/heads/{branch}")])
    }
}

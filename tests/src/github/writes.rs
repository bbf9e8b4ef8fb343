//! The stand-in's writes, with the refusals that GitHub documents.

use serde_json::{Value, json};

use super::{
    posts::{self, PAGES, is_named, push},
    rest::refusal,
    state::{PullRequest, State},
    syntax::{Selection, parse},
};
use crate::web::{Request, Response, decode};

const MAX_BODY: usize = 65_536;

fn invalid(reason: &str) -> Response {
    Response::new(422, json!({ "message": "Validation Failed", "errors": [reason] }))
}

fn page_of(status: u16, comment: &Value) -> Response {
    Response::new(status, json!({ "html_url": comment["url"] }))
}

impl State {
    /// `None` is a 404.
    pub fn write(&mut self, request: &Request) -> Option<Response> {
        let path = request.path.strip_prefix("/api/v3/repos/author/project/")?;
        let path: Vec<_> = path.split('/').map(decode).collect();
        let path: Vec<_> = path.iter().map(String::as_str).collect();
        let fields = &request.body;
        let text = |name: &str| fields[name].as_str().unwrap_or_default();
        if text("body").chars().count() > MAX_BODY {
            return Some(invalid("body is too long (maximum is 65536 characters)"));
        }
        Some(match (request.method.as_str(), &path[..]) {
            ("GET", ["compare", range]) => {
                Response::new(200, json!({ "files": self.files(range) }))
            }
            (_, ["labels", ..] | ["issues", _, "labels", ..]) if self.conditions.may_not_label => {
                super::rest::refusal(403, "Must have admin rights to Repository.")
            }
            ("POST", ["pulls"]) => self.open_pull(fields),
            ("POST", ["pulls", number, "reviews"]) => self.submit(number, fields)?,
            ("POST", ["pulls", number, "comments", first, "replies"]) => {
                let comment = self.review_comment("author", "COMMENTED", text("body"));
                // A reply is wrapped in a review of its own, with no summary.
                let review = self.comment("author", "COMMENTED", "");
                let talk = &mut self.pull(number)?.talk;
                let mut threads = talk.threads.iter_mut().map(|thread| &mut thread["comments"]);
                push(threads.find(|all| all[0]["fullDatabaseId"] == *first)?, comment.clone());
                talk.reviews.push(review);
                page_of(201, &comment)
            }
            ("GET", ["issues", number]) => Response::new(200, self.ticket(number)?),
            ("POST", ["issues"]) => {
                let number = self.file("author", text("title"), text("body"));
                let url = &self.issue(number)?["url"];
                Response::new(201, json!({ "number": number, "html_url": url }))
            }
            ("POST", ["issues", number, "comments"]) => {
                let comment = self.comment("author", "", text("body"));
                self.pull(number)?.talk.comments.push(comment.clone());
                page_of(201, &comment)
            }
            ("PATCH", ["issues", "comments", id]) => {
                let mut comments = self.pulls.iter_mut().flat_map(|pull| &mut pull.talk.comments);
                let comment = comments.find(|comment| comment["fullDatabaseId"] == *id)?;
                comment["body"] = text("body").into();
                page_of(200, comment)
            }
            ("POST", ["labels"]) if self.labels.iter().any(|it| is_named(it, text("name"))) => {
                invalid("already_exists")
            }
            ("POST", ["labels"]) => {
                *self.ensure_label(text("name")) = fields.clone();
                Response::new(201, fields)
            }
            ("PATCH", ["labels", name]) => {
                let label = self.labels.iter_mut().find(|label| is_named(label, name))?;
                for field in ["color", "description"] {
                    label[field] = text(field).into();
                }
                Response::new(200, label)
            }
            ("POST", ["issues", number, "labels"]) => {
                for name in fields["labels"].as_array()? {
                    let name = self.ensure_label(name.as_str()?)["name"].as_str()?.to_owned();
                    self.relabel(number, &name, true)?;
                }
                Response::new(200, "[]")
            }
            ("DELETE", ["issues", number, "labels", name]) => {
                if !self.relabel(number, name, false)? {
                    return None;
                }
                Response::new(200, "[]")
            }
            _ => return None,
        })
    }

    pub fn mutate(&mut self, mutation: &str, variables: &Value) -> Value {
        let document = parse(mutation, variables);
        let [Selection::Field(field)] = &document.query[..] else { panic!("{mutation}") };
        if self.conditions.forbidden_fields.contains(&field.name.as_str()) {
            let message = super::checks::FORBIDDEN;
            let error = json!({ "type": "FORBIDDEN", "path": [field.alias], "message": message });
            return json!({ "data": { &field.alias: null }, "errors": [error] });
        }
        let input = &field.arguments["input"];
        let done = match field.name.as_str() {
            "resolveReviewThread" => {
                let mut threads = self.pulls.iter_mut().flat_map(|pull| &mut pull.talk.threads);
                let thread = threads.find(|thread| thread["id"] == input["threadId"]);
                thread.map(|thread| thread["isResolved"] = true.into())
            }
            "addSubIssue" => self.link(&input["issueId"], "subIssues", &input["subIssueId"]),
            "addBlockedBy" => self.link(&input["issueId"], "blockedBy", &input["blockingIssueId"]),
            other => panic!("the stand-in has no mutation {other}"),
        };
        let error = json!({ "type": "UNPROCESSABLE", "path": [field.alias], "message": "Refused" });
        match done {
            Some(()) => json!({ "data": { &field.alias: { "clientMutationId": null } } }),
            None => json!({ "data": { &field.alias: null }, "errors": [error] }),
        }
    }

    /// Refuses a link that is there already, and one from an issue to itself.
    fn link(&mut self, issue: &Value, list: &str, other: &Value) -> Option<()> {
        let other = self.issues.iter().find(|it| it["id"] == *other && other != issue)?.clone();
        let list = self.issues.iter_mut().find(|it| it["id"] == *issue)?[list].as_array_mut()?;
        if list.iter().any(|linked| linked["id"] == other["id"]) {
            return None;
        }
        list.push(other);
        Some(())
    }

    fn pull(&mut self, number: &str) -> Option<&mut PullRequest> {
        self.pulls.get_mut(number.parse::<usize>().ok()?.checked_sub(1)?)
    }

    /// An empty description is null.
    fn ticket(&mut self, number: &str) -> Option<Value> {
        let found = match self.pull(number) {
            Some(pull) => json!({
                "title": pull.title, "body": pull.talk.description, "createdBy": "author",
                "state": if pull.closed { "CLOSED" } else { "OPEN" },
                "url": format!("{PAGES}/pull/{number}"),
            }),
            None => self.issue(number.parse().ok()?)?.clone(),
        };
        Some(json!({
            "title": found["title"], "body": found["body"].as_str().filter(|body| !body.is_empty()),
            "state": found["state"].as_str()?.to_lowercase(), "html_url": found["url"],
            "user": { "login": found["createdBy"] },
        }))
    }

    /// Adds or removes a label, and returns whether the label was there before.
    fn relabel(&mut self, number: &str, name: &str, wanted: bool) -> Option<bool> {
        if let Some(pull) = self.pull(number) {
            let had = pull.labels.extract_if(.., |it| it.eq_ignore_ascii_case(name)).count() > 0;
            if wanted {
                pull.labels.push(name.to_owned());
            }
            return Some(had);
        }
        let labels = self.issue(number.parse().ok()?)?["labels"].as_array_mut()?;
        let had = labels.extract_if(.., |it| is_named(it, name)).count() > 0;
        if wanted {
            labels.push(json!({ "name": name }));
        }
        Some(had)
    }

    fn open_pull(&mut self, fields: &Value) -> Response {
        let text = |name: &str| fields[name].as_str().unwrap_or_default().to_owned();
        let branch = text("head");
        let base = text("base");
        let heads = self.git.heads(&self.origin);
        if !heads.contains_key(&branch) || !heads.contains_key(&base) {
            return invalid("invalid");
        }
        if self.pulls.iter().any(|it| !it.closed && (&it.branch, &it.base) == (&branch, &base)) {
            return invalid("A pull request already exists");
        }
        let mut pull = PullRequest { base, title: text("title"), ..PullRequest::new(&branch) };
        pull.talk.description = text("body");
        self.pulls.push(pull);
        let number = self.pulls.len();
        Response::new(
            201,
            json!({ "number": number, "html_url": format!("{PAGES}/pull/{number}") }),
        )
    }

    /// One comment outside the diff fails the whole review.
    fn submit(&mut self, number: &str, fields: &Value) -> Option<Response> {
        let PullRequest { base, talk, .. } = self.pull(number)?.clone();
        if talk.reviews.iter().any(|it| it["state"] == "PENDING" && it["viewerDidAuthor"] == true) {
            return Some(invalid("User can only have one pending review per pull request"));
        }
        let files = self.files(&format!("refs/heads/{base}...{}", fields["commit_id"].as_str()?));
        let mut threads = Vec::new();
        for comment in fields["comments"].as_array()? {
            let path = comment["path"].as_str()?;
            let line = comment["line"].as_u64()?;
            let file = files.iter().find(|file| file["filename"] == path);
            if !file.is_some_and(|file| shows(file["patch"].as_str().unwrap(), line)) {
                return Some(refusal(422, "Line could not be resolved"));
            }
            let comment = self.review_comment("author", "COMMENTED", comment["body"].as_str()?);
            threads.push(posts::thread(path, line, comment));
        }
        let review = self.comment("author", "COMMENTED", fields["body"].as_str()?);
        let talk = &mut self.pull(number)?.talk;
        talk.threads.extend(threads);
        talk.reviews.push(review.clone());
        Some(page_of(200, &review))
    }

    fn files(&self, range: &str) -> Vec<Value> {
        let names = self.git.run(&self.origin, &["diff", "--name-only", "-z", range, "--"]);
        let files = names.split_terminator('\0').map(|name| {
            let diff = self.git.run(&self.origin, &["diff", range, "--", name]);
            let patch = diff.find("\n@@ ").map_or("", |start| &diff[start + 1..]);
            json!({ "filename": name, "patch": patch })
        });
        files.collect()
    }
}

fn shows(patch: &str, wanted: u64) -> bool {
    let mut next = 0;
    patch.lines().any(|line| {
        if line.starts_with("@@") {
            let new = line.split_once('+').unwrap().1;
            next = new.split([',', ' ']).next().unwrap().parse().unwrap();
        }
        let is_shown = line.starts_with(['+', ' ']);
        next += u64::from(is_shown);
        is_shown && next - 1 == wanted
    })
}

//! An issue or a pull request as its author wrote it, and the links that name one.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{IssueNumber, PullNumber, Subject};
use crate::{
    failure::{Failure, Result},
    prompt::Evidence,
};

/// An issue or a pull request, open or closed. Anybody may have written it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[warn(missing_docs)]
pub struct Ticket {
    /// Its title.
    pub title: String,
    /// Its description, without the comments.
    pub body: String,
    /// The login of whoever opened it.
    pub author: String,
    /// Neither closed nor merged.
    pub open: bool,
    /// Absent on the local forge.
    pub url: Option<String>,
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { title, body, author, open, .. } = self;
        let state = if *open { "open" } else { "closed" };
        write!(f, "title: {title}\nauthor: {author}\nstate: {state}\n\n{body}")
    }
}

impl From<&Ticket> for Evidence {
    fn from(ticket: &Ticket) -> Self {
        Self::text("Ticket", ticket.to_string())
    }
}

impl Subject {
    /// What `link` names on the forge called `home`, such as `github.com/owner/name`. Only the
    /// number is taken from it, so no link decides where a token goes.
    #[doc(hidden)]
    pub fn at(link: &str, home: &str) -> Result<Self> {
        let link = link.trim().trim_start_matches('#').to_lowercase();
        if let Ok(number) = link.parse() {
            return Ok(Self::Issue(IssueNumber(number)));
        }
        let link = link.split(['?', '#']).next().unwrap_or_default();
        let parts: Vec<_> =
            link.split_once("://").map_or(link, |(_, rest)| rest).split('/').collect();
        let named = parts.windows(2).enumerate().rev().find_map(|(place, pair)| {
            let number = pair[1].parse().ok()?;
            let subject = match pair[0] {
                "issues" | "work_items" => Self::Issue(IssueNumber(number)),
                "pull" | "pulls" | "merge_requests" => Self::Pull(PullNumber(number)),
                _ => return None,
            };
            Some((&parts[..place], subject))
        });
        let (place, subject) = named.ok_or_else(|| {
            Failure::setup("the link names no issue or pull request")
                .hint("give its address, or `issues/7` or `pull/7`")
        })?;
        let Some((host, path)) = place.split_first() else { return Ok(subject) };
        let host = host.rsplit('@').next().unwrap_or_default();
        if is_at(host, path, &home.to_lowercase()) {
            return Ok(subject);
        }
        let elsewhere = format!("{host}/{}", path.join("/").trim_end_matches("/-"));
        Err(Failure::setup(format!("the link is to {elsewhere}, and this project is on {home}"))
            .hint(
                "cast in a clone of that repository, or set `remote` under [cabinet] to its remote",
            ))
    }
}

fn is_at(host: &str, path: &[&str], home: &str) -> bool {
    let Some((our_host, repository)) = home.split_once('/') else { return false };
    let repository: Vec<_> = repository.split('/').collect();
    // A remote over ssh does not tell the web server's port.
    let without_port = host.rsplit_once(':').map_or(host, |(name, _)| name);
    [host, without_port, host.trim_start_matches("www.")].contains(&our_host)
        && match path {
            // GitLab's groups nest. Other forges may be served from a folder.
            [project @ .., "-"] => *project == repository[..],
            _ => path.ends_with(&repository),
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_counts_only_if_it_is_to_the_projects_own_repository() {
        let issue = Subject::Issue(IssueNumber(7));
        let pull = Subject::Pull(PullNumber(7));
        for (link, expected) in [
            ("#7", Some(issue)),
            ("pull/7", Some(pull)),
            ("https://www.Forge.example/O/r/issues/7#issuecomment-9", Some(issue)),
            ("forge.example/o/r/pull/7/files?w=1", Some(pull)),
            ("http://forge.example:3000/git/o/r/pulls/7", Some(pull)),
            ("https://forge.example/o/r/-/merge_requests/7/diffs", Some(pull)),
            ("https://forge.example/group/o/r/-/issues/7", None),
            ("https://forge.example/o/other/issues/7", None),
            ("https://forge.example.invalid/o/r/issues/7", None),
            ("https://forge.example@other.example/o/r/issues/7", None),
            ("https://other.example/forge.example/o/r/issues/7", None),
            ("https://forge.example/o/r/issues", None),
            ("", None),
        ] {
            assert_eq!(Subject::at(link, "forge.example/o/R").ok(), expected, "{link}");
        }
    }
}

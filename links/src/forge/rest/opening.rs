//! Opening an issue or a pull request, and finding one that was opened before.

use std::slice;

use pacts::forge::{ForgeKind, Marker, NewIssue, NewPull, Opened, WriteResult};
use serde::Deserialize;
use serde_json::json;

use crate::forge::{http::Request, locate::Site};

pub fn issue(site: &Site, issue: &NewIssue) -> Request {
    let body = issue.body.body(slice::from_ref(&issue.marker));
    Request::post(site.url(["issues"]), json!({ "title": issue.title.title(), "body": body }))
}

pub fn pull(kind: ForgeKind, site: &Site, pull: &NewPull) -> Request {
    let title = pull.title.title();
    let body = pull.body.body(slice::from_ref(&pull.marker));
    let mut fields =
        json!({ "title": title, "body": body, "head": pull.branch, "base": pull.base });
    if let Some((_, fork)) = &site.own_fork
        && let Some((owner, _)) = fork.split_once('/')
    {
        fields["head"] = format!("{owner}:{}", pull.branch).into();
        // An organisation can have several forks, also of its own repository.
        let has_same_owner =
            site.repository.split('/').next().is_some_and(|it| it.eq_ignore_ascii_case(owner));
        match kind {
            ForgeKind::Gitea if has_same_owner => {
                fields["head"] = format!("{fork}:{}", pull.branch).into()
            }
            ForgeKind::Github => fields["head_repo"] = fork.as_str().into(),
            _ => {}
        }
    }
    Request::post(site.url(["pulls"]), fields)
}

/// An issue or a pull request that the user wrote.
#[derive(Deserialize)]
pub struct Existing<N> {
    pub number: N,
    pub url: String,
    pub state: String,
    pub body: String,
}

impl<N> Existing<N> {
    fn is_closed(&self) -> bool {
        !self.state.eq_ignore_ascii_case("open")
    }

    fn has(&self, marker: &Marker) -> bool {
        Marker::all_in(&self.body).contains(marker)
    }

    fn opened(self) -> Opened<N> {
        let closed = self.is_closed();
        Opened { change: WriteResult::Needless, number: self.number, url: Some(self.url), closed }
    }
}

pub fn existing_issue<N>(
    marker: &Marker,
    mine: impl IntoIterator<Item = Existing<N>>,
) -> Option<Opened<N>> {
    mine.into_iter().find(|issue| issue.has(marker)).map(Existing::opened)
}

/// Among the pull requests with the `same` branch and base: an open one, else one with the marker.
pub fn existing_pull<N>(
    marker: &Marker,
    same: impl IntoIterator<Item = Existing<N>>,
) -> Option<Opened<N>> {
    let earlier = same.into_iter().filter(|pull| !pull.is_closed() || pull.has(marker));
    earlier.min_by_key(Existing::is_closed).map(Existing::opened)
}

//! One issue or pull request. The two share their numbers, and their address in the API.

use pacts::{
    failure::Result,
    forge::{Subject, Ticket},
};
use serde::Deserialize;

use crate::forge::{
    http::{Http, Request},
    locate::Site,
};

#[derive(Deserialize)]
struct Found {
    title: String,
    body: Option<String>,
    user: Option<User>,
    state: String,
    html_url: String,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

pub async fn read(http: &Http, site: &Site, subject: Subject) -> Result<Option<Ticket>> {
    let request = Request::get(site.url(["issues", &subject.number().to_string()]));
    let found: Option<Found> = http.read(&request).await?.json_if_found()?;
    Ok(found.map(|Found { title, body, user, state, html_url }| Ticket {
        title,
        body: body.unwrap_or_default(),
        author: user.map(|user| user.login).unwrap_or_default(),
        open: state == "open",
        url: Some(html_url),
    }))
}

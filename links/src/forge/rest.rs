//! The calls for which Gitea copied GitHub's REST API.

pub mod comments;
pub mod opening;
pub mod ticket;

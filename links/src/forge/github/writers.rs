//! Whether the authors of plain comments have write access. GitHub says so only of a review's author.

use std::collections::BTreeSet;

use pacts::{
    failure::Result,
    forge::{Author, Discussion},
};
use serde::Deserialize;
use serde_json::json;

use super::Github;

const BATCH: usize = 100;

#[derive(Deserialize)]
struct Collaborators {
    edges: Vec<Option<Collaborator>>,
}

#[derive(Deserialize)]
struct Collaborator {
    permission: String,
}

impl Github {
    /// Only somebody with write access may ask. For anybody else, all stay unknown and untrusted.
    pub(super) async fn mark_writers(&self, discussions: Vec<&mut Discussion>) -> Result<()> {
        let comments = discussions.into_iter().flat_map(|discussion| &mut discussion.comments);
        let mut authors: Vec<&mut Author> = comments.map(|comment| &mut comment.author).collect();
        authors.retain(|author| !author.is_me && !author.is_bot && !author.login.is_empty());
        let logins = Vec::from_iter(BTreeSet::from_iter(authors.iter().map(|it| it.login.clone())));
        let answers = self.in_batches(&logins, BATCH, |batch| self.can_write(batch)).await?;
        for (login, can_write) in logins.iter().zip(answers) {
            for author in authors.iter_mut().filter(|author| author.login == *login) {
                author.can_write = can_write == Ok(true);
            }
        }
        Ok(())
    }

    async fn can_write(&self, logins: &[String]) -> Result<Vec<Result<bool>>> {
        let mut declared = String::new();
        let mut selected = String::new();
        let mut variables = json!({});
        for (i, login) in logins.iter().enumerate() {
            declared += &format!(", $w{i}: String");
            selected += &format!(
                "w{i}: collaborators(login: $w{i}, first: 1) {{ edges {{ permission }} }}\n"
            );
            variables[format!("w{i}")] = login.as_str().into();
        }
        let query = format!(
            "query Writers($owner: String!, $name: String!{declared}) {{
               repository(owner: $owner, name: $name) {{ {selected} }} }}"
        );
        let answer = match self.query_batch(&query, variables, logins.len()).await {
            Err(failure) if !failure.is_interruption() => {
                return Ok(vec![Err(failure); logins.len()]);
            }
            answer => answer?,
        };
        let writes = |i| {
            let found: Collaborators = answer.whole(&["repository", &format!("w{i}")])?;
            let mut found = found.edges.iter().flatten();
            Ok(found.any(|it| matches!(it.permission.as_str(), "WRITE" | "MAINTAIN" | "ADMIN")))
        };
        Ok((0..logins.len()).map(writes).collect())
    }
}

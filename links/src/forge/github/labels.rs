//! The repository's labels, and those of one issue or pull request.

use pacts::{
    failure::Result,
    forge::{Label, Subject, WriteResult},
};
use serde::Deserialize;
use serde_json::json;

use super::{Github, graphql::PAGE_INFO, wire::Named};
use crate::forge::http::{Request, Written};

const DEFINED: &str = "
query Defined($owner: String!, $name: String!, $after: String) {
  repository(owner: $owner, name: $name) {
    labels(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor } nodes { name color description }
    }
  }
}";

#[derive(Deserialize)]
struct Defined {
    name: String,
    color: String,
    description: Option<String>,
}

impl Github {
    pub(super) async fn read_labels(&self) -> Result<Vec<Label>> {
        let all: Vec<Defined> = self.all(DEFINED, json!({}), &["repository", "labels"]).await?;
        let label = |other: Defined| {
            Label::new(&other.name, &other.color, &other.description.unwrap_or_default())
        };
        Ok(all.into_iter().map(label).collect())
    }

    pub(super) async fn labels_of(
        &self,
        subject: Subject,
        after: Option<String>,
    ) -> Result<Vec<String>> {
        let field = if matches!(subject, Subject::Pull(_)) { "pullRequest" } else { "issue" };
        let query = format!(
            "query Labels($owner: String!, $name: String!, $number: Int!, $after: String) {{
               repository(owner: $owner, name: $name) {{ {field}(number: $number) {{
                 labels(first: 100, after: $after) {{ {PAGE_INFO} nodes {{ name }} }} }} }} }}"
        );
        let variables = json!({ "number": subject.number(), "after": after });
        let all: Vec<Named> = self.all(&query, variables, &["repository", field, "labels"]).await?;
        Ok(all.into_iter().map(|label| label.name).collect())
    }

    async fn label_named(&self, name: &str) -> Result<Option<Label>> {
        Ok(self.read_labels().await?.into_iter().find(|other| Label::same_name(&other.name, name)))
    }

    async fn create_label(&self, label: &Label) -> Result<Written<Label>> {
        let request = Request::post(self.site.url(["labels"]), json!(label));
        self.http.write(&request, || self.label_named(&label.name)).await
    }

    pub(super) async fn define_label(&self, label: &Label) -> Result<WriteResult> {
        match self.create_label(label).await? {
            Written::Before(old) if !old.looks_like(label) => {
                let looks = json!({ "color": label.color, "description": label.description });
                let request = Request::patch(self.site.url(["labels", &old.name]), looks);
                let find = || async {
                    Ok(self.label_named(&label.name).await?.filter(|now| now.looks_like(label)))
                };
                self.http.write(&request, find).await?.change()
            }
            written => written.change(),
        }
    }

    pub(super) async fn attach_labels(
        &self,
        subject: Subject,
        labels: &[Label],
    ) -> Result<WriteResult> {
        for label in labels {
            self.create_label(label).await?.change()?;
        }
        let names: Vec<_> = labels.iter().map(|label| &label.name).collect();
        let url = self.site.url(["issues", &subject.number().to_string(), "labels"]);
        let is_done = || async {
            let has = self.labels_of(subject, None).await?;
            Ok(names.iter().all(|name| Label::is_among(name, &has)))
        };
        self.http
            .write_unless(&Request::post(url, json!({ "labels": names })), is_done)
            .await?
            .change()
    }

    pub(super) async fn detach_label(&self, subject: Subject, name: &str) -> Result<WriteResult> {
        let url = self.site.url(["issues", &subject.number().to_string(), "labels", name]);
        let is_done =
            || async { Ok(!Label::is_among(name, &self.labels_of(subject, None).await?)) };
        self.http.write_unless(&Request::delete(url), is_done).await?.change()
    }
}

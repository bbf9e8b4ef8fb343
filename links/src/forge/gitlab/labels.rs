//! Labels. GitLab tells them apart by case, so each is sent as the project spells it.

use pacts::{
    failure::Result,
    forge::{Label, Lack, Subject, WriteResult},
};
use serde_json::{Value, json};

use super::{Gitlab, wire};
use crate::forge::http::{Request, Written};

fn appearance(label: &Label) -> Value {
    json!({ "color": format!("#{}", label.color), "description": label.description })
}

impl Gitlab {
    /// The project's labels, and those of the groups above other.
    pub(super) async fn read_labels(&self) -> Result<Vec<wire::Label>> {
        self.list(self.url("labels")).await
    }

    async fn label_named(&self, name: &str) -> Result<Option<wire::Label>> {
        Ok(self.read_labels().await?.into_iter().find(|other| Label::same_name(&other.name, name)))
    }

    async fn labels_of(&self, subject: Subject) -> Result<Vec<String>> {
        Ok(self.get::<wire::Issuable<u64>>(self.subject_url(subject)).await?.labels)
    }

    async fn create_label(&self, label: &Label) -> Result<Written<wire::Label>> {
        let mut fields = appearance(label);
        fields["name"] = label.name.as_str().into();
        let request = Request::post(self.url("labels"), fields);
        self.http.write(&request, || self.label_named(&label.name)).await
    }

    /// A group's label is shared with other projects, and is not changed.
    pub(super) async fn define_label(&self, label: &Label) -> Result<WriteResult> {
        let written = self.create_label(label).await?;
        let Written::Before(old) = written else { return written.change() };
        let is_done = || async {
            let own = self.label_named(&label.name).await?.filter(|other| other.is_project_label);
            Ok(own.is_none_or(|own| Label::from(&own).looks_like(label)))
        };
        let request = Request::put(self.url(&format!("labels/{}", old.id)), appearance(label));
        self.http.write_unless(&request, is_done).await?.change()
    }

    pub(super) async fn attach_labels(
        &self,
        subject: Subject,
        labels: &[Label],
    ) -> Result<WriteResult> {
        let mut names = Vec::new();
        for label in labels {
            names.push(match self.create_label(label).await? {
                Written::Before(found) | Written::Found(found) => found.name,
                Written::Answered(reply) => reply.json::<wire::Label>()?.name,
            });
        }
        let is_done = || async {
            let has = self.labels_of(subject).await?;
            Ok(names.iter().all(|name| Label::is_among(name, &has)))
        };
        let fields = json!({ "add_labels": names.join(",") });
        self.relabel(subject, fields, is_done).await
    }

    pub(super) async fn detach_label(&self, subject: Subject, name: &str) -> Result<WriteResult> {
        let mut spellings = self.labels_of(subject).await?;
        spellings.retain(|each| Label::same_name(each, name));
        let is_done = || async { Ok(!Label::is_among(name, &self.labels_of(subject).await?)) };
        let fields = json!({ "remove_labels": spellings.join(",") });
        self.relabel(subject, fields, is_done).await
    }

    /// For an account that may not set labels, GitLab answers 200 and changes nothing.
    async fn relabel<F: Future<Output = Result<bool>>>(
        &self,
        subject: Subject,
        fields: Value,
        is_done: impl Fn() -> F,
    ) -> Result<WriteResult> {
        let request = Request::put(self.subject_url(subject), fields);
        let result = self.http.write_unless(&request, &is_done).await?.change()?;
        if result == WriteResult::Made && !is_done().await? {
            return Ok(WriteResult::Lacking(Lack::Labels));
        }
        Ok(result)
    }
}
